//! The path of an emitted pair: into a buffer, which is handed to a drain when it is full.
//!
//! A shuffle, an output and a following mapper are all drains, so `emit` is the same few instructions
//! for each, and the dynamic call comes once per buffer.

use std::sync::{Arc, Mutex};

use super::buffer::Buffer;
use super::plan::BATCH_CAPACITY;
use super::table::BATCH_SIZE;
use crate::base::error::{Error, ErrorKind, Place, Result, catch};
use crate::base::memory;
use crate::base::sync::Locked;
use crate::codec::{Encode, Encoder};

/// Where a task's pairs stand in the order of its stage.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TaskId {
    /// The task's number. Tasks are handed out in this order, with no gaps.
    pub(crate) index: u64,
    /// The part file that it belongs to.
    pub(crate) part: u64,
    /// Its number among the tasks of that part.
    pub(crate) turn: u64,
    pub(crate) ends_part: bool,
}

/// Takes the pairs of one worker.
pub(crate) trait Drain: Send {
    /// Starts a task.
    fn begin(&mut self, task: TaskId) -> Result<()>;

    /// Takes the rows in `buffer`, and may scribble on the rest of it.
    fn drain(&mut self, buffer: &mut Buffer) -> Result<()>;

    /// Forgets all that the task has given it, and starts it again.
    fn restart(&mut self) -> Result<()> {
        Err(cannot_restart())
    }

    /// Ends the task.
    fn end(&mut self) -> Result<()> {
        Ok(())
    }

    /// Passes on what it holds across tasks, and frees the memory that held it.
    fn shed(&mut self) -> Result<()> {
        Ok(())
    }

    /// Ends the worker.
    fn finish(&mut self) -> Result<()> {
        Ok(())
    }
}

/// How the workers of a stage take in pairs.
#[derive(Clone)]
pub(crate) struct Intake {
    capacity: usize,
    limit: usize,
    /// The bytes at the start of each key that its partition will be written to.
    skip: usize,
    budget: usize,
    /// The plan has room for one pair that is larger than a worker's buffer.
    oversize: Arc<Mutex<()>>,
}

impl Intake {
    /// For a drain that wants as many rows at once as `capacity` holds.
    pub(crate) fn whole(capacity: usize, budget: usize) -> Self {
        Self { capacity, limit: capacity, skip: 0, budget, oversize: Arc::default() }
    }

    /// For a drain that wants rows while they are still in the first-level cache.
    pub(crate) fn batched(budget: usize) -> Self {
        Self { limit: BATCH_SIZE, ..Self::whole(BATCH_CAPACITY, budget) }
    }

    /// For a drain that wants as many rows at once as `capacity` holds, and takes turns with this intake at a long pair.
    pub(crate) fn resized(self, capacity: usize) -> Self {
        Self { capacity, limit: capacity, ..self }
    }

    pub(crate) fn skipping(self, skip: usize) -> Self {
        Self { skip, ..self }
    }

    pub(crate) fn buffer(&self) -> Result<Buffer> {
        let mut buffer = Buffer::new(self.capacity)?;
        buffer.set_limit(self.limit);
        Ok(buffer)
    }
}

/// A buffer with its drain.
pub(crate) struct Collector<'a> {
    pub(crate) intake: &'a Intake,
    pub(crate) buffer: &'a mut Buffer,
    pub(crate) drain: &'a mut dyn Drain,
}

impl Collector<'_> {
    #[inline(always)]
    pub(crate) fn reborrow(&mut self) -> Collector<'_> {
        Collector { intake: self.intake, buffer: self.buffer, drain: self.drain }
    }

    #[inline(always)]
    pub(crate) fn push_pair<K: ?Sized, V: ?Sized>(
        &mut self,
        window: &[u8],
        key: &(impl Encode<K> + ?Sized),
        value: &(impl Encode<V> + ?Sized),
    ) -> Result<()> {
        self.push(
            window,
            #[inline(always)]
            |out| {
                key.encode(out, true)?;
                out.end_key();
                value.encode(out, true)
            },
        )
    }

    /// Adds the pair that `write` encodes. `write` runs again if the pair did not fit.
    #[inline(always)]
    pub(crate) fn push(&mut self, window: &[u8], mut write: impl FnMut(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        match self.buffer.push(window, self.intake.skip, &mut write)? {
            None => Ok(()),
            Some(len) => self.push_after_flush(len, write),
        }
    }

    #[cold]
    #[inline(never)]
    fn push_after_flush(&mut self, len: usize, mut write: impl FnMut(&mut Encoder<'_>) -> Result<()>) -> Result<()> {
        let skip = self.intake.skip;
        self.make_room_for(len, &mut |buffer| match buffer.push(&[], skip, &mut write)? {
            None => Ok(()),
            Some(_) => Err(Error::usage("a pair was longer when it was encoded a second time")),
        })
    }

    fn make_room_for(&mut self, len: usize, push: &mut dyn FnMut(&mut Buffer) -> Result<()>) -> Result<()> {
        let Intake { capacity, limit, budget, .. } = *self.intake;
        if len > memory::max_pair(budget) {
            return Err(too_long(len));
        }
        self.flush()?;
        let needed = Buffer::capacity_for(len);
        if needed <= limit {
            return push(self.buffer);
        }
        let mut oversize = None;
        if needed <= capacity {
            self.buffer.set_limit(needed);
        } else {
            oversize = Some(self.intake.oversize.locked());
            placeless(|| self.drain.shed()).inspect_err(|error| self.buffer.lost = Some(error.copy()))?;
            *self.buffer = Buffer::new(needed)?;
        }
        let result = push(self.buffer).and_then(|()| self.flush());
        match oversize {
            Some(_) => self.buffer.lost = std::mem::replace(self.buffer, self.intake.buffer()?).lost,
            None => self.buffer.set_limit(limit),
        }
        result
    }

    /// Forgets all that the task has emitted.
    pub(crate) fn restart(&mut self) -> Result<()> {
        self.buffer.clear();
        self.drain.restart()
    }

    /// Hands the buffered rows to the drain. Once that has failed it always does, so that user code which
    /// carries on after a failed `emit` cannot commit a result with a hole in it.
    pub(crate) fn flush(&mut self) -> Result<()> {
        if let Some(error) = &self.buffer.lost {
            return Err(error.copy());
        }
        if self.buffer.rows == 0 {
            return Ok(());
        }
        let result = placeless(|| self.drain.drain(self.buffer));
        self.buffer.clear();
        result.inspect_err(|error| self.buffer.lost = Some(error.copy()))
    }
}

/// A drain works on many rows at once, so the record that happened to fill the buffer is not to blame.
fn placeless(work: impl FnOnce() -> Result<()>) -> Result<()> {
    catch(work).map_err(|error| error.blame(None, |_| Place::default()))
}

pub(crate) fn cannot_restart() -> Error {
    Error::usage("only a task that feeds a shuffle with no combiner, or a part file of its own, can restart")
}

fn too_long(len: usize) -> Error {
    let error = Error::new(ErrorKind::Budget, format!("a key and value of {len} bytes do not fit the memory budget"));
    if len > memory::max_pair(usize::MAX) {
        error.advise("no budget admits more than 2000 MiB")
    } else {
        error.advise(&memory::advise_budget(4 * len))
    }
}
