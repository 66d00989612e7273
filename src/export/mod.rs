//! Layers to images, meshes and engine files.
