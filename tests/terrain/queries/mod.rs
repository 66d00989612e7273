//! Heights, rays, searches, viewers and the packed encoding, through the library.

mod areas;
mod heights;
mod packed;
mod rays;
mod searches;
mod viewers;

use std::sync::Arc;

use terrain::grid::TileKey;
use terrain::query::QueryError;
use terrain::tile::Heightmap;
use terrain::world::World;

const SURFACES: [&str; 3] = ["main_diagonal", "anti_diagonal", "bilinear"];
const ROUGH: &str = "30 * perlin(x, y, wavelength = 70, octaves = 5, fractal = 'ridged')";

/// A world with some top-level settings and a height.
fn world(settings: &str, height: &str) -> World {
    let text = format!("{settings}\n[fields]\nheight = \"{height}\"");
    World::parse("test", &text).unwrap_or_else(|error| panic!("{error}"))
}

/// A lookup that has every tile for which `has` holds.
fn tiles(world: &World, has: fn(TileKey) -> bool) -> impl Fn(TileKey) -> Option<Arc<Heightmap>> {
    let made = std::cell::RefCell::new(std::collections::HashMap::new());
    move |key| {
        let generate = || Heightmap::generate(world, key).ok().map(Arc::new);
        has(key).then(|| {
            made.borrow_mut()
                .entry(key)
                .or_insert_with(generate)
                .clone()
        })?
    }
}

fn chequered(key: TileKey) -> bool {
    (key.x ^ key.y) & 1 == 0
}

fn between(random: &mut fastrand::Rng, low: f64, high: f64) -> f64 {
    low + (high - low) * random.f64()
}

/// The field that a refusal names.
#[track_caller]
fn refused<T: std::fmt::Debug>(result: Result<T, QueryError>) -> String {
    match result {
        Err(QueryError::Invalid { field, .. }) => field,
        other => panic!("expected a refusal, got {other:?}"),
    }
}
