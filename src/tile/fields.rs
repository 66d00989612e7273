//! Biomes and named fields on a grid.

use super::{Buffer, TileError};
use crate::edit::Snapshot;
use crate::grid::{Grid, TileKey};
use crate::world::Output;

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
    pub fn generate<'a>(
        ground: impl Into<Snapshot<'a>>,
        grid: &Grid,
        names: &[&str],
        biomes: bool,
    ) -> Result<Self, TileError> {
        let fields = names.iter().map(|name| Output::Field(name));
        let outputs: Vec<_> = fields.chain(biomes.then_some(Output::Biome)).collect();
        let mut values = evaluate(ground.into(), grid, &outputs, false)?;
        let indices = values.pop_if(|_| biomes);
        Ok(Self {
            biomes: indices.map(|indices| indices.into_iter().map(to_byte).collect()),
            values: values.into_iter().map(Buffer).collect(),
        })
    }
}

/// A tile's biomes: an index into [`World::biomes`] for each sample.
pub fn biomes<'a>(ground: impl Into<Snapshot<'a>>, key: TileKey) -> Result<Vec<u8>, TileError> {
    let ground = ground.into();
    let fields = Fields::generate(ground, &ground.layout().tile(key)?, &[], true)?;
    Ok(fields.biomes.unwrap_or_default())
}

/// Each output's values on a grid. With `parallel`, in bands on the current rayon pool.
pub(super) fn evaluate(
    ground: Snapshot,
    grid: &Grid,
    outputs: &[Output],
    parallel: bool,
) -> Result<Vec<Vec<f32>>, TileError> {
    let mut values: Vec<_> = outputs.iter().map(|_| vec![0.0; grid.samples()]).collect();
    if !outputs.is_empty() {
        let reader = ground.reader(outputs)?;
        let mut slices: Vec<_> = values.iter_mut().map(Vec::as_mut_slice).collect();
        match parallel {
            true => reader.par_grid(grid, &mut slices)?,
            false => reader.grid(grid, &mut slices)?,
        }
    }
    Ok(values)
}

/// The low byte of the nearest whole number, in two's complement. Adding 1.5 * 2^23 leaves that
/// number in the low bits, which vectorises where a saturating cast does not.
#[inline(always)]
pub(crate) fn to_byte(value: f32) -> u8 {
    (value + 12_582_912.0).to_bits() as u8
}
