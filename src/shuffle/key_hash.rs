//! Hashes and compares the keys of rows. Those of up to `WORDS` words take no loop, and no branch on their length.

use std::hash::{BuildHasher, Hasher};

use super::buffer::{HEADER, Row};

/// The most bytes that `WORDS` can stand for.
const SHORT: usize = 32;

#[inline(always)]
fn words<const WORDS: usize>(bytes: &[u8]) -> [u64; WORDS] {
    let bytes = bytes[..8 * WORDS].as_chunks().0;
    std::array::from_fn(|word| u64::from_ne_bytes(bytes[word]))
}

/// Ones in the first `len` bytes.
#[inline(always)]
fn mask<const WORDS: usize>(len: usize) -> [u64; WORDS] {
    const MASKS: [[u8; SHORT]; 2] = [[0xff; SHORT], [0; SHORT]];
    words(&MASKS.as_flattened()[SHORT - len..])
}

/// A row with the first words of its key, and whatever follows a shorter one.
#[derive(Clone, Copy)]
pub(super) struct Loaded<'a, const WORDS: usize> {
    bytes: &'a [u8],
    pub(super) row: Row,
    words: [u64; WORDS],
}

impl<'a, const WORDS: usize> Loaded<'a, WORDS> {
    /// The row that starts at `start`.
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], start: u32) -> Self {
        let start = start as usize;
        let head = &bytes[start..start + HEADER + 8 * WORDS];
        Self { bytes, row: Row { at: start + HEADER, ..Row::read(head, HEADER) }, words: words(&head[HEADER..]) }
    }

    /// Whether `other` is live, and has the same key.
    #[inline(always)]
    pub(super) fn matches(self, other: Self) -> bool {
        let (len, lengths_differ) = (self.row.key_len, (self.row.key_len ^ other.row.key_len) as u64);
        if len > 8 * WORDS {
            std::hint::cold_path();
            return lengths_differ == 0 && self.row.key(self.bytes).get() == other.row.key(other.bytes).get();
        }
        let differs = |word: usize| (self.words[word] ^ other.words[word]) & mask::<WORDS>(len)[word];
        (0..WORDS).fold(lengths_differ, |differ, word| differ | differs(word)) == 0
    }
}

/// Seeded at random, so that no input can be made to collide.
#[derive(Clone)]
pub(super) struct KeyHasher {
    seeds: [u64; 5],
    /// What the third and fourth word add to the hash of a key that has only two.
    no_more: u64,
    long: foldhash::fast::RandomState,
}

#[inline(always)]
fn mix(a: u64, b: u64) -> u64 {
    let product = u128::from(a) * u128::from(b);
    product as u64 ^ (product >> 64) as u64
}

impl KeyHasher {
    pub(super) fn new() -> Self {
        let random = std::hash::RandomState::new();
        let seeds = std::array::from_fn(|index| random.hash_one(index));
        Self { seeds, no_more: mix(seeds[2], seeds[3]), long: Default::default() }
    }

    /// The hash does not depend on `WORDS`.
    #[inline(always)]
    pub(super) fn hash<const WORDS: usize>(&self, key: Loaded<'_, WORDS>) -> u32 {
        let len = key.row.key_len;
        if len > 8 * WORDS {
            return self.hash_long(key.bytes, key.row.at - HEADER);
        }
        let word = |index: usize| key.words[index] & mask::<WORDS>(len)[index] ^ self.seeds[index];
        let more = if WORDS > 2 { mix(word(2), word(3)) ^ self.no_more } else { 0 };
        mix(mix(word(0), word(1)) ^ more ^ len as u64, self.seeds[4]) as u32
    }

    /// The same hash, for a row that is long or off the usual way.
    #[cold]
    #[inline(never)]
    pub(super) fn hash_long(&self, bytes: &[u8], start: usize) -> u32 {
        let key = Loaded::<4>::new(bytes, start as u32);
        if key.row.key_len <= SHORT {
            return self.hash(key);
        }
        let mut hasher = self.long.build_hasher();
        hasher.write(key.row.key(bytes).get());
        hasher.finish() as u32
    }
}
