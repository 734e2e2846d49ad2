//! The rows of a step that wait for a later job of their plan. That job can read them as often as it likes, and beside
//! another input. A row's position is its number.
//!
//! Tasks add blocks to a few temporary files as they fill them. A list puts those in order.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::pipeline::{Head, Pipeline};
use super::run::Run;
use super::scratch::Scratch;
use crate::base::memory::KIB;
use crate::base::sync::Locked;
use crate::frame::{Columns, Layout};
use crate::value::typed::packed;
use crate::{
    Config, Error, Input, InputSize, Job, Output, OutputFormat, PartWriter, Report, Result, Split, TaskResult,
};

/// A block takes no more rows once it has either of these.
const BLOCK: usize = 256 * KIB;
const BLOCK_ROWS: usize = 4096;
/// The kernel lets one thread at a time write to a file, so tasks take turns at this many.
const FILES: usize = 4;

/// Some rows, each [framed](packed::framed).
#[derive(Clone, Copy)]
struct Block {
    /// The turn of its task. A task's later blocks lie further on.
    turn: u64,
    start: u64,
    /// The bytes of its rows, and of the note that follows them.
    len: u32,
    note_len: u32,
    /// Its number of rows; and once the blocks are in order, that of all up to its end.
    rows: u64,
}

/// The bytes of the blocks.
#[derive(Clone)]
struct Files([Scratch; FILES]);

impl Files {
    fn new(config: &Config) -> Self {
        Self(std::array::from_fn(|_| Scratch::new(config)))
    }

    fn of(&self, turn: u64) -> &Scratch {
        &self.0[turn as usize % FILES]
    }
}

/// Is shown the blocks of each task, as they are stored.
pub(crate) trait Observer: Clone + Send + Sync {
    /// What it gives is kept as the [note](Stored::note) of the block.
    fn see(&mut self, block: &[u8], turn: u64) -> Result<Vec<u8>>;

    /// The task is over.
    fn finish(&mut self) {}
}

impl Observer for () {
    fn see(&mut self, _: &[u8], _: u64) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

#[derive(Clone)]
struct Filler<'f, O> {
    bytes: &'f Files,
    blocks: &'f Mutex<Vec<Block>>,
    pending: Vec<u8>,
    pending_rows: usize,
    observer: O,
}

impl<O: Observer> Filler<'_, O> {
    fn store(&mut self, block: &[u8], rows: usize, turn: u64) -> Result<()> {
        if rows > 0 {
            let note = self.observer.see(block, turn)?;
            let (start, len, note_len) =
                (self.bytes.of(turn).append(&[block, &note])?, block.len() as u32, note.len() as u32);
            self.blocks.locked().push(Block { turn, start, len, note_len, rows: rows as u64 });
        }
        Ok(())
    }

    fn store_pending(&mut self, turn: u64) -> Result<()> {
        let (mut pending, rows) = (std::mem::take(&mut self.pending), std::mem::take(&mut self.pending_rows));
        self.store(&pending, rows, turn)?;
        pending.clear();
        self.pending = pending;
        Ok(())
    }
}

impl<O: Observer> OutputFormat<[u8], ()> for Filler<'_, O> {
    fn memory(&self) -> usize {
        2 * BLOCK
    }

    fn write(&mut self, block: &[u8], (): &(), out: &mut PartWriter<'_>) -> TaskResult {
        let rows = packed::framed(block).count();
        if self.pending.len() + block.len() > BLOCK || self.pending_rows + rows > BLOCK_ROWS {
            self.store_pending(out.turn())?;
        }
        if block.len() > BLOCK {
            return Ok(self.store(block, rows, out.turn())?);
        }
        self.pending.extend_from_slice(block);
        self.pending_rows += rows;
        Ok(())
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        self.store_pending(out.turn())?;
        self.observer.finish();
        Ok(())
    }
}

/// Some of the rows, which are an input and also a split of it.
#[derive(Clone)]
pub(crate) struct Stored {
    bytes: Files,
    blocks: Arc<[Block]>,
    rows: Range<u64>,
    layout: Arc<Layout>,
    is_unordered: bool,
    /// If it is read in so many splits with about the same number of rows: how many are left.
    parts: Option<usize>,
}

impl Stored {
    /// Runs `pipeline`, and keeps its rows in `layout`.
    pub(crate) fn fill(pipeline: Pipeline<'_>, layout: Layout, run: &Run) -> Result<Self> {
        Self::fill_noting(pipeline, layout, (), run)
    }

    /// The same, with a note of `observer` for each block.
    pub(crate) fn fill_noting(
        pipeline: Pipeline<'_>,
        layout: Layout,
        observer: impl Observer,
        run: &Run,
    ) -> Result<Self> {
        Self::between_jobs(run, || Self::fill_observed(pipeline, layout, observer, run))
    }

    /// The same for a `job` that emits blocks of [framed](packed::framed) rows.
    pub(super) fn of_blocks(job: Job<'_, [u8], ()>, layout: Arc<Layout>, run: &Run) -> Result<Self> {
        Self::between_jobs(run, || Self::write(job, layout, (), &run.config_ahead()?))
    }

    /// A few `rows` that have been packed in `layout` already.
    pub(crate) fn of_rows(rows: &[Vec<u8>], layout: Layout, config: &Config) -> Result<Self> {
        let (bytes, mut blocks) = (Files::new(config), Vec::new());
        for (row, count) in rows.iter().zip(1..) {
            let start = bytes.of(0).append(&[&packed::frame(row), row])?;
            blocks.push(Block { turn: 0, start, len: (bytes.of(0).len() - start) as u32, note_len: 0, rows: count });
        }
        let (rows, layout) = (0..rows.len() as u64, Arc::new(layout));
        Ok(Self { bytes, blocks: blocks.into(), rows, layout, is_unordered: false, parts: None })
    }

    /// The rows that `fill` stores for a later job, whose input they are no part of.
    fn between_jobs(run: &Run, fill: impl FnOnce() -> Result<(Self, Report)>) -> Result<Self> {
        if run.config.checkpoint.is_some() {
            return Err(Error::usage("this takes several jobs, so it cannot have --checkpoint"));
        }
        let (stored, report) = fill()?;
        run.add_earlier(report);
        // The job that reads the rows will count them as input too.
        let (rows, bytes) = (stored.rows.end, stored.size());
        run.finally(move |total| {
            total.input_records = total.input_records.saturating_sub(rows);
            total.input_bytes = total.input_bytes.saturating_sub(bytes);
        });
        Ok(stored)
    }

    pub(super) fn fill_observed(
        pipeline: Pipeline<'_>,
        layout: Layout,
        observer: impl Observer,
        run: &Run,
    ) -> Result<(Self, Report)> {
        let (config, is_unordered, layout) =
            (pipeline.config(run.config_ahead()?), pipeline.is_unordered, Arc::new(layout));
        let (stored, report) = Self::write(pipeline.blocks(layout.clone()), layout, observer, &config)?;
        Ok((Self { is_unordered, ..stored }, report))
    }

    fn write(
        job: Job<'_, [u8], ()>,
        layout: Arc<Layout>,
        observer: impl Observer,
        config: &Config,
    ) -> Result<(Self, Report)> {
        let (bytes, blocks) = (Files::new(config), Mutex::default());
        let filler = Filler { bytes: &bytes, blocks: &blocks, pending: Vec::new(), pending_rows: 0, observer };
        let mut report = job.write(config, Output::writer(io::sink(), filler))?;
        report.spilled_bytes += bytes.0.iter().map(Scratch::spilled).sum::<u64>();
        let (mut blocks, mut rows) = (std::mem::take(&mut *blocks.locked()), 0);
        blocks.sort_unstable_by_key(|block: &Block| (block.turn, block.start));
        for block in &mut blocks {
            rows += block.rows;
            block.rows = rows;
        }
        Ok((Self { bytes, blocks: blocks.into(), rows: 0..rows, layout, is_unordered: false, parts: None }, report))
    }

    /// The same rows, as those of another `layout`, and in so many `parts`.
    pub(super) fn read_as(self, layout: Layout, parts: Option<usize>) -> Self {
        Self { layout: Arc::new(layout), parts, ..self }
    }

    pub(crate) fn pipeline<'p>(&self, columns: &'p Columns) -> Pipeline<'p> {
        Pipeline::new(columns, Head::Stored(self.clone()), self.layout.clone(), 0, None).unordered_if(self.is_unordered)
    }

    pub(crate) fn block_count(&self) -> usize {
        self.blocks.len()
    }

    /// The number of the block that has a `row`.
    pub(crate) fn block_of(&self, row: u64) -> usize {
        self.blocks.partition_point(|block| block.rows <= row)
    }

    /// The numbers of the rows of a block.
    pub(crate) fn rows_of(&self, block: usize) -> Range<u64> {
        block.checked_sub(1).map_or(0, |before| self.blocks[before].rows)..self.blocks[block].rows
    }

    /// Makes `bytes` the rows of a block, each [framed](packed::framed).
    pub(crate) fn read_block(&self, block: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let Block { turn, start, len, .. } = self.blocks[block];
        bytes.resize(len as usize, 0);
        self.bytes.of(turn).read_at(bytes, start)
    }

    /// What the observer has noted of a block.
    pub(crate) fn note(&self, block: usize) -> Result<Vec<u8>> {
        let Block { turn, start, len, note_len, .. } = self.blocks[block];
        let mut note = vec![0; note_len as usize];
        self.bytes.of(turn).read_at(&mut note, start + u64::from(len)).map(|()| note)
    }

    /// The blocks that have its rows, each with the number of its first row.
    fn own_blocks(&self) -> impl Iterator<Item = (u64, &Block)> {
        (self.block_of(self.rows.start)..self.blocks.len())
            .map(move |index| (self.rows_of(index).start, &self.blocks[index]))
            .take_while(|(start, _)| *start < self.rows.end)
    }
}

impl Input for Stored {
    type Record = [u8];
    type Split = Self;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        let splits = self.parts.map(|parts| parts as u64);
        Ok(InputSize { bytes: Some(self.size()), splits, memory: size_of_val(&self.blocks[..]) })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self>> {
        let Range { start, end } = self.rows;
        self.rows.start = match &mut self.parts {
            Some(left @ 1..) => start + (end - start).div_ceil(std::mem::replace(left, *left - 1) as u64),
            // Rows that go straight to one file wait for their turn, so small splits keep them in the cache.
            None if start < end => {
                let mut room = size.min(8 * BLOCK) as i64;
                let is_last = |(_, block): &(u64, &Block)| {
                    room -= i64::from(block.len);
                    room <= 0
                };
                self.own_blocks().find(is_last).map_or(end, |(_, last)| last.rows)
            }
            _ => return Ok(None),
        };
        Ok(Some(Self { rows: start..self.rows.start, ..self.clone() }))
    }
}

impl Split for Stored {
    type Record = [u8];

    fn size(&self) -> u64 {
        self.own_blocks().map(|(_, block)| u64::from(block.len)).sum()
    }

    fn read(&self, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        let mut bytes = Vec::new();
        for (first, block) in self.own_blocks() {
            bytes.resize(block.len as usize, 0);
            self.bytes.of(block.turn).read_at(&mut bytes, block.start)?;
            let place = |row: u64| match row.checked_sub(first + 1) {
                _ if row >= block.rows => block.len as usize,
                Some(before) => packed::frames(&bytes).nth(before as usize).map_or(0, |[_, end]| end as usize),
                None => 0,
            };
            each(first.max(self.rows.start), &bytes[place(self.rows.start)..place(self.rows.end)])?;
        }
        Ok(())
    }
}

/// Gives `take` blocks of whole [framed](packed::framed) rows.
struct Collector<F> {
    pending: Vec<u8>,
    take: F,
}

impl<F: FnMut(&[u8]) -> Result<()>> Collector<F> {
    fn pass_on(&mut self) -> Result<()> {
        let len = packed::frames(&self.pending).last().map_or(0, |[_, end]| end as usize);
        if len > 0 {
            (self.take)(&self.pending[..len])?;
            self.pending.drain(..len);
        }
        Ok(())
    }
}

impl<F: FnMut(&[u8]) -> Result<()>> Write for Collector<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(BLOCK / 2);
        self.pending.extend_from_slice(&bytes[..len]);
        if self.pending.len() >= BLOCK / 2 {
            self.pass_on().map_err(io::Error::other)?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Run {
    /// Runs a job that emits blocks of [framed](packed::framed) rows, and gives `take` those rows in order.
    pub(crate) fn collect(
        &self,
        job: Job<'_, [u8], ()>,
        take: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<Report> {
        let mut collector = Collector { pending: Vec::new(), take };
        let put = |block: &[u8], (): &(), out: &mut PartWriter<'_>| -> TaskResult { Ok(out.put(block)?) };
        let report = job.write(&self.config_ahead()?, Output::writer(&mut collector, put))?;
        collector.pass_on().map(|()| report)
    }
}
