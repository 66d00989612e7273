//! Tiles, and files made from the ground: from the cache at once, or else made once on the pool.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;

use super::cache::Key;
use super::pool::{Job, JobSpec};
use super::single_flight::SingleFlight;
use super::{Client, Error, Reservation, Service, Use, check_count, choices, quoted};
use crate::grid::TileKey;
use crate::tile::{Contents, Estimate, Layer, Tile, TileError};
use crate::world::{Fingerprint, World};

/// Most gRPC clients refuse a message of this size or more.
pub(crate) const MAX_REPLY_BYTES: usize = 4 << 20;
/// The most fields in one request.
pub(crate) const MAX_FIELDS: usize = 64;
/// More than a tile's key, geometry and framing take in a reply.
pub(super) const HEADER_BYTES: usize = 512;

/// A reply, and room to send it.
pub(crate) type Sendable<T> = Result<(T, Reservation), Error>;

/// Names bytes that depend only on a world and a tile, such as a map image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileKey {
    pub world: Fingerprint,
    pub tile: TileKey,
    /// The kind of file, and a number for its settings.
    pub format: (&'static str, u32),
}

/// What is being made because the cache lacked it.
#[derive(Default)]
pub(super) struct Misses {
    tiles: SingleFlight<(Fingerprint, TileKey, Arc<[Layer]>), Tile>,
    files: SingleFlight<FileKey, Bytes>,
}

/// A checked request for one tile.
#[derive(Clone)]
pub(super) struct TileRequest {
    pub world: World,
    pub key: TileKey,
    pub layers: Arc<[Layer]>,
    pub estimate: Estimate,
}

impl TileRequest {
    /// Checks that the tile exists, and that its layers fit in a reply.
    pub fn new(world: &World, key: TileKey, layers: &Arc<[Layer]>) -> Result<Self, Error> {
        let estimate = Tile::estimate(world, key, layers)?;
        let (bytes, advice) = (estimate.bytes.saturating_add(HEADER_BYTES), estimate.advice);
        if bytes >= MAX_REPLY_BYTES {
            let message = format!(
                "a tile with these layers can take {bytes} bytes, past the limit of 4 MiB for a reply; {advice}"
            );
            return Err(Error::invalid("layers", message));
        }
        Ok(Self {
            world: world.clone(),
            key,
            layers: Arc::clone(layers),
            estimate,
        })
    }
}

impl Service {
    /// A tile, and room to send it, which it waits for while unsent replies fill the buffers.
    pub(crate) async fn tile(
        &self,
        client: &Client,
        world: &World,
        key: TileKey,
        layers: &Arc<[Layer]>,
    ) -> Sendable<Tile> {
        check_layers(world, layers, "layers.")?;
        let request = TileRequest::new(world, key, layers)?;
        let fetch = |is_first| self.fetch_tile(client, &request, is_first, is_first);
        self.with_room(client, Tile::encoded_len, fetch).await
    }

    /// A file, and room to send it. `cost` is roughly how long `make` takes.
    pub(crate) async fn file(
        &self,
        client: &Client,
        key: FileKey,
        cost: Duration,
        make: impl Fn() -> Result<Vec<u8>, Error> + Clone + Send + Sync + 'static,
    ) -> Sendable<Bytes> {
        let service = self.clone();
        let work = move |job: &Job| {
            // The cache weighs a buffer by its length, so it must hold no spare capacity.
            let bytes = Bytes::copy_from_slice(&make()?);
            service.store(job, vec![(Key::File(key), Contents::plain(bytes.clone()))])?;
            Ok(bytes)
        };
        let fetch = |sheddable| {
            let (spec, work) = (
                JobSpec {
                    sheddable,
                    ..JobSpec::tile(client, cost)
                },
                work.clone(),
            );
            async move {
                let (bytes, is_made) = match self.0.cache.get(&Key::File(key)) {
                    Some(Contents::Bytes { bytes, .. }) => (bytes, false),
                    _ => {
                        self.0
                            .misses
                            .files
                            .run(key, (&self.0.pool, spec), work)
                            .await?
                    }
                };
                self.0
                    .metrics
                    .cache_hits
                    .inc_by((sheddable && !is_made).into());
                Ok(bytes)
            }
        };
        self.with_room(client, Bytes::len, fetch).await
    }

    /// Only the first fetch for a reply `counts` as a hit.
    pub(super) async fn fetch_tile(
        &self,
        client: &Client,
        request: &TileRequest,
        sheddable: bool,
        counts: bool,
    ) -> Result<Tile, Error> {
        let TileRequest {
            world,
            key,
            layers,
            estimate,
        } = request;
        let (tile, is_made) =
            match Tile::cached(world.into(), *key, layers, &|key| self.0.cache.layer(key)) {
                Some(tile) => (tile, false),
                None => {
                    let flight = (world.fingerprint(), *key, Arc::clone(layers));
                    let spec = JobSpec {
                        sheddable,
                        ..JobSpec::tile(client, estimate.time)
                    };
                    let (service, request) = (self.clone(), request.clone());
                    let work = move |job: &Job| service.make_tile(job, &request);
                    // Boxed, so that a call that hits the cache does not carry this.
                    Box::pin(self.0.misses.tiles.run(flight, (&self.0.pool, spec), work)).await?
                }
            };
        self.0
            .metrics
            .cache_hits
            .inc_by((counts && !is_made).into());
        Ok(tile)
    }

    /// Fetches a reply, then reserves its real size. If that has to wait, the reply waits in the
    /// cache and is fetched again. `fetch` is told whether this is its first time.
    pub(super) async fn with_room<T, F>(
        &self,
        client: &Client,
        len: fn(&T) -> usize,
        fetch: impl Fn(bool) -> F,
    ) -> Sendable<T>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let reply = fetch(true).await?;
        let bytes = len(&reply) + HEADER_BYTES;
        if let Some(room) = self.0.budget.try_reserve(client, Use::Reply, bytes) {
            return Ok((reply, room));
        }
        drop(reply);
        let room = self.0.budget.reserve(client, Use::Reply, bytes).await;
        Ok((fetch(false).await?, room))
    }

    fn make_tile(
        &self,
        job: &Job,
        TileRequest {
            world, key, layers, ..
        }: &TileRequest,
    ) -> Result<Tile, Error> {
        let cache = |key: &_| self.0.cache.layer(key);
        let (tile, made) = Tile::complete(world.into(), *key, layers, &cache, job.parallel)?;
        let made = made
            .into_iter()
            .map(|(key, contents)| (Key::Layer(key), contents));
        self.store(job, made.collect()).map(|()| tile)
    }

    /// Caches what a job has made, unless it was interrupted.
    fn store(&self, job: &Job, made: Vec<(Key, Contents)>) -> Result<(), Error> {
        job.check()?;
        let metrics = &self.0.metrics;
        // Another call may have made the layers while this one was queued.
        if made.is_empty() {
            &metrics.cache_hits
        } else {
            &metrics.cache_misses
        }
        .inc();
        self.0.cache.insert(made, self.0.registry.variants.bytes());
        Ok(())
    }
}

/// Checks that the world has these layers, and that clients may read them. `prefix` leads to the
/// request's fields that name them.
pub(crate) fn check_layers(world: &World, layers: &[Layer], prefix: &str) -> Result<(), Error> {
    let fields = layers
        .iter()
        .filter(|layer| matches!(layer, Layer::Field(_)));
    check_count(format_args!("{prefix}fields"), fields.count(), MAX_FIELDS)?;
    for layer in layers {
        let problem = match layer {
            Layer::Field(name) if name != "height" && !world.published().contains(name) => {
                let (name, published) = (quoted(name), world.published().iter());
                let published = choices(published.map(String::as_str));
                format!("the world publishes no field named {name}; it publishes {published}")
            }
            Layer::Biomes if world.biomes().is_empty() => "this world has no biomes".into(),
            Layer::U16Heights if world.height_range().is_none() => {
                return Err(TileError::Unbounded.into());
            }
            _ => continue,
        };
        return Err(Error::invalid(
            format_args!("{prefix}{}", layer.name()),
            problem,
        ));
    }
    Ok(())
}
