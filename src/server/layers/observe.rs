//! Gives each call a span in the log and a place in the metrics.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use http::HeaderMap;
use http_body_util::BodyExt;
use tonic::Status;
use tracing::{Instrument, Span};

use super::{Shared, call_of};
use crate::grpc::{Protocol, status};

pub async fn observe(State(shared): State<Arc<Shared>>, request: Request, next: Next) -> Response {
    let method = call_of(&request).method;
    let traceparent = request
        .headers()
        .get("traceparent")
        .and_then(|it| it.to_str().ok());
    let span = match method.protocol {
        // Not the query, where a careless client might put its token.
        Protocol::Http => tracing::debug_span!("http", path = request.uri().path()),
        _ => tracing::debug_span!("call", method = method.label, traceparent),
    };
    let (start, status) = (Instant::now(), "CANCELLED");
    let mut record = Record {
        shared,
        method: method.label,
        status,
        start,
        span: span.clone(),
    };
    let response = next.run(request).instrument(span).await;
    if method.protocol == Protocol::Http {
        let class = usize::from(response.status().as_u16() / 100);
        record.status = ["1xx", "2xx", "3xx", "4xx"]
            .get(class - 1)
            .unwrap_or(&"5xx");
        return response;
    }
    if record.read_status(response.headers()) {
        return response;
    }
    let mut record = Some(record);
    response.map(|body| {
        Body::new(body.map_frame(move |frame| {
            if let Some(trailers) = frame.trailers_ref() {
                record.take().map(|mut record| record.read_status(trailers));
            }
            frame
        }))
    })
}

/// Counts a call when it is dropped. One that has no status by then was cancelled.
struct Record {
    shared: Arc<Shared>,
    method: &'static str,
    status: &'static str,
    start: Instant,
    span: Span,
}

impl Record {
    /// Returns whether the headers hold a status.
    fn read_status(&mut self, headers: &HeaderMap) -> bool {
        let status = status::name(headers);
        if status.is_some_and(|status| status != "OK") {
            let reason =
                || Status::from_header_map(headers).map(|status| status.message().to_owned());
            (self.span).in_scope(|| tracing::debug!(reason = reason(), "call failed"));
        }
        status.map(|status| self.status = status).is_some()
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        let (status, took) = (self.status, self.start.elapsed());
        (self.span).in_scope(|| tracing::debug!(status, ?took, "call ended"));
        self.shared
            .service
            .metrics()
            .call(self.method, status, took);
    }
}
