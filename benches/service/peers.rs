//! The baseline, which is the plain way to build this service, and the floor: tonic sending bytes
//! that are ready. Both get the service's allocator.

use std::convert::Infallible;
use std::sync::Arc;

use bytes::Bytes;
use moka::future::Cache;
use quick_noise::simd::dispatch_simd;
use quick_noise::{Fbm, Grid, Perlin};
use terrain::proto::GetTileRequest;
use tonic::body::Body;
use tonic::transport::server::{Server, TcpIncoming};
use tonic::{Request, Response, Status};
use tonic_prost::ProstCodec;

/// The argument that makes this program the peers' server.
pub const COMMAND: &str = "serve-peers";
pub const BASELINE: &str = "/baseline.Terrain/GetTile";
pub const FLOOR: &str = "/floor.Ready/Get";

type Tiles = Cache<(i32, i32), Arc<Vec<f32>>>;

#[derive(Clone, prost::Message)]
struct Floats {
    #[prost(float, repeated, tag = "1")]
    heights: Vec<f32>,
}

#[tokio::main]
pub async fn serve() -> anyhow::Result<()> {
    let tiles: Tiles = Cache::builder()
        .max_capacity(512 << 20)
        .eviction_policy(moka::policy::EvictionPolicy::lru())
        .weigher(|_, tile: &Arc<Vec<f32>>| 4 * tile.len() as u32)
        .build();
    let ready = Bytes::from(vec![1; 1 << 20]);
    let service = tower::service_fn(move |request| route(request, tiles.clone(), ready.clone()));
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
    eprintln!("listening on {}", incoming.local_addr()?);
    Ok(Server::builder()
        .serve_with_incoming(service, incoming)
        .await?)
}

async fn route(
    request: http::Request<Body>,
    tiles: Tiles,
    ready: Bytes,
) -> Result<http::Response<Body>, Infallible> {
    if request.uri().path() == BASELINE {
        let handler = tower::service_fn(|request| get_tile(request, tiles.clone()));
        let mut grpc = tonic::server::Grpc::new(ProstCodec::default());
        return Ok(grpc.unary(handler, request).await);
    }
    let handler = tower::service_fn(|length: Request<u32>| {
        let bytes = ready.slice(..length.into_inner() as usize);
        std::future::ready(Ok(Response::new(bytes)))
    });
    let mut grpc = tonic::server::Grpc::new(ProstCodec::default());
    Ok(grpc.unary(handler, request).await)
}

async fn get_tile(
    request: Request<GetTileRequest>,
    tiles: Tiles,
) -> Result<Response<Floats>, Status> {
    let key = request.into_inner().key.unwrap_or_default();
    let generate = async {
        let in_pool = move || rayon::scope(|_| Arc::new(generate(key.x, key.y)));
        tokio::task::spawn_blocking(in_pool).await
    };
    let tile = tiles.try_get_with((key.x, key.y), generate).await;
    let heights = tile
        .map_err(|error| Status::internal(error.to_string()))?
        .to_vec();
    Ok(Response::new(Floats { heights }))
}

#[clippy::msrv = "1.95"] // As quick-noise needs.
#[dispatch_simd(A)]
fn generate(x: i32, y: i32) -> Vec<f32> {
    let grid = Grid::<2, A>::new(257, 257).sample_position(256.0 * x as f64, 256.0 * y as f64);
    let noise = grid.builder::<Fbm, Perlin>();
    noise
        .octaves(6)
        .frequency(1.0 / 250.0)
        .amplitude(60.0)
        .build()
}
