//! What the values of a column have in common: one decimal mark, one currency, one order of day and month.
//!
//! The first rows settle what a single value leaves open. Where they do not, what the later rows show is tallied, and
//! a job fails at its end if those disagree.

use super::Type;
use super::column::Conventions;
use crate::value::number::Marks;
use crate::value::spreadsheet::{self, CURRENCIES};
use crate::value::text::is_missing_mark;
use crate::value::time::{self, Dates};
use crate::value::typed::Kind;
use crate::{Error, Format, Result, Schema, Tally};

/// What most of a column's first values are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) enum Looks {
    /// The first rows have no value.
    #[default]
    Unknown,
    Number,
    Time,
    Text,
}

impl Looks {
    /// What the values of two columns look like together.
    pub(super) fn with(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unknown, known) | (known, Self::Unknown) => known,
            _ if self == other => self,
            _ => Self::Text,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    pub(crate) looks: Looks,
    /// The type of a key that names none.
    pub(crate) key_type: Type,
    /// Whether the first rows have a number that can only have a decimal point, and one that can only have a comma.
    pub(super) shows_marks: [bool; 2],
    /// Whether they have one such as `1.234,5`, whose point can only group thousands.
    pub(super) groups_by_points: bool,
    pub(super) currency: Option<usize>,
    pub(super) order: Option<Dates>,
    /// Whether its file's separator leaves the decimal mark open, and whether that file shows decimal commas.
    pub(super) has_open_mark: bool,
    pub(super) is_beside_commas: bool,
    /// The decimals that its numbers are rounded at when they are printed, if they come from a division.
    pub(crate) decimals: Option<u32>,
    /// Whether its computed numbers are printed with a decimal comma.
    pub(crate) prints_comma: bool,
}

impl Profile {
    pub(super) fn of_numbers() -> Self {
        Self { looks: Looks::Number, key_type: Type::Num, ..Self::default() }
    }

    /// That of JSON values which no sample has shown.
    pub(super) fn of_json() -> Self {
        Self { key_type: Type::Json, ..Self::default() }
    }

    pub(super) fn of_kind(kind: &Kind) -> Self {
        let (looks, key_type) = match kind {
            _ if kind.is_number() => (Looks::Number, Type::Num),
            _ if kind.is_instant() => (Looks::Time, Type::Time),
            Kind::Null => (Looks::Unknown, Type::Text),
            _ => (Looks::Text, Type::Text),
        };
        Self { looks, key_type, ..Self::default() }
    }

    pub(super) fn of_sample(sample: &[Vec<u8>], schema: &Schema, conventions: &Conventions) -> Self {
        let is_json = schema.format == Format::JsonLines;
        let is_typed_json = is_json && (sample.is_empty() || sample.iter().any(|cell| !cell.starts_with(b"\"")));
        let (has_open_mark, is_beside_commas) =
            (matches!(schema.separator, Some(b';' | b'\t')), schema.shows_decimal_commas);
        let key_type = if is_typed_json { Type::Json } else { Type::Text };
        let mut profile = Self { key_type, has_open_mark, is_beside_commas, ..Self::default() };
        let mut counts = [0; 3];
        for cell in sample {
            let cell = if let (true, [b'"', text @ .., b'"']) = (is_json, &cell[..]) { text } else { cell };
            if is_missing_mark(cell) {
                continue;
            }
            let [by_point, by_comma] = [b'.', b','].map(|mark| spreadsheet::parse(cell, Marks::Given(mark)).ok());
            if let Some((_, currency)) = by_point.or(by_comma) {
                profile.shows_marks[0] |= by_comma.is_none();
                profile.shows_marks[1] |= by_point.is_none();
                profile.groups_by_points |= by_point.is_none() && cell.contains(&b'.');
                profile.currency = profile.currency.or(currency);
                counts[0] += 1;
            } else if let Ok(written) = time::parse(cell, conventions.dates.or(Some(Dates::DayFirst))) {
                profile.order = profile.order.or(written.order);
                counts[1] += 1;
            } else {
                counts[2] += 1;
            }
        }
        let commonest =
            [Looks::Number, Looks::Time, Looks::Text].into_iter().zip(counts).rev().max_by_key(|(_, count)| *count);
        profile.looks = commonest.filter(|(_, count)| *count > 0).map_or(Looks::Unknown, |(looks, _)| looks);
        profile
    }

    /// How the marks in a number are read, in a file that may have shown decimal commas where the first has not.
    pub(super) fn marks(&self, shows_decimal_commas: bool, conventions: &Conventions) -> Marks {
        let is_open = self.has_open_mark;
        match (conventions.decimal_mark, self.shows_marks) {
            (Some(mark), _) => Marks::Given(mark),
            (_, [false, true]) if self.groups_by_points => Marks::Given(b','),
            (_, [false, true]) if is_open || self.currency.is_some() => Marks::CommaSeen,
            (_, [true, false]) => Marks::PointSeen,
            _ if self.is_beside_commas || shows_decimal_commas => Marks::CommaSeen,
            _ if is_open => Marks::Either,
            _ => Marks::Point,
        }
    }
}

/// What the values of a column have shown, on every thread.
#[derive(Clone, Debug, Default)]
pub(super) struct Seen {
    pub(super) decimal_comma: Tally,
    /// As in `1.500`, which was read as a decimal point.
    pub(super) point_before_three: Tally,
    /// Day first, and month first.
    pub(super) orders: [Tally; 2],
    pub(super) currencies: [Tally; CURRENCIES.len()],
}

/// Notes that something has been seen. Threads share the tally, so it is written only once.
#[inline]
pub(super) fn note(seen: &Tally) {
    if seen.get() == 0 {
        seen.add(1);
    }
}

impl Seen {
    /// Fails if the later rows have shown that the reading of the earlier ones may be wrong.
    pub(super) fn check(&self, name: &str) -> Result<()> {
        let kinds = |tallies: &[Tally]| tallies.iter().filter(|tally| tally.get() > 0).count();
        let conflict = if self.decimal_comma.get() > 0 && self.point_before_three.get() > 0 {
            "numbers such as 2,5 and such as 1.500; say which mark is decimal with --decimal-mark"
        } else if kinds(&self.orders) > 1 {
            "dates with the day first and with the month first; say which is right with --dates dmy or --dates mdy"
        } else if kinds(&self.currencies) > 1 {
            "amounts in several currencies; keep the lines of one with --where"
        } else {
            return Ok(());
        };
        Err(Error::data(format!("column {name} has {conflict}")))
    }

    pub(super) fn tallies(&self) -> impl Iterator<Item = Tally> {
        [&self.decimal_comma, &self.point_before_three].into_iter().chain(&self.orders).chain(&self.currencies).cloned()
    }
}
