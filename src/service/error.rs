//! The one error type of the service, which each transport maps to its own statuses.

use std::fmt::Display;
use std::time::Duration;

use crate::query::QueryError;
use crate::tile::TileError;
use crate::world::NotFinite;

/// Why a call failed. Its text is safe to send to the client.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
    field: Option<String>,
}

/// What a client can do about an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The request is malformed or past a limit.
    Invalid,
    /// No world has that name.
    NotFound,
    /// The server takes no seeds or params.
    Forbidden,
    /// The request pinned another fingerprint.
    Stale,
    /// The world cannot give this, as when a height is NaN or has no bounds.
    Unanswerable,
    /// The server is too busy: try again after this long.
    Overloaded(Duration),
    /// The server's limits leave no room for this, and trying again will not help.
    NoRoom,
    /// The caller has gone.
    Cancelled,
    /// A bug.
    Internal,
}

impl Error {
    /// An error about the call as a whole.
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            kind,
            message: message.to_string(),
            field: None,
        }
    }

    /// An error about one field of the request, which its text names.
    pub fn at(kind: ErrorKind, field: impl Display, message: impl Display) -> Self {
        Self {
            kind,
            message: format!("{field}: {message}"),
            field: Some(field.to_string()),
        }
    }

    /// A field that is malformed or past a limit.
    pub fn invalid(field: impl Display, message: impl Display) -> Self {
        Self::at(ErrorKind::Invalid, field, message)
    }

    /// What went wrong.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The request's field that is at fault.
    pub fn field(&self) -> Option<&str> {
        self.field.as_deref()
    }
}

impl From<NotFinite> for Error {
    fn from(error: NotFinite) -> Self {
        Self::new(ErrorKind::Unanswerable, error)
    }
}

impl From<TileError> for Error {
    fn from(error: TileError) -> Self {
        match error {
            TileError::OutOfRange(_) => Self::invalid("key", error),
            TileError::UnknownOutput(_) => Self::invalid("layers", error),
            TileError::TooManyObjects { .. } => Self::invalid("layers.objects", error),
            TileError::Unbounded | TileError::Unpackable(_) => {
                Self::at(ErrorKind::Unanswerable, "layers.height_encoding", error)
            }
            TileError::NotFinite(error) => error.into(),
        }
    }
}

impl From<QueryError> for Error {
    fn from(error: QueryError) -> Self {
        match error {
            QueryError::Invalid { field, problem } => Self::invalid(field, problem),
            QueryError::NotFinite(error) => error.into(),
            QueryError::Cancelled => Self::new(ErrorKind::Cancelled, error),
            QueryError::OverBudget => Self::new(ErrorKind::Invalid, error),
        }
    }
}

/// Refuses a list that is past its limit, as queries do.
pub(crate) fn check_count(field: impl Display, count: usize, limit: usize) -> Result<(), Error> {
    Ok(crate::query::check_count(field, count, limit)?)
}

/// A client's text, escaped and cut short: a status travels in a header, which clients cap at 8 KiB.
pub(crate) fn quoted(text: &str) -> String {
    match text.char_indices().nth(64) {
        Some((end, _)) => format!("{:?}...", &text[..end]),
        None => format!("{text:?}"),
    }
}

/// The first few of the names that a client could have used.
pub(crate) fn choices<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(12).map(quoted).collect();
    match (shown.is_empty(), names.count()) {
        (true, _) => "none".into(),
        (false, 0) => shown.join(", "),
        (false, more) => format!("{} and {more} more", shown.join(", ")),
    }
}
