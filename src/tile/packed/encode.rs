//! Heights to packed bytes.

use fearless_simd::{dispatch, f32x16, i16x32, i32x16, prelude::*, u8x64};
use fearless_simd_macros::simd;

use super::{
    COLUMNS, FORMAT, GROUP, Groups, HEADER_LEN, MAX_PLANES, MAX_STEPS, PLANE_LEN, PackError, ROWS,
    SMOOTH, check,
};
use crate::kernel::simd::level;

/// Bytes in the widest vector, and so bits in one of its masks.
const LANES: usize = 64;

/// Packs `size` rows of `size` heights, each to the nearest whole `step`.
pub fn encode(heights: &[f32], size: usize, step: f64) -> Result<Vec<u8>, PackError> {
    check(size, step)?;
    if heights.len() != size * size {
        return Err(PackError::Malformed("it is not size by size heights"));
    }
    let groups = Groups::new(size);
    let mut writer = Writer {
        bytes: Vec::with_capacity(HEADER_LEN + groups.count * GROUP),
        groups: 0,
        quotients: Vec::with_capacity(groups.count * GROUP + LANES),
    };
    writer.bytes.extend(FORMAT.to_le_bytes());
    writer.bytes.extend((size as u16).to_le_bytes());
    writer
        .bytes
        .extend(steps(heights[0], 1.0 / step).to_le_bytes());
    writer.bytes.extend(step.to_le_bytes());
    writer.bytes.resize(HEADER_LEN + groups.count, 0);

    let height = dispatch!(level(), simd => write(simd, heights, groups, 1.0 / step, &mut writer));
    if height.is_nan() || f64::from(height) / step > MAX_STEPS.into() {
        return Err(PackError::OutOfRange { height, step });
    }
    writer.bytes.shrink_to_fit();
    Ok(writer.bytes)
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
    let edge_peak = write_edges(simd, heights, groups, scale, out);
    let (cells, size) = (groups.cells, groups.cells + 1);
    let power_of_two = scale.to_bits() << 12 == 0 && (scale as f32).is_normal();
    let zero = i32x16::splat(simd, 0);
    let mut peak = zero;
    // For each column of blocks, the steps and the differences of the row below the next block.
    let mut below = Vec::with_capacity(groups.blocks_across);
    for left in (1..size).step_by(COLUMNS) {
        let row = load(simd, &heights[left..]);
        below.push((vector_steps(row, scale, power_of_two), zero));
    }
    for bottom in (1..size).step_by(ROWS) {
        let rows = ROWS.min(size - bottom);
        // For each row, the last lanes hold the rise and the difference just west of the next block.
        let (mut west_rises, mut west_differences) = ([zero; ROWS], [zero; ROWS]);
        for (j, rise) in (bottom..size).zip(&mut west_rises) {
            let south = steps(heights[(j - 1) * size], scale);
            *rise = i32x16::splat(simd, steps(heights[j * size], scale).wrapping_sub(south));
        }
        for (left, below) in (1..size).step_by(COLUMNS).zip(&mut below) {
            let (mut south, mut south_difference) = *below;
            let mut smooth = [zero; ROWS];
            for j in 0..ROWS {
                let row = load(simd, &heights[(bottom + j).min(cells) * size + left..]);
                peak = peak.max(row.abs().bitcast::<i32x16<S>>());
                let whole = vector_steps(row, scale, power_of_two);
                let rise = whole - south;
                let difference = rise - west_rises[j].slide::<15>(rise);
                let west = west_differences[j].slide::<15>(difference);
                smooth[j] = difference - ((west + south_difference + 1) >> 1);
                (west_rises[j], west_differences[j]) = (rise, difference);
                (south, south_difference) = (whole, difference);
            }
            *below = (south, south_difference);
            if rows < ROWS || left + COLUMNS > size {
                crop(&mut west_differences, size - left, rows);
                crop(&mut smooth, size - left, rows);
            }
            out.write_group(simd, &west_differences, &smooth);
        }
    }
    out.write_quotients(simd);
    // The bits of magnitudes order NaN above everything.
    f32::from_bits(edge_peak.max(peak.reduce_max() as u32))
}

/// The first heights of a slice. Past a row's end they are the next row's, or zeros.
#[inline(always)]
fn load<S: Simd>(simd: S, heights: &[f32]) -> f32x16<S> {
    if let Some(first) = heights.first_chunk() {
        return f32x16::load_array_ref(simd, first);
    }
    let mut padded = [0.0; COLUMNS];
    padded[..heights.len()].copy_from_slice(heights);
    f32x16::load_array(simd, padded)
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

struct Writer {
    bytes: Vec<u8>,
    /// How many have been written.
    groups: usize,
    /// What each residual has above its group's planes.
    quotients: Vec<u8>,
}

type Residuals<S> = [i32x16<S>; ROWS];

impl Writer {
    /// Writes a group's mode and planes, for whichever prediction left less.
    #[inline(always)]
    fn write_group<S: Simd>(&mut self, simd: S, plain: &Residuals<S>, smooth: &Residuals<S>) {
        let (plain_total, smooth_total) = (total(plain), total(smooth));
        let (residuals, total, mode) = if smooth_total < plain_total {
            (smooth, smooth_total, SMOOTH)
        } else {
            (plain, plain_total, 0)
        };
        // The fewest planes under which the quotients add up to less than 256, so each fits a byte.
        let planes = match total {
            LARGE.. => MAX_PLANES,
            _ => u32::BITS - ((2 * total) >> 8).leading_zeros(),
        };
        self.bytes[HEADER_LEN + self.groups] = mode | if total > 0 { planes as u8 + 1 } else { 0 };
        self.groups += 1;
        if total == 0 {
            return;
        }
        let mut zigzag = *residuals;
        for value in &mut zigzag {
            *value = (*value << 1) ^ (*value >> 31);
        }
        for half in byte_at(&zigzag, planes) {
            self.quotients.extend_from_slice(half.as_slice());
        }
        for first in (0..planes).step_by(8) {
            self.write_planes(simd, byte_at(&zigzag, first), (planes - first).min(8));
        }
    }

    /// Making all eight and dropping the rest is faster than a loop of unpredictable length.
    #[inline(always)]
    fn write_planes<S: Simd>(&mut self, simd: S, halves: [u8x64<S>; 2], count: u32) {
        let start = self.bytes.len();
        self.bytes.extend_from_slice(&[0; 8 * PLANE_LEN]);
        let words = &mut self.bytes[start..].as_chunks_mut::<8>().0[..16];
        for (half, mut bytes) in halves.into_iter().enumerate() {
            for plane in (0..8).rev() {
                let signs = simd.simd_lt_i8x64(bytes.bitcast(), 0.simd_into(simd));
                words[2 * plane + half] = signs.to_bitmask().to_le_bytes();
                bytes += bytes;
            }
        }
        self.bytes.truncate(start + count as usize * PLANE_LEN);
    }

    /// Round `n` has a bit for each quotient of at least `n`, set if it is more.
    #[inline(always)]
    fn write_quotients<S: Simd>(&mut self, simd: S) {
        let mut left = self.quotients.len();
        self.quotients.resize(left + LANES, 0);
        for round in 0..=u8::MAX {
            let start = self.bytes.len();
            self.bytes.resize(start + left.div_ceil(LANES) * 8, 0);
            let (quotients, mut kept) = (&mut self.quotients[..], 0);
            for (n, word) in self.bytes[start..].as_chunks_mut().0.iter_mut().enumerate() {
                let values = u8x64::from_slice(simd, &quotients[n * LANES..][..LANES]);
                let more = values.simd_gt(round);
                let bits = more.to_bitmask();
                *word = bits.to_le_bytes();
                values
                    .compress(more)
                    .store_slice(&mut quotients[kept..][..LANES]);
                kept += bits.count_ones() as usize;
            }
            self.bytes.truncate(start + left.div_ceil(8));
            quotients[kept..][..LANES].fill(0);
            left = kept;
            if left == 0 {
                break;
            }
        }
    }
}

/// Totals are exact below this. Valid residuals are within 2^27, so a lane's own cannot overflow.
const LARGE: u32 = 1 << 26;

/// The sum of the residuals' magnitudes.
#[inline(always)]
fn total<S: Simd>(residuals: &Residuals<S>) -> u32 {
    let mut sums = residuals[0].unsigned_abs();
    for row in &residuals[1..] {
        sums += row.unsigned_abs();
    }
    sums.min(LARGE).reduce_sum()
}

/// The eight bits of each value from bit `shift` up.
#[inline(always)]
fn byte_at<S: Simd>(values: &Residuals<S>, shift: u32) -> [u8x64<S>; 2] {
    let mut pairs = [i16x32::splat(values[0].simd, 0); ROWS / 2];
    for (pair, values) in pairs.iter_mut().zip(values.chunks_exact(2)) {
        *pair = (values[0] >> shift).narrow(values[1] >> shift);
    }
    [
        pairs[0].narrow(pairs[1]).bitcast(),
        pairs[2].narrow(pairs[3]).bitcast(),
    ]
}
