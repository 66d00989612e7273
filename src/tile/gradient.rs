//! A heightmap's slopes by central differences, which reach one sample past its border.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::Heightmap;
use crate::edit::Snapshot;
use crate::kernel::simd::level;
use crate::world::NotFinite;

/// Steeper ground is treated as this steep, so that squares of slopes stay finite.
const STEEPEST: f32 = 1e15;

/// Gives the slopes of a heightmap, a row at a time.
pub(super) struct Gradients<'a> {
    heightmap: &'a Heightmap,
    /// The heights just outside: the south row, the north row, the west column, the east column.
    apron: Vec<f32>,
    along_x: Vec<f32>,
    along_y: Vec<f32>,
}

impl<'a> Gradients<'a> {
    /// Evaluates only the apron: the heights inside it are already known.
    pub fn new(ground: Snapshot, heightmap: &'a Heightmap) -> Result<Self, NotFinite> {
        let grid = heightmap.grid();
        let (width, height, outer) = (grid.width, grid.height, grid.with_apron());
        let row = |j| (1..=width).map(move |i| [i, j]);
        let column = |i| (1..=height).map(move |j| [i, j]);
        let places = row(0)
            .chain(row(height + 1))
            .chain(column(0))
            .chain(column(width + 1));
        let apron = ground.heights_in(&outer, places)?;
        Ok(Self {
            heightmap,
            apron,
            along_x: vec![0.0; width],
            along_y: vec![0.0; width],
        })
    }

    /// Rise over run along x and along y, for each sample of row `j`.
    pub fn row(&mut self, j: usize) -> (&[f32], &[f32]) {
        let (map, grid) = (self.heightmap, self.heightmap.grid());
        let (rows, columns) = self.apron.split_at(2 * grid.width);
        let (below, above) = rows.split_at(grid.width);
        let south = if j > 0 { map.row(j - 1) } else { below };
        let north = if j + 1 < grid.height {
            map.row(j + 1)
        } else {
            above
        };
        let scale = (0.5 / grid.step()) as f32;
        let (row, last) = (map.row(j), grid.width - 1);
        let (west, east) = (columns[j], columns[grid.height + j]);
        let (along_x, along_y) = (&mut self.along_x[..], &mut self.along_y[..]);
        dispatch!(level(), simd => slopes(simd, south, north, scale, along_y));
        if last == 0 {
            along_x[0] = slope(west, east, scale);
        } else {
            dispatch!(level(), simd => slopes(simd, row, &row[2..], scale, &mut along_x[1..]));
            along_x[0] = slope(west, row[1], scale);
            along_x[last] = slope(row[last - 1], east, scale);
        }
        (along_x, along_y)
    }
}

#[simd]
fn slopes<S: Simd>(_: S, before: &[f32], after: &[f32], scale: f32, out: &mut [f32]) {
    for ((out, &before), &after) in out.iter_mut().zip(before).zip(after) {
        *out = slope(before, after, scale);
    }
}

/// Rise over run between two heights. `scale` is one over their distance.
#[inline(always)]
pub(crate) fn slope(before: f32, after: f32, scale: f32) -> f32 {
    ((after - before) * scale).clamp(-STEEPEST, STEEPEST)
}
