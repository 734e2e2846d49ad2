//! Lines as Hadoop reads them: they end in LF, CRLF or a lone CR, or in a delimiter that the job names.

use std::io::{self, Read};

use super::window::Window;
use crate::TaskResult;
use crate::base::memory::RECORD_CEILING;
use crate::io::store::{ReadAt, Section};

/// Calls `each` with the offset and the bytes of every line that starts at or before `last`. The stream is at
/// the window's offset.
#[inline]
pub(super) fn read(
    from: &mut dyn Read,
    window: &mut Window,
    delimiter: Option<&[u8]>,
    last: u64,
    mut each: impl FnMut(u64, &[u8]) -> TaskResult,
) -> TaskResult {
    let mut each = |offset: u64, line: &[u8]| {
        each(offset, if offset == 0 { line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line) } else { line })
    };
    let finder = delimiter.map(memchr::memmem::Finder::new);
    // The bytes at the end of the data that may be the start of a line end.
    let unsure = delimiter.map_or(1, |delimiter| delimiter.len() - 1);
    let mut searched = 0;
    loop {
        if window.is_full() {
            return Err(refuse(from, window, delimiter));
        }
        let at_end = window.fill(from)? == 0;
        let (data, base, mut start) = (window.data(), window.offset, 0);
        while base + start as u64 <= last {
            let found = match &finder {
                Some(finder) => finder.find(&data[searched..]).map(|at| (searched + at, unsure + 1)),
                None => line_end(data, searched, at_end),
            };
            let Some((end, end_len)) = found else { break };
            each(base + start as u64, &data[start..end])?;
            start = end + end_len;
            searched = start;
        }
        if base + start as u64 > last {
            return Ok(());
        }
        if at_end {
            return if start < data.len() { each(base + start as u64, &data[start..]) } else { Ok(()) };
        }
        searched = (data.len() - start).saturating_sub(unsure);
        window.consume(start);
    }
}

/// The position and length of the first line end from `from` on.
#[inline]
fn line_end(data: &[u8], from: usize, at_end: bool) -> Option<(usize, usize)> {
    let at = from + memchr::memchr2(b'\n', b'\r', &data[from..])?;
    match data[at..] {
        [b'\r', b'\n', ..] => Some((at, 2)),
        [b'\r'] if !at_end => None,
        _ => Some((at, 1)),
    }
}

/// The error for the line that fills the window. It reads on to the line's end, to tell which budget would do.
fn refuse(from: &mut dyn Read, window: &mut Window, delimiter: Option<&[u8]>) -> crate::BoxError {
    let start = window.offset;
    let len = loop {
        window.consume(window.data().len().saturating_sub(delimiter.map_or(0, |delimiter| delimiter.len() - 1)));
        let passed = (window.offset - start) as usize;
        let found = match (window.fill(from), delimiter) {
            (Err(cause), _) => return cause.into(),
            (Ok(0), _) => Some(window.data().len()),
            (_, Some(delimiter)) => memchr::memmem::find(window.data(), delimiter),
            (_, None) => memchr::memchr2(b'\n', b'\r', window.data()),
        };
        if found.is_some() || passed > RECORD_CEILING {
            break passed + found.unwrap_or(0);
        }
    };
    window.room().too_long(len).at_offset(start).into()
}

/// An offset at or before `start` from which `delimiter` is found just where a reader of the whole file finds
/// it. That matters where it can overlap itself, as two line feeds can.
pub(super) fn safe_start(file: &dyn ReadAt, mut start: u64, delimiter: &[u8]) -> io::Result<u64> {
    let mut buffer = [0; 4096];
    while start > 0 {
        let before = &mut buffer[..start.min(4096) as usize];
        start -= before.len() as u64;
        Section::from(file, start).read_exact(before)?;
        if let Some(at) = before.iter().rposition(|byte| !delimiter.contains(byte)) {
            return Ok(start + at as u64 + 1);
        }
    }
    Ok(0)
}
