//! The `norm` of a text: NFKC and lower case, with each run of punctuation and white space as one space.
//!
//! Punctuation is Unicode's general category P. Symbols such as `$` and `+` are no punctuation, and stay.

use std::sync::OnceLock;

use unicode_normalization::char::canonical_combining_class;
use unicode_normalization::{IsNormalized, UnicodeNormalization, is_nfkc_quick};
use unicode_properties::{GeneralCategoryGroup, UnicodeGeneralCategory};

use crate::Cells;
use crate::base::scan;
use crate::value::text::as_text;

/// The norm of each text.
pub(crate) fn norms(texts: &Cells<'_>) -> Cells<'static> {
    let mut scratch = Vec::new();
    Cells::written(texts.len(), |row, out| norm(texts.get(row), &mut scratch, out))
}

/// Appends the norm of `text` to `out`. `scratch` is overwritten.
fn norm(text: &[u8], scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
    let start = out.len();
    for piece in pieces(text) {
        respell(piece, |_| false, scratch);
        let (mut len, mut is_after_space) = (0, out[start..].last().is_none_or(|&last| last == b' '));
        for at in 0..scratch.len() {
            let is_space = scratch[at] == b' ';
            scratch[len] = scratch[at];
            len += usize::from(!(is_space && is_after_space));
            is_after_space = is_space;
        }
        out.extend_from_slice(&scratch[..len]);
    }
    if out[start..].last() == Some(&b' ') {
        out.pop();
    }
}

/// Cuts `text` into pieces that can be [respelt](respell) one by one, so that a long text needs little memory. A cut is
/// at white space, or else, in a word of over 32 KiB, between any two characters.
pub(crate) fn pieces(mut text: &[u8]) -> impl Iterator<Item = &[u8]> {
    const LEAST: usize = 32 << 10;
    std::iter::from_fn(move || {
        let len = text.get(LEAST..2 * LEAST).map_or(text.len(), |ahead| {
            let starts_character = |byte: &u8| !(0x80..0xc0).contains(byte);
            let cut = ahead.iter().position(|&byte| scan::is_space(byte));
            LEAST + cut.or_else(|| ahead.iter().position(starts_character)).unwrap_or(0)
        });
        text.split_off(..len).filter(|piece| !piece.is_empty())
    })
}

/// Overwrites `out` with `text` in NFKC and lower case, with a space for each mark of punctuation and all white space.
/// A character for which `stands_alone` holds gets a space on either side; none of ASCII does.
#[inline(always)]
pub(crate) fn respell(text: &[u8], stands_alone: impl Fn(char) -> bool, out: &mut Vec<u8>) {
    out.clear();
    if text.is_ascii() {
        return respell_ascii(text, out);
    }
    let push = |c: char, out: &mut Vec<u8>| {
        let is_alone = stands_alone(c);
        out.extend(is_alone.then_some(b' '));
        c.encode_utf8(&mut [0; 4]).bytes().for_each(|byte| out.push(byte));
        out.extend(is_alone.then_some(b' '));
    };
    let (text, mut at) = (as_text(text), 0);
    // Where the last stable character starts, in the text and in `out`. What follows it may combine with it.
    let mut last = (0, 0);
    while let Some(c) = text[at..].chars().next() {
        if c.is_ascii() {
            let len = ascii_len(&text.as_bytes()[at..]);
            respell_ascii(&text.as_bytes()[at..at + len], out);
            at += len;
            last = (at - 1, out.len() - 1);
        } else if let Some(respelt) = stable(c) {
            last = (at, out.len());
            push(respelt, out);
            at += c.len_utf8();
        } else {
            at += text[at..].find(|c| stable(c).is_some()).unwrap_or(text.len() - at);
            out.truncate(last.1);
            for c in text[last.0..at].nfkc() {
                match stable(c) {
                    Some(respelt) => push(respelt, out),
                    None => respell_character(c).for_each(|respelt| push(respelt, out)),
                }
            }
        }
    }
}

/// The number of bytes before the first that is not ASCII.
#[inline(always)]
fn ascii_len(text: &[u8]) -> usize {
    let (words, rest) = text.as_chunks::<16>();
    let high_bits = |word: &[u8; 16]| u128::from_le_bytes(*word) & u128::from_le_bytes([0x80; 16]);
    match words.iter().position(|word| high_bits(word) != 0) {
        Some(index) => 16 * index + high_bits(&words[index]).trailing_zeros() as usize / 8,
        None => 16 * words.len() + rest.iter().take_while(|byte| byte.is_ascii()).count(),
    }
}

/// It has no branch and no table, so that the compiler makes vector code of it.
#[inline(always)]
fn respell_ascii(text: &[u8], out: &mut Vec<u8>) {
    #[inline(always)]
    fn respell(byte: u8) -> u8 {
        let is_in = |first: u8, last: u8| byte.wrapping_sub(first) <= last - first;
        let is_gap = is_in(b' ', b'/') & (byte != b'$') & (byte != b'+')
            | is_in(b'\t', b'\r')
            | is_in(b':', b';')
            | is_in(b'?', b'@')
            | is_in(b'[', b']')
            | (byte == b'_')
            | (byte == b'{')
            | (byte == b'}');
        if is_gap { b' ' } else { byte | u8::from(is_in(b'A', b'Z')) << 5 }
    }
    let start = out.len();
    out.extend_from_slice(text);
    for byte in &mut out[start..] {
        *byte = respell(*byte);
    }
}

/// What a character that is in NFKC becomes.
fn respell_character(c: char) -> impl ExactSizeIterator<Item = char> {
    let is_gap = c.is_whitespace() || c.general_category_group() == GeneralCategoryGroup::Punctuation;
    // Greek has two small sigmas for one capital.
    (if is_gap { ' ' } else { c }).to_lowercase().map(|c| if c == 'ς' { 'σ' } else { c })
}

/// The one character that `c` becomes, if NFKC neither changes it nor combines it with what comes before it.
#[inline(always)]
fn stable(c: char) -> Option<char> {
    /// The characters below 0x20000, in pages that are worked out when a text first has one of theirs.
    static PAGES: [OnceLock<Box<[Option<char>; 256]>>; 512] = [const { OnceLock::new() }; _];

    fn work_out(c: char) -> Option<char> {
        let is_stable = canonical_combining_class(c) == 0 && is_nfkc_quick(std::iter::once(c)) == IsNormalized::Yes;
        let mut respelt = respell_character(c);
        if is_stable && respelt.len() == 1 { respelt.next() } else { None }
    }

    let Some(page) = PAGES.get(c as usize >> 8) else { return work_out(c) };
    let entry = |low: usize| char::from_u32(c as u32 & !0xff | low as u32).and_then(work_out);
    page.get_or_init(|| Box::new(std::array::from_fn(entry)))[c as usize & 0xff]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn norm_of(text: &[u8]) -> String {
        let mut out = Vec::new();
        norm(text, &mut Vec::new(), &mut out);
        String::from_utf8(out).unwrap()
    }

    fn model(text: &str) -> String {
        let respelt: String = text.nfkc().flat_map(respell_character).collect();
        respelt.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn it_is_the_norm_of_the_whole_text_however_that_is_cut() {
        let mut alphabet: Vec<_> = (0..128).map(char::from).collect();
        alphabet.extend(
            "éÉ\u{301}\u{323}\u{338}\u{a0}ﬁ①，。ΣςİßＡ½´…가\u{1100}\u{1161}\u{11a8}ｶﾞ中😀𝐀𠀀".chars().cycle().take(200),
        );
        let mut rng = fastrand::Rng::with_seed(3);
        for len in (0..2000).map(|round| round % 50).chain([100_000]) {
            let text: String = (0..len).map(|_| alphabet[rng.usize(..alphabet.len())]).collect();
            assert_eq!(norm_of(text.as_bytes()), model(&text));
        }
        assert_eq!(norm_of("中".repeat(50_000).as_bytes()), "中".repeat(50_000));
    }

    #[test]
    fn examples() {
        assert_eq!(norm_of("  “Ｏﬃce”—CAFE\u{301}, C++ for $5!\n".as_bytes()), "office café c++ for $5");
        assert_eq!(norm_of(b"CAF\xc9"), "café");
        assert_eq!(norm_of(b"?! ..."), "");
    }
}
