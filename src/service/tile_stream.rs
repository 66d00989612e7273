//! Makes a stream's tiles in order, a little ahead of its reader.

use std::collections::VecDeque;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, MaybeDone, maybe_done};

use super::tiles::{HEADER_BYTES, Sendable, TileRequest};
use super::variants::Hold;
use super::{Client, Error, Reservation, Service, Shortage, Use, check_layers};
use crate::grid::{MAX_LOD, TileKey};
use crate::query::{Area, MAX_AREA_TILES, tiles_in_area};
use crate::tile::{Layer, Tile};
use crate::world::World;

/// One of the service's `max_streams`.
pub(crate) struct StreamPermit {
    pub service: Service,
    pub client: Client,
}

impl StreamPermit {
    /// Admits a stream. The last quarter of the permits is kept for clients that have none.
    pub fn new(service: &Service, client: &Client) -> Result<Self, Error> {
        let (open, most) = (
            service.0.metrics.streams.inc() as usize,
            service.0.config.max_streams,
        );
        let own = client.0.streams.fetch_add(1, Relaxed);
        let permit = Self {
            service: service.clone(),
            client: client.clone(),
        };
        if open >= most || (own > 0 && open >= most - most / 4) {
            return Err(service.refuse(client, Shortage::Streams));
        }
        Ok(permit)
    }
}

impl Drop for StreamPermit {
    fn drop(&mut self) {
        self.service.0.metrics.streams.dec();
        self.client.0.streams.fetch_sub(1, Relaxed);
    }
}

/// An admitted stream of tiles. While its reader is slow it holds no worker, and little memory.
pub(crate) struct TileStream {
    pub(super) permit: StreamPermit,
    pub(super) world: World,
    layers: Arc<[Layer]>,
    /// Keys whose tiles have not been started.
    pub(super) waiting: VecDeque<TileKey>,
    started: VecDeque<MaybeDone<BoxFuture<'static, Sendable<Tile>>>>,
    /// How many tiles have been taken. Reading ahead grows with it.
    taken: usize,
    /// For the list of keys, or for a follower's plan.
    kept: Reservation,
    _world_memory: Hold,
}

impl TileStream {
    pub fn new(permit: StreamPermit, world: World, layers: Arc<[Layer]>) -> Result<Self, Error> {
        check_layers(&world, &layers, "layers.")?;
        TileRequest::new(&world, TileKey { x: 0, y: 0, lod: 0 }, &layers)?;
        Ok(Self {
            _world_memory: permit.service.pin_world(&permit.client, &world)?,
            kept: permit.service.budget().nothing(&permit.client, Use::Kept),
            waiting: VecDeque::new(),
            started: VecDeque::new(),
            taken: 0,
            permit,
            world,
            layers,
        })
    }

    /// Asks for the tiles of an area, nearest first.
    pub async fn request_area(&mut self, area: Area) -> Result<(), Error> {
        let layout = self.world.layout();
        let side = f64::from(layout.tile_cells) * layout.spacing * f64::from(area.lod).exp2();
        let tiles = (2.0 * area.radius / side + 2.0)
            .powi(2)
            .min(MAX_AREA_TILES as f64);
        let cost = Duration::from_nanos(100 * tiles as u64);
        let keys = self
            .permit
            .plan(cost, move || Ok(tiles_in_area(&layout, &area)?))
            .await?;
        self.request(keys)
    }

    /// Asks for a list of tiles, and checks them all before any is made.
    pub fn request(&mut self, keys: Vec<TileKey>) -> Result<(), Error> {
        let mut is_sized = [false; MAX_LOD as usize + 1];
        for (n, &key) in keys.iter().enumerate() {
            let checked = self.world.layout().tile(key);
            checked.map_err(|error| Error::invalid(format_args!("keys[{n}]"), error))?;
            if !std::mem::replace(&mut is_sized[key.lod as usize], true) {
                TileRequest::new(&self.world, key, &self.layers)?;
            }
        }
        self.keep(keys.capacity() * size_of::<TileKey>())?;
        self.waiting = keys.into();
        Ok(())
    }

    /// The next tile, or `None` if all that were asked for have been taken. Safe to cancel.
    pub async fn next(&mut self) -> Option<Sendable<Tile>> {
        while self.started.len() < self.depth().min(self.taken + 1)
            && let Some(tile) = self.start_next()
        {
            let mut tile = maybe_done(tile);
            // The first poll queues its job. It is polled again once it is at the front.
            (&mut tile).now_or_never();
            self.started.push_back(tile);
            self.waiting.pop_front();
        }
        self.started.front_mut()?.await;
        self.taken += 1;
        Pin::new(&mut self.started.pop_front()?).take_output()
    }

    /// The most tiles that are under way at once: enough that no worker runs out between two reads.
    pub(super) fn depth(&self) -> usize {
        (2 * self.permit.service.0.config.threads + 14).min(64)
    }

    pub(super) fn keep(&mut self, bytes: usize) -> Result<(), Error> {
        (self.permit.service).keep(&self.permit.client, &mut self.kept, bytes)
    }

    /// The tile that the reader needs next may wait for room. Later ones start only if they have it.
    fn start_next(&self) -> Option<BoxFuture<'static, Sendable<Tile>>> {
        let (service, client) = (self.permit.service.clone(), self.permit.client.clone());
        let request = TileRequest::new(&self.world, *self.waiting.front()?, &self.layers);
        let room = match self.started.is_empty() {
            true => None,
            false => Some(service.budget().try_reserve(
                &client,
                Use::ReadAhead,
                request.as_ref().ok()?.estimate.bytes,
            )?),
        };
        let tile = async move {
            let request = request?;
            let fetch = |is_first| service.fetch_tile(&client, &request, false, is_first);
            let Some(mut room) = room else {
                return service.with_room(&client, Tile::encoded_len, fetch).await;
            };
            let tile = fetch(true).await?;
            room.resize(tile.encoded_len() + HEADER_BYTES);
            Ok((tile, room))
        };
        Some(tile.boxed())
    }
}
