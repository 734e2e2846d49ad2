//! A Bloom filter of keys. It tells of nearly every other key that it is none of them, by one word that is mostly in the cache.

use crate::base::memory;

/// With this many bits for each key, about one in a hundred of the others passes.
const BITS: usize = 16;

#[derive(Default)]
pub(super) struct Bloom(Vec<u64>);

impl Bloom {
    /// The bytes that it takes for each key.
    pub(super) const BYTES: usize = BITS / 8;

    pub(super) fn new(hashes: impl ExactSizeIterator<Item = u32>) -> Self {
        let mut bloom = Self::default();
        memory::grow(&mut bloom.0, (hashes.len() * BITS / 64).max(512), 0);
        for hash in hashes {
            let (word, bits) = bloom.place(hash);
            bloom.0[word] |= bits;
        }
        bloom
    }

    /// The word of a hash, and three bits in it.
    #[inline(always)]
    fn place(&self, hash: u32) -> (usize, u64) {
        let mixed = hash.wrapping_mul(0x9e37_79b1);
        let bits = 1 << (mixed >> 26) | 1 << (mixed >> 20 & 63) | 1 << (mixed >> 14 & 63);
        (((u64::from(hash) * self.0.len() as u64) >> 32) as usize, bits)
    }

    /// For each of `hashes`, whether it may be that of a key.
    pub(super) fn may_have(&self, hashes: &[u32]) -> Vec<bool> {
        let may_have = |&hash: &u32| {
            let (word, bits) = self.place(hash);
            self.0[word] & bits == bits
        };
        hashes.iter().map(may_have).collect()
    }

    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.0)
    }
}
