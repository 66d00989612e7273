//! Which tiles a set of moving viewers needs, and in what order to load and unload them.
//!
//! Three stages, each told only of what changed in the one before: `presence` rounds viewers to
//! coarse patches, `demand` turns patches into a quadtree whose leaves are the wanted tiles, and
//! `delivery` orders the loads and unloads that bring the client to those leaves.

mod delivery;
mod demand;
mod nearest;
mod presence;

use self::delivery::Delivery;
use self::demand::{Demand, Rings};
use self::presence::Presence;
use super::QueryError;
use super::area::check_nameable;
use super::error::{check_count, check_position, check_radius, invalid};
use crate::grid::{Layout, TileKey};

/// The most viewers in one [`View`].
pub const MAX_VIEWERS: usize = 10_000;
/// The most tiles that one set of viewers may need at once.
pub const MAX_VIEWER_TILES: usize = 262_144;

/// Where the viewers are now, and how far they see.
#[derive(Clone, Copy, Debug, Default)]
pub struct View<'a> {
    /// Every viewer's x and y, in any order.
    pub viewers: &'a [[f64; 2]],
    /// All ground this near a viewer is loaded.
    pub radius: f64,
    /// LOD 0 reaches this far, and each next LOD twice as far. At 0, LOD 0 fills the radius.
    pub detail_radius: f64,
    /// Tiles that the client kept from earlier, and that need not be loaded again.
    pub have: &'a [TileKey],
    /// Comes back in [`Step::CaughtUp`].
    pub sequence: u64,
}

/// The next thing for the client to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Load this tile.
    Load(TileKey),
    /// Drop this tile. Whatever replaces it has been loaded.
    Unload(TileKey),
    /// The loaded tiles are now just those that the view with this sequence needs.
    CaughtUp(u64),
}

/// Plans the tiles of one client, which may have many viewers.
///
/// Carry out the steps in the order given. Take only as many as can be done before the next
/// [`Self::update`]: those left waiting are dropped if nobody needs them any more.
///
/// ```
/// use std::collections::HashMap;
/// use terrain::query::{Step, View, Viewers};
/// use terrain::tile::Heightmap;
/// # let world = terrain::world::World::builtin("hills")?;
///
/// let mut planner = Viewers::new(world.layout());
/// let mut tiles = HashMap::new();
/// for tick in 0..3 {
///     let player = [f64::from(tick) * 100.0, 0.0];
///     let (radius, detail_radius) = (600.0, 150.0);
///     planner.update(&View { viewers: &[player], radius, detail_radius, ..View::default() })?;
///     while let Some(step) = planner.next_step() {
///         match step {
///             Step::Load(key) => drop(tiles.insert(key, Heightmap::generate(&world, key)?)),
///             Step::Unload(key) => drop(tiles.remove(&key)),
///             Step::CaughtUp(_) => assert!(!tiles.is_empty()),
///         }
///     }
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Viewers {
    layout: Layout,
    rings: Rings,
    presence: Presence,
    demand: Demand,
    delivery: Delivery,
    unanswered: Option<u64>,
}

impl Viewers {
    /// A client with no viewers and no tiles.
    pub fn new(layout: Layout) -> Self {
        Self {
            layout,
            rings: Rings::new(layout, 0.0, 0.0),
            presence: Presence::default(),
            demand: Demand::default(),
            delivery: Delivery::new(layout),
            unanswered: None,
        }
    }

    /// Replaces the viewers. Beyond reading them, the work follows what changed.
    ///
    /// After an error the plan is as it was.
    pub fn update(&mut self, view: &View) -> Result<(), QueryError> {
        self.check(view)?;
        let rings = Rings::new(self.layout, view.radius, view.detail_radius);
        let change = self
            .presence
            .plan(view.viewers, rings.patch_side, rings != self.rings);
        let entered = (&rings, &change.entered[..]);
        let leaves = self.demand.apply(entered, (&self.rings, &change.left))?;
        self.rings = rings;
        self.presence.commit(change);
        self.delivery.update(view, &leaves, &self.demand);
        self.unanswered = Some(view.sequence);
        Ok(())
    }

    /// Says that these tiles of the next view's `have` may be out of date, so that those which are
    /// needed are loaded again.
    pub fn mark_outdated(&mut self, keys: &[TileKey]) {
        self.delivery.outdated.extend(keys);
    }

    /// Unloads that are due, then loads, nearest to a viewer first, then [`Step::CaughtUp`].
    pub fn next_step(&mut self) -> Option<Step> {
        let step = self.delivery.next_step(&self.demand);
        step.or_else(|| self.unanswered.take().map(Step::CaughtUp))
    }

    /// Roughly the bytes that the plan holds.
    pub fn memory(&self) -> usize {
        self.presence.memory() + self.demand.memory() + self.delivery.memory()
    }

    fn check(&self, view: &View) -> Result<(), QueryError> {
        check_count("viewers", view.viewers.len(), MAX_VIEWERS)?;
        check_radius("radius", view.radius)?;
        check_radius("detail_radius", view.detail_radius)?;
        for (n, &viewer) in view.viewers.iter().enumerate() {
            check_position(format_args!("viewers[{n}]."), &viewer)?;
            check_nameable(format_args!("viewers[{n}]."), &self.layout, 0, viewer)?;
        }
        if !view.have.is_empty() {
            let held = self.delivery.loaded_count() + view.have.len();
            check_count("have", held, MAX_VIEWER_TILES)?;
        }
        for (n, &key) in view.have.iter().enumerate() {
            let checked = self.layout.tile(key);
            checked.map_err(|why| invalid(format_args!("have[{n}]"), why))?;
        }
        Ok(())
    }
}
