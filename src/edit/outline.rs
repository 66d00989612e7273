//! The distance from a position to an edit's shape.
//!
//! Only exactly rounded operations are used, in a fixed order, so every machine gets the same bits.

use std::f64::consts::FRAC_PI_2;

use super::Shape;

/// From one x, y and z to another.
pub(crate) type Segment = [f64; 6];

/// A shape, ready for measuring.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Outline<'a> {
    Everywhere,
    /// The centre and the radius.
    Circle(&'a [f64; 3]),
    /// The centre, the half sides, and the cosine and sine of the angle.
    Box(&'a [f64; 6]),
    /// Half the width, and the segments.
    Path(f64, &'a [Segment]),
}

impl<'a> Outline<'a> {
    /// A shape as the numbers that [`Self::read`] takes. Their count tells the kinds apart.
    pub fn numbers(shape: Option<&Shape>) -> Vec<f64> {
        match shape {
            None => Vec::new(),
            Some(&Shape::Circle { x, y, radius }) => vec![x, y, radius],
            Some(&Shape::Box {
                x,
                y,
                half_x,
                half_y,
                angle,
            }) => {
                let [cosine, sine] = cosine_and_sine(angle);
                vec![x, y, half_x, half_y, cosine, sine]
            }
            Some(Shape::Path { points, width }) => {
                // A lone point is a segment of no length.
                let ends = points
                    .iter()
                    .zip(points.iter().skip(usize::from(points.len() > 1)));
                let segments = ends.flat_map(|(from, to)| from.iter().chain(to)).copied();
                [width / 2.0].into_iter().chain(segments).collect()
            }
        }
    }

    pub fn read(numbers: &'a [f64]) -> Self {
        match numbers.len() {
            0 => Self::Everywhere,
            3 => Self::Circle(&numbers.as_chunks().0[0]),
            6 => Self::Box(&numbers.as_chunks().0[0]),
            _ => Self::Path(numbers[0], numbers[1..].as_chunks().0),
        }
    }

    /// The least and the greatest x and y inside it.
    pub fn extent(self) -> [[f64; 2]; 2] {
        let around = |[x, y]: [f64; 2], [dx, dy]: [f64; 2]| [[x - dx, y - dy], [x + dx, y + dy]];
        match self {
            Self::Everywhere => around([0.0; 2], [f64::INFINITY; 2]),
            Self::Circle(&[x, y, radius]) => around([x, y], [radius; 2]),
            Self::Box(&[x, y, a, b, cosine, sine]) => {
                let (cosine, sine) = (cosine.abs(), sine.abs());
                around([x, y], [a * cosine + b * sine, a * sine + b * cosine])
            }
            Self::Path(half_width, segments) => {
                let points = segments.as_flattened().as_chunks::<3>().0;
                let furthest = |pick: fn(f64, f64) -> f64, by: f64| {
                    [0, 1].map(|axis| {
                        points
                            .iter()
                            .fold(points[0][axis], |end, at| pick(end, at[axis]))
                            + by
                    })
                };
                [
                    furthest(f64::min, -half_width),
                    furthest(f64::max, half_width),
                ]
            }
        }
    }

    /// How far a position is outside, which is 0 or less inside; and a path's height beside it.
    #[inline(always)]
    pub fn measure(self, x: f64, y: f64) -> (f64, Option<f64>) {
        match self {
            Self::Everywhere => (0.0, None),
            Self::Circle(&[cx, cy, radius]) => (length(x - cx, y - cy) - radius, None),
            Self::Box(&[cx, cy, half_x, half_y, cosine, sine]) => {
                let (dx, dy) = (x - cx, y - cy);
                let (along, across) = (dx * cosine + dy * sine, dy * cosine - dx * sine);
                (
                    length(
                        (along.abs() - half_x).max(0.0),
                        (across.abs() - half_y).max(0.0),
                    ),
                    None,
                )
            }
            Self::Path(half_width, segments) => {
                // The first of the nearest segments gives the height.
                let nearer =
                    |best: (f64, f64), next: (f64, f64)| if next.0 < best.0 { next } else { best };
                let each = segments.iter().map(|segment| nearest_on(segment, x, y));
                let (squared, z) = each.fold((f64::INFINITY, 0.0), nearer);
                (squared.sqrt() - half_width, Some(z))
            }
        }
    }
}

/// The squared distance to a segment, and the segment's height at its nearest point.
#[inline(always)]
pub(super) fn nearest_on(&[x0, y0, z0, x1, y1, z1]: &Segment, x: f64, y: f64) -> (f64, f64) {
    let ([dx, dy], [px, py]) = ([x1 - x0, y1 - y0], [x - x0, y - y0]);
    let squared_length = dx * dx + dy * dy;
    let t = if squared_length > 0.0 {
        ((px * dx + py * dy) / squared_length).clamp(0.0, 1.0)
    } else {
        0.0
    };
    let (ex, ey) = (px - t * dx, py - t * dy);
    (
        ex * ex + ey * ey,
        if t == 1.0 { z1 } else { z0 + t * (z1 - z0) },
    )
}

#[inline(always)]
fn length(x: f64, y: f64) -> f64 {
    (x * x + y * y).sqrt()
}

/// Taylor series about the nearest quarter turn, since the platforms' own `sin` and `cos` differ. A
/// whole number of quarter turns gives exactly 0 and 1, so such a box has the edges of an upright one.
fn cosine_and_sine(angle: f64) -> [f64; 2] {
    let quarters = (angle / FRAC_PI_2).round();
    let rest = angle - quarters * FRAC_PI_2;
    let series = |first: u32| {
        let divisors = (0..9)
            .rev()
            .map(|term| f64::from((2 * term + first) * (2 * term + first + 1)));
        divisors.fold(1.0, |sum, divisor| 1.0 - rest * rest / divisor * sum)
    };
    let (cosine, sine) = (series(1), rest * series(2));
    match (quarters as i64).rem_euclid(4) {
        0 => [cosine, sine],
        1 => [-sine, cosine],
        2 => [-cosine, -sine],
        _ => [sine, -cosine],
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cosines_and_sines_are_the_standard_librarys_to_rounding() {
        for angle in (-2000..2000).map(|n| f64::from(n) / 97.0) {
            let [cosine, sine] = cosine_and_sine(angle);
            assert!(
                (cosine - angle.cos()).abs() < 1e-14 && (sine - angle.sin()).abs() < 1e-14,
                "{angle}"
            );
        }
        assert_eq!(cosine_and_sine(3.0 * FRAC_PI_2), [0.0, -1.0]);
    }
}
