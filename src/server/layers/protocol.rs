//! Browsers' ways in, and the check that a gRPC call is one that the server can read.

use std::time::Duration;

use axum::body::Body;
use axum::extract::Request;
use axum::middleware::Next;
use axum::response::Response;
use http::header::CONTENT_TYPE;
use http::{HeaderName, HeaderValue, Method, StatusCode};
use tonic::Status;
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};

use super::call_of;
use crate::grpc::Protocol;

/// The headers that pages of other origins may read.
#[rustfmt::skip]
const EXPOSED: [&str; 11] = [
    "grpc-status", "grpc-message", "grpc-status-details-bin", "grpc-retry-pushback-ms", "etag", "retry-after",
    "terrain-fingerprint", "terrain-size", "terrain-origin", "terrain-spacing", "terrain-height-range",
];

pub fn cors(origins: &[HeaderValue]) -> Option<CorsLayer> {
    let allowed = match origins.iter().any(|origin| origin == "*") {
        true => AllowOrigin::any(),
        false => AllowOrigin::list(origins.iter().cloned()),
    };
    let layer = CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::HEAD, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(EXPOSED.map(HeaderName::from_static))
        .max_age(Duration::from_secs(7200));
    (!origins.is_empty()).then_some(layer)
}

/// Translates gRPC-Web. tonic's layer would refuse every other HTTP/1 request, so only gRPC-Web meets it.
pub async fn grpc_web(request: Request, next: Next) -> Response {
    if !matches!(grpc_type(&request), Some("-web" | "-web-text")) {
        return next.run(request).await;
    }
    let inner = next.map_request(|request: http::Request<_>| request.map(Body::new));
    let Ok(response) = Box::pin(GrpcWebLayer::new().layer(inner).oneshot(request)).await;
    response.map(Body::new)
}

/// The reply to a gRPC call that has an unknown method, or whose messages are not protobuf.
pub fn refusal(request: &Request) -> Option<Response> {
    let (http_status, problem) = match call_of(request).method.protocol {
        Protocol::Http => return None,
        Protocol::Unknown => (StatusCode::OK, "the server has no such method"),
        _ if grpc_type(request) == Some("") => return None,
        _ => (
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "the content type must be application/grpc or application/grpc+proto",
        ),
    };
    let mut response = Status::unimplemented(problem).into_http();
    *response.status_mut() = http_status;
    Some(response)
}

/// What follows `application/grpc` in the content type, less any `+proto` and parameters.
fn grpc_type(request: &Request) -> Option<&str> {
    let content_type = request.headers().get(CONTENT_TYPE)?.to_str().ok()?;
    let rest = content_type
        .split(';')
        .next()?
        .trim_end()
        .strip_prefix("application/grpc")?;
    Some(rest.strip_suffix("+proto").unwrap_or(rest))
}
