//! The distance from a tile to the nearest of many viewers.

use crate::query::area::Rect;

/// A k-d tree in an array: the middle point of each slice splits the rest, by x and y in turn.
pub struct Nearest(Vec<[f64; 2]>);

impl Nearest {
    pub fn new(points: &[[f64; 2]]) -> Self {
        let mut points = points.to_vec();
        arrange(&mut points, 0);
        Self(points)
    }

    /// Infinite if there are no points.
    pub fn squared_distance(&self, rect: &Rect) -> f64 {
        search(&self.0, 0, rect, [0.0; 2], f64::INFINITY)
    }
}

fn arrange(points: &mut [[f64; 2]], axis: usize) {
    if points.len() > 1 {
        let order = |a: &[f64; 2], b: &[f64; 2]| a[axis].total_cmp(&b[axis]);
        let (below, _, above) = points.select_nth_unstable_by(points.len() / 2, order);
        arrange(below, 1 - axis);
        arrange(above, 1 - axis);
    }
}

/// Improves on `best`. Every point is known to be at least `gaps` from `rect` on the two axes.
fn search(points: &[[f64; 2]], axis: usize, rect: &Rect, mut gaps: [f64; 2], best: f64) -> f64 {
    if points.is_empty() || gaps[0] * gaps[0] + gaps[1] * gaps[1] >= best {
        return best;
    }
    let middle = points.len() / 2;
    let (point, mut near, mut far) = (points[middle], &points[..middle], &points[middle + 1..]);
    if point[axis] < rect.low[axis] {
        (near, far) = (far, near);
    }
    let best = best.min(rect.squared_distance(point));
    let best = search(near, 1 - axis, rect, gaps, best);
    gaps[axis] = gaps[axis].max(rect.gap(axis, point[axis]));
    search(far, 1 - axis, rect, gaps, best)
}
