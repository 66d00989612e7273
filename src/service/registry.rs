//! The served worlds, and their variants under requests' seeds and params.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::flight::Flights;
use super::pool::{Lane, Order};
use super::variants::{VariantKey, Variants};
use super::{Client, Error, ErrorKind, Service, choices, quoted};
use crate::sync::lock;
use crate::world::{Fingerprint, OverrideError, Overrides, World};

/// A client may spend one part in this many of its time compiling worlds, so that endless new seeds
/// cannot flush everyone else's.
const COMPILE_SHARE: u32 = 4;
/// How far a client may run ahead of that share.
const COMPILE_CREDIT: Duration = Duration::from_secs(30);

/// Chooses a world.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct WorldRef {
    /// Empty for the default world.
    pub name: String,
    /// The request's seed and params.
    pub overrides: Overrides,
    /// If not empty, the fingerprint that the world must have.
    pub fingerprint: String,
}

pub(super) struct Registry {
    worlds: watch::Sender<Vec<World>>,
    variants: Variants,
    compiling: Flights<VariantKey, World>,
    compiler: Mutex<()>,
}

impl Registry {
    pub fn new(worlds: Vec<World>, capacity: u64) -> Self {
        Self {
            worlds: watch::Sender::new(worlds),
            variants: Variants::new(capacity),
            compiling: Flights::new(),
            compiler: Mutex::default(),
        }
    }

    fn named(&self, name: &str) -> Result<World, Error> {
        let worlds = self.worlds.borrow();
        let found = worlds.iter().find(|w| name.is_empty() || w.name() == name);
        found.cloned().ok_or_else(|| {
            let served = choices(worlds.iter().map(World::name));
            let message = format!("no world is named {}; there are {served}", quoted(name));
            Error::at(ErrorKind::NotFound, "world.name", message)
        })
    }

    /// Notes that a stream holds a world. False if there is no room for that.
    pub fn pin(&self, world: &World, has_streams: bool) -> bool {
        let served = (self.worlds.borrow().iter()).any(|w| w.fingerprint() == world.fingerprint());
        self.variants.pin(world, !served, has_streams)
    }

    pub fn unpin(&self, world: &World) {
        self.variants.unpin(world);
    }
}

impl Service {
    /// The served worlds. The first is the default.
    pub fn worlds(&self) -> Vec<World> {
        self.0.registry.worlds.borrow().clone()
    }

    /// Serves these worlds from now on. Calls under way finish on the old ones.
    pub fn set_worlds(&self, worlds: Vec<World>) {
        let registry = &self.0.registry;
        let old = registry.worlds.send_replace(worlds.clone());
        // Variants keep their base world alive, and its settings outside the fingerprint.
        registry.variants.forget(|name| {
            let find = |list: &[World]| list.iter().find(|w| w.name() == name).map(description);
            find(&old) != find(&worlds)
        });
    }

    /// Runs work that compiles worlds. Building a template takes several times the memory that it
    /// keeps, so only one such job runs at a time.
    pub(crate) fn compiling<T>(&self, work: impl FnOnce() -> T) -> T {
        let _alone = lock(&self.0.registry.compiler);
        work()
    }

    /// The world that a request names, compiled under its seed and params.
    pub async fn world(&self, client: &Client, choice: &WorldRef) -> Result<World, Error> {
        let (base, fingerprint) = self.identify(choice)?;
        if fingerprint == base.fingerprint() {
            return Ok(base);
        }
        let key = (base.name().to_owned(), fingerprint);
        let registry = &self.0.registry;
        if let Some(world) = registry.variants.get(&key) {
            return Ok(world);
        }
        let compile = || self.compile(client, key.clone(), base, choice.overrides.clone());
        // Boxed, so that every call's future does not carry this rare path.
        Box::pin(registry.compiling.join(key.clone(), compile)).await
    }

    /// Waits until `choice` no longer names the world that has this fingerprint.
    pub(crate) async fn replaced(&self, choice: &WorldRef, fingerprint: Fingerprint) {
        let mut reloads = self.0.registry.worlds.subscribe();
        while self.identify(choice).is_ok_and(|(_, f)| f == fingerprint) {
            // The sender lives as long as the service.
            let _ = reloads.changed().await;
        }
    }

    /// The base world and the fingerprint that a request names, without compiling anything.
    fn identify(&self, choice: &WorldRef) -> Result<(World, Fingerprint), Error> {
        let base = self.0.registry.named(&choice.name)?;
        let Overrides { seed, params } = &choice.overrides;
        let fingerprint = if seed.is_none() && params.is_empty() {
            base.fingerprint()
        } else if self.0.config.overrides {
            let fingerprint = base.fingerprint_with(&choice.overrides);
            fingerprint.map_err(bad_overrides)?
        } else {
            let field = seed.map_or("world.params", |_| "world.seed");
            let message = "this server takes no seeds or params from requests";
            return Err(Error::at(ErrorKind::Forbidden, field, message));
        };
        if !choice.fingerprint.is_empty() && choice.fingerprint != fingerprint.to_string() {
            let asked = quoted(&choice.fingerprint);
            let message = format!("the world's fingerprint is \"{fingerprint}\", not {asked}");
            return Err(Error::at(ErrorKind::Stale, "world.fingerprint", message));
        }
        Ok((base, fingerprint))
    }

    async fn compile(
        &self,
        client: &Client,
        key: VariantKey,
        base: World,
        overrides: Overrides,
    ) -> Result<World, Error> {
        self.check_compile_debt(client)?;
        let order = Order {
            client,
            lane: Lane::Compile,
            // A large world is mostly its template, which takes about 10 ns a byte to build.
            cost: Duration::from_nanos(1_000_000 + 10 * base.memory() as u64),
            sheddable: true,
        };
        let (service, client) = (self.clone(), client.clone());
        let job = self.0.pool.submit(order, move |_| {
            let variants = &service.0.registry.variants;
            if let Some(world) = variants.get(&key) {
                return Ok(world);
            }
            service.check_compile_debt(&client)?;
            let (start, compiled) = service.compiling(|| (Instant::now(), base.with(&overrides)));
            let mut debt = lock(&client.0.compile_debt);
            *debt = Some(debt.map_or(start, |d| d.max(start)) + start.elapsed() * COMPILE_SHARE);
            drop(debt);
            service.0.metrics.compiles.inc();
            let world = compiled.map_err(bad_overrides)?;
            variants.insert(key, world.clone());
            if world.memory() > 1 << 20 {
                release_memory();
            }
            Ok(world)
        });
        job.await
    }

    fn check_compile_debt(&self, client: &Client) -> Result<(), Error> {
        let paid_off = *lock(&client.0.compile_debt);
        let limit = Instant::now() + COMPILE_CREDIT;
        match paid_off.and_then(|at| at.checked_duration_since(limit)) {
            Some(wait) => Err((self.0.metrics).refuse("seeds", wait + Duration::from_millis(100))),
            None => Ok(()),
        }
    }
}

/// Returns freed memory to the system. Left alone, the allocator keeps a template's scratch.
pub(crate) fn release_memory() {
    mimalloc::collect(true);
    rayon::spawn_broadcast(|_| mimalloc::collect(true));
}

/// All that a client can tell about a world.
fn description(world: &World) -> impl PartialEq + use<> {
    (
        world.fingerprint(),
        world.params().to_vec(),
        world.published().to_vec(),
        world.biomes().to_vec(),
    )
}

fn bad_overrides(error: OverrideError) -> Error {
    Error::invalid("world.params", error)
}
