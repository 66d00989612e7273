//! Noise on an unwarped grid, where all the rows inside one lattice row share a span.

use fearless_simd::prelude::*;

use super::lattice::{Across, Lattice};
use super::{Fold, Fractal, Octave};
use crate::kernel::axis::KEY_STEPS;
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::vector::{Words, align_stack, load, splat, store, width};

/// The most octaves that are added in one pass over the sums.
const MOST_TOGETHER: usize = 2;

/// What the octaves of a pass need to know of each row.
pub struct Rows([OctaveRows; MOST_TOGETHER]);

#[repr(align(64))]
struct OctaveRows {
    keys: [u32; MAX_ROWS],
    weights: [[f32; MAX_ROWS]; 4],
}

impl Rows {
    pub const EMPTY: Self = Self(
        [const {
            OctaveRows {
                keys: [0; MAX_ROWS],
                weights: [[0.0; MAX_ROWS]; 4],
            }
        }; MOST_TOGETHER],
    );
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    rows: &mut Rows,
    [xs, ys]: [&[f64]; 2],
    out: &mut [f32],
) {
    align_stack();
    let height = out.len() / xs.len();
    // Only the widest instruction set has the registers for more than two spans.
    let roomy = const { L::NARROW_SPAN && width::<S>() == 16 };
    for (number, octaves) in fractal
        .octaves
        .chunks(if roomy { MOST_TOGETHER } else { 1 })
        .enumerate()
    {
        for (octave, rows) in octaves.iter().zip(&mut rows.0) {
            for at in (0..height).step_by(width::<S>()) {
                let y = octave.y.place(simd, ys, at);
                store(octave.y.key::<S>(y.cell), &mut rows.keys, at);
                let weights = L::weights::<S>(Across::new(y.fraction));
                for (weight, row) in weights.into_iter().zip(&mut rows.weights).take(L::WEIGHTS) {
                    store(weight, row, at);
                }
            }
        }
        let pass = Pass {
            octaves,
            fold: fractal.fold,
            is_first: number == 0,
            rows,
            xs,
            height,
        };
        let mut column = 0;
        while column < xs.len() {
            column += match (octaves.len(), (xs.len() - column) / width::<S>()) {
                (2, 2..) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                    pass.strip::<S, L, 2, 2>(simd, column, out)
                }
                (2, _) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                    pass.strip::<S, L, 2, 1>(simd, column, out)
                }
                (_, 2..) if const { L::NARROW_SPAN || width::<S>() == 16 } => {
                    pass.strip::<S, L, 1, 2>(simd, column, out)
                }
                _ => pass.strip::<S, L, 1, 1>(simd, column, out),
            };
        }
    }
}

/// Adds some octaves to a block, a strip of columns at a time.
struct Pass<'a> {
    octaves: &'a [Octave],
    fold: Fold,
    /// Whether there is no sum yet to add to.
    is_first: bool,
    rows: &'a Rows,
    xs: &'a [f64],
    height: usize,
}

impl Pass<'_> {
    /// Adds `K` octaves to `N` vectors of columns. Returns how many columns that is.
    #[inline(always)]
    fn strip<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        column: usize,
        out: &mut [f32],
    ) -> usize {
        let mut cursors = [Cursor::<S, L, N>::new(
            simd,
            &self.octaves[0],
            self.xs,
            column,
            self.rows.0[0].keys[0],
        ); K];
        for (k, cursor) in cursors.iter_mut().enumerate().skip(1) {
            *cursor = Cursor::new(
                simd,
                &self.octaves[k],
                self.xs,
                column,
                self.rows.0[k].keys[0],
            );
        }
        let (out, mut row) = (&mut out[column..], 0);
        while row < self.height {
            for (k, cursor) in cursors.iter_mut().enumerate() {
                cursor.move_to(&self.octaves[k], self.rows.0[k].keys[row]);
            }
            // Each case gets a loop with no branch in it.
            row = match (self.fold, self.is_first) {
                (Fold::Fbm, true) => self.run(simd, &cursors, row, (Fold::Fbm, true), out),
                (Fold::Fbm, false) => self.run(simd, &cursors, row, (Fold::Fbm, false), out),
                case => self.run(simd, &cursors, row, case, out),
            };
        }
        N * width::<S>()
    }

    /// Adds to `row` and those after it that have the same spans. Returns the next row.
    #[inline(always)]
    fn run<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        cursors: &[Cursor<S, L, N>; K],
        mut row: usize,
        (fold, is_first): (Fold, bool),
        out: &mut [f32],
    ) -> usize {
        let (rows, height, stride) = (&self.rows.0, self.height.min(MAX_ROWS), self.xs.len());
        let mut at = row * stride;
        while row < height
            && rows[0].keys[row] == cursors[0].key
            && rows[K - 1].keys[row] == cursors[K - 1].key
        {
            let out = &mut out[at..at + N * width::<S>()];
            for n in 0..N {
                let mut sum = if is_first {
                    splat(simd, fold.start())
                } else {
                    load(simd, out, n * width::<S>())
                };
                for k in 0..K {
                    let [a, b, c, d] = &rows[k].weights;
                    let weights = [
                        splat(simd, a[row]),
                        splat(simd, b[row]),
                        splat(simd, c[row]),
                        splat(simd, d[row]),
                    ];
                    sum = fold.add::<S>(sum, L::value::<S>(&cursors[k].spans[n], weights));
                }
                store(sum, out, n * width::<S>());
            }
            (row, at) = (row + 1, at + stride);
        }
        row
    }
}

/// One octave's spans for `N` vectors of columns, on one lattice row.
#[derive(Clone, Copy)]
struct Cursor<S: Simd, L: Lattice, const N: usize> {
    columns: [(Words<S>, Across<S>); N],
    /// The lattice row.
    key: u32,
    spans: [L::Span<S>; N],
    /// Kept, because the next lattice row usually starts with these.
    north: [L::Edge<S>; N],
}

impl<S: Simd, L: Lattice, const N: usize> Cursor<S, L, N> {
    /// A cursor that is ready to move to the lattice row `key`.
    #[inline(always)]
    fn new(simd: S, octave: &Octave, xs: &[f64], column: usize, key: u32) -> Self {
        let zero = splat(simd, 0.0);
        let mut columns = [(zero.to_bits(), Across::<S>::new(zero)); N];
        for (n, slot) in columns.iter_mut().enumerate() {
            let x = octave.x.place(simd, xs, column + n * width::<S>());
            *slot = (octave.x.key::<S>(x.cell), Across::new(x.fraction));
        }
        let north = Self::edges(octave, &columns, key);
        Self {
            columns,
            key: key.wrapping_sub(KEY_STEPS[1]),
            spans: [L::span::<S>(north[0], north[0]); N],
            north,
        }
    }

    #[inline(always)]
    fn move_to(&mut self, octave: &Octave, key: u32) {
        if key == self.key {
            return;
        }
        let is_next = key == self.key.wrapping_add(KEY_STEPS[1]);
        let south = if is_next {
            self.north
        } else {
            Self::edges(octave, &self.columns, key)
        };
        self.north = Self::edges(octave, &self.columns, key.wrapping_add(KEY_STEPS[1]));
        for (n, span) in self.spans.iter_mut().enumerate() {
            *span = L::span::<S>(south[n], self.north[n]);
        }
        self.key = key;
    }

    #[inline(always)]
    fn edges(octave: &Octave, columns: &[(Words<S>, Across<S>); N], key_y: u32) -> [L::Edge<S>; N] {
        let (table, key_y) = (
            &octave.gradients,
            Words::<S>::splat(columns[0].0.token(), key_y),
        );
        let mut edges = [L::edge(L::vertices(table, columns[0].0, key_y), columns[0].1); N];
        for n in 1..N {
            edges[n] = L::edge(L::vertices(table, columns[n].0, key_y), columns[n].1);
        }
        edges
    }
}
