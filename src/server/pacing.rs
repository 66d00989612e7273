//! How much of a connection's input is read in each turn of its task.
//!
//! hyper starts every call that it can read. So that a flood cannot start tens of thousands at once,
//! a crowded server reads each connection in sips, and does not read one that keeps being refused.
//! TCP and HTTP/2 then keep the rest of the flood in its own client.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Context;

use tokio::time::Sleep;

use super::activity::Connection;

/// Bytes that hold a few small calls.
const SIP: usize = 128;
const MOST: usize = 128 << 10;
/// All that is read of a connection that has no place yet.
const GUEST_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct ReadPacing {
    /// The bytes that this turn began with, and those that are left.
    allowance: usize,
    pub left: usize,
    /// The calls that the connection had started by then.
    started: usize,
    bytes_read: usize,
    pause: Option<Pin<Box<Sleep>>>,
}

impl ReadPacing {
    pub fn begin_turn(&mut self, cx: &mut Context, connection: &Connection, is_crowded: bool) {
        let started = connection.started.load(Relaxed);
        // A turn that read all that it could, and started at most one call, is reading a large request.
        let is_uploading = self.left == 0 && started - self.started <= 1;
        // The requests of admitted calls may lie behind the flood, and must still get through.
        let paused_until = connection
            .client
            .paused_until()
            .filter(|_| Arc::strong_count(&connection.receiving) == 1);
        self.pause = paused_until.map(|until| {
            let running = self
                .pause
                .take()
                .filter(|pause| pause.deadline() == until.into());
            running.unwrap_or_else(|| Box::pin(tokio::time::sleep_until(until.into())))
        });
        let is_paused =
            (self.pause.as_mut()).is_some_and(|pause| pause.as_mut().poll(cx).is_pending());
        self.bytes_read = self.bytes_read.saturating_add(self.allowance - self.left);
        let must_wait = self.bytes_read >= GUEST_BYTES && !connection.has_place.is_cancelled();
        self.allowance = match (is_paused || must_wait, is_crowded, is_uploading) {
            (true, ..) => 0,
            (_, false, _) => MOST,
            (_, true, true) => (4 * self.allowance).clamp(SIP, MOST),
            (_, true, false) => SIP,
        };
        (self.left, self.started) = (self.allowance, started);
    }

    /// Asks for another turn, after the other tasks have had theirs, if there may be more to read.
    pub fn end_turn(&self, cx: &mut Context) {
        if self.left == 0 && self.allowance > 0 {
            cx.waker().wake_by_ref();
        }
    }
}
