//! Sampling a raster at any position.
//!
//! A sample blends 4 by 4 pixels, along x and then along y, each time as
//! `p1 + (w0 * (p0 - p1) + w2 * (p2 - p1) + w3 * (p3 - p1))`, with nothing fused. In that form flat
//! ground stays exactly flat. The result is clamped to the pixels' own range.

use std::fmt;
use std::sync::Arc;

use fearless_simd::{dispatch, f32x4, f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::simd::level;

/// Pixels stored past each edge, so that no tap needs a test.
const PAD: usize = 4;
/// Samples that go through each stage together.
const BATCH: usize = 64;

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

    /// The value at each `(xs[n], ys[n])`. Any position is safe, and NaN reads as far south-west.
    pub fn sample(&self, xs: &[f64], ys: &[f64], out: &mut [f32]) {
        dispatch!(level(), simd => sample_points(simd, self, xs, ys, out));
    }

    /// Writes the value at `(xs[i], ys[j])` to `out[j * row_stride + i]`, with the bits of
    /// [`Self::sample`].
    pub fn sample_grid(&self, xs: &[f64], ys: &[f64], out: &mut [f32], row_stride: usize) {
        dispatch!(level(), simd => sample_grid(simd, self, xs, ys, out, row_stride));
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
        Self {
            size,
            repeats: edge == Edge::Repeat,
            bounds: extremes(&columns),
            columns,
        }
    }
}

impl fmt::Debug for Pixels {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} x {} pixels", self.size[0], self.size[1])
    }
}

/// Where a batch of coordinates falls on one axis.
struct Taps {
    /// The padded index of `p0`.
    first: [u32; BATCH],
    /// `w0`, `w2` and `w3`.
    weights: [[f32; BATCH]; 3],
}

#[simd]
fn sample_points<S: Simd>(simd: S, raster: &Raster, xs: &[f64], ys: &[f64], out: &mut [f32]) {
    let batches = xs.chunks(BATCH).zip(ys.chunks(BATCH));
    for ((xs, ys), out) in batches.zip(out.chunks_mut(BATCH)) {
        let (x, y) = (taps(simd, raster, 0, xs), taps(simd, raster, 1, ys));
        let rows = blend_along_x(simd, &raster.pixels, &x, &y.first[..out.len()]);
        let weights = |at| load_each(simd, &y.weights, at);
        blend_along_y(simd, &rows, weights, raster.bounds(), out);
    }
}

/// Rows of samples that fall between the same two rows of pixels share their blend along x.
#[simd]
fn sample_grid<S: Simd>(
    simd: S,
    raster: &Raster,
    xs: &[f64],
    ys: &[f64],
    out: &mut [f32],
    row_stride: usize,
) {
    for (band, ys) in ys.chunks(BATCH).enumerate() {
        let y = taps(simd, raster, 1, ys);
        for (strip, xs) in xs.chunks(BATCH).enumerate() {
            let x = taps(simd, raster, 0, xs);
            let mut rows = [[0.0; BATCH]; 4];
            for j in 0..ys.len() {
                if j == 0 || y.first[j] != y.first[j - 1] {
                    let first = &[y.first[j]; BATCH][..xs.len()];
                    rows = blend_along_x(simd, &raster.pixels, &x, first);
                }
                let weights = splat_each(simd, &y.weights, j);
                let out = &mut out[(band * BATCH + j) * row_stride + strip * BATCH..][..xs.len()];
                blend_along_y(simd, &rows, |_| weights, raster.bounds(), out);
            }
        }
    }
}

#[simd]
fn taps<S: Simd>(_: S, raster: &Raster, axis: usize, coordinates: &[f64]) -> Taps {
    // Adding 2^52 leaves a whole number in the low bits, which vectorises where a cast does not.
    const TO_INDEX: f64 = ((1_u64 << 52) + PAD as u64 - 1) as f64;
    let origin = raster.placement.origin[axis];
    let scale = 1.0 / raster.placement.spacing[axis];
    let pixels = raster.pixels.size[axis] as f64;
    let shift = f64::from(raster.filter == Filter::Nearest) / 2.0;
    let (mut first, mut fractions) = ([0; BATCH], [0.0; BATCH]);
    for ((first, fraction), &coordinate) in first.iter_mut().zip(&mut fractions).zip(coordinates) {
        let mut at = (coordinate - origin) * scale + shift;
        if raster.pixels.repeats {
            at -= (at / pixels).floor() * pixels;
        }
        let at = if at > -2.0 { at } else { -2.0 };
        let at = if at < pixels + 1.0 { at } else { pixels + 1.0 };
        *first = (at.floor() + TO_INDEX).to_bits() as u32;
        *fraction = (at - at.floor()) as f32;
    }
    let mut weights = [[0.0; BATCH]; 3];
    for (weights, [a, b, c, d]) in weights.iter_mut().zip(raster.filter.polynomials()) {
        for (weight, t) in weights.iter_mut().zip(&fractions) {
            *weight = ((a * t + b) * t + c) * t + d;
        }
    }
    Taps { first, weights }
}

impl Filter {
    /// `w0`, `w2` and `w3` as cubics in the fraction of a pixel, highest power first.
    fn polynomials(self) -> [[f32; 4]; 3] {
        const SIXTH: f32 = 1.0 / 6.0;
        match self {
            Self::Nearest => [[0.0; 4]; 3],
            Self::Linear => [[0.0; 4], [0.0, 0.0, 1.0, 0.0], [0.0; 4]],
            Self::Cubic => [
                [-0.5, 1.0, -0.5, 0.0],
                [-1.5, 2.0, 0.5, 0.0],
                [0.5, -0.5, 0.0, 0.0],
            ],
            Self::Smooth => [
                [-SIXTH, 0.5, -0.5, SIXTH],
                [-0.5, 0.5, 0.5, SIXTH],
                [SIXTH, 0.0, 0.0, 0.0],
            ],
        }
    }
}

/// For each sample, its four rows of pixels from `first_rows` up, each blended along x.
#[simd]
fn blend_along_x<S: Simd>(
    simd: S,
    pixels: &Pixels,
    x: &Taps,
    first_rows: &[u32],
) -> [[f32; BATCH]; 4] {
    let stride = pixels.size[1] + 2 * PAD;
    let mut blended = [0.0; 4 * BATCH];
    for (n, (out, &row)) in blended.chunks_exact_mut(4).zip(first_rows).enumerate() {
        let corner = x.first[n] as usize * stride + row as usize;
        let block = &pixels.columns[corner..][..3 * stride + 4];
        let column = |i: usize| f32x4::from_slice(simd, &block[i * stride..i * stride + 4]);
        let columns = [column(0), column(1), column(2), column(3)];
        blend(columns, splat_each(simd, &x.weights, n)).store_slice(out);
    }
    let mut rows = [[0.0; BATCH]; 4];
    for at in (0..first_rows.len()).step_by(4) {
        let vectors = f32x4::load_four_interleaved(simd, &blended[4 * at..4 * at + 16]);
        for (row, vector) in rows.iter_mut().zip(vectors) {
            vector.store_slice(&mut row[at..at + 4]);
        }
    }
    rows
}

#[inline(always)]
fn blend_along_y<S: Simd>(
    simd: S,
    rows: &[[f32; BATCH]; 4],
    weights: impl Fn(usize) -> [f32x16<S>; 3],
    [low, high]: [f32; 2],
    out: &mut [f32],
) {
    let (low, high) = (f32x16::splat(simd, low), f32x16::splat(simd, high));
    for (n, out) in out.chunks_mut(16).enumerate() {
        let value = blend(load_each(simd, rows, 16 * n), weights(16 * n));
        let value = value.simd_lt(low).select(low, value);
        let value = value.simd_gt(high).select(high, value);
        if out.len() == 16 {
            value.store_slice(out);
        } else {
            out.copy_from_slice(&value.as_slice()[..out.len()]);
        }
    }
}

#[inline(always)]
fn blend<S: Simd, V: SimdBase<S>>([p0, p1, p2, p3]: [V; 4], [w0, w2, w3]: [V; 3]) -> V {
    p1 + (w0 * (p0 - p1) + w2 * (p2 - p1) + w3 * (p3 - p1))
}

#[inline(always)]
fn load_each<S: Simd, const N: usize>(
    simd: S,
    rows: &[[f32; BATCH]; N],
    at: usize,
) -> [f32x16<S>; N] {
    let mut vectors = [f32x16::splat(simd, 0.0); N];
    for (vector, row) in vectors.iter_mut().zip(rows) {
        *vector = f32x16::from_slice(simd, &row[at..at + 16]);
    }
    vectors
}

#[inline(always)]
fn splat_each<S: Simd, V: SimdBase<S, Element = f32>>(
    simd: S,
    [a, b, c]: &[[f32; BATCH]; 3],
    at: usize,
) -> [V; 3] {
    [
        V::splat(simd, a[at]),
        V::splat(simd, b[at]),
        V::splat(simd, c[at]),
    ]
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
