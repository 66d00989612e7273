//! Smooth sampling of rasters.
