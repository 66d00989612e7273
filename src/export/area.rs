//! Rectangles in metres, and the samples that stand for them.

use super::Error;
use crate::grid::{Grid, Layout, check_coordinate};
use crate::world::World;

/// The most samples along a side of an export.
pub const MAX_SIDE: usize = 1 << 17;
/// The least and the most metres between samples.
const SPACINGS: [f64; 2] = [1e-6, 1e9];

/// A rectangle within the valid positions, with some width and some height.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Area([f64; 4]);

impl Area {
    /// The rectangle `[x0, y0, x1, y1]`.
    pub fn new(corners: [f64; 4]) -> Result<Self, Error> {
        for coordinate in corners {
            check_coordinate(coordinate)?;
        }
        let [x0, y0, x1, y1] = corners;
        if x0 < x1 && y0 < y1 {
            Ok(Self(corners))
        } else {
            Err(Error::Invalid(
                "an area needs X0 below X1 and Y0 below Y1".into(),
            ))
        }
    }

    /// The corner with the lowest x and y.
    pub fn south_west(&self) -> [f64; 2] {
        [self.0[0], self.0[1]]
    }

    /// The corner with the highest x and y.
    pub fn north_east(&self) -> [f64; 2] {
        [self.0[2], self.0[3]]
    }

    /// Width and height in metres.
    pub fn extent(&self) -> [f64; 2] {
        [self.0[2] - self.0[0], self.0[3] - self.0[1]]
    }
}

/// `size` samples, `spacing` metres apart, from the whole multiple of `spacing` nearest to `origin`.
///
/// Where `spacing` is a multiple of the world's, the samples have exactly the positions of its tiles'.
pub fn grid(
    layout: &Layout,
    origin: [f64; 2],
    [width, height]: [usize; 2],
    spacing: f64,
) -> Result<Grid, Error> {
    if ![width, height]
        .iter()
        .all(|side| (1..=MAX_SIDE).contains(side))
    {
        return Err(Error::Invalid(format!(
            "a size of {width} x {height} is outside the limits of 1 to {MAX_SIDE} samples a side"
        )));
    }
    let [finest, coarsest] = SPACINGS;
    if !(finest..=coarsest).contains(&spacing) {
        return Err(Error::Invalid(format!(
            "a spacing of {spacing:?} m is outside the limits of {finest:e} to {coarsest:e} m"
        )));
    }
    // 3 * 0.2 is not 0.6 in binary, so a multiple is recognised within rounding error.
    let multiple = (spacing / layout.spacing).round();
    let on_lattice = (multiple * layout.spacing - spacing).abs() <= spacing * 1e-12;
    let (stride, unit) = if on_lattice {
        (multiple, layout.spacing)
    } else {
        (1.0, spacing)
    };
    let first_index = |start: f64, samples: usize| {
        let first = (check_coordinate(start)? / spacing).round() * stride;
        check_coordinate(first * unit)?;
        check_coordinate((first + (samples - 1) as f64 * stride) * unit)?;
        Ok::<_, Error>(first as i64)
    };
    Ok(Grid {
        x0: first_index(origin[0], width)?,
        y0: first_index(origin[1], height)?,
        stride: stride as i64,
        spacing: unit,
        width,
        height,
    })
}

/// Metres across a first look at a world: its whole template, if it has one.
pub fn overview(world: &World) -> f64 {
    world.extent().unwrap_or(8192.0 * world.layout().spacing)
}
