//! Promises about the server, checked on real sockets.

mod bad_input;
mod cache;
mod connections;
mod deadlines;
mod discovery;
mod follow;
mod harness;
mod overload;
#[cfg(unix)]
mod process;
mod queries;
#[cfg(unix)]
mod reload;
mod security;
mod shutdown;
mod tiles;
mod web;
