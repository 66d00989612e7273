//! `TerrainService`.

use std::sync::Arc;

use futures_util::stream;
use prost::Message;
use tonic::{Request, Response, Status, Streaming};

use super::follow;
use super::streams::{self, Replies};
use crate::proto::terrain_service_server::TerrainService;
use crate::proto::{self, enumerator};
use crate::query::{Area, Ground, HeightMode, MAX_AREA_TILES, Ray, Search};
use crate::service::{
    Client, Error, FieldQuery, MAX_FIELDS, Reservation, Service, StreamPermit, TileStream, Use,
    check_count,
};
use crate::world::World;

/// The most that a ray takes, decoded or as a result.
const RAY_BYTES: usize = 80;

type Reply<M> = Result<Response<M>, Status>;

/// In a request's extensions: what the server has reserved for its message.
#[derive(Clone)]
pub(crate) struct RequestMemory(pub Arc<Reservation>);

#[tonic::async_trait]
impl TerrainService for Service {
    type StreamTilesStream = Replies<proto::StreamTilesResponse>;
    type FollowViewersStream = Replies<proto::FollowViewersResponse>;

    async fn list_worlds(
        &self,
        _: Request<proto::ListWorldsRequest>,
    ) -> Reply<proto::ListWorldsResponse> {
        let worlds = self.worlds().iter().map(Into::into).collect();
        Ok(Response::new(proto::ListWorldsResponse { worlds }))
    }

    async fn get_world(
        &self,
        request: Request<proto::GetWorldRequest>,
    ) -> Reply<proto::GetWorldResponse> {
        let (call, request) = Call::open(self, request, Message::encoded_len)?;
        let world = Some((&call.world(request.world).await?).into());
        Ok(Response::new(proto::GetWorldResponse { world }))
    }

    async fn get_tile(
        &self,
        request: Request<proto::GetTileRequest>,
    ) -> Reply<proto::GetTileResponse> {
        let (call, request) = Call::open(self, request, Message::encoded_len)?;
        let layers = request.layers.unwrap_or_default().try_into()?;
        let world = call.world(request.world).await?;
        let key = request.key.unwrap_or_default().into();
        let (tile, room) = self.tile(&call.client, &world, key, &layers).await?;
        reply(
            proto::GetTileResponse {
                tile: Some(tile.into()),
            },
            room,
        )
    }

    async fn stream_tiles(
        &self,
        request: Request<proto::StreamTilesRequest>,
    ) -> Reply<Self::StreamTilesStream> {
        check_count("keys", request.get_ref().keys.len(), MAX_AREA_TILES)?;
        let (call, request) = Call::open(self, request, |it| {
            it.encoded_len().max(size_of_val(&it.keys[..]))
        })?;
        if request.area.is_some() && !request.keys.is_empty() {
            return Err(Error::invalid("area", "give `keys` or `area`, not both").into());
        }
        let layers = request.layers.unwrap_or_default().try_into()?;
        let world = call.world(request.world).await?;
        let mut tiles = TileStream::new(StreamPermit::new(self, &call.client)?, world, layers)?;
        match request.area {
            Some(proto::Area { x, y, radius, lod }) => {
                tiles.request_area(Area { x, y, radius, lod }).await?
            }
            None => tiles.request(request.keys.into_iter().map(Into::into).collect())?,
        }
        Ok(streams::respond(stream::try_unfold(
            tiles,
            async |mut tiles| {
                let message = |tile: crate::tile::Tile| proto::StreamTilesResponse {
                    tile: Some(tile.into()),
                };
                let next = tiles.next().await.transpose()?;
                Ok(next.map(|(tile, room)| ((message(tile), Some(room)), tiles)))
            },
        )))
    }

    async fn follow_viewers(
        &self,
        request: Request<Streaming<proto::FollowViewersRequest>>,
    ) -> Reply<Self::FollowViewersStream> {
        let permit = StreamPermit::new(self, &client_of(self, &request))?;
        follow::follow(permit, request.into_inner()).await
    }

    async fn sample_heights(
        &self,
        request: Request<proto::SampleHeightsRequest>,
    ) -> Reply<proto::SampleHeightsResponse> {
        let (call, request) = Call::open(self, request, Message::encoded_len)?;
        let mode = match enumerator("mode", request.mode)? {
            proto::HeightMode::Unspecified | proto::HeightMode::Surface => HeightMode::Surface,
            proto::HeightMode::Exact => HeightMode::Exact,
        };
        let world = call.world(request.world).await?;
        let (x, y, normals) = (request.x, request.y, request.normals);
        let room = call
            .room_for_reply(x.len().min(y.len()) * if normals { 16 } else { 4 })
            .await;
        let ask = move |ground: Ground| ground.heights(&x, &y, mode, normals);
        let found = self.query(&call.client, &world, ("x", false), ask).await?;
        let message = proto::SampleHeightsResponse {
            fingerprint: world.fingerprint().to_string(),
            cached_count: found.cached_count as u32,
            heights: found.heights,
            normals: found.normals.into_flattened(),
        };
        reply(message, room)
    }

    async fn sample_fields(
        &self,
        request: Request<proto::SampleFieldsRequest>,
    ) -> Reply<proto::SampleFieldsResponse> {
        check_count("fields", request.get_ref().fields.len(), MAX_FIELDS)?;
        let (call, request) = Call::open(self, request, Message::encoded_len)?;
        let world = call.world(request.world).await?;
        let query = FieldQuery {
            x: request.x,
            y: request.y,
            fields: request.fields.clone(),
            biomes: request.biomes,
        };
        let (mut values, room) = Service::sample_fields(self, &call.client, &world, query).await?;
        let biomes = values.pop_if(|_| request.biomes).unwrap_or_default();
        let fields = request.fields.into_iter().zip(values);
        let message = proto::SampleFieldsResponse {
            fingerprint: world.fingerprint().to_string(),
            fields: (fields.map(|(name, values)| proto::FieldValues { name, values })).collect(),
            biomes: biomes.into_iter().map(|index| index as u32).collect(),
        };
        reply(message, room)
    }

    async fn cast_rays(
        &self,
        request: Request<proto::CastRaysRequest>,
    ) -> Reply<proto::CastRaysResponse> {
        let (call, request) = Call::open(self, request, |it| it.rays.len() * size_of::<Ray>())?;
        let rays: Box<[Ray]> = request.rays.into_iter().map(Into::into).collect();
        let world = call.world(request.world).await?;
        let room = call.room_for_reply(rays.len() * RAY_BYTES).await;
        let ask = move |ground: Ground| ground.cast_rays(&rays);
        let hits = self
            .query(&call.client, &world, ("rays", false), ask)
            .await?;
        let message = proto::CastRaysResponse {
            fingerprint: world.fingerprint().to_string(),
            results: hits
                .into_iter()
                .map(|hit| hit.map(Into::into).unwrap_or_default())
                .collect(),
        };
        reply(message, room)
    }

    async fn find_point(
        &self,
        request: Request<proto::FindPointRequest>,
    ) -> Reply<proto::FindPointResponse> {
        check_count("biomes", request.get_ref().biomes.len(), 256)?;
        let (call, mut request) = Call::open(self, request, Message::encoded_len)?;
        let (choice, search) = (request.world.take(), Search::try_from(request)?);
        let (world, reads_biomes) = (call.world(choice).await?, !search.biomes.is_empty());
        let ask = move |ground: Ground| ground.find(&search);
        let found = (self.query(&call.client, &world, ("radius", reads_biomes), ask)).await?;
        Ok(Response::new(proto::FindPointResponse {
            fingerprint: world.fingerprint().to_string(),
            found: found.is_some(),
            position: found.map(|found| found.position.into()),
            normal: found.map(|found| found.normal.into()),
            distance: found.map_or(0.0, |found| found.distance),
        }))
    }
}

/// Who is calling, and the memory that their request holds.
struct Call<'a> {
    service: &'a Service,
    client: Client,
    _memory: (Option<RequestMemory>, Reservation),
}

impl<'a> Call<'a> {
    /// A message can take more once it is inflated and decoded than was reserved for it as it came.
    fn open<M>(
        service: &'a Service,
        mut request: Request<M>,
        size: fn(&M) -> usize,
    ) -> Result<(Self, M), Error> {
        let (client, reserved) = (
            client_of(service, &request),
            request.extensions_mut().remove(),
        );
        let covered = reserved.as_ref().map_or(0, |RequestMemory(it)| it.bytes());
        let rest = service.reserve_now(
            &client,
            Use::Request,
            size(request.get_ref()).saturating_sub(covered),
        )?;
        Ok((
            Self {
                service,
                client,
                _memory: (reserved, rest),
            },
            request.into_inner(),
        ))
    }

    async fn world(&self, choice: Option<proto::WorldRef>) -> Result<World, Error> {
        self.service
            .world(&self.client, &choice.unwrap_or_default().into())
            .await
    }

    async fn room_for_reply(&self, bytes: usize) -> Reservation {
        self.service
            .budget()
            .reserve(&self.client, Use::Reply, bytes)
            .await
    }
}

fn client_of<M>(service: &Service, request: &Request<M>) -> Client {
    let named = request.extensions().get::<Client>().cloned();
    named.unwrap_or_else(|| service.client_at(request.remote_addr()))
}

/// The server keeps a response's extensions until its body has been written.
fn reply<M>(message: M, room: Reservation) -> Reply<M> {
    let mut response = Response::new(message);
    response.extensions_mut().insert(Arc::new(room));
    Ok(response)
}
