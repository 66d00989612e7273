//! Times the template against brute force, and each layer beside the heightmap. All on one thread
//! but the row that says otherwise.
//!
//! `cargo bench --bench layers [-- regions | template | boxes | tiles]`

use std::hint::black_box;
use std::time::{Duration, Instant};

use fastrand::Rng;
use fearless_simd::{dispatch, f32x16, prelude::*};
use fearless_simd_macros::simd;
use terrain::grid::{Grid, TileKey};
use terrain::kernel::boxes::{BoxIndex, LabelledBox};
use terrain::kernel::hash::Seed;
use terrain::kernel::simd::level;
use terrain::template::{LAYERS, Settings, Template, nearest_sites};
use terrain::tile::{self, Heightmap, Mesh, MeshOptions};
use terrain::world::{World, builtin};

fn main() {
    let groups: [(&str, fn()); 4] = [
        ("regions", regions),
        ("template", template),
        ("boxes", boxes),
        ("tiles", tiles),
    ];
    let wanted: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    for (name, run) in groups {
        if wanted.is_empty() || wanted.iter().any(|wanted| wanted == name) {
            println!("\n{name}");
            run();
        }
    }
}

/// The median seconds of `work`, over at least five runs and a fifth of a second.
fn median<T>(mut work: impl FnMut(usize) -> T) -> f64 {
    let (start, mut times) = (Instant::now(), Vec::new());
    while times.len() < 5 || start.elapsed() < Duration::from_millis(200) {
        let before = Instant::now();
        black_box(work(times.len()));
        times.push(before.elapsed());
    }
    times.sort();
    times[times.len() / 2].as_secs_f64()
}

fn regions() {
    const SIDE: usize = 2048;
    let mut random = Rng::with_seed(1);
    let [few, many] = [900, 10_000].map(|count| {
        let site = |_| [0; 2].map(|_| random.u16(..SIDE as u16));
        (0..count).map(site).collect::<Vec<_>>()
    });
    let search_all = |_| dispatch!(level(), simd => brute_force(simd, &few, SIDE));
    assert!(search_all(0) == nearest_sites(&few, SIDE));
    let brute = median(search_all);
    let [few, many] = [few, many].map(|sites| median(|_| nearest_sites(&sites, SIDE)));
    println!("  900 sites, vectorised brute force {:8.2} ms", brute * 1e3);
    println!(
        "  900 sites    {:8.2} ms, 1/{:.0} of that",
        few * 1e3,
        brute / few
    );
    println!(
        "  10,000 sites {:8.2} ms, {:.2} times 900's",
        many * 1e3,
        many / few
    );
}

/// Measures every site at every pixel, 64 pixels at a time. The squares are exact in f32.
#[simd]
fn brute_force<S: Simd>(simd: S, sites: &[[u16; 2]], side: usize) -> Vec<u16> {
    let sites: Vec<_> = sites.iter().map(|site| site.map(f32::from)).collect();
    let mut regions = Vec::with_capacity(side * side);
    for first in (0..side * side).step_by(64) {
        let xs = f32x16::from_fn(simd, |lane| (first % side + lane) as f32);
        let y = (first / side) as f32;
        let mut least = [f32x16::splat(simd, f32::INFINITY); 4];
        let mut ids = least;
        for (id, site) in (0_u16..).zip(&sites) {
            let id = f32x16::splat(simd, id.into());
            for part in 0..4 {
                let dx = xs + 16.0 * part as f32 - site[0];
                let square = dx.mul_add(dx, (y - site[1]) * (y - site[1]));
                ids[part] = square.simd_lt(least[part]).select(id, ids[part]);
                least[part] = least[part].min(square);
            }
        }
        regions.extend(
            ids.iter()
                .flat_map(|ids| ids.to_array())
                .map(|id| id as u16),
        );
    }
    regions
}

fn template() {
    for (resolution, regions, threads) in [
        (1024, 900, 1),
        (1024, 900, 2),
        (1024, 10_000, 1),
        (2048, 900, 1),
    ] {
        let settings = Settings {
            resolution,
            regions,
            ..Settings::default()
        };
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        let build = |run| {
            let template = Template::new(&settings, Seed(run as u64));
            LAYERS.map(|layer| template.layer(layer))
        };
        let time = pool.install(|| median(build));
        println!(
            "  {resolution} pixels, {regions:5} regions, {threads} thread(s) {:6.0} ms",
            time * 1e3
        );
    }
}

/// Six climate axes, sampled as closely as a tile's and as far apart as a world map's.
fn boxes() {
    let world = World::builtin("hills").unwrap();
    let mut random = Rng::with_seed(2);
    for count in [100, 1000, 10_000] {
        let one = |_| LabelledBox {
            spans: (0..6)
                .map(|_| 1.6 * random.f32() - 0.9)
                .map(|low| [low, low + 0.2])
                .collect(),
            label: random.u8(..),
        };
        let index = BoxIndex::new(&(0..count).map(one).collect::<Vec<_>>());
        print!("  {count:5} boxes");
        for spacing in [1.0, 4.0, 256.0] {
            let values: Vec<_> = (0..6).map(|axis| climate(&world, axis, spacing)).collect();
            let slices: Vec<_> = values.iter().map(Vec::as_slice).collect();
            let (mut distances, mut labels) = (values[0].clone(), values[0].clone());
            let time = median(|_| index.nearest(&slices, &mut distances, &mut labels));
            print!(
                "  {:6.1} ns at {spacing} m",
                time * 1e9 / labels.len() as f64
            );
        }
        println!();
    }
}

fn climate(world: &World, seed: usize, spacing: f64) -> Vec<f32> {
    let grid = Grid {
        x0: 0,
        y0: 0,
        stride: 1,
        spacing,
        // The shape of the blocks that a world evaluates biomes in.
        width: 32,
        height: 1024,
    };
    let text = format!("perlin(x, y, wavelength = 2000, octaves = 8, seed = {seed})");
    let mut values = vec![0.0; grid.samples()];
    world
        .expression(&text)
        .unwrap()
        .grid(&grid, &mut [&mut values])
        .unwrap();
    values
}

/// Microseconds a tile, over the 64 tiles round the origin.
fn tiles() {
    println!("  world        heights       u16   normals      mesh    biomes   objects  (a tile)");
    let keys = (0..64).map(|n| TileKey {
        x: n % 8 - 4,
        y: n / 8 - 4,
        lod: 0,
    });
    let keys: Vec<_> = keys.collect();
    for (name, _) in builtin::WORLDS {
        let world = World::builtin(name).unwrap();
        let heights = |n: usize| Heightmap::generate(&world, keys[n % 64]).unwrap();
        let maps: Vec<_> = (0..64).map(heights).collect();
        let objects = |n: usize| tile::objects(&world, keys[n % 64], Some(&maps[n % 64])).unwrap();
        let times = [
            median(heights),
            median(|n| maps[n % 64].to_u16(&world).unwrap()),
            median(|n| tile::normals(&world, &maps[n % 64]).unwrap()),
            median(|n| Mesh::generate(&world, &maps[n % 64], MeshOptions::default()).unwrap()),
            median(|n| tile::biomes(&world, keys[n % 64]).unwrap()),
            median(objects),
        ];
        let columns = times.map(|time| format!("{:7.0} us", time * 1e6)).concat();
        let count = (0..64).map(|n| objects(n).len()).sum::<usize>() / 64;
        println!("  {name:10}{columns}  ({count})");
    }
}
