//! What one connection is doing, so that idle ones and those that do not read can be closed.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::service::{Budget, Charge, Client};
use crate::sync::lock;

/// Time is counted in ticks of the connection's own timer, so that a call reads no clock for this.
pub(super) struct Activity {
    pub client: Client,
    budget: Arc<Budget>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    now: Duration,
    calls: usize,
    last_call: Duration,
    /// How many pieces of reply wait to be written, by when they began to.
    unsent: BTreeMap<Duration, usize>,
}

/// How long a connection has been in each unwelcome state; zero if it is not.
pub(super) struct Report {
    pub idle: Duration,
    pub stalled: Duration,
}

/// An open call.
pub(super) struct Busy {
    activity: Arc<Activity>,
    counts: bool,
}

/// Bytes that wait for the peer to read.
pub(super) struct Unsent {
    activity: Arc<Activity>,
    since: Duration,
    _memory: Charge,
}

impl Activity {
    pub fn new(budget: &Arc<Budget>) -> Arc<Self> {
        Arc::new(Self {
            client: Client::default(),
            budget: Arc::clone(budget),
            state: Mutex::default(),
        })
    }

    /// A call without credentials does not count, so that strangers cannot keep every connection.
    pub fn busy(self: &Arc<Self>, counts: bool) -> Busy {
        lock(&self.state).calls += usize::from(counts);
        let activity = Arc::clone(self);
        Busy { activity, counts }
    }

    pub fn has_calls(&self) -> bool {
        lock(&self.state).calls > 0
    }

    pub fn unsent(self: &Arc<Self>, bytes: usize) -> Unsent {
        let mut state = lock(&self.state);
        let since = state.now;
        *state.unsent.entry(since).or_default() += 1;
        Unsent {
            activity: Arc::clone(self),
            since,
            _memory: self.budget.charge(&self.client, bytes),
        }
    }

    /// Advances the clock. The report is as of the last tick, so it never overstates.
    pub fn tick(&self, step: Duration) -> Report {
        let mut state = lock(&self.state);
        let now = state.now;
        state.now += step;
        if state.calls > 0 || !state.unsent.is_empty() {
            state.last_call = now;
        }
        Report {
            idle: now - state.last_call,
            stalled: now - state.unsent.keys().next().copied().unwrap_or(now),
        }
    }
}

impl Busy {
    pub fn activity(&self) -> &Arc<Activity> {
        &self.activity
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        if self.counts {
            let mut state = lock(&self.activity.state);
            state.calls -= 1;
            state.last_call = state.now;
        }
    }
}

impl Drop for Unsent {
    fn drop(&mut self) {
        let mut state = lock(&self.activity.state);
        if let Some(count) = state.unsent.get_mut(&self.since) {
            *count -= 1;
            if *count == 0 {
                state.unsent.remove(&self.since);
            }
        }
    }
}
