//! A slow, plain evaluator of the expression language: one point at a time, straight from a tree.
//!
//! It shares no code with the compiler but the seed hash, and follows docs/language.md.

mod maths;
mod noise;
mod number;
mod spots;
mod voronoi;

use std::fmt;

use terrain::kernel::hash::Seed;

use self::maths::{max, min};
use self::number::{Number, Point};

/// An expression. Every call lists all its arguments, in order.
#[derive(Clone, Debug)]
pub enum Term {
    Literal(f64),
    Text(&'static str),
    List(Vec<Term>),
    Name(String),
    Let(String, Box<Term>, Box<Term>),
    /// An operator, a built-in function or a defined one.
    Call(String, Vec<Term>),
}

/// Fields, which have no parameters, and functions.
#[derive(Clone, Debug, Default)]
pub struct Program {
    pub seed: u64,
    pub definitions: Vec<(String, Vec<String>, Term)>,
}

/// A name, what it stands for, the names around that, and the names around this one.
struct Binding<'a>(&'a str, &'a Term, Names<'a>, Names<'a>);
type Names<'a> = Option<&'a Binding<'a>>;

#[derive(Clone, Copy)]
struct Context<'a> {
    program: &'a Program,
    names: Names<'a>,
    /// What `x` and `y` stand for.
    position: [Number; 2],
    point: Point,
}

impl Program {
    pub fn text(&self) -> String {
        let mut text = format!("seed = {}\n", self.seed);
        for (name, parameters, body) in &self.definitions {
            text += &match parameters.is_empty() {
                true => format!("fields.{name} = \"{body}\"\n"),
                false => {
                    format!("functions.{name} = {{ params = {parameters:?}, body = \"{body}\" }}\n")
                }
            };
        }
        text
    }

    pub fn evaluate(&self, field: &str, point: Point) -> f32 {
        let context = Context {
            program: self,
            names: None,
            position: Number::position([3e9; 2]),
            point,
        };
        context.f32(&Term::Name(field.into()))
    }

    fn find(&self, name: &str) -> Option<(&[String], &Term)> {
        let found = self
            .definitions
            .iter()
            .find(|definition| definition.0 == name);
        found.map(|(_, parameters, body)| (&parameters[..], body))
    }
}

impl<'a> Context<'a> {
    fn f32(self, term: &'a Term) -> f32 {
        self.number(term).f32(self.point)
    }

    fn constant(self, term: &'a Term) -> f64 {
        self.number(term).as_constant().expect("a constant")
    }

    fn seed(self, term: &'a Term) -> Seed {
        Seed(self.program.seed).with(match term {
            Term::Text(text) => Seed::from_text(text).0,
            _ => self.constant(term) as i64 as u64,
        })
    }

    fn number(self, term: &'a Term) -> Number {
        match term {
            Term::Literal(value) => Number::constant(*value),
            Term::Name(name) => self.named(name),
            Term::Let(name, value, body) => {
                let binding = Binding(name, value, self.names, self.names);
                Context {
                    names: Some(&binding),
                    ..self
                }
                .number(body)
            }
            Term::Call(name, args) => match self.program.find(name) {
                Some((parameters, body)) => self.call(parameters, args, None, body),
                None => self
                    .placed(name, args)
                    .unwrap_or_else(|| self.plain(name, args)),
            },
            Term::Text(_) | Term::List(_) => panic!("{term} is not a number"),
        }
    }

    fn named(self, name: &str) -> Number {
        let mut bindings = std::iter::successors(self.names, |binding| binding.3);
        match (bindings.find(|binding| binding.0 == name), name) {
            (Some(&Binding(_, value, names, _)), _) => Self { names, ..self }.number(value),
            (None, "x") => self.position[0],
            (None, "y") => self.position[1],
            (None, _) => Self {
                names: None,
                ..self
            }
            .number(self.program.find(name).expect("a field").1),
        }
    }

    fn call(
        self,
        parameters: &'a [String],
        args: &'a [Term],
        bound: Names<'a>,
        body: &'a Term,
    ) -> Number {
        let Some((first, others)) = parameters.split_first() else {
            return Self {
                names: bound,
                ..self
            }
            .number(body);
        };
        self.call(
            others,
            &args[1..],
            Some(&Binding(first, &args[0], self.names, bound)),
            body,
        )
    }

    /// `term` at a place that a function at `from` chose.
    fn afresh(self, term: &'a Term, from: [Number; 2], point: Point) -> f32 {
        let position = Number::position(from.map(|axis| (axis.reach / 3e9).round().max(1.0) * 3e9));
        Self {
            position,
            point,
            ..self
        }
        .f32(term)
    }

    /// The functions that take a position or evaluate elsewhere.
    fn placed(self, name: &str, args: &'a [Term]) -> Option<Number> {
        let point = self.point;
        let position = |first: usize| [self.number(&args[first]), self.number(&args[first + 1])];
        let place = |first| position(first).map(|axis| axis.f64(point));
        let text = |index: usize| {
            if let Term::Text(text) = args[index] {
                text
            } else {
                ""
            }
        };
        let constant = |index: usize| self.constant(&args[index]);
        Some(match name {
            "at" => Self {
                position: position(1),
                ..self
            }
            .number(&args[0]),
            "slope" => {
                let side = |axis: usize, by: f64| {
                    let mut position = self.position;
                    position[axis] = position[axis].add(Number::constant(by));
                    Self { position, ..self }.number(&args[0])
                };
                let rises =
                    [0, 1].map(|axis| side(axis, constant(1)).subtract(side(axis, -constant(1))));
                Number::apply(rises, point, |[a, b]| maths::hypot(a, b))
                    .divide(Number::constant(2.0 * constant(1)), point)
            }
            "coarse" => {
                let inner = |point| self.afresh(&args[0], self.position, point);
                Number::narrow(maths::b_spline(
                    self.position.map(|axis| axis.f64(point)),
                    constant(1),
                    inner,
                ))
            }
            "perlin" | "simplex" | "value" => {
                let (wavelength, lacunarity, seed) =
                    (constant(2), constant(5), self.seed(&args[7]));
                let noise = noise::Noise {
                    basis: name,
                    fractal: text(6),
                    position: position(0),
                    point,
                    wavelength,
                    lacunarity,
                    seed,
                };
                noise.sum(constant(3) as u32, self.number(&args[4]))
            }
            "voronoi" => {
                let cells = voronoi::Cells {
                    wavelength: constant(2),
                    metric: text(4),
                    jitter: constant(5) as f32,
                    seed: self.seed(&args[6]),
                };
                cells.output(text(3), position(0), point)
            }
            "random" => Number::narrow(noise::random(place(0), self.seed(&args[2]))),
            "noise_rs" => Number::narrow(noise::from_crate(
                text(0),
                place(1),
                constant(3) as u32,
                constant(4),
            )),
            "spots" => {
                let (layer, layers) = (constant(9) as usize, constant(10) as usize);
                let spots = spots::Spots {
                    region_size: constant(2),
                    spacing: constant(3),
                    seed: self.seed(&args[8]),
                    layer,
                    layers,
                };
                let from = position(0);
                Number::narrow(spots.height(place(0), &|point| {
                    [4, 5, 6, 7].map(|n| self.afresh(&args[n], from, point))
                }))
            }
            "distance_to_points" | "distance_to_path" => {
                let points: Vec<_> = pairs(&args[2])
                    .map(|pair| pair.map(|term| self.constant(term)))
                    .collect();
                Number::narrow(maths::distance(
                    place(0),
                    &points,
                    name == "distance_to_path",
                ))
            }
            "spline" => {
                let (v, knots) = (
                    self.number(&args[0]),
                    pairs(&args[1]).map(|pair| pair.map(|term| self.number(term))),
                );
                let knots: Vec<_> = knots.collect();
                let value = maths::spline(
                    v.f32(point),
                    &knots
                        .iter()
                        .map(|knot| knot.map(|n| n.f32(point)))
                        .collect::<Vec<_>>(),
                );
                Number::result(value, knots.iter().map(|knot| knot[1]).chain([v]))
            }
            _ => return None,
        })
    }

    /// Operators, and the functions of plain numbers.
    fn plain(self, name: &str, args: &'a [Term]) -> Number {
        let (point, args): (_, Vec<_>) = (
            self.point,
            args.iter().map(|arg| self.number(arg)).collect(),
        );
        let one = |op: fn(f32) -> f32| Number::apply([args[0]], point, |[v]| op(v));
        let two = |a, b, op: fn(f32, f32) -> f32| Number::apply([a, b], point, |[a, b]| op(a, b));
        let three = |op: fn(f32, f32, f32) -> f32| {
            Number::apply([args[0], args[1], args[2]], point, |[a, b, c]| op(a, b, c))
        };
        let least = |a, b| Number::pick([a, b], point, |[a, b]| min(a, b));
        let most = |a, b| Number::pick([a, b], point, |[a, b]| max(a, b));
        let sine = |quarters| Number::result(maths::sine(args[0].f64(point), quarters), [args[0]]);
        match (name, &args[..]) {
            ("-", &[v]) => v.negate(),
            ("!", _) => one(|v| if v > 0.0 { 0.0 } else { 1.0 }),
            ("+", &[a, b]) => a.add(b),
            ("-", &[a, b]) => a.subtract(b),
            ("*", &[a, b]) => a.multiply(b, point),
            ("/", &[a, b]) => a.divide(b, point),
            ("%", &[a, b]) => a.modulo(b, point),
            ("^" | "pow", &[a, b]) => a.pow(b, point),
            ("<" | "<=" | ">" | ">=" | "==" | "!=", &[a, b]) => a.compare(name, b, point),
            ("&&", &[a, b]) => two(a, b, |a, b| (a > 0.0 && b > 0.0).into()),
            ("||", &[a, b]) => two(a, b, |a, b| (a > 0.0 || b > 0.0).into()),
            ("floor", &[v]) => v.whole(f64::floor, point),
            ("ceil", &[v]) => v.whole(f64::ceil, point),
            ("round", &[v]) => v.whole(f64::round, point),
            ("abs", _) => Number::pick([args[0]], point, |[v]| v.abs()),
            ("sign", _) => one(|v| if v == 0.0 { v } else { v.signum() }),
            ("sqrt", _) => one(f32::sqrt),
            ("exp", _) => one(maths::exp),
            ("log2", _) => one(maths::log2),
            ("sin", _) => sine(0.0),
            ("cos", _) => sine(1.0),
            ("tan", _) => two(sine(0.0), sine(1.0), |a, b| a / b),
            ("atan2", &[y, x]) => two(y, x, maths::atan2),
            ("hypot", &[a, b]) => two(a, b, maths::hypot),
            ("min", _) => args[1..].iter().fold(args[0], |a, &b| least(a, b)),
            ("max", _) => args[1..].iter().fold(args[0], |a, &b| most(a, b)),
            ("clamp", &[v, low, high]) => Number::pick([v, low, high], point, |[v, low, high]| {
                min(max(v, low), high)
            }),
            ("if", &[test, a, b]) => {
                Number::pick(
                    [test, a, b],
                    point,
                    |[test, a, b]| if test > 0.0 { a } else { b },
                )
            }
            ("lerp", _) => three(maths::lerp),
            ("in_range", &[v, low, high]) => least(v.subtract(low), high.subtract(v)),
            ("smoothstep", &[low, high, v]) => {
                two(v.subtract(low), high.subtract(low), |past, span| {
                    maths::smooth(if past == span { 1.0 } else { past / span })
                })
            }
            ("remap", &[v, a, b, c, d]) => v
                .subtract(a)
                .divide(b.subtract(a), point)
                .multiply(d.subtract(c), point)
                .add(c),
            ("smooth_min", _) => three(maths::smooth_min),
            ("smooth_max", &[a, b, k]) => {
                Number::apply([a.negate(), b.negate(), k], point, |[a, b, k]| {
                    maths::smooth_min(a, b, k)
                })
                .negate()
            }
            ("ridge", _) => three(maths::ridge),
            ("terrace", _) => three(maths::terrace),
            _ => panic!("the reference has no `{name}` of {} arguments", args.len()),
        }
    }
}

fn pairs(list: &Term) -> impl Iterator<Item = [&Term; 2]> {
    fn items(term: &Term) -> &[Term] {
        if let Term::List(items) = term {
            items
        } else {
            panic!("{term} is not a list")
        }
    }
    items(list)
        .iter()
        .map(|pair| [&items(pair)[0], &items(pair)[1]])
}

impl fmt::Display for Term {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let joined = |terms: &[Self]| {
            terms
                .iter()
                .map(Self::to_string)
                .collect::<Vec<_>>()
                .join(", ")
        };
        match self {
            Self::Literal(value) if value.is_sign_negative() => write!(f, "({value:?})"),
            Self::Literal(value) => write!(f, "{value:?}"),
            Self::Text(text) => write!(f, "'{text}'"),
            Self::List(items) => write!(f, "[{}]", joined(items)),
            Self::Name(name) => f.write_str(name),
            Self::Let(name, value, body) => write!(f, "(let {name} = {value}; {body})"),
            Self::Call(name, args) => match &args[..] {
                _ if name.starts_with(char::is_alphabetic) => write!(f, "{name}({})", joined(args)),
                [a, b] => write!(f, "({a} {name} {b})"),
                _ => write!(f, "({name}{})", joined(args)),
            },
        }
    }
}
