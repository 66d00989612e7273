//! One port for gRPC, gRPC-Web and HTTP: connections, TLS, tokens and shutdown.

mod access;
mod activity;
mod connection;
mod cork;
mod incoming;
mod outgoing;
mod route;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use http::HeaderValue;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use access::{Access, AccessError, AccessFiles};

use crate::grpc::Grpc;
use crate::service::Service;
use crate::sync::lock;

/// How connections are treated.
#[derive(Clone, Debug)]
pub struct Options {
    /// The web origins whose pages may call, or `*` for all.
    pub cors_origins: Vec<HeaderValue>,
    /// How many connections may be open. More wait to be accepted.
    pub max_connections: usize,
    /// A connection is closed once it has had no call, or has left a reply unread, for this long.
    pub idle_timeout: Duration,
    /// An HTTP/2 peer is pinged after this long a silence, and dropped after as long again.
    pub keepalive: Duration,
    /// After about this long a connection is asked to make its new calls on another.
    pub max_connection_age: Option<Duration>,
    /// At shutdown, how long to go on serving after health has turned.
    pub drain_delay: Duration,
    /// The longest that shutdown takes, the delay included.
    pub drain_timeout: Duration,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            cors_origins: Vec::new(),
            max_connections: 4096,
            idle_timeout: Duration::from_secs(300),
            keepalive: Duration::from_secs(30),
            max_connection_age: None,
            drain_delay: Duration::ZERO,
            drain_timeout: Duration::from_secs(20),
        }
    }
}

/// Serves a [`Service`]. A clone is a handle to the same server.
#[derive(Clone)]
pub struct Server(Arc<Shared>);

struct Shared {
    service: Service,
    options: Options,
    grpc: Grpc,
    routes: axum::Router,
    cors: tower_http::cors::CorsLayer,
    access: Mutex<Arc<Access>>,
    healthy: AtomicBool,
    /// A permit for each connection that may still be opened.
    places: Arc<Semaphore>,
    /// When accepting last failed, as it does when file descriptors run out.
    accept_failed: Mutex<Option<Instant>>,
    /// Cancelled when connections should finish their calls and streams should end.
    draining: CancellationToken,
    /// Cancelled when the time for that is up.
    stopped: CancellationToken,
}

impl Server {
    /// Serves gRPC, `/healthz`, `/metrics` and `routes`, which get a [`crate::service::Client`] as
    /// a request extension. It is open to all until [`Self::set_access`].
    pub fn new(service: Service, routes: axum::Router, options: Options) -> Self {
        let draining = CancellationToken::new();
        let places = options.max_connections.min(Semaphore::MAX_PERMITS);
        Self(Arc::new(Shared {
            grpc: Grpc::new(service.clone(), draining.clone()),
            service,
            routes: routes.with_state(()),
            cors: route::cors(&options.cors_origins),
            access: Mutex::default(),
            healthy: AtomicBool::new(true),
            places: Arc::new(Semaphore::new(places)),
            accept_failed: Mutex::default(),
            options,
            draining,
            stopped: CancellationToken::new(),
        }))
    }

    /// Replaces the tokens for new calls, and the certificates for new connections.
    pub fn set_access(&self, access: Access) {
        *lock(&self.0.access) = Arc::new(access);
    }

    /// Reads the files again, and returns what is wrong with them.
    pub fn reload_access(&self, files: &AccessFiles) -> Vec<AccessError> {
        let (access, errors) = files.reload(&self.0.access());
        self.set_access(access);
        errors
    }

    /// Serves until `shutdown` ends, then drains.
    pub async fn serve(self, listener: TcpListener, shutdown: impl Future<Output = ()>) {
        let shared = self.0;
        let _stop = shared.stopped.clone().drop_guard();
        let connections = TaskTracker::new();
        shared.grpc.set_serving(true).await;
        let time_is_up = tokio::select! {
            never = accept(&shared, listener, &connections) => match never {},
            time_is_up = announce(&shared, shutdown) => time_is_up,
        };
        shared.draining.cancel();
        connections.close();
        if tokio::time::timeout(time_is_up, connections.wait())
            .await
            .is_err()
        {
            tracing::warn!(
                count = connections.len(),
                "closing connections that did not drain"
            );
        }
    }
}

/// Turns health at shutdown, and lets balancers notice. Returns the time that is left to drain.
async fn announce(shared: &Shared, shutdown: impl Future<Output = ()>) -> Duration {
    shutdown.await;
    shared.healthy.store(false, Relaxed);
    shared.grpc.set_serving(false).await;
    let delay = shared.options.drain_delay.min(shared.options.drain_timeout);
    tokio::time::sleep(delay).await;
    shared.options.drain_timeout - delay
}

async fn accept(
    shared: &Arc<Shared>,
    listener: TcpListener,
    connections: &TaskTracker,
) -> std::convert::Infallible {
    loop {
        let place = Arc::clone(&shared.places).acquire_owned().await;
        match listener.accept().await {
            Ok((socket, peer)) => {
                let connection = connection::serve(Arc::clone(shared), socket, peer);
                connections.spawn(async move {
                    connection.await;
                    drop(place);
                });
            }
            Err(error) => {
                if !shared.accepting_fails() {
                    tracing::warn!(%error, "cannot accept connections");
                }
                *lock(&shared.accept_failed) = Some(Instant::now());
                // Trying again at once would spin.
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

impl Shared {
    fn access(&self) -> Arc<Access> {
        Arc::clone(&lock(&self.access))
    }

    fn accepting_fails(&self) -> bool {
        lock(&self.accept_failed).is_some_and(|at| at.elapsed() < Duration::from_secs(2))
    }

    /// Whether new connections are having to wait.
    fn is_crowded(&self) -> bool {
        self.service.metrics().connections.get() as usize >= self.options.max_connections
            || self.accepting_fails()
    }
}
