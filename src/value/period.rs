//! Stretches of the calendar that a time can be cut down to.

use std::io::Write;

use jiff::civil::{DateTime, Weekday};
use jiff::tz::{AmbiguousOffset, Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

use super::time::{DAY, EPOCH, days_since_1970};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Period {
    /// So many seconds, which divide a day.
    Span(i64),
    Hour,
    Day,
    /// From Monday on, as ISO 8601 has it.
    Week,
    Month,
    Quarter,
    Year,
}

/// The local date and time that is `seconds` after the start of 1970.
fn civil(seconds: i64) -> DateTime {
    EPOCH.saturating_add(SignedDuration::from_secs(seconds))
}

/// How many seconds the clocks of `zone` are ahead of UTC at an instant.
#[inline]
fn ahead(zone: Option<&TimeZone>, seconds: i64) -> i64 {
    let offset = zone.and_then(|zone| Some(zone.to_offset(Timestamp::from_second(seconds).ok()?)));
    offset.map_or(0, |offset| offset.seconds().into())
}

/// What the clocks of `zone` show at the instant `seconds`.
pub(crate) fn on_the_clock(seconds: i64, zone: Option<&TimeZone>) -> DateTime {
    civil(seconds + ahead(zone, seconds))
}

/// When the clocks last changed, up to the instant `seconds`. A short period in which they do starts anew then.
#[cold]
fn last_change(zone: Option<&TimeZone>, seconds: i64) -> Option<i64> {
    Some(zone?.preceding(Timestamp::from_second(seconds + 1).ok()?).next()?.timestamp().as_second())
}

impl Period {
    pub(crate) const NAMED: [(&str, Self); 7] = [
        ("minute", Self::Span(60)),
        ("hour", Self::Hour),
        ("day", Self::Day),
        ("week", Self::Week),
        ("month", Self::Month),
        ("quarter", Self::Quarter),
        ("year", Self::Year),
    ];

    /// Reads a name, or a span such as `30s`, `5m` or `6h`.
    pub(crate) fn parse(word: &str) -> Option<Self> {
        let named = Self::NAMED.iter().find(|(name, _)| name.eq_ignore_ascii_case(word)).map(|(_, period)| *period);
        named.or_else(|| {
            let units = [('s', 1), ('m', 60), ('h', 3600)];
            let (count, unit) =
                units.into_iter().find_map(|(letter, unit)| Some((word.strip_suffix(letter)?, unit)))?;
            let seconds = i64::from(count.parse::<u32>().ok()?) * unit;
            (seconds > 0 && DAY % seconds == 0).then_some(Self::Span(seconds))
        })
    }

    /// The period's seconds, if it is so short that it can come twice when clocks go back.
    #[inline(always)]
    fn short(self) -> Option<i64> {
        match self {
            Self::Span(seconds @ ..=3600) => Some(seconds),
            Self::Hour => Some(3600),
            _ => None,
        }
    }

    /// The start of the period that holds the instant `seconds`: as an instant if it is short, else on the local clock.
    #[inline(always)]
    pub(crate) fn start(self, seconds: i64, zone: Option<&TimeZone>) -> i64 {
        let local = seconds + ahead(zone, seconds);
        let short = |span: i64| match seconds - local.rem_euclid(span) {
            start if ahead(zone, start) == local - seconds => start,
            start => last_change(zone, seconds).unwrap_or(start),
        };
        let first_of = |months: i8| {
            let date = civil(local).date();
            DAY * days_since_1970(date.year().into(), (date.month() - (date.month() - 1) % months).into(), 1)
        };
        match self {
            Self::Hour => short(3600),
            Self::Span(span) if span <= 3600 => short(span),
            Self::Span(span) => local - local.rem_euclid(span),
            Self::Day => local - local.rem_euclid(DAY),
            Self::Week => local - (local + DAY * i64::from(EPOCH.weekday().since(Weekday::Monday))).rem_euclid(7 * DAY),
            Self::Month => first_of(1),
            Self::Quarter => first_of(3),
            Self::Year => first_of(12),
        }
    }

    /// Writes the period that has this [`start`](Self::start) as ISO 8601 spells it. One that passes twice has its offset.
    pub(crate) fn write(self, start: i64, zone: Option<&TimeZone>, out: &mut Vec<u8>) {
        let ahead = self.short().map_or(0, |_| ahead(zone, start));
        let time = civil(start + ahead);
        let parts = match self {
            Self::Year => 0,
            Self::Month | Self::Quarter => 1,
            Self::Day | Self::Week => 2,
            Self::Hour => 3,
            Self::Span(span) => 4 + usize::from(span % 60 != 0),
        };
        // Writing to a `Vec` cannot fail.
        _ = write!(out, "{:04}", time.year());
        let rest = [time.month(), time.day(), time.hour(), time.minute(), time.second()];
        for (part, mark) in rest.into_iter().zip(*b"--T::").take(parts) {
            out.extend([mark, b'0' + part as u8 / 10, b'0' + part as u8 % 10]);
        }
        let is_twice =
            |zone: &TimeZone| matches!(zone.to_ambiguous_timestamp(time).offset(), AmbiguousOffset::Fold { .. });
        if self.short().is_some() && zone.is_some_and(is_twice) {
            _ = write!(out, "{}", Offset::from_seconds(ahead as i32).unwrap_or(Offset::UTC));
        }
    }
}
