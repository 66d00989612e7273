//! Occupied patches to a quadtree, whose leaves are the tiles that the viewers need.
//!
//! Each patch votes for the coarsest tiles that cover its radius, and for the tiles that must be
//! split to give it its detail. A patch's own votes keep touching leaves within one LOD of each
//! other, and a union of such trees does too.

use std::cmp::Reverse;
use std::collections::HashMap;

use super::MAX_VIEWER_TILES;
use super::presence::Patch;
use crate::grid::{Layout, MAX_LOD, TileKey};
use crate::query::QueryError;
use crate::query::area::{Rect, tile_side, tiles_near};
use crate::query::error::invalid;

/// The most votes standing at once, which bounds an update's time where viewers share their tiles.
const MAX_VOTES: usize = 16 * MAX_VIEWER_TILES;

/// How far each level of detail reaches.
#[derive(Clone, Copy, PartialEq)]
pub struct Rings {
    layout: Layout,
    radius: f64,
    detail_radius: f64,
    coarsest: u32,
    pub patch_side: f64,
}

#[derive(Clone, Copy)]
enum Vote {
    Cover,
    Split,
}

impl Rings {
    pub fn new(layout: Layout, radius: f64, detail_radius: f64) -> Self {
        let unset = detail_radius == 0.0;
        let detail_radius = if unset {
            radius
        } else {
            detail_radius.min(radius)
        };
        let side = tile_side(&layout, 0);
        // Tiles wider than the radius would save nothing.
        let reaches = |&lod: &u32| detail_radius.max(side) * f64::from(1 << lod) >= radius;
        Self {
            layout,
            radius,
            detail_radius,
            coarsest: (0..MAX_LOD).find(reaches).unwrap_or(MAX_LOD),
            patch_side: (side / 4.0).max(detail_radius / 8.0),
        }
    }

    /// A patch's votes, or just over [`MAX_VIEWER_TILES`] of them if it has more.
    fn votes(&self, patch: Patch) -> Vec<(TileKey, Vote)> {
        let rect = Rect::square(patch, self.patch_side);
        let near =
            |lod, radius| tiles_near(&self.layout, lod, rect, radius).take(MAX_VIEWER_TILES + 1);
        let roots = near(self.coarsest, self.radius);
        let mut votes: Vec<_> = roots.map(|key| (key, Vote::Cover)).collect();
        let mut split = Vec::new();
        for lod in 1..=self.coarsest {
            if votes.len() > MAX_VIEWER_TILES {
                break;
            }
            split = split.into_iter().flat_map(parents_around).collect();
            split.extend(near(lod, self.detail_radius * f64::from(1 << (lod - 1))));
            split.sort_unstable();
            split.dedup();
            votes.extend(split.iter().map(|&key| (key, Vote::Split)));
        }
        votes
    }
}

/// The parents of a tile and of its eight neighbours. They must be split if the tile is.
fn parents_around(key: TileKey) -> [TileKey; 4] {
    [[-1, -1], [1, -1], [-1, 1], [1, 1]].map(|[east, north]| {
        let (x, y) = (key.x.saturating_add(east), key.y.saturating_add(north));
        parent(TileKey { x, y, ..key })
    })
}

fn parent(key: TileKey) -> TileKey {
    TileKey {
        x: key.x >> 1,
        y: key.y >> 1,
        lod: key.lod + 1,
    }
}

fn children(layout: &Layout, key: TileKey) -> impl Iterator<Item = TileKey> {
    let child = move |n: i32| {
        let (x, y) = (key.x.checked_mul(2)? + n % 2, key.y.checked_mul(2)? + n / 2);
        let lod = key.lod - 1;
        Some(TileKey { x, y, lod })
    };
    (0..4)
        .filter_map(child)
        .filter(|&key| layout.tile(key).is_ok())
}

#[derive(Clone, Copy, PartialEq)]
enum Node {
    Leaf,
    Split,
}

#[derive(Default)]
pub struct Demand {
    /// Counts by [`Vote`].
    votes: HashMap<TileKey, [u32; 2]>,
    /// One for each tile voted to cover and three for each voted to split: no fewer than leaves.
    weight: usize,
    standing_votes: usize,
    tree: HashMap<TileKey, Node>,
}

/// How an update changed the leaves.
#[derive(Default)]
pub struct Leaves {
    pub added: Vec<TileKey>,
    pub removed: Vec<TileKey>,
    /// Votes cast to find that out.
    pub work: usize,
}

impl Demand {
    pub fn wants(&self, key: TileKey) -> bool {
        self.tree.get(&key) == Some(&Node::Leaf)
    }

    /// Adds the votes of the patches entered and withdraws those of the patches left.
    pub fn apply(
        &mut self,
        (rings, entered): (&Rings, &[Patch]),
        (old_rings, left): (&Rings, &[Patch]),
    ) -> Result<Leaves, QueryError> {
        let mut leaves = Leaves::default();
        let mut flipped = Vec::new();
        self.cast_all(old_rings, left, -1, &mut flipped);
        for (n, &patch) in entered.iter().enumerate() {
            let cast = self.cast(rings, patch, 1, &mut flipped);
            leaves.work += cast;
            let expected_votes = self.standing_votes + cast * (entered.len() - n - 1);
            if self.weight > MAX_VIEWER_TILES || expected_votes > MAX_VOTES {
                let shared = self.weight <= MAX_VIEWER_TILES;
                self.cast_all(rings, &entered[..=n], -1, &mut flipped);
                self.cast_all(old_rings, left, 1, &mut flipped);
                self.votes.shrink_to_fit();
                return Err(too_many(shared));
            }
        }
        flipped.sort_unstable_by_key(|&key| (Reverse(key.lod), key));
        flipped.dedup();
        for key in flipped {
            self.refresh(&rings.layout, key, &mut leaves);
        }
        Ok(leaves)
    }

    fn cast_all(&mut self, rings: &Rings, patches: &[Patch], by: i32, flipped: &mut Vec<TileKey>) {
        for &patch in patches {
            self.cast(rings, patch, by, flipped);
        }
    }

    /// Adds `by` to a patch's votes, and notes the tiles that got their first or lost their last.
    fn cast(&mut self, rings: &Rings, patch: Patch, by: i32, flipped: &mut Vec<TileKey>) -> usize {
        let votes = rings.votes(patch);
        for &(key, vote) in &votes {
            let counts = self.votes.entry(key).or_default();
            let before = counts[vote as usize];
            counts[vote as usize] = before.wrapping_add_signed(by);
            if before == 0 || counts[vote as usize] == 0 {
                let weight = [1, 3][vote as usize] * by as isize;
                self.weight = self.weight.wrapping_add_signed(weight);
                flipped.push(key);
            }
            if *counts == [0, 0] {
                self.votes.remove(&key);
            }
        }
        let change = votes.len() as isize * by as isize;
        self.standing_votes = self.standing_votes.wrapping_add_signed(change);
        votes.len()
    }

    /// Brings a node, and all below it, in line with the votes. Its parent is up to date.
    fn refresh(&mut self, layout: &Layout, key: TileKey, leaves: &mut Leaves) {
        let [cover, split] = self.votes.get(&key).copied().unwrap_or_default();
        let inside = self.tree.get(&parent(key)) == Some(&Node::Split);
        let exists = cover > 0 || (inside && layout.tile(key).is_ok());
        let new = exists.then_some(if split > 0 { Node::Split } else { Node::Leaf });
        let old = match new {
            Some(node) => self.tree.insert(key, node),
            None => self.tree.remove(&key),
        };
        if old == new {
            return;
        }
        for (node, list) in [(old, &mut leaves.removed), (new, &mut leaves.added)] {
            if node == Some(Node::Leaf) {
                list.push(key);
            }
        }
        if [old, new].contains(&Some(Node::Split)) {
            for child in children(layout, key) {
                self.refresh(layout, child, leaves);
            }
        }
    }

    pub fn memory(&self) -> usize {
        self.votes.capacity() * size_of::<(TileKey, [u32; 2])>()
            + self.tree.capacity() * size_of::<(TileKey, Node)>()
    }
}

fn too_many(shared: bool) -> QueryError {
    let (limit, counted) = if shared {
        (MAX_VOTES, ", counted once for each viewer")
    } else {
        (MAX_VIEWER_TILES, "")
    };
    let problem = format_args!(
        "the viewers need more than the limit of {limit} tiles{counted}; use a smaller radius or \
         detail_radius, or fewer viewers"
    );
    invalid("radius", problem)
}
