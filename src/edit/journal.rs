//! Where the index keeps its older stamps, so that they need not stay in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Mutex;

use crate::sync::lock;

/// The numbers that are gathered before they are written.
const BUFFER: usize = 32 << 10;

/// A list of numbers that only grows. With a folder, all but its end is in a temporary file there.
#[derive(Debug)]
pub(crate) struct Journal {
    state: Mutex<State>,
    /// Held for a whole transaction.
    writer: Mutex<()>,
}

#[derive(Debug)]
struct State {
    folder: Option<PathBuf>,
    file: Option<File>,
    /// How many numbers the file holds.
    written: u64,
    rest: Vec<f64>,
    /// How long `rest` may grow before it is written.
    limit: usize,
}

impl Journal {
    pub fn new(folder: Option<PathBuf>) -> Self {
        Self {
            state: Mutex::new(State {
                folder,
                file: None,
                written: 0,
                rest: Vec::new(),
                limit: BUFFER,
            }),
            writer: Mutex::default(),
        }
    }

    /// Lets `write` append, while nobody else does. If it fails, what it appended is taken back.
    pub fn transaction<E>(&self, write: impl FnOnce() -> Result<(), E>) -> Result<(), E> {
        let _writer = lock(&self.writer);
        let start = lock(&self.state).len();
        write().inspect_err(|_| {
            let state = &mut *lock(&self.state);
            state.written = state.written.min(start);
            state.rest.truncate((start - state.written) as usize);
        })
    }

    /// Appends some lists as one, and returns where it starts.
    pub(super) fn append(&self, parts: [&[f64]; 2]) -> u64 {
        let state = &mut *lock(&self.state);
        let start = state.len();
        parts
            .into_iter()
            .for_each(|part| state.rest.extend_from_slice(part));
        if state.rest.len() >= state.limit {
            // A full disk costs memory, and loses nothing.
            state.limit = state.write_rest().map_or(2 * state.rest.len(), |()| BUFFER);
        }
        start
    }

    /// Fills `out` from a place within one appended list.
    ///
    /// # Panics
    /// If the system cannot read back what it has written.
    pub(super) fn read(&self, start: u64, out: &mut [f64]) {
        let state = &mut *lock(&self.state);
        match (start.checked_sub(state.written), &mut state.file) {
            (None, Some(file)) => (file.seek(SeekFrom::Start(8 * start)))
                .and_then(|_| file.read_exact(bytemuck::cast_slice_mut(out)))
                .expect("the temporary file of edits can be read"),
            (at, _) => out.copy_from_slice(&state.rest[at.unwrap_or(0) as usize..][..out.len()]),
        }
    }
}

impl State {
    fn len(&self) -> u64 {
        self.written + self.rest.len() as u64
    }

    fn write_rest(&mut self) -> io::Result<()> {
        let file = match (&mut self.file, &self.folder) {
            (Some(file), _) => file,
            (file, Some(folder)) => file.insert(tempfile::tempfile_in(folder)?),
            (None, None) => return Err(io::ErrorKind::Unsupported.into()),
        };
        file.seek(SeekFrom::Start(8 * self.written))?;
        file.write_all(bytemuck::cast_slice(&self.rest))?;
        self.written += self.rest.len() as u64;
        self.rest.clear();
        self.rest.shrink_to(2 * BUFFER);
        Ok(())
    }
}
