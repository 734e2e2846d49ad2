//! Semi and anti joins through a shuffle.

use super::{INCOMPLETE, IS_LEFT, Unmatched};
use crate::plan::{RowReducer, RowSink};
use crate::{Emitter, Reducer, TaskResult, Values};

/// Finds the left rows that have a match, or that have none. As a [`Reducer`] it emits each under its position, which the values then
/// have to have.
#[derive(Clone)]
pub(super) struct Matched {
    pub(super) wanted: bool,
    pub(super) unmatched: Unmatched,
}

impl Matched {
    /// Calls `each` with the wanted values of one key, without their flags.
    #[inline(always)]
    fn choose(&mut self, values: &mut Values<'_, [u8], [u8]>, mut each: impl FnMut(&[u8]) -> TaskResult) -> TaskResult {
        let (mut rights, mut matched) = (0, false);
        while let Some([flags, rest @ ..]) = values.next()? {
            if flags & IS_LEFT == 0 {
                rights += 1;
                continue;
            }
            matched = rights > 0 && flags & INCOMPLETE == 0;
            self.unmatched.left += i64::from(!matched);
            if matched == self.wanted {
                each(rest)?;
            }
        }
        self.unmatched.right += if matched { 0 } else { rights };
        Ok(())
    }
}

impl RowReducer<[u8], [u8]> for Matched {
    fn reduce(&mut self, _: &[u8], values: &mut Values<'_, [u8], [u8]>, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        self.choose(values, |row| rows.push(row))
    }

    fn cleanup(&mut self, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        self.unmatched.count_in(rows.task());
        Ok(())
    }
}

impl Reducer<[u8], [u8], u64, [u8]> for Matched {
    fn is_stateless(&self) -> bool {
        true
    }

    fn reduce(
        &mut self,
        _: &[u8],
        values: &mut Values<'_, [u8], [u8]>,
        out: &mut Emitter<'_, u64, [u8]>,
    ) -> TaskResult {
        self.choose(values, |value| {
            let (position, row) = value.split_first_chunk().ok_or("a row has no position")?;
            out.emit(u64::from_be_bytes(*position), row)
        })
    }

    fn cleanup(&mut self, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        self.unmatched.count_in(out.task());
        Ok(())
    }
}
