//! What the stages of one running job share: budget, threads, spill files and figures.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::time::{Duration, Instant};

use super::checkpoint::Checkpoint;
use super::plan::Resources;
use super::spill_files::SpillFiles;
use crate::base::config::{Cancel, Config};
use crate::base::error::{Error, Result};
use crate::base::memory::{Budget, Lease};
use crate::base::notice::{Notice, Phase, Progress};
use crate::base::sync::Locked;

/// Progress is reported each time this many bytes have passed.
const PROGRESS_STEP: u64 = 4 << 20;

pub(crate) struct Runtime {
    pub(crate) config: Config,
    pub(crate) budget: Budget,
    pub(super) spill_files: Arc<SpillFiles>,
    checkpoint: OnceLock<Arc<Checkpoint>>,
    /// Set once a task has done something that a checkpoint would not keep.
    unkept_work: AtomicBool,
    /// The budget that the job shares with others, and its part of that once it has been admitted.
    shared: Option<(Budget, Mutex<Option<Lease>>)>,
    /// Set once the tasks may wait for a reader of their output, as no thread of a shared pool should.
    left_pool: AtomicBool,
    /// The first task that has failed. Those before it go on, since one of them may fail too.
    failed_task: AtomicU64,
    done: AtomicU64,
    pub(super) pairs_shuffled: AtomicU64,
    pub(super) merges: AtomicU64,
    state: Mutex<Accounting>,
}

struct Accounting {
    report: Report,
    /// The current phase, its size, and when it began or resumed.
    phase: Option<(Phase, Option<u64>)>,
    since: Instant,
}

impl Runtime {
    pub(crate) fn new(config: &Config, budget: Budget) -> Arc<Self> {
        Arc::new(Self {
            config: Config { shared_budget: None, failed: Cancel::default(), ..config.clone() },
            budget,
            spill_files: Arc::new(SpillFiles::unnamed(config.temp_dirs(), Arc::default())),
            checkpoint: OnceLock::new(),
            unkept_work: AtomicBool::new(false),
            shared: config.shared_budget.clone().map(|budget| (budget, Mutex::default())),
            left_pool: AtomicBool::new(false),
            failed_task: AtomicU64::new(u64::MAX),
            done: AtomicU64::new(0),
            pairs_shuffled: AtomicU64::new(0),
            merges: AtomicU64::new(0),
            state: Mutex::new(Accounting { report: Report::default(), phase: None, since: Instant::now() }),
        })
    }

    pub(crate) fn resources(&self) -> Resources {
        let Config { threads, task_memory, .. } = self.config;
        Resources { budget: self.budget.limit(), free: self.budget.free(), threads, task_memory }
    }

    /// Locks the checkpoint's folder, if the job has one, until the job ends.
    pub(crate) fn open_checkpoint(&self) -> Result<Option<Arc<Checkpoint>>> {
        let Some(kept) = &self.config.checkpoint else { return Ok(None) };
        let checkpoint = Arc::new(Checkpoint::open(&kept.dir, self.spill_files.volume.clone())?);
        Ok(Some(self.checkpoint.get_or_init(|| checkpoint).clone()))
    }

    /// Ends a job that has succeeded. Its output stands whether or not the checkpoint can be removed.
    pub(crate) fn close_checkpoint(&self) {
        self.checkpoint.get().inspect(|checkpoint| drop(checkpoint.close()));
        self.config.checkpoint.iter().for_each(|kept| kept.jobs_done.add(1));
    }

    pub(crate) fn note_unkept_work(&self) {
        self.unkept_work.store(true, Relaxed);
    }

    pub(crate) fn has_unkept_work(&self) -> bool {
        self.unkept_work.load(Relaxed)
    }

    /// Whether the job's data is too large to stay in the page cache.
    pub(crate) fn outgrows_cache(&self) -> bool {
        self.spill_files.volume.outgrows_cache()
    }

    pub(crate) fn notify(&self, notice: &Notice) {
        self.config.on_notice.iter().for_each(|listen| listen(notice));
    }

    /// Fails if the job was cancelled.
    pub(crate) fn check(&self) -> Result<()> {
        self.config.cancel.check()
    }

    /// Fails if the job was cancelled, or a task before `task` has failed.
    pub(crate) fn check_task(&self, task: u64) -> Result<()> {
        if self.failed_task.load(Relaxed) < task { Err(Error::cancelled()) } else { self.check() }
    }

    pub(crate) fn fail_task(&self, task: u64) {
        self.failed_task.fetch_min(task, Relaxed);
        self.config.failed.cancel();
    }

    /// Waits until the shared budget, if there is one, has room for all of this job's own, and takes that.
    pub(crate) fn admit(&self) -> Result<()> {
        let Some((shared, lease)) = &self.shared else { return Ok(()) };
        let mut lease = lease.locked();
        if lease.is_none() {
            *lease = Some(shared.wait_for(self.budget.limit(), || self.check())?);
        }
        Ok(())
    }

    /// Gives all but `bytes` back to the shared budget. The rest is held until the job's result is read or dropped.
    pub(crate) fn keep_for_result(&self, bytes: usize) {
        if let Some((_, lease)) = &self.shared {
            lease.locked().iter_mut().for_each(|lease| lease.keep_for_result(bytes));
        }
    }

    /// Keeps the tasks from now on off the caller's pool.
    pub(crate) fn leave_pool(&self) {
        self.left_pool.store(true, Relaxed);
    }

    pub(super) fn has_left_pool(&self) -> bool {
        self.left_pool.load(Relaxed)
    }

    fn state(&self) -> MutexGuard<'_, Accounting> {
        self.state.locked()
    }

    /// Counts time and progress towards `phase`, until the result is dropped.
    pub(crate) fn enter(&self, phase: Phase, total: Option<u64>) -> impl Drop {
        struct Resume<'a>(&'a Runtime, Option<(Phase, Option<u64>)>, u64);

        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.switch(self.1, self.2);
            }
        }

        let (outer, done) = self.switch(Some((phase, total)), 0);
        self.report_progress(0);
        Resume(self, outer, done)
    }

    /// Counts time and progress towards `phase` from now on.
    pub(crate) fn begin(&self, phase: Phase, total: Option<u64>) {
        self.switch(Some((phase, total)), 0);
        self.report_progress(0);
    }

    fn switch(&self, phase: Option<(Phase, Option<u64>)>, done: u64) -> (Option<(Phase, Option<u64>)>, u64) {
        let mut state = self.state();
        let spent = std::mem::replace(&mut state.since, Instant::now()).elapsed();
        if let Some((ended, _)) = state.phase {
            *state.report.phases.entry(ended).or_default() += spent;
        }
        (std::mem::replace(&mut state.phase, phase), self.done.swap(done, Relaxed))
    }

    /// Counts bytes read in the current phase, and fails if the job was cancelled.
    pub(crate) fn advance(&self, bytes: u64) -> Result<()> {
        let before = self.done.fetch_add(bytes, Relaxed);
        self.shared.iter().for_each(|(shared, _)| shared.note_step());
        if (before + bytes) / PROGRESS_STEP > before / PROGRESS_STEP {
            self.report_progress(before + bytes);
        }
        self.check()
    }

    /// The bytes read in the current phase.
    pub(super) fn done(&self) -> u64 {
        self.done.load(Relaxed)
    }

    fn report_progress(&self, done: u64) {
        let phase = self.state().phase;
        if let (Some(report), Some((phase, total))) = (&self.config.on_progress, phase) {
            report(Progress { phase, done: total.map_or(done, |total| done.min(total)), total });
        }
    }

    pub(super) fn count_run(&self, in_memory: bool) {
        self.record(|report| {
            report.runs += 1;
            report.spilled_runs += u64::from(!in_memory);
        });
    }

    pub(crate) fn record(&self, update: impl FnOnce(&mut Report)) {
        update(&mut self.state().report);
    }

    pub(crate) fn report(&self) -> Report {
        Report {
            pairs_shuffled: self.pairs_shuffled.load(Relaxed),
            merges: self.merges.load(Relaxed),
            spilled_bytes: self.spill_files.volume.written.load(Relaxed),
            ..self.state().report.clone()
        }
    }
}

/// What a finished job did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Report {
    /// What the tasks counted.
    pub counters: Counters,
    /// The splits read.
    pub splits: u64,
    /// The bytes of those splits, after decompression.
    pub input_bytes: u64,
    /// Those of them that a checkpoint had covered, and that were not mapped again.
    pub resumed_bytes: u64,
    /// The records given to mappers.
    pub input_records: u64,
    /// The pairs that went into a shuffle, before any combiner.
    pub pairs_shuffled: u64,
    /// The groups given to reducers.
    pub groups: u64,
    /// The pairs written to the output.
    pub output_records: u64,
    /// The bytes written to the output, before compression.
    pub output_bytes: u64,
    /// The runs sorted.
    pub runs: u64,
    /// Those of them that went straight to disk.
    pub spilled_runs: u64,
    /// The bytes written to spill files.
    pub spilled_bytes: u64,
    /// The merges before the last one.
    pub merges: u64,
    /// The wall time of each phase.
    pub phases: BTreeMap<Phase, Duration>,
    /// The CPU time that the workers spent where only one at a time can be: `plan` is handing out tasks, with any
    /// reading that it takes, and `write` is writing in turn.
    pub serial: BTreeMap<&'static str, Duration>,
}

/// Named numbers, in groups, that tasks add to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Counters(BTreeMap<String, BTreeMap<String, i64>>);

impl Counters {
    /// Adds to a counter. It saturates, and allocates only when it is new.
    pub fn add(&mut self, group: &str, name: &str, amount: i64) {
        match self.0.get_mut(group).and_then(|names| names.get_mut(name)) {
            Some(value) => *value = value.saturating_add(amount),
            None => drop(self.0.entry(group.to_owned()).or_default().insert(name.to_owned(), amount)),
        }
    }

    /// A counter's value; 0 if nothing was added to it.
    pub fn get(&self, group: &str, name: &str) -> i64 {
        self.0.get(group).and_then(|names| names.get(name)).copied().unwrap_or(0)
    }

    /// Group, name and value of each counter, in order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &str, i64)> {
        self.0.iter().flat_map(|(group, names)| names.iter().map(move |(name, value)| (&**group, &**name, *value)))
    }
}
