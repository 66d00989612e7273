//! Connections are bounded, and idle, dead and stalled ones are closed.

use std::time::Duration;

use terrain::server::Options;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tonic::Code;

use super::follow::{Player, at};
use super::harness::*;

const BRIEF: Duration = Duration::from_millis(400);
/// A client's preface, with empty settings.
const PREFACE: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";

async fn with_options(edit: impl FnOnce(&mut Options)) -> Running {
    let mut options = Options::default();
    edit(&mut options);
    start_with(config(), options).await
}

#[tokio::test]
async fn an_idle_connection_is_closed_but_a_quiet_follower_is_not() {
    let server = with_options(|options| options.idle_timeout = 2 * BRIEF).await;
    let mut player = Player::join(server.api().await).await;
    player.go(at(0.0, 1)).await;
    let idle = Bare::connect(server.address).await;
    idle.connection.await.unwrap().unwrap();
    assert!(player.go(at(500.0, 2)).await > 0);
}

#[tokio::test]
async fn a_peer_that_answers_no_ping_is_dropped() {
    let server = with_options(|options| options.keepalive = BRIEF).await;
    let mut dead = TcpStream::connect(server.address).await.unwrap();
    dead.write_all(PREFACE).await.unwrap();
    server.until_metric("connections", 1.0).await;
    server.until_metric("connections", 0.0).await;
}

#[tokio::test]
async fn a_reply_that_is_never_read_does_not_last_for_ever() {
    let server = with_options(|options| options.idle_timeout = BRIEF).await;
    let mut bare = Bare::connect(server.address).await;
    let _unread = bare.call("GetTile", &[], framed(&plain_tile(0))).await;
    let dropped = r#"dropped_connections_total{reason="stalled"}"#;
    server.until_metric(dropped, 1.0).await;
    server.until_metric("in_flight_bytes", 0.0).await;
}

#[tokio::test]
async fn an_old_connection_is_sent_goaway_and_its_streams_go_on() {
    let server = with_options(|options| options.max_connection_age = Some(BRIEF)).await;
    let mut api = server.api().await;
    let mut player = Player::join(api.clone()).await;
    player.go(at(0.0, 1)).await;
    eventually("the client has a second connection", async || {
        // tonic's client fails the one call that meets the GOAWAY.
        let _ = api.list_worlds(terrain::proto::ListWorldsRequest {}).await;
        server.metric("connections") == 2.0
    })
    .await;
    assert!(player.go(at(500.0, 2)).await > 0);
}

#[tokio::test]
async fn a_full_server_answers_health_and_other_calls_wait_for_a_place() {
    let server = with_options(|options| options.max_connections = 1).await;
    let first = TcpStream::connect(server.address).await.unwrap();
    let mut crowd = Vec::new();
    for _ in 0..20 {
        crowd.push(TcpStream::connect(server.address).await.unwrap());
    }
    assert!(
        http(server.address, "GET /healthz", "", b"")
            .await
            .0
            .contains(" 200 ")
    );
    super::security::assert_healthy(channel(server.address).await).await;
    assert!(server.metric(r#"dropped_connections_total{reason="full"}"#) >= 16.0);
    drop(crowd);

    let mut waiting = Box::pin(http(server.address, "GET /public", "", b""));
    tokio::time::timeout(BRIEF, &mut waiting).await.unwrap_err();
    drop(first);
    assert!(waiting.await.0.contains(" 200 "));
}

#[tokio::test]
async fn calls_at_once_on_a_connection_are_limited() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    finish(bare.call("ListWorlds", &[], vec![0; 5]).await).await;
    assert_eq!(bare.sender.current_max_send_streams(), 512);
}

#[tokio::test]
async fn a_client_may_cancel_hundreds_of_prefetches_at_once() {
    let server = start().await;
    let mut socket = TcpStream::connect(server.address).await.unwrap();
    let frame = |kind: u8, flags: u8, stream: u32, payload: &[u8]| {
        let head = [0, 0, payload.len() as u8, kind, flags];
        [&head[..], &stream.to_be_bytes(), payload].concat()
    };
    // GET, http and / from HPACK's static table; then RST_STREAM with CANCEL.
    let open = |id| frame(1, 5, id, &[0x82, 0x86, 0x84]);
    let cancel = |id| frame(3, 0, id, &[0, 0, 0, 8]);
    let burst = (0..300).flat_map(|n| [open(2 * n + 1), cancel(2 * n + 1)]);
    let bytes = [PREFACE.to_vec()]
        .into_iter()
        .chain(burst)
        .chain([open(601)]);
    (socket.write_all(&bytes.collect::<Vec<_>>().concat()).await).unwrap();
    loop {
        let mut head = [0; 9];
        socket.read_exact(&mut head).await.unwrap();
        assert_ne!(head[3], 7, "the server sent GOAWAY");
        if head[5..] == 601_u32.to_be_bytes() {
            break;
        }
        let mut payload = vec![0; usize::from(u16::from_be_bytes([head[1], head[2]]))];
        socket.read_exact(&mut payload).await.unwrap();
    }
}

#[tokio::test]
async fn a_request_may_arrive_a_byte_at_a_time() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    let request = http::Request::post("http://localhost/terrain.v1.TerrainService/GetTile");
    let request = request.header("content-type", "application/grpc").body(());
    let (response, mut body) = bare.sender.send_request(request.unwrap(), false).unwrap();
    for byte in framed(&plain_tile(3)) {
        body.send_data(vec![byte].into(), false).unwrap();
    }
    body.send_data(Default::default(), true).unwrap();
    assert_eq!(finish(response).await.1.code(), Code::Ok);
}
