//! Notices that files have changed.
//!
//! It looks at what each path leads to now, so it sees a ConfigMap's swapped symlinks, an editor's
//! renames and edits on a network drive, all of which file notifications can miss.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

/// Files and folders as they were when last read.
#[derive(Default)]
pub struct Stamps {
    read: BTreeMap<PathBuf, Option<Stamp>>,
    /// As they were at the last look, if that differed.
    seen: Option<BTreeMap<PathBuf, Option<Stamp>>>,
    retry_at: Option<Instant>,
}

#[derive(Clone, PartialEq)]
struct Stamp {
    target: PathBuf,
    length: u64,
    modified: Option<SystemTime>,
}

impl Stamps {
    /// Call this before reading the files, so that an edit during the read is not lost.
    pub fn take(paths: impl IntoIterator<Item = PathBuf>) -> Self {
        let mut stamps = Self::default();
        stamps.add(paths);
        stamps
    }

    /// Adds files that reading turned out to need.
    pub fn add(&mut self, paths: impl IntoIterator<Item = PathBuf>) {
        for path in paths {
            self.read.entry(path).or_insert_with_key(|path| stamp(path));
        }
    }

    /// Notes that the system failed to read one of the files, in a reading that `began` then. No
    /// change to the file need cure that, so it is read again: soon, unless reading is slow.
    pub fn retry_later(&mut self, began: Instant) {
        self.retry_at = Some(Instant::now() + (20 * began.elapsed()).max(Duration::from_secs(1)));
    }

    pub fn is_retry_due(&self) -> bool {
        self.retry_at.is_some_and(|at| Instant::now() >= at)
    }

    /// Whether something has changed, and has then stayed the same since the last look: a file that
    /// is still being written is left alone.
    pub fn have_changed(&mut self) -> bool {
        let now = Self::take(self.read.keys().cloned()).read;
        let settled = self.seen.as_ref() == Some(&now);
        self.seen = (now != self.read).then_some(now);
        settled
    }
}

fn stamp(path: &Path) -> Option<Stamp> {
    let metadata = path.metadata().ok()?;
    Some(Stamp {
        target: path.canonicalize().ok()?,
        length: metadata.len(),
        modified: metadata.modified().ok(),
    })
}
