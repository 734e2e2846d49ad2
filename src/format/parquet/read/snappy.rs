//! Carries out the common elements of a block of snappy: short literals, and copies from the last 64 KiB.
//!
//! Columns of numbers compress to a literal and a copy of a few bytes for each value. A decoder spends most of its time there on
//! finding where the next element starts, since that waits for the one before it. This one first works out, in vectors, what an
//! element would mean at every byte of its input. It then only follows the steps, which takes half the time of the `snap` crate.

use std::hint::select_unpredictable;

use crate::base::scan::widest;

/// Literals and copies are moved in whole words, which can pass their end by up to this much.
pub(super) const OVERRUN: usize = 80;
/// The steps are worked out for so many bytes at a time.
const SPAN: usize = 256;
/// A step gives no more bytes than this, and its literal is shorter.
const WORD: usize = 16;

/// For each byte of a span: the literal that would start there, if any, together with the copy after it, if any.
struct Steps {
    /// The bytes that both take of the input. It is zero where they cannot be carried out as one word.
    input: [u8; SPAN],
    output: [u8; SPAN],
    literal: [u8; SPAN],
    /// The low and the high byte of the copy's offset.
    offset: [[u8; SPAN]; 2],
}

/// With masks in place of conditions, the compiler uses vectors.
#[inline(always)]
fn mask(condition: bool) -> u8 {
    u8::from(condition).wrapping_neg()
}

/// The first of `bytes` after a tag and a `literal` of up to four bytes. After a longer one it is zero, so that is a step by itself.
#[inline(always)]
fn after(literal: u8, bytes: &[u8]) -> u8 {
    bytes[0] & mask(literal == 0)
        | bytes[2] & mask(literal == 1)
        | bytes[3] & mask(literal == 2)
        | bytes[4] & mask(literal == 3)
        | bytes[5] & mask(literal == 4)
}

impl Steps {
    #[inline(always)]
    fn fill(&mut self, window: &[u8; SPAN + OVERRUN]) {
        for at in 0..SPAN {
            let literal = ((window[at] >> 2) + 1) & mask(window[at] & 3 == 0);
            let (tag, first, second) =
                (after(literal, &window[at..]), after(literal, &window[at + 1..]), after(literal, &window[at + 2..]));
            let (kind, bits) = (tag & 3, tag >> 2);
            let (is_near, is_far) = (mask(kind == 1), mask(kind == 2));
            let is_copy = is_near | is_far;
            let output = literal + ((4 + bits % 8) & is_near | (bits + 1) & is_far);
            let (low, high) = (first & is_copy, bits >> 3 & is_near | second & is_far);
            let reads_itself = is_copy & mask(high == 0) & mask(low < output);
            let is_one_word = mask(output <= WORD as u8) & mask(literal < WORD as u8) & !reads_itself;
            self.input[at] = (((literal + 1) & mask(literal > 0)) + ((1 + kind) & is_copy)) & is_one_word;
            (self.output[at], self.literal[at], self.offset[0][at], self.offset[1][at]) = (output, literal, low, high);
        }
    }
}

/// Appends to `out[..end]` until that is `full`, or up to an element that is rare, wrong or near the end of the `input`. It gives the
/// bytes that it has read, and the new end. `out` has [`OVERRUN`] more bytes than are wanted.
pub(super) fn run(input: &[u8], out: &mut [u8], mut end: usize, full: usize) -> (usize, usize) {
    /// The word that starts `n` bytes before the middle of this is a mask of `n` bytes.
    const ONES_FIRST: [[u8; WORD]; 2] = [[u8::MAX; WORD], [0; WORD]];
    if input.len() < SPAN + OVERRUN {
        return (0, end);
    }
    widest(
        #[inline(always)]
        move || {
            let mut steps = Steps { input: [0; SPAN], output: [0; SPAN], literal: [0; SPAN], offset: [[0; SPAN]; 2] };
            let (mut start, out) = (0, &mut out[..full + OVERRUN]);
            while let Some(window) = input[start..].first_chunk() {
                steps.fill(window);
                let mut at = 0;
                while at < SPAN {
                    let offset = usize::from(steps.offset[1][at]) << 8 | usize::from(steps.offset[0][at]);
                    if end >= full {
                        return (start + at, end);
                    } else if steps.input[at] > 0 && offset <= end {
                        let word =
                            |bytes: &[u8], at: usize| -> u128 { bytemuck::pod_read_unaligned(&bytes[at..at + WORD]) };
                        let (literal, copy) = (word(window, at + 1), word(out, end - offset));
                        let mask = word(ONES_FIRST.as_flattened(), WORD - usize::from(steps.literal[at]) % WORD);
                        // A later copy can take its bytes from one store at once, but would have to wait for two.
                        let both = (literal & mask | copy & !mask).to_ne_bytes();
                        out[end..end + WORD].copy_from_slice(&both);
                        (at, end) = (at + usize::from(steps.input[at]), end + usize::from(steps.output[at]));
                    } else if let Some((read, written)) = one_element(&window[at..at + OVERRUN], out, end) {
                        (at, end) = (at + read, end + written);
                    } else {
                        return (start + at, end);
                    }
                }
                start += at;
            }
            (start, end)
        },
    )
}

/// Carries out the first element of `input` at `end`, unless it is rare or wrong. It gives the bytes that it has read and written.
#[inline(always)]
fn one_element(input: &[u8], out: &mut [u8], end: usize) -> Option<(usize, usize)> {
    let (kind, bits) = (usize::from(input[0] & 3), usize::from(input[0] >> 2));
    if kind == 0 && bits < 60 {
        out[end..end + 64].copy_from_slice(&input[1..65]);
        return Some((2 + bits, 1 + bits));
    }
    let (len, high) = select_unpredictable(kind == 1, (4 + bits % 8, bits / 8), (bits + 1, input[2].into()));
    let offset = high << 8 | usize::from(input[1]);
    if !(1..=2).contains(&kind) || !(1..=end).contains(&offset) {
        return None;
    } else if len <= offset {
        out.copy_within(end - offset..end - offset + 64, end);
    } else if offset >= 8 {
        (end..end + len).step_by(8).for_each(|to| out.copy_within(to - offset..to - offset + 8, to));
    } else {
        (end..end + len).for_each(|to| out[to] = out[to - offset]);
    }
    Some((1 + kind, len))
}
