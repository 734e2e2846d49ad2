//! Files of rows and columns: CSV, TSV, JSON Lines, access logs, and lines with fields.
//!
//! `survey` reads the start of a file into a [`Schema`]. `read` then turns each split into [`Batch`]es.

mod access_log;
mod batch;
mod column;
mod delimited;
mod deserialize;
pub(crate) mod escapes;
#[cfg(feature = "ops")]
pub(crate) mod folders;
mod format;
mod header_row;
mod json;
mod non_records;
mod read;
mod sample;
mod survey;
mod syntax;
mod top;
#[cfg(feature = "ops")]
mod writer;

use std::sync::{Arc, OnceLock};

pub use self::batch::{Batch, OwnedRow, Row};
use self::column::Column;
pub use self::format::{Format, Schema};
#[cfg(feature = "ops")]
pub(crate) use self::non_records::Header;
use self::read::Split;
pub use self::syntax::Quotes;
pub(crate) use self::top::Top;
#[cfg(feature = "ops")]
pub(crate) use self::writer::{Label, RowWriter, json_strings, write_in_quotes};
#[cfg(feature = "ops")]
pub(crate) use self::{
    batch::Selection,
    column::{Need, find_field, loosely, suggest},
    json::PathFinder,
};
use crate::base::error::{Result, TaskResult};
use crate::base::signature::Signature;
use crate::base::tally::Tally;
use crate::io::input::{Footer, InputFormat, mark_len};
use crate::io::store::Dialect;

/// An input format whose records are [`Row`]s.
///
/// It reads files as people save them: with a byte order mark, CRLF, semicolons, an Excel `sep=` line, a title
/// above the header, the header again, or empty rows, which are no records. All the files of an input must have the same columns,
/// in any order.
/// A table and its clones serve one input.
///
/// ```no_run
/// use millrace::{Config, Emitter, Files, Format, Job, Output, Row, Sum, Table, Text};
///
/// let table = Table::new(Format::Csv).select(["country", "units"]);
/// let job = Job::map(Files::new(["sales.csv"], table), |_: u64, row: &Row, out: &mut Emitter<[u8], u64>| {
///     out.emit(&*row.get(0), str::from_utf8(&row.get(1))?.parse::<u64>()?)
/// });
/// job.combine(Sum).reduce(Sum).write(&Config::new(), Output::stdout(Text))?;
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone)]
pub struct Table {
    format: Format,
    separator: Option<u8>,
    header: Option<bool>,
    quotes: Option<Quotes>,
    comments: Vec<Vec<u8>>,
    comments_anywhere: bool,
    skip_lines: Option<usize>,
    skip_footer: Option<usize>,
    /// The message that refuses `Lines` which do not turn out to be a table of another format.
    refusal_of_lines: Option<String>,
    columns: Vec<Column>,
    all_fields: bool,
    may_be_list: bool,
    may_be_table: bool,
    skip_malformed: bool,
    #[cfg(feature = "ops")]
    folder_columns: Arc<[folders::FolderColumn]>,
    /// Of the file being read.
    schema: Arc<Schema>,
    #[cfg(feature = "ops")]
    levels: Vec<folders::Level>,
    #[cfg(feature = "ops")]
    addition: Option<Arc<folders::Addition>>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// The schema of the first file that had one.
    first: OnceLock<Arc<Schema>>,
    /// Its first records.
    first_records: OnceLock<Vec<u8>>,
    /// The folders and the start of that file, and whether that is all of it, if those are to be kept.
    #[cfg(feature = "ops")]
    start: Option<OnceLock<FileStart>>,
    top: Top,
    /// The splits that had rows which no header vouches for, and for each column those in which a row had it.
    unvouched: Tally,
    found: OnceLock<Vec<Tally>>,
    skipped: Tally,
}

#[cfg(feature = "ops")]
pub(crate) type FileStart = (Vec<folders::Level>, Vec<u8>, bool);

impl Table {
    /// Reads `format` with its defaults.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            separator: (format == Format::Tsv).then_some(b'\t'),
            header: None,
            quotes: None,
            comments: Vec::new(),
            comments_anywhere: false,
            skip_lines: None,
            skip_footer: None,
            refusal_of_lines: None,
            columns: Vec::new(),
            all_fields: false,
            may_be_list: false,
            may_be_table: false,
            skip_malformed: false,
            schema: Arc::new(Schema { format, line_end: b"\n", ..Schema::default() }),
            #[cfg(feature = "ops")]
            folder_columns: Arc::default(),
            #[cfg(feature = "ops")]
            levels: Vec::new(),
            #[cfg(feature = "ops")]
            addition: None,
            shared: Arc::default(),
        }
    }

    /// Adds columns for [`Row::get`] to give.
    ///
    /// Each is a name, a number from 1, or a JSON path. An exact name beats a path, or a match by case or
    /// spaces. A backslash takes the meaning from a dot or a leading digit.
    #[must_use]
    pub fn select(mut self, columns: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.columns.extend(columns.into_iter().map(|column| Column::parse(column.as_ref())));
        self
    }

    /// Adds a column. Unless it is required, it is empty if it is not there.
    #[cfg(feature = "ops")]
    pub(crate) fn select_as(mut self, column: &str, need: Need) -> Self {
        self.columns.push(Column {
            optional: need != Need::Required,
            exact: need == Need::Exact,
            ..Column::parse(column)
        });
        self
    }

    /// Lets each whole line be the one selected column, as in a list of ids, unless the lines have regular fields.
    #[cfg(feature = "ops")]
    pub(crate) fn or_list(mut self) -> Self {
        self.may_be_list = true;
        self
    }

    /// Has its input read as CSV, TSV or JSON if it plainly is that, since no extension can say so.
    #[cfg(feature = "ops")]
    pub(crate) fn or_table(mut self) -> Self {
        self.may_be_table = true;
        self
    }

    /// A reader of the same files, which counts nothing a second time. Unless it `has_columns`, it need not parse JSON.
    #[cfg(feature = "ops")]
    pub(crate) fn for_rereading(&self, has_columns: bool) -> Self {
        let table = Self { shared: Arc::default(), ..self.clone() };
        if has_columns || self.format != Format::JsonLines || self.skip_malformed {
            return table;
        }
        Self { columns: Vec::new(), all_fields: false, ..table }
    }

    /// The same, but it keeps the [start](Self::start) of the file that gives it its schema.
    #[cfg(feature = "ops")]
    pub(crate) fn keeping_start(self) -> Self {
        Self { shared: Arc::new(Shared { start: Some(OnceLock::new()), ..Shared::default() }), ..self }
    }

    #[cfg(feature = "ops")]
    pub(crate) fn start(&self) -> Option<&FileStart> {
        self.shared.start.as_ref()?.get()
    }

    /// Takes its schema from the start of a file that another process has read.
    #[cfg(feature = "ops")]
    pub(crate) fn begin_with(&self, (levels, head, whole): FileStart) -> Result<()> {
        Self { levels, ..self.clone() }.begin_file(&head, whole).map(drop)
    }

    /// The format of its first file, or else the one that it was told.
    #[cfg(feature = "ops")]
    pub(crate) fn format(&self) -> Format {
        self.schema().map_or(self.format, |schema| schema.format)
    }

    /// Shows `each` the first records.
    #[cfg(feature = "ops")]
    pub(crate) fn sample(&self, each: &mut dyn FnMut(&Batch)) {
        if let Some((schema, records)) = self.shared.first.get().zip(self.shared.first_records.get()) {
            // A malformed record is reported when the file is read.
            _ = self.sampler(schema.clone()).read_batches(records, 0, &mut |batch| {
                each(batch);
                Ok(())
            });
        }
    }

    /// The header line of the first file, as it was.
    #[cfg(feature = "ops")]
    pub(crate) fn header_line(&self) -> Vec<u8> {
        self.shared.top.header()
    }

    /// Whether the user has said that a last row which looks like a footer is a record.
    #[cfg(feature = "ops")]
    pub(crate) fn has_no_footer(&self) -> bool {
        self.skip_footer == Some(0)
    }

    #[cfg(feature = "ops")]
    pub(crate) fn forget_skipped(&self) {
        self.shared.skipped.set(0);
    }

    /// The same table as a format whose records are batches of rows, for a mapper that works a column at a time.
    pub fn batches(self) -> Batches {
        Batches(self)
    }

    /// Splits each of the `Lines` into all its fields, and not only as far as the last selected one; and checks
    /// that JSON is JSON even if no column is selected.
    #[must_use]
    pub fn all_fields(mut self) -> Self {
        self.all_fields = true;
        self
    }

    /// Sets the byte between fields.
    #[must_use]
    pub fn separator(mut self, separator: u8) -> Self {
        self.separator = Some(separator);
        self
    }

    /// Says whether there is a header. For CSV and TSV with columns by number alone, it has to be said.
    #[must_use]
    pub fn header(mut self, present: bool) -> Self {
        self.header = Some(present);
        self
    }

    /// Says how fields are quoted. By default the first rows show that, and a quote that would swallow rows is refused.
    #[must_use]
    pub fn quotes(mut self, quotes: Quotes) -> Self {
        self.quotes = Some(quotes);
        self
    }

    /// Takes the lines at the start of a file that begin with `prefix` for no records. Each call adds a prefix.
    #[must_use]
    pub fn comment(mut self, prefix: impl Into<Vec<u8>>) -> Self {
        self.comments.push(prefix.into());
        self
    }

    /// Drops the comment lines among the records too.
    #[must_use]
    pub fn comments_anywhere(mut self) -> Self {
        self.comments_anywhere = true;
        self
    }

    /// Drops the first `lines` lines of each file, and looks for no title after them. With 0, a row that repeats the
    /// header is a record.
    #[must_use]
    pub fn skip_lines(mut self, lines: usize) -> Self {
        self.skip_lines = Some(lines);
        self
    }

    /// Drops the last `rows` rows of each file, not counting empty ones. By default a last row such as `(2 rows)` is
    /// dropped, and one that looks like a total or a note is an error.
    #[must_use]
    pub fn skip_footer(mut self, rows: usize) -> Self {
        self.skip_footer = Some(rows);
        self
    }

    /// Fails with `message` if its `Lines` do not turn out to be CSV, TSV or JSON.
    #[cfg(feature = "ops")]
    pub(crate) fn refusing_lines(self, message: String) -> Self {
        Self { refusal_of_lines: Some(message), ..self }
    }

    /// Drops rows that are not JSON, or have more fields than the header, in place of failing the job.
    #[must_use]
    pub fn skip_malformed(mut self) -> Self {
        self.skip_malformed = true;
        self
    }

    /// How many rows [`skip_malformed`](Self::skip_malformed) has dropped.
    pub fn skipped(&self) -> u64 {
        self.shared.skipped.get()
    }

    /// The schema of the first file that is not empty, once the job has opened it.
    pub fn schema(&self) -> Option<&Schema> {
        self.shared.first.get().map(|schema| &**schema)
    }

    /// The leading comment lines and the header line, as they were, of the files opened so far.
    pub fn top(&self) -> Vec<u8> {
        self.shared.top.bytes()
    }

    /// Once all rows have been read: fails if there were rows, and none had a column that no header vouches for.
    pub fn check_columns_found(&self) -> Result<()> {
        (0..self.columns.len())
            .filter(|&index| !self.columns[index].optional)
            .try_for_each(|index| self.check_found(index))
    }

    /// Fails if the header lacks a selected column, or if there have been rows with no header, and none had it.
    pub(crate) fn check_found(&self, index: usize) -> Result<()> {
        self.check_named(index)?;
        if self.shared.unvouched.get() == 0 || self.has_found(index) {
            return Ok(());
        }
        let names = self.schema().and_then(|first| first.names.as_deref());
        Err(self.columns[index].not_found("no record has column", "the first records have", names))
    }

    /// Whether a record that no header vouches for has had a selected column.
    pub(crate) fn has_found(&self, index: usize) -> bool {
        self.found()[index].get() > 0
    }

    /// Fails if the header lacks a selected column.
    pub(crate) fn check_named(&self, index: usize) -> Result<()> {
        match self.schema().filter(|first| first.selected.get(index) == Some(&format::ABSENT)) {
            Some(first) => self.columns[index].resolve(first.names.as_deref()).map(drop),
            None => Ok(()),
        }
    }

    fn found(&self) -> &[Tally] {
        self.shared.found.get_or_init(|| self.columns.iter().map(|_| Tally::default()).collect())
    }

    /// Whether no field is asked for.
    fn takes_whole_records(&self) -> bool {
        self.columns.is_empty() && !self.all_fields
    }

    fn is_comment(&self, line: &[u8]) -> bool {
        self.comments.iter().any(|prefix| line.starts_with(prefix))
    }

    fn begin_file(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        if self.format == Format::Parquet {
            return Err(crate::Error::usage("only the built-in jobs read Parquet"));
        }
        #[cfg(feature = "ops")]
        {
            let levels = self.shared.start.as_ref().map(|_| self.levels.clone());
            let has_folders = !self.folder_columns.is_empty() && !head.is_empty();
            let skip = if has_folders { self.begin_in_folders(head, whole) } else { self.begin_as_it_is(head, whole) }?;
            if let (Some(start), Some(levels), Some(_)) = (&self.shared.start, levels, self.schema()) {
                start.get_or_init(|| (levels, head.into(), whole));
            }
            Ok(skip)
        }
        #[cfg(not(feature = "ops"))]
        self.begin_as_it_is(head, whole)
    }

    fn begin_as_it_is(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        let Some(start) = survey::read(self, head, mark_len(head), whole)? else { return Ok(None) };
        let records = &head[start.records..];
        // An empty file says nothing of the columns.
        if let Some(mut schema) = start.schema.filter(|_| !head.is_empty()) {
            schema.selected_names = self.columns.iter().map(|column| column.name.clone()).collect();
            let first = self.shared.first.get_or_init(|| Arc::new(self.with_sample(&schema, records, whole)));
            survey::align(first, &mut schema, !self.columns.is_empty())?;
            self.schema = Arc::new(schema);
        }
        self.shared.top.add(&head[start.comments], &head[start.header], self.schema.line_end)?;
        Ok(Some(start.records))
    }

    /// A reader of the first records, which counts nothing.
    fn sampler(&self, schema: Arc<Schema>) -> Self {
        Self { schema, shared: Arc::default(), skip_malformed: true, ..self.clone() }
    }

    /// Adds to `schema` what the first `records` hold.
    fn with_sample(&self, schema: &Schema, records: &[u8], whole: bool) -> Schema {
        let reader = self.sampler(Arc::new(schema.clone()));
        let head = &records[..records.len().min(sample::SAMPLE_BYTES)];
        let len = if whole && head.len() == records.len() { head.len() } else { reader.cut(head) };
        let len = len
            - reader.find_footer(&head[..len], true).filter(|_| len == records.len()).map_or(0, |footer| footer.len);
        let head = self.shared.first_records.get_or_init(|| {
            head[..if self.takes_whole_records() && schema.header().is_none() { 0 } else { len }].into()
        });
        let found = reader.read_batches(head, 0, &mut |_| Ok(()));
        let named = || schema.selected.iter().map(|&field| schema.header().is_some() && field != format::ABSENT);
        Schema { present: found.ok().flatten().unwrap_or_else(|| named().collect()), ..schema.clone() }
    }

    fn read_split(&self, data: &[u8], offset: u64, each: &mut dyn FnMut(&Batch) -> TaskResult) -> TaskResult {
        #[cfg(feature = "ops")]
        if let Some(addition) = &self.addition {
            return self.read_with(addition, data, offset, each);
        }
        self.read_as_it_is(data, offset, each)
    }

    fn read_as_it_is(&self, data: &[u8], offset: u64, each: &mut dyn FnMut(&Batch) -> TaskResult) -> TaskResult {
        if let Some(here) = self.read_batches(data, offset, each)? {
            self.shared.unvouched.add(1);
            self.found().iter().zip(here).for_each(|(found, here)| found.add(here.into()));
        }
        Ok(())
    }
}

/// A [`Table`] whose records are [`Batch`]es of rows. See [`Table::batches`].
#[derive(Clone)]
pub struct Batches(Table);

/// Implements the methods that rows and batches have in common, for a type that has its table at `$table`.
macro_rules! as_table {
    ($($table:tt)*) => {
        #[cfg(feature = "ops")]
        fn set_path(&mut self, path: &std::path::Path) {
            self$($table)*.levels = folders::levels(path);
        }

        fn begin(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
            self$($table)*.begin_file(head, whole)
        }

        fn cut(&self, data: &[u8]) -> usize {
            let schema = &self$($table)*.schema;
            match schema.syntax {
                Some(syntax) => syntax.cut(data),
                None if schema.is_document => json::document::cut(data),
                None => memchr::memrchr(schema.end(), data).map_or(0, |end| end + 1),
            }
        }

        fn cut_tail(&self, tail: &[u8]) -> Option<usize> {
            let schema = &self$($table)*.schema;
            let line = memchr::memchr(schema.end(), tail).filter(|_| !schema.is_document)? + 1;
            let whole = match schema.syntax {
                Some(syntax) => syntax.cut_after_line_end(&tail[line..], false)?,
                None => self.cut(&tail[line..]),
            };
            Some(line + whole)
        }

        fn footer(&self, tail: &[u8], starts_record: bool) -> Option<Footer> {
            #[cfg(feature = "ops")]
            if let Some(addition) = &self$($table)*.addition {
                return addition.bare.find_footer(tail, starts_record);
            }
            self$($table)*.find_footer(tail, starts_record)
        }

        fn line_end(&self) -> Option<u8> {
            Some(self$($table)*.schema.end())
        }

        fn is_line_based(&self) -> bool {
            let schema = &self$($table)*.schema;
            schema.syntax.is_none_or(|syntax| syntax.quotes == Quotes::None) && !schema.is_document
        }

        fn lacks_schema(&self) -> bool {
            self$($table)*.schema().is_none()
        }

        fn is_text(&self) -> bool {
            true
        }

        fn sign(&self, signature: &mut Signature) {
            let table = &self$($table)*;
            let tallies = [&table.shared.skipped, &table.shared.unvouched].into_iter().chain(table.found());
            tallies.for_each(|tally| signature.keep(tally));
        }

        fn dialect(&self) -> Option<Dialect> {
            let Table { format, header, separator, comments, skip_lines, skip_footer, .. } = &self$($table)*;
            let is_bare = *header != Some(false) && comments.is_empty() && skip_lines.max(skip_footer).unwrap_or(0) == 0;
            let dialect = Dialect { separator: separator.unwrap_or(b','), quoted: *format == Format::Csv, header: true };
            (is_bare && matches!(format, Format::Csv | Format::Tsv)).then_some(dialect)
        }

        fn why_endless(&self, data: &[u8]) -> Option<String> {
            // Had it a line end outside quotes, it would have ended.
            let schema = &self$($table)*.schema;
            (schema.syntax.is_some() && data.contains(&schema.end())).then(|| "a quote in this row is not closed".into())
        }
    };
}

impl InputFormat for Table {
    type Record = Row;

    as_table!();

    #[inline(always)]
    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &Row) -> TaskResult) -> TaskResult {
        self.read_split(data, offset, &mut |batch| batch.for_each(&mut each))
    }
}

impl InputFormat for Batches {
    type Record = Batch;

    as_table!(.0);

    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &Batch) -> TaskResult) -> TaskResult {
        self.0.read_split(data, offset, &mut |batch| each(batch.offset_of(&batch.rows()[0]), batch))
    }
}
