//! The rows of a step that wait for a later job of their plan. That job can read them as often as it likes, and beside
//! another input. A row's position is its number.

use std::io::{self, Write};
use std::ops::Range;
use std::sync::Arc;

use super::handover::Receiver;
use super::pipeline::{BATCH_BYTES, BATCH_ROWS};
use super::run::Run;
use crate::memory::KIB;
use crate::ops::scratch::Scratch;
use crate::typed::packed;
use crate::{Batch, Config, Error, Job, Output, PartWriter, Result, TaskResult};

const BLOCK: usize = 128 * KIB;

/// Gives `take` blocks of whole [framed](packed::framed) rows, with the number of rows in each.
struct Blocks<F> {
    pending: Vec<u8>,
    take: F,
}

impl<F: FnMut(&[u8], usize) -> Result<()>> Blocks<F> {
    fn pass_on(&mut self) -> Result<()> {
        let (rows, len) =
            packed::framed(&self.pending).fold((0, 0), |(rows, len), row| (rows + 1, len + 4 + row.len()));
        if rows > 0 {
            (self.take)(&self.pending[..len], rows)?;
            self.pending.drain(..len);
        }
        Ok(())
    }
}

impl<F: FnMut(&[u8], usize) -> Result<()>> Write for Blocks<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = bytes.len().min(BLOCK);
        self.pending.extend_from_slice(&bytes[..len]);
        if self.pending.len() >= BLOCK {
            self.pass_on().map_err(io::Error::other)?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Run {
    /// Runs a job that comes before the last of its plan, and gives `take` its rows in order, a block at a time.
    pub(crate) fn collect(
        &self,
        (job, config): (Job<'_, [u8], ()>, Config),
        take: impl FnMut(&[u8], usize) -> Result<()> + Send,
    ) -> Result<crate::Report> {
        if !config.runs_at_once() {
            return Err(Error::usage("this chain takes several jobs, so it cannot have --checkpoint"));
        }
        let mut blocks = Blocks { pending: Vec::new(), take };
        let frame = |row: &[u8], (): &(), out: &mut PartWriter<'_>| -> TaskResult {
            out.put(&packed::frame(row))?;
            Ok(out.put(row)?)
        };
        let report = job.write(&Config { is_streamed: false, ..config }, Output::writer(&mut blocks, frame))?;
        blocks.pass_on().map(|()| report)
    }

    /// Adds the `report` of such a job to that of the plan.
    pub(crate) fn add_earlier(&self, report: crate::Report) {
        self.finally(move |total| crate::ops::ledger::add_earlier(total, report));
    }
}

/// Some of the rows, which are an input and also a split of it.
#[derive(Clone)]
pub(crate) struct Stored {
    bytes: Scratch,
    /// Where each block starts and the number of its first row, and then the same for the end.
    bounds: Arc<[[u64; 2]]>,
    blocks: Range<usize>,
    receiver: Arc<Receiver>,
}

impl Stored {
    /// Runs `job`, whose rows `receiver` reads.
    pub(crate) fn fill(job: Job<'_, [u8], ()>, receiver: &Arc<Receiver>, run: &Run) -> Result<Self> {
        let (bytes, mut bounds) = (Scratch::new(&run.config()), vec![[0; 2]]);
        let mut report = run.collect((job, receiver.step.config(&run.config())), |block, rows| {
            let end = bytes.append(block)? + block.len() as u64;
            bounds.push([end, bounds[bounds.len() - 1][1] + rows as u64]);
            Ok(())
        })?;
        report.spilled_bytes += bytes.spilled();
        run.add_earlier(report);
        Ok(Self { bytes, blocks: 0..bounds.len() - 1, bounds: bounds.into(), receiver: receiver.clone() })
    }

    pub(crate) fn size(&self) -> u64 {
        self.bounds[self.blocks.end][0] - self.bounds[self.blocks.start][0]
    }

    /// Takes off its first blocks, of about `size` bytes.
    pub(crate) fn next_split(&mut self, size: usize) -> Option<Self> {
        let start = self.blocks.start;
        self.blocks.start = self.blocks.end.min(start + size.div_ceil(BLOCK).max(1));
        (start < self.blocks.start).then(|| Self { blocks: start..self.blocks.start, ..self.clone() })
    }

    pub(crate) fn read(&self, each: &mut dyn FnMut(&Batch) -> TaskResult) -> TaskResult {
        let mut bytes = Vec::new();
        for block in self.blocks.clone() {
            let ([start, mut position], [end, _]) = (self.bounds[block], self.bounds[block + 1]);
            bytes.resize((end - start) as usize, 0);
            self.bytes.read_at(&mut bytes, start)?;
            let mut frames = packed::frames(&bytes).peekable();
            while let Some(&[first, _]) = frames.peek() {
                let next = || frames.next_if(|[start, _]| ((start - first) as usize) < BATCH_BYTES);
                let rows: Vec<_> = std::iter::from_fn(next).take(BATCH_ROWS).collect();
                let count = rows.len() as u64;
                self.receiver.unpack((&bytes, rows), position, each)?;
                position += count;
            }
        }
        Ok(())
    }
}
