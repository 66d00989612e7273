//! A value with its linear part, at one point.

use super::maths;

pub type Point = [f64; 2];

/// `(c + b y + a x + wide) / divisor + rest`.
#[derive(Clone, Copy, Debug)]
pub struct Number {
    a: f64,
    b: f64,
    c: f64,
    pub wide: Option<f64>,
    divisor: f64,
    pub reach: f64,
    pub rest: Option<f32>,
}

impl Number {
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

    pub fn narrow(value: f32) -> Self {
        Self {
            rest: Some(value),
            ..Self::constant(0.0)
        }
    }

    pub fn wide(value: f64, reach: f64) -> Self {
        Self {
            wide: Some(value),
            reach,
            ..Self::constant(0.0)
        }
    }

    pub fn position([x, y]: [f64; 2]) -> [Self; 2] {
        [
            Self {
                a: 1.0,
                reach: x,
                ..Self::constant(0.0)
            },
            Self {
                b: 1.0,
                reach: y,
                ..Self::constant(0.0)
            },
        ]
    }

    /// A function's value, which is a constant if all its arguments are.
    pub fn result(value: f32, args: impl IntoIterator<Item = Self>) -> Self {
        match args.into_iter().all(|arg| arg.as_constant().is_some()) {
            true => Self::constant(value.into()),
            false => Self::narrow(value),
        }
    }

    pub fn apply<const N: usize>(
        args: [Self; N],
        point: Point,
        op: impl Fn([f32; N]) -> f32,
    ) -> Self {
        Self::result(op(args.map(|arg| arg.f32(point))), args)
    }

    /// An operation whose result is one of its arguments, give or take a sign.
    pub fn pick<const N: usize>(
        args: [Self; N],
        point: Point,
        op: impl Fn([f64; N]) -> f64,
    ) -> Self {
        match args.iter().all(|arg| arg.as_constant().is_some()) {
            true => Self::constant(op(args.map(|arg| arg.c))),
            false => Self::narrow(op(args.map(|arg| arg.f32(point).into())) as f32),
        }
    }

    fn moves(self) -> bool {
        self.a != 0.0 || self.b != 0.0 || self.wide.is_some()
    }

    pub fn as_constant(self) -> Option<f64> {
        (!self.moves() && self.rest.is_none()).then_some(self.c)
    }

    pub fn linear(self, [x, y]: Point) -> f64 {
        let terms = [(self.c, 1.0), (self.b, y), (self.a, x)]
            .into_iter()
            .filter(|term| term.0 != 0.0);
        let sum = terms
            .map(|(factor, axis)| factor * axis)
            .chain(self.wide)
            .reduce(|sum, term| sum + term);
        sum.unwrap_or(self.c) / self.divisor
    }

    pub fn f32(self, point: Point) -> f32 {
        match self.rest {
            Some(rest) if !self.moves() && self.c == 0.0 => rest,
            Some(rest) => self.linear(point) as f32 + rest,
            None => self.linear(point) as f32,
        }
    }

    pub fn f64(self, point: Point) -> f64 {
        match self.rest {
            Some(rest) if !self.moves() && self.c == 0.0 => rest.into(),
            Some(rest) => self.linear(point) + f64::from(rest),
            None => self.linear(point),
        }
    }

    fn map_linear(self, op: impl Fn(f64) -> f64) -> Self {
        Self {
            a: op(self.a),
            b: op(self.b),
            c: op(self.c),
            wide: self.wide.map(op),
            ..self
        }
    }

    fn settled(self) -> Self {
        if self.moves() {
            self
        } else {
            Self {
                rest: self.rest,
                ..Self::constant(self.c / self.divisor)
            }
        }
    }

    pub fn negate(self) -> Self {
        Self {
            rest: self.rest.map(|rest| -rest),
            ..self.map_linear(|part| -part)
        }
    }

    pub fn add(self, other: Self) -> Self {
        let divisor = match (self.moves(), other.moves()) {
            (true, true) if self.divisor != other.divisor => 1.0,
            (true, _) => self.divisor,
            (false, _) => other.divisor,
        };
        let [p, q] = [self, other].map(|side| match side.divisor == divisor {
            true => side,
            false => Self {
                c: side.c / side.divisor * divisor,
                ..side.map_linear(|part| part / side.divisor)
            },
        });
        let wide = p.wide.into_iter().chain(q.wide).reduce(|a, b| a + b);
        let rest = p.rest.into_iter().chain(q.rest).reduce(|a, b| a + b);
        Self {
            a: p.a + q.a,
            b: p.b + q.b,
            c: p.c + q.c,
            wide,
            divisor,
            reach: p.reach + q.reach,
            rest,
        }
        .settled()
    }

    pub fn subtract(self, other: Self) -> Self {
        self.add(other.negate())
    }

    pub fn multiply(self, other: Self, point: Point) -> Self {
        for (value, by) in [(self, other), (other, self)] {
            match (value.as_constant(), by.as_constant()) {
                (Some(a), Some(b)) => return Self::constant(a * b),
                (_, Some(by)) if value.moves() && by.is_finite() => {
                    let (reach, rest) = (
                        value.reach * by.abs(),
                        value.rest.map(|rest| rest * by as f32),
                    );
                    return Self {
                        reach,
                        rest,
                        ..value.map_linear(|part| part * by)
                    }
                    .settled();
                }
                _ => {}
            }
        }
        Self::apply([self, other], point, |[a, b]| a * b)
    }

    pub fn divide(self, other: Self, point: Point) -> Self {
        match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => Self::constant(a / b),
            (_, Some(by)) if self.moves() && by.is_normal() => Self {
                divisor: self.divisor * by,
                reach: self.reach / by.abs(),
                rest: self.rest.map(|rest| rest / by as f32),
                ..self
            },
            _ => Self::apply([self, other], point, |[a, b]| a / b),
        }
    }

    pub fn whole(self, op: fn(f64) -> f64, point: Point) -> Self {
        match self.as_constant() {
            Some(value) => Self::constant(op(value)),
            None if self.moves() => Self::wide(op(self.f64(point)), self.reach + 1.0),
            None => Self::narrow(op(self.f32(point).into()) as f32),
        }
    }

    pub fn modulo(self, by: Self, point: Point) -> Self {
        let wide = maths::modulo_f64(self.f64(point), by.f64(point));
        match (self.as_constant(), by.as_constant()) {
            (Some(_), Some(_)) => Self::constant(wide),
            _ if self.moves() || by.moves() => {
                Self::narrow(maths::modulo_f32(wide as f32, by.f32(point)))
            }
            _ => Self::narrow(maths::modulo_f32(self.f32(point), by.f32(point))),
        }
    }

    pub fn compare(self, test: &str, other: Self, point: Point) -> Self {
        let order = match (self.as_constant(), other.as_constant()) {
            (Some(a), Some(b)) => a.partial_cmp(&b),
            _ if self.moves() || other.moves() => {
                ((self.f64(point) - other.f64(point)) as f32).partial_cmp(&0.0)
            }
            _ => self.f32(point).partial_cmp(&other.f32(point)),
        };
        let holds = order.map_or(test == "!=", |order| match test {
            "<" => order.is_lt(),
            "<=" => order.is_le(),
            ">" => order.is_gt(),
            ">=" => order.is_ge(),
            "==" => order.is_eq(),
            _ => order.is_ne(),
        });
        Self::result(holds.into(), [self, other])
    }

    pub fn pow(self, power: Self, point: Point) -> Self {
        match power
            .as_constant()
            .filter(|power| power.fract() == 0.0 && (1.0..=64.0).contains(&power.abs()))
        {
            Some(1.0) => self,
            Some(whole) if whole < 0.0 => {
                Self::constant(1.0).divide(self.pow(Self::constant(-whole), point), point)
            }
            Some(whole) if whole % 2.0 == 1.0 => self
                .pow(Self::constant(whole - 1.0), point)
                .multiply(self, point),
            Some(whole) => {
                let half = self.pow(Self::constant(whole / 2.0), point);
                half.multiply(half, point)
            }
            None => Self::apply([self, power], point, |[base, power]| {
                maths::pow(base, power)
            }),
        }
    }
}
