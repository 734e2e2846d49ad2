//! Reads a leaf ahead until it has whole rows. That is how nested columns are read, and those whose size has to be seen before a
//! batch is cut.

use std::io::{self, Write};
use std::ops::Range;
use std::rc::Rc;

use super::chunk::{Chunk, count_of};
use super::physical::LeafType;
use super::{Temporary, corrupt, too_few_rows};
use crate::io::store::ReadAt;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Series, Stored};

/// What an entry takes in memory beside the bytes of its value, and about what it takes in a row.
pub(super) const ENTRY_BYTES: usize = 10;
const PACKED_ENTRY_BYTES: usize = 4;

/// The entries that a leaf has in some rows.
#[derive(Default)]
pub(super) struct LeafRows {
    /// There are none unless the leaf is in a list.
    pub(super) repetitions: Vec<u8>,
    pub(super) definitions: Vec<u8>,
    /// Those of the entries that have one.
    pub(super) values: Stored<'static>,
}

enum Source {
    Pages(Box<Chunk>),
    /// The part of a file that has not been read. It has [staged](LeafReader::stage) rows.
    Staged(Rc<Temporary>, Range<u64>),
}

pub(super) struct LeafReader {
    source: Source,
    pub(super) leaf: LeafType,
    /// About the bytes that it reads ahead.
    share: usize,
    ahead: LeafRows,
    /// How many of those entries are not waiting for a value, how many rows start among them, and the bytes of their values.
    complete: usize,
    starts: usize,
    bytes: usize,
    /// Whether the last of those rows has no more entries.
    is_closed: bool,
}

impl LeafReader {
    pub(super) fn new(chunk: Chunk, share: usize) -> Self {
        let (leaf, (ahead, complete, starts, bytes, is_closed)) = (chunk.leaf.clone(), Default::default());
        Self { source: Source::Pages(Box::new(chunk)), leaf, share, ahead, complete, starts, bytes, is_closed }
    }

    /// The number of whole rows that it has read ahead.
    fn ready(&self) -> usize {
        self.starts.saturating_sub(usize::from(!self.is_closed))
    }

    /// About the bytes of one of those.
    pub(super) fn row_bytes(&self) -> usize {
        (self.bytes + PACKED_ENTRY_BYTES * self.complete) / self.starts.max(1)
    }

    /// How many of the next `rows` fit its share of a batch. One always does.
    pub(super) fn fit(&mut self, rows: usize) -> io::Result<usize> {
        while self.ready() == 0 || (self.ready() < rows && self.bytes + ENTRY_BYTES * self.complete < self.share) {
            self.step(rows)?;
        }
        Ok(rows.min(self.ready()))
    }

    /// Reads some more, on the way to having so many `rows`.
    fn step(&mut self, rows: usize) -> io::Result<()> {
        if self.starts == 1 && !self.is_closed {
            self.leaf.admit(0, self.row_bytes())?;
        }
        let (ahead, defined, is_flat) = (&mut self.ahead, self.leaf.defined, self.leaf.repeated == 0);
        let (values, is_closed) = match &mut self.source {
            Source::Pages(chunk) => {
                if self.complete == ahead.definitions.len() {
                    let most = (self.share / ENTRY_BYTES).max(32);
                    let wanted = if is_flat { (rows - self.starts).min(most) } else { (most / 4).clamp(16, 16_384) };
                    let entries @ 1.. = chunk.left_in_page()?.min(wanted) else {
                        return if std::mem::replace(&mut self.is_closed, true) { Err(too_few_rows()) } else { Ok(()) };
                    };
                    chunk.levels(entries, &mut ahead.repetitions, &mut ahead.definitions)?;
                }
                let room = self.share.saturating_sub(self.bytes).max(self.share / 4);
                (chunk.values(count_of(&ahead.definitions[self.complete..], defined), room)?, is_flat)
            }
            Source::Staged(_, rest) if rest.is_empty() => return Err(too_few_rows()),
            Source::Staged(file, rest) => (read_staged(file, rest, &self.leaf, ahead)?, true),
        };
        let waiting = &ahead.definitions[self.complete..];
        let end = match values.len() == count_of(waiting, defined) {
            true => waiting.len(),
            false => memchr::memchr_iter(defined, waiting).nth(values.len()).unwrap_or(waiting.len()),
        };
        if ahead.repetitions.first().is_some_and(|&first| first != 0) {
            return Err(corrupt("a column starts within a list"));
        }
        self.starts += if is_flat { end } else { count_of(&ahead.repetitions[self.complete..][..end], 0) };
        (self.complete, self.bytes, self.is_closed) = (self.complete + end, self.bytes + values.bytes(), is_closed);
        ahead.values.append(values);
        Ok(())
    }

    /// The entries of the next `rows`.
    pub(super) fn take(&mut self, rows: usize) -> io::Result<LeafRows> {
        while self.ready() < rows {
            self.step(rows)?;
        }
        let LeafRows { repetitions, definitions, values } = &mut self.ahead;
        let end = match self.leaf.repeated {
            0 => rows,
            _ => memchr::memchr_iter(0, repetitions).nth(rows).unwrap_or(repetitions[..].len()),
        };
        let later = LeafRows {
            repetitions: repetitions.split_off(end.min(repetitions[..].len())),
            values: values.split_off(count_of(&definitions[..end], self.leaf.defined)),
            definitions: definitions.split_off(end),
        };
        (self.complete, self.starts, self.bytes) = (self.complete - end, self.starts - rows, later.values.bytes());
        Ok(std::mem::replace(&mut self.ahead, later))
    }

    pub(super) fn skip(&mut self, mut rows: u64) -> io::Result<()> {
        while rows > 0 {
            if let (Source::Pages(chunk), 0, []) = (&mut self.source, self.leaf.repeated, &self.ahead.definitions[..]) {
                return chunk.skip(rows);
            }
            let some = self.fit(rows.min(if self.starts > 1 { self.starts as u64 - 1 } else { 2048 }) as usize)?;
            self.take(some)?;
            rows -= some as u64;
        }
        Ok(())
    }

    /// Decodes its next `rows` to the end of `file`, and reads them from there. It then holds no page and no dictionary.
    pub(super) fn stage(mut self, mut rows: u64, file: &Rc<Temporary>) -> io::Result<Self> {
        let (start, mut out, mut block) = (file.len()?, io::BufWriter::with_capacity(1 << 16, &**file), Vec::new());
        while rows > 0 {
            let some = self.fit(rows.min(2048) as usize)?;
            let LeafRows { repetitions, definitions, values } = self.take(some)?;
            let values = Series::from(values);
            block.clear();
            (0..values.len()).for_each(|row| values.cell(row).push(&mut block));
            let lengths = [&repetitions, &definitions, &block].map(|part| part[..].len() as u64);
            [bytemuck::bytes_of(&lengths), &repetitions, &definitions, &block]
                .iter()
                .try_for_each(|part| out.write_all(part))?;
            rows -= some as u64;
        }
        out.flush()?;
        let (source, (ahead, complete, starts, bytes)) =
            (Source::Staged(file.clone(), start..file.len()?), Default::default());
        Ok(Self { source, ahead, complete, starts, bytes, ..self })
    }
}

/// Reads the first block in the `rest` of `file`. It appends the levels to `out`, and gives the values.
fn read_staged(
    file: &Temporary,
    rest: &mut Range<u64>,
    leaf: &LeafType,
    out: &mut LeafRows,
) -> io::Result<Stored<'static>> {
    let lengths: [u64; 3] = bytemuck::pod_read_unaligned(&file.fetch(rest.start..rest.start + 24)?);
    let start = rest.start + 24;
    rest.start = start + lengths.iter().sum::<u64>();
    let block = file.fetch(start..rest.start)?;
    let (repetitions, others) = block.split_at(lengths[0] as usize);
    let (definitions, mut cells) = others.split_at(lengths[1] as usize);
    out.repetitions.extend_from_slice(repetitions);
    out.definitions.extend_from_slice(definitions);
    leaf.unpack(count_of(definitions, leaf.defined), || Cell::take(&mut cells))
}
