//! The runs of one shuffle, and the merges that keep them few enough.
//!
//! Runs are ordered by the task that made them, never by when it finished, and only neighbours are merged.
//! That keeps equal keys in input order.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::checkpoint::Checkpoint;
use super::fold::{Accumulator, Fold, FoldFactory, MAX_STATE};
use super::merge::{KeyBuffer, Merger};
use super::plan::{self, Held, RunCost, ShufflePlan};
use super::ranges::{KeyRange, cut_points};
use super::run::{Run, RunWriter, Target};
use super::runtime::Runtime;
use super::span::PAD;
use super::spill::SpillWriter;
use super::spill_files::SpillFiles;
use super::workers::{TaskLoop, run_tasks};
use crate::base::error::Result;
use crate::base::memory::{MIB, Pages};
use crate::base::notice::Phase;
use crate::base::sync::{Locked, unpoisoned};

/// On a shared pool, a merge is cut into tasks of this many bytes, between which the threads are given back.
const POOL_TASK: u64 = 32 * MIB as u64;

pub(crate) struct Store<'a> {
    runtime: Arc<Runtime>,
    plan: ShufflePlan,
    fold: Option<Box<FoldFactory<'a>>>,
    runs: Mutex<Runs>,
    /// The fewest bytes of records for each byte of index. It doubles when the indexes outgrow their share.
    stride: AtomicU64,
    checkpoint: Option<Arc<Checkpoint>>,
}

#[derive(Default)]
struct Runs {
    /// Each with the number of its task.
    all: Vec<(u64, Run)>,
    in_memory: usize,
    overhead: usize,
}

impl Runs {
    fn of(all: Vec<(u64, Run)>) -> Self {
        let in_memory = all.iter().filter(|(_, run)| run.in_memory()).count();
        Self { in_memory, overhead: all.iter().map(|(_, run)| run.overhead()).sum(), all }
    }
}

impl<'a> Store<'a> {
    pub(crate) fn new(runtime: &Arc<Runtime>, plan: ShufflePlan, fold: Option<Box<FoldFactory<'a>>>) -> Self {
        Self {
            runtime: runtime.clone(),
            plan,
            fold,
            runs: Mutex::default(),
            stride: AtomicU64::new(1),
            checkpoint: None,
        }
    }

    /// Spills to the files of `checkpoint`, and saves that at each [`tidy`](Self::tidy) and after each later merge.
    pub(crate) fn kept_in(mut self, checkpoint: Option<Arc<Checkpoint>>) -> Self {
        // Each run is going to be spilled, so it waits in memory only to be merged with others on the way.
        if checkpoint.is_some() && self.plan.consolidate_after > 0 {
            self.plan.spare = self.runtime.budget.limit();
        }
        Self { checkpoint, ..self }
    }

    /// Starts with the runs of a checkpoint, which were made of so many `pairs`.
    pub(crate) fn restore(&self, runs: Vec<Run>, pairs: u64) {
        self.runtime.pairs_shuffled.store(pairs, Relaxed);
        *self.runs() = Runs::of(runs.into_iter().map(|run| (0, run)).collect());
    }

    fn keep(&self, runs: &[Run]) -> Result<()> {
        self.checkpoint.as_ref().map_or(Ok(()), |checkpoint| checkpoint.save(runs))
    }

    pub(super) fn files(&self) -> &Arc<SpillFiles> {
        self.checkpoint.as_ref().map_or(&self.runtime.spill_files, |checkpoint| &checkpoint.files)
    }

    pub(crate) fn workers(&self) -> usize {
        self.plan.workers
    }

    pub(super) fn new_fold(&self) -> Result<Option<Box<dyn Fold + Send + 'a>>> {
        self.fold.as_ref().map(|make| make()).transpose()
    }

    pub(super) fn count_pairs(&self, pairs: usize) {
        self.runtime.pairs_shuffled.fetch_add(pairs as u64, Relaxed);
    }

    fn runs(&self) -> MutexGuard<'_, Runs> {
        self.runs.locked()
    }

    /// A writer for a run of this size: into memory while the budget allows.
    pub(super) fn writer(&self, rows: usize, bytes: usize) -> Result<RunWriter> {
        self.runtime.check()?;
        let bound = Target::memory_bound(rows, bytes);
        match self.runtime.budget.try_take(bound, self.plan.spare).filter(|_| !self.runtime.config.always_spill) {
            Some(lease) => Ok(self.writer_to(Target::Memory { pages: Pages::new(bound)?, len: 0, lease })),
            None => self.spill_writer(),
        }
    }

    fn spill_writer(&self) -> Result<RunWriter> {
        Ok(self.writer_to(Target::Spill(Box::new(SpillWriter::new(self.files())?))))
    }

    fn writer_to(&self, target: Target) -> RunWriter {
        RunWriter::new(target, self.plan.block_size, self.stride.load(Relaxed))
    }

    pub(super) fn add(&self, task: u64, run: Run) {
        self.runtime.count_run(run.in_memory());
        let mut runs = self.runs();
        runs.in_memory += usize::from(run.in_memory());
        runs.overhead += run.overhead();
        runs.all.push((task, run));
        if runs.overhead > self.plan.index_memory {
            let stride = (2 * self.stride.load(Relaxed)).max(256);
            self.stride.store(stride.min(1 << 32), Relaxed);
            runs.all.iter_mut().for_each(|(_, run)| run.index.thin(stride));
            *runs = Runs::of(std::mem::take(&mut runs.all));
        }
    }

    /// Drops the runs of a task that is under way.
    pub(super) fn discard(&self, task: u64) {
        let mut runs = self.runs();
        let kept = std::mem::take(&mut runs.all).into_iter().filter(|(owner, _)| *owner != task);
        *runs = Runs::of(kept.collect());
    }

    /// Whether the workers should stop after their tasks, for [`tidy`](Self::tidy).
    pub(crate) fn is_crowded(&self) -> bool {
        let runs = self.runs();
        runs.all.len() > self.plan.max_runs || self.should_consolidate(&runs)
    }

    fn should_consolidate(&self, runs: &Runs) -> bool {
        let plan = &self.plan;
        runs.all.len() >= plan.consolidate_after
            && runs.in_memory >= 2 * plan.workers
            && self.runtime.budget.free() < plan.spare + plan.workers * plan.run_size
    }

    /// Merges runs so that there is room for more. No task may be under way.
    pub(crate) fn tidy(&self, spill_memory: bool) -> Result<()> {
        let mut runs = self.take_runs();
        if spill_memory {
            runs = self.spill_memory_runs(runs)?;
        }
        self.keep(&runs)?;
        if runs.len() > self.plan.max_runs {
            let excess = |costs: &[RunCost]| plan::excess(costs, self.plan.max_runs / 2, usize::MAX);
            runs = self.merge_down(runs, excess, |runs| self.keep(runs))?;
        }
        // Task 0 is over by now, so its number keeps these runs before all that follow.
        *self.runs() = Runs::of(runs.into_iter().map(|run| (0, run)).collect());
        Ok(())
    }

    /// Whether a pause should also spill the runs that are in memory. Ask while the workers hold theirs.
    pub(crate) fn is_full(&self) -> bool {
        self.should_consolidate(&self.runs())
    }

    fn take_runs(&self) -> Vec<Run> {
        let mut runs = std::mem::take(&mut *self.runs()).all;
        runs.sort_by_key(|(task, _)| *task);
        runs.into_iter().map(|(_, run)| run).collect()
    }

    /// Merges until the rest can be merged in one pass, by mergers that each have `held`, in the share of the
    /// free bytes that `memory` gives. Gives the runs, how many mergers fit, and their memory.
    pub(crate) fn finish(
        &self,
        threads: usize,
        held: Held,
        memory: impl Fn(usize) -> usize,
    ) -> Result<(Arc<[Run]>, usize, usize)> {
        let max_fan_in = self.runtime.config.max_fan_in;
        let memory = || memory(self.runtime.budget.free());
        let excess = |costs: &[RunCost], fan_in| plan::excess_for_last_merge(costs, memory(), threads, held, fan_in);
        let mut runs = self.take_runs();
        let costs_now = costs(&runs);
        if excess(&costs_now, usize::MAX) > 0 || plan::merger_memory(&costs_now, held) > memory() {
            runs = self.spill_memory_runs(runs)?;
        }
        let runs = self.merge_down(runs, |costs| excess(costs, max_fan_in), |runs| self.keep(runs))?;
        let each = plan::merger_memory(&costs(&runs), held);
        Ok((runs.into(), (memory() / each).clamp(1, threads), each))
    }

    /// Makes one spilled run of each stretch of runs in memory.
    fn spill_memory_runs(&self, runs: Vec<Run>) -> Result<Vec<Run>> {
        let (mut result, mut runs) = (Vec::new(), runs.into_iter().peekable());
        while runs.peek().is_some() {
            let stretch: Vec<_> = std::iter::from_fn(|| runs.next_if(Run::in_memory)).collect();
            for run in self.merge_down(stretch, |costs| plan::excess(costs, 1, usize::MAX), |_| Ok(()))? {
                result.push(if run.in_memory() { self.merge(vec![run], 1)? } else { run });
            }
            result.extend(runs.next());
        }
        Ok(result)
    }

    /// Merges neighbours while `excess` tells of cursor memory that has to go. `after` sees each step's result.
    fn merge_down(
        &self,
        mut runs: Vec<Run>,
        excess: impl Fn(&[RunCost]) -> usize,
        after: impl Fn(&[Run]) -> Result<()>,
    ) -> Result<Vec<Run>> {
        let config = &self.runtime.config;
        while runs.len() > 1 {
            let costs = costs(&runs);
            let excess @ 1.. = excess(&costs) else { break };
            let memory = self.runtime.budget.free().saturating_sub(self.plan.index_memory);
            let share = if runs.iter().any(Run::in_memory) { usize::MAX } else { plan::widest_merge(runs.len()) };
            let fan_in = config.max_fan_in.min(share);
            let (window, workers) = plan::next_merge(&costs, excess, memory, config.threads, fan_in);
            let merged = self.merge(runs.drain(window.clone()).collect(), workers)?;
            runs.insert(window.start, merged);
            after(&runs)?;
        }
        Ok(runs)
    }

    /// Merges `runs` into one spilled run, each worker taking key ranges in turn.
    fn merge(&self, runs: Vec<Run>, workers: usize) -> Result<Run> {
        let _lease = self.runtime.budget.take(workers * plan::merger_memory(&costs(&runs), Held::KEY));
        let total = Some(runs.iter().map(|run| run.bytes).sum());
        let _phase = self.runtime.enter(Phase::Merge, total);
        self.runtime.merges.fetch_add(1, Relaxed);
        let most = if self.runtime.config.pool.is_some() { POOL_TASK } else { u64::MAX };
        let ranges = KeyRange::between(&cut_points(&runs, workers, most));
        let (runs, next, pieces) = (runs.into(), AtomicUsize::new(0), Mutex::new(Vec::new()));
        run_tasks(&self.runtime, workers.min(ranges.len()), total, || {
            let merger = Merger::new(&self.runtime, &runs, &ranges)?;
            let (key, fold) = (merger.key_buffer()?, self.new_fold()?);
            Ok(MergeLoop { store: self, ranges: &ranges, next: &next, pieces: &pieces, merger, key, fold })
        })?;
        let mut pieces = unpoisoned(pieces.into_inner());
        pieces.sort_by_key(|(number, _)| *number);
        let mut merged = Run::default();
        pieces.into_iter().for_each(|(number, piece)| merged.extend(&ranges[number].lower, piece));
        Ok(merged)
    }
}

/// A worker that merges key ranges, each into a piece of the new run.
struct MergeLoop<'s, 'a> {
    store: &'s Store<'a>,
    ranges: &'s [KeyRange],
    next: &'s AtomicUsize,
    pieces: &'s Mutex<Vec<(usize, Run)>>,
    merger: Merger,
    key: KeyBuffer,
    fold: Option<Box<dyn Fold + Send + 'a>>,
}

impl TaskLoop for MergeLoop<'_, '_> {
    fn claim(&mut self) -> Result<Option<u64>> {
        let number = self.next.fetch_add(1, Relaxed);
        Ok((number < self.ranges.len()).then_some(number as u64))
    }

    fn run(&mut self, task: u64) -> Result<()> {
        let mut writer = self.store.spill_writer()?;
        self.merger.seek(&self.ranges[task as usize], &mut self.key)?;
        copy_range(&mut self.merger, &mut self.key, self.fold.as_deref_mut(), &mut writer)?;
        let piece = writer.finish()?;
        self.pieces.locked().push((task as usize, piece));
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        self.fold.as_mut().map_or(Ok(()), |fold| fold.finish())
    }
}

fn costs(runs: &[Run]) -> Vec<RunCost> {
    let cost = |run: &Run| RunCost { cursor: Merger::cursor_memory(run), key: run.longest_key, bytes: run.bytes };
    runs.iter().map(cost).collect()
}

fn copy_range(
    merger: &mut Merger,
    key: &mut KeyBuffer,
    mut fold: Option<&mut (dyn Fold + Send + '_)>,
    writer: &mut RunWriter,
) -> Result<()> {
    let mut state = Accumulator::default();
    while !merger.is_done() {
        let differs = merger.load_key(key);
        match &mut fold {
            Some(fold) if merger.value().len <= MAX_STATE => {
                state.start(merger.value().get());
                merger.pop(key)?;
                while merger.repeats() && state.add(*fold, key.get(), merger.value().get())? {
                    merger.pop(key)?;
                }
                writer.push::<PAD>(key.span(), differs, state.value())?;
            }
            _ => {
                writer.push::<PAD>(key.span(), differs, merger.value())?;
                merger.pop(key)?;
            }
        }
    }
    Ok(())
}
