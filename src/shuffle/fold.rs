//! A combiner as the shuffle sees it: on encoded values.

use super::buffer::Buffer;
use super::span::Span;
use super::table::CombineTable;
use crate::base::error::{Error, Result};
use crate::base::memory::KIB;

/// Values that would pass this size together are left apart, so that combining needs little memory.
pub(super) const MAX_STATE: usize = 128 * KIB;

/// Makes a fold for each worker.
pub(crate) type FoldFactory<'a> = dyn Fn() -> Result<Box<dyn Fold + Send + 'a>> + Send + Sync + 'a;

pub(crate) trait Fold {
    /// Combines `value` into `state` if the result has the same length, and tells whether it did.
    fn in_place(&mut self, state: &mut [u8], value: &[u8]) -> Result<bool>;

    /// Replaces `out` with the combination of `state` and `value`.
    fn rebuild(&mut self, key: &[u8], state: &[u8], value: &[u8], out: &mut Vec<u8>) -> Result<()>;

    /// Adds to an `error` of the two methods above that it happened at `key`.
    fn blame(&self, error: Error, key: &[u8]) -> Error;

    /// Ends the worker.
    fn finish(&mut self) -> Result<()>;

    /// [`CombineTable::absorb`], compiled for this fold so that `in_place` is inlined in its loop.
    fn absorb(&mut self, table: &mut CombineTable, batch: &Buffer) -> Result<bool> {
        table.absorb(self, batch)
    }
}

/// The combination of the values of one key as they pass by in sorted order.
#[derive(Default)]
pub(super) struct Accumulator {
    bytes: Vec<u8>,
    spare: Vec<u8>,
}

impl Accumulator {
    pub(super) fn start(&mut self, value: &[u8]) {
        self.bytes.clear();
        self.bytes.extend_from_slice(value);
    }

    /// Combines `value` in, unless it is too large.
    pub(super) fn add(&mut self, fold: &mut dyn Fold, key: &[u8], value: &[u8]) -> Result<bool> {
        if self.bytes.len() + value.len() > MAX_STATE {
            return Ok(false);
        }
        if !fold.in_place(&mut self.bytes, value).map_err(|error| fold.blame(error, key))? {
            fold.rebuild(key, &self.bytes, value, &mut self.spare).map_err(|error| fold.blame(error, key))?;
            std::mem::swap(&mut self.bytes, &mut self.spare);
        }
        Ok(true)
    }

    pub(super) fn value(&self) -> Span<'_> {
        Span::new(&self.bytes, 0, self.bytes.len())
    }
}
