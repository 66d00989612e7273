//! A bounded queue that shares workers' time evenly between clients.
//!
//! This is self-clocked fair queueing. A job's tag is the virtual time at which it would end if its
//! client had a worker to itself. The lowest tag runs first, and a full queue sheds the highest,
//! which belongs to whoever has asked for most.

use std::collections::BTreeMap;
use std::time::Duration;

/// The most sheddable jobs that wait, however cheap they are.
const MAX_JOBS: usize = 4096;

/// A job's place in the queue: its tag, then its order of arrival.
pub(super) type Ticket = (u64, u64);

pub(super) struct FairQueue<T> {
    /// Jobs of calls that can still be refused.
    sheddable: BTreeMap<Ticket, Queued<T>>,
    /// Jobs of admitted streams, whose number is bounded elsewhere.
    admitted: BTreeMap<Ticket, Queued<T>>,
    clock: u64,
    arrivals: u64,
    /// Nanoseconds of sheddable work.
    backlog: u64,
    max_backlog: u64,
}

struct Queued<T> {
    job: T,
    backlog: u64,
}

impl<T> FairQueue<T> {
    pub fn new(max_backlog: Duration) -> Self {
        Self {
            sheddable: BTreeMap::new(),
            admitted: BTreeMap::new(),
            clock: 0,
            arrivals: 0,
            backlog: 0,
            max_backlog: u64::try_from(max_backlog.as_nanos()).unwrap_or(u64::MAX),
        }
    }

    /// Adds a job of `cost` nanoseconds, for a client whose last job has the tag `after`.
    pub fn push(&mut self, job: T, after: u64, cost: u64, sheddable: bool) -> Ticket {
        self.arrivals += 1;
        let ticket = (after.max(self.clock) + cost, self.arrivals);
        if sheddable {
            // One long job must not fill the queue by itself.
            let backlog = cost.min(self.max_backlog / 8);
            self.backlog += backlog;
            self.sheddable.insert(ticket, Queued { job, backlog });
        } else {
            self.admitted.insert(ticket, Queued { job, backlog: 0 });
        }
        ticket
    }

    /// Takes out the least deserving job, if the queue is over its bounds.
    pub fn shed(&mut self) -> Option<T> {
        if self.backlog <= self.max_backlog && self.sheddable.len() <= MAX_JOBS {
            return None;
        }
        self.remove(*self.sheddable.last_key_value()?.0)
    }

    /// Takes out the job whose turn it is.
    pub fn pop(&mut self) -> Option<T> {
        let firsts = [self.sheddable.keys().next(), self.admitted.keys().next()];
        let ticket = *firsts.into_iter().flatten().min()?;
        self.clock = self.clock.max(ticket.0);
        self.remove(ticket)
    }

    pub fn remove(&mut self, ticket: Ticket) -> Option<T> {
        let entry = (self.sheddable.remove(&ticket)).or_else(|| self.admitted.remove(&ticket))?;
        self.backlog -= entry.backlog;
        Some(entry.job)
    }

    pub fn len(&self) -> usize {
        self.sheddable.len() + self.admitted.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A queue with room for ten jobs, filled by one client.
    fn full() -> FairQueue<&'static str> {
        let mut queue = FairQueue::new(Duration::from_nanos(1000));
        (0..10).fold(0, |after, _| queue.push("greedy", after, 100, true).0);
        assert_eq!(queue.shed(), None);
        queue
    }

    #[test]
    fn a_newcomer_displaces_and_overtakes_a_greedy_client() {
        let mut queue = full();
        queue.push("polite", 0, 100, true);
        assert_eq!([queue.shed(), queue.shed()], [Some("greedy"), None]);
        assert_eq!([queue.pop(), queue.pop()], [Some("greedy"), Some("polite")]);
    }

    #[test]
    fn idleness_earns_no_credit() {
        let mut queue = full();
        (0..5).for_each(|_| assert!(queue.pop().is_some()));
        (0..3).fold(0, |after, _| queue.push("late", after, 100, true).0);
        let order: Vec<_> = (0..4).filter_map(|_| queue.pop()).collect();
        assert_eq!(order, ["greedy", "late", "greedy", "late"]);
    }

    #[test]
    fn an_admitted_stream_is_never_shed() {
        let mut queue = full();
        queue.push("stream", 5000, 100, false);
        queue.push("extra", 1000, 100, true);
        assert_eq!([queue.shed(), queue.shed()], [Some("extra"), None]);
        assert_eq!(std::iter::from_fn(|| queue.pop()).last(), Some("stream"));
    }
}
