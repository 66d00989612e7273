//! World and key to a tile's layers, and their encodings.
