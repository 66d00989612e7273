//! The calls of `TerrainService` that take one request.

use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::inbox::decode;
use super::reply::Messages;
use super::rope::Rope;
use crate::proto;
use crate::query::{self, Area, Goal, HeightMode, MAX_AREA_TILES, MAX_RAYS, Ray, Search};
use crate::service::{Client, Error, FieldQuery, Layers, Service, Tile, check_count};
use crate::world::World;

pub(super) struct Handlers<'a> {
    pub service: &'a Service,
    pub client: &'a Client,
}

impl Handlers<'_> {
    pub fn list_worlds(&self, _: proto::ListWorldsRequest) -> proto::ListWorldsResponse {
        proto::ListWorldsResponse {
            worlds: self.service.worlds().iter().map(Into::into).collect(),
        }
    }

    pub async fn get_world(
        &self,
        request: proto::GetWorldRequest,
    ) -> Result<proto::GetWorldResponse, Error> {
        Ok(proto::GetWorldResponse {
            world: Some((&self.world(request.world).await?).into()),
        })
    }

    pub async fn get_tile(&self, request: proto::GetTileRequest) -> Result<Rope, Error> {
        let layers = layers(request.layers)?;
        let world = self.world(request.world).await?;
        let key = request.key.unwrap_or_default().into();
        let tile = self.service.tile(self.client, &world, key, &layers).await?;
        Ok(with_tile(Rope::default(), tile))
    }

    pub async fn stream_tiles(
        &self,
        request: proto::StreamTilesRequest,
    ) -> Result<Messages, Error> {
        check_count("keys", request.keys.len(), MAX_AREA_TILES)?;
        if request.area.is_some() && !request.keys.is_empty() {
            return Err(Error::invalid("area", "give `keys` or `area`, not both"));
        }
        let layers = layers(request.layers)?;
        let world = self.world(request.world).await?;
        let mut feed = self.service.feed(self.client, world, layers)?;
        match request.area {
            Some(proto::Area { x, y, radius, lod }) => {
                feed.request_area(Area { x, y, radius, lod }).await?;
            }
            None => feed.request(request.keys.into_iter().map(Into::into).collect())?,
        }
        let messages = stream::unfold(feed, async |mut feed| {
            let tile = feed.next().await?.map_err(Into::into);
            Some((
                tile.map(|tile| with_tile(Rope::default(), tile).framed()),
                feed,
            ))
        });
        Ok(messages.boxed())
    }

    pub async fn sample_heights(
        &self,
        request: proto::SampleHeightsRequest,
    ) -> Result<Rope, Error> {
        let mode = match enumerator("mode", request.mode)? {
            proto::HeightMode::Unspecified | proto::HeightMode::Surface => HeightMode::Surface,
            proto::HeightMode::Exact => HeightMode::Exact,
        };
        let world = self.world(request.world).await?;
        let (x, y, normals) = (request.x, request.y, request.normals);
        let ask = move |ground: query::Ground| ground.heights(&x, &y, mode, normals);
        let found = self.service.query(self.client, &world, "x", ask).await?;
        let reply = proto::SampleHeightsResponse {
            fingerprint: world.fingerprint().to_string(),
            cached_count: found.cached_count as u32,
            ..Default::default()
        };
        // Fields 2 and 3. Packed floats are their little-endian bytes, which prost writes one by one.
        let floats = [&found.heights[..], found.normals.as_flattened()];
        let bytes = floats.map(|floats| bytemuck::cast_slice::<_, u8>(floats).to_vec().into());
        Ok(Rope::of(&reply).with_bytes(2, bytes))
    }

    pub async fn sample_fields(
        &self,
        request: proto::SampleFieldsRequest,
    ) -> Result<proto::SampleFieldsResponse, Error> {
        check_count("fields", request.fields.len(), Layers::MAX_FIELDS)?;
        let world = self.world(request.world).await?;
        let query = FieldQuery {
            x: request.x,
            y: request.y,
            fields: request.fields.clone(),
            biomes: request.biomes,
        };
        let mut values = (self.service.sample_fields(self.client, &world, query)).await?;
        let biomes = values.pop_if(|_| request.biomes).unwrap_or_default();
        let fields = request.fields.into_iter().zip(values);
        Ok(proto::SampleFieldsResponse {
            fingerprint: world.fingerprint().to_string(),
            fields: (fields.map(|(name, values)| proto::FieldValues { name, values })).collect(),
            biomes: biomes.into_iter().map(|index| index as u32).collect(),
        })
    }

    pub async fn cast_rays(&self, request: Bytes) -> Result<proto::CastRaysResponse, Error> {
        if request.len() > 2 * MAX_RAYS {
            check_count(
                "rays",
                decode::<RayCount>(request.clone())?.rays.len(),
                MAX_RAYS,
            )?;
        }
        let request: proto::CastRaysRequest = decode(request)?;
        let rays = request.rays.into_iter().map(|ray| Ray {
            origin: ray.origin.unwrap_or_default().into(),
            direction: ray.direction.unwrap_or_default().into(),
            max_distance: ray.max_distance,
        });
        let rays: Vec<_> = rays.collect();
        // A ray can be 2 bytes in the request and 56 here.
        let _memory = (self.service.budget()).charge(self.client, size_of_val(&rays[..]));
        let world = self.world(request.world).await?;
        let ask = move |ground: query::Ground| ground.cast_rays(&rays);
        let hits = self.service.query(self.client, &world, "rays", ask).await?;
        let result = |hit: query::Hit| proto::RayResult {
            hit: true,
            distance: hit.distance,
            position: Some(hit.position.into()),
            normal: Some(hit.normal.into()),
        };
        let results = hits
            .into_iter()
            .map(|hit| hit.map(result).unwrap_or_default());
        Ok(proto::CastRaysResponse {
            fingerprint: world.fingerprint().to_string(),
            results: results.collect(),
        })
    }

    pub async fn find_point(
        &self,
        request: proto::FindPointRequest,
    ) -> Result<proto::FindPointResponse, Error> {
        check_count("biomes", request.biomes.len(), 256)?;
        let search = Search {
            x: request.x,
            y: request.y,
            radius: request.radius,
            goal: goal(request.goal)?,
            lod: request.lod,
            biomes: request.biomes,
            min_height: request.min_height,
            max_height: request.max_height,
            min_slope: request.min_slope,
            max_slope: request.max_slope,
        };
        let world = self.world(request.world).await?;
        let ask = move |ground: query::Ground| ground.find(&search);
        let found = (self.service.query(self.client, &world, "radius", ask)).await?;
        Ok(proto::FindPointResponse {
            fingerprint: world.fingerprint().to_string(),
            found: found.is_some(),
            position: found.map(|found| found.position.into()),
            normal: found.map(|found| found.normal.into()),
            distance: found.map_or(0.0, |found| found.distance),
        })
    }

    async fn world(&self, choice: Option<proto::WorldRef>) -> Result<World, Error> {
        let choice = choice.unwrap_or_default().into();
        self.service.world(self.client, &choice).await
    }
}

/// Counts a request's rays without keeping them: 4 MiB of empty ones would decode to 150 MB.
#[derive(prost::Message)]
struct RayCount {
    #[prost(message, repeated, tag = "2")]
    rays: Vec<()>,
}

/// Adds a tile as field 1, which is its place in every response that has one.
pub(super) fn with_tile(response: Rope, tile: Tile) -> Rope {
    response.with(1, Rope::tile(tile))
}

pub(super) fn layers(layers: Option<proto::Layers>) -> Result<Layers, Error> {
    let layers = layers.unwrap_or_default();
    // Now, so that a long list is not kept while the call waits for its world.
    check_count("layers.fields", layers.fields.len(), Layers::MAX_FIELDS)?;
    layers.try_into()
}

fn goal(number: i32) -> Result<Goal, Error> {
    match enumerator("goal", number)? {
        proto::Goal::Lowest => Ok(Goal::Lowest),
        proto::Goal::Highest => Ok(Goal::Highest),
        proto::Goal::Nearest => Ok(Goal::Nearest),
        proto::Goal::Unspecified => Err(Error::invalid(
            "goal",
            "choose GOAL_LOWEST, GOAL_HIGHEST or GOAL_NEAREST",
        )),
    }
}

fn enumerator<E>(field: &str, number: i32) -> Result<E, Error>
where
    E: TryFrom<i32, Error = prost::UnknownEnumValue>,
{
    E::try_from(number).map_err(|error| Error::invalid(field, error))
}
