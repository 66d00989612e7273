//! Turns a moving set of viewers into tiles to load and keys to unload.

use std::collections::VecDeque;
use std::time::Duration;

use super::{Charge, Client, Error, Feed, Layers, Service, Tile};
use crate::grid::{Layout, TileKey};
use crate::query::{MAX_VIEWER_TILES, Step, View, Viewers};
use crate::world::World;

/// Steps taken from the plan before they are sent. After a teleport, at most these are wasted.
const LOOK_AHEAD: usize = 8;
/// Roughly what the plan spends on a tile that changes.
const TILE_NANOS: f64 = 300.0;

/// Where the viewers are, and how far they see: an owned [`View`].
#[derive(Clone, Debug, Default)]
pub(crate) struct Sighting {
    pub viewers: Vec<[f64; 2]>,
    pub radius: f64,
    pub detail_radius: f64,
    pub sequence: u64,
}

/// What a follower tells its client.
pub(crate) enum Event {
    Tile(Box<Tile>),
    Unload(TileKey),
    CaughtUp(u64),
}

/// One client's plan, and the tiles that are being made for it.
pub(crate) struct Follower {
    service: Service,
    client: Client,
    feed: Feed,
    /// `None` only while it is being updated.
    plan: Option<Viewers>,
    steps: VecDeque<Step>,
    memory: Charge,
}

impl Follower {
    pub fn new(
        service: &Service,
        client: &Client,
        world: World,
        layers: Layers,
    ) -> Result<Self, Error> {
        Ok(Self {
            plan: Some(Viewers::new(world.layout())),
            feed: service.feed(client, world, layers)?,
            service: service.clone(),
            client: client.clone(),
            steps: VecDeque::new(),
            memory: service.budget().charge(client, 0),
        })
    }

    /// Replaces the viewers. If this fails or is cancelled, the follower has nothing more to say.
    pub async fn update(&mut self, sighting: Sighting, have: Vec<TileKey>) -> Result<(), Error> {
        let Some(mut plan) = self.plan.take() else {
            return Ok(());
        };
        // Few viewers change much at once, but those that have just gone may have needed many tiles.
        let tiles = sighting.most_tiles(&self.feed.world().layout()) + have.len() as f64;
        let nanos = tiles * TILE_NANOS + plan.memory() as f64 / 8.0;
        let cost = Duration::from_nanos(nanos as u64).min(Duration::from_millis(50));
        let job = self.service.plan(&self.client, cost, move || {
            plan.update(&View {
                viewers: &sighting.viewers,
                radius: sighting.radius,
                detail_radius: sighting.detail_radius,
                have: &have,
                sequence: sighting.sequence,
            })?;
            Ok(plan)
        });
        let plan = job.await?;
        (self.service).keep(&self.client, &mut self.memory, plan.memory())?;
        self.plan = Some(plan);
        self.steps.retain(|step| !matches!(step, Step::CaughtUp(_)));
        Ok(())
    }

    /// The next event, or `None` until the next update. Safe to cancel.
    pub async fn next(&mut self) -> Option<Result<Event, Error>> {
        let plan = self.plan.as_mut()?;
        let room = LOOK_AHEAD - self.steps.len();
        for step in std::iter::from_fn(|| plan.next_step()).take(room) {
            if let Step::Load(key) = step {
                self.feed.extend([key]);
            }
            self.steps.push_back(step);
        }
        let event = match *self.steps.front()? {
            Step::Load(_) => (self.feed.next().await?).map(|tile| Event::Tile(Box::new(tile))),
            Step::Unload(key) => Ok(Event::Unload(key)),
            Step::CaughtUp(sequence) => Ok(Event::CaughtUp(sequence)),
        };
        self.steps.pop_front();
        Some(event)
    }
}

impl Sighting {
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
