//! A seed to whole-world rasters: regions, land and sea, mountain ranges and rivers.
//!
//! These are things that noise cannot know, because they depend on the whole map. Every step uses
//! only whole numbers and exactly rounded operations, and threads only ever split independent
//! pixels, so the result is the same everywhere.

use std::sync::Arc;

use rayon::join;

use crate::kernel::hash::Seed;
use crate::kernel::raster::{Edge, Filter, Pixels, Placement, Raster};
use plane::Plane;
use regions::Regions;

mod erosion;
pub mod image;
mod plane;
mod ranges;
mod regions;
mod settings;
mod voronoi;

pub use settings::{BadSetting, Settings};
pub use voronoi::nearest_sites;

/// The names of a template's layers.
pub const LAYERS: [&str; 8] = [
    "region",
    "border",
    "land",
    "coast",
    "base",
    "mountains",
    "height",
    "river",
];

/// No land comes nearer to the map's edge than this share of its side.
const SEA_MARGIN: f32 = 1.0 / 32.0;

/// A coarse map of a finite world. Past its edge lies open sea.
#[derive(Clone, Debug)]
pub struct Template {
    layers: [Arc<Raster>; LAYERS.len()],
    sites: Vec<[f64; 2]>,
}

impl Template {
    /// Makes the map, on the current rayon pool.
    ///
    /// # Panics
    /// If the settings fail [`Settings::check`].
    pub fn build(settings: &Settings, seed: Seed) -> Self {
        assert_eq!(settings.check(), Ok(()));
        let frame = Frame::new(settings);
        let regions = Regions::new(settings, seed.with(0));
        let is_land = regions.choose_land(settings, seed.with(1));
        let shells = regions.shells(&is_land);
        let side = regions.ids.side;
        let land = Plane::from_fn(side, |i, j| is_land[usize::from(regions.ids[[i, j]])]);
        let ((coast, base), ranges) = join(
            || {
                let coast = coast(&land);
                let base = base(&regions, &shells, &coast);
                (coast, base)
            },
            || ranges::mountains(&regions, &shells, settings.ranges, seed.with(2)),
        );
        let shore = |i, j| ease(coast[[i, j]] / (0.012 * side as f32));
        let mountains = Plane::from_fn(side, |i, j| ranges[[i, j]] * shore(i, j));
        let ([height, river], [region, border, land, coast, base, mountains]) = join(
            || eroded_layers(&frame, settings, &coast, &base, &mountains, seed.with(3)),
            || {
                let borders = regions.ids.outlines().distances(side as f32);
                [
                    frame.ids(&regions.ids),
                    frame.smooth(|at| frame.metres(borders[at].min(frame.inset(at)) + 0.5)),
                    frame.smooth(|at| f32::from(land[at])),
                    frame.smooth(|at| frame.metres(coast[at])),
                    frame.smooth(|at| base[at]),
                    frame.smooth(|at| mountains[at]),
                ]
            },
        );
        let sites = regions::sites(settings, seed.with(0));
        Self {
            layers: [region, border, land, coast, base, mountains, height, river].map(Arc::new),
            sites: sites.into_iter().map(|at| frame.position(at)).collect(),
        }
    }

    /// One of [`LAYERS`].
    pub fn layer(&self, name: &str) -> Option<Arc<Raster>> {
        let index = LAYERS.iter().position(|&layer| layer == name)?;
        Some(Arc::clone(&self.layers[index]))
    }

    /// Each region's site in metres, before the warp.
    pub fn sites(&self) -> &[[f64; 2]] {
        &self.sites
    }

    /// The memory that it takes.
    pub fn bytes(&self) -> usize {
        self.layers.iter().map(|layer| layer.bytes()).sum()
    }
}

/// Pixels to the coast: positive on land, and at sea negative down to twice the margin, which it
/// reaches everywhere along the map's edge.
fn coast(land: &Plane<bool>) -> Plane<f32> {
    let side = land.side;
    let open_sea = 2.0 * SEA_MARGIN * side as f32;
    let distances = land.outlines().distances(side as f32);
    Plane::from_fn(side, |i, j| {
        // The coast runs between two pixels, both of which are on the outline.
        let distance = distances[[i, j]] + 0.5;
        if land[[i, j]] {
            return distance;
        }
        let shoaling = 2.0 * inset(side, [i, j]);
        -distance.max(open_sea - shoaling).min(open_sea)
    })
}

/// From -1 in the open sea through 0 at the coast towards 1, a step higher with each shell of
/// regions, the steps blurred into slopes.
fn base(regions: &Regions, shells: &[i32], coast: &Plane<f32>) -> Plane<f32> {
    let side = coast.side;
    let innermost = shells.iter().copied().fold(1, i32::max) as f32;
    let offshore = coast.blurred(side / 200);
    let level = |i, j| shells[usize::from(regions.ids[[i, j]])].max(0) as f32 / innermost;
    let levels = Plane::from_fn(side, level).blurred((regions.width / 3.0) as usize + 1);
    Plane::from_fn(side, |i, j| {
        let inland = coast[[i, j]];
        if inland > 0.0 {
            levels[[i, j]].clamp(1e-3, 1.0) * ease(inland / regions.width)
        } else {
            // Near the shore the exact distance rules. Farther out, blurring irons out its creases.
            let far = ease(-inland / (0.02 * side as f32));
            let distance = -(inland + far * (offshore[[i, j]] - inland));
            -ease(distance / (1.6 * SEA_MARGIN * side as f32))
        }
    })
}

/// The `height` and `river` layers.
fn eroded_layers(
    frame: &Frame,
    settings: &Settings,
    coast: &Plane<f32>,
    base: &Plane<f32>,
    mountains: &Plane<f32>,
    seed: Seed,
) -> [Raster; 2] {
    let side = base.side;
    let hills = Plane::noise(side, seed.with(0), side as f64 / 14.0, 0.5);
    // Water too narrow to show once smoothed is silted up, lest a river seem to end on dry land.
    let shore = coast.blurred(1);
    let uplift = Plane::from_fn(side, |i, j| {
        let (base, hills) = (base[[i, j]], ease(0.2 + 1.3 * hills[[i, j]]));
        // A knoll at the origin turns rivers away from where players start.
        let from_origin = regions::distance([i as f32, j as f32], [side as f32 / 2.0; 2]);
        let hills = hills.max(0.7 * ease(1.5 - 80.0 * from_origin / side as f32));
        let lowland = 0.02 + base.max(0.0).sqrt() * (0.04 + 0.2 * hills * hills);
        let uplift = lowland + (1.0 - lowland) * mountains[[i, j]];
        if base > 0.0 || shore[[i, j]] > 0.0 {
            uplift
        } else {
            0.0
        }
    });
    let drainage = erosion::erode(&uplift, seed.with(1));
    let height = || {
        let summit = drainage.heights.values.iter().copied().fold(1, u32::max) as f32;
        // The sea floor leaves the shore as gently as the land does, which keeps the coast in place.
        let sea_floor = |base: f32| base * (0.05 - 0.95 * base);
        frame.smooth(|at| match drainage.heights[at] {
            0 => sea_floor(base[at]),
            height => height as f32 / summit,
        })
    };
    let river = || {
        let least = ((settings.river_basin * (side * side) as f64) as u32).max(1);
        let rivers = Plane::from_fn(side, |i, j| drainage.basins[[i, j]] >= least);
        let distances = rivers.distances(SEA_MARGIN * side as f32);
        frame.smooth(|at| frame.metres(distances[at]))
    };
    join(height, river).into()
}

/// Rises from 0 at 0 to level off at 1 at 1.
fn ease(t: f32) -> f32 {
    let t = t.clamp(0.0, 1.0);
    t * (2.0 - t)
}

/// Pixels to the map's edge.
fn inset(side: usize, [i, j]: [usize; 2]) -> f32 {
    i.min(j).min(side - 1 - i.max(j)) as f32
}

/// How the map's pixels lie on the world.
struct Frame {
    side: usize,
    placement: Placement,
}

impl Frame {
    fn new(settings: &Settings) -> Self {
        let pixel = settings.size / f64::from(settings.resolution);
        Self {
            side: settings.resolution as usize,
            placement: Placement {
                origin: [(pixel - settings.size) / 2.0; 2],
                spacing: [pixel; 2],
            },
        }
    }

    fn metres(&self, pixels: f32) -> f32 {
        pixels * self.placement.spacing[0] as f32
    }

    fn position(&self, pixel: [u16; 2]) -> [f64; 2] {
        pixel.map(|at| self.placement.origin[0] + f64::from(at) * self.placement.spacing[0])
    }

    fn inset(&self, at: [usize; 2]) -> f32 {
        inset(self.side, at)
    }

    fn smooth(&self, value: impl Fn([usize; 2]) -> f32) -> Raster {
        let pixels = Pixels::new([self.side; 2], Edge::Clamp, |i, j| value([i, j]));
        Raster::new(pixels, self.placement, Filter::Smooth)
    }

    fn ids(&self, ids: &Plane<u16>) -> Raster {
        let pixels = Pixels::new([self.side; 2], Edge::Fill(-1.0), |i, j| ids[[i, j]].into());
        Raster::new(pixels, self.placement, Filter::Nearest)
    }
}
