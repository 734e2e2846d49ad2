//! A hash table that numbers byte strings densely, a column at a time. Groups, joins and distinct counts share it.

use std::hash::BuildHasher;
use std::hint::select_unpredictable;

use foldhash::fast::RandomState;

use crate::Cells;
use crate::base::memory::{self, prefetch};
use crate::base::scan;
use crate::value::text::slice;

/// A slot has its code plus one in this many bits, and above them some bits of the hash. An empty slot is zero.
const CODE_BITS: u32 = 24;
const CODE_MASK: u32 = (1 << CODE_BITS) - 1;
/// A table of up to this many slots stays in the cache, and is kept nearly empty so that the first probe finds.
const CACHED_SLOTS: usize = 1 << 15;
/// With up to this many strings, the first probe finds so nearly always that a branch on that costs nothing.
const FEW: usize = CACHED_SLOTS / 8;

/// A string of up to 15 bytes, with its length in the last. For a longer one: its hash, where it lies, and `LONG`.
type Head = u128;
const LONG: Head = 0xff << 120;
const PLACE: Head = (u32::MAX as Head) << 64;

/// The first `len` bytes of a word.
static FIRST: [Head; 16] = {
    let (mut masks, mut len) = ([0; 16], 0);
    while len < 16 {
        masks[len] = (1 << (8 * len)) - 1;
        len += 1;
    }
    masks
};

#[derive(Clone)]
pub(crate) struct Dictionary {
    slots: Vec<u32>,
    /// By code, in little-endian order.
    heads: Vec<[u8; 16]>,
    /// The long strings, each after its length in four bytes.
    long: Vec<u8>,
    hasher: RandomState,
    seeds: [u64; 2],
}

impl Default for Dictionary {
    fn default() -> Self {
        let hasher = RandomState::default();
        let seeds = [0, 1].map(|index| hasher.hash_one(index));
        Self { slots: vec![0], heads: Vec::new(), long: Vec::new(), hasher, seeds }
    }
}

impl Dictionary {
    /// The code that [`find`](Self::find) gives a string that is not there.
    pub(crate) const ABSENT: u32 = u32::MAX;

    pub(crate) fn len(&self) -> usize {
        self.heads.len()
    }

    /// The bytes of its long strings.
    #[cfg(feature = "parquet")]
    pub(crate) fn text_len(&self) -> usize {
        self.long.len()
    }

    /// The bytes that it takes.
    pub(crate) fn memory(&self) -> usize {
        memory::footprint(&self.slots) + memory::footprint(&self.heads) + memory::footprint(&self.long)
    }

    /// Whether one more batch can be encoded within about `memory` bytes.
    pub(crate) fn has_room(&self, memory: usize) -> bool {
        const BATCH: usize = 1 << 16;
        let growth = if 2 * (self.len() + 1024) > self.slots.len() { 4 * self.slots.len() } else { 0 };
        self.len() + BATCH < CODE_MASK as usize && self.long.len() < 1 << 31 && self.memory() + growth < memory
    }

    /// Forgets its strings. It stays ready for as many as it had.
    pub(crate) fn clear(&mut self) {
        let slots = Self::slots_for(self.len());
        self.heads.clear();
        self.long.clear();
        self.slots.clear();
        self.slots.resize(slots, 0);
    }

    #[inline(always)]
    pub(crate) fn get(&self, code: usize) -> &[u8] {
        let head = &self.heads[code];
        head.get(..usize::from(head[15])).unwrap_or_else(|| self.long_string(Head::from_le_bytes(*head)))
    }

    #[inline(always)]
    fn long_string(&self, head: Head) -> &[u8] {
        let (len, rest) = self.long[(head >> 64) as u32 as usize..].split_at(4);
        &rest[..bytemuck::pod_read_unaligned::<u32>(len) as usize]
    }

    fn slots_for(strings: usize) -> usize {
        (2 * strings).max((16 * strings).min(CACHED_SLOTS)).next_power_of_two()
    }

    #[inline(always)]
    fn head(&self, bytes: &[u8], [start, end]: [u32; 2]) -> Head {
        let len = (end - start) as usize;
        match (FIRST.get(len), bytes.get(start as usize..).and_then(<[u8]>::first_chunk)) {
            (Some(mask), Some(word)) => Head::from_le_bytes(*word) & mask | (len as Head) << 120,
            (Some(_), None) => last_head(slice(bytes, [start, end])),
            (None, _) => Head::from(self.hasher.hash_one(slice(bytes, [start, end]))) | LONG,
        }
    }

    /// The first slot to probe for a head, and the bits of its hash that a slot keeps.
    #[inline(always)]
    fn home(&self, head: Head) -> (usize, u32) {
        let hash = self.hash(head);
        ((hash >> 32) as usize & (self.slots.len() - 1), hash as u32 & !CODE_MASK)
    }

    #[inline(always)]
    fn hash(&self, head: Head) -> u64 {
        let product = u128::from(head as u64 ^ self.seeds[0]) * u128::from((head >> 64) as u64 ^ self.seeds[1]);
        (product as u64 ^ (product >> 64) as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15)
    }

    /// A hash of each cell, which is the same in this dictionary for the same string.
    pub(crate) fn hashes(&self, cells: &Cells<'_>) -> Vec<u32> {
        let bytes = &*cells.bytes;
        cells.spans.iter().map(|&span| (self.hash(self.head(bytes, span)) >> 32) as u32).collect()
    }

    /// The same for each of its own strings.
    pub(crate) fn own_hashes(&self) -> impl ExactSizeIterator<Item = u32> {
        self.heads.iter().map(move |head| (self.hash(unplaced(head)) >> 32) as u32)
    }

    /// The code of `string`, which has `head`; or else the empty slot for it and the bits that go there.
    #[inline(always)]
    fn probe(&self, head: Head, string: &[u8]) -> Result<u32, (usize, u32)> {
        let (mut at, tag) = self.home(head);
        while self.slots[at] != 0 {
            let code = (self.slots[at] ^ tag).wrapping_sub(1);
            if let Some(own) = self.heads.get(code as usize).map(|own| Head::from_le_bytes(*own))
                && if head < LONG { own == head } else { own & !PLACE == head && self.long_string(own) == string }
            {
                return Ok(code);
            }
            at = (at + 1) & (self.slots.len() - 1);
        }
        Err((at, tag))
    }

    /// Probes once for each cell, in short loops with no branch on what they find. Gives the code of each cell that was
    /// found so, and the row and the head of each other.
    #[inline(always)]
    fn first_probes(&self, cells: &Cells<'_>) -> (Vec<u32>, Vec<(u32, Head)>) {
        const ROWS: usize = 128;
        let (bytes, is_large) = (&*cells.bytes, self.slots.len() > CACHED_SLOTS);
        let (mut codes, mut missed) = (vec![0; cells.len()], Vec::new());
        let (mut heads, mut homes, mut misses) = ([0; ROWS], [(0, 0); ROWS], [0; ROWS]);
        for ((spans, codes), first) in cells.spans.chunks(ROWS).zip(codes.chunks_mut(ROWS)).zip((0..).step_by(ROWS)) {
            for ((head, home), &span) in heads.iter_mut().zip(&mut homes).zip(spans) {
                *head = self.head(bytes, span);
                *home = self.home(*head);
                if is_large {
                    prefetch(&self.slots, home.0);
                }
            }
            for (code, &(at, tag)) in codes.iter_mut().zip(&homes) {
                // If the slot has other bits of the hash, the string may well be in the next.
                let [own, next] = [self.slots[at] ^ tag, self.slots[(at + 1) & (self.slots.len() - 1)] ^ tag];
                let found = select_unpredictable(own <= CODE_MASK, own, next).wrapping_sub(1);
                *code = select_unpredictable((found as usize) < self.heads.len(), found, 0);
                if is_large {
                    prefetch(&self.heads, *code as usize);
                }
            }
            let mut count = 0;
            for ((row, &code), &head) in (0..).zip(&*codes).zip(&heads) {
                let own = self.heads.get(code as usize).map_or(LONG, |own| Head::from_le_bytes(*own));
                misses[count % ROWS] = row;
                count += usize::from((own != head) | (head >= LONG));
                if !self.long.is_empty() {
                    prefetch(&self.long, select_unpredictable(own >= LONG, (own >> 64) as u32, 0) as usize);
                }
            }
            missed.extend(misses[..count].iter().map(|&row: &u32| (first + row, heads[row as usize % ROWS])));
        }
        (codes, missed)
    }

    /// The same in one loop, which takes half the time where there are few strings and most cells have one of them.
    #[inline(always)]
    fn likely_probes(&self, cells: &Cells<'_>) -> (Vec<u32>, Vec<(u32, Head)>) {
        let (bytes, slots, heads) = (&*cells.bytes, &self.slots[..], &self.heads[..]);
        let (mut codes, mut missed) = (vec![0; cells.len()], Vec::new());
        for (row, (code, &[start, end])) in codes.iter_mut().zip(&cells.spans).enumerate() {
            let (at, len) = (start as usize, (end - start) as usize);
            if let (Some(&mask), Some(word)) = (FIRST.get(len), bytes.get(at..at + 16)) {
                // As two halves, the head stays out of the vector registers.
                let [low, high]: [u64; 2] = bytemuck::pod_read_unaligned(word);
                let high = high & (mask >> 64) as u64 | (len as u64) << 56;
                let head = Head::from(low & mask as u64) | Head::from(high) << 64;
                *code = (slots[self.home(head).0] & CODE_MASK).wrapping_sub(1);
                if heads.get(*code as usize).is_some_and(|own| Head::from_le_bytes(*own) == head) {
                    continue;
                }
            }
            *code = self.probe_on(cells, row, &mut missed);
        }
        (codes, missed)
    }

    /// The code of a cell. One that is not there is added to the `missed`.
    #[cold]
    #[inline(never)]
    fn probe_on(&self, cells: &Cells<'_>, row: usize, missed: &mut Vec<(u32, Head)>) -> u32 {
        let head = self.head(&cells.bytes, cells.spans[row]);
        self.probe(head, cells.get(row)).inspect_err(|_| missed.push((row as u32, head))).unwrap_or(0)
    }

    /// The code of each cell, or [`ABSENT`](Self::ABSENT).
    pub(crate) fn find(&self, cells: &Cells<'_>) -> Vec<u32> {
        let (mut codes, missed) = self.first_probes(cells);
        for (row, head) in missed {
            codes[row as usize] = self.probe(head, cells.get(row as usize)).unwrap_or(Self::ABSENT);
        }
        codes
    }

    /// The code of each cell. A new string gets the next one. The dictionary has to [have room](Self::has_room).
    pub(crate) fn encode(&mut self, cells: &Cells<'_>) -> Vec<u32> {
        self.reserve(cells.len());
        let (mut codes, missed) = if (1..=FEW).contains(&self.len()) {
            scan::widest(
                #[inline(always)]
                || self.likely_probes(cells),
            )
        } else {
            scan::widest(
                #[inline(always)]
                || self.first_probes(cells),
            )
        };
        for (row, head) in missed {
            let string = cells.get(row as usize);
            codes[row as usize] = self.probe(head, string).unwrap_or_else(|slot| self.insert(slot, head, string));
        }
        codes
    }

    #[inline(always)]
    fn insert(&mut self, (at, tag): (usize, u32), mut head: Head, string: &[u8]) -> u32 {
        if head >= LONG {
            head |= (self.long.len() as Head) << 64;
            memory::reserve(&mut self.long, 4 + string.len());
            self.long.extend_from_slice(&(string.len() as u32).to_ne_bytes());
            self.long.extend_from_slice(string);
        }
        debug_assert!(self.slots[at] == 0 && self.heads.len() < CODE_MASK as usize, "the dictionary has no room");
        self.heads.push(head.to_le_bytes());
        self.slots[at] = tag | self.heads.len() as u32;
        self.heads.len() as u32 - 1
    }

    fn reserve(&mut self, more: usize) {
        memory::reserve(&mut self.heads, more);
        let wanted = Self::slots_for(self.len() + more);
        if wanted <= self.slots.len() {
            return;
        }
        self.slots = Vec::new();
        memory::grow(&mut self.slots, wanted, 0);
        let home = |this: &Self, head: &[u8; 16]| this.home(unplaced(head));
        for code in 0..self.len() {
            self.heads.get(code + 16).into_iter().for_each(|later| prefetch(&self.slots, home(self, later).0));
            let (mut at, tag) = home(self, &self.heads[code]);
            while self.slots[at] != 0 {
                at = (at + 1) & (wanted - 1);
            }
            self.slots[at] = tag | (code as u32 + 1);
        }
    }
}

/// The head that a string was looked up by, from the one that is kept for it.
#[inline(always)]
fn unplaced(kept: &[u8; 16]) -> Head {
    let head = Head::from_le_bytes(*kept);
    if head < LONG { head } else { head & !PLACE }
}

/// The head of a short string that has too few bytes after it to be read as a word.
#[cold]
fn last_head(string: &[u8]) -> Head {
    let mut word = [0; 16];
    word[..string.len()].copy_from_slice(string);
    Head::from_le_bytes(word) | (string.len() as Head) << 120
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use super::*;

    #[test]
    fn it_numbers_strings_as_a_map_does() {
        let (mut rng, mut dictionary, mut model) = (fastrand::Rng::with_seed(1), Dictionary::default(), HashMap::new());
        for _ in 0..120 {
            let cells = Cells::written(1000, |_, out| out.extend((0..rng.usize(..22)).map(|_| rng.u8(..3) * 127)));
            let known: Vec<_> =
                cells.iter().map(|cell| model.get(cell).copied().unwrap_or(Dictionary::ABSENT)).collect();
            assert_eq!(dictionary.find(&cells), known);
            for (cell, code) in cells.iter().zip(dictionary.encode(&cells)) {
                let next = model.len() as u32;
                assert_eq!((code, dictionary.get(code as usize)), (*model.entry(cell.to_vec()).or_insert(next), cell));
            }
        }
        assert!(dictionary.len() > CACHED_SLOTS);
    }
}
