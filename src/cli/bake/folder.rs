//! The folder being baked. Every file in it is whole, and from one fingerprint.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Shard;
use crate::export::{Destination, Error};
use crate::world::World;

/// Records the fingerprint. It is written before any tile.
const MANIFEST: &str = "bake.json";
/// The start of the name of each shard's folder of unfinished files.
const SCRATCH: &str = ".terrain-partial-";

pub struct Folder {
    root: PathBuf,
    /// `v1/worlds/{name}`
    world: PathBuf,
    scratch: PathBuf,
    shard: Shard,
}

impl Folder {
    /// Starts a folder, or resumes one that holds the same terrain.
    pub fn open(root: &Path, world: &World, shard: Shard) -> Result<Self> {
        let name = world.name();
        // The stem of `...toml` is `..`.
        ensure!(
            Path::new(name).file_name() == Some(OsStr::new(name)),
            "the world's name, {name:?}, cannot be a folder's: rename its file"
        );
        let folder = Self {
            root: root.into(),
            world: root.join("v1/worlds").join(name),
            scratch: root.join(format!("{SCRATCH}{shard}").replace('/', "-of-")),
            shard,
        };
        // In this order, another shard's tiles are never seen without the manifest that it wrote first.
        ensure!(
            !folder.world.exists() || root.join(MANIFEST).exists(),
            "{} has tiles but no {MANIFEST}, so their fingerprint is unknown: use another folder",
            root.display()
        );
        create_folder(root)?;
        let manifest = json!({"fingerprint": world.fingerprint().to_string()});
        folder.claim(MANIFEST, &manifest, "another fingerprint")?;
        Ok(folder)
    }

    /// Records a fact about the folder's files, or checks it against the one already recorded.
    pub fn claim(&self, name: &str, fact: &Value, otherwise: &str) -> Result<()> {
        let path = self.root.join(name);
        if !path.exists() {
            let file = self.start(&path)?;
            file.write(format!("{fact:#}\n").as_bytes())?;
            match file.commit_new() {
                Err(Error::Write { cause, .. }) if cause.kind() == io::ErrorKind::AlreadyExists => {
                }
                committed => committed?,
            }
        }
        let unreadable = || format!("cannot read {}", path.display());
        let text = fs::read(&path).with_context(unreadable)?;
        let recorded: Value = serde_json::from_slice(&text).with_context(unreadable)?;
        ensure!(
            recorded == *fact,
            "{} was baked from {otherwise}: it has {recorded}, not {fact}; use another folder",
            self.root.display()
        );
        Ok(())
    }

    /// Whether a file is already baked. A power cut can leave an empty one, which is not.
    pub fn has(&self, path: &str) -> bool {
        fs::metadata(self.world.join(path)).is_ok_and(|file| file.is_file() && file.len() > 0)
    }

    /// Writes a file under the world's folder.
    pub fn write(&self, path: &str, bytes: &[u8]) -> Result<(), Error> {
        let path = self.world.join(path);
        path.parent().map_or(Ok(()), create_folder)?;
        self.start(&path)?.write_and_commit(bytes)
    }

    fn start(&self, path: &Path) -> Result<Destination, Error> {
        create_folder(&self.scratch)?;
        Destination::create_via(&self.scratch, path)
    }
}

/// Clears away what killed runs left: this shard's, or every shard's if this is the only one.
impl Drop for Folder {
    fn drop(&mut self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let scratch = entry.file_name().to_string_lossy().starts_with(SCRATCH);
            if entry.path() == self.scratch || (scratch && self.shard == Shard::WHOLE) {
                // What cannot be removed does no harm.
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}

fn create_folder(path: &Path) -> Result<(), Error> {
    // Looking first takes no lock on the parent, which every thread shares.
    if path.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(path).map_err(|cause| Error::writing(path, cause))
}
