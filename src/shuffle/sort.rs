//! Sorts a buffer's rows by key, stably, without moving them.
//!
//! An entry holds seven bytes of its key as an integer. Entries are sorted by that word with radix passes
//! over the bits that differ; those that tie then load their next seven bytes. A key is so read once for
//! each seven bytes that it takes to tell it from its neighbours.

use bytemuck::{Pod, Zeroable};

use super::buffer::{Buffer, Row};
use super::span::{PAD, Span};
use crate::base::memory::prefetch;

/// The key bytes in a word. The word's lowest byte counts them, and is `MORE` if the key goes on.
const STEP: usize = 7;
const MORE: u8 = 8;
/// Up to here, an insertion sort beats another radix pass.
const SMALL: usize = 24;
const MAX_DIGIT_BITS: u32 = 12;
/// From here on, packing the words saves more than its tables cost.
const WORTH_PACKING: usize = 1024;
/// How many entries ahead a key is prefetched.
pub(super) const AHEAD: usize = 12;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Entry {
    word: u64,
    pub(super) at: u32,
    key_len: u32,
}

impl Entry {
    #[inline(always)]
    fn key(self, rows: &[u8]) -> Span<'_> {
        Span::new(rows, self.at as usize, self.key_len as usize)
    }

    #[inline(always)]
    fn load(&mut self, rows: &[u8], depth: usize) {
        let (column, len) = self.key(rows).column(depth);
        self.word = column & !0xff | len as u64;
    }
}

/// Gives the bytes of the rows, and an entry for each live row in key order.
pub(super) fn sort(buffer: &mut Buffer) -> (&[u8], &[Entry]) {
    let (used, most) = (buffer.used, buffer.rows);
    let (rows, spare) = buffer.pages.split_at_mut((used + PAD).next_multiple_of(PAD));
    let (entries, scratch) = bytemuck::cast_slice_mut(&mut spare[..2 * most * size_of::<Entry>()]).split_at_mut(most);
    let (mut count, mut offset, mut shortest, mut any, mut all) = (0, 0, STEP, 0, u64::MAX);
    while let Some(row) = Row::next(rows, &mut offset, used) {
        let mut entry = Entry { word: 0, at: row.at as u32, key_len: row.key_len as u32 };
        entry.load(rows, 0);
        entries[count] = entry;
        (count, shortest, any, all) = (count + 1, shortest.min(row.key_len), any | entry.word, all & entry.word);
    }
    let entries = &mut entries[..count];
    let mut sort = Sort { rows, scratch, counts: Vec::new() };
    // Bytes that all keys start with leave less of the word to tell them apart. Loading again costs little now, while
    // the entries are in the order of their rows, and much for the ties that would come of it.
    let shared = ((any ^ all).leading_zeros() as usize / 8).min(shortest);
    let depth = if count > SMALL && shared > 0 && any as u8 >= MORE { sort.reload(entries, shared) } else { 0 };
    sort.by_keys(entries, depth);
    debug_assert!(entries.is_sorted_by_key(|entry| (entry.key(rows).get(), entry.at)), "a run is sorted, stably");
    (rows, entries)
}

struct Sort<'a> {
    rows: &'a [u8],
    scratch: &'a mut [Entry],
    /// A stack of the bucket ends of the radix passes under way.
    counts: Vec<u32>,
}

impl Sort<'_> {
    /// Sorts entries whose keys agree before `depth`, and whose words were loaded there.
    fn by_keys(&mut self, mut entries: &mut [Entry], mut depth: usize) {
        loop {
            self.by_words(entries);
            // The largest tie is sorted by this loop, so that the recursion halves the entries at least.
            let (total, mut largest, mut start, mut fetched) = (entries.len(), 0..0, 0, 0);
            while start + 1 < total {
                let word = entries[start].word;
                let mut tie = start..start + 1;
                while tie.end < total && entries[tie.end].word == word {
                    tie.end += 1;
                }
                start = tie.end;
                if tie.len() > 1 && word as u8 == MORE {
                    // Ties are mostly too short to prefetch within themselves.
                    for pair in entries[fetched.max(start)..total.min(start + 4 * AHEAD)].windows(2) {
                        let tied =
                            |entry: Entry| std::hint::select_unpredictable(pair[0].word == pair[1].word, entry.at, 0);
                        pair.iter().for_each(|&entry| prefetch(self.rows, tied(entry) as usize + depth + STEP));
                    }
                    fetched = total.min(start + 4 * AHEAD) - 1;
                    if tie.len() > largest.len() {
                        std::mem::swap(&mut tie, &mut largest);
                    }
                    if !tie.is_empty() {
                        let depth = self.reload(&mut entries[tie.clone()], depth + STEP);
                        self.by_keys(&mut entries[tie], depth);
                    }
                }
            }
            if largest.is_empty() {
                return;
            }
            entries = &mut entries[largest];
            depth = self.reload(entries, depth + STEP);
        }
    }

    /// Loads the words at `depth`, or further on if all the keys agree there. Gives the depth used.
    #[inline]
    fn reload(&self, entries: &mut [Entry], mut depth: usize) -> usize {
        loop {
            entries[0].load(self.rows, depth);
            let (first, mut differ) = (entries[0], 0);
            for index in 1..entries.len() {
                if let Some(ahead) = entries.get(index + AHEAD) {
                    prefetch(self.rows, ahead.at as usize + depth);
                }
                entries[index].load(self.rows, depth);
                differ |= entries[index].word ^ first.word;
            }
            if differ != 0 || first.word as u8 != MORE {
                return depth;
            }
            depth = self.common_prefix(entries, depth + STEP);
        }
    }

    /// How far all the keys agree, to the column, given that they do before `depth`.
    fn common_prefix(&self, entries: &[Entry], depth: usize) -> usize {
        let mut first = entries[0].key(self.rows);
        for entry in &entries[1..] {
            first.len = first.diverges(entry.key(self.rows), depth).unwrap_or(first.len);
            if first.len == depth {
                break;
            }
        }
        first.len
    }

    /// Sorts by word alone, stably.
    #[inline]
    fn by_words(&mut self, entries: &mut [Entry]) {
        if entries.len() <= SMALL {
            return insertion_sort(entries);
        }
        if entries.len() >= WORTH_PACKING && !entries.is_sorted_by_key(|entry| entry.word) {
            pack(entries);
        }
        self.radix_sort(entries);
    }

    fn radix_sort(&mut self, entries: &mut [Entry]) {
        if entries.is_sorted_by_key(|entry| entry.word) {
            return;
        }
        let differ = entries.iter().fold(0, |differ, entry| differ | entry.word ^ entries[0].word);
        let bits = (entries.len().ilog2() + 1).min(MAX_DIGIT_BITS);
        let shift = (64 - differ.leading_zeros()).saturating_sub(bits);
        let base = self.counts.len();
        self.counts.resize(base + (1 << bits), 0);

        let ends = &mut self.counts[base..];
        let mask = ends.len() - 1;
        let digit = |entry: &Entry| (entry.word >> shift) as usize & mask;
        let scratch = &mut self.scratch[..entries.len()];
        for (entry, copy) in entries.iter().zip(&mut *scratch) {
            ends[digit(entry)] += 1;
            *copy = *entry;
        }
        let (mut total, mut fullest) = (0, 0);
        for end in &mut *ends {
            fullest = fullest.max(*end);
            total += std::mem::replace(end, total);
        }
        for entry in &*scratch {
            let end = &mut ends[digit(entry)];
            entries[*end as usize] = *entry;
            *end += 1;
        }

        if differ.trailing_zeros() < shift {
            // Stretches of small buckets are nearly in order, and take one insertion sort each.
            let mut unsorted = 0;
            if fullest as usize > SMALL {
                let mut start = 0;
                for bucket in base..=base + mask {
                    let end = self.counts[bucket] as usize;
                    if end - start > SMALL {
                        insertion_sort(&mut entries[unsorted..start]);
                        self.radix_sort(&mut entries[start..end]);
                        unsorted = end;
                    }
                    start = end;
                }
            }
            insertion_sort(&mut entries[unsorted..]);
        }
        self.counts.truncate(base);
    }
}

/// Renumbers the words, in the same order, with no gaps for the byte values that none has in that place. Text uses
/// few of them, so that a radix pass would otherwise fill few of its buckets.
#[inline(never)]
fn pack(entries: &mut [Entry]) {
    let byte = |entry: &Entry, place: usize| usize::from((entry.word >> (8 + 8 * place)) as u8);
    let mut present = [[false; 256]; STEP];
    for entry in &*entries {
        (0..STEP).for_each(|place| present[place][byte(entry, place)] = true);
    }
    let (mut worth, mut unit) = ([[0_u64; 256]; STEP], 1_u64 << 8);
    for (worth, present) in worth.iter_mut().zip(&present) {
        let mut next = 0_u64;
        for (worth, &present) in worth.iter_mut().zip(present) {
            // Only the unit after the last place can wrap.
            (*worth, next) = (next, next.wrapping_add(unit * u64::from(present)));
        }
        unit = next;
    }
    for entry in entries {
        entry.word = (0..STEP).fold(entry.word & 0xff, |word, place| word + worth[place][byte(entry, place)]);
    }
}

#[inline]
fn insertion_sort(entries: &mut [Entry]) {
    for next in 1..entries.len() {
        let entry = entries[next];
        let mut at = next;
        while at > 0 && entries[at - 1].word > entry.word {
            entries[at] = entries[at - 1];
            at -= 1;
        }
        entries[at] = entry;
    }
}
