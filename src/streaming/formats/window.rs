//! A read buffer that holds whole records, within the budget.
//!
//! Each window has a modest size of its own. The budget has room for one task's long records, so a window
//! that has to grow waits until no other thread has a grown one.

use std::io::{self, Read};
use std::sync::{Arc, Condvar, Mutex};
use std::thread::{self, ThreadId};

use memmap2::MmapMut;

use crate::base::memory::{KIB, MIB, RECORD_CEILING, advise_budget};
use crate::base::sync::{Locked, unpoisoned};
use crate::io::input::container::Unpacker;
use crate::{Config, Error, ErrorKind, Result};

/// What is read at once. It stays in the cache while it is parsed.
const READ_SIZE: usize = 256 * KIB;
/// WindowLimits beyond the longest record, for its framing and for a key such as an offset.
const FRAMING: usize = 4 * KIB;

/// The memory that the readers of one job may use.
#[derive(Clone)]
pub(crate) struct WindowLimits {
    /// The size of a window that has not grown.
    pub(crate) usual: usize,
    /// The size of one that has.
    pub(crate) longest: usize,
    /// The largest history that a decompressor may keep.
    pub(crate) history: usize,
    gate: Arc<Gate>,
}

impl WindowLimits {
    pub(crate) fn new(config: &Config) -> Self {
        Self {
            usual: (config.budget() / config.max_threads() / 256).clamp(READ_SIZE, 16 * MIB),
            longest: config.max_record() + FRAMING,
            history: (config.budget() / 16).min(128 * MIB),
            gate: Arc::default(),
        }
    }

    /// Refuses a length, which may come from damaged data, before anything is allocated for it.
    pub(crate) fn admit(&self, len: usize) -> Result<usize> {
        if len <= self.longest { Ok(len) } else { Err(self.too_long(len)) }
    }

    /// Waits for a turn at the room for long records.
    pub(super) fn permit(&self) -> Box<dyn std::any::Any> {
        Box::new(Gate::enter(&self.gate))
    }

    pub(super) fn too_long(&self, len: usize) -> Error {
        let advice = if len <= RECORD_CEILING { advise_budget(8 * len) } else { "no budget admits it".into() };
        Error::new(ErrorKind::Budget, format!("a record of {len} bytes does not fit the memory budget; {advice}"))
    }

    /// Tasks decode their files side by side, so none needs helper threads.
    pub(super) fn unpacker<'u>(&self, name: &'u std::path::Path) -> Unpacker<'u> {
        Unpacker { name, is_text: true, window: self.history, budget_per_byte: 16, parallel: (0, 0) }
    }

    pub(super) fn history_too_large(&self) -> Error {
        let advice = advise_budget(16 * (self.history + 1).next_power_of_two());
        Error::new(ErrorKind::Budget, format!("the decoder's window does not fit the memory budget; {advice}"))
    }

    fn endless(&self) -> Error {
        let limit = self.longest - FRAMING;
        let message = format!("a record is longer than {limit} bytes; it needs a --memory of 8 times its length");
        Error::new(ErrorKind::Budget, message)
    }
}

pub(crate) struct Window {
    room: WindowLimits,
    usual: MmapMut,
    grown: Option<(MmapMut, Permit)>,
    start: usize,
    end: usize,
    /// Where in its stream the data starts.
    pub(crate) offset: u64,
}

impl Window {
    pub(crate) fn new(room: &WindowLimits) -> Result<Self> {
        Ok(Self { room: room.clone(), usual: allocate(room.usual)?, grown: None, start: 0, end: 0, offset: 0 })
    }

    pub(crate) fn room(&self) -> &WindowLimits {
        &self.room
    }

    /// What has been read and not consumed.
    #[inline]
    pub(crate) fn data(&self) -> &[u8] {
        &self.grown.as_ref().map_or(&self.usual, |(memory, _)| memory)[self.start..self.end]
    }

    /// Whether nothing more can be read before something is consumed.
    pub(crate) fn is_full(&self) -> bool {
        self.end - self.start == self.room.longest
    }

    #[inline]
    pub(crate) fn consume(&mut self, len: usize) {
        self.start += len;
        self.offset += len as u64;
        let left = self.end - self.start;
        if let Some((memory, _permit)) = self.grown.take_if(|_| len > 0 && left < self.usual.len()) {
            self.usual[..left].copy_from_slice(&memory[self.start..self.end]);
            (self.start, self.end) = (0, left);
        }
    }

    /// Drops the data, to go on at `offset` of some stream.
    pub(crate) fn reset(&mut self, offset: u64) {
        (self.grown, self.start, self.end, self.offset) = (None, 0, 0, offset);
    }

    /// Reads once, and gives the number of new bytes: 0 at the end of the stream.
    pub(crate) fn fill(&mut self, from: &mut (impl Read + ?Sized)) -> io::Result<usize> {
        if self.is_full() {
            return Err(io::Error::other(self.room.endless()));
        }
        let len = self.end - self.start;
        if len == self.usual.len() && self.grown.is_none() {
            let permit = Gate::enter(&self.room.gate);
            let mut memory = allocate(self.room.longest).map_err(io::Error::other)?;
            memory[..len].copy_from_slice(&self.usual);
            self.grown = Some((memory, permit));
        }
        let memory = self.grown.as_mut().map_or(&mut self.usual, |(memory, _)| memory);
        if self.start > 0 {
            memory.copy_within(self.start..self.end, 0);
            (self.start, self.end) = (0, len);
        }
        let limit = memory.len().min(len + READ_SIZE);
        loop {
            match from.read(&mut memory[len..limit]) {
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                result => return result.inspect(|read| self.end += read),
            }
        }
    }

    /// Reads until there are `len` bytes, and tells whether the stream had as many.
    #[inline]
    pub(crate) fn need(&mut self, len: usize, from: &mut (impl Read + ?Sized)) -> io::Result<bool> {
        while self.end - self.start < len {
            self.room.admit(len).map_err(io::Error::other)?;
            if self.fill(from)? == 0 {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

fn allocate(len: usize) -> Result<MmapMut> {
    MmapMut::map_anon(len)
        .map_err(|cause| Error::new(ErrorKind::Budget, format!("cannot allocate {len} bytes: {cause}; lower --memory")))
}

/// Admits one thread at a time, as often as it likes: a task can have a long record both coming and going.
#[derive(Default)]
struct Gate {
    holder: Mutex<(Option<ThreadId>, usize)>,
    freed: Condvar,
}

struct Permit(Arc<Gate>);

impl Gate {
    fn enter(gate: &Arc<Self>) -> Permit {
        let us = Some(thread::current().id());
        let holder = gate.holder.locked();
        let holder = gate.freed.wait_while(holder, |(thread, permits)| *permits > 0 && *thread != us);
        let mut holder = unpoisoned(holder);
        *holder = (us, holder.1 + 1);
        Permit(gate.clone())
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.0.holder.locked().1 -= 1;
        self.0.freed.notify_all();
    }
}
