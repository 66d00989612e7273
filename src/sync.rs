//! Locks that outlive a panic.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No panic leaves anything half done under this crate's locks, and one failed call must not fail
/// the next.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
