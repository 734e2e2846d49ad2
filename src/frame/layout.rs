//! The columns that a batch has, and how they are packed to cross a shuffle and unpacked on its other side.

use foldhash::HashMap;

use super::render::Rendered;
use super::row::RowFormat;
use super::{Column, ColumnId, Columns, Form, Frame};
use crate::value::text::Span;
use crate::value::typed::{ColumnBatch, Series, packed};
use crate::{Cells, Result};

#[derive(Clone)]
pub(crate) struct Layout {
    pub(crate) columns: Vec<ColumnId>,
    /// The place of each among those.
    pub(super) places: HashMap<ColumnId, usize>,
    /// How a row is packed, unless it is the one cell of a column that is written already.
    format: Option<RowFormat>,
    /// Whether its batches are rows of a file, whose offsets an error can give.
    pub(super) is_of_file: bool,
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        self.columns == other.columns && self.bare() == other.bare()
    }
}

impl Layout {
    /// Rows that are the packed cells of `columns`.
    pub(crate) fn new(columns: Vec<ColumnId>) -> Self {
        let places = columns.iter().copied().zip(0..).collect();
        Self { format: Some(RowFormat::carrying(&columns)), columns, places, is_of_file: false }
    }

    /// The same for rows that are only moved. One that is written already needs no packing.
    pub(crate) fn moved(all: &Columns, columns: Vec<ColumnId>) -> Self {
        let is_bare = matches!(columns[..], [only] if all[only].form == Form::Written);
        let layout = Self::new(columns);
        Self { format: layout.format.filter(|_| !is_bare), ..layout }
    }

    /// That of the batches of a typed table.
    pub(crate) fn of_file(columns: Vec<ColumnId>) -> Self {
        Self { is_of_file: true, ..Self::new(columns) }
    }

    /// The column whose cells its rows are, if they are not packed.
    pub(crate) fn bare(&self) -> Option<ColumnId> {
        self.columns.first().copied().filter(|_| self.format.is_none())
    }

    pub(crate) fn pack<'f, 'a>(&'f self, frame: &'f Frame<'a>) -> Result<Rendered<'f, 'a>> {
        self.format.as_ref().map_or_else(|| frame.rendered(self.columns[0]), |format| frame.render(format))
    }

    /// The batch of the `rows` that lie in `bytes`, the first of which is at `offset`. The cells that a row lacks are null.
    pub(crate) fn unpack<'b>(
        &self,
        all: &Columns,
        (bytes, mut rows): (&'b [u8], Vec<Span>),
        offset: u64,
    ) -> Result<ColumnBatch<'b>> {
        let (len, longest) = (rows.len(), rows.iter().fold(0, |most, [start, end]| most.max(end - start)) as usize);
        if self.format.is_none() {
            return Ok(ColumnBatch::new(vec![Cells::within(bytes, rows).into()], len).at(offset, longest));
        }
        let column = |&column: &ColumnId| all[column].unpack(bytes, &mut rows);
        Ok(ColumnBatch::new(self.columns.iter().map(column).collect::<Result<_>>()?, len).at(offset, longest))
    }
}

impl Column {
    /// Takes its values off the starts of the packed `rows` that lie in `bytes`.
    pub(crate) fn unpack<'b>(&self, bytes: &'b [u8], rows: &mut [Span]) -> Result<Series<'b>> {
        match self.field.as_ref().filter(|_| self.form == Form::Typed) {
            Some(field) => Series::take(&field.kind, bytes, rows).map_err(|why| field.blame(why)),
            None => Ok(packed::take_texts(bytes, rows).into()),
        }
    }
}
