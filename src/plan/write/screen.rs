//! A result as an aligned table, for a person to read. It is made from the result's CSV.

use std::io::{self, Write};
use std::path::Path;

use csv_core::ReadFieldResult;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::Result;
use crate::base::memory::MIB;
use crate::io::compression::{Finish, Spares};
use crate::io::output::{Container, SizedParts};
use crate::value::number::{Marks, Number};
use crate::value::text::printable;

/// The first rows set the widths of the columns, up to either of these.
const FIRST_ROWS: usize = 1000;
const FIRST_BYTES: usize = MIB;
/// No column of text is cut to less than this so that more columns fit, and none is padded to more than the second.
const NARROWEST: usize = 12;
const WIDEST: usize = 200;
const GAP: &str = "  ";
/// It ends a cell or a line that has been cut.
const MORE: char = '…';

/// Asks for a result as an aligned table, which shows control characters as escapes.
#[derive(Clone, Copy, Debug)]
pub struct Screen {
    /// The width that lines are cut to, if any. Long cells of text are cut first.
    pub width: Option<usize>,
    /// Whether JSON and plain lines become a table too. If not, only a result that would be CSV or TSV does.
    pub is_forced: bool,
}

impl Container for Screen {
    fn memory(&self) -> usize {
        4 * FIRST_BYTES
    }

    fn wrap<'a>(
        &self,
        _: &Path,
        out: Box<dyn Finish + 'a>,
        _: Spares,
        _: Option<SizedParts>,
    ) -> Result<Box<dyn Finish + 'a>> {
        let (reader, (cell, row, waiting, bytes, columns, lines)) =
            (Box::new(csv_core::Reader::new()), Default::default());
        Ok(Box::new(Aligned { out, width: self.width, reader, cell, row, waiting, bytes, columns, lines }))
    }
}

struct Aligned<'a> {
    out: Box<dyn Finish + 'a>,
    width: Option<usize>,
    reader: Box<csv_core::Reader>,
    /// The cell and the row that are being read.
    cell: Vec<u8>,
    row: Vec<String>,
    /// The first rows, and about the bytes that they take.
    waiting: Vec<Vec<String>>,
    bytes: usize,
    /// They are there once the first rows have been seen.
    columns: Option<Vec<Column>>,
    lines: String,
}

#[derive(Clone, Copy, Default)]
struct Column {
    width: usize,
    /// Numbers stand at the right, and are never cut.
    has_numbers: bool,
    /// Whether it has been narrowed, so that its longer cells are cut.
    is_cut: bool,
}

/// The columns of a table that starts with `rows`, of which the first may be a header.
fn columns_of(rows: &[Vec<String>], screen: Option<usize>) -> Vec<Column> {
    let column = |place: usize| {
        let cells = rows.iter().filter_map(|row| row.get(place));
        let mut values = cells.clone().skip(1).filter(|cell| !cell.is_empty() && *cell != "NA").peekable();
        let has_numbers =
            values.peek().is_some() && values.all(|cell| Number::parse(cell.as_bytes(), Marks::Either).is_ok());
        Column { width: cells.map(|cell| cell.width()).max().unwrap_or(0).min(WIDEST), has_numbers, is_cut: false }
    };
    let mut columns: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(column).collect();
    let narrowed = |own: &Column, most: usize| if own.has_numbers { own.width } else { own.width.min(most) };
    let fits = |&most: &usize| {
        screen.is_none_or(|screen| {
            columns.iter().map(|own| narrowed(own, most) + GAP.len()).sum::<usize>() <= screen + GAP.len()
        })
    };
    let most = (NARROWEST..=WIDEST).rev().find(fits).unwrap_or(NARROWEST);
    for column in columns.iter_mut().filter(|own| screen.is_some() && narrowed(own, most) < own.width) {
        (column.width, column.is_cut) = (most, true);
    }
    columns
}

/// Cuts what `text` has from `start` on, if that is wider than `width`.
fn cut(text: &mut String, start: usize, width: usize) {
    if text[start..].width() > width {
        let mut left = width.saturating_sub(1);
        let is_past =
            |(_, c): &(usize, char)| left.checked_sub(c.width().unwrap_or(0)).inspect(|rest| left = *rest).is_none();
        let end = text[start..].char_indices().find(is_past).map_or(text.len(), |(at, _)| start + at);
        text.truncate(end);
        text.push(MORE);
    }
}

impl Aligned<'_> {
    /// Turns the rows that wait into lines.
    fn align(&mut self) {
        let (columns, lines) =
            (self.columns.get_or_insert_with(|| columns_of(&self.waiting, self.width)), &mut self.lines);
        for row in self.waiting.drain(..) {
            let start = lines.len();
            for (place, mut cell) in row.into_iter().enumerate() {
                let column = columns.get(place).copied().unwrap_or_default();
                if column.is_cut {
                    cut(&mut cell, 0, column.width);
                }
                let padding = " ".repeat(column.width.saturating_sub(cell.width()));
                lines.extend(if column.has_numbers { [&*padding, &cell, GAP] } else { [&*cell, &padding, GAP] });
            }
            lines.truncate(start + lines[start..].trim_end_matches(' ').len());
            self.width.into_iter().for_each(|width| cut(lines, start, width));
            lines.push('\n');
        }
    }
}

impl Write for Aligned<'_> {
    fn write(&mut self, csv: &[u8]) -> io::Result<usize> {
        let (mut rest, mut room) = (&csv[..csv.len().min(64 << 10)], [0; 1024]);
        let len = rest.len();
        while !rest.is_empty() {
            let (result, read, written) = self.reader.read_field(rest, &mut room);
            // A character that takes any room has four bytes at most.
            let most = self.width.map_or(usize::MAX, |width| 8 * width);
            self.cell.extend_from_slice(if self.cell.len() < most { &room[..written] } else { &[] });
            rest = &rest[read..];
            let ReadFieldResult::Field { record_end } = result else { continue };
            let whole = match std::str::from_utf8(&self.cell) {
                Err(why) if self.cell.len() >= most && why.error_len().is_none() => why.valid_up_to(),
                _ => self.cell.len(),
            };
            self.row.push(printable(&self.cell[..whole]));
            self.bytes += 48 + std::mem::take(&mut self.cell).len();
            if record_end {
                self.waiting.push(std::mem::take(&mut self.row));
                if self.columns.is_some() || self.waiting.len() == FIRST_ROWS || self.bytes > FIRST_BYTES {
                    self.align();
                }
            }
        }
        self.out.write_all(std::mem::take(&mut self.lines).as_bytes()).map(|()| len)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }
}

impl Finish for Aligned<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.align();
        self.out.write_all(self.lines.as_bytes())?;
        self.out.finish()
    }
}
