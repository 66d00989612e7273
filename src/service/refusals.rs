//! Slows a flood that ignores the retry hint.
//!
//! A refusal costs a twentieth of a tile, so refusing ten times the load at once would take a third
//! of the server's time. Past a steady rate, a flooding connection's refusals wait their turn. Each
//! holds one of its streams meanwhile, so HTTP/2 makes the client keep its further calls to itself.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::{Client, lock};

/// One thread's time between refusals, of which each takes a few hundredths.
const INTERVAL: Duration = Duration::from_micros(1000);
/// So many go at once before any waits, and at most so many wait.
const BURST: u32 = 8192;
/// A connection that is refused no more often than this, beyond a first hundred, never waits.
const POLITE_INTERVAL: Duration = Duration::from_millis(10);
const POLITE_BURST: u32 = 100;

pub(super) struct Refusals {
    interval: Duration,
    paid_off: Mutex<Option<Instant>>,
}

impl Refusals {
    pub fn new(threads: usize) -> Self {
        Self {
            interval: INTERVAL / threads.max(1) as u32,
            paid_off: Mutex::default(),
        }
    }

    /// How long a refusal waits before it is sent.
    pub fn delay(&self, client: &Client, now: Instant) -> Duration {
        let own = &client.0.refusals_paid_off;
        if take(own, now, POLITE_INTERVAL, POLITE_BURST).is_some() {
            return Duration::ZERO;
        }
        let backlog = take(&self.paid_off, now, self.interval, 2 * BURST);
        backlog
            .unwrap_or_default()
            .saturating_sub(self.interval * BURST)
    }
}

/// Adds an interval to a debt of time, unless it would then pass `most` of them. Returns the debt.
fn take(
    paid_off: &Mutex<Option<Instant>>,
    now: Instant,
    interval: Duration,
    most: u32,
) -> Option<Duration> {
    let mut paid_off = lock(paid_off);
    let debt = paid_off.map_or(Duration::ZERO, |at| at.saturating_duration_since(now)) + interval;
    (debt <= interval * most).then(|| {
        *paid_off = Some(now + debt);
        debt
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_flood_waits_and_only_so_much_of_it() {
        let (refusals, flood, now) = (Refusals::new(2), Client::default(), Instant::now());
        let delays: Vec<_> = (0..30_000).map(|_| refusals.delay(&flood, now)).collect();
        let waiting: Vec<_> = delays.iter().filter(|delay| !delay.is_zero()).collect();
        assert!(delays[..8000].iter().all(Duration::is_zero));
        assert_eq!(
            (waiting.len(), *waiting[0], *waiting[999]),
            (8192, INTERVAL / 2, 500 * INTERVAL)
        );

        let later = now + Duration::from_secs(1);
        assert!(refusals.delay(&Client::default(), later).is_zero());
        assert!((0..200).any(|_| !refusals.delay(&flood, later).is_zero()));
    }
}
