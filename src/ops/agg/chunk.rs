//! The values of a group lie end to end in chunks, each after its length.

/// A length below this takes one byte. Any other takes this byte and four more.
const LONG: u8 = u8::MAX;

/// What comes before a value of `len` bytes, and how much of that counts.
#[inline(always)]
pub(super) fn prefix(len: usize) -> ([u8; 5], usize) {
    let [a, b, c, d] = (len as u32).to_le_bytes();
    if len < LONG.into() { ([a, 0, 0, 0, 0], 1) } else { ([LONG, a, b, c, d], 5) }
}

/// The values in a chunk, or in several end to end.
#[inline(always)]
pub(super) fn spans(bytes: &[u8]) -> impl Iterator<Item = [u32; 2]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, len) = match *bytes.get(at)? {
            LONG => (at + 5, u32::from_le_bytes(*bytes[at + 1..].first_chunk()?) as usize),
            len => (at + 1, len.into()),
        };
        at = start + len;
        Some([start as u32, at as u32])
    })
}

/// The two bytes of a key from `at` on, as a number. A key goes on with zeros.
#[inline(always)]
pub(super) fn bucket(key: &[u8], at: usize) -> usize {
    let byte = |at: usize| usize::from(key.get(at).copied().unwrap_or(0));
    byte(at) << 8 | byte(at + 1)
}
