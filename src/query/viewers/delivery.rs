//! The order of the loads and unloads that bring a client to the wanted tiles.

use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ops::Range;

use super::demand::{Demand, Leaves};
use super::nearest::Nearest;
use super::{Step, View};
use crate::grid::{Layout, TileKey};
use crate::query::area::Rect;

/// Ranking a waiting tile again costs about as much as a vote. Allowing this many for each vote
/// keeps the order fresh while an update's work still follows what changed.
const RANKINGS_PER_VOTE: usize = 8;

pub struct Delivery {
    layout: Layout,
    loaded: HashSet<TileKey>,
    /// Loaded tiles that must be loaded again if they are wanted.
    pub outdated: HashSet<TileKey>,
    /// Wanted tiles that are not loaded, or are outdated, by the start of their [`span`]. They never overlap.
    waiting: BTreeMap<u128, Waiting>,
    /// The same tiles, by rank.
    queue: BTreeSet<(u64, TileKey)>,
    /// Loaded tiles that may be due for unloading.
    stale: BTreeSet<TileKey>,
    ranking_credit: usize,
}

struct Waiting {
    key: TileKey,
    /// The bits of its squared distance from the nearest viewer.
    rank: u64,
    /// Stale tiles that must stay until this one is loaded.
    replaces: Vec<TileKey>,
}

impl Delivery {
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            loaded: HashSet::new(),
            outdated: HashSet::new(),
            waiting: BTreeMap::new(),
            queue: BTreeSet::new(),
            stale: BTreeSet::new(),
            ranking_credit: 0,
        }
    }

    pub fn loaded_count(&self) -> usize {
        self.loaded.len()
    }

    pub fn update(&mut self, view: &View, leaves: &Leaves, demand: &Demand) {
        self.loaded.extend(view.have);
        for &key in leaves.removed.iter().chain(view.have) {
            self.stop_waiting(key);
            if self.loaded.contains(&key) && !demand.wants(key) {
                self.stale.insert(key);
            }
        }
        if leaves.work == 0 && leaves.added.is_empty() && view.have.is_empty() {
            return;
        }
        let (layout, viewers) = (self.layout, Nearest::new(view.viewers));
        let rank = |key| viewers.squared_distance(&Rect::of(&layout, key)).to_bits();
        self.ranking_credit += RANKINGS_PER_VOTE * leaves.work;
        if self.ranking_credit >= self.waiting.len() {
            self.ranking_credit = 0;
            let ranked = self.waiting.values_mut().map(|tile| {
                tile.rank = rank(tile.key);
                (tile.rank, tile.key)
            });
            self.queue = ranked.collect();
        }
        let again = view.have.iter().filter(|&&key| demand.wants(key));
        for &key in leaves.added.iter().chain(again) {
            self.stale.remove(&key);
            if !self.loaded.contains(&key) || self.outdated.contains(&key) {
                let (rank, replaces) = (rank(key), Vec::new());
                self.queue.insert((rank, key));
                self.waiting.insert(
                    span(key).start,
                    Waiting {
                        key,
                        rank,
                        replaces,
                    },
                );
            }
        }
    }

    pub fn next_step(&mut self, demand: &Demand) -> Option<Step> {
        while let Some(key) = self.stale.pop_first() {
            if demand.wants(key) {
                continue;
            }
            let ground = span(key);
            let last = self.waiting.range_mut(..ground.end).next_back();
            match last.filter(|(_, tile)| span(tile.key).end > ground.start) {
                Some((_, replacement)) => replacement.replaces.push(key),
                None if self.loaded.remove(&key) => {
                    self.outdated.remove(&key);
                    return Some(Step::Unload(key));
                }
                None => {}
            }
        }
        let &(_, key) = self.queue.first()?;
        self.stop_waiting(key);
        self.loaded.insert(key);
        self.outdated.remove(&key);
        Some(Step::Load(key))
    }

    fn stop_waiting(&mut self, key: TileKey) {
        if let Entry::Occupied(entry) = self.waiting.entry(span(key).start)
            && entry.get().key == key
        {
            let tile = entry.remove();
            self.queue.remove(&(tile.rank, key));
            self.stale.extend(tile.replaces);
        }
    }

    pub fn memory(&self) -> usize {
        let each_waiting = size_of::<(u128, Waiting)>() + size_of::<(u64, TileKey)>();
        // B-tree nodes are about half full.
        2 * self.waiting.len() * each_waiting
            + (self.loaded.capacity() + self.outdated.capacity() + 2 * self.stale.len())
                * size_of::<TileKey>()
    }
}

/// The LOD 0 tiles under a tile, numbered along the Z-order curve, on which they are consecutive.
/// Two tiles overlap exactly when their spans do.
fn span(key: TileKey) -> Range<u128> {
    let spread = |index: i32| {
        let first = (i64::from(index) << key.lod) + (1 << 52);
        // Each round moves the upper half of every group of bits up by the half's width.
        [32, 16, 8, 4, 2, 1]
            .into_iter()
            .fold(first as u128, |bits, half| {
                (bits | bits << half) & (u128::MAX / ((1 << half) + 1))
            })
    };
    let start = spread(key.x) | spread(key.y) << 1;
    start..start + (1 << (2 * key.lod))
}
