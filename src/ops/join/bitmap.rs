//! Keys that are integers and lie close together, as ids do. A bit tells whether one is there, and the bits before it give its code.

use super::lookup::Matches;
use crate::base::{memory, scan};
use crate::frame::chosen;

pub(super) struct Bitmap {
    least: i64,
    /// A bit for each integer from the least on. The last word has none set.
    words: Vec<u64>,
    /// How many bits are set before each word.
    ranks: Vec<u32>,
}

impl Bitmap {
    /// The bytes that it takes for integers from the `least` to the `most`.
    pub(super) fn memory_for([least, most]: [i64; 2]) -> usize {
        usize::try_from(most.abs_diff(least) / 64 + 2).map_or(usize::MAX, |words| words.saturating_mul(12))
    }

    /// That of `integers`, which lie from the `least` to the `most`.
    pub(super) fn new(integers: &[i64], [least, most]: [i64; 2]) -> Self {
        let (mut bitmap, len) =
            (Self { least, words: Vec::new(), ranks: Vec::new() }, (most - least) as usize / 64 + 2);
        memory::grow(&mut bitmap.words, len, 0);
        memory::grow(&mut bitmap.ranks, len, 0);
        for &integer in integers {
            let (word, bit) = bitmap.place(integer);
            bitmap.words[word] |= bit;
        }
        for word in 1..len {
            bitmap.ranks[word] = bitmap.ranks[word - 1] + bitmap.words[word - 1].count_ones();
        }
        bitmap
    }

    /// The number of its keys.
    pub(super) fn len(&self) -> usize {
        self.ranks[self.ranks.len() - 1] as usize
    }

    #[inline(always)]
    fn place(&self, integer: i64) -> (usize, u64) {
        let offset = integer.wrapping_sub(self.least).cast_unsigned();
        ((offset / 64).min(self.words.len() as u64 - 1) as usize, 1 << (offset % 64))
    }

    /// The code of each of `keys`.
    #[inline(always)]
    pub(super) fn codes(&self, keys: impl ExactSizeIterator<Item = i64>) -> Vec<u32> {
        let mut codes = vec![0; keys.len()];
        scan::widest(
            #[inline(always)]
            || {
                for (code, (word, bit)) in codes.iter_mut().zip(keys.map(|key| self.place(key))) {
                    *code = self.ranks[word] + (self.words[word] & (bit - 1)).count_ones();
                }
            },
        );
        codes
    }

    /// For each of `integers`, whether it is a key.
    pub(super) fn has(&self, integers: &[i64]) -> Vec<bool> {
        let mut found = vec![false; integers.len()];
        scan::widest(
            #[inline(always)]
            || {
                for (found, &integer) in found.iter_mut().zip(integers) {
                    let (word, bit) = self.place(integer);
                    *found = self.words[word] & bit != 0;
                }
            },
        );
        found
    }

    pub(super) fn find(&self, integers: &[i64]) -> Matches {
        let rows = chosen(&self.has(integers));
        Matches { codes: self.codes(rows.iter().map(|&row| integers[row as usize])), rows }
    }

    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.words) + memory::footprint(&self.ranks)
    }
}
