//! The worlds that the command line names, read at the start and again on change.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Error, Result, anyhow, bail};
use rayon::prelude::*;

use super::reload::Reload;
use crate::cli::args::Source;
use crate::service::Service;
use crate::stamps::Stamps;
use crate::world::{World, WorldError, builtin};

/// What each argument gave, in order.
pub struct Worlds(Vec<Group>);

struct Group {
    origin: Origin,
    worlds: Vec<World>,
    /// The files that were read, whether or not they compiled.
    files: Vec<PathBuf>,
    stamps: Stamps,
    broken: usize,
}

enum Origin {
    Builtin(&'static str),
    File(PathBuf),
    Folder(PathBuf),
}

impl Worlds {
    /// Fails if any world is broken.
    pub fn open(arguments: &[PathBuf]) -> Result<Self> {
        let origins: Vec<_> = if arguments.is_empty() {
            (builtin::WORLDS
                .iter()
                .map(|(name, _)| Origin::Builtin(name)))
            .collect()
        } else {
            (arguments.iter().map(|path| Origin::find(path))).collect::<Result<_>>()?
        };
        let groups: Vec<_> = origins.into_par_iter().map(Group::open).collect();
        let worlds = Self(groups.into_iter().collect::<Result<_>>()?);
        worlds.check_names()?;
        for world in worlds.all() {
            announce(&world, "loaded");
        }
        Ok(worlds)
    }

    pub fn all(&self) -> Vec<World> {
        (self.0.iter().flat_map(|group| group.worlds.clone())).collect()
    }

    /// How many files failed when they were last read.
    pub fn broken(&self) -> usize {
        self.0.iter().map(|group| group.broken).sum()
    }

    /// Reads again some of the files. A broken one keeps its old
    /// world. Returns what went wrong, or `None` if nothing was read.
    pub fn reload(&mut self, which: Reload, service: &Service) -> Option<Vec<Error>> {
        let mut errors: Option<Vec<Error>> = None;
        for n in 0..self.0.len() {
            let group = &mut self.0[n];
            let is_builtin = matches!(group.origin, Origin::Builtin(_));
            if is_builtin || !which.covers(&mut group.stamps) {
                continue;
            }
            let old = group.worlds.clone();
            errors
                .get_or_insert_default()
                .extend(service.compiling(|| group.read()));
            if let Err(clash) = self.check_names() {
                errors.get_or_insert_default().push(clash);
                self.0[n].worlds = old;
                self.0[n].broken += 1;
                continue;
            }
            let is_new = |new: &&World| !old.iter().any(|w| w.fingerprint() == new.fingerprint());
            for world in self.0[n].worlds.iter().filter(is_new) {
                announce(world, "reloaded");
            }
        }
        errors
    }

    fn check_names(&self) -> Result<()> {
        let mut names = HashSet::new();
        for world in self.0.iter().flat_map(|group| &group.worlds) {
            if !names.insert(world.name()) {
                let name = world.name();
                bail!("two worlds are named {name:?}: a world's name is its file's stem");
            }
        }
        Ok(())
    }
}

fn announce(world: &World, what: &str) {
    let fingerprint = world.fingerprint();
    tracing::info!(world = world.name(), %fingerprint, "{what}");
}

impl Origin {
    fn find(path: &Path) -> Result<Self> {
        Ok(match Source::find(path)? {
            Source::Builtin { name, .. } => Self::Builtin(name),
            Source::File(path) if path.is_dir() => Self::Folder(path.into()),
            Source::File(path) => Self::File(path.into()),
        })
    }

    fn read(&self) -> Vec<Result<World, WorldError>> {
        match self {
            Self::Builtin(name) => vec![World::builtin(name)],
            Self::File(path) => vec![World::open(path)],
            Self::Folder(path) => World::open_dir(path).unwrap_or_else(|error| vec![Err(error)]),
        }
    }

    fn path(&self) -> Option<&PathBuf> {
        match self {
            Self::Builtin(_) => None,
            Self::File(path) | Self::Folder(path) => Some(path),
        }
    }
}

impl Group {
    fn open(origin: Origin) -> Result<Self> {
        let mut group = Self {
            origin,
            worlds: Vec::new(),
            files: Vec::new(),
            stamps: Stamps::default(),
            broken: 0,
        };
        match group.read().into_iter().next() {
            Some(error) => Err(error),
            None => Ok(group),
        }
    }

    fn read(&mut self) -> Vec<Error> {
        let known = std::mem::take(&mut self.files).into_iter();
        self.stamps = Stamps::take(known.chain(self.origin.path().cloned()));
        let (mut worlds, mut errors) = (Vec::new(), Vec::new());
        let began = Instant::now();
        for result in self.origin.read() {
            let files = result.as_ref().map_or_else(WorldError::files, World::files);
            self.files.extend_from_slice(files);
            match result {
                Ok(world) => worlds.push(world),
                Err(error) => {
                    if error.is_read_failure() {
                        self.stamps.retry_later(began);
                    }
                    errors.push(error.into());
                }
            }
        }
        if let (Some(path), 0) = (self.origin.path(), worlds.len() + errors.len()) {
            errors.push(anyhow!("{} holds no world file (*.toml)", path.display()));
        }
        if !errors.is_empty() {
            self.keep_old(&mut worlds);
        }
        self.stamps.add(self.files.iter().cloned());
        (self.worlds, self.broken) = (worlds, errors.len());
        errors
    }

    /// Adds the old worlds that did not load, in a folder's order, and goes on watching their files.
    fn keep_old(&mut self, worlds: &mut Vec<World>) {
        let has_file = |world: &World| world.files().first().is_some_and(|file| file.exists());
        // When every file has gone, it is more likely the mount that has.
        let all_gone = worlds.is_empty() && !self.worlds.iter().any(has_file);
        for old in &self.worlds {
            if worlds.iter().any(|world| world.name() == old.name()) || !(all_gone || has_file(old))
            {
                continue;
            }
            // A file that does not parse names no includes, which would then pass for worlds.
            let included = old.files().get(1..).unwrap_or_default();
            let included: Vec<_> = included
                .iter()
                .flat_map(|file| file.canonicalize())
                .collect();
            worlds.retain(|world| {
                let own = world
                    .files()
                    .first()
                    .and_then(|file| file.canonicalize().ok());
                own.is_none_or(|own| !included.contains(&own))
            });
            self.files.extend_from_slice(old.files());
            worlds.push(old.clone());
        }
        worlds.sort_by_key(|world| format!("{}.toml", world.name()));
    }
}
