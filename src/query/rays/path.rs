//! A ray's way across the LOD 0 cells, and its test against one of them.
//!
//! `t` is metres along the ray. The `t` at which it meets a grid line comes from the line's index
//! alone, never from adding steps, so walking to a cell and jumping to it give the same bits.

use super::{Hit, Ray, length};
use crate::grid::{Layout, MAX_COORDINATE, Surface};
use crate::query::samples::{Index, normal};

/// The part of a ray above one cell.
#[derive(Clone, Copy)]
pub struct Crossing {
    pub cell: Index,
    enter: f64,
    leave: f64,
}

pub struct Path {
    layout: Layout,
    origin: [f64; 3],
    /// Of unit length.
    direction: [f64; 3],
    axes: [Axis; 2],
    /// Where it starts, where it entered the current cell, and where it ends.
    start: f64,
    t: f64,
    end: f64,
    ended: bool,
}

impl Path {
    /// The part of a valid ray that could hit ground within `height_range`, if there is one.
    pub fn new(ray: &Ray, layout: Layout, height_range: Option<[f32; 2]>) -> Option<Self> {
        // Scaling first keeps the squares of huge and of tiny directions in range.
        let largest = ray.direction.map(f64::abs).into_iter().fold(0.0, f64::max);
        let scaled = ray.direction.map(|part| part / largest);
        let direction = scaled.map(|part| part / length(scaled));

        let mut end = ray.max_distance.min(4.0 * MAX_COORDINATE);
        for (&from, &speed) in ray.origin[..2].iter().zip(&direction) {
            if speed != 0.0 {
                end = end.min((MAX_COORDINATE.copysign(speed) - from) / speed);
            }
        }
        let mut start = 0.0;
        if let Some([low, high]) = height_range {
            // The margins keep rounding away from ground that lies exactly on a bound.
            let (floor, ceiling) = (f64::from(low) - 1.0, f64::from(high) + 1.0);
            let (z, climb) = (ray.origin[2], direction[2]);
            if climb < 0.0 {
                start = ((ceiling - z) / climb).max(0.0);
                end = end.min(((floor - z) / climb).max(0.0));
            } else if z > ceiling {
                return None;
            } else if climb > 0.0 {
                end = end.min((ceiling - z) / climb);
            }
        }
        (start <= end).then(|| {
            let mut axes = [0, 1].map(|n| Axis::new(&layout, ray.origin[n], direction[n]));
            axes.iter_mut().for_each(|axis| axis.jump(start));
            Self {
                layout,
                origin: ray.origin,
                direction,
                axes,
                start,
                t: start,
                end,
                ended: false,
            }
        })
    }

    /// How many cells lie between its start and `t`, or its present place, counted east-west plus
    /// north-south.
    pub fn cells_crossed(&self, t: Option<f64>) -> f64 {
        (t.unwrap_or(self.t) - self.start) * (self.axes[0].speed.abs() + self.axes[1].speed.abs())
    }

    /// About how many cells it crosses from here to `t`.
    pub fn cells_until(&self, t: f64) -> f64 {
        (t - self.t) * (self.axes[0].speed.abs() + self.axes[1].speed.abs()) + 1.0
    }

    pub fn ended(&self) -> bool {
        self.ended
    }

    pub fn is_before(&self, t: f64) -> bool {
        self.t < t
    }

    #[inline]
    pub fn crossing(&self) -> Crossing {
        let [x, y] = &self.axes;
        Crossing {
            cell: [x.cell, y.cell],
            enter: self.t,
            leave: least(least(x.leave, y.leave), self.end),
        }
    }

    /// Moves to the next cell.
    #[inline]
    pub fn step(&mut self) {
        self.t = self.crossing().leave;
        self.ended = self.t >= self.end;
        for axis in &mut self.axes {
            axis.enter(axis.cell + axis.forward * i64::from(axis.leave <= self.t));
        }
    }

    /// Where the ray leaves the cells from `low` up to but not including `high`, or ends.
    #[inline]
    pub fn exit(&self, low: Index, high: Index) -> f64 {
        let [x, y] = [0, 1].map(|n| {
            let axis = &self.axes[n];
            axis.meets(if axis.forward > 0 { high[n] } else { low[n] })
        });
        least(least(x, y), self.end)
    }

    /// Jumps to `exit` if the ray stays above `peak` until then.
    #[inline]
    pub fn skip_above(&mut self, peak: f32, exit: f64) -> bool {
        let above = self.lowest(self.t, exit) > f64::from(peak);
        if above {
            self.t = exit;
            self.ended = exit >= self.end;
            self.axes.iter_mut().for_each(|axis| axis.jump(exit));
        }
        above
    }

    #[inline]
    fn lowest(&self, from: f64, to: f64) -> f64 {
        self.at(2, if self.direction[2] < 0.0 { to } else { from })
    }

    #[inline]
    fn at(&self, axis: usize, t: f64) -> f64 {
        self.origin[axis] + t * self.direction[axis]
    }

    /// The first point of a crossing that is on or under the cell's surface.
    #[inline]
    pub fn hit(&self, crossing: &Crossing, corners: [f32; 4]) -> Option<Hit> {
        let greatest = |a: f32, b: f32| if a > b { a } else { b };
        let [a, b, c, d] = corners;
        let peak = greatest(greatest(a, b), greatest(c, d));
        if self.lowest(crossing.enter, crossing.leave) > f64::from(peak) {
            return None;
        }
        self.intersect(crossing, corners)
    }

    fn intersect(&self, crossing: &Crossing, corners: [f32; 4]) -> Option<Hit> {
        let &Crossing { cell, enter, leave } = crossing;
        let surface = self.layout.surface;
        let place = |t| [0, 1].map(|n| self.axes[n].across(cell[n], t));
        let clearance = |t| {
            let [u, v] = place(t);
            self.at(2, t) - surface.height(corners, u, v)
        };
        let first_on = |from: f64, to: f64, bend| {
            let part = first_root(clearance(from), clearance(to), bend)?;
            Some(least(from + part * (to - from), to))
        };
        let ([u0, v0], [u1, v1]) = (place(enter), place(leave));
        // Two planes, split where the signed distance from the diagonal passes zero.
        let triangles = |before: f64, after: f64| {
            if (before < 0.0) == (after < 0.0) {
                return first_on(enter, leave, 0.0);
            }
            let split = least(enter + (leave - enter) * (before / (before - after)), leave);
            first_on(enter, split, 0.0).or_else(|| first_on(split, leave, 0.0))
        };
        let distance = match surface {
            Surface::MainDiagonal => triangles(u0 - v0, u1 - v1),
            Surface::AntiDiagonal => triangles(u0 + v0 - 1.0, u1 + v1 - 1.0),
            Surface::Bilinear => {
                let [h00, h10, h01, h11] = corners.map(f64::from);
                let twist = (h10 - h00) - (h11 - h01);
                first_on(enter, leave, twist * (u1 - u0) * (v1 - v0))
            }
        }?;
        Some(Hit {
            distance,
            position: [0, 1, 2].map(|axis| self.at(axis, distance)),
            normal: normal(&self.layout, corners, place(distance)),
        })
    }
}

/// The least `s` in [0, 1] at which `start + (end - start - bend) s + bend s²` is not above zero.
fn first_root(start: f64, end: f64, bend: f64) -> Option<f64> {
    if start <= 0.0 {
        return Some(0.0);
    }
    let slope = end - start - bend;
    // This form of the quadratic formula holds for a straight line too. No root gives NaN.
    let root = 2.0 * start / ((slope * slope - 4.0 * bend * start).sqrt() - slope);
    if (0.0..=1.0).contains(&root) {
        Some(root)
    } else {
        (end <= 0.0).then_some(1.0)
    }
}

/// `f64::min` without its care for NaN, which costs two more instructions.
#[inline]
fn least(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// A ray's progress along x or along y, measured from its origin's cell to stay exact far out.
struct Axis {
    origin_cell: i64,
    /// How far across that cell the origin lies.
    origin_fraction: f64,
    /// Cells per metre of the ray, and its inverse.
    speed: f64,
    pace: f64,
    /// 1 or -1.
    forward: i64,
    cell: i64,
    /// Where the ray leaves `cell`.
    leave: f64,
}

impl Axis {
    fn new(layout: &Layout, origin: f64, direction: f64) -> Self {
        let (origin_cell, origin_fraction) = layout.cell(origin);
        let speed = direction / layout.spacing;
        // A ray this close to parallel moves by nothing that an f64 could show.
        let speed = if speed.abs() < 1e-200 { 0.0 } else { speed };
        Self {
            origin_cell,
            // Just below a grid line the fraction rounds to 1, and 0 times an infinite pace is NaN.
            origin_fraction: origin_fraction.min(1.0_f64.next_down()),
            speed,
            pace: 1.0 / speed,
            forward: if speed < 0.0 { -1 } else { 1 },
            cell: origin_cell,
            leave: 0.0,
        }
    }

    #[inline]
    fn meets(&self, line: i64) -> f64 {
        ((line - self.origin_cell) as f64 - self.origin_fraction) * self.pace
    }

    #[inline]
    fn leaves(&self, cell: i64) -> f64 {
        self.meets(cell + i64::from(self.forward > 0))
    }

    #[inline]
    fn enter(&mut self, cell: i64) {
        (self.cell, self.leave) = (cell, self.leaves(cell));
    }

    /// Moves to the first cell that the ray leaves after `t`.
    #[inline]
    fn jump(&mut self, t: f64) {
        let cells = self.origin_fraction + t * self.speed;
        self.enter(self.origin_cell + cells as i64 - i64::from(cells < 0.0));
        while self.leave <= t {
            self.enter(self.cell + self.forward);
        }
        while self.leaves(self.cell - self.forward) > t {
            self.enter(self.cell - self.forward);
        }
    }

    /// How far across `cell` the ray is at `t`.
    fn across(&self, cell: i64, t: f64) -> f64 {
        let cells = self.origin_fraction + t * self.speed;
        (cells - (cell - self.origin_cell) as f64).clamp(0.0, 1.0)
    }
}
