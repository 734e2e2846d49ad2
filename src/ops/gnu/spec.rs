//! A key of GNU sort: `-k F[.C][flags][,F[.C][flags]]`.

use std::str::FromStr;

use crate::{Error, Result};

/// Which part of a line is a key, and how it is ordered. The default is the whole line, by its bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct KeySpec {
    /// The fields, and then the bytes, before the key.
    pub(super) start: (usize, usize),
    /// The key ends after so many whole fields and so many bytes of the next; 0 bytes are that whole field.
    pub(super) end: Option<(usize, usize)>,
    pub(super) skip_blanks: [bool; 2],
    /// Which of `dfghiMnRrV` it has.
    flags: Vec<u8>,
}

impl KeySpec {
    /// Adds ordering flags, such as `"nr"`, as they act when they stand alone.
    pub fn with_flags(mut self, flags: &str) -> Result<Self> {
        let rest = self.take_flags(flags, &[0, 1]);
        if rest.is_empty() { Ok(self) } else { Err(Error::usage(format!("'{rest}' is no ordering flag"))) }
    }

    fn take_flags<'a>(&mut self, text: &'a str, ends: &[usize]) -> &'a str {
        let rest = text.trim_start_matches(|flag| "bdfghiMnRrV".contains(flag));
        for flag in text[..text.len() - rest.len()].bytes() {
            match flag {
                b'b' => ends.iter().for_each(|&end| self.skip_blanks[end] = true),
                _ if self.has(flag) => {}
                _ => self.flags.push(flag),
            }
        }
        rest
    }

    #[inline]
    pub(super) fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    /// Whether it has any flag besides `-r`.
    pub(super) fn changes_order(&self) -> bool {
        self.skip_blanks != [false; 2] || self.flags.iter().any(|&flag| flag != b'r')
    }

    /// A key with no flags of its own takes all the global ones.
    pub(super) fn inheriting(&self, global: &Self) -> Result<Self> {
        let key = if self.changes_order() || self.has(b'r') {
            self.clone()
        } else {
            Self { start: self.start, end: self.end, ..global.clone() }
        };
        let kinds =
            [&b"n"[..], b"g", b"h", b"M", b"VRdi"].into_iter().filter(|flags| flags.iter().any(|&flag| key.has(flag)));
        if kinds.count() > 1 {
            return Err(Error::usage(format!("the ordering flags -{} do not go together", key.flags.escape_ascii())));
        }
        Ok(key)
    }
}

impl FromStr for KeySpec {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        fn count(text: &str) -> Result<(usize, &str), String> {
            let text = text.trim_start().strip_prefix('+').unwrap_or(text.trim_start());
            let (digits, rest) = text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
            if digits.is_empty() {
                return Err("expected FIELD[.CHAR][FLAGS][,FIELD[.CHAR][FLAGS]]; for a column by name, use --by".into());
            }
            Ok((digits.parse().unwrap_or(usize::MAX), rest))
        }
        fn position(text: &str) -> Result<(usize, Option<usize>, &str), String> {
            let (field, rest) = count(text)?;
            let field = field.checked_sub(1).ok_or("fields are numbered from 1")?;
            let byte = rest.strip_prefix('.').map(count).transpose()?;
            Ok((field, byte.map(|(byte, _)| byte), byte.map_or(rest, |(_, rest)| rest)))
        }

        let (field, byte, rest) = position(text)?;
        let start = (field, byte.unwrap_or(1).checked_sub(1).ok_or("characters are numbered from 1")?);
        let mut key = Self { start, ..Self::default() };
        let mut rest = key.take_flags(rest, &[0]);
        if let Some(end) = rest.strip_prefix(',') {
            let (field, byte, after) = position(end)?;
            key.end = Some((field, byte.unwrap_or(0)));
            rest = key.take_flags(after, &[1]);
        }
        if rest.is_empty() { Ok(key) } else { Err(format!("'{rest}' is no ordering flag")) }
    }
}
