//! Merges sorted runs straight from the input files, with no shuffle and no temp space.
//!
//! Each run is read a chunk at a time. The planner hands out all lines up to the end of some chunk, so a task is a
//! range of keys, which its worker merges by itself.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::ops::Range;
use std::sync::Arc;

use super::key::LineKey;
use super::runs::{Blocks, Survey};
use crate::base::memory::{KIB, MIB};
use crate::{Config, FileSplit, Files, Input, InputFormat, InputSize, Result, Split, TaskResult};

/// The most that a task takes beyond one chunk of each run, and the most that those chunks have if there is a choice.
const TASK: usize = 4 * MIB;
const SMALLEST_CHUNK: usize = 16 * KIB;
/// Lines that need no merging are passed on in blocks of about this size, which stay in the cache.
const BLOCK: usize = 16 * KIB;

/// The memory for a chunk of each run.
pub(super) fn chunk_memory(config: &Config) -> usize {
    config.budget() / 16
}

/// The most runs that can be merged. Each holds its file open.
pub(super) fn most_runs(config: &Config) -> usize {
    let descriptors = rustix::process::getrlimit(rustix::process::Resource::Nofile).current.unwrap_or(u64::MAX);
    (chunk_memory(config) / SMALLEST_CHUNK).min((descriptors / 2).min(1024) as usize)
}

type Chunk<F> = Arc<FileSplit<Blocks<F>>>;

/// What makes lines, and orders them.
#[derive(Clone)]
pub(super) struct Order {
    pub(super) key: LineKey,
    pub(super) end: u8,
    pub(super) unique: bool,
}

/// The runs as one input. Its records are one or more lines, without the end of the last.
pub(super) struct Merge<F> {
    order: Order,
    runs: Vec<Cursor<F>>,
    /// The last key in the current chunk of each run that has one, with the run's number.
    horizon: BinaryHeap<Reverse<(Vec<u8>, usize)>>,
    /// The last key that has been handed out.
    passed: Option<Vec<u8>>,
    chunk_size: usize,
    size: InputSize,
}

struct Cursor<F> {
    files: Files<Blocks<F>>,
    chunk: Option<Chunk<F>>,
    /// How much of the chunk has been handed out.
    taken: usize,
}

impl<F: InputFormat> Merge<F> {
    /// Opens the runs, each in a new `format`, unless they do not fit the budget.
    pub(super) fn new(survey: &Survey, order: Order, format: impl Fn() -> F, config: &Config) -> Result<Option<Self>> {
        let (count, memory) = (survey.runs.len().max(1), chunk_memory(config));
        let chunk_size =
            config.split_size.unwrap_or(usize::MAX).min((memory.min(TASK) / count).clamp(SMALLEST_CHUNK, MIB));
        let chunk_size = chunk_size.max(survey.longest_line + 2);
        let (mut runs, mut decoders, alone) = (Vec::new(), 0, config.clone().threads(1).split_size(chunk_size));
        for run in &survey.runs {
            let mut files = Files::of_range(&run.path, run.range.clone(), Blocks(format()))?;
            files.open(&alone)?;
            // Compressed data can be read only from its start.
            if let Some(memory) = files.decoder_memory() {
                decoders += memory;
                if !run.is_whole_file || decoders > config.budget() / 3 {
                    return Ok(None);
                }
            }
            runs.push(Cursor { files, chunk: None, taken: 0 });
        }
        let size = InputSize {
            bytes: Some(survey.report.input_bytes),
            splits: None,
            memory: decoders + 2 * count * chunk_size,
        };
        Ok(Some(Self { order, runs, horizon: BinaryHeap::new(), passed: None, chunk_size, size }))
    }

    /// What a task holds beside its split's size.
    pub(super) fn task_memory(&self) -> usize {
        self.runs.len() * self.chunk_size
    }

    /// Reads the next chunk of a run.
    fn advance(&mut self, run: usize) -> Result<()> {
        let cursor = &mut self.runs[run];
        (cursor.chunk, cursor.taken) = (cursor.files.next_split(self.chunk_size)?.map(Arc::new), 0);
        if let Some(chunk) = &cursor.chunk {
            let lines = chunk.load()?;
            let last = line_around(lines, lines.len() - 1, self.order.end);
            self.horizon.push(Reverse((self.order.key.owned(&lines[last])?, run)));
        }
        Ok(())
    }
}

/// The line that has the byte `at`, which may be its end.
fn line_around(lines: &[u8], at: usize, end: u8) -> Range<usize> {
    let start = memchr::memrchr(end, &lines[..at]).map_or(0, |before| before + 1);
    start..memchr::memchr(end, &lines[at..]).map_or(lines.len(), |after| at + after)
}

impl<F: InputFormat> Input for Merge<F> {
    type Record = [u8];
    type Split = KeyRange<F>;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        (0..self.runs.len()).try_for_each(|run| self.advance(run)).map(|()| self.size)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<KeyRange<F>>> {
        let (mut slices, mut bound, mut held) = (Vec::new(), None, 0);
        while held < size.min(TASK)
            && let Some(Reverse((key, run))) = self.horizon.pop()
            && let Some(chunk) = self.runs[run].chunk.take()
        {
            held += chunk.size() as usize;
            slices.push(Slice { run, range: self.runs[run].taken..chunk.size() as usize, chunk });
            bound = Some((key, run));
            self.advance(run)?;
        }
        let Some((bound, last_run)) = bound else { return Ok(None) };
        // Of equal keys, those of earlier runs come first.
        for (run, cursor) in self.runs.iter_mut().enumerate() {
            let Some(chunk) = &cursor.chunk else { continue };
            let lines = chunk.load()?;
            let (mut low, mut high) = (cursor.taken, lines.len());
            while low < high {
                // Where runs do not overlap, the first line settles it.
                let line =
                    line_around(lines, if low == cursor.taken { low } else { low.midpoint(high) }, self.order.end);
                match (&self.order.key.owned(&lines[line.clone()])?, run) <= (&bound, last_run) {
                    true => low = lines.len().min(line.end + 1),
                    false => high = line.start,
                }
            }
            slices.push(Slice { run, range: std::mem::replace(&mut cursor.taken, low)..low, chunk: chunk.clone() });
        }
        slices.retain(|slice| !slice.range.is_empty());
        slices.sort_by_key(|slice| slice.run);
        Ok(Some(KeyRange { slices, order: self.order.clone(), after: self.passed.replace(bound) }))
    }
}

struct Slice<F> {
    run: usize,
    chunk: Chunk<F>,
    range: Range<usize>,
}

/// The lines of all runs between two keys.
pub(super) struct KeyRange<F> {
    /// By run, and in order within each.
    slices: Vec<Slice<F>>,
    order: Order,
    /// The last key of the range before.
    after: Option<Vec<u8>>,
}

/// The next line of a run.
struct Head<'s> {
    run: usize,
    line: &'s [u8],
    /// The line's key, unless that is the line itself.
    encoded: Option<Vec<u8>>,
    /// The lines after it in its slice, and the later slices.
    rest: &'s [u8],
    later: &'s [&'s [u8]],
}

impl Head<'_> {
    #[inline]
    fn key(&self) -> &[u8] {
        self.encoded.as_deref().unwrap_or(self.line)
    }

    /// Goes to the next line, and tells whether there is one.
    #[inline]
    fn advance(&mut self, order: &mut Order) -> Result<bool> {
        if self.rest.is_empty() {
            let Some(next) = self.later.split_off_first() else { return Ok(false) };
            self.rest = next;
        }
        let len = memchr::memchr(order.end, self.rest).unwrap_or(self.rest.len());
        (self.line, self.rest) = (&self.rest[..len], self.rest.get(len + 1..).unwrap_or_default());
        self.encoded.as_mut().map_or(Ok(()), |encoded| order.key.prepare(self.line, encoded)).map(|()| true)
    }
}

/// The least line is the greatest, to be on top of a heap.
impl Ord for Head<'_> {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        (other.key(), other.run).cmp(&(self.key(), self.run))
    }
}

impl PartialOrd for Head<'_> {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Head<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Head<'_> {}

impl<F: InputFormat> KeyRange<F> {
    fn merge(&self, mut each: impl FnMut(&[u8]) -> TaskResult) -> TaskResult {
        let load = |slice| -> Result<&[u8]> {
            let Slice { chunk, range, .. }: &Slice<F> = slice;
            Ok(&chunk.load()?[range.clone()])
        };
        let (slices, mut order) = (self.slices.iter().map(load).collect::<Result<Vec<_>>>()?, self.order.clone());
        let (mut heads, mut left) = (BinaryHeap::new(), &slices[..]);
        for same in self.slices.chunk_by(|one, other| one.run == other.run) {
            let (later, encoded) =
                (left.split_off(..same.len()).unwrap_or_default(), (!order.key.is_line()).then(Vec::new));
            if same.len() == slices.len() && !order.unique {
                return later.iter().try_for_each(|lines| copy(lines, order.end, &mut each));
            }
            let mut head = Box::new(Head { run: same[0].run, line: &[], encoded, rest: &[], later });
            heads.extend(head.advance(&mut order)?.then_some(head));
        }
        let mut last = self.after.clone();
        while let Some(mut head) = heads.peek_mut() {
            if !order.unique {
                each(head.line)?;
            } else if last.as_deref() != Some(head.key()) {
                head.key().clone_into(last.get_or_insert_default());
                each(head.line)?;
            }
            if !head.advance(&mut order)? {
                PeekMut::pop(head);
            }
        }
        Ok(())
    }
}

fn copy(mut lines: &[u8], end: u8, each: &mut impl FnMut(&[u8]) -> TaskResult) -> TaskResult {
    while !lines.is_empty() {
        let len = line_around(lines, BLOCK.min(lines.len() - 1), end).end;
        each(&lines[..len])?;
        lines = lines.get(len + 1..).unwrap_or_default();
    }
    Ok(())
}

impl<F: InputFormat> Split for KeyRange<F> {
    type Record = [u8];

    fn size(&self) -> u64 {
        self.slices.iter().map(|slice| slice.range.len() as u64).sum()
    }

    fn read(&self, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        let merged = self.merge(|lines| each(0, lines));
        self.slices.iter().try_for_each(|slice| slice.chunk.confirm())?;
        merged
    }
}
