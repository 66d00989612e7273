//! A world's layers as pictures, heightmap files, meshes and web map tiles.

mod area;
mod destination;
mod legend;
mod palette;
mod picture;
mod png;
mod shading;

use std::io;
use std::path::PathBuf;

pub use area::{Area, MAX_SIDE, grid};
pub use destination::Destination;
pub use legend::{Bin, Legend, Share};
pub use palette::Color;
pub use picture::{Picture, Subject};

use crate::grid::OutOfRange;
use crate::world::{NotFinite, Output, UnknownOutput, World};

/// What a name typed by a designer means. `biome` is the biome's index, unless a field has that name.
pub fn output_named<'a>(world: &World, name: &'a str) -> Output<'a> {
    match name {
        "height" => Output::Height,
        "biome" | "biomes" if !world.fields().contains(&name) => Output::Biome,
        _ => Output::Field(name),
    }
}

/// Why something could not be drawn or written.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// What was asked for is impossible, or past a limit.
    #[error("{0}")]
    Invalid(String),
    /// A position lies outside every world.
    #[error(transparent)]
    OutOfRange(#[from] OutOfRange),
    /// The world lacks the field, or has no biomes.
    #[error(transparent)]
    UnknownOutput(#[from] UnknownOutput),
    /// The world gave NaN or infinity.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file's final name.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}
