//! What a frame works out once for each entry of a dictionary, and not for each row.

use std::borrow::Cow;

use super::{Column, ColumnId, Data, Frame, chosen};
use crate::Cells;
use crate::value::typed::{Coded, Entries, Series, View, gather};

/// It stands for a result that has not been worked out.
pub(crate) const UNKNOWN: u32 = u32::MAX - 1;

impl<'a> Frame<'a> {
    /// A column in all the rows of its batch, if that has it coded.
    fn coded_batch(&self, column: ColumnId) -> Option<&'a Coded> {
        let Data::Columns(batch, layout) = self.parts[0].data else { return None };
        batch.coded(*layout.places.get(&column).filter(|_| self.columns[column].conventions.nulls.is_empty())?)
    }

    pub(super) fn entries(&self, column: ColumnId) -> Option<&'a Entries> {
        self.coded_batch(column).map(|coded| &*coded.entries)
    }

    /// The dictionary of such a column, and the code of each row.
    pub(crate) fn coded(&self, column: ColumnId) -> Option<(&'a Entries, Cow<'a, [u32]>)> {
        let (coded, rows) = (self.coded_batch(column)?, &self.parts[0].rows);
        Some((
            &coded.entries,
            rows.as_ref().map_or(Cow::Borrowed(&coded.codes[..]), |rows| gather(&coded.codes, rows).into()),
        ))
    }

    /// The same for the one column that all of `columns` are, or are computed from.
    pub(crate) fn coded_source(
        &self,
        columns: impl FnOnce() -> Vec<ColumnId>,
    ) -> Option<(&'a Entries, Cow<'a, [u32]>)> {
        let is_of_file = matches!(self.parts[0].data, Data::Columns(_, layout) if layout.is_of_file);
        let [only] = is_of_file.then(|| self.columns.parts_of(&columns(), Column::is_leaf))?[..] else { return None };
        self.coded(only)
    }

    /// A view of the dictionary of a column, once that pays, and the code of each row.
    pub(super) fn dictionary_view<T: 'a>(
        &self,
        column: ColumnId,
        view: fn(&Entries) -> &View<T>,
        make: impl FnOnce(&Series<'_>) -> Option<T>,
    ) -> Option<(&'a T, Cow<'a, [u32]>)> {
        let entries = self.entries(column)?;
        Some((view(entries).for_rows(self.len(), entries, make)?, self.coded(column)?.1))
    }

    /// The cell of each row in such a view.
    pub(super) fn cells_by_entry(
        &self,
        column: ColumnId,
        view: fn(&Entries) -> &View<Cells<'static>>,
        make: impl FnOnce(&Series<'_>) -> Option<Cells<'static>>,
    ) -> Option<Cells<'a>> {
        self.dictionary_view(column, view, make)
            .map(|(cells, codes)| Cells::within(&cells.bytes, gather(&cells.spans, &codes)))
    }

    /// The result of each row, which is the one among `results` at its place in `slots`. Those that are [`UNKNOWN`] are noted there
    /// as `compute` gives them for a frame of their rows.
    pub(crate) fn remembered<E>(
        &self,
        slots: &[u32],
        results: &mut [u32],
        compute: impl FnOnce(&Self) -> Result<Vec<u32>, E>,
    ) -> Result<Vec<u32>, E> {
        let own = gather(results, slots);
        if !own.iter().fold(false, |any, &result| any | (result == UNKNOWN)) {
            return Ok(own);
        }
        // Only the first row of each slot is computed. Until then its result is any other than unknown.
        let mut rows = chosen(&own.iter().map(|&result| result == UNKNOWN).collect::<Vec<_>>());
        let mut len = 0;
        for index in 0..rows.len() {
            rows[len] = rows[index];
            len += usize::from(std::mem::take(&mut results[slots[rows[index] as usize] as usize]) == UNKNOWN);
        }
        rows.truncate(len);
        let computed = compute((len < self.len()).then(|| self.joined(&rows, None)).as_ref().unwrap_or(self));
        for (index, &row) in rows.iter().enumerate() {
            results[slots[row as usize] as usize] = computed.as_ref().map_or(UNKNOWN, |all| all[index]);
        }
        computed.map(|_| gather(results, slots))
    }

    /// What `compute` gives for each row, if that depends only on `columns` and they have one [coded source](Self::coded_source). The
    /// results are kept with the dictionary, under the address of their `owner`, which has to outlast the task.
    pub(crate) fn per_entry<T>(
        &self,
        owner: &T,
        columns: impl FnOnce() -> Vec<ColumnId>,
        compute: impl FnOnce(&Self) -> Option<Vec<u32>>,
    ) -> Option<Vec<u32>> {
        let ((entries, codes), owner) = (self.coded_source(columns)?, std::ptr::from_ref(owner).addr());
        let kept = entries.results.borrow_mut().extract_if(.., |(own, _)| *own == owner).next();
        let mut results = kept.map_or_else(|| vec![UNKNOWN; entries.values.len()], |(_, results)| results);
        let own = self.remembered(&codes, &mut results, |frame| compute(frame).ok_or(())).ok();
        let all = &mut *entries.results.borrow_mut();
        all.extend((all.len() < Entries::MOST_RESULTS).then_some((owner, results)));
        own
    }
}
