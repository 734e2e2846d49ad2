//! What the mappers of frames have in common.

use std::sync::Mutex;
use std::thread::ThreadId;

use crate::base::memory::{KIB, MIB};
use crate::base::scan;
use crate::base::sync::Locked;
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

/// What a stage of a pipeline keeps from one frame to the next. There is one for each thread that is at work at the same time, and a thread
/// mostly gets the one that it has had before.
pub(crate) struct PerThread<T>(Mutex<Vec<(ThreadId, T)>>);

impl<T: Default> PerThread<T> {
    pub(crate) fn new() -> Self {
        Self(Mutex::default())
    }

    /// Lends one to `work`. A new one is made while there are fewer idle ones than the `threads` of the job.
    pub(crate) fn with<R>(&self, threads: usize, work: impl FnOnce(&mut T) -> R) -> R {
        let (thread, mut idle) = (std::thread::current().id(), self.0.locked());
        let place = idle.iter().position(|(own, _)| *own == thread).or((idle.len() >= threads).then_some(0));
        let mut own = place.map(|place| idle.remove(place).1).unwrap_or_default();
        drop(idle);
        let result = work(&mut own);
        self.0.locked().push((thread, own));
        result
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
