//! Values and their types: how numbers, times and text are spelt, computed with and encoded as keys.
//!
//! A reader of tables needs only `text`. The rest is for the built-in jobs.

#[cfg(feature = "ops")]
mod conventions;
#[cfg(feature = "ops")]
pub(crate) mod dates;
#[cfg(feature = "ops")]
pub(crate) mod decimal;
#[cfg(feature = "ops")]
pub(crate) mod dictionary;
#[cfg(feature = "ops")]
pub(crate) mod distance;
#[cfg(feature = "ops")]
mod error;
#[cfg(feature = "ops")]
pub(crate) mod float;
#[cfg(feature = "ops")]
mod integer;
#[cfg(feature = "ops")]
pub(crate) mod long;
#[cfg(feature = "ops")]
pub(crate) mod number;
#[cfg(feature = "ops")]
pub(crate) mod period;
#[cfg(feature = "ops")]
pub(crate) mod recent;
#[cfg(feature = "ops")]
pub(crate) mod shortest;
#[cfg(feature = "ops")]
pub(crate) mod small;
#[cfg(feature = "ops")]
pub(crate) mod spreadsheet;
#[cfg(feature = "ops")]
pub(crate) mod terms;
pub(crate) mod text;
#[cfg(feature = "ops")]
pub(crate) mod time;
#[cfg(feature = "ops")]
pub(crate) mod typed;

#[cfg(feature = "ops")]
pub(crate) use self::{conventions::Conventions, error::ValueError, text::is_missing_mark};

/// The key that `write` encodes.
#[cfg(feature = "ops")]
pub(crate) fn key(write: impl Fn(&mut crate::Encoder<'_>)) -> Vec<u8> {
    let mut key = Vec::new();
    _ = crate::Encoder::fill(&mut key, |out| {
        write(out);
        Ok(())
    });
    key
}
