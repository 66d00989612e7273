//! Lowers the functions that make something random of a position.

use super::call::{LENGTHS, plain};
use super::{Call, Lowering, Value};
use crate::expr::graph::{Id, RoutineId};
use crate::expr::routine::Routine;
use crate::kernel::fractal::{self, Basis, Fold, Fractal};
use crate::kernel::noise_rs::{self, Generator, NoiseRs};
use crate::kernel::pointwise::{Narrow, Pointwise, Wide};
use crate::kernel::voronoi::{self, Metric, Output, SITE_STEPS, Voronoi};

const MAX_OCTAVES: u32 = 32;
/// A lattice has 50 bits for a place, and needs some of them for the place within a cell.
const MAX_CELLS: f64 = (1_u64 << 42) as f64;
/// Its power for the last octave must fit an `f32`.
const MAX_PERSISTENCE: f64 = 10.0;

const FOLDS: &[(&str, Fold)] = &[
    ("fbm", Fold::Fbm),
    ("ridged", Fold::Ridged),
    ("billow", Fold::Billow),
];
const METRICS: &[(&str, Metric)] = &[
    ("euclidean", Metric::Euclidean),
    ("manhattan", Metric::Manhattan),
    ("chebyshev", Metric::Chebyshev),
];
const OUTPUTS: &[(&str, Output)] = &[
    ("f1", Output::F1),
    ("f2", Output::F2),
    ("f2-f1", Output::Gap),
    ("edge", Output::Edge),
    ("id", Output::Id),
    ("site_x", Output::OffsetX),
    ("site_y", Output::OffsetY),
];
const GENERATORS: &[(&str, Generator)] = &[
    ("perlin", Generator::Perlin),
    ("perlin_surflet", Generator::PerlinSurflet),
    ("simplex", Generator::Simplex),
    ("open_simplex", Generator::OpenSimplex),
    ("super_simplex", Generator::SuperSimplex),
    ("value", Generator::Value),
    ("worley", Generator::Worley),
    ("worley_distance", Generator::WorleyDistance),
    ("checkerboard", Generator::Checkerboard),
    ("cylinders", Generator::Cylinders),
];
const FRACTALS: &[(&str, noise_rs::Fractal)] = &[
    ("fbm", noise_rs::Fractal::Fbm),
    ("billow", noise_rs::Fractal::Billow),
    ("ridged_multi", noise_rs::Fractal::RidgedMulti),
    ("basic_multi", noise_rs::Fractal::BasicMulti),
    ("hybrid_multi", noise_rs::Fractal::HybridMulti),
];

pub fn fractal(call: &mut Call, basis: Basis) -> Lowering<Value> {
    let position = call.position();
    let wavelength = call.constant("wavelength", LENGTHS);
    let octaves = call.whole("octaves", 1..=MAX_OCTAVES);
    let persistence = call.number("persistence");
    let lacunarity = call.constant("lacunarity", 0.01..=100.0);
    let (fold, seed) = (call.choice("fractal", FOLDS), call.seed());
    let (position, persistence) = (position?, persistence?);
    check_cells(call, position, wavelength?)?;
    let mut settings = fractal::Settings {
        basis,
        fold: fold?,
        wavelength: wavelength?,
        octaves: 0..octaves?,
        persistence: 1.0,
        lacunarity: lacunarity?,
        seed: seed?,
        reach: position.map(|axis| axis.reach),
    };
    if persistence.as_constant().is_none() {
        return varying_persistence(call, &settings, position, persistence);
    }
    settings.persistence = call.constant("persistence", 0.0..=MAX_PERSISTENCE)?;
    octaves_at(call, &settings, position)
}

/// Refuses a lattice so fine that its samples would all stand on the same few places in a cell.
fn check_cells(call: &mut Call, position: [Value; 2], wavelength: f64) -> Lowering<()> {
    let reach = position[0].reach.max(position[1].reach);
    if reach / wavelength <= MAX_CELLS {
        return Ok(());
    }
    let message = format!(
        "`wavelength` must be at least {:.1e} for coordinates that can reach {reach:.1e}, not {}",
        reach / MAX_CELLS * 1.05,
        plain(wavelength)
    );
    let help = "for a value that is unrelated to its neighbours, use `random`";
    Err(call.fail("wavelength", message, Some(help.into())))
}

fn octaves_at(
    call: &mut Call,
    settings: &fractal::Settings,
    position: [Value; 2],
) -> Lowering<Value> {
    let routine = call.routine(settings, |_| Ok(Routine::Fractal(Fractal::new(settings))))?;
    Ok(Value::narrow(on_lattice(call, routine, position)))
}

/// Sums single octaves by Horner's rule, and divides by the sum of their weights.
fn varying_persistence(
    call: &mut Call,
    settings: &fractal::Settings,
    position: [Value; 2],
    persistence: Value,
) -> Lowering<Value> {
    let clamp = |call: &mut Call, value, low, high| {
        Value::apply(
            Pointwise::Clamp,
            &[value, Value::constant(low), Value::constant(high)],
            call.graph(),
        )
    };
    let persistence = clamp(call, persistence, 0.0, MAX_PERSISTENCE);
    let mut sums: Option<[Value; 2]> = None;
    for number in settings.octaves.clone().rev() {
        let octave = fractal::Settings {
            octaves: number..number + 1,
            ..settings.clone()
        };
        let terms = [octaves_at(call, &octave, position)?, Value::constant(1.0)];
        let graph = call.graph();
        let step = |sums: [Value; 2]| {
            [0, 1].map(|n| sums[n].multiply(persistence, graph).add(terms[n], graph))
        };
        sums = Some(sums.map_or(terms, step));
    }
    let [sum, weights] = sums.expect("there is at least one octave");
    let mean = sum.divide(weights, call.graph());
    Ok(clamp(call, mean, -1.0, 1.0))
}

/// Calls a routine that takes the linear parts, and the remainders as a warp.
fn on_lattice(call: &mut Call, routine: RoutineId, position: [Value; 2]) -> Id {
    let graph = call.graph();
    let mut args = position.map(|axis| axis.linear(graph)).to_vec();
    if position.iter().any(|axis| axis.rest.is_some()) {
        args.extend(position.map(|axis| axis.rest.unwrap_or_else(|| graph.constant(0.0))));
    }
    let mut result = graph.call(routine, &args);
    // A lattice reads the linear part's bits, and would make a number of NaN.
    for (axis, linear) in position.into_iter().zip(args) {
        if !axis.is_tame() {
            let zero_or_nan = graph.wide(Wide::Subtract, &[linear, linear]);
            let zero_or_nan = graph.narrow(Narrow::Nearest, zero_or_nan);
            let sound = graph.constant(0.0);
            let sound = graph.pointwise(Pointwise::Equal, &[zero_or_nan, sound]);
            let nan = graph.constant(f32::NAN);
            result = graph.pointwise(Pointwise::If, &[sound, result, nan]);
        }
    }
    result
}

pub fn voronoi(call: &mut Call) -> Lowering<Value> {
    let (position, wavelength) = (call.position(), call.constant("wavelength", LENGTHS));
    let (output, metric) = (
        call.choice("output", OUTPUTS),
        call.choice("metric", METRICS),
    );
    let (jitter, seed) = (call.constant("jitter", 0.0..=1.0), call.seed());
    let position = position?;
    check_cells(call, position, wavelength?)?;
    let settings = voronoi::Settings {
        wavelength: wavelength?,
        output: output?,
        metric: metric?,
        jitter: jitter? as f32,
        seed: seed?,
        reach: position.map(|axis| axis.reach),
    };
    let routine = call.routine(&settings, |_| Ok(Routine::Voronoi(Voronoi::new(&settings))))?;
    let value = Value::narrow(on_lattice(call, routine, position));
    let from = match settings.output {
        Output::OffsetX => position[0],
        Output::OffsetY => position[1],
        _ => return Ok(value),
    };
    // Rounding to the steps that sites stand on gives every sample of a cell the same bits.
    let graph = call.graph();
    let wide = Value::wide(from.to_f64(graph), from.reach);
    let steps = wide.multiply(Value::constant(SITE_STEPS / settings.wavelength), graph);
    let steps = steps.add(value.multiply(Value::constant(SITE_STEPS), graph), graph);
    let steps = steps.whole(Pointwise::Round, Wide::Round, graph);
    Ok(steps.multiply(Value::constant(settings.wavelength / SITE_STEPS), graph))
}

pub fn random(call: &mut Call) -> Lowering<Value> {
    let (position, seed) = (call.position(), call.seed()?);
    let routine = call.routine(seed, |_| Ok(Routine::Random(seed)))?;
    Ok(call.sample(routine, position?))
}

pub fn noise_rs(call: &mut Call) -> Lowering<Value> {
    let position = call.position()?;
    let generators = GENERATORS
        .iter()
        .map(|&(name, generator)| (name, (Some(generator), None)));
    let fractals = FRACTALS
        .iter()
        .map(|&(name, fractal)| (name, (None, Some(fractal))));
    let (generator, fractal) =
        call.choice("kind", &generators.chain(fractals).collect::<Vec<_>>())?;
    let unused: &[&str] = match fractal {
        None => &[
            "octaves",
            "lacunarity",
            "persistence",
            "attenuation",
            "source",
        ],
        Some(noise_rs::Fractal::RidgedMulti) => &[],
        Some(_) => &["attenuation"],
    };
    if let Some(name) = unused.iter().find(|name| call.is_given(name)) {
        return Err(call.fail(name, format!("this kind of noise has no `{name}`"), None));
    }
    let mut optional = |name, range| {
        call.is_given(name)
            .then(|| call.constant(name, range))
            .transpose()
    };
    let settings = noise_rs::Settings {
        frequency: optional("frequency", 1e-12..=1e6)?,
        lacunarity: optional("lacunarity", 0.01..=100.0)?,
        persistence: optional("persistence", 1e-6..=MAX_PERSISTENCE)?,
        attenuation: optional("attenuation", 1e-3..=1e3)?,
        octaves: call
            .is_given("octaves")
            .then(|| call.whole("octaves", 1..=noise_rs::MAX_OCTAVES))
            .transpose()?,
        seed: call.whole(
            "seed",
            0..=fractal.map_or(u32::MAX, |_| noise_rs::MAX_FRACTAL_SEED),
        )?,
        generator: generator.map_or_else(|| call.choice("source", GENERATORS), Ok)?,
        fractal,
    };
    let routine = call.routine(&settings, |call| {
        let message = "this generator cannot be a fractal's source".into();
        NoiseRs::new(&settings)
            .map(Routine::NoiseRs)
            .ok_or_else(|| call.fail("source", message, None))
    })?;
    Ok(call.sample(routine, position))
}
