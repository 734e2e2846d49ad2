//! The one owner of a memory budget.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::base::error::{Error, ErrorKind, Result};

/// How often a job that waits for its part looks again.
const TICK: Duration = Duration::from_millis(2);
/// How long it waits for results that nobody reads. Their reader may be the thread that is waiting.
const PATIENCE: Duration = Duration::from_secs(15);

/// A number of bytes that several jobs and sorters can [share](crate::Config::share). Clones are the same budget.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug)]
struct Account {
    limit: usize,
    held: AtomicUsize,
    /// The part of that which comes back only when a result is read or dropped.
    held_by_results: AtomicUsize,
    /// It changes whenever a holder gets on with its work.
    steps: AtomicUsize,
}

impl Drop for Account {
    fn drop(&mut self) {
        debug_assert_eq!(*self.held.get_mut(), 0, "leases give back just what they took");
    }
}

impl Budget {
    /// A budget of `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self(Arc::new(Account { limit: bytes, held: 0.into(), held_by_results: 0.into(), steps: 0.into() }))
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
        Lease { budget: self.clone(), bytes, for_result: 0 }
    }

    /// Takes `bytes` as soon as they are free, unless `check` fails first.
    pub(crate) fn wait_for(&self, bytes: usize, check: impl Fn() -> Result<()>) -> Result<Lease> {
        if bytes > self.limit() {
            let message =
                format!("a job's {bytes} bytes of memory are more than the shared budget of {}", self.limit());
            return Err(Error::new(ErrorKind::Budget, message));
        }
        let (mut steps, mut since) = (0, Instant::now());
        loop {
            if let Some(lease) = self.try_take(bytes, 0) {
                return Ok(lease);
            }
            check()?;
            let needs_results = self.0.held_by_results.load(Relaxed) + bytes > self.limit();
            if !needs_results || steps != self.0.steps.load(Relaxed) {
                (steps, since) = (self.0.steps.load(Relaxed), Instant::now());
            } else if since.elapsed() > PATIENCE {
                let message = format!("results that nobody has read for {PATIENCE:?} hold the shared budget");
                return Err(
                    Error::new(ErrorKind::Budget, message).advise("read or drop one first, or raise the budget")
                );
            }
            std::thread::sleep(TICK);
        }
    }

    /// Tells those who wait that a holder is at work.
    pub(crate) fn note_step(&self) {
        self.0.steps.fetch_add(1, Relaxed);
    }

    /// Takes `bytes` if that leaves at least `spare` free.
    pub(crate) fn try_take(&self, bytes: usize, spare: usize) -> Option<Lease> {
        let grant = |held: usize| (held + bytes + spare <= self.0.limit).then_some(held + bytes);
        self.0.held.fetch_update(Relaxed, Relaxed, grant).ok()?;
        Some(Lease { budget: self.clone(), bytes, for_result: 0 })
    }
}

/// Bytes held from a budget until this is dropped.
#[derive(Debug)]
pub(crate) struct Lease {
    budget: Budget,
    bytes: usize,
    /// What it has added to `held_by_results`.
    for_result: usize,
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

    /// Gives back all but `bytes`, which a result holds until it is read or dropped.
    pub(crate) fn keep_for_result(&mut self, bytes: usize) {
        self.shrink_to(bytes);
        if self.for_result != self.bytes {
            let before = std::mem::replace(&mut self.for_result, self.bytes);
            self.budget.0.held_by_results.fetch_add(self.bytes.wrapping_sub(before), Relaxed);
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.keep_for_result(0);
    }
}
