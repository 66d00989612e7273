//! Noise on an unwarped grid, where all the rows inside one lattice row share a span.

use std::ops::Range;

use fearless_simd::prelude::*;

use super::lattice::{Across, Lattice};
use super::{Fold, Fractal, Octave};
use crate::kernel::axis::KEY_STEPS;
use crate::kernel::canvas::{Canvas, Finish};
use crate::kernel::positions::MAX_ROWS;
use crate::kernel::vector::{LANES, Words, align_stack, load, splat, store, width};

/// Kept between calls, because clearing it for each would cost as much as an octave.
#[repr(C, align(64))]
pub struct Scratch {
    /// A strip of columns, between one pass and the next.
    sums: [f32; 2 * LANES * MAX_ROWS],
    rows: Vec<Rows>,
}

impl Scratch {
    pub const EMPTY: Self = Self {
        sums: [0.0; 2 * LANES * MAX_ROWS],
        rows: Vec::new(),
    };
}

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    Scratch { sums, rows }: &mut Scratch,
    [xs, ys]: [&[f64]; 2],
    canvas: Canvas,
) {
    align_stack();
    let octaves = &fractal.octaves[..];
    rows.resize_with(rows.len().max(octaves.len()), || Rows::EMPTY);
    for (octave, rows) in octaves.iter().zip(&mut *rows) {
        rows.place::<S, L>(simd, octave, ys, canvas.height);
    }
    // Only the widest instruction set has the registers for more than two spans.
    let together = 1 + usize::from(const { L::NARROW_SPAN && width::<S>() == 16 });
    let mut column = 0;
    while column < xs.len() {
        let is_pair =
            const { L::NARROW_SPAN || width::<S>() == 16 } && xs.len() - column >= 2 * width::<S>();
        for first in (0..octaves.len()).step_by(together) {
            let pass = Pass {
                octaves: &octaves[first..],
                rows: &rows[first..],
                xs: &xs[column..],
                height: canvas.height,
                stride: canvas.stride,
                case: Case {
                    fold: fractal.fold,
                    is_first: first == 0,
                    is_last: first + together >= octaves.len(),
                    finish: canvas.finish,
                },
            };
            let out = &mut canvas.values[column..];
            match (octaves.len() - first, is_pair) {
                (2.., true) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                    pass.strip::<S, L, 2, 2>(simd, sums, out)
                }
                (2.., false) if const { L::NARROW_SPAN && width::<S>() == 16 } => {
                    pass.strip::<S, L, 2, 1>(simd, sums, out)
                }
                (_, true) if const { L::NARROW_SPAN || width::<S>() == 16 } => {
                    pass.strip::<S, L, 1, 2>(simd, sums, out)
                }
                _ => pass.strip::<S, L, 1, 1>(simd, sums, out),
            }
        }
        column += (1 + usize::from(is_pair)) * width::<S>();
    }
}

/// What an octave needs to know of each row.
#[repr(C, align(64))]
struct Rows {
    keys: [u32; MAX_ROWS + LANES],
    weights: [[f32; MAX_ROWS]; 4],
    /// A bit for each row whose key differs from the next one's.
    changes: [u64; MAX_ROWS.div_ceil(64)],
}

impl Rows {
    const EMPTY: Self = Self {
        keys: [0; MAX_ROWS + LANES],
        weights: [[0.0; MAX_ROWS]; 4],
        changes: [0; MAX_ROWS.div_ceil(64)],
    };

    #[inline(always)]
    fn place<S: Simd, L: Lattice>(&mut self, simd: S, octave: &Octave, ys: &[f64], height: usize) {
        for at in (0..height).step_by(width::<S>()) {
            let y = octave.y.place(simd, ys, at);
            store(octave.y.key::<S>(y.cell), &mut self.keys, at);
            let weights = L::weights::<S>(Across::new(y.fraction));
            for (weight, row) in weights.into_iter().zip(&mut self.weights).take(L::WEIGHTS) {
                store(weight, row, at);
            }
        }
        self.changes.fill(0);
        for at in (0..height).step_by(width::<S>()) {
            let keys: Words<S> = load(simd, &self.keys, at);
            let changes = keys.simd_ne(load::<S, Words<S>>(simd, &self.keys, at + 1));
            self.changes[at / 64] |= changes.to_bitmask() << (at % 64);
        }
    }

    /// A row after `row`, before which all have its key.
    #[inline(always)]
    fn end_of_run(&self, row: usize) -> usize {
        let later = self.changes[row / 64] >> (row % 64);
        row + 1 + (later.trailing_zeros() as usize).min(63 - row % 64)
    }
}

/// Adds the first of some octaves to a strip of the first of some columns.
struct Pass<'a> {
    octaves: &'a [Octave],
    rows: &'a [Rows],
    xs: &'a [f64],
    height: usize,
    stride: usize,
    case: Case,
}

#[derive(Clone, Copy)]
struct Case {
    fold: Fold,
    /// Whether there is no sum yet to add to.
    is_first: bool,
    /// Whether the sum is then finished, and written out.
    is_last: bool,
    finish: Option<Finish>,
}

impl Pass<'_> {
    /// Adds `K` octaves to `N` vectors of columns.
    #[inline(always)]
    fn strip<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        sums: &mut [f32; 2 * LANES * MAX_ROWS],
        out: &mut [f32],
    ) {
        let fbm = |is_first, is_last, finish| Case {
            fold: Fold::Fbm,
            is_first,
            is_last,
            finish,
        };
        // Each usual case gets loops with no branch in them.
        match self.case {
            Case {
                fold: Fold::Fbm,
                is_first,
                is_last,
                finish,
            } if const { width::<S>() >= 8 } && !(is_first && is_last) => {
                match (is_first, is_last, finish) {
                    (true, ..) => self.add::<S, L, K, N>(simd, fbm(true, false, None), sums, out),
                    (_, false, _) => {
                        self.add::<S, L, K, N>(simd, fbm(false, false, None), sums, out)
                    }
                    (.., None) => self.add::<S, L, K, N>(simd, fbm(false, true, None), sums, out),
                    (.., finish) => {
                        self.add::<S, L, K, N>(simd, fbm(false, true, finish), sums, out)
                    }
                }
            }
            case => self.add::<S, L, K, N>(simd, case, sums, out),
        }
    }

    #[inline(always)]
    fn add<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        case: Case,
        sums: &mut [f32; 2 * LANES * MAX_ROWS],
        out: &mut [f32],
    ) {
        let (octaves, rows) = (&self.octaves[..K], &self.rows[..K]);
        let mut cursors = [Cursor::<S, L, N>::new(simd, &octaves[0], self.xs, rows[0].keys[0]); K];
        for k in 1..K {
            cursors[k] = Cursor::new(simd, &octaves[k], self.xs, rows[k].keys[0]);
        }
        let mut spans = [[L::span::<S>(cursors[0].north[0], cursors[0].north[0]); N]; K];
        let mut row = 0;
        while row < self.height {
            let mut end = self.height;
            for k in 0..K {
                cursors[k].move_to(&octaves[k], rows[k].keys[row], &mut spans[k]);
                end = end.min(rows[k].end_of_run(row));
            }
            // Keeps the cursors in memory, which leaves the registers to the spans.
            std::hint::black_box(&mut cursors);
            self.run::<S, L, K, N>(simd, spans, row..end, case, sums, out);
            row = end;
        }
    }

    /// Adds to some rows that have the same spans.
    #[inline(always)]
    fn run<S: Simd, L: Lattice, const K: usize, const N: usize>(
        &self,
        simd: S,
        spans: [[L::Span<S>; N]; K],
        run: Range<usize>,
        case: Case,
        sums: &mut [f32; 2 * LANES * MAX_ROWS],
        out: &mut [f32],
    ) {
        let len = N * width::<S>();
        // One comparison with this stands for all of a row's bounds checks.
        let last = out.len().checked_sub(len).expect("a row is in the canvas");
        for row in run.start..run.end.min(MAX_ROWS) {
            let mut weights = [[splat(simd, 0.0); 4]; K];
            for (weights, rows) in weights.iter_mut().zip(&self.rows[..K]) {
                for (weight, rows) in weights.iter_mut().zip(&rows.weights) {
                    *weight = splat(simd, rows[row]);
                }
            }
            let sums = &mut sums[row * len..row * len + len];
            let mut values = [splat(simd, case.fold.start()); N];
            for (n, sum) in values.iter_mut().enumerate() {
                if !case.is_first {
                    *sum = load(simd, sums, n * width::<S>());
                }
                for (spans, weights) in spans.iter().zip(weights) {
                    *sum = case.fold.add::<S, L>(*sum, &spans[n], weights);
                }
            }
            let (to, finish) = match case.is_last {
                true => {
                    let at = row * self.stride;
                    assert!(at <= last);
                    (&mut out[at..at + len], case.finish)
                }
                false => (sums, None),
            };
            for (n, sum) in values.into_iter().enumerate() {
                store(Finish::of::<S>(finish, sum), to, n * width::<S>());
            }
        }
    }
}

/// Where `N` vectors of columns are in one octave's lattice.
#[derive(Clone, Copy)]
struct Cursor<S: Simd, L: Lattice, const N: usize> {
    columns: [(Words<S>, Across<S>); N],
    /// The lattice row.
    key: u32,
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
            north,
        }
    }

    /// Writes the spans of the lattice row `key`, unless the cursor is already there.
    #[inline(always)]
    fn move_to(&mut self, octave: &Octave, key: u32, spans: &mut [L::Span<S>; N]) {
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
        for (n, span) in spans.iter_mut().enumerate() {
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
