//! The input of a step: files, or the result of the step before. Its batches become frames of the rows that pass `--where`
//! and have no bad value.

mod admit;
mod estimate;
mod mapper;
mod pushdown;
mod reader;
mod start;

use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, OnceLock};

pub(crate) use self::mapper::{FrameMapper, PerTask, each_row};
pub(super) use self::reader::Reader;
use self::start::Ready;
use super::plan::handover::Receiver;
use super::plan::step::Step;
use super::projection::{Handover, Projection};
use super::tables::Tables;
#[cfg(feature = "parquet")]
use crate::columnar::parquet::Dataset;
use crate::frame::{ColumnId, Columns, Key};
use crate::table::{Need, RowWriter};
use crate::typed::Field;
use crate::{Error, Format, Report, Result, Schema, Signature, Table, Tally};

/// What a row has to have before it is mapped.
#[derive(Default)]
struct Checks {
    /// Values of these types, or none.
    keys: Vec<Key>,
    /// Numbers that arithmetic takes.
    operands: Vec<ColumnId>,
}

enum Origin {
    /// Files of text, or an Arrow stream.
    Files,
    #[cfg(feature = "parquet")]
    Dataset(Arc<Dataset>),
    Step(Arc<Receiver>),
}

/// A table, ready to be mapped.
#[derive(Clone)]
pub(crate) struct Source {
    pub(crate) table: Table,
    /// The format of the result, if that does not follow from its own.
    pub(crate) target: Option<Format>,
    /// The columns that name the file of a record that is only moved.
    pub(crate) partition_keys: Vec<Key>,
    /// The columns of the result, unless it has the records as they were.
    pub(crate) projection: Option<Arc<Projection>>,
    /// What the next step wants of those.
    pub(crate) handover: Option<Arc<Handover>>,
    /// The keys that the result is sorted by, if it has the records as they were.
    pub(crate) order: Vec<Key>,
    pub(crate) need: Need,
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
    /// The rows that have been tested, and those that have passed.
    tested: [Tally; 2],
    skipped: Tally,
    /// What a first reading has skipped, if there is a second.
    skipped_once: OnceLock<u64>,
    is_open: Arc<AtomicBool>,
    local_size: OnceLock<Option<u64>>,
    /// What its step reads, if that has been made ready ahead of the job.
    ready: Mutex<Option<Ready>>,
}

impl Source {
    fn new(
        (tables, table, format): (Tables, Table, Format),
        origin: Origin,
        (draft, checks): (Columns, Checks),
        label: Option<String>,
    ) -> Self {
        let (bound, early, tested, skipped, skipped_once, is_open, local_size, ready) = Default::default();
        let shared = SourceState {
            tables,
            format,
            origin,
            label,
            draft,
            bound,
            early,
            checks,
            tested,
            skipped,
            skipped_once,
            is_open,
            local_size,
            ready,
        };
        let (target, partition_keys, projection, handover, order, result) = Default::default();
        let (need, shared) = (Need::Records, Arc::new(shared));
        Self { table, target, partition_keys, projection, handover, order, need, result, shared }
    }

    pub(crate) fn tables(&self) -> &Tables {
        &self.shared.tables
    }

    pub(crate) fn receiver(&self) -> Option<&Arc<Receiver>> {
        if let Origin::Step(receiver) = &self.shared.origin { Some(receiver) } else { None }
    }

    /// The step whose result it is.
    pub(crate) fn step(&self) -> Option<&Step> {
        self.receiver().map(|receiver| &receiver.step)
    }

    /// Names its step in an `error`.
    pub(crate) fn blame(&self, error: Error) -> Error {
        error.in_step(self.shared.label.as_deref())
    }

    /// Its schema, which for files is that of the first, once the inputs are open.
    pub(crate) fn schema(&self) -> Option<&Schema> {
        // An error here is also that of `columns`.
        self.table.schema().or_else(|| self.receiver()?.bound().ok()??.1.schema())
    }

    pub(crate) fn format(&self) -> Format {
        let unopened = || self.step().map_or(self.shared.format, Step::format);
        self.schema().map_or_else(unopened, |schema| schema.format)
    }

    /// The name of each `--let`.
    pub(crate) fn computed_names(&self) -> Vec<String> {
        self.shared.draft.computed_names()
    }

    /// Reads no more of a typed table than the job will `need`.
    pub(crate) fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// The same, for a job that writes its records as they are.
    pub(crate) fn whole(&self) -> Self {
        Self { projection: None, handover: None, need: Need::Fields, ..self.clone() }
    }

    /// Says what the columns of the plan's result are, by their types; its heading names them. Those that `types` leaves
    /// out are typed by their cells. Unless `are_known` already, it is called only once the inputs are open.
    pub(crate) fn with_result(
        &self,
        are_known: bool,
        types: impl Fn() -> Result<Vec<Field>> + Send + Sync + 'static,
    ) -> Self {
        Self { result: Some((Arc::new(types), are_known)), ..self.clone() }
    }

    /// Whether the types of the result may be asked for before the job runs.
    pub(crate) fn knows_types(&self) -> bool {
        let are_known = self.result.as_ref().is_none_or(|(_, are_known)| *are_known);
        self.format() == Format::Parquet && are_known && self.step().is_none_or(Step::knows_types)
    }

    pub(crate) fn result_types(&self) -> Result<Vec<Field>> {
        self.result.as_ref().map_or(Ok(Vec::new()), |(types, _)| types())
    }

    /// A writer of rows in its format.
    pub(crate) fn writer(&self) -> RowWriter {
        RowWriter::new(self.format(), self.schema())
    }

    /// Its columns, as its schema has them once that is known.
    pub(crate) fn columns(&self) -> Result<&Columns> {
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
        self.shared.bound.get_or_init(bind).as_ref().map_err(Error::unplaced_copy)
    }

    fn blame_columns(&self, error: Error) -> Error {
        match self.receiver() {
            Some(receiver) => receiver.blame(error),
            None => self.blame(error),
        }
    }

    /// What a task needs to compute its columns.
    pub(crate) fn task_memory(&self) -> usize {
        self.shared.draft.task_memory()
    }

    pub(crate) fn is_unordered(&self) -> bool {
        self.step().is_some_and(Step::is_unordered)
    }

    fn has_tests(&self) -> bool {
        !self.tables().filters.is_empty() || self.shared.early.get().is_some()
    }

    pub(crate) fn sign(&self, signature: &mut Signature) {
        self.shared.draft.sign(signature);
        signature.keep(&self.shared.skipped);
    }

    /// Fails on what can be known only once all the rows have been read.
    pub(crate) fn check(&self) -> Result<()> {
        let columns = self.columns()?;
        if let Some(receiver) = self.receiver() {
            receiver.step.sources.iter().try_for_each(Self::check)?;
            let shape = receiver.bound()?.map(|(shape, _)| shape);
            let offers = shape.into_iter().flat_map(|shape| &shape.columns).enumerate();
            let offers = offers.filter_map(|(selected, column)| Some((selected, column.as_ref()?)));
            // A reader notes for itself which columns it finds in the records that it splits.
            for (selected, (_, offer)) in
                offers.filter(|(_, (field, _))| shape.is_some_and(|shape| shape.hands(*field)))
            {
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
    pub(crate) fn account(&self, mut report: Report) -> Result<Report> {
        self.check()?;
        if self.tables().skip_bad {
            report.counters.add("input", "skipped", self.skipped() as i64);
        }
        self.step().into_iter().try_fold(report, |report, step| step.account(report))
    }
}
