//! A world's layers as pictures, heightmap files, meshes and web map tiles.

mod area;
mod bands;
mod destination;
mod engine;
mod exr;
mod glb;
mod heightmap;
mod legend;
mod markers;
mod names;
mod palette;
mod picture;
mod png;
mod shading;
mod web_map;

use std::io;
use std::path::{Path, PathBuf};

pub use area::{Area, MAX_SIDE, grid};
pub use bands::RowOrder;
pub use destination::Destination;
pub use engine::{Engine, ImportSettings};
pub use glb::tile_glb;
pub use heightmap::{Export, Format, Scaling, Sidecar};
pub use palette::Color;
pub use picture::{Picture, Subject};
pub use web_map::{MAX_ZOOM, MapLayer, MapTile, RENDERER_VERSION};
// For the command line and the preview. They can change in any release.
#[doc(hidden)]
pub use {
    area::overview,
    legend::{Bin, Legend, Share},
    markers::Markers,
    names::{output_named, seed_named},
};

use crate::grid::OutOfRange;
use crate::tile::TileError;
use crate::world::{NotFinite, UnknownOutput};

/// Why something could not be drawn or written.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
    /// The field of this name has no finite bounds, and no other range was chosen.
    #[error("`{0}` has no finite bounds for 16 bits to span")]
    Unbounded(String),
    /// A layer could not be made.
    #[error(transparent)]
    Tile(#[from] TileError),
    /// A file could not be written.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file's final name.
        path: PathBuf,
        /// What the system said.
        cause: io::Error,
    },
}

impl Error {
    /// A failure to write a file or make a folder.
    pub fn writing(path: &Path, cause: io::Error) -> Self {
        Self::Write {
            path: path.into(),
            cause,
        }
    }
}
