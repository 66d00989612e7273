//! The lowest, highest or nearest sample that passes some filters.

mod scan;
mod sieve;

use super::error::{check_position, check_radius, invalid};
use super::{Ground, QueryError};
use crate::grid::{MAX_LOD, OutOfRange};

/// The largest radius of a search, in samples of its level of detail.
pub const MAX_SEARCH_RADIUS: u32 = 4096;

/// Which of the places that pass the filters a search wants.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Goal {
    /// The lowest.
    Lowest,
    /// The highest.
    Highest,
    /// The nearest to the centre, on the map.
    #[default]
    Nearest,
}

/// A search of the samples within a disc. Every bound is inclusive.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Search {
    /// The centre.
    pub x: f64,
    /// The centre.
    pub y: f64,
    /// In metres; at most [`MAX_SEARCH_RADIUS`] samples.
    pub radius: f64,
    /// What to look for.
    pub goal: Goal,
    /// Only this level's samples are tried, so each next level reaches twice as far.
    pub lod: u32,
    /// Names of the biomes that will do. Empty: any.
    pub biomes: Vec<String>,
    /// In metres.
    pub min_height: Option<f64>,
    /// In metres.
    pub max_height: Option<f64>,
    /// Rise over run of the LOD 0 surface, as the normal at the sample gives it.
    pub min_slope: Option<f64>,
    /// Rise over run, likewise.
    pub max_slope: Option<f64>,
}

/// The place that a search found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Found {
    /// x, y and height.
    pub position: [f64; 3],
    /// The surface's upward unit normal there.
    pub normal: [f64; 3],
    /// Metres from the centre, on the map.
    pub distance: f64,
}

impl Ground<'_> {
    /// The best sample within a radius. Ties go to the nearest, then southmost, then westmost.
    ///
    /// ```
    /// use terrain::query::{Goal, Ground, Search};
    /// # let world = terrain::world::World::builtin("hills")?;
    ///
    /// let flat_dry_land = Search {
    ///     radius: 2000.0,
    ///     goal: Goal::Nearest,
    ///     min_height: Some(1.0),
    ///     max_slope: Some(0.2),
    ///     ..Search::default()
    /// };
    /// let spawn = Ground::new(&world).find(&flat_dry_land)?.expect("there is some");
    /// assert!(spawn.position[2] >= 1.0);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn find(&self, search: &Search) -> Result<Option<Found>, QueryError> {
        search.check(self.snapshot.layout().spacing)?;
        scan::run(*self, search)
    }
}

impl Search {
    fn check(&self, spacing: f64) -> Result<(), QueryError> {
        check_position("", &[self.x, self.y])?;
        check_radius("radius", self.radius)?;
        if self.lod > MAX_LOD {
            return Err(invalid("lod", OutOfRange::Lod(self.lod)));
        }
        let limit = |lod: u32| f64::from(MAX_SEARCH_RADIUS) * f64::from(1 << lod) * spacing;
        if self.radius > limit(self.lod) {
            let enough = (0..=MAX_LOD).find(|&lod| self.radius <= limit(lod));
            let advice =
                enough.map_or(String::new(), |lod| format!("; lod {lod} reaches that far"));
            let (radius, limit) = (self.radius, limit(self.lod));
            let problem = format_args!(
                "{radius:?} m is past the limit of {MAX_SEARCH_RADIUS} samples ({limit} m){advice}"
            );
            return Err(invalid("radius", problem));
        }
        check_bounds("height", self.min_height, self.max_height)?;
        check_bounds("slope", self.min_slope, self.max_slope)
    }
}

fn check_bounds(name: &str, min: Option<f64>, max: Option<f64>) -> Result<(), QueryError> {
    let (field, problem) = match (min, max) {
        (Some(min), _) if min.is_nan() => ("min", "is not a number".to_owned()),
        (_, Some(max)) if max.is_nan() => ("max", "is not a number".to_owned()),
        (Some(min), Some(max)) if min > max => ("min", format!("{min} is above max_{name}, {max}")),
        _ => return Ok(()),
    };
    Err(invalid(format_args!("{field}_{name}"), problem))
}
