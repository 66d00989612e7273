//! A world's files in memory.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use unicode_normalization::UnicodeNormalization;

/// A world file with the includes and images that it names, so that it loads with no disk.
///
/// ```
/// use terrain::world::{Bundle, World};
///
/// let mut bundle = Bundle::new("island.toml", "include = ['parts/land.toml']".as_bytes());
/// bundle.insert("parts/land.toml", "fields.height = 'x / 4'".as_bytes());
/// let world = World::from_bundle(&bundle)?;
/// assert_eq!(world.name(), "island");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, PartialEq, Eq)]
pub struct Bundle {
    main: String,
    files: BTreeMap<String, Arc<[u8]>>,
}

impl Bundle {
    /// Starts with the world file, whose stem is the world's name.
    pub fn new(name: &str, contents: impl Into<Arc<[u8]>>) -> Self {
        let main = normal_name(name);
        Self {
            files: [(main.clone(), contents.into())].into(),
            main,
        }
    }

    /// Adds or replaces a file. Its name is a path with `/` between its parts, as in a folder.
    pub fn insert(&mut self, name: &str, contents: impl Into<Arc<[u8]>>) {
        self.files.insert(normal_name(name), contents.into());
    }

    /// The name of the world file.
    pub fn main(&self) -> &str {
        &self.main
    }

    /// Every file's name and contents, in the order of the names.
    pub fn files(&self) -> impl Iterator<Item = (&str, &[u8])> {
        (self.files.iter()).map(|(name, contents)| (name.as_str(), &contents[..]))
    }

    pub(super) fn get(&self, name: &str) -> Option<&Arc<[u8]>> {
        self.files.get(&normal_name(name))
    }
}

/// Leaves out the contents, which hold the seed.
impl fmt::Debug for Bundle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_list().entries(self.files.keys()).finish()
    }
}

/// The one spelling of a path: composed accents, `/` between parts, and no needless `.` or `..`.
pub(super) fn normal_name(name: &str) -> String {
    let name: String = name.nfc().collect();
    let mut parts = Vec::new();
    for part in name.split(['/', '\\']) {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            part => parts.push(part),
        }
    }
    let root = if name.starts_with(['/', '\\']) {
        "/"
    } else {
        ""
    };
    root.to_owned() + &parts.join("/")
}
