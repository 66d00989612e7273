//! Why a store could not do something.

use crate::save::EditError;

/// Why a store could not do something. Its text never holds the store's location, which may have a password.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// An edit, a name or a setting is bad. Nothing was written.
    #[error(transparent)]
    Invalid(#[from] EditError),
    /// No save has this name.
    #[error("no save is named {0:?}")]
    NotFound(String),
    /// Another save has this name.
    #[error("another save is named {0:?}")]
    AlreadyExists(String),
    /// The save is not at the batch's `expected_revision`. Nothing was written.
    #[error("the save is at revision {actual}, not {expected}")]
    Conflict {
        /// What the batch asked for.
        expected: u64,
        /// The save's.
        actual: u64,
    },
    /// The store has lost revisions that were read from it, as when a backup is restored. Drop what
    /// was made from the save, and load it again.
    #[error("the store no longer has the revisions that were read from it; load the save again")]
    Rewound,
    /// The database failed, or cannot be reached. A batch may have been written all the same: send it
    /// again with the same `request_id`.
    #[error("the store is unavailable: {0}")]
    Unavailable(String),
    /// It is not what this release writes.
    #[error("{0}")]
    Unreadable(String),
}

impl StoreError {
    pub(super) fn damaged(problem: impl std::fmt::Display) -> Self {
        Self::Unreadable(format!(
            "the save is damaged, or from a later release: {problem}"
        ))
    }
}

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self::Unavailable(match error {
            sqlx::Error::PoolTimedOut => "no connection could be made in time".into(),
            sqlx::Error::Database(error) => error.message().into(),
            other => other.to_string(),
        })
    }
}
