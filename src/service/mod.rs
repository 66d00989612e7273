//! What every transport shares: the worlds, the cache, admission and the compute pool.
//!
//! A [`Service`] implements the gRPC API, so it can be mounted in any tonic server. Dropping a
//! call's future cancels its work.

mod budget;
mod cache;
mod client;
mod config;
mod error;
mod fair_queue;
mod follow;
mod lane;
mod metrics;
mod pool;
mod presence_filter;
mod query;
mod refusals;
mod registry;
mod single_flight;
mod tile_stream;
mod tiles;
mod variants;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

pub(crate) use budget::{Budget, Reservation, Use};
pub use client::Client;
pub use config::Config;
#[doc(hidden)]
pub use error::{Error, ErrorKind};
pub(crate) use error::{check_count, choices, quoted};
pub(crate) use follow::{Event, Follower, ViewerUpdate};
pub(crate) use metrics::Metrics;
#[doc(hidden)]
pub use pool::Job;
pub(crate) use query::FieldQuery;
pub(crate) use refusals::Shortage;
pub(crate) use registry::{WorldRef, release_memory};
pub(crate) use tile_stream::{StreamPermit, TileStream};
pub(crate) use tiles::{FileKey, MAX_FIELDS, MAX_REPLY_BYTES, check_layers};

use crate::world::World;
use cache::Cache;
use pool::{JobSpec, Pool};
use refusals::Refusals;
use registry::Registry;
use tiles::Misses;

/// The terrain service, without a transport. A clone shares everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    config: Config,
    registry: Registry,
    cache: Cache,
    misses: Misses,
    pool: Pool,
    refusals: Arc<Refusals>,
    budget: Arc<Budget>,
    metrics: Arc<Metrics>,
    /// The accounts of connections to a server that does not name its clients.
    peers: moka::sync::Cache<Option<SocketAddr>, Client>,
}

impl Service {
    /// Serves these worlds. The first is the default.
    ///
    /// # Panics
    /// If the system refuses to start its threads.
    pub fn new(config: Config, worlds: Vec<World>) -> Self {
        let metrics = Arc::new(Metrics::new());
        (metrics.cache_capacity).set(config.cache_size.try_into().unwrap_or(i64::MAX));
        let refusals = Arc::new(Refusals::new(&config, &metrics));
        Self(Arc::new(Shared {
            registry: Registry::new(worlds, config.world_cache_bytes()),
            cache: Cache::new(config.cache_size),
            misses: Misses::default(),
            pool: Pool::new(&config, &metrics, &refusals),
            budget: Budget::new(config.buffer_size),
            peers: (moka::sync::Cache::builder().time_to_idle(Duration::from_secs(600))).build(),
            refusals,
            metrics,
            config,
        }))
    }

    /// The metrics, in the OpenMetrics text format.
    pub fn metrics_text(&self) -> String {
        let Shared {
            metrics,
            cache,
            budget,
            registry,
            ..
        } = &*self.0;
        metrics.cache_bytes.set(cache.bytes() as i64);
        metrics
            .world_cache_bytes
            .set(registry.variants.bytes() as i64);
        metrics.in_flight_bytes.set(budget.used() as i64);
        metrics.encode()
    }

    /// Runs `work` on the pool. `cost` is roughly how long it takes, which chooses its lane.
    #[doc(hidden)]
    pub async fn run<T: Send + 'static>(
        &self,
        client: &Client,
        cost: Duration,
        work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.0.pool.submit(JobSpec::query(client, cost), work).await
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    pub(crate) fn client_at(&self, peer: Option<SocketAddr>) -> Client {
        self.0.peers.get_with(peer, Client::default)
    }

    /// Counts a refusal, and gives its error.
    pub(crate) fn refuse(&self, client: &Client, shortage: Shortage) -> Error {
        self.0.refusals.refuse(client, shortage)
    }

    /// Reserves memory for something that cannot wait for it, or refuses the call.
    pub(crate) fn reserve_now(
        &self,
        client: &Client,
        purpose: Use,
        bytes: usize,
    ) -> Result<Reservation, Error> {
        let reservation = self.0.budget.try_reserve(client, purpose, bytes);
        reservation.ok_or_else(|| self.refuse(client, Shortage::Memory))
    }

    /// Sets how much a stream keeps until it ends, or refuses the stream.
    pub(crate) fn keep(
        &self,
        client: &Client,
        kept: &mut Reservation,
        bytes: usize,
    ) -> Result<(), Error> {
        // A little is part of what any stream takes, which `max_streams` bounds.
        let bytes = bytes.saturating_sub(budget::STREAM_ALLOWANCE);
        if bytes > self.0.budget.most_kept() {
            let problem = format!("this stream needs {} MiB to list its tiles", bytes >> 20);
            return Err(self.0.refusals.refuse_for_good(Shortage::Memory, &problem));
        }
        match kept.try_resize(bytes) {
            true => Ok(()),
            false => Err(self.refuse(client, Shortage::Memory)),
        }
    }
}
