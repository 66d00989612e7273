//! Between the messages and the service's own types.

use crate::export::Color;
use crate::service::{self, Error};
use crate::{grid, proto, tile, world};

impl From<proto::WorldRef> for service::WorldRef {
    fn from(message: proto::WorldRef) -> Self {
        Self {
            name: message.name,
            overrides: world::Overrides {
                seed: message.seed,
                params: message.params,
            },
            fingerprint: message.fingerprint,
        }
    }
}

impl From<&world::World> for proto::World {
    fn from(world: &world::World) -> Self {
        let layout = world.layout();
        let unbounded = [f32::NEG_INFINITY, f32::INFINITY];
        let [min_height, max_height] = world.height_range().unwrap_or(unbounded);
        Self {
            name: world.name().into(),
            fingerprint: world.fingerprint().to_string(),
            tile_cells: layout.tile_cells,
            spacing: layout.spacing,
            surface: match layout.surface {
                grid::Surface::MainDiagonal => proto::Surface::MainDiagonal,
                grid::Surface::AntiDiagonal => proto::Surface::AntiDiagonal,
                grid::Surface::Bilinear => proto::Surface::Bilinear,
            } as i32,
            min_height,
            max_height,
            height_step: world.height_step(),
            params: world.params().iter().map(Into::into).collect(),
            fields: world.published().to_vec(),
            biomes: world.biomes().iter().map(Into::into).collect(),
            object_kinds: world.objects().iter().map(|o| o.kind.clone()).collect(),
        }
    }
}

impl From<&world::Param> for proto::Param {
    fn from(param: &world::Param) -> Self {
        Self {
            name: param.name.clone(),
            value: param.value,
            default_value: param.default,
            min: param.min,
            max: param.max,
        }
    }
}

impl From<&world::Biome> for proto::Biome {
    fn from(biome: &world::Biome) -> Self {
        Self {
            name: biome.name.clone(),
            color: Color(biome.color).to_string(),
        }
    }
}

impl From<proto::TileKey> for grid::TileKey {
    fn from(proto::TileKey { x, y, lod }: proto::TileKey) -> Self {
        Self { x, y, lod }
    }
}

impl From<grid::TileKey> for proto::TileKey {
    fn from(grid::TileKey { x, y, lod }: grid::TileKey) -> Self {
        Self { x, y, lod }
    }
}

impl TryFrom<proto::Layers> for service::Layers {
    type Error = Error;

    fn try_from(message: proto::Layers) -> Result<Self, Error> {
        use proto::HeightEncoding::*;
        let encoding = proto::HeightEncoding::try_from(message.height_encoding)
            .map_err(|error| Error::invalid("layers.height_encoding", error))?;
        let options = message.mesh_options.unwrap_or_default();
        Ok(Self {
            heights: match encoding {
                Unspecified | F32 => service::HeightEncoding::F32,
                U16 => service::HeightEncoding::U16,
                Packed => service::HeightEncoding::Packed,
                None => service::HeightEncoding::None,
            },
            normals: message.normals,
            biomes: message.biomes,
            objects: message.objects,
            mesh: message.mesh.then_some(tile::MeshOptions {
                stride: options.stride.max(1),
                skirts: options.skirts,
                indices: !options.omit_indices,
                uvs: !options.omit_uvs,
            }),
            fields: message.fields,
        })
    }
}

impl From<service::Tile> for proto::Tile {
    fn from(tile: service::Tile) -> Self {
        Self {
            key: Some(tile.key.into()),
            fingerprint: tile.fingerprint.to_string(),
            origin_x: tile.grid.x(0),
            origin_y: tile.grid.y(0),
            spacing: tile.grid.step(),
            size: tile.grid.width as u32,
            min_height: tile.extremes[0],
            max_height: tile.extremes[1],
            height_encoding: match tile.height_encoding {
                service::HeightEncoding::F32 => proto::HeightEncoding::F32,
                service::HeightEncoding::U16 => proto::HeightEncoding::U16,
                service::HeightEncoding::Packed => proto::HeightEncoding::Packed,
                service::HeightEncoding::None => proto::HeightEncoding::None,
            } as i32,
            heights: tile.heights,
            normals: tile.normals,
            biomes: tile.biomes,
            objects: tile.objects.iter().map(Into::into).collect(),
            mesh: tile.mesh.map(Into::into),
            fields: tile.fields.into_iter().collect(),
        }
    }
}

impl From<&tile::Object> for proto::Object {
    fn from(object: &tile::Object) -> Self {
        Self {
            id: object.id,
            kind: object.kind,
            x: object.x,
            y: object.y,
            z: object.z,
            rotation: object.rotation,
            scale: object.scale,
            amount: object.amount,
        }
    }
}

impl From<service::MeshBytes> for proto::Mesh {
    fn from(mesh: service::MeshBytes) -> Self {
        Self {
            vertex_count: (mesh.positions.len() / size_of::<[f32; 3]>()) as u32,
            positions: mesh.positions,
            normals: mesh.normals,
            uvs: mesh.uvs,
            indices: mesh.indices,
        }
    }
}

impl From<[f64; 3]> for proto::Vector3 {
    fn from([x, y, z]: [f64; 3]) -> Self {
        Self { x, y, z }
    }
}

impl From<proto::Vector3> for [f64; 3] {
    fn from(proto::Vector3 { x, y, z }: proto::Vector3) -> Self {
        [x, y, z]
    }
}
