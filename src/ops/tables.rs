//! The input of a table command: its format, its columns, `--where` and `--skip-bad`.

use std::path::PathBuf;
use std::sync::Arc;

use super::deliver::Destination;
use super::filter::Filter;
use super::keys::{Key, Keys, Type};
use super::value::time::Dates;
use crate::input::escapes::split_unescaped;
use crate::{
    BoxError, Config, Data, Emitter, Error, ErrorKind, Files, Format, InputCommand, Inputs, Mapper, Report, Result,
    Row, Signature, Table, Tally, TaskResult,
};

/// Files of records, and how to read them.
#[derive(Clone, Debug, Default)]
pub struct Tables {
    /// The files, as [`Files`] takes them.
    pub paths: Vec<PathBuf>,
    /// Programs whose output is read too, as [`Files::commands`] takes them.
    pub commands: Vec<InputCommand>,
    /// By default, their extensions tell.
    pub format: Option<Format>,
    /// See [`Table::separator`].
    pub separator: Option<u8>,
    /// See [`Table::header`].
    pub header: Option<bool>,
    /// See [`Table::comment`].
    pub comment: Option<Vec<u8>>,
    /// See [`Table::skip_lines`].
    pub skip_lines: Option<usize>,
    /// Tests of the form `COL[:TYPE] OP VALUE`, all of which a record has to pass.
    pub filters: Vec<String>,
    /// Drops a malformed record, or one with a value that is not of its type. The report counts them as
    /// `input`, `skipped`.
    pub skip_bad: bool,
    /// The point or the comma.
    pub decimal_mark: Option<u8>,
    /// How to read dates that can be read two ways.
    pub dates: Option<Dates>,
}

/// Gathers the columns that a job needs.
pub(super) struct Reader {
    tables: Tables,
    /// The first key on each.
    columns: Vec<Key>,
}

impl Reader {
    pub(super) fn new(tables: &Tables, to: &Destination, config: &Config) -> Result<Self> {
        Ok(Self { tables: tables.resolved(to, config)?, columns: Vec::new() })
    }

    pub(super) fn format(&self) -> Format {
        self.tables.format.unwrap_or_default()
    }

    /// Selects `COL[:TYPE][:desc]`, which is of type `kind` unless it says otherwise.
    pub(super) fn key(&mut self, spec: &str, kind: Type) -> Result<Key> {
        let key = Key::parse(spec, kind)?;
        let column = self.columns.iter().position(|known| known.spelt == key.spelt).unwrap_or_else(|| {
            self.columns.push(key.clone());
            self.columns.len() - 1
        });
        let marks_seen = self.columns[column].marks_seen.clone();
        Ok(Key { column, marks_seen, decimal_mark: self.tables.decimal_mark, dates: self.tables.dates, ..key })
    }

    pub(super) fn keys(&mut self, specs: Option<&str>) -> Result<Keys> {
        let specs = specs.into_iter().flat_map(|specs| split_unescaped(specs, b','));
        specs.map(|spec| self.key(spec, Type::Text)).collect::<Result<_>>().map(Keys)
    }

    /// The source of a job that only moves records, so that they still have the column to partition by.
    pub(super) fn open_for_moving(mut self, to: &Destination) -> Result<Source> {
        to.partition_by.as_deref().map(|column| self.key(column, Type::Text)).transpose()?;
        self.open(false)
    }

    pub(super) fn open(mut self, all_fields: bool) -> Result<Source> {
        let filters = std::mem::take(&mut self.tables.filters);
        let filters =
            filters.iter().map(|text| Filter::parse(text, |spec| self.key(spec, Type::Text))).collect::<Result<_>>()?;
        let mut table = Table::new(self.format()).select(self.columns.iter().map(|key| &key.spelt));
        let tables = self.tables;
        table = tables.separator.into_iter().fold(table, Table::separator);
        table = tables.header.into_iter().fold(table, Table::header);
        table = tables.comment.clone().into_iter().fold(table, Table::comment);
        table = tables.skip_lines.into_iter().fold(table, Table::skip_lines);
        table = if all_fields { table.all_fields() } else { table };
        table = if tables.skip_bad { table.skip_malformed() } else { table };
        Ok(Source { table, columns: self.columns.into(), filters, skipped: Tally::default(), tables })
    }
}

/// A table, ready to be mapped.
#[derive(Clone)]
pub(super) struct Source {
    pub(super) tables: Tables,
    pub(super) table: Table,
    columns: Arc<[Key]>,
    filters: Vec<Filter>,
    skipped: Tally,
}

impl Source {
    pub(super) fn format(&self) -> Format {
        self.tables.format.unwrap_or_default()
    }

    pub(super) fn files(&self) -> Files<Table> {
        Files::new(&self.tables.paths, self.table.clone()).commands(self.tables.commands.clone())
    }

    /// Adds the table to `inputs`.
    pub(super) fn feed<'a, K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        inputs: Inputs<'a, K, V>,
        mapper: impl RowMapper<K, V> + 'a,
    ) -> Inputs<'a, K, V> {
        inputs.with(self.files(), Admitting { source: self.clone(), mapper })
    }

    /// Whether `row` passes the filters.
    #[inline(always)]
    pub(super) fn admits(&mut self, row: &Row) -> TaskResult<bool> {
        if self.filters.is_empty() { Ok(true) } else { self.passes(row) }
    }

    #[inline(never)]
    fn passes(&mut self, row: &Row) -> TaskResult<bool> {
        let passes = self.filters.iter_mut().try_fold(true, |so_far, filter| Ok(so_far && filter.passes(row)?));
        passes.or_else(|error| self.skip(error).map(|()| false))
    }

    /// Passes `error` on, unless it is about a bad record and those are to be skipped.
    #[cold]
    pub(super) fn skip(&self, error: BoxError) -> TaskResult {
        let bad = error.downcast_ref::<Error>().is_some_and(|error| error.kind() == ErrorKind::Data);
        if !(bad && self.tables.skip_bad) {
            return Err(error);
        }
        self.skipped.add(1);
        Ok(())
    }

    /// Fails on what can be known only once all the rows have been read.
    pub(super) fn check(&self) -> Result<()> {
        self.table.check_columns_found()?;
        let Some(key) = self.columns.iter().find(|key| key.marks_seen.conflict()) else { return Ok(()) };
        Err(Error::data(format!(
            "column {} has numbers such as 2,5 and such as 1.500; say which mark is decimal with --decimal-mark",
            key.name()
        )))
    }

    /// Adds what was skipped to the report of a finished job.
    pub(super) fn account(&self, mut report: Report) -> Result<Report> {
        self.check()?;
        if self.tables.skip_bad {
            report.counters.add("input", "skipped", (self.skipped.get() + self.table.skipped()) as i64);
        }
        Ok(report)
    }
}

/// Maps the rows that pass the filters. It has to find a bad value in a row before it emits anything for it.
pub(super) trait RowMapper<K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    fn map(&mut self, row: &Row, position: u64, out: &mut Emitter<'_, K, V>) -> TaskResult;

    /// Runs after the last row of a split.
    fn cleanup(&mut self, _: &mut Emitter<'_, K, V>) -> TaskResult {
        Ok(())
    }
}

impl<K: ?Sized, V: ?Sized, F> RowMapper<K, V> for F
where
    F: FnMut(&Row, u64, &mut Emitter<'_, K, V>) -> TaskResult + Clone + Send + Sync,
{
    #[inline(always)]
    fn map(&mut self, row: &Row, position: u64, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self(row, position, out)
    }
}

#[cold]
fn hint_at_comments(error: BoxError, row: &Row) -> BoxError {
    match Error::from(error) {
        error if error.kind() == ErrorKind::Data && row.text().starts_with(b"#") => {
            error.advise("if it is a leading comment, --comment '#' keeps it on top").into()
        }
        error => error.into(),
    }
}

#[derive(Clone)]
struct Admitting<M> {
    source: Source,
    mapper: M,
}

impl<K: Data + ?Sized, V: Data + ?Sized, M: RowMapper<K, V>> Mapper<Row, K, V> for Admitting<M> {
    #[inline(always)]
    fn map(&mut self, offset: u64, row: &Row, out: &mut Emitter<'_, K, V>) -> TaskResult {
        if !self.source.admits(row)? {
            return Ok(());
        }
        let position = out.task().position(offset);
        self.mapper
            .map(row, position, out)
            .or_else(|error| self.source.skip(error))
            .map_err(|error| hint_at_comments(error, row))
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self.mapper.cleanup(out)
    }

    fn sign(&self, signature: &mut Signature) -> TaskResult {
        let marks = self
            .source
            .columns
            .iter()
            .flat_map(|key| [&key.marks_seen.decimal_comma, &key.marks_seen.point_before_three]);
        marks.chain([&self.source.skipped]).for_each(|tally| signature.keep(tally));
        Ok(())
    }
}
