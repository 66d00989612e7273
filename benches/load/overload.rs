//! Far more calls for uncached tiles than the server can make.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, sleep_until};
use tonic::Code;
use tonic_types::StatusExt;

use crate::bystander;
use crate::server::{Api, Server, new_tile};

/// Peak and overload alternate this often, so that a change in the machine's speed touches both.
const ROUNDS: usize = 5;
/// Time for the queue and the retries to settle, before anything is counted.
const WARM_UP: Duration = Duration::from_secs(4);

/// Callers that go on until this is dropped.
#[derive(Default)]
struct Load {
    callers: JoinSet<Result<()>>,
    refused: Arc<AtomicU32>,
}

impl Load {
    /// Each caller asks for one tile after another, at most once in each `period`.
    fn start(apis: &[Api], callers: usize, period: Duration, honours_hints: bool) -> Self {
        let mut load = Self::default();
        for (n, mut api) in apis.iter().cloned().cycle().take(callers).enumerate() {
            let refused = Arc::clone(&load.refused);
            load.callers.spawn(async move {
                let mut next = Instant::now() + period.mul_f64(n as f64 / callers as f64);
                loop {
                    if !period.is_zero() {
                        sleep_until(next).await;
                        next = Instant::now() + period;
                    }
                    let request = new_tile();
                    while let Err(status) = api.get_tile(request.clone()).await {
                        ensure!(status.code() == Code::ResourceExhausted, "{status}");
                        refused.fetch_add(1, Relaxed);
                        if honours_hints {
                            let hint = status
                                .get_details_retry_info()
                                .and_then(|it| it.retry_delay);
                            sleep(hint.context("a refusal has no hint")?).await;
                        }
                    }
                }
            });
        }
        load
    }

    /// The tiles made and the calls refused in each second of `time`.
    async fn rates(&mut self, server: &Server, time: Duration) -> Result<[f64; 2]> {
        let counts = async || {
            anyhow::Ok([
                server.metric("cache_misses_total").await?,
                self.refused.load(Relaxed).into(),
            ])
        };
        let (before, start) = (counts().await?, Instant::now());
        sleep(time).await;
        let (after, seconds) = (counts().await?, start.elapsed().as_secs_f64());
        self.callers.try_join_next().transpose()?.transpose()?;
        Ok([0, 1].map(|n| (after[n] - before[n]) / seconds))
    }
}

pub async fn flood(server: &Server, connections: usize, time: Duration) -> Result<()> {
    println!("{connections} connections of 500 open calls that ignore the retry hint");
    let apis = try_join_all((0..connections).map(|_| server.api())).await?;
    let load = async {
        // The bystander is watching by the time that the flood arrives.
        sleep(Duration::from_millis(300)).await;
        let mut load = Load::start(&apis, 500 * connections, Duration::ZERO, false);
        let [made, refused] = load.rates(server, time).await?;
        println!("  {made:.0} tiles and {refused:.0} refusals a second");
        anyhow::Ok(())
    };
    let (load, watched) = tokio::join!(load, bystander::watch(server.address, time));
    load.and(watched)
}

pub async fn polite(server: &Server, connections: usize, time: Duration) -> Result<()> {
    println!("ten times the capacity, on {connections} connections that honour the retry hint");
    let mut shares = Vec::new();
    for _ in 0..ROUNDS {
        let apis = try_join_all((0..connections).map(|_| server.api())).await?;
        let mut load = Load::start(&apis, 32, Duration::ZERO, true);
        sleep(WARM_UP / 4).await;
        let [peak, _] = load.rates(server, time).await?;
        // Each of these players wants a tile a second.
        load = Load::start(&apis, (10.0 * peak) as usize, Duration::from_secs(1), true);
        sleep(WARM_UP).await;
        let [made, refused] = load.rates(server, time).await?;
        println!(
            "  peak {peak:.0} tiles a second; overloaded, {made:.0} and {refused:.0} refusals"
        );
        shares.push(100.0 * made / peak);
        drop((load, apis));
        while server.metric("connections").await? > 1.0 {
            sleep(Duration::from_millis(100)).await;
        }
    }
    shares.sort_by(f64::total_cmp);
    println!(
        "  the median round kept {:.0}% of the peak",
        shares[ROUNDS / 2]
    );
    ensure!(shares[ROUNDS / 2] >= 90.0, "that is under 90%");
    Ok(())
}
