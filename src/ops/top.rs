//! The first N rows of an order, in all or in each group, without sorting the rest.
//!
//! Each mapper holds the best rows that it has seen, and passes over those that cannot be among the first. What it
//! holds at its end, or when its memory is full, goes to a shuffle, whose reducer counts N. So which rows a mapper
//! passes over never shows in the result.
//!
//! A key is the group and the order, each delimited, and then the row's position, which settles ties.

use std::cmp::Ordering;

use foldhash::HashMap;

use crate::base::memory::KIB;
use crate::frame::Frame;
use crate::plan::{Call, FrameMapper, Parts, Pipeline, RowReducer, RowSink, Run, each_row, reduce_to_lines};
use crate::{Emitter, Encode, Encoder, Error, Job, Mapper, Output, PartWriter, Result, TaskResult, Values};

/// What a mapper may hold even if it has no memory for combining.
const LEAST_MEMORY: usize = 256 * KIB;
/// Fewer rows than this are not worth a sort.
const LEAST_PRUNED: usize = 256;
const POSITION_LEN: usize = 8;

/// Which rows of each group are wanted.
#[derive(Clone, Copy)]
pub(super) struct Limit {
    pub(super) count: u64,
    /// Whether only the first of the rows that are equal in the order counts.
    pub(super) unique: bool,
}

/// Where a row stands in the result.
#[derive(Clone, Copy, Default)]
pub(super) struct Standing<'a> {
    /// Its encoded group, which is empty if there are no groups.
    pub(super) group: &'a [u8],
    /// An integer that never falls as `order` grows.
    pub(super) rank: u64,
    pub(super) order: &'a [u8],
    /// Rows that have the same position too stay in the order in which they are offered.
    pub(super) position: u64,
}

/// A key and its row in the arena.
#[derive(Clone, Copy)]
struct Entry {
    rank: u64,
    start: usize,
    group_len: u32,
    key_len: u32,
    len: usize,
}

impl Entry {
    fn group(self, arena: &[u8]) -> &[u8] {
        &arena[self.start..][..self.group_len as usize]
    }

    fn key(self, arena: &[u8]) -> &[u8] {
        &arena[self.start..][..self.key_len as usize]
    }

    fn compare(self, other: Self, arena: &[u8]) -> Ordering {
        let by_group = if self.group_len | other.group_len > 1 {
            self.group(arena).cmp(other.group(arena))
        } else {
            Ordering::Equal
        };
        by_group
            .then(self.rank.cmp(&other.rank))
            .then_with(|| self.key(arena).cmp(other.key(arena)))
            .then(self.start.cmp(&other.start))
    }
}

/// The last wanted row of a group that has as many as are wanted.
#[derive(Clone)]
struct Cutoff {
    rank: u64,
    key: Vec<u8>,
}

/// The best rows that a mapper has seen.
#[derive(Clone)]
pub(super) struct TopRows {
    limit: Limit,
    arena: Vec<u8>,
    entries: Vec<Entry>,
    /// How many entries the last pruning left.
    kept: usize,
    cutoffs: HashMap<Vec<u8>, Cutoff>,
    cutoff_bytes: usize,
    key: Vec<u8>,
    row: Vec<u8>,
}

impl TopRows {
    pub(super) fn new(limit: Limit) -> Self {
        let (arena, entries, cutoffs, key, row) = Default::default();
        Self { limit, arena, entries, kept: 0, cutoffs, cutoff_bytes: 0, key, row }
    }

    /// No row of `group` with a higher rank than this is wanted.
    #[inline]
    pub(super) fn highest_rank(&self, group: &[u8]) -> u64 {
        self.cutoffs.get(group).map_or(u64::MAX, |cutoff| cutoff.rank)
    }

    /// Holds `row` if it may be among the first of its group.
    pub(super) fn offer(
        &mut self,
        standing: Standing<'_>,
        row: impl Encode<[u8]>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        let mut group_len = 0;
        Encoder::fill(&mut self.key, |key| {
            key.delimited(standing.group);
            group_len = key.written() as u32;
            key.delimited(standing.order);
            key.array(standing.position.to_be_bytes());
            Ok(())
        })?;
        if self.limit.count == 0 || self.cutoffs.get(standing.group).is_some_and(|cutoff| cutoff.key <= self.key) {
            return Ok(());
        }
        Encoder::fill(&mut self.row, |out| row.encode(out, true))?;
        let (start, key_len, len) = (self.arena.len(), self.key.len() as u32, self.key.len() + self.row.len());
        let task = out.task();
        let memory = ((task.memory() - task.config().task_memory) / 4 * 3).max(LEAST_MEMORY);
        if len > memory / 4 {
            // The rows that came before it have to reach the shuffle before it.
            self.finish(out)?;
            return out.emit(std::mem::take(&mut self.key), std::mem::take(&mut self.row));
        }
        self.arena.extend_from_slice(&self.key);
        self.arena.extend_from_slice(&self.row);
        self.entries.push(Entry { rank: standing.rank, start, group_len, key_len, len });
        if self.held() > memory || self.entries.len() >= 2 * self.kept + LEAST_PRUNED {
            self.prune()?;
            if self.held() > memory / 4 * 3 {
                self.emit_all(out)?;
            }
            if self.cutoff_bytes > memory / 2 {
                (self.cutoffs, self.cutoff_bytes) = Default::default();
            }
        }
        Ok(())
    }

    fn held(&self) -> usize {
        self.arena.len() + self.entries.len() * size_of::<Entry>() + self.cutoff_bytes
    }

    /// Drops the rows that are not wanted, and notes the cutoffs.
    fn prune(&mut self) -> Result<()> {
        let Self { limit, arena, entries, cutoffs, cutoff_bytes, .. } = self;
        entries.sort_unstable_by(|one, other| one.compare(*other, arena));
        if limit.unique {
            entries.dedup_by_key(|entry| unplaced(entry.key(arena)));
        }
        let (mut group, mut count, mut lasts) = (&[][..], 0, Vec::new());
        entries.retain(|entry| {
            count = if std::mem::replace(&mut group, entry.group(arena)) == entry.group(arena) { count + 1 } else { 1 };
            lasts.extend((count == limit.count).then_some(*entry));
            count <= limit.count
        });
        for last in lasts {
            let (mut group, cutoff) = (Vec::new(), Cutoff { rank: last.rank, key: last.key(arena).into() });
            crate::Decoder::new(last.group(arena)).delimited(&mut group)?;
            // A table that has just grown is half empty, and each allocation has a header.
            let size = |cutoff: &Cutoff| 2 * cutoff.key.len() + 4 * size_of::<(Vec<u8>, Cutoff)>();
            *cutoff_bytes += size(&cutoff);
            *cutoff_bytes -= cutoffs.insert(group, cutoff).as_ref().map_or(0, size);
        }
        entries.sort_unstable_by_key(|entry| entry.start);
        let mut end = 0;
        for entry in entries.iter_mut() {
            arena.copy_within(entry.start..entry.start + entry.len, end);
            (entry.start, end) = (end, end + entry.len);
        }
        arena.truncate(end);
        self.kept = self.entries.len();
        Ok(())
    }

    fn emit_all(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let (arena, entries) = (std::mem::take(&mut self.arena), std::mem::take(&mut self.entries));
        entries.into_iter().try_for_each(|entry| {
            let (key, row) = arena[entry.start..][..entry.len].split_at(entry.key_len as usize);
            out.emit(key, row)
        })
    }

    /// Emits the rows that it holds.
    pub(super) fn finish(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.prune()?;
        self.emit_all(out)
    }
}

/// A mapper that keeps its top rows from split to split, and has a function offer them the rows of each record.
#[derive(Clone)]
pub(super) struct Leading<F>(pub(super) TopRows, pub(super) F);

impl<F> FrameMapper<[u8], [u8]> for Leading<F>
where
    F: Fn(&Frame<'_>, &mut TopRows, &mut Emitter<'_, [u8], [u8]>) -> TaskResult + Clone + Send + Sync,
{
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        (self.1)(frame, &mut self.0, out)
    }

    fn combines(&self) -> bool {
        true
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.0.finish(out)
    }
}

impl<F> Mapper<[u8], [u8], [u8]> for Leading<F>
where
    F: FnMut(u64, &[u8], &mut TopRows, &mut Emitter<'_, [u8], [u8]>) -> TaskResult + Clone + Send + Sync,
{
    #[inline]
    fn map(&mut self, offset: u64, line: &[u8], out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        (self.1)(out.task().position(offset), line, &mut self.0, out)
    }

    fn combines(&self) -> bool {
        true
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.0.finish(out)
    }
}

/// A key without its position.
fn unplaced(key: &[u8]) -> &[u8] {
    &key[..key.len() - POSITION_LEN]
}

/// The `count` rows of `pipeline`, which is the input of `call`, whose positions have the lowest `rank`.
pub(super) fn first_rows<'p>(
    pipeline: Pipeline<'p>,
    count: u64,
    rank: impl Fn(u64) -> u64 + Clone + Send + Sync + 'p,
    call: &Call<'p>,
) -> Result<Pipeline<'p>> {
    let layout = call.layout(0);
    Limit { count, unique: false }.of(pipeline, call, move |frame, top_rows, out| {
        let highest = top_rows.highest_rank(&[]);
        let keep: Vec<_> = (0..frame.len()).map(|row| rank(frame.position(row)) <= highest).collect();
        frame.with_rows(&keep, |kept| {
            let rows = layout.pack(kept)?;
            each_row(kept, |row| {
                let (position, rank) = (kept.position(row), rank(kept.position(row)));
                top_rows.offer(Standing { group: &[], rank, order: &rank.to_be_bytes(), position }, rows.row(row), out)
            })
        })
    })
}

impl Limit {
    /// The wanted ones of the rows that `offer` takes from `pipeline`, which is the input of `call`.
    pub(super) fn of<'p>(
        self,
        pipeline: Pipeline<'p>,
        call: &Call<'p>,
        offer: impl Fn(&Frame<'_>, &mut TopRows, &mut Emitter<'_, [u8], [u8]>) -> TaskResult + Clone + Send + Sync + 'p,
    ) -> Result<Pipeline<'p>> {
        let job = Self::grouped(pipeline.job(Leading(TopRows::new(self), offer)), call.wanted.parts)?;
        Ok(Pipeline::reduced(call.columns(), job, self, call.layout(0)))
    }

    /// Runs a job that finds the wanted ones of the rows that `offer` takes from `pipeline`. Each of those is its position, and it gives
    /// them in order.
    pub(super) fn positions<'p>(
        self,
        pipeline: Pipeline<'p>,
        run: &Run,
        offer: impl Fn(&Frame<'_>, &mut TopRows, &mut Emitter<'_, [u8], [u8]>) -> TaskResult + Clone + Send + Sync + 'p,
    ) -> Result<Vec<u64>> {
        let (job, mut bytes) =
            (Self::grouped(pipeline.job(Leading(TopRows::new(self), offer)), Parts::default())?, Vec::new());
        let put = |row: &[u8], (): &(), out: &mut PartWriter<'_>| -> TaskResult { Ok(out.put(row)?) };
        run.ledger.add(reduce_to_lines(job, self).write(&run.config_ahead()?, Output::writer(&mut bytes, put))?);
        let mut positions: Vec<_> = bytes.as_chunks().0.iter().map(|own| u64::from_ne_bytes(*own)).collect();
        positions.sort_unstable();
        Ok(positions)
    }

    /// Prepares a job whose pairs come from [`TopRows`] for a limit as its reducer.
    pub(super) fn grouped(job: Job<'_, [u8], [u8]>, parts: Parts) -> Result<Job<'_, [u8], [u8]>> {
        if parts.count.is_some() {
            return Err(Error::usage("--parts does not go with --top or --limit; --part-size does"));
        }
        Ok(job.group_by_prefix(|key| memchr::memchr(0, key).map(|end| end + 1)))
    }
}

impl RowReducer<[u8], [u8]> for Limit {
    fn copies(&self) -> usize {
        self.unique.into()
    }

    fn reduce(&mut self, _: &[u8], rows: &mut Values<'_, [u8], [u8]>, out: &mut RowSink<'_, '_, '_>) -> TaskResult {
        let (mut left, mut last) = (self.count, Vec::new());
        while left > 0
            && let Some((key, row)) = rows.next_pair()?
        {
            if self.unique {
                if last == unplaced(key) {
                    continue;
                }
                unplaced(key).clone_into(&mut last);
            }
            left -= 1;
            out.push(row)?;
        }
        Ok(())
    }
}
