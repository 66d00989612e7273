//! Work that nobody waits for stops.

use std::time::Duration;

use terrain::service::Client;
use tonic::Code;

use super::harness::*;

const SOON: [(&str, &str); 1] = [("grpc-timeout", "100m")];

#[tokio::test]
async fn a_deadline_ends_the_wait_for_a_worker_and_the_work_is_never_done() {
    let server = start().await;
    let busy = server.occupy_worker().await;
    let mut bare = Bare::connect(server.address).await;
    let unary = bare.call("GetTile", &SOON, framed(&plain_tile(0))).await;
    let stream = bare
        .call("StreamTiles", &SOON, framed(&plain_row(1, 9)))
        .await;
    for call in [unary, stream] {
        assert_eq!(finish(call).await.1.code(), Code::DeadlineExceeded);
    }
    assert_eq!(server.metric("queued_jobs"), 0.0);
    drop(busy);
    tile(&mut server.api().await, plain_tile(5)).await;
    assert_eq!(server.metric("cache_misses"), 1.0);
}

#[tokio::test]
async fn a_deadline_ends_a_flowing_stream() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    let call = bare.call("StreamTiles", &SOON, framed(&plain_row(0, 65_536)));
    assert_eq!(finish(call.await).await.1.code(), Code::DeadlineExceeded);
    assert_eq!(server.metric("streams"), 0.0);
}

#[tokio::test]
async fn a_cancelled_stream_stops_generating() {
    let server = start().await;
    let mut api = server.api().await;
    let mut stream = api.stream_tiles(plain_row(0, 65_536)).await.unwrap();
    stream.get_mut().message().await.unwrap();
    drop(stream);
    server.until_metric("streams", 0.0).await;
    assert_eq!(server.metric("queued_jobs"), 0.0);
}

#[tokio::test]
async fn a_running_job_learns_of_its_cancellation_and_keeps_its_worker_until_it_stops() {
    let server = start().await;
    let (service, (events, mut seen)) = (server.service.clone(), tokio::sync::mpsc::channel(2));
    let (release, released) = std::sync::mpsc::channel::<()>();
    let caller = tokio::spawn(async move {
        let work = move |job: &terrain::service::Job| {
            events.try_send(job.check().is_err()).unwrap();
            released.recv().unwrap_err();
            events.try_send(job.check().is_err()).unwrap();
            Ok(())
        };
        (service.run(&Client::default(), Duration::from_millis(10), work)).await
    });
    assert_eq!(seen.recv().await, Some(false));
    caller.abort();
    caller.await.unwrap_err();

    let mut api = server.api().await;
    let next = tokio::spawn(async move { tile(&mut api, plain_tile(0)).await });
    server.until_metric("queued_jobs", 1.0).await;
    drop(release);
    assert_eq!(seen.recv().await, Some(true));
    next.await.unwrap();
}

#[tokio::test]
async fn a_tile_or_an_image_that_would_take_hours_stops_when_its_caller_hangs_up() {
    let server = start().await;
    let text = "fields.inner = 'spots(x, y, 1024, 64, 1, 1000, 1024)'
        fields.height = 'coarse(spots(x, y, 4096, 256, inner, 1000, 4096), 8)'";
    server.service.set_worlds(vec![world("isle", text)]);
    let paths = [
        "map/relief/0/0/0.png",
        "tiles/20/0/0.f32",
        "tiles/20/0/0.glb",
    ];
    for (path, count) in paths.into_iter().zip(1..) {
        let (address, line) = (server.address, format!("GET /v1/worlds/isle/{path}"));
        let caller = tokio::spawn(async move { http(address, &line, "", b"").await });
        server
            .until_metric("queue_wait_seconds_count", count.into())
            .await;
        caller.abort();
        server
            .until_metric("generation_seconds_count", count.into())
            .await;
    }
    assert_eq!(server.metric("cache_bytes"), 0.0);
}
