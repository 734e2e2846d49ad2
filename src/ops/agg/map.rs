//! The mapper: it gives each row a group's number, and emits the groups when its memory is full.
//!
//! Where nearly every row starts a group, hashing gains nothing. Each row is then its own group for a while. Where the rows
//! of a group come together, as in a sorted file, the table is emitted while it still fits the cache.

use super::figures::Figures;
use super::groups::Groups;
use super::picks::Pick;
use super::states::States;
use crate::base::memory::MIB;
use crate::frame::Frame;
use crate::plan::{FrameMapper, LONGEST_KEPT, PerTask, each_row, table_memory};
use crate::{Config, Emitter, Error, TaskResult};

/// About so many groups fit the processor's cache.
const CACHED_GROUPS: usize = 8192;

#[derive(Clone)]
pub(super) struct Grouper<'p> {
    figures: &'p Figures,
    is_unordered: bool,
    is_sharded: bool,
    runs_at_once: bool,
    table: PerTask<GroupTable>,
}

struct GroupTable {
    is_unordered: bool,
    groups: Groups,
    states: States,
    /// The states of rows that are each their own group.
    singles: States,
    /// The rows that the groups hold.
    rows: usize,
    /// How many more rows bypass the table, and how many times its rows that will be next time.
    bypass: usize,
    backoff: usize,
}

impl<'p> Grouper<'p> {
    pub(super) fn new(figures: &'p Figures, is_unordered: bool, is_sharded: bool, config: &Config) -> Self {
        Self { figures, is_unordered, is_sharded, runs_at_once: config.runs_at_once(), table: PerTask::new() }
    }
}

/// What puts the values of a list in order. Other processes number their tasks otherwise. There a mapper lasts for one split, so the shuffle
/// keeps that order by itself.
fn task_number(out: &mut Emitter<'_, [u8], [u8]>) -> u64 {
    if out.task().config().runs_at_once() { out.task().index() } else { 0 }
}

impl GroupTable {
    fn new(figures: &Figures, is_unordered: bool, is_sharded: bool) -> Self {
        let (states, singles) = (States::new(figures, is_sharded), States::new(figures, is_sharded));
        Self { is_unordered, groups: Groups::default(), states, singles, rows: 0, bypass: 0, backoff: 16 }
    }

    fn add(&mut self, figures: &Figures, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let memory = table_memory(out.task());
        let earlier = self.groups.len() as u32;
        let (groups, count) = if figures.is_one_group() {
            (vec![0; frame.len()], 1)
        } else {
            let spelling = if let Some(Pick::Spelling(shown)) = figures.picks.last() { Some(&shown[..]) } else { None };
            (self.groups.number(&figures.keys, frame, spelling, memory)?, self.groups.len())
        };
        self.states.update((figures, self.is_unordered, task_number(out)), frame, &groups, count, memory / 4);
        self.rows += frame.len();

        if self.states.has_long_lists(count) {
            self.states.flush_lists(figures, count, |group, key| self.groups.write_key(group, key), out)?;
        }

        let used = self.states.memory() + self.groups.memory_of_keys();
        let is_full = !self.groups.dictionary.has_room(memory.saturating_sub(used));
        // Well before it is full, only keys that are nearly all new show that it will be.
        let new_in_100 = if is_full {
            75
        } else if used + self.groups.dictionary.memory() > memory / 4 {
            97
        } else {
            100
        };
        let is_futile = 100 * self.groups.len() > new_in_100 * self.rows;
        if is_futile {
            (self.bypass, self.backoff) = (self.backoff * self.rows, (2 * self.backoff).min(256));
        }
        // Keys repeat, but this frame has none of an earlier one, except the last.
        let is_clustered = count > CACHED_GROUPS
            && 2 * count < self.rows
            && groups.len() >= 64
            && groups.iter().all(|&group| group + 1 >= earlier);
        if is_full || is_futile || is_clustered { self.flush(figures, out) } else { Ok(()) }
    }

    fn flush(&mut self, figures: &Figures, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let (groups, states) = (std::mem::take(&mut self.groups), self.states.take(figures));
        let has_rows = std::mem::take(&mut self.rows) > 0;
        let count = if figures.is_one_group() { has_rows.into() } else { groups.len() };
        (0..count).try_for_each(|group| states.emit(figures, group, |key| groups.write_key(group, key), out))
    }

    /// Emits each row as a group of its own; or all as one, if there is only one group.
    fn pass(&mut self, figures: &Figures, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let count = if figures.is_one_group() { 1 } else { frame.len() };
        let groups: Vec<_> = (0..count as u32).cycle().take(frame.len()).collect();
        self.singles.update((figures, self.is_unordered, task_number(out)), frame, &groups, count, 0);
        if figures.is_one_group() {
            self.singles.emit(figures, 0, |_| Ok(()), out)?;
        } else {
            let (encoder, singles) = (figures.keys.encoder(frame), &self.singles);
            each_row(
                frame,
                #[inline(always)]
                |row| singles.emit(figures, row, encoder.writer(row), out),
            )?;
        }
        if self.singles.memory() > MIB {
            self.singles.take(figures);
        }
        self.singles.reset(0);
        self.bypass = self.bypass.saturating_sub(frame.len());
        Ok(())
    }
}

impl FrameMapper<[u8], [u8]> for Grouper<'_> {
    fn combines(&self) -> bool {
        self.runs_at_once || !self.figures.lists_values()
    }

    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let (figures, is_long) = (self.figures, frame.long_row() > LONGEST_KEPT);
        let table =
            self.table.get_or_make(|| Ok::<_, Error>(GroupTable::new(figures, self.is_unordered, self.is_sharded)))?;
        if table.bypass > 0 || is_long { table.pass(figures, frame, out) } else { table.add(figures, frame, out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.table.take().map_or(Ok(()), |mut table| table.flush(self.figures, out))
    }
}
