//! Dates and times, in the spellings that can be read only one way. One with no zone is in UTC.

use super::Unfit;
use jiff::civil::{Date, DateTime, Time};
use jiff::{SignedDuration, ToSpan};

use super::number::split_digits;

const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const DAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

/// How to read the dates that can be read two ways.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dates {
    /// `03/04/2026` is in April.
    DayFirst,
    /// `03/04/2026` is in March.
    MonthFirst,
    /// Any bare number is seconds since 1970.
    Unix,
}

/// A stretch of the calendar that a time can be cut down to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::ops) enum Period {
    Hour,
    Day,
    Month,
    Year,
}

type Parsed<T> = Result<T, Unfit>;
const NOT_A_TIME: Unfit = Unfit::as_it("is not a date or time");

/// The time in UTC.
pub(in crate::ops) fn parse(text: &[u8], dates: Option<Dates>) -> Parsed<DateTime> {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"[").map_or(text, |inner| inner.strip_suffix(b"]").unwrap_or(inner));
    if let Some(time) = since_1970(text, dates)? {
        return Ok(time);
    }
    let mut text = Text(text);
    let time = text.date_and_time(dates)?;
    if text.0.is_empty() { Ok(time) } else { Err(NOT_A_TIME) }
}

/// Reads a bare number, unless it is a date such as 20260304. Its length tells its unit.
fn since_1970(text: &[u8], dates: Option<Dates>) -> Parsed<Option<DateTime>> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if whole.is_empty() || !rest.is_empty() {
        return Ok(None);
    }
    let unit = match whole.len() {
        20.. => return Err(NOT_A_TIME),
        _ if dates == Some(Dates::Unix) || whole == b"0" => 9,
        8 | 12 | 14 => return Ok(None),
        10 if matches!(whole, [b'1', b'9', ..] | [b'2', b'0', ..]) && Text(whole).date_and_time(None).is_ok() => {
            return Err(Unfit::as_it("can be a date with its hour, or a Unix time")
                .advise("say --dates unix, or write it as 2026-03-04T10"));
        }
        9..=11 => 9,
        13 => 6,
        15 | 16 => 3,
        18 | 19 => 0,
        _ => {
            return Err(
                Unfit::as_it("is a number that need not be a Unix time").advise("if it is one, say --dates unix")
            );
        }
    };
    let digits = whole.iter().chain(fraction.iter().chain(&[b'0'; 9]).take(unit));
    let nanos = digits.fold(0, |nanos, digit| nanos * 10 + i128::from(digit - b'0'));
    let since = SignedDuration::try_from_nanos_i128(if unsigned.len() < text.len() { -nanos } else { nanos });
    since.and_then(|since| EPOCH.checked_add(since).ok()).map(Some).ok_or(NOT_A_TIME)
}

/// What is left to read.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    fn skip(&mut self, any_of: &[u8]) -> bool {
        let len = self.0.iter().take_while(|byte| any_of.contains(byte)).count();
        self.0 = &self.0[len..];
        len > 0
    }

    /// Up to `most` digits, and how many there were.
    fn number(&mut self, most: usize) -> Parsed<(i32, usize)> {
        let digits = split_digits(&self.0[..most.min(self.0.len())]).0;
        self.0 = &self.0[digits.len()..];
        let value = digits.iter().fold(0, |value, digit| value * 10 + i32::from(digit - b'0'));
        if digits.is_empty() { Err(NOT_A_TIME) } else { Ok((value, digits.len())) }
    }

    /// Which of `words` comes next, in any case, whole or cut to three letters or more.
    fn word(&mut self, words: &[&str]) -> Option<i32> {
        let word = &self.0[..self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
        let is_start = |of: &&str| {
            word.len() >= of.len().min(3)
                && of.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let index = words.iter().position(is_start)?;
        self.0 = &self.0[word.len()..];
        Some(index as i32)
    }

    fn month(&mut self) -> Option<i32> {
        self.word(&MONTHS).map(|index| index + 1)
    }

    fn day(&mut self) -> Parsed<i32> {
        let (day, _) = self.number(2)?;
        self.word(&["st", "nd", "rd", "th"]);
        Ok(day)
    }

    fn year(&mut self) -> Parsed<i32> {
        match self.number(4)? {
            (year, 4) => Ok(year),
            _ => Err(Unfit::as_it("has a year of fewer than four digits, which can be read several ways")),
        }
    }

    fn date_and_time(&mut self, dates: Option<Dates>) -> Parsed<DateTime> {
        const BETWEEN: &[u8] = b"-/., ";
        if self.word(&DAYS).is_some() {
            self.skip(BETWEEN);
        }
        let mut clock = None;
        let (year, month, day) = if let Some(month) = self.month() {
            self.skip(BETWEEN);
            let day = if split_digits(self.0).0.len() == 4 { 1 } else { self.day()? };
            self.skip(BETWEEN);
            // As `date` prints it, with the year last.
            if split_digits(self.0).1.starts_with(b":") {
                clock = Some(self.clock()?);
                self.skip(b" ");
            }
            (self.year()?, month, day)
        } else if split_digits(self.0).0.len() >= 4 {
            let year = self.year()?;
            let compact = !self.skip(BETWEEN);
            let month = self.month().map_or_else(|| self.number(2).map(|(month, _)| month), Ok)?;
            let day = if self.skip(BETWEEN) || compact { self.day()? } else { 1 };
            // Such as 2026-060, the sixtieth day.
            if !compact && self.0.first().is_some_and(u8::is_ascii_digit) {
                return Err(NOT_A_TIME);
            }
            (year, month, day)
        } else {
            let first = self.day()?;
            let dotted = self.0.starts_with(b".");
            self.skip(BETWEEN);
            let (named, second) =
                self.month().map_or_else(|| self.day().map(|day| (false, day)), |month| Ok((true, month)))?;
            self.skip(BETWEEN);
            let year = self.year()?;
            match dates {
                Some(Dates::MonthFirst) if !named => (year, first, second),
                _ if named || dotted || dates == Some(Dates::DayFirst) || first > 12 || first == second => {
                    (year, second, first)
                }
                _ if second > 12 => (year, first, second),
                _ => {
                    return Err(Unfit::as_it("can be read day first or month first")
                        .advise("say which with --dates dmy or --dates mdy"));
                }
            }
        };
        self.skip(b"Tt_:, ");
        let (time, ahead) = match clock {
            None if !self.0.is_empty() => self.clock()?,
            clock => clock.unwrap_or_default(),
        };
        let local = Date::new(year as i16, month as i8, day as i8).map_err(|_| NOT_A_TIME)?.to_datetime(time);
        if ahead == 0 { Ok(local) } else { local.checked_sub(ahead.minutes()).map_err(|_| NOT_A_TIME) }
    }

    /// The time of day, and how many minutes its zone is ahead of UTC.
    fn clock(&mut self) -> Parsed<(Time, i32)> {
        let (mut hour, _) = self.number(2)?;
        let mut next = || {
            if self.skip(b":") || self.0.first().is_some_and(u8::is_ascii_digit) { self.number(2) } else { Ok((0, 0)) }
        };
        let ((minute, _), (second, has_seconds)) = (next()?, next()?);
        let mut nanos = 0;
        if has_seconds > 0 && self.skip(b".,") {
            let (fraction, len) = self.number(9)?;
            nanos = fraction * 10_i32.pow(9 - len as u32);
            self.skip(b"0123456789");
        }
        self.skip(b" ");
        if let Some(half) = self.word(&["am", "pm"]) {
            hour = Some(hour % 12 + 12 * half).filter(|_| (1..=12).contains(&hour)).ok_or(NOT_A_TIME)?;
            self.skip(b" ");
        }
        self.word(&["z", "utc", "gmt"]);
        let mut ahead = 0;
        if let [sign @ (b'+' | b'-'), rest @ ..] = self.0 {
            self.0 = rest;
            let (hours, _) = self.number(2)?;
            self.skip(b":");
            let minutes = self.number(2).map_or(0, |(minutes, _)| minutes);
            ahead = Some(60 * hours + minutes).filter(|_| hours < 24 && minutes < 60).ok_or(NOT_A_TIME)?;
            ahead *= if *sign == b'-' { -1 } else { 1 };
            // Mail may name the zone after its offset.
            if let [b' ', b'(', .., b')'] = self.0 {
                self.0 = &[];
            }
        } else if self.0.first().is_some_and(u8::is_ascii_alphabetic) {
            return Err(Unfit::as_it("has a zone's name, which does not tell its offset")
                .advise("only UTC, GMT and offsets are read"));
        }
        // A leap second counts as the one before it.
        let time = Time::new(hour as i8, minute as i8, if second == 60 { 59 } else { second as i8 }, nanos);
        Ok((time.map_err(|_| NOT_A_TIME)?, ahead))
    }
}

/// Year, month, day and hour in five bytes, then the nanoseconds of the hour in six.
pub(in crate::ops) fn key(time: DateTime) -> [u8; 11] {
    let nanos = (i64::from(time.minute()) * 60 + i64::from(time.second())) * 1_000_000_000
        + i64::from(time.subsec_nanosecond());
    let mut key = [0; 11];
    key[3..].copy_from_slice(&nanos.to_be_bytes());
    key[..2].copy_from_slice(&(time.year() ^ i16::MIN).to_be_bytes());
    key[2..5].copy_from_slice(&[time.month(), time.day(), time.hour()].map(|part| part as u8));
    key
}

impl Period {
    /// How many bytes of a time's key tell its period.
    pub(in crate::ops) fn key_len(self) -> usize {
        5 - self as usize
    }

    /// The period with this `key` as ISO 8601 spells it: `2026`, `2026-03`, `2026-03-04` or `2026-03-04T10`.
    pub(in crate::ops) fn spell(key: &[u8]) -> String {
        let year = format!("{:04}", i16::from_be_bytes([key[0], key[1]]) ^ i16::MIN);
        key[2..].iter().zip(['-', '-', 'T']).fold(year, |text, (part, mark)| format!("{text}{mark}{part:02}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_time() {
        let spellings = "2026-03-14T15:09:26Z|2026-03-14 15:09:26| 2026/3/14 15:09:26 UTC|20260314T150926Z|20260314150926|\
            2026-03-14T16:39:26+01:30|2026-03-15 01:09:26.000+10|[14/Mar/2026:08:09:26 -0700]|Sat, 14 Mar 2026 15:09:26 GMT|\
            Sat Mar 14 15:09:26 UTC 2026|March 14th, 2026 3:09:26 PM|14.03.2026 15:09:26|14/03/2026 15:09:26|\
            3/14/2026 3:09:26 pm|14-MAR-2026 15:09:26|1773500966|1773500966.0|1773500966000|1773500966000000000";
        for text in spellings.split('|') {
            assert_eq!(
                parse(text.as_bytes(), None).map(|time| time.to_string()),
                Ok("2026-03-14T15:09:26".into()),
                "{text}"
            );
        }
    }

    #[test]
    fn what_can_be_read_two_ways_names_its_option() {
        let day = |text: &str, dates| parse(text.as_bytes(), dates).map(|time| Period::spell(&key(time)[..4]));
        assert!(
            day("03/04/2026", None).unwrap_err().advice.unwrap().contains("--dates dmy")
                && day("46000", None).unwrap_err().advice.unwrap().contains("unix")
        );
        assert_eq!(day("03/04/2026", Some(Dates::DayFirst)).unwrap(), "2026-04-03");
        assert_eq!(day("03/04/2026", Some(Dates::MonthFirst)).unwrap(), "2026-03-04");
        assert_eq!(day("-1", Some(Dates::Unix)).unwrap(), "1969-12-31");
        for text in ["Mar 2026", "202603011015", "Sun, 01 Mar 2026 10:00:00 +0100 (CET)"] {
            assert_eq!(day(text, None).unwrap(), "2026-03-01");
        }
        for text in [
            "2026-02-30",
            "2026-03-04 25:00",
            "2026-03-04x",
            "3/4/26",
            "2026-03-04 10:00 CST",
            "soon",
            "99999999",
            "2026-060",
            "2026030110",
        ] {
            assert!(day(text, None).is_err(), "{text}");
        }
    }

    #[test]
    fn no_text_panics_and_keys_order_as_times_do() {
        let pieces =
            ["2026", "9999", "0000", "12", "31", "0", "-", "/", ".", ":", " ", "T", "Z", "+", "Mar", "pm", "[", "99"];
        let (mut rng, mut before) = (fastrand::Rng::with_seed(4), EPOCH);
        for _ in 0..300_000 {
            let text: String = (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            if let Ok(time) = parse(text.as_bytes(), rng.bool().then_some(Dates::Unix)) {
                assert_eq!(key(time).cmp(&key(before)), time.cmp(&before));
                before = time;
            }
        }
    }
}
