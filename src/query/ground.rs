//! What every query starts from: a world, the caller's tiles, and limits on the work.

use std::sync::Arc;
use std::time::Duration;

use super::QueryError;
use crate::edit::Snapshot;
use crate::grid::TileKey;
use crate::interrupt;
use crate::tile::Heightmap;
use crate::world::Sampler;

/// Finds a LOD 0 heightmap of the queried world, if the caller has it at hand.
///
/// One of another tile is ignored. Its heights are trusted, so they must be as generated: neither
/// another seed's, nor older than the tile's revision, nor decoded from 16-bit or packed ones.
pub type TileLookup<'a> = dyn Fn(TileKey) -> Option<Arc<Heightmap>> + 'a;

/// Answers questions about a world's ground. Free to make, so make one where it is needed.
///
/// Tiles make queries faster and never change an answer:
///
/// ```
/// use std::collections::HashMap;
/// use std::sync::Arc;
/// use terrain::grid::TileKey;
/// use terrain::query::Ground;
/// use terrain::tile::Heightmap;
/// use terrain::world::World;
///
/// let world = World::builtin("hills")?;
/// let key = TileKey { x: 0, y: 0, lod: 0 };
/// let tiles = HashMap::from([(key, Arc::new(Heightmap::generate(&world, key)?))]);
///
/// let lookup = |key| tiles.get(&key).cloned();
/// let warm = Ground::new(&world).with_tiles(&lookup);
/// assert_eq!(warm.height(3.25, 7.5)?, Ground::new(&world).height(3.25, 7.5)?);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy)]
pub struct Ground<'a> {
    pub(super) snapshot: Snapshot<'a>,
    pub(super) tiles: &'a TileLookup<'a>,
    cancelled: &'a dyn Fn() -> bool,
    budget_ns: f64,
}

impl<'a> Ground<'a> {
    /// Evaluates whatever each query needs, and keeps nothing.
    pub fn new(ground: impl Into<Snapshot<'a>>) -> Self {
        Self {
            snapshot: ground.into(),
            tiles: &|_| None,
            cancelled: &|| false,
            budget_ns: f64::INFINITY,
        }
    }

    /// Reads the tiles that `tiles` finds instead of evaluating the world there.
    pub fn with_tiles(self, tiles: &'a TileLookup<'a>) -> Self {
        Self { tiles, ..self }
    }

    /// Fails with [`QueryError::Cancelled`] soon after `cancelled` first returns true.
    pub fn with_cancel(self, cancelled: &'a dyn Fn() -> bool) -> Self {
        Self { cancelled, ..self }
    }

    /// Fails with [`QueryError::OverBudget`] rather than work for much longer than `budget`.
    ///
    /// The work is estimated, not timed. A thread that must not stall can try a query with a
    /// small budget, and hand it to another thread if that fails.
    pub fn with_budget(self, budget: Duration) -> Self {
        let budget_ns = budget.as_secs_f64() * 1e9;
        Self { budget_ns, ..self }
    }

    pub(super) fn meter(&self) -> Meter<'a> {
        Meter {
            cancelled: self.cancelled,
            budget_ns: self.budget_ns,
            spent_ns: 0.0,
            unchecked_ns: 0.0,
        }
    }
}

/// Counts one query's work, and stops it when it is cancelled or out of budget.
pub(super) struct Meter<'a> {
    cancelled: &'a dyn Fn() -> bool,
    budget_ns: f64,
    spent_ns: f64,
    unchecked_ns: f64,
}

impl Meter<'_> {
    /// Work between two checks for cancellation, which may read a clock.
    const CHECK_NS: f64 = 50_000.0;

    /// Call before doing about `ns` nanoseconds of work.
    pub fn spend(&mut self, ns: f64) -> Result<(), QueryError> {
        self.spent_ns += ns;
        if self.spent_ns > self.budget_ns {
            return Err(QueryError::OverBudget);
        }
        self.unchecked_ns += ns;
        if self.unchecked_ns >= Self::CHECK_NS {
            self.unchecked_ns = 0.0;
            if (self.cancelled)() || interrupt::is_requested() {
                return Err(QueryError::Cancelled);
            }
        }
        Ok(())
    }

    /// Call before evaluating points. Their usual cost is counted, but the budget must have room
    /// for their worst.
    pub fn spend_on_points(
        &mut self,
        sampler: &Sampler,
        x: &[f64],
        y: &[f64],
    ) -> Result<(), QueryError> {
        if self.budget_ns.is_finite() && !self.can_spend(sampler.worst_cost(x, y)) {
            return Err(QueryError::OverBudget);
        }
        self.spend(x.len() as f64 * sampler.cost())
    }

    /// Call before reading heights at LOD 0 samples, which may first have many edits to catch up with.
    pub fn spend_on_edits(
        &mut self,
        ground: Snapshot,
        samples: impl Iterator<Item = [i64; 2]>,
    ) -> Result<(), QueryError> {
        match self.budget_ns.is_finite() {
            true => self.spend(ground.edit_cost_at(samples)),
            false => Ok(()),
        }
    }

    pub fn can_spend(&self, ns: f64) -> bool {
        self.spent_ns + ns <= self.budget_ns
    }

    /// Fails early if `done` items have taken so much that all of them would be over budget.
    pub fn check_pace(&self, done: usize, all: usize) -> Result<(), QueryError> {
        let is_telling = self.spent_ns > self.budget_ns / 8.0;
        match is_telling && self.spent_ns * all as f64 > 1.5 * self.budget_ns * done as f64 {
            true => Err(QueryError::OverBudget),
            false => Ok(()),
        }
    }
}
