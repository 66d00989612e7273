//! Promises about the server, checked on real sockets.

mod bad_input;
mod cache;
mod connections;
mod deadlines;
mod discovery;
mod follow;
mod harness;
mod link;
mod overload;
#[cfg(unix)]
mod process;
mod protocol;
mod queries;
#[cfg(unix)]
mod reload;
mod security;
mod seeds;
mod shutdown;
mod slow_clients;
mod tiles;
mod web;
