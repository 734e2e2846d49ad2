//! The steps that run in one task, from an input or a reducer to the next shuffle or the output.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::AcqRel, Ordering::Acquire};

use super::mapper::{FrameMapper, each_row};
use super::reading::{Reading, Terms};
use super::reducer::{self, Consumer, RowReducer};
use super::slices::Slices;
use super::stored::Stored;
use crate::base::memory::{KIB, MIB};
#[cfg(feature = "parquet")]
use crate::format::{arrow::StreamBatches, parquet::RowGroups};
use crate::frame::{ColumnId, Columns, Data as FrameData, Frame, Layout, StepId};
use crate::io::scratch::Scratch;
use crate::value::text::Span;
use crate::value::typed::{ColumnBatch, packed};
use crate::{
    Batch, Batches, Config, Data, Emitter, Error, Files, InputSize, Inputs, Job, Mapper, Signature, Tally, TaskResult,
};

/// A batch of rows that have crossed a shuffle ends at either of these.
pub(crate) const BATCH_ROWS: usize = 1024;
pub(crate) const BATCH_BYTES: usize = 48 * KIB;

/// The bytes that end such a batch, if its rows have `layout`. Each column of a batch has a fixed cost, which a wide table needs
/// more bytes to spread.
fn batch_bytes(layout: &Layout) -> usize {
    BATCH_BYTES.max(512 * layout.columns.len())
}

/// Takes the frames that a stage gives.
pub(crate) type Next<'n> = &'n mut dyn FnMut(&Frame<'_>) -> TaskResult;
type Stage<'p> = Arc<dyn Fn(&Frame<'_>, Next<'_>) -> TaskResult + Send + Sync + 'p>;
type LastRows<'p> = Arc<dyn Fn(Next<'_>) -> TaskResult + Send + Sync + 'p>;

/// Where the first batches of a pipeline come from.
pub(super) enum Head<'p> {
    Text(Box<Files<Batches>>, Option<InputSize>),
    #[cfg(feature = "parquet")]
    Parquet(Box<RowGroups>),
    #[cfg(feature = "parquet")]
    Arrow(Box<StreamBatches>),
    Stored(Slices<Stored>),
    /// It gives the job whose reducer hands its rows to a consumer.
    Reducer(Box<dyn FnOnce(Consumer<'p>) -> Job<'p, [u8], ()> + 'p>),
}

/// What makes frames of the batches of a head, and passes them through the stages.
#[derive(Clone)]
struct Stages<'p> {
    columns: &'p Columns,
    /// The step that reads text, and else the columns of the batches.
    step: StepId,
    layout: Arc<Layout>,
    stages: Vec<Stage<'p>>,
    /// The rows that steps give once all the input has passed them, each with the number of the stages before it.
    last_rows: Vec<(usize, LastRows<'p>)>,
    /// See [`Terms::unread`]. The first task that finds it zero gives those rows.
    unread: Arc<AtomicUsize>,
    /// What they count and what they note, for a checkpoint or a cluster to keep.
    tallies: Vec<Tally>,
    scratches: Vec<Scratch>,
    /// In a task on a cluster: the rows that its reducer has made so far.
    reduced: Tally,
    /// Whether a stage counts the rows so far, which no checkpoint could resume.
    is_serial: bool,
}

pub(crate) struct Pipeline<'p> {
    head: Head<'p>,
    terms: Terms,
    stages: Stages<'p>,
    /// Whether the order of its rows is a matter of chance, because no later step can see it.
    pub(crate) is_unordered: bool,
}

impl<'p> Pipeline<'p> {
    /// `step` and `label` are those of the step that reads any files.
    pub(super) fn new(
        columns: &'p Columns,
        head: Head<'p>,
        layout: Arc<Layout>,
        step: StepId,
        label: Option<&str>,
    ) -> Self {
        let ((stages, last_rows, tallies, scratches, reduced), unread) = (Default::default(), Arc::new(1.into()));
        let stages =
            Stages { columns, step, layout, stages, last_rows, unread, tallies, scratches, reduced, is_serial: false };
        Self { head, terms: Terms { label: label.map(Into::into), ..Terms::default() }, stages, is_unordered: false }
    }

    /// The rows that `reducer` makes of the groups of `job`. They have `layout`.
    pub(crate) fn reduced<K: Data + ?Sized, V: Data + ?Sized>(
        columns: &'p Columns,
        job: Job<'p, K, V>,
        reducer: impl RowReducer<K, V> + 'p,
        layout: Layout,
    ) -> Self {
        let bytes = batch_bytes(&layout);
        let head = Head::Reducer(Box::new(move |consumer| reducer::reduce(job, reducer, consumer, bytes)));
        Self::new(columns, head, Arc::new(layout), 0, None)
    }

    pub(crate) fn unordered_if(self, is_unordered: bool) -> Self {
        Self { is_unordered: self.is_unordered || is_unordered, ..self }
    }

    /// Adds a stage, which calls its second argument with the frames that it makes of its first. None of those is empty.
    pub(crate) fn then(mut self, stage: impl Fn(&Frame<'_>, Next<'_>) -> TaskResult + Send + Sync + 'p) -> Self {
        self.stages.stages.push(Arc::new(stage));
        self
    }

    /// Adds the frames that `rows` gives after all the others, in no set order. It has to be one that [starts a job](Self::starts_job).
    pub(crate) fn ending_with(mut self, rows: impl Fn(Next<'_>) -> TaskResult + Send + Sync + 'p) -> Self {
        self.terms.unread = Some(self.stages.unread.clone());
        self.stages.last_rows.push((self.stages.stages.len(), Arc::new(rows)));
        self
    }

    pub(crate) fn counting(mut self, tallies: impl IntoIterator<Item = Tally>) -> Self {
        self.stages.tallies.extend(tallies);
        self
    }

    /// Says that a stage adds to `scratch`.
    pub(crate) fn filling(mut self, scratch: &Scratch) -> Self {
        self.stages.scratches.push(scratch.clone());
        self
    }

    /// Has its job run on the submitter, if the plan runs on a cluster.
    pub(crate) fn on_submitter_if(mut self, on_submitter: bool) -> Self {
        self.terms.on_submitter |= on_submitter;
        self
    }

    /// Whether it starts a job. Only then can it be one of two inputs, or have memory set aside.
    pub(crate) fn starts_job(&self) -> bool {
        !matches!(self.head, Head::Reducer(_))
    }

    /// The memory that its steps hold while it runs.
    pub(crate) fn reserved(&self) -> usize {
        self.terms.reserved
    }

    pub(crate) fn reserving(mut self, bytes: usize) -> Self {
        self.terms.reserved += bytes;
        self
    }

    /// What a stage sets once it wants no more rows.
    pub(crate) fn stop(&self) -> Arc<AtomicBool> {
        self.terms.stop.clone()
    }

    /// Has one thread read its rows in order, and no further than until it is [stopped](Self::stop).
    pub(crate) fn serial(mut self) -> Self {
        (self.terms.is_serial, self.stages.is_serial) = (true, true);
        self
    }

    /// What its job runs with.
    pub(crate) fn config(&self, plan: Config) -> Config {
        let plan = Config { on_submitter: self.terms.on_submitter, ..plan };
        if self.terms.is_serial { serial_config(&plan) } else { plan }
    }

    /// Adds it to the `inputs` of a job. It has to be one that [starts a job](Self::starts_job).
    pub(crate) fn add_to<K: Data + ?Sized, V: Data + ?Sized>(
        self,
        inputs: Inputs<'p, K, V>,
        mapper: impl FrameMapper<K, V> + 'p,
    ) -> Inputs<'p, K, V> {
        let (runner, terms) = (Runner::new(self.stages, mapper), self.terms);
        match self.head {
            Head::Text(input, opened) => inputs.with(Reading { input: *input, opened, terms }, runner),
            #[cfg(feature = "parquet")]
            Head::Parquet(input) => inputs.with(Reading { input: *input, opened: None, terms }, runner),
            #[cfg(feature = "parquet")]
            Head::Arrow(input) => inputs.with(Reading { input: *input, opened: None, terms }, runner),
            Head::Stored(input) => inputs.with(Reading { input, opened: None, terms }, runner),
            Head::Reducer(_) => {
                unreachable!("the rows of a reducer are stored before a job has them beside another input")
            }
        }
    }

    /// The job that gives its frames to `mapper`.
    pub(crate) fn job<K: Data + ?Sized, V: Data + ?Sized>(self, mapper: impl FrameMapper<K, V> + 'p) -> Job<'p, K, V> {
        match self.head {
            Head::Reducer(reduce) => reduce(Consumer::Blocks).then(Runner::new(self.stages, mapper)),
            _ => Job::map_each(self.add_to(Inputs::new(), mapper)),
        }
    }

    /// The same for a mapper that ends a job, and so can run inside a reducer.
    pub(super) fn last_job(self, mapper: impl FrameMapper<[u8], ()> + 'p) -> Job<'p, [u8], ()> {
        let Head::Reducer(reduce) = self.head else { return self.job(mapper) };
        let runner = Runner::new(self.stages, mapper);
        let stages = runner.stages.clone();
        reduce(Consumer::Stages(Box::new(runner))).keeping(|signature| stages.sign(signature))
    }

    /// The job that emits the cell of each row in a `column` that is written already.
    pub(super) fn cells(self, column: ColumnId) -> Job<'p, [u8], ()> {
        match self.head {
            Head::Reducer(reduce) if self.stages.stages.is_empty() && self.stages.layout.bare() == Some(column) => {
                reduce(Consumer::Rows)
            }
            _ => self.last_job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
                let rows = frame.rendered(column)?;
                each_row(
                    frame,
                    #[inline(always)]
                    |row| out.emit(rows.row(row), ()),
                )
            }),
        }
    }

    /// The job that emits blocks of its rows in `layout`, each row [framed](packed::framed).
    pub(super) fn blocks(self, layout: Arc<Layout>) -> Job<'p, [u8], ()> {
        match self.head {
            Head::Reducer(reduce) if self.stages.stages.is_empty() && self.stages.layout == layout => {
                reduce(Consumer::Blocks).filling(&self.stages.scratches)
            }
            _ => self.last_job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
                let rows = layout.pack(frame)?.into_cells(frame.len())?;
                reducer::emit_block(&rows.bytes, &rows.spans, out)
            }),
        }
    }

    /// Gives `each` the frames of its first split, which has about so many `bytes`, if it starts at files.
    pub(super) fn sample(self, bytes: usize, config: &Config, each: Next<'_>) -> Option<TaskResult> {
        self.read_with(FirstSplit(bytes, config, each))
    }

    /// Has `reader` read its files in place of a job, if it starts at files.
    pub(crate) fn read_with<R: FileReader>(self, reader: R) -> Option<R::Outcome> {
        let (stages, terms) = (&self.stages, self.terms);
        match self.head {
            Head::Text(input, opened) => {
                Some(reader.read(Reading { input: *input, opened, terms }, |batch: &Batch, each| {
                    stages.push(FrameData::Text(batch, stages.step), 0, each)
                }))
            }
            #[cfg(feature = "parquet")]
            Head::Parquet(input) => Some(reader.read(Reading { input: *input, opened: None, terms }, |batch, each| {
                stages.push(FrameData::Columns(batch, &stages.layout), 0, each)
            })),
            #[cfg(feature = "parquet")]
            Head::Arrow(input) => Some(reader.read(Reading { input: *input, opened: None, terms }, |batch, each| {
                stages.push(FrameData::Columns(batch, &stages.layout), 0, each)
            })),
            _ => None,
        }
    }
}

/// What reads the splits of a pipeline by itself.
pub(crate) trait FileReader {
    type Outcome;

    /// `frames` passes a record of `input` through the stages. The position of a row is then its offset in its file.
    fn read<I: crate::Input>(
        self,
        input: I,
        frames: impl Fn(&I::Record, Next<'_>) -> TaskResult + Clone + Send + Sync,
    ) -> Self::Outcome;
}

/// Gives the frames of a first split of some size to a function.
struct FirstSplit<'s>(usize, &'s Config, Next<'s>);

impl FileReader for FirstSplit<'_> {
    type Outcome = TaskResult;

    fn read<I: crate::Input>(self, mut input: I, frames: impl Fn(&I::Record, Next<'_>) -> TaskResult) -> TaskResult {
        input.open(&self.1.clone().threads(1))?;
        input.next_split(self.0)?.map_or(Ok(()), |split| crate::Split::read(&split, |_, record| frames(record, self.2)))
    }
}

pub(super) fn serial_config(config: &Config) -> Config {
    config.clone().threads(1).split_size(config.split_size.unwrap_or(MIB))
}

impl Stages<'_> {
    fn sign(&self, signature: &mut Signature) -> TaskResult {
        // Raise this whenever a table job encodes its pairs otherwise, so that an older checkpoint is made anew.
        signature.add("table encoding 14");
        signature.add(self.columns.assumptions());
        self.tallies.iter().for_each(|tally| signature.keep(tally));
        signature.scratches.extend_from_slice(&self.scratches);
        Ok(())
    }

    fn push(&self, data: FrameData<'_>, base: u64, last: Next<'_>) -> TaskResult {
        pass(&self.stages, &Frame::new(self.columns, data, base), last)
    }

    fn finish(&self, last: Next<'_>) -> TaskResult {
        if self.unread.compare_exchange(0, usize::MAX, AcqRel, Acquire).is_err() {
            return Ok(());
        }
        let given = self
            .last_rows
            .iter()
            .try_for_each(|(before, rows)| rows(&mut |frame| pass(&self.stages[*before..], frame, last)));
        // Such rows have no place in a file.
        given.map_err(|error| Error::from(error).at(Default::default()).into())
    }
}

fn pass(stages: &[Stage<'_>], frame: &Frame<'_>, last: Next<'_>) -> TaskResult {
    let Some((stage, later)) = stages.split_first() else { return last(frame) };
    stage(frame, &mut |frame| pass(later, frame, last))
}

/// A [`FrameMapper`] of any type, so that the engine's code is not made anew for each.
trait AnyMapper<'p, K: ?Sized, V: ?Sized>: Send + Sync {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult;
    fn combines(&self) -> bool;
    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult;
    fn boxed(&self) -> Box<dyn AnyMapper<'p, K, V> + 'p>;
}

impl<'p, K: ?Sized, V: ?Sized, M: FrameMapper<K, V> + 'p> AnyMapper<'p, K, V> for M {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult {
        FrameMapper::map(self, frame, out)
    }

    fn combines(&self) -> bool {
        FrameMapper::combines(self)
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        FrameMapper::cleanup(self, out)
    }

    fn boxed(&self) -> Box<dyn AnyMapper<'p, K, V> + 'p> {
        Box::new(self.clone())
    }
}

/// The mapper of a pipeline's job.
pub(super) struct Runner<'p, K: ?Sized, V: ?Sized> {
    stages: Arc<Stages<'p>>,
    mapper: Box<dyn AnyMapper<'p, K, V> + 'p>,
    /// The rows that a reducer has given its task so far.
    count: u64,
}

impl<K: ?Sized, V: ?Sized> Clone for Runner<'_, K, V> {
    fn clone(&self) -> Self {
        Self { stages: self.stages.clone(), mapper: self.mapper.boxed(), count: 0 }
    }
}

impl<'p, K: Data + ?Sized, V: Data + ?Sized> Runner<'p, K, V> {
    fn new(stages: Stages<'p>, mapper: impl FrameMapper<K, V> + 'p) -> Self {
        Self { stages: Arc::new(stages), mapper: Box::new(mapper), count: 0 }
    }

    fn push(&mut self, data: FrameData<'_>, base: u64, out: &mut Emitter<'_, K, V>) -> TaskResult {
        if self.stages.is_serial {
            out.task().forgo_checkpoints();
        }
        self.stages.push(data, base, &mut |frame| self.mapper.map(frame, out))
    }

    /// Maps the packed `rows` that lie in `bytes`. The first has the position `first`.
    fn push_rows(
        &mut self,
        bytes: &[u8],
        mut rows: &[Span],
        mut first: u64,
        out: &mut Emitter<'_, K, V>,
    ) -> TaskResult {
        let (stages, most) = (self.stages.clone(), batch_bytes(&self.stages.layout));
        while let Some(&[start, _]) = rows.first() {
            let len = rows.partition_point(|[own, _]| ((own - start) as usize) < most).min(BATCH_ROWS);
            let batch = stages.layout.unpack(stages.columns, (bytes, rows[..len].into()), first);
            let pushed = batch
                .map_err(Into::into)
                .and_then(|batch| self.push(FrameData::Columns(&batch, &stages.layout), 0, out));
            // Such rows have no place in a file.
            pushed.map_err(|error| Error::from(error).at(Default::default()))?;
            (rows, first) = (&rows[len..], first + len as u64);
        }
        Ok(())
    }

    /// The same for rows that a reducer has made.
    pub(super) fn push_reduced(&mut self, bytes: &[u8], rows: &[Span], out: &mut Emitter<'_, K, V>) -> TaskResult {
        let (task, reduced) = (out.task(), &self.stages.reduced);
        // A task on a cluster has one thread.
        let first =
            task.config().task_rank.map_or((task.index() << 36) + self.count, |rank| (rank << 40) + reduced.get());
        task.config().task_rank.iter().for_each(|_| reduced.add(rows.len() as u64));
        self.count += rows.len() as u64;
        self.push_rows(bytes, rows, first, out)
    }

    pub(super) fn finish(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.stages.finish(&mut |frame| self.mapper.map(frame, out))?;
        self.mapper.cleanup(out)
    }
}

/// Implements [`Mapper`] for the records of one kind of head.
macro_rules! mapper_of {
    ($record:ty, $rows:expr, |$this:ident, $offset:pat, $value:pat, $out:ident| $map:expr) => {
        impl<K: Data + ?Sized, V: Data + ?Sized> Mapper<$record, K, V> for Runner<'_, K, V> {
            fn map(&mut self, $offset: u64, $value: &$record, $out: &mut Emitter<'_, K, V>) -> TaskResult {
                let $this = self;
                $map
            }

            fn combines(&self) -> bool {
                self.mapper.combines()
            }

            fn records_in(&self, record: &$record) -> u64 {
                $rows(record) as u64
            }

            fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
                self.finish(out)
            }

            fn sign(&self, signature: &mut Signature) -> TaskResult {
                self.stages.sign(signature)
            }
        }
    };
}

mapper_of!(Batch, Batch::len, |this, _, batch, out| this.push(
    FrameData::Text(batch, this.stages.step),
    out.task().position(0),
    out
));
mapper_of!(ColumnBatch<'static>, |batch: &ColumnBatch<'_>| batch.len, |this, _, batch, out| {
    let layout = this.stages.layout.clone();
    this.push(FrameData::Columns(batch, &layout), out.task().position(0), out)
});
mapper_of!([u8], |block| packed::framed(block).count(), |this, first, block, out| {
    this.push_rows(block, &packed::frames(block).collect::<Vec<_>>(), first, out)
});
mapper_of!((Vec<u8>, ()), |_| 1, |this, _, (block, ()), out| this.push_reduced(
    block,
    &packed::frames(block).collect::<Vec<_>>(),
    out
));
