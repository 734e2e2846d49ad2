//! Batches whose columns one step of a plan has handed to the next, with no file between them.

use std::sync::Arc;

use super::batch::{Batch, Decoding, Layout};
use super::column::Column;
use super::format::ABSENT;
use super::syntax::Syntax;
use super::{Format, Quotes, RowWriter, Schema, Table};
use crate::error::{Error, Result, TaskResult};
use crate::text::{Cells, RowSpan};
use crate::typed::{Field, Series};

/// The columns that come with some rows.
#[derive(Default)]
pub(crate) struct Handed<'a> {
    /// By field: its cells, as a writer of the table's format takes them.
    pub(crate) cells: Vec<Option<&'a Cells<'a>>>,
    /// By selected column: all the digits of numbers that are rounded in their cells.
    pub(crate) digits: Vec<Option<&'a Cells<'a>>>,
    /// Where each record starts, if the batch was made by splitting those.
    pub(super) starts: Vec<u32>,
}

impl<'a> Handed<'a> {
    /// Those of `cells` that belong to `rows`.
    pub(super) fn select(&self, cells: &'a Cells<'_>, rows: &[RowSpan]) -> Cells<'a> {
        Cells::within(&cells.bytes, rows.iter().map(|row| cells.spans[self.index(row)]).collect())
    }

    #[inline(always)]
    pub(super) fn index(&self, row: &RowSpan) -> usize {
        if self.starts.is_empty() { row.first as usize } else { self.starts.partition_point(|&at| at <= row.start) - 1 }
    }
}

/// The field that a user means by `spelt`, among columns that have `names` or only numbers.
pub(crate) fn find_field(spelt: &str, is_exact: bool, names: Option<&[Vec<u8>]>) -> Result<usize> {
    Column { exact: is_exact, ..Column::parse(spelt) }.resolve(names)
}

impl Schema {
    /// That of the same records, after a step has moved them.
    pub(crate) fn of_moved(&self) -> Self {
        Self { is_document: false, header_row: None, fields_line: None, order: None, ..self.clone() }
    }

    /// That of the rows that `writer` puts together. Only Parquet has their `types`, and only a header or JSON their `names`.
    pub(crate) fn of_written(writer: &RowWriter, names: &[Vec<u8>], has_header: bool, types: &[Field]) -> Self {
        let (format, width) = (writer.format(), names.len());
        let quotes = if writer.is_quoting() { Quotes::Doubled } else { Quotes::None };
        let (separator, lenient) = (writer.separator(), format != Format::Csv);
        let syntax = Syntax { separator, end: b'\n', quotes, lenient, width, trusted: true, ..Syntax::default() };
        let field = |(index, name): (usize, &Vec<u8>)| Field {
            name: crate::text::as_text(name).into(),
            ..types.get(index).cloned().unwrap_or_else(Field::open)
        };
        Self {
            format,
            separator: format.has_dialects().then_some(separator),
            syntax: format.has_dialects().then_some(syntax),
            line_end: b"\n",
            names: (has_header || !format.has_dialects()).then(|| names.into()),
            width,
            fields: names.iter().enumerate().filter(|_| format == Format::Parquet).map(field).collect(),
            ..Self::default()
        }
    }

    /// The field that a selected column is, unless the table lacks it.
    pub(crate) fn field_of(&self, selected: usize) -> Option<usize> {
        Some(self.selected[selected]).filter(|&field| field != ABSENT)
    }

    /// Whether JSON has a selected column in another case, or with spaces round its name.
    pub(crate) fn is_loose(&self, selected: usize) -> bool {
        self.loose.get(selected) == Some(&true)
    }
}

/// What a step's result has for a column that the next step has selected.
#[derive(Clone, Copy)]
pub(crate) struct Found {
    pub(crate) field: Option<usize>,
    /// Whether the header has it, or else one of the first rows.
    pub(crate) is_present: bool,
    pub(crate) is_loose: bool,
}

impl Table {
    /// Makes this the table of a step's result, and gives the reader of its rows.
    pub(crate) fn adopt(&self, schema: &Schema, columns: &[Found], keeps_blank_rows: bool) -> Self {
        let schema = self.shared.first.get_or_init(|| {
            Arc::new(Schema {
                selected: columns.iter().map(|column| column.field.unwrap_or(ABSENT)).collect(),
                present: columns.iter().map(|column| column.is_present).collect(),
                loose: columns.iter().map(|column| column.is_loose).collect(),
                sample: vec![Vec::new(); columns.len()],
                ..schema.clone()
            })
        });
        Self { format: schema.format, schema: schema.clone(), keeps_blank_rows, ..self.clone() }
    }

    /// Notes whether any record has had a selected column, which is that `origin` of another table, or else is computed.
    pub(crate) fn note_found(&self, selected: usize, origin: Option<(&Self, usize)>) {
        let has_header = |table: &Self| table.schema().is_some_and(|schema| schema.header().is_some());
        match origin.filter(|&(table, own)| !has_header(table) && !table.has_found(own)) {
            Some((table, _)) => self.shared.unvouched.add(table.shared.unvouched.get().min(1)),
            None => self.found()[selected].add(1),
        }
    }

    /// Calls `each` with the batch of the rows that lie at `offsets` from `offset`. Its fields are those that are `handed`.
    /// `records` have their line ends.
    pub(crate) fn lend_columns(
        &self,
        (handed, records): (&Handed<'_>, Option<&Cells<'_>>),
        (offset, offsets): (u64, &[u32]),
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let schema = &self.schema;
        let decoding = if schema.format == Format::JsonLines { Decoding::Unescaped } else { Decoding::Literal };
        let row = |(index, &offset): (usize, &u32)| {
            let [start, stop] = records.map_or([0, 1], |records| records.spans[index]);
            RowSpan { start, end: stop - 1, stop, first: index as u32, fields: schema.width as u32, offset }
        };
        let rows = offsets.iter().enumerate().map(row).collect();
        let layout = Layout { rows, paired: true, decoding, ..Layout::default() };
        let mut series = vec![Series::default(); schema.fields().len()];
        for &index in schema.selected.iter().filter(|&&index| index < schema.fields().len()) {
            let field = &schema.fields()[index];
            if let Some(Some(cells)) = handed.cells.get(index) {
                series[index] = Series::of_cells(&field.kind, cells).map_err(|why| field.blame(why))?;
            }
        }
        let data = records.map_or(&b"\n"[..], |records| &records.bytes);
        Batch::lend_typed((data, offset), &layout, (&series, Some(handed)), schema, each)
    }

    /// The same for `records` that are split into their fields.
    pub(crate) fn lend_split(
        &self,
        (mut handed, records): (Handed<'_>, &Cells<'_>),
        (offset, offsets): (u64, &[u32]),
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let (mut text, mut failure) = (Vec::new(), None);
        for record in records.iter() {
            handed.starts.push(text.len() as u32);
            text.extend_from_slice(record);
        }
        let read = self.read_split(&text, 0, &mut |batch| {
            let mut layout = batch.layout().clone();
            layout.rows.iter_mut().for_each(|row| row.offset = offsets[handed.index(row)]);
            let columns = (batch.all_series(), Some(&handed));
            Batch::lend_typed((batch.data(), offset), &layout, columns, &self.schema, each).map_err(|error| {
                failure = Some(error);
                "the batch was refused".into()
            })
        });
        failure.map_or(Ok(()), Err)?;
        read.map_err(Error::from).map_err(|error| {
            let row = RowSpan { start: error.place().offset.unwrap_or(0) as u32, ..RowSpan::default() };
            error.at_offset(offset + u64::from(offsets[handed.index(&row)])).into()
        })
    }
}
