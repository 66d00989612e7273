//! Seed to whole-world rasters.
