//! What the cells of a column show about its type. It is gathered in any order, and on any number of threads, with the same result.

use super::{Kind, parse};
use crate::Cells;
use crate::base::scan;
use crate::value::dates::parse_dates;
use crate::value::number::{Marks, Number, infinity, split_digits};
use crate::value::small::{are_plain_integers, parse_plain};
use crate::value::text::json;
use crate::value::time::{self, Dates, ParsedTime};
use crate::value::{Conventions, spreadsheet};

/// The sorts of value that there have been. Those of numbers are spelt as JSON would spell them, but for `SPELT`.
pub(super) const INTEGER: u32 = 1;
pub(super) const FRACTION: u32 = 1 << 1;
pub(super) const EXPONENT: u32 = 1 << 2;
pub(super) const SPELT: u32 = 1 << 3;
/// A number that would lose something as one, such as `007`.
pub(super) const CODE: u32 = 1 << 4;
pub(super) const BOOL: u32 = 1 << 5;
pub(super) const DATE: u32 = 1 << 6;
pub(super) const LOCAL_TIME: u32 = 1 << 7;
pub(super) const ZONED_TIME: u32 = 1 << 8;
pub(super) const TIME_OF_DAY: u32 = 1 << 9;
pub(super) const TEXT: u32 = 1 << 10;
pub(super) const LIST: u32 = 1 << 11;
pub(super) const OBJECT: u32 = 1 << 12;
/// Only JSON's own text holds it.
pub(super) const IRREGULAR: u32 = 1 << 13;
pub(super) const INFINITY: u32 = 1 << 14;
pub(super) const NUMBER: u32 = INTEGER | FRACTION | EXPONENT | SPELT | INFINITY;
pub(super) const TIME: u32 = DATE | LOCAL_TIME | ZONED_TIME;

/// Something that a type would lose: an integer beyond 64 bits, the digits of a number as a float, the nanoseconds of
/// a time, and a year that nanoseconds do not reach.
pub(super) const HUGE: u32 = 1;
pub(super) const NO_FLOAT: u32 = 1 << 1;
pub(super) const NANOS: u32 = 1 << 2;
pub(super) const FAR: u32 = 1 << 3;
/// A number that can only have a decimal point, or only a decimal comma; and one such as `1.200` or `1,200`, which can have either.
pub(super) const ONLY_POINT: u32 = 1 << 4;
pub(super) const ONLY_COMMA: u32 = 1 << 5;
pub(super) const OPEN_POINT: u32 = 1 << 6;
pub(super) const OPEN_COMMA: u32 = 1 << 7;
/// A number such as `1.234,5`, whose point can only group thousands.
pub(super) const GROUPED_BY_POINTS: u32 = 1 << 8;
/// The other cells of its column have shown that its commas are decimal.
pub(super) const SHOWN_COMMA: u32 = 1 << 9;
/// A date that has its day first, its month first, either of them first, or a year of two digits.
pub(super) const DAY_FIRST: u32 = 1 << 10;
pub(super) const MONTH_FIRST: u32 = 1 << 11;
pub(super) const OPEN_ORDER: u32 = 1 << 12;
pub(super) const SHORT_YEAR: u32 = 1 << 13;
/// A time that is not in the usual form of ISO 8601, or a zero with a minus.
pub(super) const UNUSUAL: u32 = 1 << 14;
/// A mark of a missing value; one of those that are also words; and one that stands for null even among text.
pub(super) const MARK: u32 = 1 << 15;
pub(super) const WORD_MARK: u32 = 1 << 16;
pub(super) const NULL_MARK: u32 = 1 << 17;
/// A value of JSON, where a number and a string are told apart; and one that is no string.
pub(super) const IN_JSON: u32 = 1 << 18;
pub(super) const UNQUOTED: u32 = 1 << 19;
/// The columns of its table have too many names inside them.
const CROWDED: u32 = 1 << 20;

/// Where a member's name was first seen: the turn of the task, and how many names that had seen.
pub(crate) type Rank = (u64, u64);

/// The most digits before a decimal mark, and after it.
#[derive(Clone, Copy, Default)]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Extent {
    pub(super) whole: usize,
    pub(super) scale: usize,
}

impl Extent {
    #[inline(always)]
    fn cover(&mut self, whole: usize, scale: usize) {
        (self.whole, self.scale) = (self.whole.max(whole), self.scale.max(scale));
    }
}

#[derive(Clone, Default)]
#[cfg_attr(feature = "yarn", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Evidence {
    pub(super) seen: u32,
    pub(super) facts: u32,
    /// That of its numbers with a decimal point, and with a decimal comma.
    pub(super) extents: [Extent; 2],
    /// A bit for each currency.
    pub(super) currencies: u16,
    /// A bit for each number of tenths that there has been, spelt as `3.1` and as `3.10`.
    tenths: [Vec<u64>; 2],
    pub(super) item: Option<Box<Self>>,
    members: Vec<(Vec<u8>, Rank, Self)>,
}

impl Evidence {
    /// An object with more names than this is a map in disguise. One in a record is kept as JSON, as is a deeper value.
    pub(crate) const MOST_MEMBERS: usize = 10_000;
    const MOST_INNER_MEMBERS: usize = 500;
    const DEEPEST: usize = 16;
    /// The names that can be inside all the columns of a table, and inside each if there are more.
    pub(crate) const MOST_NESTED: usize = 2000;
    const MOST_IN_A_CROWD: usize = 16;

    /// Evidence that will not be asked for a [`Kind`], and so need not find out whether floats hold its numbers.
    pub(crate) fn of_class_only() -> Self {
        Self { facts: NO_FLOAT, ..Self::default() }
    }

    /// The same evidence, which no longer finds out whether floats hold its numbers if a word does so far. Its [`Kind`] is right as long
    /// as that stays the same.
    pub(crate) fn assuming_exact_numbers(mut self) -> Self {
        let Extent { whole, scale } = self.extents[0];
        let are_short = self.seen & !(INTEGER | FRACTION) == 0 && whole + scale <= Kind::WORD_DIGITS.into();
        self.facts |= if are_short { NO_FLOAT } else { 0 };
        self
    }

    /// Whether no more cells could make it anything but text.
    pub(crate) fn is_text(&self) -> bool {
        self.seen & (TEXT | CODE) != 0
    }

    /// Takes in some cells. Short and plain numbers, and dates, are read in vectors.
    pub(crate) fn add_texts(&mut self, cells: &Cells<'_>, conventions: &Conventions) {
        let first = cells.iter().find(|cell| !cell.is_empty()).unwrap_or_default();
        let is_usual = conventions.nulls.is_empty() && conventions.decimal_mark != Some(b',');
        if is_usual && first.len() == 10 && time::parse_iso(first).is_some() {
            self.seen |= DATE;
            let others = cells.iter().zip(parse_dates(cells)).filter(|(_, date)| date.is_none());
            return others.for_each(|(text, _)| self.add_text(text, conventions));
        } else if is_usual && first.len() >= 16 && time::parse_iso(first).is_some() {
            for text in cells.iter() {
                match time::parse_iso(text).and_then(|_| self.time(text, conventions)) {
                    Some(class) => self.seen |= class,
                    None => self.add_text(text, conventions),
                }
            }
            return;
        } else if !is_usual || !matches!(first, [b'-' | b'0'..=b'9', ..]) || first.len() > 24 {
            return cells.iter().for_each(|text| self.add_text(text, conventions));
        } else if first.len() <= 9
            && self.seen & !INTEGER == 0
            && !first.contains(&b'.')
            && are_plain_integers(&cells.bytes, &cells.spans)
        {
            let longest = cells.spans.iter().fold(0, |most, [start, end]| most.max(end - start)) as usize;
            if longest <= 9 {
                let digits =
                    || cells.iter().map(|text| text.len() - usize::from(text.starts_with(b"-"))).max().unwrap_or(0);
                let whole = if longest > self.extents[0].whole { digits() } else { 0 };
                self.extents.iter_mut().for_each(|extent| extent.cover(whole, 0));
                return self.seen |= INTEGER;
            }
        }
        let (longest, mut known) = (if self.facts & NO_FLOAT == 0 { 15 } else { 24 }, None);
        for (text, number) in cells.iter().zip(parse_plain(&cells.bytes, &cells.spans, b'.').0) {
            let (size, scale) = (&text[usize::from(text.first() == Some(&b'-'))..], number.scale as usize);
            let whole = size.len().saturating_sub(scale + usize::from(scale > 0));
            if !((1..=15).contains(&whole)
                & (size.len() <= longest)
                & ((number.units != 0) | (size.len() == text.len()))
                && ((size[0] != b'0') | (whole == 1)) & (size[size.len() - 1] != b'.'))
            {
                self.add_text(text, conventions);
            } else if known.is_some_and(|most: [usize; 2]| (whole <= most[0]) & (scale == most[1])) && scale != 3 {
                // It shows nothing that a longer number has not.
                if (scale == 1) | ((scale > 0) & (size[size.len() - 1] == b'0')) {
                    self.note_tenths(size, whole);
                }
            } else {
                self.seen |= self.plain_number(size, whole, scale);
                known = Some([whole, scale]);
            }
        }
    }

    /// Takes in some values of JSON.
    pub(crate) fn add_values(&mut self, values: &Cells<'_>, conventions: &Conventions) {
        // Only the types of a result need what is inside.
        values.iter().for_each(|value| self.add_json(value, Self::DEEPEST + 1, &mut (0, 0), conventions));
    }

    /// The same for values that lie `depth` levels inside their records, and with all that is inside them.
    pub(crate) fn add_members(&mut self, values: &Cells<'_>, depth: usize, rank: &mut Rank, conventions: &Conventions) {
        let is_plain = conventions.nulls.is_empty() && self.facts & IN_JSON != 0;
        let firsts =
            || values.spans.iter().filter(|[start, end]| start < end).map(|&[start, _]| values.bytes[start as usize]);
        if is_plain && self.seen & TEXT != 0 && firsts().all(|first| first == b'"') {
            return;
        } else if is_plain
            && self.facts & UNQUOTED != 0
            && conventions.decimal_mark.is_none()
            && firsts().all(|first| first.is_ascii_digit())
        {
            return self.add_texts(values, conventions);
        }
        values
            .iter()
            .map(<[u8]>::trim_ascii)
            .filter(|value| !value.is_empty())
            .for_each(|value| self.add_json(value, depth, rank, conventions));
    }

    #[inline]
    pub(crate) fn add_text(&mut self, text: &[u8], conventions: &Conventions) {
        if text.is_empty() || self.mark(text, conventions) {
            return;
        } else if is_surely_text(text) {
            return self.seen |= TEXT;
        }
        let plain =
            (conventions.decimal_mark != Some(b',') || !text.contains(&b'.')).then(|| self.number(text)).flatten();
        let found = plain.or_else(|| parse::boolean(text).map(|_| BOOL)).or_else(|| self.time(text, conventions));
        self.seen |= found.or_else(|| self.spelt_number(text, conventions)).unwrap_or(TEXT);
    }

    /// Notes a mark of a missing value, and tells whether `text` is one.
    #[inline]
    fn mark(&mut self, text: &[u8], conventions: &Conventions) -> bool {
        let is_mark = conventions.is_missing(text);
        if is_mark {
            let is_word = [&b"NA"[..], b"None"].iter().any(|word| word.eq_ignore_ascii_case(text.trim_ascii()));
            let is_null = conventions.is_null(text) && (self.facts & IN_JSON == 0 || !conventions.nulls.is_empty());
            self.facts |= if is_null { NULL_MARK } else { MARK | if is_word { WORD_MARK } else { 0 } };
        }
        is_mark
    }

    /// Notes a number with no sign and no exponent, which has so many digits before its point and after it.
    #[inline(always)]
    fn plain_number(&mut self, size: &[u8], whole: usize, scale: usize) -> u32 {
        self.extents[0].cover(whole, scale);
        if scale == 0 {
            self.extents[1].cover(whole, 0);
            return INTEGER;
        } else if scale == 3 && whole <= 3 && size[0] != b'0' {
            self.extents[1].cover(whole + 3, 0);
            self.facts |= OPEN_POINT;
        } else {
            self.facts |= ONLY_POINT;
        }
        if scale == 1 || size[whole + scale] == b'0' {
            self.note_tenths(&size[..=whole + scale], whole);
        }
        FRACTION
    }

    #[inline]
    fn note_tenths(&mut self, size: &[u8], whole: usize) {
        if let [tenth @ b'1'..=b'9', zeros @ ..] = &size[whole + 1..]
            && whole <= 4
            && zeros.iter().all(|&digit| digit == b'0')
        {
            // Versions and codes have up to three digits before their points, or a year.
            let bit = match size[..whole].iter().fold(0, |value, digit| 10 * value + usize::from(digit - b'0')) {
                small @ ..1000 => small,
                year @ 1900..2100 => year - 900,
                _ => return,
            } * 9
                + usize::from(tenth - b'1');
            let bits = &mut self.tenths[usize::from(!zeros.is_empty())];
            bits.resize(bits.len().max(bit / 64 + 1), 0);
            bits[bit / 64] |= 1 << (bit % 64);
        }
    }

    /// Whether it has a number such as `3.1`, and one such as `2.50`.
    pub(crate) fn has_tenths(&self) -> [bool; 2] {
        self.tenths.each_ref().map(|bits| !bits.is_empty())
    }

    /// Whether it has numbers such as `3.1` and `3.10`, which are equal but may be two versions.
    pub(super) fn has_twins(&self) -> bool {
        self.tenths[0].iter().zip(&self.tenths[1]).any(|(short, padded)| short & padded != 0)
    }

    /// Notes a number that is spelt as JSON would spell it.
    #[inline]
    fn number(&mut self, text: &[u8]) -> Option<u32> {
        let count = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let size = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, rest) = size.split_at(count(size));
        let scale = rest.strip_prefix(b".").map_or(0, count);
        let is_power = |power: &[u8]| !power.is_empty() && count(power) == power.len();
        let exponent = match (whole, &rest[scale + usize::from(scale > 0)..]) {
            ([], _) => return infinity(text).map(|_| INFINITY),
            ([b'0', _, ..], _) => return None,
            (_, []) => 0,
            // No program prints a number as `10e2`, but hexadecimal ids can look so.
            ([_, _, ..], [b'e' | b'E', power @ ..]) if scale == 0 && is_power(power) && self.facts & IN_JSON == 0 => {
                return Some(CODE);
            }
            (_, [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..]) if is_power(power) => EXPONENT,
            _ => return None,
        };
        self.facts |= if text == b"-0" { UNUSUAL } else { 0 };
        if exponent == 0 && scale == 0 && whole.len() > 18 && parse::word(&Kind::INT, text).is_none() {
            self.facts |= HUGE;
        }
        if (exponent != 0 || whole.len() + scale > 15) && self.facts & NO_FLOAT == 0 {
            self.facts |= if parse::is_exact_float(text, 64) { 0 } else { NO_FLOAT };
        }
        Some(self.plain_number(size, whole.len(), scale) | exponent)
    }

    /// Notes a number in another spelling: with thousands marks, a decimal comma, a currency or a percent sign.
    fn spelt_number(&mut self, text: &[u8], conventions: &Conventions) -> Option<u32> {
        let (text, is_address) = (text.trim_ascii(), || {
            text.len() >= 7 && str::from_utf8(text).is_ok_and(|text| text.parse::<std::net::Ipv4Addr>().is_ok())
        });
        if (text[0].is_ascii_alphabetic() && !text.starts_with(b"R$")) || is_address() {
            return None;
        }
        let read = |mark: u8| {
            spreadsheet::parse(text, Marks::Given(mark))
                .ok()
                .filter(|_| conventions.decimal_mark.is_none_or(|own| own == mark))
        };
        let readings = [b'.', b','].map(read);
        let (_, currency) = readings[0].or(readings[1])?;
        self.currencies |= currency.map_or(0, |index| 1 << index);
        self.facts |= match readings {
            _ if !text.contains(&b'.') && !text.contains(&b',') => 0,
            [None, _] if text.contains(&b'.') => ONLY_COMMA | GROUPED_BY_POINTS,
            [None, _] => ONLY_COMMA,
            [_, None] => ONLY_POINT,
            _ if spreadsheet::parse(text, Marks::Open).is_ok() => ONLY_POINT,
            _ if text.contains(&b'.') => OPEN_POINT,
            _ => OPEN_COMMA,
        };
        for (extent, (number, _)) in
            self.extents.iter_mut().zip(readings).filter_map(|(extent, own)| Some((extent, own?)))
        {
            let (digits, scale) = (Number::digits(&number).count() as i64, number.scale());
            extent.cover((digits - scale).max(1) as usize, scale.max(0) as usize);
            self.facts |= if digits > 15 { NO_FLOAT } else { 0 };
        }
        // Telephone numbers have a plus, or spaces between their digits.
        let is_code = matches!(text.strip_prefix(b"-").unwrap_or(text), [b'+', ..] | [b'0', b'0'..=b'9', ..])
            || (text.contains(&b' ') && text.iter().all(|byte| matches!(byte, b' ' | b'0'..=b'9')));
        Some(if is_code { CODE } else { SPELT })
    }

    /// Notes a time of day, or a time that has a whole date.
    #[inline]
    fn time(&mut self, text: &[u8], conventions: &Conventions) -> Option<u32> {
        let (time, class) = match time::parse_iso(text) {
            Some(time) if text.len() == 10 => (time, DATE),
            Some(time) => (time, if time.is_local() { LOCAL_TIME } else { ZONED_TIME }),
            None => self.unusual_time(text, conventions)?,
        };
        let time = time.instant(None);
        self.facts |= if time.nanos.is_multiple_of(1000) { 0 } else { NANOS };
        self.facts |= if time.seconds.abs() < i64::MAX / 1_000_000_000 { 0 } else { FAR };
        // A type has no place for more decimals than those of nanoseconds.
        let fraction = (text.len() > 20 && scan::any(text, |byte| byte == b'.'))
            .then(|| text.rsplit(|&byte| byte == b'.').next())
            .flatten();
        fraction.is_none_or(|digits| split_digits(digits).0.len() <= 9).then_some(class)
    }

    fn unusual_time(&mut self, text: &[u8], conventions: &Conventions) -> Option<(ParsedTime, u32)> {
        if let Some(time) = time::parse_time_of_day(text) {
            self.facts |= UNUSUAL | if time.nanos.is_multiple_of(1000) { 0 } else { NANOS };
            return Some((ParsedTime::default(), TIME_OF_DAY));
        }
        let given = conventions.dates.filter(|&dates| dates != Dates::Unix);
        let parts = Some(text).filter(|text| text.len() <= 60).and_then(date_parts)?;
        let (time, mut facts) = match time::parse(text, given) {
            Ok(time) => (time, 0),
            Err(time::TWO_ORDERS) => (time::parse(text, Some(Dates::DayFirst)).ok()?, OPEN_ORDER),
            Err(time::SHORT_YEAR) if !text.contains(&b'.') => {
                (time::parse(text, Some(Dates::DayFirst)).ok()?, SHORT_YEAR)
            }
            Err(_) => return None,
        };
        if time.unit.is_some() {
            return None;
        }
        match time.order {
            Some(order) if given.is_some_and(|given| given != order) => return None,
            Some(order) => facts |= if order == Dates::DayFirst { DAY_FIRST } else { MONTH_FIRST },
            None => {}
        }
        self.facts |= facts | UNUSUAL;
        let is_date = parts == 3 && !scan::any(text, |byte| byte == b':');
        Some((
            time,
            if is_date {
                DATE
            } else if time.is_local() {
                LOCAL_TIME
            } else {
                ZONED_TIME
            },
        ))
    }

    /// Takes in a checked JSON value, `depth` levels inside its record. Each name that is new moves `rank` on.
    pub(crate) fn add_json(&mut self, spelt: &[u8], depth: usize, rank: &mut Rank, conventions: &Conventions) {
        self.facts |= IN_JSON | if matches!(spelt, [] | [b'n' | b'"', ..]) { 0 } else { UNQUOTED };
        self.seen |= match spelt {
            [] | [b'n', ..] => 0,
            [b'"', ..] if self.seen & TEXT != 0 && depth <= Self::DEEPEST && conventions.nulls.is_empty() => 0,
            [b'"', ..] => match &*json::unquoted(spelt) {
                text if self.mark(text, conventions) => 0,
                text if Number::parse(text, Marks::Given(b'.')).is_ok() => CODE,
                text => self
                    .time(text, conventions)
                    .or_else(|| self.spelt_number(text, conventions).map(|_| CODE))
                    .unwrap_or(TEXT),
            },
            _ if self.mark(spelt, conventions) => 0,
            [b't' | b'f', ..] => BOOL,
            [b'[' | b'{', ..] if depth > Self::DEEPEST || self.seen & IRREGULAR != 0 => IRREGULAR,
            [b'[', ..] => {
                let item = self.item.get_or_insert_default();
                json::children(spelt, |_, value| item.add_json(value, depth + 1, rank, conventions));
                LIST
            }
            [b'{', ..] => {
                let mut next = 0;
                json::members(spelt, |name, value| {
                    if self.members.len() <= Self::most_members(depth) {
                        rank.1 += 1;
                        let index = self.member(&json::unquoted(name), *rank, next);
                        self.members[index].2.add_json(value, depth + 1, rank, conventions);
                        next = index + 1;
                    }
                });
                OBJECT
            }
            _ => self.number(spelt).unwrap_or(IRREGULAR),
        };
        self.limit_members(depth);
    }

    fn most_members(depth: usize) -> usize {
        if depth == 0 { Self::MOST_MEMBERS } else { Self::MOST_INNER_MEMBERS }
    }

    fn limit_members(&mut self, depth: usize) {
        if self.members.len() > Self::most_members(depth) || self.seen & IRREGULAR != 0 {
            (self.seen, self.members) = (self.seen | IRREGULAR, Vec::new());
        }
    }

    /// The number of names inside its values, at any depth.
    pub(crate) fn names(&self) -> usize {
        self.members.iter().map(|(_, _, own)| 1 + own.names()).chain(self.item.as_deref().map(Self::names)).sum()
    }

    /// Keeps as JSON the innermost values that have over `most` names inside them, and counts the names that are left.
    fn limit_names(&mut self, most: usize) -> usize {
        let item = self.item.as_mut().map_or(0, |item| item.limit_names(most));
        let names = item + self.members.iter_mut().map(|(_, _, own)| 1 + own.limit_names(most)).sum::<usize>();
        if names > most {
            self.keep_as_json();
        }
        if names > most { 0 } else { names }
    }

    fn keep_as_json(&mut self) {
        (self.seen, self.members, self.item) = (self.seen | IRREGULAR, Vec::new(), None);
    }

    /// The evidence of each column, where this is that of whole records.
    pub(crate) fn columns(&mut self) -> impl Iterator<Item = &mut Self> {
        self.members.iter_mut().map(|(_, _, own)| own)
    }

    /// Keeps values as JSON where the `columns` of a table have over `most` names inside them.
    pub(crate) fn thin(mut columns: Vec<&mut Self>, most: usize) {
        let was_crowded = columns.iter().any(|column| column.facts & CROWDED != 0);
        if !was_crowded && columns.iter().map(|column| column.names()).sum::<usize>() <= most {
            return;
        }
        let left = columns.iter_mut().map(|column| column.limit_names(Self::MOST_NESTED)).sum::<usize>();
        for column in columns.into_iter().filter(|_| was_crowded || left > most) {
            column.facts |= CROWDED;
            if column.names() > Self::MOST_IN_A_CROWD {
                column.keep_as_json();
            }
        }
    }

    /// The index of a member, which is most likely `next`.
    fn member(&mut self, name: &[u8], rank: Rank, next: usize) -> usize {
        let count = self.members.len();
        (next..count).chain(0..next).find(|&index| self.members[index].0 == name).unwrap_or_else(|| {
            self.members.push((name.into(), rank, Self::default()));
            count
        })
    }

    /// Takes in what other rows have shown.
    pub(crate) fn merge(&mut self, other: Self, depth: usize) {
        (self.seen, self.facts) = (self.seen | other.seen, self.facts | other.facts);
        self.currencies |= other.currencies;
        self.extents.iter_mut().zip(other.extents).for_each(|(own, other)| own.cover(other.whole, other.scale));
        for (own, other) in self.tenths.iter_mut().zip(other.tenths) {
            own.resize(own.len().max(other.len()), 0);
            own.iter_mut().zip(other).for_each(|(own, other)| *own |= other);
        }
        other.item.into_iter().for_each(|item| self.item.get_or_insert_default().merge(*item, depth + 1));
        let mut next = 0;
        for (name, rank, evidence) in other.members {
            let index = self.member(&name, rank, next);
            let (_, first, own) = &mut self.members[index];
            (*first, next) = (rank.min(*first), index + 1);
            own.merge(evidence, depth + 1);
        }
        self.limit_members(depth);
    }

    /// The members of its objects, in the order in which they first came; `None` if there were too many.
    pub(crate) fn members(&self) -> Option<Vec<(&[u8], &Self)>> {
        let mut members: Vec<_> = self.members.iter().collect();
        members.sort_by_key(|(_, rank, _)| *rank);
        (self.seen & IRREGULAR == 0).then(|| members.into_iter().map(|(name, _, own)| (&name[..], own)).collect())
    }
}

/// A quick test that most text passes, and that no number, time or boolean does in any spelling.
#[inline(always)]
fn is_surely_text(text: &[u8]) -> bool {
    match text.first_chunk::<3>() {
        Some(start) if start.iter().all(u8::is_ascii_alphabetic) => {
            !time::may_start_with(start) && !matches!(&start.map(|letter| letter | 0x20), b"inf" | b"tru" | b"fal")
        }
        _ => !text[0].is_ascii() && !scan::any(text, |byte| byte.is_ascii_digit() | (byte == b'-')),
    }
}

/// How many numbers `text` has, and one more if it has letters; `None` if they cannot make a whole date. A month by itself is no date, and
/// nor is an id that happens to be read as one.
#[inline]
fn date_parts(text: &[u8]) -> Option<usize> {
    let (mut count, mut has_year, mut are_short) = (0, false, true);
    for digits in text.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()) {
        if count < 2 && digits.len() > 4 {
            return None;
        }
        has_year |= matches!(digits, [b'1', b'5'..=b'9', _, _] | [b'2', _, _, _]);
        are_short &= count >= 3 || digits.len() <= 2;
        count += 1;
    }
    let parts = count + usize::from(scan::any(text, |byte| byte.is_ascii_alphabetic()));
    ((has_year || are_short) && parts >= 3).then_some(parts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_parser_reads_what_is_surely_text() {
        let words = "true False TRUE inf Infinity yes no on off null none today now am pm utc z usd eur nok kr € £ ¥ ∞ ½ \
            jan February MAR apr May jun jul aug Sept oct nov dec mon Tuesday wed thu fri sat sun";
        let rests =
            ["", "1", " 1", " 1.50", " 1,200", "-", " -", " 3, 2026", " 03 Mar 2026", "-03-2026", " 12:30", "%"];
        let (conventions, mut tried) = (Conventions::default(), 0);
        for text in words.split(' ').flat_map(|word| rests.map(|rest| format!("{word}{rest}"))) {
            let (bytes, mut evidence) = (text.as_bytes(), Evidence::default());
            if is_surely_text(bytes) {
                let found = evidence.number(bytes).or_else(|| evidence.time(bytes, &conventions));
                assert_eq!(found.or_else(|| evidence.spelt_number(bytes, &conventions)), None, "{text}");
                assert_eq!(parse::boolean(bytes), None, "{text}");
                tried += 1;
            }
        }
        assert!(tried > 100, "{tried}");
    }
}
