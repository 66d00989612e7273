//! Heights, rays and searches; which tiles a set of viewers needs.
