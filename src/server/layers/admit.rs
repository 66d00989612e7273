//! Bounds how many calls are open.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;

use super::{Shared, call_of, fail, protocol};
use crate::grpc::Protocol;
use crate::service::{Shortage, Use};

/// Roughly what an open call holds besides its messages.
const CALL_BYTES: usize = 6 << 10;
/// Health and reflection calls can stay open at no cost to their client, and health needs no token,
/// so they are bounded apart. Past this many, a connection may have only two.
const MAX_STANDARD_CALLS: usize = 1024;

pub async fn admit(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    if let Some(refusal) = protocol::refusal(&request) {
        return refusal;
    }
    let (service, call) = (&shared.service, call_of(&request));
    let (method, connection) = (call.method, &call.connection);
    let (client, is_standard) = (
        &connection.client,
        method.is_health || method.protocol == Protocol::Standard,
    );
    let [own, all] = [&connection.standard_calls, &shared.standard_calls];
    let admission: Result<Arc<dyn Any + Send + Sync>, _> = match is_standard {
        true if Arc::strong_count(own) > 2 && Arc::strong_count(all) > MAX_STANDARD_CALLS => {
            Err(service.refuse(client, Shortage::Streams))
        }
        true => Ok(Arc::new([own, all].map(Arc::clone))),
        // Its connection is being read only for the requests of the calls that were admitted.
        false if client.paused_until().is_some() => {
            Err(service.refuse(client, Shortage::Queue(Duration::ZERO)))
        }
        false => {
            (service.reserve_now(client, Use::Call, CALL_BYTES)).map(|memory| Arc::new(memory) as _)
        }
    };
    let admission = match admission {
        Ok(admission) => admission,
        Err(error) => return fail(method, error),
    };
    if !method.is_health && !connection.has_place.is_cancelled() {
        Box::pin(connection.has_place.clone().cancelled_owned()).await;
    }
    let mut response = next.run(request).await;
    // It lasts until the reply has been written, except that `max_streams` bounds streams of tiles.
    if !(method.streams_replies && method.protocol == Protocol::Terrain) {
        response.extensions_mut().insert(admission);
    }
    response
}
