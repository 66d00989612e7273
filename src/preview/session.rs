//! The world being edited: its last good version, and what is wrong with the file now.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Problems;
use crate::export::{overview, seed_named};
use crate::http::world_json;
use crate::stamps::Stamps;
use crate::sync::lock;
use crate::world::{OverrideError, Overrides, Problem, Sampler, World};

/// A world under a designer's eye.
///
/// The page asks for news several times a second, and the files are looked at then. That works with
/// every editor's way of saving and on every file system, and costs nothing while no page is open.
pub struct Session {
    /// `None` for a built-in world.
    path: Option<PathBuf>,
    /// From the command line: what the page starts with.
    initial: Overrides,
    loaded: Mutex<Loaded>,
}

#[derive(Default)]
struct Loaded {
    stamps: Stamps,
    /// Differs for each load, even across restarts.
    version: String,
    good: Option<World>,
    problems: Vec<Problem>,
    /// The last seed and params asked for, compiled.
    variant: Option<(Overrides, World)>,
    /// The last expression typed, compiled for that variant.
    expression: Option<(String, Arc<Sampler>)>,
}

/// The seed box, the sliders and the expression box.
#[derive(Deserialize)]
pub struct Settings {
    seed: String,
    params: BTreeMap<String, f64>,
    expression: Option<String>,
}

impl Session {
    /// Follows a file and all that it names. The file may be broken to begin with.
    pub fn watching(path: &Path, initial: Overrides) -> Result<Self, OverrideError> {
        let mut loaded = Loaded::default();
        loaded.read(path);
        Self::new(Some(path.into()), loaded, initial)
    }

    /// Shows a world that cannot change.
    pub fn fixed(world: World, initial: Overrides) -> Result<Self, OverrideError> {
        let loaded = Loaded {
            version: world.fingerprint().to_string(),
            good: Some(world),
            ..Loaded::default()
        };
        Self::new(None, loaded, initial)
    }

    fn new(
        path: Option<PathBuf>,
        loaded: Loaded,
        initial: Overrides,
    ) -> Result<Self, OverrideError> {
        if let Some(world) = &loaded.good {
            world.fingerprint_with(&initial)?;
        }
        Ok(Self {
            path,
            initial,
            loaded: Mutex::new(loaded),
        })
    }

    /// The world and its problems, unless the page already has this version of them.
    pub(super) fn news(&self, known: &str) -> Option<Value> {
        let mut loaded = lock(&self.loaded);
        if let Some(path) = &self.path
            && loaded.stamps.have_changed()
        {
            loaded.read(path);
        }
        (loaded.version != known).then(|| {
            json!({
                "version": loaded.version,
                "path": self.path.as_ref().map(|path| path.to_string_lossy()),
                "initial": {
                    "seed": self.initial.seed.map(|seed| seed.to_string()),
                    "params": self.initial.params,
                },
                "world": loaded.good.as_ref().map(describe),
                "problems": loaded.problems,
            })
        })
    }

    /// The last good world under the page's settings, and its typed expression if it has one.
    pub(super) fn compile(
        &self,
        settings: &Settings,
    ) -> Result<(World, Option<Arc<Sampler>>), Problems> {
        let seed = settings.seed.trim();
        let overrides = Overrides {
            seed: (!seed.is_empty()).then(|| seed_named(seed)),
            params: settings.params.clone(),
        };
        let mut loaded = lock(&self.loaded);
        let world = loaded.variant(overrides)?;
        let expression = settings
            .expression
            .as_ref()
            .map(|text| loaded.expression(&world, text));
        Ok((world, expression.transpose()?))
    }
}

impl Loaded {
    fn read(&mut self, path: &Path) {
        self.stamps = Stamps::take([path.into()]);
        self.version = format!("{:?}", SystemTime::now());
        let opened = World::open(path);
        let files = opened
            .as_ref()
            .map_or_else(|error| error.files(), World::files);
        self.stamps.add(files.iter().cloned());
        match opened {
            Ok(world) => {
                self.good = Some(world);
                self.problems.clear();
                self.variant = None;
            }
            Err(error) => self.problems = error.problems().to_vec(),
        }
    }

    fn variant(&mut self, overrides: Overrides) -> Result<World, Problems> {
        let base = self
            .good
            .as_ref()
            .ok_or_else(|| Problems::plain("the world has errors"))?;
        let world = match &self.variant {
            Some((last, world)) if *last == overrides => return Ok(world.clone()),
            _ if overrides == Overrides::default() => base.clone(),
            _ => base.with(&overrides)?,
        };
        self.variant = Some((overrides, world.clone()));
        self.expression = None;
        Ok(world)
    }

    fn expression(&mut self, world: &World, text: &str) -> Result<Arc<Sampler>, Problems> {
        if let Some((_, sampler)) = self.expression.as_ref().filter(|(last, _)| last == text) {
            return Ok(sampler.clone());
        }
        let sampler = Arc::new(world.expression(text)?);
        self.expression = Some((text.into(), sampler.clone()));
        Ok(sampler)
    }
}

/// What any client may know, and what only the designer may.
fn describe(world: &World) -> Value {
    let mut description = world_json(world);
    description["fields"] = world.fields().into();
    // As text, because JavaScript's numbers hold 53 bits.
    description["seed"] = world.seed().0.cast_signed().to_string().into();
    description["extent"] = overview(world).into();
    description
}
