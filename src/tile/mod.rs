//! A world and a tile key to layers, and their encodings.
//!
//! [`Tile::generate`] makes any [`Layer`]s together, as the bytes that the service sends. The other
//! items each make one layer, as numbers.

use std::ops::Deref;

use bytemuck::Pod;

use crate::grid::OutOfRange;
use crate::world::{NotFinite, UnknownOutput};

mod assembly;
mod fields;
mod gradient;
mod heightmap;
mod layer;
mod mesh;
mod normals;
mod objects;
pub mod packed;
mod scatter;

pub use assembly::{Estimate, Tile};
pub(crate) use fields::to_byte;
pub use fields::{Fields, biomes};
pub(crate) use gradient::slope;
pub use heightmap::{Heightmap, decode_u16, encode_u16};
pub use layer::Layer;
pub use mesh::{Mesh, MeshOptions, MeshShape, MeshSize};
pub(crate) use mesh::{cell_triangles, texture_coordinate, unit_normal};
pub use normals::{decode_normal, normals};
pub(crate) use objects::locate_object;
pub use objects::{MAX_OBJECTS, Object, most_objects, objects, objects_in, objects_of_kind};
#[cfg(feature = "server")]
pub(crate) use {assembly::LayerKey, layer::Contents};

#[cfg(target_endian = "big")]
compile_error!("layers are sent as they lie in memory, which must be little-endian");

/// Why a layer could not be made.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum TileError {
    /// The key lies outside the world.
    #[error(transparent)]
    OutOfRange(#[from] OutOfRange),
    /// An expression gave NaN or infinity.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// The world has no such field, or no biomes.
    #[error(transparent)]
    UnknownOutput(#[from] UnknownOutput),
    /// 16-bit heights need finite bounds.
    #[error("this world's height has no finite bounds: set `height_range` to get 16-bit heights")]
    Unbounded,
    /// A height is too large for the packed encoding.
    #[error(transparent)]
    Unpackable(#[from] packed::PackError),
    /// The area is too large for the kinds' spacing.
    #[error(
        "this area can hold {most} objects, past the limit of {MAX_OBJECTS}: ask for a finer LOD, \
         or raise `min_distance`"
    )]
    TooManyObjects {
        /// How many it can hold.
        most: usize,
    },
}

/// Numbers that can also be read as little-endian bytes, without a copy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Buffer<T>(Vec<T>);

impl<T: Pod> Buffer<T> {
    /// The numbers as little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(&self.0)
    }
}

impl<T> Deref for Buffer<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Pod> AsRef<[u8]> for Buffer<T> {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}
