//! The unit of fairness.

use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::pool::Lane;

const MAX_PROBES: usize = 2;

/// One connection's account with the service. A clone shares the account.
///
/// The server puts it in the extensions of each request.
#[derive(Clone, Debug, Default)]
pub struct Client(pub(super) Arc<Account>);

impl Client {
    /// One of the few health checks that it may always have open, until the result is dropped.
    pub(crate) fn probe(&self) -> Option<Arc<()>> {
        let probe = Arc::clone(&self.0.probes);
        (Arc::strong_count(&probe) <= 1 + MAX_PROBES).then_some(probe)
    }
}

#[derive(Debug, Default)]
pub(super) struct Account {
    /// Each open health check holds a clone.
    probes: Arc<()>,
    /// For each lane, the virtual time in nanoseconds at which this client's last job ends.
    pub finish: [AtomicU64; Lane::ALL.len()],
    /// Bytes of requests and replies in flight.
    pub bytes: AtomicUsize,
    /// When it last asked for more of those than one client may have.
    pub last_shortage: Mutex<Option<Instant>>,
    /// Open tile streams.
    pub streams: AtomicUsize,
    /// When the time that it has spent compiling worlds is paid off.
    pub compile_debt: Mutex<Option<Instant>>,
    /// When its recent refusals stop counting against it.
    pub refusals_paid_off: Mutex<Option<Instant>>,
}
