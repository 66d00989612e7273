//! The loops that sample a raster.
//!
//! A sample blends 4 by 4 pixels, along x and then along y, each time as
//! `p1 + (w0 * (p0 - p1) + w2 * (p2 - p1) + w3 * (p3 - p1))`, with nothing fused. In that form flat
//! ground stays exactly flat. The result is clamped to the pixels' own range.

use fearless_simd::{f32x4, f32x16, prelude::*, u32x16};
use fearless_simd_macros::simd;

use super::{Filter, PAD, Pixels, Raster};
use crate::kernel::run::{self, RUN};

/// Coordinates whose taps are worked out together.
const BATCH: usize = 8 * RUN;
/// A run that spans more columns of pixels than this fetches them sample by sample.
const MOST_COLUMNS: u32 = 6;

/// Where a batch of coordinates falls on one axis. Entries past the batch's end are stale but valid.
#[derive(Clone, Copy)]
struct Taps {
    /// The padded index of `p0`.
    first: [u32; BATCH],
    /// `w0`, `w2` and `w3`.
    weights: [[f32; BATCH]; 3],
}

impl Taps {
    const NONE: Self = Self {
        first: [0; BATCH],
        weights: [[0.0; BATCH]; 3],
    };

    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, at: usize) -> (u32x16<S>, [f32x16<S>; 3]) {
        let [w0, w2, w3] = &self.weights;
        let weights = [
            f32x16::from_slice(simd, &w0[at..at + RUN]),
            f32x16::from_slice(simd, &w2[at..at + RUN]),
            f32x16::from_slice(simd, &w3[at..at + RUN]),
        ];
        (u32x16::from_slice(simd, &self.first[at..at + RUN]), weights)
    }
}

#[simd]
pub fn points<S: Simd>(simd: S, raster: &Raster, xs: &[f64], ys: &[f64], out: &mut [f32]) {
    let [mut x, mut y] = [Taps::NONE; 2];
    let batches = xs.chunks(BATCH).zip(ys.chunks(BATCH));
    for ((xs, ys), out) in batches.zip(out.chunks_mut(BATCH)) {
        taps(simd, raster, 0, xs, &mut x);
        taps(simd, raster, 1, ys, &mut y);
        for (n, out) in out.chunks_mut(RUN).enumerate() {
            let (first_rows, weights) = y.run(simd, n * RUN);
            let rows = blend_along_x(&raster.pixels, x.run(simd, n * RUN), first_rows);
            store(blend(rows, weights), raster.bounds(), out);
        }
    }
}

/// Rows of samples that fall between the same two rows of pixels share their blend along x.
#[simd]
pub fn grid<S: Simd>(
    simd: S,
    raster: &Raster,
    xs: &[f64],
    ys: &[f64],
    out: &mut [f32],
    row_stride: usize,
) {
    let [mut x, mut y] = [Taps::NONE; 2];
    let mut rows = [[f32x16::splat(simd, 0.0); 4]; BATCH / RUN];
    for (band, ys) in ys.chunks(BATCH).enumerate() {
        taps(simd, raster, 1, ys, &mut y);
        for (strip, xs) in xs.chunks(BATCH).enumerate() {
            taps(simd, raster, 0, xs, &mut x);
            for j in 0..ys.len() {
                let moved = j == 0 || y.first[j] != y.first[j - 1];
                let weights = [
                    f32x16::splat(simd, y.weights[0][j]),
                    f32x16::splat(simd, y.weights[1][j]),
                    f32x16::splat(simd, y.weights[2][j]),
                ];
                let out = &mut out[(band * BATCH + j) * row_stride + strip * BATCH..][..xs.len()];
                for (n, (out, rows)) in out.chunks_mut(RUN).zip(&mut rows).enumerate() {
                    if moved {
                        let first_rows = u32x16::splat(simd, y.first[j]);
                        *rows = blend_along_x(&raster.pixels, x.run(simd, n * RUN), first_rows);
                    }
                    store(blend(*rows, weights), raster.bounds(), out);
                }
            }
        }
    }
}

#[simd]
fn taps<S: Simd>(_: S, raster: &Raster, axis: usize, coordinates: &[f64], out: &mut Taps) {
    // Adding 2^52 leaves a whole number in the low bits, which vectorises where a cast does not.
    const TO_INDEX: f64 = ((1_u64 << 52) + PAD as u64 - 1) as f64;
    let origin = raster.placement.origin[axis];
    let scale = 1.0 / raster.placement.spacing[axis];
    let pixels = raster.pixels.size[axis] as f64;
    let shift = f64::from(raster.filter == Filter::Nearest) / 2.0;
    let mut fractions = [0.0; BATCH];
    for ((first, fraction), &coordinate) in
        out.first.iter_mut().zip(&mut fractions).zip(coordinates)
    {
        let mut at = (coordinate - origin) * scale + shift;
        if raster.pixels.repeats {
            at -= (at / pixels).floor() * pixels;
        }
        let at = if at > -2.0 { at } else { -2.0 };
        let at = if at < pixels + 1.0 { at } else { pixels + 1.0 };
        *first = (at.floor() + TO_INDEX).to_bits() as u32;
        *fraction = (at - at.floor()) as f32;
    }
    for (weights, [a, b, c, d]) in out.weights.iter_mut().zip(raster.filter.polynomials()) {
        for (weight, t) in weights.iter_mut().zip(&fractions) {
            *weight = ((a * t + b) * t + c) * t + d;
        }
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

/// For each sample of a run, its four rows of pixels from `first_rows` up, each blended along x.
#[inline(always)]
fn blend_along_x<S: Simd>(
    pixels: &Pixels,
    (first_columns, weights): (u32x16<S>, [f32x16<S>; 3]),
    first_rows: u32x16<S>,
) -> [f32x16<S>; 4] {
    let (simd, stride) = (first_rows.simd, pixels.size[1] + 2 * PAD);
    let (west, south) = (first_columns.reduce_min(), first_rows.reduce_min());
    let (across, up) = (first_columns - west, first_rows - south);
    if (across.simd_ge(MOST_COLUMNS) | up.simd_gt(1)).any_true() {
        let corners = first_columns * stride as u32 + first_rows;
        let columns = fetch_each(&pixels.columns, stride, corners);
        let mut rows = columns[0];
        for (j, row) in rows.iter_mut().enumerate() {
            *row = blend(
                [columns[0][j], columns[1][j], columns[2][j], columns[3][j]],
                weights,
            );
        }
        return rows;
    }
    // The run lies in a few cells, so each pixel is fetched once, for all the lanes that use it.
    let mut taps = [[weights[0]; 4]; 5];
    for shift in 0..across.reduce_max() + 1 {
        let here = across.simd_eq(shift);
        let corner = (west + shift) as usize * stride + south as usize;
        for i in 0..4 {
            let column = &pixels.columns[corner + i * stride..][..5];
            for (taps, &pixel) in taps.iter_mut().zip(column) {
                taps[i] = here.select(f32x16::splat(simd, pixel), taps[i]);
            }
        }
    }
    let (mut rows, lower) = (taps[0], up.simd_eq(0));
    let mut below = blend(taps[0], weights);
    for j in 0..4 {
        let above = blend(taps[j + 1], weights);
        (rows[j], below) = (lower.select(below, above), above);
    }
    rows
}

/// Each lane's 4 by 4 pixels, by column and then by row.
#[inline(always)]
fn fetch_each<S: Simd>(pixels: &[f32], stride: usize, corners: u32x16<S>) -> [[f32x16<S>; 4]; 4] {
    let simd = corners.simd;
    let mut fetched = [[f32x4::splat(simd, 0.0); RUN]; 4];
    for (lane, &corner) in corners.as_slice().iter().enumerate() {
        let block = &pixels[corner as usize..][..3 * stride + 4];
        for (i, column) in fetched.iter_mut().enumerate() {
            column[lane] = f32x4::from_slice(simd, &block[i * stride..i * stride + 4]);
        }
    }
    let mut columns = [[f32x16::splat(simd, 0.0); 4]; 4];
    for (column, lanes) in columns.iter_mut().zip(&fetched) {
        for (quarter, [a, b, c, d]) in column.iter_mut().zip(lanes.as_chunks().0) {
            *quarter = a.combine(*b).combine(c.combine(*d));
        }
        let ((even_a, odd_a), (even_b, odd_b)) = (
            column[0].deinterleave(column[1]),
            column[2].deinterleave(column[3]),
        );
        (column[0], column[2]) = even_a.deinterleave(even_b);
        (column[1], column[3]) = odd_a.deinterleave(odd_b);
    }
    columns
}

#[inline(always)]
fn blend<S: Simd>([p0, p1, p2, p3]: [f32x16<S>; 4], [w0, w2, w3]: [f32x16<S>; 3]) -> f32x16<S> {
    p1 + (w0 * (p0 - p1) + w2 * (p2 - p1) + w3 * (p3 - p1))
}

#[inline(always)]
fn store<S: Simd>(value: f32x16<S>, [low, high]: [f32; 2], out: &mut [f32]) {
    let (low, high) = (
        f32x16::splat(value.simd, low),
        f32x16::splat(value.simd, high),
    );
    let value = value.simd_lt(low).select(low, value);
    run::store(value.simd_gt(high).select(high, value), out);
}
