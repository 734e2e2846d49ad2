//! Some bytes of a file in memory, mapped or read.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::sync::{Arc, Mutex, Weak};

use super::mapped::Mapped;
use crate::base::error::Result;
use crate::base::memory::{KIB, MIB, Pages};
use crate::base::sync::Locked;

/// A window of up to this size comes from the allocator.
const SMALL: usize = 128 * KIB;
/// A larger buffer has huge pages, which cost little to get again.
const LARGEST_KEPT: usize = 2 * MIB;

pub(super) struct Window {
    bytes: Bytes,
    range: Range<usize>,
}

enum Bytes {
    Mapped(Mapped),
    Small(Vec<u8>),
    /// With the place that it goes back to.
    Large(Pages, Weak<Mutex<Vec<Pages>>>),
}

/// Keeps two buffers of a file's windows to use them again: the faults of new pages cost as much as reading does.
#[derive(Default)]
pub(super) struct Buffers(Arc<Mutex<Vec<Pages>>>);

impl Buffers {
    /// An empty window that has room for `len` bytes.
    pub(super) fn window(&self, len: usize) -> Result<Window> {
        if len <= SMALL {
            return Ok(Window { bytes: Bytes::Small(vec![0; len]), range: 0..0 });
        }
        let size = len.next_multiple_of(64 * KIB);
        let kept = self.0.locked().pop().filter(|pages| pages.len() >= size);
        let pages = kept.map_or_else(|| Pages::new(size), Ok)?;
        Ok(Window { bytes: Bytes::Large(pages, Arc::downgrade(&self.0)), range: 0..0 })
    }

    /// The same bytes with room for `len`. A large window gets the `most` that it may need, since untouched pages
    /// cost nothing.
    pub(super) fn enlarge(&self, window: Window, len: usize, most: usize) -> Result<Window> {
        if matches!(&window.bytes, Bytes::Large(pages, _) if pages.len() >= len) {
            return Ok(window);
        }
        let mut larger = self.window(if len <= SMALL { len } else { most.max(len) })?;
        larger.writable()[..window.len()].copy_from_slice(window.get());
        larger.range.end = window.len();
        Ok(larger)
    }
}

impl Window {
    pub(super) fn mapped(file: &File, offset: u64, len: usize) -> io::Result<Self> {
        Ok(Self { bytes: Bytes::Mapped(Mapped::new(file, offset, len)?), range: 0..len })
    }

    /// The bytes of `buffer` from `start` on.
    pub(super) fn of_buffer((buffer, start): (Vec<u8>, usize)) -> Self {
        Self { range: start..buffer.len(), bytes: Bytes::Small(buffer) }
    }

    pub(super) fn len(&self) -> usize {
        self.range.len()
    }

    pub(super) fn get(&self) -> &[u8] {
        &(match &self.bytes {
            Bytes::Mapped(map) => map.bytes(),
            Bytes::Small(bytes) => bytes,
            Bytes::Large(pages, _) => pages,
        })[self.range.clone()]
    }

    fn writable(&mut self) -> &mut [u8] {
        match &mut self.bytes {
            Bytes::Mapped(_) => &mut [],
            Bytes::Small(bytes) => bytes,
            Bytes::Large(pages, _) => pages,
        }
    }

    /// Lets `read` add bytes until there are `len`. It gives their number.
    pub(super) fn extend(&mut self, len: usize, read: impl FnOnce(&mut [u8]) -> io::Result<usize>) -> io::Result<()> {
        let room = self.range.end..len;
        read(&mut self.writable()[room]).map(|more| self.range.end += more)
    }

    pub(super) fn truncate(&mut self, len: usize) {
        self.range.end = self.range.start + len;
    }

    /// Readies a mapped window for being read in full.
    pub(super) fn populate(&self) {
        if let Bytes::Mapped(map) = &self.bytes {
            map.populate();
        }
    }

    /// Whether every page that was touched was really there.
    pub(super) fn is_whole(&self) -> bool {
        !matches!(&self.bytes, Bytes::Mapped(map) if !map.is_whole())
    }
}

impl Drop for Window {
    fn drop(&mut self) {
        if let Bytes::Large(pages, home) = std::mem::replace(&mut self.bytes, Bytes::Small(Vec::new()))
            && let Some(home) = home.upgrade().filter(|_| pages.len() <= LARGEST_KEPT)
            && let mut kept = home.locked()
            && kept.len() < 2
        {
            kept.push(pages);
        }
    }
}
