//! How much of its input a plan reads before it is bound. By default that is only the first rows.

use crate::base::error::Assumed;
use crate::{Config, Error, Result};

/// What an attempt looks at before it binds the plan.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Prescan {
    /// The header of every file, and not only that of the first.
    pub(super) headers: bool,
    /// Every value of the columns that are used.
    pub(super) values: bool,
    /// Every row of the result, before that is written with types.
    pub(super) result: bool,
}

impl Prescan {
    /// The prescan that the submitting process has chosen, so that all the tasks on a cluster do the same.
    pub(super) fn agreed(self, config: &Config) -> Result<Self> {
        config.agree_on(|| Ok((self.headers, self.values))).map(|(headers, values)| Self { headers, values, ..self })
    }

    /// The wider prescan that might keep `error` from recurring.
    pub(super) fn after(self, error: &Error) -> Self {
        let assumed = error.assumed();
        Self {
            headers: self.headers || assumed == Some(Assumed::Headers),
            values: self.values || assumed == Some(Assumed::Types),
            result: self.result || assumed == Some(Assumed::Result),
        }
    }
}
