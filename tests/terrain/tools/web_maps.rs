//! Map images lie where Web Mercator says, and TileJSON leads to them.

use axum::body::Body;
use axum::http::Request;

use super::{Image, PLANE, api, get, plane, send};

/// Metres from the middle of the EPSG:3857 map to its edge.
const EDGE: f64 = 20_037_508.342_789_244;

fn terrarium([red, green, blue]: [u8; 3]) -> f64 {
    256.0 * f64::from(red) + f64::from(green) + f64::from(blue) / 256.0 - 32768.0
}

#[tokio::test]
async fn terrarium_pixels_hold_the_height_at_their_centres_in_each_quadrant() {
    let (router, _) = api(&[("plane", PLANE)]);
    let pixel = 2.0 * EDGE / 256.0 / 65536.0;
    for (x, y) in [
        (32767, 32767),
        (32768, 32767),
        (32767, 32768),
        (32769, 32769),
    ] {
        let image = Image::decode(
            &get(
                &router,
                &format!("/v1/worlds/plane/map/terrarium/16/{x}/{y}.png"),
            )
            .await
            .body,
        );
        assert_eq!(image.size, [256, 256]);
        for (column, row) in (0..256).map(|n| (n, n * 7 % 256)) {
            let [east, south] =
                [x * 256 + column, y * 256 + row].map(|n| (n as f64 + 0.5) * pixel - EDGE);
            assert!((terrarium(image.rgb(column, row)) - plane(east, -south)).abs() < 0.002);
        }
    }
}

#[tokio::test]
async fn terrarium_saturates_and_never_wraps() {
    let (router, _) = api(&[("steep", "fields.height = 'x'")]);
    let image = Image::decode(
        &get(&router, "/v1/worlds/steep/map/terrarium/0/0/0.png")
            .await
            .body,
    );
    assert_eq!([image.rgb(0, 0), image.rgb(255, 0)], [[0; 3], [255; 3]]);
}

#[tokio::test]
async fn biomes_have_their_own_colours() {
    let (router, _) = api(&[("plane", PLANE)]);
    let image = Image::decode(
        &get(&router, "/v1/worlds/plane/map/biomes/0/0/0.png")
            .await
            .body,
    );
    assert_eq!(
        [image.rgb(127, 9), image.rgb(128, 9)],
        [[0x10, 0x20, 0x30], [0xc0, 0xd0, 0xe0]]
    );
}

#[tokio::test]
async fn relief_has_no_seam_between_tiles() {
    let (router, _) = api(&[("plane", PLANE)]);
    let tile = async |x| {
        Image::decode(
            &get(
                &router,
                &format!("/v1/worlds/plane/map/relief/17/{x}/65533.png"),
            )
            .await
            .body,
        )
    };
    let (west, east) = (tile(65536).await, tile(65537).await);
    assert_ne!(west.rgb(0, 0), east.rgb(255, 0));
    for row in 0..256 {
        assert!(
            west.rgb(255, row)
                .iter()
                .zip(east.rgb(0, row))
                .all(|(a, b)| a.abs_diff(b) <= 2)
        );
    }
}

#[tokio::test]
async fn tile_json_leads_to_immutable_images_of_the_world_that_was_asked_for() {
    let (router, _) = api(&[("île #1", PLANE)]);
    let request = Request::get("/v1/worlds/%C3%AEle%20%231/map/terrarium.json?seed=-4&lift=50")
        .header("host", "maps.example:8443")
        .header("x-forwarded-proto", "https");
    let document = send(&router, request, Body::empty()).await.json();
    assert_eq!(
        (&document["encoding"], &document["maxzoom"]),
        (&"terrarium".into(), &17.into())
    );
    let template = document["tiles"][0].as_str().unwrap();
    let path = template.strip_prefix("https://maps.example:8443").unwrap();
    let reply = get(&router, &path.replace("{z}/{x}/{y}", "24/8388608/8388607")).await;
    assert!(reply.header("cache-control").ends_with("immutable"));
    assert!((terrarium(Image::decode(&reply.body).rgb(0, 255)) - 50.0).abs() < 0.01);
}

#[tokio::test]
async fn tile_json_leads_through_the_base_url_whatever_the_host() {
    let (_, service) = api(&[("plane", PLANE)]);
    let base = "https://example.com/terrain";
    let router = terrain::http::router(service.clone(), terrain::http::Address::Base(base.into()));
    let request = Request::get("/v1/worlds/plane/map/relief.json").header("host", "10.0.0.1");
    let fingerprint = service.worlds()[0].fingerprint();
    assert_eq!(
        send(&router, request, Body::empty()).await.json()["tiles"][0],
        format!("{base}/v1/worlds/plane/at/{fingerprint}/map/relief.v1/{{z}}/{{x}}/{{y}}.png")
    );
}

/// If this fails, raise `RENDERER_VERSION` and note the new hash: caches keep the old images for ever.
#[test]
fn the_renderers_version_names_its_pixels() {
    use sha2::{Digest, Sha256};
    use terrain::export::{MapLayer, MapTile, RENDERER_VERSION};
    let (world, mut hash) = (
        terrain::world::World::builtin("hills").unwrap(),
        Sha256::new(),
    );
    for layer in MapLayer::ALL {
        let png = layer
            .png(&world, MapTile::new(14, 8192, 8192).unwrap())
            .unwrap();
        hash.update(Image::decode(&png).bytes);
    }
    let hash = u64::from_be_bytes(*hash.finalize().first_chunk().unwrap());
    assert_eq!((RENDERER_VERSION, hash), (1, 8_950_668_907_254_458_762));
}
