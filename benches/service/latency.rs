//! What a player waits for: their tiles on joining, and small answers from a busy server.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use terrain::proto::HeightEncoding::Packed;
use terrain::proto::follow_viewers_response::Event;
use terrain::proto::terrain_service_client::TerrainServiceClient;
use terrain::proto::{
    Area, FollowViewersRequest, SampleHeightsRequest, StreamTilesRequest, Viewer,
};

use crate::load::{self, Connection, GET_TILE, SAMPLE_HEIGHTS, frame, layers, tile_request};
use crate::server::Server;
use crate::{median, quantile, scatter};

const BUILTINS: [&str; 1] = ["continents"];

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    let server = Server::terrain(&BUILTINS)?;
    let address = server.address;
    println!(
        "| World | Joining: first tile | Last tile | Two uncached tiles | Busy: 1 height, p50 | p99 \
         | 100 heights, p50 | p99 |"
    );
    println!("|---|---|---|---|---|---|---|---|");
    for world in ["perlin"].into_iter().chain(BUILTINS) {
        let (first, last, tiles) = join(address, world).await?;
        let two_tiles = 2.0 * uncached_tile(address, world).await?;
        print!(
            "| {world} | {first:.0} us | {:.1} ms ({tiles} tiles) | {two_tiles:.0} us |",
            last / 1e3
        );
        for points in [1, 100] {
            let probe = tokio::task::spawn_blocking(move || probe(address, world, points));
            let times = tokio::select! {
                times = probe => times??,
                Err(error) = saturate(address, world, points as f64) => return Err(error),
            };
            print!(
                " {:.0} us | {:.0} us |",
                median(times.clone()),
                quantile(times, 0.99)
            );
        }
        println!();
    }
    Ok(())
}

fn micros(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1e6
}

/// Median times to the first and the last packed tile within 2 km of a new place, and their count.
async fn join(address: SocketAddr, world: &str) -> Result<(f64, f64, f64)> {
    let mut client = TerrainServiceClient::connect(format!("http://{address}")).await?;
    let (mut firsts, mut lasts, mut counts) = (Vec::new(), Vec::new(), Vec::new());
    for place in 0..15 {
        let (x, y) = (f64::from(place) * 9100.0, -50_000.0);
        let request = FollowViewersRequest {
            world: load::world(world),
            layers: layers(Packed),
            viewers: vec![Viewer { x, y }],
            radius: 2000.0,
            detail_radius: 250.0,
            ..FollowViewersRequest::default()
        };
        let (start, mut times) = (Instant::now(), Vec::new());
        let mut replies = client
            .follow_viewers(tokio_stream::once(request))
            .await?
            .into_inner();
        while let Some(reply) = replies.message().await? {
            if let Some(Event::Tile(_)) = reply.event {
                times.push(micros(start));
            }
        }
        let [first, .., last] = times[..] else {
            bail!("too few tiles came");
        };
        firsts.push(first);
        lasts.push(last);
        counts.push(times.len() as f64);
    }
    Ok((median(firsts), median(lasts), median(counts)))
}

/// The median round trip of an idle server.
async fn uncached_tile(address: SocketAddr, world: &str) -> Result<f64> {
    let connection = Connection::open(address).await?;
    let mut times = Vec::new();
    for x in 0..100 {
        let start = Instant::now();
        connection
            .call(GET_TILE, tile_request(world, [x, -1000], Packed))
            .await?;
        times.push(micros(start));
    }
    Ok(median(times))
}

/// Keeps four streams of uncached tiles going until it is dropped.
async fn saturate(address: SocketAddr, world: &str, band: f64) -> Result<Vec<()>> {
    let stream = |lane: u32| async move {
        let connection = Connection::open(address).await?;
        for round in 1..1000 {
            let request = StreamTilesRequest {
                world: load::world(world),
                layers: layers(Packed),
                keys: Vec::new(),
                area: Some(Area {
                    x: 1e5 * f64::from(round),
                    y: 1e6 * band + 1e5 * f64::from(lane),
                    radius: 20_000.0,
                    lod: 0,
                }),
            };
            connection
                .call("/terrain.v1.TerrainService/StreamTiles", frame(&request))
                .await?;
        }
        bail!("the streams ran out")
    };
    futures_util::future::try_join_all((0..4).map(stream)).await
}

/// Round trips of a query for uncached heights. It has a thread of its own, so that it does not
/// wait for this program's reading of the streams.
#[tokio::main(flavor = "current_thread")]
async fn probe(address: SocketAddr, world: &str, points: usize) -> Result<Vec<f64>> {
    let connection = Connection::open(address).await?;
    let [x, y] = scatter(points, 10_000.0);
    let request = frame(&SampleHeightsRequest {
        world: load::world(world),
        x,
        y,
        ..SampleHeightsRequest::default()
    });
    tokio::time::sleep(Duration::from_millis(200)).await;
    let mut times = Vec::new();
    for _ in 0..1000 {
        let start = Instant::now();
        connection.call(SAMPLE_HEIGHTS, request.clone()).await?;
        times.push(micros(start));
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok(times)
}
