//! The rows of a step that wait for a later job of their plan. That job can read them as often as it likes, and beside
//! another input. A row's position is its number.
//!
//! Tasks add blocks to a few temporary files as they fill them. A list puts those in order.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::pipeline::{Head, Pipeline};
use super::run::Run;
use super::slices::{Sliced, Slices};
use crate::base::memory::KIB;
use crate::frame::{Columns, Layout};
use crate::io::scratch::Scratch;
use crate::value::typed::packed;
use crate::{Config, Error, Job, Output, OutputFormat, PartWriter, Report, Result, Split, TaskResult};

/// A block takes no more rows once it has either of these.
const BLOCK: usize = 256 * KIB;
const BLOCK_ROWS: usize = 4096;
/// The kernel lets one thread at a time write to a file, so tasks take turns at this many.
const FILES: usize = 4;

/// Some rows, each [framed](packed::framed).
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Block {
    /// The turn of its task. A task's later blocks lie further on.
    turn: u64,
    start: u64,
    note_start: u64,
    /// The bytes of its rows, and of its note.
    len: u32,
    note_len: u32,
    /// Its number of rows; and once the blocks are in order, that of all up to its end.
    rows: u64,
}

/// The bytes of the blocks, and of their notes.
#[derive(Clone)]
struct Files([Scratch; FILES], Scratch);

impl Files {
    fn new(config: &Config) -> Self {
        Self(std::array::from_fn(|_| Scratch::new(config)), Scratch::new(config))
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
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

impl Observer for () {
    fn see(&mut self, _: &[u8], _: u64) -> Result<Vec<u8>> {
        Ok(Vec::new())
    }
}

#[derive(Clone)]
struct BlockWriter<'f, O> {
    bytes: &'f Files,
    /// Each [`Block`], in no order.
    list: &'f Scratch,
    pending: Vec<u8>,
    pending_rows: usize,
    observer: O,
}

impl<O: Observer> BlockWriter<'_, O> {
    fn store(&mut self, block: &[u8], rows: usize, turn: u64) -> Result<()> {
        if rows > 0 {
            // On a cluster, each process counts its own turns.
            let (turn, rows) = (self.list.base() + turn, rows as u64);
            let note = self.observer.see(block, turn)?;
            let (start, note_start) = (self.bytes.of(turn).append(&[block])?, self.bytes.1.append(&[&note])?);
            let (len, note_len) = (block.len() as u32, note.len() as u32);
            self.list.append(&[bytemuck::bytes_of(&Block { turn, start, note_start, len, note_len, rows })])?;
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

impl<O: Observer> OutputFormat<[u8], ()> for BlockWriter<'_, O> {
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
        Ok(self.observer.finish()?)
    }
}

/// The rows, or a range of them.
#[derive(Clone)]
pub(crate) struct Stored {
    bytes: Files,
    blocks: Arc<[Block]>,
    rows: Range<u64>,
    layout: Arc<Layout>,
    is_unordered: bool,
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
            let len = (bytes.of(0).len() - start) as u32;
            blocks.push(Block { start, len, rows: count, ..bytemuck::Zeroable::zeroed() });
        }
        let (rows, layout) = (0..rows.len() as u64, Arc::new(layout));
        Ok(Self { bytes, blocks: blocks.into(), rows, layout, is_unordered: false })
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
        let (bytes, list) = (Files::new(config), Scratch::new(config));
        let writer = BlockWriter { bytes: &bytes, list: &list, pending: Vec::new(), pending_rows: 0, observer };
        let job = job.filling(&bytes.0).filling(std::slice::from_ref(&bytes.1));
        let mut report = job.write(config, Output::kept(&list, writer))?;
        report.spilled_bytes += bytes.0.iter().map(Scratch::spilled).sum::<u64>();
        let (mut blocks, mut rows) = (bytemuck::zeroed_vec::<Block>(list.len() as usize / size_of::<Block>()), 0);
        list.read_at(bytemuck::cast_slice_mut(&mut blocks), 0)?;
        blocks.sort_unstable_by_key(|block| (block.turn, block.start));
        for block in &mut blocks {
            rows += block.rows;
            block.rows = rows;
        }
        Ok((Self { bytes, blocks: blocks.into(), rows: 0..rows, layout, is_unordered: false }, report))
    }

    /// Its rows, as those of another `layout`, and in so many `parts`.
    pub(super) fn read_as<'p>(&self, layout: Arc<Layout>, parts: Option<usize>, columns: &'p Columns) -> Pipeline<'p> {
        let head = Head::Stored(Slices::new(self.clone(), parts));
        Pipeline::new(columns, head, layout, 0, None).unordered_if(self.is_unordered)
    }

    pub(crate) fn pipeline<'p>(&self, columns: &'p Columns) -> Pipeline<'p> {
        self.read_as(self.layout.clone(), None, columns)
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
        let Block { note_start, note_len, .. } = self.blocks[block];
        let mut note = vec![0; note_len as usize];
        self.bytes.1.read_at(&mut note, note_start).map(|()| note)
    }

    /// The blocks that have its rows, each with the number of its first row.
    fn own_blocks(&self) -> impl Iterator<Item = (u64, &Block)> {
        (self.block_of(self.rows.start)..self.blocks.len())
            .map(move |index| (self.rows_of(index).start, &self.blocks[index]))
            .take_while(|(start, _)| *start < self.rows.end)
    }
}

impl Sliced for Stored {
    fn range(&self) -> Range<u64> {
        self.rows.clone()
    }

    fn slice(&self, rows: Range<u64>) -> Self {
        Self { rows, ..self.clone() }
    }

    fn end_of_slice(&self, size: u64) -> u64 {
        let mut bytes = 0;
        let is_last = |(_, block): &(u64, &Block)| {
            bytes += u64::from(block.len);
            bytes >= size
        };
        self.own_blocks().find(is_last).map_or(self.rows.end, |(_, last)| last.rows.min(self.rows.end))
    }

    fn memory(&self) -> usize {
        size_of_val(&self.blocks[..])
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
    /// Runs a job that emits blocks of [framed](packed::framed) rows, and gives `take` those rows in order. On a cluster, each process runs it.
    pub(crate) fn collect(
        &self,
        job: Job<'_, [u8], ()>,
        take: impl FnMut(&[u8]) -> Result<()> + Send,
    ) -> Result<Report> {
        let mut collector = Collector { pending: Vec::new(), take };
        let put = |block: &[u8], (): &(), out: &mut PartWriter<'_>| -> TaskResult { Ok(out.put(block)?) };
        let report = job.write(&self.config_ahead()?.undelegated(), Output::writer(&mut collector, put))?;
        collector.pass_on().map(|()| report)
    }
}
