//! What every layer of tables does with bytes of text: columns of cells, and the grammar of JSON.

mod cells;
pub(crate) mod json;

use std::borrow::Cow;

pub use self::cells::Cells;
pub(crate) use self::cells::{RowSpan, Span, slice};

/// Bytes as text: UTF-8 if they are that, else Latin-1.
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Cow::Borrowed)
}

/// Whether a cell of a column of numbers or times is blank, or what R, pandas, databases or spreadsheets write for a
/// missing value.
pub(crate) fn is_missing_mark(cell: &[u8]) -> bool {
    const MARKS: [&str; 10] = ["", "NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "NaN", "NaT", "None"];
    let cell = cell.trim_ascii();
    cell.len() <= 4
        && !cell.first().is_some_and(u8::is_ascii_digit)
        && MARKS.iter().any(|mark| mark.as_bytes().eq_ignore_ascii_case(cell))
}
