//! Decimal numbers of any length, as text and as keys.
//!
//! A key is a byte for the sign and the exponent, then the significant digits plus one, two to a byte, then a
//! zero digit. A negative number is its opposite inverted. No key starts with 0 or 255, reversed or not.

use super::ValueError;
use crate::Encoder;

pub(crate) const ZERO: u8 = 0x80;
/// The first byte of a positive number from 0.1 up to 1. Each power of ten above or below is one more or less.
pub(super) const EXPONENT_BIAS: u8 = 0xc0;
/// These two are followed by the exponent in eight bytes.
pub(super) const TINY: u8 = 0x81;
pub(super) const HUGE: u8 = 0xfe;

/// How a comma or a point in a number is read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Marks {
    /// The user has named the decimal mark. The other one groups thousands.
    Given(u8),
    /// A point is the decimal mark.
    #[default]
    Point,
    /// The column has shown which mark is decimal.
    Seen(u8),
    /// Either can be, and a point is taken to be where that is open, as in a value that the user has typed.
    Either,
    /// Either can be, and the file has shown decimal commas.
    CommaLikely,
    /// Either can be, and nothing tells which.
    Open,
}

impl Marks {
    /// The decimal mark that most numbers have.
    pub(crate) fn usual(self) -> u8 {
        match self {
            Self::Given(mark) | Self::Seen(mark) => mark,
            Self::CommaLikely => b',',
            Self::Point | Self::Either | Self::Open => b'.',
        }
    }
}

/// `whole.fraction × 10^exponent`. Any other byte in `whole` is a thousands mark.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Number<'a> {
    pub(crate) negative: bool,
    whole: &'a [u8],
    fraction: &'a [u8],
    exponent: i64,
}

pub(crate) fn split_digits(text: &[u8]) -> (&[u8], &[u8]) {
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

pub(crate) const NOT_A_NUMBER: ValueError = ValueError::as_it("is not a number");
pub(crate) const TWO_WAYS: ValueError = ValueError::as_it("can be read with a thousands mark or a decimal one")
    .advise("say which is decimal with --decimal-mark")
    .ambiguous();
pub(crate) const DECIMAL_COMMA: ValueError =
    ValueError::as_it("has a decimal comma").advise("if that is what it is, say --decimal-mark ,").ambiguous();

/// A number beyond every other, if `text` is an infinity as Python, R, JSON or a float of Parquet spells it.
pub(crate) fn infinity(text: &[u8]) -> Option<&'static [u8]> {
    let (negative, word) = split_sign(text);
    matches!(word, b"inf" | b"Inf" | b"Infinity").then_some(if negative { b"-1e9999" } else { b"1e9999" })
}

impl<'a> Number<'a> {
    /// Digits, perhaps with a point, at the start of `text`; and the rest. No digits are a zero.
    pub(crate) fn prefix(negative: bool, text: &'a [u8]) -> (Self, &'a [u8]) {
        let (whole, rest) = split_digits(text);
        let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
        (Self { negative, whole, fraction, exponent: 0 }, rest)
    }

    /// A whole cell.
    pub(crate) fn parse(text: &'a [u8], marks: Marks) -> Result<Self, ValueError> {
        let (negative, text) = split_sign(text.trim_ascii());
        match (split_digits(text), marks) {
            ((whole @ [_, ..], []), _) => return Ok(Self { negative, whole, fraction: &[], exponent: 0 }),
            // Only three digits after a mark can be a group of thousands.
            ((whole @ [_, ..], [mark @ (b'.' | b','), fraction @ ..]), Marks::Given(given))
                if (*mark == given || fraction.len() != 3) && split_digits(fraction).1.is_empty() =>
            {
                return (*mark == given).then_some(Self { negative, whole, fraction, exponent: 0 }).ok_or(NOT_A_NUMBER);
            }
            _ => {}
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
            (_, Some(number), Some(_)) if !has(b'.') && !has(b',') => Ok(number),
            (Marks::Seen(b','), Some(_), None) => Err(TWO_WAYS),
            (Marks::Point | Marks::Seen(b'.'), None, Some(_)) => Err(DECIMAL_COMMA),
            (_, number, None) | (_, None, number) | (Marks::Seen(b','), _, number) => number.ok_or(NOT_A_NUMBER),
            (Marks::Seen(_), Some(number), _) => Ok(number),
            (Marks::CommaLikely, _, Some(number)) if !has(b'.') => Ok(number),
            (Marks::Point | Marks::Either, Some(number), _) if !has(b',') => Ok(number),
            _ => Err(TWO_WAYS),
        }
    }

    /// Whether it was spelt with any digit.
    pub(super) fn has_digits(&self) -> bool {
        !self.whole.is_empty() || !self.fraction.is_empty()
    }

    pub(super) fn times_ten_to(self, exponent: i64) -> Self {
        Self { exponent: self.exponent + exponent, ..self }
    }

    /// All its digits, from 0 to 9.
    pub(crate) fn digits(&self) -> impl DoubleEndedIterator<Item = u8> + Clone {
        self.whole.iter().chain(self.fraction).filter(|byte| byte.is_ascii_digit()).map(|digit| digit - b'0')
    }

    /// The number is its digits, as an integer, divided by ten to this power.
    pub(crate) fn scale(&self) -> i64 {
        self.fraction.len() as i64 - self.exponent
    }

    pub(crate) fn is_zero(&self) -> bool {
        self.digits().all(|digit| digit == 0)
    }

    pub(crate) fn encode(&self, out: &mut Encoder<'_>) {
        if let Some(small) = super::small::Small::of(self).filter(|small| small.scale.abs() < 40) {
            return small.encode(false, out);
        }
        self.encode_digits(out);
    }

    fn encode_digits(&self, out: &mut Encoder<'_>) {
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

/// Whether `whole` is digits in threes, or in twos before the last three as in India. Between them is the mark that
/// is not `decimal`, a space or an apostrophe.
fn is_grouped(whole: &[u8], decimal: u8) -> bool {
    let (first, mut rest) = split_digits(whole);
    let marks = [if decimal == b'.' { "," } else { "." }, " ", "\u{a0}", "\u{202f}", "'", "’"];
    let mark = marks.map(str::as_bytes).into_iter().chain([&b"\xa0"[..]]).find(|mark| rest.starts_with(mark));
    let (mut inner, mut last) = (None, 0);
    while let Some((group, after)) = mark.and_then(|mark| rest.strip_prefix(mark)).map(split_digits) {
        if last > 0 && *inner.get_or_insert(last) != last {
            return false;
        }
        (last, rest) = (group.len().max(1), after);
    }
    let inner = inner.unwrap_or(3);
    matches!(first, [b'1'..=b'9', ..]) && first.len() <= inner && matches!(inner, 2 | 3) && last == 3 && rest.is_empty()
}

/// The sign and the digits of the number that `key` encodes, and how many of those stand before its point.
pub(super) fn decode(key: &[u8]) -> (bool, impl Iterator<Item = u8> + Clone, i64) {
    let negative = key.first().is_some_and(|&first| first < ZERO);
    let mut bytes = key.iter().map(move |&byte| if negative { !byte } else { byte });
    let exponent = match bytes.next() {
        Some(TINY | HUGE) => i64::from_be_bytes(std::array::from_fn(|_| bytes.next().unwrap_or(0))) ^ i64::MIN,
        Some(ZERO) | None => 0,
        Some(first) => i64::from(first) - i64::from(EXPONENT_BIAS),
    };
    let digits = bytes.flat_map(|pair| [pair >> 4, pair & 15]).map_while(|nibble| nibble.checked_sub(1));
    (negative, digits, exponent)
}

#[cfg(test)]
mod tests {
    use super::super::decimal::Decimal;
    use super::super::small::Small;
    use super::*;
    use crate::value::key;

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
            ("1,234", CommaLikely, Ok("1.234")),
            ("12", CommaLikely, Ok("12")),
            ("1,234", Given(b'.'), Ok("1234")),
            ("1.234", Given(b','), Ok("1234")),
            ("1.234", Seen(b','), Ok("1234")),
            ("1.234", Open, Err(TWO_WAYS)),
            ("1,234", Point, Err(TWO_WAYS)),
            ("1,234", Either, Err(TWO_WAYS)),
            ("1.234", CommaLikely, Err(TWO_WAYS)),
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

    /// Also the fuzzer of the parsers: many of these strings are no numbers.
    #[test]
    fn keys_and_ranks_order_as_the_numbers_do_and_the_small_path_agrees() {
        let (mut rng, mut quick) = (fastrand::Rng::with_seed(3), 0);
        let mut before: Option<(Decimal, Vec<u8>, Option<u64>)> = None;
        for _ in 0..200_000 {
            let (len, kinds) = (rng.usize(..26), rng.usize(10..=21));
            let text: Vec<u8> = (0..len).map(|_| b"0001234599.-e.-+, /:\xff"[rng.usize(..kinds)]).collect();
            let (padded, range) = ([&b"9.-9999;".repeat(4), &text[..]].concat(), 32..32 + len);
            let general = Number::parse(&text, Marks::Given(b'.'));
            let small = general.ok().and_then(|number| Small::of(&number));
            let scientific = |data: &[u8], range: std::ops::Range<usize>, point| {
                let (end, exponent) = super::super::small::split_short_exponent(data, range.clone())?;
                Small::parse::<3>(data, range.start..end, point)
                    .map(|small| Small { scale: small.scale - exponent, ..small })
            };
            let parsers = [Small::parse::<1>, Small::parse::<2>, Small::parse::<3>, scientific];
            for found in parsers.iter().filter_map(|parse| parse(&padded, range.clone(), b'.')) {
                assert_eq!(Some(found), small, "{}", text.escape_ascii());
                quick += 1;
            }
            let Some((number, value)) = general.ok().and_then(|number| Some((number, Decimal::of(&number).ok()?)))
            else {
                continue;
            };
            let (encoded, rank) = (key(|out| number.encode_digits(out)), small.map(Small::rank));
            assert_eq!(key(|out| number.encode(out)), encoded, "{}", text.escape_ascii());
            if let Some(small) = small {
                assert!(key(|out| small.encode(true, out)).into_iter().eq(encoded.iter().map(|byte| !byte)));
            }
            assert!(Decimal::of_key(&encoded).minus(&value).sign().is_eq());
            if let Some((other, other_key, other_rank)) = before.replace((value.clone(), encoded.clone(), rank)) {
                let order = value.minus(&other).sign();
                assert_eq!(encoded.cmp(&other_key), order);
                if let Some((one, two)) = rank.zip(other_rank) {
                    assert!((one >> 1).cmp(&(two >> 1)) == order || (one >> 1 == two >> 1 && (one | two) & 1 == 1));
                }
            }
        }
        assert!(quick > 30_000, "{quick}");
    }
}
