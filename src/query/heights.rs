//! Heights and normals at points.

use super::error::{check_count, check_position, invalid};
use super::samples::{CORNERS, Index, Samples, normal};
use super::{Ground, QueryError};
use crate::grid::{MAX_COORDINATE, check_coordinate};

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
        let (sampler, mut meter) = (self.world.height(), self.meter());
        let mut heights = vec![0.0; x.len()];
        let batch = CORNERS.len() * BATCH;
        let points = x.chunks(batch).zip(y.chunks(batch));
        for ((x, y), heights) in points.zip(heights.chunks_mut(batch)) {
            meter.spend(x.len() as f64 * sampler.cost())?;
            sampler.points(x, y, &mut [heights])?;
        }
        Ok(heights)
    }

    fn surface(&self, x: &[f64], y: &[f64], normals: bool) -> Result<Heights, QueryError> {
        let mut samples = Samples::new(*self, x.len());
        let layout = samples.layout;
        let mut found = Heights::default();
        found.heights.reserve_exact(x.len());
        let mut cells = Cells::default();
        for (x, y) in x.chunks(BATCH).zip(y.chunks(BATCH)) {
            found.cached_count += cells.read(&mut samples, x, y)?;
            let height = |&(corners, [u, v]): &Cell| layout.surface.height(corners, u, v) as f32;
            found.heights.extend(cells.cells.iter().map(height));
            if normals {
                let normal = |&(corners, at): &Cell| normal(&layout, corners, at).map(|n| n as f32);
                found.normals.extend(cells.cells.iter().map(normal));
            }
        }
        Ok(found)
    }
}

/// A cell's corners, and a point's place in it.
type Cell = ([f32; 4], [f64; 2]);

/// The cells under a batch of points.
#[derive(Default)]
struct Cells {
    cells: Vec<Cell>,
    /// The cells that no tile covers, and their corners.
    missing: Vec<usize>,
    missing_corners: Vec<[Index; 4]>,
}

impl Cells {
    /// Returns how many came from the caller's tiles.
    fn read(&mut self, samples: &mut Samples, x: &[f64], y: &[f64]) -> Result<usize, QueryError> {
        samples.meter.spend(x.len() as f64 * POINT_NS)?;
        self.cells.clear();
        self.cells.reserve(x.len());
        self.missing.clear();
        self.missing_corners.clear();
        let mut cached = 0;
        for (&x, &y) in x.iter().zip(y) {
            let ((i, u), (j, v)) = (samples.layout.cell(x), samples.layout.cell(y));
            let (tile, [column, row]) = samples.locate([i, j]);
            let slot = samples.visit(tile, CORNERS.len() as f64)?;
            cached += usize::from(slot.cached);
            if let Some(heightmap) = &slot.heightmap {
                self.cells.push((heightmap.corners(column, row), [u, v]));
            } else {
                let corners = CORNERS.map(|[east, north]| [i + east, j + north]);
                self.missing_corners.push(corners);
                self.missing.push(self.cells.len());
                self.cells.push(([0.0; 4], [u, v]));
            }
        }
        if !self.missing.is_empty() {
            let heights = samples.evaluate(self.missing_corners.as_flattened())?;
            for (&cell, &corners) in self.missing.iter().zip(heights.as_chunks().0) {
                self.cells[cell].0 = corners;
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
