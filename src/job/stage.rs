//! A stage is a sequence of tasks that emit pairs: a map, or a reduce. This runs one into a drain.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::resumable::Resumable;
use crate::base::error::Result;
use crate::base::notice::Phase;
use crate::shuffle::plan::StagePlan;
use crate::shuffle::{Buffer, Collector, Drain, Intake, Runtime, TaskId, TaskLoop, run_tasks};

/// What a stage has to know of its consumer to plan.
#[derive(Clone, Copy)]
pub(super) struct Demand {
    pub(super) combining: bool,
    /// Whether it is a shuffle, which can take a task's pairs after that task has ended.
    pub(super) shuffles: bool,
    /// Whether it writes the pairs of the tasks in turn, so that those of a task that is ahead have to wait in memory.
    pub(super) takes_turns: bool,
    pub(super) max_workers: usize,
    /// Memory that the consumer needs beside its buffers.
    pub(super) memory: usize,
    /// Whether the consumer needs each partition from one task.
    pub(super) whole_partitions: bool,
}

/// Does everything that has to come before a stage, such as the shuffle before a reduce.
pub(super) type Start<'a> = Box<dyn FnOnce(&Arc<Runtime>, Demand) -> Result<Box<dyn Stage + 'a>> + Send + 'a>;

pub(super) trait Stage: Sync {
    fn phase(&self) -> Phase;
    fn plan(&self) -> StagePlan;
    fn worker(&self) -> Result<Box<dyn Worker + '_>>;

    /// The stage that reads the input has a place that a checkpoint can keep.
    fn resumable(&self) -> Option<&dyn Resumable> {
        None
    }
}

pub(super) trait Worker: Send {
    /// Takes the stage's next task.
    fn claim(&mut self) -> Result<Option<TaskId>>;

    /// Runs the task that it has claimed.
    fn run(&mut self, id: TaskId, out: &mut Collector<'_>) -> Result<()>;

    /// Its last task, if it has kept pairs from one task to the next.
    fn unfinished(&self) -> Option<TaskId> {
        None
    }

    /// Emits the pairs that it has kept.
    fn finish(&mut self, _: &mut Collector<'_>) -> Result<()> {
        Ok(())
    }
}

/// Runs the stage's tasks until there are no more, or `pause` says to stop. Tells whether there are no more.
pub(super) fn run_stage<'d>(
    runtime: &Runtime,
    stage: &dyn Stage,
    intake: &Intake,
    new_drain: &(dyn Fn() -> Result<Box<dyn Drain + 'd>> + Sync),
    pause: &(dyn Fn() -> bool + Sync),
) -> Result<bool> {
    let (finished, plan) = (&AtomicBool::new(false), stage.plan());
    run_tasks(runtime, plan.workers, plan.total, || {
        let (worker, buffer, drain) = (stage.worker()?, intake.buffer()?, new_drain()?);
        Ok(StageLoop { worker, intake, buffer, drain, pause, finished, claimed: TaskId::default() })
    })?;
    Ok(finished.load(Relaxed))
}

/// A worker of a stage, with where its pairs go.
struct StageLoop<'s, 'd> {
    worker: Box<dyn Worker + 's>,
    intake: &'s Intake,
    buffer: Buffer,
    drain: Box<dyn Drain + 'd>,
    pause: &'s (dyn Fn() -> bool + Sync),
    finished: &'s AtomicBool,
    claimed: TaskId,
}

impl TaskLoop for StageLoop<'_, '_> {
    fn claim(&mut self) -> Result<Option<u64>> {
        if (self.pause)() {
            return Ok(None);
        }
        let Some(id) = self.worker.claim()? else {
            self.finished.store(true, Relaxed);
            return Ok(None);
        };
        self.claimed = id;
        Ok(Some(id.index))
    }

    fn run(&mut self, _: u64) -> Result<()> {
        self.drain.begin(self.claimed)?;
        let mut out = Collector { intake: self.intake, buffer: &mut self.buffer, drain: &mut *self.drain };
        self.worker.run(self.claimed, &mut out)?;
        if self.worker.unfinished().is_none() {
            out.flush()?;
        }
        self.drain.end()
    }

    fn finish(&mut self) -> Result<()> {
        if let Some(id) = self.worker.unfinished() {
            self.drain.begin(id)?;
            let mut out = Collector { intake: self.intake, buffer: &mut self.buffer, drain: &mut *self.drain };
            self.worker.finish(&mut out)?;
            out.flush()?;
            self.drain.end()?;
        }
        self.drain.finish()
    }
}
