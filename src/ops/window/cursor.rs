//! Works out the values of the calls for one block after another, and adds them to the frames of those blocks.

use std::ops::Range;
use std::sync::Arc;

use super::Task;
use super::block::Block;
use super::folds::{Fold, Outcome, Value, with_fold};
use super::index::Index;
use crate::base::memory::MIB;
use crate::frame::{Data, Extent, Frame, Layout, Numbers, WindowFunction};
use crate::plan::{BATCH_BYTES, Next};
use crate::value::distance::Point;
use crate::value::typed::{ColumnBatch, packed};
use crate::{Cells, Result, TaskResult};

/// The blocks that a thread keeps take about this much.
const KEPT_BYTES: usize = MIB;
/// It stands for no row.
const NOWHERE: u64 = u64::MAX;

/// What a thread keeps from one frame to the next.
#[derive(Default)]
pub(super) struct Cursor {
    kept: Kept,
    /// The rows of the last block, and the values that each call has there.
    rows: Range<u64>,
    values: Vec<Values>,
}

#[derive(Default)]
struct Kept {
    /// The one that has been used last comes last.
    blocks: Vec<Arc<Block>>,
    bytes: Vec<u8>,
}

enum Values {
    Numbers(Numbers),
    /// The row whose operand each value is.
    Rows(Vec<u64>),
}

impl Values {
    #[inline(always)]
    fn set(&mut self, row: usize, value: &Value) {
        match (self, value) {
            (Self::Numbers(numbers), &Value::Small(small)) => numbers.small[row] = small,
            (Self::Numbers(numbers), Value::Wide(number)) => numbers.set_decimal(row, number),
            (Self::Rows(rows), Value::Of(source)) => rows[row] = *source,
            _ => {}
        }
    }
}

impl Cursor {
    /// Calls `next` with the rows of `frame`, which are stored ones, and a column for each call.
    pub(super) fn add_columns(
        &mut self,
        (task, index): (&Task<'_>, &Index),
        frame: &Frame<'_>,
        next: Next<'_>,
    ) -> TaskResult {
        let (mut reader, first) = (Reader { task, index, kept: &mut self.kept }, frame.position(0));
        if !self.rows.contains(&first) {
            let block = reader.block_at(first)?;
            self.values = (0..task.calls.len()).map(|call| reader.values(&block, call)).collect::<Result<_>>()?;
            self.rows = block.rows.clone();
        }
        let with_cells = task.calls.iter().filter(|call| call.function.gives_cells());
        let (layout, mut done) = (Layout::new(with_cells.map(|call| call.column).collect()), 0);
        while done < frame.len() {
            let start = (first - self.rows.start) as usize + done;
            let (mut len, mut cells) = (frame.len() - done, Vec::new());
            for (call, values) in self.values.iter().enumerate() {
                if let Values::Rows(rows) = values {
                    cells.push(reader.cells(call, &rows[start..start + len])?);
                    len = cells[cells.len() - 1].len();
                }
            }
            let columns = cells.iter().zip(&layout.columns);
            let series =
                columns.map(|(own, &column)| task.columns[column].unpack(&own.bytes, &mut own.spans[..len].to_vec()));
            let longest = cells.iter().map(|own| own.iter().take(len).map(<[u8]>::len).max().unwrap_or(0)).sum();
            let batch = ColumnBatch::new(series.collect::<Result<_>>()?, len).at(0, longest);
            let rows: Vec<_> = (done as u32..(done + len) as u32).collect();
            let mut result = frame.joined(&rows, Some(Data::Columns(&batch, &layout)));
            for (call, values) in task.calls.iter().zip(&self.values) {
                if let Values::Numbers(numbers) = values {
                    result.add_numbers(call.column, numbers.gather(start..start + len));
                }
            }
            next(&result)?;
            done += len;
        }
        Ok(())
    }
}

/// Reads any of the stored rows.
struct Reader<'r> {
    task: &'r Task<'r>,
    index: &'r Index,
    kept: &'r mut Kept,
}

impl Reader<'_> {
    /// The block that has a `row`.
    fn block_at(&mut self, row: u64) -> Result<Arc<Block>> {
        let (Kept { blocks, bytes }, stored) = (&mut *self.kept, &self.index.rows);
        let block = match blocks.iter().rposition(|block| block.rows.contains(&row)) {
            Some(place) => blocks.remove(place),
            None => {
                while blocks.len() > 2 && blocks.iter().map(|block| block.memory).sum::<usize>() > KEPT_BYTES {
                    blocks.remove(0);
                }
                blocks.retain(|block| block.memory < 4 * KEPT_BYTES);
                let number = stored.block_of(row);
                stored.read_block(number, bytes)?;
                let block =
                    Block::new(self.task, bytes, packed::frames(bytes).collect(), stored.rows_of(number).start)?;
                if bytes.len() > KEPT_BYTES {
                    *bytes = Vec::new();
                }
                Arc::new(block)
            }
        };
        blocks.push(block.clone());
        Ok(block)
    }

    /// The packed cell that a call's operand has in each of `rows`; or in fewer, but at least one, if they take much room.
    fn cells(&mut self, call: usize, rows: &[u64]) -> Result<Cells<'static>> {
        let (mut cells, mut source) = (Cells::with_room(16 * rows.len(), rows.len()), None::<Arc<Block>>);
        let (bytes, spans) = (cells.bytes.to_mut(), &mut cells.spans);
        for &row in rows {
            let start = bytes.len();
            if start > 4 * BATCH_BYTES {
                break;
            } else if row != NOWHERE {
                let block = match &mut source {
                    Some(block) if block.rows.contains(&row) => block,
                    other => other.insert(self.block_at(row)?),
                };
                block.operands[call].cells.cell(block.place(row)).push(bytes);
            }
            spans.push([start as u32, bytes.len() as u32]);
        }
        Ok(cells.finish())
    }

    /// The number of the first row of the group that `block` starts in.
    fn group_start(&mut self, block: &Block) -> Result<u64> {
        let (stored, group) = (&self.index.rows, &block.groups[0][..]);
        let number =
            self.index.farthest(stored.block_of(block.rows.start), true, |summary| summary.groups[1] == group)?;
        let start = stored.rows_of(number).start;
        if start == block.rows.start || self.task.per.parts.is_empty() {
            return Ok(start);
        }
        self.block_at(start).map(|first| start + first.bounds[first.bounds.len() - 2] as u64)
    }

    /// The number of the row after the group that `block` ends in.
    fn group_end(&mut self, block: &Block) -> Result<u64> {
        let (stored, group) = (&self.index.rows, &block.groups[1][..]);
        let number =
            self.index.farthest(stored.block_of(block.rows.start), false, |summary| summary.groups[0] == group)?;
        let rows = stored.rows_of(number);
        if rows == block.rows || self.task.per.parts.is_empty() {
            return Ok(rows.end);
        }
        self.block_at(rows.start).map(|last| rows.start + last.bounds[1] as u64)
    }

    /// A call's fold of some `rows` of one group.
    fn fold<F: Fold>(&mut self, call: usize, mut rows: Range<u64>) -> Result<F> {
        let (stored, mut fold) = (&self.index.rows, F::default());
        while !rows.is_empty() {
            let whole = stored.block_of(rows.start)..stored.block_of(rows.end);
            if !whole.is_empty() && stored.rows_of(whole.start).start == rows.start {
                rows.start = stored.rows_of(whole.end - 1).end;
                fold.add(&self.index.fold(call, whole)?);
            } else {
                let block = self.block_at(rows.start)?;
                let end = rows.end.min(block.rows.end);
                fold.add(&block.fold(call, block.place(rows.start)..block.place(end)));
                rows.start = end;
            }
        }
        Ok(fold)
    }

    /// The values of a call in `block`.
    fn values(&mut self, block: &Arc<Block>, call: usize) -> Result<Values> {
        let (function, first, len) = (self.task.calls[call].function, block.rows.start, block.place(block.rows.end));
        let mut values = if function.gives_cells() {
            Values::Rows(vec![NOWHERE; len])
        } else {
            Values::Numbers(Numbers::missing(len))
        };
        let looks_ahead = matches!(function, WindowFunction::Lead(1..) | WindowFunction::Aggregate(_, Extent::Group));
        let (start, end) =
            (self.group_start(block)?, if looks_ahead { self.group_end(block)? } else { block.rows.end });
        // Each run of the block, with the numbers of the rows of its group.
        let groups = block.runs().map(|run| {
            let own = [run.start, run.end].map(|row| first + row as u64);
            (if run.start == 0 { start } else { own[0] }..if run.end == len { end } else { own[1] }, run)
        });
        with_fold!(
            function,
            F => self.fold_each::<F>(block, call, groups, &mut values)?,
            for (group, run) in groups {
                for (row, number) in run.clone().zip(first + run.start as u64..) {
                    let source = |steps| number.checked_add_signed(steps).filter(|source| group.contains(source));
                    values.set(row, &match function {
                        WindowFunction::Lead(steps) => source(steps).map_or(Value::Missing, Value::Of),
                        _ => Value::count(number - group.start + 1),
                    });
                }
            }
        );
        Ok(values)
    }

    /// Sets the `values` of a call that folds some rows of their `groups` for each.
    fn fold_each<F: Outcome>(
        &mut self,
        block: &Arc<Block>,
        call: usize,
        groups: impl Iterator<Item = (Range<u64>, Range<usize>)>,
        values: &mut Values,
    ) -> Result<()> {
        let (function, first) = (self.task.calls[call].function, block.rows.start);
        let extent = if let WindowFunction::Aggregate(_, extent) = function { extent } else { Extent::Running };
        let measures = matches!(function, WindowFunction::Session(_)) || matches!(extent, Extent::Within(_));
        let mut window = Moving::<F>::default();
        for (group, mut run) in groups {
            // The rows that have no time come last, and get no value.
            if measures {
                run.end = run.start + block.clock[run.clone()].partition_point(Option::is_some);
            }
            let numbered = run.clone().zip(first + run.start as u64..);
            match extent {
                Extent::Running => {
                    let mut fold: F = self.fold(call, group.start..first)?;
                    for row in run {
                        fold.add(&F::of(block, call, row));
                        values.set(row, &fold.value(function));
                    }
                }
                Extent::Group => {
                    let mut fold: F = self.fold(call, group.start..first)?;
                    fold.add(&block.fold(call, run.clone()));
                    fold.add(&self.fold(call, block.rows.end..group.end)?);
                    let value = fold.value(function);
                    run.for_each(|row| values.set(row, &value));
                }
                Extent::Rows(count) => {
                    for (row, number) in numbered {
                        let start = group.start.max((number + 1).saturating_sub(count));
                        values.set(row, &window.advance(self, block, call, start..number + 1)?.value(function));
                    }
                }
                Extent::Within(distance) => {
                    let (mut start, mut behind) = (group.start, block.clone());
                    for (row, number) in numbered {
                        let limit = block.clock[row].unwrap_or(0) - distance.size;
                        while !behind.rows.contains(&start) || behind.clock[behind.place(start)] <= Some(limit) {
                            if behind.rows.contains(&start) {
                                start += 1;
                            } else {
                                behind = self.first_block_after(limit, start, block)?;
                                start = start.max(behind.rows.start);
                            }
                        }
                        values.set(row, &window.advance(self, block, call, start..number + 1)?.value(function));
                    }
                }
            }
        }
        Ok(())
    }

    /// The first block from the row `start` up to `block` whose clock goes past `limit`. Those rows are in one group.
    fn first_block_after(&mut self, limit: Point, start: u64, block: &Arc<Block>) -> Result<Arc<Block>> {
        if start >= block.rows.start {
            return Ok(block.clone());
        }
        let (stored, group) = (&self.index.rows, &block.groups[0][..]);
        let is_near =
            |summary: super::index::BlockSummary<'_>| summary.groups[1] == group && summary.last_clock > Some(limit);
        let number = self.index.farthest(stored.block_of(block.rows.start), true, is_near)?;
        self.block_at(stored.rows_of(number).start.max(start))
    }
}

/// The fold of a range that moves on through a block. It is cut in two, so that no row has to be taken out of a fold.
#[derive(Default)]
struct Moving<F> {
    /// For each row before `end`, from the last one back: the fold from there up to the cut.
    tails: Vec<F>,
    end: u64,
    /// The fold of the rows after the cut.
    head: F,
}

impl<F: Fold> Moving<F> {
    /// The fold of `rows`. The last of them is the next row of `block`, and the first is not before that of the last call.
    #[inline(always)]
    fn advance(&mut self, reader: &mut Reader<'_>, block: &Block, call: usize, rows: Range<u64>) -> Result<F> {
        self.head.add(&F::of(block, call, block.place(rows.end - 1)));
        if rows.start >= self.end && rows.start >= block.rows.start {
            self.head = F::default();
            self.fold_tails(block, call, rows.clone(), F::default());
        } else if rows.start >= self.end {
            let behind = reader.block_at(rows.start)?;
            let between = reader.fold(call, behind.rows.end..block.rows.start)?;
            self.fold_tails(&behind, call, rows.start..behind.rows.end, between);
        }
        let mut fold = self.tails[(self.end - 1 - rows.start) as usize].clone();
        fold.add(&self.head);
        Ok(fold)
    }

    /// Makes the tails of some `rows` of `block`. `later` is the fold from there up to the cut.
    fn fold_tails(&mut self, block: &Block, call: usize, rows: Range<u64>, later: F) {
        self.tails.clear();
        self.end = rows.end;
        for number in rows.rev() {
            let mut tail = F::of(block, call, block.place(number));
            tail.add(self.tails.last().unwrap_or(&later));
            self.tails.push(tail);
        }
    }
}
