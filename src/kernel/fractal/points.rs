//! Noise at scattered points.

use fearless_simd::prelude::*;

use super::Fractal;
use super::lattice::Lattice;
use crate::kernel::positions::Warp;
use crate::kernel::vector::{load, splat, store, width};

#[inline(always)]
pub fn sample<S: Simd, L: Lattice>(
    simd: S,
    fractal: &Fractal,
    xs: &[f64],
    ys: &[f64],
    warp: Warp,
    out: &mut [f32],
) {
    for at in (0..out.len()).step_by(width::<S>()) {
        let mut sum = splat(simd, fractal.fold.start());
        for octave in &fractal.octaves {
            let mut x = octave.x.place(simd, xs, at);
            let mut y = octave.y.place(simd, ys, at);
            if let Some([warp_x, warp_y]) = warp {
                x = octave.x.warped(x, load(simd, warp_x, at));
                y = octave.y.warped(y, load(simd, warp_y, at));
            }
            let (key_x, key_y) = (octave.x.key::<S>(x.cell), octave.y.key::<S>(y.cell));
            let cell = L::cell::<S>(&octave.gradients, key_x, key_y);
            sum = fractal
                .fold
                .add::<S>(sum, L::at(cell, x.fraction, y.fraction));
        }
        store(sum, out, at);
    }
}
