//! What is known of the values of a column before its rows are read, and what they may yet contradict as they are parsed.

use std::sync::OnceLock;

use super::{ColumnId, Frame, Type};
use crate::base::error::Assumed;
use crate::value::number::Marks;
use crate::value::spreadsheet::{self, CURRENCIES};
use crate::value::typed::{Class, Inference, Kind};
use crate::{Error, Result, Tally};

#[derive(Clone, Debug, Default)]
pub(crate) struct Profile {
    pub(crate) inferred: Inference,
    /// The type of a key that names none.
    pub(crate) key_type: Type,
    /// The decimals that its numbers are rounded at when they are printed, if they come from a division.
    pub(crate) decimals: Option<u32>,
    /// Whether its computed numbers are printed with a decimal comma.
    pub(crate) prints_comma: bool,
}

impl Profile {
    /// That of values whose class no spelling has a say in.
    pub(crate) fn of_class(class: Class) -> Self {
        Self::of_text(Inference::of_class(class))
    }

    /// That of JSON values which no reader has looked at.
    pub(super) fn of_json() -> Self {
        Self { key_type: Type::Json, ..Self::default() }
    }

    pub(super) fn of_kind(kind: &Kind) -> Self {
        let profile = Self::of_text(Inference::of_kind(kind));
        Self { key_type: if kind.is_number() || kind.is_instant() { profile.key_type } else { Type::Text }, ..profile }
    }

    pub(crate) fn of_text(inferred: Inference) -> Self {
        let key_type = match inferred.class {
            _ if inferred.doubt.is_some() => Type::Text,
            _ if inferred.is_plain => Type::Plain,
            Class::Unknown if inferred.has_marks => Type::Plain,
            Class::Number => Type::Num,
            Class::Time => Type::Time,
            Class::TimeOfDay => Type::TimeOfDay,
            Class::Bool => Type::Bool,
            Class::Unknown | Class::Text => Type::Text,
        };
        Self { inferred, key_type, ..Self::default() }
    }

    /// That of a column which has the values of both. One that is [unknown](Class::Unknown) is taken to have none.
    pub(super) fn with(&self, other: &Self) -> Self {
        let [one, two] = [self.inferred, other.inferred];
        let common = |one: Class, two: Class, otherwise: Class| match (one, two) {
            (Class::Unknown, known) | (known, Class::Unknown) => known,
            _ if one == two => one,
            _ => otherwise,
        };
        let class = common(one.class, two.class, Class::Text);
        let is_plain = |own: &Inference| own.is_plain || own.class == Class::Unknown;
        let among_text = |own: &Inference| if own.seems == Class::Text { Class::Unknown } else { own.seems };
        let profile = Self::of_text(Inference {
            class,
            seems: Some(common(among_text(&one), among_text(&two), Class::Text))
                .filter(|&own| own != Class::Unknown)
                .unwrap_or(class),
            doubt: [one, two].into_iter().filter(|own| own.class == class).find_map(|own| own.doubt),
            is_plain: is_plain(&one) && is_plain(&two) && matches!(class, Class::Number | Class::Time),
            has_marks: one.has_marks || two.has_marks,
            marks: if one.marks == Marks::Point { two.marks } else { one.marks },
            order: one.order.or(two.order),
            unit: one.unit.max(two.unit),
        });
        let is_json = [self, other].iter().any(|own| own.key_type == Type::Json);
        Self {
            key_type: if is_json { Type::Json } else { profile.key_type },
            decimals: self.decimals.or(other.decimals),
            ..profile
        }
    }
}

/// What the values of a column have shown as they were parsed, on every thread.
#[derive(Debug, Default)]
pub(super) struct Seen {
    pub(super) currencies: [Tally; CURRENCIES.len()],
    /// Unix times in seconds, and in each finer unit.
    pub(super) units: [Tally; 4],
    /// For a number that a column is compared with: whether a cell has equalled it, and the error if only one such as `01` has.
    pub(super) equalled: Tally,
    pub(super) padded: OnceLock<String>,
    /// For typed text that is taken in its order: whether it has had a word, a number, and a cell of another length than the first.
    texts: [Tally; 3],
    first_len: OnceLock<usize>,
}

/// Notes that something has been seen. Threads share the tally, so it is written only once.
#[inline]
pub(super) fn note(seen: &Tally) {
    if seen.get() == 0 {
        seen.add(1);
    }
}

impl Seen {
    /// Notes what the cells of a `column` of text look like, until one is a word.
    pub(super) fn note_texts(&self, frame: &Frame<'_>, column: ColumnId) {
        let ([words, numbers, uneven], conventions) = (&self.texts, &frame.columns[column].conventions);
        if words.get() > 0 {
            return;
        }
        for cell in frame.text(column).values.iter().filter(|cell| !cell.is_empty()) {
            let is_digits = cell.iter().all(u8::is_ascii_digit);
            if is_digits || spreadsheet::parse(cell, Marks::Either).is_ok() {
                note(numbers);
            } else if !conventions.is_missing(cell) {
                return note(words);
            }
            if !is_digits || *self.first_len.get_or_init(|| cell.len()) != cell.len() {
                note(uneven);
            }
        }
    }

    /// Fails if the later rows have shown that the reading of the earlier ones may be wrong.
    pub(super) fn check(&self, name: &str) -> Result<()> {
        let kinds = |tallies: &[Tally]| tallies.iter().filter(|tally| tally.get() > 0).count();
        if kinds(&self.currencies) > 1 {
            Err(Error::data(format!(
                "column {name} has amounts in several currencies; keep the lines of one with --where"
            )))
        } else if kinds(&self.units) > 1 {
            let advice = "--dates unix reads text in the unit of the longest; or make them all seconds with --let";
            Err(Error::data(format!("column {name} has Unix times whose lengths show several units; {advice}"))
                .assuming(Assumed::Types))
        } else if self.texts.each_ref().map(|tally| tally.get() > 0) == [false, true, true] {
            Err(Error::data(format!(
                "column {name} is text, but has only numbers; write {name}:num, {name}:version or {name}:text"
            )))
        } else {
            self.padded.get().filter(|_| self.equalled.get() == 0).map_or(Ok(()), |why| Err(Error::data(why.as_str())))
        }
    }

    pub(super) fn tallies(&self) -> impl Iterator<Item = Tally> {
        self.currencies.iter().chain(&self.units).chain(&self.texts).cloned()
    }
}
