//! Counts a response's bytes against the memory budget until they have been written.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use http::Response;
use http_body::{Body, Frame, SizeHint};
use tokio::sync::oneshot;

use super::activity::{Busy, Unsent};
use crate::grpc::Paced;

/// A stream waits for a piece of this size to be written before it makes the next.
const WORTH_WAITING: usize = 16 << 10;

pub(super) struct Outgoing {
    body: tonic::body::Body,
    call: Busy,
    paced: bool,
    /// Ends when the last piece has been written. Without it hyper keeps two tiles for each stream
    /// that nobody reads.
    written: Option<oneshot::Receiver<()>>,
}

/// A piece of a response, which hyper drops once it is written.
pub(super) struct Piece {
    bytes: Bytes,
    _unsent: Unsent,
    _written: Option<oneshot::Sender<()>>,
}

impl Outgoing {
    pub fn wrap(response: Response<tonic::body::Body>, call: Busy) -> Response<Self> {
        let paced = response.extensions().get::<Paced>().is_some();
        response.map(|body| Self {
            body,
            call,
            paced,
            written: None,
        })
    }

    fn piece(&mut self, bytes: Bytes) -> Piece {
        let signal = (self.paced && bytes.len() >= WORTH_WAITING).then(oneshot::channel);
        let (sender, receiver) = signal.unzip();
        self.written = receiver;
        Piece {
            _unsent: self.call.activity().unsent(bytes.len()),
            bytes,
            _written: sender,
        }
    }
}

impl Body for Outgoing {
    type Data = Piece;
    type Error = tonic::Status;

    fn poll_frame(
        self: Pin<&mut Self>,
        cx: &mut Context,
    ) -> Poll<Option<Result<Frame<Piece>, Self::Error>>> {
        let this = self.get_mut();
        if let Some(written) = &mut this.written {
            let _dropped = ready!(Pin::new(written).poll(cx));
            this.written = None;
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
        self.bytes.advance(count);
    }
}
