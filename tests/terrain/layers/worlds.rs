use std::collections::{BTreeMap, HashSet};
use std::sync::LazyLock;

use terrain::grid::Grid;
use terrain::tile::{Fields, Heightmap, objects, objects_in};
use terrain::world::{Output, Overrides, World, builtin};

use super::{flood, height_at, key};

/// Each built-in world under its own seed and two more.
static WORLDS: LazyLock<BTreeMap<&str, [World; 3]>> = LazyLock::new(|| {
    let with_seeds = |&(name, _): &(&'static str, _)| {
        let world = World::builtin(name).unwrap_or_else(|error| panic!("{error}"));
        let with = |seed| Overrides {
            seed,
            ..Overrides::default()
        };
        (
            name,
            [None, Some(1), Some(2)].map(|seed| world.with(&with(seed)).unwrap()),
        )
    };
    builtin::WORLDS.iter().map(with_seeds).collect()
});

/// A square of samples round the origin.
fn square(side: usize, spacing: f64) -> Grid {
    let first = -(side as i64) / 2;
    Grid {
        x0: first,
        y0: first,
        stride: 1,
        spacing,
        width: side,
        height: side,
    }
}

fn biome_names<'a>(world: &'a World, grid: &Grid) -> Vec<&'a str> {
    let indices = Fields::generate(world, grid, &[], true)
        .unwrap()
        .biomes
        .unwrap();
    indices
        .iter()
        .map(|&index| world.biomes()[usize::from(index)].name.as_str())
        .collect()
}

/// The share of the passable samples, away from the borders that cut some off, that join the one
/// nearest the origin.
fn joined_share(side: usize, passable: &[bool]) -> f64 {
    let from_origin = |n: &usize| {
        (n % side)
            .abs_diff(side / 2)
            .max((n / side).abs_diff(side / 2))
    };
    let inner = |n: &usize| passable[*n] && from_origin(n) < side / 4;
    let start = (0..side * side)
        .filter(inner)
        .min_by_key(from_origin)
        .unwrap();
    let joined = flood(side, start, |n| passable[n])
        .into_iter()
        .filter(inner)
        .count();
    joined as f64 / (0..side * side).filter(inner).count() as f64
}

#[test]
fn each_uses_its_biomes_and_much_of_its_proven_range() {
    for (name, spacing) in [
        ("continents", 100.0),
        ("hills", 50.0),
        ("valleys", 11.0),
        ("volcanic", 60.0),
        ("climate", 400.0),
    ] {
        let (world, grid) = (&WORLDS[name][0], square(300, spacing));
        let seen: HashSet<_> = biome_names(world, &grid).into_iter().collect();
        assert_eq!(seen.len(), world.biomes().len(), "{name} has only {seen:?}");
        let map = Heightmap::par_generate(world, grid).unwrap();
        let [low, high] = world.height_range().unwrap();
        assert!(low <= map.min() && map.max() <= high, "{name}");
        assert!(
            map.max() - map.min() > 0.5 * (high - low),
            "{name}: {low} to {high}"
        );
    }
}

#[test]
fn each_works_at_both_ends_of_every_param() {
    for (name, [world, ..]) in &*WORLDS {
        assert!(!world.params().is_empty());
        for (param, value) in world.params().iter().flat_map(|p| [(p, p.min), (p, p.max)]) {
            let params = BTreeMap::from([(param.name.clone(), value)]);
            let world = world.with(&Overrides { seed: None, params }).unwrap();
            assert!(
                world.height_range().is_some(),
                "{name}: {} = {value}",
                param.name
            );
            for spacing in [100.0, 3e7] {
                Fields::generate(&world, &square(32, spacing), &world.fields(), true).unwrap();
            }
        }
    }
}

#[test]
fn continents_is_the_default_and_starts_on_dry_land() {
    assert_eq!(builtin::WORLDS[0].0, "continents");
    for world in &WORLDS["continents"] {
        assert!(height_at(world, 0.0, 0.0) > 2.0);
        let biome = biome_names(world, &square(1, 1.0))[0];
        assert!(!["ocean", "sea", "shallows", "river"].contains(&biome));
        assert!(height_at(world, 17_000.0, -1e9) < -20.0);
    }
}

#[test]
fn every_kind_of_object_appears_and_none_is_under_water() {
    for name in ["continents", "valleys", "volcanic", "climate"] {
        let (world, mut seen) = (&WORLDS[name][0], HashSet::new());
        // Patches of ore are rare, and climates are large.
        for step in (-12..=12).map(|step| step * 900) {
            let found = objects_in(world, &[step..step + 20, -3000..3000]).unwrap();
            assert!(found.iter().all(|object| object.z > -0.1), "{name}");
            seen.extend(found.iter().map(|object| object.kind));
        }
        assert_eq!(
            seen.len(),
            world.objects().len(),
            "{name} has only {seen:?}"
        );
    }
}

#[test]
fn valley_paths_join_up_and_trees_keep_off_them() {
    for world in &WORLDS["valleys"] {
        let biomes = biome_names(world, &square(900, 1.0));
        let paths: Vec<_> = biomes.iter().map(|&biome| biome == "path").collect();
        assert!(joined_share(900, &paths) > 0.98);

        let trees = objects(world, key(0, 0, 2), None).unwrap();
        assert!(trees.len() > 500);
        let (x, y): (Vec<_>, Vec<_>) = trees.iter().map(|tree| (tree.x, tree.y)).unzip();
        let mut under = vec![0.0; trees.len()];
        world
            .sampler(&[Output::Biome])
            .unwrap()
            .points(&x, &y, &mut [&mut under])
            .unwrap();
        assert!(
            under
                .iter()
                .all(|&biome| world.biomes()[biome as usize].name != "path")
        );
    }
}

#[test]
fn the_lava_maze_joins_up_round_a_safe_start() {
    let is_land = |biome: &&str| !biome.contains("lava");
    for world in &WORLDS["volcanic"] {
        let land: Vec<_> = biome_names(world, &square(800, 6.0))
            .iter()
            .map(is_land)
            .collect();
        assert!(land.iter().filter(|&&land| !land).count() > land.len() / 10);
        assert!(joined_share(800, &land) > 0.995);
        assert!(biome_names(world, &square(90, 4.0)).iter().all(is_land));
        assert!(
            objects(world, key(0, 0, 0), None)
                .unwrap()
                .iter()
                .any(|ore| ore.amount > 50.0)
        );
    }
}

#[test]
fn the_offset_of_hills_slides_the_terrain() {
    let world = &WORLDS["hills"][0];
    let params = BTreeMap::from([("offset_x".into(), 512.0), ("offset_y".into(), -64.0)]);
    let slid = world.with(&Overrides { seed: None, params }).unwrap();
    assert!((height_at(&slid, 3.0, 4.0) - height_at(world, 515.0, -60.0)).abs() < 1e-3);
}
