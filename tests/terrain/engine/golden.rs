//! Hashes that pin the terrain. A released world file must give the same bits for ever, so a line of
//! `golden.txt` never changes. `TERRAIN_UPDATE=1 cargo test golden` adds the lines of new cases.

use std::collections::BTreeMap;

use sha2::{Digest, Sha256};
use terrain::grid::{Grid, TileKey};
use terrain::kernel::simd::InstructionSet;
use terrain::tile;
use terrain::world::{Output, World, builtin, function_reference};

use super::{bits, file_of};

#[rustfmt::skip]
const EXPRESSIONS: &[&str] = &[
    "a + b - a * b / (b + 9)", "a % 0.3 + x % 7", "(a < b) + 2 * (a >= 0 && !b || x == y)", "a ^ 3 + 1.5 ^ b", "abs(a)", "floor(a) + floor(x / 7)",
    "ceil(a)", "round(a)", "sign(a)", "sqrt(a + 4)", "exp(a)", "log2(a + 4)", "pow(a + 4, b)", "sin(a) + sin(x)", "cos(a) + cos(y / 3)",
    "tan(a / 4)", "atan2(a, b)", "hypot(a, b) + hypot(x, y)", "clamp(a, -1, b)", "min(a, b, 1)", "max(a, b, 1)", "if(a, b, 2)",
    "lerp(a, 5, b)", "in_range(a, -1, b)", "smoothstep(-1, 2, a)", "remap(a, -3, 3, 10, 70)", "smooth_min(a, b, 1)", "smooth_max(a, b, 1)",
    "ridge(a, 0, 0.7)", "terrace(a, 0.5, 0.3)", "spline(a, [[-2, 0], [-1, 3], [0.5, 4], [2, -1]])", "spline(a, [[-2, b], [0, 3], [2, -b]])",
    "perlin(x, y, 50)", "perlin(x + 9 * a, y, 300, 8, 0.6, 2.1, 'ridged', 'wet')", "perlin(x, y, 90, 4, persistence = 0.5 + a / 9)",
    "simplex(x, y, 50)", "simplex(0.8 * x - 0.6 * y, 0.6 * x + 0.8 * y, 300, 5, fractal = 'billow', seed = -3)", "value(x, y, 50, 3)",
    "perlin(x, y, 250, 6)", "simplex(x, y, 250, 6)",
    "voronoi(x, y, 20)", "voronoi(x, y, 20, 'f2')", "voronoi(x + a, y + b, 20, 'f2-f1')", "voronoi(x, y, 20, 'edge')", "voronoi(x, y, 20, 'id')",
    "voronoi(x, y, 20, 'site_x') % 99", "voronoi(x, y, 20, 'site_y') % 99", "voronoi(x, y, 20, 'edge', 'manhattan', 0.7, 1)",
    "voronoi(x, y, 20, metric = 'chebyshev')", "random(x, y, 'dice')", "spots(x, y, 100, 15, 2 + a / 2, 900, 12 + b, a, 5, 1, 2)",
    "noise_rs('perlin', x / 30, y / 30, 1)", "noise_rs('ridged_multi', x, y, 2, 0.01)", "noise_rs('fbm', x, y, 3, 0.02, source = 'open_simplex')",
    "distance_to_points(x, y, [[0, 0], [30, 9], [-9e8, 9e8]])", "distance_to_path(x, y, [[0, 0], [30, 9], [-9e8, 9e8]])", "at(a, y + b, x / 3)",
    "perlin(floor(x / 8), round(y), 5) + max(0.1, 0)", "slope(a, 0.5)", "coarse(a, 11)", "template('height', x * 40, y * 40)", "image('ramp.png', x, y, 9, edge = 'repeat')", "in_biome('wet')",
];

const PRELUDE: &str = "seed = 'golden'
template = { regions = 80, resolution = 128 }
biome = [{ name = 'wet', climate = { a = [0, 1], b = [-1, 0] } }, { name = 'dry', weight = '-1' }]
";

fn grids(spacing: f64) -> [Grid; 3] {
    let near = Grid {
        x0: -20,
        y0: -15,
        stride: 1,
        spacing,
        width: 40,
        height: 30,
    };
    let far = (9e8 / spacing) as i64;
    [
        near,
        Grid {
            x0: -far,
            y0: far,
            ..near
        },
        Grid {
            x0: -9000,
            y0: -8000,
            stride: 512,
            ..near
        },
    ]
}

/// A hash of a world's bounds, and of everything that it serves on some grids.
fn hash(world: &World) -> String {
    let mut outputs = vec![Output::Height];
    outputs.extend(world.published().iter().map(|name| Output::Field(name)));
    outputs.extend(world.biomes().first().map(|_| Output::Biome));
    let (sampler, mut hash) = (world.sampler(&outputs).unwrap(), Sha256::new());
    let mut add = |values: &[f32]| {
        bits(values)
            .iter()
            .for_each(|value| hash.update(value.to_le_bytes()))
    };
    add(world.height_range().as_slice().as_flattened());
    for grid in grids(world.layout().spacing) {
        let mut values = vec![0.0; outputs.len() * grid.samples()];
        sampler
            .grid(
                &grid,
                &mut values.chunks_mut(grid.samples()).collect::<Vec<_>>(),
            )
            .unwrap();
        add(&values);
    }
    for object in tile::objects(
        world,
        TileKey {
            x: 1,
            y: -1,
            lod: 0,
        },
        None,
    )
    .unwrap()
    {
        hash.update(
            [object.id, object.x.to_bits(), object.y.to_bits()]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        hash.update(
            [object.z, object.rotation, object.scale, object.amount]
                .map(f32::to_le_bytes)
                .as_flattened(),
        );
    }
    short(hash)
}

/// A hash of a tile's packed heights, 16-bit heights and normals, as a baked folder holds them.
fn encodings(world: &World) -> String {
    let map = tile::Heightmap::generate(
        world,
        TileKey {
            x: -3,
            y: 2,
            lod: 1,
        },
    )
    .unwrap();
    let packed = tile::packed::encode(map.heights(), map.grid().width, world.height_step());
    let mut hash = Sha256::new();
    hash.update(packed.unwrap());
    hash.update(map.to_u16(world).unwrap());
    hash.update(tile::normals(world, &map).unwrap());
    short(hash)
}

fn short(hash: Sha256) -> String {
    hash.finalize()[..8]
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect()
}

fn hashes() -> BTreeMap<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let image = png::Encoder::new(
        std::fs::File::create(folder.path().join("ramp.png")).unwrap(),
        3,
        2,
    );
    image
        .write_header()
        .unwrap()
        .write_image_data(&[0, 90, 255, 30, 200, 7])
        .unwrap();
    let of_expression = |expression: &&str| {
        let path = folder.path().join("golden.toml");
        let fields = "a = '3 * perlin(x, y, 23, seed = 1)'\nb = '2 * value(x, y, 17, seed = 2)'";
        std::fs::write(&path, format!("{PRELUDE}{}{fields}", file_of(expression))).unwrap();
        (expression.to_string(), hash(&World::open(path).unwrap()))
    };
    let of_world = |(name, _): &(&str, _)| {
        let world = World::builtin(name).unwrap();
        [
            (format!("world {name}"), hash(&world)),
            (format!("world {name}, encodings"), encodings(&world)),
            (
                format!("world {name}, fingerprint"),
                world.fingerprint().to_string(),
            ),
        ]
    };
    EXPRESSIONS
        .iter()
        .map(of_expression)
        .chain(builtin::WORLDS.iter().flat_map(of_world))
        .collect()
}

#[test]
fn the_terrain_is_what_it_was_at_release_on_every_instruction_set() {
    let lines = include_str!("golden.txt")
        .lines()
        .filter_map(|line| line.split_once(' '));
    let pinned: BTreeMap<_, _> = lines
        .map(|(hash, case)| (case.to_owned(), hash.to_owned()))
        .collect();
    if std::env::var_os("TERRAIN_UPDATE").is_some() {
        let all: BTreeMap<_, _> = hashes().into_iter().chain(pinned).collect();
        let text: String = all
            .iter()
            .map(|(case, hash)| format!("{hash} {case}\n"))
            .collect();
        return std::fs::write(
            concat!(
                env!("CARGO_MANIFEST_DIR"),
                "/tests/terrain/engine/golden.txt"
            ),
            text,
        )
        .unwrap();
    }
    for set in InstructionSet::available() {
        // One thread, so that the template is built on this instruction set too.
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(1)
            .build()
            .unwrap();
        let found = pool.install(|| set.scope(hashes));
        let changed: Vec<_> = found
            .keys()
            .filter(|case| pinned.get(*case) != found.get(*case))
            .collect();
        assert!(
            changed.is_empty() && found.len() == pinned.len(),
            "on {set}: {changed:?}"
        );
    }
}

#[test]
fn every_built_in_function_is_pinned() {
    for row in function_reference()
        .lines()
        .filter_map(|line| line.strip_prefix("| `"))
    {
        let call = &row[..=row.find('(').unwrap()];
        assert!(
            EXPRESSIONS
                .iter()
                .any(|expression| expression.starts_with(call)),
            "{call}"
        );
    }
}
