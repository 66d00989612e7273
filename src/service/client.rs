//! The unit of fairness.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::budget::Use;
use super::pool::Lane;
use super::refusals::RecentRefusals;

/// One client's account with the service. A clone shares the account.
///
/// Workers and memory are shared evenly between clients. By default each connection is one. A server
/// that knows better, as behind a proxy, can put a `Client` in each request's extensions.
#[derive(Clone, Debug, Default)]
pub struct Client(pub(super) Arc<Account>);

#[derive(Debug, Default)]
pub(super) struct Account {
    /// For each lane, the virtual time in nanoseconds at which this client's last job ends.
    pub finish: [AtomicU64; Lane::ALL.len()],
    /// The bytes that it has reserved, for each use.
    pub reserved: [AtomicUsize; Use::COUNT],
    /// Open tile streams.
    pub streams: AtomicUsize,
    /// When the time that it has spent compiling worlds is paid off.
    pub compile_debt: Mutex<Option<Instant>>,
    pub refusals: Mutex<RecentRefusals>,
}
