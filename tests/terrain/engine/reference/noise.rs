//! The point formulas of the noises.

use noise::{Fbm, MultiFractal, NoiseFn, OpenSimplex, Perlin, RidgedMulti, SuperSimplex};
use terrain::kernel::hash::Seed;

use super::maths::{max, min};
use super::number::{Number, Point};

const KEY_STEPS: [u32; 2] = [0x9e37_79b1, 0x6c8e_9cf5];

/// One axis of a lattice at one point.
#[derive(Clone, Copy)]
pub struct Place {
    key: u32,
    step: u32,
    pub fraction: f32,
}

impl Place {
    pub fn new(
        axis: usize,
        value: Number,
        point: Point,
        frequency: f64,
        offset: f64,
        key: u32,
    ) -> Self {
        let whole_bits = ((value.reach * frequency + 2.0).to_bits() >> 52) as i32 - 1023;
        let precision = (50 - whole_bits).clamp(0, 32);
        let large = 1.5 * 2_f64.powi(52 - precision);
        let fixed = value
            .linear(point)
            .mul_add(frequency, large + offset)
            .to_bits()
            .wrapping_sub(large.to_bits());
        let fraction = ((fixed << (32 - precision)) as u32 >> 9) as f32 / 8_388_608.0;
        let moved = value
            .rest
            .unwrap_or(0.0)
            .mul_add(frequency as f32, fraction);
        let cells = (moved.floor() + 12_582_912.0)
            .to_bits()
            .wrapping_sub(12_582_912_f32.to_bits());
        let cell = ((fixed >> precision) as u32).wrapping_add(cells);
        let lost =
            (value.wide.is_some() || !value.reach.is_finite()) && !value.linear(point).is_finite();
        Self {
            key: cell.wrapping_mul(KEY_STEPS[axis]).wrapping_add(key),
            step: KEY_STEPS[axis],
            fraction: if lost {
                f32::NAN
            } else {
                moved - moved.floor()
            },
        }
    }

    /// The key of the cell that is `cells` further on.
    pub fn key(self, cells: i32) -> u32 {
        self.key.wrapping_add(self.step.wrapping_mul(cells as u32))
    }
}

pub fn hash(key_x: u32, key_y: u32) -> u32 {
    (key_x ^ key_y).wrapping_mul(key_x ^ key_y)
}

pub struct Noise<'a> {
    pub basis: &'a str,
    pub fractal: &'a str,
    pub position: [Number; 2],
    pub point: Point,
    pub wavelength: f64,
    pub lacunarity: f64,
    pub seed: Seed,
}

impl Noise<'_> {
    pub fn sum(&self, octaves: u32, persistence: Number) -> Number {
        if let Some(persistence) = persistence.as_constant() {
            let weight = |octave| (0..octave).fold(1.0, |weight, _| weight * persistence);
            let total: f64 = (0..octaves).map(weight).sum();
            return self.folded((0..octaves).map(|octave| (octave, weight(octave) / total)));
        }
        let clamp = |value, low, high| {
            Number::apply([value], self.point, |[value]| min(max(value, low), high))
        };
        let persistence = clamp(persistence, 0.0, 10.0);
        let horner = |term: &dyn Fn(u32) -> Number| {
            (0..octaves)
                .rev()
                .map(term)
                .reduce(|sum, term| sum.multiply(persistence, self.point).add(term))
                .unwrap()
        };
        let sum = horner(&|octave| self.folded([(octave, 1.0)].into_iter()));
        clamp(
            sum.divide(horner(&|_| Number::constant(1.0)), self.point),
            -1.0,
            1.0,
        )
    }

    /// Sums octaves, each given by its number and its share of the amplitude.
    fn folded(&self, octaves: impl Iterator<Item = (u32, f64)>) -> Number {
        let size = |octave| self.add(-0.0, octave).abs();
        Number::narrow(match self.fractal {
            "fbm" => octaves.fold(-0.0, |sum, octave| self.add(sum, octave)),
            "ridged" => octaves.fold(1.0, |sum, octave| sum - 2.0 * size(octave)),
            _ => octaves.fold(-1.0, |sum, octave| sum + 2.0 * size(octave)),
        })
    }

    fn add(&self, sum: f32, (number, share): (u32, f64)) -> f32 {
        let multiple = (0..number).fold(1.0, |multiple, _| multiple * self.lacunarity);
        let cells = if self.basis == "simplex" {
            [2.0, 2.0 / 3_f64.sqrt()]
        } else {
            [1.0; 2]
        };
        let [x, y] = [0, 1].map(|axis| {
            let seed = self.seed.with(number.into()).with(axis as u64);
            let frequency = multiple / self.wavelength * cells[axis];
            Place::new(
                axis,
                self.position[axis],
                self.point,
                frequency,
                seed.unit(),
                seed.0 as u32,
            )
        });
        let amplitude = share * 0.9999;
        match self.basis {
            "perlin" => perlin(sum, x, y, amplitude / 0.660_82),
            "simplex" => simplex(sum, x, y, amplitude / 31.733),
            _ => value(sum, x, y, (amplitude / 2_147_483_648.0) as f32),
        }
    }
}

fn gradient(hash: u32, scale: [f64; 2]) -> [f32; 2] {
    let angle = (f64::from(hash >> 29) + 0.5) * std::f64::consts::FRAC_PI_4;
    [
        (angle.cos() * scale[0]) as f32,
        (angle.sin() * scale[1]) as f32,
    ]
}

fn fade(t: f32) -> f32 {
    let a = t.mul_add(t, -t);
    a.mul_add(6.0, -2.0).mul_add(a * (t - 0.5), t)
}

fn perlin(sum: f32, x: Place, y: Place, scale: f64) -> f32 {
    let (tx, ty) = (x.fraction, y.fraction);
    let [[south, south_slope], [north, north_slope]] = [0, 1].map(|row| {
        let [west, east] =
            [0, 1].map(|column| gradient(hash(x.key(column), y.key(row)), [scale; 2]));
        let gap = (east[0] - west[0]).mul_add(tx - 1.0, -west[0]);
        [
            fade(tx).mul_add(gap, west[0] * tx),
            fade(tx).mul_add(east[1] - west[1], west[1]),
        ]
    });
    let gap = (north_slope - south_slope).mul_add(ty, north - south - north_slope);
    fade(ty).mul_add(gap, south_slope.mul_add(ty, sum + south))
}

fn value(sum: f32, x: Place, y: Place, scale: f32) -> f32 {
    let blend = |[a, b]: [f32; 2], t: f32| fade(t).mul_add(b - a, a);
    let row = |row| {
        blend(
            [0, 1].map(|column| hash(x.key(column), y.key(row)) as i32 as f32 * scale),
            x.fraction,
        )
    };
    fade(y.fraction).mul_add(row(1) - row(0), sum + row(0))
}

fn simplex(mut sum: f32, x: Place, y: Place, scale: f64) -> f32 {
    for row in [0, 1] {
        let lead = ((x.key(0) ^ y.key(row)) & 1) as i32;
        let dy = y.fraction - row as f32;
        for column in [0, 2] {
            let dx = x.fraction + lead as f32 - column as f32;
            let [gx, gy] = gradient(
                hash(x.key(column - lead), y.key(row)),
                [scale, scale * 3_f64.sqrt()],
            );
            let falloff =
                ((-dx).mul_add(dx, 3.0) - (y.fraction * 3.0 - 3.0 * row as f32) * dy).max(0.0);
            sum = (falloff * falloff * (falloff * falloff)).mul_add(gy.mul_add(dy, gx * dx), sum);
        }
    }
    sum
}

pub fn random([x, y]: Point, seed: Seed) -> f32 {
    let mix = |bits: u64| {
        let steps = [
            (30, 0xbf58_476d_1ce4_e5b9),
            (27, 0x94d0_49bb_1331_11eb),
            (31, 1),
        ];
        let start = bits.wrapping_add(0x9e37_79b9_7f4a_7c15);
        steps.into_iter().fold(start, |bits, (shift, factor)| {
            (bits ^ (bits >> shift)).wrapping_mul(factor)
        })
    };
    let bits = mix(mix((x + 0.0).to_bits() ^ seed.0) ^ (y + 0.0).to_bits());
    if (x + y).is_finite() {
        (bits >> 40) as f32 / 16_777_216.0
    } else {
        f32::NAN
    }
}

pub fn from_crate(kind: &str, place: Point, seed: u32, frequency: f64) -> f32 {
    let growth = if matches!(kind, "fbm" | "ridged_multi") {
        Fbm::<Perlin>::DEFAULT_LACUNARITY.powi(6)
    } else {
        1.0
    };
    if !place
        .iter()
        .all(|coordinate| coordinate.abs() * frequency * growth < 1e18)
    {
        return f32::NAN;
    }
    let scaled = place.map(|coordinate| coordinate * frequency);
    (match kind {
        "perlin" => Perlin::new(seed).get(scaled),
        "open_simplex" => OpenSimplex::new(seed).get(scaled),
        "super_simplex" => SuperSimplex::new(seed).get(scaled),
        "fbm" => Fbm::<Perlin>::new(seed).set_frequency(frequency).get(place),
        _ => RidgedMulti::<Perlin>::new(seed)
            .set_frequency(frequency)
            .get(place),
    }) as f32
}
