//! A byte-bounded LRU of encoded layers.

use std::sync::Arc;

use bytes::Bytes;
use moka::policy::EvictionPolicy;

use super::census::{Census, Mark};
use super::{Error, ErrorKind, Job};
use crate::grid::TileKey;
use crate::tile::{Heightmap, Object};
use crate::world::Fingerprint;

/// What moka and the handles cost for each entry.
const OVERHEAD: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub world: Fingerprint,
    pub tile: TileKey,
    pub layer: Layer,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Layer {
    Heights,
    U16,
    Packed,
    Normals,
    Biomes,
    Field(String),
    Objects,
    /// A mesh's positions and normals.
    Vertices {
        stride: u32,
        skirts: bool,
    },
    /// A mesh's UVs and indices, which all of a world's tiles share.
    Topology {
        stride: u32,
        skirts: bool,
    },
    /// Something that a transport made.
    Other(&'static str, u32),
}

#[derive(Clone, Debug)]
pub(super) enum Entry {
    Heightmap(Arc<Heightmap>),
    /// Encoded heights, with the lowest and the highest.
    Heights(Bytes, [f32; 2]),
    Bytes(Bytes),
    Pair(Bytes, Bytes),
    Objects(Arc<[Object]>),
}

impl Entry {
    fn weight(&self) -> u32 {
        let bytes = match self {
            Self::Heightmap(map) => allocated(map.bytes().len()),
            Self::Heights(bytes, _) | Self::Bytes(bytes) => allocated(bytes.len()),
            Self::Pair(first, second) => allocated(first.len()) + allocated(second.len()),
            Self::Objects(objects) => allocated(size_of_val(&**objects)),
        };
        u32::try_from(bytes + OVERHEAD).unwrap_or(u32::MAX)
    }
}

/// What a buffer really takes. mimalloc, like jemalloc, has four sizes to each doubling, and a tile
/// of 257 x 257 floats is just past one of them.
fn allocated(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).clamp(16, 64 << 10))
}

pub(super) struct Cache {
    entries: moka::sync::Cache<Key, (Entry, Option<Arc<Mark>>)>,
    heightmaps: Census,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        let cache = moka::sync::Cache::builder()
            // The default policy would refuse a moving player's new tiles.
            .eviction_policy(EvictionPolicy::lru())
            .max_capacity(capacity)
            .weigher(|_, (entry, _): &(Entry, _)| entry.weight());
        Self {
            entries: cache.build(),
            heightmaps: Census::new(),
        }
    }

    pub fn get(&self, key: &Key) -> Option<Entry> {
        if key.layer == Layer::Heights && !self.heightmaps.may_have(key.tile) {
            return None;
        }
        Some(self.entries.get(key)?.0)
    }

    /// Makes an entry, unless it is cached or another worker is making it.
    pub fn get_or_make(
        &self,
        key: &Key,
        job: &Job,
        make: impl FnOnce() -> Result<Entry, Error>,
    ) -> Result<Entry, Error> {
        let mut make = Some(make);
        loop {
            let result = self.entries.try_get_with_by_ref(key, || {
                job.check()?;
                let entry = make.take().expect("only a waiter tries again")()?;
                let mark = (key.layer == Layer::Heights).then(|| self.heightmaps.mark(key.tile));
                Ok::<_, Error>((entry, mark.map(Arc::new)))
            });
            match result {
                // moka hands the maker's error to every waiter.
                Err(error) if error.kind() == ErrorKind::Cancelled && !job.is_cancelled() => {}
                Err(error) => return Err(Error::clone(&error)),
                Ok((entry, _)) => {
                    if make.is_none() {
                        // moka's capacity is soft: left alone, it evicts up to 64 entries late.
                        self.entries.run_pending_tasks();
                    }
                    return Ok(entry);
                }
            }
        }
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weighted_size()
    }
}
