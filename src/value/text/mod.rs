//! Text: a column of its cells, the grammar of JSON, and its orders without regard to case or as versions.

#[cfg(feature = "ops")]
pub(crate) mod case;
mod cells;
pub(crate) mod json;
#[cfg(feature = "ops")]
pub(crate) mod norm;
#[cfg(feature = "ops")]
pub(crate) mod version;

use std::borrow::Cow;

pub use self::cells::Cells;
#[cfg(feature = "ops")]
pub(crate) use self::cells::append;
pub(crate) use self::cells::{RowSpan, Span, slice};

/// Bytes as text: UTF-8 if they are that, else Latin-1.
pub(crate) fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    str::from_utf8(bytes).map_or_else(|_| bytes.iter().copied().map(char::from).collect(), Cow::Borrowed)
}

/// Whether a cell of a column of numbers or times is blank, or what R, pandas, databases or spreadsheets write for a
/// missing value.
#[inline]
pub(crate) fn is_missing_mark(cell: &[u8]) -> bool {
    !cell.first().is_some_and(u8::is_ascii_digit) && is_among_marks(cell)
}

fn is_among_marks(cell: &[u8]) -> bool {
    const MARKS: [&str; 10] = ["", "NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "NaN", "NaT", "None"];
    let cell = cell.trim_ascii();
    cell.len() <= 4 && MARKS.iter().any(|mark| mark.as_bytes().eq_ignore_ascii_case(cell))
}

/// The start of a value, for a message.
#[cfg(feature = "ops")]
pub(crate) fn excerpt(value: &[u8]) -> String {
    const SHOWN: usize = 80;
    let start = String::from_utf8_lossy(&value[..value.len().min(SHOWN)]);
    format!("{start}{}", if value.len() > SHOWN { "..." } else { "" })
}

/// Bytes as text that a terminal shows as it is. A character that would steer that, or the direction of the text, is an escape such as `\n`.
#[cfg(feature = "ops")]
pub(crate) fn printable(bytes: &[u8]) -> String {
    let steers = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut text = String::new();
    as_text(bytes).chars().for_each(|c| if steers(c) { text.extend(c.escape_default()) } else { text.push(c) });
    text
}
