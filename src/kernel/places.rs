//! Functions of a position in `f64`: white noise, distances to segments, cones and spacing.
//!
//! Most are plain loops over a line of samples, which the compiler turns into vectors.

use fearless_simd::dispatch;
use fearless_simd::prelude::*;

use super::hash::{Seed, mix};
use super::positions::Positions;
use super::simd::level;
use super::vector::{Floats, LANES, load, vectors};

/// This many cones times samples are not worth cutting in two.
const FEW_PAIRS: usize = 1024;

/// 0 at a finite position, else NaN.
#[inline(always)]
fn zero_if_finite(x: f64, y: f64) -> f32 {
    if (x + y).abs() < f64::INFINITY {
        0.0
    } else {
        f32::NAN
    }
}

/// Writes an unrelated number in [0, 1) for each position.
pub fn random(seed: Seed, positions: Positions, out: &mut [f32]) {
    dispatch!(level(), _simd => positions.each_line(out, #[inline(always)] |x, y, out| {
        for n in 0..LANES {
            // Adding 0 turns -0 into 0.
            let bits = mix(mix((x[n] + 0.0).to_bits() ^ seed.0) ^ (y[n] + 0.0).to_bits());
            out[n] = (bits >> 40) as i32 as f32 / 16_777_216.0 + zero_if_finite(x[n], y[n]);
        }
    }));
}

/// A straight line between two points, which may be the same.
#[derive(Clone, Copy, Debug)]
pub struct Segment {
    start: [f64; 2],
    along: [f64; 2],
    /// One over the squared length, or 0.
    inverse: f64,
}

impl Segment {
    /// The segment between two points.
    pub fn new(start: [f64; 2], end: [f64; 2]) -> Self {
        let along = [end[0] - start[0], end[1] - start[1]];
        let squared = along[0] * along[0] + along[1] * along[1];
        let inverse = if squared > 1e-100 { 1.0 / squared } else { 0.0 };
        Self {
            start,
            along,
            inverse,
        }
    }

    #[inline(always)]
    fn squared_distance(&self, x: f64, y: f64) -> f64 {
        let (dx, dy) = (x - self.start[0], y - self.start[1]);
        let t = ((dx * self.along[0] + dy * self.along[1]) * self.inverse).clamp(0.0, 1.0);
        let (dx, dy) = (dx - t * self.along[0], dy - t * self.along[1]);
        dx * dx + dy * dy
    }
}

/// Writes the distance from each position to the nearest segment.
pub fn distance(segments: &[Segment], positions: Positions, out: &mut [f32]) {
    dispatch!(level(), _simd => {
        let shortlist;
        let mut segments = segments;
        if segments.len() > 2 && out.len() > LANES {
            shortlist = maybe_nearest(segments, positions.extent(out.len()));
            segments = &shortlist;
        }
        positions.each_line(out, #[inline(always)] |x, y, out| {
            let mut least = [f64::INFINITY; LANES];
            for segment in segments {
                for n in 0..LANES {
                    let squared = segment.squared_distance(x[n], y[n]);
                    least[n] = if squared < least[n] { squared } else { least[n] };
                }
            }
            for n in 0..LANES {
                out[n] = (least[n] as f32).sqrt() + zero_if_finite(x[n], y[n]);
            }
        });
    });
}

/// The segments that can be nearest to some point of a box.
#[inline(always)]
fn maybe_nearest(
    segments: &[Segment],
    [[west, east], [south, north]]: [[f64; 2]; 2],
) -> Vec<Segment> {
    let (x, y) = ((west + east) / 2.0, (south + north) / 2.0);
    let diagonal = ((east - west) * (east - west) + (north - south) * (north - south)).sqrt();
    let squares = segments
        .iter()
        .map(|segment| segment.squared_distance(x, y));
    let reach = (squares.fold(f64::INFINITY, f64::min).sqrt() + diagonal) * 1.000_001 + 1e-3;
    let too_far = |segment: &Segment| segment.squared_distance(x, y) > reach * reach;
    segments
        .iter()
        .copied()
        .filter(|segment| !too_far(segment))
        .collect()
}

/// A cone that stands on height 0.
#[derive(Clone, Copy, Debug)]
pub struct Cone {
    /// Where its tip is.
    pub centre: [f64; 2],
    /// The radius of its base.
    pub radius: f32,
    /// The height of its tip.
    pub peak: f32,
}

impl Cone {
    /// The greater of `height` and this cone's at a position.
    #[inline(always)]
    pub fn raise(&self, height: f32, x: f64, y: f64) -> f32 {
        let (dx, dy) = ((x - self.centre[0]) as f32, (y - self.centre[1]) as f32);
        let own = (self.radius - (dx * dx + dy * dy).sqrt()) * (self.peak / self.radius);
        if own > height { own } else { height }
    }

    /// Whether it can be above 0 anywhere in a box.
    pub fn reaches(&self, extent: [[f64; 2]; 2]) -> bool {
        let reach = f64::from(self.radius) * 1.000_001;
        let near = |axis: usize| {
            self.centre[axis] + reach >= extent[axis][0]
                && self.centre[axis] - reach <= extent[axis][1]
        };
        near(0) & near(1)
    }
}

/// Writes the height of the highest cone at each position, or 0.
///
/// While there are many, each half of the samples drops those that cannot reach it.
pub fn cones(cones: &[Cone], positions: Positions, out: &mut [f32]) {
    if cones.len() * out.len() <= FEW_PAIRS || cones.len() < 3 || out.len() == LANES {
        return highest(cones, positions, out);
    }
    let mut near = Vec::with_capacity(cones.len());
    for (positions, out) in positions.halves(out) {
        let extent = positions.extent(out.len());
        near.clear();
        near.extend(cones.iter().filter(|cone| cone.reaches(extent)));
        self::cones(&near, positions, out);
    }
}

fn highest(cones: &[Cone], positions: Positions, out: &mut [f32]) {
    dispatch!(level(), _simd => positions.each_line(out, #[inline(always)] |x, y, out| {
        let mut heights = [0.0; LANES];
        for cone in cones {
            for n in 0..LANES {
                heights[n] = cone.raise(heights[n], x[n], y[n]);
            }
        }
        for n in 0..LANES {
            out[n] = heights[n] + zero_if_finite(x[n], y[n]);
        }
    }));
}

/// The most darts that [`spaced_darts`] throws.
pub const MAX_DARTS: usize = 256;

/// Points of the unit square.
#[repr(align(64))]
pub struct Darts {
    /// Their x and y.
    pub places: [[f32; MAX_DARTS]; 2],
    /// How many of those count.
    pub len: usize,
}

/// Throws `count` darts, and keeps each that is at least `apart` from all those kept before it.
pub fn spaced_darts(seed: Seed, count: usize, apart: f32) -> Darts {
    dispatch!(level(), simd => throw(simd, seed, count, apart))
}

#[inline(always)]
fn throw<S: Simd>(simd: S, seed: Seed, count: usize, apart: f32) -> Darts {
    const STEPS: f32 = 16_777_216.0;
    let [mut xs, mut ys] = [[0.0; MAX_DARTS]; 2];
    let thrown = xs[..count.next_multiple_of(LANES)].iter_mut().zip(&mut ys);
    for (number, (x, y)) in thrown.enumerate() {
        let bits = seed.with(number as u64).0;
        *x = (bits >> 40) as i32 as f32 / STEPS;
        *y = (bits & 0xff_ffff) as i32 as f32 / STEPS;
    }
    let mut kept = Darts {
        places: [[0.0; MAX_DARTS]; 2],
        len: 0,
    };
    // Each dart that is kept strikes out the later ones near it, 64 at a time.
    let words = xs.as_chunks().0.iter().zip(ys.as_chunks().0);
    for (word, (xs, ys)) in words.take(count.div_ceil(64)).enumerate() {
        let mut standing = u64::MAX >> (64 * (word + 1)).saturating_sub(count);
        for earlier in 0..kept.len {
            standing &= !near(
                simd,
                [xs, ys],
                [kept.places[0][earlier], kept.places[1][earlier]],
                apart,
            );
        }
        while standing != 0 {
            let number = standing.trailing_zeros() as usize;
            let [x, y] = [xs[number], ys[number]];
            (kept.places[0][kept.len], kept.places[1][kept.len]) = (x, y);
            kept.len += 1;
            standing &= (standing - 1) & !near(simd, [xs, ys], [x, y], apart);
        }
    }
    kept
}

/// A bit for each of some points that is less than `apart` from `[x, y]`.
#[inline(always)]
fn near<S: Simd>(simd: S, [xs, ys]: [&[f32; 64]; 2], [x, y]: [f32; 2], apart: f32) -> u64 {
    let mut bits = 0;
    for at in vectors::<S>(64) {
        let dx = load::<S, Floats<S>>(simd, xs, at) - x;
        let dy = load::<S, Floats<S>>(simd, ys, at) - y;
        bits |= (dx * dx + dy * dy).simd_lt(apart * apart).to_bitmask() << at;
    }
    bits
}
