//! Writes a typed result as [blocks](crate::value::typed::block), which the encoder of its file or the reader of its stream takes.

use super::destination::Pair;
use crate::frame::{ColumnId, Frame};
use crate::plan::pipeline::{BATCH_ROWS, Pipeline};
use crate::plan::run::Run;
use crate::value::text::Span;
use crate::value::typed::block::write_block;
use crate::value::typed::{Field, Series};
use crate::{Emitter, Error, Job, OutputFormat, PartWriter, TaskResult};

/// Packed rows make a block once they have this many bytes.
const BLOCK_BYTES: usize = 128 << 10;

/// The job that emits a block for each frame of `pipeline`, with `columns` as the types of `fields`.
pub(super) fn job<'p>(pipeline: Pipeline<'p>, columns: &'p [ColumnId], fields: &'p [Field]) -> Job<'p, [u8], ()> {
    let mut block = Vec::new();
    pipeline.last_job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>| {
        frame.write_block(columns, fields, &mut block)?;
        out.emit(&block[..], ())?;
        block.clear();
        block.shrink_to(8 * BLOCK_BYTES);
        Ok(())
    })
}

/// Writes the pairs of that job.
#[derive(Clone)]
pub(super) struct Blocks<'r>(pub(super) &'r Run);

impl OutputFormat<[u8], ()> for Blocks<'_> {
    fn write(&mut self, block: &[u8], (): &(), out: &mut PartWriter<'_>) -> TaskResult {
        out.count_as(block.first_chunk().map_or(1, |rows| u32::from_le_bytes(*rows).into()));
        Ok(out.put(block)?)
    }

    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok(self.0.check()?)
    }
}

/// Writes pairs that are each a packed row, as they are when they have been sorted into files.
#[derive(Clone)]
pub(super) struct PackedRows<'r> {
    run: &'r Run,
    fields: &'r [Field],
    bytes: Vec<u8>,
    rows: Vec<Span>,
}

impl<'r> PackedRows<'r> {
    pub(super) fn new(run: &'r Run, fields: &'r [Field]) -> Self {
        Self { run, fields, bytes: Vec::new(), rows: Vec::new() }
    }
}

impl OutputFormat<[u8], [u8]> for PackedRows<'_> {
    fn write(&mut self, key: &[u8], value: &[u8], out: &mut PartWriter<'_>) -> TaskResult {
        let start = self.bytes.len() as u32;
        self.bytes.extend_from_slice(Pair::row(key, value));
        self.rows.push([start, self.bytes.len() as u32]);
        if self.rows.len() < BATCH_ROWS && self.bytes.len() < BLOCK_BYTES { Ok(()) } else { self.flush(out) }
    }

    fn flush(&mut self, out: &mut PartWriter<'_>) -> TaskResult {
        let (bytes, mut rows, mut block) =
            (std::mem::take(&mut self.bytes), std::mem::take(&mut self.rows), Vec::new());
        let count @ 1.. = rows.len() else { return Ok(()) };
        let columns = self.fields.iter().map(|field| {
            let series =
                Series::take(&field.kind, &bytes, &mut rows).map_err(|why| field.blame(why).at(Default::default()))?;
            Ok::<_, Error>((series.into(), &field.kind))
        });
        write_block(columns, count, &mut block)?;
        Ok(out.put(&block)?)
    }

    fn end(&mut self, _: &mut PartWriter<'_>) -> TaskResult {
        Ok(self.run.check()?)
    }
}
