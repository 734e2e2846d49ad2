//! The drain that turns a worker's pairs into sorted runs.

use super::buffer::{Buffer, HEADER, Row};
use super::collect::{Drain, TaskId, cannot_restart};
use super::fold::{Accumulator, Fold, MAX_STATE};
use super::plan::SORT_CAPACITY;
use super::sort::{AHEAD, Entry, sort};
use super::span::{PAD, Span};
use super::store::Store;
use super::table::CombineTable;
use crate::base::error::Result;
use crate::base::memory::prefetch;

/// Sees each key just before it is sorted.
pub(crate) trait Router {
    /// May write the partition's number over the room left for it at the start of `key`.
    fn route(&mut self, key: &mut [u8]) -> Result<()>;

    /// Ends the worker.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

pub(crate) struct RunMaker<'a, S> {
    writer: Writer<'a, S>,
    table: Option<CombineTable>,
    table_capacity: usize,
    /// How many pairs the task has emitted.
    pairs: usize,
    /// How many more buffers are sorted without hashing, and how many that will be next time.
    bypass: u32,
    backoff: u32,
}

struct Writer<'a, S> {
    store: S,
    router: Option<Box<dyn Router + Send + 'a>>,
    fold: Option<Box<dyn Fold + Send + 'a>>,
    task: u64,
}

impl<'a, 's: 'a, S: std::ops::Deref<Target = Store<'s>>> RunMaker<'a, S> {
    /// If the store combines, pairs should come in batches, and gather in a table of `table_capacity`.
    pub(crate) fn new(store: S, router: Option<Box<dyn Router + Send + 'a>>, table_capacity: usize) -> Result<Self> {
        let fold = store.new_fold()?;
        Ok(Self {
            writer: Writer { store, router, fold, task: 0 },
            table: None,
            table_capacity,
            pairs: 0,
            bypass: 0,
            backoff: 8,
        })
    }

    fn combine(&mut self, batch: &mut Buffer) -> Result<()> {
        if Buffer::capacity_for(batch.used) > self.table_capacity / 2 {
            return self.writer.write(batch);
        }
        let mut table = match self.table.take() {
            Some(table) => table,
            None => CombineTable::new(self.table_capacity)?,
        };
        while let Some(fold) = &mut self.writer.fold {
            // A batch that the table has half taken is finished by hashing, whatever the mode.
            let bypassing = self.bypass > 0 && !table.is_midway();
            if if bypassing { table.rows.append(batch) } else { fold.absorb(&mut table, batch)? } {
                break;
            }
            self.writer.write(&mut table.rows)?;
            if table.futile {
                (self.bypass, self.backoff) = (self.backoff, self.backoff.saturating_mul(2).min(256));
            } else {
                self.bypass = self.bypass.saturating_sub(1);
            }
            table.clear();
            if self.bypass > 0 && !table.is_midway() {
                table.rows.set_limit(SORT_CAPACITY);
            }
        }
        self.table = Some(table);
        Ok(())
    }
}

impl<'a, 's: 'a, S: std::ops::Deref<Target = Store<'s>> + Send> Drain for RunMaker<'a, S> {
    fn begin(&mut self, task: TaskId) -> Result<()> {
        (self.writer.task, self.pairs) = (task.index, 0);
        Ok(())
    }

    fn drain(&mut self, buffer: &mut Buffer) -> Result<()> {
        self.pairs += buffer.rows;
        if self.writer.fold.is_some() { self.combine(buffer) } else { self.writer.write(buffer) }
    }

    fn restart(&mut self) -> Result<()> {
        self.pairs = 0;
        self.writer.store.discard(self.writer.task);
        // A table mixes the pairs of many tasks.
        if self.writer.fold.is_some() { Err(cannot_restart()) } else { Ok(()) }
    }

    fn end(&mut self) -> Result<()> {
        self.writer.store.count_pairs(self.pairs);
        Ok(())
    }

    fn shed(&mut self) -> Result<()> {
        self.bypass = 0;
        self.table.take().map_or(Ok(()), |mut table| self.writer.write(&mut table.rows))
    }

    fn finish(&mut self) -> Result<()> {
        self.shed()?;
        self.writer.fold.as_mut().map_or(Ok(()), |fold| fold.finish())?;
        self.writer.router.as_mut().map_or(Ok(()), |router| router.finish())
    }
}

impl<'s, S: std::ops::Deref<Target = Store<'s>>> Writer<'_, S> {
    /// Sorts `buffer` into a run.
    fn write(&mut self, buffer: &mut Buffer) -> Result<()> {
        if buffer.rows == 0 {
            return Ok(());
        }
        if let Some(router) = &mut self.router {
            let mut offset = 0;
            while let Some(row) = Row::next(&buffer.pages, &mut offset, buffer.used) {
                router.route(&mut buffer.pages[row.at..row.at + row.key_len])?;
            }
        }
        // Rows are read at random, and a copy that reaches into one more cache line than it needs waits for that.
        if buffer.used / buffer.rows <= HEADER + PAD / 2 {
            self.write_by::<{ PAD / 2 }>(buffer)
        } else {
            self.write_by::<PAD>(buffer)
        }
    }

    fn write_by<const WIDTH: usize>(&mut self, buffer: &mut Buffer) -> Result<()> {
        let mut run = self.store.writer(buffer.rows, buffer.pair_bytes())?;
        let (rows, entries) = sort(buffer);
        let (mut index, mut state) = (0, Accumulator::default());
        let mut next = entries.first().map(|entry| (Row::read(rows, entry.at as usize), Some(0)));
        while let Some((row, differs)) = next {
            let (key, mut value) = (row.key(rows), row.value(rows));
            index += 1;
            next = following::<WIDTH>(rows, entries, index, key);
            if let (Some(fold), Some((_, None)), ..=MAX_STATE) = (&mut self.fold, next, value.len) {
                state.start(value.get());
                while let Some((same, None)) = next
                    && state.add(&mut **fold, key.get(), same.value(rows).get())?
                {
                    index += 1;
                    next = following::<WIDTH>(rows, entries, index, key);
                }
                value = state.value();
            }
            run.push::<WIDTH>(key, differs, value)?;
        }
        self.store.add(self.task, run.finish()?);
        Ok(())
    }
}

/// The row of entry `index`, and the column in which its key differs from the one `before`.
#[inline(always)]
fn following<const WIDTH: usize>(
    rows: &[u8],
    entries: &[Entry],
    index: usize,
    before: Span<'_>,
) -> Option<(Row, Option<usize>)> {
    if let Some(ahead) = entries.get(index + 2 * AHEAD) {
        (0..=WIDTH / 32).for_each(|line| prefetch(rows, ahead.at as usize - HEADER + 64 * line));
    }
    let row = Row::read(rows, entries.get(index)?.at as usize);
    Some((row, row.key(rows).diverges(before, 0)))
}
