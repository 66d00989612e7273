//! Cones placed region by region, where an expression favours them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::f32::consts::PI;
use std::ops::RangeInclusive;
use std::sync::{Arc, PoisonError, RwLock};

use super::Cost;
use crate::expr::bounds::Bounds;
use crate::expr::program::Program;
use crate::kernel::hash::Seed;
use crate::kernel::places::{Cone, cones, spaced};
use crate::kernel::positions::Positions;

/// The most darts thrown at a region.
const MAX_DARTS: usize = 256;
/// Samples that span more regions than this look their own up one at a time.
const MAX_SHARED_REGIONS: f64 = 36.0;
/// Past this many regions from the origin there are no spots.
const MAX_REGION: f64 = 1e15;

#[derive(Debug)]
pub struct Spots {
    candidates: Candidates,
    /// Gives density, quantity, radius and favorability.
    pub inner: Program,
    /// No cone is wider than this.
    reach: f64,
    pub bounds: Bounds,
    cache: RwLock<Cache>,
}

/// Where cones may stand.
#[derive(Clone, Debug)]
pub struct Candidates {
    pub region_size: f64,
    /// At most `region_size`.
    pub spacing: f64,
    pub seed: Seed,
    /// Of every `layers` candidates, the one numbered `layer` is this call's.
    pub layer: usize,
    pub layers: usize,
}

#[derive(Debug, Default)]
struct Cache {
    regions: HashMap<[i64; 2], Arc<[Cone]>>,
    bytes: usize,
}

impl Spots {
    /// The cache starts again when it reaches this size.
    pub const CACHE_BYTES: usize = 1 << 20;

    /// `quantity` and `radius` are the bounds of those two of `inner`'s outputs.
    pub fn new(candidates: Candidates, inner: Program, quantity: Bounds, radius: Bounds) -> Self {
        let widest = f64::from(candidates.region_size as f32);
        let highest = peak(
            quantity.high.max(0.0) as f32,
            radius.low.clamp(0.0, widest) as f32,
        );
        Self {
            reach: radius.high.clamp(0.0, widest) * 1.000_001,
            bounds: Bounds::new(0.0, f64::from(highest) * 1.000_001).rounded(),
            cache: RwLock::default(),
            candidates,
            inner,
        }
    }

    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        let extent = positions.extent(out.len());
        let count = |[low, high]: [f64; 2]| {
            (high - low + 2.0 * self.reach) / self.candidates.region_size + 1.0
        };
        if count(extent[0]) * count(extent[1]) <= MAX_SHARED_REGIONS {
            let mut near = Vec::new();
            self.each_region(extent, |cones| {
                near.extend(cones.iter().filter(|cone| cone.reaches(extent)))
            });
            return cones(&near, positions, out);
        }
        cones(&[], positions, out);
        for (index, height) in out.iter_mut().enumerate() {
            let [x, y] = positions.get(index);
            self.each_region([[x, x], [y, y]], |cones| {
                *height = cones
                    .iter()
                    .fold(*height, |height, cone| cone.raise(height, x, y));
            });
        }
    }

    /// A tile shares its regions; scattered points are taken to share each among sixteen.
    pub fn cost(&self) -> Cost {
        let region = self.candidates.darts() as f64 * (40.0 + self.inner.cost.point);
        Cost {
            grid: 0.3 + region / 65_536.0,
            point: 50.0 + region / 16.0,
        }
    }

    /// Visits the cones of each region that can reach into a box.
    fn each_region(&self, extent: [[f64; 2]; 2], mut visit: impl FnMut(&[Cone])) {
        let [columns, rows] = extent.map(|[low, high]| -> RangeInclusive<i64> {
            let index = |coordinate: f64| (coordinate / self.candidates.region_size).floor();
            let first = index(low - self.reach).max(-MAX_REGION);
            let last = index(high + self.reach).min(MAX_REGION);
            let empty = low.is_nan() || low > high;
            if empty {
                RangeInclusive::new(1, 0)
            } else {
                first as i64..=last as i64
            }
        });
        if columns.is_empty() {
            return;
        }
        for row in rows {
            columns
                .clone()
                .for_each(|column| visit(&self.region([column, row])));
        }
    }

    fn region(&self, key: [i64; 2]) -> Arc<[Cone]> {
        if let Some(cones) = self
            .cache
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .regions
            .get(&key)
        {
            return cones.clone();
        }
        let cones = self.choose(key);
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        if cache.bytes > Self::CACHE_BYTES {
            cache.regions.clear();
            cache.bytes = 0;
        }
        cache.bytes += size_of_val(&*cones) + 80;
        cache.regions.insert(key, cones.clone());
        cones
    }

    /// Accepts the most favourable candidates until their quantities reach the region's target.
    fn choose(&self, key: [i64; 2]) -> Arc<[Cone]> {
        let [xs, ys] = self.candidates.of(key);
        let mut values = [(); 4].map(|()| vec![0.0; xs.len()]);
        self.inner
            .points(&xs, &ys, &mut values.each_mut().map(Vec::as_mut_slice));
        let [density, quantity, radius, favorability] = values;

        let size = self.candidates.region_size;
        let total: f64 = density
            .iter()
            .map(|&density| f64::from(density.max(0.0)))
            .sum();
        let mut wanted = total / xs.len() as f64 * size * size;
        let usable = |&n: &usize| {
            density[n] > 0.0 && quantity[n] > 0.0 && radius[n] > 0.0 && !favorability[n].is_nan()
        };
        // Usually few are accepted, so a heap does less than a sort would.
        let rank = |n: usize| {
            let bits = (favorability[n] + 0.0).to_bits() as i32;
            (if bits < 0 { bits ^ i32::MAX } else { bits }, Reverse(n))
        };
        let mut order: BinaryHeap<_> = (0..xs.len()).filter(usable).map(rank).collect();
        let accept = |(_, Reverse(n)): (i32, Reverse<usize>)| {
            let radius = radius[n].min(size as f32);
            let cone = Cone {
                centre: [xs[n], ys[n]],
                radius,
                peak: peak(quantity[n], radius),
            };
            let accepted = wanted > 0.0;
            wanted -= f64::from(quantity[n]);
            accepted.then_some(cone)
        };
        std::iter::from_fn(|| order.pop())
            .map_while(accept)
            .collect()
    }
}

/// The height of the cone with this volume.
fn peak(volume: f32, radius: f32) -> f32 {
    volume * (3.0 / PI) / (radius * radius)
}

impl Candidates {
    fn darts(&self) -> usize {
        let across = self.region_size / self.spacing;
        ((across * across) as usize).clamp(1, MAX_DARTS)
    }

    /// Throws darts at a region, half a spacing in from its borders, and keeps each that is a
    /// spacing from all those kept before it. Returns this layer's x and y.
    fn of(&self, key: [i64; 2]) -> [Vec<f64>; 2] {
        const STEPS: f32 = 16_777_216.0;
        let seed = self.seed.with(key[0] as u64).with(key[1] as u64);
        let side = self.region_size - self.spacing;
        let apart = (self.spacing / side * 1.000_001) as f32;
        let dart = |number: usize| {
            let bits = seed.with(number as u64).0;
            [bits >> 40, bits & 0xff_ffff].map(|steps| steps as u32 as f32 / STEPS)
        };
        let [us, vs] = spaced((0..self.darts()).map(dart), apart);
        [(us, key[0]), (vs, key[1])].map(|(shares, index)| {
            let start = index as f64 * self.region_size + self.spacing / 2.0;
            let own = shares.into_iter().skip(self.layer).step_by(self.layers);
            own.map(|share| start + f64::from(share) * side).collect()
        })
    }
}
