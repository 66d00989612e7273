//! Lets simultaneous calls for one thing share one piece of work.
//!
//! Each caller queues a job of its own, and whichever job comes up first does the work for all. So
//! nobody waits for another client's turn, and nobody gets another's refusal or cancellation.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use tokio::sync::watch;

use super::Error;
use super::pool::{Job, JobSpec, Pool};
use crate::interrupt::Interrupt;
use crate::sync::lock;

/// The work that callers are waiting for, by what it makes.
pub(super) struct SingleFlight<K, V>(Mutex<HashMap<K, Flight<V>>>);

struct Flight<V> {
    stage: watch::Sender<Stage<V>>,
    callers: usize,
    /// Set when the last caller leaves. Until then the work goes on, whoever's job is doing it.
    is_abandoned: Arc<AtomicBool>,
}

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
        let (stage, is_abandoned, is_first) = {
            let mut flights = lock(&self.0);
            let flight = flights.entry(key.clone()).or_insert_with(|| Flight {
                stage: watch::Sender::new(Stage::Queued),
                callers: 0,
                is_abandoned: Arc::default(),
            });
            flight.callers += 1;
            (
                flight.stage.clone(),
                Arc::clone(&flight.is_abandoned),
                flight.callers == 1,
            )
        };
        let _caller = Caller { flights: self, key };
        // A second job for the same thing adds no work, so a full queue need not refuse it.
        spec.sheddable &= is_first;
        let (work, mut changes) = (Arc::new(work), stage.subscribe());
        loop {
            let (stage, work) = (stage.clone(), Arc::clone(&work));
            let cancelled = Some(Arc::clone(&is_abandoned));
            let job = pool.submit(spec, move |job| {
                let Some(mut claim) = Claim::take(stage) else {
                    return Ok(());
                };
                claim.value = Some(
                    Interrupt {
                        cancelled,
                        deadline: None,
                    }
                    .scope(|| work(job))?,
                );
                job.deliver(|| drop(claim));
                Ok(())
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
        let flight = flights
            .get_mut(&self.key)
            .expect("it lasts as long as its callers");
        flight.callers -= 1;
        if flight.callers == 0 {
            flight.is_abandoned.store(true, Relaxed);
            flights.remove(&self.key);
        }
    }
}
