//! Finds out what the items of an iterator own on the heap, which their type does not tell.
//!
//! It watches the process's resident memory while a split's items are taken. Other threads make that grow too, mostly
//! in bursts, so only growth that lasts through several windows counts. A wrong guess only makes the splits smaller.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use super::KIB;

/// The most items between two looks at the clock.
const LONGEST_STEP: usize = 16;
/// The least time between two looks at the memory, each of which takes a microsecond or two. Little can be allocated
/// and written in this time.
const INTERVAL: Duration = Duration::from_micros(100);
/// Resident memory is counted in batches of pages, so less growth than this says nothing.
const SMALLEST_WINDOW: usize = 256 * KIB;

pub(crate) struct HeapGauge {
    statm: File,
    /// The most that an item has been seen to weigh.
    pub(crate) weight: usize,
    /// The growth that ends a window.
    window: usize,
    /// The resident bytes and the number of items when this window began.
    start: (usize, usize),
    /// The growth for each item in the last windows of this split.
    recent: [usize; 3],
    next_look: usize,
    looked: Instant,
}

impl HeapGauge {
    /// `None` on a system that does not tell.
    pub(crate) fn new() -> Option<Self> {
        let statm = File::open("/proc/self/statm").ok()?;
        Some(Self { statm, weight: 0, window: 0, start: (0, 0), recent: [0; 3], next_look: 0, looked: Instant::now() })
    }

    fn resident(&self) -> Option<usize> {
        let mut text = [0; 128];
        let len = self.statm.read_at(&mut text, 0).ok()?;
        let pages: usize = str::from_utf8(&text[..len]).ok()?.split(' ').nth(1)?.parse().ok()?;
        Some(pages * rustix::param::page_size())
    }

    /// Starts on a split that may take `size` bytes.
    pub(crate) fn begin(&mut self, size: usize) {
        (self.window, self.start) = ((size / 8).max(SMALLEST_WINDOW), (self.resident().unwrap_or(0), 0));
        (self.recent, self.next_look) = ([0; 3], 1);
    }

    /// Tells it that the split has `count` items by now.
    #[inline]
    pub(crate) fn observe(&mut self, count: usize) {
        if count >= self.next_look {
            self.look(count);
        }
    }

    fn look(&mut self, count: usize) {
        self.next_look = count + ((count - self.start.1) / 8).clamp(1, LONGEST_STEP);
        let now = Instant::now();
        if now - self.looked < INTERVAL {
            return;
        }
        self.looked = now;
        let resident = self.resident().unwrap_or(0);
        let growth = resident.saturating_sub(self.start.0);
        if growth >= self.window {
            self.recent = [self.recent[1], self.recent[2], growth / (count - self.start.1)];
            self.weight = self.weight.max(self.recent.into_iter().min().unwrap_or(0));
            (self.start, self.next_look) = ((resident, count), count + 1);
        }
    }
}
