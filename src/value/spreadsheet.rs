//! Numbers as a spreadsheet shows them: with a currency or a percent sign, in parentheses, or with a typeset minus.

use super::ValueError;
use super::number::{Marks, NOT_A_NUMBER, Number};

/// The currencies that are told apart, each with its spellings in UTF-8 and in Windows-1252.
pub(crate) const CURRENCIES: [&[&[u8]]; 10] = [
    &[b"$"],
    &["£".as_bytes(), b"\xa3"],
    &["¥".as_bytes(), "￥".as_bytes(), b"\xa5"],
    &["₹".as_bytes()],
    &["€".as_bytes(), b"\x80"],
    &[b"R$"],
    &["₩".as_bytes()],
    &["₽".as_bytes()],
    &["₺".as_bytes()],
    &["zł".as_bytes()],
];
/// Where the first so many currencies stand before a number, its decimal mark is a point.
const POINTED_CURRENCIES: usize = 4;

const SPACES: [&[u8]; 4] = [b" ", "\u{a0}".as_bytes(), "\u{202f}".as_bytes(), b"\xa0"];
const MINUSES: [&[u8]; 3] = [b"-", "\u{2212}".as_bytes(), "\u{2013}".as_bytes()];

/// Takes one of `signs` off the start of `text`, or else off its end, and then any spaces there.
#[inline(always)]
fn take(text: &mut &[u8], signs: &[&[u8]], at_start: bool) -> bool {
    let strip = |text: &mut &[u8], signs: &[&[u8]]| {
        // No sign starts or ends with a digit.
        if (if at_start { text.first() } else { text.last() }).is_none_or(u8::is_ascii_digit) {
            return false;
        }
        let rest =
            signs.iter().find_map(|sign| if at_start { text.strip_prefix(*sign) } else { text.strip_suffix(*sign) });
        rest.map(|rest| *text = rest).is_some()
    };
    let is_taken = strip(text, signs);
    while is_taken && strip(text, &SPACES) {}
    is_taken
}

/// The number in a cell, and the index of its currency if it has one.
pub(crate) fn parse(cell: &[u8], mut marks: Marks) -> Result<(Number<'_>, Option<usize>), ValueError> {
    match Number::parse(cell, marks) {
        Err(NOT_A_NUMBER) if cell.len() <= 100 && cell.iter().any(|byte| matches!(byte, b'0'..=b'9' | b'-')) => {}
        plain => return plain.map(|number| (number, None)),
    }
    let text = &mut cell.trim_ascii();
    let (mut minuses, mut currency, mut percent) = (0, None, false);
    // The signs come in any order, as in -$5, $-5, $(5) and (5 €).
    for _ in 0..2 {
        if let [b'(', inner @ .., b')'] = *text {
            (*text, minuses) = (inner.trim_ascii(), minuses + 1);
        }
        minuses += usize::from(take(text, &MINUSES, true));
        if currency.is_none() && !matches!(*text, [b'0'..=b'9'] | [b'0'..=b'9', .., b'0'..=b'9' | b'%']) {
            currency = CURRENCIES.iter().position(|signs| take(text, signs, true));
            if currency.is_some_and(|index| index < POINTED_CURRENCIES)
                && matches!(marks, Marks::Point | Marks::Either | Marks::Open)
            {
                marks = Marks::Seen(b'.');
            }
            currency = currency.or_else(|| CURRENCIES.iter().position(|signs| take(text, signs, false)));
        }
        percent = percent || take(text, &[b"%"], false);
    }
    // The accounting format shows zero as a dash.
    if currency.is_some() && minuses == 1 && text.is_empty() && !cell.contains(&b'(') {
        (*text, minuses) = (b"0", 0);
    }
    let mut number = Number::parse(text, marks)?;
    if minuses + usize::from(number.negative) > 1 || (percent && currency.is_some()) {
        return Err(NOT_A_NUMBER);
    }
    number.negative |= minuses == 1;
    Ok((if percent { number.times_ten_to(-2) } else { number }, currency))
}

#[cfg(test)]
mod tests {
    use super::super::decimal::Decimal;
    use super::*;

    #[test]
    fn what_a_spreadsheet_shows_is_the_number() {
        let read = |text: &str| {
            parse(text.as_bytes(), Marks::Either).ok().map(|(number, _)| Decimal::of(&number).unwrap().to_string())
        };
        for text in [
            "-$1,234.50",
            "$-1234.50",
            "($1,234.50)",
            "$ (1,234.50)",
            "−1 234,50 €",
            "-1\u{202f}234,50\u{a0}€",
            "-1'234.50",
        ] {
            assert_eq!(read(text).as_deref(), Some("-1234.50"), "{text}");
        }
        for (text, expected) in [
            (" $ -   ", "0"),
            ("- €", "0"),
            ("12.5%", "0.125"),
            ("$1,234", "1234"),
            ("₹12,34,567", "1234567"),
            ("(5 %)", "-0.05"),
        ] {
            assert_eq!(read(text).as_deref(), Some(expected), "{text}");
        }
        for text in ["-", "--5", "(-5)", "$5€", "5 5", "$", "5 kg", "$5%", "€1.234,5,6"] {
            assert_eq!(read(text), None, "{text}");
        }
    }
}
