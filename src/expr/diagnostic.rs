//! What is wrong with an expression, and where.

use std::ops::Range;

/// Longer names get no suggestions, which cost the product of two lengths.
const MAX_COMPARED: usize = 64;

/// A range of bytes in one definition's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Span {
    pub definition: u32,
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub fn new(definition: usize, range: Range<usize>) -> Self {
        Self {
            definition: definition as u32,
            start: range.start as u32,
            end: range.end as u32,
        }
    }

    /// From the start of this one to the end of `last`.
    pub fn to(self, last: Self) -> Self {
        Self {
            end: last.end,
            ..self
        }
    }

    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub message: String,
    pub span: Span,
    pub help: Option<String>,
    /// Other places that explain it: the calls that led here, or the members of a cycle.
    pub notes: Vec<(String, Span)>,
}

impl Diagnostic {
    /// One run stops looking after this many.
    pub const MOST: usize = 30;

    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self {
            message: message.into(),
            span,
            help: None,
            notes: Vec::new(),
        }
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self {
            help: help.into(),
            ..self
        }
    }
}

/// "did you mean ...?", if one of `known` is close to `name`.
pub fn suggest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    if name.len() > MAX_COMPARED {
        return None;
    }
    let lowercase = name.to_lowercase();
    let allowed = (name.chars().count() + 1) / 3;
    let distance = |known: &'a str| {
        (
            strsim::osa_distance(&lowercase, &known.to_lowercase()),
            known,
        )
    };
    let comparable = known
        .into_iter()
        .filter(|known| known.len() <= MAX_COMPARED);
    let (edits, nearest) = comparable.map(distance).min()?;
    (edits <= allowed).then(|| format!("did you mean `{nearest}`?"))
}
