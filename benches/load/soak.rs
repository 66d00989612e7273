//! A long, steady mix of calls, with cancellations, new seeds, new connections and reloads.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::{StreamExt, stream};
use terrain::proto::{self, FollowViewersRequest, SampleHeightsRequest, Viewer};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tonic::{Code, Status};

use crate::server::{Api, Server, new_tile, packed};
use crate::streams::new_tiles;

const CALLS_A_SECOND: u64 = 30;
/// Calls between two edits of the world file.
const RELOAD_EVERY: u64 = 90;

pub async fn run(server: &Server, time: Duration) -> Result<()> {
    println!("soak for {time:?}");
    let mut ticks = interval(Duration::from_micros(1_000_000 / CALLS_A_SECOND));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (start, mut api) = (Instant::now(), server.api().await?);
    let (mut calls, mut memory, mut edits) = (JoinSet::new(), Vec::new(), 0);
    for n in (0..).take_while(|_| start.elapsed() < time) {
        ticks.tick().await;
        if n % RELOAD_EVERY == 0 {
            server.edit(n)?;
            (api, edits) = (server.api().await?, edits + 1);
        }
        calls.spawn(call(api.clone(), n));
        if start.elapsed() * 10 >= time * (memory.len() as u32 + 1) {
            memory.push(server.memory()?);
        }
    }
    let mut outcomes = BTreeMap::<_, u32>::new();
    for result in calls.join_all().await {
        let code = result.as_ref().map_or_else(Status::code, |()| Code::Ok);
        // A follower is aborted when its world is edited.
        let expected = [
            Code::Ok,
            Code::Cancelled,
            Code::Aborted,
            Code::ResourceExhausted,
        ];
        ensure!(expected.contains(&code), "{result:?}");
        *outcomes.entry(format!("{code:?}")).or_default() += 1;
    }
    println!("  {edits} reloads; calls: {outcomes:?}");
    println!("  MiB after each tenth: {memory:.0?}");
    Ok(())
}

async fn call(mut api: Api, n: u64) -> Result<(), Status> {
    let mut tile = new_tile();
    match n % 60 {
        0 => follow(api, n).await,
        1 | 31 => abandon_stream(api).await,
        2 => {
            tile.world.get_or_insert_default().seed = Some(n as i64);
            api.get_tile(tile).await.map(drop)
        }
        3 | 33 => {
            let layers = tile.layers.get_or_insert_default();
            (layers.mesh, layers.normals) = (true, true);
            api.get_tile(tile).await.map(drop)
        }
        4..12 => {
            let cut_short = timeout(Duration::from_millis(1), api.get_tile(tile)).await;
            cut_short.map_err(|_| Status::cancelled(""))?.map(drop)
        }
        12..=30 => api.get_tile(tile).await.map(drop),
        _ => {
            let request = SampleHeightsRequest {
                x: (0..1000).map(|i| f64::from(i) + n as f64).collect(),
                y: vec![0.5; 1000],
                ..Default::default()
            };
            api.sample_heights(request).await.map(drop)
        }
    }
}

async fn abandon_stream(mut api: Api) -> Result<(), Status> {
    let mut stream = api.stream_tiles(new_tiles(5000)).await?;
    stream.get_mut().message().await?;
    sleep(Duration::from_millis(500)).await;
    Err(Status::cancelled(""))
}

/// Walks for two seconds, and checks that every message has the same fingerprint.
async fn follow(mut api: Api, n: u64) -> Result<(), Status> {
    let step = move |sequence| async move {
        sleep(Duration::from_millis(100)).await;
        FollowViewersRequest {
            layers: packed(),
            viewers: vec![Viewer {
                x: (n + 10 * sequence) as f64,
                y: 0.0,
            }],
            radius: 400.0,
            detail_radius: 100.0,
            sequence,
            ..Default::default()
        }
    };
    let mut events = api.follow_viewers(stream::iter(0..20).then(step)).await?;
    let mut first = None;
    while let Some(event) = events.get_mut().message().await? {
        let proto::FollowViewersResponse { fingerprint, .. } = event;
        if *first.get_or_insert_with(|| fingerprint.clone()) != fingerprint {
            return Err(Status::data_loss("one stream had two fingerprints"));
        }
    }
    Ok(())
}
