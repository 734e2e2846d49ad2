//! What the values of a column have in common: one decimal mark, one currency, one order of day and month.
//!
//! The first rows settle what a single value leaves open. Where they do not, what the later rows show is tallied, and
//! a job fails at its end if those disagree.

use super::Type;
use super::columns::Conventions;
use crate::typed::{Field, Kind, Typing};
use crate::value::is_missing_mark;
use crate::value::number::Marks;
use crate::value::spreadsheet::{self, CURRENCIES};
use crate::value::time::{self, Dates};
use crate::{Error, Format, Result, Schema, Signature, Tally};

/// What most of a column's first values are.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Looks {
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
pub(crate) struct ColumnProfile {
    pub(super) looks: Looks,
    /// The type that a typed table gives it as a key.
    pub(super) natural: Option<Type>,
    /// Whether a typed table has it as integers.
    pub(super) is_integer: bool,
    pub(super) is_json: bool,
    /// Whether it is of JSON, and its first values are not all strings.
    pub(super) is_typed_json: bool,
    /// Whether the first rows have a number that can only have a decimal point, and one that can only have a comma.
    pub(super) shows_marks: [bool; 2],
    /// Whether they have one such as `1.234,5`, whose point can only group thousands.
    pub(super) groups_by_points: bool,
    pub(super) currency: Option<usize>,
    pub(super) order: Option<Dates>,
    /// Whether its file's separator leaves the decimal mark open, and whether that file shows decimal commas.
    pub(super) has_open_mark: bool,
    pub(super) is_beside_commas: bool,
    /// The type that an earlier step has given it as a key.
    pub(super) key_type: Option<Type>,
    /// The decimal mark of its cells, if an earlier step has computed them.
    pub(super) written_mark: Option<u8>,
    /// Whether its numbers come from a division, and so are rounded in its cells.
    pub(crate) is_approximate: bool,
}

impl ColumnProfile {
    /// That of computed numbers.
    pub(crate) fn of_numbers(has_commas: bool, is_approximate: bool) -> Self {
        let (key_type, written_mark) = (Some(Type::Num), Some(if has_commas { b',' } else { b'.' }));
        Self { looks: Looks::Number, key_type, written_mark, is_approximate, ..Self::default() }
    }

    /// That of computed text.
    pub(crate) fn of_text() -> Self {
        Self { looks: Looks::Text, key_type: Some(Type::Text), ..Self::default() }
    }

    /// The same, where only its cells are left, and they are compared as `kind` unless the user names another type.
    pub(crate) fn keyed_as(self, kind: Type) -> Self {
        Self { key_type: self.key_type.filter(|_| matches!(kind, Type::Period(_))).or(Some(kind)), ..self.rounded() }
    }

    /// The same, where only its cells are left.
    pub(crate) fn rounded(self) -> Self {
        Self { is_approximate: false, ..self }
    }

    /// The same, as the column `field` of a typed table.
    pub(super) fn in_field(self, field: &Field) -> Self {
        let (looks, natural) = match &field.kind {
            _ if field.typing == Typing::Open => return Self { natural: None, is_integer: false, ..self },
            kind if kind.is_number() || field.typing == Typing::Figure => (Looks::Number, Type::Num),
            kind if kind.is_instant() => (Looks::Time, Type::Time),
            Kind::Null => (Looks::Unknown, Type::Text),
            _ => (Looks::Text, Type::Text),
        };
        let (is_integer, Self { key_type, is_approximate, .. }) = (matches!(field.kind, Kind::Int { .. }), self);
        Self { looks, natural: Some(natural), is_integer, key_type, is_approximate, ..Self::default() }
    }

    pub(super) fn of(sample: &[Vec<u8>], schema: &Schema, conventions: &Conventions) -> Self {
        let is_json = schema.format == Format::JsonLines;
        let is_typed_json = is_json && (sample.is_empty() || sample.iter().any(|cell| !cell.starts_with(b"\"")));
        let (has_open_mark, is_beside_commas) =
            (matches!(schema.separator, Some(b';' | b'\t')), schema.shows_decimal_commas);
        let mut profile = Self { is_json, is_typed_json, has_open_mark, is_beside_commas, ..Self::default() };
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

    /// How the marks in a number of a file with `schema` are read.
    pub(super) fn marks(&self, schema: &Schema, conventions: &Conventions) -> Marks {
        let is_open = self.has_open_mark;
        match (self.written_mark.or(conventions.decimal_mark), self.shows_marks) {
            _ if self.natural == Some(Type::Num) => Marks::Given(b'.'),
            (Some(mark), _) => Marks::Given(mark),
            (_, [false, true]) if self.groups_by_points => Marks::Given(b','),
            (_, [false, true]) if is_open || self.currency.is_some() => Marks::CommaSeen,
            (_, [true, false]) => Marks::PointSeen,
            _ if self.is_beside_commas || schema.shows_decimal_commas => Marks::CommaSeen,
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

    pub(super) fn sign(&self, signature: &mut Signature) {
        let marks = [&self.decimal_comma, &self.point_before_three];
        marks.into_iter().chain(&self.orders).chain(&self.currencies).for_each(|tally| signature.keep(tally));
    }
}
