//! An edit as the index keeps it: checked, with its names resolved, as a run of numbers.

use super::outline::{Outline, nearest_on};

/// A rectangle of LOD 0 samples, by index. Both corners are inside it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct SampleRect {
    pub low: [i64; 2],
    pub high: [i64; 2],
}

impl SampleRect {
    /// The corners of the cells that lie under an extent in metres, and `margin` metres around it.
    pub fn under([low, high]: [[f64; 2]; 2], margin: f64, spacing: f64) -> Self {
        // No world reaches this far, and sums of such indices do not overflow.
        let index = |cells: f64| cells.clamp(-2e18, 2e18) as i64;
        Self {
            low: low.map(|at| index(((at - margin) / spacing).floor())),
            high: high.map(|at| index(((at + margin) / spacing).ceil())),
        }
    }

    #[inline]
    pub fn overlap(self, other: Self) -> Option<Self> {
        let low = [0, 1].map(|axis| self.low[axis].max(other.low[axis]));
        let high = [0, 1].map(|axis| self.high[axis].min(other.high[axis]));
        (low[0] <= high[0] && low[1] <= high[1]).then_some(Self { low, high })
    }

    #[inline]
    pub fn contains(self, at: [i64; 2]) -> bool {
        self.overlap(Self { low: at, high: at }).is_some()
    }

    #[inline]
    pub fn grown(self, by: i64) -> Self {
        Self {
            low: self.low.map(|at| at - by),
            high: self.high.map(|at| at + by),
        }
    }

    /// Columns and rows.
    pub fn size(self) -> [u64; 2] {
        [0, 1].map(|axis| self.high[axis].abs_diff(self.low[axis]) + 1)
    }
}

/// What a stamp does, and what its `data` holds.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Action {
    /// The metres to add.
    Add,
    /// The height, for all three.
    Level,
    Cut,
    Fill,
    /// Nothing.
    Restore,
    /// The biome's index.
    Paint,
    /// The kinds' indices, or nothing for all.
    ClearObjects,
    /// The upper and lower halves of the id. The outline is a small circle round the object.
    RemoveObject,
    /// A height for each sample of `bounds`.
    Patch,
}

const ACTIONS: [Action; 9] = {
    use Action::*;
    [
        Add,
        Level,
        Cut,
        Fill,
        Restore,
        Paint,
        ClearObjects,
        RemoveObject,
        Patch,
    ]
};

/// What edits change, each of which is replayed by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Channel {
    Height,
    /// A painted biome's index, or [`UNPAINTED`].
    Paint,
    /// For each object of this kind, 1 if it stands and 0 if it has been removed.
    Objects(usize),
}

pub(super) const UNPAINTED: f32 = -1.0;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Stamp<'a> {
    /// Its place among all of the save's stamps, from 1.
    pub serial: u64,
    pub action: Action,
    /// It changes nothing outside these, nor in a cell that has a corner outside them.
    pub bounds: SampleRect,
    pub falloff: f64,
    /// As [`Outline::read`] takes them.
    pub outline: &'a [f64],
    pub data: &'a [f64],
}

impl<'a> Stamp<'a> {
    const HEADER: usize = 9;

    /// Takes the next stamp from some numbers that [`Self::write_within`] wrote.
    pub(super) fn read(numbers: &mut &'a [f64]) -> Option<Self> {
        let (header, rest) = numbers.split_first_chunk::<{ Stamp::HEADER }>()?;
        let [serial, action, x0, y0, x1, y1, outline, data, _] = header.map(f64::to_bits);
        let (outline, rest) = rest.split_at(outline as usize);
        let (data, rest) = rest.split_at(data as usize);
        *numbers = rest;
        let bounds = SampleRect {
            low: [x0 as i64, y0 as i64],
            high: [x1 as i64, y1 as i64],
        };
        Some(Self {
            serial,
            action: ACTIONS[action as usize],
            bounds,
            falloff: header[8],
            outline,
            data,
        })
    }

    /// Appends the part of it that matters within some samples, which it must touch.
    pub(super) fn write_within(&self, within: SampleRect, spacing: f64, out: &mut Vec<f64>) {
        let start = out.len();
        out.extend([0.0; Stamp::HEADER]);
        let mut bounds = self.bounds.overlap(within).expect("it touches them");
        out.extend(self.outline);
        if self.is_path() {
            let near =
                SampleRect::under(Outline::read(self.outline).extent(), self.falloff, spacing);
            bounds = near.overlap(bounds).unwrap_or(bounds);
        }
        let outline_end = out.len();
        if self.action == Action::Patch {
            for row in bounds.low[1]..=bounds.high[1] {
                out.extend(
                    &self.data
                        [self.place([bounds.low[0], row])..=self.place([bounds.high[0], row])],
                );
            }
        } else {
            out.extend(self.data);
        }
        let [x0, y0, x1, y1] =
            [bounds.low[0], bounds.low[1], bounds.high[0], bounds.high[1]].map(|at| at as u64);
        let lengths =
            [outline_end - start - Stamp::HEADER, out.len() - outline_end].map(|len| len as u64);
        let header = [
            self.serial,
            self.action as u64,
            x0,
            y0,
            x1,
            y1,
            lengths[0],
            lengths[1],
            self.falloff.to_bits(),
        ];
        out[start..][..Stamp::HEADER].copy_from_slice(&header.map(f64::from_bits));
    }

    #[inline]
    pub(super) fn is_path(&self) -> bool {
        matches!(Outline::read(self.outline), Outline::Path(..))
    }

    /// A path's outline with only the segments that come near some samples, if any do.
    pub(super) fn path_near(&self, samples: SampleRect, spacing: f64) -> Option<Vec<f64>> {
        let mut outline = self.outline[..1].to_vec();
        let segments = self.outline[1..].as_chunks().0.iter();
        outline.extend(
            segments
                .filter(|segment| self.reaches(segment, samples, spacing))
                .flatten(),
        );
        (outline.len() > 1).then_some(outline)
    }

    /// How many times each sample is measured: once for each segment of a path.
    #[inline]
    pub(super) fn pieces(&self) -> u64 {
        match Outline::read(self.outline) {
            Outline::Path(_, segments) => segments.len() as u64,
            _ => 1,
        }
    }

    /// Whether a path's segment comes near enough to the circle round some samples.
    fn reaches(&self, segment: &[f64; 6], samples: SampleRect, spacing: f64) -> bool {
        let [x, y] =
            [0, 1].map(|axis| (samples.low[axis] + samples.high[axis]) as f64 / 2.0 * spacing);
        let reach = 0.75 * samples.size()[0].max(samples.size()[1]) as f64 * spacing
            + self.outline[0]
            + self.falloff;
        nearest_on(segment, x, y).0 <= reach * reach
    }

    pub(super) fn changes(&self, channel: Channel) -> bool {
        match (self.action, channel) {
            (Action::Restore, _) => true,
            (Action::Paint, channel) => channel == Channel::Paint,
            (Action::ClearObjects, Channel::Objects(kind)) => {
                self.data.is_empty() || self.data.contains(&(kind as f64))
            }
            (Action::RemoveObject, Channel::Objects(_)) => true,
            (Action::ClearObjects | Action::RemoveObject, _) => false,
            (_, channel) => channel == Channel::Height,
        }
    }

    /// `1 - t^2 (3 - 2t)`, where `t` is how far across the falloff a position is; and a path's height.
    #[inline(always)]
    pub fn weight(&self, outline: Outline, [x, y]: [f64; 2]) -> (f64, Option<f64>) {
        let (distance, z) = outline.measure(x, y);
        let weight = if distance <= 0.0 {
            1.0
        } else if distance >= self.falloff {
            0.0
        } else {
            let t = distance / self.falloff;
            1.0 - t * t * (3.0 - 2.0 * t)
        };
        (weight, z)
    }

    /// The value of a sample within its bounds afterwards. `own` is the world's own value there.
    #[inline(always)]
    pub(super) fn apply(
        &self,
        rules: &Rules,
        outline: Outline,
        at: [i64; 2],
        [old, own]: [f32; 2],
    ) -> f32 {
        let (weight, z) = self.weight(outline, at.map(|index| index as f64 * rules.spacing));
        let (from, level) = (f64::from(old), || z.unwrap_or(self.data[0]));
        let new = match (self.action, rules.channel) {
            _ if weight == 0.0 => return old,
            (_, Channel::Paint) if weight < 0.5 => return old,
            (Action::Restore, Channel::Paint) => return own,
            (Action::Paint, _) => return self.data[0] as f32,
            (Action::Add, _) => from + weight * self.data[0],
            (Action::Cut, _) if level() >= from => return old,
            (Action::Fill, _) if level() <= from => return old,
            (Action::Level | Action::Cut | Action::Fill, _) => Self::blend(from, level(), weight),
            (Action::Restore, _) => return Self::blend(from, own.into(), weight) as f32,
            (Action::Patch, _) => self.data[self.place(at)],
            (Action::ClearObjects | Action::RemoveObject, _) => return old,
        };
        (new as f32).clamp(rules.range[0], rules.range[1])
    }

    /// Whether an object stands afterwards, if this decides it.
    pub(super) fn leaves_standing(
        &self,
        outline: Outline,
        id: u64,
        [x, y]: [f64; 2],
    ) -> Option<bool> {
        let is_meant = self.action != Action::RemoveObject || self.data == Self::halves(id);
        (is_meant && outline.measure(x, y).0 <= 0.0).then_some(self.action == Action::Restore)
    }

    /// An object's id as numbers that an `f64` holds exactly.
    pub fn halves(id: u64) -> [f64; 2] {
        [(id >> 32) as u32, id as u32].map(f64::from)
    }

    /// Where a patch's data has a sample.
    fn place(&self, [column, row]: [i64; 2]) -> usize {
        (row - self.bounds.low[1]) as usize * self.bounds.size()[0] as usize
            + (column - self.bounds.low[0]) as usize
    }

    /// The part of the way from one height to another that a weight goes: all of it, exactly, at 1.
    #[inline(always)]
    pub fn blend(from: f64, to: f64, weight: f64) -> f64 {
        if weight == 1.0 {
            to
        } else {
            from + weight * (to - from)
        }
    }
}

/// What replaying a stamp depends on, besides the stamp.
pub(super) struct Rules {
    pub channel: Channel,
    pub spacing: f64,
    /// Edited heights are kept within this.
    pub range: [f32; 2],
}
