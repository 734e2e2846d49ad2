//! A row as it passes through the shuffle: a byte of flags, and then its text or its cells.
//!
//! Most rows are equal to their counterparts byte for byte, so a row is split into cells only when that fails.

use std::collections::HashMap;
use std::ops::Range;

use super::columns::{Alignment, Shape};
use crate::frame::{Carried, Form, Frame};
use crate::value::text::json;
use crate::value::typed::packed::Cell;
use crate::{Cells, Encoder};

/// The flag beside the number of the side. With it a row is the packed text of its cells, and without it its own text.
const IN_CELLS: u8 = 2;

/// Writes the rows of a frame.
pub(super) struct Packer<'f, 'a> {
    side: u8,
    records: Option<Cells<'a>>,
    /// Else the text of each field, with the values that tell the empty string from null. That of a tail is packed already.
    fields: Vec<(&'f Cells<'a>, Option<Carried<'f, 'a>>)>,
}

impl<'f, 'a> Packer<'f, 'a> {
    pub(super) fn new(alignment: &Alignment, side: usize, frame: &'f Frame<'a>) -> Self {
        let cells = &alignment.cells[side];
        let records = match alignment.shapes[side] {
            Shape::Fields { separator, .. } => {
                let is_plain = |batch: &crate::Batch| {
                    batch.is_plain() && separator.is_some() && separator == batch.schema().separator
                };
                let plain = frame
                    .text_rows()
                    .filter(|(batch, _)| is_plain(batch) && cells.iter().all(|&cell| frame.reads(cell)));
                plain.map(|(batch, rows)| Cells::within(batch.data(), batch.map_rows(rows, |row| [row.start, row.end])))
            }
            _ => Some(frame.cells(cells[0]).values.clone()),
        };
        let field = |&column: &usize| {
            (&frame.text(column).values, (frame.columns[column].form != Form::Written).then(|| frame.carried(column)))
        };
        Self { side: side as u8, fields: cells.iter().filter(|_| records.is_none()).map(field).collect(), records }
    }

    #[inline(always)]
    pub(super) fn pack(&self, row: usize, out: &mut Encoder<'_>) {
        if let Some(records) = &self.records {
            out.byte(self.side);
            return out.raw(records.get(row));
        }
        out.byte(self.side | IN_CELLS);
        for (text, values) in &self.fields {
            match (text.get(row), values) {
                (tail, None) => out.raw(tail),
                ([], Some(values)) if values.cell(row) == Cell::Null => Cell::Null.encode(out),
                (text, _) => Cell::Text(text).encode(out),
            }
        }
    }
}

#[inline(always)]
pub(super) fn side_of(packed: &[u8]) -> usize {
    usize::from(packed[0] & !IN_CELLS)
}

/// Whether two rows of the same shape are spelt the same.
#[inline(always)]
pub(super) fn is_same(old: &[u8], new: &[u8]) -> bool {
    (old[0] ^ new[0]) & IN_CELLS == 0 && old[1..] == new[1..]
}

/// A row, with where the cell of each column lies in it.
#[derive(Clone, Default)]
pub(super) struct Row {
    pub(super) packed: Vec<u8>,
    cells: Vec<Range<usize>>,
}

impl Row {
    /// Finds its cells. A member of JSON that is no column is given a number after the columns, which `late` keeps.
    pub(super) fn split(&mut self, alignment: &Alignment, late: &mut HashMap<Vec<u8>, usize>) {
        let Self { packed, cells } = self;
        let side = side_of(packed);
        cells.clear();
        cells.resize(alignment.columns.len(), 0..0);
        let mut put = |column: usize, cell: Range<usize>| {
            cells.resize(cells.len().max(column + 1), 0..0);
            cells[column] = cell;
        };
        let (mut at, mut field) = (1, 0);
        match &alignment.shapes[side] {
            Shape::Line => {}
            Shape::Members(columns) => json::members(&packed[1..], |name, value| {
                let (name, next) = (json::unquoted(name), alignment.columns.len() + late.len());
                let column = columns.get(&*name).copied().unwrap_or_else(|| *late.entry(name.into()).or_insert(next));
                let start = value.as_ptr().addr() - packed.as_ptr().addr();
                put(column, start..start + value.len());
            }),
            Shape::Fields { separator, .. } if packed[0] & IN_CELLS == 0 => {
                for cell in packed[1..].split(|&byte| Some(byte) == *separator) {
                    put(alignment.column_of_field(side, field), at..at + cell.len());
                    (at, field) = (at + cell.len() + 1, field + 1);
                }
            }
            Shape::Fields { .. } => {
                for (field, cell) in crate::value::typed::packed::cells(&packed[1..]).enumerate() {
                    if let Cell::Text(text) = cell {
                        let start = text.as_ptr().addr() - packed.as_ptr().addr();
                        put(alignment.column_of_field(side, field), start..start + text.len());
                    }
                }
            }
        }
    }

    /// The record, if it is JSON or a whole line.
    pub(super) fn text(&self) -> &[u8] {
        &self.packed[1..]
    }

    /// The number of columns that it was split into.
    pub(super) fn width(&self) -> usize {
        self.cells.len()
    }

    /// Whether it lacks a cell, or is typed and has a null there.
    pub(super) fn is_null(&self, column: usize) -> bool {
        self.cells.get(column).is_none_or(|cell| cell.end == 0)
    }

    /// A cell, which in JSON is as that spells it. One that the row lacks is empty.
    pub(super) fn cell(&self, column: usize) -> &[u8] {
        self.cells.get(column).map_or(&[], |cell| &self.packed[cell.clone()])
    }
}
