//! A cubic B-spline over a lattice of values.
//!
//! The value is the blend along y of four blends along x, each `(w0 a + w1 b) + (w2 c + w3 d)`.

use std::ops::{Add, Mul};

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::simd::level;
use super::vector::{Floats, load, store, vectors};

/// Past this many steps from the origin, neighbouring lattice lines are not distinct.
const MAX_INDEX: f64 = 1e15;

/// The four lattice lines around a coordinate.
#[derive(Clone, Copy)]
pub struct Taps {
    /// The first one's index.
    pub first: i64,
    weights: [f32; 4],
}

/// The taps of each coordinate, on lines `step` apart. They blend to NaN if it is too far out.
pub fn taps(coordinates: &[f64], step: f64) -> Vec<Taps> {
    let mut all = vec![
        Taps {
            first: 0,
            weights: [f32::NAN; 4]
        };
        coordinates.len()
    ];
    dispatch!(level(), _simd => for (taps, coordinate) in all.iter_mut().zip(coordinates) {
        let steps = coordinate / step;
        if steps.abs() < MAX_INDEX {
            let t = (steps - steps.floor()) as f32;
            let outer = |t: f32| t * t * t * (1.0 / 6.0);
            let inner = |t: f32| t * t * (0.5 * t - 1.0) + 2.0 / 3.0;
            taps.first = steps.floor() as i64 - 1;
            taps.weights = [outer(1.0 - t), inner(t), inner(1.0 - t), outer(t)];
        }
    });
    all
}

/// The value at one point, from the 4 x 4 values at the start of a lattice `width` wide.
#[inline(always)]
pub fn point(lattice: &[f32], width: usize, x: Taps, y: Taps) -> f32 {
    let row = |n: usize| blend(four(&lattice[n * width..]), x.weights);
    blend([row(0), row(1), row(2), row(3)], y.weights)
}

/// Writes the value at each column of each row. Their taps index a lattice `width` wide.
pub fn grid(lattice: &[f32], width: usize, [columns, rows]: [&[Taps]; 2], out: &mut [f32]) {
    let mut blended = vec![0.0; lattice.len() / width * columns.len()];
    for (blended, lattice) in blended
        .chunks_exact_mut(columns.len())
        .zip(lattice.chunks_exact(width))
    {
        for (blended, taps) in blended.iter_mut().zip(columns) {
            *blended = blend(four(&lattice[taps.first as usize..]), taps.weights);
        }
    }
    dispatch!(level(), simd => blend_rows(simd, &blended, rows, columns.len(), out));
}

#[inline(always)]
fn blend_rows<S: Simd>(simd: S, blended: &[f32], rows: &[Taps], width: usize, out: &mut [f32]) {
    for (out, taps) in out.chunks_exact_mut(width).zip(rows) {
        let row = |n: usize| &blended[(taps.first as usize + n) * width..][..width];
        let (a, b, c, d) = (row(0), row(1), row(2), row(3));
        for at in vectors::<S>(width) {
            let values: [Floats<S>; 4] = [
                load(simd, a, at),
                load(simd, b, at),
                load(simd, c, at),
                load(simd, d, at),
            ];
            store(blend(values, taps.weights), out, at);
        }
    }
}

#[inline(always)]
fn four(values: &[f32]) -> [f32; 4] {
    *values
        .first_chunk()
        .expect("a lattice has every line that taps name")
}

#[inline(always)]
fn blend<T: Mul<f32, Output = T> + Add<Output = T>>([a, b, c, d]: [T; 4], weights: [f32; 4]) -> T {
    (a * weights[0] + b * weights[1]) + (c * weights[2] + d * weights[3])
}
