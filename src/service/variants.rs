//! Worlds compiled under requests' seeds and params, within a bound on their memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use moka::policy::EvictionPolicy;

use crate::sync::lock;
use crate::world::{Fingerprint, World};

/// The name as well, since two files that differ only in name share a fingerprint.
pub(super) type VariantKey = (String, Fingerprint);

/// moka frees an evicted value only after more traffic, which may never come, so the world is taken
/// out of it at once.
type Slot = Arc<Mutex<Option<World>>>;

pub(super) struct Variants {
    cache: moka::sync::Cache<VariantKey, Slot>,
    capacity: u64,
    /// Those that streams keep alive, cached or not: how many streams, and the weight.
    pinned: Mutex<HashMap<Fingerprint, (usize, u32)>>,
}

impl Variants {
    pub fn new(capacity: u64) -> Self {
        let weigh =
            move |_: &_, slot: &Slot| lock(slot).as_ref().map_or(0, |w| weight(w, capacity));
        Self {
            cache: moka::sync::Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(capacity)
                .weigher(weigh)
                .eviction_listener(|_, slot: Slot, _| *lock(&slot) = None)
                .build(),
            capacity,
            pinned: Mutex::default(),
        }
    }

    pub fn get(&self, key: &VariantKey) -> Option<World> {
        let slot = self.cache.get(key)?;
        lock(&slot).clone()
    }

    pub fn insert(&self, key: VariantKey, world: World) {
        self.cache.insert(key, Arc::new(Mutex::new(Some(world))));
        self.cache.run_pending_tasks();
    }

    /// Drops the variants of the worlds whose names pass the test.
    pub fn forget(&self, is_stale: impl Fn(&str) -> bool) {
        for (key, _) in self.cache.iter().filter(|(key, _)| is_stale(&key.0)) {
            self.cache.invalidate(&*key);
        }
        self.cache.run_pending_tasks();
    }

    /// Notes that a stream holds a world, unless streams already hold a cache's worth of variants.
    /// Room for one is kept from a client that `has_streams`.
    pub fn pin(&self, world: &World, is_variant: bool, has_streams: bool) -> bool {
        let weight = u32::from(is_variant) * weight(world, self.capacity);
        let mut pinned = lock(&self.pinned);
        if weight > 0 && !pinned.contains_key(&world.fingerprint()) {
            let held: u64 = pinned.values().map(|&(_, w)| u64::from(w)).sum();
            if held + (1 + u64::from(has_streams)) * u64::from(weight) > self.capacity {
                return false;
            }
        }
        pinned.entry(world.fingerprint()).or_insert((0, weight)).0 += 1;
        true
    }

    pub fn unpin(&self, world: &World) {
        let mut pinned = lock(&self.pinned);
        if let Some((streams, _)) = pinned.get_mut(&world.fingerprint()) {
            *streams -= 1;
            if *streams == 0 {
                pinned.remove(&world.fingerprint());
            }
        }
    }
}

/// Two of the largest worlds always fit: one that did not would be compiled for every call.
fn weight(world: &World, capacity: u64) -> u32 {
    let bytes = (world.memory() as u64).max(16 << 10).min(capacity / 2);
    u32::try_from(bytes).unwrap_or(u32::MAX)
}
