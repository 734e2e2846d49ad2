//! Reads SequenceFiles. A split has the records from its first marker up to the first marker after it.
//!
//! No block is ever held whole: its four sections are decompressed side by side, straight from the file.

use std::io::{self, BufReader, Read};
use std::ops::Range;

use super::codec::Codec;
use super::sequence_writer::{ESCAPE, SequenceCompression};
use super::window::{Window, WindowLimits};
use super::writable::{Class, Classes, read_vlong};
use crate::io::store::{ReadAt, Section};
use crate::{Error, TaskResult};

const MARKED_LEN: usize = ESCAPE.len() + 16;

#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) classes: Classes,
    compression: SequenceCompression,
    /// The escape and the file's marker.
    marked: [u8; MARKED_LEN],
    len: u64,
}

fn damaged(what: &str) -> io::Error {
    io::Error::other(Error::data(format!("the SequenceFile is damaged: {what}")))
}

fn cut_off() -> io::Error {
    damaged("it ends inside a record")
}

fn array<const N: usize>(from: &mut impl Read) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    from.read_exact(&mut bytes).map(|()| bytes)
}

/// Reads a variable-length integer that is a length or a count.
fn size(from: &mut impl Read) -> io::Result<u64> {
    let mut bytes = [0; 9];
    for len in 1..=bytes.len() {
        from.read_exact(&mut bytes[len - 1..len])?;
        if let Some((number, _)) = read_vlong(&bytes[..len]) {
            return u64::try_from(number).map_err(|_| damaged("a length is negative"));
        }
    }
    Err(cut_off())
}

fn class_name<T>(from: &mut impl Read, lookup: fn(&str) -> Option<T>) -> io::Result<T> {
    let (len, mut name) = (size(from)?, Vec::new());
    from.take(len.min(300)).read_to_end(&mut name)?;
    let name = String::from_utf8_lossy(&name);
    lookup(&name).ok_or_else(|| io::Error::other(Error::data(format!("the Java class {name} is not built in"))))
}

impl Header {
    pub(super) fn read(file: &dyn ReadAt) -> io::Result<Self> {
        let mut from = BufReader::new(Section::from(file, 0));
        let version = match array(&mut from) {
            Ok([b'S', b'E', b'Q', version @ (5 | 6)]) => version,
            _ => return Err(io::Error::other(Error::data("this is no SequenceFile of version 5 or 6"))),
        };
        let classes = (class_name(&mut from, Class::named)?, class_name(&mut from, Class::named)?);
        let compression = match array(&mut from)? {
            [0, _] => SequenceCompression::None,
            [_, 0] => SequenceCompression::Record(class_name(&mut from, Codec::named)?),
            _ => SequenceCompression::Block(class_name(&mut from, Codec::named)?),
        };
        let metadata = if version == 6 { u32::from_be_bytes(array(&mut from)?) } else { 0 };
        for _ in 0..2 * u64::from(metadata) {
            let len = size(&mut from)?;
            io::copy(&mut from.by_ref().take(len), &mut io::sink())?;
        }
        let mut marked = [ESCAPE[0]; MARKED_LEN];
        from.read_exact(&mut marked[ESCAPE.len()..])?;
        Ok(Self { classes, compression, marked, len: from.get_ref().at - from.buffer().len() as u64 })
    }

    /// What a reader holds beside one window.
    pub(super) fn memory(&self, room: &WindowLimits) -> usize {
        match self.compression {
            SequenceCompression::None => 0,
            SequenceCompression::Record(codec) => room.usual + codec.decoder_memory(room),
            // Two sections hold a block's megabyte between them, and two hold only lengths.
            SequenceCompression::Block(codec) => 2 * room.usual + 2 * codec.decoder_memory(room),
        }
    }

    /// Calls `each` with the offset, key and value of each record of the split `range`.
    pub(super) fn read_split(
        &self,
        file: &dyn ReadAt,
        range: Range<u64>,
        room: &WindowLimits,
        mut each: impl FnMut(u64, &[u8], &[u8]) -> TaskResult,
    ) -> TaskResult {
        let mut window = Window::new(room)?;
        let first = if range.start == 0 { Some(self.len) } else { self.find_marker(file, &range, &mut window)? };
        let Some(first) = first else { return Ok(()) };
        let mut spare = ([0; 8], [0; 8]);
        let each = |offset, key: &[u8], value: &[u8]| {
            let key = self.classes.0.content(key, &mut spare.0).map_err(|error| error.at_offset(offset))?;
            let value = self.classes.1.content(value, &mut spare.1).map_err(|error| error.at_offset(offset))?;
            each(offset, key, value)
        };
        window.reset(first);
        match self.compression {
            SequenceCompression::Block(codec) => self.read_blocks(file, codec, range.end, window, each),
            _ => self.read_records(file, range.end, window, each),
        }
    }

    /// The offset of the first marker that starts in `range`.
    fn find_marker(&self, file: &dyn ReadAt, range: &Range<u64>, window: &mut Window) -> io::Result<Option<u64>> {
        window.reset(range.start.max(self.len));
        let mut from = Section { file, at: window.offset, end: range.end + MARKED_LEN as u64 - 1 };
        while window.fill(&mut from)? > 0 {
            if let Some(at) = memchr::memmem::find(window.data(), &self.marked) {
                return Ok(Some(window.offset + at as u64));
            }
            window.consume(window.data().len().saturating_sub(MARKED_LEN - 1));
        }
        Ok(None)
    }

    fn read_records(
        &self,
        file: &dyn ReadAt,
        end: u64,
        mut window: Window,
        mut each: impl FnMut(u64, &[u8], &[u8]) -> TaskResult,
    ) -> TaskResult {
        let (mut from, mut plain) = (Section::from(file, window.offset), Window::new(window.room())?);
        while window.need(1, &mut from)? {
            let offset = window.offset;
            let mut head = take(&mut window, 8, &mut from)?;
            let [len, key_len] = [array(&mut head)?, array(&mut head)?].map(|len| u32::from_be_bytes(len) as usize);
            if len == u32::MAX as usize {
                if offset >= end {
                    break;
                }
                self.check_marker(take(&mut window, MARKED_LEN, &mut from)?)?;
                window.consume(MARKED_LEN);
                continue;
            }
            let record = &take(&mut window, 8 + len, &mut from)?[8..];
            let (key, value) = record.split_at_checked(key_len).ok_or_else(|| damaged("a key is too long"))?;
            if let Some(codec) = self.compression.codec() {
                let mut decoder = codec.decoder(value, plain.room())?;
                while plain.fill(&mut decoder)? > 0 {}
                each(offset, key, plain.data())?;
                plain.reset(0);
            } else {
                each(offset, key, value)?;
            }
            window.consume(8 + len);
        }
        Ok(())
    }

    fn check_marker(&self, found: &[u8]) -> io::Result<()> {
        if found == self.marked { Ok(()) } else { Err(damaged("a marker is wrong")) }
    }

    fn read_blocks(
        &self,
        file: &dyn ReadAt,
        codec: Codec,
        end: u64,
        mut keys: Window,
        mut each: impl FnMut(u64, &[u8], &[u8]) -> TaskResult,
    ) -> TaskResult {
        let (room, file_len) = (keys.room().clone(), file.len()?);
        let (mut from, mut values) = (Section::from(file, keys.offset), Window::new(&room)?);
        while from.at < end.min(file_len) {
            let offset = from.at;
            self.check_marker(&array::<MARKED_LEN>(&mut from)?)?;
            let records = size(&mut from)?;
            let mut section = || {
                let len = size(&mut from)?;
                let (at, end) = (from.at, from.at.saturating_add(len));
                from.at = end;
                if end > file_len { Err(cut_off()) } else { codec.decoder(Section { file, at, end }, &room) }
            };
            let (mut key_lengths, mut key_bytes) = (BufReader::new(section()?), section()?);
            let (mut value_lengths, mut value_bytes) = (BufReader::new(section()?), section()?);
            for _ in 0..records {
                let (key_len, value_len) = (size(&mut key_lengths)? as usize, size(&mut value_lengths)? as usize);
                room.admit(key_len.saturating_add(value_len))?;
                each(
                    offset,
                    take(&mut keys, key_len, &mut key_bytes)?,
                    take(&mut values, value_len, &mut value_bytes)?,
                )?;
                keys.consume(key_len);
                values.consume(value_len);
            }
            // Reading to their ends also has the decoders compare their checksums.
            if keys.need(1, &mut key_bytes)? || values.need(1, &mut value_bytes)? {
                return Err(damaged("a block holds more than its records").into());
            }
        }
        Ok(())
    }
}

/// The next `len` bytes, which stay in the window.
fn take<'a>(window: &'a mut Window, len: usize, from: &mut impl Read) -> io::Result<&'a [u8]> {
    if window.need(len, from)? { Ok(&window.data()[..len]) } else { Err(cut_off()) }
}
