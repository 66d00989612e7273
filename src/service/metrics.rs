//! Prometheus metrics. Every label comes from a fixed set, never from a request.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};

use super::{Error, ErrorKind};

type Labels<const N: usize> = [(&'static str, &'static str); N];
type Seconds = Family<Labels<1>, Histogram, fn() -> Histogram>;

/// The server's counters.
#[derive(Debug)]
pub(crate) struct Metrics {
    registry: Registry,
    calls: Family<Labels<2>, Counter>,
    call_seconds: Seconds,
    pub refusals: Family<Labels<1>, Counter>,
    pub queue_wait: Seconds,
    pub generation: Seconds,
    pub queued_jobs: Family<Labels<1>, Gauge>,
    pub cache_hits: Counter,
    pub cache_misses: Counter,
    pub cache_bytes: Gauge,
    pub cache_capacity: Gauge,
    pub world_cache_bytes: Gauge,
    pub compiles: Counter,
    pub in_flight_bytes: Gauge,
    pub streams: Gauge,
    pub connections: Gauge,
    pub dropped_connections: Family<Labels<1>, Counter>,
    pub reloads: Family<Labels<1>, Counter>,
    pub broken_worlds: Gauge,
    pub panics: Counter,
    pub dropped_log_lines: Counter,
}

impl Metrics {
    #[rustfmt::skip]
    pub fn new() -> Self {
        let mut registry = Registry::with_prefix("terrain");
        let r = &mut registry;
        Self {
            calls: add(r, "calls", "Finished calls, by method and status"),
            call_seconds: seconds(r, "call_duration_seconds", "From a call's headers to its status"),
            refusals: add(r, "refusals", "Calls refused for overload, by what ran out"),
            queue_wait: seconds(r, "queue_wait_seconds", "How long jobs waited for a worker"),
            generation: seconds(r, "generation_seconds", "How long jobs ran"),
            queued_jobs: add(r, "queued_jobs", "Jobs that wait for a worker"),
            cache_hits: add(r, "cache_hits", "Tiles served wholly from the cache"),
            cache_misses: add(r, "cache_misses", "Tiles for which something was generated"),
            cache_bytes: add(r, "cache_bytes", "Bytes of the cache that tiles and worlds take"),
            cache_capacity: add(r, "cache_capacity_bytes", "The cache's size"),
            world_cache_bytes: add(r, "world_cache_bytes", "Bytes of worlds under requests' seeds and params"),
            compiles: add(r, "world_compiles", "Worlds compiled for a request's seed or params"),
            in_flight_bytes: add(r, "in_flight_bytes", "Bytes of requests and unsent replies"),
            streams: add(r, "streams", "Open tile streams"),
            connections: add(r, "connections", "Open connections"),
            dropped_connections: add(r, "dropped_connections", "Connections that the server closed"),
            reloads: add(r, "reloads", "Times that the world files were read again, by result"),
            broken_worlds: add(r, "broken_worlds", "World files that failed their last reload"),
            panics: add(r, "panics", "Calls that failed on a bug"),
            dropped_log_lines: add(r, "dropped_log_lines", "Lines that the log was too slow to take"),
            registry,
        }
    }

    /// Counts a finished call.
    pub fn call(&self, method: &'static str, status: &'static str, took: Duration) {
        self.calls
            .get_or_create(&[("method", method), ("status", status)])
            .inc();
        self.call_seconds
            .get_or_create(&[("method", method)])
            .observe(took.as_secs_f64());
    }

    /// Counts a panic, and gives its error. The panic's own text goes only to the log.
    pub fn panicked(&self) -> Error {
        self.panics.inc();
        Error::new(
            ErrorKind::Internal,
            "the call failed on a bug in the server",
        )
    }

    /// The OpenMetrics text.
    pub fn encode(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("writing to a string cannot fail");
        text
    }
}

fn add<M: Metric + Clone + Default>(registry: &mut Registry, name: &str, help: &str) -> M {
    let metric = M::default();
    registry.register(name, help, metric.clone());
    metric
}

fn seconds(registry: &mut Registry, name: &str, help: &str) -> Seconds {
    // 25 us to 13 s.
    let family =
        Seconds::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 2.0, 20)));
    registry.register(name, help, family.clone());
    family
}
