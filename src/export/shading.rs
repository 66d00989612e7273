//! Hill shading: warm light from the north-west, and cool shadows.

use crate::grid::Grid;

/// How much of each channel the deepest shadow takes away.
const SHADOW: [f32; 3] = [0.70, 0.66, 0.52];
/// How far the brightest light moves each channel towards white.
const HIGHLIGHT: [f32; 3] = [0.46, 0.42, 0.26];
/// The sea bed shows faintly through the water.
const UNDER_WATER: f32 = 0.22;

/// Shades row `j` of `grid`. `heights` covers the grid and its apron.
pub fn shade_row(grid: &Grid, heights: &[f32], j: usize, pixels: &mut [[u8; 3]]) {
    const RUN: usize = 64;
    // Coarse samples miss the steepest slopes, so they are exaggerated more.
    let exaggeration = 1.2 * (grid.step() / 2.0).max(1.0).sqrt().sqrt();
    let gain = (exaggeration / (2.0 * grid.step())) as f32;
    for (run, pixels) in pixels.chunks_mut(RUN).enumerate() {
        let row = |dx, dy| &heights[(j + dy) * (grid.width + 2) + run * RUN + dx..][..pixels.len()];
        let [west, here, east, south, north] =
            [row(0, 1), row(1, 1), row(2, 1), row(1, 0), row(1, 2)];
        // A loop of its own, so that the compiler vectorises the square root and the division.
        let mut lights = [0.0; RUN];
        for (i, lit) in lights[..pixels.len()].iter_mut().enumerate() {
            let strength = if here[i] < 0.0 { UNDER_WATER } else { 1.0 };
            *lit = strength * light((east[i] - west[i]) * gain, (north[i] - south[i]) * gain);
        }
        for (pixel, light) in pixels.iter_mut().zip(lights) {
            *pixel = lit(*pixel, light);
        }
    }
}

/// From -1 in full shadow, through 0 on level ground, to 1 facing the sun.
fn light(rise_east: f32, rise_north: f32) -> f32 {
    let length = (1.0 + rise_east * rise_east + rise_north * rise_north).sqrt();
    let gained = (1.0 + 0.75 * (rise_east - rise_north)) / length - 1.0;
    let gained = gained * if gained > 0.0 { 2.2 } else { 1.5 };
    gained / (1.0 + 0.6 * gained.abs())
}

fn lit(pixel: [u8; 3], light: f32) -> [u8; 3] {
    let (dark, bright) = (light.clamp(-1.0, 0.0), light.clamp(0.0, 1.0));
    [0, 1, 2].map(|c| {
        let value = f32::from(pixel[c]);
        (value + value * SHADOW[c] * dark + (255.0 - value) * HIGHLIGHT[c] * bright + 0.5) as u8
    })
}
