//! The expression language, its compiler and world files.

mod accuracy;
mod docs;
mod errors;
mod files;
mod generator;
mod golden;
mod language;
mod limits;
mod quality;
mod reference;
mod same_bits;

use terrain::grid::Grid;
use terrain::world::World;

fn world(text: &str) -> World {
    World::parse("test", text).unwrap_or_else(|error| panic!("{error}"))
}

fn file_of(height: &str) -> String {
    format!("[fields]\nheight = '''\n{height}\n'''\n")
}

fn world_of(height: &str) -> World {
    world(&file_of(height))
}

fn on_grid(world: &World, grid: &Grid) -> Vec<f32> {
    let mut values = vec![0.0; grid.samples()];
    world.height().grid(grid, &mut [&mut values]).unwrap();
    values
}

fn at_points(world: &World, x: &[f64], y: &[f64]) -> Vec<f32> {
    let mut values = vec![0.0; x.len()];
    world.height().points(x, y, &mut [&mut values]).unwrap();
    values
}

fn positions(grid: &Grid) -> [Vec<f64>; 2] {
    let samples = 0..grid.samples();
    [
        samples.clone().map(|n| grid.x(n % grid.width)).collect(),
        samples.map(|n| grid.y(n / grid.width)).collect(),
    ]
}

/// Every NaN counts as the same one.
fn bits(values: &[f32]) -> Vec<u32> {
    values
        .iter()
        .map(|value| if value.is_nan() { f32::NAN } else { *value }.to_bits())
        .collect()
}

fn value_at(expression: &str, x: f64, y: f64) -> f32 {
    at_points(&world_of(expression), &[x], &[y])[0]
}

/// A square of samples whose south-west corner is at `(corner, corner)`.
fn square(corner: f64, spacing: f64, side: usize) -> Grid {
    let first = (corner / spacing) as i64;
    Grid {
        x0: first,
        y0: first,
        stride: 1,
        spacing,
        width: side,
        height: side,
    }
}
