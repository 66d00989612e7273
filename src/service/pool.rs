//! Runs jobs off the async threads, in lanes, so that short work never queues behind long work.

use std::cell::RefCell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::oneshot;

use super::fair_queue::Ticket;
use super::lane::{Delivery, Workers};
use super::refusals::Refusals;
use super::{Client, Config, Error, ErrorKind, Metrics};
use crate::interrupt;

/// A kind of work, with its own queue and threads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Lane {
    /// Small queries.
    Quick,
    /// Tiles, and queries of like cost.
    Bulk,
    /// Jobs that would hold up many tiles.
    Long,
    /// Worlds under new seeds and params.
    Compile,
}

impl Lane {
    pub const ALL: [Self; 4] = [Self::Quick, Self::Bulk, Self::Long, Self::Compile];
}

/// Where and for whom a job runs.
#[derive(Clone, Copy)]
pub(super) struct JobSpec<'a> {
    pub client: &'a Client,
    pub lane: Lane,
    /// Roughly how long it takes on one thread.
    pub cost: Duration,
    /// Whether a full queue may refuse it. It may not refuse the work of an admitted stream.
    pub sheddable: bool,
}

impl<'a> JobSpec<'a> {
    pub fn query(client: &'a Client, cost: Duration) -> Self {
        let lane = match cost.as_millis() {
            0..2 => Lane::Quick,
            2..100 => Lane::Bulk,
            _ => Lane::Long,
        };
        Self {
            client,
            lane,
            cost,
            sheddable: true,
        }
    }

    /// Even the cheapest tiles stay out of the quick lane, since they come in crowds.
    pub fn tile(client: &'a Client, cost: Duration) -> Self {
        Self {
            cost,
            ..Self::query(client, cost.max(Duration::from_millis(2)))
        }
    }
}

/// What a running job can ask. The engine stops by itself when the job is cancelled.
pub struct Job {
    /// Whether threads are idle and the job is long enough to be worth spreading over them.
    pub(super) parallel: bool,
    /// What wakes its callers, which the worker does once the job is over.
    pub(super) deliveries: RefCell<Vec<Delivery>>,
}

impl Job {
    pub(super) fn deliver(&self, delivery: impl FnOnce() + Send + 'static) {
        self.deliveries.borrow_mut().push(Box::new(delivery));
    }

    /// Fails if nobody waits for the result any more. What the engine gave may then be unfinished,
    /// so a job checks this before it keeps anything.
    pub fn check(&self) -> Result<(), Error> {
        match interrupt::is_requested() {
            true => Err(cancelled()),
            false => Ok(()),
        }
    }
}

pub(super) struct Pool([Arc<Workers>; Lane::ALL.len()]);

impl Pool {
    pub fn new(config: &Config, metrics: &Arc<Metrics>, refusals: &Arc<Refusals>) -> Self {
        Self(Lane::ALL.map(|lane| Arc::new(Workers::new(lane, config, metrics, refusals))))
    }

    /// Queues a job now. Dropping the result cancels it.
    pub fn submit<T: Send + 'static, F>(&self, spec: JobSpec, work: F) -> Pending<T>
    where
        F: FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    {
        let workers = Arc::clone(&self.0[spec.lane as usize]);
        let (sender, receiver) = oneshot::channel();
        let cancelled = Arc::<AtomicBool>::default();
        let finish = move |turn: Result<&Job, Error>, metrics: &Metrics| {
            let job = match turn {
                Ok(job) => job,
                Err(refusal) => return drop(sender.send(Err(refusal))),
            };
            let result = job.check().and_then(|()| {
                catch_unwind(AssertUnwindSafe(|| work(job)))
                    .unwrap_or_else(|_| Err(metrics.panicked()))
            });
            // The caller may have gone.
            job.deliver(|| drop(sender.send(result)));
        };
        let ticket = Some(workers.push(spec, Arc::clone(&cancelled), Box::new(finish)));
        Pending {
            receiver,
            workers,
            ticket,
            cancelled,
        }
    }
}

/// The result of a job that is queued or running.
pub(super) struct Pending<T> {
    receiver: oneshot::Receiver<Result<T, Error>>,
    workers: Arc<Workers>,
    /// `None` once the job has ended.
    ticket: Option<Ticket>,
    cancelled: Arc<AtomicBool>,
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        let result = std::task::ready!(Pin::new(&mut self.receiver).poll(cx));
        self.ticket = None;
        Poll::Ready(result.unwrap_or_else(|_| Err(cancelled())))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.cancelled.store(true, Relaxed);
            self.workers.withdraw(ticket);
        }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the call was cancelled")
}
