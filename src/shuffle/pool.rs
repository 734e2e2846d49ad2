//! Hands borrowed work to a pool that others use too, without ever depending on that pool.
//!
//! All of a pool's threads may be waiting for this very job, as producers that feed it through a channel do. So work
//! is only offered: if no thread takes it in time, the caller does it. Rayon's own scope cannot take work back.
#![expect(unsafe_code, reason = "a scope has to hide the lifetime of its work from the threads that run it")]

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::base::error::catch;
use crate::base::sync::{Locked, unpoisoned};

/// How long the pool has to take an offer. Most tasks of other jobs end within this.
const PATIENCE: Duration = Duration::from_millis(100);

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

thread_local! {
    /// Whether this thread is in the middle of some job's work.
    static IS_WORKING: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
struct Exchange {
    state: Mutex<Handover>,
    changed: Condvar,
}

#[derive(Default)]
struct Handover {
    offered: Option<Work<'static>>,
    /// How much work the pool has taken and not finished.
    running: usize,
    /// Whether the pool has yet to answer an offer that was taken back. Until it does, it gets no other.
    is_stalled: bool,
}

/// Takes work that borrows for `'a`. Dropping it waits for all that work.
pub(super) struct Scope<'p, 'a> {
    pool: &'p rayon::ThreadPool,
    exchange: Arc<Exchange>,
    /// It is invariant in `'a`, which so cannot shrink to something that ends inside the scope.
    borrows: PhantomData<fn(&'a ()) -> &'a ()>,
}

/// Calls `body`, and returns once all the work that it has handed over is done.
pub(super) fn scope<'a>(pool: &rayon::ThreadPool, body: impl FnOnce(&Scope<'_, 'a>)) {
    body(&Scope { pool, exchange: Arc::default(), borrows: PhantomData });
}

/// Does `work` on this thread. The work reports its own failures, so a panic is only kept from the pool.
pub(super) fn run_here(work: impl FnOnce()) {
    let was_working = IS_WORKING.replace(true);
    let _ = catch(|| {
        work();
        Ok(())
    });
    IS_WORKING.set(was_working);
}

impl<'a> Scope<'_, 'a> {
    /// Returns once a thread of the pool has started `work`, or this thread has done it.
    pub(super) fn hand_over(&self, work: impl FnOnce() + Send + 'a) {
        let mut state = self.exchange.state.locked();
        if state.is_stalled {
            drop(state);
            return run_here(work);
        }
        // SAFETY: the work leaves `offered` before this call returns. Either it runs here, or it counts as `running`
        // until it has been consumed, and the scope waits for that when it is dropped. Only `scope` makes one, and it
        // drops it within `'a`.
        state.offered = Some(unsafe { std::mem::transmute::<Work<'a>, Work<'static>>(Box::new(work)) });
        let exchange = self.exchange.clone();
        self.pool.spawn(move || exchange.answer());
        let waited = self.exchange.changed.wait_timeout_while(state, PATIENCE, |state| state.offered.is_some());
        let mut state = unpoisoned(waited).0;
        if let Some(work) = state.offered.take() {
            state.is_stalled = true;
            drop(state);
            run_here(work);
        }
    }
}

impl Exchange {
    /// Does the work on offer, if there still is any.
    fn answer(&self) {
        let mut state = self.state.locked();
        state.is_stalled = false;
        // A thread that waits on rayon inside user code picks up other work. If it took a task, that could wait for
        // its turn after the very task that it interrupted.
        let Some(work) = state.offered.take_if(|_| !IS_WORKING.get()) else { return };
        state.running += 1;
        drop(state);
        self.changed.notify_all();
        run_here(work);
        self.state.locked().running -= 1;
        self.changed.notify_all();
    }
}

impl Drop for Scope<'_, '_> {
    fn drop(&mut self) {
        let mut state = self.exchange.state.locked();
        state.offered = None;
        drop(self.exchange.changed.wait_while(state, |state| state.running > 0));
    }
}
