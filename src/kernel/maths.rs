//! Elementary functions from arithmetic alone, so that no platform's library is involved.
//!
//! Each reduces its argument to a short interval and sums a Taylor series there.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LOG2_E, PI, SQRT_2};

use fearless_simd::prelude::*;

use super::vector::{Doubles, Exact, Floats, signed, splat};

/// `terms[0] + terms[1] v + terms[2] v^2 + ...`, by Horner's rule.
#[inline(always)]
fn series<S: Simd, const N: usize>(v: Floats<S>, terms: [f32; N]) -> Floats<S> {
    let mut sum = splat(v.token(), terms[N - 1]);
    for n in (0..N - 1).rev() {
        sum = sum.fma(v, terms[n]);
    }
    sum
}

/// `e^rest * 2^whole`, for `|rest|` up to half of ln 2 and `|whole|` up to 252.
#[inline(always)]
fn scaled_exp<S: Simd>(rest: Floats<S>, whole: Floats<S>) -> Floats<S> {
    let terms = [
        1.,
        1.,
        1. / 2.,
        1. / 6.,
        1. / 24.,
        1. / 120.,
        1. / 720.,
        1. / 5040.,
    ];
    // Two factors, so that the result can overflow or be subnormal.
    let half = (whole * 0.5).floor();
    let first = Floats::<S>::from_bits((half.whole() + 127) << 23);
    let second = Floats::<S>::from_bits(((whole - half).whole() + 127) << 23);
    series::<S, 8>(rest, terms) * first * second
}

/// `e^v`.
#[inline(always)]
pub fn exp<S: Simd>(v: Floats<S>) -> Floats<S> {
    const LN_2: f64 = std::f64::consts::LN_2;
    let v = v.within(-110.0, 110.0);
    let whole = (v * LOG2_E).round_ties_even();
    let rest = whole.fma(-LN_2 as f32, v);
    scaled_exp::<S>(whole.fma((LN_2 as f32 as f64 - LN_2) as f32, rest), whole)
}

/// The logarithm of a positive finite number, as a whole part and a rest within a half.
#[inline(always)]
fn split_log2<S: Simd>(v: Floats<S>) -> [Floats<S>; 2] {
    const K: f32 = 2.0 * LOG2_E;
    let subnormal = v.simd_lt(f32::MIN_POSITIVE);
    let bits = subnormal.select(v * 16_777_216.0, v).to_bits();
    let exponent = (bits - (SQRT_2 / 2.0).to_bits()) & 0xff80_0000;
    let mantissa = Floats::<S>::from_bits(bits - exponent);
    let whole = signed::<S>(exponent) * (1.0 / 8_388_608.0);
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let rest = s * series::<S, 5>(s * s, [K, K / 3.0, K / 5.0, K / 7.0, K / 9.0]);
    [subnormal.select(whole - 24.0, whole), rest]
}

/// The logarithm to base 2.
#[inline(always)]
pub fn log2<S: Simd>(v: Floats<S>) -> Floats<S> {
    let simd = v.token();
    let [whole, rest] = split_log2::<S>(v);
    let log = v.simd_lt(f32::INFINITY).select(whole + rest, v);
    let log = v.simd_eq(0.0).select(splat(simd, f32::NEG_INFINITY), log);
    v.simd_lt(0.0).select(splat(simd, f32::NAN), log)
}

/// `base^power`. A negative base needs a whole power.
#[inline(always)]
pub fn pow<S: Simd>(base: Floats<S>, power: Floats<S>) -> Floats<S> {
    let simd = base.token();
    let exponent = (power * log2::<S>(base.abs())).within(-160.0, 160.0);
    let whole = exponent.round_ties_even();
    let size = scaled_exp::<S>((exponent - whole) * std::f32::consts::LN_2, whole);
    let half = power * 0.5;
    let negative = half.floor().simd_eq(half).select(size, -size);
    let negative = power
        .floor()
        .simd_eq(power)
        .select(negative, splat(simd, f32::NAN));
    let result = base.simd_lt(0.0).select(negative, size);
    (power.simd_eq(0.0) | base.simd_eq(1.0)).select(splat(simd, 1.0), result)
}

/// `sin(angle + quarters * pi / 2)`, for 0 or 1 quarters, of the two halves of a vector.
#[inline(always)]
pub fn sine<S: Simd>(angles: [Doubles<S>; 2], quarters: f64) -> Floats<S> {
    let r = reduce::<S>(angles[0], quarters).narrow(reduce::<S>(angles[1], quarters));
    let r = r.within(-FRAC_PI_2, FRAC_PI_2);
    let terms = [
        -1. / 6.,
        1. / 120.,
        -1. / 5040.,
        1. / 362_880.,
        -1. / 39_916_800.,
        1. / 6_227_020_800.,
    ];
    let squared = r * r;
    let sine = (r * squared).fma(series::<S, 6>(squared, terms), r);
    // The series rounds to just under 1 at the very peak, where `cos(0)` must be exact.
    let peak = splat(r.token(), 1.0).copysign(r);
    r.abs()
        .simd_gt(FRAC_PI_2 - 2e-4)
        .select(peak, sine.within(-1.0, 1.0))
}

/// The angle within a quarter turn of 0 that has the same sine.
#[inline(always)]
fn reduce<S: Simd>(angle: Doubles<S>, quarters: f64) -> Doubles<S> {
    use std::f64::consts::{FRAC_1_PI, PI};
    let half_turns = (angle * FRAC_1_PI + quarters / 2.0).round_ties_even();
    let rest = (half_turns - quarters / 2.0).fma(-PI, angle);
    let turns = half_turns * 0.5;
    turns.floor().simd_eq(turns).select(rest, -rest)
}

/// The angle from the x axis to `(x, y)`, from -pi to pi; 0 at the origin.
#[inline(always)]
pub fn atan2<S: Simd>(y: Floats<S>, x: Floats<S>) -> Floats<S> {
    let steep = y.abs().simd_gt(x.abs());
    let (small, large) = (steep.select(x, y).abs(), steep.select(y, x).abs());
    let ratio = (large + small).simd_eq(0.0).select(small, small / large);
    let upper = ratio.simd_gt(SQRT_2 - 1.0);
    let t = upper.select((ratio - 1.0) / (ratio + 1.0), ratio);
    let terms = [
        1.,
        -1. / 3.,
        1. / 5.,
        -1. / 7.,
        1. / 9.,
        -1. / 11.,
        1. / 13.,
        -1. / 15.,
        1. / 17.,
    ];
    let angle = t * series::<S, 9>(t * t, terms);
    let angle = upper.select(angle + FRAC_PI_4, angle);
    let angle = steep.select(-angle + FRAC_PI_2, angle);
    let angle = x.simd_lt(0.0).select(-angle + PI, angle);
    y.simd_lt(0.0).select(-angle, angle)
}

/// `a - floor(a / b) * b`: from 0 up to, but not including, `b`.
#[inline(always)]
pub fn modulo<S: Simd, V: SimdFloat<S>>(a: V, b: V, zero: V) -> V {
    let rest = (-(a / b).floor()).fma(b, a);
    // The quotient can round up to a whole number, or be too large to have a fraction.
    let rest = opposed(rest, b, zero).select(rest + b, rest);
    (opposed(rest, b, zero) | rest.abs().simd_ge(b.abs())).select(zero, rest)
}

#[inline(always)]
fn opposed<S: Simd, V: SimdFloat<S>>(a: V, b: V, zero: V) -> V::Mask {
    b.simd_lt(zero).select(-a, a).simd_lt(zero)
}
