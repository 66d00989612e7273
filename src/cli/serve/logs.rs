//! The server's log, on standard error.

use std::io::{IsTerminal, stderr};

use anyhow::{Context, Result, ensure};
use tracing_subscriber::EnvFilter;
use tracing_subscriber::filter::LevelFilter;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

pub fn start(format: Format, filter: &str) -> Result<()> {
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
    let log = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(stderr)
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
    Ok(())
}
