//! Lists the separators and line ends of a block of CSV that lie outside quotes, with no branch on its contents.

use std::hint::select_unpredictable;
use std::ops::Range;

/// The list needs this many more places than the block has bytes.
pub(crate) const SLACK: usize = 72;

/// What a block of delimited text holds.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Delimiters {
    /// The separators and line ends that were listed.
    pub(crate) count: usize,
    /// How many of those are line ends.
    pub(crate) line_ends: usize,
    pub(crate) has_quotes: bool,
    /// Whether a quoted field holds a doubled quote.
    pub(crate) doubled_quotes: bool,
    pub(crate) quoted_separators: bool,
    pub(crate) quoted_line_ends: bool,
    /// Whether a quote stands where RFC 4180 has none, so that the list cannot be trusted.
    pub(crate) irregular: bool,
}

/// The bytes that structure the text.
#[derive(Clone, Copy)]
pub(crate) struct Punctuation {
    pub(crate) separator: u8,
    pub(crate) end: u8,
    /// Whether a quote at the start of a field opens it.
    pub(crate) quoting: bool,
}

/// Writes to `out` the positions in `data` of the delimiters in `block`, which starts with a row.
pub(crate) fn delimiters(data: &[u8], block: Range<usize>, marks: Punctuation, out: &mut [u32]) -> Delimiters {
    #[cfg(any(target_arch = "aarch64", target_arch = "x86_64"))]
    return (super::native::DELIMITERS)(data, block, marks, out);
    #[cfg(not(any(target_arch = "aarch64", target_arch = "x86_64")))]
    portable(data, block, marks, out)
}

#[cfg(any(test, target_arch = "aarch64", target_arch = "x86_64"))]
pub(super) type Kernel = fn(&[u8], Range<usize>, Punctuation, &mut [u32]) -> Delimiters;

#[cfg(any(test, not(target_arch = "aarch64")))]
pub(super) fn portable(data: &[u8], block: Range<usize>, marks: Punctuation, out: &mut [u32]) -> Delimiters {
    by_masks(data, block, marks, out, super::portable::equal, list_by_table, parities)
}

/// For each byte, the numbers of the bits that are set in it.
static BITS: [[u32; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0);
    while byte < 256 {
        let (mut left, mut count) = (byte as u32, 0);
        while left != 0 {
            table[byte][count] = left.trailing_zeros();
            (left, count) = (left & (left - 1), count + 1);
        }
        byte += 1;
    }
    table
};

/// Writes to `room` the number of each bit that is set in `mask`, plus `base`. It takes as long for any number of them,
/// so it ignores the hint that other listers take: whether the text so far is dense with delimiters.
#[inline(always)]
pub(super) fn list_by_table(mask: u64, base: u32, _is_dense: bool, room: &mut [u32; SLACK]) {
    let mut listed = 0;
    for byte in 0..8 {
        let bits = (mask >> (8 * byte)) as u8;
        for lane in 0..8 {
            room[listed % 64 + lane] = BITS[usize::from(bits)][lane].wrapping_add(base + 8 * byte);
        }
        listed += bits.count_ones() as usize;
    }
}

/// Each bit becomes the parity of the bits up to it.
#[inline(always)]
pub(super) fn parities(bits: u64) -> u64 {
    (0..6).fold(bits, |bits, step| bits ^ bits << (1 << step))
}

/// [`delimiters`], given a function that marks where 64 bytes equal a byte, one like [`list_by_table`] and one like [`parities`].
#[inline(always)]
pub(super) fn by_masks(
    data: &[u8],
    block: Range<usize>,
    Punctuation { separator, end, quoting }: Punctuation,
    out: &mut [u32],
    equal: impl Fn(&[u8; 64], u8) -> u64,
    list: impl Fn(u64, u32, bool, &mut [u32; SLACK]),
    parities: impl Fn(u64) -> u64,
) -> Delimiters {
    let (mut count, mut line_ends, mut at, first) = (0, 0, block.start, block.start);
    let (mut any_quotes, mut doubled, mut hidden, mut hidden_ends, mut irregular) = (0, 0, 0, 0, 0);
    // These carry over from one 64 bytes to the next: all bits of `inside`, and the lowest of the others.
    let (mut inside, mut after_delimiter, mut after_closing) = (0_u64, 1, 0);
    let ((whole, rest), mut padded) = (data[block].as_chunks(), [0; 64]);
    padded[..rest.len()].copy_from_slice(rest);
    macro_rules! scan {
        ($bytes:expr, $valid:expr) => {{
            let (bytes, valid): (&[u8; 64], u64) = ($bytes, $valid);
            let (mut ends, quotes) = (equal(bytes, end) & valid, equal(bytes, b'"') & valid);
            let mut delimiters = equal(bytes, separator) & valid | ends;
            any_quotes |= quotes;
            if quoting && any_quotes != 0 {
                // Until a quote starts a field, quotes are text.
                let are_marks = (quotes & (delimiters << 1 | after_delimiter)) | inside | after_closing != 0;
                let (quotes, quoted) = select_unpredictable(are_marks, (quotes, parities(quotes) ^ inside), (0, 0));
                let (opening, closing) = (quotes & quoted, quotes & !quoted);
                (hidden, hidden_ends) = (hidden | delimiters & !ends & quoted, hidden_ends | ends & quoted);
                (delimiters, ends) = (delimiters & !quoted, ends & !quoted);
                let closed = closing << 1 | after_closing;
                doubled |= opening & closed;
                irregular |= opening & !(delimiters << 1 | after_delimiter | closed);
                irregular |= closed & valid & !(delimiters | quotes | equal(bytes, b'\r'));
                (inside, after_closing) = ((quoted.cast_signed() >> 63).cast_unsigned(), closing >> 63);
            }
            after_delimiter = delimiters >> 63;
            line_ends += ends.count_ones() as usize;
            if let Some(room) = out[count..].first_chunk_mut() {
                // Text counts as dense if more than one byte in five is a delimiter.
                list(delimiters, at as u32, 5 * count > at - first, room);
            }
            count += delimiters.count_ones() as usize;
        }};
    }
    for bytes in whole {
        crate::base::memory::prefetch(data, at + 2048);
        scan!(bytes, u64::MAX);
        at += 64;
    }
    scan!(&padded, (1 << rest.len()) - 1);
    _ = (inside, after_delimiter, after_closing);
    Delimiters {
        count,
        line_ends,
        has_quotes: any_quotes != 0,
        doubled_quotes: doubled != 0,
        quoted_separators: hidden != 0,
        quoted_line_ends: hidden_ends != 0,
        irregular: irregular != 0,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn well_quoted_fields_hide_their_delimiters_on_every_processor() {
        let fields = ["", "a", "long enough to shift things", "\"\"", "\"x,y\"", "\"x\ny\"", "\"\"\"\"", "\"a\"\",\""];
        let (mut rng, marks) =
            (fastrand::Rng::with_seed(1), Punctuation { separator: b',', end: b'\n', quoting: true });
        let kernels: [Kernel; _] = [portable, delimiters];
        #[cfg(target_arch = "x86_64")]
        let kernels = [&kernels[..], &super::super::x86::delimiter_kernels()].concat();
        for _ in 0..2000 {
            let (mut text, mut expected, kinds) = (String::from("skipped\n"), Vec::new(), rng.usize(1..=fields.len()));
            for _ in 0..rng.usize(..60) {
                text += fields[rng.usize(..kinds)];
                expected.push(text.len() as u32);
                text.push(if rng.bool() { ',' } else { '\n' });
            }
            for kernel in &kernels {
                let mut listed = vec![0; text.len() + SLACK];
                let found = kernel(text.as_bytes(), 8..text.len(), marks, &mut listed);
                assert_eq!(listed[..found.count], expected, "{text}");
                assert!(!found.irregular && found.quoted_line_ends == text.contains("x\ny"), "{text}");
            }
        }
    }
}
