//! Heights and normals at points.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::error::{check_count, check_position, invalid};
use super::samples::{Index, Samples, normal};
use super::{Ground, QueryError};
use crate::grid::{CORNERS, Layout, MAX_COORDINATE, Surface, check_coordinate, corners_of};
use crate::kernel::simd::level;

/// The most points in one query.
pub const MAX_POINTS: usize = 250_000;

/// Points handled at a time: few enough that their scratch stays in the L1 cache.
const BATCH: usize = 256;
/// The time to read and interpolate one cell.
const POINT_NS: f64 = 10.0;

/// Which height a query means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum HeightMode {
    /// The ground that clients draw and collide with: LOD 0 samples, interpolated.
    #[default]
    Surface,
    /// The height function itself.
    Exact,
}

/// The answer of [`Ground::heights`].
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Heights {
    /// One for each point.
    pub heights: Vec<f32>,
    /// The surface's upward unit normal at each point, in either mode. Empty unless asked for.
    pub normals: Vec<[f32; 3]>,
    /// How many heights came from the caller's tiles.
    pub cached_count: usize,
}

impl Ground<'_> {
    /// The height of the surface at one point.
    pub fn height(&self, x: f64, y: f64) -> Result<f32, QueryError> {
        check_position("", &[x, y])?;
        Ok(self.surface(&[x], &[y], false)?.heights[0])
    }

    /// Heights, and normals if asked for, at up to [`MAX_POINTS`] points.
    ///
    /// ```
    /// use terrain::query::{Ground, HeightMode};
    /// # let world = terrain::world::World::builtin("hills")?;
    ///
    /// let (x, y) = ([0.5, 800.0], [0.5, -31.25]);
    /// let found = Ground::new(&world).heights(&x, &y, HeightMode::Surface, true)?;
    /// assert_eq!(found.heights.len(), 2);
    /// assert!(found.normals.iter().all(|[_, _, up]| *up > 0.0));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn heights(
        &self,
        x: &[f64],
        y: &[f64],
        mode: HeightMode,
        normals: bool,
    ) -> Result<Heights, QueryError> {
        check_points(x, y)?;
        if mode == HeightMode::Surface {
            return self.surface(x, y, normals);
        }
        let mut found = Heights {
            heights: self.exact(x, y)?,
            ..Heights::default()
        };
        if normals {
            found.normals = self.surface(x, y, true)?.normals;
        }
        Ok(found)
    }

    fn exact(&self, x: &[f64], y: &[f64]) -> Result<Vec<f32>, QueryError> {
        let (reader, mut meter) = (self.snapshot.height(), self.meter());
        let sampler = reader.sampler();
        if !meter.can_spend(x.len() as f64 * sampler.cost()) {
            return Err(QueryError::OverBudget);
        }
        let mut heights = vec![0.0; x.len()];
        let batch = CORNERS.len() * BATCH;
        let points = x.chunks(batch).zip(y.chunks(batch));
        for ((x, y), heights) in points.zip(heights.chunks_mut(batch)) {
            meter.spend_on_points(sampler, x, y)?;
            let cell = |(&x, &y)| [x, y].map(|at| self.snapshot.layout().cell(at).0);
            meter.spend_on_edits(self.snapshot, x.iter().zip(y).map(cell))?;
            reader.points(x, y, &mut [heights])?;
        }
        Ok(heights)
    }

    fn surface(&self, x: &[f64], y: &[f64], normals: bool) -> Result<Heights, QueryError> {
        let (mut samples, count) = (Samples::new(*self, x.len()), x.len());
        let mut found = Heights {
            heights: vec![0.0; x.len()],
            normals: vec![[0.0; 3]; if normals { x.len() } else { 0 }],
            cached_count: 0,
        };
        let (layout, mut batch) = (samples.layout, Batch::default());
        let mut normals = found.normals.chunks_mut(BATCH);
        let points = x.chunks(BATCH).zip(y.chunks(BATCH));
        for (n, ((x, y), heights)) in points.zip(found.heights.chunks_mut(BATCH)).enumerate() {
            samples.meter.check_pace(n * BATCH, count)?;
            samples.meter.spend(x.len() as f64 * POINT_NS)?;
            batch.cells.resize(x.len(), Cell::default());
            dispatch!(level(), simd => place(simd, layout, x, y, &mut batch.cells));
            found.cached_count += batch.read_corners(&mut samples)?;
            let normals = normals.next().unwrap_or_default();
            dispatch!(level(), simd => interpolate(simd, layout, &batch.cells, heights, normals));
        }
        Ok(found)
    }
}

/// The cell under a point.
#[derive(Clone, Copy, Default)]
struct Cell {
    index: Index,
    /// The point's place in it.
    at: [f64; 2],
    corners: [f32; 4],
}

/// With vector instructions, rounding down needs no call.
#[simd]
fn place<S: Simd>(_: S, layout: Layout, x: &[f64], y: &[f64], cells: &mut [Cell]) {
    for ((&x, &y), cell) in x.iter().zip(y).zip(cells) {
        let ((i, u), (j, v)) = (layout.cell(x), layout.cell(y));
        (cell.index, cell.at) = ([i, j], [u, v]);
    }
}

/// With vector instructions, choosing a triangle needs no branch, which would be a coin toss.
#[simd]
fn interpolate<S: Simd>(
    _: S,
    layout: Layout,
    cells: &[Cell],
    heights: &mut [f32],
    normals: &mut [[f32; 3]],
) {
    #[inline(always)]
    fn fill(surface: Surface, cells: &[Cell], heights: &mut [f32]) {
        for (height, cell) in heights.iter_mut().zip(cells) {
            *height = surface.height(cell.corners, cell.at[0], cell.at[1]) as f32;
        }
    }
    match layout.surface {
        Surface::MainDiagonal => fill(Surface::MainDiagonal, cells, heights),
        Surface::AntiDiagonal => fill(Surface::AntiDiagonal, cells, heights),
        Surface::Bilinear => fill(Surface::Bilinear, cells, heights),
    }
    for (unit, cell) in normals.iter_mut().zip(cells) {
        *unit = normal(&layout, cell.corners, cell.at).map(|part| part as f32);
    }
}

#[derive(Default)]
struct Batch {
    cells: Vec<Cell>,
    /// The cells that no tile covers, and their corners.
    missing: Vec<usize>,
    missing_corners: Vec<[Index; 4]>,
}

impl Batch {
    /// Returns how many cells came from the caller's tiles.
    fn read_corners(&mut self, samples: &mut Samples) -> Result<usize, QueryError> {
        self.missing.clear();
        self.missing_corners.clear();
        let (mut cached, cell_ns) = (0, CORNERS.len() as f64 * samples.point_ns());
        for (n, cell) in self.cells.iter_mut().enumerate() {
            let (tile, [column, row]) = samples.locate(cell.index);
            let slot = samples.visit(tile, cell_ns)?;
            cached += usize::from(slot.cached);
            if let Some(heightmap) = &slot.heightmap {
                cell.corners = heightmap.corners(column, row);
            } else {
                self.missing.push(n);
                self.missing_corners.push(corners_of(cell.index));
            }
        }
        if !self.missing.is_empty() {
            let heights = samples.evaluate(self.missing_corners.as_flattened())?;
            for (&n, &corners) in self.missing.iter().zip(heights.as_chunks().0) {
                self.cells[n].corners = corners;
            }
        }
        Ok(cached)
    }
}

/// Checks that `x` and `y` are the coordinates of at most [`MAX_POINTS`] valid positions.
pub fn check_points(x: &[f64], y: &[f64]) -> Result<(), QueryError> {
    check_count("x", x.len(), MAX_POINTS)?;
    if x.len() != y.len() {
        let problem = format_args!("has {} entries, but x has {}", y.len(), x.len());
        return Err(invalid("y", problem));
    }
    for (axis, coordinates) in [('x', x), ('y', y)] {
        // Without an early exit this loop vectorises; the search below is for the message.
        let valid = |all, coordinate: &f64| all & (coordinate.abs() <= MAX_COORDINATE);
        if coordinates.iter().fold(true, valid) {
            continue;
        }
        for (n, &coordinate) in coordinates.iter().enumerate() {
            check_coordinate(coordinate)
                .map_err(|why| invalid(format_args!("{axis}[{n}]"), why))?;
        }
    }
    Ok(())
}
