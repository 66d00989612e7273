//! Finds the files that a world names, on disk or in a [`Bundle`].

use std::fmt::Display;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use unicode_normalization::UnicodeNormalization;

use super::Bundle;
use super::bundle::normal_name;
use crate::sync::lock;

/// Every file passes through a bundle, so a world that was read from disk can be loaded again
/// without the disk.
#[derive(Debug)]
pub struct Loader {
    /// The world file's folder, if files come from disk.
    folder: Option<PathBuf>,
    bundle: Mutex<Bundle>,
    /// Whether the system failed to read a file that exists.
    read_failed: AtomicBool,
}

impl Loader {
    pub fn from_bundle(bundle: Bundle) -> Self {
        Self {
            folder: None,
            bundle: Mutex::new(bundle),
            read_failed: AtomicBool::new(false),
        }
    }

    /// Reads from disk, starting with the world file at `path`.
    pub fn from_disk(path: &Path) -> Self {
        let main = path.file_name().unwrap_or_default().to_string_lossy();
        Self {
            folder: Some(path.parent().unwrap_or(path).into()),
            ..Self::from_bundle(Bundle::new(&main, []))
        }
    }

    pub fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    pub fn has_failed_to_read(&self) -> bool {
        self.read_failed.load(Relaxed)
    }

    pub fn bundle(&self) -> Bundle {
        lock(&self.bundle).clone()
    }

    /// Where a path that is written in the file `from` leads.
    pub fn resolve(&self, from: &Path, written: &str) -> PathBuf {
        let folder = from.parent().unwrap_or(from);
        // Either separator works everywhere, so that a world means the same on every system.
        let written = written.replace('\\', "/");
        // Reading the source composed its accents, which a file's name may keep apart.
        let composed = folder.join(&written);
        let apart = folder.join(String::from_iter(written.nfd()));
        match self.is_on_disk() && !composed.exists() && apart.exists() {
            true => apart,
            false => composed,
        }
    }

    /// What two paths to one file have in common.
    pub fn identity(&self, path: &Path) -> PathBuf {
        match self.folder {
            Some(_) => identity_on_disk(path),
            None => normal_name(&path.to_string_lossy()).into(),
        }
    }

    /// The contents of a file of at most `limit` bytes.
    pub fn read(&self, path: &Path, limit: u64) -> Result<Arc<[u8]>, String> {
        let cannot = |why: &dyn Display| format!("cannot read {}: {why}", path.display());
        if self.is_on_disk() {
            let contents = read_plain_file(path, limit).map_err(|error| {
                let is_systems = error.raw_os_error().is_some();
                (self.read_failed).fetch_or(is_systems && path.exists(), Relaxed);
                cannot(&error)
            })?;
            lock(&self.bundle).insert(&self.name(path), contents);
        }
        match lock(&self.bundle).get(&self.name(path)) {
            Some(contents) if contents.len() as u64 > limit => Err(cannot(&too_large(limit))),
            Some(contents) => Ok(Arc::clone(contents)),
            None => Err(cannot(
                &"it is not in the world's bundle, and the world was not loaded from a file",
            )),
        }
    }

    /// Notes that `path` leads to a file that has been included already. A bundle has no links, so
    /// there a second name for a file is an empty file.
    pub fn skip(&self, path: &Path) {
        let mut bundle = lock(&self.bundle);
        if self.is_on_disk() && bundle.get(&self.name(path)).is_none() {
            bundle.insert(&self.name(path), []);
        }
    }

    /// A file's name in the bundle.
    fn name(&self, path: &Path) -> String {
        let relative = (self.folder.as_ref()).and_then(|folder| path.strip_prefix(folder).ok());
        relative.unwrap_or(path).to_string_lossy().into()
    }
}

pub fn identity_on_disk(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

fn read_plain_file(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    // Opening a pipe would wait for ever.
    let metadata = path.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is not a plain file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(too_large(limit)));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn too_large(limit: u64) -> String {
    format!("it is larger than the limit of {} MiB", limit >> 20)
}
