//! Every built-in function, described once. Argument checks, suggestions and the reference page
//! all come from this table.

use std::fmt::Write;
use std::sync::LazyLock;

use super::lower::{Call, Lowering, Value, elsewhere, noise, shaping};
use crate::kernel::fractal::Basis;
use crate::kernel::pointwise::{Narrow, Pointwise as P, Wide};

type Lower = fn(&mut Call) -> Lowering<Value>;

/// A signature, a range of values, a description, and how a call is lowered.
type Row = (&'static str, &'static str, &'static str, Lower);

#[rustfmt::skip]
const GROUPS: &[(&str, &[Row])] = &[
    ("Maths", &[
        ("abs(v)", "0 and up", "The size of `v`, without its sign.", |c| c.pointwise(P::Abs)),
        ("floor(v)", "", "The whole number at or below `v`.", |c| shaping::whole(c, P::Floor, Wide::Floor)),
        ("ceil(v)", "", "The whole number at or above `v`.", |c| shaping::whole(c, P::Ceil, Wide::Ceil)),
        ("round(v)", "", "The nearest whole number; halves go away from 0.", |c| shaping::whole(c, P::Round, Wide::Round)),
        ("sign(v)", "-1, 0 or 1", "The sign of `v`.", |c| c.pointwise(P::Sign)),
        ("sqrt(v)", "0 and up", "The square root; NaN below 0.", |c| c.pointwise(P::Sqrt)),
        ("exp(v)", "0 and up", "e to the power `v`.", |c| c.pointwise(P::Exp)),
        ("log2(v)", "", "The logarithm to base 2; NaN below 0.", |c| c.pointwise(P::Log2)),
        ("pow(base, power)", "", "`base ^ power`. A negative base needs a whole power.", shaping::pow),
        ("sin(angle)", "-1 to 1", "The sine. Angles are in radians.", |c| shaping::circular(c, Narrow::Sin)),
        ("cos(angle)", "-1 to 1", "The cosine.", |c| shaping::circular(c, Narrow::Cos)),
        ("tan(angle)", "", "The tangent.", shaping::tan),
        ("atan2(y, x)", "-pi to pi", "The angle from the x axis to the point; 0 at the origin.", |c| c.pointwise(P::Atan2)),
        ("hypot(a, b)", "0 and up", "`sqrt(a^2 + b^2)`.", |c| c.pointwise(P::Hypot)),
        ("clamp(v, lo, hi)", "`lo` to `hi`", "`min(max(v, lo), hi)`.", |c| c.pointwise(P::Clamp)),
        ("min(a, b, ...)", "", "The least of two or more; NaN if any is.", |c| shaping::extreme(c, P::Min)),
        ("max(a, b, ...)", "", "The greatest of two or more; NaN if any is.", |c| shaping::extreme(c, P::Max)),
    ]),
    ("Choosing", &[
        ("if(test, a, b)", "", "`a` where `test` is above 0, else `b`. A branch costs nothing where it is not used.", |c| c.pointwise(P::If)),
        ("lerp(a, b, t)", "", "`a + t * (b - a)`: exactly `a` at 0 and `b` at 1, whatever the other is, and there the other costs nothing. `t` is not clamped.", |c| c.pointwise(P::Lerp)),
        ("in_range(v, lo, hi)", "", "The distance to the nearer bound: positive inside, negative outside.", shaping::in_range),
    ]),
    ("Shaping", &[
        ("smoothstep(lo, hi, v)", "0 to 1", "0 up to `lo`, 1 from `hi` on, and `3t^2 - 2t^3` between. With `lo` above `hi` it falls.", shaping::smoothstep),
        ("remap(v, from_lo, from_hi, to_lo, to_hi)", "", "The straight line that takes one range to the other. It is not clamped.", shaping::remap),
        ("smooth_min(a, b, k)", "", "`min(a, b)`, rounded off where the two are within `k`, by at most `k / 4`.", |c| c.pointwise(P::SmoothMin)),
        ("smooth_max(a, b, k)", "", "`max(a, b)`, rounded off in the same way.", shaping::smooth_max),
        ("ridge(v, lo, hi)", "`lo` to `hi`", "`v`, reflected at each bound until it lies between them.", |c| c.pointwise(P::Ridge)),
        ("terrace(v, step, smoothness)", "", "`v` rounded down to a multiple of `step`, with a smooth riser over the last `smoothness` (0 to 1) of each step.", |c| c.pointwise(P::Terrace)),
        ("spline(v, knots)", "its outputs' range", "A monotone cubic through `[[in, out], ...]`, flat past the ends. Each `in` is a constant, greater than the last; an `out` is any expression.", shaping::spline),
    ]),
    ("Noise", &[
        ("perlin(x, y, wavelength, octaves = 1, persistence = 0.5, lacunarity = 2, fractal = 'fbm', seed = 0)", "-1 to 1", "Gradient noise on a square lattice. The fastest on tiles.", |c| noise::fractal(c, Basis::Perlin)),
        ("simplex(x, y, wavelength, octaves = 1, persistence = 0.5, lacunarity = 2, fractal = 'fbm', seed = 0)", "-1 to 1", "Gradient noise on triangles, with no preference for the axes.", |c| noise::fractal(c, Basis::Simplex)),
        ("value(x, y, wavelength, octaves = 1, persistence = 0.5, lacunarity = 2, fractal = 'fbm', seed = 0)", "-1 to 1", "Random values on a square lattice, smoothly blended.", |c| noise::fractal(c, Basis::Value)),
        ("voronoi(x, y, wavelength, output = 'f1', metric = 'euclidean', jitter = 1, seed = 0)", "by output", "Cells around random sites, one to each square of side `wavelength`.", noise::voronoi),
        ("random(x, y, seed = 0)", "0 up to 1", "An unrelated number for each position.", noise::random),
        ("spots(x, y, region_size, spacing, density, quantity, radius, favorability = 1, seed = 0, layer = 0, layers = 1)", "0 and up", "Cones, for ore patches and volcanoes.", elsewhere::spots),
        ("noise_rs(kind, x, y, seed = 0, frequency?, octaves?, lacunarity?, persistence?, attenuation?, source = 'perlin')", "by kind", "The value of the `noise` crate, version 0.9.0, rounded to `f32`.", noise::noise_rs),
    ]),
    ("Places", &[
        ("distance_to_points(x, y, points)", "0 and up", "Metres to the nearest of `[[px, py], ...]`, which are constants.", |c| elsewhere::distance(c, false)),
        ("distance_to_path(x, y, points)", "0 and up", "Metres to the straight segments that join the points in order.", |c| elsewhere::distance(c, true)),
    ]),
    ("Elsewhere", &[
        ("at(e, x2, y2)", "that of `e`", "`e` with `x` and `y` replaced, through every field, `let` and argument that it uses.", elsewhere::at),
        ("slope(e, step = 1)", "0 and up", "Rise over run, by central differences `step` metres each way, at every LOD. It costs four of `e`.", elsewhere::slope),
        ("coarse(e, step)", "that of `e`", "`e` on a lattice anchored at the origin, under a cubic B-spline. Cheap on tiles finer than `step`; a lone point costs sixteen of `e`.", elsewhere::coarse),
    ]),
    ("Data", &[
        ("template(name, x, y)", "by layer", "A layer of the world's template.", elsewhere::template),
        ("image(path, x, y, spacing = 1, filter = 'cubic', edge = 'clamp', channel = 'grey')", "0 to 1", "A PNG, centred on the origin, with `spacing` metres to a pixel.", elsewhere::image),
        ("in_biome(name)", "0 or 1", "Whether this biome has the highest score here.", elsewhere::in_biome),
    ]),
];

#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    pub signature: &'static str,
    pub parameters: Vec<Parameter>,
    /// Whether it takes any number of arguments past its parameters.
    pub variadic: bool,
    pub lower: Lower,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    /// As written in the signature; empty for one that is optional and has no value.
    pub default: Option<&'static str>,
}

pub fn all() -> &'static [Builtin] {
    static ALL: LazyLock<Vec<Builtin>> = LazyLock::new(|| {
        GROUPS
            .iter()
            .flat_map(|group| group.1)
            .map(builtin)
            .collect()
    });
    &ALL
}

pub fn find(name: &str) -> Option<&'static Builtin> {
    all().iter().find(|builtin| builtin.name == name)
}

fn builtin(&(signature, _, _, lower): &Row) -> Builtin {
    let (name, list) = signature
        .trim_end_matches(')')
        .split_once('(')
        .expect("a signature has brackets");
    let parameter = |text: &'static str| match (text.split_once(" = "), text.strip_suffix('?')) {
        (Some((name, default)), _) => Parameter {
            name,
            default: Some(default),
        },
        (_, Some(name)) => Parameter {
            name,
            default: Some(""),
        },
        _ => Parameter {
            name: text,
            default: None,
        },
    };
    Builtin {
        name,
        signature,
        parameters: list
            .trim_end_matches(", ...")
            .split(", ")
            .map(parameter)
            .collect(),
        variadic: list.ends_with("..."),
        lower,
    }
}

/// The tables of the reference page, in Markdown.
pub fn reference() -> String {
    let mut page = String::new();
    for (group, rows) in GROUPS {
        let _ = write!(
            page,
            "\n## {group}\n\n| Function | Range | Gives |\n|---|---|---|\n"
        );
        for (signature, range, description, _) in *rows {
            let _ = writeln!(page, "| `{signature}` | {range} | {description} |");
        }
    }
    page
}
