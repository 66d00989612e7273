//! The designer's page, and the private API behind it.
//!
//! It shows source, seeds and every field, so it is never part of `serve`.

mod frame;
mod guard;
mod page;
mod probe;
mod session;

use std::sync::Arc;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::{Deserialize, Serialize};

pub use session::Session;

use crate::export;
use crate::world::{OverrideError, Problem, UnknownOutput, WorldError};

/// The page and its API. Serve it on a loopback address only.
pub fn router(session: Session) -> Router {
    Router::new()
        .route("/api/world", post(world))
        .route("/api/frame", post(frame))
        .route("/api/probe", post(probe))
        .fallback_service(get(page::file))
        .layer(middleware::from_fn(guard::this_machine_only))
        .with_state(Arc::new(session))
}

/// The version of the world that the page has.
#[derive(Deserialize)]
struct Known {
    version: String,
}

async fn world(State(session): State<Arc<Session>>, Json(known): Json<Known>) -> Response {
    blocking(move || match session.news(&known.version) {
        Some(news) => Json(news).into_response(),
        None => StatusCode::NO_CONTENT.into_response(),
    })
    .await
}

async fn frame(
    State(session): State<Arc<Session>>,
    Json(request): Json<frame::Request>,
) -> Response {
    blocking(move || frame::draw(&session, &request)).await
}

async fn probe(
    State(session): State<Arc<Session>>,
    Json(request): Json<probe::Request>,
) -> Response {
    blocking(move || probe::read(&session, &request).map(Json)).await
}

async fn blocking<T: IntoResponse>(work: impl FnOnce() -> T + Send + 'static) -> Response {
    let finished = tokio::task::spawn_blocking(|| work().into_response()).await;
    finished.unwrap_or_else(|_| StatusCode::INTERNAL_SERVER_ERROR.into_response())
}

/// Why something cannot be shown, in the form that the page displays.
#[derive(Serialize)]
struct Problems {
    problems: Vec<Problem>,
}

impl Problems {
    /// A problem that has no place in the source.
    fn plain(error: impl ToString) -> Self {
        let problem = Problem {
            message: error.to_string(),
            file: String::new(),
            line: 0,
            column: 0,
            excerpt: String::new(),
            help: None,
        };
        Self {
            problems: vec![problem],
        }
    }
}

impl IntoResponse for Problems {
    fn into_response(self) -> Response {
        (StatusCode::UNPROCESSABLE_ENTITY, Json(self)).into_response()
    }
}

impl From<WorldError> for Problems {
    fn from(error: WorldError) -> Self {
        Self {
            problems: error.problems().to_vec(),
        }
    }
}

impl From<OverrideError> for Problems {
    fn from(error: OverrideError) -> Self {
        match error {
            OverrideError::Invalid(error) => error.into(),
            other => Self::plain(other),
        }
    }
}

impl From<export::Error> for Problems {
    fn from(error: export::Error) -> Self {
        Self::plain(error)
    }
}

impl From<UnknownOutput> for Problems {
    fn from(error: UnknownOutput) -> Self {
        Self::plain(error)
    }
}
