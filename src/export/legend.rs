//! What a picture's colours mean, and how its values are spread.

use serde::Serialize;

use super::palette::Scale;
use super::{Color, Picture};
use crate::world::Biome;

const BINS: usize = 96;

/// The key to a picture.
#[derive(Debug, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Legend {
    /// For heights and fields.
    Scale {
        /// The least value.
        min: f32,
        /// The greatest value.
        max: f32,
        /// The mean value.
        mean: f32,
        /// The part of the picture that is below zero, from 0 to 1.
        below_zero: f32,
        /// A histogram in equal steps from `min` to `max`.
        bins: Vec<Bin>,
    },
    /// For biomes.
    Biomes {
        /// Every biome of the world, in order, with its count of samples.
        biomes: Vec<Share>,
    },
}

/// A bar of a histogram.
#[derive(Debug, Serialize)]
pub struct Bin {
    /// The colour of its middle value.
    pub color: Color,
    /// How many samples fall in it.
    pub count: usize,
}

/// How much a picture has of something with a name.
#[derive(Debug, Serialize)]
pub struct Share {
    /// As in the world file.
    pub name: String,
    /// How it is drawn.
    pub color: Color,
    /// How many there are.
    pub count: usize,
}

impl Legend {
    pub(super) fn of_values(picture: &Picture, scale: &Scale) -> Self {
        let [min, max] = picture.range();
        let (low, width) = (
            f64::from(min),
            (f64::from(max) - f64::from(min)) / BINS as f64,
        );
        let rate = if width > 0.0 { 1.0 / width } else { 0.0 };
        let (mut counts, mut sum, mut below) = ([0; BINS], 0.0, 0_usize);
        for row in picture.values() {
            for value in row.iter().copied().map(f64::from) {
                counts[(((value - low) * rate) as u32 as usize).min(BINS - 1)] += 1;
                sum += value;
                below += usize::from(value < 0.0);
            }
        }
        let bin = |(index, count)| Bin {
            color: scale.color((low + (index as f64 + 0.5) * width) as f32),
            count,
        };
        let samples = picture.grid.samples() as f64;
        Self::Scale {
            min,
            max,
            mean: (sum / samples) as f32,
            below_zero: (below as f64 / samples) as f32,
            bins: counts.into_iter().enumerate().map(bin).collect(),
        }
    }

    pub(super) fn of_biomes(picture: &Picture, biomes: &[Biome]) -> Self {
        let share = |biome: &Biome| Share {
            name: biome.name.clone(),
            color: Color(biome.color),
            count: 0,
        };
        let mut biomes: Vec<_> = biomes.iter().map(share).collect();
        for &index in picture.values().flatten() {
            biomes[index as usize].count += 1;
        }
        Self::Biomes { biomes }
    }
}
