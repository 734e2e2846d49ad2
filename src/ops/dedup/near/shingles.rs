//! The shingles of a text: a hash of each run of five words of its [norm](crate::value::text::norm).
//!
//! A text of fewer words is one shingle. In a script with no spaces between its words, each character is a word.

use twox_hash::XxHash3_64;

use super::minhash::Signature;
use crate::base::scan;
use crate::value::text::norm;

const RUN: usize = 5;
/// Of a text with more different shingles than this, only a sample is kept.
const MOST: usize = 1 << 15;

#[derive(Default)]
pub(super) struct Shingles {
    /// In no set order, and perhaps with repeats.
    pub(super) hashes: Vec<u64>,
    /// Only the hashes that start with this many zero bits are kept. All texts are sampled by this one rule, so their
    /// samples are about as similar as they are.
    pub(super) level: u32,
    /// A hash of all the shingles in their order.
    pub(super) digest: u64,
    /// A piece of the text, respelt.
    piece: Vec<u8>,
    /// The hashes of the words that no shingle has started at yet.
    words: Vec<u64>,
}

impl Shingles {
    /// Replaces them with those of `text`, and gives their signature.
    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8]) -> Signature {
        let (mut signature, mut has_runs) = (Signature::EMPTY, false);
        (self.level, self.digest) = (0, 0);
        self.hashes.clear();
        self.words.clear();
        for piece in norm::pieces(text) {
            norm::respell(piece, is_unspaced, &mut self.piece);
            let len = self.piece.len();
            self.piece.extend_from_slice(&[0; 16]);
            for word in scan::words_of_split(&self.piece[..len]) {
                self.words.push(hash_word(&self.piece[word.start..], word.len()));
            }
            has_runs |= self.words.len() >= RUN;
            self.take_runs(&mut signature);
        }
        if !has_runs {
            // A text that is all punctuation is like no other but its own copies.
            self.words.extend(self.words.is_empty().then(|| XxHash3_64::oneshot(text)));
            self.words.resize(RUN, 0);
            self.take_runs(&mut signature);
        }
        signature
    }

    #[inline(always)]
    fn take_runs(&mut self, signature: &mut Signature) {
        let (start, count) = (self.hashes.len(), self.words.len().saturating_sub(RUN - 1));
        self.hashes.resize(start + count, 0);
        for (hash, run) in self.hashes[start..].iter_mut().zip(self.words.windows(RUN)) {
            let sum = run.iter().fold(0_u64, |sum, &word| sum.rotate_left(13).wrapping_add(word));
            let mixed = (sum ^ sum >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            *hash = mixed ^ mixed >> 32;
        }
        self.words.drain(..count);
        signature.add(&self.hashes[start..]);
        self.digest = XxHash3_64::oneshot(bytemuck::cast_slice(&self.hashes[start..])) ^ self.digest.wrapping_mul(31);
        if self.hashes.len() > MOST || self.level > 0 {
            self.sample();
        }
    }

    #[cold]
    fn sample(&mut self) {
        loop {
            self.hashes.retain(|hash| hash.leading_zeros() >= self.level);
            if self.hashes.len() > MOST {
                // This sort is quick on a list whose start is sorted.
                self.hashes.sort();
                self.hashes.dedup();
            }
            if self.hashes.len() <= MOST {
                return;
            }
            self.level += 1;
        }
    }
}

/// Hashes the first `len` bytes of `text`, after which there are 16 more.
#[inline(always)]
fn hash_word(text: &[u8], len: usize) -> u64 {
    match text.first_chunk() {
        Some(bytes) if len <= 16 => {
            let word = u128::from_le_bytes(*bytes) & u128::MAX >> (128 - 8 * len);
            let low = word as u64 ^ 0xf7a0_6c1d_fb35_98c1;
            let high = (word >> 64) as u64 ^ 0xfe2d_b1c4_93f8_a5e7_u64.wrapping_mul(2 * len as u64 + 1);
            let product = u128::from(low) * u128::from(high);
            product as u64 ^ (product >> 64) as u64
        }
        _ => XxHash3_64::oneshot(&text[..len]),
    }
}

/// Whether a character is of a script that has no spaces between its words.
#[inline(always)]
fn is_unspaced(c: char) -> bool {
    matches!(
        c,
        // Thai and Lao; Myanmar; Khmer; Tai Le and New Tai Lue; Tai Tham; Balinese; Javanese.
        '\u{e00}'..='\u{eff}' | '\u{1000}'..='\u{109f}' | '\u{1780}'..='\u{17ff}' | '\u{1950}'..='\u{19ff}'
        | '\u{1a20}'..='\u{1aaf}' | '\u{1b00}'..='\u{1b7f}' | '\u{a980}'..='\u{a9df}'
        // Han, kana, Bopomofo and Yi.
        | '\u{2e80}'..='\u{312f}' | '\u{31a0}'..='\u{a4cf}' | '\u{f900}'..='\u{faff}' | '\u{20000}'..='\u{3ffff}'
    )
}
