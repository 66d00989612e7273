//! The `noise` crate's generators and fractals, guarded against the inputs that make it panic.

use noise::core::worley::{ReturnType, distance_functions, worley_2d};
use noise::permutationtable::PermutationTable;
use noise::{
    BasicMulti, Billow, Checkerboard, Cylinders, Fbm, HybridMulti, MultiFractal, NoiseFn,
    OpenSimplex, Perlin, PerlinSurflet, RidgedMulti, Seedable, Simplex, SuperSimplex, Value,
};

use super::positions::Positions;

/// The most octaves that the crate's fractals take.
pub const MAX_OCTAVES: u32 = 32;
/// A fractal adds its octave's number to the seed, which must not overflow.
pub const MAX_FRACTAL_SEED: u32 = u32::MAX - MAX_OCTAVES;
/// The crate converts coordinates to integers, and panics past their range.
const MAX_CELL: f64 = 1e18;

type Function = Box<dyn Fn([f64; 2]) -> f64 + Send + Sync>;

/// One of the crate's noise functions.
pub struct NoiseRs {
    function: Function,
    /// The largest factor that any octave scales a coordinate by.
    finest: f64,
    peak: f64,
    /// How many times it calls a generator.
    pub octaves: usize,
}

/// What makes a [`NoiseRs`]. What is `None` keeps the crate's default.
#[derive(Clone, Debug)]
pub struct Settings {
    pub generator: Generator,
    pub fractal: Option<Fractal>,
    pub seed: u32,
    pub frequency: Option<f64>,
    pub octaves: Option<u32>,
    pub lacunarity: Option<f64>,
    pub persistence: Option<f64>,
    pub attenuation: Option<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Generator {
    Perlin,
    PerlinSurflet,
    Simplex,
    OpenSimplex,
    SuperSimplex,
    Value,
    Worley,
    WorleyDistance,
    Checkerboard,
    Cylinders,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fractal {
    Fbm,
    Billow,
    RidgedMulti,
    BasicMulti,
    HybridMulti,
}

impl NoiseRs {
    /// `None` for a fractal of a generator that cannot be one's source.
    pub fn new(settings: &Settings) -> Option<Self> {
        let (seed, frequency) = (settings.seed, settings.frequency.unwrap_or(1.0));
        let worley = |kind| {
            let table = PermutationTable::new(seed);
            move |point: [f64; 2]| {
                worley_2d(&table, distance_functions::euclidean, kind, point.into())
            }
        };
        // Each peak is a bound that the crate's formula cannot pass, not the largest value seen.
        Some(match (settings.generator, settings.fractal) {
            (Generator::Perlin, _) => Self::seeded::<Perlin>(settings, 1.0),
            (Generator::PerlinSurflet, _) => Self::seeded::<PerlinSurflet>(settings, 1.0),
            (Generator::Simplex, _) => Self::seeded::<Simplex>(settings, 1.05),
            (Generator::OpenSimplex, _) => Self::seeded::<OpenSimplex>(settings, 0.6),
            (Generator::SuperSimplex, _) => Self::seeded::<SuperSimplex>(settings, 1.05),
            (Generator::Value, _) => Self::seeded::<Value>(settings, 1.0),
            (_, Some(_)) => return None,
            (Generator::Worley, _) => Self::scaled(worley(ReturnType::Value), frequency, 1.0),
            (Generator::WorleyDistance, _) => {
                Self::scaled(worley(ReturnType::Distance), frequency, 2.0)
            }
            (Generator::Checkerboard, _) => {
                Self::scaled(|point| Checkerboard::default().get(point), frequency, 1.0)
            }
            (Generator::Cylinders, _) => {
                Self::scaled(|point| Cylinders::new().get(point), frequency, 1.0)
            }
        })
    }

    fn scaled(
        function: impl Fn([f64; 2]) -> f64 + Send + Sync + 'static,
        frequency: f64,
        peak: f64,
    ) -> Self {
        Self {
            function: Box::new(move |[x, y]| function([x * frequency, y * frequency])),
            finest: frequency,
            octaves: 1,
            peak,
        }
    }

    fn seeded<T>(settings: &Settings, peak: f64) -> Self
    where
        T: Default + Seedable + NoiseFn<f64, 2> + Send + Sync + 'static,
    {
        macro_rules! fractal {
            ($noise:expr) => {{
                let mut noise = $noise;
                noise = settings
                    .octaves
                    .into_iter()
                    .fold(noise, |noise, n| noise.set_octaves(n as usize));
                noise = settings
                    .frequency
                    .into_iter()
                    .fold(noise, MultiFractal::set_frequency);
                noise = settings
                    .lacunarity
                    .into_iter()
                    .fold(noise, MultiFractal::set_lacunarity);
                noise = settings
                    .persistence
                    .into_iter()
                    .fold(noise, MultiFractal::set_persistence);
                let growth = std::iter::repeat_n(noise.lacunarity.max(1.0), noise.octaves);
                Self {
                    finest: noise.frequency * growth.product::<f64>(),
                    peak: fractal_peak(settings.fractal, peak, noise.persistence, noise.octaves),
                    octaves: noise.octaves,
                    function: Box::new(move |point| noise.get(point)),
                }
            }};
        }
        let seed = settings.seed;
        match settings.fractal {
            Some(Fractal::Fbm) => fractal!(Fbm::<T>::new(seed)),
            Some(Fractal::Billow) => fractal!(Billow::<T>::new(seed)),
            Some(Fractal::BasicMulti) => fractal!(BasicMulti::<T>::new(seed)),
            Some(Fractal::HybridMulti) => fractal!(HybridMulti::<T>::new(seed)),
            Some(Fractal::RidgedMulti) => {
                let attenuation = settings.attenuation.into_iter();
                fractal!(
                    attenuation.fold(RidgedMulti::<T>::new(seed), RidgedMulti::set_attenuation)
                )
            }
            None => {
                let noise = T::default().set_seed(seed);
                Self::scaled(
                    move |point| noise.get(point),
                    settings.frequency.unwrap_or(1.0),
                    peak,
                )
            }
        }
    }

    /// The least and greatest result.
    pub fn bounds(&self) -> [f32; 2] {
        let peak = (self.peak * 1.000_001) as f32;
        [-peak, peak]
    }

    /// Writes the crate's value at each position; NaN where it would panic.
    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        let mut last = ([f64::NAN; 2], f32::NAN);
        for (index, out) in out.iter_mut().enumerate() {
            let point = positions.get(index);
            // Lines are filled out by repeating their last position.
            if point != last.0 {
                let safe = point.iter().all(|v| v.abs() * self.finest < MAX_CELL);
                last = (
                    point,
                    if safe {
                        (self.function)(point) as f32
                    } else {
                        f32::NAN
                    },
                );
            }
            *out = last.1;
        }
    }
}

/// A bound on a fractal whose source stays within `peak`.
fn fractal_peak(fractal: Option<Fractal>, peak: f64, persistence: f64, octaves: usize) -> f64 {
    let weights = std::iter::successors(Some(persistence), |weight| Some(weight * persistence));
    match fractal {
        None | Some(Fractal::Fbm) => peak,
        Some(Fractal::Billow) => (2.0 * peak - 1.0).max(1.0),
        // The crate scales the sum by at most 2, and subtracts 1.
        Some(Fractal::RidgedMulti) => {
            let signal = ((peak - 1.0) * (peak - 1.0)).max(1.0);
            2.0 * signal * (1.0 + weights.take(octaves - 1).sum::<f64>()) - 1.0
        }
        Some(Fractal::BasicMulti) => weights
            .take(octaves - 1)
            .fold(peak, |most, _| most * peak.max(1.0)),
        // The crate scales the sum by at most one over the persistence.
        Some(Fractal::HybridMulti) => {
            let first = peak * persistence;
            let step = |(sum, weight): (f64, f64), scale| {
                let term = weight.max(1.0) * peak * scale;
                (sum + term, term)
            };
            weights.take(octaves - 1).fold((first, first), step).0 / persistence
        }
    }
}

impl std::fmt::Debug for NoiseRs {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("NoiseRs")
    }
}
