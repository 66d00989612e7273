//! How a worker hands results to the async threads, and makes way for them.
//!
//! While workers fill every core, each wake of an async thread costs two context switches, so a
//! worker delivers a turn's results together. But the kernel also lets a woken thread wait out a
//! worker's time slice, so a query of microseconds would take milliseconds. Hence, while queries are
//! coming, turns are short, and between them a worker sleeps until the async threads have looked at
//! their sockets. `yield_now` would not do: Linux gives the rest of the slice to any process at all.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

const LONG_TURN: Duration = Duration::from_millis(1);
const SHORT_TURN: Duration = Duration::from_micros(150);
/// The longest that a worker makes way for.
const PAUSE: Duration = Duration::from_micros(200);
/// Seconds for which turns stay short after a query.
const HURRY_SECONDS: u64 = 2;

/// Wakes a job's caller with its result.
pub(super) type Delivery = Box<dyn FnOnce() + Send>;

/// What all workers agree on.
pub(super) struct Pace {
    cores: usize,
    epoch: Instant,
    /// In seconds from the epoch.
    hurry_until: AtomicU64,
    /// One free core is enough, so only one worker sleeps at a time.
    making_way: AtomicBool,
}

impl Pace {
    pub fn new() -> Self {
        Self {
            cores: std::thread::available_parallelism().map_or(1, usize::from),
            epoch: Instant::now(),
            hurry_until: AtomicU64::new(0),
            making_way: AtomicBool::new(false),
        }
    }

    /// Notes that somebody is making queries.
    pub fn hurry(&self) {
        let until = self.epoch.elapsed().as_secs() + HURRY_SECONDS;
        if self.hurry_until.load(Relaxed) != until {
            self.hurry_until.store(until, Relaxed);
        }
    }

    /// Roughly how long a turn lasts now.
    pub fn turn(&self) -> Duration {
        match self.epoch.elapsed().as_secs() < self.hurry_until.load(Relaxed) {
            true => SHORT_TURN,
            false => LONG_TURN,
        }
    }
}

/// One worker's undelivered results.
pub(super) struct Turn<'a> {
    pace: &'a Pace,
    start: Instant,
    results: Vec<Delivery>,
}

impl<'a> Turn<'a> {
    pub fn new(pace: &'a Pace) -> Self {
        Self {
            pace,
            start: Instant::now(),
            results: Vec::new(),
        }
    }

    pub fn add(&mut self, result: Delivery) {
        self.results.push(result);
    }

    /// Ends the turn, unless the next job belongs in it. `workers` is how many are running.
    pub fn before(&mut self, job: Duration, workers: usize) {
        if workers < self.pace.cores || self.results.is_empty() {
            return self.end();
        }
        let length = self.pace.turn();
        if self.start.elapsed() + job / 2 < length {
            return;
        }
        if length == SHORT_TURN && !self.pace.making_way.swap(true, Relaxed) {
            self.make_way();
            self.pace.making_way.store(false, Relaxed);
        }
        self.end();
    }

    pub fn end(&mut self) {
        self.results.drain(..).for_each(|deliver| deliver());
        self.start = Instant::now();
    }

    fn make_way(&mut self) {
        let results = std::mem::take(&mut self.results);
        let (done, wait) = std::sync::mpsc::sync_channel::<()>(0);
        tokio::spawn(async move {
            results.into_iter().for_each(|deliver| deliver());
            // Tokio polls its sockets before it resumes a task that has yielded: once to read
            // requests, and once more to let their answers be written.
            tokio::task::yield_now().await;
            tokio::task::yield_now().await;
            drop(done);
        });
        let _either_way = wait.recv_timeout(PAUSE);
    }
}
