//! A bar with an estimate on a terminal, and a line now and then in a log.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use indicatif::{HumanBytes, HumanDuration, ProgressBar, ProgressStyle};

use super::Shard;
use crate::cli::note;

const LOG_EVERY: Duration = Duration::from_secs(5);

pub struct Progress {
    /// Counts only the files that have to be made, so that those kept do not spoil the estimate.
    bar: ProgressBar,
    label: String,
    kept: AtomicU64,
    bytes: AtomicU64,
    lines: AtomicU64,
}

impl Progress {
    pub fn new(files: u64, shard: Shard) -> Self {
        let template = "{prefix}{wide_bar} {human_pos}/{human_len} files, {eta} left";
        let style = ProgressStyle::with_template(template).expect("the template is valid");
        let label = if shard == Shard::WHOLE {
            String::new()
        } else {
            format!("shard {shard}: ")
        };
        Self {
            bar: ProgressBar::new(files)
                .with_style(style)
                .with_prefix(label.clone()),
            label,
            kept: AtomicU64::new(0),
            bytes: AtomicU64::new(0),
            lines: AtomicU64::new(0),
        }
    }

    pub fn kept(&self) {
        self.kept.fetch_add(1, Relaxed);
        self.bar.dec_length(1);
    }

    pub fn wrote(&self, bytes: usize) {
        self.bytes.fetch_add(bytes as u64, Relaxed);
        self.bar.inc(1);
        let due = self.bar.elapsed().as_secs() / LOG_EVERY.as_secs();
        if self.bar.is_hidden() && self.lines.fetch_max(due, Relaxed) < due {
            let (done, total) = (self.bar.position(), self.bar.length().unwrap_or_default());
            let left = HumanDuration(self.bar.eta());
            note(format_args!(
                "{}{done}/{total} files, {left} left",
                self.label
            ));
        }
    }

    /// Clears the bar, and says what was done.
    pub fn finish(self) -> String {
        let written = self.bar.position();
        self.bar.finish_and_clear();
        format!(
            "{}wrote {written} files ({}) in {:.1} s, and kept {}",
            self.label,
            HumanBytes(self.bytes.into_inner()),
            self.bar.elapsed().as_secs_f64(),
            self.kept.into_inner(),
        )
    }
}
