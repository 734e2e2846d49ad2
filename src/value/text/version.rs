//! The order of versions and file names, as GNU sort's `-V` has it.
//!
//! Text and numbers alternate. Numbers compare by value; in text `~` sorts before the end, and letters before
//! other bytes. Extensions such as `.tar.gz` count only if the rest is equal.

use crate::Encoder;
use crate::value::number::{Number, split_digits};

const END: u8 = 1;

/// Where each byte that is not a digit sorts.
static RANK: [u8; 256] = {
    let (mut ranks, mut letters, mut others, mut byte) = ([0; 256], END + 1, END + 53, 0);
    while byte < 256 {
        let next = if (byte as u8).is_ascii_alphabetic() { &mut letters } else { &mut others };
        if byte as u8 != b'~' && !(byte as u8).is_ascii_digit() {
            ranks[byte] = *next;
            *next += 1;
        }
        byte += 1;
    }
    ranks
};

pub(crate) fn encode(text: &[u8], out: &mut Encoder<'_>) {
    match text {
        b"" | b"." | b".." => return out.byte(text.len() as u8),
        [b'.', ..] => out.byte(3),
        _ => out.byte(4),
    }
    pieces(&text[..stem_len(text)], out);
    pieces(text, out);
}

fn pieces(mut rest: &[u8], out: &mut Encoder<'_>) {
    loop {
        let (text, digits) = rest.split_at(rest.iter().position(u8::is_ascii_digit).unwrap_or(rest.len()));
        text.iter().for_each(|&byte| out.byte(RANK[usize::from(byte)]));
        out.byte(END);
        let (digits, after) = split_digits(digits);
        Number::prefix(false, digits).0.encode(out);
        if after.is_empty() {
            return out.byte(END);
        }
        rest = after;
    }
}

/// The length without the extensions: each a dot, a letter or `~`, and then letters, digits or `~`. A hidden
/// file's first dot starts none.
fn stem_len(text: &[u8]) -> usize {
    let mut len = text.len();
    while let Some(dot @ 1..) = text[..len].iter().rposition(|&byte| !byte.is_ascii_alphanumeric() && byte != b'~')
        && matches!(&text[dot..len], [b'.', first, ..] if !first.is_ascii_digit())
    {
        len = dot;
    }
    len
}
