//! What a client that behaves sees while others overload the server.

use std::net::SocketAddr;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use terrain::proto::GetTileRequest;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_client::HealthClient;

use crate::server::{Api, endpoint, new_tile};

/// What is timed, and the longest that each may take.
const CALLS: [(&str, Duration); 3] = [
    ("health on a new connection", Duration::from_millis(250)),
    ("a bystander's cached tile", Duration::from_millis(250)),
    ("its uncached tile", Duration::from_secs(1)),
];

/// Calls for a while, on a thread of its own so that it does not wait for this program's load.
/// Fails if any call is refused or late.
pub async fn watch(server: SocketAddr, time: Duration) -> Result<()> {
    let mut times = tokio::task::spawn_blocking(move || measure(server, time)).await??;
    for (times, (what, _)) in times.iter_mut().zip(CALLS) {
        times.sort();
        println!(
            "  {what}: median {:.1?}, worst {:.1?}",
            times[times.len() / 2],
            times[times.len() - 1]
        );
    }
    for (times, (what, limit)) in times.iter().zip(CALLS) {
        ensure!(
            times[times.len() - 1] <= limit,
            "{what} took over {limit:?}"
        );
    }
    Ok(())
}

#[tokio::main(flavor = "current_thread")]
async fn measure(server: SocketAddr, time: Duration) -> Result<[Vec<Duration>; 3]> {
    let (mut api, cached) = (
        Api::new(endpoint(server).connect().await?),
        apart(new_tile()),
    );
    api.get_tile(cached.clone()).await?;
    let (end, mut times) = (Instant::now() + time, [vec![], vec![], vec![]]);
    for kind in (0..3).cycle().take_while(|_| Instant::now() < end) {
        tokio::time::sleep(Duration::from_millis(20)).await;
        let start = Instant::now();
        match kind {
            0 => {
                let mut health = HealthClient::new(endpoint(server).connect().await?);
                health.check(HealthCheckRequest::default()).await?;
            }
            1 => drop(api.get_tile(cached.clone()).await?),
            _ => drop(api.get_tile(apart(new_tile())).await?),
        }
        times[kind].push(start.elapsed());
    }
    Ok(times)
}

/// A tile that the load does not ask for.
fn apart(mut request: GetTileRequest) -> GetTileRequest {
    request.key.iter_mut().for_each(|key| key.lod = 1);
    request
}
