//! Upper and lower case, in any script.

use std::sync::OnceLock;

use super::{as_text, slice};
use crate::Cells;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Case {
    Lower,
    Upper,
    /// Lower case for comparing. Greek has two small sigmas for one capital, and this has one.
    Folded,
}

/// For each of 256 characters, the one that it becomes; or zero if that has another length or depends on its neighbours.
type Page = Box<[u16; 256]>;

impl Case {
    pub(crate) fn of_cells(self, cells: &Cells<'_>) -> Cells<'static> {
        let Cells { bytes, spans } = cells.in_utf8();
        let (mut bytes, mut irregular) = (bytes.into_owned(), Vec::new());
        self.change_ascii(&mut bytes);
        for (row, &[start, end]) in spans.iter().enumerate().take(if bytes.is_ascii() { 0 } else { spans.len() }) {
            irregular.extend(self.change_others(&mut bytes[start as usize..end as usize]).is_none().then_some(row));
        }
        if irregular.is_empty() {
            return Cells { bytes: bytes.into(), spans };
        }
        Cells::written_in(bytes.len(), spans.len(), |row, out| match irregular.binary_search(&row) {
            Ok(_) => out.extend(self.of_text(&as_text(cells.get(row))).bytes()),
            Err(_) => out.extend_from_slice(slice(&bytes, spans[row])),
        })
    }

    /// Makes `out` the UTF-8 of `text` in this case.
    #[inline]
    pub(crate) fn write(self, text: &[u8], out: &mut Vec<u8>) {
        text.clone_into(out);
        self.change_ascii(out);
        if !text.is_ascii() && self.change_others(out).is_none() {
            *out = self.of_text(&as_text(text)).into();
        }
    }

    fn of_text(self, text: &str) -> String {
        match self {
            Self::Lower => text.to_lowercase(),
            Self::Upper => text.to_uppercase(),
            Self::Folded => text.to_lowercase().replace('ς', "σ"),
        }
    }

    #[inline(always)]
    fn change_ascii(self, bytes: &mut [u8]) {
        if self == Self::Upper { bytes.make_ascii_uppercase() } else { bytes.make_ascii_lowercase() }
    }

    /// Changes the characters beyond ASCII in place. It gives up at one that has no entry in its [`Page`], or that is not UTF-8.
    #[inline]
    fn change_others(self, mut text: &mut [u8]) -> Option<()> {
        let (low, next) = (|byte: u8| usize::from(byte & 0x3f), |bits: u16| 0x80 | (bits & 0x3f) as u8);
        loop {
            text = match text {
                [] => return Some(()),
                [..0x80, rest @ ..] => rest,
                [one @ 0xc2..0xe0, two @ 0x80..0xc0, rest @ ..] => {
                    let changed = self.of_code(low(*one) << 6 | low(*two))?;
                    (*one, *two) = (0xc0 | (changed >> 6) as u8, next(changed));
                    rest
                }
                [one @ 0xe0..0xf0, two @ 0x80..0xc0, three @ 0x80..0xc0, rest @ ..] => {
                    let code = low(*one & 0xf) << 12 | low(*two) << 6 | low(*three);
                    let changed = self.of_code(Some(code).filter(|&code| code >= 0x800)?)?;
                    (*one, *two, *three) = (0xe0 | (changed >> 12) as u8, next(changed >> 6), next(changed));
                    rest
                }
                // Emoji have no case.
                [0xf0, 0x9f, 0x80..0xc0, 0x80..0xc0, rest @ ..] => rest,
                _ => return None,
            }
        }
    }

    #[inline(always)]
    fn of_code(self, code: usize) -> Option<u16> {
        /// Each is worked out when a text first has one of its characters.
        static PAGES: [[OnceLock<Page>; 256]; 3] = [const { [const { OnceLock::new() }; _] }; _];
        let entry = |low: usize| {
            let own = char::from_u32((code & !0xff | low) as u32).filter(|&own| (self, own) != (Self::Lower, 'Σ'))?;
            let changed: char = self.of_text(own.encode_utf8(&mut [0; 4])).parse().ok()?;
            (changed.len_utf8() == own.len_utf8()).then_some(changed as u16)
        };
        let page = PAGES[self as usize][code >> 8]
            .get_or_init(|| Box::new(std::array::from_fn(|low| entry(low).unwrap_or(0))));
        Some(page[code & 0xff]).filter(|&changed| changed != 0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_changes_as_the_standard_library_has_it() {
        let mut texts: Vec<Vec<u8>> = ('\0'..'\u{20000}').map(|own| format!("Aя{own} b").into()).collect();
        texts.extend([&b"CAF\xc9"[..], b"\xd0\x90\xe0\x80\x80", b"\xed\xa0\xbd", b""].map(Vec::from));
        for case in [Case::Lower, Case::Upper, Case::Folded] {
            for some in texts.chunks(100) {
                let (cells, mut one) = (Cells::written(some.len(), |row, out| out.extend(&some[row])), Vec::new());
                for (text, changed) in some.iter().zip(case.of_cells(&cells).iter()) {
                    case.write(text, &mut one);
                    assert_eq!([changed, &one], [case.of_text(&as_text(text)).as_bytes(); 2]);
                }
            }
        }
        assert_eq!([Case::Lower, Case::Folded].map(|case| case.of_text("ΟΔΟΣ")), ["οδος", "οδοσ"]);
    }
}
