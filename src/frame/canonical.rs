//! One spelling for each JSON value, so that values are equal if their texts are.
//!
//! It has no white space, its members in the order of their names, the fewest escapes, and the shortest numbers.

use std::borrow::Cow;
use std::io::Write;

use crate::Cells;
use crate::value::number::{Marks, Number};
use crate::value::text::json::{self, Child};

/// The `values` of a column that is `spelt` so, with its arrays and objects in their canonical form.
pub(super) fn of_column<'a>(spelt: &Cells<'_>, values: Cells<'a>) -> Cells<'a> {
    let is_container = |value: &[u8]| matches!(value, [b'[' | b'{', ..]);
    if !spelt.iter().any(is_container) {
        return values;
    }
    let mut members = Vec::new();
    Cells::written(values.len(), |row, out| match spelt.get(row) {
        value if is_container(value) => write(value, &mut members, out),
        _ => out.extend_from_slice(values.get(row)),
    })
}

/// The canonical form of each record. A line that is not JSON stays as it is.
pub(super) fn of_records<'r>(count: usize, record: impl Fn(usize) -> &'r [u8]) -> Cells<'static> {
    let mut members = Vec::new();
    Cells::written(count, |row, out| match record(row).trim_ascii() {
        value if json::check(value).is_ok() => write(value, &mut members, out),
        _ => out.extend_from_slice(record(row)),
    })
}

/// Whether two spellings are of the same value. An empty one is the same only as itself.
pub(crate) fn is_same_json(one: &[u8], other: &[u8]) -> bool {
    one == other || {
        let canonical = of_records(2, |index| [one, other][index]);
        canonical.get(0) == canonical.get(1)
    }
}

/// Whether `text` is a number with no sign, zero or exponent that it could do without.
#[inline]
pub(super) fn is_shortest_number(text: &[u8]) -> bool {
    let size = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = size.split_at(size.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let is_fraction = matches!(rest, [b'.', digits @ .., b'1'..=b'9'] if digits.iter().all(u8::is_ascii_digit));
    matches!(whole, [b'0'] | [b'1'..=b'9', ..]) && (rest.is_empty() || is_fraction) && text != b"-0"
}

fn shortest_string(spelt: &[u8]) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\\', spelt).is_none() {
        return spelt.into();
    }
    let mut shortest = Vec::with_capacity(spelt.len());
    json::write_string(&json::unescape(spelt), &mut shortest);
    shortest.into()
}

/// `members` is a stack of the names and values of the objects that are being written.
fn write<'j>(value: &'j [u8], members: &mut Vec<(Cow<'j, [u8]>, &'j [u8])>, out: &mut Vec<u8>) {
    match value {
        [open @ (b'{' | b'['), .., close] => {
            let base = members.len();
            json::children(value, |child, value| {
                members.push((
                    if let Child::Member(name) = child { shortest_string(name) } else { Cow::default() },
                    value,
                ));
            });
            members[base..].sort_by(|one, other| one.0.cmp(&other.0));
            out.push(*open);
            for index in base..members.len() {
                let (name, value) = std::mem::take(&mut members[index]);
                out.extend((index > base).then_some(b','));
                out.extend_from_slice(&name);
                out.extend((*open == b'{').then_some(b':'));
                write(value, members, out);
            }
            members.truncate(base);
            out.push(*close);
        }
        [b'"', ..] => out.extend_from_slice(&shortest_string(value)),
        _ if is_shortest_number(value) && value.len() <= 20 => out.extend_from_slice(value),
        _ => match Number::parse(value, Marks::Given(b'.')) {
            Ok(number) => write_number(&number, out),
            Err(_) => out.extend_from_slice(value),
        },
    }
}

/// Writes a number in full if that takes up to 20 characters, else with an exponent.
fn write_number(number: &Number<'_>, out: &mut Vec<u8>) {
    let digits: Vec<u8> = number.digits().skip_while(|&digit| digit == 0).map(|digit| b'0' + digit).collect();
    let Some(last) = digits.iter().rposition(|&digit| digit != b'0') else { return out.push(b'0') };
    let (scale, digits) = (number.scale() - (digits.len() - 1 - last) as i64, &digits[..=last]);
    let (sign, start) = (if number.negative { "-" } else { "" }, out.len());
    if scale.abs() <= 20
        && let Ok(decimal) = crate::value::decimal::Decimal::of(number)
    {
        decimal.trimmed().write(out);
    }
    if !(1..=20).contains(&(out.len() - start)) {
        out.truncate(start);
        // Writing to a `Vec` cannot fail.
        _ = write!(out, "{sign}{}e{}", String::from_utf8_lossy(digits), -scale);
    }
}
