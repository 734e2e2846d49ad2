//! Typed values: their spellings, their arithmetic, and their encodings as keys.

pub(crate) mod dates;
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

pub(crate) use crate::text::is_missing_mark;

/// Why a value is not of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ValueError {
    /// Completes the sentence "the value ...".
    pub(crate) fault: &'static str,
    /// What to do, if there is more to do than to drop the record.
    pub(crate) advice: Option<&'static str>,
    /// Whether the record is sound, and it is the job that can be read two ways. `--skip-bad` never drops such a record.
    pub(crate) is_ambiguous: bool,
}

impl ValueError {
    pub(crate) const fn as_it(fault: &'static str) -> Self {
        Self { fault, advice: None, is_ambiguous: false }
    }

    pub(crate) const fn ambiguous(self) -> Self {
        Self { is_ambiguous: true, ..self }
    }

    pub(crate) const fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }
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
