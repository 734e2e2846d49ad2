//! Cuts a stream of [blocks](super::block) into groups of rows. The cuts depend on the rows alone, and not on the blocks.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;

use super::block::{Indexed, numbers};
use super::{Kind, Series, Stored};
use crate::io::store::ReadAt;
use crate::{Cells, Error};

/// So much of a group that is in a temporary file is read at once.
const BAND_BYTES: usize = 2 << 20;

/// A group ends with the row that brings it to either of these.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub(crate) rows: usize,
    pub(crate) weight: u64,
}

/// Some rows of a block.
#[derive(Clone)]
struct Part {
    /// Where the block's body starts, and its number of rows.
    start: u64,
    len: u32,
    /// The rows that count, and the number of the first in its group.
    rows: Range<u32>,
    first: u32,
}

/// Some rows, as the bodies of the blocks that have them.
pub(crate) struct RowGroup {
    /// The bytes that follow those in the file. They go there once they are more than the `most`.
    bytes: Vec<u8>,
    most: usize,
    folder: PathBuf,
    file: Option<File>,
    spilled: u64,
    parts: Vec<Part>,
    pub(crate) rows: usize,
    weight: u64,
}

/// Some columns of a group, in memory.
pub(crate) struct Band<'g> {
    pub(crate) columns: Range<usize>,
    bytes: std::borrow::Cow<'g, [u8]>,
    parts: std::borrow::Cow<'g, [Part]>,
}

impl RowGroup {
    /// It keeps the `most` bytes in memory, and any more in a temporary file in `folder`.
    pub(crate) fn new(most: usize, folder: PathBuf) -> Self {
        Self { bytes: Vec::new(), most, folder, file: None, spilled: 0, parts: Vec::new(), rows: 0, weight: 0 }
    }

    /// Makes room for all its bytes at once, on huge pages. That spares page faults, and takes up to 2 MiB more.
    pub(crate) fn reserve(&mut self) {
        crate::base::memory::reserve(&mut self.bytes, self.most);
    }

    pub(crate) fn clear(&mut self) {
        self.bytes.clear();
        self.parts.clear();
        (self.file, self.spilled, self.rows, self.weight) = (None, 0, 0, 0);
    }

    fn end(&self) -> u64 {
        self.spilled + self.bytes[..].len() as u64
    }

    fn failed(&self, action: &str, cause: io::Error) -> io::Error {
        io::Error::other(Error::io(action, &self.folder, cause))
    }

    /// Moves the bytes in memory to the file.
    fn spill(&mut self) -> io::Result<()> {
        let file = self.file.take().map_or_else(|| tempfile::tempfile_in(&self.folder), Ok);
        let written = file.and_then(|file| self.file.insert(file).write_all(&self.bytes));
        written.map_err(|cause| self.failed("write to", cause))?;
        self.spilled = self.end();
        self.bytes.clear();
        Ok(())
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<()> {
        if self.bytes[..].len() + bytes.len() > self.most {
            self.spill()?;
        }
        self.bytes.extend_from_slice(bytes);
        Ok(())
    }

    /// Appends its bytes at `place` to `out`.
    fn read(&self, place: Range<u64>, out: &mut Vec<u8>) -> io::Result<()> {
        if let Some(file) = self.file.as_ref().filter(|_| place.start < self.spilled) {
            out.extend(
                file.fetch(place.start..place.end.min(self.spilled))
                    .map_err(|cause| self.failed("read from", cause))?,
            );
        }
        let [start, end] = [place.start, place.end].map(|at| at.saturating_sub(self.spilled) as usize);
        out.extend_from_slice(&self.bytes[start..end]);
        Ok(())
    }

    /// The first of `columns`, and as many more as are likely to fit [`BAND_BYTES`]; or all, if they are in memory.
    pub(crate) fn band(&self, mut columns: Range<usize>) -> io::Result<Band<'_>> {
        if self.file.is_none() {
            return Ok(Band { columns: 0..columns.end, bytes: self.bytes[..].into(), parts: self.parts[..].into() });
        }
        let starts = |part: &Part, columns: &Range<usize>| {
            let mut table = Vec::new();
            self.read(part.start + 4 * columns.start as u64..part.start + 4 * columns.end as u64 + 4, &mut table)?;
            Ok::<_, io::Error>(numbers(&table).collect::<Vec<_>>())
        };
        let mut sizes = vec![0; columns.len().min(256) + 1];
        for part in &self.parts {
            let own = starts(part, &(columns.start..columns.start + sizes.len() - 1))?;
            sizes.iter_mut().zip(&own).for_each(|(size, start)| *size += (start - own[0]) as usize);
        }
        columns.end = columns.start + (sizes.partition_point(|&size| size <= BAND_BYTES) - 1).max(1);
        // Each block is copied as one that has only these columns.
        let (mut bytes, mut parts) =
            (Vec::with_capacity(sizes[columns.len()] + 4 * (columns.len() + 1) * self.parts.len()), self.parts.clone());
        for part in &mut parts {
            let (own, start) = (starts(part, &columns)?, bytes.len() as u64);
            bytes.extend(own.iter().flat_map(|place| (place - own[0] + 4 * own.len() as u32).to_le_bytes()));
            self.read(part.start + u64::from(own[0])..part.start + u64::from(own[own.len() - 1]), &mut bytes)?;
            part.start = start;
        }
        Ok(Band { columns, bytes: bytes.into(), parts: parts.into() })
    }
}

impl Band<'_> {
    /// Some `rows` of a column of the type `kind`.
    pub(crate) fn column(&self, column: usize, kind: &Kind, rows: Range<usize>) -> Indexed<'_> {
        let values = if kind.is_word() {
            Stored::Words(Vec::with_capacity(rows.len()))
        } else {
            Stored::Bytes(Cells::default())
        };
        let mut own = Indexed::from(Series { values, nulls: Vec::new(), is_nested: kind.is_nested() });
        let first = self.parts.partition_point(|part| part.first as usize + part.rows.len() <= rows.start);
        for part in self.parts[first..].iter().take_while(|part| (part.first as usize) < rows.end) {
            let (body, table) = (part.start as usize, 4 * (column - self.columns.start));
            let start = body + numbers(&self.bytes[body + table..][..4]).sum::<u32>() as usize;
            let [from, to] = [rows.start, rows.end]
                .map(|row| part.rows.start as usize + row.saturating_sub(part.first as usize).min(part.rows.len()));
            own.read(&self.bytes, start, part.len as usize, from..to);
        }
        own
    }
}

/// Gathers the rows of a stream of blocks in groups.
pub(crate) struct Grouper {
    limits: Limits,
    pub(crate) group: RowGroup,
    /// The current block before its body, as far as that has come; and how much of the body has not.
    head: Vec<u8>,
    owed: usize,
    /// Where that body starts in the group, and how many of its rows are in this group or an earlier one.
    start: u64,
    placed: usize,
}

impl Grouper {
    pub(crate) fn new(limits: Limits, group: RowGroup) -> Self {
        Self { limits, group, head: Vec::new(), owed: 0, start: 0, placed: 0 }
    }

    /// Whether its group has to be [swapped](Self::swap) before it takes more bytes.
    pub(crate) fn is_full(&self) -> bool {
        self.group.rows == self.limits.rows || self.group.weight >= self.limits.weight
    }

    /// Takes some of `bytes`, and tells how many.
    pub(crate) fn push(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let head_len = |head: &[u8]| 8 + numbers(head).next().map_or(0, |rows| 4 * rows as usize);
        if self.owed == 0 {
            let len = bytes.len().min(head_len(&self.head) - self.head[..].len());
            self.head.extend_from_slice(&bytes[..len]);
            if self.head[..].len() == head_len(&self.head) {
                (self.owed, self.start, self.placed) =
                    (numbers(&self.head).nth(1).unwrap_or(0) as usize, self.group.end(), 0);
            }
            return Ok(len);
        }
        // A long value goes to the temporary file in pieces.
        let len = bytes.len().min(self.owed).min(self.group.most);
        self.group.append(&bytes[..len])?;
        self.owed -= len;
        if self.owed == 0 {
            self.place_rows();
        }
        Ok(len)
    }

    /// Adds the rows of the current block to the group, until that is full.
    fn place_rows(&mut self) {
        let (first, len, group) = (self.placed, self.head[..].len() / 4 - 2, &mut self.group);
        let weights = &self.head[8 + 4 * first..][..4 * (len - first).min(self.limits.rows - group.rows)];
        let (mut count, mut weight) = (weights.len() / 4, group.weight + numbers(weights).map(u64::from).sum::<u64>());
        if weight >= self.limits.weight {
            (count, weight) = (0, group.weight);
            for own in numbers(weights) {
                (count, weight) = (count + 1, weight + u64::from(own));
                if weight >= self.limits.weight {
                    break;
                }
            }
        }
        self.placed += count;
        group.parts.push(Part {
            start: self.start,
            len: len as u32,
            rows: first as u32..self.placed as u32,
            first: group.rows as u32,
        });
        (group.rows, group.weight) = (group.rows + count, weight);
        if self.placed == len {
            self.head.clear();
        }
    }

    /// Gives its group, and goes on with the `next`, which is empty.
    pub(crate) fn swap(&mut self, next: RowGroup) -> io::Result<RowGroup> {
        let mut last = std::mem::replace(&mut self.group, next);
        // A band of the file is a copy, which takes the place of this memory.
        if last.file.is_some() {
            last.spill()?;
            last.bytes = Vec::new();
        }
        if !self.head.is_empty() {
            let mut piece = Vec::new();
            for at in (std::mem::take(&mut self.start)..last.end()).step_by(1 << 18) {
                piece.clear();
                last.read(at..last.end().min(at + (1 << 18)), &mut piece)?;
                self.group.append(&piece)?;
            }
            self.place_rows();
        }
        Ok(last)
    }
}
