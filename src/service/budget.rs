//! Bounds the memory of open calls, their requests and their unsent replies.
//!
//! Room is shared as a network switch shares its buffers, by a dynamic threshold: the more that a
//! client holds or asks for, the more it must leave free. So slow readers can fill most of the
//! budget, and a client that holds little still finds room at once. A semaphore would queue it
//! behind them.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use tokio::sync::oneshot;

use super::{Client, MAX_REPLY_BYTES};
use crate::sync::lock;

/// What a stream may keep without a reservation.
pub(super) const STREAM_ALLOWANCE: usize = 32 << 10;
/// A message up to this size is covered by its call's own reservation.
const SMALL_MESSAGE: usize = 2 << 10;

/// What memory is reserved for. Calls have a quarter of the budget, and the others share the rest.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Use {
    /// What any open call takes.
    Call,
    Request,
    Reply,
    /// Tiles that are made before their reader asks, while memory is plentiful.
    ReadAhead,
    /// What a stream keeps until it ends, such as its list of tiles.
    Kept,
    /// One message beyond the budget, so that small ones cannot keep a large one waiting for ever.
    Overdraft,
}

impl Use {
    pub(super) const COUNT: usize = 6;
}

#[derive(Debug)]
pub(crate) struct Budget {
    limit: usize,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    used: [usize; Use::COUNT],
    /// In order of arrival.
    waiting: Vec<Waiter>,
}

#[derive(Debug)]
struct Waiter {
    client: Client,
    purpose: Use,
    bytes: usize,
    grant: oneshot::Sender<Reservation>,
}

/// Bytes that count against the budget until this is dropped.
#[derive(Debug)]
pub(crate) struct Reservation {
    budget: Arc<Budget>,
    client: Client,
    purpose: Use,
    bytes: usize,
}

impl Budget {
    pub fn new(limit: usize) -> Arc<Self> {
        let (limit, state) = (limit.max(4 * MAX_REPLY_BYTES), Mutex::default());
        Arc::new(Self { limit, state })
    }

    /// A reservation of no bytes, to resize later.
    pub fn nothing(self: &Arc<Self>, client: &Client, purpose: Use) -> Reservation {
        Reservation {
            budget: Arc::clone(self),
            client: client.clone(),
            purpose,
            bytes: 0,
        }
    }

    pub fn try_reserve(
        self: &Arc<Self>,
        client: &Client,
        purpose: Use,
        bytes: usize,
    ) -> Option<Reservation> {
        let mut reservation = self.nothing(client, purpose);
        reservation.try_resize(bytes).then_some(reservation)
    }

    /// Waits for room for a request or a reply.
    pub async fn reserve(
        self: &Arc<Self>,
        client: &Client,
        purpose: Use,
        bytes: usize,
    ) -> Reservation {
        if let Some(reservation) = self.try_reserve(client, purpose, bytes) {
            return reservation;
        }
        let (client, (grant, granted)) = (client.clone(), oneshot::channel());
        let waiter = Waiter {
            client,
            purpose,
            bytes,
            grant,
        };
        self.update(|state| state.waiting.push(waiter));
        granted
            .await
            .expect("the budget keeps a waiter until it grants it")
    }

    pub fn used(&self) -> usize {
        lock(&self.state).used.iter().sum()
    }

    /// The most that all streams together may keep.
    pub fn most_kept(&self) -> usize {
        self.limit / 2
    }

    /// Whether any call is waiting for room.
    pub fn is_short(&self) -> bool {
        (lock(&self.state).waiting.iter()).any(|waiter| !waiter.grant.is_closed())
    }

    fn has_room(
        &self,
        used: &[usize; Use::COUNT],
        client: &Client,
        purpose: Use,
        bytes: usize,
    ) -> bool {
        let (own, calls) = (used[purpose as usize], used[Use::Call as usize]);
        let messages = used.iter().sum::<usize>() - calls - used[Use::Overdraft as usize];
        let held = client.0.reserved[purpose as usize].load(Relaxed);
        let must_be_free = 2 * bytes + held / 2;
        match purpose {
            // A client may always have two calls.
            Use::Call => held <= bytes || calls + must_be_free <= self.limit / 4,
            // One of each always fits, so requests and replies never wait for each other.
            Use::Request | Use::Reply => own == 0 || messages + must_be_free <= self.limit / 4 * 3,
            Use::ReadAhead => own + bytes <= self.limit / 8 && messages <= self.limit / 2,
            Use::Kept if client.0.streams.load(Relaxed) > 1 => {
                own + bytes + held / 2 <= self.most_kept()
            }
            Use::Kept => own + bytes <= self.most_kept(),
            Use::Overdraft => own == 0 && client.0.reserved[Use::Reply as usize].load(Relaxed) == 0,
        }
    }

    /// Changes the state, then grants every waiter that has room.
    fn update(self: &Arc<Self>, change: impl FnOnce(&mut State)) {
        let mut state = lock(&self.state);
        change(&mut state);
        let State { used, waiting } = &mut *state;
        let mut reservations = Vec::new();
        waiting.retain(|waiter| !waiter.grant.is_closed());
        let mut is_done = |Waiter {
                               client,
                               purpose,
                               bytes,
                               ..
                           }: &mut Waiter| {
            let fits = |purpose: &Use| self.has_room(used, client, *purpose, *bytes);
            let Some(purpose) = [*purpose, Use::Overdraft].into_iter().find(fits) else {
                return false;
            };
            let mut reservation = self.nothing(client, purpose);
            reservation.record(used, *bytes);
            reservations.push(reservation);
            true
        };
        let done: Vec<_> = waiting.extract_if(.., &mut is_done).collect();
        // A reservation whose caller has just gone is dropped, which takes the lock.
        drop(state);
        for (waiter, reservation) in done.into_iter().zip(reservations) {
            drop(waiter.grant.send(reservation));
        }
    }
}

impl Reservation {
    pub fn bytes(&self) -> usize {
        self.bytes
    }

    /// Changes its size, whether or not there is room.
    pub fn resize(&mut self, bytes: usize) {
        if bytes != self.bytes {
            Arc::clone(&self.budget).update(|state| self.record(&mut state.used, bytes));
        }
    }

    /// Changes its size if there is room.
    pub fn try_resize(&mut self, bytes: usize) -> bool {
        if bytes <= SMALL_MESSAGE && matches!(self.purpose, Use::Request | Use::Reply) {
            return true;
        }
        let Some(growth @ 1..) = bytes.checked_sub(self.bytes) else {
            self.resize(bytes);
            return true;
        };
        let budget = Arc::clone(&self.budget);
        let used = &mut lock(&budget.state).used;
        let has_room = budget.has_room(used, &self.client, self.purpose, growth);
        if has_room {
            self.record(used, bytes);
        }
        has_room
    }

    fn record(&mut self, used: &mut [usize; Use::COUNT], bytes: usize) {
        let index = self.purpose as usize;
        used[index] = used[index] + bytes - self.bytes;
        self.client.0.reserved[index].fetch_add(bytes.wrapping_sub(self.bytes), Relaxed);
        self.bytes = bytes;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.resize(0);
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;

    use super::*;

    #[test]
    fn a_budget_full_of_small_replies_lets_in_smaller_ones_and_one_large_one() {
        let budget = Budget::new(16 << 20);
        let reply = |bytes| {
            budget
                .reserve(&Client::default(), Use::Reply, bytes)
                .now_or_never()
        };
        let fill = || budget.try_reserve(&Client::default(), Use::Reply, 256 << 10);
        let _slow_readers: Vec<_> = std::iter::from_fn(fill).collect();
        let large = reply(3 << 20);
        assert!(large.is_some() && reply(3 << 20).is_none() && reply(20 << 10).is_some());
        drop(large);
        assert!(reply(3 << 20).is_some());
    }
}
