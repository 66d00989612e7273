//! The server's log, on standard error.

use std::io::{self, IsTerminal, Write, stderr};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use prometheus_client::metrics::counter::Counter;
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

/// The most lines that wait to be written.
const BACKLOG: usize = 4096;

/// Hands lines to a thread that writes them, so that a full pipe never stops the server. Lines that
/// find the backlog full are dropped.
pub struct Log {
    lines: SyncSender<Entry>,
    /// Counts them, once the server has its metrics.
    pub dropped: OnceLock<Counter>,
}

enum Entry {
    Line(Vec<u8>),
    /// Dropped once every earlier line has been written.
    Mark(#[expect(dead_code, reason = "it is only dropped")] mpsc::Sender<()>),
}

impl Log {
    fn spawn() -> io::Result<Arc<Self>> {
        let (lines, backlog) = mpsc::sync_channel(BACKLOG);
        std::thread::Builder::new()
            .name("log".into())
            .spawn(move || {
                for entry in backlog {
                    if let Entry::Line(line) = entry {
                        // There is nowhere to report a failure.
                        let _ = stderr().write_all(&line);
                    }
                }
            })?;
        Ok(Arc::new(Self {
            lines,
            dropped: OnceLock::new(),
        }))
    }

    /// Waits a little for the lines so far to be written.
    pub fn finish(&self) {
        let (mark, reached) = mpsc::channel();
        drop(self.lines.try_send(Entry::Mark(mark)));
        let _either_way = reached.recv_timeout(Duration::from_millis(250));
    }
}

/// tracing writes each line in one call.
impl Write for &Log {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        if self.lines.try_send(Entry::Line(line.into())).is_err() {
            self.dropped.get().map(Counter::inc);
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

pub fn start(format: Format, filter: &str) -> Result<Arc<Log>> {
    // Any other lone word would be taken as a module's name, and silence everything else.
    let is_meant = |part: &str| {
        part.contains(['=', '['])
            || part.starts_with("terrain")
            || part.parse::<LevelFilter>().is_ok()
    };
    ensure!(
        filter.split(',').all(is_meant),
        "bad --log {filter:?}: the levels are error, warn, info, debug and trace"
    );
    let filter = EnvFilter::try_new(filter).with_context(|| format!("bad --log {filter:?}"))?;
    // h2 traces the bytes of headers, and so of tokens.
    let filter = filter.add_directive("h2=off".parse()?);
    let writer = Log::spawn()?;
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(Arc::clone(&writer))
        .log_internal_errors(false)
        .with_target(false);
    match format {
        Format::Text => log.with_ansi(stderr().is_terminal()).init(),
        Format::Json => log
            .json()
            .flatten_event(true)
            .with_current_span(false)
            .init(),
    }
    std::panic::set_hook(Box::new(|panic| {
        let backtrace = std::backtrace::Backtrace::capture();
        tracing::error!(%backtrace, "{panic}");
    }));
    Ok(writer)
}
