//! The ways to get a [`World`]: from a file, a folder, a bundle, text or a built-in name.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::builtin::WORLDS;
use super::fingerprint::Base;
use super::loader::{Loader, identity_on_disk};
use super::rasters::{Images, Rasters, Templates};
use super::schema::{self, Draft};
use super::source::Source;
use super::{Bundle, Shared, World, WorldError};
use crate::expr::{Inputs, lower};

impl World {
    /// Loads a file, with its includes and images. The file's stem is the world's name.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, WorldError> {
        let path = path.as_ref();
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::load(&name, Loader::from_disk(path), path)
    }

    /// Loads a world from files in memory. It is the same world as a folder of those files gives.
    pub fn from_bundle(bundle: &Bundle) -> Result<Self, WorldError> {
        let path = Path::new(bundle.main());
        let name = path.file_stem().unwrap_or_default().to_string_lossy();
        Self::load(&name, Loader::from_bundle(bundle.clone()), path)
    }

    /// Compiles the text of a world file that names no other file.
    pub fn parse(name: &str, text: &str) -> Result<Self, WorldError> {
        let file = format!("{name}.toml");
        let loader = Loader::from_bundle(Bundle::new(&file, text.as_bytes()));
        Self::load(name, loader, file.as_ref())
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
            let message = format!("cannot read {}: {error}", folder.display());
            WorldError::unreadable(folder.into(), message).after_failed_read(folder.exists())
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
            files.iter().map(|file| identity_on_disk(file)).collect()
        };
        let reads: Vec<_> = paths
            .iter()
            .map(|path| identity_on_disk(path))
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

    fn load(name: &str, loader: Loader, path: &Path) -> Result<Self, WorldError> {
        let loader = Arc::new(loader);
        let source = Source::read(&loader, path);
        source
            .map_err(|message| WorldError::unreadable(path.into(), message))
            .and_then(|source| Self::compile(name, &loader, source))
            .map_err(|error| error.after_failed_read(loader.has_failed_to_read()))
    }

    fn compile(name: &str, loader: &Arc<Loader>, source: Source) -> Result<Self, WorldError> {
        let Draft {
            blueprint,
            complaints,
            mut diagnostics,
        } = schema::read(name, loader, source)?;
        let (images, templates) = (Images::new(Arc::clone(loader)), Templates::default());
        let (seed, template) = (blueprint.seed, templates.of(blueprint.seed));
        let params: Vec<_> = blueprint.params.iter().map(|param| param.value).collect();
        let data = Rasters::new(&blueprint, seed, &images, &template, true);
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
        drop(data);
        let params = blueprint.params.clone();
        let shared = Shared {
            base: Base::new(&blueprint, &images.digests()),
            files: [blueprint.files.clone(), images.paths()].concat(),
            blueprint,
            images,
            templates,
            loader: Arc::clone(loader),
        };
        Ok(Self::assemble(
            Arc::new(shared),
            seed,
            params,
            template,
            (lowered, 0),
        ))
    }
}
