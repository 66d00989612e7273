//! Runs jobs off the async threads, in lanes, so that short work never queues behind long work.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::sync::oneshot;

use super::queue::Place;
use super::turn::{Delivery, Pace};
use super::workers::Workers;
use super::{Client, Error, ErrorKind, Metrics};

/// A kind of work, with its own queue and workers.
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

    pub fn of_query(cost: Duration) -> Self {
        if cost < Duration::from_millis(2) {
            Self::Quick
        } else {
            Self::of_tile(cost)
        }
    }

    pub fn of_tile(cost: Duration) -> Self {
        if cost < Duration::from_millis(100) {
            Self::Bulk
        } else {
            Self::Long
        }
    }

    pub fn name(self) -> &'static str {
        ["quick", "bulk", "long", "compile"][self as usize]
    }

    pub fn workers(self, threads: usize) -> usize {
        match self {
            Self::Quick | Self::Bulk => threads,
            Self::Long => threads.div_ceil(2),
            Self::Compile => 1,
        }
    }
}

/// What a running job can ask.
#[derive(Debug, Default)]
pub struct Job {
    pub(super) cancelled: Arc<AtomicBool>,
    pub(super) parallel: bool,
}

impl Job {
    /// Whether nobody waits for the result any more.
    pub fn is_cancelled(&self) -> bool {
        self.cancelled.load(Relaxed)
    }

    /// Fails if the job is cancelled. Long work calls this between blocks.
    pub fn check(&self) -> Result<(), Error> {
        if self.is_cancelled() {
            return Err(cancelled());
        }
        Ok(())
    }

    /// Whether threads are idle and the job is long enough to be worth spreading over rayon.
    pub fn parallel(&self) -> bool {
        self.parallel
    }
}

/// Where and for whom a job runs.
#[derive(Clone, Copy)]
pub(super) struct Order<'a> {
    pub client: &'a Client,
    pub lane: Lane,
    /// Roughly how long it takes on one thread.
    pub cost: Duration,
    /// Whether a full queue may refuse it.
    pub sheddable: bool,
}

pub(super) struct Pool {
    lanes: [Arc<Workers>; Lane::ALL.len()],
    pub pace: Arc<Pace>,
}

impl Pool {
    pub fn new(threads: usize, max_wait: Duration, metrics: &Arc<Metrics>) -> Self {
        let pace = Arc::new(Pace::new());
        let workers = |lane| Arc::new(Workers::new(lane, threads, max_wait, metrics, &pace));
        let lanes = Lane::ALL.map(workers);
        Self { lanes, pace }
    }

    /// Queues a job now. Dropping the result cancels it.
    pub fn submit<T: Send + 'static>(
        &self,
        order: Order,
        work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        let workers = Arc::clone(&self.lanes[order.lane as usize]);
        let (sender, receiver) = oneshot::channel();
        let cancelled = Arc::<AtomicBool>::default();
        let finish = move |turn: Result<&Job, Error>, metrics: &Metrics| {
            let result = turn.and_then(|job| {
                job.check()?;
                catch_unwind(AssertUnwindSafe(|| work(job)))
                    .unwrap_or_else(|_| Err(metrics.panicked()))
            });
            // The caller may have gone.
            Box::new(move || drop(sender.send(result))) as Delivery
        };
        let place = workers.push(order, Arc::clone(&cancelled), Box::new(finish));
        Pending {
            receiver,
            workers,
            place: Some(place),
            cancelled,
        }
    }
}

/// The result of a job that is queued or running.
pub(super) struct Pending<T> {
    receiver: oneshot::Receiver<Result<T, Error>>,
    workers: Arc<Workers>,
    /// `None` once the job has ended.
    place: Option<Place>,
    cancelled: Arc<AtomicBool>,
}

impl<T> Future for Pending<T> {
    type Output = Result<T, Error>;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context) -> Poll<Self::Output> {
        let result = std::task::ready!(Pin::new(&mut self.receiver).poll(cx));
        self.place = None;
        Poll::Ready(result.unwrap_or_else(|_| Err(cancelled())))
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        if let Some(place) = self.place {
            self.cancelled.store(true, Relaxed);
            self.workers.withdraw(place);
        }
    }
}

fn cancelled() -> Error {
    Error::new(ErrorKind::Cancelled, "the call was cancelled")
}
