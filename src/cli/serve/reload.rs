//! Reads worlds, tokens and certificates again, on SIGHUP or when they change.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, SyncSender, sync_channel};
use std::time::Duration;

use super::worlds::Worlds;
use crate::server::{AccessFiles, Server};
use crate::service::{Service, release_memory};
use crate::stamps::Stamps;
use crate::world::World;

const LOOK_EVERY: Duration = Duration::from_millis(200);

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
                let forced = match requests.recv_timeout(LOOK_EVERY) {
                    Ok(()) => true,
                    Err(RecvTimeoutError::Timeout) if watch => false,
                    Err(RecvTimeoutError::Timeout) => continue,
                    Err(RecvTimeoutError::Disconnected) => return,
                };
                self.reload_access(forced);
                if catch_unwind(AssertUnwindSafe(|| self.reload_worlds(forced))).is_err() {
                    self.count(false);
                }
            }
        })?;
        Ok(sender)
    }

    fn reload_worlds(&mut self, forced: bool) {
        let Some(errors) = self.service.compiling(|| self.worlds.reload(forced)) else {
            return;
        };
        let names = |worlds: &[World]| {
            worlds
                .iter()
                .map(World::name)
                .collect::<Vec<_>>()
                .join(", ")
        };
        let (old, new) = (self.service.worlds(), self.worlds.all());
        if names(&old) != names(&new) {
            tracing::info!(
                worlds = names(&new),
                "the worlds have changed; the first is the default"
            );
        }
        self.service.set_worlds(new);
        (self.service.metrics().broken_worlds).set(self.worlds.broken() as i64);
        release_memory();
        self.count(errors.is_empty());
        for error in errors {
            tracing::error!("cannot reload, so the old world stays:\n{error:#}");
        }
    }

    fn reload_access(&mut self, forced: bool) {
        let paths = self.files.paths();
        if paths.is_empty() || !(forced || self.access_stamps.have_changed()) {
            return;
        }
        self.access_stamps = Stamps::take(paths);
        let errors = self.server.reload_access(&self.files);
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
