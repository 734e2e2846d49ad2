//! JSON Lines: checks each record, and finds the selected paths in it.

pub(super) mod document;
mod paths;
mod template;

use std::ops::Range;

use self::paths::{Match, Paths};
use self::template::Templates;
use super::batch::Layout;
use super::column::Column;
use crate::value::text::json::Malformed;

/// Whether `records` have each column only under another case or with spaces. If one has the very name, a member with a
/// similar one is another column.
pub(super) fn loose_columns<'r>(records: impl Iterator<Item = &'r [u8]>, columns: &[Column]) -> Vec<bool> {
    let (paths, mut values) = (Paths::new(columns), vec![(Match::None, 0..0); columns.len()]);
    for record in records {
        if values.iter().all(|(found, _)| *found > Match::Loose) {
            break;
        }
        _ = paths.find(record, &mut values, &mut |_, _| {});
    }
    values.iter().zip(columns).map(|((found, _), column)| *found == Match::Loose && !column.exact).collect()
}

/// Finds the columns in one record after another, by the template of an earlier one where that fits.
pub(super) struct Finder<'s> {
    paths: Paths,
    loose: &'s [bool],
    templates: Templates,
    misses: u32,
    values: Vec<(Match, Range<usize>)>,
    /// Whether any record has had each column.
    pub(super) found: Vec<bool>,
    /// A column that the first records have only under a similar name, and a later one under its very name.
    pub(super) respelt: Option<usize>,
}

impl<'s> Finder<'s> {
    /// After so many records of unknown shapes, only one in so many becomes a template.
    const PATIENCE: u32 = 32;

    pub(super) fn new(columns: &[Column], loose: &'s [bool]) -> Self {
        let (values, found) = (vec![(Match::None, 0..0); columns.len()], vec![false; columns.len()]);
        Self {
            paths: Paths::new(columns),
            loose,
            templates: Templates::default(),
            misses: 0,
            values,
            found,
            respelt: None,
        }
    }

    /// Checks the record `data[text]`, and adds a field for each column. One that is missing or null is empty.
    #[inline(always)]
    pub(super) fn split(&mut self, data: &[u8], text: Range<usize>, layout: &mut Layout) -> Result<(), Malformed> {
        let mut push = |value: Range<usize>| {
            let is_null = data[text.start + value.start] == b'n';
            layout.push_field(text.start + value.start, text.start + if is_null { value.start } else { value.end });
        };
        if let Some(values) = self.templates.follow(&data[text.start..], text.len()) {
            values.for_each(push);
            return Ok(());
        }
        self.parse(&data[text.clone()])?;
        self.values.iter().for_each(|(_, value)| push(value.clone()));
        Ok(())
    }

    #[inline(never)]
    fn parse(&mut self, record: &[u8]) -> Result<(), Malformed> {
        let (learns, mut leaves) =
            (self.misses < Self::PATIENCE || self.misses.is_multiple_of(Self::PATIENCE), Vec::new());
        self.misses = self.misses.wrapping_add(1);
        self.values.fill((Match::None, 0..0));
        let mut note = |leaf, is_on_path| {
            if learns && leaves.len() <= Templates::MOST_VALUES {
                leaves.push((leaf, is_on_path));
            }
        };
        self.paths.find(record, &mut self.values, &mut note)?;
        let is_respelt = |((found, _), loose): (&(Match, _), &bool)| *loose && *found > Match::Loose;
        self.respelt = self.respelt.or_else(|| self.values.iter().zip(self.loose).position(is_respelt));
        for ((value, loose), found) in self.values.iter_mut().zip(self.loose).zip(&mut self.found) {
            if value.0 == Match::Loose && !loose {
                *value = (Match::None, 0..0);
            }
            *found |= value.0 != Match::None;
        }
        if learns {
            // A column that holds another is no single value of a template.
            let slot = |(found, value): &(Match, Range<usize>)| match found {
                Match::None => Some(None),
                _ => leaves.iter().position(|(leaf, _)| leaf == value).map(Some),
            };
            let slots: Option<Vec<_>> = self.values.iter().map(slot).collect();
            slots.into_iter().for_each(|slots| self.templates.add(record, &leaves, slots));
        }
        Ok(())
    }
}

/// Finds one column in any JSON value.
#[cfg(feature = "ops")]
pub(crate) struct PathFinder(Paths, String);

#[cfg(feature = "ops")]
impl PathFinder {
    pub(crate) fn new(spelt: &str) -> Self {
        let column = Column::parse(spelt);
        Self(Paths::new(std::slice::from_ref(&column)), column.name)
    }

    pub(crate) fn name(&self) -> &str {
        &self.1
    }

    pub(crate) fn find<'j>(&self, json: &'j [u8]) -> Option<&'j [u8]> {
        let mut values = [(Match::None, 0..0)];
        self.0.find(json, &mut values, &mut |_, _| {}).ok()?;
        let [(found, value)] = values;
        (found != Match::None).then(|| &json[value])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_record_that_follows_a_template_has_the_values_that_parsing_finds() {
        let (columns, mut rng) =
            (["a", "b.c", "the longest name of all"].map(Column::parse), fastrand::Rng::with_seed(1));
        let (mut finder, mut followed) = (Finder::new(&columns, &[false; 3]), 0);
        for round in 0..20_000 {
            let member = |_| {
                let name = ["a", "b", "x", "the longest name of all", "a2", "b2", "c2", "d2", "e2"]
                    [rng.usize(..4 + round / 4000)];
                format!("\"{name}\":{}", rng.choice(["1", "\"}\"", "null", "{\"c\":22}", "{\"d\":[]}"]).unwrap())
            };
            let record = format!("{{{}}}", (0..1 + round % 3).map(member).collect::<Vec<_>>().join(","));
            let padded = format!("{record}\n{:16}", "");
            let found = finder.templates.follow(padded.as_bytes(), record.len()).map(Vec::from_iter);
            if let Some(found) = found {
                let mut fresh = Finder::new(&columns, &[false; 3]);
                fresh.parse(record.as_bytes()).unwrap();
                assert!(fresh.values.into_iter().map(|(_, value)| value).eq(found), "{record}");
                followed += 1;
            } else {
                finder.parse(record.as_bytes()).unwrap();
            }
        }
        assert!(followed > 4000, "{followed}");
    }
}
