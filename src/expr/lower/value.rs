//! A number as the language sees it: a linear part in `f64` plus a remainder in `f32`.
//!
//! These rules are part of what an expression means. They look only at how it is written, never at
//! what the graph has folded.

use crate::expr::graph::{Graph, Id};
use crate::kernel::pointwise::{Narrow, Pointwise, Wide};

/// Noise is laid out for coordinates up to this: the valid area, and coarse tiles that overhang it.
pub const REACH: f64 = 3e9;

/// `(c + b y + a x + wide) / divisor + rest`.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    a: f64,
    b: f64,
    c: f64,
    /// An `f64` that is not linear, such as `floor(x)`.
    wide: Option<Id>,
    /// Kept apart so that `floor(x / 49)` is exact at 49. It is 1 unless the value has a position.
    divisor: f64,
    /// How large the linear part can be.
    pub reach: f64,
    pub rest: Option<Id>,
}

/// A [`Value`]'s identity, for hashing.
pub type Key = ([u64; 5], [Option<Id>; 2]);

impl Value {
    pub fn constant(c: f64) -> Self {
        Self {
            a: 0.0,
            b: 0.0,
            c,
            wide: None,
            divisor: 1.0,
            reach: c.abs(),
            rest: None,
        }
    }

    /// `x` and `y` themselves.
    pub fn position(reach: [f64; 2]) -> [Self; 2] {
        let zero = Self::constant(0.0);
        [
            Self {
                a: 1.0,
                reach: reach[0],
                ..zero
            },
            Self {
                b: 1.0,
                reach: reach[1],
                ..zero
            },
        ]
    }

    /// The result of an operation on `f32`s.
    pub fn narrow(node: Id) -> Self {
        Self {
            rest: Some(node),
            ..Self::constant(0.0)
        }
    }

    /// The result of an operation on `f64`s.
    pub fn wide(node: Id, reach: f64) -> Self {
        Self {
            wide: Some(node),
            reach,
            ..Self::constant(0.0)
        }
    }

    pub fn as_constant(self) -> Option<f64> {
        (!self.has_position() && self.rest.is_none()).then_some(self.c)
    }

    /// Whether the linear part varies.
    pub fn has_position(self) -> bool {
        self.a != 0.0 || self.b != 0.0 || self.wide.is_some()
    }

    /// Whether the linear part is sure to be a finite number.
    pub fn is_tame(self) -> bool {
        self.wide.is_none() && self.reach.is_finite()
    }

    pub fn key(self) -> Key {
        let numbers = [self.a, self.b, self.c, self.divisor, self.reach];
        (numbers.map(f64::to_bits), [self.wide, self.rest])
    }

    /// The linear part alone.
    pub fn linear(self, graph: &mut Graph) -> Id {
        let mut terms = Vec::with_capacity(4);
        if self.c != 0.0 || !self.has_position() {
            terms.push(graph.wide_constant(self.c));
        }
        for (factor, axis) in [
            (self.b, Graph::y as fn(&mut Graph) -> Id),
            (self.a, Graph::x),
        ] {
            if factor != 0.0 {
                let axis = axis(graph);
                terms.push(by_constant(graph, Wide::Multiply, axis, factor));
            }
        }
        terms.extend(self.wide);
        let sum = terms[1..]
            .iter()
            .fold(terms[0], |sum, &term| graph.wide(Wide::Add, &[sum, term]));
        by_constant(graph, Wide::Divide, sum, self.divisor)
    }

    /// The linear part rounded to `f32`, plus the remainder.
    pub fn to_f32(self, graph: &mut Graph) -> Id {
        let linear = match self.rest {
            _ if self.has_position() => {
                let linear = self.linear(graph);
                graph.narrow(Narrow::Nearest, linear)
            }
            Some(rest) if self.c == 0.0 => return rest,
            _ => graph.constant(self.c as f32),
        };
        self.rest.map_or(linear, |rest| {
            graph.pointwise(Pointwise::Add, &[linear, rest])
        })
    }

    /// The linear part plus the remainder, in `f64`.
    pub fn to_f64(self, graph: &mut Graph) -> Id {
        let Some(rest) = self.rest else {
            return self.linear(graph);
        };
        let rest = graph.widen(rest);
        if self.c == 0.0 && !self.has_position() {
            return rest;
        }
        let linear = self.linear(graph);
        graph.wide(Wide::Add, &[linear, rest])
    }

    pub fn negate(self, graph: &mut Graph) -> Self {
        Self {
            a: -self.a,
            b: -self.b,
            c: -self.c,
            wide: self
                .wide
                .map(|wide| by_constant(graph, Wide::Multiply, wide, -1.0)),
            rest: self
                .rest
                .map(|rest| graph.pointwise(Pointwise::Negate, &[rest])),
            ..self
        }
    }

    pub fn add(self, other: Self, graph: &mut Graph) -> Self {
        let divisor = match (self.has_position(), other.has_position()) {
            (true, true) if self.divisor != other.divisor => 1.0,
            (true, _) => self.divisor,
            (false, _) => other.divisor,
        };
        let (left, right) = (self.over(divisor, graph), other.over(divisor, graph));
        let sum = Self {
            a: left.a + right.a,
            b: left.b + right.b,
            c: left.c + right.c,
            wide: join(left.wide, right.wide, |both| graph.wide(Wide::Add, both)),
            rest: join(left.rest, right.rest, |both| {
                graph.pointwise(Pointwise::Add, both)
            }),
            reach: left.reach + right.reach,
            divisor,
        };
        sum.settled(graph)
    }

    pub fn subtract(self, other: Self, graph: &mut Graph) -> Self {
        self.add(other.negate(graph), graph)
    }

    pub fn multiply(self, other: Self, graph: &mut Graph) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => Self::constant(a * b),
            (_, Some(factor)) if self.has_position() && factor.is_finite() => {
                self.scale(factor, graph)
            }
            (Some(factor), _) if other.has_position() && factor.is_finite() => {
                other.scale(factor, graph)
            }
            _ => Self::apply(Pointwise::Multiply, &[self, other], graph),
        }
    }

    pub fn divide(self, other: Self, graph: &mut Graph) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => Self::constant(a / b),
            (_, Some(by)) if self.has_position() && by.is_normal() => Self {
                divisor: self.divisor * by,
                reach: self.reach / by.abs(),
                rest: self.rest_by(Pointwise::Divide, by, graph),
                ..self
            },
            _ => Self::apply(Pointwise::Divide, &[self, other], graph),
        }
    }

    /// An operation on arguments that are rounded to `f32`. Constants give a constant.
    pub fn apply(op: Pointwise, args: &[Self], graph: &mut Graph) -> Self {
        let constants = args.iter().map(|arg| arg.as_constant());
        if let Some(constants) = constants.collect::<Option<Vec<_>>>() {
            return Self::constant(of_constants(op, &constants));
        }
        let args: Vec<_> = args.iter().map(|arg| arg.to_f32(graph)).collect();
        Self::narrow(graph.pointwise(op, &args))
    }

    /// Whether an operation that can read its arguments in `f64` does so.
    fn read_wide(args: &[Self]) -> bool {
        args.iter().any(|arg| arg.has_position()) || args.iter().all(|arg| arg.rest.is_none())
    }

    /// `floor`, `ceil` or `round`, which keep a position in `f64`.
    pub fn whole(self, narrow: Pointwise, wide: Wide, graph: &mut Graph) -> Self {
        match self.as_constant() {
            Some(value) => Self::constant(wide.of(&[value])),
            None if self.has_position() => {
                let value = self.to_f64(graph);
                Self::wide(graph.wide(wide, &[value]), self.reach + 1.0)
            }
            None => Self::apply(narrow, &[self], graph),
        }
    }

    pub fn modulo(self, by: Self, graph: &mut Graph) -> Self {
        if let (Some(a), Some(b)) = (self.as_constant(), by.as_constant()) {
            return Self::constant(Wide::Modulo.of(&[a, b]));
        }
        let mut value = self;
        if Self::read_wide(&[self, by]) {
            let args = [self.to_f64(graph), by.to_f64(graph)];
            let rest = graph.wide(Wide::Modulo, &args);
            // Rounding can bring it up to the divisor, so it goes through `%` again.
            value = Self::narrow(graph.narrow(Narrow::Nearest, rest));
        }
        Self::apply(Pointwise::Modulo, &[value, by], graph)
    }

    /// `<`, `<=`, `==` or `!=`.
    pub fn compare(self, test: Pointwise, other: Self, graph: &mut Graph) -> Self {
        if !Self::read_wide(&[self, other]) {
            return Self::apply(test, &[self, other], graph);
        }
        let difference = match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => Self::constant(
                a.partial_cmp(&b)
                    .map_or(f64::NAN, |order| (order as i8).into()),
            ),
            _ => {
                let args = [self.to_f64(graph), other.to_f64(graph)];
                Self::wide(graph.wide(Wide::Subtract, &args), 0.0)
            }
        };
        Self::apply(test, &[difference, Self::constant(0.0)], graph)
    }

    /// `sin` or `cos`.
    pub fn circular(self, op: Narrow, graph: &mut Graph) -> Self {
        if let Some(angle) = self.as_constant() {
            return Self::constant(op.of(angle).into());
        }
        let angle = self.to_f64(graph);
        Self::narrow(graph.narrow(op, angle))
    }

    /// A constant whole power is worked out by squaring and multiplying, so `10^9` is exact.
    pub fn pow(self, power: Self, graph: &mut Graph) -> Self {
        let whole = power
            .as_constant()
            .filter(|power| power.fract() == 0.0 && (1.0..=64.0).contains(&power.abs()));
        let Some(whole) = whole else {
            return Self::apply(Pointwise::Pow, &[self, power], graph);
        };
        let (count, mut result) = (whole.abs() as u32, self);
        for bit in (0..count.ilog2()).rev() {
            result = result.multiply(result, graph);
            if count >> bit & 1 == 1 {
                result = result.multiply(self, graph);
            }
        }
        if whole < 0.0 {
            Self::constant(1.0).divide(result, graph)
        } else {
            result
        }
    }

    fn scale(self, factor: f64, graph: &mut Graph) -> Self {
        let scaled = Self {
            a: self.a * factor,
            b: self.b * factor,
            c: self.c * factor,
            wide: self
                .wide
                .map(|wide| by_constant(graph, Wide::Multiply, wide, factor)),
            reach: self.reach * factor.abs(),
            rest: self.rest_by(Pointwise::Multiply, factor, graph),
            ..self
        };
        scaled.settled(graph)
    }

    fn rest_by(self, op: Pointwise, constant: f64, graph: &mut Graph) -> Option<Id> {
        let args = [self.rest?, graph.constant(constant as f32)];
        Some(graph.pointwise(op, &args))
    }

    /// The same value with another divisor. One of the two divisors is 1, unless they are equal.
    fn over(self, divisor: f64, graph: &mut Graph) -> Self {
        if divisor == self.divisor {
            return self;
        }
        Self {
            a: self.a / self.divisor,
            b: self.b / self.divisor,
            c: self.c / self.divisor * divisor,
            wide: self
                .wide
                .map(|wide| by_constant(graph, Wide::Divide, wide, self.divisor)),
            divisor,
            ..self
        }
    }

    /// Restores the form of a value whose position has cancelled out.
    fn settled(self, graph: &mut Graph) -> Self {
        if self.has_position() {
            return self;
        }
        Self {
            rest: self.rest,
            ..Self::constant(self.over(1.0, graph).c)
        }
    }
}

/// The operations that only pick among their arguments do so in `f64`, which keeps a param whole.
fn of_constants(op: Pointwise, args: &[f64]) -> f64 {
    let min = |a: f64, b: f64| if a < b || a.is_nan() { a } else { b };
    let max = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
    match (op, args) {
        (Pointwise::Abs, &[v]) => v.abs(),
        (Pointwise::Min, &[a, b]) => min(a, b),
        (Pointwise::Max, &[a, b]) => max(a, b),
        (Pointwise::Clamp, &[v, low, high]) => min(max(v, low), high),
        (Pointwise::If, &[test, a, _]) if test > 0.0 => a,
        (Pointwise::If, &[_, _, b]) => b,
        _ => op
            .of(&Vec::from_iter(args.iter().map(|&arg| arg as f32)))
            .into(),
    }
}

fn by_constant(graph: &mut Graph, op: Wide, node: Id, constant: f64) -> Id {
    if constant == 1.0 {
        return node;
    }
    let constant = graph.wide_constant(constant);
    graph.wide(op, &[node, constant])
}

fn join(a: Option<Id>, b: Option<Id>, both: impl FnOnce(&[Id]) -> Id) -> Option<Id> {
    match (a, b) {
        (Some(a), Some(b)) => Some(both(&[a, b])),
        _ => a.or(b),
    }
}
