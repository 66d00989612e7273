//! The rate of good replies at ten times the load that the server can take.

use std::collections::HashSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use futures_util::future::try_join_all;
use terrain::proto::{GetTileRequest, SampleHeightsRequest};
use tokio::task::JoinSet;
use tonic::{Code, Status};

use crate::server::{Api, Server, new_tile};

/// Peak and flood alternate this often, so that a change in the machine's speed touches both.
const ROUNDS: usize = 5;
/// The calls that the server allows at once on a connection.
const MOST_OPEN: usize = 512;
/// Time for the queue to fill, before anything is counted.
const WARM_UP: Duration = Duration::from_millis(1500);

pub async fn run(server: &Server, connections: usize, time: Duration) -> Result<()> {
    println!("overload with uncached packed tiles, on {connections} connections");
    let apis = try_join_all((0..connections).map(|_| server.api())).await?;
    let (mut shares, mut waits) = (Vec::new(), [const { Vec::new() }; 4]);
    for _ in 0..ROUNDS {
        let (peak, _) = tokio::try_join!(peak_rate(&apis, time), bystander(server, time))?;
        let ((good, refusals), watched) =
            tokio::try_join!(flood(&apis, 10.0 * peak, time), bystander(server, time))?;
        let (share, refused) = (good / peak, refusals.len() as f64 / time.as_secs_f64());
        println!(
            "  peak {peak:.0} tiles/s; at ten times that, {good:.0} good, {refused:.0} refused, {:.0}%",
            100.0 * share
        );
        shares.push(share);
        for (all, more) in waits.iter_mut().zip([refusals].into_iter().chain(watched)) {
            all.extend(more);
        }
    }
    let [refusals, heights, cached, uncached] = waits;
    report("a refusal", refusals);
    report("another client's height", heights);
    report("its cached tile", cached);
    report("its uncached tile", uncached);
    shares.sort_by(f64::total_cmp);
    let share = 100.0 * shares[ROUNDS / 2];
    println!("  the median round kept {share:.0}% of the peak");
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

/// Calls at a fixed rate, whatever the replies. Gives the good rate, and how long each refusal took.
///
/// HTTP/2 makes a client keep the calls that a connection has no stream for. They are dropped
/// here, as keeping them would only slow this program.
async fn flood(apis: &[Api], rate: f64, time: Duration) -> Result<(f64, Vec<Duration>)> {
    let begun = Instant::now();
    let counted = begun + WARM_UP..begun + WARM_UP + time;
    let (mut calls, mut due) = (JoinSet::new(), 0);
    let (mut open, mut good, mut refusals) = (vec![0; apis.len()], 0_u32, Vec::new());
    // Refused requests are sent again, as new keys alone would soon wrap round to cached tiles. No
    // two open calls have one key, as they would share the work.
    let (mut refused, mut unserved) = (Vec::new(), HashSet::new());
    while Instant::now() < counted.end {
        while let Some(finished) = calls.try_join_next() {
            let (connection, request, result, span): (
                usize,
                GetTileRequest,
                Result<(), Status>,
                Range<_>,
            ) = finished?;
            let counts = counted.contains(&span.end);
            open[connection] -= 1;
            match result {
                Ok(()) => {
                    unserved.remove(&request.key);
                    good += u32::from(counts);
                }
                Err(status) if status.code() == Code::ResourceExhausted => {
                    refused.push(request);
                    refusals.extend(counts.then(|| span.end - span.start));
                }
                Err(status) => return Err(status.into()),
            }
        }
        while (due as f64) < rate * begun.elapsed().as_secs_f64() {
            let connection = due % apis.len();
            due += 1;
            let fresh = || Some(new_tile()).filter(|request| unserved.insert(request.key));
            if open[connection] < MOST_OPEN
                && let Some(request) = refused.pop().or_else(fresh)
            {
                open[connection] += 1;
                let mut api = apis[connection].clone();
                calls.spawn(async move {
                    let start = Instant::now();
                    let result = api.get_tile(request.clone()).await.map(drop);
                    (connection, request, result, start..Instant::now())
                });
            }
        }
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    Ok((f64::from(good) / time.as_secs_f64(), refusals))
}

/// Times a polite client's heights, cached tiles and uncached tiles. None may be refused.
async fn bystander(server: &Server, time: Duration) -> Result<[Vec<Duration>; 3]> {
    let (mut api, cached) = (server.api().await?, apart(new_tile()));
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
            _ => drop(api.get_tile(apart(new_tile())).await?),
        }
        times[kind].push(start.elapsed());
    }
    Ok(times)
}

/// A tile that the flood does not ask for. Calls for one tile share a place in the queue.
fn apart(mut request: GetTileRequest) -> GetTileRequest {
    request.key.iter_mut().for_each(|key| key.lod = 1);
    request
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
