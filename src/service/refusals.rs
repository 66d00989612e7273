//! Tells refused calls when to retry, and notices clients that do not listen.
//!
//! A refusal costs a twentieth of a tile, so a storm of retries would crowd out the work that cures
//! it. Each refusal therefore gets the next slot of a schedule that lets retries back at a steady
//! rate. A client that is refused again and again has its connection left unread until its slot,
//! so its further calls stay in its own buffers.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use super::{Client, Config, Error, ErrorKind, Metrics};
use crate::sync::lock;

/// The time from one slot of the schedule to the next, on one thread.
const SLOT: Duration = Duration::from_micros(700);
/// The schedule reaches no further ahead than this.
const LONGEST_WAIT: Duration = Duration::from_secs(5);
/// A burst of refusals that fills no more of the schedule than this pauses nobody.
const HARMLESS: Duration = Duration::from_millis(250);
/// A client is paused once it has been refused this many times before the first could retry.
const TOO_MANY: u32 = 16;

/// What ran out.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Shortage {
    /// A lane's queue, which takes about four times this long to empty.
    Queue(Duration),
    Streams,
    Memory,
    /// Room for worlds under new seeds, until this long from now.
    Seeds(Duration),
}

impl Shortage {
    /// Its label in the metrics, the option that sets its limit, and the least time to wait.
    fn describe(self) -> (&'static str, &'static str, Duration) {
        match self {
            Self::Queue(wait) => ("queue", "--max-queue-wait", wait),
            Self::Streams => ("streams", "--max-streams", Duration::from_secs(1)),
            Self::Memory => ("memory", "--buffer-size", Duration::from_millis(250)),
            Self::Seeds(wait) => ("seeds", "--world-cache-size", wait),
        }
    }
}

pub(super) struct Refusals {
    slot: Duration,
    last_slot: Mutex<Instant>,
    metrics: Arc<Metrics>,
}

/// One client's refusals.
#[derive(Debug, Default)]
pub(super) struct RecentRefusals {
    count: u32,
    /// When the first of them may retry.
    counted_until: Option<Instant>,
    paused_until: Option<Instant>,
}

impl Refusals {
    pub fn new(config: &Config, metrics: &Arc<Metrics>) -> Self {
        Self {
            slot: SLOT / config.threads.max(1) as u32,
            last_slot: Mutex::new(Instant::now()),
            metrics: Arc::clone(metrics),
        }
    }

    /// Counts a refusal that waiting cures, and gives its error.
    pub fn refuse(&self, client: &Client, shortage: Shortage) -> Error {
        let ((reason, option, least), now) = (shortage.describe(), Instant::now());
        self.metrics
            .refusals
            .get_or_create(&[("reason", reason)])
            .inc();
        let slot = {
            let mut last = lock(&self.last_slot);
            *last = (now.max(*last) + self.slot).min(now + LONGEST_WAIT);
            *last
        };
        let wait = least.max(slot - now);
        let mut recent = lock(&client.0.refusals);
        if recent.counted_until.is_none_or(|until| until <= now) {
            (recent.count, recent.counted_until) = (0, Some(now + wait));
        }
        recent.count += 1;
        // A pause is never extended, so a connection's cancellations are always read in the end.
        if recent.count >= TOO_MANY && recent.paused_until.is_none_or(|until| until <= now) {
            recent.paused_until = slot.checked_sub(HARMLESS);
        }
        let millis = wait.as_millis();
        let message =
            format!("the server is overloaded ({reason}, see {option}); retry in {millis} ms");
        Error::new(ErrorKind::Overloaded(wait), message)
    }

    /// Counts a refusal that only the server's operator can cure, and gives its error.
    pub fn refuse_for_good(&self, shortage: Shortage, problem: &str) -> Error {
        let (reason, option, _) = shortage.describe();
        self.metrics
            .refusals
            .get_or_create(&[("reason", reason)])
            .inc();
        let message = format!("{problem}, more than the server has room for; raise its {option}");
        Error::new(ErrorKind::NoRoom, message)
    }
}

impl Client {
    /// Until when its connection should be left unread, if it should.
    pub(crate) fn paused_until(&self) -> Option<Instant> {
        let paused_until = &mut lock(&self.0.refusals).paused_until;
        paused_until.take_if(|until| *until <= Instant::now());
        *paused_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_storm_spreads_its_retries_and_pauses_only_those_who_keep_calling() {
        let config = Config {
            threads: 1,
            ..Config::default()
        };
        let refusals = Refusals::new(&config, &Arc::new(Metrics::new()));
        let (flood, polite) = (Client::default(), Client::default());
        let hint = |client| refusals.refuse(client, Shortage::Memory).kind();
        assert_eq!(
            hint(&flood),
            ErrorKind::Overloaded(Duration::from_millis(250))
        );
        assert!((0..20_000).any(|_| hint(&flood) == ErrorKind::Overloaded(LONGEST_WAIT)));
        assert!(matches!(hint(&polite), ErrorKind::Overloaded(wait) if wait > LONGEST_WAIT / 2));
        lock(&flood.0.refusals).paused_until = None;
        hint(&flood);
        assert!(flood.paused_until().is_some() && polite.paused_until().is_none());
    }
}
