//! Promises about the layers.
