//! The served worlds, and their variants under requests' seeds and params.

use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use tokio::sync::watch;

use super::pool::{Job, JobSpec, Lane};
use super::single_flight::SingleFlight;
use super::variants::{Hold, Part, Parts, VariantKey, Variants};
use super::{Client, Error, ErrorKind, Service, Shortage, choices, quoted};
use crate::sync::lock;
use crate::world::{Fingerprint, OverrideError, Overrides, World};

/// A client may spend one part in this many of its time compiling worlds that evict others, so that
/// endless new seeds cannot flush everyone else's.
const COMPILE_SHARE: u32 = 4;
/// How far a client may run ahead of that share.
const COMPILE_CREDIT: Duration = Duration::from_secs(30);

/// Chooses a world.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct WorldRef {
    /// Empty for the default world.
    pub name: String,
    /// The request's seed and params.
    pub overrides: Overrides,
    /// If not empty, the fingerprint that the world must have.
    pub fingerprint: String,
}

pub(super) struct Registry {
    worlds: watch::Sender<Vec<World>>,
    /// The name of the first world that was served. It never moves to another world.
    default: String,
    pub variants: Variants,
    compiling: SingleFlight<VariantKey, World>,
    compiler: Mutex<()>,
}

impl Registry {
    pub fn new(worlds: Vec<World>, capacity: u64) -> Self {
        Self {
            default: worlds.first().map_or("", World::name).into(),
            worlds: watch::Sender::new(worlds),
            variants: Variants::new(capacity),
            compiling: SingleFlight::default(),
            compiler: Mutex::default(),
        }
    }

    fn named(&self, name: &str) -> Result<World, Error> {
        let (worlds, name) = (
            self.worlds.borrow(),
            if name.is_empty() { &self.default } else { name },
        );
        let found = worlds.iter().find(|world| world.name() == name);
        found.cloned().ok_or_else(|| {
            let served = choices(worlds.iter().map(World::name));
            let message = format!("no world is named {}; there are {served}", quoted(name));
            Error::at(ErrorKind::NotFound, "world.name", message)
        })
    }

    /// The memory that a world takes beyond that of the served worlds.
    fn parts(&self, world: &World) -> Parts {
        let (address, template) = world.template_memory();
        let program = (world.memory() - template).max(16 << 10);
        let mut parts = vec![
            (Part::Program(world.fingerprint()), program as u64),
            (Part::Template(address), template as u64),
        ];
        if let Ok(base) = self.named(world.name()) {
            let shared = Part::Template(base.template_memory().0);
            parts.retain(|part| world.fingerprint() != base.fingerprint() && part.0 != shared);
        }
        parts
    }
}

impl Service {
    /// The served worlds, with the default first.
    pub fn worlds(&self) -> Vec<World> {
        self.0.registry.worlds.borrow().clone()
    }

    /// Serves these worlds from now on. Calls under way finish on the old ones. The default world
    /// keeps its name: if none of these has it, a call that names no world fails.
    pub fn set_worlds(&self, mut worlds: Vec<World>) {
        let registry = &self.0.registry;
        worlds.sort_by_key(|world| world.name() != registry.default);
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
    pub(crate) async fn world(&self, client: &Client, choice: &WorldRef) -> Result<World, Error> {
        let (base, fingerprint) = self.identify(choice)?;
        if fingerprint == base.fingerprint() {
            return Ok(base);
        }
        let key = (base.name().to_owned(), fingerprint);
        let registry = &self.0.registry;
        if let Some(world) = registry.variants.get(&key) {
            return Ok(world);
        }
        self.check_compile_debt(client)?;
        // A large world is mostly its template, which takes about 3 ns to build for each byte.
        let cost =
            Duration::from_nanos(1_000_000 + 3 * base.memory_to_compile(&choice.overrides) as u64);
        let spec = JobSpec {
            client,
            lane: Lane::Compile,
            cost,
            sheddable: true,
        };
        let (service, client, overrides) = (self.clone(), client.clone(), choice.overrides.clone());
        let flight = key.clone();
        let work = move |job: &Job| match service.0.registry.variants.get(&key) {
            Some(world) => Ok(world),
            None => service.compiling(|| service.compile(job, &client, &base, &overrides)),
        };
        // Boxed, so that every call's future does not carry this rare path.
        Ok(
            Box::pin(registry.compiling.run(flight, (&self.0.pool, spec), work))
                .await?
                .0,
        )
    }

    /// Counts a stream's world as in use until the result is dropped, or refuses the stream. Room for
    /// one world is kept for clients that have no other stream.
    pub(super) fn pin_world(&self, client: &Client, world: &World) -> Result<Hold, Error> {
        let (registry, has_other_streams) = (&self.0.registry, client.0.streams.load(Relaxed) > 1);
        let hold = registry
            .variants
            .hold(registry.parts(world), has_other_streams);
        hold.map_err(|bytes| self.no_room_for_world("streaming", bytes))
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

    fn compile(
        &self,
        job: &Job,
        client: &Client,
        base: &World,
        overrides: &Overrides,
    ) -> Result<World, Error> {
        self.check_compile_debt(client)?;
        let (registry, start) = (&self.0.registry, Instant::now());
        let peak = base.memory_to_compile(overrides) as u64;
        let build = registry.variants.hold_for_build(peak);
        let (build, has_evicted) =
            build.map_err(|bytes| self.no_room_for_world("building", bytes))?;
        self.0.cache.insert([], registry.variants.bytes());
        let compiled = base.with(overrides);
        if peak > 1 << 20 {
            release_memory();
        }
        drop(build);
        let compiled = job.check().and_then(|()| compiled.map_err(bad_overrides));
        let keep = |world: &World| {
            self.0.metrics.compiles.inc();
            let key = (world.name().into(), world.fingerprint());
            registry
                .variants
                .insert(key, world.clone(), registry.parts(world))
        };
        // A build that failed or was abandoned costs its client too.
        if compiled.as_ref().map_or(true, keep) || has_evicted {
            let mut debt = lock(&client.0.compile_debt);
            *debt = Some(debt.map_or(start, |d| d.max(start)) + start.elapsed() * COMPILE_SHARE);
        }
        self.0.cache.insert([], registry.variants.bytes());
        compiled
    }

    fn no_room_for_world(&self, doing: &str, bytes: u64) -> Error {
        let problem = format!(
            "{doing} this world under another seed or params needs {} MiB, with the worlds that open streams hold",
            bytes.div_ceil(1 << 20)
        );
        self.0
            .refusals
            .refuse_for_good(Shortage::Seeds(Duration::ZERO), &problem)
    }

    fn check_compile_debt(&self, client: &Client) -> Result<(), Error> {
        let paid_off = *lock(&client.0.compile_debt);
        let limit = Instant::now() + COMPILE_CREDIT;
        match paid_off.and_then(|at| at.checked_duration_since(limit)) {
            Some(wait) => {
                Err(self.refuse(client, Shortage::Seeds(wait + Duration::from_millis(100))))
            }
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
