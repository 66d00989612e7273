//! The cache is bounded, keeps what is recent, and makes each tile once.

use futures_util::future::join_all;
use terrain::server::Options;
use terrain::service::Config;
use tonic::Code;

use super::harness::*;

async fn with_cache(cache_size: u64) -> Running {
    let config = Config {
        cache_size,
        ..config()
    };
    start_with(config, Options::default()).await
}

#[tokio::test]
async fn simultaneous_misses_of_one_tile_make_it_once_and_do_not_fill_the_queue() {
    // The queue has room for eight jobs.
    let config = Config {
        max_queue_wait: std::time::Duration::from_micros(80),
        ..config()
    };
    let server = start_with(config, Options::default()).await;
    let busy = server.occupy_worker().await;
    let api = server.api().await;
    let call = |mut api| tokio::spawn(async move { tile(&mut api, plain_tile(4)).await });
    let calls: Vec<_> = (0..20).map(|_| call(api.clone())).collect();
    server.until_metric("queued_jobs", 20.0).await;
    drop(busy);
    let tiles: Vec<_> = join_all(calls).await.into_iter().flatten().collect();
    assert!(tiles.len() == 20 && tiles.iter().all(|tile| *tile == tiles[0]));
    assert_eq!(server.metric("cache_misses"), 1.0);
}

#[tokio::test]
async fn streams_that_race_over_the_same_tiles_make_each_once() {
    let config = Config {
        threads: 4,
        ..config()
    };
    let server = start_with(config, Options::default()).await;
    let read = async |_| {
        let stream = server.api().await.stream_tiles(plain_row(0, 20)).await;
        drain(stream.unwrap().get_mut()).await.0.len()
    };
    assert_eq!(join_all((0..4).map(read)).await, [20; 4]);
    assert_eq!(server.metric("cache_misses"), 20.0);
}

#[tokio::test]
async fn a_waiter_does_not_share_the_first_callers_cancellation() {
    let server = start().await;
    let busy = server.occupy_worker().await;
    let (mut first, mut second) = (server.api().await, server.api().await);
    let first = tokio::spawn(async move { tile(&mut first, plain_tile(4)).await });
    server.until_metric("queued_jobs", 1.0).await;
    let second = tokio::spawn(async move { tile(&mut second, plain_tile(4)).await });
    server.until_metric("queued_jobs", 2.0).await;
    first.abort();
    let cancelled = r#"calls_total{method="GetTile",status="CANCELLED"}"#;
    server.until_metric(cancelled, 1.0).await;
    drop(busy);
    assert_eq!(second.await.unwrap().key, Some(key(4, 0)));
}

#[tokio::test]
async fn a_shared_miss_is_made_at_the_earliest_of_its_callers_turns() {
    let server = start().await;
    let busy = server.occupy_worker().await;
    let (greedy, polite) = (server.api().await, server.api().await);
    let call = |mut api, x| tokio::spawn(async move { tile(&mut api, plain_tile(x)).await });
    let _backlog: Vec<_> = (0..399).map(|x| call(greedy.clone(), x)).collect();
    server.until_metric("queued_jobs", 399.0).await;
    let last = call(greedy, 399);
    server.until_metric("queued_jobs", 400.0).await;
    let shared = call(polite, 399);
    // This job's turn comes long before the end of the backlog, and it keeps the only worker.
    let ((_release, released), service) =
        (std::sync::mpsc::channel::<()>(), server.service.clone());
    tokio::spawn(async move {
        let (client, cost) = (
            terrain::service::Client::default(),
            std::time::Duration::from_millis(2),
        );
        service
            .run(&client, cost, move |_| Ok(released.recv()))
            .await
    });
    server.until_metric("queued_jobs", 402.0).await;
    drop(busy);
    eventually("both have it", async || {
        shared.is_finished() && last.is_finished()
    })
    .await;
    assert!(server.metric("cache_misses") < 300.0);
}

#[tokio::test]
async fn the_cache_stays_within_its_size_without_further_traffic() {
    let server = with_cache(2 << 20).await;
    let stream = server.api().await.stream_tiles(plain_row(0, 50)).await;
    assert_eq!(drain(stream.unwrap().get_mut()).await.1.code(), Code::Ok);
    assert!((1.5e6..=2_097_152.0).contains(&server.metric("cache_bytes")));
    server.until_metric("in_flight_bytes", 0.0).await;
}

#[tokio::test]
async fn a_new_tile_is_kept_even_when_the_old_ones_were_popular() {
    let server = with_cache(1 << 20).await;
    let mut api = server.api().await;
    for x in (0..3).cycle().take(60).chain([100]) {
        tile(&mut api, plain_tile(x)).await;
    }
    assert_eq!(server.metric("cache_misses"), 4.0);
    tile(&mut api, plain_tile(100)).await;
    assert_eq!(server.metric("cache_misses"), 4.0);
}

#[tokio::test]
async fn a_server_with_no_cache_still_serves() {
    let (bare, usual) = (with_cache(0).await, start().await);
    let expected = tile(&mut usual.api().await, plain_tile(1)).await;
    assert_eq!(tile(&mut bare.api().await, plain_tile(1)).await, expected);
    assert_eq!(bare.metric("cache_bytes"), 0.0);
}
