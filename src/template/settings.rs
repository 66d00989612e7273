//! The `[template]` table of a world file.

use std::fmt::Display;

use serde::{Deserialize, Serialize};

/// Regions smaller than this many pixels would have no shape.
const LEAST_REGION_PIXELS: u32 = 16;

/// What kind of world map to make.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// The side of the map in metres. Its middle is the world's origin.
    pub size: f64,
    /// Pixels along its side.
    pub resolution: u32,
    /// How many Voronoi regions there are.
    pub regions: u32,
    /// How far noise bends their borders: 0 leaves them straight.
    pub warp: f64,
    /// How many centres the land gathers around.
    pub continents: u32,
    /// The share of regions that are land.
    pub land: f64,
    /// How many mountain ranges there are.
    pub ranges: u32,
    /// The share of the map that must drain through a place for it to be a river.
    pub river_basin: f64,
}

/// A key whose value is out of range.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("`{key}` {problem}")]
pub struct BadSetting {
    /// The key's name.
    pub key: &'static str,
    problem: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            size: 32_768.0,
            resolution: 1024,
            regions: 900,
            warp: 1.0,
            continents: 4,
            land: 0.35,
            ranges: 6,
            river_basin: 0.001,
        }
    }
}

impl Settings {
    /// Checks every key's range.
    pub fn check(&self) -> Result<(), BadSetting> {
        within("size", self.size, 16.0, 2e9)?;
        within("resolution", self.resolution, 64, 4096)?;
        within("regions", self.regions, 64, 65_535)?;
        within("warp", self.warp, 0.0, 2.0)?;
        within("continents", self.continents, 1, 64)?;
        within("land", self.land, 0.0, 1.0)?;
        within("ranges", self.ranges, 0, 256)?;
        within("river_basin", self.river_basin, 0.0, 1.0)?;
        let most = self.resolution * self.resolution / LEAST_REGION_PIXELS;
        if self.regions > most {
            return Err(BadSetting {
                key: "regions",
                problem: format!(
                    "must be at most {most} at a `resolution` of {}, not {}",
                    self.resolution, self.regions
                ),
            });
        }
        Ok(())
    }
}

fn within<T>(key: &'static str, value: T, low: T, high: T) -> Result<(), BadSetting>
where
    T: PartialOrd + Display,
{
    if low <= value && value <= high {
        return Ok(());
    }
    let problem = format!("must be from {low} to {high}, not {value}");
    Err(BadSetting { key, problem })
}
