//! A response's body, which keeps the response's extensions until it has been written. They hold
//! the memory that was reserved for it.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::{Extensions, Response};
use http_body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;

use super::activity::Call;

/// A stream waits for its pieces to be written each time that they come to this much.
const WORTH_WAITING: usize = 16 << 10;
/// Roughly what HTTP/2 holds for a piece besides its bytes.
const PIECE_OVERHEAD: usize = 256;

pub(super) struct Outgoing {
    body: axum::body::Body,
    held: Arc<(Arc<Call>, Extensions)>,
    /// Bytes since the last wait.
    unawaited: usize,
    /// Ends when the last piece has been written. Without it hyper keeps two tiles for each stream
    /// that nobody reads.
    written: Option<oneshot::Receiver<()>>,
}

/// A piece of a response, which hyper drops once it is written.
pub(super) struct Piece {
    bytes: Bytes,
    held: Arc<(Arc<Call>, Extensions)>,
    _written: Option<oneshot::Sender<()>>,
}

impl Outgoing {
    pub fn wrap(mut response: axum::response::Response, call: Arc<Call>) -> Response<Self> {
        let held = Arc::new((call, std::mem::take(response.extensions_mut())));
        response.map(|body| Self {
            body,
            held,
            unawaited: 0,
            written: None,
        })
    }

    fn piece(&mut self, bytes: Bytes) -> Piece {
        let call = &self.held.0;
        call.connection.unsent.fetch_add(1, Relaxed);
        self.unawaited += bytes.len() + PIECE_OVERHEAD;
        let waits = call.method.streams_replies && self.unawaited >= WORTH_WAITING;
        let (sender, receiver) = waits.then(oneshot::channel).unzip();
        self.written = receiver;
        Piece {
            bytes,
            held: Arc::clone(&self.held),
            _written: sender,
        }
    }
}

impl Body for Outgoing {
    type Data = Piece;
    type Error = axum::Error;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Piece>, Self::Error>>> {
        let this = self.get_mut();
        if let Some(written) = &mut this.written {
            let _dropped = ready!(Pin::new(written).poll(cx));
            (this.written, this.unawaited) = (None, 0);
        }
        let frame = Pin::new(&mut this.body).poll_frame(cx);
        frame.map_ok(|frame| frame.map_data(|bytes| this.piece(bytes)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}

impl Buf for Piece {
    fn remaining(&self) -> usize {
        self.bytes.len()
    }

    fn chunk(&self) -> &[u8] {
        &self.bytes
    }

    fn advance(&mut self, count: usize) {
        self.held
            .0
            .connection
            .has_taken
            .fetch_or(count > 0, Relaxed);
        self.bytes.advance(count);
    }
}

impl Drop for Piece {
    fn drop(&mut self) {
        self.held.0.connection.unsent.fetch_sub(1, Relaxed);
    }
}
