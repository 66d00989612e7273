//! Follows rays over the ground: through tiles where there are some, and elsewhere by evaluating the
//! corners of the cells that they cross.
//!
//! A ray is tested against each cell that it crosses, in order, except where it passes above the
//! highest sample of a whole tile or block. A cell's test depends only on the ray and the cell, so
//! skipping cannot change an answer.

use std::ops::Range;

use super::path::{Crossing, Path};
use super::{Hit, MAX_RAY_CELLS};
use crate::grid::{CORNERS, corners_of};
use crate::query::QueryError;
use crate::query::error::invalid;
use crate::query::samples::{Index, Samples, offset};
use crate::tile::Heightmap;

/// Cells evaluated at a time where there is no tile. Most rays end soon, so batches start small.
const FIRST_BATCH: usize = 15;
const LARGEST_BATCH: usize = 255;
/// The time to step to a cell and reject it.
const CELL_NS: f64 = 5.0;
/// The same, where the cell is listed for evaluation first.
const GATHER_NS: f64 = 20.0;

pub(super) struct Caster<'a> {
    pub samples: Samples<'a>,
    /// The rays that wait for `corners` to be evaluated.
    waiting: Vec<Flight>,
    crossings: Vec<Crossing>,
    corners: Vec<Index>,
    /// The place among all the query's rays of the first that is being cast.
    first_ray: usize,
    /// The cells that all rays have crossed without a hit.
    cells_crossed: f64,
}

/// A ray on its way.
struct Flight {
    /// Its place among the rays.
    number: usize,
    path: Path,
    /// The most cells that it gathers next.
    batch: usize,
    /// The cells that it had crossed before it gathered.
    counted: f64,
    /// Which of the caster's are its own.
    crossings: Range<usize>,
    first_corner: usize,
}

impl<'a> Caster<'a> {
    pub fn new(samples: Samples<'a>) -> Self {
        Self {
            samples,
            waiting: Vec::new(),
            crossings: Vec::new(),
            corners: Vec::new(),
            first_ray: 0,
            cells_crossed: 0.0,
        }
    }

    /// Casts some rays side by side, so that short ones share each run of the world's program.
    pub fn cast(
        &mut self,
        first_ray: usize,
        paths: impl Iterator<Item = Option<Path>>,
        hits: &mut [Option<Hit>],
    ) -> Result<(), QueryError> {
        self.first_ray = first_ray;
        for (number, path) in paths.enumerate() {
            if let Some(path) = path {
                hits[number] = self.advance(number, path, FIRST_BATCH)?;
            }
        }
        while !self.waiting.is_empty() {
            self.test_gathered(hits)?;
            self.crossings.clear();
            self.corners.clear();
            for flight in std::mem::take(&mut self.waiting) {
                let hit = hits[flight.number];
                self.count_cells(flight.number, &flight.path, hit, flight.counted)?;
                if hit.is_none() {
                    let batch = (2 * flight.batch + 1).min(LARGEST_BATCH);
                    hits[flight.number] = self.advance(flight.number, flight.path, batch)?;
                }
            }
        }
        Ok(())
    }

    /// Follows a ray through tiles. Where there is none, it gathers `batch` cells and waits.
    fn advance(
        &mut self,
        number: usize,
        mut path: Path,
        batch: usize,
    ) -> Result<Option<Hit>, QueryError> {
        let tile_cells = i64::from(self.samples.layout.tile_cells);
        let cell_ns = 2.0 * self.samples.point_ns() + GATHER_NS;
        while !path.ended() {
            let counted = path.cells_crossed(None);
            let (tile, _) = self.samples.locate(path.crossing().cell);
            let first = tile.map(|index| index * tile_cells);
            let exit = path.exit(first, first.map(|index| index + tile_cells));
            let ns = path.cells_until(exit).min(batch as f64) * cell_ns;
            let Some(heightmap) = &self.samples.visit(tile, ns)?.heightmap else {
                let (start, first_corner) = (self.crossings.len(), self.corners.len());
                self.gather(&mut path, exit, batch);
                self.waiting.push(Flight {
                    number,
                    path,
                    batch,
                    counted,
                    crossings: start..self.crossings.len(),
                    first_corner,
                });
                break;
            };
            let (hit, steps) = cross_tile(&mut path, heightmap, first, exit);
            self.samples.meter.spend(steps as f64 * CELL_NS)?;
            self.count_cells(number, &path, hit, counted)?;
            if hit.is_some() {
                return Ok(hit);
            }
        }
        Ok(None)
    }

    /// Counts the cells that a ray has crossed beyond those `counted`. The count ends at the hit,
    /// so it is the same with tiles as without.
    fn count_cells(
        &mut self,
        number: usize,
        path: &Path,
        hit: Option<Hit>,
        counted: f64,
    ) -> Result<(), QueryError> {
        self.cells_crossed += path.cells_crossed(hit.map(|hit| hit.distance)) - counted;
        if self.cells_crossed <= MAX_RAY_CELLS as f64 {
            return Ok(());
        }
        let field = format_args!("rays[{}].max_distance", self.first_ray + number);
        let problem = format_args!(
            "the rays have crossed more than the limit of {MAX_RAY_CELLS} cells; send shorter or fewer rays"
        );
        Err(invalid(field, problem))
    }

    /// Notes the corners that each cell does not share with the last along an edge.
    fn gather(&mut self, path: &mut Path, exit: f64, batch: usize) {
        let mut last = None;
        for _ in 0..batch {
            let crossing = path.crossing();
            let corner = |n: usize| offset(crossing.cell, CORNERS[n]);
            match leading_corners(last.replace(crossing.cell), crossing.cell) {
                Some(new) => self.corners.extend(new.map(corner)),
                None => self.corners.extend([0, 1, 2, 3].map(corner)),
            }
            self.crossings.push(crossing);
            path.step();
            if !path.is_before(exit) {
                return;
            }
        }
    }

    fn test_gathered(&mut self, hits: &mut [Option<Hit>]) -> Result<(), QueryError> {
        let steps = self.crossings.len() as f64;
        self.samples.meter.spend(steps * GATHER_NS)?;
        let heights = match self.samples.evaluate(&self.corners) {
            Err(QueryError::NotFinite(_)) => return self.test_one_by_one(hits),
            heights => heights?,
        };
        for flight in &self.waiting {
            let crossings = &self.crossings[flight.crossings.clone()];
            hits[flight.number] =
                first_hit(&flight.path, crossings, &heights[flight.first_corner..]);
        }
        Ok(())
    }

    /// Ground that is not finite is an error only if a ray gets that far.
    fn test_one_by_one(&mut self, hits: &mut [Option<Hit>]) -> Result<(), QueryError> {
        for flight in &self.waiting {
            for crossing in &self.crossings[flight.crossings.clone()] {
                let corners = corners_of(crossing.cell);
                let heights = self.samples.evaluate(&corners)?;
                hits[flight.number] = flight.path.hit(crossing, heights.as_chunks().0[0]);
                if hits[flight.number].is_some() {
                    break;
                }
            }
        }
        Ok(())
    }
}

/// Tests cells in order, given the heights of the corners that were gathered for them.
fn first_hit(path: &Path, crossings: &[Crossing], heights: &[f32]) -> Option<Hit> {
    let (mut corners, mut last, mut at) = ([0.0; 4], None, 0);
    crossings.iter().find_map(|crossing| {
        if let Some([a, b]) = leading_corners(last.replace(crossing.cell), crossing.cell) {
            // The edge that led the last cell trails this one.
            let across = 3 ^ a ^ b;
            (corners[a ^ across], corners[b ^ across]) = (corners[a], corners[b]);
            (corners[a], corners[b]) = (heights[at], heights[at + 1]);
            at += 2;
        } else {
            corners.copy_from_slice(&heights[at..at + 4]);
            at += 4;
        }
        path.hit(crossing, corners)
    })
}

/// Which two of `to`'s [`CORNERS`] the cell before it lacks, if the two share an edge.
fn leading_corners(from: Option<Index>, to: Index) -> Option<[usize; 2]> {
    let from = from.filter(|from| from[0] == to[0] || from[1] == to[1])?;
    let (east, north) = (usize::from(to[0] > from[0]), usize::from(to[1] > from[1]));
    let first = east + 2 * north;
    Some([first, first + 1 + usize::from(to[0] != from[0])])
}

/// Follows a path until it leaves the tile whose first cell is `first`. Also counts its steps.
fn cross_tile(path: &mut Path, tile: &Heightmap, first: Index, exit: f64) -> (Option<Hit>, usize) {
    const BLOCK: usize = Heightmap::PEAK_CELLS;
    if path.skip_above(tile.max(), exit) {
        return (None, 4);
    }
    let within = |cell: Index| [0, 1].map(|axis| (cell[axis] - first[axis]) as usize);
    let (peaks, blocks) = (tile.peaks(), (tile.grid().width - 1).div_ceil(BLOCK));
    let mut steps = 0;
    loop {
        let block = within(path.crossing().cell).map(|index| index / BLOCK);
        let low = offset(first, block.map(|index| (index * BLOCK) as i64));
        let block_exit = path.exit(low, offset(low, [BLOCK as i64; 2])).min(exit);
        steps += 4;
        if !path.skip_above(peaks[block[1] * blocks + block[0]], block_exit) {
            loop {
                let crossing = path.crossing();
                let [i, j] = within(crossing.cell);
                let hit = path.hit(&crossing, tile.corners(i, j));
                steps += 1;
                if hit.is_some() {
                    return (hit, steps);
                }
                path.step();
                if !path.is_before(block_exit) {
                    break;
                }
            }
        }
        if !path.is_before(exit) {
            return (None, steps);
        }
    }
}
