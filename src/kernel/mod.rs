//! Arithmetic, hashing and noise over slices, at each vector width.

pub mod boxes;
pub mod hash;
pub mod raster;
pub mod simd;
