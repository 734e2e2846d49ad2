//! Finds the type that holds every cell of a column with nothing lost.
//!
//! What the cells show is gathered in any order, and on any number of threads, with the same result.

use super::{Kind, parse};
use crate::Cells;
use crate::value::small::parse_plain;
use crate::value::text::json;
use crate::value::time;

const INTEGER: u16 = 1;
const FRACTION: u16 = 1 << 1;
const EXPONENT: u16 = 1 << 2;
const BOOL: u16 = 1 << 3;
const DATE: u16 = 1 << 4;
const LOCAL_TIME: u16 = 1 << 5;
const UTC_TIME: u16 = 1 << 6;
const TEXT: u16 = 1 << 7;
const LIST: u16 = 1 << 8;
const OBJECT: u16 = 1 << 9;
/// Only JSON's own text holds it.
const IRREGULAR: u16 = 1 << 10;
const NUMBER: u16 = INTEGER | FRACTION | EXPONENT;
const STRING: u16 = DATE | LOCAL_TIME | UTC_TIME | TEXT;

/// Something that a type would lose: an integer beyond 64 bits, the digits of a number as a float, the nanoseconds of
/// a time, and a year that nanoseconds do not reach.
const HUGE: u8 = 1;
const NO_FLOAT: u8 = 1 << 1;
const NANOS: u8 = 1 << 2;
const FAR: u8 = 1 << 3;

/// Where a member's name was first seen: the turn of the task, and how many names that had seen.
pub(crate) type Rank = (u64, u64);

#[derive(Clone, Default)]
pub(crate) struct Evidence {
    seen: u16,
    limits: u8,
    /// The most digits before a point, and after it.
    whole: usize,
    scale: usize,
    /// Whether it has values of JSON, where a number and a string are told apart.
    is_json: bool,
    item: Option<Box<Self>>,
    members: Vec<(Vec<u8>, Rank, Self)>,
}

impl Evidence {
    /// An object with more names than this is a map in disguise. One in a record is kept as JSON, as is a deeper value.
    pub(crate) const MOST_MEMBERS: usize = 10_000;
    const MOST_INNER_MEMBERS: usize = 500;
    const DEEPEST: usize = 16;

    /// Takes in some cells. In a column of numbers, the short and plain ones are read in vectors.
    pub(crate) fn add_texts(&mut self, cells: &Cells<'_>) {
        if !self.is_only(NUMBER) {
            return cells.iter().for_each(|text| self.add_text(text));
        }
        for (text, number) in cells.iter().zip(parse_plain(&cells.bytes, &cells.spans, b'.').0) {
            let (size, scale) = (&text[usize::from(text.first() == Some(&b'-'))..], number.scale as usize);
            let whole = size.len().saturating_sub(scale + usize::from(scale > 0));
            if (1..=15).contains(&whole) & (size.len() <= 15)
                && ((size[0] != b'0') | (whole == 1)) & (size[size.len() - 1] != b'.')
            {
                self.seen |= if scale == 0 { INTEGER } else { FRACTION };
                (self.whole, self.scale) = (self.whole.max(whole), self.scale.max(scale));
            } else {
                self.add_text(text);
            }
        }
    }

    /// Takes in a cell that is not empty.
    #[inline]
    pub(crate) fn add_text(&mut self, text: &[u8]) {
        self.seen |= match self.number(text) {
            Some(class) => class,
            None if self.seen & TEXT != 0 => TEXT,
            None => parse::boolean(text).map_or_else(|| self.time(text), |_| BOOL),
        };
    }

    /// Only a number that is spelt as JSON would spell it counts, so `007` and `+1` do not.
    #[inline]
    fn number(&mut self, text: &[u8]) -> Option<u16> {
        let count = |text: &[u8]| text.iter().take_while(|byte| byte.is_ascii_digit()).count();
        let size = text.strip_prefix(b"-").unwrap_or(text);
        let (whole, rest) = size.split_at(count(size));
        let scale = rest.strip_prefix(b".").map_or(0, count);
        let class = match (whole, &rest[scale + usize::from(scale > 0)..]) {
            ([] | [b'0', _, ..], _) => return None,
            (_, []) if scale == 0 => INTEGER,
            (_, []) => FRACTION,
            (_, [b'e' | b'E', b'+' | b'-', power @ ..] | [b'e' | b'E', power @ ..]) => {
                (!power.is_empty() && count(power) == power.len()).then_some(EXPONENT)?
            }
            _ => return None,
        };
        (self.whole, self.scale) = (self.whole.max(whole.len()), self.scale.max(scale));
        if class == INTEGER && whole.len() > 18 && parse::word(&Kind::INT, text).is_none() {
            self.limits |= HUGE;
        }
        if (class == EXPONENT || whole.len() + scale > 15) && self.limits & NO_FLOAT == 0 {
            self.limits |= if parse::is_exact_float(text, 64) { 0 } else { NO_FLOAT };
        }
        Some(class)
    }

    /// A time with an offset other than zero is text, since a column has no place for offsets.
    fn time(&mut self, text: &[u8]) -> u16 {
        let zones = [&b"Z"[..], b"+00:00", b"+00"];
        let local = zones.iter().find_map(|zone| text.strip_suffix(*zone)).filter(|local| local.len() > 10);
        let clock = local.unwrap_or(text);
        let Some(time) = time::parse_iso(clock).filter(|_| clock.len() <= 29 && !clock.ends_with(b"Z")) else {
            return TEXT;
        };
        if text.len() == 10 {
            return DATE;
        }
        let time = time.instant(None);
        self.limits |= if time.nanos.is_multiple_of(1000) { 0 } else { NANOS };
        self.limits |= if time.seconds.abs() < i64::MAX / 1_000_000_000 { 0 } else { FAR };
        if local.is_some() { UTC_TIME } else { LOCAL_TIME }
    }

    /// Takes in a checked JSON value, `depth` levels inside its record. Each name that is new moves `rank` on.
    pub(crate) fn add_json(&mut self, spelt: &[u8], depth: usize, rank: &mut Rank) {
        self.is_json = true;
        self.seen |= match spelt {
            [] | [b'n', ..] => 0,
            [b't' | b'f', ..] => BOOL,
            [b'"', ..] if self.seen & TEXT != 0 => 0,
            [b'"', ..] => self.time(&json::unquoted(spelt)),
            [b'[' | b'{', ..] if depth > Self::DEEPEST || self.seen & IRREGULAR != 0 => IRREGULAR,
            [b'[', ..] => {
                let item = self.item.get_or_insert_default();
                json::children(spelt, |_, value| item.add_json(value, depth + 1, rank));
                LIST
            }
            [b'{', ..] => {
                let mut next = 0;
                json::members(spelt, |name, value| {
                    if self.members.len() <= Self::most_members(depth) {
                        rank.1 += 1;
                        let index = self.member(&json::unquoted(name), *rank, next);
                        self.members[index].2.add_json(value, depth + 1, rank);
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
            (self.seen, self.members) = (IRREGULAR, Vec::new());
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
        (self.seen, self.limits) = (self.seen | other.seen, self.limits | other.limits);
        (self.whole, self.scale) = (self.whole.max(other.whole), self.scale.max(other.scale));
        self.is_json |= other.is_json;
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

    fn is_only(&self, classes: u16) -> bool {
        self.seen != 0 && self.seen & !classes == 0
    }

    /// The decimal that holds all its cells, if they are numbers with no exponent.
    pub(crate) fn decimal(&self) -> Option<Kind> {
        let precision =
            [Kind::WORD_DIGITS, Kind::MOST_DIGITS].into_iter().find(|&most| self.whole + self.scale <= most.into());
        precision.map(|precision| Kind::Decimal { precision, scale: self.scale as u8 })
    }

    /// Its type. Unless its cells are `figures` or JSON's numbers, an integer beyond 64 bits is an id, and stays text.
    pub(crate) fn kind(&self, figures: bool) -> Kind {
        let (is_float, digits) = (self.limits & NO_FLOAT == 0, if self.limits & NANOS == 0 { 6 } else { 9 });
        let decimal = self.decimal().filter(|_| self.seen & EXPONENT == 0);
        let kind = match self.seen {
            0 if figures => Some(Kind::INT),
            0 => Some(Kind::Text),
            INTEGER if self.limits & HUGE == 0 => Some(Kind::INT),
            INTEGER => decimal.filter(|_| figures || self.is_json),
            _ if self.is_only(NUMBER) && (!is_float || decimal.as_ref().is_some_and(Kind::is_word)) => decimal,
            _ if self.is_only(NUMBER) => Some(Kind::FLOAT),
            BOOL => Some(Kind::Bool),
            DATE => Some(Kind::Date),
            LOCAL_TIME | UTC_TIME if self.limits & (NANOS | FAR) != NANOS | FAR => {
                Some(Kind::Timestamp { digits, is_utc: self.seen == UTC_TIME })
            }
            LIST => Some(Kind::List(Box::new(self.item.as_ref().map_or(Kind::Text, |item| item.kind(false))))),
            OBJECT => self.members().filter(|members| !members.is_empty()).and_then(|members| {
                let typed = |(name, own): (&[u8], &Self)| Some((str::from_utf8(name).ok()?.into(), own.kind(false)));
                members.into_iter().map(typed).collect::<Option<_>>().map(Kind::Struct)
            }),
            _ => None,
        };
        kind.unwrap_or(if self.is_json && !self.is_only(STRING) && !self.is_only(NUMBER) {
            Kind::Json
        } else {
            Kind::Text
        })
    }
}
