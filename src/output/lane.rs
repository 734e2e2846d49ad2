//! Several tasks writing one file, in turn.
//!
//! The task whose turn it is writes straight through. One that is ahead keeps its bytes in a spool, and
//! writes them when its turn comes.

use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::compression::Finish;
use crate::error::{Error, Result};
use crate::memory::{KIB, Pages};
use crate::shuffle::{Runtime, Spool};
use crate::sync::{Locked, unpoisoned};

/// Large enough that a write costs little more than its copy, and small enough to stay in the cache.
const WRITE_SIZE: usize = 256 * KIB;
/// A spool compresses only records that fit its blocks.
const SPOOL_RECORD: usize = 32 * KIB;

/// An open output file.
pub(super) struct Lane<'a> {
    name: PathBuf,
    out: Mutex<Option<Box<dyn Finish + 'a>>>,
    turn: AtomicU64,
    /// How many pairs the turns so far have written.
    pub(super) pairs: AtomicU64,
    waiting: Mutex<()>,
    passed: Condvar,
}

impl<'a> Lane<'a> {
    pub(super) fn new(name: PathBuf, out: Box<dyn Finish + 'a>) -> Arc<Self> {
        let (turn, pairs, waiting, passed) = Default::default();
        Arc::new(Self { name, out: Mutex::new(Some(out)), turn, pairs, waiting, passed })
    }

    /// The turn after those that are done.
    pub(super) fn turn(&self) -> u64 {
        self.turn.load(SeqCst)
    }

    fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut out = self.out.locked();
        out.as_mut().map_or(Ok(()), |out| out.write_all(bytes)).map_err(|cause| Error::io("write", &self.name, cause))
    }

    pub(super) fn close(&self) -> Result<()> {
        let out = self.out.locked().take();
        out.map_or(Ok(()), Finish::finish).map_err(|cause| Error::io("write", &self.name, cause))
    }
}

/// What an [`OutputFormat`](crate::OutputFormat) writes to. It is buffered, and also a [`Write`].
pub struct PartWriter<'a> {
    buffer: Pages,
    used: usize,
    runtime: Arc<Runtime>,
    lane: Option<Arc<Lane<'a>>>,
    turn: u64,
    /// The task, which gives up waiting if one before it fails.
    task: u64,
    ahead: Spool,
    written: u64,
}

impl<'a> PartWriter<'a> {
    /// `ahead` is the memory for bytes that have to wait for their turn.
    pub(super) fn new(runtime: &Arc<Runtime>, ahead: usize) -> Result<Self> {
        let (buffer, ahead) = (Pages::new(WRITE_SIZE)?, Spool::new(runtime, ahead)?);
        Ok(Self { buffer, used: 0, runtime: runtime.clone(), lane: None, turn: 0, task: 0, ahead, written: 0 })
    }

    pub(super) fn start(&mut self, lane: Arc<Lane<'a>>, turn: u64, task: u64) {
        (self.lane, self.turn, self.task) = (Some(lane), turn, task);
        (self.used, self.written) = (0, 0);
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
        let Some(lane) = &self.lane else { return Ok(()) };
        let len = std::mem::take(&mut self.used);
        self.written += len as u64;
        if lane.turn() != self.turn {
            let size = if self.ahead.has_room(len) { WRITE_SIZE } else { SPOOL_RECORD };
            return self.buffer[..len].chunks(size).try_for_each(|chunk| self.ahead.push(chunk));
        }
        if !self.ahead.is_empty() {
            self.ahead.rewind()?;
            while let Some(bytes) = self.ahead.next_record()? {
                lane.write(bytes)?;
            }
            self.ahead.clear();
        }
        lane.write(&self.buffer[..len])
    }

    /// Waits for the task's turn, writes what is left of its `pairs`, and passes the turn on. Gives the lane.
    pub(super) fn end_turn(&mut self, pairs: u64) -> Result<Option<Arc<Lane<'a>>>> {
        let Some(lane) = self.lane.clone() else { return Ok(None) };
        let mut waiting = lane.waiting.locked();
        while lane.turn() != self.turn {
            self.runtime.check_task(self.task)?;
            waiting = unpoisoned(lane.passed.wait_timeout(waiting, Duration::from_millis(20))).0;
        }
        drop(waiting);
        self.send()?;
        lane.pairs.fetch_add(pairs, SeqCst);
        self.runtime.record(|report| {
            report.output_bytes += self.written;
            report.output_records += pairs;
        });
        let _waiting = lane.waiting.locked();
        lane.turn.fetch_add(1, SeqCst);
        lane.passed.notify_all();
        Ok(self.lane.take())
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
