//! Tiles with many edits as they were after some stamp, so that only later ones are replayed.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::{Arc, Mutex};

use super::index::{Square, Tally};
use super::stamp::Channel;
use crate::sync::lock;

/// What a checkpoint costs besides its values.
const OVERHEAD: usize = 256;

/// A bounded cache of checkpoints, which any number of saves may share. A clone shares it too.
///
/// A checkpoint equals a full replay in every bit, so the size changes only the speed.
#[derive(Clone)]
pub struct Checkpoints(Arc<Mutex<Cache>>);

/// A line of revisions, a channel and a tile.
pub(super) type Key = (u64, Channel, Square);
/// With a checkpoint's serial.
type Name = (Key, u64);

#[derive(Clone)]
pub(super) struct Checkpoint {
    /// The stamps that it holds.
    pub tally: Tally,
    pub values: Arc<[f32]>,
}

#[derive(Default)]
struct Cache {
    capacity: usize,
    bytes: usize,
    clock: u64,
    /// Each with the time of its last use.
    entries: BTreeMap<Name, (Checkpoint, u64)>,
    by_last_use: BTreeMap<u64, Name>,
}

impl Checkpoints {
    /// Keeps up to this many bytes. The least recently used go first.
    pub fn new(capacity: usize) -> Self {
        Self(Arc::new(Mutex::new(Cache {
            capacity,
            ..Cache::default()
        })))
    }

    /// The bytes that it holds now.
    pub fn bytes(&self) -> usize {
        lock(&self.0).bytes
    }

    /// The latest one that is no later than a serial.
    pub(super) fn get(&self, key: Key, serial: u64) -> Option<Checkpoint> {
        let mut cache = lock(&self.0);
        let name = cache.names(key, serial).next_back()?;
        let checkpoint = cache.remove(name)?;
        cache.add(name, checkpoint.clone());
        Some(checkpoint)
    }

    /// Keeps this and the tile's latest other one, so that readers of two revisions each have theirs.
    pub(super) fn insert(&self, key: Key, checkpoint: Checkpoint) {
        let (mut cache, name) = (lock(&self.0), (key, checkpoint.tally.serial));
        cache.remove(name);
        let second_latest = cache.names(key, u64::MAX).nth_back(1);
        second_latest.and_then(|name| cache.remove(name));
        cache.add(name, checkpoint);
        while cache.bytes > cache.capacity
            && let Some(&oldest) = cache.by_last_use.values().next()
        {
            cache.remove(oldest);
        }
    }
}

/// 64 MiB: about 250 checkpoints of tiles of the default size.
impl Default for Checkpoints {
    fn default() -> Self {
        Self::new(64 << 20)
    }
}

impl fmt::Debug for Checkpoints {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Checkpoints({} bytes)", self.bytes())
    }
}

impl Cache {
    fn names(&self, key: Key, last: u64) -> impl DoubleEndedIterator<Item = Name> {
        self.entries
            .range((key, 0)..=(key, last))
            .map(|(&name, _)| name)
    }

    fn add(&mut self, name: Name, checkpoint: Checkpoint) {
        self.clock += 1;
        self.bytes += size_of_val(&*checkpoint.values) + OVERHEAD;
        self.by_last_use.insert(self.clock, name);
        self.entries.insert(name, (checkpoint, self.clock));
    }

    fn remove(&mut self, name: Name) -> Option<Checkpoint> {
        let (checkpoint, last_use) = self.entries.remove(&name)?;
        self.by_last_use.remove(&last_use);
        self.bytes -= size_of_val(&*checkpoint.values) + OVERHEAD;
        Some(checkpoint)
    }
}
