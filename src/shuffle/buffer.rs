//! The buffer that pairs are emitted into.
//!
//! A row is the key's length and the value's, four bytes each, then the key and the value. Each row also
//! reserves `ROW_RESERVE` bytes behind the last row, for the sort's entries or the table's slots. All
//! of it is one allocation, so no mix of long and short rows can touch more than the capacity.

use super::span::{PAD, Span};
use crate::base::error::{Error, Result};
use crate::base::memory::Pages;
use crate::codec::Encoder;

pub(super) const HEADER: usize = 8;
pub(super) const ROW_RESERVE: usize = 32;
/// Room for padding, and for aligning what follows the rows.
const TAIL: usize = 2 * PAD;
/// In a key's length: the row was replaced by a later one.
const DEAD: u32 = 1 << 31;

pub(crate) struct Buffer {
    pub(super) pages: Pages,
    pub(super) used: usize,
    pub(super) rows: usize,
    /// Rows may not reach past this: `limit`, less what they reserve.
    end: usize,
    limit: usize,
    /// Why rows were lost, if a drain failed on them.
    pub(super) lost: Option<Error>,
}

/// A row, by the offset of its key.
#[derive(Clone, Copy)]
pub(super) struct Row {
    pub(super) at: usize,
    pub(super) key_len: usize,
    pub(super) value_len: usize,
}

impl Row {
    /// The row whose key starts at `at`.
    #[inline(always)]
    pub(super) fn read(bytes: &[u8], at: usize) -> Self {
        let lengths = u64::from_le_bytes(bytes[at - HEADER..at].try_into().unwrap_or_default());
        Self { at, key_len: lengths as u32 as usize, value_len: (lengths >> 32) as usize }
    }

    #[inline(always)]
    pub(super) fn key(self, bytes: &[u8]) -> Span<'_> {
        Span::new(bytes, self.at, self.key_len)
    }

    #[inline(always)]
    pub(super) fn value(self, bytes: &[u8]) -> Span<'_> {
        Span::new(bytes, self.at + self.key_len, self.value_len)
    }

    /// The first live row at or after `offset`, which moves past it.
    #[inline(always)]
    pub(super) fn next(bytes: &[u8], offset: &mut usize, used: usize) -> Option<Self> {
        while *offset < used {
            let row = Self::read(bytes, *offset + HEADER);
            *offset = row.at + (row.key_len & !DEAD as usize) + row.value_len;
            if row.key_len & DEAD as usize == 0 {
                return Some(row);
            }
        }
        None
    }
}

impl Buffer {
    pub(crate) fn new(capacity: usize) -> Result<Self> {
        let mut buffer = Self { pages: Pages::new(capacity)?, used: 0, rows: 0, end: 0, limit: 0, lost: None };
        buffer.set_limit(capacity);
        Ok(buffer)
    }

    /// The capacity that one pair of `len` bytes needs.
    pub(super) fn capacity_for(len: usize) -> usize {
        len + HEADER + ROW_RESERVE + TAIL
    }

    pub(crate) fn rows(&self) -> usize {
        self.rows
    }

    /// The bytes of its keys and values.
    pub(crate) fn pair_bytes(&self) -> usize {
        self.used - self.rows * HEADER
    }

    pub(super) fn capacity(&self) -> usize {
        self.pages.len()
    }

    /// Empties the buffer, and makes it count as full at `limit` bytes.
    pub(super) fn set_limit(&mut self, limit: usize) {
        self.limit = limit.min(self.capacity());
        self.clear();
    }

    pub(super) fn clear(&mut self) {
        (self.used, self.rows) = (0, 0);
        self.end = self.limit.saturating_sub(TAIL + ROW_RESERVE);
    }

    /// Adds the pair that `write` encodes, after `skip` zeros, four at most, as room for a partition's number.
    /// If there is no room, gives its length; it may then have been written past the limit, within the capacity.
    #[inline(always)]
    pub(super) fn push(
        &mut self,
        window: &[u8],
        skip: usize,
        write: &mut impl FnMut(&mut Encoder<'_>) -> Result<()>,
    ) -> Result<Option<usize>> {
        let room = &mut self.pages[self.used + HEADER..];
        room[..4].fill(0);
        let mut encoder = Encoder::new(&mut room[skip..], window);
        write(&mut encoder)?;
        let (key_len, len) = encoder.lengths();
        Ok((!self.commit(skip + key_len, len - key_len)).then_some(skip + len))
    }

    /// Adds a copy of a pair, and gives the offset of its key. `None` means that there is no room.
    #[inline(always)]
    pub(super) fn push_copy(&mut self, key: Span<'_>, value: Span<'_>) -> Option<usize> {
        let at = self.used + HEADER;
        self.commit(key.len, value.len).then(|| {
            key.copy_after::<PAD>(0, &mut self.pages[at..]);
            value.copy_after::<PAD>(0, &mut self.pages[at + key.len..]);
            at
        })
    }

    /// Adds all the rows of `other`, if they fit.
    pub(super) fn append(&mut self, other: &Self) -> bool {
        let fits = self.used + other.used + other.rows * ROW_RESERVE <= self.end;
        if fits {
            self.pages[self.used..self.used + other.used].copy_from_slice(&other.pages[..other.used]);
            self.used += other.used;
            self.rows += other.rows;
            self.end -= other.rows * ROW_RESERVE;
        }
        fits
    }

    #[inline(always)]
    fn commit(&mut self, key_len: usize, value_len: usize) -> bool {
        let next = self.used + HEADER + key_len + value_len;
        if next > self.end {
            return false;
        }
        let lengths = key_len as u64 | (value_len as u64) << 32;
        self.pages[self.used..self.used + HEADER].copy_from_slice(&lengths.to_le_bytes());
        self.used = next;
        self.rows += 1;
        self.end = self.end.saturating_sub(ROW_RESERVE);
        true
    }

    /// Hides `row` from everything that walks the buffer.
    pub(super) fn kill(&mut self, row: Row) {
        self.pages[row.at - HEADER..][..4].copy_from_slice(&(row.key_len as u32 | DEAD).to_le_bytes());
    }

    /// The keys and values, in the order of their arrival.
    #[inline]
    pub(crate) fn pairs(&self) -> impl Iterator<Item = (&[u8], &[u8])> {
        let (bytes, mut offset) = (&*self.pages, 0);
        std::iter::from_fn(move || Row::next(bytes, &mut offset, self.used))
            .map(move |row| bytes[row.at..row.at + row.key_len + row.value_len].split_at(row.key_len))
    }
}
