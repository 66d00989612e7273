//! The formulas of the functions of plain numbers, one scalar at a time.

use std::f32::consts::{FRAC_PI_2, FRAC_PI_4, LN_2, LOG2_E, PI, SQRT_2};

use super::number::Point;

pub fn min<T: Copy + Into<f64>>(a: T, b: T) -> T {
    if a.into() < b.into() || a.into().is_nan() {
        a
    } else {
        b
    }
}

pub fn max<T: Copy + Into<f64>>(a: T, b: T) -> T {
    if a.into() > b.into() || a.into().is_nan() {
        a
    } else {
        b
    }
}

/// The sum of `term(n) v^n` for `n` below `count`.
fn series(v: f32, count: u32, term: impl Fn(u32) -> f32) -> f32 {
    (0..count)
        .rev()
        .map(term)
        .reduce(|sum, term| sum.mul_add(v, term))
        .unwrap()
}

fn factorial(n: u32) -> f32 {
    (1..=u64::from(n)).product::<u64>() as f32
}

fn alternating(n: u32) -> f32 {
    if n.is_multiple_of(2) { 1.0 } else { -1.0 }
}

fn scaled_exp(rest: f32, whole: f32) -> f32 {
    (f64::from(series(rest, 8, |n| 1.0 / factorial(n))) * 2_f64.powi(whole as i32)) as f32
}

pub fn exp(v: f32) -> f32 {
    let v = v.clamp(-110.0, 110.0);
    let whole = (v * LOG2_E).round_ties_even();
    let ln_2_error = (f64::from(LN_2) - std::f64::consts::LN_2) as f32;
    scaled_exp(whole.mul_add(ln_2_error, whole.mul_add(-LN_2, v)), whole)
}

pub fn log2(v: f32) -> f32 {
    if !(v > 0.0 && v.is_finite()) {
        return v.log2();
    }
    let (mut mantissa, mut whole) = (v, 0.0);
    while mantissa >= SQRT_2 {
        (mantissa, whole) = (mantissa / 2.0, whole + 1.0);
    }
    while mantissa < SQRT_2 / 2.0 {
        (mantissa, whole) = (mantissa * 2.0, whole - 1.0);
    }
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    whole + s * series(s * s, 5, |n| 2.0 * LOG2_E / (2 * n + 1) as f32)
}

pub fn pow(base: f32, power: f32) -> f32 {
    let exponent = (power * log2(base.abs())).clamp(-160.0, 160.0);
    let size = scaled_exp(
        (exponent - exponent.round_ties_even()) * LN_2,
        exponent.round_ties_even(),
    );
    match base < 0.0 {
        _ if power == 0.0 || base == 1.0 => 1.0,
        true if power.floor() != power => f32::NAN,
        true if power.abs() % 2.0 == 1.0 => -size,
        _ => size,
    }
}

pub fn sine(angle: f64, quarters: f64) -> f32 {
    let half_turns = (angle * std::f64::consts::FRAC_1_PI + quarters / 2.0).round_ties_even();
    let rest = (half_turns - quarters / 2.0).mul_add(-std::f64::consts::PI, angle) as f32;
    let r = if half_turns % 2.0 == 0.0 { rest } else { -rest };
    if r.abs() > FRAC_PI_2 - 2e-4 {
        return r.signum();
    }
    (r * (r * r))
        .mul_add(
            series(r * r, 6, |n| -alternating(n) / factorial(2 * n + 3)),
            r,
        )
        .clamp(-1.0, 1.0)
}

pub fn atan2(y: f32, x: f32) -> f32 {
    let steep = y.abs() > x.abs();
    let ratio = match steep {
        _ if x == 0.0 && y == 0.0 => 0.0,
        true => (x / y).abs(),
        false => (y / x).abs(),
    };
    let near = |t: f32| t * series(t * t, 9, |n| alternating(n) / (2 * n + 1) as f32);
    let angle = if ratio > SQRT_2 - 1.0 {
        near((ratio - 1.0) / (ratio + 1.0)) + FRAC_PI_4
    } else {
        near(ratio)
    };
    let angle = if steep { FRAC_PI_2 - angle } else { angle };
    let angle = if x < 0.0 { PI - angle } else { angle };
    if y < 0.0 { -angle } else { angle }
}

pub fn hypot(a: f32, b: f32) -> f32 {
    a.mul_add(a, b * b).sqrt()
}

macro_rules! modulo {
    ($name:ident, $float:ty) => {
        pub fn $name(a: $float, b: $float) -> $float {
            let opposed = |rest: $float| if b < 0.0 { rest > 0.0 } else { rest < 0.0 };
            let rest = (-(a / b).floor()).mul_add(b, a);
            let rest = if opposed(rest) { rest + b } else { rest };
            if opposed(rest) || rest.abs() >= b.abs() {
                0.0
            } else {
                rest
            }
        }
    };
}
modulo!(modulo_f32, f32);
modulo!(modulo_f64, f64);

pub fn lerp(a: f32, b: f32, t: f32) -> f32 {
    match t {
        0.0 => a,
        1.0 => b,
        _ => t.mul_add(b - a, a),
    }
}

pub fn smooth(t: f32) -> f32 {
    let t = t.clamp(0.0, 1.0);
    (t * t * t.mul_add(-2.0, 3.0)).clamp(0.0, 1.0)
}

pub fn smooth_min(a: f32, b: f32, k: f32) -> f32 {
    let overlap = k - (a - b).abs();
    if overlap <= 0.0 {
        min(a, b)
    } else {
        min(a, b) - overlap / k * overlap / 4.0
    }
}

pub fn ridge(v: f32, low: f32, high: f32) -> f32 {
    let span = high - low;
    match span <= 0.0 {
        true => low,
        false if (low..=high).contains(&v) => v,
        false => max(high - (modulo_f32(v - low, 2.0 * span) - span).abs(), low),
    }
}

pub fn terrace(v: f32, step: f32, smoothness: f32) -> f32 {
    let whole = (v / step).floor();
    (whole + smooth((v / step - whole - 1.0) / smoothness.clamp(1e-30, 1.0) + 1.0)) * step
}

pub fn spline(v: f32, knots: &[[f32; 2]]) -> f32 {
    if v.is_nan() {
        return v;
    }
    let piece = (1..knots.len() - 1)
        .filter(|&knot| knots[knot][0] <= v)
        .count();
    let chord = |piece: usize| [0, 1].map(|n| knots[piece + 1][n] - knots[piece][n]);
    let ([start, first], [end, last], [run, rise]) = (knots[piece], knots[piece + 1], chord(piece));
    let slope = |[other_run, other_rise]: [f32; 2]| {
        let other = other_rise * (run / other_run);
        let share = (2.0 * other_run + run) / (3.0 * (run + other_run));
        if rise * other > 0.0 {
            rise * (other / (other * share + rise * (1.0 - share)))
        } else {
            0.0
        }
    };
    let leaving = if piece > 0 {
        slope(chord(piece - 1))
    } else {
        rise
    };
    let arriving = if piece + 2 < knots.len() {
        slope(chord(piece + 1))
    } else {
        rise
    };
    let cubic = leaving + arriving - 2.0 * rise;
    let t = max((v - start) * (1.0 / run), 0.0);
    let value = cubic
        .mul_add(t, rise - leaving - cubic)
        .mul_add(t, leaving)
        .mul_add(t, first);
    let (low, high) = (
        if first < last { first } else { last },
        if first > last { first } else { last },
    );
    match value {
        _ if v >= end => last,
        _ if value < low => low,
        _ if value > high => high,
        _ => value,
    }
}

pub fn b_spline(place: Point, step: f64, inner: impl Fn(Point) -> f32) -> f32 {
    if !place
        .iter()
        .all(|coordinate| (coordinate / step).abs() < 1e15)
    {
        return f32::NAN;
    }
    let blend = |coordinate: f64, along: &dyn Fn(f64) -> f32| {
        let line = (coordinate / step).floor();
        let t = (coordinate / step - line) as f32;
        let outer = |t: f32| t * t * t * (1.0 / 6.0);
        let middle = |t: f32| t * t * (0.5 * t - 1.0) + 2.0 / 3.0;
        let [a, b, c, d] = [-1.0, 0.0, 1.0, 2.0].map(|offset| along((line + offset) * step));
        (outer(1.0 - t) * a + middle(t) * b) + (middle(1.0 - t) * c + outer(t) * d)
    };
    blend(place[1], &|y| blend(place[0], &|x| inner([x, y])))
}

pub fn distance([x, y]: Point, points: &[Point], joined: bool) -> f32 {
    if !(x + y).is_finite() {
        return f32::NAN;
    }
    let squared = |n: usize| {
        let (start, end) = (points[n], points[if joined { n + 1 } else { n }]);
        let (along_x, along_y, dx, dy) = (
            end[0] - start[0],
            end[1] - start[1],
            x - start[0],
            y - start[1],
        );
        let length = along_x * along_x + along_y * along_y;
        let t = if length > 0.0 {
            ((dx * along_x + dy * along_y) * (1.0 / length)).clamp(0.0, 1.0)
        } else {
            0.0
        };
        (dx - t * along_x) * (dx - t * along_x) + (dy - t * along_y) * (dy - t * along_y)
    };
    ((0..points.len() - usize::from(joined))
        .map(squared)
        .fold(f64::INFINITY, f64::min) as f32)
        .sqrt()
}
