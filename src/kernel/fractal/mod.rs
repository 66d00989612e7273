//! Perlin, simplex and value noise, summed over octaves.
//!
//! `lattice` has the point formulas. `grid`, `warped` and `scattered` are three orders of loops over
//! them, which give the same bits.

mod grid;
mod lattice;
mod scattered;
mod warped;

use std::cell::RefCell;
use std::ops::Range;

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use self::lattice::{Gradients, Lattice, Perlin, Simplex, Value};
use super::axis::Axis;
use super::canvas::Canvas;
use super::hash::Seed;
use super::positions::{Positions, Warp};
use super::simd::level;
use super::vector::{Exact, Floats, splat, width};

/// Keeps rounding errors from carrying a sum past 1.
const HEADROOM: f64 = 0.9999;

/// A sum of octaves, within [-1, 1].
#[derive(Debug)]
pub struct Fractal {
    basis: Basis,
    fold: Fold,
    octaves: Vec<Octave>,
}

/// What makes a [`Fractal`].
#[derive(Clone, Debug)]
pub struct Settings {
    /// The noise of each octave.
    pub basis: Basis,
    /// How each octave is shaped.
    pub fold: Fold,
    /// Metres across a lattice cell of octave 0.
    pub wavelength: f64,
    /// Which octaves to sum.
    pub octaves: Range<u32>,
    /// Each octave's amplitude over the last one's; not negative.
    pub persistence: f64,
    /// Each octave's frequency over the last one's.
    pub lacunarity: f64,
    /// The world's seed with the call's.
    pub seed: Seed,
    /// The largest x and y that will be sampled.
    pub reach: [f64; 2],
}

/// A kind of lattice noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// Gradients on a square lattice.
    Perlin,
    /// Gradients on a lattice of equilateral triangles.
    Simplex,
    /// Values on a square lattice.
    Value,
}

/// How an octave's value `n` is shaped.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fold {
    /// `n`.
    Fbm,
    /// `1 - 2 |n|`.
    Ridged,
    /// `2 |n| - 1`.
    Billow,
}

#[derive(Debug)]
struct Octave {
    x: Axis,
    y: Axis,
    gradients: Gradients,
}

impl Fractal {
    /// Derives each octave's lattice and amplitude.
    pub fn new(settings: &Settings) -> Self {
        let octaves = match settings.basis {
            Basis::Perlin => octaves::<Perlin>(settings),
            Basis::Simplex => octaves::<Simplex>(settings),
            Basis::Value => octaves::<Value>(settings),
        };
        Self {
            basis: settings.basis,
            fold: settings.fold,
            octaves,
        }
    }

    /// Writes the noise at each position.
    pub fn sample(&self, positions: Positions, warp: Warp, out: &mut [f32]) {
        match (positions, warp, self.basis) {
            (Positions::Grid { x, y }, None, _) => self.paint([x, y], Canvas::block(out, x.len())),
            (.., Basis::Perlin) => self.sample_on::<Perlin>(positions, warp, out),
            (.., Basis::Simplex) => self.sample_on::<Simplex>(positions, warp, out),
            (.., Basis::Value) => self.sample_on::<Value>(positions, warp, out),
        }
    }

    /// Writes the noise on an unwarped grid, whose columns and rows are in whole lines.
    pub fn paint(&self, lines: [&[f64]; 2], canvas: Canvas) {
        match self.basis {
            Basis::Perlin => self.paint_on::<Perlin>(lines, canvas),
            Basis::Simplex => self.paint_on::<Simplex>(lines, canvas),
            Basis::Value => self.paint_on::<Value>(lines, canvas),
        }
    }

    /// Estimated nanoseconds per sample: on a grid, on a warped grid, and at points.
    pub fn cost(&self) -> [f64; 3] {
        let octave = match self.basis {
            Basis::Perlin => [0.05, 0.3, 0.5],
            Basis::Simplex => [0.2, 0.45, 0.7],
            Basis::Value => [0.03, 0.2, 0.35],
        };
        octave.map(|cost| cost * self.octaves.len() as f64)
    }

    fn paint_on<L: Lattice>(&self, lines: [&[f64]; 2], canvas: Canvas) {
        SCRATCH.with_borrow_mut(|Scratch { rows, .. }| {
            dispatch!(level(), simd => grid::sample::<_, L>(simd, self, rows, lines, canvas));
        });
    }

    fn sample_on<L: Lattice>(&self, positions: Positions, warp: Warp, out: &mut [f32]) {
        SCRATCH.with_borrow_mut(|Scratch { lines, places, .. }| match (positions, warp) {
            (Positions::Grid { .. }, None) => unreachable!("it is painted"),
            (Positions::Grid { x, y }, Some(warp)) => {
                dispatch!(level(), simd => warped::sample::<_, L>(simd, self, lines, [x, y], warp, out));
            }
            (Positions::Points { x, y }, warp) => {
                dispatch!(level(), simd => scattered::sample::<_, L>(simd, self, places, [x, y], warp, out));
            }
        });
    }
}

/// Kept between calls, because clearing it for each would cost as much as an octave.
struct Scratch {
    rows: grid::Scratch,
    lines: warped::Lines,
    places: scattered::Places,
}

thread_local! {
    static SCRATCH: RefCell<Scratch> = const { RefCell::new(Scratch {
        rows: grid::Scratch::EMPTY,
        lines: warped::Lines::EMPTY,
        places: scattered::Places::EMPTY,
    }) };
}

fn octaves<L: Lattice>(settings: &Settings) -> Vec<Octave> {
    let powers = |ratio: f64| std::iter::successors(Some(1.0), move |power| Some(power * ratio));
    let weights = powers(settings.persistence).take(settings.octaves.len());
    let total: f64 = weights.clone().sum();
    let multiples = powers(settings.lacunarity).skip(settings.octaves.start as usize);
    let numbered = settings.octaves.clone().zip(multiples).zip(weights);
    let octave = |((number, multiple), weight): ((u32, f64), f64)| {
        let seed = settings.seed.with(number.into());
        let [x, y] = [0, 1].map(|axis| {
            let frequency = multiple / settings.wavelength * L::CELLS[axis];
            let seed = seed.with(axis as u64);
            Axis::new(
                axis,
                frequency,
                seed.unit(),
                seed.0 as u32,
                settings.reach[axis],
            )
        });
        let gradients = L::gradients(weight / total * HEADROOM);
        Octave { x, y, gradients }
    };
    numbered.map(octave).collect()
}

impl Fold {
    /// The sum of no octaves. Adding to minus zero changes no bit, so the compiler drops it.
    #[inline(always)]
    fn start(self) -> f32 {
        match self {
            Self::Fbm => -0.0,
            Self::Ridged => 1.0,
            Self::Billow => -1.0,
        }
    }

    #[inline(always)]
    fn begin<S: Simd>(self, simd: S, sums: &mut [f32]) {
        for sums in sums.chunks_exact_mut(width::<S>()) {
            splat(simd, self.start()).store_slice(sums);
        }
    }

    /// The sum with one more octave, which already has its amplitude.
    #[inline(always)]
    fn add<S: Simd, L: Lattice>(
        self,
        sum: Floats<S>,
        span: &L::Span<S>,
        weights: [Floats<S>; 4],
    ) -> Floats<S> {
        match self {
            Self::Fbm => L::add::<S>(sum, span, weights),
            _ => {
                let octave = L::add::<S>(splat(sum.token(), -0.0), span, weights);
                octave.abs().fma(-2.0 * self.start(), sum)
            }
        }
    }
}
