//! Noise on an unwarped grid, where all the rows inside one lattice row share a span.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lattice::{Across, Lattice};
use super::{Fold, Fractal, Octave};
use crate::kernel::axis::KEY_STEPS;
use crate::kernel::canvas::{Canvas, Finish};
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::vector::{LANES, Words, align_stack, load, splat, store, width};

/// The most octaves that a strip gets before the next strip gets any.
const GROUP: usize = 10;

/// What a group of octaves needs to know of each row.
pub struct Rows([OctaveRows; GROUP]);

#[repr(align(64))]
struct OctaveRows {
    keys: [u32; MAX_ROWS + LANES],
    weights: [[f32; MAX_ROWS]; 4],
    /// A bit for each row whose key differs from the next one's.
    changes: [u64; MAX_ROWS / 64 + 1],
}

impl OctaveRows {
    #[inline(always)]
    fn next_change(&self, row: usize) -> usize {
        let later = self.changes[row / 64] >> (row % 64);
        row + 1 + (later.trailing_zeros() as usize).min(63 - row % 64)
    }
}

impl Rows {
    pub const EMPTY: Self = Self(
        [const {
            OctaveRows {
                keys: [0; MAX_ROWS + LANES],
                changes: [0; MAX_ROWS / 64 + 1],
                weights: [[0.0; MAX_ROWS]; 4],
            }
        }; GROUP],
    );
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    rows: &mut Rows,
    [xs, ys]: [&[f64]; 2],
    canvas: Canvas,
) {
    align_stack();
    // Only the widest instruction set has the registers for more than two spans.
    let pairs_octaves = const { L::NARROW_SPAN && width::<S>() == 16 };
    let pairs_columns = const { L::NARROW_SPAN || width::<S>() == 16 };
    let together = 1 + usize::from(pairs_octaves);
    for (group, octaves) in fractal.octaves.chunks(GROUP).enumerate() {
        for (octave, rows) in octaves.iter().zip(&mut rows.0) {
            for at in (0..canvas.height).step_by(width::<S>()) {
                let y = octave.y.place(simd, ys, at);
                store(octave.y.key::<S>(y.cell), &mut rows.keys, at);
                let weights = L::weights::<S>(Across::new(y.fraction));
                for (weight, row) in weights.into_iter().zip(&mut rows.weights).take(L::WEIGHTS) {
                    store(weight, row, at);
                }
            }
        }
        for rows in &mut rows.0[..octaves.len()] {
            rows.changes.fill(0);
            for at in (0..canvas.height).step_by(width::<S>()) {
                let [keys, next]: [Words<S>; 2] =
                    [load(simd, &rows.keys, at), load(simd, &rows.keys, at + 1)];
                rows.changes[at / 64] |= keys.simd_ne(next).to_bitmask() << (at % 64);
            }
        }
        let mut column = 0;
        while column < xs.len() {
            let is_pair = pairs_columns && xs.len() - column >= 2 * width::<S>();
            let mut done = group * GROUP;
            for (octaves, rows) in octaves.chunks(together).zip(rows.0.chunks(together)) {
                let is_last = done + octaves.len() == fractal.octaves.len();
                let pass = Pass {
                    octaves,
                    fold: fractal.fold,
                    is_first: done == 0,
                    finish: canvas.finish.filter(|_| is_last),
                    rows,
                    xs: &xs[column..],
                    height: canvas.height,
                    stride: canvas.stride,
                };
                let out = &mut canvas.values[column..];
                match (octaves.len(), is_pair) {
                    (2, true) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                        pass.strip::<S, L, 2, 2>(simd, out)
                    }
                    (2, false) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                        pass.strip::<S, L, 2, 1>(simd, out)
                    }
                    (_, true) if const { L::NARROW_SPAN || width::<S>() == 16 } => {
                        pass.strip::<S, L, 1, 2>(simd, out)
                    }
                    _ => pass.strip::<S, L, 1, 1>(simd, out),
                }
                done += octaves.len();
            }
            column += (1 + usize::from(is_pair)) * width::<S>();
        }
    }
}

/// Adds some octaves to a strip of columns.
struct Pass<'a> {
    octaves: &'a [Octave],
    fold: Fold,
    /// Whether there is no sum yet to add to.
    is_first: bool,
    finish: Option<Finish>,
    rows: &'a [OctaveRows],
    xs: &'a [f64],
    height: usize,
    stride: usize,
}

impl Pass<'_> {
    /// Adds `K` octaves to `N` vectors of columns.
    #[inline(always)]
    fn strip<S: Simd, L: Lattice, const K: usize, const N: usize>(&self, simd: S, out: &mut [f32]) {
        let (octaves, rows) = (&self.octaves[..K], &self.rows[..K]);
        let mut cursors = [Cursor::<S, L, N>::new(simd, &octaves[0], self.xs, rows[0].keys[0]); K];
        for k in 1..K {
            cursors[k] = Cursor::new(simd, &octaves[k], self.xs, rows[k].keys[0]);
        }
        let mut row = 0;
        while row < self.height {
            let mut end = self.height;
            for k in 0..K {
                cursors[k].move_to(&octaves[k], rows[k].keys[row]);
                end = end.min(rows[k].next_change(row));
            }
            // Each usual case gets a loop with no branch in it.
            match (self.fold, self.is_first, self.finish) {
                (Fold::Fbm, true, None) => {
                    self.run(simd, &cursors, row..end, (Fold::Fbm, true, None), out)
                }
                (Fold::Fbm, false, None) => {
                    self.run(simd, &cursors, row..end, (Fold::Fbm, false, None), out)
                }
                (Fold::Fbm, false, Some(finish)) => self.run(
                    simd,
                    &cursors,
                    row..end,
                    (Fold::Fbm, false, Some(finish)),
                    out,
                ),
                case => self.run(simd, &cursors, row..end, case, out),
            };
            row = end;
        }
    }

    /// Adds to some rows that have the same spans.
    #[inline(always)]
    fn run<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        cursors: &[Cursor<S, L, N>; K],
        rows: Range<usize>,
        (fold, is_first, finish): (Fold, bool, Option<Finish>),
        out: &mut [f32],
    ) {
        let (lines, stride) = (&self.rows[..K], self.stride);
        let Some(last) = out.len().checked_sub(N * width::<S>()) else {
            return;
        };
        let mut at = rows.start * stride;
        for row in rows.start..rows.end.min(MAX_ROWS) {
            let mut weights = [[splat(simd, 0.0); 4]; K];
            for (weights, lines) in weights.iter_mut().zip(lines) {
                for (weight, line) in weights.iter_mut().zip(&lines.weights) {
                    *weight = splat(simd, line[row]);
                }
            }
            assert!(at <= last);
            let out = &mut out[at..][..N * width::<S>()];
            let mut sums = [splat(simd, fold.start()); N];
            for (n, sum) in sums.iter_mut().enumerate() {
                if !is_first {
                    *sum = load(simd, out, n * width::<S>());
                }
                for k in 0..K {
                    *sum = fold.add::<S>(*sum, L::value::<S>(&cursors[k].spans[n], weights[k]));
                }
            }
            for (n, sum) in sums.into_iter().enumerate() {
                store(Finish::of::<S>(finish, sum), out, n * width::<S>());
            }
            at += stride;
        }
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
    fn new(simd: S, octave: &Octave, xs: &[f64], key: u32) -> Self {
        let zero = splat(simd, 0.0);
        let mut columns = [(zero.to_bits(), Across::<S>::new(zero)); N];
        for (n, slot) in columns.iter_mut().enumerate() {
            let x = octave.x.place(simd, xs, n * width::<S>());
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
