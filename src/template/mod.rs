//! A seed to whole-world rasters: regions, land and sea, mountain ranges and rivers.
//!
//! These are things that noise cannot know, because they depend on the whole map. Every step uses
//! only whole numbers and exactly rounded operations, and threads only ever split independent
//! pixels, so the result is the same everywhere.

use std::sync::OnceLock;

use rayon::join;

use crate::interrupt;
use crate::kernel::hash::Seed;
use crate::kernel::raster::{Edge, Filter, Pixels, Placement, Raster};
use erosion::Drainage;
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
///
/// Each stage is made, on the current rayon pool, when a layer first needs it. The stages are much
/// larger than the layers, so drop this once the layers have been taken.
pub struct Template {
    settings: Settings,
    seed: Seed,
    frame: Frame,
    regions: OnceLock<Regions>,
    land: OnceLock<Land>,
    relief: OnceLock<Relief>,
    drainage: OnceLock<Drainage>,
}

struct Land {
    /// Whether each region is land.
    is_land: Vec<bool>,
    coast: Plane<f32>,
}

struct Relief {
    base: Plane<f32>,
    mountains: Plane<f32>,
}

impl Template {
    /// # Panics
    /// If the settings fail [`Settings::check`].
    pub fn new(settings: &Settings, seed: Seed) -> Self {
        assert_eq!(settings.check(), Ok(()));
        Self {
            settings: settings.clone(),
            seed,
            frame: Frame::new(settings),
            regions: OnceLock::new(),
            land: OnceLock::new(),
            relief: OnceLock::new(),
            drainage: OnceLock::new(),
        }
    }

    /// Makes one of [`LAYERS`]. `None` for any other name, or if the thread is interrupted.
    pub fn layer(&self, name: &str) -> Option<Raster> {
        let (frame, regions) = (&self.frame, self.regions()?);
        Some(match name {
            "region" => frame.ids(&regions.ids),
            "border" => {
                let borders = regions.ids.outlines().distances(frame.side as f32);
                frame.smooth(|at| frame.metres(borders[at].min(frame.inset(at)) + 0.5))
            }
            "land" => {
                let is_land = &self.land()?.is_land;
                frame.smooth(|at| f32::from(is_land[usize::from(regions.ids[at])]))
            }
            "coast" => {
                let coast = &self.land()?.coast;
                frame.smooth(|at| frame.metres(coast[at]))
            }
            "base" => frame.plane(&self.relief()?.base),
            "mountains" => frame.plane(&self.relief()?.mountains),
            "height" => height(frame, self.drainage()?, &self.relief()?.base),
            "river" => river(frame, self.drainage()?, self.settings.river_basin),
            _ => return None,
        })
    }

    /// Each region's site in metres, before the warp.
    pub fn sites(&self) -> Vec<[f64; 2]> {
        let sites = regions::sites(&self.settings, self.seed.with(0));
        sites
            .into_iter()
            .map(|at| self.frame.position(at))
            .collect()
    }

    /// Roughly the most memory that the stages behind a layer take at once.
    pub fn scratch_bytes(settings: &Settings, layer: &str) -> usize {
        let each_pixel = match layer {
            "region" | "border" | "land" | "coast" => 16,
            "base" | "mountains" => 48,
            _ => 56,
        };
        each_pixel * (settings.resolution as usize).pow(2)
    }

    fn regions(&self) -> Option<&Regions> {
        stage(&self.regions, || {
            Regions::new(&self.settings, self.seed.with(0))
        })
    }

    fn land(&self) -> Option<&Land> {
        let regions = self.regions()?;
        stage(&self.land, || {
            let is_land = regions.choose_land(&self.settings, self.seed.with(1));
            let at = |i, j| is_land[usize::from(regions.ids[[i, j]])];
            let coast = coast(&Plane::from_fn(self.frame.side, at));
            Land { is_land, coast }
        })
    }

    fn relief(&self) -> Option<&Relief> {
        let (regions, Land { is_land, coast }) = (self.regions()?, self.land()?);
        stage(&self.relief, || {
            let (side, shells) = (self.frame.side, regions.shells(is_land));
            let (base, ranges) = join(
                || base(regions, &shells, coast),
                || ranges::mountains(regions, &shells, self.settings.ranges, self.seed.with(2)),
            );
            let shore = |i, j| ease(coast[[i, j]] / (0.012 * side as f32));
            let mountains = Plane::from_fn(side, |i, j| ranges[[i, j]] * shore(i, j));
            Relief { base, mountains }
        })
    }

    fn drainage(&self) -> Option<&Drainage> {
        let (coast, relief, seed) = (&self.land()?.coast, self.relief()?, self.seed.with(3));
        stage(&self.drainage, || {
            erosion::erode(&uplift(coast, relief, seed.with(0)), seed.with(1))
        })
    }
}

/// Makes a stage once. `None` if the thread is interrupted, which may have left it unfinished.
fn stage<T>(cell: &OnceLock<T>, make: impl FnOnce() -> T) -> Option<&T> {
    let stage = (!interrupt::is_requested()).then(|| cell.get_or_init(make));
    stage.filter(|_| !interrupt::is_requested())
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

/// How fast each pixel rises: 0 at sea, and 1 on the crests of the ranges.
fn uplift(coast: &Plane<f32>, Relief { base, mountains }: &Relief, seed: Seed) -> Plane<f32> {
    let side = base.side;
    // Water too narrow to show once smoothed is silted up, lest a river seem to end on dry land.
    let shore = coast.blurred(1);
    let hills = Plane::noise(side, seed, side as f64 / 14.0, 0.5);
    Plane::from_fn(side, |i, j| {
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
    })
}

fn height(frame: &Frame, drainage: &Drainage, base: &Plane<f32>) -> Raster {
    let summit = drainage.heights.values.iter().copied().fold(1, u32::max) as f32;
    // The sea floor leaves the shore as gently as the land does, which keeps the coast in place.
    let sea_floor = |base: f32| base * (0.05 - 0.95 * base);
    frame.smooth(|at| match drainage.heights[at] {
        0 => sea_floor(base[at]),
        height => height as f32 / summit,
    })
}

/// Metres to the nearest pixel that drains at least `basin` of the map.
fn river(frame: &Frame, drainage: &Drainage, basin: f64) -> Raster {
    let side = frame.side;
    let least = ((basin * (side * side) as f64) as u32).max(1);
    let rivers = Plane::from_fn(side, |i, j| drainage.basins[[i, j]] >= least);
    let distances = rivers.distances(SEA_MARGIN * side as f32);
    frame.smooth(|at| frame.metres(distances[at]))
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

    fn plane(&self, plane: &Plane<f32>) -> Raster {
        self.smooth(|at| plane[at])
    }

    fn ids(&self, ids: &Plane<u16>) -> Raster {
        let pixels = Pixels::new([self.side; 2], Edge::Fill(-1.0), |i, j| ids[[i, j]].into());
        Raster::new(pixels, self.placement, Filter::Nearest)
    }
}
