//! Heights on a grid, and their 16-bit encoding.

use std::ops::Range;
use std::sync::OnceLock;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::{Buffer, TileError};
use crate::edit::Snapshot;
use crate::grid::{Grid, TileKey};
use crate::kernel::{raster::extremes, simd::level};

/// The heights of a tile, or of any other grid.
#[derive(Clone, Debug)]
pub struct Heightmap {
    grid: Grid,
    heights: Buffer<f32>,
    extremes: [f32; 2],
    peaks: OnceLock<Vec<f32>>,
}

impl Heightmap {
    /// Cells along the side of a block of [`Self::peaks`].
    pub(crate) const PEAK_CELLS: usize = 16;

    /// Evaluates a tile on the calling thread.
    pub fn generate<'a>(ground: impl Into<Snapshot<'a>>, key: TileKey) -> Result<Self, TileError> {
        let ground = ground.into();
        let grid = ground.layout().tile(key)?;
        let mut heights = vec![0.0; grid.samples()];
        ground.height().grid(&grid, &mut [&mut heights])?;
        Ok(Self::new(grid, heights))
    }

    /// Evaluates any grid, in bands on the current rayon pool.
    pub fn par_generate<'a>(
        ground: impl Into<Snapshot<'a>>,
        grid: Grid,
    ) -> Result<Self, TileError> {
        let mut heights = vec![0.0; grid.samples()];
        ground
            .into()
            .height()
            .par_grid(&grid, &mut [&mut heights])?;
        Ok(Self::new(grid, heights))
    }

    /// Wraps finite heights that were evaluated elsewhere.
    ///
    /// # Panics
    /// Unless there is one height for each sample of the grid.
    pub fn new(grid: Grid, heights: Vec<f32>) -> Self {
        assert_eq!(heights.len(), grid.samples(), "one height a sample");
        Self {
            grid,
            extremes: extremes(&heights),
            heights: Buffer(heights),
            peaks: OnceLock::new(),
        }
    }

    /// Where the samples lie.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Row-major, with row 0 at the lowest y.
    pub fn heights(&self) -> &[f32] {
        &self.heights
    }

    /// The heights as little-endian f32.
    pub fn bytes(&self) -> &[u8] {
        self.heights.bytes()
    }

    /// The lowest sample.
    pub fn min(&self) -> f32 {
        self.extremes[0]
    }

    /// The highest sample.
    pub fn max(&self) -> f32 {
        self.extremes[1]
    }

    /// The highest sample of each block of cells, row-major, for rays to skip over.
    pub(crate) fn peaks(&self) -> &[f32] {
        let blocks = |size: usize| {
            let firsts = (0..size - 1).step_by(Self::PEAK_CELLS);
            firsts.map(move |first| first..size.min(first + Self::PEAK_CELLS + 1))
        };
        let higher = |a: f32, b: f32| if a > b { a } else { b };
        self.peaks.get_or_init(|| {
            let mut peaks = Vec::new();
            for rows in blocks(self.grid.height) {
                let mut columns = self.row(rows.start).to_vec();
                for j in rows.skip(1) {
                    for (peak, &height) in columns.iter_mut().zip(self.row(j)) {
                        *peak = higher(*peak, height);
                    }
                }
                let peak =
                    |span: Range<usize>| columns[span].iter().copied().fold(f32::MIN, higher);
                peaks.extend(blocks(self.grid.width).map(peak));
            }
            peaks
        })
    }

    /// The heights of row `j`.
    #[inline]
    pub fn row(&self, j: usize) -> &[f32] {
        &self.heights[j * self.grid.width..][..self.grid.width]
    }

    /// The corners of cell `(i, j)`, in the order that [`crate::grid::Surface`] takes them.
    #[inline]
    pub fn corners(&self, i: usize, j: usize) -> [f32; 4] {
        let (south, north) = (self.row(j), self.row(j + 1));
        [south[i], south[i + 1], north[i], north[i + 1]]
    }

    /// The heights in 16 bits over the world's range.
    pub fn to_u16<'a>(&self, ground: impl Into<Snapshot<'a>>) -> Result<Buffer<u16>, TileError> {
        let range = ground.into().height_range().ok_or(TileError::Unbounded)?;
        Ok(encode_u16(&self.heights, range))
    }
}

impl PartialEq for Heightmap {
    fn eq(&self, other: &Self) -> bool {
        self.grid == other.grid && self.heights == other.heights
    }
}

impl AsRef<[u8]> for Heightmap {
    fn as_ref(&self) -> &[u8] {
        self.bytes()
    }
}

/// Maps `range` onto 0 to 65535, to the nearest code. Values past an end take that end's code, and
/// an empty range gives 0.
pub fn encode_u16(values: &[f32], range: [f32; 2]) -> Buffer<u16> {
    let [low, high] = range.map(f64::from);
    let mut codes = vec![0; values.len()];
    if high > low {
        let scale = f64::from(u16::MAX) / (high - low);
        dispatch!(level(), simd => quantise(simd, values, low, scale, &mut codes));
    }
    Buffer(codes)
}

/// The value that a 16-bit code stands for.
pub fn decode_u16(code: u16, range: [f32; 2]) -> f64 {
    let [low, high] = range.map(f64::from);
    low + f64::from(code) / f64::from(u16::MAX) * (high - low)
}

#[simd]
fn quantise<S: Simd>(_: S, values: &[f32], low: f64, scale: f64, codes: &mut [u16]) {
    // Adding 2^52 rounds to a whole number and leaves it in the low bits, which vectorises where
    // a saturating cast does not.
    const ROUNDER: f64 = (1_u64 << 52) as f64;
    for (code, &value) in codes.iter_mut().zip(values) {
        let exact = (f64::from(value) - low) * scale;
        let exact = if exact > 0.0 { exact } else { 0.0 };
        let exact = if exact < 65535.0 { exact } else { 65535.0 };
        *code = (exact + ROUNDER).to_bits() as u16;
    }
}
