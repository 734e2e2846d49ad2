//! Splits rows at a separator, a batch at a time.
//!
//! The vector kernel lists a block's delimiters. A block that has anything irregular is split row by row instead, by
//! the full grammar, with the same result.

use super::batch::{Decoding, Layout, MAX_BYTES, MAX_FIELDS, MAX_ROWS};
use super::syntax::{Quotes, Syntax, unnamed_escapes};
use super::{Schema, Split};
use crate::base::error::Result;
use crate::base::scan::{self, Delimiters, Punctuation};
use crate::value::text::RowSpan;

pub(super) struct Delimited<'s> {
    schema: &'s Schema,
    syntax: &'s Syntax,
    /// The most fields of a row that are noted.
    kept: usize,
    /// How many bytes are scanned at once. It follows the length of the rows.
    block: usize,
}

impl<'s> Delimited<'s> {
    pub(super) fn new(schema: &'s Schema, syntax: &'s Syntax, wanted: usize) -> Self {
        Self { schema, syntax, kept: wanted.min(MAX_FIELDS + 1), block: 8 << 10 }
    }

    /// Fills `layout` with the next rows of `split`. After an error, it has the rows before the bad one.
    pub(super) fn fill(&mut self, split: &mut Split<'_>, layout: &mut Layout) -> Result<()> {
        let (start, filled) = (split.next, self.fill_by_kernel(split, layout));
        let hides_escapes = |row: &RowSpan| self.syntax.hides_escapes(split.data, row.start as usize..row.end as usize);
        if layout.grid.is_none()
            && memchr::memchr(b'\\', &split.data[start.saturating_sub(2)..split.next]).is_some()
            && let Some(index) = layout.rows.iter().position(hides_escapes)
        {
            let offset = split.offset + u64::from(layout.rows[index].start);
            layout.rows.truncate(index);
            return Err(unnamed_escapes().at_offset(offset));
        }
        filled
    }

    fn fill_by_kernel(&mut self, split: &mut Split<'_>, layout: &mut Layout) -> Result<()> {
        let (syntax, start) = (self.syntax, split.next);
        let marks =
            Punctuation { separator: syntax.separator, end: syntax.end, quoting: syntax.quotes.enclose_fields() };
        layout.paired = false;
        let (found, block) = loop {
            let block = start..split.data.len().min(start + self.block);
            layout.bounds.resize(layout.bounds.len().max(1 + block.len() + scan::SLACK), 0);
            let found = scan::delimiters(split.data, block.clone(), marks, &mut layout.bounds[1..]);
            self.block = (block.len() * (MAX_ROWS / 8 * 7) / found.line_ends.max(1)).clamp(MAX_ROWS / 2, MAX_BYTES);
            if found.line_ends <= MAX_ROWS {
                break (found, block);
            }
        };
        layout.decoding = match found {
            Delimiters { has_quotes: false, .. } if !syntax.padded => Decoding::Plain,
            _ if syntax.is_literal() || syntax.quotes == Quotes::Escaped => Decoding::Literal,
            Delimiters { doubled_quotes: false, .. } => Decoding::Stripped,
            _ => Decoding::Unescaped,
        };
        let needs_grammar = found.irregular
            || (syntax.quotes == Quotes::Escaped && memchr::memchr(b'\\', &split.data[block]).is_some())
            || (found.has_quotes && marks.quoting && (syntax.padded || syntax.quotes == Quotes::Backslash))
            || (syntax.lenient && (found.quoted_separators || found.quoted_line_ends));
        if found.line_ends > 0 && !needs_grammar {
            layout.bounds[0] = (start as u32).wrapping_sub(1);
            self.find_rows(split.data, found, layout);
            let is_sound = |row: &RowSpan| {
                memchr::memchr(syntax.end, &split.data[row.start as usize..row.end as usize]).is_none()
                    || syntax.row(split.data, row.start as usize, true, drop).is_ok()
            };
            if !found.quoted_line_ends || layout.grid.is_some() || layout.rows.iter().all(is_sound) {
                split.next = layout.rows.last().map_or(start, |row| row.stop as usize);
                return Ok(());
            }
        }
        self.fill_by_grammar(split, layout)
    }

    /// Groups the delimiters into rows.
    #[inline(never)]
    fn find_rows(&self, data: &[u8], found: Delimiters, Layout { rows, bounds, grid, .. }: &mut Layout) {
        let (bounds, end, width) = (&bounds[..=found.count], self.syntax.end, self.syntax.width.max(1));
        let row = |first: usize, last: usize| {
            let (start, stop) = (bounds[first].wrapping_add(1), bounds[last]);
            let end = self.schema.text_end(data, start as usize, stop as usize) as u32;
            RowSpan { start, end, stop: stop + 1, first: first as u32, fields: (last - first) as u32, offset: start }
        };
        // If every so manyth delimiter is a line end, and that is all of them, the others need no look.
        rows.clear();
        *grid = None;
        if found.line_ends * width <= found.count {
            let mut is_regular = true;
            rows.extend((0..found.line_ends).map(|index| {
                is_regular &= data[bounds[(index + 1) * width] as usize] == end;
                row(index * width, (index + 1) * width)
            }));
            if is_regular {
                *grid = Some((rows.len(), width));
                return;
            }
            rows.clear();
        }
        let mut first = 0;
        for last in (1..bounds.len()).filter(|&last| data[bounds[last] as usize] == end) {
            rows.push(row(std::mem::replace(&mut first, last), last));
        }
    }

    #[inline(never)]
    fn fill_by_grammar(&self, split: &mut Split<'_>, layout: &mut Layout) -> Result<()> {
        layout.clear();
        layout.decoding = match self.syntax.quotes {
            Quotes::Escaped => Decoding::Backslashed,
            _ if self.syntax.is_literal() => Decoding::Literal,
            _ => Decoding::Unescaped,
        };
        while split.next < split.data.len() && !layout.is_full(split.next) {
            let (start, first) = (split.next, layout.bounds.len());
            layout.bounds.push((start as u32).wrapping_sub(1));
            let mut note =
                |at: usize| layout.bounds.extend((layout.bounds.len() - first <= self.kept).then_some(at as u32));
            let stop =
                self.syntax.row(split.data, start, true, &mut note).map_err(|bad| bad.into_error(split.offset))?;
            note(stop);
            split.end_row(self.schema, stop, first, layout)?;
        }
        Ok(())
    }
}

/// Copies the rows of a later file to `data`, with their fields in the `order` and the spacing of the first file.
pub(super) fn reorder(
    from: (&[u8], &Layout),
    order: &[usize],
    schema: &Schema,
    data: &mut Vec<u8>,
    layout: &mut Layout,
) {
    data.clear();
    layout.clear();
    (layout.paired, layout.decoding) = (true, from.1.decoding);
    let separator = [schema.separator.unwrap_or(b' '), b' '];
    for row in &from.1.rows {
        let (start, first) = (data.len(), layout.bounds.len());
        for field in order.iter().copied().chain(order.len()..row.fields as usize) {
            if layout.bounds.len() > first {
                data.extend_from_slice(&separator[..1 + usize::from(schema.gains_padding)]);
            }
            let field = crate::value::text::slice(from.0, from.1.field(row, field));
            let field = schema.syntax.map_or(field, |syntax| syntax.unpadded(field));
            layout.push_field(data.len(), data.len() + field.len());
            data.extend_from_slice(field);
        }
        let end = data.len();
        data.extend_from_slice(&from.0[row.end as usize..row.stop as usize]);
        layout.push_row([start, end, data.len()], first);
        layout.rows.last_mut().into_iter().for_each(|copy| copy.offset = row.offset);
    }
}
