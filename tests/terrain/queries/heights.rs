//! Heights and normals at points.

use std::time::Duration;

use terrain::query::{Ground, HeightMode, MAX_POINTS, QueryError};

use super::{ROUGH, SURFACES, between, chequered, refused, tiles, world};

fn scatter(count: usize, centre: f64, reach: f64) -> [Vec<f64>; 2] {
    let mut random = fastrand::Rng::with_seed(2);
    [(); 2]
        .map(|()| Vec::from_iter((0..count).map(|_| centre + between(&mut random, -reach, reach))))
}

#[test]
fn the_surface_has_the_same_bits_whatever_is_cached_and_however_it_is_batched() {
    let layouts = [(1, 1.0, 0.0), (6, 0.3, -1e7), (64, 1.0, 999_999_900.0)];
    for (surface, (cells, spacing, centre)) in SURFACES.into_iter().zip(layouts) {
        let settings = format!("surface = '{surface}'\ntile_cells = {cells}\nspacing = {spacing}");
        let world = world(&settings, ROUGH);
        let [x, y] = scatter(5000, centre, 40.0);
        let ask = |ground: Ground| ground.heights(&x, &y, HeightMode::Surface, true).unwrap();
        let cold = ask(Ground::new(&world));
        let some = ask(Ground::new(&world).with_tiles(&tiles(&world, chequered)));
        let all = ask(Ground::new(&world).with_tiles(&tiles(&world, |_| true)));

        assert_eq!((cold.cached_count, all.cached_count), (0, 5000));
        assert!((1000..4000).contains(&some.cached_count));
        for warm in [some, all] {
            assert_eq!(
                (&warm.heights, &warm.normals),
                (&cold.heights, &cold.normals)
            );
        }
        for n in (0..5000).step_by(50) {
            assert_eq!(Ground::new(&world).height(x[n], y[n]), Ok(cold.heights[n]));
        }
    }
}

#[test]
fn the_middle_of_a_cell_follows_the_worlds_surface() {
    for (surface, middle) in SURFACES.into_iter().zip([0.5, 0.0, 0.25]) {
        let world = world(&format!("surface = '{surface}'"), "x * y");
        assert_eq!(Ground::new(&world).height(0.5, 0.5), Ok(middle));
    }
}

#[test]
fn exact_heights_are_the_function_itself() {
    let world = world("", "x * x");
    let ask = |mode| {
        Ground::new(&world)
            .heights(&[0.5], &[0.0], mode, true)
            .unwrap()
    };
    let (exact, surface) = (ask(HeightMode::Exact), ask(HeightMode::Surface));
    assert_eq!((exact.heights[0], surface.heights[0]), (0.25, 0.5));
    assert_eq!(exact.normals, surface.normals);
}

#[test]
fn a_plane_has_its_own_normal_and_no_step_at_the_axes() {
    let world = world("spacing = 0.25", "7 + 2 * x - 2 * y");
    let (x, y) = ([-1e-30, 0.0, -3.1], [0.0, -1e-30, 8.3]);
    let found = Ground::new(&world)
        .heights(&x, &y, HeightMode::Surface, true)
        .unwrap();
    assert_eq!(found.heights, [7.0, 7.0, -15.8]);
    assert_eq!(found.normals, [[-2.0 / 3.0, 2.0 / 3.0, 1.0 / 3.0]; 3]);
}

#[test]
fn a_bad_sample_elsewhere_in_the_tile_fails_only_the_points_beside_it() {
    let world = world("tile_cells = 32", "sqrt(20 - x)");
    let ground = Ground::new(&world);
    let [x, y] = scatter(5000, 8.0, 8.0);
    assert!(ground.heights(&x, &y, HeightMode::Surface, false).is_ok());
    assert!(matches!(
        ground.height(20.5, 0.0),
        Err(QueryError::NotFinite(_))
    ));
}

#[test]
fn a_large_query_stops_when_cancelled_or_over_budget() {
    let world = world("", ROUGH);
    let [x, y] = scatter(MAX_POINTS, 0.0, 1e6);
    let cancelled = Ground::new(&world).with_cancel(&|| true);
    let hurried = Ground::new(&world).with_budget(Duration::from_micros(20));
    for mode in [HeightMode::Surface, HeightMode::Exact] {
        let failure = |ground: Ground| ground.heights(&x, &y, mode, false).err();
        assert_eq!(failure(cancelled), Some(QueryError::Cancelled));
        assert_eq!(failure(hurried), Some(QueryError::OverBudget));
    }
    assert!(hurried.height(0.0, 0.0).is_ok());
}

#[test]
fn bad_points_are_refused_by_name() {
    let world = world("", "0");
    let ask = |x, y| Ground::new(&world).heights(x, y, HeightMode::Surface, false);
    let many = vec![0.0; MAX_POINTS + 1];
    assert_eq!(refused(ask(&[0.0, f64::NAN], &[0.0, 0.0])), "x[1]");
    assert_eq!(refused(ask(&[0.0], &[-1.1e9])), "y[0]");
    assert_eq!(refused(ask(&[0.0], &[])), "y");
    assert_eq!(refused(ask(&many, &many)), "x");
    assert!(ask(&[], &[]).unwrap().heights.is_empty());
}

#[test]
fn a_heightmap_of_another_tile_is_ignored() {
    let world = world("", "x + 2 * y");
    let key = terrain::grid::TileKey { x: 3, y: 1, lod: 0 };
    let other = std::sync::Arc::new(terrain::tile::Heightmap::generate(&world, key).unwrap());
    let lookup = |_| Some(other.clone());
    assert_eq!(
        Ground::new(&world)
            .with_tiles(&lookup)
            .height(1.0, 2.0)
            .unwrap(),
        5.0
    );
}

#[test]
fn a_small_budget_refuses_far_points_that_share_no_spots() {
    let world = world("", "spots(x, y, 1024, 64, 1, 1000, 1024)");
    let ground = Ground::new(&world).with_budget(std::time::Duration::from_millis(1));
    let heights = |apart: f64| {
        let x: Vec<_> = (0..500).map(|n| apart * f64::from(n)).collect();
        ground
            .heights(&x, &[0.0; 500], HeightMode::Exact, false)
            .map(drop)
    };
    assert_eq!(
        [heights(0.1), heights(1e4)],
        [Ok(()), Err(terrain::query::QueryError::OverBudget)]
    );
}
