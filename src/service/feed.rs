//! Makes a stream's tiles in order, a little ahead of its reader.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use super::budget::{Charge, LOOK_AGAIN, Need};
use super::layers::Estimate;
use super::pool::{Lane, Order, Pending};
use super::{Client, Error, Layers, Service, Tile};
use crate::grid::{MAX_LOD, TileKey};
use crate::query::{Area, MAX_AREA_TILES, tiles_in_area};
use crate::world::World;

const BATCH_BYTES: usize = 1 << 20;
const BATCH_TILES: usize = 16;
/// The most batches under way for one stream.
const MAX_BATCHES: usize = 64;

/// An admitted stream of tiles. While its reader is slow it holds no worker, and little memory.
pub(crate) struct Feed {
    service: Service,
    client: Client,
    world: World,
    layers: Arc<Layers>,
    /// Keys whose tiles have not been started.
    waiting: VecDeque<TileKey>,
    list_memory: Charge,
    batches: VecDeque<Batch>,
    /// How many tiles have been taken. Reading ahead grows with it.
    taken: usize,
}

struct Batch {
    job: Option<Pending<VecDeque<Result<Tile, Error>>>>,
    tiles: VecDeque<Result<Tile, Error>>,
    _memory: Charge,
}

impl Service {
    /// Admits a stream. The last quarter of the places is kept for clients that have few.
    pub(crate) fn feed(
        &self,
        client: &Client,
        world: World,
        layers: Layers,
    ) -> Result<Feed, Error> {
        layers.estimate(&world, TileKey { x: 0, y: 0, lod: 0 })?;
        let (metrics, most) = (&self.0.metrics, self.0.config.max_streams);
        let retry_after = Duration::from_secs(1);
        if !self
            .0
            .registry
            .pin(&world, client.0.streams.load(Relaxed) > 0)
        {
            return Err(metrics.refuse("seeds", retry_after));
        }
        let open = metrics.streams.inc() as usize;
        let own = client.0.streams.fetch_add(1, Relaxed);
        let feed = Feed {
            service: self.clone(),
            client: client.clone(),
            world,
            layers: Arc::new(layers),
            waiting: VecDeque::new(),
            list_memory: self.0.budget.charge(client, 0),
            batches: VecDeque::new(),
            taken: 0,
        };
        if open >= most || (own > 0 && open >= most - most / 4) {
            return Err(metrics.refuse("streams", retry_after));
        }
        Ok(feed)
    }
}

impl Feed {
    pub fn world(&self) -> &World {
        &self.world
    }

    /// Asks for the tiles of an area, nearest first.
    pub async fn request_area(&mut self, area: Area) -> Result<(), Error> {
        let layout = self.world.layout();
        let side = f64::from(layout.tile_cells) * layout.spacing * f64::from(area.lod).exp2();
        let across = 2.0 * area.radius / side + 2.0;
        let tiles = (across * across).min(MAX_AREA_TILES as f64);
        let cost = Duration::from_nanos(100 * tiles as u64);
        let find = move || Ok(tiles_in_area(&layout, &area)?);
        let keys = self.service.plan(&self.client, cost, find).await?;
        self.request(keys)
    }

    /// Asks for a list of tiles, and checks them all before any is made.
    pub fn request(&mut self, keys: Vec<TileKey>) -> Result<(), Error> {
        let layout = self.world.layout();
        let mut sized = [false; MAX_LOD as usize + 1];
        for (n, &key) in keys.iter().enumerate() {
            let checked = layout.tile(key);
            checked.map_err(|error| Error::invalid(format_args!("keys[{n}]"), error))?;
            if !std::mem::replace(&mut sized[key.lod as usize], true) {
                self.layers.estimate(&self.world, key)?;
            }
        }
        let bytes = keys.capacity() * size_of::<TileKey>();
        (self.service).keep(&self.client, &mut self.list_memory, bytes)?;
        self.waiting = keys.into();
        Ok(())
    }

    /// Asks for tiles, after those already asked for.
    pub fn extend(&mut self, keys: impl IntoIterator<Item = TileKey>) {
        self.waiting.extend(keys);
    }

    /// The next tile, or `None` if all that were asked for have been taken. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Tile, Error>> {
        loop {
            if let Err(error) = self.start_batches() {
                return Some(Err(error));
            }
            let Some(batch) = self.batches.front_mut() else {
                self.waiting.front()?;
                tokio::time::sleep(LOOK_AGAIN).await;
                continue;
            };
            if let Some(job) = &mut batch.job {
                batch.tiles = job.await.unwrap_or_else(|error| [Err(error)].into());
                batch.job = None;
            }
            let tile = batch.tiles.pop_front();
            if batch.tiles.is_empty() {
                self.batches.pop_front();
            }
            self.taken += 1;
            return tile;
        }
    }

    fn start_batches(&mut self) -> Result<(), Error> {
        let depth = (2 * self.service.0.config.threads + 2).min(MAX_BATCHES);
        while self.batches.len() < depth.min(self.taken + 1) {
            let Some(&first) = self.waiting.front() else {
                break;
            };
            let estimate = self.layers.estimate(&self.world, first)?;
            let Some((count, memory)) = self.reserve(first, estimate) else {
                break;
            };
            let keys = self.waiting.drain(..count).collect();
            let batch = self.start(keys, estimate.cost, memory);
            self.batches.push_back(batch);
        }
        Ok(())
    }

    /// How many tiles the next batch has, and the memory for them. They share a LOD, and so a size.
    fn reserve(&self, first: TileKey, estimate: Estimate) -> Option<(usize, Charge)> {
        let by_time =
            (self.service.0.pool.pace.turn().as_nanos() / estimate.cost.as_nanos().max(1)) as usize;
        let most =
            (by_time.min(BATCH_BYTES / estimate.bytes).min(self.taken)).clamp(1, BATCH_TILES);
        let alike = self.waiting.iter().take_while(|key| key.lod == first.lod);
        let charge = |count, need| {
            let budget = &self.service.0.budget;
            let charge = budget.try_charge(&self.client, count * estimate.bytes, need)?;
            Some((count, charge))
        };
        charge(alike.take(most).count(), Need::ReadAhead)
            .or_else(|| self.batches.is_empty().then(|| charge(1, Need::Stream))?)
    }

    fn start(&self, keys: Vec<TileKey>, cost: Duration, memory: Charge) -> Batch {
        let (service, world, layers) = (&self.service, &self.world, &self.layers);
        let cached = (keys.iter()).map_while(|&key| service.cached_tile(world, key, layers));
        let mut batch = Batch {
            job: None,
            tiles: cached.map(Ok).collect(),
            _memory: memory,
        };
        let done = batch.tiles.len();
        if done < keys.len() {
            let order = Order {
                client: &self.client,
                lane: Lane::of_tile(cost),
                cost: cost * (keys.len() - done) as u32,
                sheddable: false,
            };
            let (owner, world, layers) = (service.clone(), world.clone(), Arc::clone(layers));
            let mut tiles = std::mem::take(&mut batch.tiles);
            batch.job = Some(service.0.pool.submit(order, move |job| {
                let rest = keys[done..].iter();
                tiles.extend(rest.map(|&key| owner.fill_tile(job, &world, key, &layers)));
                Ok(tiles)
            }));
        }
        batch
    }
}

impl Drop for Feed {
    fn drop(&mut self) {
        self.service.0.registry.unpin(&self.world);
        self.service.0.metrics.streams.dec();
        self.client.0.streams.fetch_sub(1, Relaxed);
    }
}
