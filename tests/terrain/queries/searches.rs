//! Searches, against brute force.

use terrain::query::{Goal, Ground, HeightMode, QueryError, Search};
use terrain::world::{Output, World};

use super::{ROUGH, SURFACES, between, chequered, refused, tiles, world};

const BIOMES: &str = r##"
biome = [
  { name = "plain", color = "#00ff00", weight = "0.25" },
  { name = "desert", color = "#ffff00", weight = "perlin(x, y, wavelength = 90, seed = 5)" },
]"##;

/// Tries every sample, using only point queries.
fn brute_force(world: &World, search: &Search) -> Option<[f64; 3]> {
    let step = world.layout().spacing * f64::from(1 << search.lod);
    let line =
        |centre: f64| (-95..=95).map(move |n| ((centre / step).round() + f64::from(n)) * step);
    let away = |x: f64, y: f64| (x - search.x).powi(2) + (y - search.y).powi(2);
    let square = line(search.y).flat_map(|y| line(search.x).map(move |x| (x, y)));
    let (x, y): (Vec<_>, Vec<_>) = square
        .filter(|&(x, y)| away(x, y) <= search.radius.powi(2))
        .unzip();
    let found = Ground::new(world)
        .heights(&x, &y, HeightMode::Surface, true)
        .unwrap();
    let mut biomes = vec![0.0; x.len()];
    let sampler = world.sampler(&[Output::Biome]).unwrap();
    sampler.points(&x, &y, &mut [&mut biomes]).unwrap();

    let passes = |&n: &usize| {
        let [east, north, up] = found.normals[n].map(f64::from);
        let (height, slope) = (f64::from(found.heights[n]), east.hypot(north) / up);
        let biome = &world.biomes()[biomes[n] as usize].name;
        (search.biomes.is_empty() || search.biomes.contains(biome))
            && search.min_height.is_none_or(|min| height >= min)
            && search.max_height.is_none_or(|max| height <= max)
            && search.min_slope.is_none_or(|min| slope >= min)
            && search.max_slope.is_none_or(|max| slope <= max)
    };
    let rank = |n: usize| match search.goal {
        Goal::Lowest => (found.heights[n], away(x[n], y[n])),
        Goal::Highest => (-found.heights[n], away(x[n], y[n])),
        _ => (0.0, away(x[n], y[n])),
    };
    let candidates = (0..x.len()).filter(passes);
    let best = candidates.min_by(|&a, &b| rank(a).partial_cmp(&rank(b)).unwrap())?;
    Some([x[best], y[best], found.heights[best].into()])
}

#[test]
fn searches_agree_with_brute_force_whatever_is_cached() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut found_count = 0;
    for (surface, cells) in SURFACES.into_iter().zip([128, 64, 50]) {
        let settings =
            format!("surface = '{surface}'\ntile_cells = {cells}\nspacing = 0.5{BIOMES}");
        // The flat floor makes ties.
        let world = world(&settings, &format!("max(2, {ROUGH})"));
        let lookup = tiles(&world, chequered);
        for n in 0..60 {
            let lod = random.u32(..5).saturating_sub(2);
            let mut maybe = |low, high| random.bool().then(|| between(&mut random, low, high));
            let search = Search {
                x: maybe(-300.0, 300.0).unwrap_or(0.0),
                y: maybe(-300.0, 300.0).unwrap_or(0.25),
                radius: maybe(0.0, 20.0).unwrap_or(45.0) * f64::from(1 << lod),
                goal: [Goal::Lowest, Goal::Highest, Goal::Nearest][n % 3],
                lod,
                biomes: Vec::from_iter(maybe(0.0, 1.0).map(|_| "desert".to_owned())),
                min_height: maybe(0.0, 12.0),
                max_height: maybe(12.0, 20.0),
                min_slope: maybe(0.0, 0.6),
                max_slope: maybe(0.6, 1.0),
            };
            let found = Ground::new(&world).find(&search).unwrap();
            let expected = brute_force(&world, &search);
            assert_eq!(found.map(|found| found.position), expected, "{search:?}");
            assert_eq!(
                Ground::new(&world).with_tiles(&lookup).find(&search),
                Ok(found)
            );
            found_count += usize::from(found.is_some());
        }
    }
    assert!((60..175).contains(&found_count), "{found_count}");
}

#[test]
fn a_search_stays_inside_the_world() {
    let world = world("", "x - 1e9");
    let search = Search {
        x: 1e9 - 3.0,
        radius: 50.0,
        goal: Goal::Highest,
        ..Search::default()
    };
    let found = Ground::new(&world).find(&search).unwrap().unwrap();
    assert_eq!((found.position, found.distance), ([1e9, 0.0, 0.0], 3.0));
}

#[test]
fn a_wide_search_stops_when_cancelled() {
    let world = world("", ROUGH);
    let search = Search {
        radius: 4096.0,
        goal: Goal::Highest,
        ..Search::default()
    };
    let found = Ground::new(&world).with_cancel(&|| true).find(&search);
    assert_eq!(found, Err(QueryError::Cancelled));
}

#[test]
fn bad_searches_are_refused_by_name() {
    let world = world(BIOMES, "0");
    let find = |edit: fn(&mut Search)| {
        let mut search = Search::default();
        edit(&mut search);
        Ground::new(&world).find(&search)
    };
    assert_eq!(refused(find(|s| s.y = f64::NAN)), "y");
    assert_eq!(refused(find(|s| s.radius = -1.0)), "radius");
    assert_eq!(refused(find(|s| s.radius = 1e300)), "radius");
    assert_eq!(refused(find(|s| s.lod = 32)), "lod");
    assert_eq!(
        refused(find(|s| s.biomes = vec!["dessert".into()])),
        "biomes[0]"
    );
    assert_eq!(refused(find(|s| s.max_slope = Some(f64::NAN))), "max_slope");
    let crossed = find(|s| (s.min_height, s.max_height) = (Some(2.0), Some(1.0)));
    assert_eq!(refused(crossed), "min_height");
    let too_wide = find(|s| s.radius = 30_000.0).unwrap_err().to_string();
    assert!(too_wide.contains("lod 3 reaches"), "{too_wide}");
}

#[test]
fn a_point_query_at_a_found_place_agrees_with_it_at_any_spacing() {
    let mut random = fastrand::Rng::with_seed(8);
    for surface in SURFACES {
        let world = world(&format!("surface = '{surface}'\nspacing = 0.2"), ROUGH);
        let ground = Ground::new(&world);
        for _ in 0..200 {
            let [x, y] = [(); 2].map(|()| between(&mut random, -90.0, 90.0));
            let search = Search {
                x,
                y,
                radius: 1.0,
                goal: Goal::Highest,
                ..Search::default()
            };
            let found = ground.find(&search).unwrap().unwrap();
            let [x, y, z] = found.position;
            let there = ground
                .heights(&[x], &[y], HeightMode::Surface, true)
                .unwrap();
            assert_eq!(
                (f64::from(there.heights[0]), there.normals[0]),
                (z, found.normal.map(|part| part as f32))
            );
        }
    }
}
