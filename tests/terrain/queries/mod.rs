//! Promises about the queries.
