//! Checks that the speed is not special to the workloads.

use fastrand::Rng;
use rayon::prelude::*;
use terrain::world::World;

use crate::ratios::{BIG_MAP, PERLIN};
use crate::timing::{Tiles, median, runs, time_scattered, world_of};

/// A cheap value that varies both ways, for the functions of plain numbers.
const V: &str = "perlin(x, y, 300)";

#[rustfmt::skip]
const FUNCTIONS: &[&str] = &[
    "v", "v + v * v", "v / (v + 2)", "v % 0.3", "v < 0.1", "abs(v)", "floor(v)", "round(v)", "sign(v)", "sqrt(v + 1)",
    "exp(v)", "log2(v + 2)", "pow(v + 2, 1.7)", "sin(v)", "tan(v)", "atan2(v, 0.3)", "hypot(v, 1)", "hypot(x, y)",
    "clamp(v, 0, 0.3)", "min(v, 0)", "if(v, v, 1)", "lerp(1, 2, v)", "in_range(v, 0, 1)", "smoothstep(0, 0.3, v)",
    "remap(v, -1, 1, 3, 8)", "smooth_min(v, 0, 0.2)", "ridge(v, 0, 0.2)", "terrace(v, 0.1, 0.3)",
    "spline(v, [[-1, 0], [-0.3, 2], [0, 3], [0.2, 1], [0.5, 7], [1, 8]])",
    "spline(v, [[-1, 0], [-0.3, v], [0, 3], [0.2, v], [0.5, 7], [1, 8]])",
    "simplex(x, y, 300)", "value(x, y, 300)", "perlin(x, y, 300, 6, persistence = 0.5 + v / 4)",
    "perlin(x + 30 * v, y, 100)", "simplex(x + 30 * v, y, 100)", "perlin(0.8 * x - 0.6 * y, 0.6 * x + 0.8 * y, 100)",
    "voronoi(x, y, 90)", "voronoi(x, y, 90, 'f2-f1')", "voronoi(x, y, 90, 'edge')", "voronoi(x, y, 90, 'id')",
    "voronoi(x, y, 90, 'site_x')", "voronoi(x, y, 90, metric = 'manhattan')", "voronoi(x + 30 * v, y, 90)",
    "voronoi(x + 30 * v, y, 90, 'edge')", "random(x, y)", "spots(x, y, 1024, 80, 2, 1e5, 40, v)",
    "distance_to_points(x, y, [[0, 0], [900, 50], [-4000, 700], [3e4, -2e4], [5, 8000]])",
    "distance_to_path(x, y, [[0, 0], [900, 50], [-4000, 700], [3e4, -2e4], [5, 8000]])",
    "slope(v)", "coarse(simplex(x, y, 2000, 6), 32)", "noise_rs('perlin', x / 300, y / 300)",
];

/// Nanoseconds a sample for every function, with `v` as one octave of Perlin noise.
pub fn functions(prefix: &str) {
    let mut random = Rng::with_seed(1);
    println!("| Expression | Tile | Scattered points | One point |\n|---|---|---|---|");
    for expression in FUNCTIONS.iter().filter(|text| text.starts_with(prefix)) {
        let world = world_of(&format!("let v = {V}; {expression}"));
        let tile = median(Tiles::USUAL.time(world.height(), &mut random)) / (257.0 * 257.0);
        let [many, one] = [16_384, 1]
            .map(|count| median(time_scattered(world.height(), count, &mut random)) / count as f64);
        println!(
            "| `{expression}` | {:.2} | {:.2} | {:.0} |",
            tile * 1e9,
            many * 1e9,
            one * 1e9
        );
    }
}

/// Nanoseconds a sample, on a grid and then for the same samples as points.
pub fn sweep(prefix: &str) {
    let usual = Tiles::USUAL;
    let mut cases = Vec::new();
    for wavelength in [0.5, 2.0, 7.0, 30.0, 1000.0, 100_000.0] {
        cases.push((
            format!("wavelength {wavelength}"),
            format!("x, y, {wavelength}"),
            usual,
        ));
    }
    for side in [17, 33, 65, 129, 513] {
        cases.push((
            format!("side {side}"),
            "x, y, 250".into(),
            Tiles { side, ..usual },
        ));
    }
    for lod in [4, 10, 20] {
        cases.push((
            format!("LOD {lod}"),
            "x, y, 250".into(),
            Tiles { lod, ..usual },
        ));
    }
    cases.push((
        "at 9.9e8 m".into(),
        "x, y, 250".into(),
        Tiles {
            distance: 9.9e8,
            ..usual
        },
    ));
    cases.push(("offset".into(), "x + 123.4, y * 3 - 9e6, 250".into(), usual));
    cases.push((
        "rotated".into(),
        "0.8 * x - 0.6 * y, 0.6 * x + 0.8 * y, 250".into(),
        usual,
    ));

    let mut random = Rng::with_seed(1);
    println!(
        "| Case | perlin, 4 octaves | simplex, 4 octaves, lacunarity 2.3 | warped perlin, 4 octaves | voronoi |"
    );
    println!("|---|---|---|---|---|");
    for (name, at, tiles) in cases.into_iter().filter(|case| case.0.starts_with(prefix)) {
        let expressions = [
            format!("perlin({at}, 4)"),
            format!("simplex({at}, 4, lacunarity = 2.3)"),
            format!("perlin(20 * {V} + {at}, 4)"),
            format!("voronoi({at})"),
        ];
        let cells = expressions.map(|expression| {
            let (world, scale) = (
                world_of(&expression),
                1e9 / (tiles.side * tiles.side) as f64,
            );
            let grid = median(tiles.time(world.height(), &mut random));
            format!(
                "{:.2} / {:.2}",
                grid * scale,
                tiles.time_as_points(world.height(), &mut random) * scale
            )
        });
        println!("| {name} | {} |", cells.join(" | "));
    }
}

/// How much faster two threads are than one.
pub fn threads(_: &str) {
    let (tile, map) = (world_of(PERLIN), world_of(BIG_MAP));
    let mut random = Rng::with_seed(1);
    let grids: Vec<_> = (0..512).map(|_| Tiles::USUAL.next(&mut random)).collect();
    let large = Tiles {
        side: 4097,
        ..Tiles::USUAL
    }
    .next(&mut random);
    let mut out = vec![0.0; large.samples()];
    let pools = [1, 2].map(|threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .expect("threads start")
    });
    let row = |name: &str, work: &mut (dyn FnMut() + Send)| {
        let rounds: Vec<_> = (0..5)
            .map(|_| {
                pools
                    .each_ref()
                    .map(|pool| pool.install(|| median(runs(&mut *work))))
            })
            .collect();
        let [one, two] =
            [0, 1].map(|pool| median(rounds.iter().map(|round| round[pool]).collect()) * 1e3);
        println!("| {name} | {one:.2} ms | {two:.2} ms | {:.2} |", one / two);
    };
    println!("| Work | One thread | Two | Ratio |\n|---|---|---|---|");
    row("512 tiles", &mut || {
        let buffer = || vec![0.0; grids[0].samples()];
        grids.par_iter().for_each_init(buffer, |out, grid| {
            tile.height().grid(grid, &mut [out]).expect("finite")
        });
    });
    row("one map of 4,097 x 4,097", &mut || {
        map.height()
            .par_grid(&large, &mut [&mut out])
            .expect("finite")
    });
}

/// The time to compile a world, beside the time for one of its tiles.
pub fn compile(_: &str) {
    println!("| Operations | Compile | Per operation | In tiles |\n|---|---|---|---|");
    for fields in [200, 500, 1000, 2000] {
        let field = |n: usize| {
            let (last, older) = (n - 1, n * 7 / 8);
            format!(
                "f{n} = 'lerp(f{last}, max(f{older}, 0.{n}) * perlin(x, y, {}, 2, seed = {n}), smoothstep(0, 9, abs(f{last}) + 1)) * 0.9 + 0.1'\n",
                100 + n
            )
        };
        let text = format!("[fields]\nheight = 'f{fields}'\nf0 = '{V}'\n")
            + &(1..=fields).map(field).collect::<String>();
        let load = || World::parse("large", &text).unwrap_or_else(|error| panic!("{error}"));
        let (world, seconds) = (load(), median(runs(load)));
        let (operations, tile) = (
            world.report().operations,
            median(Tiles::USUAL.time(world.height(), &mut Rng::with_seed(1))),
        );
        println!(
            "| {operations} | {:.1} ms | {:.2} us | {:.2} |",
            seconds * 1e3,
            seconds * 1e6 / operations as f64,
            seconds / tile
        );
    }
}
