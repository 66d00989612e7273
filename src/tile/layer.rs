//! The table of layers: what each is called, how large it is, and how it is made.
//!
//! A new layer is a variant of [`Layer`] with its row in [`Layer::row`], the generator that the row
//! names, and a field in the protobuf API.

use std::sync::Arc;

use bytemuck::Pod;
use bytes::Bytes;

use super::fields::to_byte;
use super::mesh::Lattice;
use super::{Buffer, Heightmap, MeshOptions, MeshShape, Object, TileError, packed};
use crate::edit::Snapshot;
use crate::grid::{Grid, TileKey};
use crate::world::Output;

/// The most that an object takes in a reply.
const OBJECT_BYTES: usize = 53;

/// One thing that a tile can hold. Each is made only when it is asked for, and cached by itself.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Layer {
    /// Heights as f32.
    Heights,
    /// Heights as u16 over the world's range.
    U16Heights,
    /// Heights in the [`packed`] encoding.
    PackedHeights,
    /// No bytes: only [`Tile::extremes`](super::Tile::extremes).
    Extremes,
    /// As [`normals`](super::normals) gives them.
    Normals,
    /// A byte a sample: an index into the world's biomes.
    Biomes,
    /// An f32 a sample, of the field with this name.
    Field(String),
    /// What stands on the tile.
    Objects,
    /// [`Mesh::positions`](super::Mesh::positions).
    MeshPositions(MeshShape),
    /// [`Mesh::normals`](super::Mesh::normals).
    MeshNormals(MeshShape),
    /// [`Mesh::uvs`](super::Mesh::uvs).
    MeshUvs(MeshShape),
    /// [`Mesh::indices`](super::Mesh::indices).
    MeshIndices(MeshShape),
}

/// What the table knows about a layer.
pub(super) struct Row {
    pub name: &'static str,
    /// No tile's layer takes more in a reply.
    pub most_bytes: fn(&Context, &Layer) -> usize,
    /// How to ask for less of it.
    pub advice: &'static str,
    pub recipe: Recipe,
}

/// How a layer is made. This also decides its cost and its cache key.
pub(super) enum Recipe {
    /// From an output of the world's program. All such layers of a tile are evaluated in one pass.
    Evaluate(fn(&Layer) -> Output, fn(&Grid, Vec<f32>) -> Contents),
    /// From the tile's heightmap.
    Derive(fn(&Context, &Layer, &Heightmap) -> Result<Bytes, TileError>),
    /// By scattering objects, which is quicker if the heightmap is at hand.
    Scatter,
    /// From the layout alone, so all of a world's tiles share it.
    Shared(fn(&Context, &Layer) -> Bytes),
}

impl Layer {
    /// The layers that a request turns on by name alone.
    pub const SWITCHES: [Self; 3] = [Self::Normals, Self::Biomes, Self::Objects];

    /// The forms of the heights.
    pub const HEIGHTS: [Self; 3] = [Self::Heights, Self::U16Heights, Self::PackedHeights];

    /// Some layers, then a mesh's, then some fields. Asking for nothing gives [`Self::Extremes`].
    pub fn list(
        layers: impl IntoIterator<Item = Self>,
        mesh: Option<MeshOptions>,
        fields: Vec<String>,
    ) -> Vec<Self> {
        let mut layers = Vec::from_iter(layers);
        layers.extend(mesh.into_iter().flat_map(MeshOptions::layers));
        layers.extend(fields.into_iter().map(Self::Field));
        layers.extend(layers.is_empty().then_some(Self::Extremes));
        layers
    }

    /// Its name in requests and options.
    pub fn name(&self) -> &'static str {
        self.row().name
    }

    pub(super) fn row(&self) -> Row {
        const FEWER: &str = "ask for fewer layers at a time";
        const COARSER: &str = "raise `mesh_options.stride`, set `mesh_options.omit_indices`, or ask \
                               for the mesh by itself";
        match self {
            Self::Heights => Row {
                name: "f32",
                most_bytes: |tile, _| 4 * tile.grid.samples(),
                advice: FEWER,
                recipe: Recipe::Evaluate(
                    |_| Output::Height,
                    |grid, heights| Contents::Heightmap(Arc::new(Heightmap::new(*grid, heights))),
                ),
            },
            Self::U16Heights => Row {
                name: "u16",
                most_bytes: |tile, _| 2 * tile.grid.samples(),
                advice: FEWER,
                recipe: Recipe::Derive(|tile, _, map| {
                    Ok(Bytes::from_owner(map.to_u16(tile.ground)?))
                }),
            },
            Self::PackedHeights => Row {
                name: "packed",
                most_bytes: |tile, _| packed::max_len(tile.grid.width),
                advice: FEWER,
                recipe: Recipe::Derive(|tile, _, map| {
                    let step = tile.ground.world().height_step();
                    let packed = packed::encode(map.heights(), tile.grid.width, step)?;
                    // A cache weighs a buffer by its length, so it must hold no spare capacity.
                    Ok(Bytes::copy_from_slice(&packed))
                }),
            },
            Self::Extremes => Row {
                name: "none",
                most_bytes: |_, _| 0,
                advice: FEWER,
                recipe: Recipe::Derive(|_, _, _| Ok(Bytes::new())),
            },
            Self::Normals => Row {
                name: "normals",
                most_bytes: |tile, _| 2 * tile.grid.samples(),
                advice: FEWER,
                recipe: Recipe::Derive(|tile, _, map| {
                    Ok(Bytes::from_owner(super::normals(tile.ground, map)?))
                }),
            },
            Self::Biomes => Row {
                name: "biomes",
                most_bytes: |tile, _| tile.grid.samples(),
                advice: FEWER,
                recipe: Recipe::Evaluate(
                    |_| Output::Biome,
                    |_, indices| {
                        Contents::plain(Vec::from_iter(indices.iter().copied().map(to_byte)).into())
                    },
                ),
            },
            Self::Field(_) => Row {
                name: "fields",
                most_bytes: |tile, layer| 4 * tile.grid.samples() + layer.field().len() + 16,
                advice: "ask for fewer `fields` at a time",
                recipe: Recipe::Evaluate(
                    |layer| Output::Field(layer.field()),
                    |_, values| Contents::plain(bytes_of(values)),
                ),
            },
            Self::Objects => Row {
                name: "objects",
                most_bytes: |tile, _| tile.most_objects().saturating_mul(OBJECT_BYTES),
                advice: "ask for `objects` by themselves or at a finer LOD, or raise their `min_distance`",
                recipe: Recipe::Scatter,
            },
            Self::MeshPositions(_) => Row {
                name: "mesh",
                most_bytes: |tile, layer| 12 * tile.lattice(layer).vertex_count(),
                advice: COARSER,
                recipe: Recipe::Derive(|tile, layer, map| {
                    Ok(bytes_of(tile.lattice(layer).positions(map)))
                }),
            },
            Self::MeshNormals(_) => Row {
                name: "mesh",
                most_bytes: |tile, layer| 12 * tile.lattice(layer).vertex_count(),
                advice: COARSER,
                recipe: Recipe::Derive(|tile, layer, map| {
                    Ok(bytes_of(tile.lattice(layer).normals(tile.ground, map)?))
                }),
            },
            Self::MeshUvs(_) => Row {
                name: "mesh",
                most_bytes: |tile, layer| 4 * tile.lattice(layer).vertex_count(),
                advice: COARSER,
                recipe: Recipe::Shared(|tile, layer| bytes_of(tile.lattice(layer).uvs())),
            },
            Self::MeshIndices(_) => Row {
                name: "mesh",
                most_bytes: |tile, layer| 12 * tile.lattice(layer).triangle_count(),
                advice: COARSER,
                recipe: Recipe::Shared(|tile, layer| {
                    bytes_of(tile.lattice(layer).triangles(tile.ground.layout().surface))
                }),
            },
        }
    }

    fn field(&self) -> &str {
        match self {
            Self::Field(name) => name,
            _ => unreachable!("only a field's row asks for its name"),
        }
    }
}

/// What a layer holds. A clone copies none of it.
#[derive(Clone, Debug)]
pub(crate) enum Contents {
    Heightmap(Arc<Heightmap>),
    Bytes {
        bytes: Bytes,
        /// Those of the heightmap that the bytes came from, so that the heightmap need not be kept.
        extremes: Option<[f32; 2]>,
    },
    Objects(Arc<[Object]>),
}

impl Contents {
    pub fn plain(bytes: Bytes) -> Self {
        Self::Bytes {
            bytes,
            extremes: None,
        }
    }

    /// The most bytes that it takes in a reply, which is no less than it takes in memory.
    pub fn len(&self) -> usize {
        match self {
            Self::Heightmap(map) => map.bytes().len(),
            Self::Bytes { bytes, .. } => bytes.len(),
            Self::Objects(objects) => objects.len() * OBJECT_BYTES,
        }
    }
}

/// The tile that a row is asked about.
pub(super) struct Context<'a> {
    pub ground: Snapshot<'a>,
    pub key: TileKey,
    pub grid: Grid,
}

impl<'a> Context<'a> {
    pub fn new(ground: Snapshot<'a>, key: TileKey) -> Result<Self, TileError> {
        let grid = ground.layout().tile(key)?;
        Ok(Self { ground, key, grid })
    }

    pub fn most_objects(&self) -> usize {
        super::most_objects(self.ground, self.key).expect("the key has been checked")
    }

    fn lattice(&self, layer: &Layer) -> Lattice {
        use Layer::{MeshIndices, MeshNormals, MeshPositions, MeshUvs};
        match *layer {
            MeshPositions(shape) | MeshNormals(shape) | MeshUvs(shape) | MeshIndices(shape) => {
                Lattice::new(&self.grid, shape)
            }
            _ => unreachable!("only a mesh's rows ask for its lattice"),
        }
    }
}

fn bytes_of<T: Pod + Send>(values: Vec<T>) -> Bytes {
    Bytes::from_owner(Buffer(values))
}
