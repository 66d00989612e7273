//! The loops that sample a raster.
//!
//! A sample blends 4 by 4 pixels, along x and then along y, each time as
//! `p1 + w0 (p0 - p1) + w2 (p2 - p1) + w3 (p3 - p1)`, in three fused steps. In that form flat ground
//! stays exactly flat. The result is clamped to the pixels' own range.

use fearless_simd::prelude::*;

use super::{Filter, PAD, Pixels, Raster};
use crate::kernel::vector::{
    Doubles, Exact, Floats, LANES, Words, align_stack, load, lookup, splat, store, vectors, width,
};

/// Columns or rows of a grid whose taps are worked out together.
const BATCH: usize = 4 * LANES;

/// Where a vector of coordinates falls on one axis.
#[derive(Clone, Copy)]
struct Taps<S: Simd> {
    /// The padded index of `p0`.
    first: Words<S>,
    /// `w0`, `w2` and `w3`.
    weights: [Floats<S>; 3],
}

/// `p1`, and the other three pixels of a row minus it.
type Row<S> = [Floats<S>; 4];

/// Takes whole lines of points.
#[inline(always)]
pub fn points<S: Simd>(simd: S, raster: &Raster, [xs, ys]: [&[f64]; 2], out: &mut [f32]) {
    align_stack();
    let (axes, [low, high]) = ([0, 1].map(|n| Axis::new(raster, n)), raster.bounds());
    let mut window = Window::empty(simd);
    for at in vectors::<S>(out.len()) {
        let (x, y) = (axes[0].taps(simd, xs, at), axes[1].taps(simd, ys, at));
        let column = window.blend_along_x(&raster.pixels, x, y.first);
        store(blend::<S>(column, y.weights).within(low, high), out, at);
    }
}

/// Takes whole lines of columns, and rows that spare values fill out to a line.
///
/// Rows of samples that fall between the same two rows of pixels share their blend along x.
#[inline(always)]
pub fn grid<S: Simd>(simd: S, raster: &Raster, [xs, ys]: [&[f64]; 2], out: &mut [f32]) {
    align_stack();
    let (axes, [low, high]) = ([0, 1].map(|n| Axis::new(raster, n)), raster.bounds());
    let mut window = Window::empty(simd);
    let (mut firsts, mut weights) = ([0; BATCH], [[0.0; BATCH]; 3]);
    for (ys, out) in ys.chunks(BATCH).zip(out.chunks_mut(BATCH * xs.len())) {
        for at in vectors::<S>(ys.len()) {
            let y = axes[1].taps(simd, ys, at);
            store(y.first, &mut firsts, at);
            for (weight, weights) in y.weights.into_iter().zip(&mut weights) {
                store(weight, weights, at);
            }
        }
        for at in vectors::<S>(xs.len()) {
            let x = axes[0].taps(simd, xs, at);
            let (mut column, mut last) = ([splat(simd, 0.0); 4], u32::MAX);
            for (j, out) in (0..BATCH).zip(out.chunks_exact_mut(xs.len())) {
                if firsts[j] != last {
                    last = firsts[j];
                    column = window.blend_along_x(&raster.pixels, x, Words::<S>::splat(simd, last));
                }
                let [w0, w2, w3] = &weights;
                let weights = [splat(simd, w0[j]), splat(simd, w2[j]), splat(simd, w3[j])];
                store(blend::<S>(column, weights).within(low, high), out, at);
            }
        }
    }
}

/// From metres to pixels.
struct Axis {
    origin: f64,
    scale: f64,
    shift: f64,
    pixels: f64,
    repeats: bool,
    polynomials: [[f32; 4]; 3],
}

impl Axis {
    fn new(raster: &Raster, axis: usize) -> Self {
        Self {
            origin: raster.placement.origin[axis],
            scale: 1.0 / raster.placement.spacing[axis],
            shift: f64::from(raster.filter == Filter::Nearest) / 2.0,
            pixels: raster.pixels.size[axis] as f64,
            repeats: raster.pixels.repeats,
            polynomials: raster.filter.polynomials(),
        }
    }

    #[inline(always)]
    fn taps<S: Simd>(&self, simd: S, coordinates: &[f64], at: usize) -> Taps<S> {
        let coordinates = &coordinates[at..at + width::<S>()];
        let (low_index, low) = self.split::<S>(load(simd, coordinates, 0));
        let (high_index, high) = self.split::<S>(load(simd, coordinates, width::<S>() / 2));
        let t: Floats<S> = low.narrow(high);
        let mut weights = [t; 3];
        for (weight, [a, b, c, d]) in weights.iter_mut().zip(self.polynomials) {
            *weight = t.fma(a, b).fma(t, c).fma(t, d);
        }
        let first = low_index.unzip_low(high_index);
        Taps { first, weights }
    }

    /// The index of `p0` in every second word, and the fraction of a pixel.
    #[inline(always)]
    fn split<S: Simd>(&self, coordinate: Doubles<S>) -> (Words<S>, Doubles<S>) {
        // Adding 2^52 leaves a whole number in the low bits.
        const TO_INDEX: f64 = ((1_u64 << 52) + PAD as u64 - 1) as f64;
        let mut at = (coordinate - self.origin).fma(self.scale, self.shift);
        if self.repeats {
            at -= (at / self.pixels).floor() * self.pixels;
        }
        let at = at.greater(-2.0).lesser(self.pixels + 1.0);
        ((at.floor() + TO_INDEX).to_bits().bitcast(), at - at.floor())
    }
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

/// The pixels of a few cells, one cell to a lane, in columns of four. Neighbouring samples look
/// theirs up here.
struct Window<S: Simd> {
    corner: [u32; 2],
    rows: [Row<S>; 4],
}

impl<S: Simd> Window<S> {
    const CELLS: [u32; 2] = [width::<S>() as u32 / 4, 4];

    #[inline(always)]
    fn empty(simd: S) -> Self {
        Self {
            corner: [u32::MAX / 2; 2],
            rows: [[splat(simd, 0.0); 4]; 4],
        }
    }

    /// For each sample, its four rows of pixels from `first_rows` up, each blended along x.
    #[inline(always)]
    fn blend_along_x(&mut self, pixels: &Pixels, x: Taps<S>, first_rows: Words<S>) -> Row<S> {
        let (simd, firsts) = (first_rows.token(), [x.first, first_rows]);
        let mut rows = self.rows;
        if Self::holds(self.corner, firsts) || self.move_to(pixels, firsts) {
            let lane = ((x.first - self.corner[0]) << 2) + (first_rows - self.corner[1]);
            for (row, table) in rows.iter_mut().zip(&self.rows) {
                for (term, &table) in row.iter_mut().zip(table) {
                    *term = lookup(simd, table, lane);
                }
            }
        } else {
            rows = fetch_each::<S>(pixels, firsts);
        }
        let [a, b, c, d] = rows;
        differences::<S>([
            blend::<S>(a, x.weights),
            blend::<S>(b, x.weights),
            blend::<S>(c, x.weights),
            blend::<S>(d, x.weights),
        ])
    }

    #[inline(always)]
    fn holds(corner: [u32; 2], [x, y]: [Words<S>; 2]) -> bool {
        ((x - corner[0]).simd_lt(Self::CELLS[0]) & (y - corner[1]).simd_lt(Self::CELLS[1]))
            .all_true()
    }

    /// Moves to hold some cells, unless they are too far apart.
    #[inline(always)]
    fn move_to(&mut self, pixels: &Pixels, firsts: [Words<S>; 2]) -> bool {
        let mut corner = [0; 2];
        for axis in 0..2 {
            let (least, most) = (firsts[axis].reduce_min(), firsts[axis].reduce_max());
            let Some(spare) = (Self::CELLS[axis] - 1).checked_sub(most - least) else {
                return false;
            };
            let last = (pixels.size[axis] + 2 * PAD) as u32 - 3 - Self::CELLS[axis];
            corner[axis] = least.saturating_sub(spare / 2).min(last);
        }
        let (simd, stride) = (firsts[0].token(), pixels.stride());
        let block = &pixels.columns[corner[0] as usize * stride + corner[1] as usize..];
        let mut columns = [[0.0; 7]; LANES / 4 + 3];
        for (i, column) in columns[..width::<S>() / 4 + 3].iter_mut().enumerate() {
            column.copy_from_slice(&block[i * stride..][..7]);
        }
        for (j, row) in self.rows.iter_mut().enumerate() {
            for (i, tap) in row.iter_mut().enumerate() {
                let mut lanes = [[0.0; 4]; LANES / 4];
                for (cell, column) in lanes.iter_mut().zip(&columns[i..]) {
                    cell.copy_from_slice(&column[j..j + 4]);
                }
                *tap = load(simd, lanes.as_flattened(), 0);
            }
            *row = differences::<S>(*row);
        }
        self.corner = corner;
        true
    }
}

/// Each lane's own pixels.
#[inline(always)]
fn fetch_each<S: Simd>(pixels: &Pixels, [x, y]: [Words<S>; 2]) -> [Row<S>; 4] {
    let (simd, stride) = (x.token(), pixels.stride());
    let mut fetched = [[[0.0; 4]; LANES]; 4];
    for (lane, &corner) in (x * stride as u32 + y).as_slice().iter().enumerate() {
        let block = &pixels.columns[corner as usize..][..3 * stride + 4];
        for (i, column) in fetched.iter_mut().enumerate() {
            column[lane].copy_from_slice(&block[i * stride..i * stride + 4]);
        }
    }
    let mut rows = [[splat(simd, 0.0); 4]; 4];
    for (i, column) in fetched.iter().enumerate() {
        let mut quarters = rows[0];
        for (n, quarter) in quarters.iter_mut().enumerate() {
            *quarter = load(simd, column.as_flattened(), n * width::<S>());
        }
        let (even_a, odd_a) = quarters[0].deinterleave(quarters[1]);
        let (even_b, odd_b) = quarters[2].deinterleave(quarters[3]);
        (rows[0][i], rows[2][i]) = even_a.deinterleave(even_b);
        (rows[1][i], rows[3][i]) = odd_a.deinterleave(odd_b);
    }
    for row in &mut rows {
        *row = differences::<S>(*row);
    }
    rows
}

#[inline(always)]
fn differences<S: Simd>([p0, p1, p2, p3]: [Floats<S>; 4]) -> Row<S> {
    [p1, p0 - p1, p2 - p1, p3 - p1]
}

#[inline(always)]
fn blend<S: Simd>([p1, d0, d2, d3]: Row<S>, [w0, w2, w3]: [Floats<S>; 3]) -> Floats<S> {
    w3.fma(d3, w2.fma(d2, w0.fma(d0, p1)))
}
