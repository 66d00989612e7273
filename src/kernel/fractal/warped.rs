//! Noise on a warped grid, a square patch of samples at a time.
//!
//! Where a patch touches no more cells than a vector has lanes, those cells are hashed once, one
//! to a lane, and each sample looks its own up.

use fearless_simd::prelude::*;

use super::lattice::Lattice;
use super::{Fold, Fractal, Octave};
use crate::kernel::axis::{Place, cell_run};
use crate::kernel::positions::{MAX_COLUMNS, MAX_ROWS};
use crate::kernel::vector::{Exact, Floats, WHOLE, Words, load, signed, splat, store, width};

/// Up to this many cells away, `f32` sums are right to within [`MARGIN`].
const NEAR: f32 = 1000.0;
const MARGIN: f32 = 1.0 / 256.0;

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    xs: &[f64],
    ys: &[f64],
    warp: [&[f32]; 2],
    out: &mut [f32],
) {
    let (side, stride) = (width::<S>(), xs.len());
    let height = out.len() / stride;
    assert!(stride <= MAX_COLUMNS && height <= MAX_ROWS);
    for at in (0..out.len()).step_by(side) {
        store(splat(simd, fractal.fold.start()), out, at);
    }
    for row in (0..height).step_by(side) {
        let rows = side.min(height - row);
        let mut extents = [[[0.0; 2]; 2]; MAX_COLUMNS / 4];
        for (extent, column) in extents.iter_mut().zip((0..stride).step_by(side)) {
            let first = row * stride + column;
            *extent = [
                extent_of(simd, &warp[0][first..], stride, rows),
                extent_of(simd, &warp[1][first..], stride, rows),
            ];
        }
        for octave in &fractal.octaves {
            let y = Run::new(octave.y.place(simd, ys, row));
            for (&extent, column) in extents.iter().zip((0..stride).step_by(side)) {
                let first = row * stride + column;
                let len = (rows - 1) * stride + side;
                let patch = Patch {
                    octave,
                    fold: fractal.fold,
                    x: Run::new(octave.x.place(simd, xs, column)),
                    y: &y,
                    warp: [&warp[0][first..first + len], &warp[1][first..first + len]],
                    stride,
                    rows,
                };
                patch.add::<L>(simd, extent, &mut out[first..first + len]);
            }
        }
    }
}

/// The least and greatest of a patch's values, ignoring NaN.
#[inline(always)]
fn extent_of<S: Simd>(simd: S, values: &[f32], stride: usize, rows: usize) -> [f32; 2] {
    let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    for row in 0..rows {
        let value: Floats<S> = load(simd, values, row * stride);
        (low, high) = (value.lesser(low), value.greater(high));
    }
    [low.reduce_min(), high.reduce_max()]
}

/// The unwarped places of a patch's columns, or of its rows.
struct Run<S: Simd> {
    place: Place<S>,
    /// Each cell, counted from the first.
    offset: Floats<S>,
    /// The least and greatest place, counted from the first cell.
    extent: [f32; 2],
}

impl<S: Simd> Run<S> {
    #[inline(always)]
    fn new(place: Place<S>) -> Self {
        let offset = signed::<S>(place.cell - place.cell[0]);
        let along = offset + place.fraction;
        let extent = [along.reduce_min(), along.reduce_max()];
        Self {
            place,
            offset,
            extent,
        }
    }

    /// The first of the cells that the warp can reach, and how many there are.
    #[inline(always)]
    fn cells(&self, warp: [f32; 2], scale: f32) -> [f32; 2] {
        let (low, high) = (warp[0] * scale, warp[1] * scale);
        let first = (self.extent[0] + low - MARGIN).floor();
        let last = (self.extent[1] + high + MARGIN).floor();
        let near = low.abs() < NEAR && high.abs() < NEAR;
        [
            first,
            if near {
                last - first + 1.0
            } else {
                f32::INFINITY
            },
        ]
    }
}

struct Patch<'a, S: Simd> {
    octave: &'a Octave,
    fold: Fold,
    x: Run<S>,
    y: &'a Run<S>,
    warp: [&'a [f32]; 2],
    stride: usize,
    rows: usize,
}

impl<S: Simd> Patch<'_, S> {
    #[inline(always)]
    fn add<L: Lattice>(&self, simd: S, extent: [[f32; 2]; 2], out: &mut [f32]) {
        let Self { octave, x, y, .. } = self;
        let [west, columns] = x.cells(extent[0], octave.x.warp_scale);
        let [south, rows] = y.cells(extent[1], octave.y.warp_scale);
        if columns * rows <= width::<S>() as f32 {
            let [column, row] = cell_run(simd, 0.0, columns);
            let key_x = octave.x.key::<S>((column + west).whole() + x.place.cell[0]);
            let key_y = octave.y.key::<S>((row + south).whole() + y.place.cell[0]);
            let table = L::cell::<S>(&octave.gradients, key_x, key_y);
            let origin = x.offset + (WHOLE - west - south * columns);
            let row_starts = y.offset * columns;
            for row in 0..self.rows {
                let [[cells_x, tx], [cells_y, ty]] = self.displace(simd, row);
                let index = cells_y.fma(columns, cells_x) + (origin + row_starts[row]);
                let index = index.to_bits();
                let cell = [table[0].lookup(simd, index), table[1].lookup(simd, index)];
                self.accumulate(simd, row, L::at(cell, tx, ty), out);
            }
        } else {
            for row in 0..self.rows {
                let [[cells_x, tx], [cells_y, ty]] = self.displace(simd, row);
                let cell_y = Words::<S>::splat(simd, y.place.cell[row]);
                let key_x = octave.x.key::<S>(x.place.cell + cells_x.whole());
                let key_y = octave.y.key::<S>(cell_y + cells_y.whole());
                let cell = L::cell::<S>(&octave.gradients, key_x, key_y);
                self.accumulate(simd, row, L::at(cell, tx, ty), out);
            }
        }
    }

    #[inline(always)]
    fn displace(&self, simd: S, row: usize) -> [[Floats<S>; 2]; 2] {
        let (at, y) = (row * self.stride, splat(simd, self.y.place.fraction[row]));
        [
            self.octave
                .x
                .displace::<S>(self.x.place.fraction, load(simd, self.warp[0], at)),
            self.octave.y.displace::<S>(y, load(simd, self.warp[1], at)),
        ]
    }

    #[inline(always)]
    fn accumulate(&self, simd: S, row: usize, value: Floats<S>, out: &mut [f32]) {
        let at = row * self.stride;
        store(self.fold.add::<S>(load(simd, out, at), value), out, at);
    }
}
