//! The text of a world's files, and places in it.

use std::ops::Range;
use std::path::{Path, PathBuf};

use unicode_normalization::UnicodeNormalization;

use super::loader::Loader;

/// The text of a world file, or of one that it includes.
#[derive(Debug)]
pub struct Source {
    /// What errors call it.
    pub name: String,
    /// The paths that it names start from this one's folder.
    pub path: PathBuf,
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
            path: name.into(),
            // Names decide seeds and ids, so how an editor composes their accents must not matter.
            text: text
                .strip_prefix('\u{feff}')
                .unwrap_or(text)
                .nfc()
                .collect(),
        }
    }

    pub fn read(loader: &Loader, path: &Path) -> Result<Self, String> {
        let (name, bytes) = (
            path.display().to_string(),
            loader.read(path, Self::MAX_BYTES)?,
        );
        let text = str::from_utf8(&bytes).map_err(|error| {
            let line = bytes[..error.valid_up_to()]
                .split(|&byte| byte == b'\n')
                .count();
            format!("{name}:{line}: this is not UTF-8 text; save the file with the encoding UTF-8")
        })?;
        Ok(Self {
            path: path.into(),
            ..Self::new(&name, text)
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
