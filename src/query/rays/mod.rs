//! The first hit of a ray with the surface.

mod caster;
mod path;

use self::caster::Caster;
use self::path::Path;
use super::error::{check_count, check_position, invalid};
use super::samples::Samples;
use super::{Ground, QueryError};

/// The most rays in one query.
pub const MAX_RAYS: usize = 50_000;
/// The most cells that one query's rays may cross before they hit or end, while they are within the
/// world's height range.
pub const MAX_RAY_CELLS: u64 = 1 << 26;

/// The rays that are cast side by side.
const WAVE: usize = 64;

/// A half-line, cut short.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ray {
    /// Where it starts: x, y and height.
    pub origin: [f64; 3],
    /// Of any length but zero.
    pub direction: [f64; 3],
    /// In metres, above 0. May be infinite for a ray that leaves the world's height range.
    pub max_distance: f64,
}

/// Where a ray first meets the ground.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Hit {
    /// Metres from the origin.
    pub distance: f64,
    /// The point of the ray at that distance.
    pub position: [f64; 3],
    /// The surface's upward unit normal there.
    pub normal: [f64; 3],
}

impl Ground<'_> {
    /// The first point of a ray that is on or under the surface.
    ///
    /// The ground is solid, so a ray that starts on or under it hits at distance 0. A vertical
    /// ray is an ordinary ray. One that reaches the edge of the world ends there.
    ///
    /// ```
    /// use terrain::query::{Ground, Ray};
    /// # let world = terrain::world::World::builtin("hills")?;
    ///
    /// let ground = Ground::new(&world);
    /// let eye = |x, y| ground.height(x, y).map(|feet| [x, y, f64::from(feet) + 1.8]);
    /// let (guard, player) = (eye(0.0, 0.0)?, eye(1.0, 0.5)?);
    /// let in_sight = ground.cast_ray(&Ray::between(guard, player))?.is_none();
    /// assert!(in_sight);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn cast_ray(&self, ray: &Ray) -> Result<Option<Hit>, QueryError> {
        Ok(self.cast_rays(std::slice::from_ref(ray))?[0])
    }

    /// [`Self::cast_ray`] for each of up to [`MAX_RAYS`] rays. Rays near each other share work.
    pub fn cast_rays(&self, rays: &[Ray]) -> Result<Vec<Option<Hit>>, QueryError> {
        check_count("rays", rays.len(), MAX_RAYS)?;
        let mut caster = Caster::new(Samples::new(*self, 4 * rays.len()));
        caster.samples.meter.spend(rays.len() as f64 * 100.0)?;
        for (n, ray) in rays.iter().enumerate() {
            ray.check(n)?;
        }
        let (layout, range) = (self.snapshot.layout(), self.snapshot.height_range());
        let (mut hits, mut done) = (vec![None; rays.len()], 0);
        for (wave, hits) in rays.chunks(WAVE).zip(hits.chunks_mut(WAVE)) {
            caster.cast(
                done,
                wave.iter().map(|ray| Path::new(ray, layout, range)),
                hits,
            )?;
            done += wave.len();
            caster.samples.meter.check_pace(done, rays.len())?;
        }
        Ok(hits)
    }
}

impl Ray {
    /// The segment from one point to another, for line of sight. They may be the same.
    pub fn between(from: [f64; 3], to: [f64; 3]) -> Self {
        let (direction, max_distance) = if from == to {
            ([0.0, 0.0, 1.0], f64::MIN_POSITIVE)
        } else {
            let direction = [0, 1, 2].map(|axis| to[axis] - from[axis]);
            (direction, length(direction))
        };
        Self {
            origin: from,
            direction,
            max_distance,
        }
    }

    fn check(&self, n: usize) -> Result<(), QueryError> {
        check_position(format_args!("rays[{n}].origin."), &self.origin)?;
        if self.direction == [0.0; 3] || !self.direction.iter().all(|part| part.is_finite()) {
            let problem = format_args!("{:?} must be finite and not zero", self.direction);
            return Err(invalid(format_args!("rays[{n}].direction"), problem));
        }
        if self.max_distance.is_nan() || self.max_distance <= 0.0 {
            let problem = format_args!("{:?} must be above 0", self.max_distance);
            return Err(invalid(format_args!("rays[{n}].max_distance"), problem));
        }
        Ok(())
    }
}

fn length([x, y, z]: [f64; 3]) -> f64 {
    (x * x + y * y + z * z).sqrt()
}
