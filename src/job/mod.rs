//! Jobs: typed mappers and reducers on top of the inputs, the shuffle and the outputs.

mod balance;
mod builtin;
mod chain;
mod combine;
#[cfg(feature = "yarn")]
pub(crate) mod delegate;
mod groups;
mod inlet;
mod map;
mod pairs;
mod partition;
mod recipe;
mod reduce;
mod resumable;
mod resume;
mod sorter;
mod stage;
pub(crate) mod stream;
mod task;
mod traits;

use std::marker::PhantomData;
use std::sync::Arc;

pub use balance::Balance;
pub use builtin::{Identity, Max, Min, Sum, Summable};
pub use groups::Values;
pub use map::Inputs;
pub use pairs::Pairs;
pub use sorter::{Pusher, Sorted, Sorter, sort};
pub use stream::PairStream;
pub use task::{Emitter, Task};
pub use traits::{Combiner, Mapper, Partitioner, Reducer};

use self::partition::Partitioning;
use self::recipe::Recipe;
use self::reduce::Shuffle;
use self::stage::{Demand, Start, run_stage};
use crate::base::config::Config;
use crate::base::error::{Error, Result, catch};
use crate::base::memory::Budget;
use crate::base::notice::Phase;
use crate::codec::{Data, Decoder, Part};
use crate::io::input::Input;
use crate::io::output::{Output, Settings, Sink};
use crate::shuffle::plan::{self, Resources};
use crate::shuffle::{Intake, Report, Runtime, Spool};

/// A recipe for pairs of `K` and `V`. Nothing runs until [`write`](Self::write), [`run`](Self::run) or
/// [`stream`](Self::stream).
///
/// A job starts with a map. Each [`reduce`](Self::reduce) shuffles the pairs so far, as the calls before it
/// have said, and makes new ones. All of a chain shares one budget.
///
/// ```
/// use millrace::{Config, Emitter, Job, Records, Sum};
///
/// let lines = Records::new(["to be or", "not to be"]);
/// let job = Job::map(lines, |_: u64, line: &str, out: &mut Emitter<str, u64>| {
///     line.split(' ').try_for_each(|word| out.emit(word, 1))
/// });
/// let counts = job.combine(Sum).reduce(Sum).run(&Config::new())?;
/// let counts: Vec<_> = counts.collect::<Result<_, _>>()?;
/// assert_eq!(counts[..2], [("be".to_owned(), 2), ("not".to_owned(), 1)]);
/// # Ok::<(), millrace::Error>(())
/// ```
#[must_use = "a job does nothing until it is written or run"]
pub struct Job<'a, K: ?Sized, V: ?Sized> {
    recipe: Recipe<'a>,
    shuffle: Shuffle<'a>,
    types: PhantomData<fn(&K, &V)>,
}

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Job<'a, K, V> {
    fn new(recipe: Recipe<'a>) -> Self {
        Self { recipe, shuffle: Shuffle::default(), types: PhantomData }
    }

    /// The pairs that `mapper` makes of `input`. Written as it is, this is a map-only job.
    pub fn map<I: Input + 'a>(input: I, mapper: impl Mapper<I::Record, K, V> + 'a) -> Self {
        Self::map_each(Inputs::new().with(input, mapper))
    }

    /// The pairs of several inputs.
    pub fn map_each(inputs: Inputs<'a, K, V>) -> Self {
        Self::new(Recipe::new(inputs.encoded()))
    }

    /// Folds values of equal keys in the next shuffle.
    pub fn combine(mut self, combiner: impl Combiner<V> + 'a) -> Self {
        self.shuffle.combining = Some(combine::with_combiner::<K, V>(combiner));
        self
    }

    /// Lets a reducer serve as the combiner. It must emit one pair for each key, with that key; its counters
    /// are dropped. A [`Combiner`] is faster.
    pub fn combine_with_reducer(mut self, reducer: impl Reducer<K, V, K, V> + 'a) -> Self {
        self.shuffle.combining = Some(combine::with_reducer(reducer));
        self
    }

    /// Divides the next shuffle into `count` partitions by a hash that is the same on every machine.
    pub fn partitions(mut self, count: usize) -> Self {
        self.shuffle.partitioning = Some(Partitioning::by_hash(count));
        self
    }

    /// Divides the next shuffle into `count` key ranges, so that the parts are sorted end to end. A sample
    /// gives each about as many distinct keys.
    pub fn range_partitions(mut self, count: usize) -> Self {
        self.shuffle.partitioning = Some(Partitioning::by_ranges(count));
        self
    }

    /// [`range_partitions`](Self::range_partitions) with nearly the same number of keys or pairs in each, at the cost of
    /// one more read of the sorted runs. Equal keys stay together.
    pub fn even_partitions(mut self, count: usize, balance: Balance) -> Self {
        self.shuffle.partitioning = Some(Partitioning::evenly(count, balance));
        self
    }

    /// Divides the next shuffle into `count` partitions as `partitioner` says.
    pub fn partition_by(mut self, count: usize, partitioner: impl Partitioner<K> + 'a) -> Self {
        self.shuffle.partitioning = Some(Partitioning::by(count, partitioner));
        self
    }

    /// A secondary sort on encoded keys: keys that start with the same prefix are one group.
    ///
    /// `prefix_len` is given the start of a key, and returns the length of its prefix, or `None` if the
    /// prefix is not all there. No prefix may be the start of another. Hash and range partitions keep a
    /// group together.
    pub fn group_by_prefix(mut self, prefix_len: impl Fn(&[u8]) -> Option<usize> + Send + Sync + 'a) -> Self {
        self.shuffle.grouping = Some(Arc::new(prefix_len));
        self
    }

    /// Shuffles the pairs, and gives each group to `reducer`.
    pub fn reduce<K2: Data + ?Sized, V2: Data + ?Sized>(
        self,
        reducer: impl Reducer<K, V, K2, V2> + 'a,
    ) -> Job<'a, K2, V2> {
        Job::new(self.recipe.reduce(self.shuffle, reducer))
    }

    /// Maps each pair again, with no file in between: this chains jobs. The offset is always 0.
    pub fn then<K2: Data + ?Sized, V2: Data + ?Sized>(
        self,
        mapper: impl Mapper<(K::Owned, V::Owned), K2, V2> + 'a,
    ) -> Job<'a, K2, V2> {
        let recipe = self.into_recipe();
        #[cfg(feature = "yarn")]
        let recipe = recipe.keeping(|signature| mapper.sign(signature));
        Job::new(recipe.then(|before| chain::through_mapper::<K, V, K2, V2>(before, mapper)))
    }

    /// Has a cluster gather from its tasks what `sign` keeps.
    #[cfg(feature = "ops")]
    pub(crate) fn keeping(self, sign: impl FnOnce(&mut crate::Signature) -> crate::TaskResult) -> Self {
        cfg_select! {
            feature = "yarn" => Self { recipe: self.recipe.keeping(sign), ..self },
            _ => {
                let _ = sign;
                self
            }
        }
    }

    /// The same for `scratches` that its tasks add to.
    #[cfg(feature = "ops")]
    pub(crate) fn filling(self, scratches: &[crate::io::scratch::Scratch]) -> Self {
        self.keeping(|signature| {
            signature.scratches.extend_from_slice(scratches);
            Ok(())
        })
    }

    /// Runs the job into `output`.
    pub fn write(self, config: &Config, output: Output<'_, K, V>) -> Result<Report> {
        let runtime = Runtime::new(config, Budget::new(config.memory));
        runtime.admit()?;
        self.into_recipe().execute(&runtime, output.settings, |start, settings| {
            let Some(namer) = output.namer else { return execute_last(start, &runtime, settings) };
            #[expect(clippy::needless_question_mark, reason = "the `?` shortens the stage's lifetime to the output's")]
            let named = chain::through_namer(Box::new(|runtime, demand| Ok(start(runtime, demand)?)), namer);
            let sorted: Start<'_> = Box::new(|runtime, demand| {
                Shuffle::default().start::<[u8], [u8], _, _>(named, Identity, runtime, demand)
            });
            execute(sorted, &runtime, settings)
        })
    }

    /// Runs the job to its end, and then gives its pairs to iterate over.
    pub fn run(self, config: &Config) -> Result<Pairs<K, V>> {
        let runtime = Runtime::new(config, Budget::new(config.memory));
        runtime.admit()?;
        let _lease = runtime.budget.take(config.memory / 8);
        let mut spool = Spool::new(&runtime, config.memory / 8)?;
        let settings = Output::<[u8], [u8]>::writer(pairs::SpoolWriter(&mut spool), pairs::frame).settings;
        let report =
            self.into_recipe().execute(&runtime, settings, |start, settings| execute(start, &runtime, settings))?;
        runtime.keep_for_result(config.memory / 8);
        Pairs::new(spool, report)
    }

    /// The pairs as they are, for a consumer that is no shuffle.
    fn into_recipe(self) -> Recipe<'a> {
        if self.shuffle.is_set() {
            let refusal = Error::usage("a combiner, partitions or a grouping need a reduce after them");
            return Recipe::new(Inputs::new()).then(|_| Box::new(|_, _| Err(refusal)));
        }
        self.recipe
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Job<'static, K, V> {
    /// Gives the job's pairs as they are made.
    ///
    /// The job starts, on a thread of its own, when the first pair is asked for. It waits while the reader is behind, and
    /// stops when the stream is dropped. With a [`pool`](Config::pool), its last stage stays on that one thread, so that
    /// a slow reader holds up no other job.
    pub fn stream(self, config: &Config) -> PairStream<K, V> {
        PairStream::new(config, move |config, pipe| {
            let runtime = Runtime::new(config, Budget::new(config.memory));
            runtime.admit()?;
            let settings = Output::<[u8], [u8]>::writer(pipe, pairs::frame).settings;
            self.into_recipe().execute(&runtime, settings, |start, settings| execute_last(start, &runtime, settings))
        })
    }
}

/// Has `fill` add to `scratch`. On a cluster only the submitter calls it, and the tasks get what it has added.
#[cfg(feature = "ops")]
pub(crate) fn fill_once(
    scratch: &crate::io::scratch::Scratch,
    config: &Config,
    mut fill: impl FnMut() -> Result<()>,
) -> Result<()> {
    #[cfg(feature = "yarn")]
    if let Some(delegate) = delegate::installed(config) {
        return delegate.fill_once(scratch, config, &mut fill);
    }
    let _ = (scratch, config);
    fill()
}

/// Runs the stages of a job. If its result is streamed, the last of them stays off the caller's pool.
fn execute_last(start: Start<'_>, runtime: &Arc<Runtime>, settings: Settings<'_>) -> Result<Report> {
    let start: Start<'_> = Box::new(|runtime, demand| {
        let stage = start(runtime, demand)?;
        if runtime.config.is_streamed {
            runtime.leave_pool();
            runtime.keep_for_result(runtime.budget.limit());
        }
        Ok(stage)
    });
    execute(start, runtime, settings)
}

impl<A: Part, B: Part, V: Data + ?Sized> Job<'_, (A, B), V> {
    /// A secondary sort: groups by the first part of the key, and orders each group by the second.
    ///
    /// The reducer gets the group's first key; [`Values::next_pair`] gives the others.
    pub fn group_by_first(self) -> Self {
        self.group_by_prefix(|key| {
            let mut input = Decoder::new(key);
            A::decode(&mut input, false).ok().map(|_| key.len() - input.rest().len())
        })
    }
}

/// Runs the last stage of a job into its output.
fn execute(start: Start<'_>, runtime: &Arc<Runtime>, output: Settings<'_>) -> Result<Report> {
    for path in runtime.config.side_files.values() {
        path.metadata().map_err(|cause| Error::io("open the side file", path, cause))?;
    }
    catch(|| {
        let sink = Sink::open(runtime, output)?;
        let (max_workers, memory) = sink.encoders();
        let (whole_partitions, takes_turns) = (sink.needs_whole_partitions(), sink.is_one_plain_file());
        let stage = start(
            runtime,
            Demand { combining: false, shuffles: false, takes_turns, max_workers, memory, whole_partitions },
        )?;
        let has = Resources { free: runtime.budget.free().saturating_sub(memory), ..runtime.resources() };
        let ahead = plan::output(has, stage.plan());
        let prefix = if stage.phase() == Phase::Map { "part-m-" } else { "part-r-" };

        if stage.phase() == Phase::Map {
            runtime.announce(stage.plan(), None)?;
        }
        let phase = runtime.enter(stage.phase(), stage.plan().total);
        sink.begin()?;
        run_stage(runtime, &*stage, &Intake::batched(has.budget), &|| sink.drain(prefix, ahead), &|| false)?;
        drop((stage, phase));
        let _phase = runtime.enter(Phase::Commit, None);
        sink.commit()
    })?;
    runtime.close_checkpoint();
    Ok(runtime.report())
}
