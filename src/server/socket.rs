//! A connection's socket, which gathers its writes into few system calls and paces its reads.
//!
//! h2 flushes after every frame, and most clients take frames of 16 KiB, so a tile would cost 17
//! writes. Here its flushes are ignored, and the connection's task writes when h2 has no more to say.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::Connection;
use super::pacing::ReadPacing;
use crate::service::Reservation;
use crate::sync::lock;

/// The most that is gathered: a default tile as f32, and its frames' headers.
const CAPACITY: usize = 288 << 10;
/// The buffer that small replies are gathered in.
const SMALL: usize = 4 << 10;

/// A TCP stream, with or without TLS.
pub(super) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

/// One clone is hyper's. The connection's task must call [`Self::begin_turn`] on another before it
/// polls hyper, and [`Self::end_turn`] afterwards.
#[derive(Clone)]
pub(super) struct Socket(Arc<Mutex<Pipe>>);

struct Pipe {
    stream: Box<dyn Stream>,
    connection: Arc<Connection>,
    reads: ReadPacing,
    buffer: Vec<u8>,
    /// How much of the buffer has been written.
    written: usize,
    /// Whether the socket has taken bytes since it was last flushed.
    dirty: bool,
    /// Whether other calls have had their chance to add to the buffer.
    lingered: bool,
    /// Whether the stream is full. The buffer then counts against the memory budget.
    is_blocked: bool,
    memory: Reservation,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>, connection: Arc<Connection>, memory: Reservation) -> Self {
        Self(Arc::new(Mutex::new(Pipe {
            stream,
            connection,
            reads: ReadPacing::default(),
            buffer: Vec::new(),
            written: 0,
            dirty: false,
            lingered: false,
            is_blocked: false,
            memory,
        })))
    }

    pub fn is_blocked(&self) -> bool {
        lock(&self.0).is_blocked
    }

    pub fn begin_turn(&self, cx: &mut Context, is_crowded: bool) {
        let pipe = &mut *lock(&self.0);
        pipe.reads.begin_turn(cx, &pipe.connection, is_crowded);
    }

    /// Writes what has been gathered. If that is little and more calls are open, the tasks that are
    /// ready to run get one turn first, so that their replies share the write.
    pub fn end_turn(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut pipe = lock(&self.0);
        pipe.reads.end_turn(cx);
        let has_calls = pipe.connection.started.load(Relaxed) > pipe.connection.ended.load(Relaxed);
        let little = (1..CAPACITY / 2).contains(&pipe.buffer.len());
        if little && !pipe.lingered && has_calls {
            pipe.lingered = true;
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        pipe.poll_empty(cx)
    }
}

impl Pipe {
    fn poll_empty(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        let result = self.poll_write_out(cx);
        if result.is_pending() && !self.is_blocked {
            self.buffer = self.buffer.split_off(std::mem::take(&mut self.written));
        }
        self.is_blocked = result.is_pending();
        (self.memory).resize(if self.is_blocked {
            self.buffer.len()
        } else {
            0
        });
        result
    }

    fn poll_write_out(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.written < self.buffer.len() {
            let rest = &self.buffer[self.written..];
            match ready!(Pin::new(&mut self.stream).poll_write(cx, rest))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
            self.dirty = true;
            // A full stream has room again only because the peer has taken bytes.
            self.connection.has_taken.fetch_or(self.is_blocked, Relaxed);
        }
        (self.buffer, self.written, self.lingered) = (Vec::new(), 0, false);
        if self.dirty {
            ready!(Pin::new(&mut self.stream).poll_flush(cx))?;
            self.dirty = false;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Socket {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        let pipe = &mut *lock(&self.0);
        if pipe.reads.left == 0 {
            return Poll::Pending;
        }
        let (stream, before) = (Pin::new(&mut pipe.stream), buf.filled().len());
        if buf.remaining() <= pipe.reads.left {
            ready!(stream.poll_read(cx, buf))?;
        } else {
            let mut part = ReadBuf::new(buf.initialize_unfilled_to(pipe.reads.left));
            ready!(stream.poll_read(cx, &mut part))?;
            let count = part.filled().len();
            buf.advance(count);
        }
        pipe.reads.count(&buf.filled()[before..]);
        pipe.connection.has_sent.store(true, Relaxed);
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Socket {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = lock(&self.0);
        if pipe.buffer.len() == CAPACITY || pipe.is_blocked {
            ready!(pipe.poll_empty(cx))?;
        }
        let buffer = &mut pipe.buffer;
        let before = buffer.len();
        let wanted = before + slices.iter().map(|slice| slice.len()).sum::<usize>();
        buffer.reserve_exact(if wanted > SMALL { CAPACITY } else { SMALL } - before);
        for slice in slices {
            buffer.extend_from_slice(&slice[..slice.len().min(CAPACITY - buffer.len())]);
        }
        Poll::Ready(Ok(buffer.len() - before))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut pipe = lock(&self.0);
        ready!(pipe.poll_empty(cx))?;
        Pin::new(&mut pipe.stream).poll_shutdown(cx)
    }
}
