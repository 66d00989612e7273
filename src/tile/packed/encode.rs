//! Heights to residuals: whole steps, less what their neighbours predict.

use fearless_simd::{dispatch, f32x16, i32x16, prelude::*};
use fearless_simd_macros::simd;

use super::writer::{Residuals, Writer};
use super::{COLUMNS, GROUP, Groups, MAX_STEPS, PackError, ROWS, check};
use crate::kernel::simd::level;
use crate::kernel::vector::align_stack;

/// Packs `size` rows of `size` heights, each to the nearest whole `step`.
pub fn encode(heights: &[f32], size: usize, step: f64) -> Result<Vec<u8>, PackError> {
    check(size, step)?;
    if heights.len() != size * size {
        return Err(PackError::Malformed("it is not size by size heights"));
    }
    let groups = Groups::new(size);
    let mut writer = Writer::new(groups, steps(heights[0], 1.0 / step), step);
    let height = dispatch!(level(), simd => write(simd, heights, groups, 1.0 / step, &mut writer));
    if height.is_nan() || f64::from(height) / step > MAX_STEPS.into() {
        return Err(PackError::OutOfRange { height, step });
    }
    Ok(writer.into_bytes())
}

/// Adding this rounds to a whole number, ties to even, and leaves it in the low bits.
const ROUNDER: f64 = (3_u64 << 51) as f64;

#[inline(always)]
fn steps(height: f32, per_metre: f64) -> i32 {
    (f64::from(height) * per_metre + ROUNDER).to_bits() as i32
}

/// [`steps`] for a vector.
#[inline(always)]
fn vector_steps<S: Simd>(heights: f32x16<S>, per_metre: f64, exact_in_f32: bool) -> i32x16<S> {
    if exact_in_f32 {
        return (heights * per_metre as f32).round_ties_even().to_int();
    }
    let (low, high) = heights.widen();
    let low: i32x16<S> = (low * per_metre + ROUNDER).bitcast();
    low.unzip_low((high * per_metre + ROUNDER).bitcast::<i32x16<S>>())
}

/// Returns the greatest magnitude among the heights. If that is out of range, the bytes are junk.
#[simd]
fn write<S: Simd>(simd: S, heights: &[f32], groups: Groups, scale: f64, out: &mut Writer) -> f32 {
    align_stack();
    let edge_peak = write_edges(simd, heights, groups, scale, out);
    let power_of_two = scale.to_bits() << 12 == 0 && (scale as f32).is_normal();
    let peak = if power_of_two {
        write_blocks::<S, true>(simd, heights, groups, scale, out)
    } else {
        write_blocks::<S, false>(simd, heights, groups, scale, out)
    };
    out.write_quotients(simd);
    // The bits of magnitudes order NaN above everything.
    f32::from_bits(edge_peak.max(peak))
}

/// A row's steps, and its differences from the plane through each sample's three neighbours.
type Row<S> = (i32x16<S>, i32x16<S>);

/// Returns the bits of the greatest magnitude off the edges.
#[inline(always)]
fn write_blocks<S: Simd, const EXACT_IN_F32: bool>(
    simd: S,
    heights: &[f32],
    groups: Groups,
    scale: f64,
    out: &mut Writer,
) -> u32 {
    let size = groups.cells + 1;
    let zero = i32x16::splat(simd, 0);
    let mut peak = zero;
    // For each column of blocks, the row below its next block.
    let mut below: Vec<Row<S>> = Vec::with_capacity(groups.blocks_across);
    let mut padded = Vec::new();
    let first_row = band(heights, size, &mut padded);
    for left in (1..size).step_by(COLUMNS) {
        let row = f32x16::from_slice(simd, &first_row[left..][..COLUMNS]);
        below.push((vector_steps(row, scale, EXACT_IN_F32), zero));
    }
    for bottom in (1..size).step_by(ROWS) {
        let band = band(&heights[(bottom - 1) * size..], size, &mut padded);
        // For each row, the last lanes hold the rise and the difference just west of the next block.
        let (mut rises, mut plain) = ([zero; ROWS], [zero; ROWS]);
        let mut rows = [&[][..]; ROWS];
        for j in 0..ROWS {
            let (south, row) = (band[j * size], &band[(j + 1) * size..]);
            rises[j] = i32x16::splat(simd, steps(row[0], scale).wrapping_sub(steps(south, scale)));
            rows[j] = &row[1..].as_chunks().0[..below.len()];
        }
        for (block, below) in below.iter_mut().enumerate() {
            let (mut south, mut south_difference) = *below;
            let mut smooth = [zero; ROWS];
            for j in 0..ROWS {
                let row = f32x16::load_array_ref(simd, &rows[j][block]);
                peak = peak.max(row.abs().bitcast::<i32x16<S>>());
                let whole = vector_steps(row, scale, EXACT_IN_F32);
                let rise = whole - south;
                let difference = rise - rises[j].slide::<15>(rise);
                let west = plain[j].slide::<15>(difference);
                smooth[j] = difference - ((west + south_difference + 1) >> 1);
                (rises[j], plain[j]) = (rise, difference);
                (south, south_difference) = (whole, difference);
            }
            *below = (south, south_difference);
            let (columns, rows) = (groups.cells - block * COLUMNS, size - bottom);
            if columns < COLUMNS || rows < ROWS {
                crop(&mut plain, columns, rows);
                crop(&mut smooth, columns, rows);
            }
            out.write_group(simd, &plain, &smooth);
        }
    }
    peak.reduce_max() as u32
}

/// The first rows of `heights`, one more than a block has, with room for a block to overhang.
fn band<'a>(heights: &'a [f32], size: usize, padded: &'a mut Vec<f32>) -> &'a [f32] {
    let length = ROWS * size + 1 + (size - 1).next_multiple_of(COLUMNS);
    heights.get(..length).unwrap_or_else(|| {
        padded.clear();
        padded.extend_from_slice(heights);
        padded.resize(length, 0.0);
        padded
    })
}

/// Fills the part of a block that overhangs the tile with zeros.
#[inline(always)]
fn crop<S: Simd>(block: &mut Residuals<S>, columns: usize, rows: usize) {
    let simd = block[0].simd;
    let inside = i32x16::from_fn(simd, |i| -i32::from(i < columns));
    for (j, row) in block.iter_mut().enumerate() {
        *row = *row & inside & -i32::from(j < rows);
    }
}

/// Returns the bits of the greatest magnitude on the edges.
#[inline(always)]
fn write_edges<S: Simd>(
    simd: S,
    heights: &[f32],
    groups: Groups,
    scale: f64,
    out: &mut Writer,
) -> u32 {
    let mut peak = heights[0].abs().to_bits();
    let (mut plain, mut smooth) = (vec![0; groups.edge * GROUP], vec![0; groups.edge * GROUP]);
    for (edge, stride) in [1, groups.cells + 1].into_iter().enumerate() {
        let (mut last, mut last_difference) = (steps(heights[0], scale), 0);
        for n in 0..groups.cells {
            let height = heights[(n + 1) * stride];
            peak = peak.max(height.abs().to_bits());
            let whole = steps(height, scale);
            let difference = whole.wrapping_sub(last);
            plain[edge * groups.cells + n] = difference;
            smooth[edge * groups.cells + n] = difference.wrapping_sub(last_difference);
            (last, last_difference) = (whole, difference);
        }
    }
    for (plain, smooth) in plain.chunks_exact(GROUP).zip(smooth.chunks_exact(GROUP)) {
        let mut rows = [[i32x16::splat(simd, 0); ROWS]; 2];
        for (rows, values) in rows.iter_mut().zip([plain, smooth]) {
            for (row, values) in rows.iter_mut().zip(values.chunks_exact(COLUMNS)) {
                *row = i32x16::from_slice(simd, values);
            }
        }
        out.write_group(simd, &rows[0], &rows[1]);
    }
    peak
}
