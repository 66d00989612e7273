//! A call's response: its messages, then its status.

use std::convert::Infallible;
use std::panic::AssertUnwindSafe;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, StreamExt};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Response};
use http_body::Frame;
use tokio_util::sync::CancellationToken;
use tonic::Status;

use super::call::{Call, within};
use super::rope::Rope;
use super::status;

/// Framed messages. The first error is the call's status.
pub(super) type Messages = BoxStream<'static, Result<Rope, Status>>;

pub(super) enum Answer {
    One(Rope),
    Many(Messages),
}

/// Marks a response whose next part should not be made until the last has been written.
#[derive(Clone, Copy)]
pub(crate) struct Paced;

/// The body of a gRPC response.
#[derive(Default)]
pub(crate) struct Reply {
    /// `None` once the status has been sent.
    call: Option<Call>,
    current: Rope,
    rest: Option<Messages>,
}

pub(super) fn respond(
    mut call: Call,
    answer: Result<Answer, Status>,
    draining: &CancellationToken,
) -> Response<Reply> {
    let (current, rest) = match answer {
        Ok(Answer::One(message)) => (message, None),
        Ok(Answer::Many(messages)) => {
            let messages = supervise(&call, messages, draining.clone());
            (Rope::default(), Some(messages))
        }
        Err(status) => {
            call.finish(&status);
            return status.into_http();
        }
    };
    call.hold(current.len());
    let paced = rest.is_some();
    let mut response = Response::new(Reply {
        call: Some(call),
        current,
        rest,
    });
    let grpc = HeaderValue::from_static("application/grpc");
    response.headers_mut().insert(CONTENT_TYPE, grpc);
    if paced {
        response.extensions_mut().insert(Paced);
    }
    response
}

/// Ends a stream, between two messages, at its deadline, at shutdown or on a panic.
fn supervise(call: &Call, messages: Messages, draining: CancellationToken) -> Messages {
    let deadline = call.deadline();
    let state = (messages, draining, call.service().clone());
    let step = move |(mut messages, draining, service): (Messages, CancellationToken, _)| async move {
        let next = AssertUnwindSafe(messages.next()).catch_unwind();
        let item = tokio::select! {
            biased;
            () = draining.cancelled() => Err(status::draining()),
            next = within(deadline, next) => match next {
                Ok(Ok(item)) => item?,
                Ok(Err(_)) => Err(crate::service::Service::metrics(&service).panicked().into()),
                Err(expired) => Err(expired),
            },
        };
        Some((item, (messages, draining, service)))
    };
    stream::unfold(state, step).boxed()
}

impl http_body::Body for Reply {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        let this = self.get_mut();
        let Some(call) = &mut this.call else {
            return Poll::Ready(None);
        };
        let status = loop {
            if let Some(piece) = this.current.pop() {
                call.hold(this.current.len());
                return Poll::Ready(Some(Ok(Frame::data(piece))));
            }
            let next = match &mut this.rest {
                Some(rest) => ready!(call.span().in_scope(|| rest.poll_next_unpin(cx))),
                None => None,
            };
            match next {
                Some(Ok(message)) => this.current = message,
                Some(Err(status)) => break status,
                None => break Status::ok(""),
            }
        };
        this.rest = None;
        if let Some(call) = this.call.take() {
            call.finish(&status);
        }
        let mut trailers = HeaderMap::new();
        // A status's text is escaped, so it always makes a valid header.
        let _ = status.add_header(&mut trailers);
        Poll::Ready(Some(Ok(Frame::trailers(trailers))))
    }

    fn is_end_stream(&self) -> bool {
        self.call.is_none()
    }
}
