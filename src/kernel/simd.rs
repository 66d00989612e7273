//! Which instruction set the kernels run on. Every choice gives the same bits.

use std::cell::Cell;
use std::fmt;
use std::str::FromStr;
use std::sync::OnceLock;

use fearless_simd::Level;

static CHOSEN: OnceLock<InstructionSet> = OnceLock::new();

thread_local! {
    static SCOPED: Cell<Option<InstructionSet>> = const { Cell::new(None) };
}

/// A vector instruction set that this CPU has.
#[derive(Clone, Copy, Debug)]
pub struct InstructionSet {
    name: &'static str,
    level: Level,
}

impl InstructionSet {
    /// All that this CPU has, slowest first.
    pub fn available() -> Vec<Self> {
        let best = Level::new();
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        let levels = [
            ("sse2", best.as_sse2().map(Level::Sse2)),
            ("sse4.2", best.as_sse4_2().map(Level::Sse4_2)),
            ("avx2", best.as_avx2().map(Level::Avx2)),
            ("avx512", best.as_avx512().map(Level::Avx512)),
        ];
        #[cfg(target_arch = "aarch64")]
        let levels = [("neon", Some(best))];
        #[cfg(not(any(target_arch = "x86", target_arch = "x86_64", target_arch = "aarch64")))]
        let levels = [("portable", Some(best))];
        let found = |(name, level): (_, Option<_>)| level.map(|level| Self { name, level });
        levels.into_iter().filter_map(found).collect()
    }

    /// The one in use on this thread: the fastest, unless another was chosen.
    pub fn current() -> Self {
        let fastest = || Self::available().pop().expect("every CPU has a baseline");
        SCOPED.get().unwrap_or_else(|| *CHOSEN.get_or_init(fastest))
    }

    /// Uses this one for the whole process. Has no effect once a kernel has run.
    pub fn select(self) {
        CHOSEN.get_or_init(|| self);
    }

    /// Uses this one on the calling thread while `work` runs.
    pub fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        let outer = SCOPED.replace(Some(self));
        let result = work();
        SCOPED.set(outer);
        result
    }

    /// How many `f32`s are in one of its vectors.
    pub(crate) fn lanes(self) -> usize {
        fn of<S: fearless_simd::Simd>(_: S) -> usize {
            super::vector::width::<S>()
        }
        fearless_simd::dispatch!(self.level, simd => of(simd))
    }

    /// Whether fused multiply-adds are instructions. Emulating them is many times slower.
    pub fn has_fma(self) -> bool {
        !self.name.starts_with("sse")
    }
}

impl fmt::Display for InstructionSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}

impl FromStr for InstructionSet {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let available = Self::available();
        let found = available.iter().find(|set| set.name == name);
        found.copied().ok_or_else(|| {
            let names: Vec<_> = available.iter().map(|set| set.name).collect();
            format!("this CPU has {}", names.join(", "))
        })
    }
}

/// The level to hand to `fearless_simd::dispatch!`.
pub fn level() -> Level {
    InstructionSet::current().level
}
