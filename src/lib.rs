//! Terrain as a pure function of a world file, a seed and a position.
//!
//! Load a [`world::World`], then make its [`tile`]s, [`query`] its ground or [`export`] it. A
//! [`save::Save`] adds players' [`edit`]s. With default features off, this is all there is, and nothing is asynchronous.

pub mod edit;
pub mod export;
mod expr;
pub mod grid;
mod interrupt;
pub mod query;
pub mod save;
mod sync;
pub mod tile;
pub mod world;

#[cfg(feature = "server")]
mod grpc;
#[cfg(feature = "server")]
pub mod proto;
#[cfg(feature = "server")]
pub mod service;
#[cfg(feature = "server")]
mod stamps;
#[cfg(feature = "server")]
pub mod store;

// Public only for the binary, the tests and the benchmarks. They can change in any release.
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod cli;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod http;
#[doc(hidden)]
pub mod kernel;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod preview;
#[cfg(feature = "server")]
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod template;
