//! Reads worlds, tokens and certificates again, on SIGHUP or when they change.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use super::worlds::Worlds;
use crate::server::{AccessError, AccessFiles, Server};
use crate::service::{Service, release_memory};
use crate::stamps::Stamps;
use crate::world::World;

const LOOK_EVERY: Duration = Duration::from_millis(200);

/// Which files to read again, besides those that could not be read.
#[derive(Clone, Copy)]
pub enum Reload {
    All,
    Changed,
    Nothing,
}

impl Reload {
    pub fn covers(self, stamps: &mut Stamps) -> bool {
        match self {
            Self::All => true,
            Self::Changed => stamps.have_changed() || stamps.is_retry_due(),
            Self::Nothing => stamps.is_retry_due(),
        }
    }
}

pub struct Reloader {
    pub service: Service,
    pub server: Server,
    pub worlds: Worlds,
    pub files: AccessFiles,
    pub access_stamps: Stamps,
}

impl Reloader {
    /// Runs on a thread of its own until the sender, which asks for a reload, is dropped.
    pub fn start(mut self, watch: bool) -> io::Result<SyncSender<()>> {
        // An alert sees a counter's first rise only if it was there before, at 0.
        drop(
            self.service
                .metrics()
                .reloads
                .get_or_create(&[("result", "failed")]),
        );
        let (sender, requests) = sync_channel(1);
        let thread = std::thread::Builder::new().name("reload".into());
        // The compiler gets the stack that it has on the main thread.
        thread.stack_size(8 << 20).spawn(move || {
            loop {
                let which = match requests.recv_timeout(LOOK_EVERY) {
                    Ok(()) => Reload::All,
                    Err(RecvTimeoutError::Timeout) if watch => Reload::Changed,
                    Err(RecvTimeoutError::Timeout) => Reload::Nothing,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                self.reload_access(which);
                if catch_unwind(AssertUnwindSafe(|| self.reload_worlds(which))).is_err() {
                    self.count(false);
                }
            }
        })?;
        Ok(sender)
    }

    fn reload_worlds(&mut self, which: Reload) {
        let Some(errors) = self.worlds.reload(which, &self.service) else {
            return;
        };
        let names = |worlds: &[World]| {
            worlds
                .iter()
                .map(World::name)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let old = self.service.worlds();
        self.service.set_worlds(self.worlds.all());
        let new = self.service.worlds();
        if names(&old) != names(&new) {
            tracing::info!(worlds = names(&new), "the worlds have changed");
        }
        (self.service.metrics().broken_worlds).set(self.worlds.broken() as i64);
        release_memory();
        self.count(errors.is_empty());
        for error in errors {
            tracing::error!("cannot reload, so the old world stays:\n{error:#}");
        }
    }

    fn reload_access(&mut self, which: Reload) {
        let paths = self.files.paths();
        if paths.is_empty() || !which.covers(&mut self.access_stamps) {
            return;
        }
        self.access_stamps = Stamps::take(paths);
        let began = Instant::now();
        let errors = self.server.reload_access(&self.files);
        if errors.iter().any(AccessError::is_read_failure) {
            self.access_stamps.retry_later(began);
        }
        self.count(errors.is_empty());
        if errors.is_empty() {
            tracing::info!("reloaded tokens and certificates");
        }
        for error in errors {
            tracing::error!("cannot reload in full: {error}");
        }
    }

    fn count(&self, succeeded: bool) {
        let label = [("result", if succeeded { "ok" } else { "failed" })];
        self.service.metrics().reloads.get_or_create(&label).inc();
    }
}
