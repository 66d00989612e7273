//! Browsers can call, from the origins that the operator allows.

use prost::Message;
use terrain::proto::GetTileResponse;
use terrain::server::Options;

use super::harness::*;

pub const GET_TILE: &str = "POST /terrain.v1.TerrainService/GetTile";
pub const GRPC_WEB: &str = "content-type: application/grpc-web+proto\r\n";

/// Each frame's flag and payload.
fn frames(mut body: &[u8]) -> Vec<(u8, &[u8])> {
    let mut frames = Vec::new();
    while let Some((&[flag, a, b, c, d], rest)) = body.split_first_chunk() {
        let (payload, rest) = rest.split_at(u32::from_be_bytes([a, b, c, d]) as usize);
        frames.push((flag, payload));
        body = rest;
    }
    frames
}

#[tokio::test]
async fn grpc_web_over_http_1_gives_the_same_tile_and_streams() {
    let server = start().await;
    let (head, body) = http(server.address, GET_TILE, GRPC_WEB, &framed(&plain_tile(2))).await;
    assert!(head.contains("content-type: application/grpc-web+proto"));
    let [(0, message), (0x80, b"grpc-status:0\r\n")] = frames(&body)[..] else {
        panic!("expected a message and trailers");
    };
    let expected = tile(&mut server.api().await, plain_tile(2)).await;
    assert_eq!(
        GetTileResponse::decode(message).unwrap().tile,
        Some(expected)
    );

    let line = "POST /terrain.v1.TerrainService/StreamTiles";
    let (_, body) = http(server.address, line, GRPC_WEB, &framed(&plain_row(0, 3))).await;
    assert!(
        frames(&body)
            .iter()
            .map(|frame| frame.0)
            .eq([0, 0, 0, 0x80])
    );
}

#[tokio::test]
async fn only_named_origins_are_allowed() {
    let options = Options {
        cors_origins: vec!["https://maps.example".parse().unwrap()],
        ..Options::default()
    };
    let (open, closed) = (start_with(config(), options).await, start().await);
    for (server, origin, allowed) in [
        (&open, "https://maps.example", true),
        (&open, "https://other.example", false),
        (&closed, "https://maps.example", false),
    ] {
        let preflight = format!(
            "origin: {origin}\r\naccess-control-request-method: POST\r\n\
             access-control-request-headers: x-grpc-web\r\n"
        );
        let line = GET_TILE.replace("POST", "OPTIONS");
        let (asked, _) = http(server.address, &line, &preflight, b"").await;
        let headers = format!("origin: {origin}\r\n{GRPC_WEB}");
        let (called, _) = http(server.address, GET_TILE, &headers, &[0; 5]).await;
        let allows = |head: &str| head.contains("access-control-allow-origin");
        assert_eq!([allows(&asked), allows(&called)], [allowed; 2]);
        if allowed {
            assert!(asked.contains("x-grpc-web") && called.contains("grpc-status"));
        }
    }
}
