//! Random histories give a plain replay's bits, through every reader and whatever is cached.

use std::collections::HashMap;
use std::time::Duration;

use fastrand::Rng;
use terrain::edit::{Checkpoints, Edit};
use terrain::grid::{Grid, TileKey};
use terrain::query::{Goal, Ground, HeightMode, QueryError, Ray, Search};
use terrain::save::{Save, Settings};
use terrain::tile::{
    Fields, Heightmap, Layer, Mesh, MeshOptions, Tile, biomes, objects, objects_in,
};
use terrain::world::World;

use super::plain::Plain;
use super::random::{self, within};
use super::{crater, heights, key, save_of, world};

/// The plain replay covers this many samples each way, and tiles are checked out to `CHECKED`.
pub const REACH: i64 = 72;
const CHECKED: i64 = 64;
/// Narrow enough that edits meet it.
pub const RANGE: [f32; 2] = [-45.0, 50.0];
const LAYOUTS: [&str; 3] = [
    "tile_cells = 16",
    "tile_cells = 12\nspacing = 0.7\nsurface = 'bilinear'",
    "tile_cells = 5\nspacing = 1.3",
];

fn new_save(world: &World, checkpoints: usize) -> Save {
    let settings = Settings {
        min_height: Some(RANGE[0]),
        max_height: Some(RANGE[1]),
        checkpoints: Checkpoints::new(checkpoints),
        scratch_folder: Some(std::env::temp_dir()),
        ..Settings::default()
    };
    Save::new(world.clone(), settings).unwrap()
}

/// Applies the same random batch to both, and returns it as it was accepted.
fn advance(random: &mut Rng, save: &mut Save, plain: &mut Plain, count: usize) -> Vec<Edit> {
    // Half of the batches pile up on the four tiles at the origin.
    let reach = [6.0, 30.0][random.usize(..2)];
    let batch: Vec<_> = (0..count)
        .map(|_| random::edit(random, reach, &plain.objects))
        .collect();
    batch.iter().for_each(|edit| plain.apply(edit));
    save.apply(batch).unwrap()
}

fn tiles(save: &Save) -> Vec<TileKey> {
    let cells = i64::from(save.snapshot().layout().tile_cells);
    let at_level = |lod: u32| {
        let count = (CHECKED / (cells << lod)) as i32;
        (-count..count).flat_map(move |y| (-count..count).map(move |x| key(x, y, lod)))
    };
    (0..3).flat_map(at_level).collect()
}

fn indices(grid: Grid) -> impl Iterator<Item = [i64; 2]> {
    (0..grid.samples()).map(move |n| {
        [
            grid.x0 + (n % grid.width) as i64 * grid.stride,
            grid.y0 + (n / grid.width) as i64 * grid.stride,
        ]
    })
}

fn check_grid(plain: &Plain, map: &Heightmap, biomes: &[u8]) {
    for ((at, height), &biome) in indices(*map.grid()).zip(map.heights()).zip(biomes) {
        assert_eq!(
            (height.to_bits(), biome),
            (plain.height(at).to_bits(), plain.biome(at)),
            "{height} at {at:?} of {:?}",
            map.grid()
        );
    }
}

/// The plain surface at a position, and whether any of its cell's corners has changed.
fn surface(save: &Save, plain: &Plain, x: f64, y: f64) -> (f32, bool) {
    let layout = save.snapshot().layout();
    let ((i, u), (j, v)) = (layout.cell(x), layout.cell(y));
    let corners = [[i, j], [i + 1, j], [i, j + 1], [i + 1, j + 1]];
    let is_changed = corners
        .iter()
        .any(|&at| plain.height(at) != plain.own_height(at));
    (
        layout
            .surface
            .height(corners.map(|at| plain.height(at)), u, v) as f32,
        is_changed,
    )
}

fn check_tile(save: &Save, plain: &Plain, key: TileKey) {
    let map = Heightmap::generate(save, key).unwrap();
    check_grid(plain, &map, &biomes(save, key).unwrap());

    let (grid, layout) = (*map.grid(), save.snapshot().layout());
    let normals = Mesh::generate(save, &map, MeshOptions::default())
        .unwrap()
        .normals;
    for ([i, j], normal) in indices(grid).zip(normals.iter()) {
        let slope = |[di, dj]: [i64; 2]| {
            f64::from(plain.height([i + di, j + dj]) - plain.height([i - di, j - dj]))
                / (2.0 * grid.step())
        };
        let [dx, dy] = [[grid.stride, 0], [0, grid.stride]].map(slope);
        let expected = [-dx, -dy, 1.0].map(|part| part / (dx * dx + dy * dy + 1.0).sqrt());
        assert!(
            (0..3).all(|axis| (f64::from(normal[axis]) - expected[axis]).abs() < 1e-4),
            "the normal at {i}, {j} of {key:?}"
        );
    }

    let cells =
        [grid.x0, grid.y0].map(|first| first..first + (grid.width as i64 - 1) * grid.stride);
    let standing = plain.objects.iter().filter(|(object, stands)| {
        *stands
            && cells[0].contains(&layout.cell(object.x).0)
            && cells[1].contains(&layout.cell(object.y).0)
    });
    let mut expected: Vec<_> = standing
        .map(|(it, _)| (it.id, surface(save, plain, it.x, it.y).0.to_bits()))
        .collect();
    expected.sort_unstable();
    for found in [
        objects(save, key, Some(&map)),
        objects(save, key, None),
        objects_in(save, &cells),
    ] {
        let mut found: Vec<_> = found
            .unwrap()
            .iter()
            .map(|it| (it.id, it.z.to_bits()))
            .collect();
        found.sort_unstable();
        assert_eq!(found, expected, "the objects of {key:?}");
    }
}

fn check_queries(random: &mut Rng, save: &Save, plain: &Plain) {
    let (ground, unedited) = (Ground::new(save), Ground::new(save.snapshot().world()));
    let spacing = save.snapshot().layout().spacing;
    for count in [1, 30, 1500] {
        let [x, y] = [(); 2].map(|()| {
            (0..count)
                .map(|_| within(random, 50.0 * spacing) * random.f64())
                .collect::<Vec<_>>()
        });
        let [on_surface, exact, own] = [
            (ground, HeightMode::Surface),
            (ground, HeightMode::Exact),
            (unedited, HeightMode::Exact),
        ]
        .map(|(ground, mode)| ground.heights(&x, &y, mode, false).unwrap().heights);
        for n in 0..count {
            let (height, is_changed) = surface(save, plain, x[n], y[n]);
            let expected = [height, if is_changed { height } else { own[n] }];
            assert_eq!(
                [on_surface[n], exact[n]].map(f32::to_bits),
                expected.map(f32::to_bits),
                "at {}, {}",
                x[n],
                y[n]
            );
        }
    }

    let [x, y] = [(); 2].map(|()| within(random, 20.0));
    let drop = Ray {
        origin: [x, y, 100.0],
        direction: [0.0, 0.0, -1.0],
        max_distance: f64::INFINITY,
    };
    let hit = ground.cast_ray(&drop).unwrap().unwrap();
    assert!((hit.position[2] - f64::from(surface(save, plain, x, y).0)).abs() < 1e-4);

    let search = Search {
        x,
        y,
        radius: 15.0,
        goal: Goal::Lowest,
        biomes: vec!["high".into()],
        ..Search::default()
    };
    let all = (-REACH..REACH).flat_map(|j| (-REACH..REACH).map(move |i| [i, j]));
    let passing = all.filter(|&at @ [i, j]| {
        plain.biome(at) == 1 && (i as f64 * spacing - x).hypot(j as f64 * spacing - y) <= 15.0
    });
    let lowest = passing.map(|at| plain.height(at)).reduce(f32::min);
    let found = ground.find(&search).unwrap().map(|found| found.position[2]);
    assert_eq!(found.is_some(), lowest.is_some());
    assert!(
        found
            .zip(lowest)
            .is_none_or(|(found, lowest)| (found - f64::from(lowest)).abs() < 1e-4)
    );

    let (x0, y0, stride) = (random.i64(-60..0), random.i64(-60..0), random.i64(1..4));
    let grid = Grid {
        x0,
        y0,
        stride,
        spacing,
        width: random.usize(1..22),
        height: random.usize(1..22),
    };
    let biomes = Fields::generate(save, &grid, &[], true)
        .unwrap()
        .biomes
        .unwrap();
    check_grid(
        plain,
        &Heightmap::par_generate(save, grid).unwrap(),
        &biomes,
    );
}

pub fn check_all(random: &mut Rng, save: &Save, plain: &Plain) {
    tiles(save)
        .into_iter()
        .for_each(|key| check_tile(save, plain, key));
    check_queries(random, save, plain);
}

#[test]
fn random_histories_match_a_plain_replay_whatever_is_checkpointed() {
    for seed in 0..9 {
        let (mut random, world) = (Rng::with_seed(seed), world(LAYOUTS[seed as usize % 3]));
        let mut save = new_save(&world, [0, 20_000, 1 << 30][seed as usize / 3]);
        let (mut plain, mut log) = (Plain::new(&world, REACH, RANGE), Vec::new());
        for _ in 0..24 {
            let count = [1, 5, 120][random.usize(..3)];
            log.push(advance(&mut random, &mut save, &mut plain, count));
            // Reading only some tiles leaves their checkpoints at many revisions.
            let some: Vec<_> = tiles(&save)
                .into_iter()
                .filter(|_| random.u8(..8) == 0)
                .collect();
            some.into_iter()
                .for_each(|key| check_tile(&save, &plain, key));
            check_queries(&mut random, &save, &plain);
        }
        check_all(&mut random, &save, &plain);

        let mut restarted = new_save(&world, 1 << 30);
        log.iter()
            .for_each(|batch| restarted.replay(batch).unwrap());
        assert_eq!(restarted.revision(), 24);
        check_all(&mut random, &restarted, &plain);
    }
}

#[test]
fn a_clone_stays_at_its_revision_and_can_go_its_own_way() {
    let world = world(LAYOUTS[0]);
    let (mut save, mut plains) = (
        new_save(&world, 1 << 30),
        [(); 2].map(|()| Plain::new(&world, REACH, RANGE)),
    );
    advance(
        &mut Rng::with_seed(1),
        &mut save.clone(),
        &mut plains[1],
        900,
    );
    advance(&mut Rng::with_seed(1), &mut save, &mut plains[0], 900);
    let (mut saves, mut random) = ([save.clone(), save], Rng::with_seed(2));
    for turn in [0, 0, 1, 0, 1, 1] {
        advance(&mut random, &mut saves[turn], &mut plains[turn], 100);
        (0..2).for_each(|n| check_all(&mut random, &saves[n], &plains[n]));
    }
}

#[test]
fn a_tile_changes_only_with_its_revision() {
    let (mut random, world) = (Rng::with_seed(5), world(LAYOUTS[0]));
    let (mut save, mut plain) = (new_save(&world, 1 << 20), Plain::new(&world, REACH, RANGE));
    let layers = [
        Layer::Heights,
        Layer::Normals,
        Layer::Biomes,
        Layer::Objects,
    ];
    let contents = |tile: &Tile| {
        (
            layers.each_ref().map(|layer| tile.bytes(layer)),
            tile.objects().to_vec(),
        )
    };
    let unedited = |key| {
        (
            (key, 0),
            contents(&Tile::generate(&world, key, &layers).unwrap()),
        )
    };
    let mut seen: HashMap<_, _> = tiles(&save).into_iter().map(unedited).collect();
    for _ in 0..60 {
        advance(&mut random, &mut save, &mut plain, 1);
        for key in tiles(&save) {
            let tile = Tile::generate(&save, key, &layers).unwrap();
            let first = seen
                .entry((key, tile.revision))
                .or_insert_with(|| contents(&tile));
            assert!(
                *first == contents(&tile),
                "{key:?} at revision {}",
                save.revision()
            );
        }
    }
    assert!(
        seen.len() < 60 * tiles(&save).len() / 4,
        "revisions change too often"
    );
}

#[test]
fn an_edit_gives_its_revision_to_the_tiles_whose_normals_it_changes() {
    let save = save_of(&world(LAYOUTS[0]), vec![crater([10.0, 8.0])]);
    let revisions = [
        key(0, 0, 0),
        key(1, 0, 0),
        key(-1, 0, 0),
        key(0, 0, 20),
        key(1, 0, 20),
        key(0, 0, 99),
    ];
    assert_eq!(
        revisions.map(|key| save.snapshot().tile_revision(key)),
        [1, 1, 0, 1, 0, 0]
    );
}

#[test]
fn stamps_read_back_from_the_scratch_file_and_a_missing_folder_loses_nothing() {
    let (world, folder) = (world(LAYOUTS[0]), tempfile::tempdir().unwrap());
    let checkpoints = Checkpoints::new(4096);
    let [in_memory, on_disk, failing] = [
        None,
        Some(folder.path().into()),
        Some(folder.path().join("missing")),
    ]
    .map(|scratch_folder| {
        let settings = Settings {
            scratch_folder,
            checkpoints: checkpoints.clone(),
            ..Settings::default()
        };
        let (mut save, mut random) = (
            Save::new(world.clone(), settings).unwrap(),
            Rng::with_seed(3),
        );
        for _ in 0..10 {
            save.apply(
                (0..2000)
                    .map(|_| crater([(); 2].map(|()| within(&mut random, 300.0))))
                    .collect(),
            )
            .unwrap();
        }
        [key(0, 0, 0), key(-1, 0, 2), key(0, -1, 4)].map(|key| heights(&save, key))
    });
    assert!(in_memory == on_disk && in_memory == failing);
    assert!((1..=4096).contains(&checkpoints.bytes()));
    assert_eq!(folder.path().read_dir().unwrap().count(), 0);
}

#[test]
fn a_query_with_a_budget_leaves_a_long_replay_to_one_without() {
    let save = save_of(&world(""), vec![crater([10.0; 2]); 20_000]);
    let hurried = Ground::new(&save).with_budget(Duration::from_micros(500));
    let search = Search {
        radius: 20.0,
        goal: Goal::Lowest,
        ..Search::default()
    };
    let answers = |ground: Ground| {
        let [surface, exact] = [HeightMode::Surface, HeightMode::Exact]
            .map(|mode| ground.heights(&[10.0], &[10.0], mode, false).err());
        [surface, exact, ground.find(&search).err()]
    };
    assert!(
        answers(hurried)
            .iter()
            .all(|error| matches!(error, Some(QueryError::OverBudget)))
    );
    assert_eq!(Ground::new(&save).height(10.0, 10.0).unwrap(), -296.0);
    assert!(answers(hurried).iter().all(Option::is_none));
}
