//! The combine table: a hash index over an ordinary buffer, so a full table is sorted like any other.
//!
//! Rows lie in the order in which their keys were first seen, which keeps the frequent ones together in the cache.
//! A batch is sifted in short loops with no branch on what they find, so that their waits for memory overlap: hash,
//! guess each key's row, compare, combine. What is left, mostly new keys, goes row by row.

use super::buffer::{Buffer, HEADER, ROW_RESERVE, Row};
use super::fold::{Fold, MAX_STATE};
use super::key_hash::{KeyHasher, Loaded};
use super::span::Span;
use crate::base::error::{Error, Result};
use crate::base::memory::{KIB, prefetch};

/// A batch of this size, with what its rows reserve, stays in the first-level cache.
pub(super) const BATCH_SIZE: usize = 32 * KIB;
/// Offsets have to leave room for the tags, and a larger table would miss every cache anyway.
pub(super) const MAX_CAPACITY: usize = 1 << 28;
const TAG: u32 = !(MAX_CAPACITY as u32 - 1);
const FIRST_SLOTS: usize = 1 << 14;
/// A batch has no more rows than this.
const MOST_ROWS: usize = (BATCH_SIZE / (HEADER + ROW_RESERVE)).next_power_of_two();
/// The index doubles when it has fewer slots than this for each row. It so stays within what rows reserve.
const SLOTS_PER_ROW: usize = ROW_RESERVE / size_of::<u32>() / 2;
/// A table of fewer rows than this is in the cache, and too cheap to give up.
const JUDGED_ROWS: usize = 1 << 16;
/// Past this many keys, sorting pieces that fit the cache beats hashing keys that seldom repeat.
const WORTHWHILE_KEYS: usize = 3 << 20;

pub(crate) struct CombineTable {
    pub(super) rows: Buffer,
    /// The index is the last `slots` words of the buffer. Each is 0, or the offset of a row's key under
    /// four bits of its hash, which spare most visits to the rows of other keys.
    slots: usize,
    hasher: KeyHasher,
    /// The rows of the batch at hand that have not been found, with their hashes; and how many of them are in by now.
    pending: List,
    inserted: usize,
    /// For each of those, where the table's row for it may start.
    guesses: Box<[u32; MOST_ROWS]>,
    /// The rows that have been found, with where the table's row starts.
    found: List,
    /// Whether nearly all the keys of the last batch had 16 bytes at most.
    narrow: bool,
    scratch: Vec<u8>,
    /// The pairs seen, and the rows there were, since the index last grew.
    seen: usize,
    rows_before: usize,
    /// Whether so few keys repeat that the table costs more than it saves.
    pub(super) futile: bool,
}

/// Some rows of a batch: where each starts, and one more number.
struct List {
    all: Box<[[u32; 2]; MOST_ROWS]>,
    len: usize,
}

impl List {
    fn new() -> Self {
        Self { all: bytemuck::zeroed_box(), len: 0 }
    }

    #[inline(always)]
    fn get(&self) -> &[[u32; 2]] {
        &self.all[..self.len]
    }
}

impl CombineTable {
    pub(super) fn new(capacity: usize) -> Result<Self> {
        let mut table = Self {
            rows: Buffer::new(capacity & !63)?,
            slots: 0,
            hasher: KeyHasher::new(),
            pending: List::new(),
            inserted: 0,
            guesses: bytemuck::zeroed_box(),
            found: List::new(),
            narrow: true,
            scratch: Vec::new(),
            seen: 0,
            rows_before: 0,
            futile: false,
        };
        table.clear();
        Ok(table)
    }

    pub(super) fn clear(&mut self) {
        self.rows.set_limit(self.rows.capacity() - FIRST_SLOTS * size_of::<u32>());
        self.futile = false;
        // A guess of 0 is the first row, which must match nothing until there is one.
        self.rows.kill(Row { at: HEADER, key_len: 0, value_len: 0 });
        self.index_rows(FIRST_SLOTS);
    }

    /// Whether it has taken only part of a batch.
    pub(super) fn is_midway(&self) -> bool {
        self.pending.len > 0
    }

    /// Combines the rows of `batch`. False means: empty the table, then call again.
    pub(super) fn absorb<F: Fold + ?Sized>(&mut self, fold: &mut F, batch: &Buffer) -> Result<bool> {
        if self.rows.rows * SLOTS_PER_ROW > self.slots && !self.grow() {
            return Ok(false);
        }
        if self.narrow { self.absorb_by::<F, 2>(fold, batch) } else { self.absorb_by::<F, 4>(fold, batch) }
    }

    /// Takes keys of up to `WORDS` words without a loop.
    fn absorb_by<F: Fold + ?Sized, const WORDS: usize>(&mut self, fold: &mut F, batch: &Buffer) -> Result<bool> {
        let bytes = &*batch.pages;
        if !self.is_midway() {
            self.hash::<WORDS>(batch);
            self.guess();
            self.sift::<WORDS>(bytes);
            self.combine_found(fold, bytes)?;
        }
        while self.inserted < self.pending.len {
            let row = self.pending.all[self.inserted];
            if !self.insert::<F, WORDS>(fold, bytes, row).map_err(|error| blame(fold, error, bytes, row[0]))? {
                return Ok(false);
            }
            self.inserted += 1;
        }
        (self.pending.len, self.inserted) = (0, 0);
        Ok(true)
    }

    /// Makes all the rows of `batch`, which has no dead ones, pending.
    #[inline(never)]
    fn hash<const WORDS: usize>(&mut self, batch: &Buffer) {
        let (bytes, hasher, mut start, mut wide) = (&*batch.pages, self.hasher.clone(), 0, 0);
        self.pending.len = batch.rows;
        for entry in &mut self.pending.all[..batch.rows] {
            let key = Loaded::<WORDS>::new(bytes, start);
            *entry = [start, hasher.hash(key)];
            wide += usize::from(key.row.key_len > 16);
            start = (key.row.at + key.row.key_len + key.row.value_len) as u32;
        }
        (self.seen, self.narrow) = (self.seen + batch.rows, 32 * wide <= batch.rows);
    }

    /// An empty slot gives 0, the first row, which is as good a guess as any.
    #[inline(never)]
    fn guess(&mut self) {
        let (rows, index) = split(&mut self.rows, self.slots);
        let slot = |hash: u32, step: usize| (hash as usize + step) & (index.len() - 1);
        self.pending.get().iter().for_each(|&[_, hash]| prefetch(index, slot(hash, 0)));
        for (&[_, hash], guess) in self.pending.get().iter().zip(&mut *self.guesses) {
            let (first, second) = (index[slot(hash, 0)], index[slot(hash, 1)]);
            let likely = std::hint::select_unpredictable((first ^ hash) & TAG == 0, first, second);
            *guess = (likely & !TAG).saturating_sub(HEADER as u32);
            prefetch(rows, *guess as usize);
            prefetch(rows, *guess as usize + 3 * HEADER);
        }
    }

    /// Moves the pending rows whose guesses are right to the found.
    #[inline(never)]
    fn sift<const WORDS: usize>(&mut self, bytes: &[u8]) {
        let (rows, pending, found, mut left) = (&*self.rows.pages, &mut *self.pending.all, &mut *self.found.all, 0);
        for (done, &guess) in self.guesses[..self.pending.len].iter().enumerate() {
            let [start, hash] = pending[done];
            let matches = Loaded::<WORDS>::new(bytes, start).matches(Loaded::new(rows, guess));
            (pending[left % MOST_ROWS], found[(done - left) % MOST_ROWS]) = ([start, hash], [start, guess]);
            left += usize::from(!matches);
        }
        (self.found.len, self.pending.len) = (self.pending.len - left, left);
    }

    /// A row that cannot be combined in place is pending again, and so comes later: combiners are commutative.
    #[inline(never)]
    fn combine_found<F: Fold + ?Sized>(&mut self, fold: &mut F, bytes: &[u8]) -> Result<()> {
        let rows = &mut *self.rows.pages;
        for &[start, old] in self.found.get() {
            let (row, old) = (Row::read(bytes, start as usize + HEADER), Row::read(rows, old as usize + HEADER));
            let state = old.at + row.key_len;
            let combined = fold.in_place(&mut rows[state..state + old.value_len], row.value(bytes).get());
            if !combined.map_err(|error| blame(fold, error, bytes, start))? {
                self.pending.all[self.pending.len] = [start, self.hasher.hash_long(bytes, start as usize)];
                self.pending.len += 1;
            }
        }
        Ok(())
    }

    /// Combines one row, or adds it, and tells whether there was room.
    #[inline(never)]
    fn insert<F: Fold + ?Sized, const WORDS: usize>(
        &mut self,
        fold: &mut F,
        bytes: &[u8],
        [start, hash]: [u32; 2],
    ) -> Result<bool> {
        let new = Loaded::<WORDS>::new(bytes, start);
        let (key, value) = (new.row.key(bytes), new.row.value(bytes));
        let (rows, index) = split(&mut self.rows, self.slots);
        let (slot, old) = probe(rows, index, new, hash);
        let at = match old {
            Some(old) if fold.in_place(&mut rows[old.at + old.key_len..][..old.value_len], value.get())? => {
                return Ok(true);
            }
            Some(old) if old.value_len + value.len <= MAX_STATE => {
                fold.rebuild(key.get(), old.value(rows).get(), value.get(), &mut self.scratch)?;
                if self.scratch.len() == old.value_len {
                    rows[old.at + old.key_len..][..old.value_len].copy_from_slice(&self.scratch);
                    return Ok(true);
                }
                let state = Span::new(&self.scratch, 0, self.scratch.len());
                self.rows.push_copy(key, state).inspect(|_| self.rows.kill(old))
            }
            _ => self.rows.push_copy(key, value),
        };
        let Some(at) = at else { return Ok(false) };
        split(&mut self.rows, self.slots).1[slot] = hash & TAG | at as u32;
        Ok(true)
    }

    /// Doubles the index, unless the table is futile.
    fn grow(&mut self) -> bool {
        let rows = self.rows.rows;
        let repeats = self.seen.saturating_sub(rows - self.rows_before);
        // If keys were drawn evenly, the share that repeat is the share of all keys that the table holds.
        let all_keys = rows * self.seen / repeats.max(1);
        let room = self.rows.capacity() / (self.rows.used / rows + ROW_RESERVE);
        self.futile = rows >= JUDGED_ROWS && 2 * repeats < self.seen && all_keys > WORTHWHILE_KEYS.min(2 * room);
        if !self.futile {
            self.index_rows(2 * self.slots);
        }
        !self.futile
    }

    fn index_rows(&mut self, slots: usize) {
        (self.slots, self.seen, self.rows_before) = (slots, 0, self.rows.rows);
        let used = self.rows.used;
        let (rows, index) = split(&mut self.rows, slots);
        index.fill(0);
        let (mut offset, mut some) = (0, Vec::new());
        while offset < used {
            some.clear();
            for row in std::iter::from_fn(|| Row::next(rows, &mut offset, used)).take(256) {
                let start = (row.at - HEADER) as u32;
                let hash = self.hasher.hash(Loaded::<4>::new(rows, start));
                prefetch(index, hash as usize & (slots - 1));
                some.push((start, hash));
            }
            for &(start, hash) in &some {
                index[probe(rows, index, Loaded::<4>::new(rows, start), hash).0] = hash & TAG | (start + HEADER as u32);
            }
        }
    }
}

/// Blames the key of the row at `start`.
#[cold]
fn blame<F: Fold + ?Sized>(fold: &F, error: Error, bytes: &[u8], start: u32) -> Error {
    fold.blame(error, Row::read(bytes, start as usize + HEADER).key(bytes).get())
}

/// The rows and the index.
#[inline(always)]
fn split(buffer: &mut Buffer, slots: usize) -> (&mut [u8], &mut [u32]) {
    let start = buffer.capacity() - slots * size_of::<u32>();
    let (rows, index) = buffer.pages.split_at_mut(start);
    (rows, bytemuck::cast_slice_mut(index))
}

/// The slot for `key`, and the table's row with that key.
#[inline(always)]
fn probe<const WORDS: usize>(rows: &[u8], index: &[u32], key: Loaded<'_, WORDS>, hash: u32) -> (usize, Option<Row>) {
    let mut next = hash as usize;
    loop {
        let slot = next & (index.len() - 1);
        next += 1;
        let at = (index[slot] & !TAG) as usize;
        if at == 0 {
            return (slot, None);
        }
        if (index[slot] ^ hash) & TAG == 0 && key.matches(Loaded::new(rows, (at - HEADER) as u32)) {
            return (slot, Some(Row::read(rows, at)));
        }
    }
}
