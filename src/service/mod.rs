//! What every transport shares: the worlds, the cache, admission and the compute pool.
//!
//! A call resolves a world ([`Service::world`]), then asks for a tile or runs a job on behalf of its
//! [`Client`]. Dropping a call's future cancels its work.

mod budget;
mod cache;
mod census;
mod client;
mod error;
mod feed;
mod flight;
mod follow;
mod layers;
mod metrics;
mod pool;
mod query;
mod queue;
mod refusals;
mod registry;
mod tile;
mod turn;
mod variants;
mod workers;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::Bytes;

pub(crate) use budget::{Budget, Charge};
pub use client::Client;
pub use error::{Error, ErrorKind};
pub(crate) use error::{check_count, choices, quoted};
pub(crate) use feed::Feed;
pub(crate) use follow::{Event, Follower, Sighting};
pub use layers::{HeightEncoding, Layers};
pub(crate) use metrics::Metrics;
pub use pool::Job;
pub(crate) use query::FieldQuery;
pub use registry::WorldRef;
pub(crate) use registry::release_memory;
pub use tile::{MeshBytes, Tile};

use crate::grid::TileKey;
use crate::world::{Fingerprint, World};
use budget::{LOOK_AGAIN, Need};
use cache::{Cache, Entry, Key, Layer};
use flight::Flights;
use layers::Estimate;
use pool::{Lane, Order, Pool};
use refusals::Refusals;
use registry::Registry;

/// Most gRPC clients refuse a message of this size or more.
pub const MAX_REPLY_BYTES: usize = 4 << 20;

const RETRY_FOR_MEMORY: Duration = Duration::from_millis(250);

/// The service's limits.
#[derive(Clone, Debug)]
pub struct Config {
    /// Bytes of cached layers.
    pub cache_size: u64,
    /// Bytes of worlds compiled for requests' seeds and params.
    pub world_cache_size: u64,
    /// Bytes of requests and of replies that have not been sent yet.
    pub buffer_size: usize,
    /// How many tiles are generated at once.
    pub threads: usize,
    /// Work that would wait longer than this for a worker is refused.
    pub max_queue_wait: Duration,
    /// How many tile streams may be open.
    pub max_streams: usize,
    /// Whether requests may set seeds and params.
    pub overrides: bool,
}

impl Config {
    /// The defaults, shrunk to fit a memory limit in bytes.
    pub fn within(memory: u64) -> Self {
        const MIB: u64 = 1 << 20;
        Self {
            cache_size: (memory.saturating_sub(256 * MIB).max(memory / 8)).min(512 * MIB),
            world_cache_size: (memory / 8).min(48 * MIB),
            buffer_size: (memory / 4).min(96 * MIB) as usize,
            threads: rayon::current_num_threads(),
            max_queue_wait: Duration::from_secs(1),
            max_streams: 4096,
            overrides: true,
        }
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::within(u64::MAX)
    }
}

/// The terrain service, without a transport. A clone shares everything.
#[derive(Clone)]
pub struct Service(Arc<Shared>);

struct Shared {
    config: Config,
    registry: Registry,
    cache: Cache,
    tiles: Flights<(Fingerprint, TileKey, Layers), Tile>,
    pool: Pool,
    refusals: Refusals,
    budget: Arc<Budget>,
    metrics: Arc<Metrics>,
}

impl Service {
    /// Serves these worlds. The first is the default.
    pub fn new(config: Config, worlds: Vec<World>) -> Self {
        let metrics = Arc::new(Metrics::new());
        (metrics.cache_capacity).set(config.cache_size.try_into().unwrap_or(i64::MAX));
        Self(Arc::new(Shared {
            registry: Registry::new(worlds, config.world_cache_size),
            cache: Cache::new(config.cache_size),
            tiles: Flights::new(),
            pool: Pool::new(config.threads.max(1), config.max_queue_wait, &metrics),
            refusals: Refusals::new(config.threads, config.max_queue_wait.saturating_mul(2)),
            budget: Budget::new(config.buffer_size),
            metrics,
            config,
        }))
    }

    /// A tile's encoded layers: from the cache at once, or else made once on the pool. While
    /// unsent replies fill the buffers, it waits a little for room.
    pub async fn tile(
        &self,
        client: &Client,
        world: &World,
        key: TileKey,
        layers: &Layers,
    ) -> Result<Tile, Error> {
        let Estimate { bytes, cost } = layers.estimate(world, key)?;
        let mut give_up = None;
        loop {
            let has_room = || self.0.budget.has_room(client, bytes, Need::Call);
            if has_room() {
                let tile = self.find_or_make(client, world, key, layers, cost).await?;
                // Others may have taken the room meanwhile. The tile waits in the cache.
                if has_room() {
                    return Ok(tile);
                }
            }
            let now = Instant::now();
            if now >= *give_up.get_or_insert(now + self.0.config.max_queue_wait) {
                return Err(self.0.metrics.refuse("memory", RETRY_FOR_MEMORY));
            }
            tokio::time::sleep(LOOK_AGAIN).await;
        }
    }

    async fn find_or_make(
        &self,
        client: &Client,
        world: &World,
        key: TileKey,
        layers: &Layers,
        cost: Duration,
    ) -> Result<Tile, Error> {
        if let Some(tile) = self.cached_tile(world, key, layers) {
            return Ok(tile);
        }
        let mut shared = true;
        let make = || {
            shared = false;
            let (service, world, layers) = (self.clone(), world.clone(), layers.clone());
            self.submit(client, Lane::of_tile(cost), cost, move |job| {
                service.fill_tile(job, &world, key, &layers)
            })
        };
        let flight = (world.fingerprint(), key, layers.clone());
        let tile = Box::pin(self.0.tiles.join(flight, make)).await?;
        self.0.metrics.cache_hits.inc_by(shared.into());
        Ok(tile)
    }

    /// Bytes that depend only on a world, a name, a number and a key, such as a map image: from the cache at
    /// once, or else made once on the pool. `cost` is roughly how long `make` takes.
    pub async fn cached(
        &self,
        client: &Client,
        world: &World,
        (name, variant, tile): (&'static str, u32, TileKey),
        cost: Duration,
        make: impl FnOnce(&World, &Job) -> Result<Bytes, Error> + Send + 'static,
    ) -> Result<Bytes, Error> {
        let key = Key {
            world: world.fingerprint(),
            tile,
            layer: Layer::Other(name, variant),
        };
        let entry = if let Some(entry) = self.0.cache.get(&key) {
            self.0.metrics.cache_hits.inc();
            entry
        } else {
            let (service, world) = (self.clone(), world.clone());
            let job = self.submit(client, Lane::of_tile(cost), cost, move |job| {
                service.0.cache.get_or_make(&key, job, || {
                    service.0.metrics.cache_misses.inc();
                    // The cache weighs a buffer by its length, so it must hold no spare capacity.
                    Ok(Entry::Bytes(Bytes::copy_from_slice(&make(&world, job)?)))
                })
            });
            job.await?
        };
        match entry {
            Entry::Bytes(bytes) => Ok(bytes),
            _ => unreachable!("transports cache only bytes"),
        }
    }

    /// Runs `work` on the pool. `cost` is roughly how long it takes, which chooses its queue.
    pub async fn run<T: Send + 'static>(
        &self,
        client: &Client,
        cost: Duration,
        work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        self.submit(client, Lane::of_query(cost), cost, work).await
    }

    /// The metrics, in the OpenMetrics text format.
    pub fn metrics_text(&self) -> String {
        let metrics = &self.0.metrics;
        metrics.cache_bytes.set(self.0.cache.bytes() as i64);
        metrics.in_flight_bytes.set(self.0.budget.used() as i64);
        metrics.encode()
    }

    pub(crate) fn metrics(&self) -> &Metrics {
        &self.0.metrics
    }

    pub(crate) fn budget(&self) -> &Arc<Budget> {
        &self.0.budget
    }

    /// When to send a refusal, if the client is flooding the server and there is room to hold it.
    pub(crate) fn refusal_release(&self, client: &Client) -> Option<Instant> {
        let release = self.0.refusals.release(client, Instant::now())?;
        self.0.budget.is_half_empty().then_some(release)
    }

    /// Refuses a call if there is no room for this many more bytes of it.
    pub(crate) fn check_room(&self, client: &Client, bytes: usize) -> Result<(), Error> {
        self.check_budget(client, bytes, Need::Call)
    }

    /// Sets the size of what a stream keeps until it ends, or refuses the stream.
    fn keep(&self, client: &Client, memory: &mut Charge, bytes: usize) -> Result<(), Error> {
        if let Some(growth @ 1..) = bytes.checked_sub(memory.bytes()) {
            self.check_budget(client, growth, Need::for_plan(bytes))?;
        }
        memory.resize(bytes);
        Ok(())
    }

    fn check_budget(&self, client: &Client, bytes: usize, need: Need) -> Result<(), Error> {
        match self.0.budget.has_room(client, bytes, need) {
            true => Ok(()),
            false => Err(self.0.metrics.refuse("memory", RETRY_FOR_MEMORY)),
        }
    }

    fn submit<T: Send + 'static>(
        &self,
        client: &Client,
        lane: Lane,
        cost: Duration,
        work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    ) -> pool::Pending<T> {
        let order = Order {
            client,
            lane,
            cost,
            sheddable: true,
        };
        self.0.pool.submit(order, work)
    }

    fn cached_tile(&self, world: &World, key: TileKey, layers: &Layers) -> Option<Tile> {
        let tile = Tile::cached(&self.0.cache, world, key, layers)?;
        self.0.metrics.cache_hits.inc();
        Some(tile)
    }

    fn fill_tile(
        &self,
        job: &Job,
        world: &World,
        key: TileKey,
        layers: &Layers,
    ) -> Result<Tile, Error> {
        let (tile, made) = Tile::fill(&self.0.cache, job, world, key, layers)?;
        match made {
            true => self.0.metrics.cache_misses.inc(),
            false => self.0.metrics.cache_hits.inc(),
        };
        Ok(tile)
    }
}
