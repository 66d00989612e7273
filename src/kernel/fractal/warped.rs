//! Noise on a warped grid.
//!
//! Where a band of rows touches no more cells than a vector has lanes, those cells are hashed once,
//! one to a lane, and each sample looks its own up.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lattice::{Lattice, Vertices};
use super::scattered::{self, Located};
use super::{Fold, Fractal, Octave};
use crate::kernel::axis::{Axis, KEY_STEPS, cell_run};
use crate::kernel::positions::{MAX_COLUMNS, MAX_ROWS};
use crate::kernel::vector::{
    Exact, Floats, WHOLE, Words, align_stack, lane_numbers, load, signed, splat, store, width,
};

/// Up to this many cells away, `f32` sums are right to within [`MARGIN`].
const NEAR: f32 = 1000.0;
const MARGIN: f32 = 1.0 / 256.0;
/// Rows in the bands that are tried when the whole block touches too many cells.
const BAND: usize = 16;

/// The least and greatest warp along x, and along y.
type Extent = [[f32; 2]; 2];

pub struct Lines {
    columns: Line<MAX_COLUMNS>,
    rows: Line<MAX_ROWS>,
}

impl Lines {
    pub const EMPTY: Self = Self {
        columns: Line::EMPTY,
        rows: Line::EMPTY,
    };
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    lines: &mut Lines,
    [xs, ys]: [&[f64]; 2],
    warp: [&[f32]; 2],
    out: &mut [f32],
) {
    align_stack();
    let (stride, height) = (xs.len(), out.len() / xs.len());
    let mut bands = [[[0.0; 2]; 2]; MAX_ROWS / BAND];
    let mut whole = [[f32::MAX, f32::MIN]; 2];
    for (axis, whole) in whole.iter_mut().enumerate() {
        for (band, values) in bands.iter_mut().zip(warp[axis].chunks(BAND * stride)) {
            band[axis] = extent_of(simd, values);
            *whole = [whole[0].min(band[axis][0]), whole[1].max(band[axis][1])];
        }
    }
    let ordered = is_monotonic(xs) && is_monotonic(&ys[..height]);
    fractal.fold.begin(simd, out);
    for octave in &fractal.octaves {
        lines.columns.place(simd, &octave.x, xs, stride);
        lines.rows.place(simd, &octave.y, ys, height);
        let grid = Grid {
            octave,
            fold: fractal.fold,
            lines,
            warp,
            stride,
        };
        let near = ordered
            && octave
                .x
                .spans_under([xs[0], xs[stride - 1]], width::<S>() as f64)
            && octave.y.spans_under([ys[0], ys[height - 1]], NEAR.into());
        let all = if near {
            grid.cells::<S>(0..height, whole)
        } else {
            None
        };
        let step = if near && all.is_none() { BAND } else { height };
        for (first, &extent) in (0..height).step_by(step).zip(&bands) {
            let band = first..height.min(first + step);
            let cells = if near && all.is_none() {
                grid.cells::<S>(band.clone(), extent)
            } else {
                all
            };
            match cells {
                Some(cells) if cells.columns * cells.rows == 1.0 => {
                    grid.add_in_cell::<S, L>(simd, cells, band, out)
                }
                Some(cells) => grid.add_from_table::<S, L>(simd, cells, band, out),
                None => grid.add_by_hashing::<S, L>(simd, band, out),
            }
        }
    }
}

#[inline(always)]
fn is_monotonic(values: &[f64]) -> bool {
    let (mut rising, mut falling) = (true, true);
    for (a, b) in values.iter().zip(&values[1..]) {
        (rising, falling) = (rising & (a <= b), falling & (a >= b));
    }
    rising | falling
}

/// The least and greatest value, ignoring NaN.
#[inline(always)]
fn extent_of<S: Simd>(simd: S, values: &[f32]) -> [f32; 2] {
    let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
    for values in values.chunks_exact(width::<S>()) {
        let value: Floats<S> = load(simd, values, 0);
        (low, high) = (value.lesser(low), value.greater(high));
    }
    [low.reduce_min(), high.reduce_max()]
}

/// The unwarped places of a block's columns, or of its rows.
#[repr(align(64))]
struct Line<const N: usize> {
    fractions: [f32; N],
    /// Each cell, counted from the first.
    offsets: [f32; N],
    /// The same, in the low bits.
    lanes: [f32; N],
    keys: [u32; N],
}

impl<const N: usize> Line<N> {
    const EMPTY: Self = Self {
        fractions: [0.0; N],
        offsets: [0.0; N],
        lanes: [0.0; N],
        keys: [0; N],
    };

    #[inline(always)]
    fn place<S: Simd>(&mut self, simd: S, axis: &Axis, coordinates: &[f64], len: usize) {
        let first = axis.place(simd, coordinates, 0).cell[0];
        for at in (0..len).step_by(width::<S>()) {
            let place = axis.place(simd, coordinates, at);
            store(place.fraction, &mut self.fractions, at);
            let offset = signed::<S>(place.cell - first);
            store(offset, &mut self.offsets, at);
            store(offset + WHOLE, &mut self.lanes, at);
            store(
                axis.key::<S>(place.cell - WHOLE.to_bits()),
                &mut self.keys,
                at,
            );
        }
    }

    /// The first cell that a warp can move part of the line to, and how many cells it can reach.
    #[inline(always)]
    fn reach(&self, part: Range<usize>, warp: [f32; 2], axis: &Axis) -> Option<[f32; 2]> {
        let along = |at: usize| self.offsets[at] + self.fractions[at];
        let (start, end) = (along(part.start), along(part.end - 1));
        let (low, high) = (warp[0] * axis.warp_scale, warp[1] * axis.warp_scale);
        let first = (if start < end { start } else { end } + low - MARGIN).floor();
        let last = (if start < end { end } else { start } + high + MARGIN).floor();
        (low.abs() < NEAR && high.abs() < NEAR).then_some([first, last - first + 1.0])
    }
}

/// A rectangle of cells, counted from that of the block's first sample.
#[derive(Clone, Copy)]
struct Cells {
    west: f32,
    south: f32,
    columns: f32,
    rows: f32,
}

/// One octave of a block.
struct Grid<'a> {
    octave: &'a Octave,
    fold: Fold,
    lines: &'a Lines,
    warp: [&'a [f32]; 2],
    stride: usize,
}

impl Grid<'_> {
    /// The cells that some rows can touch, if they fit in a table.
    #[inline(always)]
    fn cells<S: Simd>(&self, rows: Range<usize>, warp: Extent) -> Option<Cells> {
        let [west, columns] = self
            .lines
            .columns
            .reach(0..self.stride, warp[0], &self.octave.x)?;
        let [south, rows] = self.lines.rows.reach(rows, warp[1], &self.octave.y)?;
        (columns * rows <= width::<S>() as f32).then_some(Cells {
            west,
            south,
            columns,
            rows,
        })
    }

    #[inline(always)]
    fn add_by_hashing<S: Simd, L: Lattice>(&self, simd: S, band: Range<usize>, out: &mut [f32]) {
        let Lines { columns, rows } = self.lines;
        self.add::<S, L>(
            simd,
            band,
            out,
            #[inline(always)]
            |[column, row], cells| {
                let key_x: Words<S> = load(simd, &columns.keys, column);
                [
                    (cells[0] + WHOLE).to_bits() * KEY_STEPS[0] + key_x,
                    (cells[1] + WHOLE).to_bits() * KEY_STEPS[1] + rows.keys[row],
                ]
            },
            #[inline(always)]
            |[key_x, key_y]| L::cell::<S>(&self.octave.gradients, key_x, key_y),
        );
    }

    #[inline(always)]
    fn add_from_table<S: Simd, L: Lattice>(
        &self,
        simd: S,
        cells: Cells,
        band: Range<usize>,
        out: &mut [f32],
    ) {
        let (
            Lines { columns, rows },
            Cells {
                west,
                south,
                columns: across,
                ..
            },
        ) = (self.lines, cells);
        let table = self.vertices::<S, L>(cells, cell_run(simd, 0.0, across));
        // Turned so that a cell's lane is its number, counted from the block's first cell.
        let turn = (lane_numbers(simd) - (west + south * across)).whole();
        let table = [table[0].lookup(simd, turn), table[1].lookup(simd, turn)];
        self.add::<S, L>(
            simd,
            band,
            out,
            #[inline(always)]
            |[column, row], cells| {
                let column = cells[0] + load::<S, Floats<S>>(simd, &columns.lanes, column);
                [(cells[1] + rows.offsets[row]).fma(across, column).to_bits(); 2]
            },
            #[inline(always)]
            |[lane, _]| [table[0].lookup(simd, lane), table[1].lookup(simd, lane)],
        );
    }

    #[inline(always)]
    fn add_in_cell<S: Simd, L: Lattice>(
        &self,
        simd: S,
        cell: Cells,
        band: Range<usize>,
        out: &mut [f32],
    ) {
        let zero = splat(simd, 0.0);
        let vertices = self.vertices::<S, L>(cell, [zero; 2]);
        self.add::<S, L>(
            simd,
            band,
            out,
            #[inline(always)]
            |_, _| [zero.to_bits(); 2],
            #[inline(always)]
            |_| vertices,
        );
    }

    /// The vertices of the cell at each lane's column and row of `cells`.
    #[inline(always)]
    fn vertices<S: Simd, L: Lattice>(
        &self,
        cells: Cells,
        [column, row]: [Floats<S>; 2],
    ) -> [Vertices<S>; 2] {
        let key_x =
            (column + (cells.west + WHOLE)).to_bits() * KEY_STEPS[0] + self.lines.columns.keys[0];
        let key_y =
            (row + (cells.south + WHOLE)).to_bits() * KEY_STEPS[1] + self.lines.rows.keys[0];
        L::cell::<S>(&self.octave.gradients, key_x, key_y)
    }

    /// `name_cells` gets a vector's column and row, and how many whole cells the warp moves it by.
    #[inline(always)]
    fn add<S: Simd, L: Lattice>(
        &self,
        simd: S,
        band: Range<usize>,
        out: &mut [f32],
        name_cells: impl Fn([usize; 2], [Floats<S>; 2]) -> [Words<S>; 2],
        vertices: impl Fn([Words<S>; 2]) -> [Vertices<S>; 2],
    ) {
        let (Lines { columns, rows }, axis_x, axis_y) = (self.lines, self.octave.x, self.octave.y);
        let (first, len) = (band.start * self.stride, band.len() * self.stride);
        let (warp_x, warp_y) = (&self.warp[0][first..][..len], &self.warp[1][first..][..len]);
        let (shift, mask) = (
            self.stride.trailing_zeros(),
            (self.stride - 1) & (MAX_COLUMNS - width::<S>()),
        );
        scattered::add::<S, L>(
            simd,
            self.fold,
            &mut out[first..][..len],
            #[inline(always)]
            |at| {
                let (column, row) = (at & mask, band.start + (at >> shift));
                let [cells_x, x] = axis_x.displace::<S>(
                    load(simd, &columns.fractions, column),
                    load(simd, warp_x, at),
                );
                let [cells_y, y] =
                    axis_y.displace::<S>(splat(simd, rows.fractions[row]), load(simd, warp_y, at));
                Located {
                    fractions: [x, y],
                    cell: name_cells([column, row], [cells_x, cells_y]),
                }
            },
            vertices,
        );
    }
}
