//! The functions that compute each row's value from its arguments alone. A new one needs only this file.

use std::ops::RangeInclusive;

use super::arithmetic::combine;
use super::merged;
use crate::Cells;
use crate::frame::{ColumnId, Form, Frame, Numbers, Vector, nested};
use crate::value::decimal::Decimal;
use crate::value::small::Small;
use crate::value::text::as_text;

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
}

impl Function {
    /// Each with its name, and how many arguments it takes.
    pub(super) const ALL: [(&str, Self, RangeInclusive<usize>); 8] = [
        ("len", Self::Len, 1..=1),
        ("lower", Self::Lower, 1..=1),
        ("upper", Self::Upper, 1..=1),
        ("trim", Self::Trim, 1..=1),
        ("substr", Self::Substr, 2..=3),
        ("concat", Self::Concat, 1..=64),
        ("round", Self::Round, 1..=2),
        ("abs", Self::Abs, 1..=1),
    ];

    pub(in crate::frame) fn is_numeric(self) -> bool {
        matches!(self, Self::Len | Self::Round | Self::Abs)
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
                combine(frame, [first; 2], |_, _| None, |one, _| Some(one.rounded(0)))
            }
            Self::Round => {
                combine(frame, [first, last], |_, _| None, |one, decimals| Some(round(one, whole(decimals))))
            }
            _ => {
                let (text, mut values) = (frame.text(first), Numbers::missing(frame.len()));
                let may_have_lists = !matches!(frame.columns[first].form, Form::Text | Form::Number);
                for (row, (len, cell)) in values.small.iter_mut().zip(text.values.iter()).enumerate() {
                    let items = (may_have_lists && cell.starts_with(b"["))
                        .then(|| nested::list_len(frame, first, row))
                        .flatten();
                    let chars = || if cell.is_ascii() { cell.len() } else { as_text(cell).chars().count() };
                    *len = Small { units: items.unwrap_or_else(chars) as i64, scale: 0 };
                }
                Vector { values, faults: text.faults.clone() }
            }
        }
    }

    pub(super) fn text(self, frame: &Frame<'_>, arguments: &[ColumnId]) -> Vector<Cells<'static>> {
        let (texts, numbers) = arguments.split_at(if self == Self::Substr { 1 } else { arguments.len() });
        let texts: Vec<_> = texts.iter().map(|&text| frame.text(text)).collect();
        let numbers: Vec<_> = numbers.iter().map(|&number| frame.numbers(number)).collect();
        let number = |index: usize, row: usize| match numbers.get(index) {
            Some(numbers) => numbers.values.decimal(row)?.ok().map(|number| whole(&number)),
            None => Some(i64::MAX),
        };
        let values = Cells::written(frame.len(), |row, out| {
            let text = || as_text(texts[0].values.get(row));
            match self {
                Self::Lower | Self::Upper if texts[0].values.get(row).is_ascii() => {
                    let recase = |byte: &u8| {
                        if self == Self::Lower { byte.to_ascii_lowercase() } else { byte.to_ascii_uppercase() }
                    };
                    out.extend(texts[0].values.get(row).iter().map(recase));
                }
                Self::Lower => out.extend_from_slice(text().to_lowercase().as_bytes()),
                Self::Upper => out.extend_from_slice(text().to_uppercase().as_bytes()),
                Self::Trim => out.extend_from_slice(text().trim().as_bytes()),
                Self::Substr => {
                    if let (Some(start), Some(len)) = (number(0, row), number(1, row)) {
                        out.extend_from_slice(substring(&text(), start, len).as_bytes());
                    }
                }
                _ => texts.iter().for_each(|text| out.extend_from_slice(text.values.get(row))),
            }
        });
        let faults = texts.iter().flat_map(|text| &text.faults).chain(numbers.iter().flat_map(|number| &number.faults));
        Vector { values, faults: merged(faults) }
    }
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

/// Up to `len` characters from number `start` on, which counts from 1, or from the end if it is negative.
fn substring(text: &str, start: i64, len: i64) -> &str {
    let offset =
        |text: &str, chars: i64| text.char_indices().nth(chars.max(0) as usize).map_or(text.len(), |(at, _)| at);
    let rest = &text[offset(text, if start < 0 { text.chars().count() as i64 + start } else { start - 1 })..];
    &rest[..offset(rest, len)]
}
