//! An area as colours.

use std::sync::Arc;

use rayon::prelude::*;

use super::palette::{Pixel, Scale, whole};
use super::{Color, Error, Legend, png, shading};
use crate::edit::{Reader, Snapshot};
use crate::grid::Grid;
use crate::kernel::raster::extremes;
use crate::world::{Output, Sampler, World};

/// Up to this many samples, a little over a map tile's, are drawn on the calling thread.
const ONE_THREAD: usize = 70_000;

/// What a picture shows.
#[non_exhaustive]
pub enum Subject {
    /// Heights, in the colours of an atlas.
    Relief,
    /// Each biome in its colour.
    Biomes,
    /// Heights, coloured as [`Self::Values`] are.
    Heights,
    /// A sampler's one output, with the colours spread over the values in the picture. Only
    /// its shading sees edits.
    Values(Arc<Sampler>),
}

/// A drawn area, with the numbers behind it.
pub struct Picture {
    /// A sample for each pixel.
    pub grid: Grid,
    /// Red, green and blue, with north at the top.
    pub pixels: Vec<[u8; 3]>,
    /// Heights, biome indices or field values, on the grid and its apron.
    values: Vec<f32>,
    /// Heights on the grid and its apron, where shading needs them besides the values.
    heights: Option<Vec<f32>>,
    /// `None` for biomes.
    scale: Option<Scale>,
}

impl Picture {
    /// Draws on the current rayon pool. With `shade`, the terrain's slopes light and darken the colours.
    pub fn draw<'a>(
        ground: impl Into<Snapshot<'a>>,
        grid: &Grid,
        subject: &Subject,
        shade: bool,
    ) -> Result<Self, Error> {
        let ground = ground.into();
        let world = ground.world();
        let (values, heights) = sample(ground, &grid.with_apron(), subject, shade)?;
        let mut picture = Self {
            grid: *grid,
            pixels: Vec::new(),
            values,
            heights,
            scale: None,
        };
        picture.scale = match subject {
            Subject::Relief => Some(Scale::for_terrain(world)),
            Subject::Biomes => None,
            Subject::Heights | Subject::Values(_) => Some(Scale::for_values(picture.range())),
        };
        picture.pixels = match picture.scale {
            Some(scale) => picture.paint(shade, |values, row| scale.paint(values, row)),
            None => {
                let colors: Vec<_> = world
                    .biomes()
                    .iter()
                    .map(|b| Color(b.color).pixel())
                    .collect();
                picture.paint(shade, |indices, row| {
                    for (pixel, &index) in row.iter_mut().zip(indices) {
                        *pixel = colors[whole(index) as usize];
                    }
                })
            }
        };
        Ok(picture)
    }

    fn paint(&self, shade: bool, color: impl Fn(&[f32], &mut [Pixel]) + Sync) -> Vec<[u8; 3]> {
        let mut pixels = vec![[0; 3]; self.grid.samples()];
        let rows = pixels
            .par_rchunks_mut(self.grid.width)
            .enumerate()
            .with_min_len(ONE_THREAD / self.grid.width + 1);
        let new_row = || vec![0; self.grid.width];
        rows.for_each_init(new_row, |row, (j, out)| {
            color(self.row(&self.values, j), row);
            if shade {
                let heights = self.heights.as_ref().unwrap_or(&self.values);
                shading::shade_row(&self.grid, heights, j, row);
            }
            for (out, &pixel) in out.iter_mut().zip(&*row) {
                *out = Color::of_pixel(pixel).0;
            }
        });
        pixels
    }

    /// The rows of values, from the south.
    pub fn values(&self) -> impl Iterator<Item = &[f32]> {
        (0..self.grid.height).map(|j| self.row(&self.values, j))
    }

    /// The rows of the heights that shaded it, or else of its values, from the south.
    #[doc(hidden)]
    pub fn shape(&self) -> impl Iterator<Item = &[f32]> {
        let shape = self.heights.as_ref().unwrap_or(&self.values);
        (0..self.grid.height).map(|j| self.row(shape, j))
    }

    fn row<'a>(&self, with_apron: &'a [f32], j: usize) -> &'a [f32] {
        &with_apron[(j + 1) * (self.grid.width + 2) + 1..][..self.grid.width]
    }

    /// The least and the greatest value.
    pub fn range(&self) -> [f32; 2] {
        extremes(&self.values().flat_map(extremes).collect::<Vec<_>>())
    }

    /// What the colours mean, and how much of the picture each has.
    pub fn legend(&self, world: &World) -> Legend {
        match &self.scale {
            Some(scale) => Legend::of_values(self, scale),
            None => Legend::of_biomes(self, world.biomes()),
        }
    }

    /// The picture as a PNG file.
    pub fn png(&self) -> Vec<u8> {
        png::rgb(self.grid.width, &self.pixels)
    }
}

/// The subject's values, and the heights too if they are needed and are something else.
fn sample(
    ground: Snapshot,
    grid: &Grid,
    subject: &Subject,
    shade: bool,
) -> Result<(Vec<f32>, Option<Vec<f32>>), Error> {
    let mut values = vec![0.0; grid.samples()];
    let apart = shade && !matches!(subject, Subject::Relief | Subject::Heights);
    let mut heights = apart.then(|| vec![0.0; grid.samples()]);
    let run = |reader: Reader, outputs: &mut [&mut [f32]]| match grid.samples() {
        ..=ONE_THREAD => reader.grid(grid, outputs),
        _ => reader.par_grid(grid, outputs),
    };
    match (subject, &mut heights) {
        (Subject::Relief | Subject::Heights, _) => run(ground.height(), &mut [&mut values])?,
        (Subject::Biomes, None) => run(ground.reader(&[Output::Biome])?, &mut [&mut values])?,
        (Subject::Biomes, Some(heights)) => {
            let both = ground.reader(&[Output::Biome, Output::Height])?;
            run(both, &mut [&mut values, heights])?;
        }
        (Subject::Values(sampler), heights) => {
            run(ground.unedited(Arc::clone(sampler)), &mut [&mut values])?;
            if let Some(heights) = heights {
                run(ground.height(), &mut [heights])?;
            }
        }
    }
    Ok((values, heights))
}
