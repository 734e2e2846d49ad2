//! Keeps the packed rows of a result in a temporary file, and notes what their cells show, for a second job to write.
//!
//! Tasks add blocks to the file as they fill them. A list puts those in order.

use std::io;
use std::sync::{Arc, Mutex};

use super::packer::Packer;
use crate::memory::MIB;
use crate::ops::deliver::Pair;
use crate::ops::reread::Reread;
use crate::ops::scratch::Scratch;
use crate::sync::Locked;
use crate::text::{Span, json, slice};
use crate::typed::packed::{self, Cell};
use crate::typed::{Evidence, Rank};
use crate::value::text::excerpt;
use crate::{Config, Emitter, Error, Format, Input, InputSize, Job, Output, OutputFormat, PartWriter, Report, Result};
use crate::{Split, TaskResult};

const BLOCK: usize = MIB / 2;
const BATCH_ROWS: usize = 256;

pub(super) struct Stage {
    bytes: Scratch,
    blocks: Mutex<Vec<Block>>,
    evidence: Mutex<Vec<Evidence>>,
}

/// Some rows, each [framed](packed::framed), and each after the name of its file if it has one.
#[derive(Clone, Copy)]
struct Block {
    /// The turn of its task. A task's later blocks lie further on.
    turn: u64,
    start: u64,
    len: u32,
    rows: u32,
}

impl Stage {
    /// Runs `job` into a new stage.
    pub(super) fn fill<V: Pair + ?Sized>(
        job: Job<'_, [u8], V>,
        result: &Reread,
        config: &Config,
    ) -> Result<(Arc<Self>, Report)> {
        let stage =
            Arc::new(Self { bytes: Scratch::new(config), blocks: Mutex::default(), evidence: Mutex::default() });
        let (block, rows, unseen, evidence, rank) = Default::default();
        let filling = Filling { stage: stage.clone(), block, rows, unseen, evidence, rank };
        let mut report =
            job.write(config, Output::writer(io::sink(), Filler { packer: Packer::new(result), filling }))?;
        report.spilled_bytes += stage.bytes.spilled();
        Ok((stage, report))
    }

    /// What the cells of each column have shown.
    pub(super) fn evidence(&self) -> Vec<Evidence> {
        std::mem::take(&mut self.evidence.locked())
    }

    /// A job that gives `emit` the rows in order, each after the name of its file. With `parts` it has so many tasks, with
    /// about the same number of rows.
    pub(super) fn job<'a, V: Pair + ?Sized>(
        self: Arc<Self>,
        parts: Option<usize>,
        mut emit: impl FnMut(&[u8], &[u8], &mut Emitter<'_, [u8], V>) -> TaskResult + Clone + Send + Sync + 'a,
    ) -> Job<'a, [u8], V> {
        let mut blocks = std::mem::take(&mut *self.blocks.locked());
        blocks.sort_unstable_by_key(|block| (block.turn, block.start));
        let rows = blocks.iter().map(|block| u64::from(block.rows)).sum();
        let input = Staged { stage: self, blocks, rows, parts, is_named: V::IS_NAMED, next: (0, 0), cut: 0 };
        Job::map(input, move |_: u64, record: &[u8], out: &mut Emitter<'_, [u8], V>| {
            match packed::framed(record).next() {
                Some(name) if V::IS_NAMED => emit(name, &record[4 + name.len()..], out),
                _ => emit(&[], record, out),
            }
        })
    }
}

#[derive(Clone)]
struct Filler {
    packer: Packer,
    filling: Filling,
}

#[derive(Clone)]
struct Filling {
    stage: Arc<Stage>,
    block: Vec<u8>,
    rows: u32,
    /// Where the rows lie in the block that the evidence does not cover yet.
    unseen: Vec<Span>,
    evidence: Vec<Evidence>,
    rank: Rank,
}

impl Filling {
    #[inline]
    fn add(&mut self, name: Option<&[u8]>, row: &[u8], is_json: bool) -> TaskResult {
        if is_json && let Cell::Text(record) = Cell::take(&mut { row }) {
            if !record.starts_with(b"{") || json::check(record).is_err() {
                let why = format!("the record '{}' is no JSON object, so it has no columns", excerpt(record));
                return Err(Error::data(why).at(Default::default()).into());
            }
            self.evidence.resize_with(1, Evidence::default);
            self.evidence[0].add_json(record, 0, &mut self.rank);
        }
        self.block.extend_from_slice(&((name.map_or(0, |name| 4 + name.len()) + row.len()) as u32).to_le_bytes());
        if let Some(name) = name {
            self.block.extend(packed::frame(name).iter().chain(name));
        }
        self.block.extend_from_slice(row);
        self.rows += 1;
        if !is_json {
            self.unseen.push([self.block.len() - row.len(), self.block.len()].map(|at| at as u32));
        }
        if self.unseen.len() == BATCH_ROWS {
            self.look();
        }
        if self.block.len() < BLOCK { Ok(()) } else { self.write_block() }
    }

    /// Notes what the cells of the unseen rows show, a column at a time.
    fn look(&mut self) {
        for column in 0.. {
            self.unseen.retain(|[start, end]| start < end);
            if self.unseen.is_empty() {
                return;
            }
            let mut cells = packed::take_column(&self.block, &mut self.unseen);
            cells.spans.retain_mut(|span| match Cell::take(&mut slice(&self.block, *span)) {
                Cell::Text(text) => {
                    span[0] = span[1] - text.len() as u32;
                    true
                }
                _ => false,
            });
            crate::memory::grow(&mut self.evidence, column + 1, Evidence::default());
            self.evidence[column].add_texts(&cells);
        }
    }

    fn write_block(&mut self) -> TaskResult {
        self.look();
        let start = self.stage.bytes.append(&self.block)?;
        let block =
            Block { turn: self.rank.0, start, len: self.block.len() as u32, rows: std::mem::take(&mut self.rows) };
        self.stage.blocks.locked().extend((block.rows > 0).then_some(block));
        self.block.clear();
        Ok(())
    }
}

impl<V: Pair + ?Sized> OutputFormat<[u8], V> for Filler {
    fn memory(&self) -> usize {
        2 * BLOCK
    }

    #[inline]
    fn write(&mut self, key: &[u8], value: &V, out: &mut PartWriter<'_>) -> TaskResult {
        let ((name, row), is_json) = (V::split(key, value), self.packer.format() == Format::JsonLines);
        self.filling.rank.0 = out.turn();
        self.packer.push(name, row, |name, row| self.filling.add(V::IS_NAMED.then_some(name), row, is_json))
    }

    fn flush(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        self.packer.flush(|name, row| self.filling.add(V::IS_NAMED.then_some(name), row, false))?;
        self.filling.write_block()?;
        let (own, mut all) = (std::mem::take(&mut self.filling.evidence), self.filling.stage.evidence.locked());
        let width = all.len().max(own.len());
        all.resize(width, Evidence::default());
        all.iter_mut().zip(own).for_each(|(all, own)| all.merge(own, 0));
        Ok(())
    }
}

/// A stage as an input.
struct Staged {
    stage: Arc<Stage>,
    blocks: Vec<Block>,
    rows: u64,
    parts: Option<usize>,
    is_named: bool,
    /// The block and the row in it that the next split starts with, and the number of splits before that.
    next: (usize, u32),
    cut: u64,
}

/// Each block with the rows of it that count.
struct StagedSplit(Arc<Stage>, Vec<(Block, std::ops::Range<u32>)>);

impl Input for Staged {
    type Record = [u8];
    type Split = StagedSplit;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        let splits = self.parts.map(|parts| parts as u64);
        Ok(InputSize { bytes: Some(self.stage.bytes.len()), splits, memory: size_of_val(&self.blocks[..]) })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<StagedSplit>> {
        // Rows that go straight to one file wait for their turn, so small splits keep them in the cache.
        let most = if self.is_named { size } else { size.min(4 * BLOCK) };
        let before =
            |part: u64, parts: usize| (u128::from(self.rows) * u128::from(part)).div_ceil(parts as u128) as u64;
        let mut rows = match self.parts {
            Some(parts) if self.cut < parts as u64 => before(self.cut + 1, parts) - before(self.cut, parts),
            None if self.next.0 < self.blocks.len() => {
                self.blocks[self.next.0..].iter().take(most.div_ceil(BLOCK)).map(|block| u64::from(block.rows)).sum()
            }
            _ => return Ok(None),
        };
        let mut blocks = Vec::new();
        while rows > 0 {
            let (block, first) = (self.blocks[self.next.0], self.next.1);
            let end = first + u64::from(block.rows - first).min(rows) as u32;
            blocks.push((block, first..end));
            rows -= u64::from(end - first);
            self.next = if end == block.rows { (self.next.0 + 1, 0) } else { (self.next.0, end) };
        }
        self.cut += 1;
        Ok(Some(StagedSplit(self.stage.clone(), blocks)))
    }
}

impl Split for StagedSplit {
    type Record = [u8];

    fn size(&self) -> u64 {
        self.1.iter().map(|(block, rows)| u64::from(block.len) * rows.len() as u64 / u64::from(block.rows)).sum()
    }

    fn read(&self, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        let mut bytes = Vec::new();
        for (block, rows) in &self.1 {
            bytes.resize(block.len as usize, 0);
            self.0.bytes.read_at(&mut bytes, block.start)?;
            packed::framed(&bytes).skip(rows.start as usize).take(rows.len()).try_for_each(|record| each(0, record))?;
        }
        Ok(())
    }
}
