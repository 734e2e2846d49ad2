//! The first N rows of an order, in all or in each group, without sorting the rest.
//!
//! Each mapper holds the best rows that it has seen, and passes over those that cannot be among the first. What it
//! holds at its end, or when its memory is full, goes to a shuffle, whose reducer counts N. So which rows a mapper
//! passes over never shows in the result.
//!
//! A key is the group and the order, each delimited, and then the row's position, which settles ties.

use crate::base::memory::{self, KIB};
use crate::frame::Frame;
use crate::plan::{Call, FrameMapper, Parts, Pipeline, RowReducer, RowSink, Run, each_row, reduce_to_lines};
use crate::value::dictionary::Dictionary;
use crate::value::text::{Span, slice};
use crate::{
    Cells, Emitter, Encode, Encoder, Error, Job, Mapper, Output, PartWriter, Result, Task, TaskResult, Values,
};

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
pub(super) struct TopKey<'a> {
    /// Its encoded group and the [code](TopRows::codes) of that. They are empty and 0 if there are no groups.
    pub(super) group: &'a [u8],
    pub(super) code: u32,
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
    code: u32,
    start: u32,
    key_len: u32,
    len: u32,
}

impl Entry {
    fn key(self, arena: &[u8]) -> &[u8] {
        &arena[self.start as usize..][..self.key_len as usize]
    }
}

/// The last wanted row of a group. Until that has as many as are wanted, it has the highest rank and no key.
#[derive(Clone, Copy)]
struct Cutoff {
    rank: u64,
    key: Span,
}

/// The best rows that a mapper has seen.
#[derive(Clone)]
pub(super) struct TopRows {
    limit: Limit,
    groups: Dictionary,
    arena: Vec<u8>,
    /// In the order of the arena.
    entries: Vec<Entry>,
    /// How many entries the last pruning left.
    kept: usize,
    /// That of each group, and their keys.
    cutoffs: Vec<Cutoff>,
    cutoff_keys: Vec<u8>,
    /// The rows that it has been shown in groups since it last emitted any; and how many more are to go straight to the shuffle,
    /// because most of the last ones had to.
    shown: usize,
    bypass: usize,
    key: Vec<u8>,
    row: Vec<u8>,
}

/// What the [`TopRows`] of `task` may hold.
fn memory_of(task: &Task) -> usize {
    ((task.memory() - task.config().task_memory) / 4 * 3).clamp(LEAST_MEMORY, 1 << 30)
}

impl TopRows {
    pub(super) fn new(limit: Limit) -> Self {
        let (groups, arena, entries, cutoffs, cutoff_keys, key, row) = Default::default();
        Self { limit, groups, arena, entries, kept: 0, cutoffs, cutoff_keys, shown: 0, bypass: 0, key, row }
    }

    /// The code of each of the next rows' encoded `groups`.
    pub(super) fn codes(&mut self, groups: &Cells<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult<Vec<u32>> {
        let room = (memory_of(out.task()) / 2).saturating_sub(self.cutoff_bytes());
        if !self.groups.has_room(room) || (self.bypass > 0 && self.groups.len() > 0) {
            self.finish(out)?;
            *self = Self { bypass: self.bypass, ..Self::new(self.limit) };
        }
        if self.bypass > 0 {
            self.bypass = self.bypass.saturating_sub(groups.len());
            return Ok(vec![Dictionary::ABSENT; groups.len()]);
        }
        self.shown += groups.len();
        Ok(self.groups.encode(groups))
    }

    /// No row of the group with that `code` and a higher rank than this is wanted.
    #[inline]
    pub(super) fn highest_rank(&self, code: u32) -> u64 {
        self.cutoffs.get(code as usize).map_or(u64::MAX, |cutoff| cutoff.rank)
    }

    /// Holds `row` if it may be among the first of its group.
    #[inline]
    pub(super) fn offer(
        &mut self,
        TopKey { group, code, rank, order, position }: TopKey<'_>,
        row: impl Encode<[u8]>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        let write_key = |key: &mut Encoder<'_>| {
            key.delimited(group);
            key.delimited(order);
            key.array(position.to_be_bytes());
            Ok(())
        };
        if self.limit.count == 0 {
            return Ok(());
        } else if code == Dictionary::ABSENT {
            return out.emit_with(write_key, row);
        }
        Encoder::fill(&mut self.key, write_key)?;
        if let Some(cutoff) = self.cutoffs.get(code as usize).filter(|cutoff| cutoff.rank <= rank)
            && let last @ [_, ..] = slice(&self.cutoff_keys, cutoff.key)
            && *last <= *self.key
        {
            return Ok(());
        }
        Encoder::fill(&mut self.row, |out| row.encode(out, true))?;
        let (len, memory) = (self.key.len() + self.row.len(), memory_of(out.task()));
        if len > memory / 4 {
            // The rows that came before it have to reach the shuffle before it.
            self.finish(out)?;
            return out.emit(std::mem::take(&mut self.key), std::mem::take(&mut self.row));
        }
        let [start, key_len, len] = [self.arena.len(), self.key.len(), len].map(|own| own as u32);
        memory::reserve(&mut self.arena, len as usize);
        self.arena.extend_from_slice(&self.key);
        self.arena.extend_from_slice(&self.row);
        self.entries.push(Entry { rank, code, start, key_len, len });
        if self.held() > memory || self.entries.len() >= 2 * self.kept + LEAST_PRUNED {
            self.prune();
            if self.held() > memory / 4 * 3 {
                self.emit_all(out)?;
            }
            if self.cutoff_bytes() > memory / 2 {
                (self.cutoffs, self.cutoff_keys) = Default::default();
            }
        }
        Ok(())
    }

    /// A pruning writes the keys anew.
    fn cutoff_bytes(&self) -> usize {
        size_of_val(&self.cutoffs[..]) + 2 * self.cutoff_keys.len()
    }

    fn held(&self) -> usize {
        let entries = self.entries.len() * (size_of::<Entry>() + size_of::<u128>());
        self.arena.len() + entries + self.groups.memory() + self.cutoff_bytes()
    }

    /// Drops the rows that are not wanted, and notes the cutoffs.
    fn prune(&mut self) {
        let Self { limit, arena, entries, cutoffs, .. } = self;
        let place = |(index, entry): (usize, &Entry)| {
            u128::from(entry.code) << 96 | u128::from(entry.rank) << 32 | index as u128
        };
        let mut places: Vec<_> = entries.iter().enumerate().map(place).collect();
        places.sort_unstable();
        cutoffs.resize(self.groups.len().max(1), Cutoff { rank: u64::MAX, key: [0; 2] });
        let (mut is_dropped, mut lasts) = (vec![false; entries.len()], Vec::new());
        let (index, key) =
            (|place: u128| place as u32 as usize, |place: u128| entries[place as u32 as usize].key(arena));
        for group in places.chunk_by_mut(|one, other| one >> 96 == other >> 96) {
            let mut count = 0;
            for ties in group.chunk_by_mut(|one, other| one >> 32 == other >> 32) {
                if count < limit.count && (limit.unique || count + ties.len() as u64 >= limit.count) {
                    ties.sort_by_key(|&place| key(place));
                }
                for (at, &place) in ties.iter().enumerate() {
                    let repeats = limit.unique && at > 0 && unplaced(key(ties[at - 1])) == unplaced(key(place));
                    count += u64::from(!repeats);
                    is_dropped[index(place)] = repeats || count > limit.count;
                    lasts.extend((!repeats && count == limit.count).then(|| entries[index(place)]));
                }
            }
        }
        let (mut keys, mut lasts) = (Vec::new(), lasts.into_iter().peekable());
        for (code, cutoff) in (0..).zip(cutoffs) {
            let old = (cutoff.rank, slice(&self.cutoff_keys, cutoff.key));
            let (rank, key) = lasts.next_if(|last| last.code == code).map_or(old, |last| (last.rank, last.key(arena)));
            *cutoff = Cutoff { rank, key: [keys.len(), keys.len() + key.len()].map(|at| at as u32) };
            keys.extend_from_slice(key);
        }
        let (mut end, mut is_dropped) = (0, is_dropped.into_iter());
        entries.retain(|_| is_dropped.next() == Some(false));
        for entry in entries.iter_mut() {
            if entry.start != end {
                arena.copy_within(entry.start as usize..(entry.start + entry.len) as usize, end as usize);
            }
            (entry.start, end) = (end, end + entry.len);
        }
        arena.truncate(end as usize);
        (self.kept, self.cutoff_keys) = (entries.len(), keys);
    }

    fn emit_all(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let shown = std::mem::take(&mut self.shown);
        self.bypass = if 4 * self.entries.len() > 3 * shown { 8 * shown } else { 0 };
        for entry in self.entries.drain(..) {
            let (key, row) = self.arena[entry.start as usize..][..entry.len as usize].split_at(entry.key_len as usize);
            out.emit(key, row)?;
        }
        self.arena.clear();
        Ok(())
    }

    /// Emits the rows that it holds.
    pub(super) fn finish(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.prune();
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
        let highest = top_rows.highest_rank(0);
        let keep: Vec<_> = (0..frame.len()).map(|row| rank(frame.position(row)) <= highest).collect();
        frame.with_rows(&keep, |kept| {
            let rows = layout.pack(kept)?;
            each_row(kept, |row| {
                let (position, rank) = (kept.position(row), rank(kept.position(row)));
                top_rows.offer(
                    TopKey { group: &[], code: 0, rank, order: &rank.to_be_bytes(), position },
                    rows.row(row),
                    out,
                )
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
        run.reports.add(reduce_to_lines(job, self).write(&run.config_ahead()?, Output::writer(&mut bytes, put))?);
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
