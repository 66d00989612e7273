//! World registry, cache, admission and compute pool.
