//! JSON that is not one record on each line: one array of records, or records that span lines.
//!
//! A stretch of it is rewritten as JSON Lines of the same length, in which each record starts where it did. So
//! offsets, and with them the lines in errors, are those of the file.

use crate::base::error::Error;
use crate::base::scan;

/// Whether a byte lies between two records. The array's opening bracket is before the first split.
fn is_between(byte: u8) -> bool {
    byte.is_ascii_whitespace() || matches!(byte, b',' | b']' | b'}')
}

/// The end of the string that opens at `at`. A line end closes one too, so that a lost quote spoils only one record.
fn string_end(data: &[u8], mut at: usize) -> usize {
    loop {
        at = scan::json_text_end(data, at + 1);
        match data.get(at) {
            Some(b'\\') if at + 1 < data.len() => at += 1,
            Some(b'"') => return at + 1,
            Some(b'\n') | None => return at,
            Some(_) => {}
        }
    }
}

/// Calls `keep` with all of the record at `at` but its white space, and gives its end.
fn record_end(data: &[u8], mut at: usize, mut keep: impl FnMut(&[u8])) -> usize {
    let mut depth = 0_usize;
    while let Some(&byte) = data.get(at).filter(|&&byte| depth > 0 || !is_between(byte)) {
        let end = if byte == b'"' { string_end(data, at) } else { at + 1 };
        depth = depth + usize::from(matches!(byte, b'{' | b'[')) - usize::from(matches!(byte, b'}' | b']'));
        if !byte.is_ascii_whitespace() {
            keep(&data[at..end]);
        }
        at = end;
    }
    at
}

fn next_record(data: &[u8], at: usize) -> usize {
    at + data[at..].iter().take_while(|&&byte| is_between(byte)).count()
}

/// The length of the whole records at the start of `data`, up to the last byte of the last.
pub(in crate::format::text) fn cut(data: &[u8]) -> usize {
    let mut whole = 0;
    loop {
        match record_end(data, next_record(data, whole), |_| {}) {
            end if end == data.len() => return whole,
            end => whole = end,
        }
    }
}

/// Whether a stretch of an array is its last, and lacks the closing bracket. Any other ends with a record.
pub(in crate::format::text) fn is_cut_off(data: &[u8]) -> bool {
    let end = data.iter().rposition(|&byte| !byte.is_ascii_whitespace() && byte != b',');
    end.map_or(!data.is_empty(), |end| end + 1 < data.len() && data[end] != b']')
}

pub(in crate::format::text) fn cut_off() -> Error {
    Error::data("the JSON array is not closed, so the file may be cut off")
}

/// Puts in `lines` the records at the start of `data`, until they are `enough` bytes. It is as long as they were.
pub(in crate::format::text) fn to_lines(data: &[u8], enough: usize, lines: &mut Vec<u8>) {
    lines.clear();
    loop {
        let start = next_record(data, lines.len());
        // What lay between two records becomes a line end, and a blank line if there is more of it.
        let end_of_record = lines.len();
        lines.resize(start, b' ');
        if let [first, .., last] = &mut lines[end_of_record..] {
            (*first, *last) = (b'\n', b'\n');
        } else if let [only] = &mut lines[end_of_record..] {
            *only = b'\n';
        }
        if start == data.len() || start >= enough {
            return;
        }
        let end = record_end(data, start, |text| lines.extend_from_slice(text));
        if lines.len() < end {
            lines.push(b'\n');
            lines.resize(end, b' ');
        }
    }
}
