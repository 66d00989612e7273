//! A grid too large for memory, as bands of rows that are made on every thread and written in order.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Condvar, Mutex};
use std::thread;

use serde::Serialize;

use super::Error;
use crate::edit::Reader;
use crate::grid::Grid;

/// The samples held by all threads together. Each is four bytes, and as many again once encoded.
const SAMPLES_IN_FLIGHT: usize = 12 << 20;
/// The samples that a band aims for, so that it stays in the processor's cache.
const BAND_SAMPLES: usize = 1 << 21;
/// Fewer rows than this repeat too much of the work that is done once a column.
const LEAST_ROWS: usize = 32;
/// More rows than this gain nothing, and leave threads idle.
const MOST_ROWS: usize = 256;

/// Which edge a file starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum RowOrder {
    /// Row 0 has the lowest y, as in tiles.
    SouthFirst,
    /// Row 0 has the highest y, as in images.
    NorthFirst,
}

impl RowOrder {
    /// The rows of `values`, which start from the south, in this order.
    pub fn rows<T>(self, values: &[T], width: usize) -> impl Iterator<Item = &[T]> {
        let count = values.len() / width;
        (0..count).map(move |n| &values[self.index(n, count) * width..][..width])
    }

    fn index(self, n: usize, count: usize) -> usize {
        match self {
            Self::SouthFirst => n,
            Self::NorthFirst => count - 1 - n,
        }
    }
}

/// One output over a grid.
#[derive(Clone, Copy)]
pub struct Bands<'a> {
    pub reader: &'a Reader<'a>,
    pub grid: Grid,
    pub order: RowOrder,
}

/// What the threads share: whose turn it is to write, and with what.
struct Turn<F> {
    band: usize,
    write: F,
    failure: Option<Error>,
}

impl Bands<'_> {
    /// Calls `encode` on each band's values, several at once, then `write` on each in order.
    ///
    /// Within a band, the values start from the south whatever the order.
    pub fn run<T>(
        &self,
        encode: impl Fn(&mut [f32]) -> T + Sync,
        write: impl FnMut(&[f32], T) -> Result<(), Error> + Send,
    ) -> Result<(), Error> {
        let (threads, rows) = plan(&self.grid, rayon::current_num_threads());
        let count = self.grid.height.div_ceil(rows);
        let next = AtomicUsize::new(0);
        let turn = Mutex::new(Turn {
            band: 0,
            write,
            failure: None,
        });
        let passed = Condvar::new();
        let work = || {
            let mut buffer = vec![0.0; rows * self.grid.width];
            while let band = next.fetch_add(1, Ordering::Relaxed)
                && band < count
            {
                let first = self.order.index(band, count) * rows;
                let grid = self.grid.rows(first..(first + rows).min(self.grid.height));
                let values = &mut buffer[..grid.samples()];
                let encoded = self
                    .reader
                    .grid(&grid, &mut [values])
                    .map(|()| encode(values));

                let waiting = |turn: &mut Turn<_>| turn.band != band && turn.failure.is_none();
                let locked = turn
                    .lock()
                    .and_then(|turn| passed.wait_while(turn, waiting));
                let mut turn = locked.expect("no writer has panicked");
                if turn.failure.is_some() {
                    return;
                }
                let written = encoded.map(|encoded| (turn.write)(values, encoded));
                turn.failure = written.unwrap_or_else(|error| Err(error.into())).err();
                turn.band += 1;
                passed.notify_all();
            }
        };
        // These threads wait for each other, which the workers of a shared pool must never do.
        thread::scope(|scope| {
            for _ in 1..threads.min(count) {
                scope.spawn(work);
            }
            work();
        });
        let turn = turn.into_inner().expect("no writer has panicked");
        turn.failure.map_or(Ok(()), Err)
    }
}

/// How many threads to use, and how many rows to give each at a time.
fn plan(grid: &Grid, threads: usize) -> (usize, usize) {
    let share = (SAMPLES_IN_FLIGHT / threads).min(BAND_SAMPLES);
    let rows = (share / grid.width)
        .clamp(LEAST_ROWS, MOST_ROWS)
        .min(grid.height);
    let threads = threads.min(SAMPLES_IN_FLIGHT / (rows * grid.width));
    (threads.max(1), rows)
}
