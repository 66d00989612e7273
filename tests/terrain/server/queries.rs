//! Questions about the ground get the library's answers, cached or not, small or large.

use terrain::proto::{self, SampleFieldsRequest, SampleHeightsRequest};
use terrain::query::{Goal, Ground, HeightMode, Ray, Search};

use super::harness::*;

fn points(count: usize, side: f64) -> (Vec<f64>, Vec<f64>) {
    let mut random = fastrand::Rng::with_seed(1);
    ((0..count).map(|_| (side * random.f64(), side * random.f64()))).unzip()
}

#[tokio::test]
async fn surface_heights_have_the_same_bits_cold_and_warm() {
    let server = start().await;
    let mut api = server.api().await;
    let (x, y) = points(300, 64.0);
    let request = SampleHeightsRequest {
        x,
        y,
        normals: true,
        ..Default::default()
    };
    let cold = api.sample_heights(request.clone()).await.unwrap();
    let packed = proto::Layers {
        height_encoding: proto::HeightEncoding::Packed.into(),
        ..Default::default()
    };
    let warm_up = proto::GetTileRequest {
        layers: Some(packed),
        ..Default::default()
    };
    tile(&mut api, warm_up).await;
    let warm = api.sample_heights(request).await.unwrap();
    let (cold, warm) = (cold.into_inner(), warm.into_inner());
    assert_eq!((cold.cached_count, warm.cached_count), (0, 300));
    assert_eq!((cold.heights.len(), cold.normals.len()), (300, 900));
    assert_eq!((cold.heights, cold.normals), (warm.heights, warm.normals));
}

#[tokio::test]
async fn from_no_points_to_the_most_get_the_librarys_heights_in_both_modes() {
    let server = start().await;
    let mut api = server.api().await;
    let world = world("isle", ISLE);
    for (count, asked, mode) in [
        (0, proto::HeightMode::Surface, HeightMode::Surface),
        (1, proto::HeightMode::Unspecified, HeightMode::Surface),
        (5000, proto::HeightMode::Exact, HeightMode::Exact),
        (250_000, proto::HeightMode::Surface, HeightMode::Surface),
    ] {
        let (x, y) = points(count, 1e6);
        let expected = Ground::new(&world).heights(&x, &y, mode, true).unwrap();
        let request = SampleHeightsRequest {
            world: None,
            x,
            y,
            mode: asked.into(),
            normals: true,
        };
        let found = api.sample_heights(request).await.unwrap().into_inner();
        assert!(found.heights == expected.heights, "{count} heights");
        assert!(found.normals == expected.normals.as_flattened());
        assert_eq!(found.fingerprint, world.fingerprint().to_string());
    }
}

#[tokio::test]
async fn fields_come_in_the_order_asked_for_with_the_biomes() {
    let server = start().await;
    let (x, y) = points(9000, 1000.0);
    let request = SampleFieldsRequest {
        world: None,
        x: x.clone(),
        y,
        fields: vec!["warmth".into(), "height".into()],
        biomes: true,
    };
    let found = server.api().await.sample_fields(request).await.unwrap();
    let proto::SampleFieldsResponse { fields, biomes, .. } = found.into_inner();
    assert_eq!([&fields[0].name, &fields[1].name], ["warmth", "height"]);
    for (n, x) in x.into_iter().enumerate() {
        assert!((f64::from(fields[0].values[n]) - x / 100.0).abs() < 1e-5);
        assert_eq!(biomes[n], u32::from(fields[1].values[n] > 0.0));
    }
}

#[tokio::test]
async fn rays_hit_where_the_library_says() {
    let server = start().await;
    let ray = |n: i32| Ray {
        origin: [f64::from(n), 3.0, 70.0],
        direction: [1.0, 0.5, if n % 3 == 0 { 1.0 } else { -0.3 }],
        max_distance: 2000.0,
    };
    let rays: Vec<_> = (0..30).map(ray).collect();
    let message = |ray: &Ray| proto::Ray {
        origin: Some(ray.origin.into()),
        direction: Some(ray.direction.into()),
        max_distance: ray.max_distance,
    };
    let request = proto::CastRaysRequest {
        world: None,
        rays: rays.iter().map(message).collect(),
    };
    let found = server.api().await.cast_rays(request).await.unwrap();
    let found = found.into_inner().results;
    assert_eq!(found.iter().filter(|result| result.hit).count(), 20);
    let expected = Ground::new(&world("isle", ISLE)).cast_rays(&rays).unwrap();
    for (found, hit) in found.into_iter().zip(expected) {
        assert_eq!(found.position, hit.map(|hit| hit.position.into()));
        assert_eq!(found.normal, hit.map(|hit| hit.normal.into()));
        assert_eq!(found.distance, hit.map_or(0.0, |hit| hit.distance));
    }
}

#[tokio::test]
async fn a_search_applies_its_goal_and_filters() {
    let server = start().await;
    let mut api = server.api().await;
    let mut request = proto::FindPointRequest {
        x: 40.0,
        y: -70.0,
        radius: 300.0,
        goal: proto::Goal::Highest.into(),
        biomes: vec!["sea".into()],
        max_slope: Some(0.3),
        ..Default::default()
    };
    let search = Search {
        x: 40.0,
        y: -70.0,
        radius: 300.0,
        goal: Goal::Highest,
        biomes: vec!["sea".into()],
        max_slope: Some(0.3),
        ..Search::default()
    };
    let expected = Ground::new(&world("isle", ISLE)).find(&search).unwrap();
    let found = api.find_point(request.clone()).await.unwrap().into_inner();
    assert!(found.found && found.position.unwrap().z <= 0.0);
    assert_eq!(found.position, Some(expected.unwrap().position.into()));

    request.min_height = Some(1.0);
    let found = api.find_point(request).await.unwrap().into_inner();
    assert!(!found.found && found.position.is_none());
}
