//! Chooses the biome with the highest score.

use crate::expr::cost::Cost;
use crate::kernel::boxes::BoxIndex;

/// Takes each climate axis and then each weight, and gives a biome's index.
#[derive(Debug, Default)]
pub struct BiomeChoice {
    /// The boxes of all the biomes that have them.
    pub index: Option<BoxIndex>,
    /// The biomes that have a weight.
    pub weighted: Vec<u8>,
}

impl BiomeChoice {
    /// A score of NaN loses to any other, and ties go to the first biome.
    pub fn apply(&self, args: &[&[f32]], out: &mut [f32]) {
        let (axes, weights) = args.split_at(args.len() - self.weighted.len());
        let mut deficits = vec![f32::INFINITY; out.len()];
        match &self.index {
            Some(index) => index.nearest(axes, &mut deficits, out),
            None => out.fill(0.0),
        }
        for (&biome, weights) in self.weighted.iter().zip(weights) {
            let biome = f32::from(biome);
            for ((chosen, least), &weight) in out.iter_mut().zip(&mut deficits).zip(*weights) {
                let deficit = -weight;
                let first = (deficit == *least) & (biome < *chosen);
                let wins = (deficit < *least) | first | (least.is_nan() & !deficit.is_nan());
                *chosen = if wins { biome } else { *chosen };
                *least = if wins { deficit } else { *least };
            }
        }
    }

    pub fn cost(&self) -> Cost {
        let weights = 0.15 * self.weighted.len() as f64;
        let bytes = self.index.as_ref().map_or(0, BoxIndex::bytes) as f64;
        Cost {
            grid: weights + bytes.sqrt() / 100.0,
            point: weights + bytes.sqrt() / 2.0,
        }
    }
}
