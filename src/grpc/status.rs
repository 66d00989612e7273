//! The one place where errors become gRPC statuses.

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
                let mut status =
                    Self::with_error_details(Code::ResourceExhausted, message, details);
                // gRPC's built-in retries read this, and not the details.
                let millis = wait.as_millis() as u64;
                (status.metadata_mut()).insert("grpc-retry-pushback-ms", millis.into());
                status
            }
            ErrorKind::NotFound => Self::not_found(message),
            ErrorKind::Forbidden => Self::permission_denied(message),
            ErrorKind::Stale => failed_precondition("STALE_FINGERPRINT", message),
            ErrorKind::Unanswerable => failed_precondition("UNANSWERABLE", message),
            ErrorKind::Cancelled => Self::cancelled(message),
            ErrorKind::Internal => Self::internal(message),
        }
    }
}

fn failed_precondition(reason: &str, message: String) -> Status {
    let details = ErrorDetails::with_error_info(reason, "terrain.v1", []);
    Status::with_error_details(Code::FailedPrecondition, message, details)
}

pub(super) fn draining() -> Status {
    Status::unavailable("the server is shutting down; reconnect")
}

/// Not UNAVAILABLE: a client that reconnected as usual would keep tiles of the old world.
pub(super) fn reloaded() -> Status {
    Status::aborted("the world has changed; drop its tiles, and call again without `have`")
}

/// A code as the gRPC documents spell it.
pub(super) fn name(code: Code) -> &'static str {
    match code {
        Code::Ok => "OK",
        Code::Cancelled => "CANCELLED",
        Code::Unknown => "UNKNOWN",
        Code::InvalidArgument => "INVALID_ARGUMENT",
        Code::DeadlineExceeded => "DEADLINE_EXCEEDED",
        Code::NotFound => "NOT_FOUND",
        Code::AlreadyExists => "ALREADY_EXISTS",
        Code::PermissionDenied => "PERMISSION_DENIED",
        Code::ResourceExhausted => "RESOURCE_EXHAUSTED",
        Code::FailedPrecondition => "FAILED_PRECONDITION",
        Code::Aborted => "ABORTED",
        Code::OutOfRange => "OUT_OF_RANGE",
        Code::Unimplemented => "UNIMPLEMENTED",
        Code::Internal => "INTERNAL",
        Code::Unavailable => "UNAVAILABLE",
        Code::DataLoss => "DATA_LOSS",
        Code::Unauthenticated => "UNAUTHENTICATED",
    }
}
