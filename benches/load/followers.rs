//! Crowds of `FollowViewers` calls.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join_all;
use futures_util::{StreamExt, TryStreamExt, stream};
use terrain::proto::follow_viewers_response::Event;
use terrain::proto::{FollowViewersRequest, FollowViewersResponse, Viewer, WorldRef};
use tonic::Streaming;

use crate::link::slow_link;
use crate::server::{Api, Server, endpoint, packed};

/// The most streams that the default options allow.
pub const IDLE: usize = 4096;

/// A player in a place of their own, who wants f32 tiles.
fn player(n: usize, radius: f64) -> FollowViewersRequest {
    let [x, y] = [n % 64, n / 64].map(|index| 1024.0 * index as f64 - 32_640.0);
    FollowViewersRequest {
        viewers: vec![Viewer { x, y }],
        radius,
        ..Default::default()
    }
}

/// Follows until it has caught up, and gives the stream, still open, and how long that took.
async fn join(
    mut api: Api,
    request: FollowViewersRequest,
) -> Result<(Streaming<FollowViewersResponse>, Duration)> {
    let (start, requests) = (
        Instant::now(),
        stream::iter([request]).chain(stream::pending()),
    );
    let mut events = api.follow_viewers(requests).await?.into_inner();
    while let Some(reply) = events.message().await? {
        if let Some(Event::CaughtUp(_)) = reply.event {
            return Ok((events, start.elapsed()));
        }
    }
    bail!("the stream ended before it had caught up")
}

pub async fn seeds(server: &Server) -> Result<()> {
    println!("two followers of each of 20 seeds, on one connection");
    let api = server.api().await?;
    let follow = |n| {
        let world = Some(WorldRef {
            seed: Some(1000 + n as i64 % 20),
            ..WorldRef::default()
        });
        join(
            api.clone(),
            FollowViewersRequest {
                world,
                layers: packed(),
                ..player(n, 1000.0)
            },
        )
    };
    let joined = try_join_all((0..40).map(follow)).await?;
    let (slowest, compiles) = (
        joined.iter().map(|it| it.1).max(),
        server.metric("world_compiles_total").await?,
    );
    let worlds = server.metric("world_cache_bytes").await? / f64::from(1 << 20);
    println!(
        "  all caught up in {:.1?}, after {compiles} compiles that keep {worlds:.0} MiB",
        slowest.unwrap_or_default()
    );
    ensure!(compiles == 20.0, "some seed was compiled again");
    Ok(())
}

pub async fn crowd(server: &Server) -> Result<()> {
    println!("500 followers of f32 tiles on their own connections, 100 of them at 100 KB/s");
    let slow = slow_link(server.address, 100_000).await?;
    let follow = async |n| {
        let address = if n % 5 == 0 { slow } else { server.address };
        join(
            Api::new(endpoint(address).connect().await?),
            player(n, 400.0),
        )
        .await
    };
    let joined = try_join_all((0..500).map(follow)).await?;
    let slowest = |is_slow| {
        let alike = joined
            .iter()
            .enumerate()
            .filter(|(n, _)| (n % 5 == 0) == is_slow);
        alike.map(|(_, it)| it.1).max().unwrap_or_default()
    };
    println!(
        "  the fast had all caught up in {:.1?}, and the slow in {:.1?}",
        slowest(false),
        slowest(true)
    );
    Ok(())
}

pub async fn idle(server: &Server) -> Result<()> {
    println!("4,096 idle followers of f32 tiles, on their own connections");
    let follow = async |n| join(server.api().await?, player(n, 200.0)).await;
    let joined: Vec<_> = stream::iter(0..IDLE as _)
        .map(follow)
        .buffer_unordered(256)
        .try_collect()
        .await?;
    println!(
        "  {} are open, in {:.0} MiB",
        joined.len(),
        server.memory()?
    );
    Ok(())
}
