//! An expression sampled on a lattice, under a cubic B-spline.

use std::cell::RefCell;
use std::ops::Range;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::expr::bounds::Bounds;
use crate::expr::cost::Cost;
use crate::expr::program::Program;
use crate::interrupt;
use crate::kernel::b_spline::{self, Taps};
use crate::kernel::positions::Positions;

/// A block of this many samples is taken to be one of several in a tile.
const LARGE_BLOCK: usize = 2048;
/// A patch for such a block reaches this many samples north-east of the block's corner.
const AHEAD: usize = 272;
/// A larger patch than this is not worth making ahead or keeping.
const MAX_KEPT_VALUES: usize = 128 * 128;
const KEPT_PATCHES: usize = 16;

thread_local! {
    /// A small lattice costs mostly its start-up, so a tile's blocks share one. Newest last.
    static KEPT: RefCell<Vec<Rc<Patch>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Debug)]
pub struct Coarse {
    pub inner: Program,
    /// Metres between lattice lines.
    step: f64,
    pub bounds: Bounds,
    /// Nanoseconds for one value of the lattice.
    value_cost: f64,
    /// Unique in the process.
    id: u64,
}

/// The inner expression on a rectangle of the lattice.
struct Patch {
    owner: u64,
    lines: [Range<i64>; 2],
    values: Vec<f32>,
}

impl Coarse {
    pub fn new(inner: Program, step: f64, bounds: Bounds) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            value_cost: inner.work.grid(step),
            inner,
            step,
            bounds,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
        }
    }

    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        match positions {
            Positions::Grid { x, y } => self.grid(
                [x, &y[..out.len() / x.len()]].map(|axis| b_spline::taps(axis, self.step)),
                out,
            ),
            Positions::Points { x, y } => {
                self.points([x, y].map(|axis| b_spline::taps(axis, self.step)), out)
            }
        }
    }

    pub fn cost(&self) -> Cost {
        Cost {
            grid: 0.3,
            point: 50.0 + self.inner.work.dense.point * 16.0,
        }
    }

    /// A sample's share of the lattice, which is at most sixteen values.
    pub fn unshared_cost(&self, step: f64) -> f64 {
        (step / self.step).powi(2).min(16.0) * self.value_cost
    }

    fn grid(&self, [mut columns, mut rows]: [Vec<Taps>; 2], out: &mut [f32]) {
        let needed = [&columns, &rows].map(|taps| lines(taps));
        if count(&needed[0]) > 4 * columns.len() || count(&needed[1]) > 4 * rows.len() {
            let (xs, ys) = (self.own_lines(&mut columns), self.own_lines(&mut rows));
            return b_spline::grid(&self.evaluate(&xs, &ys), xs.len(), [&columns, &rows], out);
        }
        let ahead = [0, 1].map(|axis| {
            let lines = (count(&needed[axis]) - 3) * AHEAD / [columns.len(), rows.len()][axis];
            needed[axis].start..needed[axis].end.max(needed[axis].start + lines as i64 + 4)
        });
        let worth_it =
            out.len() >= LARGE_BLOCK && count(&ahead[0]) * count(&ahead[1]) <= MAX_KEPT_VALUES;
        let patch = self.patch(&needed, if worth_it { &ahead } else { &needed });
        let width = count(&patch.lines[0]);
        let lattice = &patch.values[(needed[1].start - patch.lines[1].start) as usize * width..]
            [..count(&needed[1]) * width];
        columns
            .iter_mut()
            .for_each(|taps| taps.first -= patch.lines[0].start);
        rows.iter_mut()
            .for_each(|taps| taps.first -= needed[1].start);
        b_spline::grid(lattice, width, [&columns, &rows], out);
    }

    fn points(&self, [columns, rows]: [Vec<Taps>; 2], out: &mut [f32]) {
        let needed = [&columns, &rows].map(|taps| lines(taps));
        let taps = columns.iter().copied().zip(rows.iter().copied());
        if count(&needed[0]).max(16).saturating_mul(count(&needed[1])) <= 16 * out.len() {
            let patch = self.patch(&needed, &needed);
            let width = count(&patch.lines[0]);
            for (out, (x, y)) in out.iter_mut().zip(taps) {
                let first = (y.first - patch.lines[1].start) as usize * width
                    + (x.first - patch.lines[0].start) as usize;
                *out = b_spline::point(&patch.values[first..], width, x, y);
            }
            return;
        }
        let [mut xs, mut ys] = [(); 2].map(|()| vec![[[0.0; 4]; 4]; out.len()]);
        for ((xs, ys), (x, y)) in xs.iter_mut().zip(&mut ys).zip(taps.clone()) {
            (*xs, *ys) = ([self.around(x); 4], self.around(y).map(|y| [y; 4]));
        }
        let mut values = vec![0.0; 16 * out.len()];
        self.inner.points(
            xs.as_flattened().as_flattened(),
            ys.as_flattened().as_flattened(),
            &mut [&mut values],
        );
        for ((out, (x, y)), values) in out.iter_mut().zip(taps).zip(values.chunks_exact(16)) {
            *out = b_spline::point(values, 4, x, y);
        }
    }

    /// A kept patch that has the `needed` lines, or else a new one of `lines`.
    fn patch(&self, needed: &[Range<i64>; 2], lines: &[Range<i64>; 2]) -> Rc<Patch> {
        let has = |patch: &&Rc<Patch>| {
            let covers = |(own, needed): (&Range<i64>, &Range<i64>)| {
                own.start <= needed.start && needed.end <= own.end
            };
            patch.owner == self.id && patch.lines.iter().zip(needed).all(covers)
        };
        if let Some(patch) = KEPT.with_borrow(|kept| kept.iter().find(has).cloned()) {
            return patch;
        }
        let [xs, ys] = lines.clone().map(|lines| {
            lines
                .map(|line| line as f64 * self.step)
                .collect::<Vec<_>>()
        });
        let patch = Rc::new(Patch {
            owner: self.id,
            lines: lines.clone(),
            values: self.evaluate(&xs, &ys),
        });
        if patch.values.len() <= MAX_KEPT_VALUES && !interrupt::is_requested() {
            KEPT.with_borrow_mut(|kept| {
                kept.retain(|old| old.owner != self.id);
                kept.drain(..kept.len().saturating_sub(KEPT_PATCHES - 1));
                kept.push(patch.clone());
            });
        }
        patch
    }

    /// Four lines for each of some taps that are too far apart to share any. Renumbers the taps.
    fn own_lines(&self, taps: &mut [Taps]) -> Vec<f64> {
        let lines = taps.iter().flat_map(|&taps| self.around(taps)).collect();
        (0..)
            .zip(taps)
            .for_each(|(number, taps)| taps.first = 4 * number);
        lines
    }

    fn around(&self, taps: Taps) -> [f64; 4] {
        [0, 1, 2, 3].map(|n| (taps.first + n) as f64 * self.step)
    }

    fn evaluate(&self, xs: &[f64], ys: &[f64]) -> Vec<f32> {
        let mut values = vec![0.0; xs.len() * ys.len()];
        self.inner.grid(xs, ys, &mut [&mut values]);
        values
    }
}

/// From the first line that any taps name to the last.
fn lines(taps: &[Taps]) -> Range<i64> {
    let firsts = taps.iter().map(|taps| taps.first);
    firsts.clone().min().unwrap_or(0)..firsts.max().unwrap_or(0) + 4
}

fn count(lines: &Range<i64>) -> usize {
    (lines.end - lines.start) as usize
}
