//! Lets through the rows of a batch that pass the tests and have no bad value, and counts those that are skipped.

use super::{Checks, Source};
use crate::frame::{Fault, Frame};
use crate::{Batch, Error, ErrorKind, Result, TaskResult};

impl Source {
    /// Calls `each` with the rows of `batch` that count. If one is bad, those are the rows before it, and then it fails.
    pub(crate) fn admit(&self, batch: &Batch, base: u64, each: &mut dyn FnMut(&Frame<'_>) -> TaskResult) -> TaskResult {
        let (mut frame, mut failure) = (Frame::new(batch, self.columns()?, base), None);
        frame.is_unordered = self.is_unordered();
        if let Some(passing) = frame.passing() {
            frame = self.without(frame, passing.values, passing.faults, &mut failure);
        }
        if let Some(early) = self.shared.early.get() {
            let keep = frame.may_pass(early);
            frame = self.without(frame, keep, Vec::new(), &mut failure);
        }
        if self.has_tests() {
            self.shared.tested.iter().zip([batch.len(), frame.len()]).for_each(|(tally, rows)| tally.add(rows as u64));
        }
        let Checks { keys, operands } = &self.shared.checks;
        let mut faults: Vec<_> = keys.iter().flat_map(|key| frame.faults(key)).copied().collect();
        faults.extend(operands.iter().flat_map(|&column| frame.numbers(column).values.too_long(column)));
        if !faults.is_empty() {
            let keep = vec![true; frame.len()];
            frame = self.without(frame, keep, faults, &mut failure);
        }
        if frame.len() > 0 {
            each(&frame).map_err(|error| self.blame(error.into()))?;
        }
        failure.map_or(Ok(()), |error| Err(self.blame(error).into()))
    }

    /// The rows to `keep`, but for those with `faults`. Unless such rows are skipped, the first is the `failure`, and
    /// none after it is kept.
    fn without<'a>(
        &self,
        frame: Frame<'a>,
        mut keep: Vec<bool>,
        mut faults: Vec<Fault>,
        failure: &mut Option<Error>,
    ) -> Frame<'a> {
        faults.sort_by_key(|fault| fault.row);
        faults.dedup_by_key(|fault| fault.row);
        for fault in faults {
            if !(self.tables().skip_bad && fault.is_bad_data()) {
                keep[fault.row..].fill(false);
                *failure = Some(frame.explain(fault));
                break;
            }
            keep[fault.row] = false;
            self.shared.skipped.add(1);
        }
        if keep.contains(&false) { frame.filter(&keep) } else { frame }
    }

    /// Passes on the `error` of a row, unless it is about bad data and such rows are to be skipped.
    #[cold]
    pub(crate) fn skip(&self, error: Error) -> Result<()> {
        if error.kind() != ErrorKind::Data || !self.tables().skip_bad {
            return Err(error);
        }
        self.shared.skipped.add(1);
        Ok(())
    }

    /// Starts the count of skipped rows anew, before the table is read a second time.
    pub(crate) fn forget_skipped(&self) {
        self.shared.skipped.set(0);
        self.table.forget_skipped();
    }

    /// Keeps the count of skipped rows as it is, before a part of the table is read a second time.
    pub(crate) fn settle_skipped(&self) {
        self.shared.skipped_once.get_or_init(|| self.skipped());
    }

    pub(super) fn skipped(&self) -> u64 {
        self.shared.skipped_once.get().copied().unwrap_or(self.shared.skipped.get() + self.table.skipped())
    }
}
