//! Distances to the nearest of a set of sites, one in each cell of a square lattice.
//!
//! Sites stand on multiples of 2^-12 of a cell and samples on multiples of 2^-20, so the offset
//! between the two is exact whichever cell it is measured from. Any way of finding the sites that
//! matter therefore gives the same bits. Ties go to the site whose cell comes first, row by row.

mod grid;
mod measure;
mod runs;
mod search;
mod shortlist;

use std::cell::RefCell;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use self::shortlist::Shortlist;
use super::axis::{Axis, Place, vertex_hash};
use super::canvas::Canvas;
use super::hash::Seed;
use super::positions::{MAX_COLUMNS, MAX_ROWS, Positions, Warp};
use super::simd::level;
use super::vector::{Exact, Floats, Words, load, signed, splat, store, vectors, width};

/// Sites stand on whole multiples of one over this, in cells.
pub const SITE_STEPS: f64 = 4096.0;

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
        if let (Positions::Grid { x, y }, None) = (positions, warp) {
            return self.paint([x, y], Canvas::block(out, x.len()));
        }
        SCRATCH.with_borrow_mut(|scratch| {
            dispatch!(level(), simd => runs::sample(simd, self, scratch, positions, warp, out))
        });
    }

    /// Writes the output on an unwarped grid, whose columns and rows are in whole lines.
    pub fn paint(&self, [xs, ys]: [&[f64]; 2], canvas: Canvas) {
        SCRATCH.with_borrow_mut(|scratch| {
            for (part, xs) in xs.chunks(MAX_COLUMNS).enumerate() {
                let values = &mut canvas.values[part * MAX_COLUMNS..];
                let part = Canvas { values, ..canvas };
                dispatch!(level(), simd => grid::sample(simd, self, scratch, [xs, ys], part));
            }
        });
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
}

/// Kept between calls, because clearing it for each would cost as much as a small block.
#[repr(align(64))]
struct Scratch {
    /// Samples' x and y, in cells from one cell's corner.
    along: [[f32; runs::RUN]; 2],
    columns: Line<MAX_COLUMNS>,
    rows: Line<MAX_ROWS>,
    list: Shortlist,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = const {
        RefCell::new(Scratch { along: [[0.0; runs::RUN]; 2], columns: Line::EMPTY, rows: Line::EMPTY, list: Shortlist::EMPTY })
    };
}

/// The places of a block's columns, or of its rows.
#[repr(align(64))]
struct Line<const N: usize> {
    cells: [u32; N],
    fractions: [f32; N],
}

impl<const N: usize> Line<N> {
    const EMPTY: Self = Self {
        cells: [0; N],
        fractions: [0.0; N],
    };

    #[inline(always)]
    fn fill<S: Simd>(&mut self, simd: S, axis: &Axis, coordinates: &[f64], len: usize) {
        for at in vectors::<S>(len.next_multiple_of(width::<S>())) {
            let place = axis.place(simd, coordinates, at);
            store(place.cell, &mut self.cells, at);
            store(place.fraction, &mut self.fractions, at);
        }
    }

    /// The vector of places from `at` on.
    #[inline(always)]
    fn get<S: Simd>(&self, simd: S, at: usize) -> Place<S> {
        Place {
            cell: load(simd, &self.cells, at),
            fraction: load(simd, &self.fractions, at),
        }
    }

    /// One place in every lane.
    #[inline(always)]
    fn one<S: Simd>(&self, simd: S, at: usize) -> Place<S> {
        Place {
            cell: Words::<S>::splat(simd, self.cells[at]),
            fraction: splat(simd, self.fractions[at]),
        }
    }
}

/// A fraction rounded to the steps that samples stand on.
#[inline(always)]
fn stepped<S: Simd>(fraction: Floats<S>) -> Floats<S> {
    fraction + 8.0 - 8.0
}

/// A place in cells from the corner of the cell `origin`. It is exact near that cell.
#[inline(always)]
fn along<S: Simd>(place: Place<S>, origin: u32) -> Floats<S> {
    signed::<S>(place.cell - origin) + stepped::<S>(place.fraction)
}
