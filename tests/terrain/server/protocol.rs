//! The server follows the specifications of gRPC and HTTP, and can be mounted in another.

use terrain::proto::terrain_service_server::TerrainServiceServer;
use terrain::proto::{FollowViewersRequest, SampleHeightsRequest, Viewer, WorldRef};
use terrain::service::Service;
use tonic::Code;
use tonic::codec::CompressionEncoding::{Gzip, Zstd};
use tonic::transport::server::{Server, TcpIncoming};
use tonic_health::pb::HealthCheckRequest;
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::health_client::HealthClient;

use super::follow::{Player, at};
use super::harness::*;

fn points(count: usize) -> SampleHeightsRequest {
    SampleHeightsRequest {
        x: vec![3.5; count],
        y: vec![0.5; count],
        ..Default::default()
    }
}

#[tokio::test]
async fn compressed_requests_are_answered() {
    let server = start().await;
    let expected = server
        .api()
        .await
        .sample_heights(points(100_000))
        .await
        .unwrap();
    for encoding in [Gzip, Zstd] {
        let mut api = server.api().await.send_compressed(encoding);
        let reply = api.sample_heights(points(100_000)).await.unwrap();
        assert_eq!(reply.get_ref().heights, expected.get_ref().heights);
        assert!(Player::join(api).await.go(at(5000.0, 1)).await > 0);
        let mut health = HealthClient::new(channel(server.address).await).send_compressed(encoding);
        health.check(HealthCheckRequest::default()).await.unwrap();
    }
}

#[tokio::test]
async fn a_request_that_inflates_past_its_limit_is_invalid_and_not_worth_retrying() {
    let server = start().await;
    for encoding in [Gzip, Zstd] {
        let mut api = server.api().await.send_compressed(encoding);
        assert_fails(
            api.sample_heights(points(400_000)).await,
            Code::InvalidArgument,
            "x: the message is past",
        );
        let mut request = plain_tile(0);
        request.world = Some(WorldRef {
            name: "a".repeat(70_000),
            ..WorldRef::default()
        });
        assert_fails(
            api.get_tile(request).await,
            Code::InvalidArgument,
            "65536 bytes",
        );
        let viewers = vec![Viewer { x: 1.0, y: 1.0 }; 250_000];
        let requests = tokio_stream::iter([
            at(0.0, 1),
            FollowViewersRequest {
                viewers,
                ..at(0.0, 2)
            },
        ]);
        let requests = futures_util::StreamExt::chain(requests, tokio_stream::pending());
        let status = drain(api.follow_viewers(requests).await.unwrap().get_mut())
            .await
            .1;
        assert_fails(
            Err::<(), _>(status),
            Code::InvalidArgument,
            "viewers: the message is past",
        );
    }
}

#[tokio::test]
async fn a_content_type_other_than_protobuf_is_unsupported() {
    let server = start().await;
    for (content_type, status) in [
        ("application/grpc+proto", 200),
        ("application/grpc+json", 415),
        ("application/grpc-web+json", 415),
        ("application/json", 415),
    ] {
        let headers = format!("content-type: {content_type}\r\n");
        let line = "POST /terrain.v1.TerrainService/ListWorlds";
        let (head, _) = http(server.address, line, &headers, &[0; 5]).await;
        assert!(
            head.contains(&format!(" {status} ")),
            "{content_type}: {head}"
        );
    }
}

#[tokio::test]
async fn a_watch_of_an_unknown_service_says_so_and_stays_open() {
    let mut server = start().await;
    let mut health = HealthClient::new(channel(server.address).await);
    let watch = health
        .watch(HealthCheckRequest {
            service: "other".into(),
        })
        .await;
    let mut watch = watch.unwrap().into_inner();
    assert_eq!(
        watch.message().await.unwrap().unwrap().status(),
        ServingStatus::ServiceUnknown
    );
    server.shut_down();
    assert_fails(watch.message().await, Code::Unavailable, "reconnect");
}

#[tokio::test]
async fn an_http_2_reply_has_a_date() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    let request = http::Request::get("http://localhost/public")
        .body(())
        .unwrap();
    let reply = bare
        .sender
        .send_request(request, true)
        .unwrap()
        .0
        .await
        .unwrap();
    assert!(reply.headers()["date"].to_str().unwrap().ends_with(" GMT"));
}

#[tokio::test]
async fn the_service_answers_alike_in_a_plain_tonic_server() {
    let service = Service::new(config(), vec![world("isle", ISLE), world("plain", PLAIN)]);
    let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = incoming.local_addr().unwrap();
    let mounted = Server::builder().add_service(TerrainServiceServer::new(service));
    tokio::spawn(mounted.serve_with_incoming(incoming));
    let usual = start().await;
    let (mut theirs, mut ours) = (Api::new(channel(address).await), usual.api().await);
    assert_eq!(
        tile(&mut theirs, plain_tile(3)).await,
        tile(&mut ours, plain_tile(3)).await
    );
    let row = async |api: &mut Api| {
        drain(api.stream_tiles(plain_row(1, 30)).await.unwrap().get_mut())
            .await
            .0
    };
    let (mounted_row, usual_row) = (row(&mut theirs).await, row(&mut ours).await);
    assert!(mounted_row.len() == 30 && mounted_row == usual_row);
    assert!(Player::join(theirs.clone()).await.go(at(0.0, 1)).await > 20);
    let mut request = plain_tile(0);
    request.world = named(&"a".repeat(70_000));
    assert_fails(
        theirs.get_tile(request).await,
        Code::InvalidArgument,
        "65536 bytes",
    );
}

#[tokio::test]
async fn a_followers_inflated_request_counts_against_the_buffers() {
    let server = start().await;
    let mut player = Player::join(server.api().await.send_compressed(Zstd)).await;
    let viewers = vec![Viewer { x: 1.0, y: 1.0 }; 10_000];
    player
        .go(FollowViewersRequest {
            viewers,
            ..at(0.0, 1)
        })
        .await;
    assert!(server.metric("in_flight_bytes") > 160_000.0);
}
