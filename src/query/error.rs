//! Why a query has no answer.

use std::fmt::Display;

use crate::grid::check_coordinate;
use crate::world::NotFinite;

/// Why a query has no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum QueryError {
    /// An argument makes no sense or is past a limit.
    #[error("{field}: {problem}")]
    Invalid {
        /// The argument, named as in the gRPC request: `rays[3].direction`.
        field: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The world has no finite height at a position that the answer depends on.
    #[error(transparent)]
    NotFinite(#[from] NotFinite),
    /// See [`Ground::with_cancel`](super::Ground::with_cancel).
    #[error("the query was cancelled")]
    Cancelled,
    /// See [`Ground::with_budget`](super::Ground::with_budget).
    #[error("the query needs more work than its budget allows")]
    OverBudget,
}

pub(super) fn invalid(field: impl Display, problem: impl Display) -> QueryError {
    QueryError::Invalid {
        field: field.to_string(),
        problem: problem.to_string(),
    }
}

pub(crate) fn check_count(
    field: impl Display,
    count: usize,
    limit: usize,
) -> Result<(), QueryError> {
    if count > limit {
        let problem = format_args!("{count} entries are past the limit of {limit}");
        return Err(invalid(field, problem));
    }
    Ok(())
}

/// Checks a position whose coordinates are the fields `{prefix}x`, `{prefix}y` and so on.
pub(super) fn check_position(prefix: impl Display, position: &[f64]) -> Result<(), QueryError> {
    for (&coordinate, axis) in position.iter().zip(['x', 'y', 'z']) {
        check_coordinate(coordinate).map_err(|why| invalid(format_args!("{prefix}{axis}"), why))?;
    }
    Ok(())
}

pub(super) fn check_radius(field: &str, radius: f64) -> Result<(), QueryError> {
    if radius.is_finite() && radius >= 0.0 {
        return Ok(());
    }
    let problem = format_args!("{radius:?} is not a finite distance of 0 or more");
    Err(invalid(field, problem))
}
