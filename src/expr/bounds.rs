//! Proven bounds on values, by interval arithmetic.
//!
//! Bounds say nothing of NaN. Rounding never reorders two numbers, so an operation that is
//! monotonic is bounded by its own results at the ends; the others get a margin for rounding.

use crate::kernel::pointwise::{Narrow, Pointwise, Wide};

/// No value that is a number lies outside `low..=high`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bounds {
    pub low: f64,
    pub high: f64,
}

impl Bounds {
    pub const ANY: Self = Self::new(f64::NEG_INFINITY, f64::INFINITY);
    const UNIT: Self = Self::new(0.0, 1.0);

    /// An end that is NaN is taken as unbounded.
    pub const fn new(low: f64, high: f64) -> Self {
        Self {
            low: if low.is_nan() { f64::NEG_INFINITY } else { low },
            high: if high.is_nan() { f64::INFINITY } else { high },
        }
    }

    pub const fn exactly(value: f64) -> Self {
        Self::new(value, value)
    }

    pub fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// Wider on each side by this share of the larger end.
    pub fn padded(self, share: f64) -> Self {
        self.widened(self.size() * share)
    }

    /// With each end rounded to `f32`, as the values are.
    pub fn rounded(self) -> Self {
        self.map(|end| f64::from(end as f32))
    }

    /// The ends, if both are finite. A zero comes out positive.
    pub fn finite(self) -> Option<[f32; 2]> {
        let ends = [self.low as f32 + 0.0, self.high as f32 + 0.0];
        ends.iter().all(|end| end.is_finite()).then_some(ends)
    }

    pub fn of_pointwise(op: Pointwise, args: &[Self], same_args: bool) -> Self {
        use Pointwise as P;
        let [a, b, c] = [0, 1, 2].map(|index| args.get(index).copied().unwrap_or(Self::ANY));
        let own = |end: f64| f64::from(op.of(&[end as f32]));
        let bounds = match op {
            P::Copy => a,
            P::Negate => a.negated(),
            P::Abs => a.abs(),
            P::Floor | P::Ceil | P::Round | P::Sign => a.map(own),
            P::Sqrt => a.max(Self::exactly(0.0)).map(own),
            P::Exp => a.map(own).each_end_padded(1e-6),
            P::Log2 => a.max(Self::exactly(0.0)).map(own).each_end_padded(1e-6),
            P::Add => a.add(b),
            P::Subtract => a.add(b.negated()),
            P::Multiply if same_args => a.abs().map(|end| end * end),
            P::Multiply => a.multiply(b),
            P::MultiplyAdd => a.multiply(b).rounded().add(c),
            P::Divide => a.divide(b),
            P::Modulo => b.hull(Self::exactly(0.0)),
            P::Pow => a.pow(b),
            P::Atan2 => Self::exactly(0.0).widened(std::f32::consts::PI.into()),
            P::Hypot => a
                .abs()
                .corners(b.abs(), |a, b| op.of(&[a as f32, b as f32]).into()),
            P::Min => a.min(b),
            P::Max => a.max(b),
            P::Clamp | P::ClampFinite => a.max(b).min(c),
            P::If => b.hull(c),
            P::Lerp => a.lerp(b, c),
            P::SmoothMin => a.min(b).add(Self::new(-c.high.max(0.0) / 4.0, 0.0)),
            P::Ridge => Self::new(b.low, b.high.max(c.high)),
            P::Terrace => a.widened(b.size()).padded(1e-6),
            P::Not
            | P::Less
            | P::LessOrEqual
            | P::Equal
            | P::NotEqual
            | P::And
            | P::Or
            | P::Smoothstep => Self::UNIT,
        };
        bounds.rounded()
    }

    pub fn of_wide(op: Wide, args: &[Self]) -> Self {
        let (a, b) = (args[0], args[args.len() - 1]);
        match op {
            Wide::Copy => a,
            Wide::Floor | Wide::Ceil | Wide::Round => a.map(|end| op.of(&[end])),
            Wide::Add => a.add(b),
            Wide::Subtract => a.add(b.negated()),
            Wide::Multiply => a.multiply(b),
            Wide::Divide => a.divide(b),
            Wide::Modulo => b.hull(Self::exactly(0.0)),
        }
    }

    pub fn of_narrow(op: Narrow, arg: Self) -> Self {
        match op {
            Narrow::Nearest => arg.rounded(),
            Narrow::Sin | Narrow::Cos => Self::new(-1.0, 1.0),
        }
    }

    fn size(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    fn map(self, rising: impl Fn(f64) -> f64) -> Self {
        Self::new(rising(self.low), rising(self.high))
    }

    fn widened(self, by: f64) -> Self {
        Self::new(self.low - by, self.high + by)
    }

    /// Subnormal results are rounded by more than any share of themselves.
    fn each_end_padded(self, share: f64) -> Self {
        let margin = |end: f64| end.abs() * share + 1e-44;
        let low = self.low - margin(self.low);
        Self::new(
            if self.low >= 0.0 { low.max(0.0) } else { low },
            self.high + margin(self.high),
        )
    }

    fn negated(self) -> Self {
        Self::new(-self.high, -self.low)
    }

    fn abs(self) -> Self {
        Self::new(self.low.max(-self.high).max(0.0), self.size())
    }

    fn min(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.min(other.high))
    }

    fn max(self, other: Self) -> Self {
        Self::new(self.low.max(other.low), self.high.max(other.high))
    }

    fn add(self, other: Self) -> Self {
        Self::new(self.low + other.low, self.high + other.high)
    }

    /// For an operation that is monotonic in each argument.
    fn corners(self, other: Self, op: impl Fn(f64, f64) -> f64) -> Self {
        let along = |a| Self::exactly(op(a, other.low)).hull(Self::exactly(op(a, other.high)));
        along(self.low).hull(along(self.high))
    }

    fn multiply(self, other: Self) -> Self {
        self.corners(other, |a, b| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
    }

    fn divide(self, other: Self) -> Self {
        if other.low > 0.0 || other.high < 0.0 {
            self.corners(other, |a, b| if b.is_infinite() { 0.0 } else { a / b })
        } else {
            Self::ANY
        }
    }

    fn pow(self, power: Self) -> Self {
        let own = |base: f64, power: f64| Pointwise::Pow.of(&[base as f32, power as f32]).into();
        let can_be_whole = power.low.ceil() <= power.high;
        if self.low < 0.0 && can_be_whole {
            let size = self.abs().corners(power, own).each_end_padded(1e-4);
            size.hull(size.negated())
        } else {
            self.max(Self::exactly(0.0))
                .corners(power, own)
                .each_end_padded(1e-4)
        }
    }

    fn lerp(self, to: Self, t: Self) -> Self {
        let overflows = self.size() + to.size() > f32::MAX.into();
        if overflows {
            Self::ANY
        } else if t.low >= 0.0 && t.high <= 1.0 {
            self.hull(to)
        } else {
            let at = |t: f64| {
                self.multiply(Self::exactly(1.0 - t))
                    .add(to.multiply(Self::exactly(t)))
            };
            at(t.low)
                .hull(at(t.high))
                .widened((self.size() + to.size()) * t.size() * 1e-6)
        }
    }
}

impl From<[f32; 2]> for Bounds {
    fn from([low, high]: [f32; 2]) -> Self {
        Self::new(low.into(), high.into())
    }
}
