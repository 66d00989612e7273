//! Binary glTF meshes, written a row at a time.
//!
//! glTF has y up and is right-handed, so east is +x and north is -z. Vertices are relative to the
//! grid's first sample, row-major from the south-west corner.

use std::io::{self, Write};

use bytemuck::Pod;
use serde_json::json;

use super::Error;
use crate::edit::Snapshot;
use crate::grid::{Grid, Surface, TileKey};
use crate::kernel::raster::extremes;
use crate::tile::{cell_triangles, slope, texture_coordinate, unit_normal};

/// The most vertices in a mesh. The format ends at 4 GiB, and the values are held in memory.
const MAX_VERTICES: usize = 50_000_000;

// The numbers by which glTF names types and uses of buffers.
const UNSIGNED_SHORT: u32 = 5123;
const UNSIGNED_INT: u32 = 5125;
const FLOAT: u32 = 5126;
const VERTEX_DATA: u32 = 34962;
const INDEX_DATA: u32 = 34963;

/// A tile's mesh as a file, made on the calling thread. Every `stride`th sample is a vertex.
pub fn tile_glb<'a>(
    ground: impl Into<Snapshot<'a>>,
    key: TileKey,
    stride: u32,
) -> Result<Vec<u8>, Error> {
    let ground = ground.into();
    let (tile, cells) = (ground.layout().tile(key)?, ground.layout().tile_cells);
    if !cells.is_multiple_of(stride) {
        return Err(Error::Invalid(format!(
            "stride: {stride} does not divide the {cells} cells of a tile"
        )));
    }
    let side = (cells / stride) as usize + 1;
    let grid = Grid {
        stride: tile.stride * i64::from(stride),
        width: side,
        height: side,
        ..tile
    };
    let mut heights = vec![0.0; grid.with_apron().samples()];
    ground
        .height()
        .grid(&grid.with_apron(), &mut [&mut heights])?;
    let mesh = Glb {
        grid,
        surface: ground.layout().surface,
        heights: &heights,
    };
    let mut file = Vec::with_capacity(mesh.sections().iter().sum::<usize>() + 2048);
    mesh.write(&mut file).expect("memory takes every write");
    Ok(file)
}

/// The surface over a grid.
pub struct Glb<'a> {
    pub grid: Grid,
    pub surface: Surface,
    /// Heights on the grid and its apron.
    pub heights: &'a [f32],
}

impl Glb<'_> {
    /// Whether a grid can be a mesh.
    pub fn check(grid: &Grid) -> Result<(), Error> {
        if grid.width.min(grid.height) >= 2 && grid.samples() <= MAX_VERTICES {
            return Ok(());
        }
        Err(Error::Invalid(format!(
            "a glb mesh needs 2 or more samples a side and at most {MAX_VERTICES} in all, and the \
             size is {} x {}",
            grid.width, grid.height
        )))
    }

    /// Writes the file.
    pub fn write(&self, out: &mut impl Write) -> io::Result<()> {
        let Grid { width, height, .. } = self.grid;
        self.write_header(out)?;
        let xs: Vec<_> = (0..width).map(|i| self.metres(i)).collect();
        section(out, height, width, |j, positions: &mut [[f32; 3]]| {
            for ((position, &x), &up) in positions.iter_mut().zip(&xs).zip(self.row(j, 1, 1)) {
                *position = [x, up, 0.0 - self.metres(j)];
            }
        })?;
        section(out, height, width, |j, normals| self.normals(j, normals))?;
        // Textures have north at the top, where v is 0.
        let us: Vec<_> = (0..width)
            .map(|i| texture_coordinate(i, width - 1))
            .collect();
        section(out, height, width, |j, uvs: &mut [[u16; 2]]| {
            let v = texture_coordinate(height - 1 - j, height - 1);
            uvs.iter_mut().zip(&us).for_each(|(uv, &u)| *uv = [u, v]);
        })?;
        let first_cell = cell_triangles(self.surface, width as u32);
        section(out, height - 1, width - 1, |j, cells: &mut [[u32; 6]]| {
            for (cell, corner) in cells.iter_mut().zip((j * width) as u32..) {
                *cell = first_cell.map(|vertex| vertex + corner);
            }
        })
    }

    /// The least and the greatest height.
    fn range(&self) -> [f32; 2] {
        let rows = (0..self.grid.height).flat_map(|j| extremes(self.row(j, 1, 1)));
        extremes(&rows.collect::<Vec<_>>())
    }

    fn normals(&self, j: usize, normals: &mut [[f32; 3]]) {
        let scale = (0.5 / self.grid.step()) as f32;
        let along_x = self.row(j, 0, 1).iter().zip(self.row(j, 2, 1));
        let along_y = self.row(j, 1, 0).iter().zip(self.row(j, 1, 2));
        for ((normal, (west, east)), (south, north)) in normals.iter_mut().zip(along_x).zip(along_y)
        {
            let [x, y, up] = unit_normal(slope(*west, *east, scale), slope(*south, *north, scale));
            *normal = [x, up, -y];
        }
    }

    /// Row `j`, shifted within the apron: (1, 1) is the row itself.
    fn row(&self, j: usize, dx: usize, dy: usize) -> &[f32] {
        &self.heights[(j + dy) * (self.grid.width + 2) + dx..][..self.grid.width]
    }

    fn metres(&self, index: usize) -> f32 {
        (index as f64 * self.grid.step()) as f32
    }

    /// The bytes of the positions, normals, UVs and indices.
    fn sections(&self) -> [usize; 4] {
        let (vertices, cells) = (
            self.grid.samples(),
            (self.grid.width - 1) * (self.grid.height - 1),
        );
        [12 * vertices, 12 * vertices, 4 * vertices, 24 * cells]
    }

    fn write_header(&self, out: &mut impl Write) -> io::Result<()> {
        let mut text = self.document().to_string().into_bytes();
        text.resize(text.len().next_multiple_of(4), b' ');
        let data: usize = self.sections().iter().sum();
        let word = |value: usize| (value as u32).to_le_bytes();
        let total = 12 + 8 + text.len() + 8 + data;
        out.write_all([*b"glTF", word(2), word(total), word(text.len()), *b"JSON"].as_flattened())?;
        out.write_all(&text)?;
        out.write_all([word(data), *b"BIN\0"].as_flattened())
    }

    fn document(&self) -> serde_json::Value {
        let (grid, sections, [low, high]) = (self.grid, self.sections(), self.range());
        let view = |n: usize| {
            let target = if n < 3 { VERTEX_DATA } else { INDEX_DATA };
            let offset: usize = sections[..n].iter().sum();
            json!({"buffer": 0, "byteOffset": offset, "byteLength": sections[n], "target": target})
        };
        let count = grid.samples();
        json!({
            "asset": {"version": "2.0", "generator": "terrain"},
            "scene": 0,
            "scenes": [{"nodes": [0]}],
            "nodes": [{"name": "terrain", "mesh": 0, "extras": {"origin": [grid.x(0), grid.y(0)]}}],
            "meshes": [{"primitives": [{
                "attributes": {"POSITION": 0, "NORMAL": 1, "TEXCOORD_0": 2},
                "indices": 3,
                "material": 0,
            }]}],
            // Without a material, viewers draw polished metal.
            "materials": [{"name": "ground", "pbrMetallicRoughness": {"metallicFactor": 0}}],
            "accessors": [
                {
                    "bufferView": 0, "componentType": FLOAT, "type": "VEC3", "count": count,
                    "min": [0, low, -self.metres(grid.height - 1)],
                    "max": [self.metres(grid.width - 1), high, 0],
                },
                {"bufferView": 1, "componentType": FLOAT, "type": "VEC3", "count": count},
                {"bufferView": 2, "componentType": UNSIGNED_SHORT, "type": "VEC2", "count": count, "normalized": true},
                {"bufferView": 3, "componentType": UNSIGNED_INT, "type": "SCALAR", "count": sections[3] / 4},
            ],
            "bufferViews": [view(0), view(1), view(2), view(3)],
            "buffers": [{"byteLength": sections.iter().sum::<usize>()}],
        })
    }
}

/// Writes `rows` rows of `width` items, each filled in turn.
fn section<T: Pod>(
    out: &mut impl Write,
    rows: usize,
    width: usize,
    fill: impl Fn(usize, &mut [T]),
) -> io::Result<()> {
    let mut row = vec![T::zeroed(); width];
    (0..rows).try_for_each(|j| {
        fill(j, &mut row);
        out.write_all(bytemuck::cast_slice(&row))
    })
}
