//! Memory under long streams, slow ones and unread ones.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use terrain::proto::{GetTileRequest, Layers, SampleHeightsRequest, StreamTilesRequest};

use crate::link::slow_link;
use crate::server::{Api, Server, endpoint, new_key, new_tile};

/// f32 heights.
pub fn new_tiles(count: usize) -> StreamTilesRequest {
    StreamTilesRequest {
        keys: (0..count).map(|_| new_key()).collect(),
        ..Default::default()
    }
}

pub async fn level_memory(server: &Server) -> Result<()> {
    println!("4,000 uncached f32 tiles in one stream");
    let start = Instant::now();
    let mut stream = server.api().await?.stream_tiles(new_tiles(4000)).await?;
    let (mut count, mut memory) = (0, Vec::new());
    while stream.get_mut().message().await?.is_some() {
        count += 1;
        if count % 1000 == 0 {
            memory.push(server.memory()?);
        }
    }
    println!(
        "  {:.2?}; MiB after each 1,000: {memory:.0?}",
        start.elapsed()
    );
    ensure!(count == 4000, "only {count} tiles came");
    Ok(())
}

pub async fn unread(server: &Server) -> Result<()> {
    println!("200 streams of 1,000 f32 tiles that nobody reads, a connection each");
    let mut streams = Vec::new();
    for _ in 0..200 {
        // Wide enough to let the server read ahead before the stream stalls.
        let endpoint = endpoint(server.address).initial_stream_window_size(1 << 20);
        let mut api = Api::new(endpoint.connect().await?);
        streams.push(api.stream_tiles(new_tiles(1000)).await?);
    }
    tokio::time::sleep(Duration::from_secs(10)).await;
    let mut api = server.api().await?;
    let start = Instant::now();
    api.get_tile(new_tile()).await?;
    println!(
        "  another client's uncached tile took {:.1?}",
        start.elapsed()
    );
    for stream in &mut streams {
        for _ in 0..8 {
            ensure!(stream.get_mut().message().await?.is_some());
        }
    }
    println!("  all 200 went on when they were read");
    Ok(())
}

pub async fn slow_links(server: &Server) -> Result<()> {
    println!("slow links");
    let through = async |rate| {
        anyhow::Ok(Api::new(
            endpoint(slow_link(server.address, rate).await?)
                .connect()
                .await?,
        ))
    };
    let stream = async |mut api: Api| {
        let mut tiles = api.stream_tiles(new_tiles(2)).await?.into_inner();
        while tiles.message().await?.is_some() {}
        anyhow::Ok(())
    };
    let mesh = async |mut api: Api| {
        let layers = Some(Layers {
            mesh: true,
            ..Layers::default()
        });
        api.get_tile(GetTileRequest {
            layers,
            ..new_tile()
        })
        .await?;
        anyhow::Ok(())
    };
    let heights = async |mut api: Api| {
        let (x, y) = (vec![0.5; 250_000], vec![0.5; 250_000]);
        api.sample_heights(SampleHeightsRequest {
            x,
            y,
            ..Default::default()
        })
        .await?;
        anyhow::Ok(())
    };
    let (streams, meshes, queries) = (
        through(5_000_000).await?,
        through(5_000_000).await?,
        through(5_000_000).await?,
    );
    let others = try_join_all((0..40).map(|_| through(1_000_000))).await?;
    let slowest = through(100_000).await?;
    tokio::try_join!(
        timed(
            "300 f32 streams on one link of 5 MB/s",
            (0..300).map(|_| stream(streams.clone()))
        ),
        timed(
            "25 meshes on another",
            (0..25).map(|_| mesh(meshes.clone()))
        ),
        timed(
            "25 queries of 250,000 points on a third",
            (0..25).map(|_| heights(queries.clone()))
        ),
        timed(
            "a mesh on each of 40 links of 1 MB/s",
            others.into_iter().map(mesh)
        ),
        timed("one mesh at 100 KB/s", [mesh(slowest)]),
    )?;
    Ok(())
}

async fn timed(
    what: &str,
    calls: impl IntoIterator<Item = impl Future<Output = Result<()>>>,
) -> Result<()> {
    let start = Instant::now();
    try_join_all(calls).await.context(what.to_owned())?;
    println!("  {what}: all done in {:.1?}", start.elapsed());
    Ok(())
}
