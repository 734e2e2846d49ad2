//! Reads a result's rows back, for an output that needs their fields: a file for each value of a column, another
//! format, or a table.

use super::deliver::Heading;
use super::source::Source;
use crate::typed::Field;
use crate::typed::packed::{self, Cell};
use crate::{Format, InputFormat, Quotes, Result, Table};

/// What it takes to read a result's rows back.
#[derive(Clone)]
pub(super) struct Reread {
    pub(super) source: Source,
    /// Whether the rows were put together by a writer. If not, they are records of the source.
    pub(super) computed: bool,
    pub(super) top: Heading,
}

impl Reread {
    /// The format that the rows are in.
    pub(super) fn format(&self) -> Format {
        if self.computed { self.source.writer().format() } else { self.source.format() }
    }

    /// A reader of `rows` and their like, with the columns that `select` asks for.
    pub(super) fn table_like(&self, rows: &[u8], select: impl FnOnce(Table) -> Table) -> Result<Table> {
        let (writer, schema, format) = (self.source.writer(), self.source.schema(), self.format());
        let mut table = select(Table::new(format)).skip_lines(0);
        if format == Format::Parquet {
            return Ok(table.with_fields(self.fields()?.into()));
        }
        let top = (self.top)()?;
        let header = if self.computed { top } else { self.source.table.header_line() };
        if format.has_dialects() {
            let separator = schema.and_then(|schema| schema.separator).or(self.computed.then_some(b'\t'));
            table = separator.into_iter().fold(table, Table::separator).header(!header.is_empty());
            let quotes = schema.and_then(|schema| schema.syntax).map_or(Quotes::None, |syntax| syntax.quotes);
            table = table.quotes(if self.computed && writer.is_quoting() { Quotes::Doubled } else { quotes });
        }
        table.begin(&[&header, rows].concat(), true)?;
        Ok(table)
    }

    /// A reader of all the fields of rows that are text. It has seen none, since which come first depends on the threads.
    pub(super) fn splitter(&self) -> Result<Table> {
        if !self.computed {
            return Ok(self.source.table.for_rereading().all_fields());
        }
        self.table_like(if (self.top)()?.is_empty() { b"0\n" } else { b"" }, Table::all_fields)
    }

    /// The columns that the header names, with their types as far as the input tells those.
    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        let (top, schema) = ((self.top)()?, self.source.schema());
        let names: Vec<Vec<u8>> = match self.format() {
            Format::JsonLines => Vec::new(),
            Format::Parquet if !self.computed => return Ok(schema.map_or(Vec::new(), |schema| schema.fields().into())),
            Format::Parquet => {
                let name = |cell| if let Cell::Text(name) = cell { name.into() } else { Vec::new() };
                packed::cells(packed::bare(&top)).map(name).collect()
            }
            _ if self.computed => self.splitter()?.schema().map(crate::Schema::trimmed_names).unwrap_or_default(),
            _ => schema.map(crate::Schema::trimmed_names).unwrap_or_default(),
        };
        let mut types = self.source.result_types()?.into_iter();
        let named = |name: &Vec<u8>| Field {
            name: crate::text::as_text(name).into(),
            ..types.next().unwrap_or_else(Field::open)
        };
        Ok(names.iter().map(named).collect())
    }
}
