//! Moves values into and out of a block, and asks questions of a whole one.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::simd::level;
use super::vector::{Floats, LANES, Words, load, store, width};

/// Fills each row of `out`, `columns` wide, with that row's one value.
pub fn spread_rows<T: Copy>(rows: &[T], columns: usize, out: &mut [T]) {
    dispatch!(level(), _simd => {
        for (row, &value) in out.chunks_exact_mut(columns).zip(rows) {
            for line in row.as_chunks_mut::<LANES>().0 {
                *line = [value; LANES];
            }
        }
    });
}

/// Copies the first `columns` values of each row. Returns whether they are all finite.
pub fn copy_rows(
    from: &[f32],
    from_stride: usize,
    columns: usize,
    to: &mut [f32],
    to_stride: usize,
) -> bool {
    dispatch!(level(), simd => copy(simd, from, from_stride, columns, to, to_stride))
}

#[inline(always)]
fn copy<S: Simd>(
    simd: S,
    from: &[f32],
    from_stride: usize,
    columns: usize,
    to: &mut [f32],
    to_stride: usize,
) -> bool {
    let whole = columns - columns % width::<S>();
    let (mut largest, mut finite) = (Words::<S>::splat(simd, 0), true);
    for (row, from) in from.chunks_exact(from_stride).enumerate() {
        let (from, to) = (&from[..columns], &mut to[row * to_stride..][..columns]);
        for (from, to) in from
            .chunks_exact(width::<S>())
            .zip(to.chunks_exact_mut(width::<S>()))
        {
            let values: Floats<S> = load(simd, from, 0);
            largest = largest.max(values.abs().to_bits());
            store(values, to, 0);
        }
        for (from, to) in from[whole..].iter().zip(&mut to[whole..]) {
            *to = *from;
            finite &= from.is_finite();
        }
    }
    finite && largest.reduce_max() < f32::INFINITY.to_bits()
}

/// Something that may be so of every value in a block.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum All {
    /// Above 0.
    True,
    /// Not above 0.
    False,
    /// Exactly 0.
    Zero,
    /// Exactly 1.
    One,
}

impl All {
    /// Whether it is so.
    pub fn of(self, values: &[f32]) -> bool {
        dispatch!(level(), simd => self.holds(simd, values))
    }

    #[inline(always)]
    fn holds<S: Simd>(self, simd: S, values: &[f32]) -> bool {
        for values in values.chunks_exact(width::<S>()) {
            let values: Floats<S> = load(simd, values, 0);
            let so = match self {
                Self::True => values.simd_gt(0.0),
                Self::False => !values.simd_gt(0.0),
                Self::Zero => values.simd_eq(0.0),
                Self::One => values.simd_eq(1.0),
            };
            if !so.all_true() {
                return false;
            }
        }
        true
    }
}
