//! Sampling a raster at any position.

mod sample;

use std::fmt;
use std::sync::Arc;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::positions::Positions;
use super::simd::level;

/// Pixels stored past each edge, so that no tap needs a test.
const PAD: usize = 4;

/// Pixels laid on the world. A clone shares them.
#[derive(Clone, Debug)]
pub struct Raster {
    pixels: Arc<Pixels>,
    placement: Placement,
    filter: Filter,
}

/// Where a raster lies.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Placement {
    /// The centre of the south-west pixel.
    pub origin: [f64; 2],
    /// Metres from one pixel to the next, along x and along y.
    pub spacing: [f64; 2],
}

/// What lies between pixel centres.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Filter {
    /// The nearest pixel, for ids.
    Nearest,
    /// Bilinear.
    Linear,
    /// Catmull-Rom: passes through every pixel, with no creases.
    Cubic,
    /// A cubic B-spline: blurs slightly, and even its curvature is continuous.
    Smooth,
}

/// What lies past the edges.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Edge {
    /// The nearest edge pixel.
    Clamp,
    /// The raster again.
    Repeat,
    /// This value.
    Fill(f32),
}

impl Raster {
    /// Lays pixels on the world.
    pub fn new(pixels: impl Into<Arc<Pixels>>, placement: Placement, filter: Filter) -> Self {
        Self {
            pixels: pixels.into(),
            placement,
            filter,
        }
    }

    /// Writes the value at each position. Any position is safe, and NaN reads as far south-west.
    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        match positions {
            Positions::Grid { x, y } => {
                dispatch!(level(), simd => sample::grid(simd, self, [x, y], out))
            }
            Positions::Points { x, y } => {
                dispatch!(level(), simd => sample::points(simd, self, [x, y], out))
            }
        }
    }

    /// No sample lies outside these.
    pub fn bounds(&self) -> [f32; 2] {
        self.pixels.bounds
    }

    /// The memory that its pixels take.
    pub fn bytes(&self) -> usize {
        size_of_val(&self.pixels.columns[..])
    }
}

/// A rectangle of finite values, ready for sampling.
pub struct Pixels {
    size: [usize; 2],
    repeats: bool,
    /// Padded and column-major, so that one load fetches a column's four taps.
    columns: Vec<f32>,
    bounds: [f32; 2],
}

impl Pixels {
    /// Takes the value of pixel `(i, j)`, with row 0 in the south, from `value`.
    ///
    /// # Panics
    /// If a side is 0.
    pub fn new(size: [usize; 2], edge: Edge, value: impl Fn(usize, usize) -> f32) -> Self {
        let sources = |pixels: usize| -> Vec<Option<usize>> {
            let (pad, pixels) = (PAD as isize, pixels as isize);
            let source = |index: isize| match edge {
                Edge::Clamp => Some(index.clamp(0, pixels - 1) as usize),
                Edge::Repeat => Some(index.rem_euclid(pixels) as usize),
                Edge::Fill(_) => (0..pixels).contains(&index).then_some(index as usize),
            };
            (-pad..pixels + pad).map(source).collect()
        };
        let [across, up] = size.map(sources);
        let fill = if let Edge::Fill(fill) = edge {
            fill
        } else {
            0.0
        };
        let mut columns = vec![fill; across.len() * up.len()];
        // A few columns at a time, so that a row-major source is read by whole cache lines.
        for (band, across) in columns.chunks_mut(16 * up.len()).zip(across.chunks(16)) {
            for (row, j) in up.iter().enumerate() {
                for (column, i) in across.iter().enumerate() {
                    if let (Some(i), Some(j)) = (i, j) {
                        band[column * up.len() + row] = value(*i, *j);
                    }
                }
            }
        }
        let bounds = extremes(&columns);
        Self {
            size,
            repeats: edge == Edge::Repeat,
            bounds,
            columns,
        }
    }

    /// From one column to the next.
    #[inline(always)]
    fn stride(&self) -> usize {
        self.size[1] + 2 * PAD
    }
}

impl fmt::Debug for Pixels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} x {} pixels", self.size[0], self.size[1])
    }
}

/// The least and the greatest of some finite values. A zero comes out positive.
pub fn extremes(values: &[f32]) -> [f32; 2] {
    dispatch!(level(), simd => find_extremes(simd, values))
}

#[simd]
fn find_extremes<S: Simd>(simd: S, values: &[f32]) -> [f32; 2] {
    // Four chains each way hide the latency of a comparison.
    let mut low = [S::f32s::splat(simd, f32::INFINITY); 4];
    let mut high = [S::f32s::splat(simd, f32::NEG_INFINITY); 4];
    let groups = values.chunks_exact(4 * S::f32s::LEN);
    let rest = groups.remainder();
    for group in groups {
        for chain in 0..4 {
            let vector = S::f32s::from_slice(simd, &group[chain * S::f32s::LEN..][..S::f32s::LEN]);
            low[chain] = low[chain].min(vector);
            high[chain] = high[chain].max(vector);
        }
    }
    let low = low[0].min(low[1]).min(low[2].min(low[3])).reduce_min();
    let high = high[0].max(high[1]).max(high[2].max(high[3])).reduce_max();
    // Instruction sets differ only in which zero they pick, and adding 0 makes both the same.
    [
        rest.iter().copied().fold(low, f32::min) + 0.0,
        rest.iter().copied().fold(high, f32::max) + 0.0,
    ]
}
