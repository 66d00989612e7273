//! The nearest of many boxes, in any number of dimensions.
//!
//! The squared distance from a point to a box is `sum = fma(gap, gap, sum)` over the axes in order,
//! where `gap = max(low - v, v - high, 0)`. Boxes are skipped only when they are proven to lose, so
//! every answer has the bits of measuring them all.
//!
//! Neighbouring samples are alike, so they share a shortlist (`search`). Samples that lie far apart
//! go one by one through packs of nearby boxes, skipping packs by their hulls.

mod pack;
mod search;

use fearless_simd::dispatch;

use self::pack::{LANES, Packs};
use super::simd::level;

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
    boxes: Packs,
    /// The hull of each pack of `boxes`.
    hulls: Packs,
}

impl BoxIndex {
    /// The most boxes in an index.
    pub const MAX_BOXES: usize = pack::MAX_BOXES;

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

        let (mut boxes, mut hulls) = (Packs::new(axes), Packs::new(axes));
        for members in order.chunks(LANES) {
            hulls.push(0, |axis| hull(members, axis));
            for member in members {
                boxes.push(member.label, |axis| member.spans[axis]);
            }
        }
        Self { boxes, hulls }
    }

    /// For each sample, the least squared distance to a box, and that box's label as a whole
    /// number. Ties go to the lowest label. `values` holds one slice of samples for each axis. A
    /// sample that is not finite gets a distance of NaN and the label 0.
    pub fn nearest(&self, values: &[&[f32]], distances: &mut [f32], labels: &mut [f32]) {
        assert_eq!(values.len(), self.boxes.axes(), "one slice an axis");
        dispatch!(level(), simd => search::nearest(simd, self, values, distances, labels));
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.boxes.bytes() + self.hulls.bytes()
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
