//! Tests a whole block of samples against each filter, without a branch.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use crate::grid::Layout;
use crate::kernel::simd::level;

/// Which samples of a block have passed every test so far.
#[derive(Default)]
pub struct Sieve(Vec<bool>);

impl Sieve {
    /// Starts a block with every sample in.
    pub fn reset(&mut self, samples: usize) {
        self.0.clear();
        self.0.resize(samples, true);
    }

    pub fn is_empty(&self) -> bool {
        !self.0.iter().fold(false, |any, &passes| any | passes)
    }

    /// The indices of those that are in.
    pub fn passed(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len()).filter(|&n| self.0[n])
    }

    /// Keeps the heights within some bounds.
    pub fn heights(&mut self, heights: &[f32], bounds: [f64; 2]) {
        dispatch!(level(), simd => keep_within(simd, heights, bounds, &mut self.0));
    }

    /// Keeps the cells of a row whose slopes at their south-west corners are within some bounds.
    /// `corners` has a slice for each corner, and the row's first sample is numbered `first`.
    pub fn slopes(&mut self, layout: Layout, first: usize, corners: [&[f32]; 4], bounds: [f64; 2]) {
        let passes = &mut self.0[first..][..corners[0].len()];
        dispatch!(level(), simd => keep_slopes(simd, layout, corners, bounds, passes));
    }

    /// Keeps the biomes' indices that are allowed.
    pub fn biomes(&mut self, indices: &[f32], allowed: &[bool; 256]) {
        for (passes, &index) in self.0.iter_mut().zip(indices) {
            *passes &= allowed[usize::from(crate::tile::to_byte(index))];
        }
    }
}

#[simd]
fn keep_within<S: Simd>(_: S, values: &[f32], [low, high]: [f64; 2], passes: &mut [bool]) {
    for (passes, &value) in passes.iter_mut().zip(values) {
        *passes &= (f64::from(value) >= low) & (f64::from(value) <= high);
    }
}

#[simd]
fn keep_slopes<S: Simd>(
    _: S,
    layout: Layout,
    [h00, h10, h01, h11]: [&[f32]; 4],
    [low, high]: [f64; 2],
    passes: &mut [bool],
) {
    let corners = h00.iter().zip(h10).zip(h01).zip(h11);
    for (passes, (((&h00, &h10), &h01), &h11)) in passes.iter_mut().zip(corners) {
        let [east, north] = layout.surface.gradient([h00, h10, h01, h11], 0.0, 0.0);
        let slope = (east * east + north * north).sqrt() / layout.spacing;
        *passes &= (slope >= low) & (slope <= high);
    }
}
