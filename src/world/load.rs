//! The ways to get a [`World`]: from a file, a folder, text or a built-in name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builtin::WORLDS;
use super::fingerprint::Base;
use super::rasters::{Images, Layers, Rasters};
use super::schema::{self, Draft};
use super::source::{Source, identity};
use super::{Shared, World, WorldError};
use crate::expr::{Inputs, lower};

impl World {
    /// Loads a file, with its includes and images. The file's stem is the world's name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, WorldError> {
        let path = path.as_ref();
        let source =
            Source::read(path).map_err(|message| WorldError::unreadable(path.into(), message))?;
        Self::compile(
            &path.file_stem().unwrap_or_default().to_string_lossy(),
            source,
        )
    }

    /// Compiles the text of a world file, which can name no other file.
    pub fn parse(name: &str, text: &str) -> Result<Self, WorldError> {
        let file = format!("{name}.toml");
        if text.len() as u64 > Source::MAX_BYTES {
            let message = format!(
                "{file} is larger than the limit of {} MiB",
                Source::MAX_BYTES >> 20
            );
            return Err(WorldError::unreadable(file.into(), message));
        }
        Self::compile(name, Source::new(&file, text))
    }

    /// One of the [`WORLDS`].
    pub fn builtin(name: &str) -> Result<Self, WorldError> {
        let Some((_, text)) = WORLDS.iter().find(|world| world.0 == name) else {
            let names: Vec<_> = WORLDS.iter().map(|world| world.0).collect();
            let message = format!(
                "no built-in world is called `{name}`; they are {}",
                names.join(", ")
            );
            return Err(WorldError::unreadable(name.into(), message));
        };
        Self::parse(name, text)
    }

    /// Loads a folder's `.toml` files in name order, with one result a world. Skips hidden files,
    /// and files that another includes.
    pub fn open_dir(path: impl AsRef<Path>) -> Result<Vec<Result<Self, WorldError>>, WorldError> {
        let folder = path.as_ref();
        let listed = folder
            .read_dir()
            .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = listed.map_err(|error| {
            WorldError::unreadable(
                folder.into(),
                format!("cannot read {}: {error}", folder.display()),
            )
        })?;
        paths.retain(|path| {
            let hidden = path
                .file_name()
                .is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
            !hidden
                && !path.is_dir()
                && path
                    .extension()
                    .is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
        });
        paths.sort();

        let worlds: Vec<_> = paths.iter().map(Self::open).collect();
        let files = |world: &Result<Self, WorldError>| -> HashSet<_> {
            let files = world.as_ref().map_or_else(WorldError::files, Self::files);
            files.iter().map(|file| identity(file)).collect()
        };
        let reads: Vec<_> = paths
            .iter()
            .map(|path| identity(path))
            .zip(worlds.iter().map(files))
            .collect();
        // Files that include each other are kept, so that the cycle is reported.
        let included = |(own, read): &(PathBuf, HashSet<PathBuf>)| {
            reads
                .iter()
                .any(|(other, other_read)| other_read.contains(own) && !read.contains(other))
        };
        Ok(worlds
            .into_iter()
            .zip(&reads)
            .filter(|(_, file)| !included(file))
            .map(|(world, _)| world)
            .collect())
    }

    fn compile(name: &str, source: Source) -> Result<Self, WorldError> {
        let Draft {
            blueprint,
            complaints,
            mut diagnostics,
        } = schema::read(name, source)?;
        let (images, layers, seed) = (Images::default(), Arc::<Layers>::default(), blueprint.seed);
        let params: Vec<_> = blueprint.params.iter().map(|param| param.value).collect();
        let data = Rasters::new(&blueprint, seed, &images, &layers, true);
        let inputs = Inputs {
            seed,
            params: &params,
            data: &data,
        };
        let lowered = lower(
            &blueprint.module,
            0..blueprint.literals.len(),
            &inputs,
            &mut diagnostics,
        );
        let Some(lowered) = lowered.filter(|_| complaints.is_empty() && diagnostics.is_empty())
        else {
            return Err(blueprint.error(complaints, diagnostics, None, images.paths()));
        };
        let params = blueprint.params.clone();
        let shared = Shared {
            base: Base::new(&blueprint, &images.digests()),
            files: [blueprint.files.clone(), images.paths()].concat(),
            blueprint,
            images,
        };
        Ok(Self::assemble(
            Arc::new(shared),
            seed,
            params,
            layers,
            (lowered, 0),
        ))
    }
}
