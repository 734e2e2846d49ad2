//! Locks that outlive a panic.
//!
//! A panic in user code becomes the job's error, and the other threads still have to wind down. So poison is ignored.

use std::sync::{LockResult, Mutex, MutexGuard, PoisonError};

pub(crate) fn unpoisoned<T>(result: LockResult<T>) -> T {
    result.unwrap_or_else(PoisonError::into_inner)
}

pub(crate) trait Locked<T> {
    fn locked(&self) -> MutexGuard<'_, T>;
}

impl<T> Locked<T> for Mutex<T> {
    fn locked(&self) -> MutexGuard<'_, T> {
        unpoisoned(self.lock())
    }
}
