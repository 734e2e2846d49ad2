//! Compares cells of different formats by their values.

use crate::frame::{Column, is_same_json, respell};
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, Number};
use crate::value::text::{excerpt, json};
use crate::value::time;
use crate::value::typed::{Class, Kind};
use crate::{Error, Result};

/// A cell, and the column that it is of. If that is a whole record of JSON, the cell is as that spells it.
#[derive(Clone, Copy)]
pub(super) struct Value<'v> {
    pub(super) cell: &'v [u8],
    pub(super) column: &'v Column,
    pub(super) is_json: bool,
}

impl Value<'_> {
    /// Whether it is spelt as JSON, or is a nested value, which is printed so.
    fn is_spelt_as_json(self) -> bool {
        self.is_json || self.column.kind().is_some_and(Kind::is_nested)
    }

    /// What it shows its column to have, unless it is text that may be anything.
    fn class(self) -> Option<Class> {
        match self.cell {
            _ if !self.is_json => self.column.kind().map(|_| self.column.class()),
            [b'-' | b'0'..=b'9', ..] => Some(Class::Number),
            [b't' | b'f', ..] => Some(Class::Bool),
            _ => None,
        }
    }

    /// It in the plain spelling of a `class`, or else as it is. A missing value is empty.
    fn plain(self, class: Class) -> Result<Vec<u8>> {
        let (text, mut plain) = (if self.is_json { json::unquoted(self.cell) } else { self.cell.into() }, Vec::new());
        let conventions = &self.column.conventions;
        if conventions.is_null(&text) || (class != Class::Text && conventions.is_missing(&text)) {
            return Ok(plain);
        } else if class == Class::Number && self.class() == Some(class) {
            return Ok(text.into());
        }
        match respell(&text, self.column, (class, conventions.zone.as_ref()), &mut plain) {
            Ok(true) => Ok(plain),
            Err(why) if why.is_ambiguous && self.column.class() == class => {
                let (name, advice) = (self.column.name(), why.advice.unwrap_or_default());
                Err(Error::data(format!("column {name}: '{}' {}; {advice}", excerpt(&text), why.fault)))
            }
            _ => Ok(text.into()),
        }
    }

    /// Writes it as a value of JSON. It is not one already.
    pub(super) fn write_json(self, out: &mut Vec<u8>) -> Result<()> {
        let class =
            Some(self.column.class()).filter(|_| self.column.profile.inferred.doubt.is_none()).unwrap_or(Class::Text);
        let is_bare = matches!(class, Class::Number | Class::Bool) || self.is_spelt_as_json();
        match self.plain(if is_bare { class } else { Class::Text })? {
            plain if plain.is_empty() => out.extend_from_slice(b"null"),
            plain if is_bare && json::check(&plain).is_ok() => out.extend(plain),
            plain => json::write_string(crate::value::text::as_text(&plain).as_bytes(), out),
        }
        Ok(())
    }
}

/// Whether two cells that are spelt differently have the same value.
pub(super) fn are_equal([old, new]: [Value<'_>; 2]) -> Result<bool> {
    let is_nested = |own: Value<'_>| {
        own.is_spelt_as_json() || (matches!(own.cell, [b'[' | b'{', ..]) && json::check(own.cell).is_ok())
    };
    if is_nested(old) && is_nested(new) && (old.is_spelt_as_json() || new.is_spelt_as_json()) {
        return Ok(is_same_nested(old.cell, new.cell));
    }
    let inferred = [old, new].into_iter().find(|own| !own.is_json).map_or(Class::Text, |own| own.column.class());
    let class = [old, new].into_iter().filter_map(Value::class).find(|&class| class != Class::Text).unwrap_or(inferred);
    // A number in a column of text is text, and so is one in a string of JSON.
    let is_text = |own: Value<'_>| match own.is_json {
        true => {
            own.cell.starts_with(b"\"")
                && class == Class::Number
                && !own.column.conventions.is_missing(&json::unquoted(own.cell))
        }
        false => own.column.class() == Class::Text,
    };
    let is_text = is_text(old) || is_text(new);
    let class = if is_text { Class::Text } else { class };
    let (one, two) = (old.plain(class)?, new.plain(class)?);
    Ok(one == two
        || (class == Class::Number && is_same_number(&one, &two))
        || (class == Class::Time && is_same_time(&one, &two)))
}

fn is_same_number(one: &[u8], other: &[u8]) -> bool {
    let value = |text| Decimal::of(&Number::parse(text, Marks::Given(b'.')).ok()?).ok();
    value(one).zip(value(other)).is_some_and(|(one, other)| one.minus(&other).sign().is_eq())
}

fn is_same_time(one: &[u8], other: &[u8]) -> bool {
    let value = |text| time::parse(text, None).ok().filter(|time| time.unit.is_none()).map(|time| time.instant(None));
    value(one).is_some_and(|one| Some(one) == value(other))
}

/// Whether two values of JSON are the same once they have a type: a struct has null for each member that an object lacks, and a
/// time has one spelling.
fn is_same_nested(one: &[u8], other: &[u8]) -> bool {
    let children = |value| {
        let mut children = Vec::new();
        json::children(value, |child, value| match child {
            json::Child::Member(name) => children.extend((value != b"null").then(|| (json::unquoted(name), value))),
            json::Child::Item(_) => children.push((Default::default(), value)),
        });
        children.sort_by(|one, other| one.0.cmp(&other.0));
        children
    };
    match (one, other) {
        (b"" | b"null", b"" | b"null") => true,
        ([b'{', ..], [b'{', ..]) | ([b'[', ..], [b'[', ..]) => {
            let (ones, others) = (children(one), children(other));
            ones.len() == others.len()
                && ones.iter().zip(&others).all(|(one, other)| one.0 == other.0 && is_same_nested(one.1, other.1))
        }
        ([b'"', ..], [b'"', ..]) if is_same_time(&json::unquoted(one), &json::unquoted(other)) => true,
        _ => is_same_json(one, other),
    }
}
