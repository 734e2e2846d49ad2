//! The rows of a frame as a [block](crate::value::typed::block) of a typed result.

use super::{ColumnId, Form, Frame};
use crate::Result;
use crate::value::typed::block::{Indexed, renumbered, write_block};
use crate::value::typed::{Field, Series, Stored};

/// A block has codes of two bytes.
const MOST_CODED_ROWS: usize = 1 << 16;

impl Frame<'_> {
    /// Makes `out` the block that has `columns` as the types of `fields`.
    pub(crate) fn write_block(&self, columns: &[ColumnId], fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        columns.iter().try_for_each(|&column| self.check_written(column))?;
        let indexed = columns.iter().zip(fields).map(|(&column, field)| {
            let may_be_coded =
                self.columns[column].form == Form::Typed && !field.kind.is_word() && self.len() <= MOST_CODED_ROWS;
            let own = match may_be_coded.then(|| self.used_entries(column)).flatten() {
                Some(coded) => coded,
                None => self.result_series(column, field)?.into(),
            };
            Ok((own, &field.kind))
        });
        write_block(indexed, self.len(), out)
    }

    /// A coded column of strings with only the entries that its rows have, so that no other value can leak into the result.
    fn used_entries(&self, column: ColumnId) -> Option<Indexed<'_>> {
        let (entries, codes) = self.coded(column).filter(|(entries, _)| entries.values.len() <= 16 * self.len())?;
        let (used, codes) = renumbered(&codes, entries.values.len());
        let values @ Stored::Bytes(_) = entries.values.select(Some(&used)) else { return None };
        let nulls = used.iter().map(|&code| code == entries.null()).collect();
        Some(Indexed { entries: Series { nulls, ..values.into() }, codes: Some(codes) })
    }
}
