//! Decimal numbers of any length, as text and as keys.
//!
//! A key is a byte for the sign and the exponent, then the significant digits plus one, two to a byte, then a
//! zero digit. A negative number is its opposite inverted. No key starts with 0 or 255, reversed or not.

use super::Unfit;
use crate::Encoder;

pub(in crate::ops) const ZERO: u8 = 0x80;
/// The first byte of a positive number from 0.1 up to 1. Each power of ten above or below is one more or less.
pub(super) const EXPONENT_BIAS: u8 = 0xc0;
/// These two are followed by the exponent in eight bytes.
const TINY: u8 = 0x81;
const HUGE: u8 = 0xfe;

/// How a comma or a point in a number is read.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ops) enum Marks {
    /// The user has named the decimal mark. The other one groups thousands.
    Given(u8),
    /// A point is the decimal mark.
    Point,
    /// Either can be, as in a file with semicolons between its fields.
    Either,
    /// Either can be, and the file has shown decimal commas.
    CommaSeen,
}

/// `whole.fraction × 10^exponent`. Any other byte in `whole` is a thousands mark.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Number<'a> {
    pub(in crate::ops) negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

pub(super) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
    text.split_at(text.iter().position(|byte| !byte.is_ascii_digit()).unwrap_or(text.len()))
}

pub(super) fn split_sign(text: &[u8]) -> (bool, &[u8]) {
    match text {
        [sign @ (b'-' | b'+'), rest @ ..] => (*sign == b'-', rest),
        _ => (false, text),
    }
}

/// The signed number that `text` starts with, and the rest. A huge one is held to a size that cannot overflow.
pub(super) fn split_exponent(text: &[u8]) -> Option<(i64, &[u8])> {
    let (negative, text) = split_sign(text);
    let (digits, rest) = split_digits(text);
    let size = digits.iter().fold(0, |size: i64, digit| (size * 10 + i64::from(digit - b'0')).min(1 << 48));
    (!digits.is_empty()).then_some((if negative { -size } else { size }, rest))
}

const NOT_A_NUMBER: Unfit = Unfit::as_it("is not a number");
const TWO_WAYS: Unfit = Unfit::as_it("can be read with a thousands mark or a decimal one")
    .advise("say which is decimal with --decimal-mark");

impl<'a> Number<'a> {
    /// Digits, perhaps with a point, at the start of `text`; and the rest. No digits are a zero.
    pub(in crate::ops) fn prefix(negative: bool, text: &'a [u8]) -> (Self, &'a [u8]) {
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        (Self { negative, whole, fraction, exponent: 0 }, rest)
    }

    /// A whole cell.
    pub(in crate::ops) fn parse(text: &'a [u8], marks: Marks) -> Result<Self, Unfit> {
        let (negative, text) = split_sign(text.trim_ascii());
        if let (whole @ [_, ..], []) = split_digits(text) {
            return Ok(Self { negative, whole, fraction: &[], exponent: 0 });
        }
        let (digits, exponent) = match text.iter().position(|byte| matches!(byte, b'e' | b'E')) {
            None => (text, 0),
            Some(at) => match split_exponent(&text[at + 1..]) {
                Some((exponent, [])) if exponent.abs() < 1 << 48 => (&text[..at], exponent),
                _ => return Err(NOT_A_NUMBER),
            },
        };
        let read = |decimal: u8| {
            let point = digits.iter().position(|&byte| byte == decimal);
            let (whole, fraction) = point.map_or((digits, &[][..]), |at| (&digits[..at], &digits[at + 1..]));
            let plain = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
            let valid =
                plain(fraction) && whole.len() + fraction.len() > 0 && (plain(whole) || is_grouped(whole, decimal));
            valid.then_some(Self { negative, whole, fraction, exponent })
        };
        let has = |mark: u8| digits.contains(&mark);
        match (marks, read(b'.'), read(b',')) {
            (Marks::Given(b','), _, number) | (Marks::Given(_), number, _) => number.ok_or(NOT_A_NUMBER),
            (_, Some(number), None) => Ok(number),
            (Marks::Point, None, Some(_)) => {
                Err(Unfit::as_it("has a decimal comma").advise("if that is what it is, say --decimal-mark ,"))
            }
            (_, None, number) => number.ok_or(NOT_A_NUMBER),
            (Marks::CommaSeen, _, Some(number)) if !has(b'.') => Ok(number),
            (Marks::Point | Marks::Either, Some(number), _) if !has(b',') => Ok(number),
            _ => Err(TWO_WAYS),
        }
    }

    /// Whether it was spelt with any digit.
    pub(super) fn has_digits(&self) -> bool {
        !self.whole.is_empty() || !self.fraction.is_empty()
    }

    pub(in crate::ops) fn has_fraction(&self) -> bool {
        !self.fraction.is_empty()
    }

    pub(super) fn times_ten_to(self, exponent: i64) -> Self {
        Self { exponent, ..self }
    }

    /// All its digits, from 0 to 9.
    pub(super) fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + Clone {
        self.whole.iter().chain(self.fraction).filter(|byte| byte.is_ascii_digit()).map(|digit| digit - b'0')
    }

    /// The number is its digits, as an integer, divided by ten to this power.
    pub(super) fn scale(&self) -> i64 {
        self.fraction.len() as i64 - self.exponent
    }

    pub(in crate::ops) fn is_zero(&self) -> bool {
        self.digits().all(|digit| digit == 0)
    }

    pub(in crate::ops) fn encode(&self, out: &mut Encoder<'_>) {
        // Times and ids are too long to be short numbers, but fit a word of nibbles.
        if let (1..=15, [b'1'..=b'9', ..], [], 0) = (self.whole.len(), self.whole, self.fraction, self.exponent)
            && self.whole.iter().all(u8::is_ascii_digit)
        {
            let significant =
                &self.whole[..self.whole.iter().rposition(|&digit| digit != b'0').map_or(0, |last| last + 1)];
            let nibbles = significant.iter().fold(0, |nibbles, digit| nibbles << 4 | u64::from(digit - b'0' + 1));
            let key = u128::from(EXPONENT_BIAS + self.whole.len() as u8) << 120
                | u128::from(nibbles) << (120 - 4 * significant.len());
            return out.prefix(if self.negative { !key } else { key }.to_be_bytes(), 2 + significant.len() / 2);
        }
        let digits = self.digits().skip_while(|&digit| digit == 0);
        let len = digits.clone().count();
        if len == 0 {
            return out.byte(ZERO);
        }
        let significant = len - self.digits().rev().take_while(|&digit| digit == 0).count();
        let write = |out: &mut Encoder<'_>| {
            let exponent = len as i64 - self.scale();
            let first = (exponent + i64::from(EXPONENT_BIAS)).clamp(TINY.into(), HUGE.into()) as u8;
            out.byte(first);
            if first == TINY || first == HUGE {
                out.array((exponent ^ i64::MIN).to_be_bytes());
            }
            let mut nibbles = digits.take(significant).map(|digit| digit + 1);
            for _ in 0..=significant / 2 {
                out.byte(nibbles.next().unwrap_or(0) << 4 | nibbles.next().unwrap_or(0));
            }
        };
        if self.negative { out.reversed(write) } else { write(out) }
    }
}

/// Whether `whole` is digits in threes, with the mark that is not `decimal` between them.
fn is_grouped(whole: &[u8], decimal: u8) -> bool {
    let mut groups = whole.split(|&byte| byte == if decimal == b'.' { b',' } else { b'.' });
    let first = groups.next().is_some_and(|first| {
        matches!(first, [b'1'..=b'9', ..]) && first.len() <= 3 && split_digits(first).1.is_empty()
    });
    first && groups.all(|group| group.len() == 3 && split_digits(group).1.is_empty())
}

/// The sign, digits and scale of the number that `key` encodes.
pub(super) fn decode(key: &[u8]) -> (bool, Vec<u8>, i64) {
    let negative = key.first().is_some_and(|&first| first < ZERO);
    let mut bytes = key.iter().map(|&byte| if negative { !byte } else { byte });
    let exponent = match bytes.next() {
        Some(TINY | HUGE) => i64::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))) ^ i64::MIN,
        Some(ZERO) | None => 0,
        Some(first) => i64::from(first) - i64::from(EXPONENT_BIAS),
    };
    let digits: Vec<_> =
        bytes.flat_map(|pair| [pair >> 4, pair & 15]).map_while(|nibble| nibble.checked_sub(1)).collect();
    let scale = digits.len() as i64 - exponent;
    (negative, digits, scale)
}

#[cfg(test)]
mod tests {
    use super::super::decimal::Decimal;
    use super::super::short::Short;
    use super::*;

    fn key(write: impl Fn(&mut Encoder<'_>)) -> Vec<u8> {
        let mut key = Vec::new();
        Encoder::fill(&mut key, |out| {
            write(out);
            Ok(())
        })
        .unwrap();
        key
    }

    #[test]
    fn marks_are_read_one_way_or_refused() {
        use Marks::*;
        for (text, marks, expected) in [
            (" +1.50 ", Point, Ok("1.50")),
            ("1.5E-3", Point, Ok("0.0015")),
            ("1e3", Point, Ok("1000")),
            ("1.234", Either, Ok("1.234")),
            ("1,234.5", Point, Ok("1234.5")),
            ("1,234,567", Point, Ok("1234567")),
            ("-1,5", Either, Ok("-1.5")),
            ("0,234", Either, Ok("0.234")),
            ("1.234,5", Either, Ok("1234.5")),
            ("1,234", CommaSeen, Ok("1.234")),
            ("12", CommaSeen, Ok("12")),
            ("1,234", Given(b'.'), Ok("1234")),
            ("1.234", Given(b','), Ok("1234")),
            ("1,234", Point, Err(TWO_WAYS)),
            ("1,234", Either, Err(TWO_WAYS)),
            ("1.234", CommaSeen, Err(TWO_WAYS)),
            ("1.5", Given(b','), Err(NOT_A_NUMBER)),
            ("1,23,4", Either, Err(NOT_A_NUMBER)),
            (".", Point, Err(NOT_A_NUMBER)),
            ("nan", Point, Err(NOT_A_NUMBER)),
            ("1e", Point, Err(NOT_A_NUMBER)),
        ] {
            let found = Number::parse(text.as_bytes(), marks).map(|number| Decimal::of(&number).unwrap().to_string());
            assert_eq!(found.as_deref().map_err(|why| *why), expected, "{text} {marks:?}");
        }
    }

    /// Also the fuzzer of the parsers: most of these strings are no numbers.
    #[test]
    fn keys_order_as_the_numbers_do_and_the_short_path_agrees() {
        let mut rng = fastrand::Rng::with_seed(3);
        let mut before: Option<(Decimal, Vec<u8>)> = None;
        for _ in 0..200_000 {
            let text: Vec<u8> = (0..rng.usize(..11)).map(|_| b"0001234599..--+e, /:\xff"[rng.usize(..21)]).collect();
            let padded = [b"9.-9999;", &text[..]].concat();
            let (short, general) = (Short::parse(&padded, 8..padded.len()), Number::parse(&text, Marks::Either));
            assert_eq!(short.map(Short::key), Short::parse(&text, 0..text.len()).map(Short::key));
            assert!(short.is_none() || general.is_ok(), "{}", text.escape_ascii());
            let Some((number, value)) = general.ok().and_then(|number| Some((number, Decimal::of(&number).ok()?)))
            else {
                continue;
            };
            let encoded = key(|out| number.encode(out));
            if let Some(short) = short {
                assert_eq!(key(|out| short.encode_in(false, out)), encoded, "{}", text.escape_ascii());
                assert_eq!(short.pack().spell(&mut [0; 9]), text);
                assert_eq!(Decimal::from(short.fixed()).to_string(), value.to_string());
            }
            assert!(Decimal::of_key(&encoded).minus(&value).sign().is_eq());
            if let Some((other, other_key)) = before.replace((value.clone(), encoded.clone())) {
                assert_eq!(encoded.cmp(&other_key), value.minus(&other).sign());
            }
        }
    }
}
