//! Objects as dots on a picture.

use std::ops::Range;

use rayon::prelude::*;
use serde::Serialize;

use super::palette::kind_color;
use super::{Color, Error, Picture};
use crate::edit::Snapshot;
use crate::grid::Grid;
use crate::tile::{Object, objects_of_kind};
use crate::world::ObjectKind;

/// A kind is left out where its objects could be closer than this many pixels, as dots would only
/// be noise there, and would take far longer than the picture.
const LEAST_PIXELS_APART: f64 = 1.5;
/// Rows of pixels in each piece of work.
const BAND_ROWS: usize = 128;

/// The objects of one kind in a picture.
#[derive(Serialize)]
pub struct Markers {
    /// The kind's name.
    pub name: String,
    /// The colour of its dots.
    pub color: Color,
    /// The least metres between two.
    pub min_distance: f64,
    /// How many there are, or `None` if the picture is too coarse to show them.
    pub count: Option<usize>,
    /// Where each stands.
    #[serde(skip)]
    pub objects: Vec<Object>,
}

impl Markers {
    /// Finds each kind's objects, on the current rayon pool.
    pub fn find<'a>(ground: impl Into<Snapshot<'a>>, grid: &Grid) -> Result<Vec<Self>, Error> {
        let ground = ground.into();
        let of_kind = |(index, kind): (usize, &ObjectKind)| {
            let shown = kind.min_distance >= LEAST_PIXELS_APART * grid.step();
            let objects = if shown {
                find_kind(ground, index, grid)?
            } else {
                Vec::new()
            };
            Ok(Self {
                name: kind.kind.clone(),
                color: kind_color(index),
                min_distance: kind.min_distance,
                count: shown.then_some(objects.len()),
                objects,
            })
        };
        ground
            .world()
            .objects()
            .iter()
            .enumerate()
            .map(of_kind)
            .collect()
    }

    /// Draws the dots, with dark rims where there is room.
    pub fn draw(&self, picture: &mut Picture) {
        let grid = picture.grid;
        let radius = (0.3 * self.min_distance / grid.step()).clamp(0.75, 3.5);
        let rim = if radius > 1.5 { 1.0 } else { 0.0 };
        let near = |centre: f64, count: usize| {
            (centre - radius - rim).ceil() as usize
                ..((centre + radius + rim + 1.0) as usize).min(count)
        };
        for object in &self.objects {
            let x = (object.x - grid.x(0)) / grid.step();
            let y = (grid.y(grid.height - 1) - object.y) / grid.step();
            for row in near(y, grid.height) {
                for column in near(x, grid.width) {
                    let pixel = &mut picture.pixels[row * grid.width + column];
                    let distance = ((column as f64 - x).powi(2) + (row as f64 - y).powi(2)).sqrt();
                    if distance <= radius {
                        *pixel = self.color.0;
                    } else if distance <= radius + rim {
                        *pixel = pixel.map(|channel| channel / 3);
                    }
                }
            }
        }
    }
}

fn find_kind(ground: Snapshot, kind: usize, grid: &Grid) -> Result<Vec<Object>, Error> {
    let cell = |metres| ground.layout().cell(metres).0;
    let columns = cell(grid.x(0))..cell(grid.x(grid.width - 1));
    let band = |first: usize| -> Range<i64> {
        cell(grid.y(first))..cell(grid.y((first + BAND_ROWS).min(grid.height - 1)))
    };
    let firsts = (0..grid.height).into_par_iter().step_by(BAND_ROWS);
    let bands = firsts.map(|first| objects_of_kind(ground, kind, &[columns.clone(), band(first)]));
    Ok(bands.collect::<Result<Vec<_>, _>>()?.concat())
}
