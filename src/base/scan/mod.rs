//! Finds line, field and word ends with vector instructions chosen at run time.
//!
//! A kernel lists the positions in a stretch of input at once. The loop that uses them then has no
//! branch that depends on how long a record is.

#[cfg(feature = "tables")]
mod delimiters;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(target_arch = "x86_64")]
mod x86;

use std::borrow::BorrowMut;
use std::ops::Range;

#[cfg(feature = "tables")]
pub(crate) use self::delimiters::{Delimiters, Punctuation, SLACK, delimiters};
#[cfg(target_arch = "aarch64")]
use self::neon as native;
#[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
use self::portable as native;
#[cfg(target_arch = "x86_64")]
use self::x86 as native;
use crate::base::memory::prefetch;

/// What a kernel looks for.
#[derive(Clone, Copy, Debug)]
enum Target {
    /// Any of these bytes.
    Bytes([u8; 3]),
    /// The first byte of each word and the first byte after it. `in_word` tells how the stretch begins.
    WordEdges { in_word: bool },
}

/// Writes the positions of a target in some bytes to a list that is `OVERRUN` longer, and counts them.
#[cfg(any(test, target_arch = "x86_64"))]
type Kernel = fn(&[u8], Target, &mut [u16]) -> usize;

/// Kernels write a whole vector of positions past the last one that they found.
const OVERRUN: usize = 64;

/// Runs `work`, compiled for the widest vectors that the processor has. That holds only for what is inlined in it.
#[inline(always)]
pub(crate) fn widest<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    return x86::widest(work);
    #[cfg(not(target_arch = "x86_64"))]
    work()
}

/// The position of the first quote, backslash or control character from `at` on; or else the length of `json`.
#[cfg(feature = "tables")]
#[inline(always)]
pub(crate) fn json_text_end(json: &[u8], mut at: usize) -> usize {
    #[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
    while let Some(block) = json.get(at..).and_then(<[u8]>::first_chunk) {
        match native::json_mark(block) {
            None => at += block.len(),
            Some(mark) => return at + mark,
        }
    }
    while json.get(at).is_some_and(|&byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        at += 1;
    }
    at
}

/// Whether any of `bytes` passes `test`. A short text takes two loads that overlap, and no loop.
#[inline(always)]
pub(crate) fn any(bytes: &[u8], test: impl Fn(u8) -> bool + Copy) -> bool {
    #[inline(always)]
    fn at_ends<const N: usize>(bytes: &[u8], test: impl Fn(u8) -> bool) -> Option<bool> {
        let ends: [[u8; N]; 2] = [*bytes.first_chunk()?, *bytes.last_chunk()?];
        Some(ends.as_flattened().iter().fold(false, |any, &byte| any | test(byte)))
    }
    let in_block = |block: &[u8]| block.iter().fold(false, |any, &byte| any | test(byte));
    match bytes.last_chunk::<32>() {
        Some(last) => bytes.as_chunks::<32>().0.iter().any(|block| in_block(block)) || in_block(last),
        None => at_ends::<16>(bytes, test)
            .or_else(|| at_ends::<8>(bytes, test))
            .or_else(|| at_ends::<4>(bytes, test))
            .unwrap_or_else(|| in_block(bytes)),
    }
}

/// The position of the first of two `marks`, which need not differ. Where that is near, it takes less time than a call of `memchr`.
#[inline(always)]
pub(crate) fn nearest(bytes: &[u8], marks: [u8; 2]) -> Option<usize> {
    const ONES: u64 = u64::MAX / 255;
    let mut at = 0;
    while let (Some(word), ..32) = (bytes[at..].first_chunk(), at) {
        // The lowest bit that is set lies in the first byte that is a mark.
        let found = marks.map(|mark| u64::from_le_bytes(*word) ^ (ONES * u64::from(mark)));
        match found.iter().fold(0, |all, own| all | own.wrapping_sub(ONES) & !own) & ONES << 7 {
            0 => at += word.len(),
            bits => return Some(at + bits.trailing_zeros() as usize / 8),
        }
    }
    let rest = &bytes[at..];
    let found = match rest.len() {
        ..8 => rest.iter().position(|byte| marks.contains(byte)),
        _ => memchr::memchr2(marks[0], marks[1], rest),
    };
    found.map(|found| at + found)
}

/// Whether `byte` is ASCII white space, the vertical tab included.
#[inline]
pub(crate) fn is_space(byte: u8) -> bool {
    byte == b' ' || byte.wrapping_sub(b'\t') < 5
}

/// Room for the positions in a stretch of a split. It is boxed, so that the rest of a scanner stays in registers.
type Long = Box<[u16; 2048]>;
/// Room for those in a line, which is not worth an allocation.
type Short = [u16; 256];

/// The positions of a target in some bytes, found a stretch at a time.
struct Scanner<'a, Room> {
    data: &'a [u8],
    target: Target,
    /// `found[next..count]` is still to be given, and is relative to `base`.
    found: Room,
    next: usize,
    count: usize,
    base: usize,
    scanned: usize,
}

impl<'a, Room> Scanner<'a, Room> {
    #[inline(always)]
    fn new(data: &'a [u8], target: Target, found: Room) -> Self {
        Self { data, target, found, next: 0, count: 0, base: 0, scanned: 0 }
    }

    #[inline(always)]
    fn next<const ROOM: usize>(&mut self) -> Option<usize>
    where
        Room: BorrowMut<[u16; ROOM]>,
    {
        while self.next == self.count {
            if self.scanned == self.data.len() {
                return None;
            }
            (self.base, self.scanned) = (self.scanned, self.data.len().min(self.scanned + ROOM - OVERRUN));
            (self.next, self.count) =
                (0, scan(&self.data[..self.scanned], self.base, self.target, self.found.borrow_mut()));
        }
        self.next += 1;
        Some(self.base + usize::from(self.found.borrow()[(self.next - 1) % ROOM]))
    }

    #[inline(always)]
    fn next_word<const ROOM: usize>(&mut self) -> Option<Range<usize>>
    where
        Room: BorrowMut<[u16; ROOM]>,
    {
        if self.next + 2 <= self.count {
            let [start, end] = [0, 1].map(|step| usize::from(self.found.borrow()[(self.next + step) % ROOM]));
            self.next += 2;
            return Some(self.base + start..self.base + end);
        }
        std::hint::cold_path();
        let start = self.next()?;
        Some(start..self.next().unwrap_or(self.data.len()))
    }
}

/// Scans `data` from `start` on.
#[inline(never)]
fn scan(data: &[u8], start: usize, mut target: Target, out: &mut [u16]) -> usize {
    if let Target::WordEdges { in_word } = &mut target {
        *in_word = start > 0 && !is_space(data[start - 1]);
    }
    // The processor's own prefetcher stops at each page, and has no time to start in so short a burst.
    (start..data.len()).step_by(64).for_each(|at| prefetch(data, at + 4096));
    native::find(&data[start..], target, out)
}

/// See [`positions`].
pub(crate) struct Positions<'a>(Scanner<'a, Long>);

/// The positions in `data` of any of three bytes, which need not differ. Made for long inputs.
#[inline]
pub(crate) fn positions(data: &[u8], bytes: [u8; 3]) -> Positions<'_> {
    Positions(Scanner::new(data, Target::Bytes(bytes), Box::new([0; _])))
}

/// The positions of a `byte` in a short text.
#[cfg(feature = "ops")]
#[inline(always)]
pub(crate) fn positions_in_line(text: &[u8], byte: u8) -> impl Iterator<Item = usize> {
    let mut scanner = Scanner::<Short>::new(text, Target::Bytes([byte; 3]), [0; _]);
    std::iter::from_fn(move || scanner.next::<256>())
}

impl Iterator for Positions<'_> {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        self.0.next::<2048>()
    }
}

/// The words of `text`: what lies between runs of ASCII white space.
///
/// ```
/// let words: Vec<_> = millrace::words(b" to be,\tor").collect();
/// assert_eq!(words, [&b"to"[..], b"be,", b"or"]);
/// ```
#[inline]
pub fn words(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    words_of_line(text).map(|range| &text[range])
}

/// Where each word of a short text lies.
#[inline(always)]
pub(crate) fn words_of_line(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut scanner = Scanner::<Short>::new(text, Target::WordEdges { in_word: false }, [0; _]);
    std::iter::from_fn(
        #[inline(always)]
        move || scanner.next_word::<256>(),
    )
}

/// Where each word of a long text lies.
#[inline(always)]
pub(crate) fn words_of_split(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut scanner = Scanner::<Long>::new(text, Target::WordEdges { in_word: false }, Box::new([0; _]));
    std::iter::from_fn(
        #[inline(always)]
        move || scanner.next_word::<2048>(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn awkward_bytes(rng: &mut fastrand::Rng, len: usize) -> Vec<u8> {
        let alphabet = &b"a \n\0,\t\x08\x0b\r\x0e\x89\xa0\xff\"bcdefghijklmnop"[..rng.usize(1..28)];
        (0..len).map(|_| alphabet[rng.usize(..alphabet.len())]).collect()
    }

    #[test]
    fn every_kernel_agrees_with_a_byte_loop() {
        let kernels: [Kernel; _] = [portable::find, native::find];
        #[cfg(target_arch = "x86_64")]
        let kernels = [&kernels[..], &x86::supported()].concat();
        let mut rng = fastrand::Rng::with_seed(1);
        for len in (0..300).chain(0..300) {
            let data = awkward_bytes(&mut rng, len);
            let (bytes, in_word) = ([b'\n', 0, b'"'], rng.bool());
            let after_word = |at: usize| if at == 0 { in_word } else { !is_space(data[at - 1]) };
            let matches: Vec<_> = (0..len).filter(|&at| bytes.contains(&data[at])).collect();
            let edges: Vec<_> = (0..len).filter(|&at| is_space(data[at]) == after_word(at)).collect();
            for kernel in &kernels {
                for (target, expected) in [(Target::Bytes(bytes), &matches), (Target::WordEdges { in_word }, &edges)] {
                    let mut out = vec![0; len + OVERRUN];
                    let count = kernel(&data, target, &mut out);
                    assert_eq!(&out[..count].iter().map(|&at| usize::from(at)).collect::<Vec<_>>(), expected);
                }
            }
        }
    }

    #[cfg(feature = "tables")]
    #[test]
    fn json_text_ends_at_the_first_byte_that_needs_a_look() {
        for (byte, at) in (0..=u8::MAX).flat_map(|byte| (0..40).map(move |at| (byte, at))) {
            let mut json = [b'a'; 40];
            json[at] = byte;
            assert_eq!(json_text_end(&json, 0), if byte < b' ' || b"\"\\".contains(&byte) { at } else { json.len() });
        }
    }

    #[test]
    fn short_searches_look_at_every_byte() {
        for (len, at) in (0..100).flat_map(|len| (0..=len).map(move |at| (len, at))) {
            let bytes: Vec<_> = (0..len).map(|own| u8::from(own == at)).collect();
            assert_eq!(any(&bytes, |byte| byte == 1), at < len);
            assert_eq!(nearest(&bytes, [2, 1]), (at < len).then_some(at));
        }
    }

    #[test]
    fn words_and_positions_cross_stretches() {
        let mut rng = fastrand::Rng::with_seed(2);
        for len in (0..6000).step_by(64) {
            let data = awkward_bytes(&mut rng, len);
            assert!(words(&data).eq(data.split(|&byte| is_space(byte)).filter(|word| !word.is_empty())));
            assert!(positions(&data, [b'a'; 3]).eq((0..len).filter(|&at| data[at] == b'a')));
        }
    }
}
