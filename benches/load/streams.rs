//! Memory under long streams and unread ones.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use terrain::proto::StreamTilesRequest;

use crate::server::{Api, Server, new_key, new_tile};

/// f32 heights.
pub fn new_tiles(count: usize) -> StreamTilesRequest {
    StreamTilesRequest {
        keys: (0..count).map(|_| new_key()).collect(),
        ..Default::default()
    }
}

pub async fn level_memory(server: &Server) -> Result<()> {
    println!("2,000 uncached f32 tiles in one stream");
    let start = Instant::now();
    let mut stream = server.api().await?.stream_tiles(new_tiles(2000)).await?;
    let (mut count, mut memory) = (0, Vec::new());
    while stream.get_mut().message().await?.is_some() {
        count += 1;
        if count % 500 == 0 {
            memory.push(server.memory()?);
        }
    }
    println!(
        "  {:.2?}; MiB after each 500: {memory:.0?}",
        start.elapsed()
    );
    ensure!(count == 2000, "only {count} tiles came");
    Ok(())
}

pub async fn unread(server: &Server) -> Result<()> {
    println!("200 streams of 1,000 f32 tiles that nobody reads, a connection each");
    let mut streams = Vec::new();
    for _ in 0..200 {
        // Wide enough to let the server read ahead before the stream stalls.
        let endpoint = server.endpoint().initial_stream_window_size(1 << 20);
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
