//! Spark's legacy calendar, which is the Julian one before October 1582 and has Java's local times before 1900.
//!
//! Later dates and times are the same in every calendar. Earlier ones would be read as other days, so they are refused.

use parquet::file::metadata::KeyValue;

use crate::value::typed::Kind;
use crate::value::typed::packed::Cell;
use crate::{Error, Result};

/// 1582-10-15 in days, and 1900-01-01 in seconds, from 1970.
const FIRST_DAY: i64 = -141_427;
const FIRST_SECOND: i64 = -2_208_988_800;

/// Whether the `notes` of a file say that Spark has written it in that calendar, which it always did before version 3.0,
/// and for INT96 before 3.1.
pub(super) fn is_legacy(notes: &[KeyValue], has_int96: bool) -> bool {
    notes.iter().any(|note| match &*note.key {
        "org.apache.spark.legacyDateTime" => true,
        "org.apache.spark.legacyINT96" => has_int96,
        "org.apache.spark.version" => {
            let first_without = if has_int96 { [3, 1] } else { [3, 0] };
            note.value.as_deref().is_some_and(|version| super::statistics::release(version) < first_without)
        }
        _ => false,
    })
}

/// Whether a value of a `kind` is from before the calendars agree.
pub(super) fn is_ancient(kind: &Kind, cell: Cell<'_>) -> bool {
    match (kind, cell) {
        (Kind::Date, Cell::Word(days)) => days < FIRST_DAY,
        (Kind::Timestamp { digits, .. }, Cell::Word(units)) => units < FIRST_SECOND * 10_i64.pow((*digits).into()),
        _ => false,
    }
}

/// Fails if the column `name` has such a value among `words`.
pub(super) fn check(name: &str, kind: &Kind, words: &[i64]) -> Result<()> {
    if !words.iter().min().is_some_and(|&least| is_ancient(kind, Cell::Word(least))) {
        return Ok(());
    }
    Err(Error::data(format!(
        "column {name} has a date before 1582 or a time before 1900 in Spark's legacy calendar; have Spark write the file \
         anew, with datetimeRebaseModeInWrite and int96RebaseModeInWrite set to CORRECTED"
    )))
}
