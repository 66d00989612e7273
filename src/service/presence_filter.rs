//! Knows cheaply that a tile is not cached.
//!
//! A query over scattered points asks for a heightmap at each, and a miss in moka costs more than
//! evaluating the point. So the heightmaps are also counted, by a hash of their keys.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::grid::TileKey;
use crate::kernel::hash::Seed;

const BUCKETS: usize = 1 << 15;

#[derive(Clone)]
pub(super) struct PresenceFilter(Arc<[AtomicU32]>);

/// Counts a tile until it is dropped.
pub(super) struct Present(PresenceFilter, TileKey);

impl PresenceFilter {
    pub fn new() -> Self {
        Self((0..BUCKETS).map(|_| AtomicU32::new(0)).collect())
    }

    pub fn add(&self, tile: TileKey) -> Present {
        self.bucket(tile).fetch_add(1, Relaxed);
        Present(self.clone(), tile)
    }

    /// True of every tile that is counted, and of a few others.
    pub fn may_have(&self, tile: TileKey) -> bool {
        self.bucket(tile).load(Relaxed) > 0
    }

    fn bucket(&self, TileKey { x, y, lod }: TileKey) -> &AtomicU32 {
        let place = u64::from(x as u32) << 32 | u64::from(y as u32);
        &self.0[Seed(lod.into()).with(place).0 as usize % BUCKETS]
    }
}

impl Drop for Present {
    fn drop(&mut self) {
        self.0.bucket(self.1).fetch_sub(1, Relaxed);
    }
}
