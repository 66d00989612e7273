//! Times a save of a million edits, scattered and piled on one place, beside its unedited world.
//!
//! `cargo bench --bench saves [-- WORLD...]`. All on one thread.

use std::hint::black_box;
use std::time::Instant;

use fastrand::Rng;
use terrain::edit::{Edit, Operation, Shape, Snapshot};
use terrain::grid::TileKey;
use terrain::query::{Ground, HeightMode};
use terrain::save::{Save, Settings};
use terrain::tile::{Layer, Tile};
use terrain::world::World;

const EDITS: usize = 1_000_000;
const BATCH: usize = 100;
const ROUNDS: usize = 101;

/// Each a name, and the metres along the side of the square that the edits fall in.
const SPREADS: [(&str, f64); 2] = [("piled", 200.0), ("scattered", 30_000.0)];

fn main() {
    let mut worlds: Vec<_> = std::env::args()
        .skip(1)
        .filter(|arg| !arg.starts_with('-'))
        .collect();
    if worlds.is_empty() {
        worlds = vec!["hills".into(), "continents".into()];
    }
    for name in worlds {
        let world = World::builtin(&name).expect("a built-in world");
        for (spread, side) in SPREADS {
            println!("\n{name}, {spread}");
            measure(&world, side);
        }
    }
}

/// A crater 5 m across, or a mound, in a square that starts 20 m north-east of the origin.
fn crater(random: &mut Rng, side: f64) -> Edit {
    let [x, y] = [(); 2].map(|()| 20.0 + side * random.f64());
    Edit {
        operation: Operation::Add {
            height: random.f64() - 0.5,
        },
        shape: Some(Shape::Circle { x, y, radius: 1.0 }),
        falloff: 1.5,
    }
}

fn measure(world: &World, side: f64) {
    let settings = Settings {
        scratch_folder: Some(std::env::temp_dir()),
        ..Settings::default()
    };
    let (mut save, mut random) = (
        Save::new(world.clone(), settings).expect("valid settings"),
        Rng::with_seed(1),
    );
    let start = Instant::now();
    for _ in 0..EDITS / BATCH {
        let batch: Vec<_> = (0..BATCH).map(|_| crater(&mut random, side)).collect();
        save.replay(&batch).expect("valid edits");
    }
    let replayed = start.elapsed();
    let tile = |key| {
        move |ground: Snapshot| {
            drop(black_box(Tile::generate(
                ground,
                key,
                &[Layer::PackedHeights],
            )))
        }
    };
    let at_origin = |lod| tile(TileKey { x: 0, y: 0, lod });
    at_origin(0)(save.snapshot());
    println!(
        "  replayed in {replayed:.2?}; the first tile after {:.2?}",
        start.elapsed()
    );

    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    (status.lines().filter(|line| line.starts_with("VmRSS"))).for_each(|line| println!("  {line}"));

    let [x, y] = [(); 2].map(|()| Vec::from_iter((0..1000).map(|_| 20.0 + 200.0 * random.f64())));
    let mut compare = |name: &str, read: &dyn Fn(Snapshot)| {
        let mut times = [Vec::new(), Vec::new()];
        for round in 0..ROUNDS {
            save.apply(vec![crater(&mut random, 200.0)])
                .expect("a valid edit");
            // Whichever goes first finds the processor's cache and the heap as the edit has left them.
            for n in [round % 2, 1 - round % 2] {
                let start = Instant::now();
                read([save.snapshot(), world.into()][n]);
                times[n].push(start.elapsed());
            }
        }
        let first = times[0][0];
        let [edited, own] = times.map(|mut times| *times.select_nth_unstable(ROUNDS / 2).1);
        let ratio = edited.div_duration_f64(own);
        println!("  {name:<22} {edited:>8.1?}, {ratio:.2} times the world's; at first {first:.1?}");
    };
    println!("  after one more edit:");
    compare(
        "an untouched tile",
        &tile(TileKey {
            x: -2,
            y: 0,
            lod: 0,
        }),
    );
    for lod in [0, 3, 7] {
        compare(&format!("the tile at LOD {lod}"), &at_origin(lod));
    }
    let layers = [Layer::PackedHeights, Layer::Normals, Layer::Objects];
    for lod in [0, 7] {
        let key = TileKey { x: 0, y: 0, lod };
        compare(&format!("three layers at LOD {lod}"), &|ground| {
            drop(black_box(Tile::generate(ground, key, &layers)))
        });
    }
    for count in [1, 1000] {
        let (x, y) = (&x[..count], &y[..count]);
        let read = |ground: Snapshot| {
            drop(black_box(Ground::new(ground).heights(
                x,
                y,
                HeightMode::Surface,
                false,
            )))
        };
        compare(&format!("{count} heights"), &read);
    }

    let smooth = |_| Edit {
        operation: Operation::Smooth,
        ..crater(&mut random, 20.0)
    };
    let (batch, start) = ((0..10_000).map(smooth).collect(), Instant::now());
    save.apply(batch).expect("valid edits");
    println!(
        "  10,000 smoothings of one place, in one batch: {:.2?}",
        start.elapsed()
    );
}
