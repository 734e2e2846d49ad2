//! Lets other processes run a job a round at a time: a map, a shuffle and a reduce.
//!
//! Every process builds the same job and runs one share of it here, on the ordinary engine. The [`Delegate`] says
//! which share, and carries the pairs between them.

use std::any::Any;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::builtin::Identity;
use super::execute;
use super::groups::Grouping;
use super::map::Inputs;
use super::partition::{MAX_PARTITIONS, NUMBER_LEN, Partitioning, group_of};
pub(crate) use super::recipe::Rounds;
use super::recipe::{Reduction, Step, map_stage, through};
use super::reduce::Shuffle;
use super::stage::{Stage, Start, Worker};
use crate::base::config::{Config, Coordinator};
use crate::base::error::{Error, Result, TaskResult};
use crate::base::memory::Budget;
use crate::base::notice::Phase;
use crate::base::signature::Signature;
use crate::base::sync::Locked;
use crate::io::input::Divisible;
use crate::io::output::{Output, PartWriter, Settings, Sharing, Target};
use crate::io::scratch::Scratch;
use crate::shuffle::plan::StagePlan;
use crate::shuffle::{Collector, Report, Runtime, TaskId};

/// Takes over the jobs of a [`Config`].
pub(crate) trait Delegate: Coordinator {
    fn run<'a>(
        &self,
        round: Round<'a>,
        later: Rounds<'a>,
        output_stage: OutputStage<'_, 'a, '_>,
        config: &Config,
    ) -> Result<Report>;

    /// See [`fill_once`](super::fill_once).
    fn fill_once(&self, scratch: &Scratch, config: &Config, fill: &mut dyn FnMut() -> Result<()>) -> Result<()>;
}

struct Installed(Arc<dyn Delegate>);

impl Coordinator for Installed {
    fn agree(&self, find: &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.0.agree(find)
    }

    fn answers(&self) -> usize {
        self.0.answers()
    }

    fn start_again(&self, answers: usize) {
        self.0.start_again(answers);
    }
}

/// Has the jobs that run with `config` go through `delegate`.
pub(crate) fn install(config: &mut Config, delegate: Arc<dyn Delegate>) {
    config.delegate = Some(Arc::new(Installed(delegate)));
}

pub(super) fn installed(config: &Config) -> Option<&dyn Delegate> {
    let coordinator: &dyn Any = config.delegate.as_deref()?;
    coordinator.downcast_ref::<Installed>().map(|installed| &*installed.0)
}

/// Encoded pairs, as the input of a stage.
pub(crate) type Encoded<'a> = Inputs<'a, [u8], [u8]>;

/// How the pairs of the map may be divided among reducers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Division {
    /// There is no reduce.
    None,
    /// Into this many partitions, by the job's own rule.
    Fixed(usize),
    /// Into this many partitions, each a key range.
    Ranges(usize),
    /// Into any number of key ranges, whose results make one partition.
    Free,
}

/// One round: a map, and a shuffle and a reduce if the job has any. The last round also has the steps after its reduce.
pub(crate) struct Round<'a> {
    inputs: Encoded<'a>,
    maps: Vec<Step<'a>>,
    reduction: Option<Reduction<'a>>,
    last_steps: Vec<Step<'a>>,
}

type Finish<'f, 'a, 'o> = Box<dyn FnOnce(Start<'a>, Settings<'o>) -> Result<Report> + 'f>;

/// The output.
pub(crate) struct OutputStage<'f, 'a, 'o> {
    phase: Phase,
    output: Settings<'o>,
    finish: Finish<'f, 'a, 'o>,
}

/// The first round, the later ones and the output.
pub(super) fn part<'f, 'a, 'o>(
    inputs: Encoded<'a>,
    mut rounds: Rounds<'a>,
    output: Settings<'o>,
    finish: Finish<'f, 'a, 'o>,
) -> Result<(Round<'a>, Rounds<'a>, OutputStage<'f, 'a, 'o>)> {
    let mut partitionings = rounds.reductions.iter().flat_map(|(_, reduction)| &reduction.shuffle.partitioning);
    if partitionings.any(|partitioning| !(1..=MAX_PARTITIONS).contains(&partitioning.count)) {
        return Err(Error::usage(format!("a job has from 1 to {MAX_PARTITIONS} partitions")));
    }
    let phase = if rounds.is_empty() { Phase::Map } else { Phase::Reduce };
    Ok((rounds.take(inputs), rounds, OutputStage { phase, output, finish }))
}

impl<'a> Rounds<'a> {
    /// The number of shuffles.
    pub(crate) fn len(&self) -> usize {
        self.reductions.len()
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.reductions.is_empty()
    }

    /// Takes off the next round, which is to read `inputs`.
    pub(crate) fn take(&mut self, inputs: Encoded<'a>) -> Round<'a> {
        let first = self.reductions.pop_front();
        let rest = if self.is_empty() { std::mem::take(&mut self.rest) } else { Vec::new() };
        match first {
            Some((maps, reduction)) => Round { inputs, maps, reduction: Some(reduction), last_steps: rest },
            None => Round { inputs, maps: rest, reduction: None, last_steps: Vec::new() },
        }
    }

    /// Puts `round` back in front, and gives its inputs.
    pub(crate) fn put_back(&mut self, Round { inputs, maps, reduction, last_steps }: Round<'a>) -> Encoded<'a> {
        self.rest.extend(last_steps);
        match reduction {
            Some(reduction) => self.reductions.push_front((maps, reduction)),
            None => self.rest = maps,
        }
        inputs
    }

    /// What the tasks of `round`, of those after it and of the `output` add to, beside their pairs.
    pub(crate) fn kept(&self, round: &mut Round<'_>, output: &OutputStage<'_, '_, '_>) -> Result<Signature> {
        let (mut all, mut of_output) = (Signature::new(), Signature::new());
        if let Target::Kept(scratch) = &output.output.target {
            of_output.scratches.push(scratch.clone());
        }
        [&round.inputs.kept()?].into_iter().chain(&self.kept).chain([&of_output]).for_each(|own| all.keep_all(own));
        Ok(all)
    }
}

impl<'a> Round<'a> {
    /// The inputs. One that cannot be divided among processes is an error that names it.
    pub(crate) fn inputs(&mut self) -> Result<Vec<&mut dyn Divisible>> {
        self.inputs.divisible()
    }

    /// Has the formats see the starts of their files, which a later step or an output may ask about.
    pub(crate) fn open(&mut self, config: &Config) -> Result<()> {
        self.inputs.open(config)
    }

    pub(crate) fn division(&self) -> Division {
        let Some(reduction) = &self.reduction else { return Division::None };
        match reduction.shuffle.partitioning.as_ref().filter(|partitioning| partitioning.count != 1) {
            Some(partitioning) if partitioning.is_numbered() => Division::Fixed(partitioning.count),
            Some(partitioning) => Division::Ranges(partitioning.count),
            None if reduction.is_stateless => Division::Free,
            None => Division::Fixed(1),
        }
    }

    /// Maps the inputs, which should be a sample, and gives the keys that cut them into `count` ranges, if reducers take ranges.
    pub(crate) fn bounds(self, count: usize, config: &Config) -> Result<Vec<Vec<u8>>> {
        if count <= 1 || matches!(self.division(), Division::Fixed(_)) {
            return Ok(Vec::new());
        }
        let (ranges, grouping) =
            (Partitioning::by_ranges(count), self.reduction.and_then(|reduction| reduction.shuffle.grouping));
        if let Some(mut sampler) = ranges.router(config, grouping.as_ref())? {
            let mut copy = Vec::new();
            for_each_pair(map_stage(self.inputs, self.maps), config, |key, _| {
                key.clone_into(&mut copy);
                sampler.route(&mut copy)
            })?;
        }
        Ok(ranges.sampled_bounds())
    }

    /// Maps and combines as task number `task`, and calls `each` with every pair, in order, and its reducer.
    /// Key ranges start at `bounds`.
    pub(crate) fn map(
        self,
        task: u64,
        bounds: &[Vec<u8>],
        config: &Config,
        mut each: impl FnMut(usize, &[u8], &[u8]) -> Result<()> + Send,
    ) -> Result<Report> {
        let Shuffle { combining, partitioning, grouping, .. } =
            self.reduction.map(|reduction| reduction.shuffle).unwrap_or_default();
        // Only before a shuffle does a mapper combine the pairs of several splits.
        let combines = combining.is_some() || self.inputs.combine();
        let mut start = relabel(map_stage(self.inputs, self.maps), Phase::Map, Some(task));
        if combines {
            let shuffle = Shuffle { combining, ..Shuffle::default() };
            start = Box::new(|runtime, demand| shuffle.start::<[u8], [u8], _, _>(start, Identity, runtime, demand));
        }
        let numbering = partitioning.filter(Partitioning::is_numbered);
        let router = numbering.as_ref().map(|numbering| numbering.router(config, grouping.as_ref())).transpose()?;
        let (mut router, mut numbered) = (router.flatten(), Vec::new());
        let mut report = for_each_pair(start, config, |key, value| {
            let Some(router) = &mut router else { return each(range_of(key, bounds, grouping.as_ref()), key, value) };
            numbered.resize(NUMBER_LEN, 0);
            numbered.extend_from_slice(key);
            router.route(&mut numbered)?;
            each(u32::from_be(bytemuck::pod_read_unaligned(&numbered[..NUMBER_LEN])) as usize, key, value)
        })?;
        router.map_or(Ok(()), |mut router| router.finish())?;
        report.pairs_shuffled = report.pairs_shuffled.max(report.output_records);
        Ok(report)
    }

    /// Runs the map of a job that has no reduce into `output`.
    pub(crate) fn map_only(self, task: u64, config: &Config, output: Settings<'_>) -> Result<Report> {
        run(relabel(map_stage(self.inputs, self.maps), Phase::Map, Some(task)), config, output)
    }

    /// Sorts and reduces `pairs`, which are all or a range of `partition`, into `output`.
    pub(crate) fn reduce(
        mut self,
        partition: u64,
        pairs: Encoded<'a>,
        config: &Config,
        output: Settings<'_>,
    ) -> Result<Report> {
        self.open(config)?;
        // Their mappers can hold much memory.
        drop((self.inputs, self.maps));
        let Reduction { shuffle, reduce, .. } = self.reduction.ok_or_else(|| Error::usage("the job has no reduce"))?;
        let start = reduce(Shuffle { partitioning: None, ..shuffle }, map_stage(pairs, Vec::new()));
        run(through(relabel(start, Phase::Reduce, Some(partition)), self.last_steps), config, output)
    }
}

impl<'a, 'o> OutputStage<'_, 'a, 'o> {
    /// Whether it is for a later job, which finds it wherever each task has left its share.
    pub(crate) fn is_kept(&self) -> bool {
        matches!(self.output.target, Target::Kept(_))
    }

    /// See [`Settings::sharing`].
    pub(crate) fn sharing(&self) -> Option<(&Path, Sharing)> {
        self.output.sharing()
    }

    /// What a task with the partition `part` writes of it at `place`.
    pub(crate) fn share(self, place: PathBuf, part: u64) -> Settings<'o> {
        self.output.share(place, if self.phase == Phase::Map { "part-m-" } else { "part-r-" }, part)
    }

    /// Opens the output, and then calls `delegated`. That gives the results of some rounds, with a split for each part, or else the
    /// job's own inputs; and the rounds that are left to run here.
    pub(crate) fn finish(
        self,
        delegated: impl FnOnce() -> Result<(Encoded<'a>, Rounds<'a>)> + Send + 'a,
    ) -> Result<Report> {
        let phase = self.phase;
        let start: Start<'a> = Box::new(move |runtime, demand| {
            let (results, left) = delegated()?;
            let phase = if left.is_empty() { phase } else { Phase::Map };
            left.after(relabel(map_stage(results, Vec::new()), phase, None))(runtime, demand)
        });
        (self.finish)(start, self.output)
    }

    /// Lets the format begin and end a file that goes nowhere: it may object to what the whole input has shown.
    pub(crate) fn approve(self, config: &Config) -> Result<()> {
        let nowhere = Settings { target: Target::Writer(Box::new(std::io::sink())), sent: None, ..self.output };
        run(map_stage(Inputs::new(), Vec::new()), config, nowhere).map(drop)
    }
}

fn range_of(key: &[u8], bounds: &[Vec<u8>], grouping: Option<&Grouping<'_>>) -> usize {
    let group = group_of(key, grouping);
    bounds.partition_point(|bound| **bound <= *group)
}

/// Runs on one thread, which keeps the pairs in order.
fn run(start: Start<'_>, config: &Config, output: Settings<'_>) -> Result<Report> {
    let mut config = config.clone().threads(1);
    (config.delegate, config.pool, config.joint_commit) = (None, None, None);
    execute(start, &Runtime::new(&config, Budget::new(config.memory)), output)
}

fn for_each_pair(
    start: Start<'_>,
    config: &Config,
    each: impl FnMut(&[u8], &[u8]) -> Result<()> + Send,
) -> Result<Report> {
    let each = Mutex::new(each);
    let format = |key: &[u8], value: &[u8], _: &mut PartWriter<'_>| -> TaskResult { Ok(each.locked()(key, value)?) };
    run(start, config, Output::<[u8], [u8]>::writer(std::io::sink(), format).settings)
}

/// Gives a stage the phase, and its tasks the partition, that they have in the whole job.
fn relabel(start: Start<'_>, phase: Phase, part: Option<u64>) -> Start<'_> {
    Box::new(move |runtime, demand| Ok(Box::new(Relabelled { inner: start(runtime, demand)?, phase, part })))
}

struct Relabelled<T> {
    inner: T,
    phase: Phase,
    part: Option<u64>,
}

impl Stage for Relabelled<Box<dyn Stage + '_>> {
    fn phase(&self) -> Phase {
        self.phase
    }

    fn plan(&self) -> StagePlan {
        self.inner.plan()
    }

    fn worker(&self) -> Result<Box<dyn Worker + '_>> {
        Ok(Box::new(Relabelled { inner: self.inner.worker()?, phase: self.phase, part: self.part }))
    }
}

impl Worker for Relabelled<Box<dyn Worker + '_>> {
    fn claim(&mut self) -> Result<Option<TaskId>> {
        self.inner.claim()
    }

    fn run(&mut self, id: TaskId, out: &mut Collector<'_>) -> Result<()> {
        self.inner.run(TaskId { part: self.part.unwrap_or(id.part), ..id }, out)
    }

    fn unfinished(&self) -> Option<TaskId> {
        self.inner.unfinished()
    }

    fn finish(&mut self, out: &mut Collector<'_>) -> Result<()> {
        self.inner.finish(out)
    }
}
