//! Asks every call but a health check for its credentials.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http::header::{CACHE_CONTROL, WWW_AUTHENTICATE};
use http::{HeaderMap, HeaderValue, StatusCode};
use tonic::Status;

use super::{Shared, call_of};
use crate::grpc::Protocol;

pub async fn authenticate(
    State(shared): State<Arc<Shared>>,
    request: Request,
    next: Next,
) -> Response {
    let (call, access) = (call_of(&request), shared.access());
    let is_http = call.method.protocol == Protocol::Http;
    match access.check(call.connection.transport, request.headers()) {
        Ok(()) => call.keep_connection_open(),
        Err(_) if call.method.is_health => {}
        Err(why) if is_http => {
            let headers = [(WWW_AUTHENTICATE, "Bearer"), (CACHE_CONTROL, "no-store")];
            return (StatusCode::UNAUTHORIZED, headers, format!("{why}\n")).into_response();
        }
        Err(why) => return Status::unauthenticated(why).into_http(),
    }
    let mut response = next.run(request).await;
    if is_http && access.is_private() {
        keep_from_shared_caches(response.headers_mut());
    }
    response
}

/// Done here, for every route, so that none can forget.
fn keep_from_shared_caches(headers: &mut HeaderMap) {
    let current = headers.get(CACHE_CONTROL).and_then(|h| h.to_str().ok());
    let directives = current.unwrap_or_default().split(',').map(str::trim);
    let kept = directives.filter(|d| !["", "public", "private"].contains(d));
    let private: Vec<_> = std::iter::once("private").chain(kept).collect();
    let value = HeaderValue::try_from(private.join(", "));
    headers.insert(CACHE_CONTROL, value.expect("it came from a header"));
}
