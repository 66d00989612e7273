//! One port for gRPC, gRPC-Web and HTTP: connections, TLS, tokens and shutdown.

mod access;
mod activity;
mod connection;
mod incoming;
mod layers;
mod listener;
mod outgoing;
mod pacing;
mod socket;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::routing::any;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, StatusCode};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use access::{Access, AccessError, AccessFiles};

use crate::service::Service;
use crate::sync::lock;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// How connections are treated.
#[derive(Clone, Debug)]
pub struct Options {
    /// The web origins whose pages may call, or `*` for all.
    pub cors_origins: Vec<HeaderValue>,
    /// How many connections may be open. A few more are answered about health, and wait for a place.
    pub max_connections: usize,
    /// A connection is closed once it has had no call, or has taken none of a reply, for this long.
    pub idle_timeout: Duration,
    /// An HTTP/2 peer is pinged after this long a silence, and dropped after as long again. So is
    /// a peer that takes none of a reply for this long while others wait for memory.
    pub keepalive: Duration,
    /// After about this long a connection is asked to make its new calls on another.
    pub max_connection_age: Option<Duration>,
    /// At shutdown, how long to go on serving after health reports NOT_SERVING.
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

impl Options {
    /// How many connections may be open beyond `max_connections`.
    pub fn max_guests(&self) -> usize {
        self.max_connections.clamp(4, 64)
    }
}

/// Serves a [`Service`]. A clone is a handle to the same server.
#[derive(Clone)]
pub struct Server(Arc<Shared>, layers::Stack);

struct Shared {
    service: Service,
    options: Options,
    access: Mutex<Arc<Access>>,
    is_serving: watch::Sender<bool>,
    /// A permit for each connection that may still be opened.
    places: Arc<Semaphore>,
    /// Each call holds a clone until its response begins.
    unanswered: Arc<()>,
    /// Each open health or reflection call holds a clone.
    standard_calls: Arc<()>,
    /// A permit for each byte that requests may leave unread while they wait for memory.
    unread: Semaphore,
    /// Cancelled when connections should finish their calls and streams should end.
    draining: CancellationToken,
    /// Cancelled when the time for that is up.
    stopped: CancellationToken,
}

impl Server {
    /// Serves gRPC, `/healthz`, `/metrics` and `routes`, which get a [`crate::service::Client`] as
    /// a request extension. It is open to all until [`Self::set_access`].
    pub fn new(service: Service, routes: Router, options: Options) -> Self {
        let (is_serving, health) = watch::channel(true);
        let router = (crate::grpc::router(&service, health.clone()))
            .merge(monitoring(service.clone(), health))
            .merge(routes);
        let shared = Arc::new(Shared {
            places: Arc::new(Semaphore::new(
                options.max_connections.min(Semaphore::MAX_PERMITS),
            )),
            access: Mutex::default(),
            unanswered: Arc::default(),
            standard_calls: Arc::default(),
            unread: Semaphore::new((layers::CONNECTION_WINDOW - layers::STREAM_WINDOW) as usize),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
            service,
            options,
            is_serving,
        });
        Self(Arc::clone(&shared), layers::stack(&shared, router))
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
        let Self(shared, stack) = self;
        let _stop = shared.stopped.clone().drop_guard();
        let connections = TaskTracker::new();
        let time_is_up = tokio::select! {
            never = listener::accept(&shared, &stack, listener, &connections) => match never {},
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

/// Reports NOT_SERVING once shutdown starts, and gives balancers time to stop sending calls.
/// Returns the time that is left to drain.
async fn announce(shared: &Shared, shutdown: impl Future<Output = ()>) -> Duration {
    shutdown.await;
    shared.is_serving.send_replace(false);
    let delay = shared.options.drain_delay.min(shared.options.drain_timeout);
    tokio::time::sleep(delay).await;
    shared.options.drain_timeout - delay
}

/// `/healthz` and `/metrics`.
fn monitoring(service: Service, is_serving: watch::Receiver<bool>) -> Router {
    let uncached = [(CACHE_CONTROL, "no-store")];
    let metrics = (uncached.clone(), [(CONTENT_TYPE, OPEN_METRICS)]);
    let health = async move || match *is_serving.borrow() {
        true => (StatusCode::OK, uncached, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, uncached, "shutting down\n"),
    };
    let metrics = async move || (metrics.0, metrics.1, service.metrics_text());
    Router::new()
        .route("/healthz", any(health))
        .route("/metrics", any(metrics))
}

impl Shared {
    fn access(&self) -> Arc<Access> {
        Arc::clone(&lock(&self.access))
    }

    fn count_dropped(&self, reason: &'static str) {
        let dropped = &self.service.metrics().dropped_connections;
        dropped.get_or_create(&[("reason", reason)]).inc();
    }
}
