//! Several tasks writing one file, in turn.
//!
//! The task whose turn it is writes straight through. One that is ahead keeps its bytes in a spool. In a file that
//! can be written at any offset, it only reserves their place when its turn comes, and writes them after the turn.

use std::collections::VecDeque;
use std::io::{self, Write};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, RwLock};
use std::time::Duration;

use crate::base::error::{Error, Result};
use crate::base::memory::{KIB, Pages};
use crate::base::sync::{Locked, unpoisoned};
use crate::io::compression::{Finish, WriteAt};
use crate::shuffle::{Runtime, Spool};

/// Large enough that a write costs little more than its copy, and small enough to stay in the cache.
const WRITE_SIZE: usize = 256 * KIB;
/// A spool compresses only records that fit its blocks.
const SPOOL_RECORD: usize = 32 * KIB;

/// An open output file.
pub(super) struct OrderedFile<'a> {
    name: PathBuf,
    out: Mutex<Option<Box<dyn Finish + 'a>>>,
    by_offset: Option<Arc<dyn WriteAt>>,
    /// A stream's header waits for the bytes after it, so that `head -n 1` cannot leave between two small writes.
    held: Mutex<Vec<u8>>,
    /// The last bytes so far, if they [depend on what follows](PartWriter::put_last).
    last: Mutex<Option<LastBytes>>,
    /// The bytes that have their place.
    reserved: AtomicU64,
    /// Held by each task that writes after its turn.
    writing: RwLock<()>,
    turn: AtomicU64,
    /// How many pairs the turns so far have written.
    pub(super) pairs: AtomicU64,
    /// How many tasks have nothing left to do but wait for their turn.
    idle: AtomicUsize,
    waiting: Mutex<()>,
    passed: Condvar,
}

/// Some bytes as they are if more follow them, and as they are at the end of their file.
type LastBytes = [Vec<u8>; 2];

impl<'a> OrderedFile<'a> {
    pub(super) fn new(name: PathBuf, out: Box<dyn Finish + 'a>) -> Arc<Self> {
        let (held, last, reserved, writing, turn, pairs, idle, waiting, passed) = Default::default();
        let (by_offset, out) = (out.by_offset(), Mutex::new(Some(out)));
        Arc::new(Self { name, out, by_offset, held, last, reserved, writing, turn, pairs, idle, waiting, passed })
    }

    /// The turn after those that are done.
    pub(super) fn turn(&self) -> u64 {
        self.turn.load(SeqCst)
    }

    /// The place of the next `len` bytes. Only the task whose turn it is may ask.
    fn reserve(&self, len: u64) -> Range<u64> {
        let start = self.reserved.fetch_add(len, SeqCst);
        start..start + len
    }

    /// A file that cannot be written at any `offset` has to be given its bytes in order.
    fn write(&self, bytes: &[u8], offset: u64) -> Result<()> {
        let written = match &self.by_offset {
            Some(file) => file.write_at(bytes, offset),
            None if offset == 0 && bytes.len() < SPOOL_RECORD => {
                self.held.locked().extend_from_slice(bytes);
                Ok(())
            }
            None => self.out.locked().as_mut().map_or(Ok(()), |out| match std::mem::take(&mut *self.held.locked()) {
                held if held.is_empty() => out.write_all(bytes),
                held => out.write_all(&[&held, bytes].concat()),
            }),
        };
        written.map_err(|cause| Error::io("write", &self.name, cause))
    }

    /// Writes the bytes that have waited to learn whether the file ends with them.
    fn write_last(&self, is_end: bool) -> Result<()> {
        let Some(last) = self.last.locked().take() else { return Ok(()) };
        let bytes = &last[usize::from(is_end)];
        self.write(bytes, self.reserve(bytes.len() as u64).start)
    }

    pub(super) fn close(&self) -> Result<()> {
        self.write_last(true)?;
        let _written = unpoisoned(self.writing.write());
        if self.by_offset.is_none() {
            self.write(&[], u64::MAX)?;
        }
        let out = self.out.locked().take();
        out.map_or(Ok(()), Finish::finish).map_err(|cause| Error::io("write", &self.name, cause))
    }
}

/// What an [`OutputFormat`](crate::OutputFormat) writes to. It is buffered, and also a [`Write`].
pub struct PartWriter<'a> {
    buffer: Pages,
    used: usize,
    runtime: Arc<Runtime>,
    file: Option<Arc<OrderedFile<'a>>>,
    turn: u64,
    /// The task, which gives up waiting if one before it fails.
    task: u64,
    spool: Spool,
    /// The places of the first bytes in the spool, and the number of those that have none yet.
    places: VecDeque<Range<u64>>,
    unplaced: u64,
    written: u64,
    last: Option<LastBytes>,
    /// How many more records than one the task's pairs have [counted as](Self::count_as).
    more_records: u64,
}

impl<'a> PartWriter<'a> {
    /// `memory` is that for bytes that have to wait for their turn.
    pub(super) fn new(runtime: &Arc<Runtime>, memory: usize) -> Result<Self> {
        let (buffer, spool) = (Pages::new(WRITE_SIZE)?, Spool::new(runtime, memory)?);
        let (runtime, places, last) = (runtime.clone(), VecDeque::new(), None);
        Ok(Self {
            buffer,
            used: 0,
            runtime,
            file: None,
            turn: 0,
            task: 0,
            spool,
            places,
            unplaced: 0,
            written: 0,
            last,
            more_records: 0,
        })
    }

    pub(super) fn start(&mut self, file: Arc<OrderedFile<'a>>, turn: u64, task: u64) {
        (self.file, self.turn, self.task) = (Some(file), turn, task);
        (self.used, self.written, self.unplaced, self.last, self.more_records) = (0, 0, 0, None, 0);
        self.places.clear();
        self.spool.clear();
    }

    /// How many bytes the task has written.
    pub(super) fn len(&self) -> u64 {
        self.written + self.used as u64
    }

    /// A number that is greater for each later task of a file.
    #[cfg(feature = "ops")]
    pub(crate) fn turn(&self) -> u64 {
        self.turn
    }

    /// Has the pair that is being written count as so many `records`, which are at least one.
    #[cfg(feature = "parquet")]
    pub(crate) fn count_as(&mut self, records: u64) {
        self.more_records += records - 1;
    }

    /// Writes `bytes`.
    #[inline(always)]
    pub fn put(&mut self, bytes: &[u8]) -> Result<()> {
        match self.buffer.get_mut(self.used..self.used + bytes.len()) {
            Some(room) => {
                room.copy_from_slice(bytes);
                self.used += bytes.len();
                Ok(())
            }
            None => self.put_after_send(bytes),
        }
    }

    /// How many more bytes can be put, and still be [taken back](Self::take_back).
    #[cfg(feature = "ops")]
    #[inline(always)]
    pub(crate) fn room(&self) -> usize {
        WRITE_SIZE - self.used
    }

    /// Takes back the last `len` bytes, for which there was [room](Self::room).
    #[cfg(feature = "ops")]
    pub(crate) fn take_back(&mut self, len: usize) -> Vec<u8> {
        self.used -= len;
        self.buffer[self.used..][..len].into()
    }

    /// Ends the task with `bytes`; or with `at_end` in their place, if no later task writes anything to the file.
    #[cfg(feature = "ops")]
    pub(crate) fn put_last(&mut self, bytes: Vec<u8>, at_end: Vec<u8>) {
        self.written += bytes.len() as u64;
        self.last = Some([bytes, at_end]);
    }

    #[cold]
    fn put_after_send(&mut self, mut bytes: &[u8]) -> Result<()> {
        // Whole buffers keep the writes aligned to pages.
        while self.used + bytes.len() > WRITE_SIZE {
            let (fits, rest) = bytes.split_at(WRITE_SIZE - self.used);
            self.buffer[self.used..].copy_from_slice(fits);
            (self.used, bytes) = (WRITE_SIZE, rest);
            self.send()?;
        }
        self.put(bytes)
    }

    fn send(&mut self) -> Result<()> {
        self.runtime.check_task(self.task)?;
        let Some(file) = self.file.clone() else { return Ok(()) };
        // Writing now would keep an idle task waiting longer than spooling does.
        let holds_up = file.by_offset.is_none() || file.idle.load(SeqCst) > 0;
        if file.turn() != self.turn || (holds_up && file.by_offset.is_some() && self.spool.has_room(self.used)) {
            let len = std::mem::take(&mut self.used);
            (self.written, self.unplaced) = (self.written + len as u64, self.unplaced + len as u64);
            let size = if self.spool.has_room(len) { WRITE_SIZE } else { SPOOL_RECORD };
            return self.buffer[..len].chunks(size).try_for_each(|chunk| self.spool.push(chunk));
        }
        match holds_up && self.turn > 0 {
            true => self.runtime.clone().serial("write", || self.write_in_turn(&file)),
            false => self.write_in_turn(&file),
        }
    }

    fn write_in_turn(&mut self, file: &OrderedFile<'_>) -> Result<()> {
        let offset = self.reserve(file)?;
        if file.by_offset.is_none() {
            self.write_spool(file)?;
        }
        file.write(&self.buffer[..std::mem::take(&mut self.used)], offset)
    }

    /// Gives all the bytes so far their places, and tells that of the buffer.
    fn reserve(&mut self, file: &OrderedFile<'_>) -> Result<u64> {
        if self.unplaced > 0 || self.used > 0 || self.last.is_some() {
            file.write_last(false)?;
        }
        if self.unplaced > 0 {
            self.places.push_back(file.reserve(std::mem::take(&mut self.unplaced)));
        }
        self.written += self.used as u64;
        Ok(file.reserve(self.used as u64).start)
    }

    fn write_spool(&mut self, file: &OrderedFile<'_>) -> Result<()> {
        self.spool.rewind()?;
        while let Some(place) = self.places.front_mut()
            && let Some(bytes) = self.spool.next_record()?
        {
            file.write(bytes, place.start)?;
            place.start += bytes.len() as u64;
            self.places.pop_front_if(|place| place.is_empty());
        }
        self.spool.clear();
        Ok(())
    }

    /// Waits for the task's turn, writes what is left of its `pairs`, and passes the turn on. Gives the file.
    pub(super) fn end_turn(&mut self, pairs: u64) -> Result<Option<Arc<OrderedFile<'a>>>> {
        let Some(file) = self.file.clone() else { return Ok(None) };
        file.idle.fetch_add(1, SeqCst);
        let mut waiting = file.waiting.locked();
        while file.turn() != self.turn {
            self.runtime.check_task(self.task)?;
            waiting = unpoisoned(file.passed.wait_timeout(waiting, Duration::from_millis(20))).0;
        }
        drop(waiting);
        file.idle.fetch_sub(1, SeqCst);
        if file.by_offset.is_none() {
            self.send()?;
            self.pass_turn(&file, pairs);
        } else {
            self.runtime.check_task(self.task)?;
            let (_writing, offset) = (unpoisoned(file.writing.read()), self.reserve(&file)?);
            self.pass_turn(&file, pairs);
            self.write_spool(&file)?;
            file.write(&self.buffer[..std::mem::take(&mut self.used)], offset)?;
        }
        Ok(self.file.take())
    }

    fn pass_turn(&mut self, file: &OrderedFile<'_>, pairs: u64) {
        debug_assert_eq!(file.turn(), self.turn, "only the task whose turn it is passes it on");
        self.last.take().into_iter().for_each(|last| *file.last.locked() = Some(last));
        file.pairs.fetch_add(pairs, SeqCst);
        self.runtime.record(|report| {
            report.output_bytes += self.written;
            report.output_records += pairs + self.more_records;
        });
        let _waiting = file.waiting.locked();
        file.turn.fetch_add(1, SeqCst);
        file.passed.notify_all();
    }
}

impl Write for PartWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.write_all(bytes).map(|()| bytes.len())
    }

    #[inline(always)]
    fn write_all(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.put(bytes).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
