//! Lets simultaneous calls for one thing share one piece of work.
//!
//! Each caller queues a job of its own, and whichever job comes up first does the work for all. So
//! nobody waits for another client's turn, and nobody gets another's refusal or cancellation.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::Error;
use super::pool::{Job, JobSpec, Pool};
use crate::sync::lock;

/// The work that callers are waiting for, by what it makes.
pub(super) struct SingleFlight<K, V>(Mutex<HashMap<K, Flight<V>>>);

/// How far the work has got, and how many callers wait for it.
type Flight<V> = (watch::Sender<Stage<V>>, usize);

enum Stage<V> {
    Queued,
    Running,
    Done(V),
}

impl<K, V> Default for SingleFlight<K, V> {
    fn default() -> Self {
        Self(Mutex::default())
    }
}

impl<K: Clone + Eq + Hash, V: Clone + Send + Sync + 'static> SingleFlight<K, V> {
    /// Gets the value, and says whether the caller was the first to ask for it.
    pub async fn run(
        &self,
        key: K,
        (pool, mut spec): (&Pool, JobSpec<'_>),
        work: impl Fn(&Job) -> Result<V, Error> + Send + Sync + 'static,
    ) -> Result<(V, bool), Error> {
        let (stage, is_first) = {
            let mut flights = lock(&self.0);
            let new = || (watch::Sender::new(Stage::Queued), 0);
            let (stage, callers) = flights.entry(key.clone()).or_insert_with(new);
            *callers += 1;
            (stage.clone(), *callers == 1)
        };
        let _caller = Caller { flights: self, key };
        // A second job for the same thing adds no work, so a full queue need not refuse it.
        spec.sheddable &= is_first;
        let (work, mut changes) = (Arc::new(work), stage.subscribe());
        loop {
            let (stage, work) = (stage.clone(), Arc::clone(&work));
            let job = pool.submit(spec, move |job| match Claim::take(stage) {
                Some(mut claim) => work(job).map(|value| {
                    claim.value = Some(value);
                    job.deliver(|| drop(claim));
                }),
                None => Ok(()),
            });
            tokio::select! {
                biased;
                _ = changes.wait_for(|stage| matches!(stage, Stage::Done(_))) => {}
                ended = job => ended?,
            }
            // If another caller's job is running and fails, this caller tries for itself.
            let settled = changes
                .wait_for(|stage| !matches!(stage, Stage::Running))
                .await;
            if let Ok(Stage::Done(value)) = settled.as_deref() {
                return Ok((value.clone(), is_first));
            }
        }
    }
}

/// The right to do the work. When it is dropped, the value is shared or the work is open again.
struct Claim<V> {
    stage: watch::Sender<Stage<V>>,
    value: Option<V>,
}

impl<V> Claim<V> {
    fn take(stage: watch::Sender<Stage<V>>) -> Option<Self> {
        let mut is_taken = false;
        // Nobody waits for the work to start, so nobody is woken.
        stage.send_if_modified(|stage| {
            is_taken = matches!(stage, Stage::Queued);
            if is_taken {
                *stage = Stage::Running;
            }
            false
        });
        is_taken.then(|| Self { stage, value: None })
    }
}

impl<V> Drop for Claim<V> {
    fn drop(&mut self) {
        (self.stage).send_replace(self.value.take().map_or(Stage::Queued, Stage::Done));
    }
}

/// Forgets a flight when its last caller leaves.
struct Caller<'a, K: Eq + Hash, V> {
    flights: &'a SingleFlight<K, V>,
    key: K,
}

impl<K: Eq + Hash, V> Drop for Caller<'_, K, V> {
    fn drop(&mut self) {
        let mut flights = lock(&self.flights.0);
        match flights.get_mut(&self.key) {
            Some((_, callers @ 2..)) => *callers -= 1,
            _ => drop(flights.remove(&self.key)),
        }
    }
}
