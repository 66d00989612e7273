//! Gathers a connection's writes into few system calls.
//!
//! h2 flushes after every frame, and most clients take frames of 16 KiB, so a tile would cost 17
//! writes. Here its flushes are ignored, and the connection's task writes when h2 has no more to say.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::activity::{Activity, Unsent};
use crate::sync::lock;

/// The most that is gathered: a default tile as f32, and its frames' headers.
const CAPACITY: usize = 288 << 10;
/// The buffer that a connection keeps between writes.
const KEPT: usize = 4 << 10;

/// A socket, with or without TLS.
pub(super) trait Socket: AsyncRead + AsyncWrite + Send + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Unpin> Socket for T {}

/// One clone is hyper's socket. The connection's task must call [`Self::poll_uncork`] on another
/// each time that it has polled hyper.
#[derive(Clone)]
pub(super) struct Cork(Arc<Mutex<Pipe>>);

struct Pipe {
    socket: Box<dyn Socket>,
    activity: Arc<Activity>,
    buffer: Vec<u8>,
    /// How much of the buffer has been written.
    written: usize,
    /// Whether the socket has taken bytes since it was last flushed.
    dirty: bool,
    /// Whether other calls have had their chance to add to the buffer.
    lingered: bool,
    /// Set while the socket is full.
    blocked: Option<Unsent>,
}

impl Cork {
    pub fn new(socket: Box<dyn Socket>, activity: Arc<Activity>) -> Self {
        Self(Arc::new(Mutex::new(Pipe {
            socket,
            activity,
            buffer: Vec::new(),
            written: 0,
            dirty: false,
            lingered: false,
            blocked: None,
        })))
    }

    /// Writes what has been gathered. If that is little and more calls are open, the tasks that are
    /// ready to run get one turn first, so that their replies share the write.
    pub fn poll_uncork(&self, cx: &mut Context) -> Poll<io::Result<()>> {
        let mut pipe = lock(&self.0);
        let little = (1..CAPACITY / 2).contains(&pipe.buffer.len());
        if little && !pipe.lingered && pipe.activity.has_calls() {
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
        if result.is_ready() {
            self.blocked = None;
        } else if self.blocked.is_none() {
            self.blocked = Some(self.activity.unsent(self.buffer.capacity()));
        }
        result
    }

    fn poll_write_out(&mut self, cx: &mut Context) -> Poll<io::Result<()>> {
        while self.written < self.buffer.len() {
            let rest = &self.buffer[self.written..];
            match ready!(Pin::new(&mut self.socket).poll_write(cx, rest))? {
                0 => return Poll::Ready(Err(io::ErrorKind::WriteZero.into())),
                count => self.written += count,
            }
            self.dirty = true;
        }
        if self.buffer.capacity() > KEPT {
            self.buffer = Vec::new();
        }
        self.buffer.clear();
        (self.written, self.lingered) = (0, false);
        if self.dirty {
            ready!(Pin::new(&mut self.socket).poll_flush(cx))?;
            self.dirty = false;
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncRead for Cork {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context,
        buf: &mut ReadBuf,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut lock(&self.0).socket).poll_read(cx, buf)
    }
}

impl AsyncWrite for Cork {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, buf: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(cx, &[IoSlice::new(buf)])
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context,
        slices: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        let mut pipe = lock(&self.0);
        if pipe.buffer.len() == CAPACITY || pipe.blocked.is_some() {
            ready!(pipe.poll_empty(cx))?;
        }
        let buffer = &mut pipe.buffer;
        let before = buffer.len();
        let wanted = before + slices.iter().map(|slice| slice.len()).sum::<usize>();
        buffer.reserve_exact(if wanted > KEPT { CAPACITY } else { KEPT } - before);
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
        Pin::new(&mut pipe.socket).poll_shutdown(cx)
    }
}
