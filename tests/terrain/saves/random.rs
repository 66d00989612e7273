//! Random edits of every shape and operation.

use fastrand::Rng;
use terrain::edit::{Edit, LevelMode, Operation, Shape};
use terrain::tile::Object;

use super::{BIOMES, KINDS};

pub fn within(random: &mut Rng, reach: f64) -> f64 {
    (2.0 * random.f64() - 1.0) * reach
}

/// An edit that lies within `reach` metres of the origin, and spreads up to 15 m further.
pub fn edit(random: &mut Rng, reach: f64, objects: &[(Object, bool)]) -> Edit {
    let size = |random: &mut Rng| [0.0, 0.4, 2.0, 6.0][random.usize(..4)] * random.f64();
    // Whole numbers put edges exactly on samples and on tiles' borders.
    let place = |random: &mut Rng| match within(random, reach) {
        at if random.bool() => at.round(),
        at => at,
    };
    let (x, y) = (place(random), place(random));
    let mut shape = Some(match random.u8(..4) {
        0 | 1 => Shape::Circle {
            x,
            y,
            radius: size(random),
        },
        2 => Shape::Box {
            x,
            y,
            half_x: size(random),
            half_y: size(random),
            angle: within(random, 7.0),
        },
        _ => Shape::Path {
            points: (0..random.usize(1..5))
                .map(|_| {
                    [
                        within(random, reach),
                        within(random, reach),
                        within(random, 40.0),
                    ]
                })
                .collect(),
            width: size(random),
        },
    });
    let modes = [LevelMode::Both, LevelMode::CutOnly, LevelMode::FillOnly];
    let operation = match random.u8(..14) {
        0..4 => Operation::Add {
            height: within(random, 20.0),
        },
        4..7 => Operation::Level {
            height: within(random, 60.0),
            mode: modes[random.usize(..3)],
        },
        7 => Operation::Smooth,
        8 => Operation::Restore,
        9 | 10 => Operation::Paint {
            biome: BIOMES[random.usize(..3)].into(),
        },
        11 => Operation::ClearObjects {
            kinds: KINDS
                .iter()
                .filter(|_| random.bool())
                .map(|&kind| kind.into())
                .collect(),
        },
        12 => {
            let (Object { id, x, y, .. }, _) = objects[random.usize(..objects.len())];
            shape = None;
            Operation::RemoveObject {
                id,
                x: x + within(random, 0.9),
                y: y + within(random, 0.9),
            }
        }
        _ => {
            let (width, rows) = (random.usize(1..12), random.usize(1..12));
            let heights = (0..width * rows)
                .map(|_| within(random, 60.0) as f32)
                .collect();
            shape = shape.filter(|_| random.bool());
            Operation::Patch {
                column: x as i64 - 5,
                row: y as i64 - 5,
                width,
                heights,
            }
        }
    };
    Edit {
        operation,
        shape,
        falloff: size(random),
    }
}
