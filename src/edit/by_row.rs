//! Things in a LOD 0 tile, sorted so that a stamp looks only at those in its own rows.

use super::SampleRect;

pub(super) struct ByRow<T> {
    first_row: i64,
    /// Where each row starts in `items`, and then where the last ends.
    starts: Vec<usize>,
    items: Vec<T>,
}

impl<T: Copy + Default> ByRow<T> {
    /// A counting sort of one or more items, each with its row.
    pub fn new(items: impl Iterator<Item = (i64, T)> + Clone) -> Self {
        let rows = items.clone().map(|(row, _)| row);
        let (first_row, last_row) = rows.fold((i64::MAX, i64::MIN), |(first, last), row| {
            (first.min(row), last.max(row))
        });
        let mut starts = vec![0; first_row.abs_diff(last_row) as usize + 2];
        let items = items.map(|(row, item)| ((row - first_row) as usize, item));
        items.clone().for_each(|(row, _)| starts[row] += 1);
        for row in 1..starts.len() {
            starts[row] += starts[row - 1];
        }
        let mut sorted = vec![T::default(); starts[starts.len() - 1]];
        for (row, item) in items {
            starts[row] -= 1;
            sorted[starts[row]] = item;
        }
        Self {
            first_row,
            starts,
            items: sorted,
        }
    }

    #[inline]
    pub fn in_rows_of(&self, samples: SampleRect) -> &[T] {
        let start = |row: i64| {
            self.starts[(row - self.first_row).clamp(0, self.starts.len() as i64 - 1) as usize]
        };
        &self.items[start(samples.low[1])..start(samples.high[1] + 1)]
    }
}
