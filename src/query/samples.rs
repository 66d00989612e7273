//! One query's access to LOD 0 samples: from the caller's tiles, from tiles that the query has
//! found worth generating, or point by point. All three give the same bits.

use std::sync::Arc;

use super::ground::Meter;
use super::{Ground, QueryError};
use crate::grid::{Layout, TileKey};
use crate::tile::Heightmap;

/// The indices of a LOD 0 sample, and of the cell whose south-west corner it is.
pub(super) type Index = [i64; 2];

/// The most samples that one query keeps in tiles of its own: 16 MiB.
const MAX_GENERATED_SAMPLES: usize = 4 << 20;
/// The time to list a point for evaluation.
const POINT_NS: f64 = 2.0;
/// The time to look up one of the caller's tiles.
const LOOKUP_NS: f64 = 100.0;

pub(super) struct Samples<'a> {
    ground: Ground<'a>,
    pub layout: Layout,
    pub meter: Meter<'a>,
    /// Tile (x, y) lives at (x mod side, y mod side), so that neighbours never collide.
    slots: Vec<Slot>,
    side: i64,
    /// The time to generate a tile, with its set-up and the search for its extremes.
    tile_ns: f64,
    generated_samples: usize,
    x: Vec<f64>,
    y: Vec<f64>,
    heights: Vec<f32>,
}

/// What a query knows about one tile.
#[derive(Clone, Default)]
pub(super) struct Slot {
    tile: Option<Index>,
    pub heightmap: Option<Arc<Heightmap>>,
    /// Whether the heightmap is the caller's.
    pub cached: bool,
    /// Nanoseconds that may still go on points here before the whole tile would have been cheaper.
    allowance: f64,
}

impl<'a> Samples<'a> {
    /// For a query that expects to visit tiles about `visits` times.
    pub fn new(ground: Ground<'a>, visits: usize) -> Self {
        let side = visits.isqrt().next_power_of_two().min(32);
        let layout = ground.snapshot.layout();
        let sample_ns = ground.snapshot.world().height().grid_cost(layout.spacing) + 0.2;
        Self {
            ground,
            layout,
            tile_ns: layout.tile_size().pow(2) as f64 * sample_ns + 2000.0,
            meter: ground.meter(),
            slots: vec![Slot::default(); side * side],
            side: side as i64,
            generated_samples: 0,
            x: Vec::new(),
            y: Vec::new(),
            heights: Vec::new(),
        }
    }

    /// The tile that holds a cell, and the cell's place in it.
    #[inline]
    pub fn locate(&self, cell: Index) -> (Index, [usize; 2]) {
        let cells = i64::from(self.layout.tile_cells);
        let tile = if cells.count_ones() == 1 {
            cell.map(|index| index >> cells.trailing_zeros())
        } else {
            cell.map(|index| index.div_euclid(cells))
        };
        let within = [0, 1].map(|axis| (cell[axis] - tile[axis] * cells) as usize);
        (tile, within)
    }

    /// Visits a tile. If it has no heightmap, the caller expects to spend `ns` on points instead.
    ///
    /// A tile is generated once its points have cost as much as generating it, which is never
    /// worse than twice the better choice.
    #[inline]
    pub fn visit(&mut self, tile: Index, ns: f64) -> Result<&Slot, QueryError> {
        let [column, row] = tile.map(|index| index & (self.side - 1));
        let at = (row * self.side + column) as usize;
        if self.slots[at].tile != Some(tile) {
            self.look_up(at, tile)?;
        }
        let slot = &mut self.slots[at];
        if slot.heightmap.is_none() {
            slot.allowance -= ns;
            if slot.allowance < 0.0 {
                self.generate(at, tile)?;
            }
        }
        Ok(&self.slots[at])
    }

    fn look_up(&mut self, at: usize, tile: Index) -> Result<(), QueryError> {
        self.meter.spend(LOOKUP_NS)?;
        let heightmap = key(tile).and_then(|key| {
            let is_that_tile =
                |map: &Arc<Heightmap>| self.layout.tile(key).ok() == Some(*map.grid());
            (self.ground.tiles)(key).filter(is_that_tile)
        });
        let fresh = Slot {
            tile: Some(tile),
            cached: heightmap.is_some(),
            heightmap,
            allowance: self.tile_ns,
        };
        let old = std::mem::replace(&mut self.slots[at], fresh);
        if old.heightmap.is_some() && !old.cached {
            self.generated_samples -= self.layout.tile_size().pow(2);
        }
        Ok(())
    }

    /// The time to list and evaluate a scattered point.
    pub fn point_ns(&self) -> f64 {
        self.ground.snapshot.world().height().cost() + POINT_NS
    }

    #[cold]
    fn generate(&mut self, at: usize, tile: Index) -> Result<(), QueryError> {
        self.slots[at].allowance = f64::INFINITY;
        let samples = self.generated_samples + self.layout.tile_size().pow(2);
        let ns = self.tile_ns + key(tile).map_or(0.0, |key| self.ground.snapshot.edit_cost(key));
        if samples > MAX_GENERATED_SAMPLES || !self.meter.can_spend(ns) {
            return Ok(());
        }
        self.meter.spend(ns)?;
        // A tile can fail at a sample that the query does not need, so leave errors to `evaluate`.
        if let Some(Ok(heightmap)) =
            key(tile).map(|key| Heightmap::generate(self.ground.snapshot, key))
        {
            self.slots[at].heightmap = Some(Arc::new(heightmap));
            self.generated_samples = samples;
        }
        Ok(())
    }

    /// The heights at some samples, with no tile.
    pub fn evaluate(&mut self, samples: &[Index]) -> Result<&[f32], QueryError> {
        let (sampler, spacing) = (self.ground.snapshot.world().height(), self.layout.spacing);
        for (axis, coordinates) in [&mut self.x, &mut self.y].into_iter().enumerate() {
            coordinates.clear();
            coordinates.extend(samples.iter().map(|index| index[axis] as f64 * spacing));
        }
        self.meter.spend_on_points(sampler, &self.x, &self.y)?;
        (self.meter).spend_on_edits(self.ground.snapshot, samples.iter().copied())?;
        self.heights.resize(samples.len(), 0.0);
        sampler.points(&self.x, &self.y, &mut [&mut self.heights])?;
        self.ground
            .snapshot
            .edit_heights(samples, &mut self.heights);
        Ok(&self.heights)
    }
}

pub(super) fn offset(cell: Index, by: Index) -> Index {
    [cell[0] + by[0], cell[1] + by[1]]
}

fn key([x, y]: Index) -> Option<TileKey> {
    let (x, y) = (x.try_into().ok()?, y.try_into().ok()?);
    Some(TileKey { x, y, lod: 0 })
}

/// The upward unit normal of the surface at `(u, v)` in a cell.
#[inline]
pub(super) fn normal(layout: &Layout, corners: [f32; 4], [u, v]: [f64; 2]) -> [f64; 3] {
    let [east, north] = layout.surface.gradient(corners, u, v);
    let up = layout.spacing;
    let scale = 1.0 / (east * east + north * north + up * up).sqrt();
    // Subtracting from zero keeps level ground's normal free of negative zeros.
    [0.0 - east * scale, 0.0 - north * scale, up * scale]
}
