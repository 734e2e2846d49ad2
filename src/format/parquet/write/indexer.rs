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

/// A hash table of words that is kept nearly empty, so that the first probe finds.
pub(super) struct Words {
    words: Vec<i64>,
    /// The index of a word plus one, or zero.
    slots: Vec<u16>,
    multiplier: u64,
}

impl Words {
    /// Its words and those of one more call of [`Indexer::encode`] have to be fewer than this.
    pub(super) const MOST: usize = u16::MAX as usize;

    /// The slot that has `word`, or the empty one where it belongs.
    #[inline(always)]
    fn find(&self, word: i64) -> usize {
        let product = u128::from(word.cast_unsigned()) * u128::from(self.multiplier);
        let hash = ((product >> 64) as u64 ^ product as u64).wrapping_mul(self.multiplier);
        let (mut at, mask) = ((hash >> 44) as usize, self.slots.len() - 1);
        while self.words.get(usize::from(self.slots[at & mask]).wrapping_sub(1)).is_some_and(|&own| own != word) {
            at += 1;
        }
        at & mask
    }

    #[inline(always)]
    fn index(&mut self, word: i64) -> u32 {
        let at = self.find(word);
        match self.slots[at] {
            0 => self.insert(at, word),
            slot => u32::from(slot) - 1,
        }
    }

    #[inline(never)]
    fn insert(&mut self, at: usize, word: i64) -> u32 {
        self.words.push(word);
        self.slots[at] = self.words.len() as u16;
        if 16 * self.words.len() > self.slots.len() && self.slots.len() < 1 << 18 {
            self.slots = vec![0; (8 * self.slots.len()).min(1 << 18)];
            for index in 0..self.words.len() {
                let at = self.find(self.words[index]);
                self.slots[at] = index as u16 + 1;
            }
        }
        self.words.len() as u32 - 1
    }
}

impl Indexer {
    pub(super) fn new(has_words: bool) -> Self {
        if !has_words {
            return Self::Bytes(Box::default());
        }
        let multiplier = foldhash::fast::RandomState::default().hash_one(()) | 1;
        Self::Words(Words { words: Vec::new(), slots: vec![0; 1024], multiplier })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Words(own) => own.words.len(),
            Self::Bytes(own) => own.len(),
        }
    }

    /// Whether it has words, each of which is greater than the one before.
    pub(super) fn is_sorted(&self) -> bool {
        matches!(self, Self::Words(own) if own.words.is_sorted())
    }

    /// The bytes of its long strings.
    pub(super) fn text_len(&self) -> usize {
        if let Self::Bytes(own) = self { own.text_len() } else { 0 }
    }

    /// The index of each of `values`.
    pub(super) fn encode(&mut self, values: &Stored<'_>) -> Vec<u32> {
        match (self, values) {
            (Self::Words(own), Stored::Words(words)) => words.iter().map(|&word| own.index(word)).collect(),
            (Self::Bytes(own), Stored::Bytes(cells)) => own.encode(cells),
            _ => unreachable!("the values of one type have one form"),
        }
    }

    pub(super) fn into_values(self) -> Stored<'static> {
        match self {
            Self::Words(own) => Stored::Words(own.words),
            Self::Bytes(own) => Stored::Bytes(Cells::written(own.len(), |index, out| out.extend_from_slice(own.get(index)))),
        }
    }
}
