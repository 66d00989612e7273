//! The first hit of a ray with the surface.
//!
//! A ray is tested against each cell that it crosses, in order, except where it passes above the
//! highest sample of a whole tile or block. A cell's test depends only on the ray and the cell, so
//! skipping cannot change an answer.

mod path;

use self::path::{Crossing, Path};
use super::error::{check_count, check_position, invalid};
use super::samples::{CORNERS, Index, Samples, offset};
use super::{Ground, QueryError};
use crate::tile::Heightmap;

/// The most rays in one query.
pub const MAX_RAYS: usize = 50_000;
/// The most cells that one query's rays may cross while within the world's height range.
pub const MAX_RAY_CELLS: u64 = 1 << 26;

/// Cells evaluated at a time where there is no tile. Most rays end soon, so batches start small.
const FIRST_BATCH: usize = 15;
const LARGEST_BATCH: usize = 255;
/// The time to step to a cell and reject it.
const CELL_NS: f64 = 5.0;
/// The same, where the cell is listed for evaluation first.
const GATHER_NS: f64 = 20.0;

/// A half-line, cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// Where it starts: x, y and height.
    pub origin: [f64; 3],
    /// Of any length but zero.
    pub direction: [f64; 3],
    /// In metres, above 0. May be infinite for a ray that leaves the world's height range.
    pub max_distance: f64,
}

/// Where a ray first meets the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Metres from the origin.
    pub distance: f64,
    /// The point of the ray at that distance.
    pub position: [f64; 3],
    /// The surface's upward unit normal there.
    pub normal: [f64; 3],
}

impl Ground<'_> {
    /// The first point of a ray that is on or under the surface.
    ///
    /// The ground is solid, so a ray that starts on or under it hits at distance 0. A vertical
    /// ray is an ordinary ray. One that reaches the edge of the world ends there.
    ///
    /// ```
    /// use terrain::query::{Ground, Ray};
    /// # let world = terrain::world::World::builtin("hills")?;
    ///
    /// let ground = Ground::new(&world);
    /// let eye = |x, y| ground.height(x, y).map(|feet| [x, y, f64::from(feet) + 1.8]);
    /// let (guard, player) = (eye(0.0, 0.0)?, eye(1.0, 0.5)?);
    /// let in_sight = ground.cast_ray(&Ray::between(guard, player))?.is_none();
    /// assert!(in_sight);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cast_ray(&self, ray: &Ray) -> Result<Option<Hit>, QueryError> {
        Ok(self.cast_rays(std::slice::from_ref(ray))?[0])
    }

    /// [`Self::cast_ray`] for each of up to [`MAX_RAYS`] rays. Rays near each other share work.
    pub fn cast_rays(&self, rays: &[Ray]) -> Result<Vec<Option<Hit>>, QueryError> {
        check_count("rays", rays.len(), MAX_RAYS)?;
        let mut caster = Caster {
            samples: Samples::new(*self, 4 * rays.len()),
            crossings: Vec::new(),
            corners: Vec::new(),
        };
        caster.samples.meter.spend(rays.len() as f64 * 100.0)?;
        let (layout, range) = (self.world.layout(), self.world.height_range());
        let mut cells = 0.0;
        for (n, ray) in rays.iter().enumerate() {
            ray.check(n)?;
            cells += Path::new(ray, layout, range).map_or(0.0, |path| path.cells());
            if cells > MAX_RAY_CELLS as f64 {
                let problem = format_args!(
                    "the rays up to this one cross {cells:.0} cells, past the limit of \
                     {MAX_RAY_CELLS}; send shorter or fewer rays"
                );
                return Err(invalid(format_args!("rays[{n}].max_distance"), problem));
            }
        }
        let cast = |(n, ray)| {
            let hit = Path::new(ray, layout, range).map_or(Ok(None), |path| caster.cast(path))?;
            caster.samples.meter.check_pace(n + 1, rays.len())?;
            Ok(hit)
        };
        rays.iter().enumerate().map(cast).collect()
    }
}

impl Ray {
    /// The segment from one point to another, for line of sight. They may be the same.
    pub fn between(from: [f64; 3], to: [f64; 3]) -> Self {
        let direction = [0, 1, 2].map(|axis| to[axis] - from[axis]);
        Self {
            origin: from,
            direction: if from == to {
                [0.0, 0.0, 1.0]
            } else {
                direction
            },
            max_distance: if from == to {
                f64::MIN_POSITIVE
            } else {
                length(direction)
            },
        }
    }

    fn check(&self, n: usize) -> Result<(), QueryError> {
        check_position(format_args!("rays[{n}].origin."), &self.origin)?;
        if self.direction == [0.0; 3] || !self.direction.iter().all(|part| part.is_finite()) {
            let problem = format_args!("{:?} must be finite and not zero", self.direction);
            return Err(invalid(format_args!("rays[{n}].direction"), problem));
        }
        if self.max_distance.is_nan() || self.max_distance <= 0.0 {
            let problem = format_args!("{:?} must be above 0", self.max_distance);
            return Err(invalid(format_args!("rays[{n}].max_distance"), problem));
        }
        Ok(())
    }
}

fn length([x, y, z]: [f64; 3]) -> f64 {
    (x * x + y * y + z * z).sqrt()
}

struct Caster<'a> {
    samples: Samples<'a>,
    crossings: Vec<Crossing>,
    corners: Vec<Index>,
}

impl Caster<'_> {
    fn cast(&mut self, mut path: Path) -> Result<Option<Hit>, QueryError> {
        let tile_cells = i64::from(self.samples.layout.tile_cells);
        let (mut batch, cell_ns) = (FIRST_BATCH, 2.0 * self.samples.point_ns() + GATHER_NS);
        while !path.ended() {
            let (tile, _) = self.samples.locate(path.crossing().cell);
            let first = tile.map(|index| index * tile_cells);
            let exit = path.exit(first, first.map(|index| index + tile_cells));
            let ns = path.cells_until(exit).min(batch as f64) * cell_ns;
            let hit = if let Some(heightmap) = &self.samples.visit(tile, ns)?.heightmap {
                let (hit, steps) = cross_tile(&mut path, heightmap, first, exit);
                self.samples.meter.spend(steps as f64 * CELL_NS)?;
                hit
            } else {
                self.gather(&mut path, exit, batch);
                batch = (2 * batch + 1).min(LARGEST_BATCH);
                self.test_gathered(&path)?
            };
            if hit.is_some() {
                return Ok(hit);
            }
        }
        Ok(None)
    }

    /// Walks up to `batch` cells, noting the corners that each does not share with the last along an edge.
    fn gather(&mut self, path: &mut Path, exit: f64, batch: usize) {
        self.crossings.clear();
        self.corners.clear();
        let mut last = None;
        loop {
            let crossing = path.crossing();
            let corner = |n: usize| offset(crossing.cell, CORNERS[n]);
            match leading_corners(last.replace(crossing.cell), crossing.cell) {
                Some(new) => self.corners.extend(new.map(corner)),
                None => self.corners.extend([0, 1, 2, 3].map(corner)),
            }
            self.crossings.push(crossing);
            path.step();
            if !path.is_before(exit) || self.crossings.len() == batch {
                return;
            }
        }
    }

    fn test_gathered(&mut self, path: &Path) -> Result<Option<Hit>, QueryError> {
        let steps = self.crossings.len() as f64;
        self.samples.meter.spend(steps * GATHER_NS)?;
        let heights = match self.samples.evaluate(&self.corners) {
            Err(QueryError::NotFinite(_)) => return self.test_one_by_one(path),
            heights => heights?,
        };
        let (mut corners, mut last, mut at) = ([0.0; 4], None, 0);
        for crossing in &self.crossings {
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
            if let Some(hit) = path.hit(crossing, corners) {
                return Ok(Some(hit));
            }
        }
        Ok(None)
    }

    /// Ground that is not finite is an error only if the ray gets that far.
    fn test_one_by_one(&mut self, path: &Path) -> Result<Option<Hit>, QueryError> {
        for crossing in &self.crossings {
            let corners = CORNERS.map(|to| offset(crossing.cell, to));
            let heights = self.samples.evaluate(&corners)?;
            if let Some(hit) = path.hit(crossing, heights.as_chunks().0[0]) {
                return Ok(Some(hit));
            }
        }
        Ok(None)
    }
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
