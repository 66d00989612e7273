//! The packed height encoding, specified in `docs/encodings.md`.
//!
//! Heights become whole steps. Each is predicted from its neighbours, and what is left over is Rice
//! coded in groups of 128. The codes are stored a bit plane at a time instead of one after another,
//! so the encoder needs only vector compares and no bit shuffling.
//!
//! ```
//! use terrain::tile::packed;
//!
//! let bytes = packed::encode(&[1.0, 1.26, 0.9, 1.5], 2, 0.25)?;
//! assert_eq!(packed::decode(&bytes)?.heights, [1.0, 1.25, 1.0, 1.5]);
//! # Ok::<(), packed::PackError>(())
//! ```

mod decode;
mod encode;
mod writer;

pub use decode::{Unpacked, decode};
pub use encode::encode;

use crate::grid::MAX_TILE_CELLS;

/// A height may be this many steps from zero. Further out, an f32 is coarser than a step.
pub const MAX_STEPS: i32 = 1 << 24;

const FORMAT: u16 = 1;
const HEADER_LEN: usize = 16;
const SIZES: std::ops::RangeInclusive<usize> = 2..=MAX_TILE_CELLS as usize + 1;

/// Samples off the south and west edges are grouped in blocks of this shape.
const COLUMNS: usize = 16;
const ROWS: usize = 8;
const GROUP: usize = COLUMNS * ROWS;
const PLANE_LEN: usize = GROUP / 8;

/// The bit of a group's mode that says its differences are predicted from their neighbours'. The
/// other bits are 0 for a group of zeros, else one more than its number of planes.
const SMOOTH: u8 = 0x80;
const MAX_PLANES: u32 = 28;

/// Why heights could not be packed or unpacked.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum PackError {
    /// A height is not finite, or is more than [`MAX_STEPS`] steps from zero.
    #[error(
        "a height of {height:?} m is past the packed encoding's limit of {MAX_STEPS} steps of \
         {step:?} m: raise `height_step`, or ask for f32 heights"
    )]
    OutOfRange {
        /// The furthest from zero, without its sign.
        height: f32,
        /// In metres.
        step: f64,
    },
    /// The size, the step or the bytes are not those of any tile.
    #[error("not a packed tile: {0}")]
    Malformed(&'static str),
}

/// The most bytes that [`encode`] gives for a tile with `size` samples a side.
pub fn max_len(size: usize) -> usize {
    // A group's quotients add up to less than 256, and each of the 256 rounds may waste a byte.
    let group = 1 + MAX_PLANES as usize * PLANE_LEN + (GROUP + 256) / 8;
    HEADER_LEN + Groups::new(size).count * group + 256
}

fn check(size: usize, step: f64) -> Result<(), PackError> {
    if !SIZES.contains(&size) {
        return Err(PackError::Malformed("its size is not from 2 to 513"));
    }
    if !(step.is_normal() && step > 0.0) {
        return Err(PackError::Malformed("its step is not a number above 0"));
    }
    Ok(())
}

/// How a tile's samples are grouped: first the south and west edges, then the blocks.
#[derive(Clone, Copy)]
struct Groups {
    cells: usize,
    edge: usize,
    blocks_across: usize,
    count: usize,
}

impl Groups {
    fn new(size: usize) -> Self {
        let cells = size.saturating_sub(1);
        let (edge, blocks_across) = ((2 * cells).div_ceil(GROUP), cells.div_ceil(COLUMNS));
        Self {
            cells,
            edge,
            blocks_across,
            count: edge + blocks_across * cells.div_ceil(ROWS),
        }
    }
}
