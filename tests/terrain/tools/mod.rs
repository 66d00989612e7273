//! Promises about the tools.
