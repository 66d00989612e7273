//! Bounds the bytes of requests and replies that are in flight.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Client, MAX_REPLY_BYTES};
use crate::sync::lock;

/// Messages up to this size pass when larger ones no longer do.
const SMALL: usize = 16 << 10;

/// How often a call that waits for memory looks again.
pub(super) const LOOK_AGAIN: Duration = Duration::from_millis(10);

/// What bytes are wanted for. Each need may fill the budget further than the one before, so
/// reading ahead stops first, then streams wait, and small calls are the last to be refused.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Need {
    /// Tiles made before their reader asks.
    ReadAhead,
    /// A stream's list of tiles, which must leave room for the tiles themselves.
    Plan,
    /// A stream's next tile.
    Stream,
    /// A request, or the reply to a unary call.
    Call,
}

impl Need {
    /// A short list is part of what any call takes.
    pub fn for_plan(bytes: usize) -> Self {
        if bytes > 4 * SMALL {
            Self::Plan
        } else {
            Self::Call
        }
    }
}

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    used: AtomicUsize,
    last_shortage: Mutex<Option<Instant>>,
}

/// Bytes that count against the budget until this is dropped.
#[derive(Debug)]
pub(crate) struct Charge {
    budget: Arc<Budget>,
    client: Client,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        Arc::new(Self {
            // Every need must have room for the largest message.
            limit: limit.max(4 * MAX_REPLY_BYTES),
            used: AtomicUsize::new(0),
            last_shortage: Mutex::default(),
        })
    }

    /// Whether there is room. No client may take so much that another's stream has none, and the
    /// last of it is kept for clients that hold little.
    pub fn has_room(&self, client: &Client, bytes: usize, need: Need) -> bool {
        let (held, sixteenth) = (client.0.bytes.load(Relaxed), self.limit / 16);
        let (own, all) = match need {
            Need::ReadAhead => return self.used() + bytes <= 4 * sixteenth,
            Need::Plan => (8, 9),
            Need::Stream => (10, 11),
            Need::Call if bytes > SMALL => (10, 13),
            Need::Call => (11, 15),
        };
        let modest = held <= sixteenth / 8;
        let shortage = if held + bytes > own * sixteenth {
            &client.0.last_shortage
        } else if self.used() + bytes > (all + usize::from(modest)) * sixteenth {
            &self.last_shortage
        } else {
            return true;
        };
        *lock(shortage) = Some(Instant::now());
        false
    }

    /// Counts bytes, whether or not there is room.
    pub fn charge(self: &Arc<Self>, client: &Client, bytes: usize) -> Charge {
        let mut charge = Charge {
            budget: Arc::clone(self),
            client: client.clone(),
            bytes: 0,
        };
        charge.resize(bytes);
        charge
    }

    /// Counts bytes if there is room.
    pub fn try_charge(
        self: &Arc<Self>,
        client: &Client,
        bytes: usize,
        need: Need,
    ) -> Option<Charge> {
        (self.has_room(client, bytes, need)).then(|| self.charge(client, bytes))
    }

    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }

    pub fn is_half_empty(&self) -> bool {
        self.used() < self.limit / 2
    }

    /// Whether what this client holds has just made a call wait or be refused.
    pub fn is_short(&self, client: &Client) -> bool {
        let recent = |at: Instant| at.elapsed() < Duration::from_secs(2);
        let shortages = [&self.last_shortage, &client.0.last_shortage];
        shortages.into_iter().any(|at| lock(at).is_some_and(recent))
    }
}

impl Charge {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn resize(&mut self, bytes: usize) {
        let change = bytes.wrapping_sub(self.bytes);
        self.budget.used.fetch_add(change, Relaxed);
        self.client.0.bytes.fetch_add(change, Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.resize(0);
    }
}
