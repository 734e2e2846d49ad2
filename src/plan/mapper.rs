//! What the mappers of frames have in common.

use crate::base::memory::{KIB, MIB};
use crate::base::scan;
use crate::frame::Frame;
use crate::{BoxError, Emitter, Encode, Encoder, Error, ErrorKind, Task, TaskResult};

/// A mapper that combines keeps nothing of a frame with a longer record than this.
pub(crate) const LONGEST_KEPT: usize = 256 * KIB;

/// The bytes that the table of such a mapper may take. After a reducer it has none for combining, and its task's are the reducer's.
pub(crate) fn table_memory(task: &Task) -> usize {
    if task.memory() > task.config().task_memory { task.memory().min(1024 * MIB) } else { MIB / 2 }
}

/// Calls `each` with the number of every row, and blames that row for its error.
#[inline(always)]
pub(crate) fn each_row(frame: &Frame<'_>, mut each: impl FnMut(usize) -> TaskResult) -> TaskResult {
    #[cold]
    fn blame(error: BoxError, frame: &Frame<'_>, row: usize) -> BoxError {
        match Error::from(error) {
            error
                if error.is_placed()
                    || matches!(error.kind(), ErrorKind::Io | ErrorKind::BrokenPipe | ErrorKind::Cancelled) =>
            {
                error.into()
            }
            error => frame.blame(error, row).into(),
        }
    }
    scan::widest(
        #[inline(always)]
        || {
            for row in 0..frame.len() {
                each(row).map_err(|error| blame(error, frame, row))?;
            }
            Ok(())
        },
    )
}

/// Maps the rows that pass the tests, a frame at a time. No key that the job has selected has a fault in them.
pub(crate) trait FrameMapper<K: ?Sized, V: ?Sized>: Clone + Send + Sync {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult;

    /// See [`Mapper::combines`](crate::Mapper::combines).
    fn combines(&self) -> bool {
        false
    }

    /// See [`Mapper::cleanup`](crate::Mapper::cleanup).
    fn cleanup(&mut self, _: &mut Emitter<'_, K, V>) -> TaskResult {
        Ok(())
    }
}

impl<K: ?Sized, V: ?Sized, F> FrameMapper<K, V> for F
where
    F: FnMut(&Frame<'_>, &mut Emitter<'_, K, V>) -> TaskResult + Clone + Send + Sync,
{
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, K, V>) -> TaskResult {
        self(frame, out)
    }
}

/// What each task makes for itself. A clone has none yet.
pub(crate) struct PerTask<T>(Option<Box<T>>);

impl<T> PerTask<T> {
    pub(crate) fn new() -> Self {
        Self(None)
    }

    #[inline(always)]
    pub(crate) fn get_or_make<E>(&mut self, make: impl FnOnce() -> Result<T, E>) -> Result<&mut T, E> {
        Ok(match &mut self.0 {
            Some(made) => made,
            none => none.insert(Box::new(make()?)),
        })
    }

    pub(crate) fn take(&mut self) -> Option<Box<T>> {
        self.0.take()
    }
}

impl<T> Clone for PerTask<T> {
    fn clone(&self) -> Self {
        Self(None)
    }
}

/// A key or value that a closure writes in place.
pub(crate) struct EncodeWith<F>(pub(crate) F);

impl<F: Fn(&mut Encoder<'_>) -> crate::Result<()>> Encode<[u8]> for EncodeWith<F> {
    #[inline(always)]
    fn encode(&self, out: &mut Encoder<'_>, _: bool) -> crate::Result<()> {
        self.0(out)
    }
}
