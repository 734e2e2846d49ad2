//! A [`Scratch`] on a cluster. What each task adds is a segment, which is published when its job has succeeded.
//!
//! A task cannot know how much those before it add. So the offsets that it gives out have the number of its segment in their high
//! bits. A plain offset counts through all the segments in order.

use std::io::Write;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Scratch;
use crate::base::memory::MIB;
use crate::base::sync::unpoisoned;
use crate::{Error, Result};

/// It marks an offset that has the number of a segment, above so many bits.
const NUMBERED: u64 = 1 << 62;
const BITS: u32 = 40;

/// Fills a buffer with the bytes at an offset of a segment.
pub(crate) type ReadSegment = Box<dyn Fn(&mut [u8], u64) -> Result<()> + Send + Sync>;

pub(super) struct Segment {
    /// Where it lies among all the bytes.
    start: u64,
    end: u64,
    read: ReadSegment,
}

impl Scratch {
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Forgets what this process has added. What it adds from now on is to be published after that of so many other `tasks`.
    pub(crate) fn start_segment(&self, tasks: u64) {
        let number = unpoisoned(self.0.segments.read()).len() as u64 + tasks;
        self.0.base.store(NUMBERED | number << BITS, Relaxed);
        self.0.len.store(0, Relaxed);
    }

    pub(crate) fn has_empty_segment(&self) -> bool {
        self.0.len.load(Relaxed) == 0
    }

    /// Writes what this process has added, and gives the number of those bytes.
    pub(crate) fn copy_segment(&self, out: &mut dyn Write, failed: impl Fn(std::io::Error) -> Error) -> Result<u64> {
        let (len, mut buffer) = (self.0.len.load(Relaxed), Vec::new());
        if len >> BITS > 0 {
            return Err(Error::data("a task has stored more than 1 TiB").advise("give the job more reducers"));
        }
        for offset in (0..len).step_by(MIB) {
            buffer.resize((len - offset).min(MIB as u64) as usize, 0);
            self.read_own(&mut buffer, offset)?;
            out.write_all(&buffer).map_err(&failed)?;
        }
        Ok(len)
    }

    /// Adds the next segment, which has `len` bytes.
    pub(crate) fn publish(&self, len: u64, read: ReadSegment) {
        let segments = &mut *unpoisoned(self.0.segments.write());
        let start = segments.last().map_or(0, |last| last.end);
        segments.push(Segment { start, end: start + len, read });
    }

    pub(super) fn len_of_segments(&self) -> Option<u64> {
        unpoisoned(self.0.segments.read()).last().map(|last| last.end)
    }

    pub(super) fn read_segments(&self, mut out: &mut [u8], mut offset: u64) -> Result<()> {
        let (segments, past_end) = (unpoisoned(self.0.segments.read()), || Error::data("stored rows are damaged"));
        if offset >= NUMBERED {
            let own = segments.get(((offset - NUMBERED) >> BITS) as usize).ok_or_else(past_end)?;
            offset = own.start + offset % (1 << BITS);
        }
        while !out.is_empty() {
            let own = segments.get(segments.partition_point(|own| own.end <= offset)).ok_or_else(past_end)?;
            let (first, rest) = out.split_at_mut((own.end - offset).min(out.len() as u64) as usize);
            (own.read)(first, offset - own.start)?;
            (offset, out) = (offset + first.len() as u64, rest);
        }
        Ok(())
    }
}
