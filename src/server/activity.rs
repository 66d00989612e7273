//! What a connection and its calls are doing, so that idle, stalled and dead ones can be closed.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use tokio_util::sync::CancellationToken;

use super::access::Transport;
use crate::grpc::Method;
use crate::service::Client;

/// What a connection's socket, calls and replies share. The flags are cleared at each look.
#[derive(Default)]
pub(super) struct Connection {
    pub client: Client,
    pub transport: Transport,
    /// Cancelled once it has one of the server's places. Until then, only health is answered.
    pub has_place: CancellationToken,
    /// Each open health or reflection call holds a clone.
    pub standard_calls: Arc<()>,
    /// How many calls have started, and how many have ended.
    pub started: AtomicUsize,
    pub ended: AtomicUsize,
    /// Each admitted call holds a clone until its request has arrived.
    pub receiving: Arc<()>,
    /// Open calls that have shown their credentials.
    pub open: AtomicUsize,
    /// Pieces of reply that wait to be written.
    pub unsent: AtomicUsize,
    /// Whether a call with credentials has ended.
    pub has_called: AtomicBool,
    /// Whether the peer has taken bytes of a reply.
    pub has_taken: AtomicBool,
    /// Whether the peer has sent anything.
    pub has_sent: AtomicBool,
    /// HTTP/1 has no pings, so its peers may be silent.
    pub is_http1: AtomicBool,
}

/// An open call, from its request's headers to its reply's end.
pub(super) struct Call {
    pub connection: Arc<Connection>,
    pub method: &'static Method,
    is_counted: AtomicBool,
}

impl Call {
    pub fn new(connection: &Arc<Connection>, method: &'static Method) -> Arc<Self> {
        connection.started.fetch_add(1, Relaxed);
        let (connection, is_counted) = (Arc::clone(connection), AtomicBool::new(false));
        Arc::new(Self {
            connection,
            method,
            is_counted,
        })
    }

    /// Only a call with credentials does this, so that strangers cannot keep every connection.
    pub fn keep_connection_open(&self) {
        self.is_counted.store(true, Relaxed);
        self.connection.open.fetch_add(1, Relaxed);
    }
}

impl Drop for Call {
    fn drop(&mut self) {
        self.connection.ended.fetch_add(1, Relaxed);
        if *self.is_counted.get_mut() {
            self.connection.open.fetch_sub(1, Relaxed);
            self.connection.has_called.store(true, Relaxed);
        }
    }
}
