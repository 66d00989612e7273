//! The server's policy, as tower layers round one router for gRPC and HTTP.

mod admit;
mod authenticate;
mod deadline;
mod observe;
mod panics;
mod protocol;
mod request_size;

use std::convert::Infallible;
use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::Request;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use tonic::Status;
use tower::ServiceBuilder;
use tower::util::BoxCloneSyncService;

use super::Shared;
use super::activity::Call;
use crate::grpc::{self, Method, Protocol};
use crate::service::Error;

pub(super) use request_size::{CONNECTION_WINDOW, STREAM_WINDOW};

/// Answers any request that has its [`Call`] as an extension.
pub(super) type Stack = BoxCloneSyncService<Request, Response, Infallible>;

/// A request passes through the layers from first to last.
pub(super) fn stack(shared: &Arc<Shared>, router: Router) -> Stack {
    let (cors, shared) = (protocol::cors(&shared.options.cors_origins), || {
        Arc::clone(shared)
    });
    let stack = ServiceBuilder::new()
        .option_layer(cors)
        .layer(from_fn(protocol::grpc_web))
        .layer(from_fn_with_state(shared(), observe::observe))
        .layer(from_fn_with_state(shared(), authenticate::authenticate))
        .layer(from_fn_with_state(shared(), deadline::deadline))
        .layer(from_fn_with_state(shared(), admit::admit))
        .layer(from_fn_with_state(shared(), request_size::read_request))
        .layer(from_fn_with_state(shared(), panics::catch_panics))
        .map_response(grpc::encode_each_message_afresh)
        .service(router.with_state(()));
    Stack::new(stack)
}

fn call_of(request: &Request) -> &Arc<Call> {
    request
        .extensions()
        .get()
        .expect("the connection adds it to every request")
}

/// An error in the protocol that the caller speaks.
fn fail(method: &Method, error: Error) -> Response {
    match method.protocol {
        Protocol::Http => error.into_response(),
        _ => Status::from(error).into_http::<Body>(),
    }
}
