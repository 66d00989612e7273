//! Makes a bug fail only its own call.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use futures_util::{FutureExt, StreamExt};
use http_body::Body as _;
use http_body_util::{BodyStream, StreamBody};

use super::{Shared, call_of, fail};
use crate::grpc::status;

pub async fn catch_panics(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let method = call_of(&request).method;
    let panicked = move || shared.service.metrics().panicked();
    match AssertUnwindSafe(next.run(request)).catch_unwind().await {
        Err(_) => fail(method, panicked()),
        Ok(response) if !method.streams_replies || response.body().is_end_stream() => response,
        Ok(response) => response.map(|body| {
            let frames = AssertUnwindSafe(BodyStream::new(body)).catch_unwind();
            let end = move |_| Ok(status::trailers(&panicked().into()));
            Body::new(StreamBody::new(
                frames.map(move |frame| frame.unwrap_or_else(&end)),
            ))
        }),
    }
}
