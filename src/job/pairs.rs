//! A job's result as an iterator in the caller's process.

use std::io::{self, Write};
use std::marker::PhantomData;

use crate::base::error::{Error, Result, TaskResult};
use crate::codec::Data;
use crate::io::output::PartWriter;
use crate::shuffle::{Report, Spool};

/// The pairs that a finished job emitted, in order. They wait in memory, and beyond that in a spill file.
pub struct Pairs<K: ?Sized, V: ?Sized> {
    spool: Spool,
    report: Report,
    frames: Frames,
    types: PhantomData<fn(&K, &V)>,
}

/// A pair on its way to the caller: the lengths of key and value, then both.
pub(super) fn frame(key: &[u8], value: &[u8], out: &mut PartWriter<'_>) -> TaskResult {
    let lengths = [key.len() as u32, value.len() as u32];
    Ok([bytemuck::bytes_of(&lengths), key, value].into_iter().try_for_each(|part| out.put(part))?)
}

pub(super) struct SpoolWriter<'a>(pub(super) &'a mut Spool);

impl Write for SpoolWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        // No more than fits a block, or it would not be compressed.
        let bytes = &bytes[..bytes.len().min(32 << 10)];
        self.0.push(bytes).map(|()| bytes.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Pairs<K, V> {
    pub(super) fn new(mut spool: Spool, report: Report) -> Result<Self> {
        spool.rewind()?;
        Ok(Self { spool, report, frames: Frames::default(), types: PhantomData })
    }

    /// What the job did.
    pub fn report(&self) -> &Report {
        &self.report
    }
}

impl<K: Data + ?Sized, V: Data + ?Sized> Iterator for Pairs<K, V> {
    type Item = Result<(K::Owned, V::Owned)>;

    fn next(&mut self) -> Option<Self::Item> {
        let more = |bytes: &mut Vec<u8>| Ok(self.spool.next_record()?.map(|more| bytes.extend(more)).is_some());
        self.frames.next_pair::<K, V>(more).inspect_err(|_| self.spool.clear()).transpose()
    }
}

/// Reads what [`frame`] wrote, from pieces that are cut anywhere.
#[derive(Default)]
pub(super) struct Frames {
    /// The bytes from `unread` on are still to be decoded.
    bytes: Vec<u8>,
    unread: usize,
}

impl Frames {
    /// `more` appends the next piece, and tells whether there was one. An error drops what has not been decoded.
    #[inline]
    pub(super) fn next_pair<K: Data + ?Sized, V: Data + ?Sized>(
        &mut self,
        mut more: impl FnMut(&mut Vec<u8>) -> Result<bool>,
    ) -> Result<Option<(K::Owned, V::Owned)>> {
        let mut decode = || {
            let Some(lengths) = self.next_bytes(8, &mut more)? else { return Ok(None) };
            let [key_len, value_len] = bytemuck::pod_read_unaligned::<[u32; 2]>(lengths).map(|len| len as usize);
            let pair =
                self.next_bytes(key_len + value_len, &mut more)?.ok_or_else(|| Error::data("a pair is cut off"))?;
            Ok(Some((K::read_owned(&pair[..key_len])?, V::read_owned(&pair[key_len..])?)))
        };
        decode().inspect_err(|_| *self = Self::default())
    }

    /// The next `len` bytes, unless the pieces end first.
    #[inline]
    fn next_bytes(&mut self, len: usize, more: &mut impl FnMut(&mut Vec<u8>) -> Result<bool>) -> Result<Option<&[u8]>> {
        while self.bytes.len() - self.unread < len {
            self.bytes.drain(..std::mem::take(&mut self.unread));
            if !more(&mut self.bytes)? {
                return Ok(None);
            }
        }
        self.unread += len;
        Ok(Some(&self.bytes[self.unread - len..self.unread]))
    }
}
