//! Keeps an unfinished request open for a moment after its call has ended.
//!
//! Dropping it makes h2 send RST_STREAM right behind the trailers. HAProxy then discards the
//! trailers, and its client sees CANCELLED in place of the call's status.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use http_body::{Body, Frame};
use http_body_util::BodyExt;
use hyper::body::Incoming;

const LINGER: Duration = Duration::from_millis(250);

/// A request's body; `None` only while it is dropped.
pub(super) struct Lingering(Option<Incoming>);

impl Lingering {
    pub fn wrap(body: Incoming) -> axum::body::Body {
        axum::body::Body::new(Self(Some(body)))
    }
}

impl Body for Lingering {
    type Data = Bytes;
    type Error = hyper::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        (self.0.as_mut()).map_or(Poll::Ready(None), |body| Pin::new(body).poll_frame(cx))
    }

    fn is_end_stream(&self) -> bool {
        self.0.as_ref().is_none_or(Incoming::is_end_stream)
    }
}

impl Drop for Lingering {
    fn drop(&mut self) {
        if let Some(mut body) = self.0.take().filter(|body| !body.is_end_stream())
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move {
                let discard = async { while let Some(Ok(_)) = body.frame().await {} };
                tokio::time::timeout(LINGER, discard).await
            });
        }
    }
}
