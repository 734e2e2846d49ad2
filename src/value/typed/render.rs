//! Typed values as text and as JSON. [`parse`](super::parse) reads both back.

use std::io::Write;

use super::Kind;
use super::packed::{Cell, cells};
use crate::Cells;
use crate::value::small::POWERS;
use crate::value::text::excerpt;
use crate::value::text::json;
use crate::value::time::DAY;

/// Writes a value as CSV has it. A null is nothing, and a nested value is JSON, whether or not that can hold it.
#[inline]
pub(crate) fn text(kind: &Kind, cell: Cell<'_>, out: &mut Vec<u8>) {
    match cell {
        Cell::Null => {}
        Cell::Word(value) => word(kind, value, out),
        Cell::Text(text) => out.extend_from_slice(text),
        Cell::Nested(_) => _ = json(kind, cell, out),
    }
}

/// Writes a value as JSON. If JSON cannot hold it, that is an error, and what is written only looks like JSON.
pub(crate) fn json(kind: &Kind, cell: Cell<'_>, out: &mut Vec<u8>) -> Result<(), String> {
    let start = out.len();
    match (cell, kind) {
        (Cell::Null, _) => out.extend_from_slice(b"null"),
        (Cell::Word(value), Kind::Date | Kind::Time { .. } | Kind::Timestamp { .. }) => {
            out.push(b'"');
            word(kind, value, out);
            out.push(b'"');
        }
        (Cell::Word(value), _) => {
            word(kind, value, out);
            if matches!(out[start..], [.., b'N' | b'f']) {
                return Err(format!("JSON has no number {}", excerpt(&out[start..])));
            }
        }
        (Cell::Text(text), Kind::Json) => {
            // A line feed can only be white space in it.
            out.extend(text.iter().map(|&byte| if matches!(byte, b'\n' | b'\r') { b' ' } else { byte }));
            json::check(&out[start..]).map_err(|_| format!("'{}' is not JSON", excerpt(text)))?;
        }
        (Cell::Text(text), Kind::Text | Kind::Binary | Kind::Uuid) => {
            json::write_string(text, out);
            str::from_utf8(text).map_err(|_| format!("'{}' is not UTF-8, as JSON has to be", excerpt(text)))?;
        }
        (Cell::Text(text), _) => {
            let mut parsed = Vec::new();
            super::parse::text(kind, text, &mut parsed)?;
            match Cell::take(&mut &parsed[..]) {
                Cell::Text(digits) => out.extend_from_slice(digits),
                cell => json(kind, cell, out)?,
            }
        }
        (Cell::Nested(inner), _) => nested(kind, inner, out)?,
    }
    Ok(())
}

/// A list is an array. A struct is an object, and so is a map, with the text of its keys as names.
fn nested(kind: &Kind, inner: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let (is_list, mut result) = (matches!(kind, Kind::List(_)), Ok(()));
    out.push(if is_list { b'[' } else { b'{' });
    for (index, cell) in cells(inner).enumerate() {
        let is_value = matches!(kind, Kind::Map(_)) && index % 2 == 1;
        out.extend((index > 0).then_some(if is_value { b':' } else { b',' }));
        let written = match kind {
            Kind::List(item) => json(item, cell, out),
            Kind::Map(pair) if is_value => json(&pair[1], cell, out),
            Kind::Map(pair) => {
                let mut name = Vec::new();
                text(&pair[0], cell, &mut name);
                json(&Kind::Text, Cell::Text(&name), out)
            }
            Kind::Struct(members) if index < members.len() => {
                json::write_string(members[index].0.as_bytes(), out);
                out.push(b':');
                json(&members[index].1, cell, out)
            }
            _ => Err(format!("a value is not of the type {kind}")),
        };
        result = result.and(written);
    }
    out.push(if is_list { b']' } else { b'}' });
    result
}

/// The text of each of `words`, but for the `nulls`, which may be empty.
pub(super) fn words(kind: &Kind, words: &[i64], nulls: &[bool]) -> Cells<'static> {
    #[inline(always)]
    fn each(kind: &Kind, words: &[i64], nulls: &[bool]) -> Cells<'static> {
        Cells::written_in(24 * words.len(), words.len(), |row, out| {
            if nulls.get(row) != Some(&true) {
                word(kind, words[row], out);
            }
        })
    }
    // Each common type gets a loop of its own, in which its divisors are constants.
    match *kind {
        Kind::Int { is_signed: true, .. } => each(&Kind::INT, words, nulls),
        Kind::FLOAT => each(&Kind::FLOAT, words, nulls),
        Kind::Timestamp { digits: 6, is_utc } => each(&Kind::Timestamp { digits: 6, is_utc }, words, nulls),
        Kind::Timestamp { digits: 9, is_utc } => each(&Kind::Timestamp { digits: 9, is_utc }, words, nulls),
        _ => each(kind, words, nulls),
    }
}

#[inline(always)]
fn word(kind: &Kind, value: i64, out: &mut Vec<u8>) {
    match *kind {
        Kind::Bool => out.extend_from_slice(if value == 0 { b"false" } else { b"true" }),
        Kind::Int { is_signed: false, .. } => {
            out.extend_from_slice(itoa::Buffer::new().format(value as u64).as_bytes())
        }
        Kind::Float { bits: 64 } => {
            out.extend_from_slice(zmij::Buffer::new().format(f64::from_bits(value as u64)).as_bytes());
        }
        // A float of 16 bits is held as one of 32.
        Kind::Float { .. } => {
            out.extend_from_slice(zmij::Buffer::new().format(f32::from_bits(value as u32)).as_bytes())
        }
        Kind::Decimal { scale, .. } => units(itoa::Buffer::new().format(value), scale, out),
        Kind::Date => date(value, out),
        Kind::Time { digits } => clock(value, digits, out),
        Kind::Timestamp { digits, is_utc } => {
            let day = DAY * POWERS[usize::from(digits)];
            date(value.div_euclid(day), out);
            out.push(b'T');
            clock(value.rem_euclid(day), digits, out);
            out.extend(is_utc.then_some(b'Z'));
        }
        _ => out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes()),
    }
}

/// Writes the integer `units` with its last `scale` digits after a point.
pub(crate) fn units(units: &str, scale: u8, out: &mut Vec<u8>) {
    let (digits, scale) = (units.trim_start_matches('-').as_bytes(), usize::from(scale));
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    out.extend(units.starts_with('-').then_some(b'-'));
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

#[inline(always)]
fn two_digits(number: u32) -> [u8; 2] {
    const PAIRS: [[u8; 2]; 128] = {
        let (mut pairs, mut index) = ([[0; 2]; 128], 0);
        while index < 100 {
            pairs[index] = [b'0' + index as u8 / 10, b'0' + index as u8 % 10];
            index += 1;
        }
        pairs
    };
    PAIRS[number as usize % PAIRS.len()]
}

#[inline(always)]
fn date(days: i64, out: &mut Vec<u8>) {
    // Years start in March here, and 400 of them make an era.
    let (era, day) = ((days + 719_468).div_euclid(146_097), (days + 719_468).rem_euclid(146_097) as u32);
    let year = (day - day / 1460 + day / 36_524 - day / 146_096) / 365;
    let day = day - (365 * year + year / 4 - year / 100);
    let month = (5 * day + 2) / 153;
    let ([m1, m2], [d1, d2]) = (two_digits((month + 2) % 12 + 1), two_digits(day - (153 * month + 2) / 5 + 1));
    match 400 * era + i64::from(year + u32::from(month >= 10)) {
        year @ 0..=9999 => {
            let ([c1, c2], [y1, y2]) = (two_digits(year as u32 / 100), two_digits(year as u32 % 100));
            out.extend_from_slice(&[c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2]);
        }
        year => {
            // Writing to a `Vec` cannot fail.
            _ = write!(out, "{year:+07}");
            out.extend_from_slice(&[b'-', m1, m2, b'-', d1, d2]);
        }
    }
}

/// The fraction has as many groups of three digits as it needs.
#[inline(always)]
fn clock(units: i64, digits: u8, out: &mut Vec<u8>) {
    let (mut digits, second) = (usize::from(digits), POWERS[usize::from(digits)]);
    let (seconds, mut fraction) = (units.div_euclid(second).rem_euclid(100 * 3600) as u32, units.rem_euclid(second));
    let ([h1, h2], [m1, m2], [s1, s2]) =
        (two_digits(seconds / 3600), two_digits(seconds / 60 % 60), two_digits(seconds % 60));
    out.extend_from_slice(&[h1, h2, b':', m1, m2, b':', s1, s2]);
    if fraction > 0 {
        while fraction % 1000 == 0 {
            (fraction, digits) = (fraction / 1000, digits - 3);
        }
        out.push(b'.');
        out.extend(POWERS[..digits].iter().rev().map(|power| b'0' + (fraction / power % 10) as u8));
    }
}

/// Writes 16 bytes as a UUID is spelt.
pub(crate) fn uuid(bytes: &[u8], out: &mut Vec<u8>) {
    for (index, byte) in bytes.iter().enumerate() {
        out.extend(matches!(index, 4 | 6 | 8 | 10).then_some(b'-'));
        out.extend([byte >> 4, byte & 15].map(|digit| b"0123456789abcdef"[usize::from(digit)]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_read_back_from_its_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let any = rng.i64(..) >> rng.u32(..64);
            let cases = [
                (Kind::INT, any),
                (Kind::Int { bits: 64, is_signed: false }, any),
                (Kind::FLOAT, (rng.f64() * 10_f64.powi(rng.i32(-300..300))).to_bits() as i64),
                (Kind::Float { bits: 32 }, rng.f32().to_bits().into()),
                (Kind::Decimal { precision: 18, scale: rng.u8(..19) }, any % POWERS[18]),
                (Kind::Date, rng.i64(-719_000..2_932_000)),
                (Kind::Time { digits: 6 }, rng.i64(0..DAY * 1_000_000)),
                (Kind::Timestamp { digits: 9, is_utc: rng.bool() }, any),
                (Kind::Timestamp { digits: 3, is_utc: false }, any % (DAY * 700_000_000)),
            ];
            for (kind, value) in cases {
                let mut text = Vec::new();
                word(&kind, value, &mut text);
                assert_eq!(
                    crate::value::typed::parse::word(&kind, &text),
                    Some(value),
                    "{kind} {}",
                    text.escape_ascii()
                );
            }
        }
    }
}
