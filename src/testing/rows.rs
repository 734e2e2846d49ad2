//! Rows for a test.

use crate::format::text::OwnedRow;
use crate::{InputFormat, Result, Table};

/// The rows that `table` reads from a file that has `text`, to give to a driver or to a function of your own.
///
/// ```
/// use millrace::testing::{MapDriver, rows};
/// use millrace::{Emitter, Format, Row, Table};
///
/// let row = rows(Table::new(Format::Csv).select(["country"]), "id,country\n7,NO\n")?.remove(0);
/// MapDriver::new(|_: u64, row: &Row, out: &mut Emitter<[u8], u64>| out.emit(&*row.get(0), 1))
///     .with_input(row)
///     .with_output(*b"NO", 1)
///     .run_test();
/// # Ok::<(), millrace::Error>(())
/// ```
pub fn rows(table: Table, text: impl AsRef<[u8]>) -> Result<Vec<OwnedRow>> {
    let (text, mut batches, mut rows) = (text.as_ref(), table.clone().batches(), Vec::new());
    let start = batches.begin(text, true)?.unwrap_or(text.len());
    batches.read(&text[start..], start as u64, |_, batch| {
        rows.extend(batch.owned_rows());
        Ok(())
    })?;
    table.check_columns_found().map(|()| rows)
}
