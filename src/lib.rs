//! Terrain as a pure function of a world file, a seed and a position.

pub mod export;
mod expr;
pub mod grid;
pub mod kernel;
pub mod query;
pub mod template;
pub mod tile;
pub mod world;

#[cfg(feature = "server")]
pub mod cli;
#[cfg(feature = "server")]
mod grpc;
#[cfg(feature = "server")]
pub mod http;
#[cfg(feature = "server")]
pub mod preview;
#[cfg(feature = "server")]
pub mod proto;
#[cfg(feature = "server")]
pub mod server;
#[cfg(feature = "server")]
pub mod service;
#[cfg(feature = "server")]
mod stamps;
