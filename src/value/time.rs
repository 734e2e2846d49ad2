//! Dates and times, in the spellings that can be read only one way.

use jiff::SignedDuration;
use jiff::civil::DateTime;
use jiff::tz::{Offset, TimeZone};

use super::ValueError;
use super::number::split_digits;

pub(super) const EPOCH: DateTime = DateTime::constant(1970, 1, 1, 0, 0, 0, 0);
pub(crate) const DAY: i64 = 86_400;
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

/// The names of zones, each with how many minutes it is ahead of UTC. Some stand for several zones.
#[rustfmt::skip]
const ZONES: [(&str, Option<i32>); 32] = [
    ("Z", Some(0)), ("UT", Some(0)), ("UTC", Some(0)), ("GMT", Some(0)), ("WET", Some(0)), ("WEST", Some(60)),
    ("CET", Some(60)), ("CEST", Some(120)), ("EET", Some(120)), ("EEST", Some(180)), ("MSK", Some(180)),
    ("EST", Some(-300)), ("EDT", Some(-240)), ("CDT", Some(-300)), ("MST", Some(-420)), ("MDT", Some(-360)),
    ("PST", Some(-480)), ("PDT", Some(-420)), ("HST", Some(-600)), ("JST", Some(540)), ("KST", Some(540)),
    ("HKT", Some(480)), ("SGT", Some(480)), ("AEST", Some(600)), ("AEDT", Some(660)), ("NZST", Some(720)),
    ("NZDT", Some(780)), ("SAST", Some(120)), ("AST", None), ("BST", None), ("CST", None), ("IST", None),
];

/// The time since the start of 1970 in UTC.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Instant {
    pub(crate) seconds: i64,
    pub(crate) nanos: u32,
}

impl Instant {
    /// [`Ord::cmp`], with no branch.
    #[inline(always)]
    pub(crate) fn order(self, other: Self) -> std::cmp::Ordering {
        let whole = |time: Self| i128::from(time.seconds) << 32 | i128::from(time.nanos);
        whole(self).cmp(&whole(other))
    }
}

/// A time as it was written.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct ParsedTime {
    /// On the clock of its own zone, if it names none.
    instant: Instant,
    is_local: bool,
    /// The order of day and month, if it is spelt like `13/04/2026` and so shows that.
    pub(crate) order: Option<Dates>,
    /// The [unit](unix_unit) that its length shows, if it is a Unix time.
    pub(crate) unit: Option<u8>,
}

impl ParsedTime {
    /// Whether it names no zone.
    pub(crate) fn is_local(self) -> bool {
        self.is_local
    }

    /// A time that names no zone is in `zone`, or else in UTC. Of two that the clocks show alike, it is the earlier.
    #[inline(always)]
    pub(crate) fn instant(self, zone: Option<&TimeZone>) -> Instant {
        let in_zone = |zone: &TimeZone| {
            zone.to_timestamp(EPOCH.checked_add(SignedDuration::from_secs(self.instant.seconds)).ok()?).ok()
        };
        let seconds =
            zone.filter(|_| self.is_local).and_then(in_zone).map_or(self.instant.seconds, |time| time.as_second());
        Instant { seconds, ..self.instant }
    }
}

type Parsed<T> = Result<T, ValueError>;
pub(crate) const NOT_A_TIME: ValueError = ValueError::as_it("is not a date or time");
pub(crate) const SHORT_YEAR: ValueError = ValueError::as_it("has a year of two digits, so it can be read several ways")
    .advise("if the year is last, and from 1969 to 2068, say --dates dmy or --dates mdy")
    .ambiguous();
pub(crate) const TWO_ORDERS: ValueError = ValueError::as_it("can be read day first or month first")
    .advise("say which with --dates dmy or --dates mdy")
    .ambiguous();

/// The days from the start of 1970 to a date of a year from -400 on.
#[inline(always)]
pub(super) fn days_since_1970(year: i32, month: i32, day: i32) -> i64 {
    // Years start in March here, so that the leap day comes last.
    let (year, month) = ((year + 400 - i32::from(month < 3)) as u32, (month + 9) as u32 % 12);
    i64::from(year * 365 + year / 4 - year / 100 + year / 400 + (153 * month + 2) / 5) + i64::from(day) - 865_566
}

/// The seconds from the start of 1970 to that of a day, if the calendar has it.
#[inline(always)]
fn midnight(year: i32, month: i32, day: i32) -> Option<i64> {
    let exists = || match day {
        1..=28 => true,
        _ => jiff::civil::Date::new(year as i16, month as i8, day as i8).is_ok(),
    };
    ((1..=12).contains(&month) && exists()).then(|| DAY * days_since_1970(year, month, day))
}

/// Reads `2026-03-14`, which `T15:09:26` and then a fraction and a `Z` may follow. Most times are spelt so.
#[inline(always)]
pub(crate) fn parse_iso(text: &[u8]) -> Option<ParsedTime> {
    /// The eight bytes from `at` on, if they are spelt as `like` is with any digit in place of each 0. Each of its
    /// bytes is then ten times its digit, plus the next digit.
    #[inline(always)]
    fn pairs(text: &[u8], at: usize, like: [u8; 8]) -> Option<[u8; 8]> {
        const ONES: u64 = u64::MAX / 255;
        let like = u64::from_le_bytes(like);
        let values = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ like;
        // A digit may be up to 9, and a mark has to be the same. Both marks have bit 3 set, and a 0 has not.
        let room = ONES * 0x76 + 9 * (like >> 3 & ONES);
        ((values | values.wrapping_add(room)) & ONES << 7 == 0).then(|| (values * 10 + (values >> 8)).to_le_bytes())
    }
    let (start, date) = (pairs(text, 0, *b"0000-00-")?, pairs(text, 2, *b"00-00-00")?);
    let year = 100 * i32::from(start[0]) + i32::from(date[0]);
    let mut time = Instant { seconds: midnight(year, date[3].into(), date[6].into())?, nanos: 0 };
    let mut rest = &text[10..];
    if let [b'T' | b' ', clock @ ..] = rest {
        let [hour @ ..24, _, _, minute @ ..60, _, _, second @ ..60, _] = pairs(clock, 0, *b"00:00:00")? else {
            return None;
        };
        time.seconds += 3600 * i64::from(hour) + 60 * i64::from(minute) + i64::from(second);
        rest = &clock[8..];
        if let Some((fraction @ [_, ..], after)) = rest.strip_prefix(b".").map(split_digits) {
            (time.nanos, rest) = (nanos_of(fraction), after);
        }
        if rest == b"Z" {
            return Some(ParsedTime { instant: time, is_local: false, order: None, unit: None });
        }
    }
    rest.is_empty().then_some(ParsedTime { instant: time, is_local: true, order: None, unit: None })
}

#[inline(always)]
fn nanos_of(fraction: &[u8]) -> u32 {
    let digits = &fraction[..fraction.len().min(9)];
    digits.iter().fold(0, |nanos, digit| nanos * 10 + u32::from(digit - b'0'))
        * super::small::POWERS[9 - digits.len()] as u32
}

/// The time since midnight, if `text` is hours and minutes, and perhaps seconds or `PM`, with no date and no zone.
pub(crate) fn parse_time_of_day(text: &[u8]) -> Option<Instant> {
    let text = text.trim_ascii();
    let ([_] | [_, _], [b':', rest @ ..]) = split_digits(text) else { return None };
    let is_spelt = match split_digits(rest) {
        ([_, _], [b':', seconds @ ..]) => split_digits(seconds).0.len() == 2,
        (minutes, _) => minutes.len() == 2,
    };
    let mut text = Text(text);
    text.clock().ok().filter(|(_, zone)| is_spelt && zone.is_none() && text.0.is_empty()).map(|(time, _)| time)
}

/// Whether a time can start with these three `letters`.
#[inline(always)]
pub(crate) fn may_start_with(letters: &[u8; 3]) -> bool {
    Text(letters).word(&DAYS).is_some() || Text(letters).month().is_some()
}

/// Reads a whole cell.
pub(crate) fn parse(text: &[u8], dates: Option<Dates>) -> Parsed<ParsedTime> {
    parse_in_unit(text, dates, None)
}

/// The same, where a Unix time counts a given [unit](unix_unit).
pub(crate) fn parse_in_unit(text: &[u8], dates: Option<Dates>, unit: Option<u8>) -> Parsed<ParsedTime> {
    let text = text.trim_ascii();
    let text = text.strip_prefix(b"[").map_or(text, |inner| inner.strip_suffix(b"]").unwrap_or(inner));
    if let Some(time) = with_offset(text).map_or_else(|| since_1970(text, dates, unit), |time| Ok(Some(time)))? {
        return Ok(time);
    }
    let mut text = Text(text);
    let time = text.date_and_time(dates)?;
    if text.0.is_empty() { Ok(time) } else { Err(NOT_A_TIME) }
}

/// Reads a time that [`parse_iso`] does, and that has seconds and then an offset such as `+02:00`.
#[inline(always)]
fn with_offset(text: &[u8]) -> Option<ParsedTime> {
    let (local, offset @ [b'+' | b'-', _, _, b':', _, _]) = text.split_last_chunk::<6>()? else { return None };
    let (time, mut offset) = (parse_iso(local).filter(|time| time.is_local && local.len() > 10)?, Text(offset));
    let seconds = time.instant.seconds - 60 * i64::from(offset.zone().ok()??);
    offset.0.is_empty().then_some(ParsedTime { instant: Instant { seconds, ..time.instant }, is_local: false, ..time })
}

/// How much of `line` a time takes whose first `len` bytes start it, where blanks split a time into several fields.
pub(crate) fn extent(line: &[u8], len: usize) -> usize {
    let next_word = |end: usize| {
        let start = end + line[end..].iter().take_while(|&&byte| byte == b' ').count();
        let len = line[start..].iter().take_while(|byte| !byte.is_ascii_whitespace()).count();
        (start > end && len > 0).then(|| (&line[start..start + len], start + len))
    };
    let is_clock = |word: &[u8]| matches!(split_digits(word), ([_] | [_, _], [b':', b'0'..=b'5', b'0'..=b'9', ..]));
    let is_offset = |word: &[u8]| {
        matches!(word, [b'+' | b'-', b'0' | b'1', b'0'..=b'9', ..])
            && matches!(&word[3..], b"00" | b"30" | b"45" | b":00" | b":30" | b":45")
    };
    let has_zone = |time: &[u8]| parse(time, Some(Dates::DayFirst)).is_ok_and(|time| !time.is_local);
    let (mut end, mut best, mut has_clock) = (len, len, line[..len].contains(&b':'));
    // A date that has a month's name in it is whole only once it has its year.
    let is_numeric = line[..len].iter().filter(|byte| b"/.-".contains(byte)).count() >= 2;
    let lacks_year =
        |end: usize| !is_numeric && !line[..end].windows(4).any(|four| four.iter().all(u8::is_ascii_digit));
    for _ in 0..8 {
        let Some((word, word_end)) = next_word(end).filter(|_| !line[..end].ends_with(b"]")) else { break };
        let bare = word.strip_suffix(b"]").or(word.strip_suffix(b",")).unwrap_or(word);
        let is_zone = || is_offset(bare) || ZONES.iter().any(|(name, _)| bare == name.as_bytes());
        let is_half = ["am", "pm", "a.m.", "p.m."].iter().any(|half| bare.eq_ignore_ascii_case(half.as_bytes()));
        let belongs = if has_clock { is_half || (is_zone() && !has_zone(&line[..end])) } else { is_clock(word) };
        if !belongs && !lacks_year(end) {
            break;
        }
        (end, has_clock) = (word_end, has_clock || is_clock(word));
        if !lacks_year(end) {
            best = end - usize::from(word.ends_with(b","));
        }
    }
    best
}

/// How many of the `digits` of a Unix time stand for parts of a second.
pub(crate) fn unix_unit(digits: usize) -> u8 {
    (digits.clamp(9, 18) as u8 - 9) / 3 * 3
}

/// Reads a bare number, unless it is a date such as 20260304. Its length tells its unit, unless that is given.
fn since_1970(text: &[u8], dates: Option<Dates>, unit: Option<u8>) -> Parsed<Option<ParsedTime>> {
    const NEED_NOT_BE: ValueError = ValueError::as_it("is a number that need not be a Unix time")
        .advise("if it is one, say --dates unix")
        .ambiguous();
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let (whole, rest) = split_digits(unsigned);
    let (fraction, rest) = rest.strip_prefix(b".").map_or((&[][..], rest), split_digits);
    if whole.is_empty() || !rest.is_empty() {
        return Ok(None);
    }
    let is_date = || matches!(whole, [b'1', b'9', ..] | [b'2', b'0', ..]) && Text(whole).date_and_time(None).is_ok();
    match (whole.len(), dates == Some(Dates::Unix) || whole == b"0") {
        (20.., _) => return Err(NOT_A_TIME),
        (_, true) | (9 | 11 | 13 | 15 | 16 | 18 | 19, _) => {}
        (10, _) if is_date() => {
            return Err(ValueError::as_it("can be a date with its hour, or a Unix time")
                .advise("say --dates unix, or write it as 2026-03-04T10")
                .ambiguous());
        }
        (10, _) => {}
        (12, _) if !is_date() => return Err(NEED_NOT_BE),
        (8 | 12 | 14, _) => return Ok(None),
        _ => return Err(NEED_NOT_BE),
    }
    let finer = usize::from(unit.unwrap_or(0).max(unix_unit(whole.len())));
    let (seconds, parts) = whole.split_at(whole.len().saturating_sub(finer));
    let seconds = seconds.iter().fold(0, |seconds, digit| seconds * 10 + i64::from(digit - b'0'));
    let power = |digits: usize| super::small::POWERS[digits] as u32;
    let nanos = nanos_of(parts) / power(finer - parts.len()) + nanos_of(fraction) / power(finer);
    let instant = match unsigned.len() < text.len() {
        true if nanos > 0 => Instant { seconds: -seconds - 1, nanos: 1_000_000_000 - nanos },
        true => Instant { seconds: -seconds, nanos },
        false => Instant { seconds, nanos },
    };
    // Zero is the same in every unit.
    Ok(Some(ParsedTime { instant, unit: (whole != b"0").then(|| unix_unit(whole.len())), ..ParsedTime::default() }))
}

/// What is left to read.
struct Text<'a>(&'a [u8]);

impl<'a> Text<'a> {
    #[inline(always)]
    fn skip(&mut self, any_of: &[u8]) -> bool {
        let len = self.0.iter().take_while(|&byte| any_of.iter().any(|own| own == byte)).count();
        self.0 = &self.0[len..];
        len > 0
    }

    /// Up to `most` digits, and how many there were.
    #[inline(always)]
    fn number(&mut self, most: usize) -> Parsed<(i32, usize)> {
        let (mut value, mut len) = (0, 0);
        while let ([digit @ b'0'..=b'9', rest @ ..], true) = (self.0, len < most) {
            (value, len, self.0) = (value * 10 + i32::from(digit - b'0'), len + 1, rest);
        }
        if len == 0 { Err(NOT_A_TIME) } else { Ok((value, len)) }
    }

    /// Which of `words` comes next, in any case, whole or cut to three letters or more.
    #[inline(always)]
    fn word(&mut self, words: &[&str]) -> Option<i32> {
        self.0.first().filter(|byte| byte.is_ascii_alphabetic())?;
        let word = &self.0[..self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count()];
        let initials = |word: &[u8]| word.iter().take(3).fold(0, |all, letter| all << 8 | u32::from(letter | 0x20));
        let own = initials(word);
        let is_start = |of: &&str| {
            own == initials(of.as_bytes())
                && of.as_bytes().get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let index = words.iter().position(is_start)?;
        self.0 = &self.0[word.len()..];
        Some(index as i32)
    }

    #[inline(always)]
    fn month(&mut self) -> Option<i32> {
        self.word(&MONTHS).map(|index| index + 1)
    }

    #[inline(always)]
    fn day(&mut self) -> Parsed<i32> {
        let (day, _) = self.number(2)?;
        self.word(&["st", "nd", "rd", "th"]);
        Ok(day)
    }

    #[inline(always)]
    fn year(&mut self) -> Parsed<i32> {
        match self.number(4)? {
            (year, 4) => Ok(year),
            _ => Err(ValueError::as_it("has a year of fewer than four digits, which can be read several ways")),
        }
    }

    /// Once the user has said that the year comes last, two digits are one from 1969 to 2068, as POSIX has it.
    #[inline(always)]
    fn year_or_two_digits(&mut self, dates: Option<Dates>) -> Parsed<i32> {
        match (split_digits(self.0).0.len(), dates) {
            (2, Some(Dates::DayFirst | Dates::MonthFirst)) => self.number(2).map(|(year, _)| 1969 + (year + 31) % 100),
            (2, _) => Err(SHORT_YEAR),
            _ => self.year(),
        }
    }

    fn date_and_time(&mut self, dates: Option<Dates>) -> Parsed<ParsedTime> {
        const BETWEEN: &[u8] = b"-/., ";
        if self.word(&DAYS).is_some() {
            self.skip(BETWEEN);
        }
        let (mut clock, mut order) = (None, None);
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
            let year = self.year_or_two_digits(dates)?;
            if !named && !dotted && first.max(second) > 12 {
                order = Some(if first > 12 { Dates::DayFirst } else { Dates::MonthFirst });
            }
            match order.or(dates) {
                Some(Dates::MonthFirst) if !named => (year, first, second),
                Some(Dates::DayFirst) => (year, second, first),
                _ if named || dotted || first == second => (year, second, first),
                _ => return Err(TWO_ORDERS),
            }
        };
        self.skip(b"Tt_:, ");
        let (time, ahead) = match clock {
            None if !self.0.is_empty() => self.clock()?,
            // Git puts the offset after the year.
            Some((time, None)) => (time, self.zone()?),
            clock => clock.unwrap_or_default(),
        };
        let seconds = midnight(year, month, day).ok_or(NOT_A_TIME)? + time.seconds - 60 * i64::from(ahead.unwrap_or(0));
        Ok(ParsedTime { instant: Instant { seconds, ..time }, is_local: ahead.is_none(), order, unit: None })
    }

    /// The time of day, and how many minutes its zone is ahead of UTC if it names one.
    #[inline(always)]
    fn clock(&mut self) -> Parsed<(Instant, Option<i32>)> {
        let (mut hour, _) = self.number(2)?;
        let mut next = || {
            if self.skip(b":") || self.0.first().is_some_and(u8::is_ascii_digit) { self.number(2) } else { Ok((0, 0)) }
        };
        let ((minute, _), (second, has_seconds)) = (next()?, next()?);
        let mut nanos = 0;
        if has_seconds > 0 && self.skip(b".,") {
            let (fraction @ [_, ..], rest) = split_digits(self.0) else { return Err(NOT_A_TIME) };
            (nanos, self.0) = (nanos_of(fraction), rest);
        }
        // Recent versions of ICU put a narrow space before AM and PM.
        self.0 = self.0.strip_prefix("\u{202f}".as_bytes()).unwrap_or(self.0);
        self.skip(b" ");
        if let Some(half) = self.word(&["am", "pm"]).or_else(|| self.dotted_half()) {
            hour = Some(hour % 12 + 12 * half).filter(|_| (1..=12).contains(&hour)).ok_or(NOT_A_TIME)?;
            self.skip(b" ");
        }
        if hour > 23 || minute > 59 || second > 60 {
            return Err(NOT_A_TIME);
        }
        // A leap second counts as the one before it.
        Ok((Instant { seconds: (3600 * hour + 60 * minute + second.min(59)).into(), nanos }, self.zone()?))
    }

    /// 0 after `a.m.`, and 1 after `p.m.`.
    #[inline(always)]
    fn dotted_half(&mut self) -> Option<i32> {
        let (start, rest) = self.0.split_at_checked(4)?;
        let half = [b"a.m.", b"p.m."].iter().position(|half| start.eq_ignore_ascii_case(*half))?;
        self.0 = rest;
        Some(half as i32)
    }

    fn zone(&mut self) -> Parsed<Option<i32>> {
        let (name, rest) = self.0.split_at(self.0.iter().take_while(|byte| byte.is_ascii_alphabetic()).count());
        let known = || ZONES.iter().find(|(known, _)| known.as_bytes().eq_ignore_ascii_case(name))?.1;
        let named = if name.is_empty() { None } else { known() };
        if !name.is_empty() && named.is_none() {
            return Err(ValueError::as_it("has a zone's name that does not tell its offset")
                .advise("write it as an offset")
                .ambiguous());
        }
        self.0 = rest;
        let ([sign @ (b'+' | b'-'), rest @ ..], 0) = (rest, named.unwrap_or(0)) else { return Ok(named) };
        self.0 = rest;
        let (hours, _) = self.number(2)?;
        self.skip(b":");
        let minutes = self.number(2).map_or(0, |(minutes, _)| minutes);
        let ahead = Some(60 * hours + minutes).filter(|_| hours < 24 && minutes < 60).ok_or(NOT_A_TIME)?;
        // Mail and Go name the zone after its offset.
        match self.0 {
            [b' ', b'(', .., b')'] => self.0 = &[],
            [b' ', name @ ..] if name.len() < 6 && name.iter().all(u8::is_ascii_uppercase) => self.0 = &[],
            _ => {}
        }
        Ok(Some(if *sign == b'-' { -ahead } else { ahead }))
    }
}

/// A zone of the tz database, or one as a time may name it. So `UTC+2` is ahead of UTC, and not behind as in POSIX.
pub(crate) fn parse_zone(name: &str) -> Option<TimeZone> {
    let fixed = || {
        let mut text = Text(name.as_bytes());
        let minutes = text.zone().ok()?.filter(|_| text.0.is_empty() && name.contains(['+', '-', 'Z']))?;
        Offset::from_seconds(60 * minutes).ok().map(TimeZone::fixed)
    };
    TimeZone::get(name).ok().or_else(fixed)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn utc(text: &str, dates: Option<Dates>) -> Parsed<String> {
        let Instant { seconds, nanos } = parse(text.as_bytes(), dates)?.instant(None);
        Ok((EPOCH + SignedDuration::new(seconds, nanos as i32)).to_string())
    }

    #[test]
    fn spellings_of_one_time_alone_and_among_blanks() {
        let spellings = "2026-03-14T15:09:26Z|2026-03-14 15:09:26|2026/3/14 15:09:26 UTC|20260314T150926Z|20260314150926|\
            2026-03-14T16:39:26+01:30|2026-03-15 01:09:26.000+10|[14/Mar/2026:08:09:26 -0700]|Sat, 14 Mar 2026 15:09:26 GMT|\
            Sat Mar 14 15:09:26 UTC 2026|March 14th, 2026 3:09:26 PM|14.03.2026 15:09:26|14/03/2026 15:09:26|\
            3/14/2026 3:09:26 pm|14-MAR-2026 15:09:26|1773500966|1773500966.0|1773500966000|1773500966000000000|\
            2026-03-14 7:09:26 PST|2026-03-14 4:09:26 p.m. +01:00|[2026-03-14 15:09:26,000]";
        for text in spellings.split('|') {
            assert_eq!(utc(text, None).as_deref(), Ok("2026-03-14T15:09:26"), "{text}");
            for rest in ["", " INFO 12:30", " -1234 PM"] {
                let first_field = text.find(' ').unwrap_or(text.len());
                assert_eq!(extent(format!("{text}{rest}").as_bytes(), first_field), text.len(), "{text}{rest}");
            }
        }
    }

    #[test]
    fn what_can_be_read_two_ways_names_its_option() {
        assert_eq!(utc("03/04/2026", None), Err(TWO_ORDERS));
        for text in ["46000", "990101120000"] {
            assert!(utc(text, None).unwrap_err().advice.unwrap().contains("unix"));
        }
        assert_eq!(utc("03/04/2026", Some(Dates::DayFirst)).unwrap(), "2026-04-03T00:00:00");
        assert_eq!(utc("03/04/2026", Some(Dates::MonthFirst)).unwrap(), "2026-03-04T00:00:00");
        assert_eq!(utc("-1.25", Some(Dates::Unix)).unwrap(), "1969-12-31T23:59:58.75");
        assert_eq!(utc("990101120000", Some(Dates::Unix)).unwrap(), "2001-05-17T12:05:20");
        for text in ["Mar 2026", "202603011015", "Sun, 01 Mar 2026 10:00:00 +0100 (CET)"] {
            assert!(utc(text, None).unwrap().starts_with("2026-03-01"));
        }
        let refused =
            "2026-02-30|2026-03-04 25:00|2026-03-04x|3/4/26|2026-03-04 10:00 CST|soon|99999999|2026-060|2026030110";
        refused.split('|').for_each(|text| assert!(utc(text, None).is_err(), "{text}"));
    }

    #[test]
    fn no_text_panics_and_the_iso_path_agrees_with_jiff() {
        let pieces =
            ["2026", "9999", "0000", "12", "31", "0", "-", "/", ".", ":", " ", "T", "Z", "+", "Mar", "pm", "[", "99"];
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..100_000 {
            let text: String = (0..rng.usize(..12)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            _ = parse(text.as_bytes(), rng.bool().then_some(Dates::Unix));
            assert!(extent(text.as_bytes(), text.find(' ').unwrap_or(0)) <= text.len());

            let time =
                Instant { seconds: rng.i64(-62_000_000_000..250_000_000_000), nanos: 1000 * rng.u32(..1_000_000) };
            let mut text = (EPOCH + SignedDuration::new(time.seconds, time.nanos as i32)).to_string().into_bytes();
            assert_eq!(parse_iso(&text).map(|written| written.instant(None)), Some(time));
            let at = rng.usize(..text.len());
            text[at] = b"0139-:T. Z/"[rng.usize(..11)];
            assert!(parse_iso(&text).is_none_or(|quick| parse(&text, None) == Ok(quick)), "{}", text.escape_ascii());
        }
    }
}
