//! Where a kernel samples.

use std::ops::Range;

use super::vector::LANES;

/// The most rows in [`Positions::Grid`].
pub const MAX_ROWS: usize = 272;
/// The most columns in [`Positions::Grid`].
pub const MAX_COLUMNS: usize = 64;

/// The positions of a kernel's results.
#[derive(Clone, Copy, Debug)]
pub enum Positions<'a> {
    /// Rows of samples.
    Grid {
        /// One value a column, in whole lines.
        x: &'a [f64],
        /// One value a row, and then spare values to fill a line.
        y: &'a [f64],
    },
    /// Samples anywhere, in whole lines.
    Points {
        /// One value a sample.
        x: &'a [f64],
        /// One value a sample.
        y: &'a [f64],
    },
}

impl Positions<'_> {
    /// The position of one sample.
    #[inline(always)]
    pub fn get(self, index: usize) -> [f64; 2] {
        match self {
            Self::Grid { x, y } => [x[index % x.len()], y[index / x.len()]],
            Self::Points { x, y } => [x[index], y[index]],
        }
    }

    /// Calls `visit` with each line of `out` and the line's x and y.
    #[inline(always)]
    pub fn each_line(
        self,
        out: &mut [f32],
        mut visit: impl FnMut(&[f64; LANES], &[f64; LANES], &mut [f32; LANES]),
    ) {
        let (Self::Grid { x, y } | Self::Points { x, y }) = self;
        let (columns, mut column, mut row) = (x.as_chunks().0, 0, 0);
        for line in out.as_chunks_mut().0 {
            let y = match self {
                Self::Grid { .. } => [y[row]; LANES],
                Self::Points { .. } => y.as_chunks().0[column],
            };
            visit(&columns[column], &y, line);
            column += 1;
            if column == columns.len() {
                (column, row) = (0, row + 1);
            }
        }
    }

    /// Cuts samples that fill two or more lines into two parts of whole lines.
    pub fn halves(self, out: &mut [f32]) -> [(Self, &mut [f32]); 2] {
        let half = |len: usize| len / LANES / 2 * LANES;
        let (at, parts) = match self {
            Self::Grid { x, y } if out.len() > x.len() => {
                let rows = out.len() / x.len() / 2;
                (rows * x.len(), [y, &y[rows..]].map(|y| Self::Grid { x, y }))
            }
            Self::Grid { x, y } => {
                let (west, east) = x.split_at(half(x.len()));
                (west.len(), [west, east].map(|x| Self::Grid { x, y }))
            }
            Self::Points { x, y } => {
                let at = half(out.len());
                let part = |part: Range<usize>| Self::Points {
                    x: &x[part.clone()],
                    y: &y[part],
                };
                (at, [0..at, at..out.len()].map(part))
            }
        };
        let (first, second) = out.split_at_mut(at);
        [(parts[0], first), (parts[1], second)]
    }

    /// The least and greatest x, and the same for y, of the first `len` samples. Ignores NaN.
    #[inline(always)]
    pub fn extent(self, len: usize) -> [[f64; 2]; 2] {
        match self {
            Self::Grid { x, y } => [extent(x), extent(&y[..len / x.len()])],
            Self::Points { x, y } => [extent(&x[..len]), extent(&y[..len])],
        }
    }
}

#[inline(always)]
fn extent(values: &[f64]) -> [f64; 2] {
    let (mut low, mut high) = ([f64::INFINITY; 8], [f64::NEG_INFINITY; 8]);
    for values in values.chunks(8) {
        for ((low, high), &value) in low.iter_mut().zip(&mut high).zip(values) {
            *low = if value < *low { value } else { *low };
            *high = if value > *high { value } else { *high };
        }
    }
    [
        low.into_iter().fold(f64::INFINITY, f64::min),
        high.into_iter().fold(f64::NEG_INFINITY, f64::max),
    ]
}

/// What is added to each sample's x and y after they have been split into cell and fraction.
pub type Warp<'a> = Option<[&'a [f32]; 2]>;
