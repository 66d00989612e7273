//! Tiles arrive as the library makes them.

use terrain::proto::{self, GetTileRequest, HeightEncoding, Layers, MeshOptions};
use terrain::tile::{self as library, Fields, Heightmap, Mesh, packed};
use terrain::world::Overrides;
use tonic::Code;

use super::harness::*;

const KEY: proto::TileKey = proto::TileKey {
    x: -3,
    y: 2,
    lod: 0,
};

fn request(layers: Layers) -> GetTileRequest {
    GetTileRequest {
        world: None,
        key: Some(KEY),
        layers: Some(layers),
    }
}

fn everything() -> Layers {
    Layers {
        normals: true,
        biomes: true,
        objects: true,
        mesh: true,
        fields: vec!["warmth".into(), "moisture".into()],
        ..Layers::default()
    }
}

#[tokio::test]
async fn an_empty_request_gets_the_default_worlds_first_tile_as_f32() {
    let server = start().await;
    let found = tile(&mut server.api().await, GetTileRequest::default()).await;
    let world = world("isle", ISLE);
    let expected = Heightmap::generate(&world, key(0, 0).into()).unwrap();
    assert_eq!(found.heights, expected.bytes());
    assert_eq!(found.height_encoding(), HeightEncoding::F32);
    assert_eq!(found.fingerprint, world.fingerprint().to_string());
    assert_eq!(found.min_height, expected.min());
    assert_eq!(found.max_height, expected.max());
    assert!(found.normals.is_empty() && found.mesh.is_none() && found.objects.is_empty());
}

#[tokio::test]
async fn a_coarse_tile_says_where_its_samples_lie() {
    let server = start().await;
    let request = GetTileRequest {
        key: Some(proto::TileKey { lod: 3, ..KEY }),
        ..Default::default()
    };
    let found = tile(&mut server.api().await, request).await;
    assert_eq!((found.origin_x, found.origin_y), (-1536.0, 1024.0));
    assert_eq!((found.spacing, found.size), (8.0, 65));
}

#[tokio::test]
async fn every_layer_is_the_librarys_whether_cached_or_not() {
    let server = start().await;
    let mut api = server.api().await;
    let found = tile(&mut api, request(everything())).await;
    assert_eq!(found, tile(&mut api, request(everything())).await);
    assert_eq!(server.metric("cache_hits"), 1.0);

    let world = world("isle", ISLE);
    let map = Heightmap::generate(&world, KEY.into()).unwrap();
    assert_eq!(found.heights, map.bytes());
    assert_eq!(
        found.normals,
        library::normals(&world, &map).unwrap().bytes()
    );
    assert_eq!(found.biomes, library::biomes(&world, KEY.into()).unwrap());
    for name in ["warmth", "moisture"] {
        let alone = Fields::generate(&world, map.grid(), &[name], false).unwrap();
        assert_eq!(found.fields[name], alone.values[0].bytes());
    }
    let objects = library::objects(&world, KEY.into(), None).unwrap();
    assert!(objects.len() > 20);
    assert!((found.objects.into_iter()).eq(objects.iter().map(Into::into)));
    let (mesh, expected) = (
        found.mesh.unwrap(),
        Mesh::generate(&world, &map, Default::default()).unwrap(),
    );
    assert_eq!(mesh.vertex_count, 65 * 65);
    assert_eq!(mesh.positions, expected.positions.bytes());
    assert_eq!(mesh.normals, expected.normals.bytes());
    assert_eq!(mesh.uvs, expected.uvs.bytes());
    assert_eq!(mesh.indices, expected.indices.bytes());
}

#[tokio::test]
async fn layers_that_were_cached_apart_come_together_unchanged() {
    let (warm, cold) = (start().await, start().await);
    let mut api = warm.api().await;
    let moisture = Layers {
        height_encoding: HeightEncoding::None.into(),
        fields: vec!["moisture".into()],
        ..Layers::default()
    };
    assert!(tile(&mut api, request(moisture)).await.heights.is_empty());
    assert!(warm.metric("cache_bytes") < 1.5 * 4.0 * 65.0 * 65.0);
    let expected = tile(&mut cold.api().await, request(everything())).await;
    assert_eq!(tile(&mut api, request(everything())).await, expected);
}

#[tokio::test]
async fn u16_and_packed_heights_decode_to_the_f32_ones() {
    let server = start().await;
    let mut api = server.api().await;
    let described = api.get_world(proto::GetWorldRequest::default()).await;
    let described = described.unwrap().into_inner().world.unwrap();
    let map = Heightmap::generate(&world("isle", ISLE), KEY.into()).unwrap();
    let mut get = async |encoding: HeightEncoding| {
        let layers = Layers {
            height_encoding: encoding.into(),
            ..Layers::default()
        };
        tile(&mut api, request(layers)).await.heights
    };
    let assert_within = |heights: Vec<f32>, step: f32| {
        assert_eq!(heights.len(), map.heights().len());
        let close = |(a, b): (&f32, &f32)| (a - b).abs() <= 0.51 * step;
        assert!(heights.iter().zip(map.heights()).all(close));
    };
    let step = (described.max_height - described.min_height) / 65535.0;
    let decode = |&code| described.min_height + f32::from(u16::from_le_bytes(code)) * step;
    let codes = get(HeightEncoding::U16).await;
    assert_within(codes.as_chunks().0.iter().map(decode).collect(), step);
    let unpacked = packed::decode(&get(HeightEncoding::Packed).await).unwrap();
    assert_within(unpacked.heights, described.height_step as f32);
}

#[tokio::test]
async fn a_mesh_can_leave_out_what_every_tile_shares() {
    let server = start().await;
    let layers = Layers {
        mesh: true,
        mesh_options: Some(MeshOptions {
            stride: 8,
            skirts: true,
            omit_indices: true,
            omit_uvs: false,
        }),
        ..Layers::default()
    };
    let found = tile(&mut server.api().await, request(layers)).await;
    let mesh = found.mesh.unwrap();
    assert_eq!(mesh.vertex_count, 9 * 9 + 4 * 8);
    assert_eq!(mesh.uvs.len(), 4 * mesh.vertex_count as usize);
    assert!(mesh.indices.is_empty());
}

#[tokio::test]
async fn a_default_tiles_mesh_and_other_layers_fit_a_default_clients_limit() {
    let server = start().await;
    let large = ISLE.replace("tile_cells = 64", "tile_cells = 256");
    server.service.set_worlds(vec![world("isle", &large)]);
    let layers = Layers {
        fields: Vec::new(),
        ..everything()
    };
    let found = tile(&mut server.api().await, request(layers)).await;
    assert_eq!(found.mesh.unwrap().indices.len(), 256 * 256 * 6 * 4);
}

#[tokio::test]
async fn a_seed_and_params_are_compiled_once_and_named_by_the_fingerprint() {
    let server = start().await;
    let mut api = server.api().await;
    let overrides = Overrides {
        seed: Some(-5),
        params: [("relief".into(), 10.0)].into(),
    };
    let expected = world("isle", ISLE).with(&overrides).unwrap();
    let mut request = request(Layers::default());
    request.world = Some(proto::WorldRef {
        name: "isle".into(),
        seed: overrides.seed,
        params: overrides.params,
        fingerprint: expected.fingerprint().to_string(),
    });
    let map = Heightmap::generate(&expected, KEY.into()).unwrap();
    for _ in 0..3 {
        assert_eq!(tile(&mut api, request.clone()).await.heights, map.bytes());
    }
    assert_eq!(server.metric("world_compiles"), 1.0);
    request.world.as_mut().unwrap().seed = Some(-6);
    let result = api.get_tile(request).await;
    let status = assert_fails(result, Code::FailedPrecondition, "world.fingerprint");
    let info = tonic_types::StatusExt::get_details_error_info(&status).unwrap();
    assert_eq!(info.reason, "STALE_FINGERPRINT");
}

#[tokio::test]
async fn a_stream_sends_keys_in_order_and_an_area_nearest_first() {
    let server = start().await;
    let mut api = server.api().await;
    let cached = tile(&mut api, request(Layers::default())).await;
    let mut stream = async |keys, area| {
        let request = proto::StreamTilesRequest {
            keys,
            area,
            ..Default::default()
        };
        let (replies, status) = drain(api.stream_tiles(request).await.unwrap().get_mut()).await;
        assert_eq!(status.code(), Code::Ok);
        Vec::from_iter(replies.into_iter().map(|reply| reply.tile.unwrap()))
    };
    let mixed = |n: i32| proto::TileKey {
        x: -(n % 7),
        y: n % 5,
        lod: u32::from(n % 11 == 0),
    };
    let keys: Vec<_> = (0..100).map(mixed).collect();
    let tiles = stream(keys.clone(), None).await;
    assert!(tiles.iter().map(|tile| tile.key.unwrap()).eq(keys));
    assert_eq!(tiles[17], cached);

    let (x, y, radius, lod) = (70.0, -10.0, 200.0, 0);
    let tiles = stream(Vec::new(), Some(proto::Area { x, y, radius, lod })).await;
    let gap = |at: f64, low: f64| (low - at).max(at - low - 64.0).max(0.0);
    let distance = |tile: &proto::Tile| gap(x, tile.origin_x).hypot(gap(y, tile.origin_y));
    assert!(tiles.len() > 30 && tiles.iter().map(distance).is_sorted());
}
