//! The names and contents of the API's resources, which `terrain bake` also writes as files.

use bytes::Bytes;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, PercentEncode, utf8_percent_encode};
use prost::Message;
use serde_json::json;

use crate::export::{Color, MapLayer};
use crate::proto;
use crate::tile::{Layer, Tile};
use crate::world::{Biome, Param, World};

/// A kind of tile file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TileFormat {
    /// Heights as little-endian f32
    F32,
    /// Heights as little-endian u16, over the world's range
    R16,
    /// Heights in whole steps, compressed
    Packed,
    /// The Tile message of the gRPC API
    Pb,
    /// A binary glTF mesh
    Glb,
}

impl TileFormat {
    /// Every format.
    pub const ALL: [Self; 5] = [Self::F32, Self::R16, Self::Packed, Self::Pb, Self::Glb];

    /// The end of its files' names.
    pub fn extension(self) -> &'static str {
        match self {
            Self::F32 => "f32",
            Self::R16 => "r16",
            Self::Packed => "packed",
            Self::Pb => "pb",
            Self::Glb => "glb",
        }
    }

    /// The form of the heights in it, unless the request says otherwise.
    pub fn heights(self) -> Layer {
        match self {
            Self::R16 => Layer::U16Heights,
            Self::Packed => Layer::PackedHeights,
            Self::F32 | Self::Pb | Self::Glb => Layer::Heights,
        }
    }

    /// A tile's file, for every format but the mesh, which is not made from a [`Tile`].
    pub fn encode(self, tile: Tile) -> Bytes {
        match self {
            Self::Pb => proto::Tile::from(tile).encode_to_vec().into(),
            _ => tile.bytes(&self.heights()).unwrap_or_default(),
        }
    }
}

/// What `GetWorld` says, under the same names. It has no seed, source or unpublished field.
pub fn world_json(world: &World) -> serde_json::Value {
    let layout = world.layout();
    let param = |Param {
                     name,
                     value,
                     default,
                     min,
                     max,
                 }: &Param| {
        json!({"name": name, "value": value, "default_value": default, "min": min, "max": max})
    };
    let biome = |biome: &Biome| json!({"name": biome.name, "color": Color(biome.color)});
    json!({
        "name": world.name(),
        "fingerprint": world.fingerprint().to_string(),
        "tile_cells": layout.tile_cells,
        "spacing": layout.spacing,
        "surface": layout.surface,
        "min_height": world.height_range().map(|range| range[0]),
        "max_height": world.height_range().map(|range| range[1]),
        "height_step": world.height_step(),
        "params": world.params().iter().map(param).collect::<Vec<_>>(),
        "fields": world.published(),
        "biomes": world.biomes().iter().map(biome).collect::<Vec<_>>(),
        "object_kinds": world.objects().iter().map(|object| &object.kind).collect::<Vec<_>>(),
    })
}

/// The URL that a world's resources are under. `base` has no slash at its end.
pub(super) fn world_url(base: &str, world: &World) -> String {
    format!("{base}/v1/worlds/{}", escaped(world.name()))
}

/// The template of a baked map layer's images, as TileJSON wants it.
pub fn map_url(base: &str, world: &World, layer: MapLayer) -> String {
    format!(
        "{}/map/{}/{{z}}/{{x}}/{{y}}.png",
        world_url(base, world),
        layer.name()
    )
}

/// Text as one part of a URL.
pub(super) fn escaped(text: &str) -> PercentEncode<'_> {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    utf8_percent_encode(text, RESERVED)
}
