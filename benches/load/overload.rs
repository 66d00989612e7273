//! The rate of good replies at ten times the load that the server can take.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use terrain::proto::SampleHeightsRequest;
use tokio::sync::Mutex;
use tokio::task::JoinSet;
use tonic::Code;

use crate::server::{Api, Server, new_tile};

const CONNECTIONS: usize = 8;
/// Time for the queue to fill, before anything is counted.
const WARM_UP: Duration = Duration::from_millis(1500);

pub async fn run(server: &Server, time: Duration) -> Result<()> {
    println!("overload with uncached packed tiles, on {CONNECTIONS} connections");
    let apis = try_join_all((0..CONNECTIONS).map(|_| server.api())).await?;
    let peak = peak_rate(&apis, time).await?;
    println!("  peak: {peak:.0} tiles/s");
    let (flooded, watched) = tokio::join!(flood(&apis, 10.0 * peak, time), bystander(server, time));
    let (good, offered, refusals) = flooded?;
    let share = 100.0 * good / peak;
    println!("  offered {offered:.0}/s: {good:.0} tiles/s, {share:.0}% of the peak");
    println!(
        "  {:.0} refusals/s",
        refusals.len() as f64 / time.as_secs_f64()
    );
    report("a refusal, with its wait in the client", refusals);
    let [heights, cached, uncached] = watched?;
    report("another client's height", heights);
    report("its cached tile", cached);
    report("its uncached tile", uncached);
    ensure!(offered > 9.0 * peak, "the load could not be generated");
    ensure!(share >= 90.0, "the rate of good replies fell too far");
    Ok(())
}

/// Keeps four calls open on each connection.
async fn peak_rate(apis: &[Api], time: Duration) -> Result<f64> {
    let (start, end) = (Instant::now() + WARM_UP, Instant::now() + WARM_UP + time);
    let caller = async |mut api: Api| {
        let mut count = 0_u32;
        while Instant::now() < end {
            api.get_tile(new_tile()).await?;
            count += u32::from((start..end).contains(&Instant::now()));
        }
        anyhow::Ok(count)
    };
    let callers = apis
        .iter()
        .cycle()
        .take(4 * apis.len())
        .cloned()
        .map(caller);
    let count: u32 = try_join_all(callers).await?.into_iter().sum();
    Ok(f64::from(count) / time.as_secs_f64())
}

/// Calls at a fixed rate, whatever the replies. Gives the good and the offered rate, and how long each
/// refusal took.
async fn flood(apis: &[Api], rate: f64, time: Duration) -> Result<(f64, f64, Vec<Duration>)> {
    let begun = Instant::now();
    let counted = begun + WARM_UP..begun + WARM_UP + time;
    let (mut calls, mut sent) = (JoinSet::new(), 0);
    // Refused requests are sent again. New keys alone would wrap round to tiles that are queued.
    let refused = Arc::new(Mutex::new(Vec::new()));
    while Instant::now() < counted.end {
        while (sent as f64) < rate * begun.elapsed().as_secs_f64() {
            let mut api = apis[sent % apis.len()].clone();
            let refused = Arc::clone(&refused);
            calls.spawn(async move {
                let request = refused.lock().await.pop().unwrap_or_else(new_tile);
                let start = Instant::now();
                let result = api.get_tile(request.clone()).await.map(drop);
                if result.is_err() {
                    refused.lock().await.push(request);
                }
                (result, start, Instant::now())
            });
            sent += 1;
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let offered = sent as f64 / begun.elapsed().as_secs_f64();
    // The calls that HTTP/2 has kept waiting on this side are dropped.
    let (mut good, mut refusals) = (0_u32, Vec::new());
    while let Some(finished) = calls.try_join_next() {
        let (result, start, end) = finished?;
        match result {
            Err(status) if status.code() != Code::ResourceExhausted => return Err(status.into()),
            _ if !counted.contains(&end) => {}
            Ok(()) => good += 1,
            Err(_) => refusals.push(end - start),
        }
    }
    Ok((f64::from(good) / time.as_secs_f64(), offered, refusals))
}

/// Times a polite client's heights, cached tiles and uncached tiles. None may be refused.
async fn bystander(server: &Server, time: Duration) -> Result<[Vec<Duration>; 3]> {
    let (mut api, cached) = (server.api().await?, new_tile());
    api.get_tile(cached.clone()).await?;
    let point = SampleHeightsRequest {
        x: vec![1234.5],
        y: vec![-987.6],
        ..Default::default()
    };
    let (end, mut times) = (Instant::now() + WARM_UP + time, [vec![], vec![], vec![]]);
    for kind in (0..3).cycle().take_while(|_| Instant::now() < end) {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let start = Instant::now();
        match kind {
            0 => drop(api.sample_heights(point.clone()).await?),
            1 => drop(api.get_tile(cached.clone()).await?),
            _ => drop(api.get_tile(new_tile()).await?),
        }
        times[kind].push(start.elapsed());
    }
    Ok(times)
}

fn report(what: &str, mut times: Vec<Duration>) {
    times.sort();
    if let (Some(median), Some(p99)) = (
        times.get(times.len() / 2),
        times.get(times.len() * 99 / 100),
    ) {
        println!("  {what}: median {median:.1?}, p99 {p99:.1?}");
    }
}
