//! Server CPU time for each call, beside the baseline's or the floor's.

use anyhow::Result;
use bytes::Bytes;
use terrain::proto::HeightEncoding::{F32, Packed};
use terrain::proto::{CastRaysRequest, Ray, SampleHeightsRequest, Vector3};
use terrain::world::World;

use crate::load::{Connection, GET_TILE, Load, SAMPLE_HEIGHTS, counter, frame, tile_request};
use crate::peers::{BASELINE, FLOOR};
use crate::server::Server;
use crate::{PERLIN, median, scatter, sight_lines};

const ROUNDS: usize = 7;
/// Enough f32 tiles to fill a 512 MiB cache, after which memory is reused as it is in production.
const CACHE_FULL: usize = 2500;

/// A kind of call to one server.
struct Calls<'a> {
    server: &'a Server,
    path: &'a str,
    message: &'a dyn Fn() -> Bytes,
}

impl Server {
    fn calls<'a>(&'a self, path: &'a str, message: &'a dyn Fn() -> Bytes) -> Calls<'a> {
        Calls {
            server: self,
            path,
            message,
        }
    }
}

/// Each side's median microseconds a call. Sides take turns, so that drift affects them alike.
async fn measure<const N: usize>(
    sides: [Calls<'_>; N],
    count: usize,
    warm_up: usize,
) -> Result<[f64; N]> {
    let mut loads = Vec::new();
    for side in &sides {
        let load = Load::open(side.server.address).await?;
        load.run(side.path, warm_up, side.message).await?;
        loads.push(load);
    }
    let mut times = [(); N].map(|()| Vec::new());
    for _ in 0..ROUNDS {
        for ((side, load), times) in sides.iter().zip(&loads).zip(&mut times) {
            let work = load.run(side.path, count, side.message);
            times.push(side.server.cpu_during(work).await? * 1e6 / count as f64);
        }
    }
    Ok(times.map(median))
}

#[tokio::main(flavor = "current_thread")]
pub async fn run() -> Result<()> {
    let (ours, peers) = (Server::terrain(&[])?, Server::peers()?);
    println!("| Server CPU a call | terrain | Baseline | Floor | Ratio | Goal |");
    println!("|---|---|---|---|---|---|");
    filling_the_cache().await?;
    tiles(&ours, &peers).await?;
    heights(&ours, &peers).await?;
    rays(&ours).await
}

fn fresh(n: i32) -> [i32; 2] {
    [n % 200, 10 + n / 200]
}

/// Uncached tiles from new servers, whose caches take fresh memory from the system as they fill.
async fn filling_the_cache() -> Result<()> {
    for (name, encoding, goal) in [("packed", Packed, 2.2), ("f32", F32, 1.3)] {
        let (mut times, next) = ([Vec::new(), Vec::new()], counter());
        let request = || tile_request("", fresh(next()), encoding);
        for _ in 0..ROUNDS {
            let sides = [
                (Server::terrain(&[])?, GET_TILE),
                (Server::peers()?, BASELINE),
            ];
            for ((server, path), times) in sides.iter().zip(&mut times) {
                let load = Load::open(server.address).await?;
                let work = load.run(path, CACHE_FULL, &request);
                times.push(server.cpu_during(work).await? * 1e6 / CACHE_FULL as f64);
            }
        }
        let [time, baseline] = times.map(median);
        let ratio = baseline / time;
        println!(
            "| Uncached tile, {name}, from a fresh server | {time:.0} us | {baseline:.0} us | | {ratio:.2} times as fast | {goal} |"
        );
    }
    Ok(())
}

async fn tiles(ours: &Server, peers: &Server) -> Result<()> {
    let next = counter();
    let fresh: fn(i32) -> [i32; 2] = fresh;
    let cached: fn(i32) -> [i32; 2] = |n| [n % 4, n / 4 % 4];
    let rows = [
        ("Uncached tile, packed", fresh, Packed, 2.2),
        ("Uncached tile, f32", fresh, F32, 1.3),
        ("Cached tile, packed", cached, Packed, 10.0),
        ("Cached tile, f32", cached, F32, 2.5),
    ];
    for (n, (name, key, encoding, goal)) in rows.into_iter().enumerate() {
        let request = || tile_request("", key(next()), encoding);
        let connection = Connection::open(ours.address).await?;
        let length = frame(&(connection.call(GET_TILE, request()).await? as u32));
        let as_long = || length.clone();
        let sides = [
            ours.calls(GET_TILE, &request),
            peers.calls(BASELINE, &request),
            peers.calls(FLOOR, &as_long),
        ];
        let warm_up = if n == 0 { CACHE_FULL } else { 100 };
        let [time, baseline, floor] = measure(sides, 600, warm_up).await?;
        let ratio = baseline / time;
        println!(
            "| {name} | {time:.0} us | {baseline:.0} us | {floor:.0} us | {ratio:.2} times as fast \
             | {goal} |"
        );
    }
    Ok(())
}

async fn heights(ours: &Server, peers: &Server) -> Result<()> {
    let empty = frame(&0_u32);
    for (name, count, east, goal) in [
        ("One height, cached", 1, 0.0, 1.4),
        ("One height, uncached", 1, -1e6, 1.4),
        ("1,000 heights, cached", 1000, 0.0, 4.0),
    ] {
        // The cached tiles above cover this square.
        let [x, y] = scatter(16 * count, 1024.0);
        let request = |(x, y): (&[f64], &[f64])| {
            frame(&SampleHeightsRequest {
                x: x.iter().map(|x| x + east).collect(),
                y: y.to_vec(),
                ..SampleHeightsRequest::default()
            })
        };
        let requests: Vec<_> = x.chunks(count).zip(y.chunks(count)).map(request).collect();
        let next = counter();
        let (request, nothing) = (|| requests[next() as usize % 16].clone(), || empty.clone());
        let sides = [
            ours.calls(SAMPLE_HEIGHTS, &request),
            peers.calls(FLOOR, &nothing),
        ];
        let [time, floor] = measure(sides, 4000, 500).await?;
        let ratio = time / floor;
        println!("| {name} | {time:.1} us | | {floor:.1} us | {ratio:.2} of the floor | {goal} |");
    }
    Ok(())
}

async fn rays(ours: &Server) -> Result<()> {
    let lines = sight_lines(&World::parse("perlin", PERLIN)?, 1000);
    let vector = |[x, y, z]: [f64; 3]| Some(Vector3 { x, y, z });
    let ray = |ray: &terrain::query::Ray| Ray {
        origin: vector(ray.origin),
        direction: vector(ray.direction),
        max_distance: ray.max_distance,
    };
    let message = frame(&CastRaysRequest {
        world: None,
        rays: lines.iter().map(ray).collect(),
    });
    let (path, request) = ("/terrain.v1.TerrainService/CastRays", || message.clone());
    for (name, server) in [("cached", ours), ("uncached", &Server::terrain(&[])?)] {
        let [time] = measure([server.calls(path, &request)], 64, 32).await?;
        let rate = 1000.0 / time;
        println!("| 1,000 rays, {name} | {time:.0} us | | | {rate:.2} million rays a second | |");
    }
    Ok(())
}
