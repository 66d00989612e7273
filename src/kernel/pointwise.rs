//! Operations whose result at a sample depends only on their arguments at that sample.
//!
//! An argument that is shorter than the result repeats; see [`Repeating`].

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::maths;
use super::simd::level;
use super::vector::{Doubles, Exact, Floats, LANES, Repeating, load, splat, store, width};

/// Writes `$body` of the arguments, one vector of type `$vector` at a time.
macro_rules! map {
    ($vector:ident, $args:ident, $out:ident, |$simd:ident, $($arg:ident),+| $body:expr) => {{
        #[inline(always)]
        fn run<S: Simd>($simd: S, args: &[&[<$vector<S> as SimdBase<S>>::Element]], out: &mut [<$vector<S> as SimdBase<S>>::Element]) {
            let &[$($arg),+] = args else { unreachable!("wrong number of arguments") };
            $(let $arg = Repeating::new($arg, out.len());)+
            for (index, line) in out.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
                $(let $arg = $arg.line(index);)+
                for vector in 0..LANES / $vector::<S>::LEN {
                    let at = vector * $vector::<S>::LEN;
                    $(let $arg: $vector<S> = load($simd, $arg, at);)+
                    store::<S, $vector<S>>($body, line, at);
                }
            }
        }
        dispatch!(level(), simd => run(simd, $args, $out))
    }};
}

/// An operation on `f32`s. A test gives 1 or 0, and a value above 0 is true.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Pointwise {
    Copy,
    Negate,
    Abs,
    Floor,
    Ceil,
    Round,
    Sign,
    Sqrt,
    Exp,
    Log2,
    Not,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
    Pow,
    Atan2,
    Hypot,
    Min,
    Max,
    Less,
    LessOrEqual,
    Equal,
    NotEqual,
    And,
    Or,
    /// Of the distance past the lower edge, and the distance between the edges.
    Smoothstep,
    /// `a * b + c`, rounded twice as the two operations would be.
    MultiplyAdd,
    Clamp,
    /// As `Clamp`, but infinity gives NaN.
    ClampFinite,
    If,
    Lerp,
    SmoothMin,
    Ridge,
    Terrace,
}

impl Pointwise {
    /// Writes the result for each sample.
    pub fn apply(self, args: &[&[f32]], out: &mut [f32]) {
        macro_rules! each {
            ($($closure:tt)*) => { map!(Floats, args, out, $($closure)*) };
        }
        match self {
            Self::Copy => each!(|s, v| v),
            Self::Negate => each!(|s, v| -v),
            Self::Abs => each!(|s, v| v.abs()),
            Self::Floor => each!(|s, v| v.floor()),
            Self::Ceil => each!(|s, v| v.ceil()),
            Self::Round => each!(|s, v| v.round()),
            Self::Sign => each!(|s, v| v.abs().simd_gt(0.0).select(splat(s, 1.0).copysign(v), v)),
            Self::Sqrt => each!(|s, v| v.sqrt()),
            Self::Exp => each!(|s, v| maths::exp::<S>(v)),
            Self::Log2 => each!(|s, v| maths::log2::<S>(v)),
            Self::Not => each!(|s, v| truth(s, !v.simd_gt(0.0))),
            Self::Add => each!(|s, a, b| a + b),
            Self::Subtract => each!(|s, a, b| a - b),
            Self::Multiply => each!(|s, a, b| a * b),
            Self::Divide => each!(|s, a, b| a / b),
            Self::Modulo => each!(|s, a, b| maths::modulo(a, b, splat(s, 0.0))),
            Self::Pow => each!(|s, a, b| maths::pow::<S>(a, b)),
            Self::Atan2 => each!(|s, y, x| maths::atan2::<S>(y, x)),
            Self::Hypot => each!(|s, a, b| a.fma(a, b * b).sqrt()),
            Self::Min => each!(|s, a, b| min::<S>(a, b)),
            Self::Max => each!(|s, a, b| max::<S>(a, b)),
            Self::Less => each!(|s, a, b| truth(s, a.simd_lt(b))),
            Self::LessOrEqual => each!(|s, a, b| truth(s, a.simd_le(b))),
            Self::Equal => each!(|s, a, b| truth(s, a.simd_eq(b))),
            Self::NotEqual => each!(|s, a, b| truth(s, !a.simd_eq(b))),
            Self::And => each!(|s, a, b| truth(s, a.simd_gt(0.0) & b.simd_gt(0.0))),
            Self::Or => each!(|s, a, b| truth(s, a.simd_gt(0.0) | b.simd_gt(0.0))),
            Self::Smoothstep => each!(|s, past, span| {
                smooth::<S>(past.simd_eq(span).select(splat(s, 1.0), past / span))
            }),
            Self::MultiplyAdd => each!(|s, a, b, c| a * b + c),
            Self::Clamp => each!(|s, v, low, high| min::<S>(max::<S>(v, low), high)),
            Self::ClampFinite => each!(|s, v, low, high| {
                let finite = v.abs().simd_lt(f32::INFINITY);
                finite.select(v.within(low, high), splat(s, f32::NAN))
            }),
            Self::If => each!(|s, test, a, b| test.simd_gt(0.0).select(a, b)),
            Self::Lerp => each!(|s, a, b, t| {
                t.simd_eq(0.0)
                    .select(a, t.simd_eq(1.0).select(b, t.fma(b - a, a)))
            }),
            Self::SmoothMin => each!(|s, a, b, k| smooth_min::<S>(a, b, k)),
            Self::Ridge => each!(|s, v, low, high| ridge::<S>(v, low, high)),
            Self::Terrace => each!(|s, v, step, smoothness| terrace::<S>(v, step, smoothness)),
        }
    }

    /// The result for one sample.
    pub fn of(self, args: &[f32]) -> f32 {
        let lines: Vec<_> = args.iter().map(|&arg| [arg; LANES]).collect();
        let args: Vec<&[f32]> = lines.iter().map(|line| &line[..]).collect();
        let mut out = [0.0; LANES];
        self.apply(&args, &mut out);
        out[0]
    }
}

#[inline(always)]
fn truth<S: Simd>(simd: S, mask: S::mask32s) -> Floats<S> {
    mask.select(splat(simd, 1.0), splat(simd, 0.0))
}

/// NaN if either is.
#[inline(always)]
fn min<S: Simd>(a: Floats<S>, b: Floats<S>) -> Floats<S> {
    a.is_nan().select(a, a.lesser(b))
}

/// NaN if either is.
#[inline(always)]
fn max<S: Simd>(a: Floats<S>, b: Floats<S>) -> Floats<S> {
    a.is_nan().select(a, a.greater(b))
}

/// `3t^2 - 2t^3`, with `t` and the result kept within 0 and 1.
#[inline(always)]
fn smooth<S: Simd>(t: Floats<S>) -> Floats<S> {
    let t = t.within(0.0, 1.0);
    (t * t * t.fma(-2.0, 3.0)).within(0.0, 1.0)
}

/// `min(a, b) - (k - |a - b|)^2 / 4k` where the two are within `k`.
#[inline(always)]
fn smooth_min<S: Simd>(a: Floats<S>, b: Floats<S>, k: Floats<S>) -> Floats<S> {
    let overlap = k - (a - b).abs();
    let least = min::<S>(a, b);
    overlap
        .simd_le(0.0)
        .select(least, least - overlap / k * overlap * 0.25)
}

/// `v` reflected at each bound until it lies between them.
#[inline(always)]
fn ridge<S: Simd>(v: Floats<S>, low: Floats<S>, high: Floats<S>) -> Floats<S> {
    let span = high - low;
    let along = maths::modulo(v - low, span + span, splat(v.token(), 0.0));
    let reflected = max::<S>(high - (along - span).abs(), low);
    let reflected = (v.simd_ge(low) & v.simd_le(high)).select(v, reflected);
    span.simd_le(0.0).select(low, reflected)
}

/// `v` rounded down to a whole step, with a smooth riser over the last `smoothness` of each step.
#[inline(always)]
fn terrace<S: Simd>(v: Floats<S>, step: Floats<S>, smoothness: Floats<S>) -> Floats<S> {
    let steps = v / step;
    let whole = steps.floor();
    let riser = (steps - whole - 1.0) / smoothness.within(1e-30, 1.0) + 1.0;
    (whole + smooth::<S>(riser)) * step
}

/// An operation on `f64`s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Wide {
    Copy,
    Floor,
    Ceil,
    Round,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl Wide {
    /// Writes the result for each sample.
    pub fn apply(self, args: &[&[f64]], out: &mut [f64]) {
        macro_rules! each {
            ($($closure:tt)*) => { map!(Doubles, args, out, $($closure)*) };
        }
        match self {
            Self::Copy => each!(|s, v| v),
            Self::Floor => each!(|s, v| v.floor()),
            Self::Ceil => each!(|s, v| v.ceil()),
            Self::Round => each!(|s, v| v.round()),
            Self::Add => each!(|s, a, b| a + b),
            Self::Subtract => each!(|s, a, b| a - b),
            Self::Multiply => each!(|s, a, b| a * b),
            Self::Divide => each!(|s, a, b| a / b),
            Self::Modulo => each!(|s, a, b| maths::modulo(a, b, Doubles::<S>::splat(s, 0.0))),
        }
    }

    /// The result for one sample.
    pub fn of(self, args: &[f64]) -> f64 {
        let lines: Vec<_> = args.iter().map(|&arg| [arg; LANES]).collect();
        let args: Vec<&[f64]> = lines.iter().map(|line| &line[..]).collect();
        let mut out = [0.0; LANES];
        self.apply(&args, &mut out);
        out[0]
    }
}

/// An operation from `f64` to `f32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Narrow {
    Nearest,
    Sin,
    Cos,
}

impl Narrow {
    /// Writes the result for each sample. The argument does not repeat.
    pub fn apply(self, arg: &[f64], out: &mut [f32]) {
        dispatch!(level(), simd => self.run(simd, arg, out));
    }

    #[inline(always)]
    fn run<S: Simd>(self, simd: S, arg: &[f64], out: &mut [f32]) {
        let pairs = arg
            .chunks_exact(width::<S>())
            .zip(out.chunks_exact_mut(width::<S>()));
        for (arg, out) in pairs {
            let halves: [Doubles<S>; 2] = [load(simd, arg, 0), load(simd, arg, width::<S>() / 2)];
            let result = match self {
                Self::Nearest => halves[0].narrow(halves[1]),
                Self::Sin => maths::sine::<S>(halves, 0.0),
                Self::Cos => maths::sine::<S>(halves, 1.0),
            };
            result.store_slice(out);
        }
    }

    /// The result for one sample.
    pub fn of(self, arg: f64) -> f32 {
        let mut out = [0.0; LANES];
        self.apply(&[arg; LANES], &mut out);
        out[0]
    }
}

/// Writes each `f32` as an `f64`.
pub fn widen(arg: &[f32], out: &mut [f64]) {
    dispatch!(level(), _simd => {
        for (out, &value) in out.iter_mut().zip(arg) {
            *out = value.into();
        }
    });
}
