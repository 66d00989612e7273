//! Positions, tile keys, levels of detail, and the surface between samples.
//!
//! Units are metres: x east, y north, height up.

use std::ops::Range;

use serde::{Deserialize, Serialize};

/// Positions are valid within this distance of the origin, on each axis.
pub const MAX_COORDINATE: f64 = 1e9;
/// The coarsest level of detail.
pub const MAX_LOD: u32 = 20;
/// The most cells along a tile's side.
pub const MAX_TILE_CELLS: u32 = 512;

/// How a world is cut into samples and tiles.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Layout {
    /// Cells along a tile's side. A tile has one more sample than this.
    pub tile_cells: u32,
    /// Metres between samples at LOD 0.
    pub spacing: f64,
    /// The ground between samples.
    pub surface: Surface,
}

impl Layout {
    /// The samples of a tile, which must touch the valid area.
    pub fn tile(&self, key: TileKey) -> Result<Grid, OutOfRange> {
        if key.lod > MAX_LOD {
            return Err(OutOfRange::Lod(key.lod));
        }
        let stride = 1_i64 << key.lod;
        let span = i64::from(self.tile_cells) * stride;
        let first_index = |axis, index: i32| {
            let first = i64::from(index) * span;
            let (low, high) = (first as f64, (first + span) as f64);
            if low * self.spacing > MAX_COORDINATE || high * self.spacing < -MAX_COORDINATE {
                return Err(OutOfRange::Tile { axis, index });
            }
            Ok(first)
        };
        Ok(Grid {
            x0: first_index('x', key.x)?,
            y0: first_index('y', key.y)?,
            stride,
            spacing: self.spacing,
            width: self.tile_size(),
            height: self.tile_size(),
        })
    }

    /// Samples along a tile's side.
    pub fn tile_size(&self) -> usize {
        self.tile_cells as usize + 1
    }

    /// The LOD 0 cell that holds a coordinate, and how far across it the coordinate lies (0 to 1).
    #[inline]
    pub fn cell(&self, coordinate: f64) -> (i64, f64) {
        let cells = coordinate / self.spacing;
        let index = cells.floor();
        (index as i64, cells - index)
    }
}

/// Names a tile. LOD 0 is finest, and each next LOD doubles the spacing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct TileKey {
    /// Tiles east of the origin.
    pub x: i32,
    /// Tiles north of the origin.
    pub y: i32,
    /// Level of detail.
    pub lod: u32,
}

/// A rectangle of samples, row-major, with row 0 at the lowest y.
///
/// Sample `(i, j)` lies at `((x0 + i * stride) * spacing, (y0 + j * stride) * spacing)`. Positions
/// come from whole indices so that two grids that share a sample agree on where it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Grid {
    /// Index of the first column.
    pub x0: i64,
    /// Index of the first row.
    pub y0: i64,
    /// Indices from one sample to the next; at least 1.
    pub stride: i64,
    /// Metres per index; above 0.
    pub spacing: f64,
    /// Samples in a row.
    pub width: usize,
    /// Rows.
    pub height: usize,
}

impl Grid {
    /// The global indices of the sample in column `i` and row `j`.
    #[inline(always)]
    pub(crate) fn index(&self, i: usize, j: usize) -> [i64; 2] {
        [
            self.x0 + i as i64 * self.stride,
            self.y0 + j as i64 * self.stride,
        ]
    }

    /// The x of column `i`.
    pub fn x(&self, i: usize) -> f64 {
        self.index(i, 0)[0] as f64 * self.spacing
    }

    /// The y of row `j`.
    pub fn y(&self, j: usize) -> f64 {
        self.index(0, j)[1] as f64 * self.spacing
    }

    /// Metres from one sample to the next.
    pub fn step(&self) -> f64 {
        self.stride as f64 * self.spacing
    }

    /// How many samples there are.
    pub fn samples(&self) -> usize {
        self.width * self.height
    }

    /// A band of this grid's rows.
    pub fn rows(&self, rows: Range<usize>) -> Self {
        Self {
            y0: self.y0 + rows.start as i64 * self.stride,
            height: rows.len(),
            ..*self
        }
    }

    /// This grid with one more sample on every side.
    pub fn with_apron(&self) -> Self {
        Self {
            x0: self.x0 - self.stride,
            y0: self.y0 - self.stride,
            width: self.width + 2,
            height: self.height + 2,
            ..*self
        }
    }
}

/// The ground between four samples.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Surface {
    /// Two triangles that share the edge from (0, 0) to (1, 1).
    #[default]
    MainDiagonal,
    /// Two triangles that share the edge from (1, 0) to (0, 1).
    AntiDiagonal,
    /// A bilinear patch.
    Bilinear,
}

impl Surface {
    /// The height at `(u, v)` in a cell with corners `[h00, h10, h01, h11]`.
    ///
    /// Clients repeat this formula, so it uses no fused operations and its order is fixed.
    #[inline]
    pub fn height(self, corners: [f32; 4], u: f64, v: f64) -> f64 {
        let [h00, h10, h01, h11] = corners.map(f64::from);
        match self {
            Self::MainDiagonal if u >= v => h00 + (h10 - h00) * u + (h11 - h10) * v,
            Self::MainDiagonal => h00 + (h11 - h01) * u + (h01 - h00) * v,
            Self::AntiDiagonal if u + v <= 1.0 => h00 + (h10 - h00) * u + (h01 - h00) * v,
            Self::AntiDiagonal => h11 + (h01 - h11) * (1.0 - u) + (h10 - h11) * (1.0 - v),
            Self::Bilinear => {
                let south = h00 + (h10 - h00) * u;
                let north = h01 + (h11 - h01) * u;
                south + (north - south) * v
            }
        }
    }

    /// The rise of [`Self::height`] per cell, along x and along y.
    #[inline]
    pub fn gradient(self, corners: [f32; 4], u: f64, v: f64) -> [f64; 2] {
        let [h00, h10, h01, h11] = corners.map(f64::from);
        let (south, north, west, east) = (h10 - h00, h11 - h01, h01 - h00, h11 - h10);
        match self {
            Self::MainDiagonal if u >= v => [south, east],
            Self::MainDiagonal => [north, west],
            Self::AntiDiagonal if u + v <= 1.0 => [south, west],
            Self::AntiDiagonal => [north, east],
            Self::Bilinear => [south + (north - south) * v, west + (east - west) * u],
        }
    }
}

/// A cell's corners from its south-west one, in the order that [`Surface`] takes them.
pub(crate) const CORNERS: [[i64; 2]; 4] = [[0, 0], [1, 0], [0, 1], [1, 1]];

/// The indices of a cell's [`CORNERS`].
#[inline]
pub(crate) fn corners_of([i, j]: [i64; 2]) -> [[i64; 2]; 4] {
    CORNERS.map(|[di, dj]| [i + di, j + dj])
}

/// Checks that a coordinate is a number within [`MAX_COORDINATE`].
pub fn check_coordinate(coordinate: f64) -> Result<f64, OutOfRange> {
    if coordinate.abs() <= MAX_COORDINATE {
        Ok(coordinate)
    } else {
        Err(OutOfRange::Coordinate(coordinate))
    }
}

/// A position or key that lies outside every world.
#[derive(Clone, Copy, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum OutOfRange {
    /// A coordinate is NaN or too far out.
    #[error("{0:?} is not a number within {MAX_COORDINATE:e} m of the origin")]
    Coordinate(f64),
    /// A level of detail is too coarse.
    #[error("LOD {0} is past the limit of {MAX_LOD}")]
    Lod(u32),
    /// A whole tile is too far out.
    #[error("a tile at {axis} = {index} lies more than {MAX_COORDINATE:e} m from the origin")]
    Tile {
        /// `x` or `y`.
        axis: char,
        /// The key's index on that axis.
        index: i32,
    },
}
