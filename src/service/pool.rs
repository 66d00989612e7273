//! Runs jobs off the async threads, in lanes, so that short work never queues behind long work.
//!
//! A lane's workers are `spawn_blocking` tasks that each take jobs until its queue is empty, so a
//! busy server pays for no thread hand-off. A job that finds its lane idle may spread over rayon.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use tokio::sync::oneshot;
use tracing::Span;

use super::queue::{FairQueue, Place};
use super::{Client, Error, ErrorKind, Metrics, lock};

/// Below this, waking rayon's threads costs more than it saves.
const WORTH_SPLITTING: Duration = Duration::from_micros(500);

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

    fn name(self) -> &'static str {
        ["quick", "bulk", "long", "compile"][self as usize]
    }

    fn workers(self, threads: usize) -> usize {
        match self {
            Self::Quick | Self::Bulk => threads,
            Self::Long => threads.div_ceil(2),
            Self::Compile => threads.div_ceil(4),
        }
    }
}

/// What a running job can ask.
#[derive(Debug, Default)]
pub struct Job {
    cancelled: Arc<AtomicBool>,
    parallel: bool,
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

pub(super) struct Pool([Arc<Workers>; Lane::ALL.len()]);

impl Pool {
    pub fn new(threads: usize, max_wait: Duration, metrics: &Arc<Metrics>) -> Self {
        Self(Lane::ALL.map(|lane| Arc::new(Workers::new(lane, threads, max_wait, metrics))))
    }

    /// Queues a job now. Dropping the result cancels it.
    pub fn submit<T: Send + 'static>(
        &self,
        order: Order,
        work: impl FnOnce(&Job) -> Result<T, Error> + Send + 'static,
    ) -> Pending<T> {
        let workers = Arc::clone(&self.0[order.lane as usize]);
        let (sender, receiver) = oneshot::channel();
        let cancelled = Arc::<AtomicBool>::default();
        let finish = move |turn: Result<&Job, Error>, metrics: &Metrics| {
            let result = turn.and_then(|job| {
                job.check()?;
                catch_unwind(AssertUnwindSafe(|| work(job)))
                    .unwrap_or_else(|_| Err(metrics.panicked()))
            });
            // The caller may have gone.
            let _ = sender.send(result);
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

/// Runs a job, or tells its caller why not.
type Finish = Box<dyn FnOnce(Result<&Job, Error>, &Metrics) + Send>;

struct Queued {
    finish: Finish,
    client: Client,
    cancelled: Arc<AtomicBool>,
    span: Span,
    since: Instant,
    estimate: Duration,
    /// Nanoseconds added to the client's virtual time.
    charged: u64,
}

/// One lane.
struct Workers {
    lane: Lane,
    limit: usize,
    threads: usize,
    retry_after: Duration,
    state: Mutex<State>,
    metrics: Arc<Metrics>,
    waited: Histogram,
    ran: Histogram,
    queued: Gauge,
}

struct State {
    queue: FairQueue<Queued>,
    running: usize,
    /// Decaying sums of jobs' estimated and real seconds. Their ratio corrects new estimates for
    /// this machine and its load.
    estimated: f64,
    measured: f64,
}

impl Workers {
    fn new(lane: Lane, threads: usize, max_wait: Duration, metrics: &Arc<Metrics>) -> Self {
        let limit = lane.workers(threads);
        let label = [("lane", lane.name())];
        // Long jobs would be refused almost at once under a wait that suits tiles.
        let patience = match lane {
            Lane::Quick | Lane::Bulk => 1,
            Lane::Long | Lane::Compile => 10,
        };
        Self {
            lane,
            limit,
            threads,
            retry_after: max_wait.saturating_mul(patience) / 4,
            state: Mutex::new(State {
                queue: FairQueue::new(max_wait.saturating_mul(patience * limit as u32)),
                running: 0,
                estimated: 1e-3,
                measured: 1e-3,
            }),
            waited: metrics.queue_wait.get_or_create(&label).clone(),
            ran: metrics.generation.get_or_create(&label).clone(),
            queued: metrics.queued_jobs.get_or_create(&label).clone(),
            metrics: Arc::clone(metrics),
        }
    }

    fn push(self: &Arc<Self>, order: Order, cancelled: Arc<AtomicBool>, finish: Finish) -> Place {
        let span = tracing::debug_span!("job", lane = self.lane.name());
        let estimate = (order.cost).clamp(Duration::from_micros(10), Duration::from_secs(60));
        let mut state = lock(&self.state);
        let charged = (estimate.as_nanos() as f64 * state.measured / state.estimated) as u64;
        let job = Queued {
            finish,
            client: order.client.clone(),
            cancelled,
            span: span.or_current(),
            since: Instant::now(),
            estimate,
            charged,
        };
        let last = &order.client.0.finish[self.lane as usize];
        let place = (state.queue).push(job, last.load(Relaxed), charged, order.sheddable);
        last.store(place.0, Relaxed);
        let shed: Vec<_> = std::iter::from_fn(|| state.queue.shed()).collect();
        shed.iter().for_each(|job| self.settle(job, 0));
        self.queued.set(state.queue.len() as i64);
        let start_worker = state.running < self.limit;
        state.running += usize::from(start_worker);
        drop(state);

        for job in shed {
            let refusal = self.metrics.refuse("queue", self.retry_after);
            (job.finish)(Err(refusal), &self.metrics);
        }
        if start_worker {
            let workers = Arc::clone(self);
            tokio::task::spawn_blocking(move || workers.work());
        }
        place
    }

    fn withdraw(&self, place: Place) {
        let mut state = lock(&self.state);
        let job = state.queue.remove(place);
        if let Some(job) = &job {
            self.settle(job, 0);
            self.queued.set(state.queue.len() as i64);
        }
        drop(state);
    }

    /// Bills a job's client for the nanoseconds that it really took, in place of the estimate.
    fn settle(&self, job: &Queued, took: u64) {
        self.bill(&job.client, job.charged, took);
    }

    fn bill(&self, client: &Client, refund: u64, charge: u64) {
        let last = &client.0.finish[self.lane as usize];
        last.store(last.load(Relaxed).saturating_sub(refund) + charge, Relaxed);
    }

    fn work(&self) {
        let mut state = lock(&self.state);
        while let Some(queued) = state.queue.pop() {
            self.queued.set(state.queue.len() as i64);
            let alone = state.running == 1 && state.queue.len() == 0;
            drop(state);

            let job = Job {
                cancelled: queued.cancelled,
                parallel: alone && self.threads > 1 && queued.estimate >= WORTH_SPLITTING,
            };
            let start = Instant::now();
            self.waited.observe((start - queued.since).as_secs_f64());
            queued.span.in_scope(|| {
                tracing::debug!(waited = ?(start - queued.since), "job started");
                (queued.finish)(Ok(&job), &self.metrics);
            });
            let took = start.elapsed();
            self.ran.observe(took.as_secs_f64());

            state = lock(&self.state);
            self.bill(&queued.client, queued.charged, took.as_nanos() as u64);
            state.estimated = state.estimated * 0.98 + queued.estimate.as_secs_f64();
            state.measured = state.measured * 0.98 + took.as_secs_f64();
        }
        state.running -= 1;
    }
}
