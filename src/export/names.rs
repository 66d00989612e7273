//! What a designer's typing stands for.

use crate::kernel::hash::Seed;
use crate::world::{Output, World};

/// `biome` is the biome's index, unless a field has that name.
pub fn output_named<'a>(world: &World, name: &'a str) -> Output<'a> {
    match name {
        "height" => Output::Height,
        "biome" | "biomes" if !world.fields().contains(&name) => Output::Biome,
        _ => Output::Field(name),
    }
}

/// Any 64-bit integer is itself. Anything else is text, as in a world file.
pub fn seed_named(text: &str) -> i64 {
    let unsigned = || text.parse().unwrap_or_else(|_| Seed::from_text(text).0);
    text.parse().unwrap_or_else(|_| unsigned().cast_signed())
}
