//! The start of an encoded key as a number, which is quicker to copy and to compare.

/// The most bytes that a head has.
pub(super) const HEAD: usize = 15;

/// The head of the key that is the first `len` of `bytes`, filled up with zeros. Its lowest byte is left for the caller to put a length in.
#[inline(always)]
pub(super) fn head_of(bytes: &[u8], len: usize) -> u128 {
    let padded = || std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    u128::from_be_bytes(bytes.first_chunk().copied().unwrap_or_else(padded)) & !(u128::MAX >> (8 * len.min(HEAD)))
}
