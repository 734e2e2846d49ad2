//! A run: sorted records in independent blocks, in memory or spilled.
//!
//! A record is three lengths, the key from the first column in which it differs from the key before, and
//! the value. The lengths are: that column's number plus one, or 0 for the same key again; the stored part
//! of the key; the value. They take a byte each, or else four bytes each after a byte of 255. A block's
//! first record has its whole key. In memory, a block follows its length in four bytes.

use std::sync::{Arc, RwLock};

use super::index::{Index, MAX_SEPARATOR};
use super::manifest::{Reader, Writer};
use super::span::{COLUMN, PAD, Span};
use super::spill::{Extent, Position, SpillWriter};
use super::spill_files::SpillFile;
use crate::base::error::Result;
use crate::base::memory::{Lease, Pages};
use crate::base::sync::unpoisoned;

const WIDE: u8 = 255;
const MAX_HEADER: usize = 13;

#[derive(Default)]
pub(crate) struct Run {
    /// In key order. A parallel merge writes one for each of its ranges.
    segments: Vec<Segment>,
    pub(super) index: Index,
    /// The bytes of all keys and values, plus one for each record.
    pub(crate) weight: u64,
    /// The bytes of all blocks, before compression.
    pub(crate) bytes: u64,
    pub(super) largest_block: usize,
    pub(super) longest_key: usize,
}

enum Segment {
    Memory { held: RwLock<RunMemory>, len: usize },
    Spilled(Extent),
}

/// A run's memory, of which the first `released` bytes have been given back.
struct RunMemory {
    pages: Pages,
    lease: Lease,
    released: usize,
}

/// Where a run is being read.
#[derive(Clone, Copy, Default)]
pub(super) struct RunPosition {
    segment: usize,
    within: Position,
}

impl Run {
    pub(super) fn in_memory(&self) -> bool {
        matches!(self.segments.first(), Some(Segment::Memory { .. }))
    }

    /// The memory that describes the run.
    pub(super) fn overhead(&self) -> usize {
        self.index.memory() + self.segments.capacity() * size_of::<Segment>()
    }

    /// Adds a run whose keys are `lower` or more, and so all follow this one's.
    pub(super) fn extend(&mut self, lower: &[u8], next: Self) {
        let first = self.segments.len() as u32;
        self.index.push(lower, first, 0, self.weight);
        for (separator, mark) in next.index.marks() {
            self.index.push(separator, first + mark.segment, mark.offset, self.weight + mark.weight);
        }
        self.segments.extend(next.segments);
        self.weight += next.weight;
        self.bytes += next.bytes;
        self.largest_block = self.largest_block.max(next.largest_block);
        self.longest_key = self.longest_key.max(next.longest_key);
    }

    pub(super) fn extents(&self) -> impl Iterator<Item = &Extent> {
        self.segments.iter().filter_map(|segment| match segment {
            Segment::Spilled(extent) => Some(extent),
            Segment::Memory { .. } => None,
        })
    }

    /// Describes a run that is in a checkpoint's files.
    pub(super) fn write(&self, out: &mut Writer) {
        out.numbers([self.weight, self.bytes, self.largest_block as u64, self.longest_key as u64]);
        out.list(self.extents(), |out, extent| {
            out.numbers([extent.file.number.unwrap_or(u64::MAX), extent.start, extent.len]);
        });
        out.list(self.index.marks(), |out, (separator, mark)| {
            out.bytes(separator);
            out.numbers([mark.segment.into(), mark.offset, mark.weight]);
        });
    }

    /// Reads that description. `open` gives the file of a number.
    pub(super) fn read(input: &mut Reader<'_>, open: &mut impl FnMut(u64) -> Option<Arc<SpillFile>>) -> Option<Self> {
        let (weight, bytes) = (input.number()?, input.number()?);
        let (largest_block, longest_key) = (input.number()? as usize, input.number()? as usize);
        let segments = input.list(|input| {
            Some(Segment::Spilled(Extent::new(open(input.number()?)?, input.number()?, input.number()?)))
        })?;
        let mut index = Index::default();
        input.list(|input| {
            index.push(input.bytes()?, input.number()? as u32, input.number()?, input.number()?);
            Some(())
        })?;
        Some(Self { segments, index, weight, bytes, largest_block, longest_key })
    }

    /// A block that starts before any key that is `key` or more.
    pub(super) fn seek(&self, key: &[u8]) -> RunPosition {
        let mark = self.index.seek(key);
        mark.map(|mark| RunPosition { segment: mark.segment as usize, within: Position::at(mark.offset) })
            .unwrap_or_default()
    }

    /// Gives back the memory or the disk space of records below `key`, for which nobody will seek again.
    pub(crate) fn release_below(&self, key: &[u8]) {
        let first = self.seek(key);
        for (number, segment) in self.segments.iter().enumerate().take(first.segment + 1) {
            let passed = (number == first.segment).then_some(first.within.offset);
            match segment {
                Segment::Spilled(extent) => extent.release_before(passed.unwrap_or(extent.len)),
                Segment::Memory { held, len } => {
                    let held = &mut *unpoisoned(held.write());
                    held.released = held.pages.release_between(held.released, passed.map_or(*len, |at| at as usize));
                    held.lease.shrink_to(len.next_multiple_of(4096) - held.released);
                }
            }
        }
    }

    /// Reads the next block into `out`, and gives its length; 0 at the end.
    pub(super) fn read_block(&self, at: &mut RunPosition, out: &mut [u8], scratch: &mut Vec<u8>) -> Result<usize> {
        while let Some(segment) = self.segments.get(at.segment) {
            match segment {
                Segment::Spilled(extent) if at.within.offset < extent.len => {
                    return extent.read_block(&mut at.within, out, scratch);
                }
                Segment::Memory { held, len } if at.within.offset < *len as u64 => {
                    let held = unpoisoned(held.read());
                    let (size, block) = held.pages[at.within.offset as usize..].split_at(4);
                    let size = bytemuck::pod_read_unaligned::<u32>(size) as usize;
                    out[..size].copy_from_slice(&block[..size]);
                    at.within.offset += 4 + size as u64;
                    return Ok(size);
                }
                _ => *at = RunPosition { segment: at.segment + 1, within: Position::default() },
            }
        }
        Ok(0)
    }
}

/// The lengths at the start of a record.
pub(super) struct Header {
    /// The column at which the key differs from the one before; `None` if it is the same.
    pub(super) differs: Option<usize>,
    pub(super) suffix_len: usize,
    pub(super) value_len: usize,
}

impl Header {
    /// Reads the header at `at`, and gives the offset after it.
    #[inline(always)]
    pub(super) fn read(block: &[u8], at: usize) -> (Self, usize) {
        let bytes = &block[at..at + MAX_HEADER];
        let ([column, suffix_len, value_len], len) = if bytes[0] == WIDE {
            (bytemuck::pod_read_unaligned::<[u32; 3]>(&bytes[1..]).map(|len| len as usize), MAX_HEADER)
        } else {
            ([bytes[0], bytes[1], bytes[2]].map(usize::from), 3)
        };
        (Self { differs: column.checked_sub(1).map(|column| column * COLUMN), suffix_len, value_len }, at + len)
    }

    #[inline(always)]
    fn write(&self, out: &mut [u8]) -> usize {
        let lengths = [self.differs.map_or(0, |at| at / COLUMN + 1), self.suffix_len, self.value_len];
        if lengths[0] < usize::from(WIDE) && lengths[1] | lengths[2] < 256 {
            out[..3].copy_from_slice(&lengths.map(|len| len as u8));
            return 3;
        }
        out[0] = WIDE;
        out[1..MAX_HEADER].copy_from_slice(bytemuck::bytes_of(&lengths.map(|len| len as u32)));
        MAX_HEADER
    }
}

/// Where a writer's blocks go.
pub(super) enum Target {
    Memory { pages: Pages, len: usize, lease: Lease },
    Spill(Box<SpillWriter>),
}

impl Target {
    /// The most memory that `rows` records with `bytes` of keys and values can take.
    pub(super) fn memory_bound(rows: usize, bytes: usize) -> usize {
        (bytes + rows * (MAX_HEADER + 4)).next_multiple_of(4096)
    }

    fn position(&self) -> u64 {
        match self {
            Self::Memory { len, .. } => *len as u64,
            Self::Spill(writer) => writer.position(),
        }
    }

    fn write_block(&mut self, parts: &[&[u8]], size: usize) -> Result<()> {
        match self {
            Self::Memory { pages, len, lease } => {
                if *len + 4 + size > pages.len() {
                    // Only a combiner whose results outgrow their inputs gets here.
                    let mut larger = Pages::new((*len + 4 + size) * 5 / 4)?;
                    larger[..*len].copy_from_slice(&pages[..*len]);
                    lease.grow_to(larger.len());
                    *pages = larger;
                }
                for part in [&(size as u32).to_ne_bytes()[..]].iter().chain(parts) {
                    pages[*len..*len + part.len()].copy_from_slice(part);
                    *len += part.len();
                }
                Ok(())
            }
            Self::Spill(writer) => writer.write_block(parts),
        }
    }
}

pub(super) struct RunWriter {
    run: Run,
    target: Target,
    block: Vec<u8>,
    used: usize,
    /// `block_size`, or 0 while there is no block to add to.
    limit: usize,
    block_size: usize,
    stride: u64,
}

impl RunWriter {
    /// `stride` is the fewest bytes of records for each byte of index.
    pub(super) fn new(target: Target, block_size: usize, stride: u64) -> Self {
        Self { run: Run::default(), target, block: vec![0; block_size + PAD], used: 0, limit: 0, block_size, stride }
    }

    /// Adds a record whose key first `differs` from the one before in that column, or not at all. Parts of up to
    /// `WIDTH` bytes are copied as that many.
    #[inline(always)]
    pub(super) fn push<const WIDTH: usize>(
        &mut self,
        key: Span<'_>,
        differs: Option<usize>,
        value: Span<'_>,
    ) -> Result<()> {
        let from = differs.unwrap_or(key.len);
        if self.used + MAX_HEADER + key.len - from + value.len <= self.limit {
            self.append::<WIDTH>(key, differs, value);
        } else {
            self.start_block(key, differs, value)?;
        }
        self.run.weight += (key.len + value.len + 1) as u64;
        self.run.longest_key = self.run.longest_key.max(key.len);
        Ok(())
    }

    #[inline(always)]
    fn append<const WIDTH: usize>(&mut self, key: Span<'_>, differs: Option<usize>, value: Span<'_>) {
        let from = differs.unwrap_or(key.len);
        let header = Header { differs, suffix_len: key.len - from, value_len: value.len };
        let out = &mut self.block[self.used..];
        let mut len = header.write(out);
        key.copy_after::<WIDTH>(from, &mut out[len..]);
        len += header.suffix_len;
        if value.len > 0 {
            value.copy_after::<WIDTH>(0, &mut out[len..]);
        }
        self.used += len + value.len;
    }

    #[cold]
    fn start_block(&mut self, key: Span<'_>, differs: Option<usize>, value: Span<'_>) -> Result<()> {
        self.end_block()?;
        if let Some(at) = differs.filter(|&at| at < MAX_SEPARATOR && self.run.weight > 0) {
            let separator = &key.get()[..key.len.min(at + COLUMN)];
            self.run.index.offer(separator, 0, self.target.position(), self.run.weight, self.stride);
        }
        if MAX_HEADER + key.len + value.len <= self.block_size {
            self.limit = self.block_size;
            self.append::<PAD>(key, Some(0), value);
            return Ok(());
        }
        let mut header = [0; MAX_HEADER];
        let len = Header { differs: Some(0), suffix_len: key.len, value_len: value.len }.write(&mut header);
        write_block(&mut self.run, &mut self.target, &[&header[..len], key.get(), value.get()])
    }

    fn end_block(&mut self) -> Result<()> {
        self.limit = 0;
        match std::mem::take(&mut self.used) {
            0 => Ok(()),
            used => write_block(&mut self.run, &mut self.target, &[&self.block[..used]]),
        }
    }

    pub(super) fn finish(mut self) -> Result<Run> {
        self.end_block()?;
        self.run.index.thin(self.stride);
        self.run.segments = vec![match self.target {
            Target::Memory { mut pages, len, mut lease } => {
                lease.shrink_to(pages.release_after(len));
                Segment::Memory { held: RwLock::new(RunMemory { pages, lease, released: 0 }), len }
            }
            Target::Spill(writer) => Segment::Spilled(writer.finish()?),
        }];
        Ok(self.run)
    }
}

fn write_block(run: &mut Run, target: &mut Target, parts: &[&[u8]]) -> Result<()> {
    let size = parts.iter().map(|part| part.len()).sum();
    run.largest_block = run.largest_block.max(size);
    run.bytes += size as u64;
    target.write_block(parts, size)
}
