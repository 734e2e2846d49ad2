//! Files of lines, and files of words.

use super::InputFormat;
use crate::base::error::{Result, TaskResult};
use crate::base::scan;

pub(crate) const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";

/// The length of the UTF-8 byte order mark that `head` starts with.
pub(crate) fn mark_len(head: &[u8]) -> usize {
    if head.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 }
}

/// Each line is a record, without its line end. The last line needs no end.
#[derive(Clone, Copy, Debug)]
pub struct Lines {
    end: u8,
    text: bool,
}

impl Lines {
    /// Lines of text: they end in LF or CRLF, a byte order mark is dropped, and UTF-16 is read as UTF-8.
    pub fn text() -> Self {
        Self { end: b'\n', text: true }
    }

    /// Lines that end in `end`, with every other byte left as it is.
    pub fn exact(end: u8) -> Self {
        Self { end, text: false }
    }
}

impl InputFormat for Lines {
    type Record = [u8];

    fn begin(&mut self, head: &[u8], _: bool) -> Result<Option<usize>> {
        Ok(Some(if self.text { mark_len(head) } else { 0 }))
    }

    fn cut(&self, data: &[u8]) -> usize {
        memchr::memrchr(self.end, data).map_or(0, |end| end + 1)
    }

    #[inline(always)]
    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        let (mut ends, mut start) = (scan::positions(data, [self.end; 3]), 0);
        while start < data.len() {
            let end = ends.next().unwrap_or(data.len());
            let line = &data[start..end];
            each(offset + start as u64, if self.text { line.strip_suffix(b"\r").unwrap_or(line) } else { line })?;
            start = end + 1;
        }
        Ok(())
    }

    fn is_line_based(&self) -> bool {
        true
    }

    fn line_end(&self) -> Option<u8> {
        Some(self.end)
    }

    fn is_text(&self) -> bool {
        self.text
    }
}

/// Each word is a record: what lies between runs of ASCII white space. Lines can be of any length.
#[derive(Clone, Copy, Debug)]
pub struct Words;

impl InputFormat for Words {
    type Record = [u8];

    fn cut(&self, data: &[u8]) -> usize {
        data.iter().rposition(|&byte| scan::is_space(byte)).map_or(0, |end| end + 1)
    }

    #[inline(always)]
    fn read(&self, data: &[u8], offset: u64, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        for range in scan::words_of_split(data) {
            let mut word = &data[range.clone()];
            // Files that were joined with `cat` have a mark at the start of each.
            if word.first() == BYTE_ORDER_MARK.first() {
                std::hint::cold_path();
                word = &word[mark_len(word)..];
                if word.is_empty() {
                    continue;
                }
            }
            each(offset + (range.end - word.len()) as u64, word)?;
        }
        Ok(())
    }

    fn is_line_based(&self) -> bool {
        true
    }

    fn line_end(&self) -> Option<u8> {
        Some(b'\n')
    }

    fn is_text(&self) -> bool {
        true
    }
}
