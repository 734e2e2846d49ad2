//! About a thousand rows of a table, with where their fields are. Every reader fills one, and every job reads one.
#![expect(unsafe_code, reason = "a record type has no lifetime, but a batch points into its split")]

use std::borrow::{Borrow, Cow};
use std::ops::Deref;
use std::sync::Arc;

use super::{Format, Schema};
use crate::base::error::TaskResult;
use crate::value::text::{Cells, RowSpan, Span, json, slice};

/// A batch has at most this many rows, so that its columns stay in the cache.
pub(super) const MAX_ROWS: usize = 1024;
/// A batch takes no more rows once they span this many bytes.
pub(super) const MAX_BYTES: usize = 48 << 10;
/// No more fields than this are told apart, which bounds a row's memory.
pub(super) const MAX_FIELDS: usize = 50_000;

/// Some rows of a batch by their numbers, which may repeat; or all its rows.
pub(crate) type Selection<'s> = Option<&'s [u32]>;

/// What it takes to get the values of a batch from its fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, PartialOrd)]
pub(super) enum Decoding {
    /// Each field is its value, and has no quote.
    #[default]
    Plain,
    /// Each field is its value.
    Literal,
    /// Some have quotes or padding to take off.
    Stripped,
    /// Some may have escapes too.
    Unescaped,
    /// None is quoted, and some may have escapes.
    Backslashed,
}

/// The rows and fields that a reader has found.
#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) rows: Vec<RowSpan>,
    /// A field lies between two neighbouring bounds, the first of which is one before its start.
    pub(super) bounds: Vec<u32>,
    /// Whether each field has two bounds of its own. If not, it shares its second with the next field.
    pub(super) paired: bool,
    pub(super) decoding: Decoding,
    /// The number of rows and of fields in each, if the bounds are just those of so many rows, one after the other.
    pub(super) grid: Option<(usize, usize)>,
}

impl Layout {
    pub(super) fn clear(&mut self) {
        self.rows.clear();
        self.bounds.clear();
        self.grid = None;
    }

    /// Whether rows up to `next` fill it.
    #[inline(always)]
    pub(super) fn is_full(&self, next: usize) -> bool {
        self.rows.len() >= MAX_ROWS
            || self.bounds.len() >= 2 * MAX_BYTES
            || self.rows.first().is_some_and(|first| next - first.start as usize >= MAX_BYTES)
    }

    /// Adds a field to a paired layout.
    #[inline(always)]
    pub(super) fn push_field(&mut self, start: usize, end: usize) {
        self.bounds.extend_from_slice(&Self::bounds_of(start, end));
    }

    #[inline(always)]
    pub(super) fn bounds_of(start: usize, end: usize) -> [u32; 2] {
        [(start as u32).wrapping_sub(1), end as u32]
    }

    /// Adds the row whose bounds are those from `first` on.
    #[inline(always)]
    pub(super) fn push_row(&mut self, [start, end, stop]: [usize; 3], first: usize) {
        let bounds = self.bounds.len() - first;
        let fields = if self.paired { bounds / 2 } else { bounds - 1 };
        let [start, end, stop, first, fields] = [start, end, stop, first, fields].map(|number| number as u32);
        self.rows.push(RowSpan { start, end, stop, first, fields, offset: start });
    }

    /// A field with its quotes. It is empty if the row has no such field.
    #[inline(always)]
    pub(super) fn field(&self, row: &RowSpan, field: usize) -> Span {
        match self.bounds.get(row.first as usize + (field << usize::from(self.paired))..) {
            Some(&[before, end, ..]) if field < row.fields as usize => [before.wrapping_add(1), end.min(row.end)],
            _ => [row.end; 2],
        }
    }
}

/// Some consecutive rows of a [`Table`](super::Table), to be read a column at a time.
pub struct Batch {
    /// These are borrowed by [`lend`](Self::lend), outside which a batch exists only in an [`OwnedRow`].
    data: *const [u8],
    layout: *const Layout,
    /// The offset of the split in its file.
    offset: u64,
    schema: Arc<Schema>,
}

impl Batch {
    /// Calls `each` with the rows that `layout` has found in `data`, if there are any.
    #[inline(always)]
    pub(super) fn lend(
        (data, offset): (&[u8], u64),
        layout: &Layout,
        schema: &Arc<Schema>,
        each: &mut dyn FnMut(&Self) -> TaskResult,
    ) -> TaskResult {
        let batch = Self { data, layout, offset, schema: schema.clone() };
        debug_assert!(layout.rows.is_sorted_by_key(|row| row.offset), "rows are in input order");
        debug_assert!(layout.rows.iter().all(|row| row.start <= row.end && row.stop as usize <= data.len()));
        if layout.rows.is_empty() { Ok(()) } else { each(&batch) }
    }

    #[inline(always)]
    pub(crate) fn data(&self) -> &[u8] {
        // SAFETY: `lend` sets this from a reference that outlives the batch, and lends that only by reference.
        unsafe { &*self.data }
    }

    #[inline(always)]
    pub(super) fn layout(&self) -> &Layout {
        // SAFETY: as for `data`.
        unsafe { &*self.layout }
    }

    /// The number of rows.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "a batch is never empty")]
    pub fn len(&self) -> usize {
        self.rows().len()
    }

    /// What the start of its file showed.
    #[inline]
    pub fn schema(&self) -> &Schema {
        &self.schema
    }

    /// The values of a selected column, as [`Row::get`] gives them.
    ///
    /// # Panics
    /// If fewer columns were selected.
    pub fn column(&self, column: usize) -> Cells<'_> {
        self.values(None, self.schema.selected[column])
    }

    /// Calls `each` with the offset of each row in its file, and the row.
    #[inline(always)]
    pub fn for_each(&self, mut each: impl FnMut(u64, &Row) -> TaskResult) -> TaskResult {
        self.rows().iter().try_for_each(
            #[inline(always)]
            |span| each(self.offset_of(span), &Row { batch: self, span: *span }),
        )
    }

    #[inline(always)]
    pub(crate) fn rows(&self) -> &[RowSpan] {
        &self.layout().rows
    }

    #[inline(always)]
    pub(crate) fn offset_of(&self, row: &RowSpan) -> u64 {
        self.offset + u64::from(row.offset)
    }

    #[inline(always)]
    pub(crate) fn text(&self, row: &RowSpan) -> &[u8] {
        slice(self.data(), [row.start, row.end])
    }

    /// The row's line end; or its file's, if it is the last and has none.
    #[inline(always)]
    pub(crate) fn line_end(&self, row: &RowSpan) -> &[u8] {
        match slice(self.data(), [row.end, row.stop]) {
            [] => self.schema.line_end,
            own if own.last() == Some(&self.schema.end()) => own,
            _ => b"\r\n",
        }
    }

    /// The row at `index` among some `rows`.
    #[inline(always)]
    pub(crate) fn row(&self, rows: Selection<'_>, index: usize) -> &RowSpan {
        &self.rows()[rows.map_or(index, |rows| rows[index] as usize)]
    }

    #[inline(always)]
    pub(crate) fn map_rows(&self, rows: Selection<'_>, span: impl Fn(&RowSpan) -> Span) -> Vec<Span> {
        match (rows, self.rows()) {
            (Some(rows), all) => rows.iter().map(|&row| span(&all[row as usize])).collect(),
            (None, all) => all.iter().map(span).collect(),
        }
    }

    /// The number of fields in each row, if their bounds are just those of so many, one row after the other.
    fn grid_width(&self) -> Option<usize> {
        self.layout().grid.filter(|&(len, _)| len == self.len()).map(|(_, width)| width)
    }

    /// A field of `rows`, with its quotes.
    #[inline]
    pub(crate) fn fields(&self, rows: Selection<'_>, field: usize) -> Cells<'_> {
        let layout = self.layout();
        let spans = match (self.grid_width(), rows) {
            (Some(width), _) if field < width - 1 => {
                let bounds = &layout.bounds[..self.len() * width];
                let span = |row: &[u32]| [row[field].wrapping_add(1), row[field + 1]];
                rows.map_or_else(
                    || bounds.chunks_exact(width).map(span).collect(),
                    |rows| rows.iter().map(|&row| span(&bounds[row as usize * width..][..width])).collect(),
                )
            }
            // A row's text ends before a carriage return.
            (Some(width), _) if field == width - 1 => {
                self.map_rows(rows, |row| [layout.bounds[row.first as usize + field].wrapping_add(1), row.end])
            }
            _ => self.map_rows(rows, |row| layout.field(row, field)),
        };
        Cells::within(self.data(), spans)
    }

    /// The values of a field of `rows`.
    pub(crate) fn values(&self, rows: Selection<'_>, field: usize) -> Cells<'_> {
        let mut cells = self.fields(rows, field);
        // Most columns of a file with quotes have none themselves.
        let may_be_quoted = match (&self.schema.syntax, self.layout().decoding) {
            (Some(syntax), Decoding::Stripped | Decoding::Unescaped) if !syntax.padded => {
                let bytes = &*cells.bytes;
                cells.spans.iter().fold(false, |any, [start, _]| any | (bytes.get(*start as usize) == Some(&b'"')))
            }
            (_, decoding) => decoding > Decoding::Literal,
        };
        if may_be_quoted
            && !cells
                .spans
                .iter_mut()
                .all(|span| self.unquoted(&cells.bytes, *span).map(|value| *span = value).is_some())
        {
            return Cells::written(cells.len(), |row, out| {
                out.extend_from_slice(&self.value(self.row(rows, row), field))
            });
        }
        cells
    }

    #[inline(always)]
    pub(crate) fn value(&self, row: &RowSpan, field: usize) -> Cow<'_, [u8]> {
        let (span, data) = (self.layout().field(row, field), self.data());
        if self.layout().decoding <= Decoding::Literal {
            return Cow::Borrowed(slice(data, span));
        }
        match (self.unquoted(data, span), &self.schema.syntax) {
            (Some(value), _) => Cow::Borrowed(slice(data, value)),
            (None, Some(syntax)) => syntax.value(slice(data, span)),
            (None, None) => Cow::Owned(json::unescape(slice(data, span))),
        }
    }

    /// Where a field's value lies, unless it has to be rewritten.
    #[inline(always)]
    fn unquoted(&self, data: &[u8], [mut start, mut end]: Span) -> Option<Span> {
        if let Some(syntax) = self.schema.syntax.as_ref().filter(|syntax| syntax.padded) {
            start += slice(data, [start, end]).iter().take_while(|&&byte| byte == b' ').count() as u32;
            end -= slice(data, [start, end]).iter().rev().take_while(|&&byte| byte == b' ').count() as u32;
            if syntax.quotes == super::Quotes::None {
                return Some([start, end]);
            }
        }
        match slice(data, [start, end]) {
            field if self.layout().decoding == Decoding::Backslashed => {
                (!field.contains(&b'\\')).then_some([start, end])
            }
            [b'"', inner @ .., b'"'] => {
                let may_escape = self.layout().decoding == Decoding::Unescaped;
                (!may_escape || memchr::memchr2(b'"', b'\\', inner).is_none()).then_some([start + 1, end - 1])
            }
            [b'"', ..] => None,
            _ => Some([start, end]),
        }
    }
}

/// What only the built-in jobs ask.
#[cfg(feature = "ops")]
impl Batch {
    /// The records of `rows`, each with its line end.
    pub(crate) fn lines(&self, rows: Selection<'_>) -> Cells<'_> {
        let lines = Cells::within(self.data(), self.map_rows(rows, |row| [row.start, row.stop]));
        // Only the last row of a file can lack one.
        if self.rows().last().is_none_or(|last| self.line_end(last) == slice(self.data(), [last.end, last.stop])) {
            return lines;
        }
        Cells::written(lines.len(), |index, out| {
            let row = self.row(rows, index);
            [self.text(row), self.line_end(row)].into_iter().for_each(|part| out.extend_from_slice(part));
        })
    }

    /// The number of fields that every row has.
    pub(crate) fn narrowest(&self) -> usize {
        self.grid_width().or_else(|| self.rows().iter().map(|row| row.fields as usize).min()).unwrap_or(0)
    }

    /// Whether neighbouring fields can be copied together, with the one separator between each two.
    pub(crate) fn is_plain(&self) -> bool {
        !self.layout().paired && self.layout().decoding == Decoding::Plain
    }
}

/// A record of a [`Table`](super::Table).
pub struct Row {
    /// This is borrowed by [`Batch::for_each`], outside which a row exists only in an [`OwnedRow`].
    batch: *const Batch,
    span: RowSpan,
}

impl Row {
    #[inline(always)]
    pub(super) fn batch(&self) -> &Batch {
        // SAFETY: `for_each` sets this from a reference that outlives the row, and lends that only by reference.
        unsafe { &*self.batch }
    }

    /// The value of a selected column, unquoted. It is empty if the column is missing or null.
    ///
    /// # Panics
    /// If fewer columns were selected.
    #[inline(always)]
    pub fn get(&self, column: usize) -> Cow<'_, [u8]> {
        self.field(self.schema().selected[column])
    }

    /// Whether a selected column has no value, as opposed to an empty one. In JSON that is `null`, or a member that is
    /// not there. Elsewhere it is a field that is not there or has nothing in it, whereas `""` is empty.
    ///
    /// # Panics
    /// If fewer columns were selected.
    pub fn is_null(&self, column: usize) -> bool {
        let batch = self.batch();
        let field = slice(batch.data(), batch.layout().field(&self.span, self.schema().selected[column]));
        !field.contains(&b'"') && self.get(column).is_empty()
    }

    /// The value of a field, from 0, unquoted. It is empty if the row has no such field.
    #[inline(always)]
    pub fn field(&self, index: usize) -> Cow<'_, [u8]> {
        self.batch().value(&self.span, index.min(super::format::ABSENT))
    }

    /// The number of fields that were split off.
    #[inline]
    #[expect(clippy::len_without_is_empty, reason = "an empty row is no record")]
    pub fn len(&self) -> usize {
        self.span.fields as usize
    }

    /// The record as it is in its file, without its line end. If that file's columns come in another order than the
    /// first file's, they have been put in that order.
    #[inline]
    pub fn text(&self) -> &[u8] {
        self.batch().text(&self.span)
    }

    /// The record's line end; or its file's, if it is the last and has none.
    #[inline]
    pub fn line_end(&self) -> &[u8] {
        self.batch().line_end(&self.span)
    }

    /// What the start of its file showed.
    #[inline(always)]
    pub fn schema(&self) -> &Schema {
        &self.batch().schema
    }

    /// A selected column as JSON spells it, quotes and all; in other formats, its value.
    #[inline]
    pub fn spelling(&self, column: usize) -> Cow<'_, [u8]> {
        match self.schema().format {
            Format::JsonLines => slice(self.batch().data(), self.batch().layout().field(&self.span, column)).into(),
            _ => self.get(column),
        }
    }
}

/// A [`Row`] that has a copy of what it points into. [`testing::rows`](crate::testing::rows) makes them.
pub struct OwnedRow {
    row: Row,
    _parts: (Arc<Batch>, Arc<[u8]>, Arc<Layout>),
}

// SAFETY: its pointers lead only into its own parts, which are plain data that nothing changes.
unsafe impl Send for OwnedRow {}
// SAFETY: as for `Send`.
unsafe impl Sync for OwnedRow {}

impl Batch {
    /// The rows of a batch of text. They share one copy of it, which stays where it is while any of them lives.
    pub(crate) fn owned_rows(&self) -> impl Iterator<Item = OwnedRow> {
        let (data, layout) = (Arc::<[u8]>::from(self.data()), Arc::new(self.layout().clone()));
        #[expect(clippy::arc_with_non_send_sync, reason = "only an `OwnedRow` holds it")]
        let batch = Arc::new(Self {
            data: Arc::as_ptr(&data),
            layout: Arc::as_ptr(&layout),
            offset: self.offset,
            schema: self.schema.clone(),
        });
        self.rows().iter().map(move |&span| OwnedRow {
            row: Row { batch: Arc::as_ptr(&batch), span },
            _parts: (batch.clone(), data.clone(), layout.clone()),
        })
    }
}

impl Deref for OwnedRow {
    type Target = Row;

    fn deref(&self) -> &Row {
        &self.row
    }
}

impl Borrow<Row> for OwnedRow {
    fn borrow(&self) -> &Row {
        &self.row
    }
}
