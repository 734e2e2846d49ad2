//! What is kept of each text until the clusters are known: its sketch, its shingles, and its record's claim to stay.

use bytemuck::{Pod, Zeroable};

use super::minhash::Sketch;
use super::shingles::Shingles;
use crate::io::scratch::Scratch;
use crate::{Config, Result};

/// Up to so many shingles are stored whole. Of more, the upper 32 bits do: two that are confused change little.
const FEW: usize = 64;

/// The start of an entry. The claim follows, and then the shingles.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Head {
    sketch: Sketch,
    claim_len: u32,
    count: u32,
    /// See [`Shingles::level`].
    level: u32,
}

impl Head {
    const LEN: u64 = size_of::<Self>() as u64;

    /// Whether the shingles have 64 bits. A sample needs them, since its upper bits are zeros.
    fn is_wide(&self) -> bool {
        self.count as usize <= FEW || self.level > 0
    }
}

pub(super) fn write_entry(sketch: &Sketch, shingles: &Shingles, claim: &[u8], out: &mut Vec<u8>) {
    let Shingles { hashes, level, .. } = shingles;
    let head = Head { sketch: *sketch, claim_len: claim.len() as u32, count: hashes.len() as u32, level: *level };
    out.extend_from_slice(bytemuck::bytes_of(&head));
    out.extend_from_slice(claim);
    if head.is_wide() {
        return out.extend_from_slice(bytemuck::cast_slice(hashes));
    }
    let start = out.len();
    out.resize(start + 4 * hashes.len(), 0);
    for (bytes, hash) in out[start..].as_chunks_mut().0.iter_mut().zip(hashes) {
        *bytes = ((hash >> 32) as u32).to_ne_bytes();
    }
}

#[derive(Clone)]
pub(super) struct ShingleStore(pub(super) Scratch);

impl ShingleStore {
    pub(super) fn new(config: &Config) -> Self {
        Self(Scratch::new(config))
    }

    /// Adds some [entries](write_entry), and gives the offset of the first.
    pub(super) fn append(&self, entries: &[u8]) -> Result<u64> {
        self.0.append(&[entries])
    }

    pub(super) fn spilled(&self) -> u64 {
        self.0.spilled()
    }

    pub(super) fn sketch(&self, text: u64) -> Result<Sketch> {
        self.0.get(text)
    }

    pub(super) fn claim(&self, text: u64) -> Result<Vec<u8>> {
        let mut claim = vec![0; self.0.get::<Head>(text)?.claim_len as usize];
        self.0.read_at(&mut claim, text + Head::LEN).map(|()| claim)
    }

    /// Makes `set` that of `text`, unless it is so already.
    pub(super) fn read_set(&self, text: u64, set: &mut Set) -> Result<()> {
        if set.text.replace(text) == Some(text) {
            return Ok(());
        }
        set.marks.clear();
        let head: Head = self.0.get(text)?;
        let (count, start) = (head.count as usize, text + Head::LEN + u64::from(head.claim_len));
        (set.level, set.is_wide) = (head.level, head.is_wide());
        set.hashes.resize(count, 0);
        if set.is_wide {
            return self.0.read_at(bytemuck::cast_slice_mut(&mut set.hashes), start);
        }
        set.halves.resize(count, 0);
        self.0.read_at(bytemuck::cast_slice_mut(&mut set.halves), start)?;
        set.hashes.iter_mut().zip(&set.halves).for_each(|(hash, &half)| *hash = u64::from(half) << 32);
        Ok(())
    }
}

/// The shingles of one text, as they were stored.
#[derive(Clone, Default)]
pub(super) struct Set {
    text: Option<u64>,
    hashes: Vec<u64>,
    level: u32,
    is_wide: bool,
    /// Scratch space, for reading and for comparing.
    halves: Vec<u32>,
    table: Vec<(u64, u8)>,
    /// Once it has been compared: a mark for some bits of each of its hashes, and the number of those marks.
    marks: Vec<bool>,
    marked: usize,
}

impl Set {
    /// Whether its similarity to `other` is at least `threshold`.
    pub(super) fn is_similar(&mut self, other: &Self, threshold: f64) -> bool {
        (self.level != other.level || self.most_similarity(other) >= threshold) && self.similarity(other) >= threshold
    }

    /// A bound that takes far less time, where one set is compared with many. Shingles that share a mark can only raise it.
    fn most_similarity(&mut self, other: &Self) -> f64 {
        const MARKS: usize = 1 << 14;
        let place = |hash: &u64| (hash >> 32) as usize % MARKS;
        if self.marks.is_empty() {
            self.marks.resize(MARKS, false);
            self.marked =
                self.hashes.iter().filter(|hash| !std::mem::replace(&mut self.marks[place(hash)], true)).count();
        }
        let (mut seen, mut in_both, mut in_either) = ([0_u64; MARKS / 64], 0, self.marked);
        for place in other.hashes.iter().map(place) {
            let (is_marked, is_seen) = (self.marks[place], seen[place / 64] >> (place % 64) & 1 == 1);
            seen[place / 64] |= 1 << (place % 64);
            (in_both, in_either) = (in_both + usize::from(is_marked), in_either + usize::from(!is_marked & !is_seen));
        }
        if in_either == 0 { 1.0 } else { in_both as f64 / in_either as f64 }
    }

    /// The Jaccard similarity: the number of shingles that both have, over the number that either has.
    fn similarity(&mut self, other: &Self) -> f64 {
        if (&self.hashes, self.level) == (&other.hashes, other.level) {
            return 1.0;
        }
        let (level, mask) = (self.level.max(other.level), if self.is_wide && other.is_wide { !0 } else { !0 << 32 });
        // This is a hash table with linear probing. Beside a shingle are a bit for each set that has it.
        let size = (3 * (self.hashes.len() + other.hashes.len()) / 2 + 1).next_power_of_two();
        self.table.clear();
        self.table.resize(size, (0, 0));
        let (mut in_either, mut in_both) = (0_u32, 0_u32);
        for (bit, hashes) in [(1, &self.hashes), (2, &other.hashes)] {
            for hash in hashes.iter().map(|hash| hash & mask).filter(|hash| hash.leading_zeros() >= level) {
                let mut slot = (hash ^ hash >> 32) as usize & (size - 1);
                while self.table[slot].1 != 0 && self.table[slot].0 != hash {
                    slot = (slot + 1) & (size - 1);
                }
                let owners = self.table[slot].1;
                self.table[slot] = (hash, owners | bit);
                in_either += u32::from(owners == 0);
                in_both += u32::from(owners == 3 - bit);
            }
        }
        f64::from(in_both) / f64::from(in_either.max(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bound_is_never_below_the_similarity() {
        let mut rng = fastrand::Rng::with_seed(1);
        for len in [0, 1, 5, 300, 300, 300, 20_000] {
            let pool: Vec<_> = (0..len + 1).map(|_| rng.u64(..) << 32).collect();
            let mut set = || Set { hashes: (0..len).map(|_| pool[rng.usize(..=len)]).collect(), ..Set::default() };
            let (mut one, other) = (set(), set());
            assert!(one.most_similarity(&other) >= one.similarity(&other));
        }
        let set =
            |numbers: std::ops::Range<u64>| Set { hashes: numbers.map(|own| own << 32).collect(), ..Set::default() };
        assert_eq!(set(0..300).most_similarity(&set(100..400)), 0.5);
    }
}
