//! The input of a step: files, or the result of the step before. Its batches become frames of the rows that pass `--where`
//! and have no bad value.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use super::input::{Scan, TableInput};
use super::plan::handover::Receiver;
use super::plan::pipeline::{Feed, Head, Pipeline};
use super::plan::run::Run;
use super::plan::step::Step;
use super::plan::stored::Stored;
use super::projection::{Handover, Projection};
use super::tables::Tables;
#[cfg(feature = "parquet")]
use crate::columnar::parquet::{Dataset, RowGroups};
#[cfg(feature = "parquet")]
use crate::columnar::stream::StreamBatches;
use crate::frame::{ColumnId, Columns, Condition, Fault, Frame, Key};
use crate::sync::Locked;
use crate::table::{Need, RowWriter};
use crate::typed::Field;
use crate::{Batch, BoxError, Config, Data, Emitter, Error, ErrorKind, Files, Format, Input, Job, Report};
use crate::{Result, Schema, Signature, Table, Tally, TaskResult, scan};

/// What a row has to have before it is mapped.
#[derive(Default)]
pub(super) struct Checks {
    /// Values of these types, or none.
    pub(super) keys: Vec<Key>,
    /// Numbers that arithmetic takes.
    pub(super) operands: Vec<ColumnId>,
}

pub(super) enum Origin {
    /// Files of text, or an Arrow stream.
    Files,
    #[cfg(feature = "parquet")]
    Dataset(Arc<Dataset>),
    Step(Arc<Receiver>),
}

/// A table, ready to be mapped.
#[derive(Clone)]
pub(crate) struct Source {
    pub(super) table: Table,
    /// The format of the result, if that does not follow from its own.
    pub(super) target: Option<Format>,
    /// The columns that name the file of a record that is only moved.
    pub(super) partition_keys: Vec<Key>,
    /// The columns of the result, unless it has the records as they were.
    pub(super) projection: Option<Arc<Projection>>,
    /// What the next step wants of those.
    pub(super) handover: Option<Arc<Handover>>,
    /// The keys that the result is sorted by, if it has the records as they were.
    pub(super) order: Vec<Key>,
    pub(super) need: Need,
    /// What finds the types of the plan's result, and whether it can before the job has opened its inputs.
    result: Option<(ResultTypes, bool)>,
    shared: Arc<SourceState>,
}

type ResultTypes = Arc<dyn Fn() -> Result<Vec<Field>> + Send + Sync>;

struct SourceState {
    tables: Tables,
    format: Format,
    origin: Origin,
    label: Option<String>,
    draft: Columns,
    bound: OnceLock<Result<Columns>>,
    /// The same columns, with the tests of later steps.
    early: OnceLock<Columns>,
    checks: Checks,
    skipped: Tally,
    /// What a first reading has skipped, if there is a second.
    skipped_once: OnceLock<u64>,
    is_open: Arc<AtomicBool>,
    /// What its step reads, if that has been made ready ahead of the job.
    ready: Mutex<Option<Ready>>,
}

enum Ready {
    Opened(Scan),
    Started(Feed),
    Stored(Stored),
}

impl Source {
    pub(super) fn new(
        (tables, table, format): (Tables, Table, Format),
        origin: Origin,
        (draft, checks): (Columns, Checks),
        label: Option<String>,
    ) -> Self {
        let (bound, early, skipped, skipped_once, is_open, ready) = Default::default();
        let shared = SourceState {
            tables,
            format,
            origin,
            label,
            draft,
            bound,
            early,
            checks,
            skipped,
            skipped_once,
            is_open,
            ready,
        };
        let (target, partition_keys, projection, handover, order, result) = Default::default();
        let (need, shared) = (Need::Records, Arc::new(shared));
        Self { table, target, partition_keys, projection, handover, order, need, result, shared }
    }

    pub(super) fn tables(&self) -> &Tables {
        &self.shared.tables
    }

    pub(super) fn receiver(&self) -> Option<&Arc<Receiver>> {
        if let Origin::Step(receiver) = &self.shared.origin { Some(receiver) } else { None }
    }

    /// The step whose result it is.
    pub(super) fn step(&self) -> Option<&Step> {
        self.receiver().map(|receiver| &receiver.step)
    }

    /// Names its step in an `error`.
    pub(super) fn blame(&self, error: Error) -> Error {
        error.in_step(self.shared.label.as_deref())
    }

    /// Its schema, which for files is that of the first, once the inputs are open.
    pub(super) fn schema(&self) -> Option<&Schema> {
        // An error here is also that of `columns`.
        self.table.schema().or_else(|| self.receiver()?.bound().ok()??.1.schema())
    }

    pub(super) fn format(&self) -> Format {
        let unopened = || self.step().map_or(self.shared.format, Step::format);
        self.schema().map_or_else(unopened, |schema| schema.format)
    }

    /// The name of each `--let`.
    pub(super) fn computed_names(&self) -> Vec<String> {
        self.shared.draft.computed_names()
    }

    /// Reads no more of a typed table than the job will `need`.
    pub(super) fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// The same, for a job that writes its records as they are.
    pub(super) fn whole(&self) -> Self {
        Self { projection: None, handover: None, need: Need::Fields, ..self.clone() }
    }

    /// Says what the columns of the plan's result are, by their types; its heading names them. Those that `types` leaves
    /// out are typed by their cells. Unless `are_known` already, it is called only once the inputs are open.
    pub(super) fn with_result(
        &self,
        are_known: bool,
        types: impl Fn() -> Result<Vec<Field>> + Send + Sync + 'static,
    ) -> Self {
        Self { result: Some((Arc::new(types), are_known)), ..self.clone() }
    }

    /// Whether the types of the result may be asked for before the job runs.
    pub(super) fn knows_types(&self) -> bool {
        let are_known = self.result.as_ref().is_none_or(|(_, are_known)| *are_known);
        self.format() == Format::Parquet && are_known && self.step().is_none_or(Step::knows_types)
    }

    pub(super) fn result_types(&self) -> Result<Vec<Field>> {
        self.result.as_ref().map_or(Ok(Vec::new()), |(types, _)| types())
    }

    /// A writer of rows in its format.
    pub(super) fn writer(&self) -> RowWriter {
        RowWriter::new(self.format(), self.schema())
    }

    /// Its columns, as its schema has them once that is known.
    pub(super) fn columns(&self) -> Result<&Columns> {
        if let Some(Ok(columns)) = self.shared.bound.get() {
            return Ok(columns);
        }
        let received = self.receiver().map(|receiver| receiver.bound()).transpose()?.flatten();
        let Some(schema) = self.schema() else { return Ok(&self.shared.draft) };
        let bind = || {
            let offers = received.iter().flat_map(|(shape, _)| &shape.columns);
            let profiles: Vec<_> =
                offers.map(|own| own.clone().map(|(_, offer)| offer.profile).unwrap_or_default()).collect();
            self.shared.draft.bind(&self.table, schema, &profiles).map_err(|error| self.blame_columns(error))
        };
        self.shared.bound.get_or_init(bind).as_ref().map_err(|error| error.copy().at(Default::default()))
    }

    fn blame_columns(&self, error: Error) -> Error {
        match self.receiver() {
            Some(receiver) => receiver.blame(error),
            None => self.blame(error),
        }
    }

    /// What a task needs to compute its columns.
    pub(super) fn task_memory(&self) -> usize {
        self.shared.draft.task_memory()
    }

    pub(super) fn is_unordered(&self) -> bool {
        self.step().is_some_and(Step::is_unordered)
    }

    /// Its files, which nothing has opened yet.
    pub(super) fn files(&self) -> TableInput {
        #[cfg(feature = "parquet")]
        if let (Origin::Dataset(dataset), Some(schema)) = (&self.shared.origin, self.schema()) {
            let sieved = self.clone();
            let sieve = move |bounds: &Batch| {
                let all = [sieved.columns()?].into_iter().chain(sieved.shared.early.get());
                Ok(all.into_iter().all(|columns| Frame::new(bounds, columns, 0).may_pass_between()))
            };
            let has_tests = !self.tables().filters.is_empty() || self.shared.early.get().is_some();
            let sieve = has_tests.then(|| Box::new(sieve) as _);
            let groups = RowGroups::new(dataset.clone(), Arc::new(schema.clone()), self.need, sieve);
            return TableInput::Parquet(Box::new(groups), self.check());
        }
        #[cfg(feature = "parquet")]
        if let (Some(stream), Some(schema)) = (self.tables().streams.first(), self.schema()) {
            let batches = StreamBatches::new(stream.clone(), Arc::new(schema.clone()), self.need);
            return TableInput::Arrow(Box::new(batches), self.check());
        }
        let files = Files::new(&self.tables().paths, self.table.clone().batches());
        TableInput::Text(Box::new(files.commands(self.tables().commands.clone())))
    }

    /// `input`, which has its rows, as that of a job.
    pub(super) fn scan(&self, input: TableInput) -> Scan {
        Scan::new(input, self.shared.is_open.clone(), self.shared.label.clone())
    }

    /// Whether the schema of all its inputs is known, or known to be none.
    pub(super) fn is_open(&self) -> bool {
        match self.step() {
            Some(step) => step.sources.iter().all(Self::is_open),
            None => self.table.schema().is_some() || self.shared.is_open.load(Relaxed),
        }
    }

    /// Opens its inputs ahead of their jobs.
    pub(super) fn open(&self, config: &Config) -> Result<()> {
        if let Some(step) = self.step() {
            step.sources.iter().try_for_each(|source| source.open(config))?;
        } else if !self.is_open() {
            let mut scan = self.scan(self.files());
            scan.open(config)?;
            *self.shared.ready.locked() = Some(Ready::Opened(scan));
        }
        self.columns().map(drop)
    }

    /// About the bytes that are read for it, if those are known.
    pub(super) fn size(&self) -> Option<u64> {
        if let Some(Ready::Stored(stored)) = &*self.shared.ready.locked() {
            return Some(stored.size());
        }
        match self.step() {
            Some(step) => step.sources.iter().try_fold(0, |most, source| Some(source.size()?.max(most))),
            None => self.tables().local_size(),
        }
    }

    /// Starts the steps before it, which runs all the jobs that come before its own. Tells whether its rows then come from
    /// an input, and not from a reducer.
    pub(super) fn start(&self, run: &Arc<Run>) -> Result<bool> {
        let Some(receiver) = self.receiver() else { return Ok(true) };
        let (step, mut ready) = (&receiver.step, self.shared.ready.locked());
        Ok(match ready.take().map_or_else(|| step.start(run).map(Ready::Started), Ok)? {
            Ready::Started(feed) if step.stops_early => {
                *ready = Some(Ready::Stored(Stored::fill(feed.into_rows(), receiver, run)?));
                true
            }
            Ready::Started(Feed::Fused(pipeline, transform)) => {
                let is_scan = pipeline.is_scan();
                *ready = Some(Ready::Started(Feed::Fused(pipeline, transform)));
                is_scan
            }
            other => matches!(ready.insert(other), Ready::Stored(_)),
        })
    }

    /// The memory that the steps before it hold, once they have [started](Self::start).
    pub(super) fn reserved(&self) -> usize {
        match &*self.shared.ready.locked() {
            Some(Ready::Started(Feed::Fused(pipeline, _))) => pipeline.reserved(),
            _ => 0,
        }
    }

    /// Runs the steps before it to their end, and keeps their rows.
    pub(super) fn store(&self, run: &Arc<Run>) -> Result<()> {
        let Some(receiver) = self.receiver() else { return Ok(()) };
        self.start(run)?;
        let ready = self.shared.ready.locked().take();
        *self.shared.ready.locked() = match ready {
            Some(Ready::Started(feed)) => Some(Ready::Stored(Stored::fill(feed.into_rows(), receiver, run)?)),
            other => other,
        };
        Ok(())
    }

    /// Makes its rows those of an input. Their positions then depend on nothing else.
    pub(super) fn start_as_input(&self, run: &Arc<Run>) -> Result<()> {
        if self.start(run)? { Ok(()) } else { self.store(run) }
    }

    /// Its files, as they have been opened if that was done ahead of the job.
    pub(super) fn take_scan(&self) -> Scan {
        match self.shared.ready.locked().take() {
            Some(Ready::Opened(scan)) => scan,
            _ => self.scan(self.files()),
        }
    }

    /// Its frames. Only files and [stored](Self::store) rows can give them twice.
    pub(super) fn pipeline(&self, run: &Arc<Run>) -> Result<Pipeline> {
        self.start(run)?;
        let mut ready = self.shared.ready.locked();
        let scan = match (ready.take(), self.receiver()) {
            (Some(Ready::Started(feed)), Some(receiver)) => return Ok(Pipeline::after(feed, receiver, self)),
            (Some(Ready::Opened(scan)), _) => scan,
            (Some(Ready::Stored(stored)), _) => {
                *ready = Some(Ready::Stored(stored.clone()));
                self.scan(TableInput::Stored(stored))
            }
            _ => self.scan(self.files()),
        };
        Ok(Pipeline::new(Head::Scan(scan), self))
    }

    /// The frames of `input`, which is a reading of its files.
    pub(super) fn pipeline_of(&self, input: TableInput) -> Pipeline {
        Pipeline::new(Head::Scan(self.scan(input)), self)
    }

    /// The job that gives its frames to `mapper`.
    pub(super) fn job<K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        run: &Arc<Run>,
        mapper: impl FrameMapper<K, V> + 'static,
    ) -> Result<Job<'static, K, V>> {
        Ok(self.pipeline(run)?.job(mapper))
    }

    /// Makes the `conditions` of later steps, and its own, as early as they can be made. Those steps still make them too.
    pub(super) fn push_down(&self, mut conditions: Vec<Condition>) -> Result<()> {
        let columns = self.columns()?;
        if let Some(step) = self.step() {
            let mut sides = [Vec::new(), Vec::new()];
            for condition in
                conditions.extract_if(.., |condition| self.side_of(condition).is_some()).chain(columns.conditions())
            {
                self.side_of(&condition).into_iter().for_each(|side| sides[side].push(condition.clone()));
            }
            step.push_down(sides)?;
        }
        if let Some(early) = self.schema().and_then(|_| columns.with_conditions(&conditions)) {
            self.shared.early.get_or_init(|| early);
        }
        Ok(())
    }

    /// The source of the step before it that has all the columns of `condition`, under the same names.
    fn side_of(&self, condition: &Condition) -> Option<usize> {
        let (receiver, mentions) = (self.receiver()?, self.shared.draft.mentions());
        let shape = receiver.bound().ok()??.0;
        let side = |spelt: &String| {
            let column = shape.columns[mentions.iter().position(|(own, _)| own == spelt)?].as_ref()?;
            let (side, selected) = column.1.origin.filter(|(side, _)| receiver.step.passes_tests[*side])?;
            let source = &receiver.step.sources[side];
            let (schema, named) = (source.schema()?, source.shared.draft.mentions());
            let same = schema.selected[named.iter().position(|(own, _)| own == spelt)?] == schema.selected[selected];
            // A cell is tested as its format has it.
            let is_typed = |format| [Format::JsonLines, Format::Parquet].map(|typed| typed == format);
            (same && is_typed(schema.format) == is_typed(self.format())).then_some(side)
        };
        let mut sides = condition.columns.iter().map(side);
        sides.next()?.filter(|&first| sides.all(|side| side == Some(first)))
    }

    /// Describes it in `lines`, `depth` levels in.
    pub(super) fn explain(&self, depth: usize, lines: &mut Vec<String>) -> Result<()> {
        let (columns, indent) = (self.columns()?, "  ".repeat(depth));
        let early = self.shared.early.get().into_iter().flat_map(Columns::tests);
        lines.extend(early.map(|test| format!("{indent}where {test} (pushed down)")));
        lines.extend(columns.tests().iter().map(|test| format!("{indent}where {test}")));
        if let Some(step) = self.step() {
            return step.explain(depth, lines);
        }
        let is_read = |(selected, _): &(usize, _)| self.schema().is_some_and(|schema| schema.present[*selected]);
        let names: Vec<_> =
            columns.mentions().into_iter().enumerate().filter(is_read).map(|(_, (name, _))| name).collect();
        let read = match self.need {
            Need::Selected if names.is_empty() => "no columns".into(),
            Need::Selected => names.join(", "),
            _ => "whole rows".into(),
        };
        let paths: Vec<_> = self.tables().paths.iter().take(3).map(|path| path.display().to_string()).collect();
        let more = if self.tables().paths.len() > paths.len() { " and more" } else { "" };
        lines.push(format!("{indent}read {read} of {}{more}", paths.join(", ")));
        Ok(())
    }

    /// Calls `each` with the rows of `batch` that count. If one is bad, those are the rows before it, and then it fails.
    pub(super) fn admit(&self, batch: &Batch, base: u64, each: &mut dyn FnMut(&Frame<'_>) -> TaskResult) -> TaskResult {
        let (mut frame, mut failure) = (Frame::new(batch, self.columns()?, base), None);
        frame.is_unordered = self.is_unordered();
        if let Some(passing) = frame.passing() {
            frame = self.without(frame, passing.values, passing.faults, &mut failure);
        }
        if let Some(early) = self.shared.early.get() {
            let keep = frame.may_pass(early);
            frame = self.without(frame, keep, Vec::new(), &mut failure);
        }
        let Checks { keys, operands } = &self.shared.checks;
        let mut faults: Vec<_> = keys.iter().flat_map(|key| frame.faults(key)).copied().collect();
        faults.extend(operands.iter().flat_map(|&column| frame.numbers(column).values.too_long(column)));
        if !faults.is_empty() {
            let keep = vec![true; frame.len()];
            frame = self.without(frame, keep, faults, &mut failure);
        }
        if frame.len() > 0 {
            each(&frame).map_err(|error| self.blame(error.into()))?;
        }
        failure.map_or(Ok(()), |error| Err(self.blame(error).into()))
    }

    /// The rows to `keep`, but for those with `faults`. Unless such rows are skipped, the first is the `failure`, and
    /// none after it is kept.
    fn without<'a>(
        &self,
        frame: Frame<'a>,
        mut keep: Vec<bool>,
        mut faults: Vec<Fault>,
        failure: &mut Option<Error>,
    ) -> Frame<'a> {
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        for fault in faults {
            if !(self.tables().skip_bad && fault.is_bad_data()) {
                keep[fault.row..].fill(false);
                *failure = Some(frame.explain(fault));
                break;
            }
            keep[fault.row] = false;
            self.shared.skipped.add(1);
        }
        if keep.contains(&false) { frame.filter(&keep) } else { frame }
    }

    /// Passes on the `error` of a row, unless it is about bad data and such rows are to be skipped.
    #[cold]
    pub(super) fn skip(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Data || !self.tables().skip_bad {
            return Err(error);
        }
        self.shared.skipped.add(1);
        Ok(())
    }

    /// Starts the count of skipped rows anew, before the table is read a second time.
    pub(super) fn forget_skipped(&self) {
        self.shared.skipped.set(0);
        self.table.forget_skipped();
    }

    /// Keeps the count of skipped rows as it is, before a part of the table is read a second time.
    pub(super) fn settle_skipped(&self) {
        self.shared.skipped_once.get_or_init(|| self.skipped());
    }

    fn skipped(&self) -> u64 {
        self.shared.skipped_once.get().copied().unwrap_or(self.shared.skipped.get() + self.table.skipped())
    }

    pub(super) fn sign(&self, signature: &mut Signature) {
        self.shared.draft.sign(signature);
        signature.keep(&self.shared.skipped);
    }

    /// Fails on what can be known only once all the rows have been read.
    pub(super) fn check(&self) -> Result<()> {
        let columns = self.columns()?;
        if let Some(receiver) = self.receiver() {
            receiver.step.sources.iter().try_for_each(Self::check)?;
            let offers = receiver.bound()?.into_iter().flat_map(|(shape, _)| &shape.columns);
            for (selected, (_, offer)) in offers.enumerate().filter_map(|(index, own)| Some((index, own.as_ref()?))) {
                let origin = offer.origin.map(|(side, own)| (&receiver.step.sources[side].table, own));
                self.table.note_found(selected, origin);
            }
        }
        self.table
            .check_columns_found()
            .and_then(|()| columns.check(&self.table))
            .map_err(|error| self.blame_columns(error))
    }

    /// Adds what it and the steps before it have skipped to the report of a finished plan.
    pub(super) fn account(&self, mut report: Report) -> Result<Report> {
        self.check()?;
        if self.tables().skip_bad {
            report.counters.add("input", "skipped", self.skipped() as i64);
        }
        self.step().into_iter().try_fold(report, |report, step| step.account(report))
    }
}

/// Calls `each` with the number of every row, and blames that row for its error.
#[inline(always)]
pub(super) fn each_row(frame: &Frame<'_>, mut each: impl FnMut(usize) -> TaskResult) -> TaskResult {
    #[cold]
    fn blame(error: BoxError, frame: &Frame<'_>, row: usize) -> BoxError {
        match Error::from(error) {
            error
                if error.is_placed()
                    || matches!(error.kind(), ErrorKind::Io | ErrorKind::BrokenPipe | ErrorKind::Cancelled) =>
            {
                error.into()
            }
            error => error.at_offset(frame.batch.offset_of(&frame.rows[row])).into(),
        }
    }
    scan::widest(
        #[inline(always)]
        || {
            for row in 0..frame.len() {
                each(row).map_err(|error| blame(error, frame, row))?;
            }
            Ok(())
        },
    )
}

/// Maps the rows that pass the tests, a frame at a time. No key that the job has selected has a fault in them.
pub(crate) trait FrameMapper<K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult;

    /// See [`Mapper::combines`](crate::Mapper::combines).
    fn combines(&self) -> bool {
        false
    }

    /// See [`Mapper::cleanup`](crate::Mapper::cleanup).
    fn cleanup(&mut self, _: &mut Emitter<'_, K, V>) -> TaskResult {
        Ok(())
    }
}

impl<K: ?Sized, V: ?Sized, F> FrameMapper<K, V> for F
where
    F: FnMut(&Frame<'_>, &mut Emitter<'_, K, V>) -> TaskResult + Clone + Send + Sync,
{
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self(frame, out)
    }
}

/// What each task makes for itself. A clone has none yet.
pub(super) struct PerTask<T>(Option<Box<T>>);

impl<T> PerTask<T> {
    pub(super) fn new() -> Self {
        Self(None)
    }

    #[inline(always)]
    pub(super) fn get_or_make<E>(&mut self, make: impl FnOnce() -> Result<T, E>) -> Result<&mut T, E> {
        Ok(match &mut self.0 {
            Some(made) => made,
            none => none.insert(Box::new(make()?)),
        })
    }

    pub(super) fn take(&mut self) -> Option<Box<T>> {
        self.0.take()
    }
}

impl<T> Clone for PerTask<T> {
    fn clone(&self) -> Self {
        Self(None)
    }
}
