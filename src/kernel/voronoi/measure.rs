//! The outputs, given the sites that matter.

use fearless_simd::prelude::*;

use super::{Metric, Output, Voronoi};
use crate::kernel::vector::{Exact, Floats, Words, signed, splat};

/// Sites around `N` vectors of samples, in the order of their cells.
pub trait Sites<S: Simd, const N: usize> {
    /// Calls `visit` with each site's offsets from the samples, and its hash. Sites that matter
    /// only for their borders may be left out unless `borders`, and need not be in order.
    fn each(&self, borders: bool, visit: impl FnMut([[Floats<S>; 2]; N], Words<S>));
}

/// What [`measure`] finds.
pub struct Measured<S: Simd, const N: usize> {
    pub values: [Floats<S>; N],
    /// No site farther than this could change a value.
    pub reach: [Floats<S>; N],
}

/// How many sites decide an output.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Nearest,
    Second,
    Borders,
}

impl Voronoi {
    #[inline(always)]
    pub(super) fn need(&self) -> Need {
        match self.output {
            Output::Edge if self.metric == Metric::Euclidean => Need::Borders,
            Output::F2 | Output::Gap | Output::Edge => Need::Second,
            _ => Need::Nearest,
        }
    }
}

impl Metric {
    /// Upper bounds on the distances to the nearest and the second nearest site.
    pub fn farthest(self) -> [f32; 2] {
        match self {
            Self::Euclidean => [1.415, 1.582],
            Self::Manhattan => [2.0, 2.0],
            Self::Chebyshev => [1.0, 1.5],
        }
    }

    /// A number that orders offsets as their lengths would.
    #[inline(always)]
    pub fn rank<S: Simd>(self, [dx, dy]: [Floats<S>; 2]) -> Floats<S> {
        match self {
            Self::Euclidean => dy.fma(dy, dx * dx),
            Self::Manhattan => dx.abs() + dy.abs(),
            Self::Chebyshev => dx.abs().greater(dy.abs()),
        }
    }

    #[inline(always)]
    pub fn length<S: Simd>(self, rank: Floats<S>) -> Floats<S> {
        if self == Self::Euclidean {
            rank.sqrt()
        } else {
            rank
        }
    }
}

#[inline(always)]
pub fn measure<S: Simd, const N: usize>(
    simd: S,
    voronoi: &Voronoi,
    sites: &impl Sites<S, N>,
) -> Measured<S, N> {
    match (voronoi.output, voronoi.need(), voronoi.metric) {
        // The usual metric gets loops with no branch in them.
        (Output::F1, _, Metric::Euclidean) => first(simd, Metric::Euclidean, sites),
        (output, Need::Second, Metric::Euclidean) => second(simd, output, Metric::Euclidean, sites),
        (output, Need::Second, metric) => second(simd, output, metric, sites),
        (output, _, metric) => nearest(simd, output, metric, sites),
    }
}

#[inline(always)]
fn first<S: Simd, const N: usize>(
    simd: S,
    metric: Metric,
    sites: &impl Sites<S, N>,
) -> Measured<S, N> {
    let mut values = [splat(simd, f32::MAX); N];
    sites.each(
        false,
        #[inline(always)]
        |offsets, _| {
            for n in 0..N {
                values[n] = metric.rank::<S>(offsets[n]).lesser(values[n]);
            }
        },
    );
    for value in &mut values {
        *value = metric.length::<S>(*value);
    }
    Measured {
        values,
        reach: values,
    }
}

#[inline(always)]
fn second<S: Simd, const N: usize>(
    simd: S,
    output: Output,
    metric: Metric,
    sites: &impl Sites<S, N>,
) -> Measured<S, N> {
    let (mut values, mut reach) = ([splat(simd, f32::MAX); N], [splat(simd, f32::MAX); N]);
    sites.each(
        false,
        #[inline(always)]
        |offsets, _| {
            for n in 0..N {
                let rank = metric.rank::<S>(offsets[n]);
                reach[n] = rank.greater(values[n]).lesser(reach[n]);
                values[n] = rank.lesser(values[n]);
            }
        },
    );
    for n in 0..N {
        reach[n] = metric.length::<S>(reach[n]);
        values[n] = match output {
            Output::F2 => reach[n],
            Output::Gap => reach[n] - metric.length::<S>(values[n]),
            _ => (reach[n] - metric.length::<S>(values[n])) * 0.5,
        };
    }
    Measured { values, reach }
}

/// The outputs that need to know which site is nearest.
#[inline(always)]
fn nearest<S: Simd, const N: usize>(
    simd: S,
    output: Output,
    metric: Metric,
    sites: &impl Sites<S, N>,
) -> Measured<S, N> {
    let zero = splat(simd, 0.0);
    let (mut reach, mut found) = ([splat(simd, f32::MAX); N], [[zero; 2]; N]);
    sites.each(
        false,
        #[inline(always)]
        |offsets, hash| {
            for n in 0..N {
                let rank = metric.rank::<S>(offsets[n]);
                let nearer = rank.simd_lt(reach[n]);
                let [x, y] = offsets[n];
                let x = if output == Output::Id {
                    Floats::<S>::from_bits(hash)
                } else {
                    x
                };
                reach[n] = nearer.select(rank, reach[n]);
                found[n] = [nearer.select(x, found[n][0]), nearer.select(y, found[n][1])];
            }
        },
    );
    let mut values = [splat(simd, f32::MAX); N];
    if output == Output::Edge {
        sites.each(
            true,
            #[inline(always)]
            |offsets, _| {
                for n in 0..N {
                    values[n] = border::<S>(found[n], offsets[n]).lesser(values[n]);
                }
            },
        );
    }
    for n in 0..N {
        reach[n] = metric.length::<S>(reach[n]);
        values[n] = match output {
            Output::Edge => {
                reach[n] += values[n].sqrt();
                values[n].sqrt() * 0.5
            }
            Output::Id => {
                signed::<S>((found[n][0].to_bits() * 0x7feb_352d) >> 8) * (1.0 / 16_777_216.0)
            }
            Output::OffsetX => found[n][0],
            Output::OffsetY => found[n][1],
            _ => reach[n],
        };
    }
    Measured { values, reach }
}

/// The square of twice the distance to the bisector of two sites; NaN if they are the same.
#[inline(always)]
pub fn border<S: Simd>(a: [Floats<S>; 2], b: [Floats<S>; 2]) -> Floats<S> {
    let (nx, ny) = (b[0] - a[0], b[1] - a[1]);
    let along = (a[1] + b[1]).fma(ny, (a[0] + b[0]) * nx);
    along * along / ny.fma(ny, nx * nx)
}
