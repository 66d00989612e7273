//! Clearing away unfinished files when a command is stopped.

use std::path::PathBuf;
use std::{fs, io, process, thread};

use crate::export::Destination;

/// On Ctrl-C, or when asked to terminate, deletes the files' partial bytes and exits.
pub fn discard_on_signal<'a>(files: impl IntoIterator<Item = &'a Destination>) -> io::Result<()> {
    let partial = files.into_iter().filter_map(Destination::partial_path);
    let partial: Vec<PathBuf> = partial.map(Into::into).collect();
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_io()
        .build()?;
    let stopped = runtime.block_on(async { listen() })?;
    thread::Builder::new().spawn(move || {
        let status = runtime.block_on(stopped);
        for path in partial {
            // It is already gone if the command finished meanwhile.
            let _ = fs::remove_file(path);
        }
        process::exit(status);
    })?;
    Ok(())
}

/// Resolves to the exit status that shells give the signal.
#[cfg(unix)]
fn listen() -> io::Result<impl Future<Output = i32>> {
    use tokio::signal::unix::{SignalKind, signal};
    // Unhandled, SIGXFSZ kills a process whose file passes `ulimit -f`. Handled, the write just fails.
    // tokio never removes a handler.
    const SIGXFSZ: i32 = 25;
    drop(signal(SignalKind::from_raw(SIGXFSZ))?);
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => 130,
            _ = terminate.recv() => 143,
        }
    })
}

#[cfg(windows)]
fn listen() -> io::Result<impl Future<Output = i32>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { interrupt.recv().await.map_or(1, |()| 130) })
}
