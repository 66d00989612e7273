//! Sends each request to gRPC, gRPC-Web or HTTP.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use axum::response::IntoResponse;
use futures_util::FutureExt;
use http::header::{CACHE_CONTROL, CONTENT_TYPE, WWW_AUTHENTICATE};
use http::{HeaderName, HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body as _;
use hyper::body::Incoming;
use tonic::body::Body;
use tonic_web::GrpcWebLayer;
use tower::{Layer, ServiceExt, service_fn};
use tower_http::cors::{AllowHeaders, AllowOrigin, CorsLayer};
use tracing::Instrument;

use super::Shared;
use super::incoming::Lingering;
use crate::service::Client;

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";
/// The headers that pages of other origins may read.
const EXPOSED: [&str; 11] = [
    "grpc-status",
    "grpc-message",
    "grpc-status-details-bin",
    "grpc-retry-pushback-ms",
    "etag",
    "retry-after",
    "terrain-fingerprint",
    "terrain-size",
    "terrain-origin",
    "terrain-spacing",
    "terrain-height-range",
];

pub(super) fn cors(origins: &[HeaderValue]) -> CorsLayer {
    let allowed = match origins.iter().any(|origin| origin == "*") {
        true => AllowOrigin::any(),
        false => AllowOrigin::list(origins.iter().cloned()),
    };
    CorsLayer::new()
        .allow_origin(allowed)
        .allow_methods([Method::GET, Method::HEAD, Method::POST])
        .allow_headers(AllowHeaders::mirror_request())
        .expose_headers(EXPOSED.map(HeaderName::from_static))
        .max_age(Duration::from_secs(7200))
}

pub(super) async fn answer(
    shared: &Arc<Shared>,
    client: &Client,
    access: Result<(), &'static str>,
    request: Request<Incoming>,
) -> Response<Body> {
    let request = request.map(Lingering::wrap);
    if has_type(&request, "application/grpc") && !has_type(&request, "application/grpc-web") {
        return shared
            .grpc
            .call(client, access, request)
            .await
            .map(Body::new);
    }
    let from_browser = service_fn(|request| async {
        Ok::<_, Infallible>(match has_type(&request, "application/grpc-web") {
            true => grpc_web(shared, client, access, request).await,
            false => http(shared, client, access, request).await,
        })
    });
    let Ok(response) = match shared.options.cors_origins.is_empty() {
        true => from_browser.oneshot(request).boxed().await,
        false => {
            shared
                .cors
                .layer(from_browser)
                .oneshot(request)
                .boxed()
                .await
        }
    };
    response
}

fn has_type(request: &Request<Body>, prefix: &str) -> bool {
    let content_type = request.headers().get(CONTENT_TYPE);
    content_type.is_some_and(|value| value.as_bytes().starts_with(prefix.as_bytes()))
}

async fn grpc_web(
    shared: &Arc<Shared>,
    client: &Client,
    access: Result<(), &'static str>,
    request: Request<Body>,
) -> Response<Body> {
    let grpc = service_fn(|request| {
        let (shared, client) = (Arc::clone(shared), client.clone());
        async move { Ok::<_, Infallible>(shared.grpc.call(&client, access, request).await) }.boxed()
    });
    let Ok(response) = GrpcWebLayer::new()
        .layer(grpc)
        .oneshot(request)
        .boxed()
        .await;
    response
}

async fn http(
    shared: &Shared,
    client: &Client,
    access: Result<(), &'static str>,
    request: Request<Body>,
) -> Response<Body> {
    let start = Instant::now();
    // Not the query, where a careless client might put its token.
    let span = tracing::debug_span!("http", path = request.uri().path());
    let mut response = match (request.uri().path(), access) {
        ("/healthz", _) if shared.healthy.load(Relaxed) => uncached(StatusCode::OK, "ok\n"),
        ("/healthz", _) => uncached(StatusCode::SERVICE_UNAVAILABLE, "shutting down\n"),
        (_, Err(why)) => {
            let challenge = [(WWW_AUTHENTICATE, "Bearer")];
            uncached(StatusCode::UNAUTHORIZED, (challenge, format!("{why}\n")))
        }
        ("/metrics", _) => {
            let text = shared.service.metrics_text();
            uncached(StatusCode::OK, ([(CONTENT_TYPE, OPEN_METRICS)], text))
        }
        _ => {
            routes(shared, client, request)
                .instrument(span.clone())
                .await
        }
    };
    if shared.access().is_private() {
        keep_from_shared_caches(response.headers_mut());
    }
    let (status, took) = (response.status(), start.elapsed());
    tracing::debug!(parent: &span, status = status.as_u16(), ?took, "call ended");
    let class = ["1xx", "2xx", "3xx", "4xx"].get(usize::from(status.as_u16()) / 100 - 1);
    (shared.service.metrics()).call("HTTP", class.unwrap_or(&"5xx"), took);
    response.map(Body::new)
}

async fn routes(
    shared: &Shared,
    client: &Client,
    mut request: Request<Body>,
) -> axum::response::Response {
    request.extensions_mut().insert(client.clone());
    let call = AssertUnwindSafe(shared.routes.clone().oneshot(request));
    let Ok(Ok(response)) = call.catch_unwind().await else {
        return shared.service.metrics().panicked().into_response();
    };
    let bytes = response.body().size_hint().lower() as usize;
    match shared.service.check_room(client, bytes) {
        Ok(()) => response,
        Err(error) => error.into_response(),
    }
}

fn uncached(status: StatusCode, body: impl IntoResponse) -> axum::response::Response {
    (status, [(CACHE_CONTROL, "no-store")], body).into_response()
}

/// Done here, for every route, so that none can forget.
fn keep_from_shared_caches(headers: &mut http::HeaderMap) {
    let current = headers.get(CACHE_CONTROL).and_then(|h| h.to_str().ok());
    let directives = current.unwrap_or_default().split(',').map(str::trim);
    let kept = directives.filter(|d| !["", "public", "private"].contains(d));
    let private: Vec<_> = std::iter::once("private").chain(kept).collect();
    let value = HeaderValue::try_from(private.join(", "));
    headers.insert(CACHE_CONTROL, value.expect("it came from a header"));
}
