//! The NEON kernels.
#![expect(unsafe_code, reason = "vector instructions need a feature that the compiler does not infer from the target")]

use std::arch::aarch64::*;

use bytemuck::cast;

use super::Target;
use super::portable::find_by_masks;

/// A bit for each byte for which `test` gives all ones.
///
/// NEON has no instruction for that. So each byte keeps a bit of its own, and neighbours are added three times.
#[inline]
#[target_feature(enable = "neon")]
fn gather(block: &[u8; 64], test: impl Fn(uint8x16_t) -> uint8x16_t) -> u64 {
    let bits: uint8x16_t = cast(std::array::from_fn::<u8, 16, _>(|lane| 1 << (lane % 8)));
    let [a, b, c, d]: [uint8x16_t; 4] = cast(*block);
    let pairs = |one, other| vpaddq_u8(vandq_u8(test(one), bits), vandq_u8(test(other), bits));
    let fours = vpaddq_u8(pairs(a, b), pairs(c, d));
    cast::<_, [u64; 2]>(vpaddq_u8(fours, fours))[0]
}

#[inline]
#[target_feature(enable = "neon")]
fn is(bytes: uint8x16_t, byte: u8) -> uint8x16_t {
    vceqq_u8(bytes, vdupq_n_u8(byte))
}

pub(super) fn find(data: &[u8], target: Target, out: &mut [u16]) -> usize {
    // SAFETY: every aarch64 processor has NEON.
    unsafe {
        let is_space = |bytes| vorrq_u8(is(bytes, b' '), vcltq_u8(vsubq_u8(bytes, vdupq_n_u8(b'\t')), vdupq_n_u8(5)));
        let matches = |block: &[u8; 64], [a, b, c]: [u8; 3]| {
            gather(block, |bytes| vorrq_u8(vorrq_u8(is(bytes, a), is(bytes, b)), is(bytes, c)))
        };
        find_by_masks(data, target, out, matches, |block| gather(block, is_space))
    }
}

/// The kernel for [`delimiters`](super::delimiters()).
#[cfg(feature = "tables")]
pub(super) const DELIMITERS: super::delimiters::Kernel = |data, block, marks, out| {
    // SAFETY: every aarch64 processor has NEON.
    let equal = |block: &[u8; 64], byte| unsafe { gather(block, |bytes| is(bytes, byte)) };
    use super::delimiters::{by_masks, list_by_table, parities};
    by_masks(data, block, marks, out, equal, list_by_table, parities)
};

/// The position of the first quote, backslash or control character.
#[cfg(feature = "tables")]
#[inline(always)]
pub(super) fn json_mark(block: &[u8; 16]) -> Option<usize> {
    let bytes: uint8x16_t = cast(*block);
    // SAFETY: every aarch64 processor has NEON.
    let nibbles: u64 = cast(unsafe {
        let marks = vorrq_u8(vorrq_u8(is(bytes, b'"'), is(bytes, b'\\')), vcltq_u8(bytes, vdupq_n_u8(b' ')));
        vshrn_n_u16::<4>(cast(marks))
    });
    (nibbles != 0).then(|| nibbles.trailing_zeros() as usize / 4)
}
