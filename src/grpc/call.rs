//! What every call has: a deadline, a span, some memory, and a place in the metrics.

use std::time::{Duration, Instant};

use http::HeaderMap;
use tonic::{Code, Status};
use tracing::Span;

use super::method::Method;
use super::status;
use crate::service::{Charge, Client, Service};

/// Roughly what an open call holds besides its messages.
const OVERHEAD: usize = 4 << 10;

/// An open call. Dropped without a status, it counts as cancelled.
pub(super) struct Call {
    service: Service,
    client: Client,
    method: Method,
    start: Instant,
    deadline: Option<Instant>,
    span: Span,
    memory: Charge,
    code: Code,
}

impl Call {
    pub fn new(service: &Service, client: &Client, method: Method, headers: &HeaderMap) -> Self {
        let start = Instant::now();
        let header = |name| headers.get(name).and_then(|value| value.to_str().ok());
        let timeout = header("grpc-timeout").and_then(parse_timeout);
        Self {
            service: service.clone(),
            client: client.clone(),
            method,
            start,
            deadline: timeout.and_then(|timeout| start.checked_add(timeout)),
            span: tracing::debug_span!(
                "call",
                method = method.name(),
                traceparent = header("traceparent")
            ),
            memory: service.budget().charge(client, 0),
            code: Code::Cancelled,
        }
    }

    /// Takes the call's own memory.
    pub fn admit(&mut self) -> Result<(), Status> {
        if !self.method.is_health() {
            self.service.check_room(&self.client, OVERHEAD)?;
        }
        self.hold(0);
        Ok(())
    }

    /// Says how many bytes of reply the call holds now. Health needs no token, so its calls are
    /// bounded apart, and take nothing from the others.
    pub fn hold(&mut self, bytes: usize) {
        if !self.method.is_health() {
            self.memory.resize(OVERHEAD + bytes);
        }
    }

    pub fn deadline(&self) -> Option<Instant> {
        self.deadline
    }

    pub fn span(&self) -> &Span {
        &self.span
    }

    pub fn service(&self) -> &Service {
        &self.service
    }

    pub fn finish(mut self, status: &Status) {
        self.code = status.code();
        if self.code != Code::Ok {
            tracing::debug!(parent: &self.span, reason = status.message(), "call failed");
        }
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        let (status, took) = (status::name(self.code), self.start.elapsed());
        tracing::debug!(parent: &self.span, status, ?took, "call ended");
        (self.service.metrics()).call(self.method.name(), status, took);
    }
}

/// Gives up on a future at the deadline, even if it is ready by then.
pub(super) async fn within<F: Future>(
    deadline: Option<Instant>,
    future: F,
) -> Result<F::Output, Status> {
    let expired = || Status::deadline_exceeded("the call's deadline has passed");
    match deadline {
        None => Ok(future.await),
        Some(deadline) if deadline <= Instant::now() => Err(expired()),
        Some(deadline) => {
            let bounded = Box::pin(tokio::time::timeout_at(deadline.into(), future));
            bounded.await.map_err(|_| expired())
        }
    }
}

/// Reads `grpc-timeout`: up to eight digits and a unit.
fn parse_timeout(text: &str) -> Option<Duration> {
    let (digits, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let count = u64::from(digits.parse::<u32>().ok()?);
    Some(match unit {
        "H" => Duration::from_secs(3600 * count),
        "M" => Duration::from_secs(60 * count),
        "S" => Duration::from_secs(count),
        "m" => Duration::from_millis(count),
        "u" => Duration::from_micros(count),
        "n" => Duration::from_nanos(count),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_unit_of_a_timeout_is_read() {
        for text in ["60000m", "60S", "1M", "60000000u"] {
            assert_eq!(parse_timeout(text), Some(Duration::from_secs(60)), "{text}");
        }
        assert_eq!(parse_timeout("2H"), Some(Duration::from_secs(7200)));
        assert_eq!(parse_timeout("7n"), Some(Duration::from_nanos(7)));
        for text in ["", "S", "5", "5s", "-5S", "5é", "99999999999999999999H"] {
            assert_eq!(parse_timeout(text), None, "{text}");
        }
    }
}
