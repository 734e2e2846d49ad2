//! Good manners with the page cache.
//!
//! Data that fits there is left to the kernel. Data that does not would only push out everything else, and fill a
//! small cgroup with dirty pages; so it is written back at a steady pace, and dropped once it is done with.
//! Elsewhere than on Linux, none of this does anything.
#![cfg_attr(target_os = "linux", expect(unsafe_code, reason = "sync_file_range has no safe wrapper"))]

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::sync::LazyLock;

use super::{KIB, MIB, total_memory};

static MEMORY: LazyLock<u64> = LazyLock::new(|| total_memory() as u64);
/// The cache holds files in pieces of up to this size, and drops only whole ones.
const LARGEST_FOLIO: u64 = 2 * MIB as u64;

/// Whether a stream of `bytes` is too large to stay in the cache.
pub(crate) fn outgrows_cache(bytes: u64) -> bool {
    bytes > 4 * MIB as u64 && bytes > *MEMORY / 2
}

/// How far ahead to fetch in each of the thousands of runs that a merge may read.
pub(crate) fn fetch_step() -> u64 {
    (*MEMORY >> 15).clamp(64 * KIB as u64, 512 * KIB as u64).next_power_of_two()
}

#[derive(Clone, Copy)]
pub(crate) enum Hint {
    /// Start reading it.
    Soon,
    /// Drop what of it is clean and not mapped.
    Done,
    /// Read no further in the file than is asked.
    Scattered,
}

#[cfg(target_os = "linux")]
pub(crate) fn hint(file: &File, range: Range<u64>, hint: Hint) {
    use rustix::fs::{Advice, fadvise};
    let advice = match hint {
        Hint::Soon => Advice::WillNeed,
        Hint::Done => Advice::DontNeed,
        Hint::Scattered => Advice::Random,
    };
    if let Ok(len) = range.end.saturating_sub(range.start).try_into() {
        let _ = fadvise(file, range.start, Some(len), advice);
    }
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn hint(_: &File, _: Range<u64>, _: Hint) {}

/// Drops `range`, and what dropping the range before it had to leave.
pub(crate) fn drop_behind(file: &File, range: Range<u64>) {
    hint(file, range.start / LARGEST_FOLIO * LARGEST_FOLIO..range.end, Hint::Done);
}

/// Starts writing `range` back, and waits for that if asked to.
#[cfg(target_os = "linux")]
fn write_back(file: &File, range: Range<u64>, wait: bool) -> io::Result<()> {
    use std::os::fd::AsRawFd;
    let waits = if wait { libc::SYNC_FILE_RANGE_WAIT_BEFORE | libc::SYNC_FILE_RANGE_WAIT_AFTER } else { 0 };
    let (start, len) = (range.start as _, (range.end - range.start) as _);
    // SAFETY: it takes no pointers, and the descriptor is open.
    if unsafe { libc::sync_file_range(file.as_raw_fd(), start, len, libc::SYNC_FILE_RANGE_WRITE | waits) } == 0 {
        return Ok(());
    }
    // A failure of the disk is reported only once, so it must be passed on. Any other means "not supported".
    let error = io::Error::last_os_error();
    if matches!(error.raw_os_error(), Some(libc::EIO | libc::ENOSPC | libc::EDQUOT)) { Err(error) } else { Ok(()) }
}

#[cfg(not(target_os = "linux"))]
fn write_back(_: &File, _: Range<u64>, _: bool) -> io::Result<()> {
    Ok(())
}

/// Follows a writer through its file.
#[derive(Clone, Copy, Default)]
pub(crate) struct WriteBehind {
    sent: u64,
    dropped: u64,
}

impl WriteBehind {
    /// Starts the write-back of what lies before `end`. If `dropping`, it also waits for older bytes, and drops them.
    pub(crate) fn follow(&mut self, file: &File, end: u64, dropping: bool) -> io::Result<()> {
        let step = || (*MEMORY / 256).clamp(256 * KIB as u64, 8 * MIB as u64);
        if end < self.sent + 256 * KIB as u64 || end < self.sent + step() {
            return Ok(());
        }
        write_back(file, std::mem::replace(&mut self.sent, end)..end, false)?;
        let old = self.dropped..end.saturating_sub(4 * step());
        if dropping && !old.is_empty() {
            write_back(file, old.clone(), true)?;
            self.dropped = old.end;
            drop_behind(file, old);
        }
        Ok(())
    }
}

/// Reads a file from its start, and drops what it has read if it is part of a stream that outgrows the cache.
pub(crate) struct ReadBehind {
    file: File,
    dropping: bool,
    read: Range<u64>,
}

impl ReadBehind {
    pub(crate) fn new(file: File, dropping: bool) -> Self {
        Self { file, dropping, read: 0..0 }
    }
}

impl Read for ReadBehind {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let len = self.file.read(out)?;
        self.read.end += len as u64;
        if self.dropping && self.read.end - self.read.start >= LARGEST_FOLIO {
            drop_behind(&self.file, self.read.clone());
            self.read.start = self.read.end;
        }
        Ok(len)
    }
}
