//! The one owner of a memory budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use crate::error::{Error, ErrorKind, Result};

/// How often a job that waits for its part looks again.
const TICK: Duration = Duration::from_millis(2);

/// A number of bytes that several jobs and sorters can [share](crate::Config::share). Clones are the same budget.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: usize,
    held: AtomicUsize,
}

impl Drop for Account {
    fn drop(&mut self) {
        debug_assert_eq!(*self.held.get_mut(), 0, "leases give back just what they took");
    }
}

impl Budget {
    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Account { limit: bytes, held: AtomicUsize::new(0) }))
    }

    /// The whole budget.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// What nobody holds at this moment.
    pub fn free(&self) -> usize {
        self.0.limit.saturating_sub(self.0.held.load(Relaxed))
    }

    /// Takes `bytes` that a plan has already made room for.
    pub(crate) fn take(&self, bytes: usize) -> Lease {
        self.0.held.fetch_add(bytes, Relaxed);
        Lease { budget: self.clone(), bytes }
    }

    /// Takes `bytes` as soon as they are free, unless `check` fails first.
    pub(crate) fn wait_for(&self, bytes: usize, check: impl Fn() -> Result<()>) -> Result<Lease> {
        if bytes > self.limit() {
            let message =
                format!("a job's {bytes} bytes of memory are more than the shared budget of {}", self.limit());
            return Err(Error::new(ErrorKind::Budget, message));
        }
        loop {
            if let Some(lease) = self.try_take(bytes, 0) {
                return Ok(lease);
            }
            check()?;
            std::thread::sleep(TICK);
        }
    }

    /// Takes `bytes` if that leaves at least `spare` free.
    pub(crate) fn try_take(&self, bytes: usize, spare: usize) -> Option<Lease> {
        let grant = |held: usize| (held + bytes + spare <= self.0.limit).then_some(held + bytes);
        self.0.held.fetch_update(Relaxed, Relaxed, grant).ok()?;
        Some(Lease { budget: self.clone(), bytes })
    }
}

/// Bytes held from a budget until this is dropped.
#[derive(Debug)]
pub(crate) struct Lease {
    budget: Budget,
    bytes: usize,
}

impl Lease {
    /// Takes more, whether or not it is free.
    pub(crate) fn grow_to(&mut self, bytes: usize) {
        self.budget.0.held.fetch_add(bytes - self.bytes, Relaxed);
        self.bytes = bytes;
    }

    /// Gives back all but `bytes`.
    pub(crate) fn shrink_to(&mut self, bytes: usize) {
        let returned = self.bytes.saturating_sub(bytes);
        let held = self.budget.0.held.fetch_sub(returned, Relaxed);
        debug_assert!(held >= self.bytes, "the budget holds at least what its leases do");
        self.bytes -= returned;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
