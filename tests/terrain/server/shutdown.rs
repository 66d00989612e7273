//! Shutdown turns health, ends streams, lets calls finish, and never waits for ever.

use std::time::Duration;

use terrain::server::Options;
use tonic::Code;
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::follow::{Player, at};
use super::harness::*;

#[tokio::test]
async fn health_turns_while_the_server_still_answers() {
    let options = Options {
        drain_delay: Duration::from_secs(15),
        ..Options::default()
    };
    let mut server = start_with(config(), options).await;
    let mut health = HealthClient::new(channel(server.address).await);
    let watch = health.watch(HealthCheckRequest::default()).await;
    let mut watch = watch.unwrap().into_inner();
    let mut next = async || watch.message().await.unwrap().unwrap().status();
    assert_eq!(next().await, ServingStatus::Serving);
    server.shut_down();
    assert_eq!(next().await, ServingStatus::NotServing);
    assert!(
        http(server.address, "GET /healthz", "", b"")
            .await
            .0
            .contains(" 503 ")
    );
    tile(&mut server.api().await, plain_tile(0)).await;
}

#[tokio::test]
async fn streams_are_told_to_reconnect_and_calls_finish() {
    let options = Options {
        drain_timeout: Duration::from_secs(3600),
        ..Options::default()
    };
    let mut server = start_with(config(), options).await;
    let mut api = server.api().await;
    let mut player = Player::join(api.clone()).await;
    player.go(at(0.0, 1)).await;
    let mut health = HealthClient::new(channel(server.address).await);
    let mut watch = health.watch(HealthCheckRequest::default()).await.unwrap();
    let busy = server.occupy_worker().await;
    let mut stream = api.stream_tiles(plain_row(1, 1000)).await.unwrap();
    let call = tokio::spawn(async move { tile(&mut api, plain_tile(0)).await });
    server.until_metric("queued_jobs", 2.0).await;

    server.shut_down();
    assert_fails(
        player.events.message().await,
        Code::Unavailable,
        "reconnect",
    );
    assert_eq!(drain(stream.get_mut()).await.1.code(), Code::Unavailable);
    assert_eq!(drain(watch.get_mut()).await.1.code(), Code::Unavailable);
    assert!(!server.task.is_finished());
    drop(busy);
    call.await.unwrap();
    eventually("it has stopped", async || server.task.is_finished()).await;
}

#[tokio::test]
async fn a_stream_that_nobody_reads_is_cut_off_when_time_is_up() {
    let options = Options {
        drain_timeout: Duration::from_millis(200),
        ..Options::default()
    };
    let mut server = start_with(config(), options).await;
    let mut bare = Bare::connect(server.address).await;
    let _unread = bare
        .call("StreamTiles", &[], framed(&plain_row(0, 99)))
        .await;
    let is_stuck = async || server.metric("cache_misses") > 0.0;
    eventually("a tile is on its way", is_stuck).await;
    server.shut_down();
    eventually("it has stopped", async || server.task.is_finished()).await;
    server.until_metric("connections", 0.0).await;
}
