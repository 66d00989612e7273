//! Cones placed region by region, where an expression favours them.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};
use std::f32::consts::PI;
use std::sync::{Arc, PoisonError, RwLock};

use crate::expr::bounds::Bounds;
use crate::expr::cost::Cost;
use crate::expr::program::Program;
use crate::interrupt;
use crate::kernel::hash::Seed;
use crate::kernel::places::{Cone, MAX_DARTS, cones, spaced_darts};
use crate::kernel::positions::Positions;
use crate::kernel::vector::LANES;

/// Samples that span more regions than this are cut in two.
const MAX_SHARED_REGIONS: f64 = 128.0;
/// Samples that span more regions than this would gain nothing from the cache.
const MAX_CACHED_REGIONS: f64 = 8192.0;
/// Past this many regions from the origin there are no spots.
const MAX_REGION: f64 = 1e15;

/// A region's column and row.
type Key = [i64; 2];
/// The least and greatest x, and the same for y.
type Extent = [[f64; 2]; 2];

#[derive(Debug)]
pub struct Spots {
    candidates: Candidates,
    /// Gives density, quantity, radius and favorability.
    pub inner: Program,
    /// No cone is wider than this.
    reach: f64,
    pub bounds: Bounds,
    /// Nanoseconds to choose the cones of one region.
    region_cost: f64,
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
    regions: HashMap<Key, Arc<[Cone]>>,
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
        let candidate = inner.work.dense.point + inner.work.unshared(candidates.spacing);
        Self {
            region_cost: 300.0 + candidates.darts() as f64 * (8.0 + candidate / 2.0),
            reach: radius.high.clamp(0.0, widest) * 1.000_001,
            bounds: Bounds::new(0.0, f64::from(highest) * 1.000_001).rounded(),
            cache: RwLock::default(),
            candidates,
            inner,
        }
    }

    pub fn sample(&self, positions: Positions, out: &mut [f32]) {
        self.sample_part(positions, false, &mut Recent::default(), out);
    }

    /// Scattered points are taken to share each region among sixteen.
    pub fn cost(&self) -> Cost {
        Cost {
            grid: 0.3,
            point: 50.0 + self.region_cost / 16.0,
        }
    }

    /// A sample's share of the regions, which is at most all those that can reach it.
    pub fn unshared_cost(&self, step: f64) -> f64 {
        let share = (step / self.candidates.region_size).powi(2);
        share.min(self.regions_around([[0.0; 2]; 2])) * self.region_cost
    }

    /// `is_sparse` says that the whole block spans too many regions to cache.
    fn sample_part(
        &self,
        positions: Positions,
        is_sparse: bool,
        recent: &mut Recent,
        out: &mut [f32],
    ) {
        if interrupt::is_requested() {
            return out.fill(0.0);
        }
        let extent = positions.extent(out.len());
        let regions = self.regions_around(extent);
        let is_sparse = is_sparse || regions > MAX_CACHED_REGIONS;
        if regions <= MAX_SHARED_REGIONS.min(out.len() as f64) {
            let mut near = Vec::new();
            for key in self.keys(extent) {
                let cones = recent.get(self, key).iter();
                near.extend(cones.filter(|cone| cone.reaches(extent)));
            }
            cones(&near, positions, out);
        } else if out.len() > LANES {
            for (positions, out) in positions.halves(out) {
                self.sample_part(positions, is_sparse, recent, out);
            }
        } else {
            cones(&[], positions, out);
            for (index, height) in out.iter_mut().enumerate() {
                let [x, y] = positions.get(index);
                let point = [[x, x], [y, y]];
                for key in self.keys(point) {
                    if !is_sparse || recent.has(key) || self.may_reach(key, [x, y]) {
                        let cones = recent.get(self, key).iter();
                        let near = cones.filter(|cone| cone.reaches(point));
                        *height = near.fold(*height, |height, cone| cone.raise(height, x, y));
                    }
                }
            }
        }
    }

    /// How many regions can reach into a box of this size, on average.
    fn regions_around(&self, extent: Extent) -> f64 {
        let count = |[low, high]: [f64; 2]| {
            (high - low + 2.0 * self.reach) / self.candidates.region_size + 1.0
        };
        count(extent[0]) * count(extent[1])
    }

    /// The regions that can reach into a box.
    fn keys(&self, extent: Extent) -> impl Iterator<Item = Key> + use<> {
        let [columns, rows] = extent.map(|[low, high]| {
            let index = |coordinate: f64| (coordinate / self.candidates.region_size).floor();
            let first = index(low - self.reach).max(-MAX_REGION);
            let last = index(high + self.reach).min(MAX_REGION);
            let is_empty = low.is_nan() || low > high;
            if is_empty {
                0..0
            } else {
                first as i64..(last as i64).saturating_add(1)
            }
        });
        let rows = if columns.is_empty() { 0..0 } else { rows };
        rows.flat_map(move |row| columns.clone().map(move |column| [column, row]))
    }

    /// Whether any of a region's candidates is near enough to a point. Most are not, and this costs
    /// a fraction of choosing among them.
    fn may_reach(&self, key: Key, [x, y]: [f64; 2]) -> bool {
        let [xs, ys] = self.candidates.of(key);
        let reach = self.reach * 1.000_001;
        let is_near = |(a, b): (&f64, &f64)| (a - x).powi(2) + (b - y).powi(2) <= reach * reach;
        xs.iter().zip(&ys).fold(false, |any, at| any | is_near(at))
    }

    fn region(&self, key: Key) -> Arc<[Cone]> {
        if let Some(cones) = self
            .cache
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .regions
            .get(&key)
        {
            return cones.clone();
        }
        // Cones that were chosen from interrupted values must never reach the cache.
        let cones = (!interrupt::is_requested()).then(|| self.choose(key));
        let Some(cones) = cones.filter(|_| !interrupt::is_requested()) else {
            return Arc::default();
        };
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
    fn choose(&self, key: Key) -> Arc<[Cone]> {
        let [xs, ys] = self.candidates.of(key);
        let mut values = [[0.0; MAX_DARTS]; 4];
        let mut values = values.each_mut().map(|values| &mut values[..xs.len()]);
        self.inner.points(&xs, &ys, &mut values);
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
        let cone = |n: usize| {
            let radius = radius[n].min(size as f32);
            Cone {
                centre: [xs[n], ys[n]],
                radius,
                peak: peak(quantity[n], radius),
            }
        };
        let usable = (0..xs.len()).filter(usable);
        let offered: f64 = usable.clone().map(|n| f64::from(quantity[n])).sum();
        let mut accepted = Vec::with_capacity(xs.len());
        if offered * 1.000_001 < wanted {
            accepted.extend(usable.map(cone));
            return accepted.into();
        }
        // Usually few are accepted, so a heap does less than a sort would.
        let rank = |n: usize| {
            let bits = (favorability[n] + 0.0).to_bits() as i32;
            (
                if bits < 0 { bits ^ i32::MAX } else { bits },
                Reverse(n as u32),
            )
        };
        let mut order: BinaryHeap<_> = usable.map(rank).collect();
        while wanted > 0.0
            && let Some((_, Reverse(n))) = order.pop()
        {
            accepted.push(cone(n as usize));
            wanted -= f64::from(quantity[n as usize]);
        }
        accepted.into()
    }
}

/// The regions that a block has just used. A region lives at its key modulo the side.
#[derive(Default)]
struct Recent([[Slot; Self::SIDE]; Self::SIDE]);

type Slot = Option<(Key, Arc<[Cone]>)>;

impl Recent {
    const SIDE: usize = 4;

    fn slot(&mut self, [column, row]: Key) -> &mut Slot {
        &mut self.0[row as usize % Self::SIDE][column as usize % Self::SIDE]
    }

    fn has(&mut self, key: Key) -> bool {
        self.slot(key).as_ref().is_some_and(|held| held.0 == key)
    }

    fn get(&mut self, spots: &Spots, key: Key) -> &[Cone] {
        let slot = self.slot(key);
        slot.take_if(|held| held.0 != key);
        &slot.get_or_insert_with(|| (key, spots.region(key))).1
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
    fn of(&self, key: Key) -> [Vec<f64>; 2] {
        let seed = self.seed.with(key[0] as u64).with(key[1] as u64);
        let side = self.region_size - self.spacing;
        let kept = spaced_darts(seed, self.darts(), (self.spacing / side * 1.000_001) as f32);
        [0, 1].map(|axis| {
            let start = key[axis] as f64 * self.region_size + self.spacing / 2.0;
            let shares = &kept.places[axis][self.layer.min(kept.len)..kept.len];
            let own = shares.iter().step_by(self.layers);
            own.map(|&share| start + f64::from(share) * side).collect()
        })
    }
}
