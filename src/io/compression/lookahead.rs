//! A buffered reader that can show any number of the bytes that come next, and take bytes back.

use std::io::{self, BufRead, Read};

use super::Reader;
use crate::base::memory::KIB;

/// The buffer starts small, since a SequenceFile has a compressed stream for each record, and doubles up to this.
const READ_SIZE: usize = 128 * KIB;

pub(crate) struct Lookahead<'a> {
    /// `None` once it has ended: a terminal would wait for more.
    reader: Option<Reader<'a>>,
    /// The bytes that come next are `buffer[start..end]`.
    buffer: Vec<u8>,
    start: usize,
    end: usize,
}

impl<'a> Lookahead<'a> {
    pub(crate) fn new(reader: impl Read + Send + 'a) -> Self {
        Self::with_capacity(reader, 0)
    }

    pub(crate) fn with_capacity(reader: impl Read + Send + 'a, capacity: usize) -> Self {
        Self { reader: Some(Box::new(reader)), buffer: vec![0; capacity], start: 0, end: 0 }
    }

    pub(crate) fn of_bytes(buffer: Vec<u8>) -> Self {
        Self { reader: None, start: 0, end: buffer.len(), buffer }
    }

    /// The bytes that have been read ahead.
    pub(crate) fn buffered(&self) -> &[u8] {
        &self.buffer[self.start..self.end]
    }

    /// Whether no bytes follow the buffered ones.
    pub(crate) fn has_ended(&self) -> bool {
        self.reader.is_none()
    }

    /// The buffer, and the offset in it from which its bytes are still to be read.
    pub(crate) fn take_buffer(&mut self) -> (Vec<u8>, usize) {
        self.buffer.truncate(std::mem::take(&mut self.end));
        (std::mem::take(&mut self.buffer), std::mem::take(&mut self.start))
    }

    /// The next `len` bytes, or all that are left. They stay to be read.
    pub(crate) fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        while self.end - self.start < len && !self.has_ended() {
            if self.end == self.buffer.len() {
                self.make_room(len);
            }
            self.end += read_once(&mut self.reader, &mut self.buffer[self.end..])?;
        }
        Ok(&self.buffer[self.start..self.end.min(self.start + len)])
    }

    /// The same, but the end of the data is an error.
    pub(crate) fn need(&mut self, len: usize) -> io::Result<&[u8]> {
        Some(self.peek(len)?).filter(|bytes| bytes.len() == len).ok_or_else(|| io::ErrorKind::UnexpectedEof.into())
    }

    fn make_room(&mut self, wanted: usize) {
        self.buffer.copy_within(self.start..self.end, 0);
        (self.start, self.end) = (0, self.end - self.start);
        let size = (2 * self.buffer.len()).clamp(4 * KIB, wanted.max(READ_SIZE));
        self.buffer.resize(size.max(self.buffer.len()), 0);
    }

    /// Puts back the last bytes that were read.
    pub(crate) fn unread(&mut self, bytes: &[u8]) {
        if let Some(start) = self.start.checked_sub(bytes.len()) {
            self.buffer[start..self.start].copy_from_slice(bytes);
            self.start = start;
        } else {
            self.buffer = [bytes, self.buffered()].concat();
            (self.start, self.end) = (0, self.buffer.len());
        }
    }

    /// Fills `out`, or as much of it as there are bytes for.
    pub(crate) fn fill(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut len = 0;
        while len < out.len()
            && let more @ 1.. = self.read(&mut out[len..])?
        {
            len += more;
        }
        Ok(len)
    }

    /// Passes `len` bytes, which have to be there.
    pub(crate) fn skip(&mut self, len: u64) -> io::Result<()> {
        let skipped = io::copy(&mut self.take(len), &mut io::sink())?;
        if skipped == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    }

    /// Passes the zeros that tapes and block devices leave after a member, and tells whether anything follows.
    pub(crate) fn skip_zeros(&mut self) -> io::Result<bool> {
        while let zeros @ 1.. = self.fill_buf()?.iter().take_while(|&&byte| byte == 0).count() {
            self.consume(zeros);
        }
        Ok(self.start < self.end)
    }
}

fn read_once(reader: &mut Option<Reader<'_>>, out: &mut [u8]) -> io::Result<usize> {
    while let Some(open) = reader.as_mut().filter(|_| !out.is_empty()) {
        match open.read(out) {
            Ok(0) => *reader = None,
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
    Ok(0)
}

impl Read for Lookahead<'_> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.start == self.end && out.len() >= 4 * KIB {
            return read_once(&mut self.reader, out);
        }
        let len = self.fill_buf()?.read(out)?;
        self.consume(len);
        Ok(len)
    }
}

impl BufRead for Lookahead<'_> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        self.peek(1)?;
        Ok(self.buffered())
    }

    fn consume(&mut self, len: usize) {
        self.start += len;
    }
}

/// The length of the skippable frame of zstd or lz4 that `head` starts with.
pub(super) fn skippable_len(head: &[u8]) -> Option<u64> {
    let [0x50..=0x5f, 0x2a, 0x4d, 0x18, rest @ ..] = head else { return None };
    Some(8 + rest.first_chunk().map_or(0, |len| u64::from(u32::from_le_bytes(*len))))
}

/// What `head` shows of the first frame that is not skippable.
pub(super) fn after_skippable(mut head: &[u8]) -> &[u8] {
    while let Some(len) = skippable_len(head) {
        head = head.get(len as usize..).unwrap_or_default();
    }
    head
}
