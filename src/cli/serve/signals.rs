//! The signals that stop and reload the server.

use std::io;
use std::sync::mpsc::SyncSender;

#[cfg(unix)]
use tokio::signal::unix::{Signal, SignalKind, signal};

#[cfg(unix)]
pub struct Signals {
    terminate: Signal,
    interrupt: Signal,
    hangup: Signal,
    reload: SyncSender<()>,
}

#[cfg(unix)]
impl Signals {
    pub fn listen(reload: SyncSender<()>) -> io::Result<Self> {
        Ok(Self {
            terminate: signal(SignalKind::terminate())?,
            interrupt: signal(SignalKind::interrupt())?,
            hangup: signal(SignalKind::hangup())?,
            reload,
        })
    }

    /// Waits for SIGTERM or SIGINT. Meanwhile, each SIGHUP asks for a reload.
    pub async fn stop(&mut self) {
        loop {
            tokio::select! {
                _ = self.terminate.recv() => return,
                _ = self.interrupt.recv() => return,
                // If the channel is full, a reload is already due.
                _ = self.hangup.recv() => self.reload.try_send(()).unwrap_or_default(),
            }
        }
    }
}

#[cfg(not(unix))]
pub struct Signals {
    _reload: SyncSender<()>,
}

#[cfg(not(unix))]
impl Signals {
    pub fn listen(reload: SyncSender<()>) -> io::Result<Self> {
        Ok(Self { _reload: reload })
    }

    /// Waits for Ctrl-C.
    pub async fn stop(&mut self) {
        if tokio::signal::ctrl_c().await.is_err() {
            std::future::pending().await
        }
    }
}
