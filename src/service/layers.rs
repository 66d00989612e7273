//! What a request may ask of a tile, and what that will cost, before any work is done.

use std::time::Duration;

use super::{Error, ErrorKind, MAX_REPLY_BYTES, check_count, choices, quoted};
use crate::grid::{Grid, TileKey};
use crate::tile::{self, MeshOptions, TileError};
use crate::world::World;

/// The most that an object takes in a reply.
const OBJECT_BYTES: usize = 53;
/// More than a tile's key, geometry and framing take in a reply.
const HEADER_BYTES: usize = 512;

/// What a tile should hold. The default is f32 heights alone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Layers {
    /// The form of the heights.
    pub heights: HeightEncoding,
    /// Whether to add normals.
    pub normals: bool,
    /// Whether to add biomes.
    pub biomes: bool,
    /// Whether to add objects.
    pub objects: bool,
    /// Whether to add a mesh, and of what shape.
    pub mesh: Option<MeshOptions>,
    /// Published fields to add.
    pub fields: Vec<String>,
}

/// The form of a tile's heights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum HeightEncoding {
    /// Little-endian f32.
    #[default]
    F32,
    /// Little-endian u16 over the world's range.
    U16,
    /// Whole height steps, compressed.
    Packed,
    /// No heights.
    None,
}

/// A checked tile request.
#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// The reply is no larger.
    pub bytes: usize,
    /// Roughly how long it takes when nothing is cached.
    pub cost: Duration,
}

impl Layers {
    /// The most fields in one request.
    pub const MAX_FIELDS: usize = 64;

    /// Checks that the world has these layers.
    pub(super) fn check(&self, world: &World) -> Result<(), Error> {
        check_outputs(world, &self.fields, self.biomes, "layers.")?;
        if self.heights == HeightEncoding::U16 && world.height_range().is_none() {
            return Err(TileError::Unbounded.into());
        }
        Ok(())
    }

    /// Checks that too, and that this tile's layers fit in a reply.
    pub(super) fn estimate(&self, world: &World, key: TileKey) -> Result<Estimate, Error> {
        let grid = (world.layout().tile(key)).map_err(|error| Error::invalid("key", error))?;
        self.check(world)?;
        let objects = match self.objects {
            true => tile::most_objects(world, key)?,
            false => 0,
        };
        let parts = self.sizes(&grid, objects);
        let bytes = (parts.iter()).fold(HEADER_BYTES, |sum, part| sum.saturating_add(part.0));
        if bytes >= MAX_REPLY_BYTES {
            let (_, advice) = parts.into_iter().max().unwrap_or_default();
            let message = format!(
                "a tile with these layers can take {bytes} bytes, past the limit of 4 MiB for a \
                 reply; {advice}"
            );
            return Err(Error::invalid("layers", message));
        }
        let sampler = world.height();
        let heights = f64::from(self.needs_heights()) * sampler.grid_cost(grid.step());
        let others = outputs_cost(world, &self.fields, self.biomes, Some(grid.step()));
        let on_grids = grid.samples() as f64 * (heights + others);
        let nanos = on_grids + 2.0 * objects as f64 * sampler.cost() + bytes as f64 / 8.0;
        Ok(Estimate {
            bytes,
            cost: Duration::from_nanos(nanos as u64),
        })
    }

    /// Whether the heightmap is evaluated. Asking for nothing gives its lowest and highest sample.
    pub(super) fn needs_heights(&self) -> bool {
        let others = self.biomes || self.objects || !self.fields.is_empty();
        self.heights != HeightEncoding::None || self.normals || self.mesh.is_some() || !others
    }

    /// The most bytes that each part takes, and how to ask for less of it.
    fn sizes(&self, grid: &Grid, objects: usize) -> [(usize, &'static str); 4] {
        let samples = grid.samples();
        let heights = match self.heights {
            HeightEncoding::F32 => 4 * samples,
            HeightEncoding::U16 => 2 * samples,
            HeightEncoding::Packed => tile::packed::max_len(grid.width),
            HeightEncoding::None => 0,
        };
        let small = 2 * usize::from(self.normals) + usize::from(self.biomes);
        let fields = self.fields.iter().map(|name| 4 * samples + name.len() + 16);
        [
            (heights + small * samples, "ask for fewer layers at a time"),
            (fields.sum(), "ask for fewer `fields` at a time"),
            (
                self.mesh.map_or(0, |mesh| mesh.size(grid).bytes),
                "raise `mesh_options.stride`, set `mesh_options.omit_indices`, or ask for the mesh \
                 by itself",
            ),
            (
                objects.saturating_mul(OBJECT_BYTES),
                "ask for `objects` by themselves or at a finer LOD, or raise their `min_distance`",
            ),
        ]
    }
}

/// Checks that clients may read these fields, and that the world has biomes if they are wanted.
pub(super) fn check_outputs(
    world: &World,
    fields: &[String],
    biomes: bool,
    prefix: &str,
) -> Result<(), Error> {
    check_count(
        format_args!("{prefix}fields"),
        fields.len(),
        Layers::MAX_FIELDS,
    )?;
    let hidden = |name: &&String| *name != "height" && !world.published().contains(name);
    if let Some(name) = fields.iter().find(hidden) {
        let published = choices(world.published().iter().map(String::as_str));
        let name = quoted(name);
        let message =
            format!("the world publishes no field named {name}; it publishes {published}");
        return Err(Error::invalid(format_args!("{prefix}fields"), message));
    }
    if biomes && world.biomes().is_empty() {
        let field = format_args!("{prefix}biomes");
        return Err(Error::invalid(field, "this world has no biomes"));
    }
    Ok(())
}

/// At most how many nanoseconds a sample these take: on a grid with a `step`, or else at points.
pub(super) fn outputs_cost(
    world: &World,
    fields: &[String],
    biomes: bool,
    step: Option<f64>,
) -> f64 {
    let height = step.map_or(world.height().cost(), |step| world.height().grid_cost(step));
    let has_height = fields.iter().any(|name| name == "height");
    let has_others = biomes || fields.iter().any(|name| name != "height");
    f64::from(has_height) * height + f64::from(has_others) * world.published_cost(step)
}

impl From<TileError> for Error {
    fn from(error: TileError) -> Self {
        match error {
            TileError::OutOfRange(_) => Self::invalid("key", error),
            TileError::UnknownOutput(_) => Self::invalid("layers", error),
            TileError::TooManyObjects { .. } => Self::invalid("layers.objects", error),
            TileError::Unbounded => {
                Self::at(ErrorKind::Unanswerable, "layers.height_encoding", error)
            }
            TileError::NotFinite(error) => error.into(),
        }
    }
}
