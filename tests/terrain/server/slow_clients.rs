//! Slow is not stalled, and waiting is not overload.

use std::time::Duration;

use futures_util::future::join_all;
use terrain::proto::{GetTileRequest, Layers, SampleHeightsRequest};
use terrain::server::Options;
use terrain::service::Config;
use tonic::Code;

use super::harness::*;
use super::link::slow_link;

/// A server with the least buffers, which drops a peer that takes nothing for three seconds.
async fn cramped() -> Running {
    let config = Config {
        buffer_size: 16 << 20,
        ..config()
    };
    let patience = Duration::from_secs(3);
    start_with(
        config,
        Options {
            keepalive: patience,
            idle_timeout: patience,
            ..Options::default()
        },
    )
    .await
}

async fn over_a_link(server: &Running, rate: usize) -> Api {
    Api::new(channel(slow_link(server.address, rate).await.unwrap()).await)
}

fn assert_nobody_was_turned_away(server: &Running) {
    assert_eq!(server.metric("refusals"), 0.0);
    assert_eq!(server.metric(r#"dropped_connections_total{reason="s"#), 0.0);
}

#[tokio::test]
async fn streams_that_share_a_slow_link_all_finish() {
    let server = cramped().await;
    let api = over_a_link(&server, 4_000_000).await;
    let read = async |y| {
        let mut stream = api.clone().stream_tiles(plain_row(y, 1)).await.unwrap();
        let (tiles, status) = drain(stream.get_mut()).await;
        (tiles.len(), status.code())
    };
    assert_eq!(join_all((0..100).map(read)).await, [(1, Code::Ok); 100]);
    assert_nobody_was_turned_away(&server);
}

#[tokio::test]
async fn meshes_past_the_buffers_wait_while_a_bystander_does_not() {
    let server = cramped().await;
    let mesh = async |x| {
        let layers = Some(Layers {
            mesh: true,
            ..Layers::default()
        });
        let mut api = over_a_link(&server, 2_000_000).await;
        tile(
            &mut api,
            GetTileRequest {
                layers,
                ..plain_tile(x)
            },
        )
        .await
        .size
    };
    let bystander = async {
        server.until_metric("cache_misses", 8.0).await;
        tile(&mut server.api().await, plain_tile(-1)).await;
        server.metric(r#"calls_total{method="GetTile",status="OK"}"#)
    };
    let (sizes, answered_by_then) = tokio::join!(join_all((0..8).map(mesh)), bystander);
    assert_eq!(sizes, [257; 8]);
    assert!(
        answered_by_then < 8.0,
        "the bystander waited for the meshes"
    );
    assert_nobody_was_turned_away(&server);
}

#[tokio::test]
async fn large_requests_past_the_buffers_wait_on_one_connection() {
    let server = cramped().await;
    let api = server.api().await;
    let compressing = api
        .clone()
        .send_compressed(tonic::codec::CompressionEncoding::Zstd);
    let ask = async |n| {
        let api = if n % 2 == 0 { &api } else { &compressing };
        let (x, y) = (vec![0.5; 250_000], vec![0.5; 250_000]);
        let request = SampleHeightsRequest {
            x,
            y,
            ..Default::default()
        };
        api.clone()
            .sample_heights(request)
            .await
            .unwrap()
            .into_inner()
            .heights
            .len()
    };
    assert_eq!(join_all((0..12).map(ask)).await, [250_000; 12]);
    assert_nobody_was_turned_away(&server);
    server.until_metric("in_flight_bytes", 0.0).await;
}

#[tokio::test]
async fn a_ping_that_waits_behind_a_reply_does_not_end_the_connection() {
    let options = Options {
        keepalive: Duration::from_secs(1),
        ..Options::default()
    };
    let server = start_with(config(), options).await;
    let mut api = over_a_link(&server, 300_000).await;
    let mut stream = api.stream_tiles(plain_row(0, 6)).await.unwrap();
    assert_eq!(drain(stream.get_mut()).await.0.len(), 6);
}

#[tokio::test]
async fn shutdown_lets_a_slow_reader_finish_the_reply_that_the_kernel_holds() {
    let mut server = start().await;
    let mut api = over_a_link(&server, 60_000).await;
    let call = tokio::spawn(async move { tile(&mut api, plain_tile(0)).await.size });
    server
        .until_metric(r#"calls_total{method="GetTile",status="OK"}"#, 1.0)
        .await;
    server.shut_down();
    tokio::time::sleep(Duration::from_millis(2500)).await;
    assert!(
        call.is_finished() || !server.task.is_finished(),
        "it hung up in mid-reply"
    );
    assert_eq!(call.await.unwrap(), 257);
}
