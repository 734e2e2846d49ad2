//! The dictionary of a column chunk that is being written.

use std::hash::BuildHasher;

use crate::Cells;
use crate::value::dictionary::Dictionary;
use crate::value::typed::Stored;

/// Numbers the values of a chunk in the order in which they first come.
pub(super) enum Indexer {
    Words(Words),
    Bytes(Box<Dictionary>),
}

const SLOTS: usize = 1 << 16;

/// A hash table of words.
pub(super) struct Words {
    /// The first stands for none.
    words: Vec<i64>,
    slots: Box<[u16; SLOTS]>,
    multiplier: u64,
}

impl Words {
    /// Its words and those of one more call of [`Indexer::encode`] have to be fewer than this.
    pub(super) const MOST: usize = SLOTS / 8 * 5;

    #[inline(always)]
    fn home(&self, word: i64) -> usize {
        let product = u128::from(word.cast_unsigned()) * u128::from(self.multiplier);
        usize::from((((product >> 64) as u64 ^ product as u64).wrapping_mul(self.multiplier) >> 48) as u16)
    }

    /// Probes once for each word with no branch on what it finds, and then goes on for the few that it has not found.
    fn encode(&mut self, words: &[i64]) -> Vec<u32> {
        let (mut indexes, mut missed) = (vec![0; words.len()], [0_u8; 256]);
        for (indexes, words) in indexes.chunks_mut(missed.len()).zip(words.chunks(missed.len())) {
            let mut count = 0_usize;
            for ((index, &word), row) in indexes.iter_mut().zip(words).zip(0..=u8::MAX) {
                let slot = self.slots[self.home(word)];
                (*index, missed[count % 256]) = (u32::from(slot).wrapping_sub(1), row);
                count += usize::from((self.words[usize::from(slot)] != word) | (slot == 0));
            }
            missed[..count].iter().map(|&row| usize::from(row)).for_each(|row| indexes[row] = self.index(words[row]));
        }
        indexes
    }

    #[inline(always)]
    fn index(&mut self, word: i64) -> u32 {
        let mut at = self.home(word);
        while self.slots[at] != 0 && self.words[usize::from(self.slots[at])] != word {
            at = (at + 1) % SLOTS;
        }
        if self.slots[at] == 0 {
            self.slots[at] = self.words.len() as u16;
            self.words.push(word);
        }
        u32::from(self.slots[at]) - 1
    }
}

impl Indexer {
    pub(super) fn new(has_words: bool) -> Self {
        if !has_words {
            return Self::Bytes(Box::default());
        }
        let multiplier = foldhash::fast::RandomState::default().hash_one(()) | 1;
        Self::Words(Words { words: vec![0], slots: bytemuck::zeroed_box(), multiplier })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Words(own) => own.words.len() - 1,
            Self::Bytes(own) => own.len(),
        }
    }

    /// Whether it has words, each of which is greater than the one before.
    pub(super) fn is_sorted(&self) -> bool {
        matches!(self, Self::Words(own) if own.words[1..].is_sorted())
    }

    /// The bytes of its long strings.
    pub(super) fn text_len(&self) -> usize {
        if let Self::Bytes(own) = self { own.text_len() } else { 0 }
    }

    /// The index of each of `values`.
    pub(super) fn encode(&mut self, values: &Stored<'_>) -> Vec<u32> {
        match (self, values) {
            (Self::Words(own), Stored::Words(words)) => own.encode(words),
            (Self::Bytes(own), Stored::Bytes(cells)) => own.encode(cells),
            _ => unreachable!("the values of one type have one form"),
        }
    }

    pub(super) fn into_values(self) -> Stored<'static> {
        match self {
            Self::Words(own) => Stored::Words(own.words[1..].into()),
            Self::Bytes(own) => {
                Stored::Bytes(Cells::written(own.len(), |index, out| out.extend_from_slice(own.get(index))))
            }
        }
    }
}
