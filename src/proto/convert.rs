//! Between the messages and the service's own types.

use std::sync::Arc;

use crate::export::Color;
use crate::service::{self, Error, MAX_FIELDS, check_count};
use crate::tile::Layer;
use crate::{grid, proto, query, tile, world};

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

impl TryFrom<proto::Layers> for Arc<[Layer]> {
    type Error = Error;

    fn try_from(message: proto::Layers) -> Result<Self, Error> {
        use proto::HeightEncoding::{F32, Packed, U16, Unspecified};
        check_count("layers.fields", message.fields.len(), MAX_FIELDS)?;
        let heights = match enumerator("layers.height_encoding", message.height_encoding)? {
            Unspecified | F32 => Some(Layer::Heights),
            U16 => Some(Layer::U16Heights),
            Packed => Some(Layer::PackedHeights),
            proto::HeightEncoding::None => None,
        };
        let switches = [
            (message.normals, Layer::Normals),
            (message.biomes, Layer::Biomes),
            (message.objects, Layer::Objects),
        ];
        let options = message.mesh_options.unwrap_or_default();
        let mesh = message.mesh.then_some(tile::MeshOptions {
            stride: options.stride,
            skirts: options.skirts,
            indices: !options.omit_indices,
            uvs: !options.omit_uvs,
        });
        let switched = switches
            .into_iter()
            .filter_map(|(is_on, layer)| is_on.then_some(layer));
        Ok(Layer::list(heights.into_iter().chain(switched), mesh, message.fields).into())
    }
}

impl From<tile::Tile> for proto::Tile {
    fn from(tile: tile::Tile) -> Self {
        use proto::HeightEncoding::{F32, Packed, U16};
        let [min_height, max_height] = tile
            .extremes()
            .unwrap_or([f32::NEG_INFINITY, f32::INFINITY]);
        let mut message = Self {
            key: Some(tile.key.into()),
            fingerprint: tile.fingerprint.to_string(),
            origin_x: tile.grid.x(0),
            origin_y: tile.grid.y(0),
            spacing: tile.grid.step(),
            size: tile.grid.width as u32,
            min_height,
            max_height,
            height_encoding: proto::HeightEncoding::None.into(),
            ..Self::default()
        };
        for layer in tile.layers() {
            let bytes = tile.bytes(layer).unwrap_or_default();
            match layer {
                Layer::Heights => (message.heights, message.height_encoding) = (bytes, F32.into()),
                Layer::U16Heights => {
                    (message.heights, message.height_encoding) = (bytes, U16.into())
                }
                Layer::PackedHeights => {
                    (message.heights, message.height_encoding) = (bytes, Packed.into())
                }
                Layer::Extremes => {}
                Layer::Normals => message.normals = bytes,
                Layer::Biomes => message.biomes = bytes,
                Layer::Field(name) => drop(message.fields.insert(name.clone(), bytes)),
                Layer::Objects => message.objects = tile.objects().iter().map(Into::into).collect(),
                Layer::MeshPositions(_) => {
                    let mesh = message.mesh.get_or_insert_default();
                    mesh.vertex_count = (bytes.len() / size_of::<[f32; 3]>()) as u32;
                    mesh.positions = bytes;
                }
                Layer::MeshNormals(_) => message.mesh.get_or_insert_default().normals = bytes,
                Layer::MeshUvs(_) => message.mesh.get_or_insert_default().uvs = bytes,
                Layer::MeshIndices(_) => message.mesh.get_or_insert_default().indices = bytes,
            }
        }
        message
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

impl From<proto::Ray> for query::Ray {
    fn from(ray: proto::Ray) -> Self {
        Self {
            origin: ray.origin.unwrap_or_default().into(),
            direction: ray.direction.unwrap_or_default().into(),
            max_distance: ray.max_distance,
        }
    }
}

impl From<query::Hit> for proto::RayResult {
    fn from(hit: query::Hit) -> Self {
        Self {
            hit: true,
            distance: hit.distance,
            position: Some(hit.position.into()),
            normal: Some(hit.normal.into()),
        }
    }
}

impl TryFrom<proto::FindPointRequest> for query::Search {
    type Error = Error;

    fn try_from(request: proto::FindPointRequest) -> Result<Self, Error> {
        let goal = match enumerator("goal", request.goal)? {
            proto::Goal::Lowest => query::Goal::Lowest,
            proto::Goal::Highest => query::Goal::Highest,
            proto::Goal::Nearest => query::Goal::Nearest,
            proto::Goal::Unspecified => {
                return Err(Error::invalid(
                    "goal",
                    "choose GOAL_LOWEST, GOAL_HIGHEST or GOAL_NEAREST",
                ));
            }
        };
        Ok(Self {
            x: request.x,
            y: request.y,
            radius: request.radius,
            goal,
            lod: request.lod,
            biomes: request.biomes,
            min_height: request.min_height,
            max_height: request.max_height,
            min_slope: request.min_slope,
            max_slope: request.max_slope,
        })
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

/// The value of an enum's `field`.
pub(crate) fn enumerator<E>(field: &str, number: i32) -> Result<E, Error>
where
    E: TryFrom<i32, Error = prost::UnknownEnumValue>,
{
    E::try_from(number).map_err(|error| Error::invalid(field, error))
}
