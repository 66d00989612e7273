//! Boxes in packs of sixteen, so that one vector measures a pack.
//!
//! Vector `min` and `max` differ between instruction sets only on NaN, which no gap is, and in the
//! sign of 0, which squaring removes.

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::kernel::run::RUN;

pub const LANES: usize = RUN;
/// Boxes that are measured at once, to share the loop over the axes and overlap their sums.
pub const GROUP: usize = 4;
pub const MAX_BOXES: usize = 1 << SLOT_BITS;
/// A key is a box's label above its slot in the list, so that the lower key has the lower label.
const SLOT_BITS: u32 = 22;
const NO_KEY: i32 = i32::MAX;

/// A list of boxes.
#[derive(Clone, Debug)]
pub struct Packs {
    axes: usize,
    len: usize,
    /// For each pack, for each axis.
    spans: Vec<Spans>,
    keys: Vec<[i32; LANES]>,
}

/// Sixteen intervals on one axis. Unused ones lie at infinity.
#[derive(Clone, Copy, Debug)]
#[repr(align(64))]
pub struct Spans {
    pub low: [f32; LANES],
    pub high: [f32; LANES],
}

impl Packs {
    pub fn new(axes: usize) -> Self {
        Self {
            axes,
            len: 0,
            spans: Vec::new(),
            keys: Vec::new(),
        }
    }

    pub fn clear(&mut self) {
        self.len = 0;
        self.spans.clear();
        self.keys.clear();
    }

    /// Adds the box whose span on each axis `span` gives.
    #[inline(always)]
    pub fn push(&mut self, label: u8, span: impl Fn(usize) -> [f32; 2]) {
        let (pack, lane) = (self.len / LANES, self.len % LANES);
        if lane == 0 {
            let (low, high) = ([f32::INFINITY; LANES], [f32::INFINITY; LANES]);
            self.spans
                .resize((pack + 1) * self.axes, Spans { low, high });
            self.keys.push([NO_KEY; LANES]);
        }
        self.keys[pack][lane] = i32::from(label) << SLOT_BITS | self.len as i32;
        for (axis, spans) in self.spans[pack * self.axes..].iter_mut().enumerate() {
            [spans.low[lane], spans.high[lane]] = span(axis);
        }
        self.len += 1;
    }

    /// Adds the boxes of another list's pack whose bits are set in `mask`.
    #[inline(always)]
    pub fn copy(&mut self, from: &Self, pack: usize, mask: u64) {
        let spans = from.pack(pack);
        for lane in from.lanes(pack, mask) {
            let label = (from.keys[pack][lane] >> SLOT_BITS) as u8;
            self.push(label, |axis| {
                [spans[axis].low[lane], spans[axis].high[lane]]
            });
        }
    }

    pub fn axes(&self) -> usize {
        self.axes
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn packs(&self) -> usize {
        self.keys.len()
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.spans[..]) + size_of_val(&self.keys[..])
    }

    #[inline(always)]
    pub fn pack(&self, pack: usize) -> &[Spans] {
        &self.spans[pack * self.axes..][..self.axes]
    }

    /// The lanes of a pack that hold a box and whose bits are set in `mask`.
    #[inline(always)]
    pub fn lanes(&self, pack: usize, mask: u64) -> impl Iterator<Item = usize> + use<> {
        let mut mask = mask & ((1 << LANES.min(self.len - pack * LANES)) - 1);
        std::iter::from_fn(move || {
            let lane = (mask != 0).then_some(mask.trailing_zeros() as usize % LANES);
            mask &= mask.wrapping_sub(1);
            lane
        })
    }

    /// Measures a pack from one point, a box to a lane.
    #[inline(always)]
    pub fn measure_pack<S: Simd>(&self, simd: S, pack: usize, point: &[f32]) -> Best<S> {
        let mut distance = f32x16::splat(simd, 0.0);
        for (spans, &value) in self.pack(pack).iter().zip(point) {
            let gap = spans.gaps(simd, value);
            distance = gap.mul_add_precise(gap, distance);
        }
        let key = i32x16::load_array_ref(simd, &self.keys[pack]);
        Best { distance, key }
    }

    /// The nearest box to each of sixteen points, a point to a lane.
    #[inline(always)]
    pub fn measure_all<S: Simd>(&self, simd: S, points: &[f32x16<S>]) -> Best<S> {
        let mut best = Best::none(simd);
        for group in 0..self.len.div_ceil(GROUP) {
            let (pack, first) = (group * GROUP / LANES, group * GROUP % LANES);
            let mut distances = [f32x16::splat(simd, 0.0); GROUP];
            for (spans, &value) in self.pack(pack).iter().zip(points) {
                for (distance, lane) in distances.iter_mut().zip(first..first + GROUP) {
                    let gap = value - value.max(spans.low[lane]).min(spans.high[lane]);
                    *distance = gap.mul_add_precise(gap, *distance);
                }
            }
            for (distance, &key) in distances
                .into_iter()
                .zip(&self.keys[pack][first..first + GROUP])
            {
                let key = i32x16::splat(simd, key);
                best.offer(Best { distance, key });
            }
        }
        best
    }
}

impl Spans {
    /// How far a value lies past each interval, with either sign.
    #[inline(always)]
    pub fn gaps<S: Simd>(&self, simd: S, value: f32) -> f32x16<S> {
        let value = f32x16::splat(simd, value);
        value - value.max(self.low).min(self.high)
    }
}

/// The nearest box so far, for each lane.
#[derive(Clone, Copy)]
pub struct Best<S: Simd> {
    pub distance: f32x16<S>,
    pub key: i32x16<S>,
}

impl<S: Simd> Best<S> {
    #[inline(always)]
    pub fn none(simd: S) -> Self {
        Self {
            distance: f32x16::splat(simd, f32::INFINITY),
            key: i32x16::splat(simd, NO_KEY),
        }
    }

    #[inline(always)]
    pub fn offer(&mut self, other: Self) {
        let tied = other.distance.simd_eq(self.distance);
        let kept = tied.select(self.key.min(other.key), self.key);
        self.key = other
            .distance
            .simd_lt(self.distance)
            .select(other.key, kept);
        self.distance = self.distance.min(other.distance);
    }

    /// The distance and key of the best lane.
    #[inline(always)]
    pub fn winner(self) -> (f32, i32) {
        let least = self.distance.reduce_min();
        let none = i32x16::splat(self.key.simd, NO_KEY);
        let keys = self.distance.simd_eq(least).select(self.key, none);
        (least, keys.reduce_min())
    }

    /// The slot of the best lane's box.
    #[inline(always)]
    pub fn slot(self) -> usize {
        self.winner().1 as usize % MAX_BOXES
    }

    #[inline(always)]
    pub fn labels(self) -> f32x16<S> {
        (self.key >> SLOT_BITS).to_float()
    }
}
