//! The operations that carry tables or other programs, behind one interface.

mod biomes;
mod coarse;
mod spots;

use std::sync::Arc;

pub use self::biomes::BiomeChoice;
pub use self::coarse::Coarse;
pub use self::spots::{Candidates, Spots};
use super::bounds::Bounds;
use super::cost::Cost;
use crate::kernel::canvas::Canvas;
use crate::kernel::fractal::Fractal;
use crate::kernel::hash::Seed;
use crate::kernel::noise_rs::NoiseRs;
use crate::kernel::places::{self, Segment};
use crate::kernel::positions::Positions;
use crate::kernel::raster::Raster;
use crate::kernel::spline::Spline;
use crate::kernel::voronoi::Voronoi;

/// All but the last two take a position in `f64` as their first two arguments.
#[derive(Debug)]
pub enum Routine {
    /// Takes a warp too, if it has four arguments.
    Fractal(Fractal),
    /// Takes a warp too, if it has four arguments.
    Voronoi(Voronoi),
    Random(Seed),
    Distance(Vec<Segment>),
    Raster(Arc<Raster>),
    NoiseRs(NoiseRs),
    Coarse(Coarse),
    Spots(Spots),
    /// With the bounds of its outputs, if those are constants.
    Spline(Spline, Option<Bounds>),
    Biome(Arc<BiomeChoice>),
}

impl Routine {
    /// Runs one that takes a position.
    pub fn sample(&self, positions: Positions, args: &[&[f32]], out: &mut [f32]) {
        let warp = args.first_chunk().copied();
        match self {
            Self::Fractal(fractal) => fractal.sample(positions, warp, out),
            Self::Voronoi(voronoi) => voronoi.sample(positions, warp, out),
            Self::Random(seed) => places::random(*seed, positions, out),
            Self::Distance(segments) => places::distance(segments, positions, out),
            Self::Raster(raster) => raster.sample(positions, out),
            Self::NoiseRs(noise) => noise.sample(positions, out),
            Self::Coarse(coarse) => coarse.sample(positions, out),
            Self::Spots(spots) => spots.sample(positions, out),
            Self::Spline(..) | Self::Biome(_) => unreachable!("takes no position"),
        }
    }

    /// Whether it has [`Self::paint`].
    pub fn paints(&self) -> bool {
        matches!(self, Self::Fractal(_) | Self::Voronoi(_))
    }

    /// Runs one on an unwarped grid, whose columns and rows are in whole lines.
    pub fn paint(&self, lines: [&[f64]; 2], canvas: Canvas) {
        match self {
            Self::Fractal(fractal) => fractal.paint(lines, canvas),
            Self::Voronoi(voronoi) => voronoi.paint(lines, canvas),
            _ => unreachable!("does not paint"),
        }
    }

    /// Runs one that takes no position.
    pub fn apply(&self, args: &[&[f32]], out: &mut [f32]) {
        match self {
            Self::Spline(spline, _) => spline.apply(args, out),
            Self::Biome(choice) => choice.apply(args, out),
            _ => unreachable!("takes a position"),
        }
    }

    /// Whether an argument may be a short slice that repeats.
    pub fn takes_repeats(&self) -> bool {
        matches!(self, Self::Spline(..))
    }

    pub fn bounds(&self, args: &[Bounds]) -> Bounds {
        match self {
            Self::Fractal(_) => Bounds::new(-1.0, 1.0),
            Self::Voronoi(voronoi) => voronoi.bounds().into(),
            Self::Random(_) => Bounds::new(0.0, 1.0),
            Self::Distance(_) => Bounds::new(0.0, f64::INFINITY),
            Self::Raster(raster) => raster.bounds().into(),
            Self::NoiseRs(noise) => noise.bounds().into(),
            Self::Coarse(coarse) => coarse.bounds,
            Self::Spots(spots) => spots.bounds,
            Self::Spline(_, Some(bounds)) => *bounds,
            Self::Spline(_, None) => args[2..].iter().copied().fold(args[1], Bounds::hull),
            Self::Biome(_) => Bounds::new(0.0, 255.0),
        }
    }

    /// `on_grid` says whether, on a tile, its position is still columns and rows.
    pub fn cost(&self, on_grid: bool, arguments: usize) -> Cost {
        let choose = |[plain, warped, point]: [f64; 3], times: f64| {
            let grid = match (on_grid, arguments) {
                (true, 2) => plain,
                (true, _) => warped,
                (false, _) => point,
            };
            Cost {
                grid: grid * times,
                point: point * times,
            }
        };
        match self {
            Self::Fractal(fractal) => choose(fractal.cost(), 1.0),
            Self::Voronoi(_) => choose([0.3, 0.8, 3.5], 1.0),
            Self::Random(_) => Cost::flat(0.5),
            Self::Distance(segments) => Cost {
                grid: 1.0,
                point: 0.4 * segments.len() as f64,
            },
            Self::Raster(_) => choose([0.1, 0.1, 1.5], 1.0),
            Self::NoiseRs(noise) => Cost::flat(12.0 * noise.octaves as f64),
            Self::Coarse(coarse) => coarse.cost(),
            Self::Spots(spots) => spots.cost(),
            Self::Spline(..) => Cost {
                grid: 0.3,
                point: 3.0 + arguments as f64 / 4.0,
            },
            Self::Biome(choice) => choice.cost(),
        }
    }

    /// What each sample adds to [`Self::cost`] when samples are `step` metres apart.
    pub fn unshared_cost(&self, step: f64) -> f64 {
        match self {
            Self::Coarse(coarse) => coarse.unshared_cost(step),
            Self::Spots(spots) => spots.unshared_cost(step),
            _ => 0.0,
        }
    }

    /// How many `spots` lie one inside another, at the deepest.
    pub fn spots_depth(&self) -> u32 {
        match self {
            Self::Coarse(coarse) => coarse.inner.spots_depth,
            Self::Spots(spots) => spots.inner.spots_depth + 1,
            _ => 0,
        }
    }

    /// Roughly the bytes that it can come to hold, beyond rasters and boxes, which are shared.
    pub fn memory(&self) -> usize {
        match self {
            Self::Distance(segments) => size_of_val(&segments[..]),
            Self::Coarse(coarse) => coarse.inner.memory(),
            Self::Spots(spots) => spots.inner.memory() + Spots::CACHE_BYTES,
            _ => 2048,
        }
    }
}
