//! Worlds under requests' seeds and params share the cache's memory, and are compiled once each.

use futures_util::future::join_all;
use terrain::proto::{FollowViewersRequest, GetWorldRequest, WorldRef};
use terrain::server::Options;
use terrain::service::Config;
use tonic::Code;
use tonic_types::StatusExt;

use super::follow::{Player, at};
use super::harness::*;

/// Its one template layer takes just over this.
const TEMPLATE_BYTES: f64 = 4.0 * 256.0 * 256.0;
const MAPPED: &str = "
tile_cells = 64
params.relief = { default = 1, min = 0, max = 99 }
template = { resolution = 256, regions = 100 }
fields.height = \"relief * template('coast', x, y)\"";

async fn serving(text: &str, config: Config) -> Running {
    let server = start_with(config, Options::default()).await;
    server
        .service
        .set_worlds(vec![world("isle", text), world("plain", PLAIN)]);
    server
}

async fn follow(server: &Running, world: Option<WorldRef>) -> Player {
    let mut player = Player::join(server.api().await).await;
    assert!(
        player
            .go(FollowViewersRequest {
                world,
                ..at(0.0, 1)
            })
            .await
            > 0
    );
    player
}

#[tokio::test]
async fn twenty_seeds_stream_at_once_and_are_compiled_once_each() {
    let server = serving(MAPPED, config()).await;
    let _players = join_all((0..40).map(|n| follow(&server, seeded(100 + n % 20)))).await;
    assert_eq!(server.metric("world_compiles"), 20.0);
    assert!(server.metric("world_cache_bytes") > 20.0 * TEMPLATE_BYTES);
}

#[tokio::test]
async fn a_template_that_worlds_share_counts_once() {
    let server = serving(MAPPED, config()).await;
    for (seed, templates) in [(None, 0.0), (Some(5), 1.0)] {
        for relief in 2..5 {
            let params = [("relief".into(), f64::from(relief))].into();
            follow(
                &server,
                Some(WorldRef {
                    seed,
                    params,
                    ..WorldRef::default()
                }),
            )
            .await;
        }
        assert_eq!(
            (server.metric("world_cache_bytes") / TEMPLATE_BYTES).floor(),
            templates
        );
    }
}

#[tokio::test]
async fn worlds_take_their_memory_from_the_tiles() {
    let server = serving(
        MAPPED,
        Config {
            cache_size: 4 << 20,
            ..config()
        },
    )
    .await;
    let mut api = server.api().await;
    for seed in 1..=8 {
        api.get_world(GetWorldRequest {
            world: seeded(seed),
        })
        .await
        .unwrap();
    }
    drain(api.stream_tiles(plain_row(0, 40)).await.unwrap().get_mut()).await;
    let (all, worlds) = (
        server.metric("cache_bytes"),
        server.metric("world_cache_bytes"),
    );
    assert!(worlds > 8.0 * TEMPLATE_BYTES && all <= f64::from(4 << 20));
    // Ten tiles would fit if the worlds took nothing.
    let misses = server.metric("cache_misses");
    tile(&mut api, plain_tile(39)).await;
    tile(&mut api, plain_tile(30)).await;
    assert_eq!(server.metric("cache_misses"), misses + 1.0);
}

#[track_caller]
fn assert_refused_for_good<T>(result: Result<T, tonic::Status>) {
    let status = assert_fails(result, Code::ResourceExhausted, "--world-cache-size");
    assert_eq!(
        status.metadata().get("grpc-retry-pushback-ms").unwrap(),
        "-1"
    );
    assert!(status.get_details_retry_info().is_none());
}

#[tokio::test]
async fn a_stream_with_no_room_for_its_world_is_refused_before_its_reply_starts() {
    let server = serving(
        MAPPED,
        Config {
            world_cache_size: Some(700 << 10),
            ..config()
        },
    )
    .await;
    let first = follow(&server, seeded(1)).await;
    let _second = follow(&server, seeded(2)).await;
    let third = || FollowViewersRequest {
        world: seeded(3),
        ..at(0.0, 1)
    };
    let mut bare = Bare::connect(server.address).await;
    let reply = bare
        .call("FollowViewers", &[], framed(&third()))
        .await
        .await
        .unwrap();
    assert_refused_for_good(Err::<(), _>(
        tonic::Status::from_header_map(reply.headers()).unwrap(),
    ));

    drop(first);
    server.until_metric("streams", 1.0).await;
    follow(&server, seeded(3)).await;
}

#[tokio::test]
async fn a_build_whose_peak_does_not_fit_is_refused_before_it_starts() {
    let text = MAPPED.replace("256", "2400").replace("coast", "region");
    let server = serving(
        &text,
        Config {
            world_cache_size: Some(25 << 20),
            ..config()
        },
    )
    .await;
    assert_refused_for_good(
        server
            .api()
            .await
            .get_world(GetWorldRequest { world: seeded(1) })
            .await,
    );
    assert_eq!(server.metric("world_compiles"), 0.0);
}
