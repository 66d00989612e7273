//! The nearest of many boxes, in any number of dimensions.
//!
//! The squared distance from a point to a box is `sum = fma(gap, gap, sum)` over the axes in order,
//! where `gap = max(low - v, v - high, 0)`. Rounding keeps order, so the same formula over wider
//! intervals is a true lower bound, and skipping boxes by it changes no bit of the answer.
//!
//! Boxes are packed into leaves of sixteen, so that one vector measures a whole leaf, or the hulls
//! of sixteen leaves. Neighbouring samples are alike: sixteen of them search together, starting
//! from the box that won last. Samples that lie far apart search one by one.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::simd::level;

const LANES: usize = 16;
/// A key is a box's label above its slot, so that the lower key has the lower label.
const SLOT_BITS: u32 = 22;
const NO_KEY: i32 = i32::MAX;
/// Once sixteen samples have measured this many boxes, they are cheaper one by one.
const PATIENCE: u32 = 96;

/// A box and what it stands for.
#[derive(Clone, Debug, PartialEq)]
pub struct LabelledBox {
    /// `[low, high]` on each axis. An axis that does not matter is `[-inf, inf]`.
    pub spans: Vec<[f32; 2]>,
    /// Many boxes may share one.
    pub label: u8,
}

/// Boxes, arranged for finding the nearest.
#[derive(Clone, Debug)]
pub struct BoxIndex {
    axes: usize,
    /// For each leaf, for each axis, its boxes.
    leaves: Vec<Spans>,
    /// For each sixteen leaves, for each axis, their hulls.
    hulls: Vec<Spans>,
    /// For each leaf, its boxes' keys.
    keys: Vec<[i32; LANES]>,
}

/// Sixteen intervals on one axis. Unused ones lie at infinity.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
struct Spans {
    low: [f32; LANES],
    high: [f32; LANES],
}

impl BoxIndex {
    /// The most boxes in an index.
    pub const MAX_BOXES: usize = 1 << SLOT_BITS;

    /// Arranges boxes whose spans all have `low <= high`.
    ///
    /// # Panics
    /// If there are none or too many, or they differ in their number of axes.
    pub fn new(boxes: &[LabelledBox]) -> Self {
        assert!((1..=Self::MAX_BOXES).contains(&boxes.len()), "box count");
        let axes = boxes[0].spans.len();
        assert!(boxes.iter().all(|one| one.spans.len() == axes), "axes");
        let mut order: Vec<_> = boxes.iter().collect();
        let reach: Vec<_> = (0..axes).map(|axis| finite_hull(&order, axis)).collect();
        arrange(&mut order, &reach);

        let groups = boxes.len().div_ceil(LANES * LANES);
        let unused = Spans {
            low: [f32::INFINITY; LANES],
            high: [f32::INFINITY; LANES],
        };
        let mut index = Self {
            axes,
            leaves: vec![unused; groups * LANES * axes],
            hulls: vec![unused; groups * axes],
            keys: vec![[NO_KEY; LANES]; groups * LANES],
        };
        for (leaf, members) in order.chunks(LANES).enumerate() {
            index.fill(leaf, members);
        }
        index
    }

    fn fill(&mut self, leaf: usize, members: &[&LabelledBox]) {
        for (lane, member) in members.iter().enumerate() {
            let slot = (leaf * LANES + lane) as i32;
            self.keys[leaf][lane] = i32::from(member.label) << SLOT_BITS | slot;
            for (spans, &span) in self.leaves[leaf * self.axes..]
                .iter_mut()
                .zip(&member.spans)
            {
                [spans.low[lane], spans.high[lane]] = span;
            }
        }
        for axis in 0..self.axes {
            let spans = &mut self.hulls[leaf / LANES * self.axes + axis];
            [spans.low[leaf % LANES], spans.high[leaf % LANES]] = hull(members, axis);
        }
    }

    /// For each sample, the least squared distance to a box, and that box's label as a whole
    /// number. Ties go to the lowest label. `values` holds one slice of samples for each axis. A
    /// sample that is not finite gets a distance of NaN and the label 0.
    pub fn nearest(&self, values: &[&[f32]], distances: &mut [f32], labels: &mut [f32]) {
        assert_eq!(values.len(), self.axes, "one slice an axis");
        dispatch!(level(), simd => nearest(simd, self, values, distances, labels));
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        size_of::<Spans>() * (self.leaves.len() + self.hulls.len()) + size_of_val(&self.keys[..])
    }

    #[inline(always)]
    fn leaf(&self, leaf: usize) -> &[Spans] {
        &self.leaves[leaf * self.axes..][..self.axes]
    }

    #[inline(always)]
    fn group(&self, group: usize) -> &[Spans] {
        &self.hulls[group * self.axes..][..self.axes]
    }
}

fn hull(boxes: &[&LabelledBox], axis: usize) -> [f32; 2] {
    let spans = boxes.iter().map(|one| one.spans[axis]);
    spans.fold([f32::INFINITY, f32::NEG_INFINITY], |hull, [low, high]| {
        [hull[0].min(low), hull[1].max(high)]
    })
}

fn finite_hull(boxes: &[&LabelledBox], axis: usize) -> [f32; 2] {
    let ends = || (boxes.iter().flat_map(|one| one.spans[axis])).filter(|end| end.is_finite());
    [ends().reduce(f32::min), ends().reduce(f32::max)].map(|end| end.unwrap_or(0.0))
}

/// Orders boxes so that each sixteen lie close together, by halving along the axis on which the
/// halves shrink most. `reach` stands in for infinite ends.
fn arrange(boxes: &mut [&LabelledBox], reach: &[[f32; 2]]) {
    if boxes.len() <= LANES || reach.is_empty() {
        return;
    }
    let middle = boxes.len().div_ceil(2 * LANES) * LANES;
    let mut split = |axis: usize| {
        let within = |span: [f32; 2]| span.map(|end| end.clamp(reach[axis][0], reach[axis][1]));
        let centre = |one: &LabelledBox| within(one.spans[axis]).iter().sum::<f32>();
        boxes.select_nth_unstable_by(middle, |a, b| centre(a).total_cmp(&centre(b)));
        let [all, first, second] = [&boxes[..], &boxes[..middle], &boxes[middle..]]
            .map(|boxes| within(hull(boxes, axis)))
            .map(|[low, high]| high - low);
        2.0 * all - first - second
    };
    let gains = (0..reach.len()).map(|axis| (axis, split(axis)));
    if let Some((axis, _)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) {
        split(axis);
    }
    let (first, second) = boxes.split_at_mut(middle);
    arrange(first, reach);
    arrange(second, reach);
}

/// The nearest box so far, for each lane.
#[derive(Clone, Copy)]
struct Best<S: Simd> {
    distance: f32x16<S>,
    key: i32x16<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    fn none(simd: S) -> Self {
        Self {
            distance: f32x16::splat(simd, f32::INFINITY),
            key: i32x16::splat(simd, NO_KEY),
        }
    }

    #[inline(always)]
    fn offer(&mut self, distance: f32x16<S>, key: i32x16<S>) {
        let tied = distance.simd_eq(self.distance);
        let kept = tied.select(self.key.min(key), self.key);
        self.key = distance.simd_lt(self.distance).select(key, kept);
        self.distance = self.distance.min(distance);
    }
}

#[inline(always)]
fn slot_of(key: i32) -> usize {
    (key & ((1 << SLOT_BITS) - 1)) as usize
}

#[simd]
fn nearest<S: Simd>(
    simd: S,
    index: &BoxIndex,
    values: &[&[f32]],
    distances: &mut [f32],
    labels: &mut [f32],
) {
    let zero = f32x16::splat(simd, 0.0);
    let mut samples = vec![zero; index.axes];
    let mut extent = vec![[0.0; 2]; index.axes];
    let (mut last_slot, mut too_wide) = (0, f32::INFINITY);
    let runs = distances.chunks_mut(LANES).zip(labels.chunks_mut(LANES));
    for (run, (distances, labels)) in runs.enumerate() {
        let (mut finite, mut width) = (zero.is_finite(), 0.0);
        for ((sample, extent), values) in samples.iter_mut().zip(&mut extent).zip(values) {
            let value = load(simd, &values[run * LANES..][..distances.len()]);
            finite &= value.is_finite();
            *sample = value.is_finite().select(value, zero);
            *extent = [sample.reduce_min(), sample.reduce_max()];
            width += extent[1] - extent[0];
        }
        let mut best = None;
        if width < too_wide && distances.len() > 2 {
            best = search_together(simd, index, &samples, &extent, last_slot);
            too_wide = if best.is_some() { too_wide } else { width };
        }
        let best = match best {
            Some(best) => best,
            None => search_each(simd, index, &samples, &mut extent, distances.len()),
        };
        last_slot = slot_of(best.key[distances.len() - 1]);
        let label: f32x16<S> = (best.key >> SLOT_BITS).to_float();
        store(finite.select(best.distance, zero + f32::NAN), distances);
        store(finite.select(label, zero), labels);
    }
}

/// Searches for sixteen samples that lie within `extent`, or gives up if too many boxes are near.
#[simd]
fn search_together<S: Simd>(
    simd: S,
    index: &BoxIndex,
    samples: &[f32x16<S>],
    extent: &[[f32; 2]],
    first_slot: usize,
) -> Option<Best<S>> {
    let mut best = Best::none(simd);
    measure(index, first_slot, samples, &mut best);
    let mut worst = best.distance.reduce_max();
    let mut measured = 0;
    let groups = index.keys.len() / LANES;
    // Leaves near the last winner's come first: they tighten the bound soonest.
    let first_group = first_slot / (LANES * LANES);
    for group in (first_group..groups).chain(0..first_group) {
        let hulls = distances_to(simd, index.group(group), extent);
        for leaf in lanes(hulls.simd_le(worst).to_bitmask()).map(|lane| group * LANES + lane) {
            let near = distances_to(simd, index.leaf(leaf), extent).simd_le(worst);
            let near = near.to_bitmask();
            if near == 0 {
                continue;
            }
            for lane in lanes(near) {
                measure(index, leaf * LANES + lane, samples, &mut best);
            }
            worst = best.distance.reduce_max();
            measured += near.count_ones();
            if measured > PATIENCE {
                return None;
            }
        }
    }
    Some(best)
}

/// Offers one box to sixteen samples.
#[inline(always)]
fn measure<S: Simd>(index: &BoxIndex, slot: usize, samples: &[f32x16<S>], best: &mut Best<S>) {
    let (simd, leaf, lane) = (best.key.simd, slot / LANES, slot % LANES);
    let mut sum = f32x16::splat(simd, 0.0);
    for (spans, &value) in index.leaf(leaf).iter().zip(samples) {
        // Vector min and max differ only on NaN and in the sign of 0, which squaring removes.
        let gap = value - value.max(spans.low[lane]).min(spans.high[lane]);
        sum = gap.mul_add_precise(gap, sum);
    }
    best.offer(sum, i32x16::splat(simd, index.keys[leaf][lane]));
}

/// Searches for the first `count` samples one by one. `point` is scratch.
#[simd]
fn search_each<S: Simd>(
    simd: S,
    index: &BoxIndex,
    samples: &[f32x16<S>],
    point: &mut [[f32; 2]],
    count: usize,
) -> Best<S> {
    let mut found = Best::none(simd);
    let mut hulls = vec![found.distance; index.keys.len() / LANES];
    for sample in 0..count {
        for (point, values) in point.iter_mut().zip(samples) {
            *point = [values[sample]; 2];
        }
        let mut closest = Best::none(simd);
        let mut leaves = i32x16::from_fn(simd, |lane| lane as i32);
        for (group, hulls) in hulls.iter_mut().enumerate() {
            *hulls = distances_to(simd, index.group(group), point);
            closest.offer(*hulls, leaves);
            leaves += LANES as i32;
        }
        let mut best = Best::none(simd);
        measure_leaf(index, winner(closest).1 as usize, point, &mut best);
        for (group, hulls) in hulls.iter().enumerate() {
            for lane in lanes(hulls.simd_le(best.distance.reduce_min()).to_bitmask()) {
                measure_leaf(index, group * LANES + lane, point, &mut best);
            }
        }
        (found.distance[sample], found.key[sample]) = winner(best);
    }
    found
}

/// Offers each box of a leaf to one sample, a box to a lane.
#[inline(always)]
fn measure_leaf<S: Simd>(index: &BoxIndex, leaf: usize, point: &[[f32; 2]], best: &mut Best<S>) {
    let simd = best.key.simd;
    let keys = i32x16::load_array_ref(simd, &index.keys[leaf]);
    best.offer(distances_to(simd, index.leaf(leaf), point), keys);
}

/// The best of all lanes.
#[inline(always)]
fn winner<S: Simd>(best: Best<S>) -> (f32, i32) {
    let least = best.distance.reduce_min();
    let none = i32x16::splat(best.key.simd, NO_KEY);
    let keys = best.distance.simd_eq(least).select(best.key, none);
    (least, keys.reduce_min())
}

/// The squared distance from one box, `extent`, to each of sixteen.
#[inline(always)]
fn distances_to<S: Simd>(simd: S, boxes: &[Spans], extent: &[[f32; 2]]) -> f32x16<S> {
    let mut sum = f32x16::splat(simd, 0.0);
    for (spans, &[least, most]) in boxes.iter().zip(extent) {
        let above = f32x16::load_array_ref(simd, &spans.low) - most;
        let below = f32x16::splat(simd, least) - f32x16::load_array_ref(simd, &spans.high);
        let gap = above.max(below).max(0.0);
        sum = gap.mul_add_precise(gap, sum);
    }
    sum
}

/// The set bits of a mask, lowest first.
#[inline(always)]
fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Loads up to sixteen values, repeating the last.
#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> f32x16<S> {
    if values.len() == LANES {
        return f32x16::from_slice(simd, values);
    }
    f32x16::from_fn(simd, |lane| values[lane.min(values.len() - 1)])
}

#[inline(always)]
fn store<S: Simd>(vector: f32x16<S>, out: &mut [f32]) {
    if out.len() == LANES {
        vector.store_slice(out);
    } else {
        out.copy_from_slice(&vector.as_slice()[..out.len()]);
    }
}
