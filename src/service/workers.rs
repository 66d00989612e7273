//! One lane's queue and workers.
//!
//! Workers are `spawn_blocking` tasks that each take jobs until the queue is empty, so a busy server
//! pays for no thread hand-off. A job that finds its lane idle may spread over rayon's pool.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use tracing::Span;

use super::pool::{Job, Lane, Order};
use super::queue::{FairQueue, Place};
use super::turn::{Delivery, Pace, Turn};
use super::{Client, Error, Metrics};
use crate::sync::lock;

/// Below this, waking rayon's threads costs more than it saves.
const WORTH_SPLITTING: Duration = Duration::from_micros(500);

/// Runs a job, or tells its caller why not.
pub(super) type Finish = Box<dyn FnOnce(Result<&Job, Error>, &Metrics) -> Delivery + Send>;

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
pub(super) struct Workers {
    lane: Lane,
    limit: usize,
    threads: usize,
    pace: Arc<Pace>,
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
    pub fn new(
        lane: Lane,
        threads: usize,
        max_wait: Duration,
        metrics: &Arc<Metrics>,
        pace: &Arc<Pace>,
    ) -> Self {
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
            pace: Arc::clone(pace),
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

    pub fn push(
        self: &Arc<Self>,
        order: Order,
        cancelled: Arc<AtomicBool>,
        finish: Finish,
    ) -> Place {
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
            (job.finish)(Err(refusal), &self.metrics)();
        }
        if start_worker {
            let workers = Arc::clone(self);
            tokio::task::spawn_blocking(move || workers.work());
        }
        place
    }

    pub fn withdraw(&self, place: Place) {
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
        let mut turn = Turn::new(&self.pace);
        let mut state = lock(&self.state);
        while let Some(queued) = state.queue.pop() {
            self.queued.set(state.queue.len() as i64);
            let alone = state.running == 1 && state.queue.len() == 0;
            let workers = state.running;
            drop(state);

            match self.lane {
                Lane::Bulk => turn.before(Duration::from_nanos(queued.charged), workers),
                _ => turn.end(),
            }
            let (client, charged, estimate) =
                (queued.client.clone(), queued.charged, queued.estimate);
            let (result, took) = self.run(queued, alone);
            turn.add(result);

            state = lock(&self.state);
            self.bill(&client, charged, took.as_nanos() as u64);
            state.estimated = state.estimated * 0.98 + estimate.as_secs_f64();
            state.measured = state.measured * 0.98 + took.as_secs_f64();
        }
        state.running -= 1;
        drop(state);
        turn.end();
    }

    fn run(&self, queued: Queued, alone: bool) -> (Delivery, Duration) {
        let job = Job {
            cancelled: queued.cancelled,
            parallel: alone && self.threads > 1 && queued.estimate >= WORTH_SPLITTING,
        };
        let _span = queued.span.enter();
        let start = Instant::now();
        let waited = start - queued.since;
        self.waited.observe(waited.as_secs_f64());
        tracing::debug!(?waited, "job started");
        let result = (queued.finish)(Ok(&job), &self.metrics);
        let took = start.elapsed();
        self.ran.observe(took.as_secs_f64());
        (result, took)
    }
}
