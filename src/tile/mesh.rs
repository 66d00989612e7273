//! A heightmap as triangles.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::gradient::Gradients;
use super::{Buffer, Heightmap, Layer, TileError};
use crate::edit::Snapshot;
use crate::grid::{Grid, Surface};
use crate::kernel::simd::level;
use crate::world::NotFinite;

/// Skirts end this many mesh cells' widths below the lowest sample.
const SKIRT_CELLS: f64 = 2.0;

/// A triangle mesh, with x east, y north and z up.
///
/// The vertices are row-major from the south-west corner. Those of the skirts follow, anticlockwise
/// from the same corner.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Mesh {
    /// x and y from the grid's first sample, and the height.
    pub positions: Buffer<[f32; 3]>,
    /// Unit vectors, by central differences at the heightmap's spacing.
    pub normals: Buffer<[f32; 3]>,
    /// Normalised: 0 at the west and south borders, 65535 at the east and north ones.
    pub uvs: Buffer<[u16; 2]>,
    /// Three a triangle, anticlockwise as seen from above or, for skirts, from outside.
    pub indices: Buffer<u32>,
}

/// What a mesh holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MeshOptions {
    /// Samples from one vertex to the next; 0 counts as 1. The last row and column are always
    /// vertices, so a stride need not divide the tile.
    pub stride: u32,
    /// Whether to hang walls from the borders, which hide the cracks between levels of detail.
    pub skirts: bool,
    /// Whether to fill [`Mesh::indices`], which are the same for every tile.
    pub indices: bool,
    /// Whether to fill [`Mesh::uvs`], which are the same for every tile.
    pub uvs: bool,
}

/// The options that decide where a mesh's vertices lie. It comes from [`MeshOptions::layers`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct MeshShape {
    /// At least 1.
    stride: u32,
    skirts: bool,
}

/// How large a mesh will be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MeshSize {
    /// Vertices, skirts included.
    pub vertices: usize,
    /// Triangles, skirts included.
    pub triangles: usize,
    /// The bytes of the buffers that are filled.
    pub bytes: usize,
}

impl Mesh {
    /// Triangulates a heightmap as the world's `surface` says.
    pub fn generate<'a>(
        ground: impl Into<Snapshot<'a>>,
        heightmap: &Heightmap,
        options: MeshOptions,
    ) -> Result<Self, TileError> {
        let (ground, lattice) = (
            ground.into(),
            Lattice::new(heightmap.grid(), options.shape()),
        );
        let mut mesh = Self {
            positions: Buffer(lattice.positions(heightmap)),
            normals: Buffer(lattice.normals(ground, heightmap)?),
            uvs: Buffer::default(),
            indices: Buffer::default(),
        };
        if options.uvs {
            mesh.uvs = Buffer(lattice.uvs());
        }
        if options.indices {
            mesh.indices = Buffer(lattice.triangles(ground.layout().surface).into_flattened());
        }
        Ok(mesh)
    }
}

impl MeshOptions {
    /// The buffers of such a mesh, as layers of a [`Tile`](super::Tile).
    pub fn layers(self) -> impl Iterator<Item = Layer> {
        let shape = self.shape();
        [Layer::MeshPositions(shape), Layer::MeshNormals(shape)]
            .into_iter()
            .chain(self.uvs.then_some(Layer::MeshUvs(shape)))
            .chain(self.indices.then_some(Layer::MeshIndices(shape)))
    }

    fn shape(self) -> MeshShape {
        MeshShape {
            stride: self.stride.max(1),
            skirts: self.skirts,
        }
    }

    /// The size of the mesh of a grid.
    pub fn size(self, grid: &Grid) -> MeshSize {
        let lattice = Lattice::new(grid, self.shape());
        let (vertices, triangles) = (lattice.vertex_count(), lattice.triangle_count());
        let vertex_bytes = if self.uvs { 28 } else { 24 };
        let triangle_bytes = if self.indices { 12 } else { 0 };
        MeshSize {
            vertices,
            triangles,
            bytes: vertices * vertex_bytes + triangles * triangle_bytes,
        }
    }
}

impl Default for MeshOptions {
    fn default() -> Self {
        Self {
            stride: 1,
            skirts: false,
            indices: true,
            uvs: true,
        }
    }
}

/// Which samples of a grid become vertices.
pub(super) struct Lattice {
    columns: Vec<usize>,
    rows: Vec<usize>,
    /// The vertices that skirts hang from, anticlockwise. Empty without skirts.
    rim: Vec<usize>,
    /// Metres between samples.
    step: f64,
}

impl Lattice {
    pub fn new(grid: &Grid, shape: MeshShape) -> Self {
        let picks = |samples: usize| -> Vec<usize> {
            let inner = (0..samples - 1).step_by(shape.stride as usize);
            inner.chain([samples - 1]).collect()
        };
        let (columns, rows) = (picks(grid.width), picks(grid.height));
        let (width, east, north) = (columns.len(), columns.len() - 1, rows.len() - 1);
        let mut rim = Vec::new();
        if shape.skirts && east > 0 && north > 0 {
            rim.extend(0..east);
            rim.extend((0..north).map(|j| j * width + east));
            rim.extend((1..=east).rev().map(|i| north * width + i));
            rim.extend((1..=north).rev().map(|j| j * width));
        }
        Self {
            columns,
            rows,
            rim,
            step: grid.step(),
        }
    }

    pub fn vertex_count(&self) -> usize {
        self.columns.len() * self.rows.len() + self.rim.len()
    }

    pub fn triangle_count(&self) -> usize {
        2 * ((self.columns.len() - 1) * (self.rows.len() - 1) + self.rim.len())
    }

    /// One value a vertex: `add_row` appends those of a row of samples, and `hang` makes a skirt's
    /// from the one above it.
    fn attribute<T: Copy>(
        &self,
        mut add_row: impl FnMut(usize, &mut Vec<T>),
        hang: impl Fn(T) -> T,
    ) -> Vec<T> {
        let mut values = Vec::with_capacity(self.vertex_count());
        for &j in &self.rows {
            add_row(j, &mut values);
        }
        for &vertex in &self.rim {
            values.push(hang(values[vertex]));
        }
        values
    }

    pub fn positions(&self, heightmap: &Heightmap) -> Vec<[f32; 3]> {
        let metres = |index: usize| (index as f64 * self.step) as f32;
        let xs: Vec<_> = self.columns.iter().map(|&i| metres(i)).collect();
        let cell = self.columns.get(1).map_or(0.0, |&i| i as f64 * self.step);
        let hem = (f64::from(heightmap.min()) - SKIRT_CELLS * cell) as f32;
        let add_row = |j, positions: &mut Vec<_>| {
            let (y, heights) = (metres(j), heightmap.row(j));
            if xs.len() == heights.len() {
                positions.extend(xs.iter().zip(heights).map(|(&x, &z)| [x, y, z]));
            } else {
                positions.extend(
                    xs.iter()
                        .zip(&self.columns)
                        .map(|(&x, &i)| [x, y, heights[i]]),
                );
            }
        };
        self.attribute(add_row, |[x, y, _]| [x, y, hem])
    }

    pub fn normals(
        &self,
        ground: Snapshot,
        heightmap: &Heightmap,
    ) -> Result<Vec<[f32; 3]>, NotFinite> {
        let mut gradients = Gradients::new(ground, heightmap)?;
        let add_row = |j, normals: &mut Vec<_>| {
            let (dx, dy) = gradients.row(j);
            if self.columns.len() == dx.len() {
                dispatch!(level(), simd => unit_normals(simd, dx, dy, normals));
            } else {
                normals.extend(self.columns.iter().map(|&i| unit_normal(dx[i], dy[i])));
            }
        };
        Ok(self.attribute(add_row, |normal| normal))
    }

    pub fn uvs(&self) -> Vec<[u16; 2]> {
        let across = |index: usize, all: &[usize]| texture_coordinate(index, all[all.len() - 1]);
        let columns = self.columns.iter();
        let us: Vec<_> = columns.map(|&i| across(i, &self.columns)).collect();
        let add_row = |j, uvs: &mut Vec<_>| {
            let v = across(j, &self.rows);
            uvs.extend(us.iter().map(|&u| [u, v]));
        };
        self.attribute(add_row, |uv| uv)
    }

    /// Two triangles for each cell, then for each piece of skirt.
    pub fn triangles(&self, surface: Surface) -> Vec<[u32; 6]> {
        let (width, height) = (self.columns.len() as u32, self.rows.len() as u32);
        let first_cell = cell_triangles(surface, width);
        let mut quads = Vec::with_capacity(self.triangle_count() / 2);
        for j in 0..height - 1 {
            let corners = j * width..(j + 1) * width - 1;
            quads.extend(corners.map(|corner| first_cell.map(|vertex| vertex + corner)));
        }
        quads.extend((0..self.rim.len()).map(|n| {
            let next = (n + 1) % self.rim.len();
            let [top, next_top] = [n, next].map(|n| self.rim[n] as u32);
            let [hem, next_hem] = [n, next].map(|n| width * height + n as u32);
            [top, hem, next_hem, top, next_hem, next_top]
        }));
        quads
    }
}

/// The two triangles of the south-west cell, among rows of `width` vertices.
pub(crate) fn cell_triangles(surface: Surface, width: u32) -> [u32; 6] {
    match surface {
        Surface::MainDiagonal | Surface::Bilinear => [0, 1, width + 1, 0, width + 1, width],
        Surface::AntiDiagonal => [0, 1, width, 1, width + 1, width],
    }
}

/// 0 at sample 0, and 65535 at the `last`.
pub(crate) fn texture_coordinate(sample: usize, last: usize) -> u16 {
    ((sample * usize::from(u16::MAX) + last / 2) / last.max(1)) as u16
}

/// The unit normal of ground with these slopes.
#[inline(always)]
pub(crate) fn unit_normal(dx: f32, dy: f32) -> [f32; 3] {
    let up = 1.0 / (dx * dx + dy * dy + 1.0).sqrt();
    [-dx * up, -dy * up, up]
}

#[simd]
fn unit_normals<S: Simd>(_: S, along_x: &[f32], along_y: &[f32], out: &mut Vec<[f32; 3]>) {
    let start = out.len();
    out.resize(start + along_x.len(), [0.0; 3]);
    for ((out, &dx), &dy) in out[start..].iter_mut().zip(along_x).zip(along_y) {
        *out = unit_normal(dx, dy);
    }
}
