//! The kernel for any processor, and the loop that the narrower vector kernels share with it.

use super::Target;

const LOW: u64 = 0x0101_0101_0101_0101;
const HIGH: u64 = LOW << 7;

/// The high bit of each byte that is below `limit`. No sum carries into the next byte.
#[inline(always)]
fn below(word: u64, limit: u8) -> u64 {
    !((word & !HIGH) + LOW * u64::from(0x80 - limit)) & !word & HIGH
}

/// A bit for each byte in which `test` sets the high bit.
#[inline(always)]
fn gather(block: &[u8; 64], test: impl Fn(u64) -> u64) -> u64 {
    let bits = |word: &[u8; 8]| (test(u64::from_le_bytes(*word)) >> 7).wrapping_mul(0x0102_0408_1020_4080) >> 56;
    block.as_chunks().0.iter().rev().fold(0, |mask, word| mask << 8 | bits(word))
}

/// A bit for each byte that is `byte`.
#[inline(always)]
pub(super) fn equal(block: &[u8; 64], byte: u8) -> u64 {
    gather(block, |word| below(word ^ (LOW * u64::from(byte)), 1))
}

/// Tests eight bytes at a time in ordinary registers.
#[allow(dead_code, reason = "x86-64 and aarch64 always have vectors; tests still compare with this")]
pub(super) fn find(data: &[u8], target: Target, out: &mut [u16]) -> usize {
    find_by_masks(
        data,
        target,
        out,
        |block, [a, b, c]| equal(block, a) | equal(block, b) | equal(block, c),
        |block| equal(block, b' ') | gather(block, |word| below(word, b'\r' + 1) & !below(word, b'\t')),
    )
}

/// Lists positions, given functions that mark the matching bytes and the white space in 64 bytes.
#[inline(always)]
pub(super) fn find_by_masks(
    data: &[u8],
    mut target: Target,
    out: &mut [u16],
    matches: impl Fn(&[u8; 64], [u8; 3]) -> u64,
    spaces: impl Fn(&[u8; 64]) -> u64,
) -> usize {
    let mut count = 0;
    let mut padded = [0; 64];
    for (index, block) in data.chunks(64).enumerate() {
        let valid = u64::MAX >> (64 - block.len());
        let block = block.try_into().unwrap_or_else(|_| {
            padded[..block.len()].copy_from_slice(block);
            &padded
        });
        let mut mask = valid
            & match &mut target {
                Target::Bytes(bytes) => matches(block, *bytes),
                Target::WordEdges { in_word } => edges(spaces(block), in_word),
            };
        // Eight at a time, found or not, so that the loop mostly turns the same number of times.
        let mut at = count;
        count += mask.count_ones() as usize;
        while mask != 0 {
            for slot in &mut out[at..at + 8] {
                *slot = (index * 64) as u16 + mask.trailing_zeros() as u16;
                mask &= mask.wrapping_sub(1);
            }
            at += 8;
        }
    }
    count
}

/// Marks where white space starts or stops, and carries `in_word` on to the next 64 bytes.
#[inline(always)]
pub(super) fn edges(spaces: u64, in_word: &mut bool) -> u64 {
    let word = !spaces;
    let before = word << 1 | u64::from(*in_word);
    *in_word = word >> 63 == 1;
    word ^ before
}
