//! The worlds that are compiled into the binary.

/// Each built-in world's name and source. The first is the default.
pub const WORLDS: &[(&str, &str)] = &[
    ("continents", include_str!("../../worlds/continents.toml")),
    ("hills", include_str!("../../worlds/hills.toml")),
    ("valleys", include_str!("../../worlds/valleys.toml")),
    ("volcanic", include_str!("../../worlds/volcanic.toml")),
    ("climate", include_str!("../../worlds/climate.toml")),
];
