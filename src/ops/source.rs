//! A table as the input of a job: its batches become frames of the rows that pass `--where` and have no bad value.

use std::sync::{Arc, OnceLock};

use jiff::tz::TimeZone;

use super::deliver::Destination;
use super::input::TableInput;
use super::projection::{Projected, Projection};
use super::tables::{Named, Tables};
#[cfg(feature = "parquet")]
use crate::columnar::parquet::{Dataset, RowGroups};
#[cfg(feature = "parquet")]
use crate::columnar::stream::StreamBatches;
use crate::frame::{ColumnId, Columns, Conventions, Fault, Frame, Key, Keys, Type};
use crate::table::Need;
use crate::table::RowWriter;
use crate::typed::Field;
use crate::value::time;
use crate::{Batch, BoxError, Config, Data, Emitter, Error, ErrorKind, Files, Format, Inputs, Mapper, Report};
use crate::{Result, Schema, Signature, Table, Tally, TaskResult, scan};

/// Gathers the columns that a job needs.
pub(super) struct Reader {
    tables: Tables,
    table: Table,
    format: Format,
    target: Option<Format>,
    #[cfg(feature = "parquet")]
    dataset: Option<Arc<Dataset>>,
    columns: Columns,
    checks: Checks,
}

/// What a row has to have before it is mapped.
#[derive(Default)]
struct Checks {
    /// Values of these types, or none.
    keys: Vec<Key>,
    /// Numbers that arithmetic takes.
    operands: Vec<ColumnId>,
}

impl Tables {
    pub(super) fn conventions(&self) -> Result<Conventions> {
        let zone = |name: &String| {
            time::parse_zone(name).ok_or_else(|| {
                Error::usage(format!("--tz {name}: expected a zone such as Europe/Oslo, or an offset such as +05:30"))
            })
        };
        let zone = self.zone.as_ref().map(zone).transpose()?.filter(|zone| *zone != TimeZone::UTC);
        Ok(Conventions { decimal_mark: self.decimal_mark, dates: self.dates, zone })
    }
}

impl Reader {
    pub(super) fn new(tables: &Tables, to: &Destination, config: &Config) -> Result<Self> {
        Self::of_named(tables, tables.named(config)?, to, config)
    }

    pub(super) fn of_named(tables: &Tables, mut named: Named, to: &Destination, config: &Config) -> Result<Self> {
        // A file that is rewritten in its place gains no columns.
        to.path.iter().filter(|path| tables.paths.contains(path)).for_each(|path| named.ignore_folders_of(path));
        #[cfg(feature = "parquet")]
        let folder_names = named.folder_names();
        let (table, format, target) = tables.table(named, to)?;
        let columns = Columns::new(&tables.lets, &tables.filters, tables.conventions()?, config)?;
        if format == Format::Parquet && !tables.commands.is_empty() {
            return Err(Error::usage("Parquet is not read from --input-command; pipe it in, with --format parquet"));
        }
        #[cfg(feature = "parquet")]
        if !tables.streams.is_empty() && (tables.streams.len() > 1 || tables.paths != [std::path::Path::new("-")]) {
            return Err(Error::usage("an Arrow stream is a table by itself, whose one path is -"));
        }
        #[cfg(not(feature = "parquet"))]
        if format == Format::Parquet {
            return Err(super::tables::lacks_parquet());
        }
        Ok(Self {
            tables: tables.clone(),
            table,
            format,
            target,
            #[cfg(feature = "parquet")]
            dataset: (format == Format::Parquet && tables.streams.is_empty())
                .then(|| Dataset::open(&tables.paths, &folder_names, config))
                .transpose()?
                .map(Arc::new),
            columns,
            checks: Checks::default(),
        })
    }

    /// The columns of a typed table, which are known before it is read.
    fn fields(&self) -> Option<Arc<[Field]>> {
        #[cfg(feature = "parquet")]
        return (self.dataset.as_ref().map(|dataset| dataset.fields.clone())).or(self
            .tables
            .streams
            .first()
            .map(|stream| stream.fields.clone()));
        #[cfg(not(feature = "parquet"))]
        None
    }

    /// [`keys`](Self::keys) for a job whose result is in their order. A whole typed record is its columns, each by its type.
    pub(super) fn ordered_keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        let numbers = self.fields().filter(|fields| !fields.is_empty()).map(|fields| 1..=fields.len());
        let all = numbers.map(|numbers| numbers.map(|number| number.to_string()).collect::<Vec<_>>().join(","));
        self.keys(specs.or(all.as_deref()))
    }

    /// The format that the options and the extensions name. The input may turn out to be another if that is `Lines`.
    pub(super) fn format(&self) -> Format {
        self.format
    }

    /// Changes how the table is read.
    pub(super) fn with_table(self, change: impl FnOnce(Table) -> Table) -> Self {
        Self { table: change(self.table), ..self }
    }

    /// Selects `COL[:TYPE][:desc]`, which is of type `kind` unless it says otherwise.
    pub(super) fn key(&mut self, spec: &str, kind: Type) -> Result<Key> {
        self.columns.key(spec, kind).inspect(|key| self.checks.keys.push(key.clone()))
    }

    /// Selects a list of keys. None stands for the whole record.
    pub(super) fn keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        self.columns.keys(specs).inspect(|keys| self.checks.keys.extend_from_slice(&keys.parts))
    }

    /// Says that the numbers of a key will be computed with.
    pub(super) fn computes_with(&mut self, key: &Key) {
        self.checks.operands.push(key.column);
    }

    /// The source of a job that only moves records, so that they still have the columns that `to` names.
    pub(super) fn open_for_moving(self, to: &Destination) -> Result<Source> {
        self.open_adding(to, &[])
    }

    /// The same, for a result that gains the computed columns.
    pub(super) fn open_with_computed(self, to: &Destination) -> Result<Source> {
        let added = self.columns.computed_names();
        self.open_adding(to, &added)
    }

    fn open_adding(mut self, to: &Destination, added: &[String]) -> Result<Source> {
        if let Some(projection) = Projection::new(to, added, |spec, kind| self.key(spec, kind))? {
            let reader = if projection.keeps_others() { self.with_table(Table::all_fields) } else { self };
            return Ok(Source { projection: Some(Arc::new(projection)), ..reader.open() });
        }
        // Lines whose fields nothing else asks for have to be split for a conversion.
        if self.format == Format::Lines && self.tables.separator.is_some() && self.target.is_some() {
            self = self.with_table(Table::all_fields);
        }
        let partition_keys = to.partition_keys(|spec, kind| self.key(spec, kind))?;
        Ok(Source { partition_keys, ..self.open() })
    }

    pub(super) fn open(self) -> Source {
        let table = self.fields().into_iter().fold(self.columns.select_in(self.table.clone()), Table::with_fields);
        let shared = SourceState {
            tables: self.tables,
            format: self.format,
            #[cfg(feature = "parquet")]
            dataset: self.dataset,
            draft: self.columns,
            bound: OnceLock::new(),
            checks: self.checks,
            skipped: Tally::default(),
        };
        let (partition_keys, projection, order, result) = Default::default();
        Source {
            table,
            target: self.target,
            partition_keys,
            projection,
            order,
            need: Need::Records,
            result,
            shared: Arc::new(shared),
        }
    }
}

/// A table, ready to be mapped.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) table: Table,
    /// The format of the result, if that does not follow from its own.
    pub(super) target: Option<Format>,
    /// The columns that name the file of a record that is only moved.
    pub(super) partition_keys: Vec<Key>,
    /// The columns of the result, unless it has the records as they were.
    pub(super) projection: Option<Arc<Projection>>,
    /// The keys that the result is sorted by, if it has the records as they were.
    pub(super) order: Vec<Key>,
    need: Need,
    /// What finds the types of a computed result, and whether it can before the job has opened its inputs.
    result: Option<(ResultTypes, bool)>,
    shared: Arc<SourceState>,
}

type ResultTypes = Arc<dyn Fn() -> Result<Vec<Field>> + Send + Sync>;

struct SourceState {
    tables: Tables,
    format: Format,
    #[cfg(feature = "parquet")]
    dataset: Option<Arc<Dataset>>,
    draft: Columns,
    bound: OnceLock<Result<Columns>>,
    checks: Checks,
    skipped: Tally,
}

impl Source {
    pub(super) fn tables(&self) -> &Tables {
        &self.shared.tables
    }

    /// The schema of its first file, once the job has opened that.
    pub(super) fn schema(&self) -> Option<&Schema> {
        self.table.schema()
    }

    pub(super) fn format(&self) -> Format {
        self.schema().map_or(self.shared.format, |schema| schema.format)
    }

    /// The name of each `--let`.
    pub(super) fn computed_names(&self) -> Vec<String> {
        self.shared.draft.computed_names()
    }

    /// Reads no more of a typed table than the job will `need`. By default that is its records.
    pub(super) fn needing(self, need: Need) -> Self {
        Self { need, ..self }
    }

    /// The same, for a job that takes its rows from [`project`](Self::project), and `chooses` which those are.
    pub(super) fn needing_projected(self, chooses: bool) -> Self {
        let need = self.projection.as_ref().map(|own| if own.keeps_others() { Need::Fields } else { Need::Selected });
        let takes_all = !chooses && self.tables().filters.is_empty();
        self.needing(need.unwrap_or(if takes_all { Need::Records } else { Need::Fields }))
    }

    /// Says what the columns of a computed result are, by their types; its heading names them. Those that `types` leaves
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
        self.format() == Format::Parquet && self.result.as_ref().is_none_or(|(_, are_known)| *are_known)
    }

    pub(super) fn result_types(&self) -> Result<Vec<Field>> {
        match (&self.result, &self.projection, self.schema()) {
            (Some((types, _)), ..) => types(),
            (_, Some(projection), Some(schema)) => projection.fields(self.columns()?, schema),
            _ => Ok(Vec::new()),
        }
    }

    /// A writer of rows in its format.
    pub(super) fn writer(&self) -> RowWriter {
        RowWriter::new(self.format(), self.schema())
    }

    /// Its columns, as its first file has them once that is open.
    pub(super) fn columns(&self) -> Result<&Columns> {
        let Some(schema) = self.schema() else { return Ok(&self.shared.draft) };
        self.shared
            .bound
            .get_or_init(|| self.shared.draft.bind(&self.table, schema))
            .as_ref()
            .map_err(|error| error.copy().at(Default::default()))
    }

    /// The rows of `frame` as the result has them.
    pub(super) fn project<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        match &self.projection {
            Some(projection) => projection.rows(frame),
            None if self.need == Need::Records => Ok(Projected::Verbatim(frame)),
            None => Ok(Projected::records(frame)),
        }
    }

    /// The lines above those rows.
    pub(super) fn top(&self) -> Result<Vec<u8>> {
        match (&self.projection, self.schema()) {
            (Some(projection), Some(schema)) => projection.header(self.columns()?, schema, self.writer()),
            _ => Ok(self.table.top()),
        }
    }

    /// The configuration that a job on it has to run with.
    pub(super) fn reserve(&self, config: &Config) -> Config {
        self.shared.draft.reserve(config)
    }

    pub(super) fn files(&self) -> TableInput {
        #[cfg(feature = "parquet")]
        if let (Some(dataset), Some(schema)) = (&self.shared.dataset, self.schema()) {
            let sieved = self.clone();
            let sieve = move |bounds: &Batch| Ok(Frame::new(bounds, sieved.columns()?, 0).may_pass_between());
            let sieve = (!self.tables().filters.is_empty()).then(|| Box::new(sieve) as _);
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

    /// Makes `mapper` one of batches.
    pub(super) fn mapper<K: Data + ?Sized, V: Data + ?Sized, M: FrameMapper<K, V>>(
        &self,
        mapper: M,
    ) -> impl Mapper<Batch, K, V> + use<K, V, M> {
        FilteringMapper { source: self.clone(), mapper }
    }

    /// The table as the one input of a job.
    pub(super) fn feed<'a, K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        mapper: impl FrameMapper<K, V> + 'a,
    ) -> Inputs<'a, K, V> {
        Inputs::new().with(self.files(), self.mapper(mapper))
    }

    /// Calls `each` with the rows of `batch` that count. If one is bad, those are the rows before it, and then it fails.
    pub(super) fn admit(&self, batch: &Batch, base: u64, each: &mut dyn FnMut(&Frame<'_>) -> TaskResult) -> TaskResult {
        let (mut frame, mut failure) = (Frame::new(batch, self.columns()?, base), None);
        if let Some(passing) = frame.passing() {
            frame = self.without(frame, passing.values, passing.faults, &mut failure);
        }
        let Checks { keys, operands } = &self.shared.checks;
        let mut faults: Vec<_> = keys.iter().flat_map(|key| frame.faults(key)).copied().collect();
        faults.extend(operands.iter().flat_map(|&column| frame.numbers(column).values.too_long(column)));
        if !faults.is_empty() {
            let keep = vec![true; frame.len()];
            frame = self.without(frame, keep, faults, &mut failure);
        }
        if frame.len() > 0 {
            each(&frame)?;
        }
        failure.map_or(Ok(()), |error| Err(error.into()))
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

    /// Fails on what can be known only once all the rows have been read.
    pub(super) fn check(&self) -> Result<()> {
        self.table.check_columns_found()?;
        self.columns()?.check(&self.table)
    }

    /// Adds what was skipped to the report of a finished job.
    pub(super) fn account(&self, mut report: Report) -> Result<Report> {
        self.check()?;
        if self.tables().skip_bad {
            report.counters.add("input", "skipped", (self.shared.skipped.get() + self.table.skipped()) as i64);
        }
        Ok(report)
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
pub(super) trait FrameMapper<K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult;

    /// See [`Mapper::combines`].
    fn combines(&self) -> bool {
        false
    }

    /// See [`Mapper::cleanup`].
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

#[derive(Clone)]
struct FilteringMapper<M> {
    source: Source,
    mapper: M,
}

impl<K: Data + ?Sized, V: Data + ?Sized, M: FrameMapper<K, V>> Mapper<Batch, K, V> for FilteringMapper<M> {
    fn combines(&self) -> bool {
        self.mapper.combines()
    }

    fn records_in(&self, batch: &Batch) -> u64 {
        batch.len() as u64
    }

    #[inline(never)]
    fn map(&mut self, _: u64, batch: &Batch, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.source.admit(batch, out.task().position(0), &mut |frame| self.mapper.map(frame, out))
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.mapper.cleanup(out)
    }

    fn sign(&self, signature: &mut Signature) -> TaskResult {
        // Raise this whenever a table job encodes its pairs otherwise, so that an older checkpoint is made anew.
        signature.add("table encoding 5");
        self.source.shared.draft.sign(signature);
        signature.keep(&self.source.shared.skipped);
        Ok(())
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
