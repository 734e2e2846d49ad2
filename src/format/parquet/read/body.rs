//! The bytes of a page after decompression, which are read from first to last.
//!
//! A small page is in memory as a whole. A large one passes through a window, so the decoders need not know which they have.

use std::io::{self, Read};

use super::corrupt;
use super::pool::Buffer;
use crate::Config;
use crate::base::memory::KIB;
use crate::format::parquet::thrift::read_varint;
use crate::io::store::{ReadAt, Section};

/// So many bytes can be read past any that [`Body::take`] gives, which lets a decoder load whole words.
pub(super) const SLACK: usize = 16;
pub(super) const WINDOW: usize = 64 * KIB;

#[derive(Default)]
pub(super) struct Body {
    /// The bytes from `at` to `end` are the next to be read.
    buffer: Buffer,
    at: usize,
    end: usize,
    /// The bytes that come after those.
    rest: Option<io::Take<Box<dyn Read>>>,
}

impl Body {
    /// The first `len` bytes of `buffer`, which has [`SLACK`] after them.
    pub(super) fn whole(buffer: Buffer, len: usize) -> Self {
        Self { buffer, at: 0, end: len, rest: None }
    }

    /// The bytes of `stream`. It is an error, once they are read, unless they are exactly `len`.
    pub(super) fn streamed(stream: impl Read + 'static, len: u64) -> Self {
        Self { rest: Some((Box::new(stream) as Box<dyn Read>).take(len)), ..Self::default() }
    }

    /// The number of bytes that have not been read.
    pub(super) fn left(&self) -> u64 {
        (self.end - self.at) as u64 + self.rest.as_ref().map_or(0, io::Take::limit)
    }

    /// The next bytes that are in memory, which are at least `len`.
    #[inline(always)]
    pub(super) fn peek(&mut self, len: usize) -> io::Result<&[u8]> {
        if self.end - self.at < len {
            self.refill(len)?;
        }
        Ok(&self.buffer[self.at..self.end])
    }

    /// Passes over `len` of the bytes that [`peek`](Self::peek) has given.
    #[inline(always)]
    pub(super) fn consume(&mut self, len: usize) {
        self.at += len;
    }

    #[cold]
    fn refill(&mut self, len: usize) -> io::Result<()> {
        let (left, kept) = (self.left(), self.end - self.at);
        let Some(rest) = self.rest.as_mut().filter(|_| len as u64 <= left) else { return Err(ends_early()) };
        let end = left.min(len.max(WINDOW) as u64) as usize;
        self.buffer.copy_within(self.at..self.end, 0);
        self.buffer.resize(end + SLACK, 0);
        (self.at, self.end) = (0, end);
        let read = rest.read_exact(&mut self.buffer[kept..end]);
        read.map_err(|cause| if cause.kind() == io::ErrorKind::UnexpectedEof { undecompressable() } else { cause })?;
        // Only at its end does a decompressor test its checksum.
        if rest.limit() == 0 && rest.get_mut().read(&mut [0])? > 0 { Err(undecompressable()) } else { Ok(()) }
    }

    /// The next `len` bytes, and [`SLACK`] more that mean nothing.
    #[inline(always)]
    pub(super) fn take(&mut self, len: usize) -> io::Result<&[u8]> {
        self.peek(len)?;
        self.at += len;
        Ok(self.buffer.get(self.at - len..self.at + SLACK).unwrap_or(&[0; SLACK]))
    }

    #[inline(always)]
    pub(super) fn byte(&mut self) -> io::Result<u8> {
        self.take(1).map(|bytes| bytes[0])
    }

    /// A number of up to eight bytes, the lowest first.
    #[inline(always)]
    pub(super) fn number(&mut self, len: usize) -> io::Result<u64> {
        let word: u64 = bytemuck::pod_read_unaligned(&self.take(len)?[..8]);
        Ok(u64::from_le(word) & !u64::MAX.unbounded_shl(8 * len as u32))
    }

    #[inline]
    pub(super) fn varint(&mut self) -> io::Result<u64> {
        read_varint(|| self.byte())?.ok_or_else(|| corrupt("a number has more than 64 bits"))
    }

    /// Writes the next `len` bytes to `out`, a window at a time.
    pub(super) fn copy_to(&mut self, mut len: u64, out: &mut impl io::Write) -> io::Result<()> {
        while len > 0 {
            let bytes = self.peek(1)?;
            let part = len.min(bytes.len() as u64) as usize;
            out.write_all(&bytes[..part])?;
            self.consume(part);
            len -= part as u64;
        }
        Ok(())
    }

    pub(super) fn skip(&mut self, len: u64) -> io::Result<()> {
        self.copy_to(len, &mut io::sink())
    }

    /// The next `len` bytes, to be read in any order. If they are many and this is streamed, they wait in a temporary file.
    pub(super) fn set_aside(&mut self, len: u64, config: &Config) -> io::Result<Box<dyn ReadAt>> {
        if self.rest.is_some() && len > WINDOW as u64 {
            let file = super::Temporary::new(config)?;
            self.copy_to(len, &mut &file)?;
            return Ok(Box::new(file));
        }
        let len = usize::try_from(len).map_err(|_| ends_early())?;
        Ok(Box::new(self.take(len)?[..len].to_vec()))
    }

    /// The next `len` bytes as a body that can be read beside the later ones.
    pub(super) fn split_off(&mut self, len: u64, config: &Config) -> io::Result<Self> {
        Ok(Self::streamed(Section::from(self.set_aside(len, config)?, 0), len))
    }
}

pub(super) fn undecompressable() -> io::Error {
    corrupt("a page cannot be decompressed")
}

pub(super) fn ends_early() -> io::Error {
    corrupt("a page ends before its values do")
}
