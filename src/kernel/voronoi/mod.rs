//! Distances to the nearest of a set of sites, one in each cell of a square lattice.
//!
//! Sites stand on multiples of 2^-12 of a cell and samples on multiples of 2^-20, so the offset
//! between the two is exact whichever cell it is measured from. Any way of finding the sites that
//! matter therefore gives the same bits. Ties go to the site whose cell comes first, row by row.

mod measure;
mod search;
mod shortlist;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use self::shortlist::Shortlist;
use super::axis::{Axis, Place, vertex_hash};
use super::hash::Seed;
use super::positions::{MAX_COLUMNS, MAX_ROWS, Positions, Warp};
use super::simd::level;
use super::vector::{Exact, Floats, Words, load, signed, splat, store, width};

/// Sites stand on whole multiples of one over this, in cells.
pub const SITE_STEPS: f64 = 4096.0;

/// Samples that share a shortlist when they are not on a plain grid.
const RUN: usize = 256;
/// Vectors of samples that walk a shortlist together.
const GROUP: usize = 4;

/// One output of one Voronoi diagram.
#[derive(Debug)]
pub struct Voronoi {
    x: Axis,
    y: Axis,
    output: Output,
    metric: Metric,
    jitter: f32,
}

/// What makes a [`Voronoi`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// Metres across a lattice cell.
    pub wavelength: f64,
    /// What to measure.
    pub output: Output,
    /// How to measure it.
    pub metric: Metric,
    /// How much of its cell a site may stand in, from 0 to 1.
    pub jitter: f32,
    /// The world's seed with the call's.
    pub seed: Seed,
    /// The largest x and y that will be sampled.
    pub reach: [f64; 2],
}

/// What a sample measures. Lengths are in cells.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Output {
    /// The distance to the nearest site.
    F1,
    /// The distance to the second nearest.
    F2,
    /// `F2 - F1`.
    Gap,
    /// The distance to the nearest border; half of `Gap` under a metric that is not Euclidean.
    Edge,
    /// A number in [0, 1) that belongs to the nearest site.
    Id,
    /// How far east the nearest site is.
    OffsetX,
    /// How far north the nearest site is.
    OffsetY,
}

/// How distance is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Metric {
    /// `sqrt(dx^2 + dy^2)`.
    Euclidean,
    /// `|dx| + |dy|`.
    Manhattan,
    /// `max(|dx|, |dy|)`.
    Chebyshev,
}

impl Voronoi {
    /// Derives the lattice's keys.
    pub fn new(settings: &Settings) -> Self {
        let [x, y] = [0, 1].map(|axis| {
            let key = settings.seed.with(axis as u64).0 as u32;
            Axis::new(
                axis,
                1.0 / settings.wavelength,
                0.0,
                key,
                settings.reach[axis],
            )
        });
        Self {
            x,
            y,
            output: settings.output,
            metric: settings.metric,
            jitter: settings.jitter,
        }
    }

    /// The least and greatest result.
    pub fn bounds(&self) -> [f32; 2] {
        let [first, second] = self.metric.farthest();
        match self.output {
            Output::F1 => [0.0, first],
            Output::F2 | Output::Gap => [0.0, second],
            Output::Edge => [0.0, first],
            Output::Id => [0.0, 1.0],
            Output::OffsetX | Output::OffsetY => [-first, first],
        }
    }

    /// Writes the output at each position.
    pub fn sample(&self, positions: Positions, warp: Warp, out: &mut [f32]) {
        match (positions, warp) {
            (Positions::Grid { x, y }, None) => {
                dispatch!(level(), simd => self.grid(simd, x, y, out))
            }
            _ => dispatch!(level(), simd => self.runs(simd, positions, warp, out)),
        }
    }

    /// Where in a cell its site stands, and the site's hash.
    #[inline(always)]
    fn site<S: Simd>(&self, keys: [Words<S>; 2]) -> ([Floats<S>; 2], Words<S>) {
        // Sums from 2048 to 4096 round to the steps that sites stand on.
        const ROUND: f32 = 2048.0;
        let hash = vertex_hash::<S>(keys[0], keys[1]);
        let hash = hash ^ (hash >> 16);
        let scale = self.jitter / 4_294_967_296.0;
        let x = signed::<S>(hash * 0x2c1b_3c6d).fma(scale, ROUND + 0.5);
        let y = signed::<S>(hash * 0x297a_2d39).fma(scale, ROUND + 0.5);
        ([x - ROUND, y - ROUND], hash)
    }

    /// Patches about half a cell wide share a shortlist.
    #[inline(always)]
    fn grid<S: Simd>(&self, simd: S, xs: &[f64], ys: &[f64], out: &mut [f32]) {
        let (stride, height) = (xs.len(), out.len() / xs.len());
        let columns = Places::<MAX_COLUMNS>::of(simd, &self.x, xs, stride);
        let rows = Places::<MAX_ROWS>::of(simd, &self.y, ys, height);
        let samples_per_cell = 1.0 / ((xs[1] - xs[0]).abs() as f32 * self.x.warp_scale);
        let (patch_width, patch_height) = match samples_per_cell {
            40.0.. => (stride.min(32), 32),
            12.0.. => (16, 16),
            _ => (width::<S>(), 8),
        };
        let mut list = Shortlist::new();
        let (mut px, mut py) = ([0.0; 32], [0.0; 32 + GROUP]);
        for row in (0..height).step_by(patch_height) {
            let count = patch_height.min(height - row);
            let along_y = rows.measure(simd, row, count, &mut py);
            for column in (0..stride).step_by(patch_width) {
                let along_x = columns.measure(simd, column, patch_width, &mut px);
                let origin = [columns.cells[column], rows.cells[row]];
                let listed = list.fill(simd, self, origin, [along_x, along_y]);
                for at in (0..patch_width).step_by(width::<S>()) {
                    let first = row * stride + column + at;
                    if !listed {
                        for j in 0..count {
                            let place = [columns.get(simd, column + at), rows.one(simd, row + j)];
                            store(search::sample(self, place), out, first + j * stride);
                        }
                        continue;
                    }
                    for j in (0..count).step_by(GROUP) {
                        let y = [
                            splat(simd, py[j]),
                            splat(simd, py[j + 1]),
                            splat(simd, py[j + 2]),
                            splat(simd, py[j + 3]),
                        ];
                        let values = list.sample::<S, GROUP>(self, [load(simd, &px, at); GROUP], y);
                        for (n, value) in values.into_iter().enumerate() {
                            if j + n < count {
                                store(value, out, first + (j + n) * stride);
                            }
                        }
                    }
                }
            }
        }
    }

    /// A run of samples shares a shortlist if they lie close together.
    #[inline(always)]
    fn runs<S: Simd>(&self, simd: S, positions: Positions, warp: Warp, out: &mut [f32]) {
        let lanes = width::<S>();
        let mut list = Shortlist::new();
        let (mut x, mut y) = (Places::<RUN>::new(), Places::<RUN>::new());
        let (mut px, mut py) = ([0.0; RUN], [0.0; RUN]);
        for (run, out) in out.chunks_mut(RUN).enumerate() {
            for at in (0..out.len()).step_by(lanes) {
                let place = self.place(simd, positions, warp, run * RUN + at);
                x.set(at, place[0]);
                y.set(at, place[1]);
            }
            let grouped = out.len() - out.len() % (GROUP * lanes);
            let listed = grouped > 0 && {
                let extent = [
                    x.measure(simd, 0, grouped, &mut px),
                    y.measure(simd, 0, grouped, &mut py),
                ];
                list.fill(simd, self, [x.cells[0], y.cells[0]], extent)
            };
            let done = if listed { grouped } else { 0 };
            for at in (0..done).step_by(GROUP * lanes) {
                let (mut xs, mut ys) = ([splat(simd, 0.0); GROUP], [splat(simd, 0.0); GROUP]);
                for n in 0..GROUP {
                    (xs[n], ys[n]) = (
                        load(simd, &px, at + n * lanes),
                        load(simd, &py, at + n * lanes),
                    );
                }
                for (n, value) in list
                    .sample::<S, GROUP>(self, xs, ys)
                    .into_iter()
                    .enumerate()
                {
                    store(nan_where::<S>(xs[n] + ys[n], value), out, at + n * lanes);
                }
            }
            for at in (done..out.len()).step_by(lanes) {
                let place = [x.get(simd, at), y.get(simd, at)];
                let value = search::sample(self, place);
                store(
                    nan_where::<S>(place[0].fraction + place[1].fraction, value),
                    out,
                    at,
                );
            }
        }
    }

    #[inline(always)]
    fn place<S: Simd>(
        &self,
        simd: S,
        positions: Positions,
        warp: Warp,
        at: usize,
    ) -> [Place<S>; 2] {
        let [x, y] = match positions {
            Positions::Grid { x, y } => [
                self.x.place(simd, x, at & (x.len() - 1)),
                self.y
                    .place(simd, &[y[at >> x.len().trailing_zeros()]; 16], 0),
            ],
            Positions::Points { x, y } => [self.x.place(simd, x, at), self.y.place(simd, y, at)],
        };
        match warp {
            Some(warp) => [
                self.x.warped(x, load(simd, warp[0], at)),
                self.y.warped(y, load(simd, warp[1], at)),
            ],
            None => [x, y],
        }
    }
}

#[inline(always)]
fn nan_where<S: Simd>(position: Floats<S>, value: Floats<S>) -> Floats<S> {
    position.is_nan().select(position, value)
}

/// Places along one axis, rounded to the steps that samples stand on.
struct Places<const N: usize> {
    cells: [u32; N],
    fractions: [f32; N],
}

impl<const N: usize> Places<N> {
    #[inline(always)]
    fn new() -> Self {
        Self {
            cells: [0; N],
            fractions: [0.0; N],
        }
    }

    #[inline(always)]
    fn of<S: Simd>(simd: S, axis: &Axis, coordinates: &[f64], len: usize) -> Self {
        let mut places = Self::new();
        for at in (0..len).step_by(width::<S>()) {
            places.set(at, axis.place(simd, coordinates, at));
        }
        places
    }

    #[inline(always)]
    fn set<S: Simd>(&mut self, at: usize, place: Place<S>) {
        store(place.cell, &mut self.cells, at);
        store(place.fraction + 8.0 - 8.0, &mut self.fractions, at);
    }

    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, at: usize) -> Place<S> {
        Place {
            cell: load(simd, &self.cells, at),
            fraction: load(simd, &self.fractions, at),
        }
    }

    #[inline(always)]
    fn one<S: Simd>(&self, simd: S, at: usize) -> Place<S> {
        Place {
            cell: Words::<S>::splat(simd, self.cells[at]),
            fraction: splat(simd, self.fractions[at]),
        }
    }

    /// Writes `count` places as distances from the first one's cell. Returns their extent.
    #[inline(always)]
    fn measure<S: Simd>(&self, simd: S, first: usize, count: usize, out: &mut [f32]) -> [f32; 2] {
        let (mut low, mut high) = (splat(simd, f32::MAX), splat(simd, f32::MIN));
        for at in (0..count).step_by(width::<S>()) {
            let place = self.get(simd, first + at);
            let along = signed::<S>(place.cell - self.cells[first]) + place.fraction;
            store(along, out, at);
            let counts = super::vector::lane_numbers(simd).simd_lt((count - at) as f32);
            low = counts.select(along.lesser(low), low);
            high = counts.select(along.greater(high), high);
        }
        [low.reduce_min(), high.reduce_max()]
    }
}
