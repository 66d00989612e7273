//! Slows a flood that ignores the retry hint.
//!
//! A refusal costs a twentieth of a tile, so refusing ten times the load at once would take a third
//! of the server's time. Past a steady rate, a flooding connection's refusals wait their turn. Each
//! holds one of its streams meanwhile, so HTTP/2 makes the client keep its further calls to itself.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Client;
use crate::sync::lock;

/// A flood's refusals: a second for each thread, and at once in a burst.
const STEADY: Allowance = Allowance {
    each_second: 1200,
    burst: 8192,
};
/// A connection that is refused no more often than this is not a flood.
const POLITE: Allowance = Allowance {
    each_second: 20,
    burst: 200,
};
/// Held refusals leave on whole multiples of this, so that they share their writes.
const TICK: Duration = Duration::from_millis(20);

pub(super) struct Refusals {
    allowance: Allowance,
    paid_off: Mutex<Option<Instant>>,
    hold: Duration,
    epoch: Instant,
}

impl Refusals {
    /// A flood's refusals wait for up to `hold`.
    pub fn new(threads: usize, hold: Duration) -> Self {
        let each_second = STEADY.each_second * threads.max(1) as u32;
        Self {
            allowance: Allowance {
                each_second,
                ..STEADY
            },
            paid_off: Mutex::default(),
            hold,
            epoch: Instant::now(),
        }
    }

    /// When to send a refusal, if not now.
    pub fn release(&self, client: &Client, now: Instant) -> Option<Instant> {
        if (POLITE.take(&client.0.refusals_paid_off, now, Duration::ZERO)).is_some() {
            return None;
        }
        let wait = (self.allowance.take(&self.paid_off, now, self.hold)).unwrap_or(self.hold);
        let latest = now.checked_add(wait).filter(|_| !wait.is_zero())?;
        let past_tick = (latest - self.epoch).as_nanos() % TICK.as_nanos();
        Some(latest - Duration::from_nanos(past_tick as u64))
    }
}

/// A token bucket, whose state is the time at which it will be full again.
#[derive(Clone, Copy)]
struct Allowance {
    each_second: u32,
    burst: u32,
}

impl Allowance {
    /// Takes a token, and says how long it is until that is due, unless that is over `longest`.
    fn take(
        self,
        paid_off: &Mutex<Option<Instant>>,
        now: Instant,
        longest: Duration,
    ) -> Option<Duration> {
        let (interval, mut paid_off) = (Duration::from_secs(1) / self.each_second, lock(paid_off));
        let later = paid_off.map_or(now, |at| at.max(now)) + interval;
        let wait = (later - now).saturating_sub(interval * self.burst);
        (wait <= longest).then(|| {
            *paid_off = Some(later);
            wait
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_floods_refusals_past_the_burst_wait_and_they_leave_at_the_steady_rate() {
        let second = Duration::from_secs(1);
        let (refusals, flood) = (Refusals::new(2, second), Client::default());
        let now = refusals.epoch + TICK / 4;
        let releases = Vec::from_iter((0..30_000).map(|_| refusals.release(&flood, now)));
        assert!(releases.is_sorted());
        let before = |at| releases.partition_point(|&release| release < Some(at));
        assert_eq!(before(refusals.epoch), 8192 + 200);
        assert!((before(now + second / 2) - before(refusals.epoch)).abs_diff(1200) <= 48);
        assert_eq!(releases.last(), Some(&Some(refusals.epoch + second)));
        assert_eq!(refusals.release(&Client::default(), now), None);
        let later = now + 2 * second;
        assert!((0..2400).all(|_| refusals.release(&flood, later).is_none()));
    }
}
