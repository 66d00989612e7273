//! The service's limits, and their defaults.

use std::time::Duration;

const MIB: u64 = 1 << 20;

/// The service's limits. Each is the option of `terrain serve` that has the same name.
#[derive(Clone, Debug)]
pub struct Config {
    /// Bytes of cached layers, and of worlds compiled for requests' seeds and params.
    pub cache_size: u64,
    /// The most bytes of those worlds. `None` is three quarters of the cache, and at least 48 MiB.
    pub world_cache_size: Option<u64>,
    /// Bytes of open calls, their requests, and replies that have not been sent yet.
    pub buffer_size: usize,
    /// How many tiles are generated at once.
    pub threads: usize,
    /// Work that would wait longer than this for a worker is refused.
    pub max_queue_wait: Duration,
    /// How many tile streams may be open.
    pub max_streams: usize,
    /// Whether requests may set seeds and params.
    pub overrides: bool,
}

impl Config {
    /// The defaults, shrunk to fit a memory limit in bytes.
    pub fn within(memory: u64) -> Self {
        Self {
            cache_size: (memory.saturating_sub(256 * MIB).max(memory / 8)).min(512 * MIB),
            world_cache_size: (memory < 384 * MIB).then_some(memory / 8),
            buffer_size: (memory / 4).min(96 * MIB) as usize,
            threads: rayon::current_num_threads(),
            max_queue_wait: Duration::from_secs(1),
            max_streams: 4096,
            overrides: true,
        }
    }

    pub(super) fn world_cache_bytes(&self) -> u64 {
        (self.world_cache_size).unwrap_or((self.cache_size / 4 * 3).max(48 * MIB))
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::within(u64::MAX)
    }
}
