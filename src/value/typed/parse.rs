//! Text and JSON as typed values. A value that its type cannot hold is an error; only floats are rounded.

use super::packed::{Cell, cells, push_nested, push_written};
use super::{Kind, render};
use crate::Cells;
use crate::value::dates::parse_dates;
use crate::value::number::{Marks, Number};
use crate::value::small::{POWERS, Small, parse_plain};
use crate::value::text::excerpt;
use crate::value::text::json::{self, Child};
use crate::value::time::{self, DAY};

#[cold]
pub(crate) fn misfit(kind: &Kind, text: &[u8]) -> String {
    format!("'{}' does not fit the type {kind}", excerpt(text))
}

/// Adds the cell that `text` is as a `kind`.
pub(crate) fn text(kind: &Kind, text: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let misfit = || misfit(kind, text);
    match *kind {
        _ if kind.is_word() => Cell::Word(word(kind, text).ok_or_else(misfit)?).push(out),
        _ if kind.is_nested() => json::check(text).map_err(|_| misfit()).and_then(|()| self::json(kind, text, out))?,
        Kind::Decimal { precision, scale } => {
            let fits = |units: &i128| units.unsigned_abs().checked_ilog10() < Some(precision.into());
            let mut push = |units: &str| push_written(out, |out| render::units(units, scale, out));
            match plain_units(text, scale).filter(fits) {
                Some(units) => push(itoa::Buffer::new().format(units)),
                None => push(&units(text, precision, scale).ok_or_else(misfit)?),
            }
        }
        Kind::Uuid => uuid(text).map(|bytes| push_written(out, |out| render::uuid(&bytes, out))).ok_or_else(misfit)?,
        Kind::Null => return Err(misfit()),
        _ => Cell::Text(text).push(out),
    }
    Ok(())
}

/// Adds a `cell` of the type `own` as one of a type that is [wider](Kind::widened).
pub(crate) fn widened((own, cell): (&Kind, Cell<'_>), wider: &Kind, out: &mut Vec<u8>) -> Result<(), String> {
    let mut spelt = Vec::new();
    match (cell, own, wider) {
        _ if own == wider || cell == Cell::Null => cell.push(out),
        (_, _, Kind::Json) => render::json(own, cell, &mut spelt).map(|()| Cell::Text(&spelt).push(out))?,
        (Cell::Nested(items), Kind::List(own), Kind::List(wider)) => {
            push_nested(out, |out| cells(items).try_for_each(|item| widened((own, item), wider, out)))?;
        }
        (Cell::Nested(pairs), Kind::Map(own), Kind::Map(wider)) => push_nested(out, |out| {
            cells(pairs)
                .zip([0, 1].into_iter().cycle())
                .try_for_each(|(cell, part)| widened((&own[part], cell), &wider[part], out))
        })?,
        (Cell::Nested(values), Kind::Struct(own), Kind::Struct(wider)) => push_nested(out, |out| {
            wider.iter().try_for_each(|(name, wider)| {
                let found = own.iter().zip(cells(values)).find(|((own, _), _)| own == name);
                widened(found.map_or((wider, Cell::Null), |((_, own), cell)| (own, cell)), wider, out)
            })
        })?,
        _ => {
            render::text(own, cell, &mut spelt);
            if *wider == Kind::FLOAT && !is_exact_float(&spelt, 64) {
                return Err(misfit(wider, &spelt));
            }
            text(wider, &spelt, out)?;
        }
    }
    Ok(())
}

/// The word that `text` is as a `kind`.
#[inline]
pub(crate) fn word(kind: &Kind, text: &[u8]) -> Option<i64> {
    let float = || str::from_utf8(text).ok().map(str::trim);
    // A number that is too large would be read as infinite.
    let is_named = || !text.iter().any(u8::is_ascii_digit);
    match *kind {
        Kind::Bool => boolean(text).or((text == b"0" || text == b"1").then(|| text == b"1")).map(i64::from),
        Kind::Int { bits, is_signed } => {
            let value = plain(text, 0).map(i128::from).or_else(|| units(text, 20, 0)?.parse().ok())?;
            let least = if is_signed { -1 << (bits - 1) } else { 0 };
            (least..least + (1 << bits)).contains(&value).then_some(value as i64)
        }
        Kind::Float { bits: 64 } => float()?
            .parse()
            .ok()
            .filter(|value: &f64| value.is_finite() || is_named())
            .map(|value| value.to_bits() as i64),
        Kind::Float { .. } => float()?
            .parse()
            .ok()
            .filter(|value: &f32| value.is_finite() || is_named())
            .map(|value| value.to_bits().into()),
        Kind::Decimal { precision, scale } => plain(text, scale)
            .or_else(|| units(text, precision, scale)?.parse().ok())
            .filter(|value| value.abs() < POWERS[usize::from(precision)]),
        Kind::Date => instant(text, 0, false).filter(|seconds| seconds % DAY == 0).map(|seconds| seconds / DAY),
        Kind::Time { digits } => instant(&[b"1970-01-01T", text].concat(), digits, false),
        Kind::Timestamp { digits, is_utc } => instant(text, digits, is_utc),
        _ => None,
    }
}

/// The words of integers, decimals or dates, read in vectors, if each of `texts` is plain and fits its `kind`. That of an empty one is zero.
pub(super) fn plain_words(kind: &Kind, texts: &Cells<'_>) -> Option<Vec<i64>> {
    let (scale, range) = match *kind {
        Kind::Date => {
            let dates = parse_dates(texts);
            let days = dates
                .iter()
                .zip(&texts.spans)
                .map(|(date, [start, end])| date.map(|own| own.seconds / DAY).or((start == end).then_some(0)));
            return days.collect();
        }
        Kind::Int { bits: 64, is_signed: true } => (0, -POWERS[18]..POWERS[18]),
        Kind::Decimal { precision, scale } if kind.is_word() => {
            (scale.into(), 1 - POWERS[usize::from(precision)]..POWERS[usize::from(precision)])
        }
        _ => return None,
    };
    let (numbers, mut fit) = (parse_plain(&texts.bytes, &texts.spans, b'.').0, true);
    let word = |(number, [start, end]): (&Small, &[u32; 2])| {
        let units = POWERS
            .get(i32::wrapping_sub(scale, number.scale) as usize)
            .and_then(|power| number.units.checked_mul(*power));
        fit &= units.is_some_and(|units| range.contains(&units)) | (start == end);
        units.unwrap_or(0)
    };
    Some(numbers.iter().zip(&texts.spans).map(word).collect()).filter(|_| fit)
}

#[inline]
pub(crate) fn boolean(text: &[u8]) -> Option<bool> {
    match text {
        b"true" | b"True" | b"TRUE" => Some(true),
        b"false" | b"False" | b"FALSE" => Some(false),
        _ => None,
    }
}

/// The units of a number that has no exponent, no more than 38 digits, and no more decimals than `scale`.
#[inline(always)]
pub(crate) fn plain_units(text: &[u8], scale: u8) -> Option<i128> {
    let digits = text.strip_prefix(b"-").unwrap_or(text);
    let (mut value, mut point) = (0_i128, None);
    for (at, &byte) in digits.iter().enumerate() {
        match byte {
            b'0'..=b'9' if at < 38 => value = 10 * value + i128::from(byte - b'0'),
            b'.' if point.is_none() && at > 0 => point = Some(at + 1),
            _ => return None,
        }
    }
    let missing = u32::from(scale).checked_sub(point.map_or(0, |point| digits.len() - point).try_into().ok()?)?;
    let value = if missing == 0 { value } else { value.checked_mul(10_i128.checked_pow(missing)?)? };
    (!digits.is_empty()).then_some(if digits.len() < text.len() { -value } else { value })
}

/// The same, if they fit a word.
#[inline(always)]
fn plain(text: &[u8], scale: u8) -> Option<i64> {
    plain_units(text, scale)?.try_into().ok().filter(|&units| units != i64::MIN)
}

/// The digits of a number without the zeros at either end, and how many of them and of those zeros are decimals.
fn significant(text: &[u8]) -> Option<(bool, String, i64)> {
    let number = Number::parse(text.trim_ascii(), Marks::Given(b'.')).ok()?;
    let all: String = number.digits().map(|digit| char::from(b'0' + digit)).collect();
    let digits = all.trim_end_matches('0');
    let scale = if digits.is_empty() { 0 } else { number.scale() - (all.len() - digits.len()) as i64 };
    Some((number.negative && !digits.is_empty(), digits.trim_start_matches('0').into(), scale))
}

/// Any number as an integer, after its point has been moved by `scale`.
#[cold]
fn units(text: &[u8], precision: u8, scale: u8) -> Option<String> {
    let (is_negative, digits, own_scale) = significant(text)?;
    if digits.is_empty() {
        return Some("0".into());
    }
    let zeros = usize::try_from(i64::from(scale) - own_scale).ok()?;
    (digits.len() + zeros <= precision.into())
        .then(|| [if is_negative { "-" } else { "" }, &digits, &"0".repeat(zeros)].concat())
}

/// Whether the float of so many `bits` that is nearest to the number `text` has all its digits.
pub(crate) fn is_exact_float(text: &[u8], bits: u8) -> bool {
    let kind = Kind::Float { bits };
    let Some(value) = word(&kind, text) else { return false };
    if bits == 64 && zmij::Buffer::new().format(f64::from_bits(value as u64)).as_bytes() == text {
        return true;
    }
    let mut shortest = Vec::new();
    render::text(&kind, Cell::Word(value), &mut shortest);
    let Some(own) = significant(text).filter(|_| shortest != text) else { return true };
    // C's `%.17g` writes more digits than it takes to tell a float from the next.
    let float = if bits == 64 { f64::from_bits(value as u64) } else { f32::from_bits(value as u32).into() };
    let rounded = || format!("{float:.*e}", own.1.len().saturating_sub(1).min(800));
    significant(&shortest).as_ref() == Some(&own) || significant(rounded().as_bytes()).as_ref() == Some(&own)
}

/// A time in units of so many `digits`. Unless it `may_have_zone`, one that names another zone than UTC does not fit.
#[inline]
fn instant(text: &[u8], digits: u8, may_have_zone: bool) -> Option<i64> {
    let other = || time::parse(text, None).ok().filter(|written| may_have_zone || written.is_local());
    let time = time::parse_iso(text).or_else(other)?.instant(None);
    if time.nanos == 0 {
        return time.seconds.checked_mul(POWERS[usize::from(digits)]);
    }
    let (nanos, unit) = (i64::from(time.nanos), POWERS[9 - usize::from(digits)]);
    let units = i128::from(time.seconds) * i128::from(POWERS[usize::from(digits)]) + i128::from(nanos / unit);
    i64::try_from(units).ok().filter(|_| nanos % unit == 0)
}

pub(crate) fn uuid(text: &[u8]) -> Option<[u8; 16]> {
    let digits = || text.iter().filter(|&&byte| byte != b'-');
    let value = digits().try_fold(0, |sum: u128, &digit| Some(sum << 4 | u128::from(char::from(digit).to_digit(16)?)));
    value.filter(|_| digits().count() == 32).map(u128::to_be_bytes)
}

/// Adds the cell that the checked JSON value `spelt` is as a `kind`.
pub(crate) fn json(kind: &Kind, spelt: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let spelt = spelt.trim_ascii();
    type AddChild<'a> = &'a dyn Fn(Child<'_>, &[u8], &mut Vec<u8>) -> Result<(), String>;
    let each_child = |out: &mut Vec<u8>, add: AddChild<'_>| {
        push_nested(out, |out| {
            let mut result = Ok(());
            json::children(spelt, |child, value| {
                result = std::mem::replace(&mut result, Ok(())).and_then(|()| add(child, value, out))
            });
            result
        })
    };
    match (spelt, kind) {
        ([] | b"null", _) => Cell::Null.push(out),
        (_, Kind::Json) => Cell::Text(spelt).push(out),
        ([b'[', ..], Kind::List(item)) => each_child(out, &|_, value, out| json(item, value, out))?,
        ([b'{', ..], Kind::Map(pair)) => each_child(out, &|child, value, out| {
            let Child::Member(name) = child else { return Ok(()) };
            text(&pair[0], &json::unquoted(name), out).and_then(|()| json(&pair[1], value, out))
        })?,
        ([b'{', ..], Kind::Struct(members)) => push_nested(out, |out| object(members, spelt, out))?,
        _ if kind.is_nested() => return Err(misfit(kind, spelt)),
        ([b'"', ..], _) => text(kind, &json::unquoted(spelt), out)?,
        _ => text(kind, spelt, out)?,
    }
    Ok(())
}

/// Adds a cell for each of `members`, from the JSON object `spelt`.
pub(crate) fn object(members: &[(String, Kind)], spelt: &[u8], out: &mut Vec<u8>) -> Result<(), String> {
    let (mut values, mut next, mut failure) = (vec![&[][..]; members.len()], 0, None);
    json::members(spelt, |name, value| {
        let own = json::unquoted(name);
        // The members of most records come in the order of the columns.
        match (next..members.len()).chain(0..next).find(|&index| members[index].0.as_bytes() == &*own) {
            Some(index) if values[index].is_empty() => (values[index], next) = (value, index + 1),
            _ => failure = Some(format!("an object has the member {} twice, or has no place for it", excerpt(name))),
        }
    });
    failure.map_or(Ok(()), Err)?;
    members.iter().zip(values).try_for_each(|((_, kind), value)| json(kind, value, out))
}
