//! The grammar of delimited rows: where a field and a row end, what a quoted field holds, and where a split may end.
//!
//! A quote opens a field only at its start. What RFC 4180 allows is read as it says. Any other quote that would swallow
//! the rows after it is an error in CSV. TSV is often written with no quoting, so there such a quote is text.

use std::borrow::Cow;
use std::ops::Range;

use memchr::{memchr, memchr_iter, memchr2, memchr3, memrchr, memrchr_iter};

use crate::base::error::Error;

/// The separators that CSV is tried with.
pub(super) const SEPARATORS: &[u8] = b",;\t|";

/// How a quote is written inside a quoted field.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Quotes {
    /// As two quotes, as RFC 4180 and spreadsheets have it.
    #[default]
    Doubled,
    /// After a backslash, which also escapes itself.
    Backslash,
    /// No field is quoted, and every quote is text.
    None,
    /// No field is quoted. A backslash escapes a separator, a line end or itself, `\t` and its like are control
    /// characters, and `\N` is null. MySQL and PostgreSQL dump tables so.
    Escaped,
}

impl Quotes {
    /// Whether a quote can open a field.
    pub(super) fn enclose_fields(self) -> bool {
        matches!(self, Self::Doubled | Self::Backslash)
    }
}

/// A file that quotes next to nothing is cut after this many bytes with no quote, if they end in this many lines that look
/// like rows. That saves a search of every split for quotes. If it was inside a quoted field, its reader reports that.
const QUIET_BYTES: usize = 64 << 10;
const ROW_LIKE_LINES: usize = 64;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Syntax {
    pub(crate) separator: u8,
    pub(super) end: u8,
    pub(crate) quotes: Quotes,
    /// Whether no quote is taken for a stray one.
    pub(super) trusted: bool,
    /// Whether the user has named the `quotes`.
    pub(super) was_named: bool,
    /// Whether a stray quote is text. If not, it is an error.
    pub(super) lenient: bool,
    /// Whether the first rows have no quoted field, so that one which holds rows is more likely two stray quotes.
    pub(super) scarce: bool,
    /// Whether the spaces round a field are no part of it.
    pub(crate) padded: bool,
    /// The number of fields in a regular row.
    pub(super) width: usize,
}

/// A quote at this position that cannot be read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum BadQuote {
    Unclosed(usize),
    /// The next quote is on a later line, and does not end a field; or the lines up to it look like rows.
    Stray(usize),
    /// The field goes on after a quote that has a backslash before it.
    Backslash(usize),
}

impl BadQuote {
    #[cold]
    pub(super) fn into_error(self, offset: u64) -> Error {
        let (at, message) = match self {
            Self::Unclosed(at) => (
                at,
                "a quote opens here and is never closed, or only far on; if quotes are text, say --quotes none, and if \
                 the field is that long, --quotes doubled",
            ),
            Self::Stray(at) => (
                at,
                "a quote opens here, and would swallow the rows after it; if quotes are text, say --quotes none, \
                 and if the field is that long, --quotes doubled or --quotes backslash",
            ),
            Self::Backslash(at) => {
                (at, "this field has a quote after a backslash; say --quotes backslash or --quotes doubled")
            }
        };
        Error::data(message).at_offset(offset + at as u64)
    }
}

impl Syntax {
    /// Calls `mark` with each separator of the row at `start`, and gives the position of its line end, or the length
    /// of `data` if it has none. Unless `data` is `whole`, more may follow it.
    #[inline]
    pub(super) fn row(
        &self,
        data: &[u8],
        start: usize,
        whole: bool,
        mut mark: impl FnMut(usize),
    ) -> Result<usize, BadQuote> {
        if self.quotes == Quotes::Escaped {
            return Ok(self.escaped_row(data, start, mark));
        }
        let is_all_quoted = self.lenient && self.is_all_quoted(data, start, whole);
        let syntax = if is_all_quoted { &self.strict() } else { self };
        let quoting = self.quotes != Quotes::None && !(syntax.lenient && self.is_bare_row(data, start, whole));
        let mut width = 1;
        let stop = syntax.fields(data, start, whole, quoting, |at| {
            width += 1;
            mark(at);
        })?;
        // RFC 4180 wants as many fields in each row. Two stray quotes are the likelier cause of one that has not.
        if width != self.width && !self.lenient && !self.trusted && (whole || stop < data.len()) {
            let mut lines = data[start..stop].split(|&byte| byte == self.end);
            if lines.clone().nth(1).is_some() && lines.all(|line| self.is_row_like(line)) {
                return Err(BadQuote::Stray(start));
            }
        }
        Ok(stop)
    }

    /// The same grammar with no doubt that a quote at the start of a field opens it.
    pub(super) fn strict(&self) -> Self {
        Self { trusted: true, lenient: false, ..*self }
    }

    /// Whether the row at `start` has the regular number of fields, each of them quoted, or may yet turn out to.
    fn is_all_quoted(&self, data: &[u8], start: usize, whole: bool) -> bool {
        let mut open = start;
        (1..=self.width.max(1)).all(|number| {
            let close = (data.get(open) == Some(&b'"')).then(|| self.next_quote(data, open + 1));
            let Some(Some(close)) = close else {
                return !whole && (close.is_some() || open >= data.len()) && data.len() - start < QUIET_BYTES;
            };
            open = close + 2;
            let is_separated =
                data.get(close + 1).map_or(!whole && number < self.width, |&next| next == self.separator);
            self.ends_field(data, close) && is_separated == (number < self.width)
        })
    }

    fn escaped_row(&self, data: &[u8], mut at: usize, mut mark: impl FnMut(usize)) -> usize {
        while let Some(len) = data.get(at..).and_then(|rest| memchr3(self.separator, self.end, b'\\', rest)) {
            match data[at + len] {
                b'\\' => at += 1,
                byte if byte == self.end => return at + len,
                _ => mark(at + len),
            }
            at += len + 1;
        }
        data.len()
    }

    /// Whether the backslashes in the irregular row at `text` of `data` are likely to be escapes that have not been named:
    /// one of its fields ends in one, or the line before it does.
    pub(super) fn hides_escapes(&self, data: &[u8], text: Range<usize>) -> bool {
        let line = &data[text.clone()];
        let is_open = !self.was_named && SEPARATORS.contains(&self.separator) && memchr(b'"', line).is_none();
        let line_before = data[..text.start].strip_suffix(&[self.end]);
        is_open
            && !self.is_row_like(line)
            && line.split(|&byte| byte == self.separator).chain(line_before).any(ends_in_escape)
    }

    #[inline]
    fn fields(
        &self,
        data: &[u8],
        mut at: usize,
        whole: bool,
        quoting: bool,
        mut mark: impl FnMut(usize),
    ) -> Result<usize, BadQuote> {
        loop {
            let open = at + self.padding(&data[at..]);
            if quoting && data.get(open) == Some(&b'"') {
                match self.closing_quote(data, open) {
                    Ok(close) => at = close + 1,
                    Err(bad) if self.lenient && (whole || bad != BadQuote::Unclosed(open)) => {}
                    Err(bad) => return Err(bad),
                }
            }
            at += memchr2(self.separator, self.end, &data[at..]).unwrap_or(data.len() - at);
            if data.get(at).is_none_or(|&byte| byte == self.end) {
                return Ok(at);
            }
            mark(at);
            at += 1;
        }
    }

    /// Whether every field is its value.
    pub(super) fn is_literal(&self) -> bool {
        self.quotes == Quotes::None && !self.padded
    }

    #[inline(always)]
    fn padding(&self, text: &[u8]) -> usize {
        if self.padded { text.iter().take_while(|&&byte| byte == b' ').count() } else { 0 }
    }

    fn is_row_like(&self, line: &[u8]) -> bool {
        memchr_iter(self.separator, line).count() + 1 == self.width
    }

    /// Whether the line at `start` is a regular row with its quotes as text, and needs no later line to close one.
    fn is_bare_row(&self, data: &[u8], start: usize, whole: bool) -> bool {
        let line_at = |at: usize| {
            let rest = data.get(at..)?;
            memchr(self.end, rest).or(whole.then_some(rest.len())).map(|len| &rest[..len])
        };
        let Some(line) = line_at(start).filter(|line| self.width > 1 && self.is_row_like(line)) else { return false };
        memchr_iter(b'"', line).count().is_multiple_of(2)
            || line_at(start + line.len() + 1)
                .is_some_and(|next| self.is_row_like(next) && !self.is_indented(next, line))
    }

    /// Whether `line` starts with a tab and `first` does not, as in a quoted stack trace or piece of code.
    fn is_indented(&self, line: &[u8], first: &[u8]) -> bool {
        self.separator == b'\t' && line.starts_with(b"\t") && !first.starts_with(b"\t")
    }

    /// The first quote from `at` on that is not escaped.
    #[inline]
    fn next_quote(&self, data: &[u8], mut at: usize) -> Option<usize> {
        let escape = if self.quotes == Quotes::Backslash { b'\\' } else { b'"' };
        loop {
            at += memchr2(b'"', escape, data.get(at..)?)?;
            if data[at] == b'"' && data.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    fn ends_field(&self, data: &[u8], close: usize) -> bool {
        let next = data.get(close + 1 + self.padding(&data[close + 1..]));
        next.is_none_or(|&next| next == self.separator || next == self.end || next == b'\r')
    }

    fn closing_quote(&self, data: &[u8], open: usize) -> Result<usize, BadQuote> {
        let close = self.next_quote(data, open + 1);
        if self.trusted {
            return close.ok_or(BadQuote::Unclosed(open));
        }
        let inner = &data[open + 1..close.unwrap_or(data.len())];
        let is_multiline = memchr(self.end, inner).is_some();
        let may_be_stray = is_multiline && self.lenient && self.scarce;
        if may_be_stray && self.holds_many_rows(inner) {
            return Err(BadQuote::Stray(open));
        }
        let close = close.ok_or(BadQuote::Unclosed(open))?;
        match self.ends_field(data, close) {
            true if may_be_stray && self.spans_only_rows(data, open, close) => Err(BadQuote::Stray(open)),
            false if is_multiline || self.lenient => Err(BadQuote::Stray(open)),
            false if data[close - 1] == b'\\' && self.quotes == Quotes::Doubled => Err(BadQuote::Backslash(open)),
            _ => Ok(close),
        }
    }

    /// Whether `line` would be a regular row, if it were not inside quotes.
    fn is_plain_row(&self, line: &[u8]) -> bool {
        self.width > 1 && self.is_row_like(line) && memchr(b'"', line).is_none()
    }

    fn holds_many_rows(&self, inner: &[u8]) -> bool {
        let mut run = 0;
        inner.split_inclusive(|&byte| byte == self.end).skip(1).any(|line| {
            run = if line.ends_with(&[self.end]) && self.is_plain_row(line) { run + 1 } else { 0 };
            run == ROW_LIKE_LINES
        })
    }

    /// Whether each line that a quoted field touches has the separators of a row.
    fn spans_only_rows(&self, data: &[u8], open: usize, close: usize) -> bool {
        let start = memrchr(self.end, &data[..open]).map_or(0, |at| at + 1);
        let stop = memchr(self.end, &data[close..]).map_or(data.len(), |at| close + at);
        let lines = || data[start..stop].split(|&byte| byte == self.end);
        let is_indented = lines().skip(1).all(|line| self.is_indented(line, &data[start..]));
        !is_indented && lines().all(|line| self.is_row_like(line))
    }

    /// Whether a field is one quoted value and no more.
    pub(super) fn is_well_quoted(&self, field: &[u8]) -> bool {
        field.starts_with(b"\"") && self.next_quote(field, 1) == Some(field.len() - 1)
    }

    pub(super) fn unpadded<'a>(&self, mut field: &'a [u8]) -> &'a [u8] {
        while let ([b' ', rest @ ..] | [rest @ .., b' '], true) = (field, self.padded) {
            field = rest;
        }
        field
    }

    /// The value of a field. In CSV, what follows the closing quote is text.
    pub(super) fn value<'a>(&self, field: &'a [u8]) -> Cow<'a, [u8]> {
        let field = self.unpadded(field);
        if self.quotes == Quotes::Escaped {
            return Cow::Owned(unescaped(field));
        }
        if self.quotes == Quotes::None || !field.starts_with(b"\"") || (self.lenient && !self.is_well_quoted(field)) {
            return Cow::Borrowed(field);
        }
        let close = self.next_quote(field, 1).unwrap_or(field.len());
        let (mut value, mut rest) = (Vec::with_capacity(field.len()), &field[1..close]);
        let escape = if self.quotes == Quotes::Backslash { b'\\' } else { b'"' };
        while let Some(at) = memchr2(b'"', escape, rest) {
            // A backslash before anything else is text, as in a Windows path.
            let escapes = matches!(rest.get(at + 1), Some(b'"' | b'\\'));
            value.extend_from_slice(&rest[..at]);
            value.push(rest[at + usize::from(escapes)]);
            rest = &rest[at + 1 + usize::from(escapes)..];
        }
        value.extend_from_slice(rest);
        value.extend_from_slice(field.get(close + 1..).unwrap_or_default());
        Cow::Owned(value)
    }

    /// The length of the whole rows at the start of `data`.
    pub(super) fn cut(&self, data: &[u8]) -> usize {
        self.cut_after_line_end(data, true).unwrap_or(0)
    }

    /// Where the last whole row ends in `data`. Unless that `starts_row`, the answer may depend on earlier bytes.
    ///
    /// After a line end, the reader is either between rows or inside quotes. This follows both cases from a line end
    /// near the last quote. They nearly always fall into step at the next quoted field, and where they agree on the
    /// last row's end, that is exact. If they do not, it starts further back.
    pub(super) fn cut_after_line_end(&self, data: &[u8], starts_row: bool) -> Option<usize> {
        let lines = memrchr(self.end, data)? + 1;
        if self.quotes == Quotes::None {
            return Some(lines);
        }
        if self.quotes == Quotes::Escaped {
            return memrchr_iter(self.end, data).find(|&end| !ends_in_escape(&data[..end])).map(|end| end + 1);
        }
        let last_lines = data[..lines - 1].rsplit(|&byte| byte == self.end).take(ROW_LIKE_LINES);
        if self.scarce
            && !self.trusted
            && data.last_chunk::<QUIET_BYTES>().is_some_and(|tail| memchr(b'"', tail).is_none())
            && last_lines.take_while(|line| self.is_plain_row(line)).count() == ROW_LIKE_LINES
        {
            return Some(lines);
        }
        let Some(last_quote) = memrchr(b'"', data) else { return starts_row.then_some(lines) };
        // The reader reports a bad quote, so the rows that have one are taken to be whole.
        let last_row_end = |mut start: usize| loop {
            match self.row(data, start, false, drop) {
                Ok(stop) if stop == data.len() => return start,
                Ok(stop) if stop < last_quote => start = stop + 1,
                Err(BadQuote::Unclosed(_)) => return start,
                _ => return lines,
            }
        };
        let mut back = 1024;
        loop {
            let start = memrchr(self.end, &data[..last_quote.saturating_sub(back)]).map_or(0, |at| at + 1);
            let outside = last_row_end(start);
            let agrees = || match self.next_quote(data, start) {
                Some(close) if !self.trusted && !self.ends_field(data, close) => true,
                Some(close) => {
                    let rest = close
                        + 1
                        + memchr2(self.separator, self.end, &data[close + 1..]).unwrap_or(data.len() - close - 1);
                    let stop = self.fields(data, rest, false, true, drop);
                    stop.is_ok_and(|stop| stop < data.len() && last_row_end(stop + 1) == outside)
                }
                None => false,
            };
            if (start == 0 && starts_row) || (outside > start && agrees()) {
                return Some(outside);
            } else if start == 0 {
                return None;
            }
            back *= 8;
        }
    }
}

/// Whether `text` ends in a backslash that no other escapes.
fn ends_in_escape(text: &[u8]) -> bool {
    text.iter().rev().take_while(|&&byte| byte == b'\\').count() % 2 == 1
}

/// The value of a field under [`Quotes::Escaped`].
fn unescaped(field: &[u8]) -> Vec<u8> {
    const CONTROLS: [[u8; 2]; 8] = [*b"0\0", *b"b\x08", *b"f\x0c", *b"n\n", *b"r\r", *b"t\t", *b"v\x0b", *b"Z\x1a"];
    let control = |letter: u8| CONTROLS.iter().find(|[own, _]| *own == letter).map_or(letter, |[_, byte]| *byte);
    let mut bytes = field.iter().copied().filter(|_| field != b"\\N");
    std::iter::from_fn(|| {
        bytes.next().map(|byte| if byte == b'\\' { bytes.next().map_or(byte, control) } else { byte })
    })
    .collect()
}

#[cold]
pub(super) fn unnamed_escapes() -> Error {
    Error::data(
        "the rows differ in their number of fields, and a field ends in a backslash; say --quotes escaped if that \
         escapes a separator or a line end, as in a dump of MySQL, or else --quotes none or --quotes doubled",
    )
}
