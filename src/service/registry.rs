//! The served worlds, and their variants under requests' seeds and params.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use moka::policy::EvictionPolicy;
use tokio::sync::watch;

use super::flight::Flights;
use super::pool::{Lane, Order};
use super::{Client, Error, ErrorKind, Service, choices, lock, quoted};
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

/// Two files that differ only in name share a fingerprint.
type VariantKey = (String, Fingerprint);

pub(super) struct Registry {
    worlds: watch::Sender<Vec<World>>,
    variants: moka::sync::Cache<VariantKey, World>,
    compiling: Flights<VariantKey, World>,
    capacity: u64,
    /// The variants that streams keep alive, cached or not: how many streams, and the weight.
    pinned: Mutex<HashMap<Fingerprint, (usize, u32)>>,
}

impl Registry {
    pub fn new(worlds: Vec<World>, capacity: u64) -> Self {
        Self {
            worlds: watch::Sender::new(worlds),
            variants: moka::sync::Cache::builder()
                .eviction_policy(EvictionPolicy::lru())
                .max_capacity(capacity)
                .weigher(move |_, world| weight(world, capacity))
                .build(),
            compiling: Flights::new(),
            capacity,
            pinned: Mutex::default(),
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

    /// Notes that a stream holds a world, unless streams already hold a cache's worth of variants.
    pub fn pin(&self, world: &World) -> bool {
        let fingerprint = world.fingerprint();
        let served = (self.worlds.borrow().iter()).any(|w| w.fingerprint() == fingerprint);
        let weight = if served {
            0
        } else {
            weight(world, self.capacity)
        };
        let mut pinned = lock(&self.pinned);
        if weight > 0 && !pinned.contains_key(&fingerprint) {
            let held: u64 = pinned.values().map(|&(_, w)| u64::from(w)).sum();
            if held + u64::from(weight) > self.capacity {
                return false;
            }
        }
        pinned.entry(fingerprint).or_insert((0, weight)).0 += 1;
        true
    }

    pub fn unpin(&self, world: &World) {
        let mut pinned = lock(&self.pinned);
        if let Some((streams, _)) = pinned.get_mut(&world.fingerprint()) {
            *streams -= 1;
            if *streams == 0 {
                pinned.remove(&world.fingerprint());
            }
        }
    }
}

/// Two of the largest worlds always fit: one that did not would be compiled for every call.
fn weight(world: &World, capacity: u64) -> u32 {
    let bytes = (world.memory() as u64).max(16 << 10).min(capacity / 2);
    u32::try_from(bytes).unwrap_or(u32::MAX)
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
        for ((name, fingerprint), _) in registry.variants.iter().map(|(k, v)| ((*k).clone(), v)) {
            let find = |list: &[World]| list.iter().find(|w| w.name() == name).map(description);
            if find(&old) != find(&worlds) {
                registry.variants.invalidate(&(name, fingerprint));
            }
        }
        registry.variants.run_pending_tasks();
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
            let start = Instant::now();
            let compiled = base.with(&overrides);
            let mut debt = lock(&client.0.compile_debt);
            *debt = Some(debt.map_or(start, |d| d.max(start)) + start.elapsed() * COMPILE_SHARE);
            drop(debt);
            service.0.metrics.compiles.inc();
            let world = compiled.map_err(bad_overrides)?;
            variants.insert(key, world.clone());
            variants.run_pending_tasks();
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
