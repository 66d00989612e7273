//! Seeded random programs over every operator and every function that needs no file.

use fastrand::Rng;

use super::reference::{Program, Term};

/// Names and numbers of arguments.
#[rustfmt::skip]
const PLAIN: &[(&str, usize)] = &[
    ("-", 1), ("!", 1), ("+", 2), ("+", 2), ("+", 2), ("-", 2), ("-", 2), ("*", 2), ("*", 2), ("*", 2), ("/", 2), ("%", 2),
    ("^", 2), ("<", 2), ("<=", 2), (">", 2), (">=", 2), ("==", 2), ("!=", 2), ("&&", 2), ("||", 2), ("abs", 1), ("floor", 1),
    ("ceil", 1), ("round", 1), ("sign", 1), ("sqrt", 1), ("exp", 1), ("log2", 1), ("pow", 2), ("sin", 1), ("cos", 1),
    ("tan", 1), ("atan2", 2), ("hypot", 2), ("clamp", 3), ("min", 2), ("min", 3), ("max", 2), ("if", 3), ("lerp", 3),
    ("in_range", 3), ("smoothstep", 3), ("remap", 5), ("smooth_min", 3), ("smooth_max", 3), ("ridge", 3), ("terrace", 3),
];
const LITERALS: [f64; 16] = [
    0.0, 1.0, 1.0, 2.0, 3.0, -1.0, -2.0, 0.5, 0.1, -0.3, 4.0, 49.0, 17.25, 1000.0, 1e-3, 1e9,
];

pub struct Generator {
    random: Rng,
    program: Program,
    /// The `let`s and parameters in scope.
    locals: Vec<String>,
    /// How many more of the functions that multiply the reference's work may be used.
    multipliers: usize,
}

impl Generator {
    /// A program with some fields and functions, and last of all `height`.
    pub fn program(seed: u64) -> Program {
        let program = Program {
            seed,
            definitions: Vec::new(),
        };
        let mut generator = Self {
            random: Rng::with_seed(seed),
            program,
            locals: Vec::new(),
            multipliers: 2,
        };
        for number in 0..generator.random.usize(..4) {
            let parameters = generator.pick(&[0, 0, 1, 2]);
            generator.define(format!("f{number}"), parameters, 2);
        }
        generator.define("height".into(), 0, 3);
        generator.program
    }

    fn define(&mut self, name: String, parameters: usize, depth: u32) {
        self.locals = (0..parameters).map(|n| format!("p{n}")).collect();
        let body = self.term(depth);
        self.program
            .definitions
            .push((name, std::mem::take(&mut self.locals), body));
    }

    fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.random.usize(..options.len())].clone()
    }

    fn literal(&mut self, options: &[f64]) -> Term {
        Term::Literal(self.pick(options))
    }

    fn text(&mut self, options: &[&'static str]) -> Term {
        Term::Text(self.pick(options))
    }

    fn term(&mut self, depth: u32) -> Term {
        let Some(below) = depth.checked_sub(1) else {
            return self.leaf();
        };
        match self.random.u32(..20) {
            0..8 => {
                let (name, count) = self.pick(PLAIN);
                call(name, (0..count).map(|_| self.term(below)).collect())
            }
            8..13 => self.of_position(below),
            13..15 => self.choice(below),
            15 => {
                let (name, value) = (format!("v{}", self.random.u32(..2)), self.term(below));
                self.locals.push(name.clone());
                let body = self.term(depth);
                self.locals.pop();
                Term::Let(name, value.into(), body.into())
            }
            16 if !self.program.definitions.is_empty() => {
                let (name, parameters, _) = self.pick(&self.program.definitions.clone());
                match parameters.len() {
                    0 => Term::Name(name),
                    count => Term::Call(name, (0..count).map(|_| self.term(below)).collect()),
                }
            }
            17 => {
                let inputs = [-30.0, -0.4, 0.0, 0.1, 0.5, 20.0];
                let varying = self.random.bool();
                let mut knot = |&input| {
                    Term::List(vec![
                        Term::Literal(input),
                        if varying {
                            self.leaf()
                        } else {
                            self.literal(&LITERALS)
                        },
                    ])
                };
                let knots: Vec<_> = inputs.iter().map(&mut knot).collect();
                call(
                    "spline",
                    vec![
                        self.term(below),
                        Term::List(knots[..self.random.usize(2..=6)].into()),
                    ],
                )
            }
            _ => self.elsewhere(below),
        }
    }

    fn leaf(&mut self) -> Term {
        let fields = self
            .program
            .definitions
            .iter()
            .filter(|definition| definition.1.is_empty());
        let names: Vec<_> = fields
            .map(|field| field.0.clone())
            .chain(self.locals.clone())
            .collect();
        match self.random.u32(..8) {
            0 => name("x"),
            1 => name("y"),
            2..4 => self.literal(&LITERALS),
            4..6 if !names.is_empty() => Term::Name(self.pick(&names)),
            _ => self.fractal([name("x"), name("y")], Term::Literal(0.5)),
        }
    }

    /// A choice whose selector is often the same over a whole block.
    fn choice(&mut self, depth: u32) -> Term {
        let selector = match self.random.u32(..3) {
            0 => name(self.pick(&["x", "y"])),
            1 => call("-", vec![name("x"), name("y")]),
            _ => self.leaf(),
        };
        let (a, b) = (self.term(depth), self.term(depth));
        match self.random.bool() {
            true => call("if", vec![selector, a, b]),
            false => call(
                "lerp",
                vec![
                    a,
                    b,
                    call(
                        "smoothstep",
                        vec![Term::Literal(0.0), Term::Literal(0.01), selector],
                    ),
                ],
            ),
        }
    }

    /// Plain, scaled, rotated, warped or arbitrary.
    fn position(&mut self, depth: u32) -> [Term; 2] {
        let kind = self.random.u32(..9);
        [("x", "y"), ("y", "x")].map(|(own, other)| match kind {
            0..3 => name(own),
            3 => call(
                "+",
                vec![
                    call(
                        self.pick(&["*", "/"]),
                        vec![name(own), self.literal(&[-3.0, 0.7, 49.0])],
                    ),
                    self.literal(&LITERALS),
                ],
            ),
            4 => call(
                "+",
                vec![
                    call("*", vec![name(own), Term::Literal(0.8)]),
                    call("*", vec![self.literal(&[0.6, -0.6]), name(other)]),
                ],
            ),
            5..8 => call(
                "+",
                vec![
                    name(own),
                    call("*", vec![self.literal(&[2.0, 40.0]), self.term(depth)]),
                ],
            ),
            _ => self.term(depth),
        })
    }

    fn wavelength(&mut self) -> Term {
        self.literal(&[0.5, 1.0, 3.3, 9.0, 16.0, 40.0, 64.0, 250.0, 1e5])
    }

    fn seed(&mut self) -> Term {
        if self.random.bool() {
            self.literal(&[0.0, 1.0, -7.0])
        } else {
            self.text(&["wet", "dry"])
        }
    }

    fn fractal(&mut self, [x, y]: [Term; 2], persistence: Term) -> Term {
        let (wavelength, octaves, lacunarity) = (
            self.wavelength(),
            self.literal(&[1.0, 1.0, 2.0, 4.0]),
            self.literal(&[2.0, 2.0, 1.7, 0.5]),
        );
        let args = vec![
            x,
            y,
            wavelength,
            octaves,
            persistence,
            lacunarity,
            self.text(&["fbm", "fbm", "ridged", "billow"]),
            self.seed(),
        ];
        call(self.pick(&["perlin", "simplex", "value"]), args)
    }

    fn of_position(&mut self, depth: u32) -> Term {
        let [x, y] = self.position(depth);
        match self.random.u32(..16) {
            0..6 => {
                let persistence = self.literal(&[0.5, 0.0, 0.8, 1.5]);
                self.fractal([x, y], persistence)
            }
            6 => {
                let persistence = self.fractal([name("x"), name("y")], Term::Literal(0.5));
                self.fractal([x, y], persistence)
            }
            7..13 => {
                let output = self.text(&[
                    "f1", "f2", "f2-f1", "edge", "edge", "id", "site_x", "site_y",
                ]);
                let metric = self.text(&["euclidean", "euclidean", "manhattan", "chebyshev"]);
                call(
                    "voronoi",
                    vec![
                        x,
                        y,
                        self.wavelength(),
                        output,
                        metric,
                        self.literal(&[1.0, 1.0, 0.4, 0.0]),
                        self.seed(),
                    ],
                )
            }
            13 => call("random", vec![x, y, self.seed()]),
            14 => {
                let points = (0..self.random.usize(2..9))
                    .map(|_| Term::List(vec![self.literal(&LITERALS), self.literal(&LITERALS)]));
                let points = Term::List(points.collect());
                call(
                    self.pick(&["distance_to_points", "distance_to_path"]),
                    vec![x, y, points],
                )
            }
            _ => {
                let kind = self.text(&[
                    "perlin",
                    "open_simplex",
                    "super_simplex",
                    "fbm",
                    "ridged_multi",
                ]);
                call(
                    "noise_rs",
                    vec![
                        kind,
                        x,
                        y,
                        self.literal(&[0.0, 7.0]),
                        self.literal(&[0.013, 0.3]),
                    ],
                )
            }
        }
    }

    fn elsewhere(&mut self, depth: u32) -> Term {
        let ([x, y], kind) = (self.position(depth), self.random.u32(..5));
        if kind < 2 || self.multipliers == 0 {
            return call("at", vec![self.term(depth), x, y]);
        }
        self.multipliers -= if kind == 4 { self.multipliers } else { 1 };
        match kind {
            2 => call("slope", vec![self.term(depth), self.literal(&[1.0, 0.25])]),
            3 => call(
                "coarse",
                vec![self.term(depth), self.literal(&[0.3, 4.0, 50.0])],
            ),
            _ => {
                let (size, layers) = (self.pick(&[9.0, 60.0, 2000.0]), self.pick(&[1.0, 1.0, 2.0]));
                // Constants and new noise only: a name could hide another `spots`.
                let mut around = |middle: f64| {
                    let noise = self.fractal([name("x"), name("y")], Term::Literal(0.5));
                    call(
                        "*",
                        vec![
                            Term::Literal(middle),
                            call("+", vec![noise, self.literal(&[0.3, 1.1])]),
                        ],
                    )
                };
                let [density, quantity, radius] = [2.0, size * size, size / 3.0].map(&mut around);
                let favorability = self.pick(&[Term::Literal(1.0), name("x"), radius.clone()]);
                let [size, spacing, layer, layers] =
                    [size, size / 2.5, layers - 1.0, layers].map(Term::Literal);
                call(
                    "spots",
                    vec![
                        x,
                        y,
                        size,
                        spacing,
                        density,
                        quantity,
                        radius,
                        favorability,
                        self.seed(),
                        layer,
                        layers,
                    ],
                )
            }
        }
    }
}

fn name(name: &str) -> Term {
    Term::Name(name.into())
}

fn call(name: &str, args: Vec<Term>) -> Term {
    Term::Call(name.into(), args)
}
