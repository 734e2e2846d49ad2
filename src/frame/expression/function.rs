//! The functions that compute each row's value from its arguments alone. A new one needs only this file.

use std::net::IpAddr;
use std::ops::{Range, RangeInclusive};

use super::arithmetic::combine;
use super::{calendar, merged};
use crate::Cells;
use crate::base::scan;
use crate::frame::{ColumnId, Fault, Form, Frame, Numbers, Vector, nested};
use crate::value::ValueError;
use crate::value::decimal::Decimal;
use crate::value::small::{POWERS, Small};
use crate::value::text::case::Case;
use crate::value::text::{Span, as_text, slice};
use crate::value::typed::packed;
use crate::value::typed::{Kind, Series, Stored, parse};

const NO_ADDRESS: ValueError = ValueError::as_it("is not an IP address").advise("--skip-bad drops such records");
const NO_BOOLEAN: ValueError = ValueError::as_it("is neither true nor false");

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::frame) enum Function {
    Len,
    Lower,
    Upper,
    Trim,
    Substr,
    Concat,
    Round,
    Abs,
    Floor,
    Ceil,
    Year,
    Month,
    Day,
    Hour,
    Minute,
    Weekday,
    Ip,
    Split,
    Words,
    /// A time minus a time.
    Elapsed,
    /// 1 for `true` and 0 for `false`.
    Indicator,
}

impl Function {
    /// Each with its name, and how many arguments it takes.
    pub(super) const ALL: [(&str, Self, RangeInclusive<usize>); 19] = [
        ("len", Self::Len, 1..=1),
        ("lower", Self::Lower, 1..=1),
        ("upper", Self::Upper, 1..=1),
        ("trim", Self::Trim, 1..=1),
        ("substr", Self::Substr, 2..=3),
        ("concat", Self::Concat, 1..=64),
        ("round", Self::Round, 1..=2),
        ("abs", Self::Abs, 1..=1),
        ("floor", Self::Floor, 1..=1),
        ("ceil", Self::Ceil, 1..=1),
        ("year", Self::Year, 1..=1),
        ("month", Self::Month, 1..=1),
        ("day", Self::Day, 1..=1),
        ("hour", Self::Hour, 1..=1),
        ("minute", Self::Minute, 1..=1),
        ("weekday", Self::Weekday, 1..=1),
        ("ip", Self::Ip, 1..=1),
        ("split", Self::Split, 2..=2),
        ("words", Self::Words, 1..=1),
    ];

    /// The form of its values, and their type if that is the same for any arguments.
    pub(in crate::frame) fn result(self) -> (Form, Option<Kind>) {
        match self {
            Self::Lower | Self::Upper | Self::Trim | Self::Substr | Self::Concat => (Form::Text, None),
            Self::Split | Self::Words => (Form::Typed, Some(Kind::List(Kind::Text.into()))),
            Self::Round | Self::Abs | Self::Floor | Self::Ceil | Self::Ip | Self::Elapsed => (Form::Number, None),
            _ => (Form::Number, Some(Kind::INT)),
        }
    }

    pub(super) fn numbers(self, frame: &Frame<'_>, arguments: &[ColumnId]) -> Vector<Numbers> {
        let (first, last) = (arguments[0], arguments[arguments.len() - 1]);
        match self {
            Self::Abs => combine(
                frame,
                [first; 2],
                |one, _| Some(Small { units: one.units.wrapping_abs(), ..one }),
                |one, _| Some(one.abs()),
            ),
            Self::Round if arguments.len() == 1 => {
                combine(frame, [first; 2], |one, _| one.rounded(0), |one, _| Some(one.rounded(0)))
            }
            Self::Round => {
                let small = |one: Small, decimals: Small| {
                    one.rounded(decimals.units.try_into().ok().filter(|_| decimals.scale == 0)?)
                };
                combine(frame, [first, last], small, |one, decimals| Some(round(one, whole(decimals))))
            }
            Self::Floor | Self::Ceil => {
                let sign = if self == Self::Ceil { -1 } else { 1 };
                let small = |one: Small, _| {
                    let units = one.units.wrapping_mul(sign).div_euclid(*POWERS.get(one.scale as usize)?);
                    Some(Small { units: units.wrapping_mul(sign), scale: 0 })
                };
                combine(frame, [first; 2], small, |one, _| Some(one.integer(self == Self::Ceil)))
            }
            Self::Elapsed => calendar::elapsed(frame, [first, last]),
            Self::Len => lengths(frame, first),
            Self::Ip => parsed(frame, first, NO_ADDRESS, |cell| {
                Some(match std::str::from_utf8(cell.trim_ascii()).ok()?.parse::<IpAddr>().ok()?.to_canonical() {
                    IpAddr::V4(address) => address.to_bits().into(),
                    IpAddr::V6(address) => address.to_bits(),
                })
            }),
            Self::Indicator => parsed(frame, first, NO_BOOLEAN, |cell| parse::boolean(cell).map(u128::from)),
            _ => calendar::parts(frame, first, self),
        }
    }

    /// The values of one that gives lists.
    pub(in crate::frame) fn lists(self, frame: &Frame<'_>, arguments: &[ColumnId]) -> Vector<Series<'static>> {
        let [texts, separators] = [0, arguments.len() - 1].map(|index| frame.text(arguments[index]));
        let cells = texts.values.in_utf8();
        let marks = if self == Self::Split { separators.values.in_utf8() } else { Cells::default() };
        let cells = Cells::written_in(2 * cells.bytes.len(), frame.len(), |row, out| {
            let (text, first) = (cells.get(row), cells.spans[row][0]);
            let mut push = |item: Range<usize>| {
                packed::push_text(&cells.bytes, [item.start, item.end].map(|at| first + at as u32), out);
            };
            let mut start = 0;
            let mut cut = |at: usize, len: usize| push(std::mem::replace(&mut start, at + len)..at);
            match if self == Self::Split { marks.get(row) } else { &[] } {
                _ if text.is_empty() => return,
                _ if self == Self::Words => return scan::words_of_line(text).for_each(push),
                [] => starts_of_characters(text).skip(1).for_each(|at| cut(at, 0)),
                &[mark] => scan::positions_in_line(text, mark).for_each(|at| cut(at, 1)),
                mark => memchr::memmem::find_iter(text, mark).for_each(|at| cut(at, mark.len())),
            }
            cut(text.len(), 0);
        });
        let is_null = |row: usize| texts.values.get(row).is_empty() && !frame.is_empty_string(arguments[0], row);
        let values =
            Series { values: Stored::Bytes(cells), nulls: (0..frame.len()).map(is_null).collect(), is_nested: true };
        Vector { values, faults: merged(texts.faults.iter().chain(&separators.faults)) }
    }

    pub(super) fn text(self, frame: &Frame<'_>, arguments: &[ColumnId]) -> Vector<Cells<'static>> {
        let (texts, numbers) = arguments.split_at(if self == Self::Substr { 1 } else { arguments.len() });
        let texts: Vec<_> = texts.iter().map(|&text| frame.text(text)).collect();
        let numbers: Vec<_> = numbers.iter().map(|&number| frame.numbers(number)).collect();
        let number = |index: usize, row: usize| match numbers.get(index).map(|own| (own, own.values.small[row])) {
            Some((_, Small { units, scale: 0 })) => Some(units),
            Some((numbers, _)) => numbers.values.decimal(row)?.ok().map(|number| whole(&number)),
            None => Some(i64::MAX),
        };
        let first = &texts[0].values;
        let values = match self {
            Self::Lower => Case::Lower.of_cells(first),
            Self::Upper => Case::Upper.of_cells(first),
            Self::Trim => narrowed(first, |_, text| trimmed(text)),
            Self::Substr => narrowed(first, |row, text| {
                number(0, row).zip(number(1, row)).map_or(0..0, |(start, len)| substring(text, start, len))
            }),
            _ => Cells::written_in(texts.iter().map(|text| text.values.size()).sum(), frame.len(), |row, out| {
                texts.iter().for_each(|text| text.values.copy(row, out));
            }),
        };
        let faults = texts.iter().flat_map(|text| &text.faults).chain(numbers.iter().flat_map(|number| &number.faults));
        Vector { values, faults: merged(faults) }
    }
}

/// The characters of each text, or the items of each list.
fn lengths(frame: &Frame<'_>, column: ColumnId) -> Vector<Numbers> {
    let number = |len: usize| Small { units: len as i64, scale: 0 };
    if let (Some(Kind::List(_)), Some(lists)) = (frame.columns[column].kind(), frame.series_of(column)) {
        let lengths = (0..frame.len()).map(|row| number(nested::list_len(frame, column, row).unwrap_or(0)));
        return lists.map(|_| Numbers::of_small(lengths.collect()));
    }
    let lists: Vec<_> = match frame.columns[column].form {
        Form::Text | Form::Number => Vec::new(),
        _ => (0..frame.len()).map(|row| nested::list_len(frame, column, row)).collect(),
    };
    if !lists.is_empty() && lists.iter().all(Option::is_some) && frame.columns[column].form == Form::Json {
        return frame.cells(column).map(|_| Numbers::of_small(lists.into_iter().flatten().map(number).collect()));
    }
    frame.text(column).map(|cells| {
        let cells = cells.in_utf8();
        let is_ascii = cells.bytes.is_ascii();
        let len = |(row, cell): (usize, &[u8])| match lists.get(row) {
            Some(&Some(items)) if cell.starts_with(b"[") => items,
            _ if is_ascii => cell.len(),
            _ => count_characters(&cells.bytes, cells.spans[row]),
        };
        Numbers::of_small(cells.iter().enumerate().map(len).map(number).collect())
    })
}

/// The characters in a span of `bytes`, which are UTF-8 and have a [margin](Cells::MARGIN).
#[inline(always)]
fn count_characters(bytes: &[u8], [start, end]: Span) -> usize {
    let in_block = |at: u32| {
        let block = bytes[at as usize..].first_chunk::<{ Cells::MARGIN }>().unwrap_or(&[0; _]);
        let len = (end - at).min(block.len() as u32) as u8;
        let starts = block.iter().zip(0..).map(|(byte, place)| u8::from((byte.cast_signed() >= -0x40) & (place < len)));
        usize::from(starts.sum::<u8>())
    };
    (start..end).step_by(Cells::MARGIN).map(in_block).sum()
}

/// The integer that `parse` finds in each cell that is not missing. A cell that has none is a fault.
fn parsed(
    frame: &Frame<'_>,
    column: ColumnId,
    why: ValueError,
    parse: impl Fn(&[u8]) -> Option<u128>,
) -> Vector<Numbers> {
    let mut numbers = frame.text(column).map(|_| Numbers::missing(frame.len()));
    for (row, cell) in frame.present(column).iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        match parse(cell) {
            Some(small) if small < Small::LIMIT as u128 => {
                numbers.values.small[row] = Small { units: small as i64, scale: 0 }
            }
            Some(wide) => numbers.values.set_digits(row, itoa::Buffer::new().format(wide).as_bytes()),
            None => numbers.faults.push(Fault { row, column, why }),
        }
    }
    numbers
}

/// The integer that is nearest to a number, held to a size that cannot overflow.
fn whole(number: &Decimal) -> i64 {
    number.rounded(0).small().map_or(number.sign() as i64 * Small::LIMIT, |small| small.units)
}

/// Rounds half to even at so many decimals, or before the point if they are negative.
fn round(number: &Decimal, decimals: i64) -> Decimal {
    match decimals.clamp(-1000, 1000) {
        decimals @ 0.. => number.rounded(decimals as u32),
        decimals => number.times(&Decimal::new(1, -decimals)).rounded(0).times(&Decimal::new(1, decimals)),
    }
}

/// Where the characters of `text` start, which is UTF-8.
#[inline(always)]
fn starts_of_characters(text: &[u8]) -> impl DoubleEndedIterator<Item = usize> {
    text.iter().enumerate().filter(|(_, byte)| byte.cast_signed() >= -0x40).map(|(at, _)| at)
}

/// The part of each cell that `part` finds in its UTF-8.
fn narrowed(cells: &Cells<'_>, part: impl Fn(usize, &[u8]) -> Range<usize>) -> Cells<'static> {
    let mut cells = cells.in_utf8();
    for (row, span) in cells.spans.iter_mut().enumerate() {
        let Range { start, end } = part(row, slice(&cells.bytes, *span));
        *span = [start, end].map(|at| span[0] + at as u32);
    }
    cells
}

fn trimmed(text: &[u8]) -> Range<usize> {
    // White space starts with a byte of ASCII, or with one of these.
    let may_be_space = |at: Option<usize>| at.is_some_and(|at| matches!(text[at], 0..=b' ' | 0xc2 | 0xe1..=0xe3));
    let last = starts_of_characters(text).next_back();
    if !may_be_space(last.map(|_| 0)) && !may_be_space(last) {
        return 0..text.len();
    }
    let text = as_text(text);
    let start = text.len() - text.trim_start().len();
    start..start + text.trim().len()
}

/// Up to `len` characters from number `start` on, which counts from 1, or from the end if it is negative.
fn substring(text: &[u8], start: i64, len: i64) -> Range<usize> {
    let offset = |text: &[u8], chars: i64| starts_of_characters(text).nth(chars.max(0) as usize).unwrap_or(text.len());
    let start = offset(text, if start < 0 { starts_of_characters(text).count() as i64 + start } else { start - 1 });
    start..start + offset(&text[start..], len)
}
