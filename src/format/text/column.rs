//! A column as the user names it, and the field that it stands for.

use super::batch::MAX_FIELDS;
use super::escapes::{dotted, split_unescaped, unescape};
use crate::base::error::{Error, Result};
use crate::value::text::as_text;

#[derive(Clone, Debug)]
pub(super) struct Column {
    /// With its backslashes removed.
    pub(super) name: String,
    pub(super) number: Option<usize>,
    /// The name, cut at its dots.
    pub(super) path: Vec<String>,
    /// Whether it is no error if the table lacks it.
    pub(super) optional: bool,
    /// Whether no other case or spacing matches it.
    pub(super) exact: bool,
}

/// A name without what people vary: its case, and the spaces round it.
pub(crate) fn loosely(name: &[u8]) -> String {
    as_text(name).trim().to_lowercase()
}

/// Asks whether the one of `names` that is most like `wanted` was meant, if any is much like it.
pub(crate) fn suggest(wanted: &str, names: &[Vec<u8>]) -> Option<String> {
    let wanted = loosely(wanted.as_bytes());
    let likeness = |name: &&Vec<u8>| (1000.0 * strsim::normalized_damerau_levenshtein(&loosely(name), &wanted)) as u32;
    let nearest = names.iter().rev().max_by_key(likeness).filter(|name| likeness(name) >= 600)?;
    Some(format!("did you mean '{}'?", as_text(nearest).trim()))
}

impl Column {
    pub(super) fn parse(text: &str) -> Self {
        let path = split_unescaped(&dotted(text), b'.').map(unescape).collect();
        let digits =
            Some(text.trim()).filter(|text| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit()));
        let number = digits.map(|digits| digits.parse().unwrap_or(usize::MAX));
        Self { name: unescape(text), number, path, optional: false, exact: false }
    }

    pub(super) fn is_named(&self) -> bool {
        self.number.is_none()
    }

    /// A word that may as well be text is no reason to take a row for a header.
    pub(super) fn is_surely_named(&self) -> bool {
        self.is_named() && !self.exact
    }

    /// The field that it is, given the header's names.
    pub(super) fn resolve(&self, names: Option<&[Vec<u8>]>) -> Result<usize> {
        let name = &self.name;
        let width = names.map_or(MAX_FIELDS, <[_]>::len);
        match (self.number, names) {
            (Some(number), _) if (1..=width).contains(&number) => Ok(number - 1),
            (Some(_), _) => {
                let hint = if names.is_some() {
                    format!("; for a column of that name, write \\{name}")
                } else {
                    String::new()
                };
                Err(Error::usage(format!("there is no column {name}: they are numbered from 1 to {width}{hint}")))
            }
            (None, None) => Err(Error::usage(format!(
                "there is no header to find column '{name}' in; give its number, or say --header or --format"
            ))),
            (None, Some(names)) => {
                let matching =
                    |same: &dyn Fn(&[u8]) -> bool| (0..width).filter(|&field| same(&names[field])).collect::<Vec<_>>();
                let mut fields = matching(&|own| as_text(if self.exact { own.trim_ascii() } else { own }) == *name);
                if fields.is_empty() && !self.exact {
                    let wanted = loosely(name.as_bytes());
                    fields = matching(&|own| loosely(own) == wanted);
                }
                match fields[..] {
                    [field] => Ok(field),
                    [] => Err(self.not_found("there is no column", "the columns are", Some(names))),
                    [one, two, ..] => Err(Error::usage(format!(
                        "columns {} and {} are both '{name}'; give its number",
                        one + 1,
                        two + 1
                    ))),
                }
            }
        }
    }

    pub(super) fn not_found(&self, absent: &str, present: &str, names: Option<&[Vec<u8>]>) -> Error {
        const SHOWN: usize = 40;
        let names = names.unwrap_or_default();
        let mut list: Vec<String> =
            names.iter().take(SHOWN).map(|name| as_text(name).chars().take(60).collect()).collect();
        list.extend((names.len() > SHOWN).then(|| format!("and {} more", names.len() - SHOWN)));
        let mut error = Error::usage(format!("{absent} '{}'", self.name));
        if let Some(suggestion) = suggest(&self.name, names) {
            error = error.advise(&suggestion);
        }
        if names.first().is_some_and(|first| first.starts_with(b"#")) {
            error = error.advise("if the first lines are comments, say --comment '#'");
        }
        if list.is_empty() { error } else { error.advise(&format!("{present} {}", list.join(", "))) }
    }
}

/// How surely a word names a column.
#[cfg(feature = "ops")]
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    /// The word is a column only if the table has one of exactly that name.
    Exact,
    /// The word is a column under one reading of an expression, or of one side of a join.
    Optional,
    Required,
}

/// The field that a user means by `spelt`, among columns that have `names` or only numbers.
#[cfg(feature = "ops")]
pub(crate) fn find_field(spelt: &str, is_exact: bool, names: Option<&[Vec<u8>]>) -> Result<usize> {
    Column { exact: is_exact, ..Column::parse(spelt) }.resolve(names)
}
