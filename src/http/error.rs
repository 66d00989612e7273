//! The service's errors as HTTP replies.

use axum::Json;
use axum::http::StatusCode;
use axum::http::header::{CACHE_CONTROL, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use axum::response::{IntoResponse, Response};
use serde_json::json;

use crate::export;
use crate::service::{Error, ErrorKind};

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let status = match self.kind() {
            ErrorKind::Invalid => StatusCode::BAD_REQUEST,
            ErrorKind::Forbidden => StatusCode::FORBIDDEN,
            ErrorKind::NotFound => StatusCode::NOT_FOUND,
            ErrorKind::Stale => StatusCode::PRECONDITION_FAILED,
            ErrorKind::Unanswerable => StatusCode::UNPROCESSABLE_ENTITY,
            ErrorKind::Overloaded(_) | ErrorKind::NoRoom | ErrorKind::Cancelled => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            ErrorKind::Internal => StatusCode::INTERNAL_SERVER_ERROR,
        };
        let headers = [
            (CACHE_CONTROL, "no-store"),
            (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        ];
        let body = json!({"error": self.to_string(), "field": self.field()});
        let mut response = (status, headers, Json(body)).into_response();
        if let ErrorKind::Overloaded(wait) = self.kind() {
            response
                .headers_mut()
                .insert(RETRY_AFTER, (wait.as_secs() + 1).into());
        }
        response
    }
}

impl From<export::Error> for Error {
    fn from(error: export::Error) -> Self {
        match error {
            export::Error::NotFinite(error) => error.into(),
            export::Error::Tile(error) => error.into(),
            export::Error::OutOfRange(_) => Self::invalid("key", error),
            export::Error::Unbounded(_) => Self::new(ErrorKind::Unanswerable, error),
            export::Error::Invalid(_) | export::Error::UnknownOutput(_) => {
                Self::new(ErrorKind::Invalid, error)
            }
            export::Error::Write { .. } => Self::new(ErrorKind::Internal, error),
        }
    }
}
