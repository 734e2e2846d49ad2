//! A row as it passes through the shuffle: a byte of flags, and then its text or its cells.
//!
//! Most rows are equal to their counterparts byte for byte, so a row is split into cells only when that fails.

use std::collections::HashMap;
use std::ops::Range;

use super::columns::{Alignment, Shape};
use crate::Encoder;
use crate::frame::Frame;
use crate::text::json;

/// The flag beside the number of the side. Each cell follows its length, where a row without it is its own text.
const IN_CELLS: u8 = 2;
/// A length of this much or more follows this byte, in four bytes. A shorter one is one byte.
const LONG: u8 = u8::MAX - 1;
/// This stands for the length of a null of a typed table.
const NULL: u8 = u8::MAX;

/// Writes the rows of a frame.
pub(super) struct Packer<'f, 'a> {
    frame: &'f Frame<'a>,
    flags: u8,
}

impl<'f, 'a> Packer<'f, 'a> {
    pub(super) fn new(alignment: &Alignment, side: usize, frame: &'f Frame<'a>) -> Self {
        let is_text = match alignment.shapes[side] {
            Shape::Fields { separator, .. } => frame.batch.is_plain() && separator == frame.batch.schema().separator,
            _ => true,
        };
        Self { frame, flags: side as u8 | if is_text { 0 } else { IN_CELLS } }
    }

    #[inline(always)]
    pub(super) fn pack(&self, row: usize, out: &mut Encoder<'_>) {
        out.byte(self.flags);
        if self.flags & IN_CELLS == 0 {
            return out.raw(self.frame.record(row));
        }
        let span = &self.frame.rows[row];
        for field in 0..span.fields as usize {
            if self.frame.batch.series(field).is_some_and(|(series, _)| series.is_null(span.first as usize)) {
                out.byte(NULL);
                continue;
            }
            let cell = self.frame.batch.value(span, field);
            out.byte(cell.len().min(LONG.into()) as u8);
            out.prefix((cell.len() as u32).to_le_bytes(), if cell.len() < LONG.into() { 0 } else { 4 });
            out.raw(&cell);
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
                while let Some((&short, rest)) = packed[at..].split_first() {
                    if short == NULL {
                        (at, field) = (at + 1, field + 1);
                        continue;
                    }
                    let (start, len) = match rest.first_chunk().filter(|_| short == LONG) {
                        Some(long) => (at + 5, u32::from_le_bytes(*long) as usize),
                        None => (at + 1, short.into()),
                    };
                    put(alignment.column_of_field(side, field), start..start + len);
                    (at, field) = (start + len, field + 1);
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
