//! A byte-bounded LRU of tiles' layers and of files.

use std::sync::Arc;

use moka::policy::EvictionPolicy;

use super::FileKey;
use super::presence_filter::{PresenceFilter, Present};
use crate::tile::{Contents, Layer, LayerKey};

/// What moka and the handles cost for each entry.
const OVERHEAD: usize = 512;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Layer(LayerKey),
    File(FileKey),
    /// Stands for the memory that is lent to compiled worlds, as moka's capacity is fixed.
    Lent,
}

#[derive(Clone)]
struct Entry {
    /// `None` under [`Key::Lent`].
    contents: Option<Contents>,
    weight: u32,
    _present: Option<Arc<Present>>,
}

pub(super) struct Cache {
    entries: moka::sync::Cache<Key, Entry>,
    heightmaps: PresenceFilter,
    capacity: u64,
}

impl Cache {
    pub fn new(capacity: u64) -> Self {
        let entries = moka::sync::Cache::builder()
            // The default policy would refuse a moving player's new tiles.
            .eviction_policy(EvictionPolicy::lru())
            .max_capacity(capacity)
            .weigher(|_, entry: &Entry| entry.weight);
        Self {
            entries: entries.build(),
            heightmaps: PresenceFilter::new(),
            capacity,
        }
    }

    pub fn get(&self, key: &Key) -> Option<Contents> {
        if heightmap_of(key).is_some_and(|tile| !self.heightmaps.may_have(tile)) {
            return None;
        }
        self.entries.get(key)?.contents
    }

    pub fn layer(&self, key: &LayerKey) -> Option<Contents> {
        self.get(&Key::Layer(key.clone()))
    }

    /// Adds entries, and evicts the oldest until those that remain leave `lent` bytes free.
    pub fn insert(&self, entries: impl IntoIterator<Item = (Key, Contents)>, lent: u64) {
        for (key, contents) in entries {
            let entry = Entry {
                weight: u32::try_from(allocated(contents.len()) + OVERHEAD).unwrap_or(u32::MAX),
                contents: Some(contents),
                _present: heightmap_of(&key).map(|tile| Arc::new(self.heightmaps.add(tile))),
            };
            self.entries.insert(key, entry);
        }
        let weight = u32::try_from(lent.min(self.capacity / 8 * 7)).unwrap_or(u32::MAX);
        // Reading it also makes it the newest entry, so it is never evicted.
        if self.entries.get(&Key::Lent).map_or(0, |entry| entry.weight) != weight {
            self.entries.insert(
                Key::Lent,
                Entry {
                    contents: None,
                    weight,
                    _present: None,
                },
            );
        }
        // moka's capacity is soft: left alone, it evicts up to 64 entries late.
        self.entries.run_pending_tasks();
    }

    pub fn bytes(&self) -> u64 {
        self.entries.weighted_size()
    }
}

fn heightmap_of(key: &Key) -> Option<crate::grid::TileKey> {
    match key {
        Key::Layer(LayerKey {
            tile,
            layer: Layer::Heights,
            ..
        }) => *tile,
        _ => None,
    }
}

/// What a buffer really takes. mimalloc, like jemalloc, has four sizes to each doubling, and a tile
/// of 257 x 257 floats is just past one of them.
fn allocated(bytes: usize) -> usize {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).clamp(16, 64 << 10))
}
