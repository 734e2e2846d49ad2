//! Typed values: their spellings, their arithmetic, and their encodings as keys.

pub(crate) mod decimal;
pub(crate) mod float;
mod integer;
pub(crate) mod long;
pub(crate) mod norm;
pub(crate) mod number;
pub(crate) mod period;
pub(crate) mod small;
pub(crate) mod spreadsheet;
pub(crate) mod text;
pub(crate) mod time;
pub(crate) mod version;

/// Why a value is not of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ValueError {
    /// Completes the sentence "the value ...".
    pub(crate) fault: &'static str,
    /// What to do, if there is more to do than to drop the record.
    pub(crate) advice: Option<&'static str>,
}

impl ValueError {
    pub(crate) const fn as_it(fault: &'static str) -> Self {
        Self { fault, advice: None }
    }

    pub(crate) const fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }
}

/// Whether a cell of a column of numbers or times is blank, or what R, pandas, databases or spreadsheets write for a
/// missing value.
pub(crate) fn is_missing_mark(cell: &[u8]) -> bool {
    const MARKS: [&str; 10] = ["", "NA", "N/A", "#N/A", "<NA>", "NULL", "\\N", "NaN", "NaT", "None"];
    let cell = cell.trim_ascii();
    cell.len() <= 4 && MARKS.iter().any(|mark| mark.as_bytes().eq_ignore_ascii_case(cell))
}

/// The key that `write` encodes.
pub(crate) fn key(write: impl Fn(&mut crate::Encoder<'_>)) -> Vec<u8> {
    let mut key = Vec::new();
    _ = crate::Encoder::fill(&mut key, |out| {
        write(out);
        Ok(())
    });
    key
}
