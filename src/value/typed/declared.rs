//! What Parquet and Arrow know of a column, which is kept for the output.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_schema::{DataType, FieldRef, TimeUnit};
use parquet::basic::LogicalType;

/// What a file says of a column beyond its [`Kind`](super::Kind).
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Declared {
    /// The field in the layout of its arrays. It also tells which nested values are never null.
    pub(crate) stored: FieldRef,
    /// The field as its writer had it, with its zone, dictionary or extension type, if the file tells that.
    pub(crate) original: Option<FieldRef>,
    /// The annotation of each of its leaves in Parquet's schema. A leaf has `Variant` if the group round it has.
    pub(crate) annotations: Vec<Option<LogicalType>>,
    pub(crate) table: Arc<TableNotes>,
}

/// What the writers of a table have noted of it, as far as that is true of any of its rows in any order.
#[derive(Clone, Debug, Default, PartialEq)]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct TableNotes {
    /// The names of its columns, for which alone the `entries` hold.
    pub(crate) columns: Vec<String>,
    pub(crate) entries: BTreeMap<String, String>,
    /// The values of each ordered category, in their order.
    pub(crate) categories: BTreeMap<String, Vec<Vec<u8>>>,
}

impl Declared {
    /// The values of the column in their order, if it is an ordered category and they are known.
    pub(crate) fn categories(&self) -> Option<&[Vec<u8>]> {
        self.table.categories.get(self.stored.name()).map(Vec::as_slice)
    }

    pub(crate) fn has_variant(&self) -> bool {
        self.annotations.iter().any(|annotation| matches!(annotation, Some(LogicalType::Variant(_))))
    }

    pub(crate) fn duration_unit(&self) -> Option<TimeUnit> {
        if let DataType::Duration(unit) = self.original.as_ref()?.data_type() { Some(*unit) } else { None }
    }
}
