//! Hill shading: warm light from the north-west, and cool shadows.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::palette::{Pixel, whole};
use crate::grid::Grid;
use crate::kernel::simd::level;

/// How much of each channel the deepest shadow takes away.
const SHADOW: [f32; 3] = [0.70, 0.66, 0.52];
/// How far the brightest light moves each channel towards white.
const HIGHLIGHT: [f32; 3] = [0.46, 0.42, 0.26];
/// The sea bed shows faintly through the water.
const UNDER_WATER: f32 = 0.22;

/// Shades row `j` of `grid`. `heights` covers the grid and its apron.
pub fn shade_row(grid: &Grid, heights: &[f32], j: usize, pixels: &mut [Pixel]) {
    // Coarse samples miss the steepest slopes, so they are exaggerated more.
    let exaggeration = 1.2 * (grid.step() / 2.0).max(1.0).sqrt().sqrt();
    let gain = (exaggeration / (2.0 * grid.step())) as f32;
    let row = |dx, dy| &heights[(j + dy) * (grid.width + 2) + dx..][..grid.width];
    let around = [row(0, 1), row(1, 1), row(2, 1), row(1, 0), row(1, 2)];
    dispatch!(level(), simd => shade(simd, around, gain, pixels));
}

#[simd]
fn shade<S: Simd>(_: S, around: [&[f32]; 5], gain: f32, pixels: &mut [Pixel]) {
    let [west, here, east, south, north] = around;
    let rises = west.iter().zip(east).zip(south.iter().zip(north));
    for ((pixel, &here), ((west, east), (south, north))) in pixels.iter_mut().zip(here).zip(rises) {
        let strength = if here < 0.0 { UNDER_WATER } else { 1.0 };
        let light = strength * light((east - west) * gain, (north - south) * gain);
        *pixel = lit(*pixel, 0, light) | lit(*pixel, 1, light) | lit(*pixel, 2, light);
    }
}

/// From -1 in full shadow, through 0 on level ground, to 1 facing the sun.
#[inline(always)]
fn light(rise_east: f32, rise_north: f32) -> f32 {
    let length = (1.0 + rise_east * rise_east + rise_north * rise_north).sqrt();
    let gained = (1.0 + 0.75 * (rise_east - rise_north)) / length - 1.0;
    let gained = gained * if gained > 0.0 { 2.2 } else { 1.5 };
    let light = gained / (1.0 + 0.6 * gained.abs());
    // This also catches the NaN of a slope that overflows.
    if light > -1.0 { light } else { -1.0 }
}

/// One channel of a pixel under a light, in its place.
#[inline(always)]
fn lit(pixel: Pixel, channel: usize, light: f32) -> Pixel {
    let value = (pixel >> (8 * channel) & 0xff) as i32 as f32;
    let room = if light < 0.0 {
        value * SHADOW[channel]
    } else {
        (255.0 - value) * HIGHLIGHT[channel]
    };
    whole(value + room * light) << (8 * channel)
}
