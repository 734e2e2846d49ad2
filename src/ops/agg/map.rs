//! The mapper: it gives each row a group's number, and emits the groups when its memory is full.
//!
//! Where nearly every row starts a group, hashing gains nothing. Each row is then its own group for a while.

use std::sync::Arc;

use super::figures::Plan;
use super::groups::Groups;
use super::picks::Pick;
use super::result::Figures;
use super::states::States;
use crate::frame::Frame;
use crate::memory::{KIB, MIB};
use crate::ops::source::{FrameMapper, PerTask, each_row};
use crate::table::RowWriter;
use crate::{Emitter, Error, TaskResult};

/// A frame with a longer record than this is not kept in the table.
const LONGEST_KEPT: u32 = 256 * KIB as u32;

#[derive(Clone)]
pub(super) struct Grouper {
    figures: Arc<Figures>,
    table: PerTask<GroupTable>,
}

struct GroupTable {
    picks: Vec<Pick>,
    writer: RowWriter,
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

impl Grouper {
    pub(super) fn new(figures: &Arc<Figures>) -> Self {
        Self { figures: figures.clone(), table: PerTask::new() }
    }
}

impl GroupTable {
    fn new(plan: &Plan, frame: &Frame<'_>, writer: RowWriter) -> Self {
        let picks = plan.picks(frame.columns, writer.format());
        let (states, singles) = (States::new(plan, &picks), States::new(plan, &picks));
        Self { picks, writer, groups: Groups::default(), states, singles, rows: 0, bypass: 0, backoff: 16 }
    }

    fn add(&mut self, plan: &Plan, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        // After a reducer it has no memory for combining, and that of its task is the reducer's.
        let task = out.task();
        let memory = if task.memory() > task.config().task_memory { task.memory().min(1024 * MIB) } else { MIB / 2 };
        let (groups, count) = if plan.is_one_group() {
            (vec![0; frame.len()], 1)
        } else {
            let spelling = matches!(self.picks.last(), Some(Pick::Spelling(..))).then(|| self.writer.format());
            (self.groups.number(&plan.keys, frame, spelling, memory)?, self.groups.len())
        };
        self.states.update((plan, &self.picks, &mut self.writer), frame, &groups, count, memory / 4);
        self.rows += frame.len();

        if self.states.has_long_lists(count) {
            self.states.flush_lists(plan, count, |group, key| self.groups.write_key(group, key), out)?;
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
        if is_full || is_futile { self.flush(plan, out) } else { Ok(()) }
    }

    fn flush(&mut self, plan: &Plan, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let (groups, states) =
            (std::mem::take(&mut self.groups), std::mem::replace(&mut self.states, States::new(plan, &self.picks)));
        let has_rows = std::mem::take(&mut self.rows) > 0;
        let count = if plan.is_one_group() { has_rows.into() } else { groups.len() };
        (0..count).try_for_each(|group| states.emit(plan, group, |key| groups.write_key(group, key), out))
    }

    /// Emits each row as a group of its own; or all as one, if there is only one group.
    fn pass(&mut self, plan: &Plan, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let count = if plan.is_one_group() { 1 } else { frame.len() };
        let groups: Vec<_> = (0..count as u32).cycle().take(frame.len()).collect();
        self.singles.update((plan, &self.picks, &mut self.writer), frame, &groups, count, 0);
        if plan.is_one_group() {
            self.singles.emit(plan, 0, |_| Ok(()), out)?;
        } else {
            let (encoder, singles) = (plan.keys.encoder(frame), &self.singles);
            each_row(
                frame,
                #[inline(always)]
                |row| singles.emit(plan, row, encoder.writer(row), out),
            )?;
        }
        if self.singles.memory() > MIB {
            (self.singles, self.writer.bytes) = (States::new(plan, &self.picks), Vec::new());
        }
        self.singles.reset(0);
        self.bypass = self.bypass.saturating_sub(frame.len());
        Ok(())
    }
}

impl FrameMapper<[u8], [u8]> for Grouper {
    fn combines(&self) -> bool {
        true
    }

    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        let plan = &self.figures.plan;
        let table = self.table.get_or_make(|| Ok::<_, Error>(GroupTable::new(plan, frame, self.figures.writer())))?;
        // Only the last row of a batch can be long.
        let is_long = frame.rows.last().is_some_and(|row| row.end - row.start > LONGEST_KEPT);
        if table.bypass > 0 || is_long { table.pass(plan, frame, out) } else { table.add(plan, frame, out) }
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
        self.table.take().map_or(Ok(()), |mut table| table.flush(&self.figures.plan, out))
    }
}
