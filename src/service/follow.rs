//! Turns a moving set of viewers into tiles to load and keys to unload.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Error, Reservation, TileStream};
use crate::grid::{Layout, TileKey};
use crate::query::{MAX_VIEWER_TILES, Step, View, Viewers};
use crate::tile::Tile;

/// Roughly what the plan spends on a tile that changes.
const TILE_NANOS: f64 = 300.0;

/// Where the viewers are, and how far they see: an owned [`View`].
#[derive(Clone, Debug, Default)]
pub(crate) struct ViewerUpdate {
    pub viewers: Vec<[f64; 2]>,
    pub radius: f64,
    pub detail_radius: f64,
    pub sequence: u64,
    pub have: Vec<TileKey>,
    pub have_is_stale: bool,
}

/// What a follower tells its client.
pub(crate) enum Event {
    /// A tile, and room to send it.
    Tile(Box<(Tile, Reservation)>),
    Unload(TileKey),
    CaughtUp(u64),
}

/// One client's plan, and the tiles that are being made for it.
pub(crate) struct Follower {
    tiles: TileStream,
    /// `None` only while it is being updated.
    plan: Option<Viewers>,
    /// Taken from the plan and not yet sent. After a teleport, at most these are wasted.
    steps: VecDeque<Step>,
}

impl Follower {
    pub fn new(tiles: TileStream) -> Self {
        Self {
            plan: Some(Viewers::new(tiles.world.layout())),
            steps: VecDeque::new(),
            tiles,
        }
    }

    /// Replaces the viewers. If this fails or is cancelled, the follower has nothing more to say.
    pub async fn update(&mut self, update: ViewerUpdate) -> Result<(), Error> {
        let Some(mut plan) = self.plan.take() else {
            return Ok(());
        };
        // Few viewers change much at once, but those that have just gone may have needed many tiles.
        let tiles = update.most_tiles(&self.tiles.world.layout()) + update.have.len() as f64;
        let nanos = tiles * TILE_NANOS + plan.memory() as f64 / 8.0;
        let cost = Duration::from_nanos(nanos as u64).min(Duration::from_millis(50));
        let job = self.tiles.permit.plan(cost, move || {
            plan.mark_outdated(if update.have_is_stale {
                &update.have
            } else {
                &[]
            });
            plan.update(&View {
                viewers: &update.viewers,
                radius: update.radius,
                detail_radius: update.detail_radius,
                have: &update.have,
                sequence: update.sequence,
            })?;
            Ok(plan)
        });
        let plan = job.await?;
        self.tiles.keep(plan.memory())?;
        self.plan = Some(plan);
        self.steps.retain(|step| !matches!(step, Step::CaughtUp(_)));
        Ok(())
    }

    /// The next event, or `None` until the next update. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Event, Error>> {
        let plan = self.plan.as_mut()?;
        let room = self.tiles.depth() - self.steps.len();
        for step in std::iter::from_fn(|| plan.next_step()).take(room) {
            if let Step::Load(key) = step {
                self.tiles.waiting.push_back(key);
            }
            self.steps.push_back(step);
        }
        let event = match *self.steps.front()? {
            Step::Load(_) => (self.tiles.next().await?).map(|tile| Event::Tile(Box::new(tile))),
            Step::Unload(key) => Ok(Event::Unload(key)),
            Step::CaughtUp(sequence) => Ok(Event::CaughtUp(sequence)),
        };
        self.steps.pop_front();
        Some(event)
    }
}

impl ViewerUpdate {
    /// Roughly how many tiles these viewers need if they share none.
    fn most_tiles(&self, layout: &Layout) -> f64 {
        let has_rings = self.detail_radius > 0.0 && self.detail_radius < self.radius;
        let (reach, rings) = match has_rings {
            true => (self.detail_radius, 8.0),
            false => (self.radius, 1.0),
        };
        let across = 2.0 * reach / (f64::from(layout.tile_cells) * layout.spacing) + 2.0;
        (across * across * rings * self.viewers.len() as f64).min(MAX_VIEWER_TILES as f64)
    }
}
