//! Noise on an unwarped grid, where all the rows inside one lattice row share a span.

use fearless_simd::prelude::*;

use super::lattice::{Across, Lattice};
use super::{Fold, Octave};
use crate::kernel::axis::KEY_STEPS;
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::vector::{Floats, Words, load, splat, store, width};

/// What one octave needs to know of each row.
#[repr(align(64))]
struct Rows {
    keys: [u32; MAX_ROWS],
    weights: [[f32; MAX_ROWS]; 4],
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    octaves: &[Octave],
    fold: Fold,
    xs: &[f64],
    ys: &[f64],
    out: &mut [f32],
) {
    let mut rows = Rows {
        keys: [0; MAX_ROWS],
        weights: [[0.0; MAX_ROWS]; 4],
    };
    let height = out.len() / xs.len();
    for at in (0..out.len()).step_by(width::<S>()) {
        store(splat(simd, fold.start()), out, at);
    }
    for octave in octaves {
        for at in (0..height).step_by(width::<S>()) {
            let y = octave.y.place(simd, ys, at);
            store(octave.y.key::<S>(y.cell), &mut rows.keys, at);
            let weights = L::weights::<S>(y.fraction);
            for (weight, row) in weights.into_iter().zip(&mut rows.weights).take(L::WEIGHTS) {
                store(weight, row, at);
            }
        }
        let strip = Strip {
            octave,
            fold,
            rows: &rows,
            xs,
            height,
        };
        let mut column = 0;
        while column < xs.len() {
            let left = (xs.len() - column) / width::<S>();
            column += match left {
                4.. if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                    strip.add::<S, L, 4>(simd, column, out)
                }
                2.. if const { L::NARROW_SPAN || width::<S>() == 16 } => {
                    strip.add::<S, L, 2>(simd, column, out)
                }
                _ => strip.add::<S, L, 1>(simd, column, out),
            };
        }
    }
}

/// One octave over a few vectors of columns, whose spans stay in registers.
struct Strip<'a> {
    octave: &'a Octave,
    fold: Fold,
    rows: &'a Rows,
    xs: &'a [f64],
    height: usize,
}

impl Strip<'_> {
    /// Adds the octave to `N` vectors of columns. Returns how many columns that is.
    #[inline(always)]
    fn add<S: Simd, L: Lattice, const N: usize>(
        &self,
        simd: S,
        column: usize,
        out: &mut [f32],
    ) -> usize {
        let Self {
            octave, rows, xs, ..
        } = *self;
        let zero = splat(simd, 0.0);
        let mut columns = [(zero.to_bits(), Across::<S>::new(zero)); N];
        for (n, slot) in columns.iter_mut().enumerate() {
            let x = octave.x.place(simd, xs, column + n * width::<S>());
            *slot = (octave.x.key::<S>(x.cell), Across::new(x.fraction));
        }

        let height = self.height.min(MAX_ROWS);
        let (mut row, mut at) = (0, column);
        let mut north = self.edges::<S, L, N>(simd, &columns, rows.keys[0]);
        let mut north_key = rows.keys[0];
        while row < height {
            let key = rows.keys[row];
            let south = match key == north_key {
                true => north,
                false => self.edges::<S, L, N>(simd, &columns, key),
            };
            north_key = key.wrapping_add(KEY_STEPS[1]);
            north = self.edges::<S, L, N>(simd, &columns, north_key);
            let mut spans = [L::span::<S>(south[0], north[0]); N];
            for n in 1..N {
                spans[n] = L::span::<S>(south[n], north[n]);
            }
            while row < height && rows.keys[row] == key {
                let weights = [
                    splat(simd, rows.weights[0][row]),
                    splat(simd, rows.weights[1][row]),
                    splat(simd, rows.weights[2][row]),
                    splat(simd, rows.weights[3][row]),
                ];
                let sums = &mut out[at..at + N * width::<S>()];
                for (n, span) in spans.iter().enumerate() {
                    let sum: Floats<S> = load(simd, sums, n * width::<S>());
                    let sum = self.fold.add::<S>(sum, L::value::<S>(span, weights));
                    store(sum, sums, n * width::<S>());
                }
                (row, at) = (row + 1, at + xs.len());
            }
        }
        N * width::<S>()
    }

    #[inline(always)]
    fn edges<S: Simd, L: Lattice, const N: usize>(
        &self,
        simd: S,
        columns: &[(Words<S>, Across<S>); N],
        key_y: u32,
    ) -> [L::Edge<S>; N] {
        let (table, key_y) = (&self.octave.gradients, Words::<S>::splat(simd, key_y));
        let mut edges = [L::edge(L::vertices(table, columns[0].0, key_y), columns[0].1); N];
        for n in 1..N {
            edges[n] = L::edge(L::vertices(table, columns[n].0, key_y), columns[n].1);
        }
        edges
    }
}
