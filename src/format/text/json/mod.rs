//! JSON Lines: checks each record, and finds the selected paths in it.

pub(super) mod document;
mod paths;
mod template;

use std::ops::Range;

use self::paths::{Match, Paths};
use self::template::Template;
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
    template: Template,
    /// For each column, the template's value that it is.
    slots: Vec<Option<usize>>,
    misses: u32,
    values: Vec<(Match, Range<usize>)>,
    /// Whether any record has had each column.
    pub(super) found: Vec<bool>,
    /// A column that the first records have only under a similar name, and a later one under its very name.
    pub(super) respelt: Option<usize>,
}

impl<'s> Finder<'s> {
    /// Where records differ in shape, only one in so many becomes the template.
    const PATIENCE: u32 = 32;

    pub(super) fn new(columns: &[Column], loose: &'s [bool]) -> Self {
        let (values, found) = (vec![(Match::None, 0..0); columns.len()], vec![false; columns.len()]);
        Self {
            paths: Paths::new(columns),
            loose,
            template: Template::default(),
            slots: Vec::new(),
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
        if self.template.follow(&data[text.start..], text.len()).is_some() {
            self.slots.iter().for_each(|slot| push(slot.map_or(0..0, |slot| self.template.value(slot))));
        } else {
            self.parse(&data[text.clone()])?;
            self.values.iter().for_each(|(_, value)| push(value.clone()));
        }
        Ok(())
    }

    #[inline(never)]
    fn parse(&mut self, record: &[u8]) -> Result<(), Malformed> {
        let (learns, mut leaves) = (self.misses.is_multiple_of(Self::PATIENCE), Vec::new());
        self.misses = self.misses.wrapping_add(1);
        self.values.fill((Match::None, 0..0));
        let mut note = |leaf, is_on_path| {
            if learns && leaves.len() <= Template::MOST_VALUES {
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
            self.template = slots.as_ref().and_then(|_| Template::of(record, &leaves)).unwrap_or_default();
            self.slots = slots.unwrap_or_default();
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
