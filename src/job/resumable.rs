//! What a checkpoint needs of the first stage of a job, to go on where an earlier try stopped.

use crate::base::error::Result;
use crate::base::signature::Signature;

/// The part of the input that has been handed out.
#[derive(Clone, Default)]
pub(super) struct Passed {
    /// The size that was asked for, and how many splits in a row were cut to it.
    pub(super) splits: Vec<(u64, u64)>,
    pub(super) tasks: u64,
    pub(super) bytes: u64,
}

pub(super) trait Resumable: Sync {
    fn sign(&self, signature: &mut Signature) -> Result<()>;
    fn tasks(&self) -> u64;
    fn passed(&self) -> Passed;

    /// Hands out, to nobody, what an earlier try had.
    fn skip(&self, passed: Passed) -> Result<()>;
}
