//! Loads and stores a run of sixteen values, which may be cut short by the end of its slice.
//!
//! The short case is kept out of line: inlined, the compiler merges both into a call to `memcpy`.

use fearless_simd::{f32x16, prelude::*};

/// Values in a run.
pub const RUN: usize = 16;

/// Loads 1 to 16 values, repeating the last.
#[inline(always)]
pub fn load<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    if values.len() == RUN {
        f32x16::from_slice(simd, values)
    } else {
        f32x16::load_array(simd, padded(values))
    }
}

/// Stores as many lanes as `out` has room for.
#[inline(always)]
pub fn store<S: Simd>(vector: f32x16<S>, out: &mut [f32]) {
    if out.len() == RUN {
        vector.store_slice(out);
    } else {
        store_short(vector.to_array(), out);
    }
}

#[cold]
#[inline(never)]
fn padded(values: &[f32]) -> [f32; RUN] {
    std::array::from_fn(|lane| values[lane.min(values.len() - 1)])
}

#[cold]
#[inline(never)]
fn store_short(lanes: [f32; RUN], out: &mut [f32]) {
    out.copy_from_slice(&lanes[..out.len()]);
}
