//! Noise at samples that each have their own cell.

use fearless_simd::prelude::*;

use super::lattice::{Across, Lattice, Vertices};
use super::{Fold, Fractal, Octave};
use crate::kernel::positions::Warp;
use crate::kernel::vector::{Floats, Words, align_stack, load, store, vectors, width};

/// Where a vector of samples lies in one octave's lattice.
#[derive(Clone, Copy)]
pub struct Located<S: Simd> {
    pub fractions: [Floats<S>; 2],
    /// Hash keys, or a lane of a table.
    pub cell: [Words<S>; 2],
}

/// The samples that are located before any of them is hashed, where that is a step apart.
const BATCH: usize = 256;

/// A batch of [`Located`] samples.
#[repr(C, align(64))]
pub struct Places {
    fractions: [[f32; BATCH]; 2],
    cells: [[u32; BATCH]; 2],
}

impl Places {
    pub const EMPTY: Self = Self {
        fractions: [[0.0; BATCH]; 2],
        cells: [[0; BATCH]; 2],
    };
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    places: &mut Places,
    positions: [&[f64]; 2],
    warp: Warp,
    out: &mut [f32],
) {
    align_stack();
    fractal.fold.begin(simd, out);
    for octave in &fractal.octaves {
        match warp {
            None if const { width::<S>() >= 8 } => {
                add_at_points::<S, L>(simd, octave, fractal.fold, places, positions, None, out)
            }
            _ => add_at_points::<S, L>(simd, octave, fractal.fold, places, positions, warp, out),
        }
    }
}

#[inline(always)]
fn add_at_points<S: Simd, L: Lattice>(
    simd: S,
    octave: &Octave,
    fold: Fold,
    places: &mut Places,
    [xs, ys]: [&[f64]; 2],
    warp: Warp,
    out: &mut [f32],
) {
    let (xs, ys, axis_x, axis_y) = (&xs[..out.len()], &ys[..out.len()], octave.x, octave.y);
    let locate = inlined(
        #[inline(always)]
        |at| {
            let (mut x, mut y) = (axis_x.place(simd, xs, at), axis_y.place(simd, ys, at));
            if let Some([warp_x, warp_y]) = warp {
                x = axis_x.warped(x, load(simd, warp_x, at));
                y = axis_y.warped(y, load(simd, warp_y, at));
            }
            Located::<S> {
                fractions: [x.fraction, y.fraction],
                cell: [axis_x.key::<S>(x.cell), axis_y.key::<S>(y.cell)],
            }
        },
    );
    let vertices = inlined(
        #[inline(always)]
        |[key_x, key_y]: [Words<S>; 2]| L::cell::<S>(&octave.gradients, key_x, key_y),
    );
    if const { width::<S>() != 8 } {
        return add::<S, L>(simd, fold, out, locate, vertices);
    }
    // AVX2 has too few registers for the whole formula in one loop.
    for (batch, out) in out.chunks_mut(BATCH).enumerate() {
        let Places { fractions, cells } = places;
        for at in vectors::<S>(out.len()) {
            let located = locate(batch * BATCH + at);
            for axis in 0..2 {
                store(located.fractions[axis], &mut fractions[axis], at);
                store(located.cell[axis], &mut cells[axis], at);
            }
        }
        add::<S, L>(
            simd,
            fold,
            out,
            #[inline(always)]
            |at| Located {
                fractions: [load(simd, &fractions[0], at), load(simd, &fractions[1], at)],
                cell: [load(simd, &cells[0], at), load(simd, &cells[1], at)],
            },
            vertices,
        );
    }
}

/// A closure can be marked `#[inline]` only as an argument.
#[inline(always)]
fn inlined<A, R, F: Fn(A) -> R>(closure: F) -> F {
    closure
}

/// Adds an octave, given a way to locate the samples from an index on, and to find their vertices.
#[inline(always)]
pub fn add<S: Simd, L: Lattice>(
    simd: S,
    fold: Fold,
    out: &mut [f32],
    locate: impl Fn(usize) -> Located<S>,
    vertices: impl Fn([Words<S>; 2]) -> [Vertices<S>; 2],
) {
    match fold {
        // The usual case gets a loop with no branch in it, where that is a cost worth the code.
        Fold::Fbm if const { width::<S>() >= 8 } => {
            pipeline::<S, L>(simd, Fold::Fbm, out, locate, vertices)
        }
        fold => pipeline::<S, L>(simd, fold, out, locate, vertices),
    }
}

/// The whole formula is a chain of dependent steps longer than a CPU can look ahead, so each turn of
/// the loop advances three vectors by a third each.
#[inline(always)]
fn pipeline<S: Simd, L: Lattice>(
    simd: S,
    fold: Fold,
    out: &mut [f32],
    locate: impl Fn(usize) -> Located<S>,
    vertices: impl Fn([Words<S>; 2]) -> [Vertices<S>; 2],
) {
    let Some(last) = out.len().checked_sub(width::<S>()) else {
        return;
    };
    let first = locate(0);
    let mut ready = (
        vertices(first.cell),
        [
            Across::<S>::new(first.fractions[0]),
            Across::new(first.fractions[1]),
        ],
    );
    let mut next = locate(width::<S>().min(last));
    for at in vectors::<S>(out.len()) {
        let (cell, [x, y]) = ready;
        let after = locate((at + 2 * width::<S>()).min(last));
        ready = (
            vertices(next.cell),
            [
                Across::new(next.fractions[0]),
                Across::new(next.fractions[1]),
            ],
        );
        next = after;
        let sum = fold.add::<S, L>(load(simd, out, at), &L::span_at(cell, x), L::weights(y));
        store(sum, out, at);
    }
}
