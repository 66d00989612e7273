//! Narrows the list of boxes for ever shorter stretches of samples, then measures what is left.

use std::ops::Range;

use fearless_simd::{f32x16, prelude::*};
use fearless_simd_macros::simd;

use super::BoxIndex;
use super::pack::{Best, GROUP, LANES, Packs};
use crate::kernel::run::{load, store};
use crate::kernel::vector::align_stack;

/// A stretch is cut into this many at each level.
const BRANCHES: usize = 4;
/// Enough to cut the longest stretch down to single runs.
const LEVELS: usize = 5;
/// Samples in the longest stretch.
const LONGEST: usize = 128 * LANES;
/// A stretch whose runs times boxes come to no more than this is not worth cutting.
const FEW_PAIRS: usize = 400;
/// Narrowing costs more than it saves for this few samples.
const FEW_SAMPLES: usize = 4;

struct Search<'a, S: Simd> {
    index: &'a BoxIndex,
    values: &'a [&'a [f32]],
    distances: &'a mut [f32],
    labels: &'a mut [f32],
    /// One run's values on each axis.
    run: Vec<f32x16<S>>,
    /// One sample's value on each axis.
    point: Vec<f32>,
    /// A stretch's least and greatest value on each axis.
    extent: Vec<[f32; 2]>,
    /// A rival box's squared gaps at the ends of `extent`.
    rival: Vec<[f32; 2]>,
    /// For each pack, a bit for each box that can win.
    contenders: Vec<u64>,
    /// One sample's distances to the hulls.
    to_hulls: Vec<f32x16<S>>,
    /// Narrowing the whole index gained little for a stretch this wide.
    too_wide: f32,
}

#[simd]
pub fn nearest<S: Simd>(
    simd: S,
    index: &BoxIndex,
    values: &[&[f32]],
    distances: &mut [f32],
    labels: &mut [f32],
) {
    let (axes, samples) = (values.len(), distances.len());
    let mut search = Search {
        index,
        values,
        distances,
        labels,
        run: vec![f32x16::splat(simd, 0.0); axes],
        point: vec![0.0; axes],
        extent: vec![[0.0; 2]; axes],
        rival: vec![[0.0; 2]; axes],
        contenders: Vec::new(),
        to_hulls: Vec::new(),
        too_wide: f32::INFINITY,
    };
    let mut lists = [(); LEVELS].map(|()| Packs::new(axes));
    for stretch in cut(0..samples, LONGEST) {
        solve(simd, &mut search, &index.boxes, &mut lists, stretch);
    }
}

fn cut(range: Range<usize>, length: usize) -> impl Iterator<Item = Range<usize>> {
    let end = range.end;
    range
        .step_by(length)
        .map(move |start| start..end.min(start + length))
}

/// Answers a stretch of samples from `boxes`. `lists` is scratch for this level and those below.
#[simd]
fn solve<S: Simd>(
    simd: S,
    search: &mut Search<S>,
    boxes: &Packs,
    lists: &mut [Packs],
    stretch: Range<usize>,
) {
    align_stack();
    let (list, lists) = lists.split_first_mut().expect("a list for each level");
    let runs = stretch.len().div_ceil(LANES);
    let worth_it = stretch.len() > FEW_SAMPLES && boxes.len() > GROUP && boxes.len() * runs > 32;
    let narrowed = worth_it && narrow(simd, search, boxes, stretch.clone(), list);
    let boxes = if narrowed { list } else { boxes };
    if runs > 1 && boxes.len() > GROUP && runs * boxes.len() > FEW_PAIRS {
        for part in cut(stretch, runs.div_ceil(BRANCHES) * LANES) {
            solve(simd, search, boxes, lists, part);
        }
        return;
    }
    let zero = f32x16::splat(simd, 0.0);
    for run in cut(stretch, LANES) {
        let mut finite = zero.is_finite();
        for (slot, values) in search.run.iter_mut().zip(search.values) {
            let values = load(simd, &values[run.clone()]);
            finite &= values.is_finite();
            *slot = finite_or_zero(values);
        }
        let best = if is_long(boxes, search.index, run.len()) {
            search_each(simd, search, run.len())
        } else {
            boxes.measure_all(simd, &search.run)
        };
        let distances = finite.select(best.distance, f32x16::splat(simd, f32::NAN));
        store(distances, &mut search.distances[run.clone()]);
        store(finite.select(best.labels(), zero), &mut search.labels[run]);
    }
}

#[inline(always)]
fn finite_or_zero<S: Simd>(values: f32x16<S>) -> f32x16<S> {
    values
        .is_finite()
        .select(values, f32x16::splat(values.simd, 0.0))
}

/// Whether measuring a list for a run would cost more than searching the whole index sample by sample.
fn is_long(list: &Packs, index: &BoxIndex, samples: usize) -> bool {
    list.len() * LANES > samples * (128 + index.boxes.len() / 3)
}

/// Copies to `out` the boxes that can win somewhere in a stretch, and says so, unless too many can.
///
/// The rival is the box nearest the middle of the stretch's extent. Another box's squared distance
/// less the rival's is a sum of one term for each axis. Over the stretch's extent a term is least
/// at an end, or is 0 where the extent meets the box. If even the sum of those is above 0, by more
/// than rounding can explain, the box loses throughout.
#[simd]
fn narrow<S: Simd>(
    simd: S,
    search: &mut Search<S>,
    boxes: &Packs,
    stretch: Range<usize>,
    out: &mut Packs,
) -> bool {
    let whole_index = boxes.len() == search.index.boxes.len();
    let runs = stretch.len().div_ceil(LANES);
    let width = survey(simd, search, stretch);
    if whole_index && width >= search.too_wide {
        return false;
    }
    let margin = choose_rival(simd, search, boxes);
    let zero = f32x16::splat(simd, 0.0);
    search.contenders.clear();
    for pack in 0..boxes.packs() {
        let mut lead = zero;
        let axes = boxes
            .pack(pack)
            .iter()
            .zip(&search.extent)
            .zip(&search.rival);
        for ((spans, &[least, most]), rival) in axes {
            let (first, last) = (spans.gaps(simd, least), spans.gaps(simd, most));
            let ends = (first * first - rival[0]).min(last * last - rival[1]);
            let meets = first.simd_le(zero) & last.simd_ge(zero);
            lead += meets.select(ends.min(zero), ends);
        }
        search.contenders.push((!lead.simd_gt(margin)).to_bitmask());
    }
    let kept: u32 = search.contenders.iter().map(|mask| mask.count_ones()).sum();
    // Copying is dear, so the fewer runs share a list, the shorter it must be.
    if kept as usize * (runs + 3) > boxes.len() * runs * 3 / 4 {
        if whole_index {
            search.too_wide = width;
        }
        return false;
    }
    out.clear();
    for (pack, &mask) in search.contenders.iter().enumerate() {
        out.copy(boxes, pack, mask);
    }
    true
}

/// Sets a stretch's extent and its middle, and returns the sum of the extent's sides.
#[inline(always)]
fn survey<S: Simd>(simd: S, search: &mut Search<S>, stretch: Range<usize>) -> f32 {
    let mut width = 0.0;
    for (axis, values) in search.values.iter().enumerate() {
        let mut least = f32x16::splat(simd, f32::INFINITY);
        let mut most = -least;
        for run in values[stretch.clone()].chunks(LANES) {
            let run = finite_or_zero(load(simd, run));
            (least, most) = (least.min(run), most.max(run));
        }
        let (least, most) = (least.reduce_min(), most.reduce_max());
        search.extent[axis] = [least, most];
        search.point[axis] = 0.5 * least + 0.5 * most;
        width += most - least;
    }
    width
}

/// Sets the rival, and returns the lead over it that rounding could account for. That is infinite
/// if the rival's own squares overflow, so that nothing is dropped.
#[inline(always)]
fn choose_rival<S: Simd>(simd: S, search: &mut Search<S>, boxes: &Packs) -> f32 {
    let mut best = Best::none(simd);
    for pack in 0..boxes.packs() {
        best.offer(boxes.measure_pack(simd, pack, &search.point));
    }
    let (slot, mut farthest) = (best.slot(), 0.0);
    let axes = boxes.pack(slot / LANES).iter().zip(&search.extent);
    for ((spans, extent), rival) in axes.zip(&mut search.rival) {
        let (low, high) = (spans.low[slot % LANES], spans.high[slot % LANES]);
        *rival = extent
            .map(|end| end - end.clamp(low, high))
            .map(|gap| gap * gap);
        farthest += rival[0] + rival[1];
    }
    8.0 * (boxes.axes() + 4) as f32 * (farthest * f32::EPSILON + f32::MIN_POSITIVE)
}

/// Searches the whole index for each of the first `count` samples of a run: first the pack whose hull is nearest, then
/// any other whose hull is as near as the best box. Rounding keeps order, so no box is nearer than
/// its hull.
#[simd]
fn search_each<S: Simd>(simd: S, search: &mut Search<S>, count: usize) -> Best<S> {
    let BoxIndex { boxes, hulls } = search.index;
    let mut found = Best::none(simd);
    for sample in 0..count {
        for (value, values) in search.point.iter_mut().zip(&search.run) {
            *value = values[sample];
        }
        let mut closest = Best::none(simd);
        search.to_hulls.clear();
        for group in 0..hulls.packs() {
            let measured = hulls.measure_pack(simd, group, &search.point);
            search.to_hulls.push(measured.distance);
            closest.offer(measured);
        }
        let mut best = boxes.measure_pack(simd, closest.slot(), &search.point);
        for (group, distances) in search.to_hulls.iter().enumerate() {
            let near = distances.simd_le(best.distance.reduce_min());
            for lane in hulls.lanes(group, near.to_bitmask()) {
                best.offer(boxes.measure_pack(simd, group * LANES + lane, &search.point));
            }
        }
        (found.distance[sample], found.key[sample]) = best.winner();
    }
    found
}
