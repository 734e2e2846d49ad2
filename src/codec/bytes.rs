//! The writer and the reader of encoded bytes.

use crate::base::error::{Error, Result};
use crate::base::scan;

/// Writes a pair straight into the buffer that will be sorted.
///
/// It counts on past the end of that buffer, so the engine learns how much room a pair needs, makes
/// it, and asks for the pair again.
pub struct Encoder<'a> {
    buffer: &'a mut [u8],
    len: usize,
    key_len: Option<usize>,
    /// Bytes that most of what is written lies in: the split being mapped.
    window: &'a [u8],
}

/// Short slices are copied at this fixed size, which spares a branch on their length.
const SHORT: usize = 32;

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(crate) fn new(buffer: &'a mut [u8], window: &'a [u8]) -> Self {
        Self { buffer, len: 0, key_len: None, window }
    }

    /// Writes to `buffer`, which holds it all if [`written`](Self::written) is then no more than its length.
    #[inline]
    pub fn over(buffer: &'a mut [u8]) -> Self {
        Self::new(buffer, &[])
    }

    /// Replaces the contents of `out` with what `write` writes. It runs twice if `out` has to grow.
    #[inline]
    pub fn fill(out: &mut Vec<u8>, mut write: impl FnMut(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        let mut room = out.len() + 2 * SHORT;
        loop {
            out.resize(room, 0);
            let mut encoder = Encoder::new(out, &[]);
            write(&mut encoder)?;
            let len = encoder.len;
            if len <= room {
                out.truncate(len);
                return Ok(());
            }
            room = len;
        }
    }

    /// The length of the key and of the whole pair.
    #[inline(always)]
    pub(crate) fn lengths(&self) -> (usize, usize) {
        (self.key_len.unwrap_or(self.len), self.len)
    }

    /// How many bytes have been written.
    #[inline(always)]
    pub fn written(&self) -> usize {
        self.len
    }

    pub(super) fn in_key(&self) -> bool {
        self.key_len.is_none()
    }

    /// Ends the key: what follows is the value.
    #[inline(always)]
    pub(crate) fn end_key(&mut self) {
        self.key_len = Some(self.len);
    }

    /// Writes one byte.
    #[inline(always)]
    pub fn byte(&mut self, byte: u8) {
        self.array([byte]);
    }

    /// Writes a fixed number of bytes.
    #[inline(always)]
    pub fn array<const N: usize>(&mut self, bytes: [u8; N]) {
        self.prefix(bytes, N);
    }

    /// Writes the first `len` of `bytes`.
    #[inline(always)]
    pub fn prefix<const N: usize>(&mut self, bytes: [u8; N], len: usize) {
        assert!(len <= N);
        match self.room() {
            Some(room) => *room = bytes,
            None => {
                std::hint::cold_path();
                copy_if_room(self.buffer, self.len, &bytes[..len])
            }
        }
        self.len += len;
    }

    /// Writes bytes as they are. Nothing marks their end, so in a key only the last part can be raw.
    #[inline(always)]
    pub fn raw(&mut self, bytes: &[u8]) {
        if let Some(wide) = self.widened::<SHORT>(bytes)
            && let Some(room) = self.room()
        {
            *room = *wide;
        } else {
            // Not rare, but a call anyway; and this keeps the tests above plain branches.
            std::hint::cold_path();
            copy_if_room(self.buffer, self.len, bytes);
        }
        self.len += bytes.len();
    }

    /// The same for the `range` of `source`, which need not be the split.
    #[cfg(feature = "ops")]
    #[inline(always)]
    pub(crate) fn raw_from(&mut self, source: &[u8], range: std::ops::Range<usize>) {
        match source[range.start..].first_chunk::<SHORT>() {
            Some(wide) if range.len() <= SHORT => self.prefix(*wide, range.len()),
            _ => {
                copy_if_room(self.buffer, self.len, &source[range.clone()]);
                self.len += range.len();
            }
        }
    }

    /// Writes bytes so that they keep their order and mark their own end.
    #[inline(always)]
    pub fn delimited(&mut self, bytes: &[u8]) {
        const ONES: u128 = u128::MAX / 255;
        let plain = match self.widened::<16>(bytes) {
            Some(wide) => {
                let word = u128::from_le_bytes(*wide);
                let first_below_two = (word.wrapping_sub(2 * ONES) & !word & (ONES << 7)).trailing_zeros() / 8;
                first_below_two as usize >= bytes.len()
            }
            None => !scan::any(bytes, |byte| byte < 2),
        };
        if plain {
            self.raw(bytes);
        } else {
            bytes.iter().for_each(|&byte| self.escaped(byte));
        }
        self.byte(0);
    }

    /// Writes one byte of a delimited string. Follow the last one with `byte(0)`.
    #[inline(always)]
    pub fn escaped(&mut self, byte: u8) {
        if byte < 2 { self.array([1, byte + 1]) } else { self.byte(byte) }
    }

    /// Reverses the order of what `write` writes, which must mark its own end.
    #[inline(always)]
    pub fn reversed<T>(&mut self, write: impl FnOnce(&mut Self) -> T) -> T {
        let start = self.len;
        let result = write(self);
        self.buffer.get_mut(start..self.len).into_iter().flatten().for_each(|byte| *byte = !*byte);
        result
    }

    #[inline(always)]
    fn room<const N: usize>(&mut self) -> Option<&mut [u8; N]> {
        self.buffer.get_mut(self.len..self.len + N)?.first_chunk_mut()
    }

    /// `bytes` with what follows them in the window, if they are short and lie in it.
    #[inline(always)]
    fn widened<const N: usize>(&self, bytes: &[u8]) -> Option<&'a [u8; N]> {
        let start = bytes.as_ptr().addr().wrapping_sub(self.window.as_ptr().addr());
        if bytes.len() > N {
            return None;
        }
        self.window.get(start..start.wrapping_add(N))?.first_chunk()
    }
}

#[inline]
fn copy_if_room(buffer: &mut [u8], at: usize, bytes: &[u8]) {
    if let Some(room) = buffer.get_mut(at..at + bytes.len()) {
        room.copy_from_slice(bytes);
    }
}

/// Reads what an [`Encoder`] wrote.
pub struct Decoder<'a> {
    rest: &'a [u8],
    /// All ones inside a reversed part.
    flip: u8,
}

impl<'a> Decoder<'a> {
    /// Reads from the start of `bytes`.
    #[inline]
    pub fn new(bytes: &'a [u8]) -> Self {
        Self { rest: bytes, flip: 0 }
    }

    /// What has not been read.
    #[inline]
    pub fn rest(&self) -> &'a [u8] {
        self.rest
    }

    /// Reads one byte.
    #[inline]
    pub fn byte(&mut self) -> Result<u8> {
        self.array().map(|[byte]| byte)
    }

    /// Reads a fixed number of bytes.
    #[inline]
    pub fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let (bytes, rest) = self.rest.split_first_chunk().ok_or_else(malformed)?;
        self.rest = rest;
        Ok(bytes.map(|byte| byte ^ self.flip))
    }

    /// Passes over delimited bytes, and gives them as they are stored.
    #[inline]
    pub fn skip_delimited(&mut self) -> Result<&'a [u8]> {
        let end = scan::nearest(self.rest, [self.flip; 2]).ok_or_else(malformed)?;
        let stored = &self.rest[..end];
        self.rest = &self.rest[end + 1..];
        Ok(stored)
    }

    /// Appends delimited bytes to `out`.
    #[inline]
    pub fn delimited(&mut self, out: &mut Vec<u8>) -> Result<()> {
        let flip = self.flip;
        let mut stored = self.skip_delimited()?;
        if flip == 0 && !scan::any(stored, |byte| byte == 1) {
            out.extend_from_slice(stored);
            return Ok(());
        }
        while let Some(escape) = memchr::memchr(1 ^ flip, stored) {
            out.extend(stored[..escape].iter().map(|byte| byte ^ flip));
            out.push((stored.get(escape + 1).ok_or_else(malformed)? ^ flip).wrapping_sub(1));
            stored = &stored[escape + 2..];
        }
        out.extend(stored.iter().map(|byte| byte ^ flip));
        Ok(())
    }

    /// Appends a string's bytes to `out`: all that is left if it is the `last` part, else delimited.
    #[inline]
    pub(super) fn string(&mut self, last: bool, out: &mut Vec<u8>) -> Result<()> {
        if !last {
            return self.delimited(out);
        }
        out.extend_from_slice(std::mem::take(&mut self.rest));
        Ok(())
    }

    /// Reads what [`Encoder::reversed`] wrote.
    #[inline]
    pub fn reversed<T>(&mut self, read: impl FnOnce(&mut Self) -> T) -> T {
        self.flip = !self.flip;
        let result = read(self);
        self.flip = !self.flip;
        result
    }
}

#[cold]
pub(super) fn malformed() -> Error {
    Error::data("a key or value does not decode as the type that it was written as")
}
