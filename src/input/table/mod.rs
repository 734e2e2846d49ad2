//! Files of rows and columns: CSV, TSV, JSON Lines, and lines with fields.

mod column;
mod csv;
pub(crate) mod escapes;
mod fields;
mod flat_json;
mod header;
mod json;
mod row;
mod top;

use std::path::Path;
use std::sync::{Arc, OnceLock};

use self::column::Column;
#[cfg(feature = "ops")]
pub(crate) use self::column::as_text;
pub use self::row::Row;
use self::row::RowBuilder;
pub(crate) use self::top::Top;
use super::InputFormat;
use super::lines::mark_len;
use crate::compression::Compression;
use crate::error::{Error, Result, TaskResult};
use crate::signature::{Signature, Tally};
use crate::store::Dialect;

/// The kind of file that a [`Table`] reads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Format {
    /// Lines with no header, whose fields are split at a separator, else at runs of blanks.
    #[default]
    Lines,
    /// A header, then rows whose fields can be quoted. The separator is found from the first rows.
    Csv,
    /// A header, then rows split at tabs, with no quoting.
    Tsv,
    /// A JSON value on each line. Columns are paths such as `user.id`.
    JsonLines,
}

impl Format {
    /// A file's extension in lower case, under any of a compression.
    pub(crate) fn extension_of(path: &Path) -> Option<String> {
        let bare = if Compression::of_path(path).is_some() { Path::new(path.file_stem()?) } else { path };
        Some(bare.extension()?.to_str()?.to_ascii_lowercase())
    }

    /// The format that a file's extension names, if it names one.
    pub fn of_path(path: &Path) -> Option<Self> {
        match &*Self::extension_of(path)? {
            "csv" => Some(Self::Csv),
            "tsv" => Some(Self::Tsv),
            "jsonl" | "ndjson" => Some(Self::JsonLines),
            _ => None,
        }
    }

    /// `lines`, `csv`, `tsv` or `jsonl`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Lines => "lines",
            Self::Csv => "csv",
            Self::Tsv => "tsv",
            Self::JsonLines => "jsonl",
        }
    }
}

/// What the start of a file showed about its rows.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Schema {
    /// The kind of file.
    pub format: Format,
    /// What fields are split at. `None` is runs of blanks, or JSON.
    pub separator: Option<u8>,
    /// How its first line ends.
    pub line_end: &'static [u8],
    /// The names in the header, if there is one.
    pub names: Option<Vec<Vec<u8>>>,
    /// The number of fields in the header, or else in the first row.
    pub width: usize,
    /// The field that each selected column is.
    pub selected: Vec<usize>,
    /// Whether the first rows have a number in a selected column that can only have a decimal comma.
    pub shows_decimal_commas: bool,
    /// For JSON: whether each selected column is matched by case and spaces, because the first record needs that.
    loose: Vec<bool>,
}

impl Schema {
    /// The byte that ends a row.
    #[inline]
    fn end(&self) -> u8 {
        self.line_end.last().copied().unwrap_or(b'\n')
    }
}

/// An input format whose records are [`Row`]s.
///
/// It reads files as people save them: with a byte order mark, CRLF, semicolons, an Excel `sep=` line, a title
/// above the header, or empty rows, which are no records. All the files of an input must have the same columns.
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
    comment: Option<Vec<u8>>,
    skip_lines: Option<usize>,
    columns: Vec<Column>,
    all_fields: bool,
    skip_malformed: bool,
    /// Of the file being read.
    schema: Arc<Schema>,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    /// The schema of the first file that had one.
    first: OnceLock<Arc<Schema>>,
    top: Top,
    /// The splits that had rows which no header vouches for, and for each column those in which a row had it.
    unvouched: Tally,
    found: OnceLock<Vec<Tally>>,
    skipped: Tally,
}

impl Table {
    /// Reads `format` with its defaults.
    pub fn new(format: Format) -> Self {
        Self {
            format,
            separator: (format == Format::Tsv).then_some(b'\t'),
            header: None,
            comment: None,
            skip_lines: None,
            columns: Vec::new(),
            all_fields: false,
            skip_malformed: false,
            schema: Arc::new(Schema { format, line_end: b"\n", ..Schema::default() }),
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

    /// Takes the lines at the start of a file that begin with `prefix` for no records.
    #[must_use]
    pub fn comment(mut self, prefix: impl Into<Vec<u8>>) -> Self {
        self.comment = Some(prefix.into());
        self
    }

    /// Drops the first `lines` lines of each file, and looks for no title after them.
    #[must_use]
    pub fn skip_lines(mut self, lines: usize) -> Self {
        self.skip_lines = Some(lines);
        self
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
        let found = self.found().iter().filter(|_| self.shared.unvouched.get() > 0);
        let Some((column, _)) = self.columns.iter().zip(found).find(|(_, found)| found.get() == 0) else {
            return Ok(());
        };
        Err(column.not_found(
            "no record has column",
            "the first record has",
            self.schema().and_then(|first| first.names.as_deref()),
        ))
    }

    /// Notes which columns the rows of a split had.
    fn note_found(&self, here: impl IntoIterator<Item = bool>) {
        self.shared.unvouched.add(1);
        self.found().iter().zip(here).for_each(|(found, here)| found.add(here.into()));
    }

    fn found(&self) -> &[Tally] {
        self.shared.found.get_or_init(|| self.columns.iter().map(|_| Tally::default()).collect())
    }

    fn has_header(&self) -> bool {
        self.format != Format::JsonLines && self.header.unwrap_or(self.format != Format::Lines)
    }

    /// Whether a row's fields beyond those of the header are all empty.
    #[cold]
    fn fits_header(&self, offset: u64, row: &Row) -> TaskResult<bool> {
        let (found, width) = (row.len(), self.schema.width);
        if (width..found).all(|extra| row.field(extra).is_empty()) {
            return Ok(true);
        }
        let advice = "quote a value that holds the separator, or drop such rows with --skip-bad";
        self.malformed(offset, format!("the row has {found} fields, but the header has {width}; {advice}"))
            .map(|()| false)
    }

    /// Fails on a row, or counts it as skipped.
    #[cold]
    fn malformed(&self, offset: u64, why: String) -> TaskResult {
        if !self.skip_malformed {
            return Err(Error::data(why).at_offset(offset).into());
        }
        self.shared.skipped.add(1);
        Ok(())
    }
}

impl InputFormat for Table {
    type Record = Row;

    fn begin(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        let Some(start) = header::read(self, head, mark_len(head), whole)? else { return Ok(None) };
        if let Some(schema) = start.schema {
            self.schema = Arc::new(schema);
            header::check_same(
                self.shared.first.get_or_init(|| self.schema.clone()),
                &self.schema,
                !self.columns.is_empty(),
            )?;
        }
        self.shared.top.add(&head[start.comments], &head[start.header], self.schema.line_end)?;
        Ok(Some(start.records))
    }

    fn cut(&self, data: &[u8]) -> usize {
        match (self.format, self.schema.separator) {
            (Format::Csv, Some(separator)) => csv::cut(data, separator, self.schema.end()),
            _ => memchr::memrchr(self.schema.end(), data).map_or(0, |end| end + 1),
        }
    }

    #[inline(always)]
    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &Row) -> TaskResult) -> TaskResult {
        let schema = &*self.schema;
        let widest = if schema.names.is_some() && self.format != Format::Lines { schema.width } else { usize::MAX };
        let mut rows = RowBuilder::new(data, self.schema.clone(), widest);
        if self.format == Format::JsonLines {
            return json::read(self, &mut rows, offset, &mut |offset, row| each(offset, row));
        }
        let whole_lines = self.format == Format::Lines && self.columns.is_empty() && !self.all_fields;
        let wanted = match self.format {
            Format::Lines if !self.all_fields => schema.selected.iter().max().map_or(0, |last| last + 1),
            _ => usize::MAX,
        };
        let mut fields_seen = 0;
        fields::split(
            &mut rows,
            wanted,
            offset,
            #[inline(always)]
            |row: &Row| {
                let offset = offset + row.start() as u64;
                if !whole_lines && row.is_blank() {
                    return Ok(());
                }
                if row.len() > widest && !self.fits_header(offset, row)? {
                    return Ok(());
                }
                fields_seen = fields_seen.max(row.len());
                each(offset, row)
            },
        )?;
        if fields_seen > 0 && schema.names.is_none() {
            self.note_found(schema.selected.iter().map(|&field| field < fields_seen));
        }
        Ok(())
    }

    fn line_end(&self) -> Option<u8> {
        Some(self.schema.end())
    }

    fn is_line_based(&self) -> bool {
        self.format != Format::Csv
    }

    fn lacks_schema(&self) -> bool {
        self.schema().is_none()
    }

    fn is_text(&self) -> bool {
        true
    }

    fn sign(&self, signature: &mut Signature) {
        [&self.shared.skipped, &self.shared.unvouched]
            .into_iter()
            .chain(self.found())
            .for_each(|tally| signature.keep(tally));
    }

    fn dialect(&self) -> Option<Dialect> {
        let bare = self.has_header() && self.comment.is_none() && self.skip_lines.unwrap_or(0) == 0;
        let (separator, quoted) = (self.separator.unwrap_or(b','), self.format == Format::Csv);
        (bare && self.format != Format::Lines).then_some(Dialect { separator, quoted, header: true })
    }

    fn why_endless(&self, data: &[u8]) -> Option<String> {
        // Had it a line end outside quotes, it would have ended.
        (self.format == Format::Csv && data.contains(&self.schema.end()))
            .then(|| "a quote in this row is not closed".into())
    }
}
