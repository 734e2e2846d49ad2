//! What the user has said about the spelling of values.

use jiff::tz::TimeZone;

use super::text::is_missing_mark;
use super::time::Dates;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Conventions {
    pub(crate) decimal_mark: Option<u8>,
    pub(crate) dates: Option<Dates>,
    pub(crate) zone: Option<TimeZone>,
    /// The marks of a missing value, if they are not the usual ones.
    pub(crate) nulls: Vec<Vec<u8>>,
}

impl Conventions {
    /// How PostgreSQL and MySQL write null.
    pub(crate) const DUMPED_NULL: &[u8] = b"\\N";

    /// Whether `cell` stands for a missing value even among text.
    #[inline]
    pub(crate) fn is_null(&self, cell: &[u8]) -> bool {
        match &self.nulls[..] {
            [] => cell == Self::DUMPED_NULL,
            nulls => nulls.iter().any(|null| null == cell.trim_ascii()),
        }
    }

    /// Whether it does so among numbers, times or booleans.
    #[inline]
    pub(crate) fn is_missing(&self, cell: &[u8]) -> bool {
        if self.nulls.is_empty() { is_missing_mark(cell) } else { cell.trim_ascii().is_empty() || self.is_null(cell) }
    }
}
