//! Runs numbered tasks on several workers: on threads of the job's own, or a task at a time on its caller's pool.
//!
//! After a failure no task starts, but earlier ones run on, so that the error of the first task in order is the one
//! reported whichever was met first.

use std::sync::{Mutex, mpsc};

use super::pool;
use super::runtime::Runtime;
use crate::base::error::{Error, Result, catch};
use crate::base::memory::MIB;
use crate::base::sync::{Locked, unpoisoned};

/// Stands for no task: a failure between tasks comes after all that were handed out.
const BETWEEN: u64 = u64::MAX - 1;
/// One task of up to this many bytes takes less time than waiting for a busy pool would.
const SMALL_WORK: u64 = MIB as u64;

/// What a worker keeps from one task to the next. It may move to another thread between two calls.
pub(crate) trait TaskLoop: Send {
    /// Takes the next task, and gives its number. This may wait for input.
    fn claim(&mut self) -> Result<Option<u64>>;

    /// Runs the task that it has claimed.
    fn run(&mut self, task: u64) -> Result<()>;

    /// Ends the worker, once there is no task to claim.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Runs tasks that read so many `bytes` on up to `workers` loops, until none can claim another.
pub(crate) fn run_tasks<W: TaskLoop>(
    runtime: &Runtime,
    workers: usize,
    bytes: Option<u64>,
    new_worker: impl Fn() -> Result<W> + Sync,
) -> Result<()> {
    let tasks = Tasks { runtime, new_worker, first_failure: Mutex::new(None) };
    let is_small = workers <= 1 && bytes.is_some_and(|bytes| bytes <= SMALL_WORK);
    match &runtime.config.pool {
        Some(_) if is_small || runtime.has_left_pool() => tasks.work(),
        Some(pool) => tasks.on_pool(pool, workers.max(1)),
        None => std::thread::scope(|scope| {
            // No result depends on the number of threads, so the job goes on with those that can be started.
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, || tasks.work()).map(drop);
            let _ = (1..workers).try_for_each(start);
            super::serial::as_worker(|| tasks.work());
        }),
    }
    unpoisoned(tasks.first_failure.into_inner()).map_or(Ok(()), |(_, error)| Err(error))
}

struct Tasks<'r, F> {
    runtime: &'r Runtime,
    new_worker: F,
    first_failure: Mutex<Option<(u64, Error)>>,
}

impl<W: TaskLoop, F: Fn() -> Result<W> + Sync> Tasks<'_, F> {
    /// Does `work` for `task`. `None` means that it failed, and that the failure has been noted.
    fn attempt<T>(&self, task: u64, work: impl FnOnce() -> Result<T>) -> Option<T> {
        let note = |error| {
            let mut first = self.first_failure.locked();
            if first.as_ref().is_none_or(|(failed, _)| task < *failed) {
                *first = Some((task, error));
            }
            self.runtime.fail_task(task);
        };
        catch(work).map_err(note).ok()
    }

    /// Gives the `idle` worker, or a new one, with the task that it has claimed.
    fn claim(&self, idle: Option<W>) -> Option<(W, Option<u64>)> {
        self.attempt(BETWEEN, || {
            self.runtime.check_task(u64::MAX)?;
            let mut worker = idle.map_or_else(&self.new_worker, Ok)?;
            self.runtime.serial("plan", || worker.claim()).map(|task| (worker, task))
        })
    }

    /// Runs a worker's task, or finishes the worker if it has none. Gives it back if it can claim another.
    fn step(&self, (mut worker, task): (W, Option<u64>)) -> Option<W> {
        match task {
            Some(task) => self.attempt(task, move || worker.run(task).map(|()| worker)),
            None => self.attempt(BETWEEN, move || worker.finish()).and(None),
        }
    }

    /// Runs one worker to its end on this thread.
    fn work(&self) {
        let mut idle = None;
        while let Some(worker) = self.claim(idle).and_then(|claimed| self.step(claimed)) {
            idle = Some(worker);
        }
    }

    /// Claims on this thread, so that no thread of the pool waits for input, and hands over one task at a time, so that
    /// the pool's other work gets its turn between them.
    fn on_pool(&self, pool: &rayon::ThreadPool, workers: usize) {
        let (returns, returned) = mpsc::channel();
        let is_pools_thread = pool.current_thread_index().is_some();
        pool::scope(pool, |scope| {
            let (mut unborn, mut busy) = (workers, 0);
            while unborn + busy > 0 {
                let idle = match if unborn == 0 { returned.recv().ok() } else { returned.try_recv().ok() } {
                    Some(worker) => {
                        busy -= 1;
                        let Some(worker) = worker else { continue };
                        Some(worker)
                    }
                    None => {
                        unborn -= 1;
                        None
                    }
                };
                let Some(claimed) = self.claim(idle) else { continue };
                // Once one worker has found no task, a new one would find none either.
                unborn = if claimed.1.is_some() { unborn } else { 0 };
                busy += 1;
                let returns = returns.clone();
                let step = move || drop(returns.send(self.step(claimed)));
                if is_pools_thread && busy == workers { pool::run_here(step) } else { scope.hand_over(step) }
            }
        });
    }
}
