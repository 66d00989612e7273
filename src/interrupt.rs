//! Stops evaluation part-way, when its caller has gone or its time is up.
//!
//! An interrupt belongs to a thread for the length of [`Interrupt::scope`], so the functions between
//! a job and the loops that look at it need no argument for it. An interrupted loop leaves its
//! output unfinished. Whatever keeps a result must therefore check [`is_requested`] first.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

thread_local! {
    static CURRENT: RefCell<Interrupt> = const { RefCell::new(Interrupt::NEVER) };
}

/// When to stop. Once it is requested, it stays so.
#[derive(Clone, Debug)]
pub struct Interrupt {
    /// Another thread sets this when nobody waits for the result any more.
    pub cancelled: Option<Arc<AtomicBool>>,
    /// When the time is up.
    pub deadline: Option<Instant>,
}

impl Interrupt {
    /// Lets all work finish.
    pub const NEVER: Self = Self {
        cancelled: None,
        deadline: None,
    };

    /// The calling thread's, to pass on to threads that help it.
    pub fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Runs `work` under this interrupt. If that is requested by the end, the result means nothing.
    pub fn scope<T>(&self, work: impl FnOnce() -> T) -> T {
        /// Puts the outer interrupt back, after a panic too.
        struct Restore(Interrupt);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.with_borrow_mut(|current| std::mem::swap(current, &mut self.0));
            }
        }
        let _restore = Restore(CURRENT.replace(self.clone()));
        work()
    }

    /// Whether work under it should stop.
    pub fn is_requested(&self) -> bool {
        self.cancelled
            .as_ref()
            .is_some_and(|flag| flag.load(Relaxed))
            || self.deadline.is_some_and(|at| Instant::now() >= at)
    }
}

/// Whether the work on this thread should stop. Long loops ask between blocks.
pub fn is_requested() -> bool {
    CURRENT.with_borrow(Interrupt::is_requested)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::grid::TileKey;
    use crate::tile::Heightmap;
    use crate::world::{Overrides, World};

    #[test]
    fn interrupted_work_leaves_nothing_wrong_for_later_work() {
        let text = "tile_cells = 64
            template = { resolution = 64, regions = 64 }
            fields.inner = 'spots(x, y, 64, 16, 1, 100, 30)'
            fields.height = \"template('height', x, y) + coarse(spots(x, y, 128, 32, inner, 900, 60), 8)\"";
        let (world, key) = (
            World::parse("w", text).unwrap(),
            TileKey { x: 0, y: 0, lod: 2 },
        );
        let overrides = Overrides {
            seed: Some(1),
            ..Overrides::default()
        };
        let expected = Heightmap::generate(&world.with(&overrides).unwrap(), key).unwrap();
        let mut unfinished = 0;
        for micros in (0..40).map(|n| n * n * 5) {
            let after = || Interrupt {
                deadline: Some(Instant::now() + Duration::from_micros(micros)),
                ..Interrupt::NEVER
            };
            let _maybe_built = after().scope(|| world.with(&overrides));
            let world = world.with(&overrides).unwrap();
            let cut_short = after().scope(|| Heightmap::generate(&world, key));
            unfinished += usize::from(cut_short.ok().as_ref() != Some(&expected));
            assert_eq!(Heightmap::generate(&world, key).unwrap(), expected);
        }
        assert!(unfinished > 0);
    }
}
