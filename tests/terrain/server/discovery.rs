//! A client that knows nothing can find the API, the worlds and the server's state.

use prost::Message;
use terrain::proto::{self, ListWorldsRequest};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::harness::*;

#[tokio::test]
async fn worlds_are_described_without_their_secrets() {
    let server = start().await;
    let listed = server.api().await.list_worlds(ListWorldsRequest {}).await;
    let listed = listed.unwrap().into_inner();
    let [isle, plain] = &listed.worlds[..] else {
        panic!("two worlds are served");
    };
    assert_eq!((&*isle.name, &*plain.name), ("isle", "plain"));
    assert_eq!(
        (isle.tile_cells, isle.surface()),
        (64, proto::Surface::MainDiagonal)
    );
    assert_eq!(isle.fields, ["moisture", "warmth"]);
    assert_eq!(isle.biomes[0].color, "#0a2b5d");
    assert_eq!(isle.object_kinds, ["tree"]);
    assert_eq!((isle.params[0].value, isle.params[0].max), (60.0, 100.0));
    let bytes = String::from_utf8_lossy(&listed.encode_to_vec()).into_owned();
    assert!(!bytes.contains("ore") && !bytes.contains("perlin"));
}

macro_rules! reflection_test {
    ($name:ident, $version:ident) => {
        #[tokio::test]
        async fn $name() {
            use tonic_reflection::pb::$version::*;
            let server = start().await;
            let channel = channel(server.address).await;
            let mut client = server_reflection_client::ServerReflectionClient::new(channel);
            let symbol = "terrain.v1.TerrainService".into();
            let request = ServerReflectionRequest {
                host: String::new(),
                message_request: Some(
                    server_reflection_request::MessageRequest::FileContainingSymbol(symbol),
                ),
            };
            let call = client.server_reflection_info(tokio_stream::iter([request]));
            let (replies, status) = drain(call.await.unwrap().get_mut()).await;
            assert_eq!(status.code(), tonic::Code::Ok);
            let file = String::from_utf8_lossy(&replies[0].encode_to_vec()).into_owned();
            assert!(file.contains("FollowViewers") && file.contains("Gets one tile."));
        }
    };
}

reflection_test!(reflection_v1_gives_the_commented_api, v1);
reflection_test!(reflection_v1alpha_gives_the_commented_api, v1alpha);

#[tokio::test]
async fn health_knows_the_server_and_its_service() {
    let server = start().await;
    let mut health = HealthClient::new(channel(server.address).await);
    let request = |name: &str| HealthCheckRequest {
        service: name.into(),
    };
    for name in ["", "terrain.v1.TerrainService"] {
        let reply = health.check(request(name)).await.unwrap();
        assert_eq!(reply.get_ref().status(), ServingStatus::Serving);
    }
    assert_fails(
        health.check(request("other")).await,
        tonic::Code::NotFound,
        "",
    );
}

#[tokio::test]
async fn metrics_count_calls_under_labels_that_clients_cannot_choose() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    for method in ["GetTile", "GetTile", "Invented"] {
        finish(bare.call(method, &[], framed(&plain_tile(0))).await).await;
    }
    http(server.address, "GET /Invented", "", b"").await;
    let (head, text) = http(server.address, "GET /metrics", "", b"").await;
    let text = String::from_utf8(text).unwrap();
    assert!(head.contains("openmetrics") && !text.contains("Invented"));
    for (name, value) in [
        (r#"calls_total{method="GetTile",status="OK"}"#, 2.0),
        (
            r#"calls_total{method="Unknown",status="UNIMPLEMENTED"}"#,
            1.0,
        ),
        (r#"calls_total{method="HTTP",status="4xx"}"#, 1.0),
        (r#"call_duration_seconds_count{method="GetTile"}"#, 2.0),
        (r#"queue_wait_seconds_count{lane="bulk"}"#, 1.0),
        ("cache_hits_total", 1.0),
        ("cache_misses_total", 1.0),
    ] {
        assert_eq!(metric(&text, name), value, "{name}");
    }
}
