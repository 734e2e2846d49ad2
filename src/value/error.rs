//! A value that is not of its type.

/// Why a value is not of its type.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ValueError {
    /// Completes the sentence "the value ...".
    pub(crate) fault: &'static str,
    /// What to do, if there is more to do than to drop the record.
    pub(crate) advice: Option<&'static str>,
    /// Whether the record is sound, and it is the value or the job that can be read two ways. `--skip-bad` never
    /// drops such a record.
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
