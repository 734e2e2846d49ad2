//! How pairs cross a child's pipes: as lines, raw bytes or typed bytes.

use std::io::{self, Write};

use super::formats::{Class, Classes, WindowLimits, typed_bytes};
use crate::{Error, ErrorKind, Result, TaskResult};

/// A value of `stream.map.input` and its kin.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Framing {
    Text,
    KeyOnlyText,
    RawBytes,
    TypedBytes,
}

impl Framing {
    pub(super) fn named(name: &str) -> Option<Self> {
        match &*name.to_ascii_lowercase() {
            "text" => Some(Self::Text),
            "keyonlytext" => Some(Self::KeyOnlyText),
            "rawbytes" => Some(Self::RawBytes),
            "typedbytes" => Some(Self::TypedBytes),
            _ => None,
        }
    }

    /// The classes of the pairs that a child writes.
    pub(super) fn classes(self) -> Classes {
        match self {
            Self::Text => (Class::Text, Class::Text),
            Self::KeyOnlyText => (Class::Text, Class::Null),
            Self::RawBytes => (Class::Bytes, Class::Bytes),
            Self::TypedBytes => (Class::TypedBytes, Class::TypedBytes),
        }
    }
}

/// How a child is given pairs.
#[derive(Clone, Debug)]
pub(super) struct Feed {
    pub(super) framing: Framing,
    /// What stands between key and value in a line. With none, the key is left out.
    pub(super) separator: Option<Vec<u8>>,
    /// Whether a line has the text that Java prints for its key and value, whatever their classes.
    pub(super) as_text: bool,
}

impl Feed {
    #[inline(always)]
    pub(super) fn write(&self, classes: Classes, key: &[u8], value: &[u8], out: &mut impl Write) -> io::Result<()> {
        match self.framing {
            Framing::Text => {
                if let Some(separator) = &self.separator {
                    self.write_field(classes.0, key, out)?;
                    out.write_all(separator)?;
                }
                self.write_field(classes.1, value, out)?;
                out.write_all(b"\n")
            }
            Framing::KeyOnlyText => self.write_field(classes.0, key, out).and_then(|()| out.write_all(b"\n")),
            Framing::RawBytes => write_raw(classes.0, key, out).and_then(|()| write_raw(classes.1, value, out)),
            Framing::TypedBytes => {
                typed_bytes::write(classes.0, key, out).and_then(|()| typed_bytes::write(classes.1, value, out))
            }
        }
    }

    /// In a line, bytes stand for themselves, though Java would print them in hex.
    #[inline(always)]
    fn write_field(&self, class: Class, content: &[u8], out: &mut impl Write) -> io::Result<()> {
        if class.is_string() && !self.as_text { out.write_all(content) } else { class.write_text(content, out) }
    }
}

/// What is not bytes already goes as Hadoop stores it, so text has a second length inside the first.
fn write_raw(class: Class, content: &[u8], out: &mut impl Write) -> io::Result<()> {
    let (head, rest) = class.stored(content);
    if !matches!(class, Class::Bytes | Class::TypedBytes) {
        out.write_all(&((head.len() + rest.len()) as u32).to_be_bytes())?;
    }
    out.write_all(&head)?;
    out.write_all(rest)
}

/// How a child's output is cut into pairs.
#[derive(Clone, Debug)]
pub(super) struct Cut {
    pub(super) framing: Framing,
    /// Never empty.
    pub(super) separator: Vec<u8>,
    /// The key ends at this separator, counting from 1.
    pub(super) key_fields: usize,
    /// The separator and count to try on a line that has too few of the first.
    pub(super) otherwise: Option<(Vec<u8>, usize)>,
}

impl Cut {
    /// How to cut the output of a combiner that is given `feed`, where `self` is the mapper's cut. The key has to
    /// end where it did before, whether the combiner writes as it reads or as the mapper does.
    pub(super) fn for_combiner(&self, feed: &Feed) -> Self {
        match feed.separator.clone().filter(|fed| !fed.is_empty() && *fed != self.separator) {
            Some(separator) => {
                Self { separator, key_fields: 1, otherwise: Some((self.separator.clone(), self.key_fields)), ..*self }
            }
            None => self.clone(),
        }
    }

    /// Whether the arrival of `bytes` can have completed a pair.
    pub(super) fn may_end_in(&self, bytes: &[u8]) -> bool {
        !matches!(self.framing, Framing::Text | Framing::KeyOnlyText) || memchr::memchr2(b'\n', b'\r', bytes).is_some()
    }

    /// Calls `each` for the whole pairs that `data` starts with, and gives their length.
    #[inline]
    pub(super) fn pairs(
        &self,
        data: &[u8],
        at_end: bool,
        room: &WindowLimits,
        mut each: impl FnMut(&[u8], &[u8]) -> TaskResult,
    ) -> TaskResult<usize> {
        let skip = match self.framing {
            Framing::Text | Framing::KeyOnlyText => return self.lines(data, at_end, each),
            Framing::RawBytes => 4,
            Framing::TypedBytes => 0,
        };
        let mut rest = data;
        while let Some(key_len) = self.measure(rest, room)?
            && let Some(value_len) = self.measure(&rest[key_len..], room)?
        {
            each(&rest[skip..key_len], &rest[key_len + skip..key_len + value_len])?;
            rest = &rest[key_len + value_len..];
        }
        if at_end && !rest.is_empty() {
            return Err(Error::new(ErrorKind::User, "its output ends inside a pair").into());
        }
        Ok(data.len() - rest.len())
    }

    /// The length of the framed value that `data` starts with, if it is all there.
    fn measure(&self, data: &[u8], room: &WindowLimits) -> Result<Option<usize>> {
        let measured = match (self.framing, data.first_chunk()) {
            (Framing::TypedBytes, _) => typed_bytes::measure(data, room),
            (_, Some(len)) => room.admit(u32::from_be_bytes(*len) as usize).map(|len| Some(4 + len)),
            (_, None) => Ok(None),
        };
        let blame =
            |why| Error::new(ErrorKind::User, format!("its output cannot be read in its binary framing: {why}"));
        Ok(measured.map_err(blame)?.filter(|&len| len <= data.len()))
    }

    /// A line ends in LF or CRLF. A lone CR ends one too, but not inside a value.
    #[inline]
    fn lines(&self, data: &[u8], at_end: bool, mut each: impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult<usize> {
        let (separator, wanted) =
            (&self.separator[..], if self.framing == Framing::Text { self.key_fields } else { 0 });
        // The line's start, the separators seen in it, and where the last of them ends.
        let (mut start, mut seen, mut after) = (0, 0, 0);
        let mut line = |start: usize, end: usize, value: Option<usize>| match value {
            Some(value) => each(&data[start..value - separator.len()], &data[value.min(end)..end]),
            None => {
                let (key, value) = self.cut_otherwise(&data[start..end]);
                each(key, value)
            }
        };
        for at in crate::base::scan::positions(data, [b'\n', b'\r', separator[0]]) {
            let value = (seen == wanted && seen > 0).then_some(after);
            match data[at] {
                b'\n' => line(start, at - usize::from(at > start && data[at - 1] == b'\r'), value)?,
                b'\r' if value.is_none() && data.get(at + 1).is_some_and(|&next| next != b'\n') => {
                    line(start, at, None)?
                }
                b'\r' => continue,
                _ => {
                    if seen < wanted && at >= after && (separator.len() == 1 || data[at..].starts_with(separator)) {
                        (seen, after) = (seen + 1, at + separator.len());
                    }
                    continue;
                }
            }
            (start, seen) = (at + 1, 0);
        }
        if at_end && start < data.len() {
            line(
                start,
                data.len() - usize::from(data.ends_with(b"\r")),
                (seen == wanted && seen > 0).then_some(after),
            )?;
            return Ok(data.len());
        }
        Ok(start)
    }

    #[inline]
    fn cut_otherwise<'a>(&self, line: &'a [u8]) -> (&'a [u8], &'a [u8]) {
        let cut = self.otherwise.as_ref().filter(|_| self.framing == Framing::Text).and_then(|(separator, fields)| {
            let at = memchr::memmem::find_iter(line, separator).nth(fields - 1)?;
            Some((&line[..at], &line[at + separator.len()..]))
        });
        cut.unwrap_or((line, &[]))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pairs_do_not_depend_on_how_the_output_arrives() {
        let cut = Cut { framing: Framing::Text, separator: b"::".into(), key_fields: 2, otherwise: None };
        let (data, room) =
            (b"a:::b::c::d\r\n\r\nx::y\rk::l::v\rw\n::::\nlast\r", WindowLimits::new(&crate::Config::new()));
        for first in 0..=data.len() {
            let mut pairs = Vec::new();
            let mut add = |key: &[u8], value: &[u8]| {
                pairs.push(String::from_utf8([key, b"|", value].concat())?);
                Ok(())
            };
            let used = cut.pairs(&data[..first], false, &room, &mut add).unwrap();
            cut.pairs(&data[used..], true, &room, &mut add).unwrap();
            assert_eq!(pairs, ["a:::b|c::d", "|", "x::y|", "k::l|v\rw", "::|", "last|"]);
        }
    }
}
