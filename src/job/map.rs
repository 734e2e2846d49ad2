//! The map stage: splits, in input order, through their mappers.

use std::collections::{BTreeMap, VecDeque};
use std::marker::PhantomData;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use super::resumable::{Passed, Resumable};
use super::stage::{Demand, Stage, Worker};
use super::task::{Emitter, Task};
use super::traits::Mapper;
use crate::base::config::Config;
use crate::base::error::{Error, Result, catch};
use crate::base::memory::{KIB, Lease};
use crate::base::notice::Phase;
use crate::base::signature::Signature;
use crate::base::sync::Locked;
use crate::codec::Data;
use crate::io::input::{Input, InputSize, Split};
use crate::shuffle::plan::{self, Resources, StagePlan};
use crate::shuffle::{Collector, Runtime, TaskId};

/// Several inputs, each with its own format and mapper, for [`Job::map_each`](crate::Job::map_each).
///
/// They count as one input in the order of adding: for one key, the first input's values come first.
pub struct Inputs<'a, K: ?Sized, V: ?Sized> {
    feeds: VecDeque<Box<dyn Feed<'a> + 'a>>,
    types: PhantomData<fn(&K, &V)>,
}

impl<K: Data + ?Sized, V: Data + ?Sized> Default for Inputs<'_, K, V> {
    fn default() -> Self {
        Self::new()
    }
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Inputs<'a, K, V> {
    /// No inputs yet.
    pub fn new() -> Self {
        Self { feeds: VecDeque::new(), types: PhantomData }
    }

    /// Adds an input and its mapper.
    #[must_use]
    pub fn with<I: Input + 'a>(mut self, input: I, mapper: impl Mapper<I::Record, K, V> + 'a) -> Self {
        let kept = mapper.combines().then(|| Arc::new(Kept(Mutex::default(), PhantomData)));
        self.feeds.push_back(Box::new(Mapped::<_, _, I::Record, K, V> { source: input, mapper, kept }));
        self
    }

    /// The same inputs, for code that sees only encoded pairs.
    pub(super) fn encoded(self) -> Inputs<'a, [u8], [u8]> {
        Inputs { feeds: self.feeds, types: PhantomData }
    }

    #[cfg(feature = "yarn")]
    pub(super) fn divisible(&mut self) -> Result<Vec<&mut dyn crate::io::input::Divisible>> {
        self.feeds.iter_mut().map(|feed| feed.divisible()).collect()
    }

    /// Whether a mapper [combines](Mapper::combines) its own pairs.
    #[cfg(feature = "yarn")]
    pub(super) fn combine(&self) -> bool {
        self.feeds.iter().any(|feed| feed.kept().is_some())
    }

    #[cfg(feature = "yarn")]
    pub(super) fn kept(&mut self) -> Result<Signature> {
        let mut signature = Signature::new();
        self.feeds.iter_mut().try_for_each(|feed| feed.sign_code(&mut signature))?;
        Ok(signature)
    }

    #[cfg(feature = "yarn")]
    pub(super) fn open(&mut self, config: &Config) -> Result<()> {
        self.feeds.iter_mut().try_for_each(|feed| feed.open(config).map(drop))
    }

    pub(super) fn start(mut self, runtime: &Arc<Runtime>, demand: Demand) -> Result<Box<dyn Stage + 'a>> {
        let (mut total, mut splits, mut memory) = (Some(0_u64), Some(0), 0);
        for feed in &mut self.feeds {
            let size = feed.open(&runtime.config)?;
            total = total.zip(size.bytes).map(|(total, bytes)| total.saturating_add(bytes));
            splits = splits.zip(size.splits).map(|(all, more)| all + more);
            memory += size.memory;
        }
        let has = runtime.resources();
        let free = has.free.saturating_sub(memory + demand.memory);
        let has = Resources { free, threads: has.threads.min(demand.max_workers), ..has };
        let kept: Vec<_> = self.feeds.iter().filter_map(|feed| feed.kept()).collect();
        let wants_small_splits = demand.combining || !kept.is_empty() || demand.takes_turns;
        let mut plan = plan::map(has, total, splits, runtime.config.split_size, wants_small_splits);
        if !kept.is_empty() {
            plan = plan::combining_in_mappers(has, plan);
        }
        let kept = if demand.shuffles { kept } else { Vec::new() };
        plan.memory += memory;
        let gather = if splits.is_some() { 0 } else { plan.task_size as u64 / 4 };
        let queue = Mutex::new(Queue { feeds: self.feeds, passed: Passed::default(), error: None });
        Ok(Box::new(MapStage { runtime: runtime.clone(), plan, gather, queue, kept, workers: AtomicUsize::new(0) }))
    }
}

/// An input or a split, with its mapper.
struct Mapped<S, M, R: ?Sized, K: ?Sized, V: ?Sized> {
    source: S,
    mapper: M,
    kept: Option<Arc<Kept<M, R, K, V>>>,
}

/// The clones of a mapper that combines, by the number of the worker that keeps each between its splits.
struct Kept<M, R: ?Sized, K: ?Sized, V: ?Sized>(Mutex<BTreeMap<usize, M>>, PhantomData<fn(&R, &K, &V)>);

trait Cleanup: Send + Sync {
    fn cleanup(&self, worker: usize, out: &mut Collector<'_>, task: &mut Task) -> Result<()>;
}

impl<M: Mapper<R, K, V>, R: ?Sized, K: Data + ?Sized, V: Data + ?Sized> Cleanup for Kept<M, R, K, V> {
    fn cleanup(&self, worker: usize, out: &mut Collector<'_>, task: &mut Task) -> Result<()> {
        let mapper = self.0.locked().remove(&worker);
        Ok(mapper.map_or(Ok(()), |mut mapper| mapper.cleanup(&mut Emitter::new(out, task, &[])))?)
    }
}

trait Feed<'a>: Send {
    fn open(&mut self, config: &Config) -> Result<InputSize>;
    fn sign(&self, signature: &mut Signature) -> Result<()>;
    fn next_split(&mut self, size: usize) -> Result<Option<Box<dyn Work + 'a>>>;
    fn kept(&self) -> Option<Arc<dyn Cleanup + 'a>>;
    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::io::input::Divisible>;
    /// Signs the format and the mapper, but no file.
    #[cfg(feature = "yarn")]
    fn sign_code(&mut self, signature: &mut Signature) -> Result<()>;
}

trait Work: Send {
    fn size(&self) -> u64;
    /// `keeper` is the number of the worker, if that keeps the mappers that combine.
    fn run(self: Box<Self>, out: &mut Collector<'_>, task: &mut Task, keeper: Option<usize>) -> Result<()>;
}

impl<'a, I: Input + 'a, M: Mapper<I::Record, K, V> + 'a, K: Data + ?Sized, V: Data + ?Sized> Feed<'a>
    for Mapped<I, M, I::Record, K, V>
{
    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.source.open(config)
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.source.sign(signature)?;
        Ok(self.mapper.sign(signature)?)
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::io::input::Divisible> {
        self.source.divisible()
    }

    #[cfg(feature = "yarn")]
    fn sign_code(&mut self, signature: &mut Signature) -> Result<()> {
        self.source.divisible()?.sign_format(signature);
        Ok(self.mapper.sign(signature)?)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Box<dyn Work + 'a>>> {
        let Some(split) = self.source.next_split(size)? else { return Ok(None) };
        Ok(Some(Box::new(Mapped { source: split, mapper: self.mapper.clone(), kept: self.kept.clone() })))
    }

    fn kept(&self) -> Option<Arc<dyn Cleanup + 'a>> {
        self.kept.clone().map(|kept| kept as _)
    }
}

impl<S: Split, M: Mapper<S::Record, K, V>, K: Data + ?Sized, V: Data + ?Sized> Work for Mapped<S, M, S::Record, K, V> {
    fn size(&self) -> u64 {
        self.source.size()
    }

    fn run(self: Box<Self>, out: &mut Collector<'_>, task: &mut Task, keeper: Option<usize>) -> Result<()> {
        let Self { source: split, mapper, kept } = *self;
        let kept = kept.zip(keeper);
        let earlier = kept.as_ref().and_then(|(kept, worker)| kept.0.locked().remove(worker));
        let (is_new, mut mapper) = (earlier.is_none(), earlier.unwrap_or(mapper));
        (task.file, task.base) = (split.file().map(Into::into), split.base());
        let (mut records, mut at) = (0, u64::MAX);
        let mapped = catch(|| {
            crate::base::scan::widest(
                #[inline(always)]
                || {
                    let mut out = Emitter::new(out, task, split.bytes());
                    if is_new {
                        mapper.setup(&mut out)?;
                    }
                    split.read(
                        #[inline(always)]
                        |offset, record| {
                            (records, at) = (records + mapper.records_in(record), offset);
                            mapper.map(offset, record, &mut out)
                        },
                    )?;
                    at = u64::MAX;
                    match &kept {
                        Some((kept, worker)) => drop(kept.0.locked().insert(*worker, mapper)),
                        None => mapper.cleanup(&mut out)?,
                    }
                    Ok(())
                },
            )
        });
        mapped.map_err(|error| error.blame((at != u64::MAX).then_some(at), |offset| split.locate(offset)))?;
        task.runtime.record(|report| {
            report.splits += 1;
            report.input_bytes += split.size();
            report.input_records += records;
        });
        task.runtime.advance(split.size())
    }
}

struct MapStage<'a> {
    runtime: Arc<Runtime>,
    plan: StagePlan,
    /// A task takes splits until they hold more than this.
    gather: u64,
    queue: Mutex<Queue<'a>>,
    /// The mappers that workers keep from split to split.
    kept: Vec<Arc<dyn Cleanup + 'a>>,
    /// How many workers it has made.
    workers: AtomicUsize,
}

struct Queue<'a> {
    feeds: VecDeque<Box<dyn Feed<'a> + 'a>>,
    passed: Passed,
    /// An error that waits for the splits before it to be handed out.
    error: Option<Error>,
}

impl<'a> Queue<'a> {
    fn next_split(&mut self, size: usize) -> Result<Option<Box<dyn Work + 'a>>> {
        while let Some(feed) = self.feeds.front_mut() {
            let Some(split) = catch(|| feed.next_split(size))? else {
                self.feeds.pop_front();
                continue;
            };
            match self.passed.splits.last_mut() {
                Some((asked, count)) if *asked == size as u64 => *count += 1,
                _ => self.passed.splits.push((size as u64, 1)),
            }
            self.passed.bytes += split.size();
            return Ok(Some(split));
        }
        Ok(None)
    }
}

impl<'a> MapStage<'a> {
    fn queue(&self) -> MutexGuard<'_, Queue<'a>> {
        self.queue.locked()
    }
}

impl Resumable for MapStage<'_> {
    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.queue().feeds.iter().try_for_each(|feed| {
            signature.add("input");
            feed.sign(signature)
        })
    }

    fn tasks(&self) -> u64 {
        self.queue().passed.tasks
    }

    fn passed(&self) -> Passed {
        self.queue().passed.clone()
    }

    fn skip(&self, passed: Passed) -> Result<()> {
        let queue = &mut *self.queue();
        for size in passed.splits.iter().flat_map(|&(size, count)| (0..count).map(move |_| size as usize)) {
            self.runtime.advance(queue.next_split(size)?.map_or(0, |split| split.size()))?;
        }
        if (&queue.passed.splits, queue.passed.bytes) != (&passed.splits, passed.bytes) {
            return Err(Error::data("the input is not cut as it was for the checkpoint; empty that folder"));
        }
        queue.passed = passed;
        Ok(())
    }
}

impl Stage for MapStage<'_> {
    fn resumable(&self) -> Option<&dyn Resumable> {
        Some(self)
    }

    fn phase(&self) -> Phase {
        Phase::Map
    }

    fn plan(&self) -> StagePlan {
        self.plan
    }

    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        let keeper = (!self.kept.is_empty()).then(|| self.workers.fetch_add(1, Relaxed));
        let combining = self.runtime.budget.take(self.plan.combining_memory);
        Ok(Box::new(MapWorker { stage: self, splits: Vec::new(), keeper, combining, last: None }))
    }
}

struct MapWorker<'s, 'a> {
    stage: &'s MapStage<'a>,
    splits: Vec<Box<dyn Work + 'a>>,
    /// Its number, if it keeps mappers.
    keeper: Option<usize>,
    /// The memory of those mappers.
    combining: Lease,
    last: Option<TaskId>,
}

impl MapWorker<'_, '_> {
    fn task(&self, id: TaskId) -> Task {
        let mut task = Task::new(&self.stage.runtime, id, 64 * KIB);
        task.combining_memory = self.stage.plan.combining_memory / self.stage.kept.len().max(1);
        task
    }
}

impl Worker for MapWorker<'_, '_> {
    /// Small files are gathered into one task, or each would make a run of its own.
    fn claim(&mut self) -> Result<Option<TaskId>> {
        let size = self.stage.plan.task_size;
        let queue = &mut *self.stage.queue();
        let mut gathered = 0;
        while gathered <= self.stage.gather {
            match queue.next_split(size) {
                Ok(Some(split)) => {
                    gathered += split.size().max(KIB as u64);
                    self.splits.push(split);
                }
                Ok(None) => break,
                Err(error) => (queue.error, queue.feeds) = (Some(error), VecDeque::new()),
            }
        }
        if self.splits.is_empty() {
            return queue.error.take().map_or(Ok(None), Err);
        }
        let index = queue.passed.tasks;
        queue.passed.tasks += 1;
        Ok(Some(TaskId { index, part: index, turn: 0, ends_part: true }))
    }

    fn run(&mut self, id: TaskId, out: &mut Collector<'_>) -> Result<()> {
        let mut task = self.task(id);
        self.last = Some(id);
        self.splits.drain(..).try_for_each(|split| split.run(out, &mut task, self.keeper))?;
        task.commit();
        Ok(())
    }

    fn unfinished(&self) -> Option<TaskId> {
        self.keeper.and(self.last)
    }

    fn finish(&mut self, out: &mut Collector<'_>) -> Result<()> {
        let Some((worker, id)) = self.keeper.zip(self.last.take()) else { return Ok(()) };
        let mut task = self.task(id);
        self.stage.kept.iter().try_for_each(|kept| kept.cleanup(worker, out, &mut task))?;
        self.combining.shrink_to(0);
        task.commit();
        Ok(())
    }
}
