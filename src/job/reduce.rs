//! The shuffle, and the reduce stage after it: key ranges, in order, through a reducer.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::balance::Shuffled;
use super::combine::Combining;
use super::groups::{Grouping, Groups};
use super::partition::{MAX_PARTITIONS, Partitioning, group_of};
use super::resume::Checkpointer;
use super::stage::{Demand, Stage, Start, Worker, run_stage};
use super::task::{Emitter, Task};
use super::traits::Reducer;
use crate::base::error::{Error, Result, catch};
use crate::base::notice::Phase;
use crate::base::sync::Locked;
use crate::codec::{Data, Description};
use crate::shuffle::plan::{self, Held, Resources, StagePlan};
use crate::shuffle::{
    Collector, Intake, KeyRange, Merger, Run, RunMaker, Runtime, SpaceWatch, Store, TaskId, cut_points,
};

/// How a job's pairs are to be shuffled.
#[derive(Default)]
pub(super) struct Shuffle<'a> {
    pub(super) combining: Option<Combining<'a>>,
    pub(super) partitioning: Option<Partitioning<'a>>,
    pub(super) grouping: Option<Grouping<'a>>,
}

impl<'a> Shuffle<'a> {
    pub(super) fn is_set(&self) -> bool {
        self.combining.is_some() || self.partitioning.is_some() || self.grouping.is_some()
    }

    /// Runs the stage before into sorted runs, and plans `reducer`'s tasks on them.
    pub(super) fn start<K, V, K2, V2>(
        self,
        before: Start<'a>,
        reducer: impl Reducer<K, V, K2, V2> + 'a,
        runtime: &Arc<Runtime>,
        demand: Demand,
    ) -> Result<Box<dyn Stage + 'a>>
    where
        K: Data + ?Sized,
        V: Data + ?Sized,
        K2: Data + ?Sized,
        V2: Data + ?Sized,
    {
        K::check_key()?;
        let by_ranges = reducer.is_stateless() && !demand.whole_partitions;
        let ranges = self.run(before, (by_ranges, reducer.copies()), runtime, demand)?;
        Ok(Box::new(ReduceStage { ranges, reducer, types: PhantomData::<fn(&K, &V, &K2, &V2)> }))
    }

    fn run(
        self,
        before: Start<'a>,
        (by_ranges, copies): (bool, usize),
        runtime: &Arc<Runtime>,
        demand: Demand,
    ) -> Result<Ranges<'a>> {
        let Self { combining, partitioning, grouping } = self;
        let partitioning = partitioning.unwrap_or(Partitioning::by_hash(1));
        if !(1..=MAX_PARTITIONS).contains(&partitioning.count) {
            return Err(Error::usage(format!("a job has from 1 to {MAX_PARTITIONS} partitions")));
        }
        let skip = partitioning.number_len();
        let store = fill_store(before, combining, &partitioning, grouping.as_ref(), runtime)?;

        let threads = if by_ranges { demand.max_workers } else { demand.max_workers.min(partitioning.count) };
        let task_memory = runtime.config.task_memory;
        let threads = threads.min((runtime.resources().divisible() / 3 / task_memory.max(1)).max(1));
        let has = |free: usize| Resources { free: free.saturating_sub(demand.memory), ..runtime.resources() };
        let held = Held { keys: 1 + usize::from(grouping.is_some()), records: copies };
        let (runs, workers, each) = store.finish(threads, held, |free| has(free).for_last_merge())?;
        let total = runs.iter().map(|run| run.bytes).sum();
        let (mut plan, spool_memory) = plan::reduce(has(runtime.budget.free()), workers, each, total);

        let mut cuts = if by_ranges { cut_points(&runs, workers, plan.task_size as u64) } else { Vec::new() };
        for cut in &mut cuts {
            cut.truncate(skip + group_of(&cut[skip.min(cut.len())..], grouping.as_ref()).len());
        }
        cuts.dedup();
        let bounds = partitioning.bounds(&Shuffled { runtime, runs: &runs, plan, grouping: grouping.as_ref() })?;
        let tasks = lay_out_tasks(bounds, cuts);
        plan.workers = workers.min(tasks.len());
        Ok(Ranges {
            runtime: runtime.clone(),
            runs,
            unfinished: Mutex::new((0..tasks.len()).collect()),
            tasks,
            next: AtomicUsize::new(0),
            plan,
            spool_memory,
            skip,
            grouping,
        })
    }
}

/// Runs a stage into a store, pausing whenever that has to merge runs to make room, or a checkpoint is due.
fn fill_store<'a>(
    before: Start<'a>,
    combining: Option<Combining<'a>>,
    partitioning: &Partitioning<'a>,
    grouping: Option<&Grouping<'a>>,
    runtime: &Arc<Runtime>,
) -> Result<Store<'a>> {
    let config = &runtime.config;
    let stage = before(
        runtime,
        Demand {
            combining: combining.is_some(),
            shuffles: true,
            takes_turns: false,
            max_workers: config.threads,
            memory: 0,
            whole_partitions: false,
        },
    )?;
    let block_size = config.split_size.map_or(usize::MAX, |size| size / 4);
    let plan = plan::shuffle(runtime.resources(), stage.plan(), combining.is_some(), block_size);
    let intake = match combining {
        Some(_) => Intake::batched(config.memory),
        None => Intake::whole(plan.capacity, config.memory),
    };
    let skip = partitioning.number_len();
    let intake = intake.skipping(skip);
    let mut checkpoint = None;
    if stage.phase() == Phase::Map {
        runtime.announce(stage.plan(), Some(plan))?;
        checkpoint = runtime.open_checkpoint()?;
    }
    let fold = combining.map(|make| make(runtime, skip));
    let store = Store::new(runtime, plan, fold).kept_in(checkpoint.clone());
    let _phase = runtime.enter(stage.phase(), stage.plan().total);
    let resume = |(checkpoint, stage)| Checkpointer::resume(runtime, checkpoint, stage, partitioning, &store);
    let mut checkpointer = checkpoint.as_deref().zip(stage.resumable()).map(resume).transpose()?;
    let space = SpaceWatch::default();
    loop {
        // Each worker holds the memory of its combining mapper itself, so that its last run can have that.
        let working = runtime.budget.take(plan.memory - stage.plan().workers * stage.plan().combining_memory);
        let new_drain =
            || Ok(Box::new(RunMaker::new(&store, partitioning.router(config, grouping)?, plan.capacity)?) as _);
        let pause = || {
            if let (Phase::Map, Some(total)) = (stage.phase(), stage.plan().total) {
                space.look(runtime, &store, total);
            }
            store.is_crowded() || checkpointer.as_ref().is_some_and(Checkpointer::is_due)
        };
        let finished = run_stage(runtime, &*stage, &intake, &new_drain, &pause)?;
        let full = store.is_full();
        drop(working);
        match &mut checkpointer {
            Some(checkpointer) => checkpointer.save(&store)?,
            None if !finished => store.tidy(full)?,
            None => {}
        }
        if finished {
            return Ok(store);
        }
    }
}

/// The tasks that the partitions' `bounds` and the further `cuts` make.
fn lay_out_tasks(bounds: Vec<Vec<u8>>, cuts: Vec<Vec<u8>>) -> Vec<(KeyRange, TaskId)> {
    let mut all: Vec<_> =
        bounds.into_iter().map(|key| (key, true)).chain(cuts.into_iter().map(|key| (key, false))).collect();
    all.sort();
    let (keys, ends_part): (Vec<_>, Vec<_>) = all.into_iter().unzip();
    let mut next = TaskId::default();
    let number = |(range, ends_part)| {
        let id = TaskId { ends_part, ..next };
        (next.part, next.turn) = if ends_part { (id.part + 1, 0) } else { (id.part, id.turn + 1) };
        next.index += 1;
        (range, id)
    };
    KeyRange::between(&keys).into_iter().zip(ends_part.into_iter().chain([true])).map(number).collect()
}

/// Sorted runs, and the tasks that will read them.
struct Ranges<'a> {
    runtime: Arc<Runtime>,
    runs: Arc<[Run]>,
    tasks: Vec<(KeyRange, TaskId)>,
    next: AtomicUsize,
    unfinished: Mutex<BTreeSet<usize>>,
    plan: StagePlan,
    spool_memory: usize,
    skip: usize,
    grouping: Option<Grouping<'a>>,
}

impl Ranges<'_> {
    /// Gives back memory as the tasks finish, so that the next shuffle, or the page cache, can have it.
    fn finish(&self, task: usize) {
        let mut unfinished = self.unfinished.locked();
        unfinished.remove(&task);
        let first = unfinished.first().copied().filter(|&first| first > task);
        drop(unfinished);
        if let Some(first) = first {
            self.runs.iter().for_each(|run| run.release_below(&self.tasks[first].0.lower));
        }
    }
}

struct ReduceStage<'a, R, Types> {
    ranges: Ranges<'a>,
    reducer: R,
    types: PhantomData<Types>,
}

impl<R, K, V, K2, V2> Stage for ReduceStage<'_, R, fn(&K, &V, &K2, &V2)>
where
    R: Reducer<K, V, K2, V2>,
    K: Data + ?Sized,
    V: Data + ?Sized,
    K2: Data + ?Sized,
    V2: Data + ?Sized,
{
    fn phase(&self) -> Phase {
        Phase::Reduce
    }

    fn plan(&self) -> StagePlan {
        self.ranges.plan
    }

    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        let ranges = &self.ranges;
        let merger = Merger::new(&ranges.runtime, &ranges.runs, ranges.tasks.iter().map(|(range, _)| range))?;
        let groups = Groups::<K, V>::new(merger, ranges.skip, ranges.grouping.clone())?;
        Ok(Box::new(ReduceWorker {
            ranges,
            groups,
            reducer: &self.reducer,
            done: None,
            types: PhantomData::<fn(&K2, &V2)>,
        }))
    }
}

struct ReduceWorker<'s, R, K: Data + ?Sized, V: Data + ?Sized, Types> {
    ranges: &'s Ranges<'s>,
    groups: Groups<'s, K, V>,
    reducer: &'s R,
    /// The task that it ran last.
    done: Option<usize>,
    types: PhantomData<Types>,
}

impl<R, K, V, K2, V2> Worker for ReduceWorker<'_, R, K, V, fn(&K2, &V2)>
where
    R: Reducer<K, V, K2, V2>,
    K: Data + ?Sized,
    V: Data + ?Sized,
    K2: Data + ?Sized,
    V2: Data + ?Sized,
{
    fn claim(&mut self) -> Result<Option<TaskId>> {
        // Not sooner: the next task's output waits until this one has ended.
        self.done.take().into_iter().for_each(|task| self.ranges.finish(task));
        Ok(self.ranges.tasks.get(self.ranges.next.fetch_add(1, Relaxed)).map(|(_, id)| *id))
    }

    fn run(&mut self, id: TaskId, out: &mut Collector<'_>) -> Result<()> {
        let mut task = Task::new(&self.ranges.runtime, id, self.ranges.spool_memory);
        let mut reducer = self.reducer.clone();
        let groups = loop {
            let mut groups = 0;
            self.groups.seek(&self.ranges.tasks[id.index as usize].0)?;
            reducer.setup(&mut Emitter::new(out, &mut task, &[]))?;
            let reduced = catch(|| {
                crate::base::scan::widest(
                    #[inline(always)]
                    || {
                        while !task.rerun
                            && let Some((key, mut values)) = self.groups.next_group()?
                        {
                            let window = values.window();
                            reducer.reduce(key, &mut values, &mut Emitter::new(out, &mut task, window))?;
                            groups += 1;
                        }
                        Ok(())
                    },
                )
            });
            reduced
                .map_err(|error| error.at_key("reducer", || Description::of_encoded::<K>(self.groups.last_key())))?;
            if !task.rerun {
                reducer.cleanup(&mut Emitter::new(out, &mut task, &[]))?;
            }
            if !std::mem::take(&mut task.rerun) {
                break groups;
            }
        };
        self.ranges.runtime.record(|report| report.groups += groups);
        task.commit();
        self.done = Some(id.index as usize);
        Ok(())
    }
}
