//! What an earlier job has kept, as the input of a later one.

use std::collections::VecDeque;
use std::ops::Range;

use crate::io::scratch::Scratch;
use crate::{Config, Input, InputSize, Result, Split, TaskResult};

/// Numbered records, any range of which is a split.
pub(crate) trait Sliced: Split + Sync {
    fn range(&self) -> Range<u64>;

    fn slice(&self, range: Range<u64>) -> Self;

    /// Where a first slice of about `size` bytes ends. It has at least one record.
    fn end_of_slice(&self, size: u64) -> u64;

    /// The bytes that it holds.
    fn memory(&self) -> usize {
        0
    }
}

pub(crate) struct Slices<S> {
    whole: S,
    /// The ranges that have not been handed out, and whether each of them is one split.
    left: VecDeque<Range<u64>>,
    are_parts: bool,
}

impl<S: Sliced> Slices<S> {
    /// With `parts`, it has so many splits, with about the same number of records in each.
    pub(crate) fn new(whole: S, parts: Option<usize>) -> Self {
        let Range { mut start, end } = whole.range();
        let part = |left| {
            let len = (end - start).div_ceil(left);
            start += len;
            start - len..start
        };
        Self { whole, left: (1..=parts.unwrap_or(1) as u64).rev().map(part).collect(), are_parts: parts.is_some() }
    }

    fn next_slice(&mut self, size: u64) -> Option<S> {
        let range = std::iter::from_fn(|| self.left.pop_front()).find(|own| self.are_parts || !own.is_empty())?;
        let end = if self.are_parts { range.end } else { self.whole.slice(range.clone()).end_of_slice(size) };
        if end < range.end {
            self.left.push_front(end..range.end);
        }
        Some(self.whole.slice(range.start..end))
    }

    fn size(&self) -> u64 {
        self.left.iter().map(|range| self.whole.slice(range.clone()).size()).sum()
    }
}

impl<S: Sliced> Input for Slices<S> {
    type Record = S::Record;
    type Split = S;

    fn open(&mut self, _: &Config) -> Result<InputSize> {
        let splits = self.are_parts.then_some(self.left.len() as u64);
        Ok(InputSize { bytes: Some(self.size()), splits, memory: self.whole.memory() })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<S>> {
        // Rows that go straight to one file wait for their turn, so small splits keep them in the cache.
        Ok(self.next_slice(size.min(2 << 20) as u64))
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::io::input::Divisible> {
        Ok(self)
    }
}

#[cfg(feature = "yarn")]
mod shares {
    use super::{Sliced, Slices};
    use crate::io::input::{Divisible, InputFile, Share};
    use crate::{Config, Result, Signature};

    impl<S: Sliced> Divisible for Slices<S> {
        fn survey(&mut self, _: &Config, size: u64) -> Result<Vec<InputFile>> {
            // A sample has the start of each share, which is to be a small part of it.
            let (size, are_parts) = ((self.size() / 256).max(8 << 20).min(size), self.are_parts);
            let slices = std::iter::from_fn(|| self.next_slice(size));
            Ok(slices.map(|own| InputFile::kept(own.range(), own.size(), are_parts)).collect())
        }

        fn assign(&mut self, shares: Vec<Share>) {
            let range = |Share { range, is_sample, .. }| match range? {
                range if is_sample && !range.is_empty() => Some(range.start..self.whole.slice(range).end_of_slice(1)),
                range => Some(range),
            };
            self.left = shares.into_iter().filter_map(range).collect();
        }

        fn sign_format(&self, _: &mut Signature) {}
    }
}

/// Entries of one width. A record is many of them.
pub(crate) struct Entries {
    scratch: Scratch,
    numbers: Range<u64>,
    width: u64,
}

impl Entries {
    const IN_RECORD: u64 = 1024;

    /// Those of `scratch` that have some `numbers`. Each has `width` bytes.
    pub(crate) fn new(scratch: &Scratch, numbers: Range<u64>, width: u64) -> Self {
        Self { scratch: scratch.clone(), numbers, width }
    }

    pub(crate) fn input(self) -> Slices<Self> {
        Slices::new(self, None)
    }
}

impl Sliced for Entries {
    fn range(&self) -> Range<u64> {
        self.numbers.clone()
    }

    fn slice(&self, numbers: Range<u64>) -> Self {
        Self::new(&self.scratch, numbers, self.width)
    }

    fn end_of_slice(&self, size: u64) -> u64 {
        self.numbers.end.min(self.numbers.start + (size / self.width).max(Self::IN_RECORD))
    }
}

impl Split for Entries {
    type Record = [u8];

    fn size(&self) -> u64 {
        (self.numbers.end - self.numbers.start) * self.width
    }

    fn read(&self, mut each: impl FnMut(u64, &[u8]) -> TaskResult) -> TaskResult {
        let mut record = Vec::new();
        for first in self.range().step_by(Self::IN_RECORD as usize) {
            record.resize((Self::IN_RECORD.min(self.numbers.end - first) * self.width) as usize, 0);
            self.scratch.read_at(&mut record, first * self.width)?;
            each(first * self.width, &record)?;
        }
        Ok(())
    }
}
