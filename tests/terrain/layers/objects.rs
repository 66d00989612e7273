use std::collections::HashSet;
use std::f64::consts::TAU;

use terrain::kernel::simd::InstructionSet;
use terrain::tile::{Heightmap, Object, TileError, most_objects, objects, objects_in};
use terrain::world::World;

use super::{height_at, hills, key};

fn kind(name: &str, min_distance: f64, probability: &str) -> String {
    format!(
        "[[object]]\nkind = '{name}'\nmin_distance = {min_distance:?}\nmax_lod = 1\n\
         probability = '{probability}'\n"
    )
}

fn in_tiles(world: &World, tiles: &[(i32, i32)], lod: u32) -> Vec<Object> {
    let in_tile = |&(x, y): &(i32, i32)| objects(world, key(x, y, lod), None).unwrap();
    by_id(tiles.iter().flat_map(in_tile).collect())
}

fn by_id(mut objects: Vec<Object>) -> Vec<Object> {
    objects.sort_by_key(|object| object.id);
    objects
}

/// Every candidate in a square of 256 least distances.
fn pattern() -> Vec<Object> {
    objects_in(&hills("", &kind("tree", 1.0, "1")), &[-128..128, -128..128]).unwrap()
}

#[test]
fn four_tiles_hold_the_objects_of_the_same_area_cut_another_way() {
    let kinds = kind("tree", 0.4, "height > 0") + &kind("rock", 7.0, "0.5");
    let world = |cells| hills(&format!("tile_cells = {cells}\nspacing = 0.7"), &kinds);
    let four = in_tiles(&world(60), &[(-2, 0), (-1, 0), (-2, 1), (-1, 1)], 0);
    assert!(four.len() > 1000 && four.iter().any(|object| object.kind == 1));
    assert_eq!(
        four,
        in_tiles(&world(60), &[(-1, 0)], 1),
        "one coarser tile"
    );
    let nine: Vec<_> = (0..9).map(|n| (n % 3 - 3, n / 3)).collect();
    assert_eq!(four, in_tiles(&world(40), &nine, 0), "nine smaller tiles");
    let strips =
        [-120..-119, -119..-7, -7..0].map(|x| objects_in(&world(5), &[x, 0..120]).unwrap());
    assert_eq!(four, by_id(strips.concat()), "uneven strips");
}

#[test]
fn the_least_distance_holds_across_borders_near_and_far() {
    for (far, spacing, min_distance) in [
        (0, 1.0, 1.5),
        (31_000_000, 1.0, 1.5),
        (-2_000_000_000, 0.01, 0.01),
    ] {
        let settings = format!("tile_cells = 32\nspacing = {spacing:?}");
        let world = hills(&settings, &kind("tree", min_distance, "1"));
        let all = in_tiles(
            &world,
            &[(far - 1, -1), (far, -1), (far - 1, 0), (far, 0)],
            0,
        );
        let gaps = (1..all.len()).flat_map(|a| (0..a).map(move |b| (a, b)));
        let gaps = gaps.map(|(a, b)| (all[a].x - all[b].x).hypot(all[a].y - all[b].y));
        let least = gaps.fold(f64::INFINITY, f64::min);
        assert!((1.0..1.01).contains(&(least / min_distance)), "{least}");
    }
}

#[test]
fn candidates_are_dense_and_their_ids_differ() {
    let all = pattern();
    let density = all.len() as f64 / (256.0 * 256.0);
    assert!((0.44..0.52).contains(&density), "{density}");
    let ids: HashSet<_> = all.iter().map(|object| object.id).collect();
    assert_eq!(ids.len(), all.len());
}

/// A lattice shows as a peak in the pattern's spectrum, as high as the number of points. Without
/// one, the power at each frequency is exponentially distributed about 1 or so.
#[test]
fn no_grid_shows() {
    let all = pattern();
    let power = |(fx, fy): (f64, f64)| {
        let phases = all
            .iter()
            .map(|at| (TAU * (fx * at.x + fy * at.y)).sin_cos());
        let (sin, cos) = phases.fold((0.0, 0.0), |sum, part| (sum.0 + part.0, sum.1 + part.1));
        (sin * sin + cos * cos) / all.len() as f64
    };
    // The scatter's own cells, the least distance, and their multiples.
    for period in [0.7072, 2.0 * 0.7072, 1.0, 2.0] {
        for (i, j) in [(1.0, 0.0), (0.0, 1.0), (1.0, 1.0), (1.0, -1.0), (2.0, 0.0)] {
            let power = power((i / period, j / period));
            assert!(power < 40.0, "{power} at ({i}, {j}) / {period}");
        }
    }
}

#[test]
fn probability_only_thins_the_candidates() {
    let area = [-128..128, -128..128];
    let thinned = objects_in(&hills("", &kind("tree", 1.0, "0.3 * (x > 0)")), &area).unwrap();
    let all: HashSet<_> = pattern().iter().map(|object| object.id).collect();
    assert!(
        thinned
            .iter()
            .all(|object| object.x > 0.0 && all.contains(&object.id))
    );
    assert!((thinned.len() as f64 / all.len() as f64 - 0.15).abs() < 0.01);
}

#[test]
fn objects_stand_on_the_finest_surface() {
    for surface in ["main_diagonal", "anti_diagonal", "bilinear"] {
        let settings = format!("tile_cells = 16\nspacing = 2.0\nsurface = '{surface}'");
        let world = hills(&settings, &kind("tree", 3.0, "1"));
        for key in [key(-1, 0, 0), key(0, -1, 1)] {
            let map = Heightmap::generate(&world, key).unwrap();
            let found = objects(&world, key, Some(&map)).unwrap();
            assert!(found.len() > 30);
            assert_eq!(found, objects(&world, key, None).unwrap());
            for Object { x, y, z, .. } in found {
                let (west, south) = ((x / 2.0).floor() * 2.0, (y / 2.0).floor() * 2.0);
                let corners = [(0.0, 0.0), (2.0, 0.0), (0.0, 2.0), (2.0, 2.0)]
                    .map(|(dx, dy)| height_at(&world, west + dx, south + dy));
                let (u, v) = ((x - west) / 2.0, (y - south) / 2.0);
                assert_eq!(z, world.layout().surface.height(corners, u, v) as f32);
            }
        }
    }
}

#[test]
fn rotation_and_scale_vary_and_amount_follows_its_expression() {
    let world = hills(
        "",
        &(kind("ore", 4.0, "0.5") + "scale = [0.5, 3]\namount = 'x + 2 * y'"),
    );
    let all = objects(&world, key(0, 0, 0), None).unwrap();
    assert!(
        all.iter()
            .all(|at| (f64::from(at.amount) - at.x - 2.0 * at.y).abs() < 1e-3)
    );
    let spans = |value: fn(&Object) -> f32, low: f32, high: f32| {
        let shares = all
            .iter()
            .map(|object| (value(object) - low) / (high - low));
        let tenths: HashSet<_> = shares.map(|share| (share * 10.0).floor() as i32).collect();
        tenths == (0..10).collect()
    };
    assert!(spans(|object| object.rotation, 0.0, TAU as f32));
    assert!(spans(|object| object.scale, 0.5, 3.0));
}

#[test]
fn the_seed_moves_objects_and_another_kind_does_not() {
    let tree = kind("tree", 9.0, "1");
    let places = |settings: &str, kinds: &str, kind: u32| -> Vec<_> {
        let all = in_tiles(&hills(settings, kinds), &[(0, 0)], 0).into_iter();
        all.filter(|at| at.kind == kind)
            .map(|at| (at.id, at.x, at.y))
            .collect()
    };
    let (alone, both) = (places("", &tree, 0), kind("rock", 9.0, "1") + &tree);
    assert_eq!(alone, places("", &both, 1));
    for others in [places("", &both, 0), places("seed = 2", &tree, 0)] {
        assert!(others.iter().all(|other| {
            alone
                .iter()
                .all(|tree| tree.0 != other.0 && (tree.1, tree.2) != (other.1, other.2))
        }));
    }
}

#[test]
fn every_instruction_set_gives_the_same_objects() {
    let world = hills("tile_cells = 100", &kind("tree", 1.0, "0.5"));
    let expected = in_tiles(&world, &[(0, 0)], 0);
    for set in InstructionSet::available() {
        assert_eq!(
            set.scope(|| in_tiles(&world, &[(0, 0)], 0)),
            expected,
            "{set}"
        );
    }
}

#[test]
fn tiles_past_max_lod_carry_none() {
    let world = hills("", &kind("tree", 1.0, "1"));
    assert_eq!(most_objects(&world, key(0, 0, 2)).unwrap(), 0);
    assert_eq!(objects(&world, key(0, 0, 2), None).unwrap(), []);
}

#[test]
fn no_tile_holds_more_than_it_was_sized_for() {
    for min_distance in [0.3, 1.0, 3.0, 8.0, 50.0] {
        let world = hills("tile_cells = 8", &kind("tree", min_distance, "1"));
        for key in (0..200).map(|x| key(x, 0, 0)) {
            assert!(
                objects(&world, key, None).unwrap().len() <= most_objects(&world, key).unwrap()
            );
        }
    }
}

#[test]
fn too_many_objects_are_refused_before_the_work() {
    let world = hills("", &kind("grain", 0.01, "1"));
    let error = objects(&world, key(0, 0, 1), None).unwrap_err();
    assert!(matches!(error, TileError::TooManyObjects { .. }));
    assert!(error.to_string().contains("min_distance"));
}
