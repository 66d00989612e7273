//! Arithmetic, hashing and noise over slices, at each vector width.

pub mod boxes;
pub mod hash;
pub mod positions;
pub mod raster;
mod run;
pub mod simd;

mod axis;
pub(crate) mod b_spline;
pub(crate) mod block;
pub(crate) mod canvas;
pub(crate) mod fractal;
mod maths;
pub(crate) mod noise_rs;
pub(crate) mod places;
pub(crate) mod pointwise;
pub(crate) mod spline;
pub(crate) mod vector;
pub(crate) mod voronoi;
