//! Integration tests: one binary, with a file per behaviour.

mod engine;
mod layers;
mod queries;
mod released;
mod saves;
#[cfg(feature = "server")]
mod server;
#[cfg(feature = "server")]
mod store;
#[cfg(feature = "server")]
mod tools;
