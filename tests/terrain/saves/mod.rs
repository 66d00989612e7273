//! Saves: edits against a plain replay, through every reader of the ground.

mod bad_input;
mod exports;
mod objects;
mod operations;
pub mod plain;
pub mod random;
pub mod replay;

use terrain::edit::{Edit, Operation, Shape};
use terrain::grid::TileKey;
use terrain::save::{Save, Settings};
use terrain::tile::Heightmap;
use terrain::world::World;

const BIOMES: [&str; 3] = ["low", "high", "road"];
const KINDS: [&str; 2] = ["tree", "rock"];

/// Hills within 40 m of 0, with `BIOMES` and `KINDS`.
pub fn world(settings: &str) -> World {
    let text = format!(
        r#"
{settings}
height_range = [-40, 40]

[fields]
height = "30 * perlin(x, y, wavelength = 60, octaves = 3)"

[[biome]]
name = "low"
weight = "-height"

[[biome]]
name = "high"
weight = "height"

[[biome]]
name = "road"
weight = "-100"

[[object]]
kind = "tree"
min_distance = 3.0
max_lod = 2
probability = "height > -5"

[[object]]
kind = "rock"
min_distance = 5.0
max_lod = 2
probability = "0.8"
"#
    );
    World::parse("test", &text).unwrap_or_else(|error| panic!("{error}"))
}

fn save_of(world: &World, edits: Vec<Edit>) -> Save {
    let mut save = Save::new(world.clone(), Settings::default()).unwrap();
    save.apply(edits).unwrap();
    save
}

pub fn disc(operation: Operation, [x, y]: [f64; 2], radius: f64, falloff: f64) -> Edit {
    let shape = Some(Shape::Circle { x, y, radius });
    Edit {
        operation,
        shape,
        falloff,
    }
}

pub fn crater(centre: [f64; 2]) -> Edit {
    disc(Operation::Add { height: -4.0 }, centre, 2.0, 3.0)
}

pub fn key(x: i32, y: i32, lod: u32) -> TileKey {
    TileKey { x, y, lod }
}

pub fn heights(save: &Save, key: TileKey) -> Vec<f32> {
    Heightmap::generate(save, key).unwrap().heights().to_vec()
}
