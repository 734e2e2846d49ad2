//! The rows of a frame as a [block](crate::value::typed::block) of a typed result.

use super::{ColumnId, Frame};
use crate::Result;
use crate::value::typed::block::{Indexed, renumbered, write_block};
use crate::value::typed::{Field, Series, Stored};

/// A block has codes of two bytes.
const MOST_CODED_ROWS: usize = 1 << 16;

impl Frame<'_> {
    /// Makes `out` the block that has `columns` as the types of `fields`.
    pub(crate) fn write_block(&self, columns: &[ColumnId], fields: &[Field], out: &mut Vec<u8>) -> Result<()> {
        columns.iter().try_for_each(|&column| self.check_written(column))?;
        let texts: Vec<_> = columns.iter().map(|&column| self.result_text(column)).collect();
        let indexed = columns.iter().zip(fields).zip(&texts).map(|((&column, field), text)| {
            let own = match text {
                Some(text) => {
                    Series::parse(&field.kind, text).map_err(|why| field.blame(why).at(Default::default()))?.into()
                }
                None if !field.kind.is_word()
                    && self.len() <= MOST_CODED_ROWS
                    && let Some(coded) = self.used_entries(column) =>
                {
                    coded
                }
                None => self.series(column).map(|(series, _)| series.select(None)).unwrap_or_default().into(),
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
