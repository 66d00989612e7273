//! Lets simultaneous calls for one thing share one piece of work.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::{Arc, Mutex};

use tokio::sync::OnceCell;

use super::Error;
use crate::sync::lock;

/// The work in progress, by what it makes.
///
/// Unlike moka's `try_get_with`, a caller never gets another's error: if the first is refused or
/// cancelled, the next tries for itself.
pub(super) struct Flights<K, V>(Mutex<HashMap<K, Flight<V>>>);

struct Flight<V> {
    result: Arc<OnceCell<V>>,
    callers: usize,
}

impl<K: Clone + Eq + Hash, V: Clone> Flights<K, V> {
    pub fn new() -> Self {
        Self(Mutex::default())
    }

    pub async fn join<F>(&self, key: K, work: impl FnOnce() -> F) -> Result<V, Error>
    where
        F: Future<Output = Result<V, Error>>,
    {
        let result = {
            let mut flights = lock(&self.0);
            let flight = flights.entry(key.clone()).or_insert_with(|| Flight {
                result: Arc::default(),
                callers: 0,
            });
            flight.callers += 1;
            Arc::clone(&flight.result)
        };
        let _seat = Seat { flights: self, key };
        result.get_or_try_init(work).await.cloned()
    }
}

/// Removes a flight when its last caller leaves.
struct Seat<'a, K: Eq + Hash, V> {
    flights: &'a Flights<K, V>,
    key: K,
}

impl<K: Eq + Hash, V> Drop for Seat<'_, K, V> {
    fn drop(&mut self) {
        let mut flights = lock(&self.flights.0);
        if let Some(flight) = flights.get_mut(&self.key) {
            flight.callers -= 1;
            if flight.callers == 0 {
                flights.remove(&self.key);
            }
        }
    }
}
