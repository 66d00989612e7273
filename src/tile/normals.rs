//! Normals in two bytes a sample.

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;

use super::fields::to_byte;
use super::gradient::Gradients;
use super::{Buffer, Heightmap, TileError};
use crate::edit::Snapshot;
use crate::kernel::simd::level;

/// A heightmap's normals, by central differences at its own spacing.
///
/// Each is the upper half of the octahedral encoding, two signed bytes
/// `round(127 * (nx, ny) / (|nx| + |ny| + nz))`, and is within a degree of the exact one.
pub fn normals<'a>(
    ground: impl Into<Snapshot<'a>>,
    heightmap: &Heightmap,
) -> Result<Buffer<[i8; 2]>, TileError> {
    let grid = heightmap.grid();
    let mut gradients = Gradients::new(ground.into(), heightmap)?;
    let mut normals = vec![[0; 2]; grid.samples()];
    for (j, row) in normals.chunks_exact_mut(grid.width).enumerate() {
        let (along_x, along_y) = gradients.row(j);
        dispatch!(level(), simd => encode(simd, along_x, along_y, row));
    }
    Ok(Buffer(normals))
}

/// The unit vector (east, north, up) that two bytes of [`normals`] stand for.
pub fn decode_normal(code: [i8; 2]) -> [f32; 3] {
    let [x, y] = code.map(f32::from);
    let z = 127.0 - x.abs() - y.abs();
    let length = (x * x + y * y + z * z).sqrt();
    [x / length, y / length, z / length]
}

#[simd]
fn encode<S: Simd>(_: S, along_x: &[f32], along_y: &[f32], out: &mut [[i8; 2]]) {
    for ((out, &dx), &dy) in out.iter_mut().zip(along_x).zip(along_y) {
        let scale = -127.0 / (dx.abs() + dy.abs() + 1.0);
        *out = [to_byte(dx * scale) as i8, to_byte(dy * scale) as i8];
    }
}
