//! The selected columns as a tree of names, and the walk through a record that finds them.

use std::ops::Range;

use crate::format::text::column::{Column, loosely};
use crate::value::text::json::{Child, Malformed, each_child, unescape, value_end, whole};

/// How well a member matched a column. A better match replaces a worse one, and a later an equal one.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Match {
    None,
    Loose,
    Path,
    Exact,
}

/// The steps that can be taken from one object or array.
#[derive(Default)]
pub(super) struct Paths(Vec<Step>);

struct Step {
    name: String,
    /// The item of an array that it stands for too.
    item: Option<usize>,
    /// The columns that end here, with the best match that this way to them gives.
    columns: Vec<(usize, Match)>,
    below: Paths,
}

/// Takes each value that the walk does not go into, and whether it would have, had that been an object or an array.
type Leaves<'a> = dyn FnMut(Range<usize>, bool) + 'a;

impl Paths {
    pub(super) fn new(columns: &[Column]) -> Self {
        let mut root = Self::default();
        for (index, column) in columns.iter().enumerate() {
            // A column's number counts from 1, but a step of a path from 0, as in JSON's own paths.
            root.step(&column.name, column.number.and_then(|number| number.checked_sub(1)))
                .columns
                .push((index, Match::Exact));
            if let [first, rest @ ..] = &column.path[..]
                && !rest.is_empty()
            {
                let first = root.step(first, first.parse().ok());
                let last = rest.iter().fold(first, |step, name| step.below.step(name, name.parse().ok()));
                last.columns.push((index, Match::Path));
            }
        }
        root
    }

    fn step(&mut self, name: &str, item: Option<usize>) -> &mut Step {
        let known = self.0.iter().position(|step| step.name == name && step.item == item);
        let index = known.unwrap_or_else(|| {
            self.0.push(Step { name: name.into(), item, columns: Vec::new(), below: Self::default() });
            self.0.len() - 1
        });
        &mut self.0[index]
    }

    /// Checks `record`, and notes in `values` where each column is.
    pub(super) fn find(
        &self,
        record: &[u8],
        values: &mut [(Match, Range<usize>)],
        leaves: &mut Leaves<'_>,
    ) -> Result<(), Malformed> {
        whole(record, |at| match record.get(at) {
            Some(b'{' | b'[') => self.walk(record, (at, 0), Match::Exact, values, leaves),
            _ => value_end(record, at, 0),
        })
    }

    fn walk(
        &self,
        json: &[u8],
        (start, depth): (usize, u32),
        so_far: Match,
        values: &mut [(Match, Range<usize>)],
        leaves: &mut Leaves<'_>,
    ) -> Result<usize, Malformed> {
        each_child(json, start, depth, |child, at| {
            let (mut end, mut is_leaf, mut is_on_path) = (None, true, false);
            for step in &self.0 {
                let found = so_far.min(step.matches(child));
                if found == Match::None {
                    continue;
                }
                is_on_path |= !step.below.0.is_empty();
                let value = if !step.below.0.is_empty() && matches!(json.get(at), Some(b'{' | b'[')) {
                    is_leaf = false;
                    at..step.below.walk(json, (at, depth + 1), found, values, leaves)?
                } else {
                    at..end.map_or_else(|| value_end(json, at, depth + 1), Ok)?
                };
                end = Some(value.end);
                for &(column, best) in &step.columns {
                    if found.min(best) >= values[column].0 {
                        values[column] = (found.min(best), value.clone());
                    }
                }
            }
            let end = end.map_or_else(|| value_end(json, at, depth + 1), Ok)?;
            if is_leaf {
                leaves(at..end, is_on_path);
            }
            Ok(end)
        })
    }
}

#[inline(always)]
fn is_plain(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b'!'..=b'~').contains(byte) && *byte != b'\\')
}

impl Step {
    #[inline(always)]
    fn matches(&self, child: Child<'_>) -> Match {
        match (child, self.name.as_bytes()) {
            (Child::Item(index), _) if self.item == Some(index) => Match::Exact,
            (Child::Item(_), _) => Match::None,
            // Nearly every name is told by its first byte.
            (Child::Member([_, first, _, ..]), [wanted, ..])
                if !first.eq_ignore_ascii_case(wanted) && is_plain(&[*first, *wanted]) =>
            {
                Match::None
            }
            (Child::Member(spelt), wanted) => compare(spelt, wanted),
        }
    }
}

fn compare(spelt: &[u8], wanted: &[u8]) -> Match {
    let name = &spelt[1..spelt.len() - 1];
    if name == wanted && !name.contains(&b'\\') {
        return Match::Exact;
    }
    if is_plain(name) && is_plain(wanted) {
        return if name.eq_ignore_ascii_case(wanted) { Match::Loose } else { Match::None };
    }
    match unescape(spelt) {
        name if name == wanted => Match::Exact,
        name if loosely(&name) == loosely(wanted) => Match::Loose,
        _ => Match::None,
    }
}
