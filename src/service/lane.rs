//! One lane's queue and workers.
//!
//! A worker is a `spawn_blocking` task that enters the lane's rayon pool and takes jobs there until
//! the queue is empty, so a busy server pays for one hand-off between threads in many jobs.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tracing::Span;

use super::fair_queue::{FairQueue, Ticket};
use super::pool::{Job, JobSpec, Lane};
use super::refusals::{Refusals, Shortage};
use super::{Client, Config, Error, Metrics};
use crate::interrupt::Interrupt;
use crate::sync::lock;

/// Below this, waking rayon's other threads costs more than it saves.
const WORTH_SPLITTING: Duration = Duration::from_micros(500);
/// A worker leaves the pool and enters it again this often. rayon may start a worker on a thread
/// that is waiting in the middle of a split job, and that job then waits for the worker to leave.
const LONGEST_STAY: Duration = Duration::from_millis(20);

/// While every thread is busy, waking an async thread costs two context switches. So the results of
/// short jobs are handed over together, after about this much work.
const BATCH: Duration = Duration::from_micros(700);

pub(super) type Delivery = Box<dyn FnOnce() + Send>;
/// Runs a job, or tells its caller why not.
pub(super) type Finish = Box<dyn FnOnce(Result<&Job, Error>, &Metrics) + Send>;

struct QueuedJob {
    finish: Finish,
    client: Client,
    cancelled: Arc<AtomicBool>,
    span: Span,
    since: Instant,
    estimate: Duration,
    /// Nanoseconds added to the client's virtual time.
    charged: u64,
}

pub(super) struct Workers {
    lane: Lane,
    name: &'static str,
    /// How many jobs may run at once.
    limit: usize,
    threads: ThreadPool,
    shortage: Shortage,
    state: Mutex<State>,
    metrics: Arc<Metrics>,
    refusals: Arc<Refusals>,
    waited: Histogram,
    ran: Histogram,
    queued: Gauge,
}

struct State {
    queue: FairQueue<QueuedJob>,
    running: usize,
    /// Decaying sums of jobs' estimated and real seconds. Their ratio corrects new estimates for
    /// this machine and its load.
    estimated: f64,
    measured: f64,
}

impl Workers {
    pub fn new(
        lane: Lane,
        config: &Config,
        metrics: &Arc<Metrics>,
        refusals: &Arc<Refusals>,
    ) -> Self {
        let threads = config.threads.max(1);
        // Long jobs would be refused almost at once under a wait that suits tiles.
        let (name, limit, patience) = match lane {
            Lane::Quick => ("quick", threads, 1),
            Lane::Bulk => ("bulk", threads, 1),
            Lane::Long => ("long", threads.div_ceil(2), 10),
            Lane::Compile => ("compile", 1, 30),
        };
        let (max_wait, label) = (
            config.max_queue_wait.saturating_mul(patience),
            [("lane", name)],
        );
        let pool = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(move |_| name.into());
        Self {
            lane,
            name,
            limit,
            threads: pool.build().expect("the system starts the threads"),
            shortage: Shortage::Queue(max_wait / 4),
            state: Mutex::new(State {
                queue: FairQueue::new(max_wait.saturating_mul(limit as u32)),
                running: 0,
                estimated: 1e-3,
                measured: 1e-3,
            }),
            waited: metrics.queue_wait.get_or_create(&label).clone(),
            ran: metrics.generation.get_or_create(&label).clone(),
            queued: metrics.queued_jobs.get_or_create(&label).clone(),
            metrics: Arc::clone(metrics),
            refusals: Arc::clone(refusals),
        }
    }

    pub fn push(
        self: &Arc<Self>,
        spec: JobSpec,
        cancelled: Arc<AtomicBool>,
        finish: Finish,
    ) -> Ticket {
        let span = tracing::debug_span!("job", lane = self.name).or_current();
        let estimate = (spec.cost).clamp(Duration::from_micros(10), Duration::from_secs(60));
        let (client, since, mut state) = (spec.client.clone(), Instant::now(), lock(&self.state));
        let charged = (estimate.as_nanos() as f64 * state.measured / state.estimated) as u64;
        let job = QueuedJob {
            finish,
            client,
            cancelled,
            span,
            since,
            estimate,
            charged,
        };
        let last = &spec.client.0.finish[self.lane as usize];
        let ticket = (state.queue).push(job, last.load(Relaxed), charged, spec.sheddable);
        last.store(ticket.0, Relaxed);
        let shed: Vec<_> = std::iter::from_fn(|| state.queue.shed()).collect();
        shed.iter()
            .for_each(|job| self.bill(&job.client, job.charged, Duration::ZERO));
        self.queued.set(state.queue.len() as i64);
        let start_worker = state.running < self.limit;
        state.running += usize::from(start_worker);
        drop(state);

        for job in shed {
            (job.finish)(
                Err(self.refusals.refuse(&job.client, self.shortage)),
                &self.metrics,
            );
        }
        if start_worker {
            let workers = Arc::clone(self);
            tokio::task::spawn_blocking(
                move || while workers.threads.install(|| workers.work()) {},
            );
        }
        ticket
    }

    pub fn withdraw(&self, ticket: Ticket) {
        let mut state = lock(&self.state);
        let job = state.queue.remove(ticket);
        if let Some(job) = &job {
            self.bill(&job.client, job.charged, Duration::ZERO);
            self.queued.set(state.queue.len() as i64);
        }
        // The job may own much, so it is dropped outside the lock.
        drop(state);
    }

    /// Bills a client for the time that a job really took, in place of what it was `charged`.
    fn bill(&self, client: &Client, charged: u64, took: Duration) {
        let last = &client.0.finish[self.lane as usize];
        last.store(
            last.load(Relaxed).saturating_sub(charged) + took.as_nanos() as u64,
            Relaxed,
        );
    }

    /// Runs jobs for a while. Returns whether more may be waiting.
    fn work(&self) -> bool {
        let (entered, mut results) = (Instant::now(), Results::default());
        let mut state = lock(&self.state);
        while let Some(queued) = state.queue.pop() {
            self.queued.set(state.queue.len() as i64);
            let is_alone = state.running == 1 && state.queue.len() == 0;
            let is_batched = self.lane == Lane::Bulk && state.running == self.limit;
            drop(state);

            let expected = queued.estimate.max(Duration::from_nanos(queued.charged));
            if !is_batched || results.work + expected > BATCH {
                results = Results::default();
            }
            let job = Job {
                deliveries: Default::default(),
                parallel: is_alone && queued.estimate >= WORTH_SPLITTING,
            };
            let (start, cpu_before) = (Instant::now(), thread_cpu_time());
            let waited = start - queued.since;
            self.waited.observe(waited.as_secs_f64());
            queued.span.in_scope(|| {
                tracing::debug!(?waited, "job started");
                let interrupt = Interrupt {
                    cancelled: Some(queued.cancelled),
                    deadline: None,
                };
                interrupt.scope(|| (queued.finish)(Ok(&job), &self.metrics));
            });
            let (took, cpu) = (start.elapsed(), thread_cpu_time().zip(cpu_before));
            self.ran.observe(took.as_secs_f64());
            results.deliveries.append(&mut job.deliveries.take());
            results.work += took;

            state = lock(&self.state);
            self.bill(
                &queued.client,
                queued.charged,
                cpu.map_or(took, |(now, before)| now - before),
            );
            state.estimated = state.estimated * 0.98 + queued.estimate.as_secs_f64();
            state.measured = state.measured * 0.98 + took.as_secs_f64();
            if start + took >= entered + LONGEST_STAY {
                return true;
            }
        }
        state.running -= 1;
        false
    }
}

/// The results of the jobs that a worker has just run, which are delivered when this is dropped.
#[derive(Default)]
struct Results {
    deliveries: Vec<Delivery>,
    work: Duration,
}

impl Drop for Results {
    fn drop(&mut self) {
        self.deliveries.drain(..).for_each(|deliver| deliver());
    }
}

/// Asking for this also makes Linux see at once that the thread's time slice is over. It would
/// otherwise notice at its next tick, and keep a woken async thread waiting for up to 4 ms.
fn thread_cpu_time() -> Option<Duration> {
    #[cfg(target_os = "linux")]
    return rustix::time::clock_gettime(rustix::time::ClockId::ThreadCPUTime)
        .try_into()
        .ok();
    #[cfg(not(target_os = "linux"))]
    None
}
