//! Ends a gRPC call at its deadline, and a stream at shutdown too.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::stream;
use http_body::{Body as _, Frame};
use http_body_util::{BodyExt, StreamBody};
use tokio::time::{Instant, sleep_until};
use tonic::Status;

use super::{Shared, call_of};
use crate::grpc::{Protocol, status};

pub async fn deadline(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let method = call_of(&request).method;
    let header = request
        .headers()
        .get("grpc-timeout")
        .filter(|_| method.protocol != Protocol::Http);
    let timeout = header.and_then(|header| parse_timeout(header.to_str().ok()?));
    let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
    if deadline.is_none() && !method.streams_replies {
        return next.run(request).await;
    }
    let mut end = Box::pin(async move {
        let expired = async {
            match deadline {
                Some(deadline) => sleep_until(deadline).await,
                None => pending().await,
            }
        };
        tokio::select! {
            () = expired => Status::deadline_exceeded("the call's deadline has passed"),
            () = shared.draining.cancelled(), if method.streams_replies => status::draining(),
        }
    });
    let response = tokio::select! {
        biased;
        status = &mut end => return status.into_http(),
        response = next.run(request) => response,
    };
    if !method.streams_replies || response.body().is_end_stream() {
        return response;
    }
    // A frame holds whole messages, so the stream ends between two of them.
    response.map(|body| {
        Body::new(StreamBody::new(stream::unfold(
            Some((body, end)),
            async |state| {
                let (mut body, mut end) = state?;
                let frame = tokio::select! {
                    biased;
                    status = &mut end => Ok(status::trailers(&status)),
                    frame = body.frame() => frame?,
                };
                let goes_on = frame.as_ref().is_ok_and(Frame::is_data);
                Some((frame, goes_on.then_some((body, end))))
            },
        )))
    })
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
