//! Slows a flood that ignores the retry hint.
//!
//! A refusal costs a thirtieth of a tile, so refusing ten times the load at once would take a quarter
//! of the server's time. Past a steady rate, a flooding connection's refusals are held back. Each
//! holds one of its streams meanwhile, so HTTP/2 makes the client keep its further calls to itself.

use std::sync::Mutex;
use std::time::{Duration, Instant};

use super::Client;
use crate::sync::lock;

/// Refusals that are sent at once: a second for each thread, and in a burst.
const STEADY: Allowance = Allowance {
    each_second: 500,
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
        if POLITE.take(&client.0.refusals_paid_off, now) || self.allowance.take(&self.paid_off, now)
        {
            return None;
        }
        let latest = now.checked_add(self.hold)?;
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
    fn take(self, paid_off: &Mutex<Option<Instant>>, now: Instant) -> bool {
        let (interval, mut paid_off) = (Duration::from_secs(1) / self.each_second, lock(paid_off));
        let later = paid_off.map_or(now, |at| at.max(now)) + interval;
        let allowed = later - now <= interval * self.burst;
        if allowed {
            *paid_off = Some(later);
        }
        allowed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_floods_refusals_past_the_steady_rate_are_held() {
        let second = Duration::from_secs(1);
        let (refusals, flood) = (Refusals::new(2, second), Client::default());
        let at_once = |now| {
            (0..30_000)
                .filter(|_| refusals.release(&flood, now).is_none())
                .count()
        };
        let now = refusals.epoch + TICK / 4;
        assert_eq!(at_once(now), 8192 + 200);
        assert_eq!(refusals.release(&flood, now), Some(refusals.epoch + second));
        assert_eq!(refusals.release(&Client::default(), now), None);
        assert_eq!(at_once(now + second), 1000 + 20);
    }
}
