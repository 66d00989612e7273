//! The files that a world is read from, and places in them.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

/// The text of a world file, or of one that it includes.
#[derive(Debug)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    /// `None` if the text did not come from a file.
    pub path: Option<PathBuf>,
    pub text: String,
}

/// A range of bytes in one of a world's sources.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub source: usize,
    pub range: Range<usize>,
}

impl Source {
    /// The most bytes in a world file and its includes together.
    pub const MAX_BYTES: u64 = 8 << 20;

    pub fn new(name: &str, text: &str) -> Self {
        Self {
            name: name.into(),
            path: None,
            // Names decide seeds and ids, so how an editor composes their accents must not matter.
            text: text
                .strip_prefix('\u{feff}')
                .unwrap_or(text)
                .nfc()
                .collect(),
        }
    }

    pub fn read(path: &Path) -> Result<Self, String> {
        let name = path.display().to_string();
        let text = String::from_utf8(read(path, Self::MAX_BYTES)?).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.split(|&byte| byte == b'\n').count();
            format!("{name}:{line}: this is not UTF-8 text; save the file with the encoding UTF-8")
        })?;
        Ok(Self {
            path: Some(path.into()),
            ..Self::new(&name, &text)
        })
    }

    /// Where a path that is written in this source leads.
    pub fn resolve(&self, written: &str) -> Result<PathBuf, String> {
        let folder = self.path.as_deref().and_then(Path::parent);
        let folder =
            folder.ok_or("only a world that is loaded from a file can name other files")?;
        // Either separator works everywhere, so that a world means the same on every system.
        let written = written.replace('\\', "/");
        // Reading the source composed its accents, which a file's name may keep apart.
        let (composed, apart) = (
            folder.join(&written),
            folder.join(String::from_iter(written.nfd())),
        );
        Ok(if !composed.exists() && apart.exists() {
            apart
        } else {
            composed
        })
    }

    /// Where a range of a TOML string's value is written, given the place of the whole literal.
    pub fn within(&self, literal: &Place, value: &str, range: Range<usize>) -> Place {
        let raw = &self.text[literal.range.clone()];
        let Some(quotes) = ["\"\"\"", "'''", "\"", "'"]
            .into_iter()
            .find(|quotes| raw.starts_with(quotes))
        else {
            return literal.clone();
        };
        let mut rest = &raw[quotes.len()..];
        if quotes.len() == 3 {
            rest = rest
                .strip_prefix("\r\n")
                .or(rest.strip_prefix('\n'))
                .unwrap_or(rest);
        }
        let (escapes, mut found) = (quotes.starts_with('"'), literal.range.clone());
        for (offset, character) in value.char_indices().chain([(value.len(), ' ')]) {
            if offset == range.end {
                found.end = literal.range.end - rest.len();
            }
            // A backslash at the end of a line swallows the white space after it.
            while let Some(after) = rest
                .strip_prefix('\\')
                .filter(|after| escapes && after.starts_with(char::is_whitespace))
            {
                rest = after.trim_start_matches([' ', '\t', '\r', '\n']);
            }
            if offset == range.start {
                found.start = literal.range.end - rest.len();
            }
            if offset >= range.end {
                break;
            }
            rest = rest
                .get(written_len(rest, character, escapes)..)
                .unwrap_or("");
        }
        Place {
            source: literal.source,
            range: found.start..found.end.max(found.start),
        }
    }
}

/// How many bytes at the start of `raw` spell `character`.
fn written_len(raw: &str, character: char, escapes: bool) -> usize {
    match raw.as_bytes() {
        [b'\\', b'x', ..] if escapes => 4,
        [b'\\', b'u', ..] if escapes => 6,
        [b'\\', b'U', ..] if escapes => 10,
        [b'\\', ..] if escapes => 2,
        [b'\r', b'\n', ..] if character == '\n' => 2,
        _ => character.len_utf8(),
    }
}

/// The bytes of a plain file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<Vec<u8>, String> {
    let cannot = |why: &dyn std::fmt::Display| format!("cannot read {}: {why}", path.display());
    // Opening a pipe would wait for ever.
    let metadata = path.metadata().map_err(|error| cannot(&error))?;
    if !metadata.is_file() {
        return Err(cannot(&"it is not a plain file"));
    }
    if metadata.len() > limit {
        return Err(cannot(&format_args!(
            "it is larger than the limit of {} MiB",
            limit >> 20
        )));
    }
    let mut bytes = Vec::with_capacity(metadata.len() as usize);
    let read = File::open(path).and_then(|file| file.take(limit).read_to_end(&mut bytes));
    read.map(|_| bytes).map_err(|error| cannot(&error))
}

/// What two paths to one file have in common.
pub fn identity(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}
