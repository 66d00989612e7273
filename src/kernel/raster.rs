//! Smooth sampling of rasters.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::simd::level;

/// The least and the greatest of some finite values. A zero comes out positive.
pub fn extremes(values: &[f32]) -> [f32; 2] {
    dispatch!(level(), simd => find_extremes(simd, values))
}

#[simd]
fn find_extremes<S: Simd>(simd: S, values: &[f32]) -> [f32; 2] {
    // Four chains each way hide the latency of a comparison.
    let mut low = [S::f32s::splat(simd, f32::INFINITY); 4];
    let mut high = [S::f32s::splat(simd, f32::NEG_INFINITY); 4];
    let groups = values.chunks_exact(4 * S::f32s::LEN);
    let rest = groups.remainder();
    for group in groups {
        for chain in 0..4 {
            let vector = S::f32s::from_slice(simd, &group[chain * S::f32s::LEN..][..S::f32s::LEN]);
            low[chain] = low[chain].min(vector);
            high[chain] = high[chain].max(vector);
        }
    }
    let low = low[0].min(low[1]).min(low[2].min(low[3])).reduce_min();
    let high = high[0].max(high[1]).max(high[2].max(high[3])).reduce_max();
    // Instruction sets differ only in which zero they pick, and adding 0 makes both the same.
    [
        rest.iter().copied().fold(low, f32::min) + 0.0,
        rest.iter().copied().fold(high, f32::max) + 0.0,
    ]
}
