//! Typed values: their spellings, and their encodings as keys.

pub(super) mod decimal;
pub(super) mod float;
pub(super) mod number;
pub(super) mod short;
pub(super) mod time;
pub(super) mod version;

/// Why a value is not of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Unfit {
    /// Completes the sentence "the value ...".
    pub(super) fault: &'static str,
    /// What to do, if there is more to do than to drop the record.
    pub(super) advice: Option<&'static str>,
}

impl Unfit {
    const fn as_it(fault: &'static str) -> Self {
        Self { fault, advice: None }
    }

    const fn advise(self, advice: &'static str) -> Self {
        Self { advice: Some(advice), ..self }
    }
}
