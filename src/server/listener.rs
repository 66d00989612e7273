//! Accepts connections, and shares out the places for them.
//!
//! A full server must still answer its health checks, so it goes on accepting. A connection that
//! finds no place is a guest, which may only ask for health until it gets one. The oldest guest is
//! closed to make room for the newest.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::layers::Stack;
use super::{Shared, connection};

/// A guest is left at least this long, which is enough for a health check.
const LEAST_STAY: Duration = Duration::from_millis(25);

struct Guest {
    arrived: Instant,
    has_place: CancellationToken,
    closed: CancellationToken,
}

pub(super) async fn accept(
    shared: &Arc<Shared>,
    stack: &Stack,
    listener: TcpListener,
    tasks: &TaskTracker,
) -> Infallible {
    let (mut guests, mut last_warning) = (VecDeque::<Guest>::new(), None::<Instant>);
    loop {
        let (socket, peer) = match listener.accept().await {
            Ok(accepted) => accepted,
            Err(error) => {
                if last_warning.is_none_or(|at| at.elapsed().as_secs() >= 60) {
                    tracing::warn!(%error, "cannot accept connections");
                    last_warning = Some(Instant::now());
                }
                // Trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let (has_place, closed) = (CancellationToken::new(), shared.stopped.child_token());
        let place = Arc::clone(&shared.places).try_acquire_owned().ok();
        if place.is_none() {
            guests.retain(Guest::is_waiting);
            if guests.len() >= shared.options.max_guests() {
                let oldest = guests.pop_front().expect("there is room for a guest");
                tokio::time::sleep_until(oldest.arrived + LEAST_STAY).await;
                if oldest.is_waiting() {
                    shared.count_dropped("full");
                    oldest.closed.cancel();
                }
            }
            guests.push_back(Guest {
                arrived: Instant::now(),
                has_place: has_place.clone(),
                closed: closed.clone(),
            });
        }
        let serve = connection::serve(
            Arc::clone(shared),
            stack.clone(),
            socket,
            peer,
            has_place.clone(),
        );
        let shared = Arc::clone(shared);
        tasks.spawn(async move {
            let hold_place = async {
                let _place = match place {
                    Some(place) => place,
                    None => (Arc::clone(&shared.places).acquire_owned().await)
                        .expect("it is never closed"),
                };
                has_place.cancel();
                std::future::pending().await
            };
            shared.service.metrics().connections.inc();
            tokio::select! {
                biased;
                () = hold_place => {}
                () = closed.cancelled() => {}
                () = serve => {}
            }
            shared.service.metrics().connections.dec();
            closed.cancel();
        });
    }
}

impl Guest {
    fn is_waiting(&self) -> bool {
        !self.has_place.is_cancelled() && !self.closed.is_cancelled()
    }
}
