//! The one place where errors become gRPC statuses.

use bytes::Bytes;
use http::HeaderMap;
use http_body::Frame;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

use crate::service::{Error, ErrorKind};

impl From<Error> for Status {
    fn from(error: Error) -> Self {
        let message = error.to_string();
        match error.kind() {
            ErrorKind::Invalid => {
                let field = error.field().unwrap_or_default();
                let details = ErrorDetails::with_bad_request_violation(field, &message);
                Self::with_error_details(Code::InvalidArgument, message, details)
            }
            ErrorKind::Overloaded(wait) => {
                let details = ErrorDetails::with_retry_info(Some(wait));
                exhausted(message, details, wait.as_millis() as i64)
            }
            // A negative wait tells gRPC not to retry.
            ErrorKind::NoRoom => exhausted(message, error_info("NO_ROOM"), -1),
            ErrorKind::NotFound => Self::not_found(message),
            ErrorKind::Forbidden => Self::permission_denied(message),
            ErrorKind::Stale => failed_precondition("STALE_FINGERPRINT", message),
            ErrorKind::Unanswerable => failed_precondition("UNANSWERABLE", message),
            ErrorKind::Cancelled => Self::cancelled(message),
            ErrorKind::Internal => Self::internal(message),
        }
    }
}

fn exhausted(message: String, details: ErrorDetails, wait_millis: i64) -> Status {
    let mut status = Status::with_error_details(Code::ResourceExhausted, message, details);
    // gRPC's built-in retries read this, and not the details.
    (status.metadata_mut()).insert("grpc-retry-pushback-ms", wait_millis.into());
    status
}

fn failed_precondition(reason: &str, message: String) -> Status {
    Status::with_error_details(Code::FailedPrecondition, message, error_info(reason))
}

fn error_info(reason: &str) -> ErrorDetails {
    ErrorDetails::with_error_info(reason, "terrain.v1", [])
}

/// The frame that ends a stream with this status.
pub(crate) fn trailers(status: &Status) -> Frame<Bytes> {
    let mut trailers = HeaderMap::new();
    // A status's text is escaped, so it always makes a valid header.
    let _ = status.add_header(&mut trailers);
    Frame::trailers(trailers)
}

pub(crate) fn draining() -> Status {
    Status::unavailable("the server is shutting down; reconnect")
}

/// Not UNAVAILABLE: a client that reconnected as usual would keep tiles of the old world.
pub(super) fn reloaded() -> Status {
    Status::aborted("the world has changed; drop its tiles, and call again without `have`")
}

/// The code in some headers or trailers, if they have one, as the gRPC documents spell it.
pub(crate) fn name(headers: &HeaderMap) -> Option<&'static str> {
    #[rustfmt::skip]
    const NAMES: [&str; 17] = [
        "OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
        "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED",
        "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
    ];
    Some(NAMES[Code::from_bytes(headers.get(Status::GRPC_STATUS)?.as_bytes()) as usize])
}
