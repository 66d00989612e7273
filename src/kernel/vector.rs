//! Vector primitives that give the same bits on every instruction set.

use fearless_simd::prelude::*;

/// Slices that kernels read and write hold whole lines of this many values: the widest vector.
pub const LANES: usize = 16;

/// A native vector of `f32`.
pub type Floats<S> = <S as Simd>::f32s;
/// A native vector of `u32`.
pub type Words<S> = <S as Simd>::u32s;
/// A native vector of `f64`, with half as many lanes as [`Floats`].
pub type Doubles<S> = <S as Simd>::f64s;

/// Adding this to a whole number below 2^22 leaves that number in the low bits of the sum.
pub const WHOLE: f32 = 12_582_912.0;

/// The lanes of a [`Floats`].
pub const fn width<S: Simd>() -> usize {
    Floats::<S>::LEN
}

/// Where each whole vector of `len` values starts, in a form that needs no bounds checks.
#[inline(always)]
pub fn vectors<S: Simd>(len: usize) -> impl Iterator<Item = usize> {
    (0..len / width::<S>()).map(|vector| vector * width::<S>())
}

/// The vector that starts at `values[at]`.
#[inline(always)]
pub fn load<S: Simd, V: SimdBase<S>>(simd: S, values: &[V::Element], at: usize) -> V {
    V::from_slice(simd, &values[at..at + V::LEN])
}

/// Writes a vector from `values[at]` on.
#[inline(always)]
pub fn store<S: Simd, V: SimdBase<S>>(vector: V, values: &mut [V::Element], at: usize) {
    vector.store_slice(&mut values[at..at + V::LEN]);
}

/// Aligns the caller's stack frame to a cache line.
///
/// Otherwise the vectors that a kernel spills straddle two lines in most processes, depending on
/// where the stack happens to start, which costs up to a third of its speed.
#[inline(always)]
pub fn align_stack() {
    #[repr(align(64))]
    struct Line {
        _byte: u8,
    }
    let mut line = Line { _byte: 0 };
    std::hint::black_box(&mut line);
}

/// One value in every lane.
#[inline(always)]
pub fn splat<S: Simd>(simd: S, value: f32) -> Floats<S> {
    Floats::<S>::splat(simd, value)
}

/// 0, 1, 2, ...
#[inline(always)]
pub fn lane_numbers<S: Simd>(simd: S) -> Floats<S> {
    const NUMBERS: [f32; LANES] = [
        0., 1., 2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12., 13., 14., 15.,
    ];
    load(simd, &NUMBERS, 0)
}

/// Operations whose library versions differ between instruction sets, or have long names.
pub trait Exact<S: Simd>: SimdFloat<S> {
    /// `self * b + c`, rounded once.
    #[inline(always)]
    fn fma(self, b: impl SimdInto<Self, S>, c: impl SimdInto<Self, S>) -> Self {
        let (b, c) = (b.simd_into(self.token()), c.simd_into(self.token()));
        if const { cfg!(target_arch = "x86_64") && width::<S>() == 4 } {
            emulated_fma(self, b, c)
        } else {
            self.mul_add_precise(b, c)
        }
    }

    /// `self` if it is below `other`, else `other`: NaN only if `other` is.
    #[inline(always)]
    fn lesser(self, other: impl SimdInto<Self, S>) -> Self {
        let other = other.simd_into(self.token());
        // x86's own instruction is defined this way; others treat NaN and zeros differently.
        if cfg!(target_arch = "x86_64") {
            self.min(other)
        } else {
            self.simd_lt(other).select(self, other)
        }
    }

    /// `self` if it is above `other`, else `other`: NaN only if `other` is.
    #[inline(always)]
    fn greater(self, other: impl SimdInto<Self, S>) -> Self {
        let other = other.simd_into(self.token());
        if cfg!(target_arch = "x86_64") {
            self.max(other)
        } else {
            self.simd_gt(other).select(self, other)
        }
    }

    /// `self` brought within bounds that are not NaN. NaN stays NaN.
    #[inline(always)]
    fn within(self, low: impl SimdInto<Self, S>, high: impl SimdInto<Self, S>) -> Self {
        let (low, high): (Self, Self) = (low.simd_into(self.token()), high.simd_into(self.token()));
        high.lesser(low.greater(self))
    }

    /// Whole numbers below 2^22 as wrapping integers.
    #[inline(always)]
    fn whole(self) -> Words<S>
    where
        Self: SimdFloat<S, Element = f32, Bits = Words<S>>,
    {
        (self + WHOLE).to_bits() - WHOLE.to_bits()
    }
}

impl<S: Simd, V: SimdFloat<S>> Exact<S> for V {}

/// Without an instruction for it this is dozens of them, too many to inline at every use.
#[inline(never)]
fn emulated_fma<S: Simd, V: SimdFloat<S>>(a: V, b: V, c: V) -> V {
    a.token().vectorize(
        #[inline(always)]
        || a.mul_add_precise(b, c),
    )
}

/// Wrapping integers, read as signed.
#[inline(always)]
pub fn signed<S: Simd>(words: Words<S>) -> Floats<S> {
    words.cast_signed().to_float()
}

/// `table[index % width]` in each lane.
#[inline(always)]
pub fn lookup<S: Simd>(simd: S, table: Floats<S>, index: Words<S>) -> Floats<S> {
    // The portable shuffle moves bytes, which takes several instructions where one will do.
    #[cfg(target_arch = "x86_64")]
    match simd.level() {
        fearless_simd::Level::Avx512(level) => {
            let found = x86::lookup_16(level, table.as_slice(), index.as_slice());
            return load(simd, &found, 0);
        }
        fearless_simd::Level::Avx2(level) => {
            let found = x86::lookup_8(level, table.as_slice(), index.as_slice());
            return load(simd, &found, 0);
        }
        _ => {}
    }
    let bytes =
        (index & (width::<S>() as u32 - 1)) * 0x0404_0404 + Words::<S>::splat(simd, 0x0302_0100);
    table.swizzle_dyn(bytes.to_bytes())
}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::{_mm256_permutevar8x32_ps, _mm512_permutexvar_ps};

    use fearless_simd::prelude::*;
    use fearless_simd::{f32x8, f32x16, kernel, u32x8, u32x16};

    kernel!(
        #[inline(always)]
        pub fn lookup_16(level: Avx512, table: &[f32], index: &[u32]) -> [f32; 16] {
            let table = f32x16::from_slice(level, table);
            let index = u32x16::from_slice(level, index);
            f32x16::simd_from(level, _mm512_permutexvar_ps(index.into(), table.into())).into()
        }
    );

    kernel!(
        #[inline(always)]
        pub fn lookup_8(level: Avx2, table: &[f32], index: &[u32]) -> [f32; 8] {
            let table = f32x8::from_slice(level, table);
            let index = u32x8::from_slice(level, index);
            f32x8::simd_from(level, _mm256_permutevar8x32_ps(table.into(), index.into())).into()
        }
    );
}

/// An argument that repeats if it is shorter than the result: a constant, or one row of a block.
#[derive(Clone, Copy)]
pub struct Repeating<'a, T> {
    lines: &'a [[T; LANES]],
    mask: usize,
}

impl<'a, T> Repeating<'a, T> {
    /// `values` has `len` values, or else a power of two.
    #[inline(always)]
    pub fn new(values: &'a [T], len: usize) -> Self {
        let lines = values.as_chunks().0;
        let repeats = values.len() < len;
        debug_assert!(!repeats || lines.len().is_power_of_two());
        let mask = if repeats { lines.len() - 1 } else { usize::MAX };
        Self { lines, mask }
    }

    /// The values for one line of the result.
    #[inline(always)]
    pub fn line(self, index: usize) -> &'a [T; LANES] {
        &self.lines[index & self.mask]
    }
}
