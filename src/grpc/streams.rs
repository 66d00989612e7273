//! Replies that are streams of tiles.
//!
//! tonic encodes a stream into one buffer, which keeps the size of its largest message until the
//! stream ends: a gigabyte for 4,096 idle followers. So a tile stream also offers itself as a body
//! that encodes each message afresh, which a server can send in place of tonic's.

use std::convert::Infallible;
use std::sync::{Arc, Mutex};

use axum::body::Body;
use bytes::{BufMut, Bytes};
use futures_util::stream::{self, BoxStream, Stream, StreamExt};
use http_body::Frame;
use http_body_util::StreamBody;
use prost::Message;
use tonic::{Response, Status};
use tracing::{Instrument, Span};

use super::status;
use crate::service::Reservation;
use crate::sync::lock;

pub(super) type Replies<M> = BoxStream<'static, Result<M, Status>>;

#[derive(Clone)]
struct FreshBody(Arc<dyn Fn() -> Option<Body> + Send + Sync>);

/// Replies with messages, each with the room that it takes. The room is kept until the next message
/// is asked for, which the server does once this one has been written.
pub(super) fn respond<M: Message + 'static>(
    messages: impl Stream<Item = Result<(M, Option<Reservation>), Status>> + Send + 'static,
) -> Response<Replies<M>> {
    let span = Span::current();
    let messages = stream::unfold((messages.boxed(), None), move |(mut messages, sent)| {
        drop::<Option<Reservation>>(sent);
        let next = async move {
            Some(match messages.next().await? {
                Ok((message, room)) => (Ok(message), (messages, room)),
                Err(status) => (Err(status), (messages, None)),
            })
        };
        next.instrument(span.clone())
    });
    // Whichever body is sent takes the messages.
    let messages = Arc::new(Mutex::new(Some(messages.boxed())));
    let take = move || lock(&messages).take();
    let for_tonic = stream::iter([take.clone()].into_iter().filter_map(|take| take()));
    let mut response = Response::new(for_tonic.flatten().boxed());
    (response.extensions_mut()).insert(FreshBody(Arc::new(move || take().map(encode))));
    response
}

/// Replaces the body of a tile stream's response. Any other response is left as it is.
pub(crate) fn encode_each_message_afresh(
    mut response: http::Response<Body>,
) -> http::Response<Body> {
    match response
        .extensions_mut()
        .remove()
        .and_then(|FreshBody(take)| take())
    {
        Some(body) => response.map(|_| body),
        None => response,
    }
}

fn encode<M: Message + 'static>(messages: Replies<M>) -> Body {
    let frames = stream::unfold(Some(messages), async |messages| {
        let mut messages = messages?;
        Some(
            match messages.next().await.unwrap_or_else(|| Err(Status::ok(""))) {
                Ok(message) => (Frame::data(framed(&message)), Some(messages)),
                Err(end) => (status::trailers(&end), None),
            },
        )
    });
    Body::new(StreamBody::new(frames.map(Ok::<_, Infallible>)))
}

/// A message after gRPC's prefix: a byte that says it is not compressed, and its length.
fn framed(message: &impl Message) -> Bytes {
    let length = message.encoded_len();
    let mut bytes = Vec::with_capacity(5 + length);
    bytes.put_u8(0);
    bytes.put_u32(length as u32);
    message.encode(&mut bytes).expect("a Vec grows");
    bytes.into()
}
