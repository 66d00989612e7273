//! A tile's layers, the template, and the built-in worlds.

use terrain::grid::TileKey;
use terrain::kernel::positions::Positions;
use terrain::kernel::raster::Raster;
use terrain::world::World;

mod biomes;
mod heightmaps;
mod images;
mod meshes;
mod normals;
mod objects;
mod rasters;
mod regions;
mod template;
mod together;
mod worlds;

/// Ground that is steep in places and flat in others.
const HILLS: &str = r#"
[fields]
height = "40 * perlin(x, y, wavelength = 60, octaves = 4)"
"#;

/// A world of `HILLS`, with `settings` before the fields and `tables` after them.
fn hills(settings: &str, tables: &str) -> World {
    world(&format!("{settings}\n{HILLS}\n{tables}"))
}

fn world(text: &str) -> World {
    World::parse("test", text).unwrap_or_else(|error| panic!("{error}"))
}

fn key(x: i32, y: i32, lod: u32) -> TileKey {
    TileKey { x, y, lod }
}

fn height_at(world: &World, x: f64, y: f64) -> f32 {
    let mut height = [0.0];
    world
        .height()
        .points(&[x], &[y], &mut [&mut height])
        .unwrap();
    height[0]
}

/// Repeats the last coordinate up to a whole number of lines, as kernels need.
fn whole_lines(coordinates: &[f64]) -> Vec<f64> {
    let mut lines = coordinates.to_vec();
    lines.resize(lines.len().next_multiple_of(16), lines[lines.len() - 1]);
    lines
}

fn raster_on_grid(raster: &Raster, xs: &[f64], ys: &[f64]) -> Vec<f32> {
    let (x, y) = (&whole_lines(xs), &whole_lines(ys));
    let mut out = vec![f32::NAN; x.len() * ys.len()];
    raster.sample(Positions::Grid { x, y }, &mut out);
    let rows = out.chunks(x.len());
    rows.flat_map(|row| &row[..xs.len()]).copied().collect()
}

fn bits(values: &[f32]) -> Vec<u32> {
    values.iter().map(|value| value.to_bits()).collect()
}

fn cross(a: [f64; 3], b: [f64; 3]) -> [f64; 3] {
    [0, 1, 2].map(|n| a[(n + 1) % 3] * b[(n + 2) % 3] - a[(n + 2) % 3] * b[(n + 1) % 3])
}

/// The angle between two directions.
fn degrees_apart(a: [f64; 3], b: [f64; 3]) -> f64 {
    let dot = |a: [f64; 3], b: [f64; 3]| a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    let across = cross(a, b);
    dot(across, across).sqrt().atan2(dot(a, b)).to_degrees()
}

/// Up from the ground at a position, by central differences `step` metres each way.
fn normal_at(world: &World, x: f64, y: f64, step: f64) -> [f64; 3] {
    let height = |dx: f64, dy: f64| f64::from(height_at(world, x + dx * step, y + dy * step));
    let east = [2.0 * step, 0.0, height(1.0, 0.0) - height(-1.0, 0.0)];
    let north = [0.0, 2.0 * step, height(0.0, 1.0) - height(0.0, -1.0)];
    cross(east, north)
}

/// The pixels of a square that can be reached from `start` through those that `passes` allows.
fn flood(side: usize, start: usize, passes: impl Fn(usize) -> bool) -> Vec<usize> {
    let (mut reached, mut seen, mut next) = (vec![start], vec![false; side * side], 0);
    seen[start] = true;
    while let Some(&pixel) = reached.get(next) {
        let around = |at: usize| at.saturating_sub(1)..side.min(at + 2);
        for j in around(pixel / side) {
            for other in around(pixel % side).map(|i| j * side + i) {
                if passes(other) && !std::mem::replace(&mut seen[other], true) {
                    reached.push(other);
                }
            }
        }
        next += 1;
    }
    reached
}
