//! Keys that are integers and lie close together, as ids do. A bit tells whether one is there, and the bits before it give its code.

use super::lookup::Matches;
use crate::base::memory::{self, MIB};
use crate::base::scan;
use crate::frame::{Keys, chosen};
use crate::value::dictionary::Dictionary;

pub(super) struct Bitmap {
    least: i64,
    /// A bit for each integer from the least on. The last word has none set.
    words: Vec<u64>,
    /// How many bits are set before each word, and the code of the key of each such bit.
    ranks: Vec<u32>,
    codes: Vec<u32>,
}

impl Bitmap {
    /// That of the `tokens` of a key that is one number, unless it takes more than `limit`, or more than they do beyond the cache.
    pub(super) fn new(tokens: &Dictionary, limit: usize) -> Option<Self> {
        let integers = || (0..tokens.len()).map(|code| Keys::integer_in(tokens.get(code)));
        let (least, most) =
            integers().try_fold((i64::MAX, i64::MIN), |(least, most), own| Some((least.min(own?), most.max(own?))))?;
        let len = usize::try_from(most.checked_sub(least)? / 64).ok()? + 2;
        if 12 * len + 4 * tokens.len() > limit.min(tokens.memory() + 2 * MIB) {
            return None;
        }
        let mut bitmap = Self { least, words: Vec::new(), ranks: Vec::new(), codes: Vec::new() };
        memory::grow(&mut bitmap.words, len, 0);
        memory::grow(&mut bitmap.ranks, len, 0);
        memory::grow(&mut bitmap.codes, tokens.len(), 0);
        for integer in integers().flatten() {
            let (word, bit) = bitmap.place(integer);
            bitmap.words[word] |= bit;
        }
        for word in 1..len {
            bitmap.ranks[word] = bitmap.ranks[word - 1] + bitmap.words[word - 1].count_ones();
        }
        for (integer, code) in integers().flatten().zip(0..) {
            let rank = bitmap.rank(integer);
            bitmap.codes[rank] = code;
        }
        Some(bitmap)
    }

    #[inline(always)]
    fn place(&self, integer: i64) -> (usize, u64) {
        let offset = integer.wrapping_sub(self.least).cast_unsigned();
        ((offset / 64).min(self.words.len() as u64 - 1) as usize, 1 << (offset % 64))
    }

    #[inline(always)]
    fn rank(&self, integer: i64) -> usize {
        let (word, bit) = self.place(integer);
        (self.ranks[word] + (self.words[word] & (bit - 1)).count_ones()) as usize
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
        let mut codes = vec![0; rows.len()];
        scan::widest(
            #[inline(always)]
            || {
                for (code, &row) in codes.iter_mut().zip(&rows) {
                    *code = self.codes[self.rank(integers[row as usize])];
                }
            },
        );
        Matches { rows, codes }
    }

    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.words) + memory::footprint(&self.ranks) + memory::footprint(&self.codes)
    }
}
