//! One axis of a lattice: from a coordinate to a cell and a fraction, equally fine everywhere.

use fearless_simd::prelude::*;

use super::vector::{Doubles, Exact, Floats, Words, load, width};

/// What a step of one cell adds to a hash key, along x and along y.
pub const KEY_STEPS: [u32; 2] = [0x9e37_79b1, 0x6c8e_9cf5];

/// Maps coordinates to `coordinate * frequency + offset`, in fixed point.
///
/// One fused multiply-add onto a large constant rounds that product to a whole number of
/// `2^-precision` cells and leaves the number in the low bits of the sum.
#[derive(Clone, Copy, Debug)]
pub struct Axis {
    frequency: f64,
    /// The offset plus the large constant.
    bias: f64,
    /// Brings the binary point to the middle of 64 bits.
    shift: u32,
    key_step: u32,
    /// The key of a cell whose number is 0.
    key_origin: u32,
    /// Cells per metre of warp.
    pub warp_scale: f32,
}

/// A vector of places along an axis.
#[derive(Clone, Copy)]
pub struct Place<S: Simd> {
    /// The cell's number plus a constant of the axis, wrapping.
    pub cell: Words<S>,
    /// How far across the cell, from 0 to 1.
    pub fraction: Floats<S>,
}

impl Axis {
    /// The x (0) or y (1) axis, for coordinates no larger than `reach`. Cell 0 gets `key`.
    pub fn new(axis: usize, frequency: f64, offset: f64, key: u32, reach: f64) -> Self {
        let cells = (reach * frequency + 2.0).to_bits() >> 52;
        let precision = (1023 + 50_u64).saturating_sub(cells).min(32);
        let large = f64::from_bits((1023 + 52 - precision) << 52) * 1.5;
        let key_step = KEY_STEPS[axis];
        let first_cell = (large.to_bits() >> precision) as u32;
        Self {
            frequency,
            bias: large + offset,
            shift: 32 - precision as u32,
            key_step,
            key_origin: key.wrapping_sub(first_cell.wrapping_mul(key_step)),
            warp_scale: frequency as f32,
        }
    }

    /// Whether places rise steadily between two coordinates, by fewer than `cells`.
    #[inline(always)]
    pub fn spans_under(&self, [first, last]: [f64; 2], cells: f64) -> bool {
        let (first, last) = (first * self.frequency, last * self.frequency);
        (last - first).abs() < cells && first.abs() + cells < self.bias / 4.0
    }

    /// The places of the vector of coordinates that starts at `at`.
    #[inline(always)]
    pub fn place<S: Simd>(&self, simd: S, coordinates: &[f64], at: usize) -> Place<S> {
        let coordinates = &coordinates[at..at + width::<S>()];
        let low: Doubles<S> = load(simd, coordinates, 0);
        let high: Doubles<S> = load(simd, coordinates, width::<S>() / 2);
        let low = low.fma(self.frequency, self.bias).to_bits() << self.shift;
        let high = high.fma(self.frequency, self.bias).to_bits() << self.shift;
        let (fraction, cell) = low
            .bitcast::<Words<S>>()
            .deinterleave(high.bitcast::<Words<S>>());
        let fraction = Floats::<S>::from_bits(fraction >> 9 | 1_f32.to_bits()) - 1.0;
        Place { cell, fraction }
    }

    /// How many whole cells a warp moves a fraction by, and the new fraction.
    #[inline(always)]
    pub fn displace<S: Simd>(&self, fraction: Floats<S>, warp: Floats<S>) -> [Floats<S>; 2] {
        let moved = warp.fma(self.warp_scale, fraction);
        let cells = moved.floor();
        [cells, moved - cells]
    }

    /// A place moved by a warp.
    #[inline(always)]
    pub fn warped<S: Simd>(&self, place: Place<S>, warp: Floats<S>) -> Place<S> {
        let [cells, fraction] = self.displace::<S>(place.fraction, warp);
        let cell = place.cell + cells.whole();
        Place { cell, fraction }
    }

    /// The hash keys of cells.
    #[inline(always)]
    pub fn key<S: Simd>(&self, cell: Words<S>) -> Words<S> {
        cell * self.key_step + self.key_origin
    }
}

/// The hash of a lattice vertex from its two keys. Its high bits are the good ones.
///
/// Squaring costs no more than multiplying by a constant, and leaves no diagonal streaks.
#[inline(always)]
pub fn vertex_hash<S: Simd>(key_x: Words<S>, key_y: Words<S>) -> Words<S> {
    let key = key_x ^ key_y;
    key * key
}

/// The column and row of each of a run of cells that starts at `first`, `columns` to a row.
#[inline(always)]
pub fn cell_run<S: Simd>(simd: S, first: f32, columns: f32) -> [Floats<S>; 2] {
    let number = super::vector::lane_numbers(simd) + first;
    let row = ((number + 0.5) * (1.0 / columns)).floor();
    [row.fma(-columns, number), row]
}
