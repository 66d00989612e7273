//! The worlds that are compiled into the binary.

/// Each built-in world's name and source. The first is the default.
pub const WORLDS: &[(&str, &str)] = &[("hills", include_str!("../../worlds/hills.toml"))];
