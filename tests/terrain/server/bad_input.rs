//! A bad request gets a fitting status that names its field, and the server goes on.

use terrain::proto::*;
use terrain::server::Options;
use terrain::service::Config;
use tonic::Code::{self, InvalidArgument};
use tonic_types::StatusExt;

use super::harness::*;

fn with<T: Default>(edit: impl FnOnce(&mut T)) -> T {
    let mut value = T::default();
    edit(&mut value);
    value
}

fn with_layers(name: &str, edit: impl FnOnce(&mut Layers)) -> GetTileRequest {
    GetTileRequest {
        world: named(name),
        key: None,
        layers: Some(with(edit)),
    }
}

fn heights(x: Vec<f64>, y: Vec<f64>) -> SampleHeightsRequest {
    with(|r: &mut SampleHeightsRequest| (r.x, r.y) = (x, y))
}

#[tokio::test]
async fn a_bad_world_is_refused() {
    let server = start().await;
    let mut api = server.api().await;
    let param = |name: &str, value| {
        Some(with(|w: &mut WorldRef| {
            w.params = [(name.into(), value)].into()
        }))
    };
    for (world, code, text) in [
        (
            named("isel"),
            Code::NotFound,
            r#"there are "isle", "plain""#,
        ),
        (named(&"é\n".repeat(9000)), Code::NotFound, "world.name"),
        (param("releif", 1.0), InvalidArgument, "`relief`"),
        (param("relief", 101.0), InvalidArgument, "world.params"),
        (param("relief", f64::NAN), InvalidArgument, "world.params"),
    ] {
        assert_fails(api.get_world(GetWorldRequest { world }).await, code, text);
    }
}

#[tokio::test]
async fn overrides_can_be_switched_off() {
    let config = Config {
        overrides: false,
        ..config()
    };
    let server = start_with(config, Options::default()).await;
    let mut api = server.api().await;
    // Even the world's own seed is refused: telling it apart would let players guess it.
    let result = api.get_world(GetWorldRequest { world: seeded(7) }).await;
    assert_fails(result, Code::PermissionDenied, "world.seed");
    api.get_world(GetWorldRequest::default()).await.unwrap();
}

#[tokio::test]
async fn a_bad_tile_request_is_refused_before_any_work() {
    let server = start().await;
    let mut api = server.api().await;
    let at = |x, lod| with(|r: &mut GetTileRequest| r.key = Some(TileKey { x, y: 0, lod }));
    let fields = |name: &str, n| vec![name.to_owned(); n];
    for (request, text) in [
        (at(0, 21), "key: LOD 21"),
        (at(0, u32::MAX), "key: LOD"),
        (at(i32::MIN, 20), "key: a tile at x"),
        (
            with_layers("", |l| l.height_encoding = 9),
            "layers.height_encoding",
        ),
        (
            with_layers("", |l| l.fields = fields("ore", 1)),
            "publishes no field named \"ore\"",
        ),
        (
            with_layers("", |l| l.fields = fields("warmth", 65)),
            "limit of 64",
        ),
        (with_layers("plain", |l| l.biomes = true), "layers.biomes"),
        (
            with_layers("plain", |l| l.fields = fields("height", 15)),
            "fewer `fields`",
        ),
        (
            with_layers("plain", |l| {
                (l.mesh, l.fields) = (true, fields("height", 3))
            }),
            "stride",
        ),
    ] {
        assert_fails(api.get_tile(request).await, InvalidArgument, text);
    }
    assert_eq!(server.metric("generation_seconds_count"), 0.0);
}

#[tokio::test]
async fn a_bad_stream_is_refused_before_its_first_tile() {
    let server = start().await;
    let mut api = server.api().await;
    let area = |x, radius| Some(with(|a: &mut Area| (a.x, a.radius) = (x, radius)));
    for (keys, area, text) in [
        (vec![key(0, 0), key(0, i32::MAX)], None, "keys[1]"),
        (vec![key(0, 0); 65_537], None, "limit of 65536"),
        (vec![key(0, 0)], area(0.0, 1.0), "not both"),
        (vec![], area(0.0, 1e8), "area.radius"),
        (vec![], area(0.0, f64::NAN), "area.radius"),
        (vec![], area(f64::INFINITY, 1.0), "area.x"),
    ] {
        let request = with(|r: &mut StreamTilesRequest| (r.keys, r.area) = (keys, area));
        assert_fails(api.stream_tiles(request).await, InvalidArgument, text);
    }
    assert_eq!(server.metric("streams"), 0.0);
}

#[tokio::test]
async fn bad_points_are_refused_with_the_field_in_the_details() {
    let server = start().await;
    let mut api = server.api().await;
    let zeros = |n| vec![0.0; n];
    for (request, field) in [
        (heights(zeros(2), zeros(1)), "y"),
        (heights(vec![0.0, f64::NAN], zeros(2)), "x[1]"),
        (heights(zeros(1), vec![-1.1e9]), "y[0]"),
        (heights(zeros(250_001), zeros(250_001)), "x"),
        (heights(zeros(400_000), zeros(400_000)), "x"),
        (with(|r: &mut SampleHeightsRequest| r.mode = -1), "mode"),
    ] {
        let status = assert_fails(api.sample_heights(request).await, InvalidArgument, field);
        let details = status.get_details_bad_request().unwrap();
        assert!(details.field_violations[0].field.starts_with(field));
    }
}

#[tokio::test]
async fn bad_fields_rays_and_searches_are_refused() {
    let server = start().await;
    let mut api = server.api().await;
    for (name, count, text) in [
        ("ore", 1, "\"ore\""),
        ("", 0, "name a field"),
        ("warmth", 5, "4 MiB"),
    ] {
        let request = SampleFieldsRequest {
            x: vec![0.0; 250_000],
            y: vec![0.0; 250_000],
            fields: vec![name.into(); count],
            ..Default::default()
        };
        assert_fails(api.sample_fields(request).await, InvalidArgument, text);
    }
    for (count, text) in [(1, "rays[0].direction"), (1_000_000, "rays: 1000000")] {
        let ray = Ray::default();
        let request = with(|r: &mut CastRaysRequest| r.rays = vec![ray; count]);
        assert_fails(api.cast_rays(request).await, InvalidArgument, text);
    }
    for (goal, radius, text) in [(0, 1.0, "goal"), (1, 1e8, "radius"), (1, -1.0, "radius")] {
        let request = with(|r: &mut FindPointRequest| (r.goal, r.radius) = (goal, radius));
        assert_fails(api.find_point(request).await, InvalidArgument, text);
    }
}

#[tokio::test]
async fn what_a_world_cannot_give_is_a_failed_precondition() {
    let server = start().await;
    let text = "tile_cells = 8\n[fields]\nheight = \"1 / (x - 12)\"";
    server.service.set_worlds(vec![world("isle", text)]);
    let mut api = server.api().await;
    let u16 = with_layers("", |l| l.set_height_encoding(HeightEncoding::U16));
    assert_fails(
        api.get_tile(u16).await,
        Code::FailedPrecondition,
        "height_range",
    );
    let result = api.sample_heights(heights(vec![12.0], vec![3.0])).await;
    let status = assert_fails(result, Code::FailedPrecondition, "(12, ");
    assert_eq!(
        status.get_details_error_info().unwrap().reason,
        "UNANSWERABLE"
    );

    let request = with(|r: &mut StreamTilesRequest| r.keys = vec![key(0, 0), key(1, 0), key(2, 0)]);
    let (tiles, status) = drain(api.stream_tiles(request).await.unwrap().get_mut()).await;
    assert_eq!(tiles.len(), 1);
    assert_fails(Err::<(), _>(status), Code::FailedPrecondition, "`height`");
}

#[tokio::test]
async fn broken_framing_fails_only_its_call() {
    let server = start().await;
    let mut bare = Bare::connect(server.address).await;
    let good = framed(&plain_tile(0));
    for (method, body, code) in [
        ("GetTile", vec![], Code::Unimplemented),
        ("GetTile", good[..3].into(), Code::Internal),
        ("GetTile", good[..7].into(), Code::Internal),
        ("GetTile", good.repeat(2), Code::Unimplemented),
        ("GetTile", vec![1, 0, 0, 0, 0], Code::Internal),
        ("GetTile", vec![0, 255, 255, 255, 255], InvalidArgument),
        ("GetTile", vec![0, 0, 0, 0, 1, 255], InvalidArgument),
        ("GetTiles", good.clone(), Code::Unimplemented),
        ("GetTile", good.clone(), Code::Ok),
    ] {
        let (_, status) = finish(bare.call(method, &[], body).await).await;
        assert_eq!(status.code(), code, "{status}");
    }
    let snappy = bare
        .call("GetTile", &[("grpc-encoding", "snappy")], good)
        .await;
    assert_eq!(finish(snappy).await.1.code(), Code::Unimplemented);
}
