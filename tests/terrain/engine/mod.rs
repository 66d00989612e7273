//! Promises about the engine.
