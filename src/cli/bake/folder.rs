//! The folder being baked. Every file in it is whole, and from one fingerprint.

use std::ffi::OsStr;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::export::{Destination, Error};
use crate::world::World;

/// Records the fingerprint. It is written before any tile.
const MANIFEST: &str = "bake.json";
/// The start of the name of each process's folder of unfinished files.
const SCRATCH: &str = ".terrain-partial-";
/// A file in that folder, which is locked while its process lives.
const LOCK: &str = "lock";

pub struct Folder {
    root: PathBuf,
    /// `v1/worlds/{name}`
    world: PathBuf,
    _lock: File,
    scratch: TempDir,
}

impl Folder {
    /// Starts a folder, or resumes one that holds the same terrain.
    pub fn open(root: &Path, world: &World) -> Result<Self> {
        let name = world.name();
        // The stem of `...toml` is `..`.
        ensure!(
            Path::new(name).file_name() == Some(OsStr::new(name)),
            "the world's name, {name:?}, cannot be a folder's: rename its file"
        );
        let own = root.join("v1/worlds").join(name);
        // In this order, another shard's tiles are never seen without the manifest that it wrote first.
        ensure!(
            !own.exists() || root.join(MANIFEST).exists(),
            "{} has tiles but no {MANIFEST}, so their fingerprint is unknown: use another folder",
            root.display()
        );
        create_folder(root)?;
        let (scratch, lock) = start_scratch(root).map_err(|cause| Error::writing(root, cause))?;
        let folder = Self {
            root: root.into(),
            world: own,
            _lock: lock,
            scratch,
        };
        let manifest = json!({"fingerprint": world.fingerprint().to_string()});
        folder.claim(MANIFEST, &manifest, "another fingerprint")?;
        folder.clear_abandoned();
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
        Destination::create_via(self.scratch.path(), path)
    }

    /// Clears away what killed runs left.
    fn clear_abandoned(&self) {
        for entry in fs::read_dir(&self.root).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_scratch = entry.file_name().to_string_lossy().starts_with(SCRATCH);
            let lock = || File::options().write(true).open(path.join(LOCK));
            let is_others = is_scratch && path.file_name() != self.scratch.path().file_name();
            if is_others && lock().is_ok_and(|lock| lock.try_lock().is_ok()) {
                // What cannot be removed does no harm.
                let _ = fs::remove_dir_all(path);
            }
        }
    }
}

fn start_scratch(root: &Path) -> io::Result<(TempDir, File)> {
    let scratch = tempfile::Builder::new().prefix(SCRATCH).tempdir_in(root)?;
    // It gets its name once it is locked, so that no other run takes this one for dead. Where files
    // cannot be locked, no run can take it for dead either.
    let lock = tempfile::NamedTempFile::new_in(&scratch)?;
    let _ = lock.as_file().try_lock();
    let lock = lock.persist(scratch.path().join(LOCK))?;
    Ok((scratch, lock))
}

fn create_folder(path: &Path) -> Result<(), Error> {
    // Looking first takes no lock on the parent, which every thread shares.
    if path.is_dir() {
        return Ok(());
    }
    fs::create_dir_all(path).map_err(|cause| Error::writing(path, cause))
}
