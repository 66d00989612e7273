//! The HTTP API's worlds and tiles, and how they may be cached.

use axum::Router;
use axum::body::Body;
use axum::http::Request;
use prost::Message;
use terrain::proto;
use terrain::tile::packed;
use terrain::world::World;

use super::{PLANE, Reply, api, assert_mentions, get, numbers, plane, send};

const TILE: &str = "/v1/worlds/plane/tiles/1/-2/3";
const ROUTES: [&str; 7] = [
    "/v1/worlds/plane",
    "/v1/worlds/plane/tiles/0/0/0.f32",
    "/v1/worlds/plane/tiles/0/0/0.r16",
    "/v1/worlds/plane/tiles/0/0/1.r16",
    "/v1/worlds/plane/tiles/0/0/0.glb",
    "/v1/worlds/plane/map/biomes/3/2/1.png",
    "http://localhost/v1/worlds/plane/map/relief.json",
];

async fn get_with(router: &Router, url: &str, name: &str, value: &str) -> Reply {
    send(router, Request::get(url).header(name, value), Body::empty()).await
}

#[tokio::test]
async fn worlds_are_described_without_their_secrets() {
    let (router, _) = api(&[("plane", PLANE), ("wild", "fields.height = '1 / x'")]);
    let list = get(&router, "/v1/worlds").await.json();
    let world = get(&router, "/v1/worlds/plane").await.json();
    assert_eq!(list["worlds"][0], world);
    assert_eq!(
        (&world["tile_cells"], &world["biomes"][1]["color"]),
        (&16.into(), &"#c0d0e0".into())
    );
    assert!(list["worlds"][1]["max_height"].is_null());
    for secret in ["987654321", "secret_ore", "perlin"] {
        assert!(!list.to_string().contains(secret));
    }
    for path in ["/", "/main.js", "/api/world"] {
        assert_eq!(
            get(&router, path).await.status,
            404,
            "the preview is not served"
        );
    }
}

#[tokio::test]
async fn each_format_of_a_tile_has_its_heights_and_says_where_it_lies() {
    let (router, _) = api(&[("plane", PLANE)]);
    let heights: Vec<_> = (0..289)
        .map(|n| plane(f64::from(n % 17 * 2 - 64), f64::from(n / 17 * 2 + 96)) as f32)
        .collect();
    let file = async |extension| get(&router, &format!("{TILE}.{extension}")).await;
    assert_eq!(numbers::<f32>(&file("f32").await.body), heights);
    assert_eq!(
        packed::decode(&file("packed").await.body).unwrap().heights,
        heights
    );
    assert_eq!(
        numbers::<f32>(&proto::Tile::decode(file("pb").await.body).unwrap().heights),
        heights
    );
    assert!(file("glb").await.body.starts_with(b"glTF"));

    let r16 = file("r16").await;
    assert_eq!(
        numbers::<u16>(&r16.body)[0],
        16908,
        "(32 + 1000) / 4000 * 65535"
    );
    let headers = ["size", "origin", "spacing", "height-range"]
        .map(|name| r16.header(&format!("terrain-{name}")));
    assert_eq!(headers, ["17", "-64,96", "2", "-1000,3000"]);
}

#[tokio::test]
async fn a_pb_tile_takes_its_layers_from_the_query() {
    let (router, _) = api(&[("plane", PLANE)]);
    let url =
        format!("{TILE}.pb?height_encoding=u16&normals&biomes=true&mesh=1&stride=8&fields=east");
    let tile = proto::Tile::decode(get(&router, &url).await.body).unwrap();
    let lengths = [
        &tile.heights,
        &tile.normals,
        &tile.biomes,
        &tile.fields["east"],
    ]
    .map(|bytes| bytes.len());
    assert_eq!(
        (lengths, tile.mesh.unwrap().vertex_count),
        ([2 * 289, 2 * 289, 289, 4 * 289], 9)
    );
}

#[tokio::test]
async fn a_seed_and_params_choose_another_world() {
    let (router, _) = api(&[("plane", PLANE)]);
    let tile = async |query| get(&router, &format!("{TILE}.f32?{query}")).await;
    for query in ["lift=5", "params.lift=5e0"] {
        assert_eq!(numbers::<f32>(&tile(query).await.body)[0], 37.0);
    }
    let [plain, seeded] = [tile("").await, tile("seed=-9").await];
    assert_ne!(
        plain.header("terrain-fingerprint"),
        seeded.header("terrain-fingerprint")
    );
    assert_ne!(plain.header("etag"), seeded.header("etag"));
}

#[tokio::test]
async fn every_reply_has_its_own_strong_etag_until_the_world_changes() {
    let (router, service) = api(&[("plane", PLANE)]);
    let mut tags = Vec::new();
    for url in ROUTES {
        let tag = get(&router, url).await.header("etag").to_owned();
        assert!(tag.starts_with('"') && !tags.contains(&tag), "{url}");
        for held in [tag.clone(), format!("\"other\", W/{tag}"), "*".into()] {
            let reply = get_with(&router, url, "if-none-match", &held).await;
            assert_eq!(
                (reply.status, reply.body.len(), reply.header("etag")),
                (304, 0, &*tag)
            );
        }
        tags.push(tag);
    }
    service.set_worlds(vec![
        World::parse("plane", &PLANE.replace("x / 4", "x / 8")).unwrap(),
    ]);
    for (url, tag) in ROUTES.iter().zip(&tags) {
        assert_eq!(
            get_with(&router, url, "if-none-match", tag).await.status,
            200
        );
    }
}

#[tokio::test]
async fn only_a_pinned_url_is_immutable_and_no_reply_is_public() {
    let (router, service) = api(&[("plane", PLANE)]);
    let fingerprint = service.worlds()[0].fingerprint();
    for url in ROUTES {
        // An image is pinned only with the renderer's version too, and TileJSON never.
        let versioned = url
            .replace("relief/", "relief.v1/")
            .replace("terrarium/", "terrarium.v1/")
            .replace("biomes/", "biomes.v1/");
        let in_query = format!("{versioned}?fingerprint={fingerprint}");
        let in_path = versioned.replace("/plane", &format!("/plane/at/{fingerprint}"));
        let is_tile_json = url.contains("/map/") && url.ends_with(".json");
        let pinned = if is_tile_json {
            "no-cache"
        } else {
            "max-age=31536000, immutable"
        };
        for (url, life) in [(url, "no-cache"), (&in_query, pinned), (&in_path, pinned)] {
            assert_eq!(
                get(&router, url).await.header("cache-control"),
                life,
                "{url}"
            );
            let authorised = get_with(&router, url, "authorization", "Bearer abc").await;
            assert_eq!(
                authorised.header("cache-control"),
                format!("private, {life}")
            );
        }
        assert_eq!(
            get(&router, &in_path).await.body,
            get(&router, url).await.body
        );
        assert_eq!(get(&router, &format!("{in_path}?seed=9")).await.status, 412);
    }
    for layer in ["relief", "relief.v0"] {
        let url = format!("/v1/worlds/plane/at/{fingerprint}/map/{layer}/0/0/0.png");
        assert_eq!(get(&router, &url).await.header("cache-control"), "no-cache");
    }
}

#[tokio::test]
async fn a_bad_request_gets_the_fitting_status_and_names_its_fault() {
    let (router, _) = api(&[
        ("plane", PLANE),
        ("wild", "tile_cells = 512\nfields.height = '1 / x'"),
    ]);
    for (path, status, fault) in [
        ("nope", 404, "world.name"),
        ("%ff", 400, "path"),
        ("plane/tiles/0/0", 404, "no such route"),
        ("plane/tiles/0/0/0.tif", 404, "format"),
        ("plane/tiles/21/0/0.f32", 400, "limit of 20"),
        ("plane/tiles/0/1.5/0.f32", 400, "x: "),
        ("plane/tiles/0/0/2000000000.glb", 400, "key"),
        ("plane/tiles/0/0/0.f32?seed=abc", 400, "seed"),
        ("plane/tiles/0/0/0.f32?seed=1&seed=2", 400, "twice"),
        ("plane/tiles/0/0/0.f32?lift=NaN", 400, "lift"),
        ("plane/tiles/0/0/0.f32?lift=101", 400, "lift"),
        ("plane/tiles/0/0/0.f32?lift=1&params.lift=2", 400, "twice"),
        ("plane/tiles/0/0/0.f32?stride=2", 400, "params.stride"),
        ("plane/tiles/0/0/0.glb?stride=3", 400, "does not divide"),
        (
            &format!("plane/tiles/0/0/0.pb?fields={}", "east,".repeat(65)),
            400,
            "limit of 64",
        ),
        ("plane/tiles/0/0/0.f32?sead=1", 400, "sead"),
        ("plane/tiles/0/0/0.f32?fingerprint=00", 412, "fingerprint"),
        (
            "plane/tiles/0/0/0.pb?fields=secret_ore",
            400,
            "publishes no field",
        ),
        ("plane/tiles/0/0/0.pb?mesh=perhaps", 400, "mesh"),
        ("plane/map/secret_ore/0/0/0.png", 404, "layer"),
        ("plane/map/relief/2/4/0.png", 400, "x: "),
        ("plane/map/relief/25/0/0.png", 400, "limit of 24"),
        ("plane/map/relief/0/0/0.jpg", 404, ".png"),
        ("wild/map/biomes/0/0/0.png", 404, "no biomes"),
        ("wild/tiles/0/0/0.f32", 422, "not a finite number"),
        ("wild/tiles/0/1/0.r16", 422, "height_range"),
        ("wild/tiles/0/1/0.glb", 400, "4 MiB"),
    ] {
        let reply = get(&router, &format!("/v1/worlds/{path}")).await;
        assert_eq!(
            (reply.status, reply.header("cache-control")),
            (status, "no-store"),
            "{path}"
        );
        assert_mentions(reply.json()["error"].as_str().unwrap(), fault);
    }
}

#[tokio::test]
async fn a_mesh_with_a_stride_has_the_heights_of_every_so_many_samples() {
    let (router, _) = api(&[("plane", PLANE)]);
    let positions = async |query: &str, count: usize| {
        let file = get(&router, &format!("{TILE}.glb{query}")).await.body;
        let start = 28 + numbers::<u32>(&file[12..16])[0] as usize;
        numbers::<[f32; 3]>(&file[start..][..12 * count])
    };
    let all = positions("", 17 * 17).await;
    let expected: Vec<_> = (0..25).map(|n| all[n / 5 * 4 * 17 + n % 5 * 4]).collect();
    assert_eq!(positions("?stride=4", 25).await, expected);
}

#[tokio::test]
async fn another_method_is_refused_in_json() {
    let (router, _) = api(&[("plane", PLANE)]);
    let reply = send(&router, Request::post("/v1/worlds"), Body::empty()).await;
    assert_eq!(
        (reply.status, &reply.json()["field"]),
        (405, &"method".into())
    );
}
