//! Worlds compiled under requests' seeds and params, within a bound on their memory.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use crate::sync::lock;
use crate::world::{Fingerprint, World};

/// A variant that nobody has used for this long gives its memory back to the tiles.
const IDLE_LIFE: Duration = Duration::from_secs(600);
/// A build may pass the capacity by this much while it runs. It covers a default template.
const BUILD_ALLOWANCE: u64 = 80 << 20;

/// The name as well, since two files that differ only in name share a fingerprint.
pub(super) type VariantKey = (String, Fingerprint);

/// A piece of memory that several holders may share.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Part {
    Program(Fingerprint),
    /// By its address.
    Template(usize),
    /// What the one build that is running takes.
    Build,
}

/// The parts of a world that are not those of a served world, with their bytes.
pub(super) type Parts = Vec<(Part, u64)>;

#[derive(Clone)]
pub(super) struct Variants {
    capacity: u64,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    cached: HashMap<VariantKey, Variant>,
    /// The memory of all variants, and of those that cannot be evicted.
    all: Usage,
    held: Usage,
    last_sweep: Option<Instant>,
}

struct Variant {
    world: World,
    parts: Parts,
    last_used: Instant,
}

/// Memory that a stream or a build holds until this is dropped.
pub(super) struct Hold(Variants, Parts);

impl Variants {
    pub fn new(capacity: u64) -> Self {
        Self {
            capacity,
            state: Arc::default(),
        }
    }

    pub fn get(&self, key: &VariantKey) -> Option<World> {
        let mut state = lock(&self.state);
        let variant = state.cached.get_mut(key)?;
        variant.last_used = Instant::now();
        Some(variant.world.clone())
    }

    /// Adds a world, even one that does not fit. Returns whether others were evicted for it.
    pub fn insert(&self, key: VariantKey, world: World, parts: Parts) -> bool {
        let mut state = lock(&self.state);
        state.evict(|other, _| *other == key);
        state.all.add(&parts);
        let has_evicted = state.shrink_to(self.capacity);
        state.cached.insert(
            key,
            Variant {
                world,
                parts,
                last_used: Instant::now(),
            },
        );
        has_evicted
    }

    /// Drops the variants of the worlds whose names pass the test.
    pub fn forget(&self, is_stale: impl Fn(&str) -> bool) {
        lock(&self.state).evict(|key, _| is_stale(&key.0));
    }

    /// The memory that variants take now.
    pub fn bytes(&self) -> u64 {
        let (mut state, now) = (lock(&self.state), Instant::now());
        if state.last_sweep.is_none_or(|at| now > at + IDLE_LIFE / 10) {
            state.last_sweep = Some(now);
            state.evict(|_, idle_since| idle_since.is_some_and(|at| now > at + IDLE_LIFE));
        }
        state.all.bytes
    }

    /// Keeps a stream's world from being evicted. If `leave_room`, one more like it must fit too.
    /// Fails with the bytes that would be needed.
    pub fn hold(&self, parts: Parts, leave_room: bool) -> Result<Hold, u64> {
        let state = lock(&self.state);
        let new = parts.iter().filter(|part| !state.held.has(part.0));
        let (held, new) = (state.held.bytes, new.map(|part| part.1).sum::<u64>());
        let needed = held + new * (1 + u64::from(leave_room));
        // One world always fits, however large it is.
        match held == 0 || new == 0 || needed <= self.capacity {
            true => Ok(self.take(state, parts)),
            false => Err(needed),
        }
    }

    /// Makes room for a build that takes `bytes` at its peak, and says whether it evicted any
    /// world. Fails with the bytes that would be needed.
    pub fn hold_for_build(&self, bytes: u64) -> Result<(Hold, bool), u64> {
        let room = (self.capacity.saturating_add(BUILD_ALLOWANCE)).checked_sub(bytes);
        let mut state = lock(&self.state);
        let room = room
            .filter(|&room| state.held.bytes <= room)
            .ok_or(state.held.bytes + bytes)?;
        let has_evicted = state.shrink_to(room);
        Ok((self.take(state, vec![(Part::Build, bytes)]), has_evicted))
    }

    fn take(&self, mut state: MutexGuard<State>, parts: Parts) -> Hold {
        state.all.add(&parts);
        state.held.add(&parts);
        Hold(self.clone(), parts)
    }
}

impl State {
    /// Evicts the least recently used until the rest fit. Returns whether it evicted any.
    fn shrink_to(&mut self, bytes: u64) -> bool {
        let count = self.cached.len();
        while self.all.bytes > bytes {
            let idle = self
                .cached
                .iter()
                .filter(|(key, _)| !self.held.has(Part::Program(key.1)));
            let Some(oldest) = idle.map(|(_, variant)| variant.last_used).min() else {
                break;
            };
            self.evict(|_, idle_since| idle_since == Some(oldest));
        }
        self.cached.len() < count
    }

    /// The test gets a variant's key, and when it was last used unless a stream holds it.
    fn evict(&mut self, test: impl Fn(&VariantKey, Option<Instant>) -> bool) {
        let idle_since =
            |key: &VariantKey, at| (!self.held.has(Part::Program(key.1))).then_some(at);
        for (_, variant) in self
            .cached
            .extract_if(|key, it| test(key, idle_since(key, it.last_used)))
        {
            self.all.remove(&variant.parts);
        }
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.all.remove(&self.1);
        state.held.remove(&self.1);
    }
}

/// A sum of memory in which a shared part counts once.
#[derive(Default)]
struct Usage {
    bytes: u64,
    /// Each part's holders and bytes.
    parts: HashMap<Part, (usize, u64)>,
}

impl Usage {
    fn has(&self, part: Part) -> bool {
        self.parts.contains_key(&part)
    }

    fn add(&mut self, parts: &Parts) {
        for &(part, bytes) in parts {
            self.bytes += if self.has(part) { 0 } else { bytes };
            self.parts.entry(part).or_insert((0, bytes)).0 += 1;
        }
    }

    fn remove(&mut self, parts: &Parts) {
        for (part, _) in parts {
            match self.parts.get_mut(part) {
                Some((holders @ 2.., _)) => *holders -= 1,
                _ => self.bytes -= self.parts.remove(part).map_or(0, |part| part.1),
            }
        }
    }
}
