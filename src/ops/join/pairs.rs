//! Pairs the rows of each key through a shuffle. The right ones wait in a spool, which is read again for each left one.

use super::{INCOMPLETE, IS_LEFT, JoinKind, LEFT, RIGHT, Unmatched};
use crate::frame::Layout;
use crate::plan::{PerTask, RowReducer, RowSink};
use crate::value::typed::packed::{Cell, NULL};
use crate::{Emitter, Spool, TaskResult, Values};

/// Its rows are the packed cells of the left side, and then those of the right.
#[derive(Clone)]
pub(super) struct Pairs {
    layouts: [Layout; 2],
    kind: JoinKind,
    /// Whether the values have positions. Each row then ends in nine bytes that put it in the order of the input.
    has_positions: bool,
    rights: PerTask<Spool>,
    unmatched: Unmatched,
}

impl Pairs {
    pub(super) fn new(layouts: [Layout; 2], kind: JoinKind, has_positions: bool) -> Self {
        Self { layouts, kind, has_positions, rights: PerTask::new(), unmatched: Unmatched::default() }
    }
}

impl RowReducer<[u8], [u8]> for Pairs {
    fn copies(&self) -> usize {
        4
    }

    #[inline(never)]
    fn reduce(&mut self, _: &[u8], values: &mut Values<'_, [u8], [u8]>, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        let Self { layouts, kind, has_positions, unmatched, .. } = self;
        let rights = self.rights.get_or_make(|| rows.task().spool())?;
        let start = if *has_positions { 9 } else { 1 };
        let mut give = |values: [Option<&[u8]>; 2]| {
            rows.write(|row| {
                for (layout, value) in layouts.iter().zip(values) {
                    match value {
                        Some(value) if layout.bare().is_some() => Cell::of_text(&value[start..]).push(row),
                        Some(value) => row.extend_from_slice(&value[start..]),
                        None => row.resize(row.len() + layout.columns.len(), NULL),
                    }
                }
                if let Some(first) = values[LEFT].or(values[RIGHT]).filter(|_| *has_positions) {
                    row.push(values[LEFT].is_none().into());
                    row.extend_from_slice(&first[1..start]);
                }
                Ok(())
            })
        };

        let (mut count, mut is_matched) = (0, false);
        rights.clear();
        while let Some(value) = values.next()? {
            if value[0] & IS_LEFT == 0 {
                count += 1;
                rights.push(value)?;
                continue;
            }
            is_matched = count > 0 && value[0] & INCOMPLETE == 0;
            unmatched.left += i64::from(!is_matched);
            if is_matched {
                rights.rewind()?;
                while let Some(right) = rights.next_record()? {
                    give([Some(value), Some(right)])?;
                }
            } else if kind.keeps_unmatched(LEFT) {
                give([Some(value), None])?;
            }
        }
        unmatched.right += if is_matched { 0 } else { count };
        if !is_matched && kind.keeps_unmatched(RIGHT) {
            rights.rewind()?;
            while let Some(right) = rights.next_record()? {
                give([None, Some(right)])?;
            }
        }
        Ok(())
    }

    fn cleanup(&mut self, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        self.rights.take();
        std::mem::take(&mut self.unmatched).count_in(rows.task());
        Ok(())
    }
}

/// Emits a row of [`Pairs`] that has a position under its place in the result.
pub(super) fn by_order(_: u64, (row, ()): &(Vec<u8>, ()), out: &mut Emitter<'_, [u8], [u8]>) -> TaskResult {
    let (row, order) = row.split_last_chunk::<9>().ok_or("a joined row has no position")?;
    out.emit(&order[..], row)
}
