//! Biomes and named fields on a grid.

use super::{Buffer, TileError};
use crate::grid::{Grid, TileKey};
use crate::world::{Output, Sampler, World};

/// The layers of a grid that come straight from expressions, evaluated together so that they share
/// their common work.
#[derive(Clone, Debug, PartialEq)]
pub struct Fields {
    /// An index into [`World::biomes`] for each sample, if asked for.
    pub biomes: Option<Vec<u8>>,
    /// The samples of each named field, in the order asked for.
    pub values: Vec<Buffer<f32>>,
}

impl Fields {
    /// Evaluates them on the calling thread. Does not check that the fields are published.
    pub fn generate(
        world: &World,
        grid: &Grid,
        names: &[&str],
        biomes: bool,
    ) -> Result<Self, TileError> {
        Self::generate_by(world, grid, names, biomes, |sampler, outputs| {
            Ok(sampler.grid(grid, outputs)?)
        })
    }

    /// As [`Self::generate`], leaving it to `run` to run the sampler on the grid.
    pub(crate) fn generate_by<E: From<TileError>>(
        world: &World,
        grid: &Grid,
        names: &[&str],
        biomes: bool,
        run: impl FnOnce(&Sampler, &mut [&mut [f32]]) -> Result<(), E>,
    ) -> Result<Self, E> {
        let fields = names.iter().map(|name| Output::Field(name));
        let outputs: Vec<_> = fields.chain(biomes.then_some(Output::Biome)).collect();
        let mut values: Vec<_> = outputs.iter().map(|_| vec![0.0; grid.samples()]).collect();
        if !outputs.is_empty() {
            let mut slices: Vec<_> = values.iter_mut().map(Vec::as_mut_slice).collect();
            let sampler = world.sampler(&outputs).map_err(TileError::from)?;
            run(&sampler, &mut slices)?;
        }
        let indices = values.pop_if(|_| biomes);
        Ok(Self {
            biomes: indices.map(|indices| indices.into_iter().map(to_byte).collect()),
            values: values.into_iter().map(Buffer).collect(),
        })
    }
}

/// A tile's biomes: an index into [`World::biomes`] for each sample.
pub fn biomes(world: &World, key: TileKey) -> Result<Vec<u8>, TileError> {
    let fields = Fields::generate(world, &world.layout().tile(key)?, &[], true)?;
    Ok(fields.biomes.unwrap_or_default())
}

/// The low byte of the nearest whole number, in two's complement. Adding 1.5 * 2^23 leaves that
/// number in the low bits, which vectorises where a saturating cast does not.
#[inline(always)]
pub(crate) fn to_byte(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}
