//! Typed columns as keys: `COL[:TYPE][:desc],...`.
//!
//! Every part marks its own end, but for ascending text that comes last.
//! A missing value is one byte of 255, with which no other value starts, so it
//! sorts last in either direction.

use std::borrow::Cow;

use jiff::civil::DateTime;

use super::value::number::{Marks, Number};
use super::value::short::{Short, ShortRule};
use super::value::time::{self, Dates, Period};
use super::value::{Unfit, version};
use crate::input::as_text;
use crate::input::escapes::{split_unescaped, unescape};
use crate::{Encoder, Error, Format, Result, Row, Tally};

pub(super) const MISSING: u8 = 0xff;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Type {
    Text,
    Fold,
    Num,
    Version,
    Time,
    Period(Period),
}

const TYPES: [(&str, Type); 9] = [
    ("text", Type::Text),
    ("fold", Type::Fold),
    ("num", Type::Num),
    ("version", Type::Version),
    ("time", Type::Time),
    ("hour", Type::Period(Period::Hour)),
    ("day", Type::Period(Period::Day)),
    ("month", Type::Period(Period::Month)),
    ("year", Type::Period(Period::Year)),
];

/// The start of a value, for a message.
pub(super) fn excerpt(value: &[u8]) -> String {
    const SHOWN: usize = 80;
    let start = String::from_utf8_lossy(&value[..value.len().min(SHOWN)]);
    format!("{start}{}", if value.len() > SHOWN { "..." } else { "" })
}

/// A column, read as a type.
#[derive(Clone, Debug)]
pub(super) struct Key {
    /// As the user spelt it, escapes and all.
    pub(super) spelt: String,
    /// Its number among the table's selected columns.
    pub(super) column: usize,
    pub(super) kind: Type,
    pub(super) descending: bool,
    pub(super) decimal_mark: Option<u8>,
    pub(super) dates: Option<Dates>,
    /// Shared by all the keys on this column.
    pub(super) marks_seen: MarksSeen,
}

/// Which marks a column's numbers have had where the first rows left the decimal mark open.
#[derive(Clone, Debug, Default)]
pub(super) struct MarksSeen {
    pub(super) decimal_comma: Tally,
    /// As in `1.500`, which was read as a decimal point.
    pub(super) point_before_three: Tally,
}

impl MarksSeen {
    /// Whether the later rows have shown that the reading of the earlier ones may be wrong.
    pub(super) fn conflict(&self) -> bool {
        self.decimal_comma.get() > 0 && self.point_before_three.get() > 0
    }
}

impl Key {
    /// Reads `COL[:TYPE][:desc]`. The column has yet to be selected.
    pub(super) fn parse(spec: &str, kind: Type) -> Result<Self> {
        let mut words = split_unescaped(spec, b':');
        let spelt = words.next().filter(|column| !column.is_empty());
        let spelt =
            spelt.ok_or_else(|| Error::usage(format!("'{spec}' names no column; expected COL[:TYPE][:desc]")))?.into();
        let mut key = Self {
            spelt,
            column: 0,
            kind,
            descending: false,
            decimal_mark: None,
            dates: None,
            marks_seen: MarksSeen::default(),
        };
        for word in words.map(str::trim) {
            match TYPES.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)) {
                Some((_, kind)) => key.kind = *kind,
                None if word.eq_ignore_ascii_case("desc") => key.descending = true,
                None if word.eq_ignore_ascii_case("asc") => key.descending = false,
                None => {
                    let types = TYPES.map(|(name, _)| name).join(", ");
                    return Err(Error::usage(format!(
                        "'{word}' in '{spec}' is neither desc nor a type: {types}; write \\: for a colon in a name"
                    )));
                }
            }
        }
        Ok(key)
    }

    /// The column's name without its escapes.
    pub(super) fn name(&self) -> String {
        unescape(&self.spelt)
    }

    /// Whether `cell` is no value. Only text can be made of spaces.
    #[inline]
    pub(super) fn is_missing(&self, cell: &[u8]) -> bool {
        if matches!(self.kind, Type::Text | Type::Fold) { cell.is_empty() } else { cell.trim_ascii().is_empty() }
    }

    /// The error for a `cell` that is not of the type. It is of a `row`, or else the user gave it.
    #[cold]
    pub(super) fn refuse(&self, row: Option<&Row>, cell: &[u8], why: Unfit) -> Error {
        let error = Error::data(format!("column {}: '{}' {}", self.name(), excerpt(cell), why.fault));
        why.advice.or(row.map(|_| "--skip-bad drops such records")).into_iter().fold(error, Error::advise)
    }

    /// The column as a number, if it is a short one that reads the same under every rule for marks.
    #[inline(always)]
    pub(super) fn short(&self, row: &Row) -> Option<Short> {
        let (data, range) = row.surroundings(self.column)?;
        let short = Short::parse(data, range)?;
        (!short.has_point() || self.short_rule(row).admits(short)).then_some(short)
    }

    #[inline(always)]
    pub(super) fn short_rule(&self, row: &Row) -> ShortRule {
        let marks = self.marks(Some(row));
        // The first number such as 1.500 goes the long way, which notes it.
        let thousands = marks != Marks::Either || self.marks_seen.point_before_three.get() > 0;
        ShortRule { points: !matches!(marks, Marks::Given(b',') | Marks::CommaSeen), thousands }
    }

    #[inline(always)]
    fn marks(&self, row: Option<&Row>) -> Marks {
        match (self.decimal_mark, row.map(Row::schema)) {
            (Some(mark), _) => Marks::Given(mark),
            (_, Some(schema)) if schema.shows_decimal_commas => Marks::CommaSeen,
            (_, Some(schema)) if matches!(schema.separator, Some(b';' | b'\t')) => Marks::Either,
            _ => Marks::Point,
        }
    }

    pub(super) fn number<'c>(&self, row: Option<&Row>, cell: &'c [u8]) -> Result<Number<'c>> {
        let marks = self.marks(row);
        let number = Number::parse(cell, marks).map_err(|why| self.refuse(row, cell, why))?;
        if matches!(marks, Marks::Either | Marks::CommaSeen) && number.has_fraction() {
            let by_comma = cell.iter().rfind(|byte| matches!(byte, b'.' | b',')) == Some(&b',');
            let seen = if by_comma { &self.marks_seen.decimal_comma } else { &self.marks_seen.point_before_three };
            if seen.get() == 0 && (by_comma || Number::parse(cell, Marks::Given(b',')).is_ok()) {
                seen.add(1);
            }
        }
        Ok(number)
    }

    fn time(&self, row: Option<&Row>, cell: &[u8]) -> Result<DateTime> {
        let bare_year = self.kind == Type::Period(Period::Year) && cell.len() == 4 && self.dates != Some(Dates::Unix);
        let parsed =
            if bare_year { time::parse(&[cell, b"-01"].concat(), None) } else { time::parse(cell, self.dates) };
        parsed.map_err(|why| self.refuse(row, cell, why))
    }

    /// The column's value. Blanks split a log's `2026-03-14 08:09:26` or `[14/Mar/2026:08:09:26 -0700]` in two,
    /// and a time takes both.
    #[inline(always)]
    pub(super) fn cell<'r>(&self, row: &'r Row) -> Cow<'r, [u8]> {
        if matches!(self.kind, Type::Time | Type::Period(_))
            && row.schema().format == Format::Lines
            && let Some((data, range)) = row.surroundings(self.column)
            && row.schema().separator.is_none_or(|separator| separator == b' ')
        {
            let more = match (&data[range.clone()], &data[range.end..]) {
                ([b'[', ..], [b' ', b'+' | b'-', _, _, _, _, b']', ..]) => 7,
                (date, [b' ', clock @ ..])
                    if !date.contains(&b':') && matches!(clock, [b'0'..=b'2', b'0'..=b'9', b':', ..]) =>
                {
                    1 + clock.iter().take_while(|byte| !byte.is_ascii_whitespace()).count()
                }
                _ => 0,
            };
            return Cow::Borrowed(&data[range.start..range.end + more]);
        }
        row.get(self.column)
    }

    /// Writes the row's value, and tells whether it has one.
    #[inline(always)]
    pub(super) fn encode(&self, row: &Row, out: &mut Encoder<'_>) -> Result<bool> {
        match self.kind {
            Type::Text if !self.descending => Ok(encode_text(&row.get(self.column), out)),
            Type::Num if let Some(short) = self.short(row) => {
                short.encode_in(self.descending, out);
                Ok(true)
            }
            _ => self.encode_cell(Some(row), &self.cell(row), out),
        }
    }

    /// Writes a value of `row`, or one that the user gave.
    pub(super) fn encode_cell(&self, row: Option<&Row>, cell: &[u8], out: &mut Encoder<'_>) -> Result<bool> {
        if self.is_missing(cell) {
            out.byte(MISSING);
            return Ok(false);
        }
        if matches!(self.kind, Type::Text | Type::Fold) {
            out.byte(0);
        }
        let write = |out: &mut Encoder<'_>| {
            match self.kind {
                Type::Text => out.delimited(cell),
                Type::Fold => {
                    fold(cell, |byte| out.escaped(byte));
                    out.byte(0);
                }
                Type::Num => self.number(row, cell)?.encode(out),
                Type::Version => version::encode(cell, out),
                Type::Time => out.array(time::key(self.time(row, cell)?)),
                Type::Period(period) => out.prefix(time::key(self.time(row, cell)?), period.key_len()),
            }
            Ok(true)
        };
        if self.descending { out.reversed(write) } else { write(out) }
    }

    /// What stands for the row's value in a result: a period in ISO form, and anything else as it is spelt.
    pub(super) fn period_of(&self, row: &Row) -> Result<Option<String>> {
        let (Type::Period(period), cell) = (self.kind, self.cell(row)) else { return Ok(None) };
        if self.is_missing(&cell) {
            return Ok(None);
        }
        Ok(Some(Period::spell(&time::key(self.time(Some(row), &cell)?)[..period.key_len()])))
    }
}

#[inline(always)]
fn encode_text(text: &[u8], out: &mut Encoder<'_>) -> bool {
    if text.is_empty() {
        out.byte(MISSING);
    } else {
        out.byte(0);
        out.delimited(text);
    }
    !text.is_empty()
}

/// Gives `each` the UTF-8 bytes of `text` in lower case.
#[inline]
pub(super) fn fold(text: &[u8], mut each: impl FnMut(u8)) {
    if text.is_ascii() {
        return text.iter().for_each(|byte| each(byte.to_ascii_lowercase()));
    }
    // Greek has two small sigmas for one capital.
    for c in as_text(text).chars().flat_map(char::to_lowercase).map(|c| if c == 'ς' { 'σ' } else { c }) {
        c.encode_utf8(&mut [0; 4]).bytes().for_each(&mut each);
    }
}

/// Several keys. None stands for the whole record.
#[derive(Clone, Debug, Default)]
pub(super) struct Keys(pub(super) Vec<Key>);

impl Keys {
    pub(super) fn is_whole_record(&self) -> bool {
        self.0.is_empty()
    }

    /// Writes the row's key, and tells whether no part of it is missing.
    #[inline(always)]
    pub(super) fn encode(&self, row: &Row, out: &mut Encoder<'_>) -> Result<bool> {
        let Some((last, others)) = self.0.split_last() else { return Ok(encode_record(row, out)) };
        let complete = others.is_empty() || encode_each(others, row, out)?;
        if !self.ends_bare() {
            return Ok(last.encode(row, out)? && complete);
        }
        Ok(encode_bare(&row.get(last.column), out) && complete)
    }

    /// Whether the last part is a marker and text, with nothing after it.
    #[inline(always)]
    pub(super) fn ends_bare(&self) -> bool {
        matches!(self.0.last(), Some(Key { kind: Type::Text, descending: false, .. }))
    }
}

#[inline(never)]
fn encode_each(keys: &[Key], row: &Row, out: &mut Encoder<'_>) -> Result<bool> {
    keys.iter().try_fold(true, |complete, key| Ok(key.encode(row, out)? && complete))
}

#[inline(always)]
pub(super) fn encode_bare(text: &[u8], out: &mut Encoder<'_>) -> bool {
    out.byte(if text.is_empty() { MISSING } else { 0 });
    out.raw(text);
    !text.is_empty()
}

/// In CSV the whole record is its values, however they are quoted. Elsewhere it is its text, which needs no end.
#[inline(never)]
fn encode_record(row: &Row, out: &mut Encoder<'_>) -> bool {
    if row.schema().format == Format::Csv {
        let len = (0..row.len()).rposition(|field| !row.field(field).is_empty()).map_or(0, |last| last + 1);
        (0..len.max(row.schema().width)).for_each(|field| _ = encode_text(&row.field(field), out));
        return true;
    }
    // An empty line is a record like any other, and has no missing part.
    encode_bare(row.text(), out);
    true
}
