//! Excess work is refused or held back, and nobody else suffers for it.

use std::time::Duration;

use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use terrain::proto::{self, GetWorldRequest, SampleHeightsRequest};
use terrain::server::Options;
use terrain::service::{Client, Config, ErrorKind};
use tonic::Code;
use tonic_types::StatusExt;

use super::harness::*;

async fn limited(edit: impl FnOnce(&mut Config)) -> Running {
    let mut config = config();
    edit(&mut config);
    start_with(config, Options::default()).await
}

#[tokio::test]
async fn a_full_queue_refuses_the_greedy_with_a_hint_and_serves_everyone_else() {
    let server = limited(|config| config.max_queue_wait = Duration::from_millis(4)).await;
    let (greedy, mut polite) = (server.api().await, server.api().await);
    tile(&mut polite, plain_tile(-1)).await;
    let busy = server.occupy_worker().await;
    let call = |x| {
        let mut api = greedy.clone();
        tokio::spawn(async move { api.get_tile(plain_tile(x)).await.map(drop) })
    };
    let mut flood: FuturesUnordered<_> = (0..300).map(call).collect();
    let first = flood.next().await.unwrap().unwrap();
    let refusal = assert_fails(first, Code::ResourceExhausted, "overloaded");
    assert!(
        refusal
            .get_details_retry_info()
            .unwrap()
            .retry_delay
            .is_some()
    );
    assert!(refusal.metadata().contains_key("grpc-retry-pushback-ms"));
    let settled = || server.metric("refusals") + server.metric("queued_jobs");
    eventually("the flood has arrived", async || settled() == 300.0).await;

    tile(&mut polite, plain_tile(-1)).await;
    for count in [1, 3000] {
        let request = SampleHeightsRequest {
            x: (0..count).map(f64::from).collect(),
            y: vec![0.5; count as usize],
            ..Default::default()
        };
        polite.sample_heights(request).await.unwrap();
    }
    assert!(
        http(server.address, "GET /healthz", "", b"")
            .await
            .0
            .contains(" 200 ")
    );
    let uncached = tokio::spawn(async move { tile(&mut polite, plain_tile(-2)).await });
    eventually("it has a place", async || settled() == 301.0).await;
    drop(busy);
    uncached.await.unwrap();
}

#[tokio::test]
async fn streams_that_nobody_reads_hold_a_tile_each_and_no_worker() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    let mut unread = Vec::new();
    for y in 0..50 {
        unread.push(
            bare.call("StreamTiles", &[], framed(&plain_row(y, 10)))
                .await,
        );
    }
    server.until_metric("cache_misses", 50.0).await;
    tile(&mut server.api().await, plain_tile(-1)).await;
    assert_eq!(server.metric("cache_misses"), 51.0);
    assert!(server.metric("in_flight_bytes") < 51.0 * 280e3);

    let (bytes, status) = finish(unread.pop().unwrap()).await;
    assert!(bytes > 10 * 4 * 257 * 257 && status.code() == Code::Ok);
    drop(unread);
    server.until_metric("in_flight_bytes", 0.0).await;
}

#[tokio::test]
async fn a_client_that_hoards_the_buffers_is_held_back_and_then_dropped() {
    let config = Config {
        buffer_size: 16 << 20,
        ..config()
    };
    let options = Options {
        keepalive: Duration::from_secs(4),
        ..Options::default()
    };
    let server = start_with(config, options).await;
    let mut bare = Bare::connect(server.address).await;
    let mut unread = Vec::new();
    for _ in 0..200 {
        unread.push(
            bare.call("StreamTiles", &[], framed(&plain_row(0, 10)))
                .await,
        );
    }
    server.until_metric("streams", 200.0).await;
    assert!(server.metric("in_flight_bytes") < f64::from(16 << 20));
    let mut other = server.api().await;
    tile(&mut other, plain_tile(-1)).await;
    let stream = other.stream_tiles(plain_row(1, 5)).await;
    assert_eq!(drain(stream.unwrap().get_mut()).await.0.len(), 5);

    let dropped = r#"dropped_connections_total{reason="stalled"}"#;
    server.until_metric(dropped, 1.0).await;
    server.until_metric("in_flight_bytes", 0.0).await;
}

#[tokio::test]
async fn a_burst_of_replies_larger_than_the_buffers_waits_its_turn() {
    let server = limited(|config| {
        (config.buffer_size, config.max_queue_wait) = (16 << 20, Duration::from_secs(60));
    })
    .await;
    let api = server.api().await;
    let call = async |x| tile(&mut api.clone(), plain_tile(x % 3)).await.size;
    assert_eq!(
        futures_util::future::join_all((0..150).map(call)).await,
        [257; 150]
    );
}

#[tokio::test]
async fn one_connection_cannot_take_every_stream() {
    let server = limited(|config| config.max_streams = 4).await;
    let mut open = Vec::new();
    let mut greedy = server.api().await;
    for _ in 0..3 {
        open.push(greedy.stream_tiles(plain_row(0, 1000)).await.unwrap());
    }
    let result = greedy.stream_tiles(plain_row(0, 1000)).await;
    assert_fails(result, Code::ResourceExhausted, "streams");
    let mut other = server.api().await;
    open.push(other.stream_tiles(plain_row(0, 1000)).await.unwrap());
    let result = server.api().await.stream_tiles(plain_row(0, 1)).await;
    assert_fails(result, Code::ResourceExhausted, "--max-streams");
    // Refused before its reply starts, so that gRPC retries it.
    let result = server
        .api()
        .await
        .follow_viewers(tokio_stream::pending())
        .await;
    assert_fails(result, Code::ResourceExhausted, "--max-streams");
}

#[tokio::test]
async fn new_seeds_compile_apart_from_tiles_and_only_so_many_are_kept() {
    let server = limited(|config| config.world_cache_size = Some(64 << 10)).await;
    let _busy = server.occupy_worker().await;
    let mut api = server.api().await;
    for seed in (100..120).chain([119, 100]) {
        let world = seeded(seed);
        api.get_world(GetWorldRequest { world }).await.unwrap();
    }
    assert_eq!(server.metric("world_compiles"), 21.0);

    let (mut open, mut refused) = (Vec::new(), 0);
    for seed in 200..210 {
        let request = proto::StreamTilesRequest {
            world: seeded(seed),
            ..plain_row(0, 1)
        };
        match api.stream_tiles(request).await {
            Ok(stream) => open.push(stream),
            Err(status) => refused += usize::from(status.code() == Code::ResourceExhausted),
        }
    }
    assert!((1..=3).contains(&open.len()) && open.len() + refused == 10);
    let request = proto::StreamTilesRequest {
        world: seeded(300),
        ..plain_row(0, 1)
    };
    server.api().await.stream_tiles(request).await.unwrap();
}

#[tokio::test]
async fn a_panic_fails_only_its_call() {
    let server = start().await;
    let (client, cost) = (Client::default(), Duration::from_millis(10));
    let job = server
        .service
        .run::<()>(&client, cost, |_| panic!("a secret"));
    let error = job.await.unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Internal);
    assert!(!error.to_string().contains("secret"));
    assert!(
        http(server.address, "GET /bug", "", b"")
            .await
            .0
            .contains(" 500 ")
    );
    assert_eq!(server.metric("panics"), 2.0);
    tile(&mut server.api().await, plain_tile(0)).await;
}

#[tokio::test]
async fn health_checks_that_never_finish_take_nothing_from_others_and_end() {
    let server = limited(|config| config.buffer_size = 16 << 20).await;
    let mut unfinished = Vec::new();
    for _ in 0..9 {
        let mut bare = Bare::connect(server.address).await;
        for _ in 0..500 {
            let request = http::Request::post("http://localhost/grpc.health.v1.Health/Check");
            let request = request.header("content-type", "application/grpc").body(());
            bare.sender = bare.sender.ready().await.unwrap();
            unfinished.push(bare.sender.send_request(request.unwrap(), false).unwrap());
        }
    }
    eventually("some are refused", async || server.metric("refusals") > 0.0).await;
    assert!(server.metric("in_flight_bytes") < 1e6);
    tile(&mut server.api().await, plain_tile(0)).await;
    super::security::assert_healthy(channel(server.address).await).await;
    let (first, _body) = unfinished.swap_remove(0);
    assert_eq!(finish(first).await.1.code(), Code::DeadlineExceeded);
}

#[tokio::test]
async fn an_expensive_field_stays_out_of_the_quick_lane() {
    let server = start().await;
    let terms: Vec<_> = (1..=100).map(|n| format!("voronoi(x, y, {n})")).collect();
    let text = format!(
        "publish = ['costly']\n[fields]\nheight = 'x'\ncostly = '{}'",
        terms.join("+")
    );
    server.service.set_worlds(vec![world("isle", &text)]);
    let request = proto::SampleFieldsRequest {
        x: vec![0.0; 10_000],
        y: vec![0.0; 10_000],
        fields: vec!["costly".into()],
        ..Default::default()
    };
    server.api().await.sample_fields(request).await.unwrap();
    server
        .until_metric(r#"generation_seconds_count{lane="bulk"}"#, 1.0)
        .await;
}

#[tokio::test]
async fn far_points_among_spots_are_not_evaluated_on_an_async_thread() {
    let server = start().await;
    server.service.set_worlds(vec![world(
        "isle",
        "fields.height = 'spots(x, y, 1024, 64, 1, 1000, 1024)'",
    )]);
    let request = SampleHeightsRequest {
        x: (0..500).map(|n| 1e4 * f64::from(n)).collect(),
        y: vec![0.0; 500],
        mode: proto::HeightMode::Exact.into(),
        ..Default::default()
    };
    server.api().await.sample_heights(request).await.unwrap();
    eventually("a worker did it", async || {
        server.metric("generation_seconds_count") > 0.0
    })
    .await;
}
