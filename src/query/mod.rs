//! Heights, rays and searches; which tiles a set of viewers needs.
//!
//! [`Ground`] answers questions about one world. [`Viewers`] and [`tiles_in_area`] say which tiles
//! to load. Everything runs on the calling thread.
//!
//! ```
//! use terrain::query::{Ground, Ray};
//! use terrain::world::World;
//!
//! let world = World::builtin("hills")?;
//! let ground = Ground::new(&world);
//! let feet = ground.height(12.5, -40.0)?;
//!
//! let down = Ray {
//!     origin: [12.5, -40.0, f64::from(feet) + 2.0],
//!     direction: [0.0, 0.0, -1.0],
//!     max_distance: 10.0,
//! };
//! let hit = ground.cast_ray(&down)?.expect("the ground is 2 m below");
//! assert!((hit.distance - 2.0).abs() < 1e-4);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod area;
mod error;
mod find;
mod ground;
mod heights;
mod rays;
mod samples;
mod viewers;

pub use area::{Area, MAX_AREA_TILES, tiles_in_area};
pub use error::QueryError;
#[cfg(feature = "server")]
pub(crate) use error::check_count;
pub use find::{Found, Goal, MAX_SEARCH_RADIUS, Search};
pub use ground::{Ground, TileLookup};
pub use heights::{HeightMode, Heights, MAX_POINTS, check_points};
pub use rays::{Hit, MAX_RAY_CELLS, MAX_RAYS, Ray};
pub use viewers::{MAX_VIEWER_TILES, MAX_VIEWERS, Step, View, Viewers};

#[cfg(all(doctest, feature = "server"))]
#[doc = include_str!("../../docs/library.md")]
struct LibraryPage;
