//! Compares the old and the new rows of each key, and writes those that differ.

use std::borrow::Cow;
use std::collections::HashMap;

use super::columns::{Alignment, CHANGE, CHANGED, Shape};
use super::row::{self, Row};
use super::values::{Value, are_equal};
use super::{NEW, OLD};
use crate::frame::{Columns, is_same_json};
use crate::plan::{RowReducer, RowSink};
use crate::value::text::excerpt;
use crate::value::text::{as_text, json};
use crate::value::typed::packed::{self, Cell};
use crate::{Error, Result, TaskResult, Values};

#[derive(Clone, Copy)]
enum Change {
    Added,
    Removed,
    Changed,
    Unchanged,
}

/// By [`Change`].
const NAMES: [&str; 4] = ["added", "removed", "changed", "unchanged"];

#[derive(Clone)]
pub(super) struct Comparer<'p> {
    alignment: &'p Alignment,
    state: Comparison<'p>,
}

#[derive(Clone)]
struct Comparison<'p> {
    columns: &'p Columns,
    /// The first row of each side with the present key.
    rows: [Row; 2],
    /// The members of those rows that are not among the columns, with their numbers.
    late: HashMap<Vec<u8>, usize>,
    /// The names of the columns in which they differ.
    changed: Vec<u8>,
    /// Whether rows that are spelt the same are the same.
    is_same_shape: bool,
    counts: [u64; NAMES.len()],
}

impl<'p> Comparer<'p> {
    pub(super) fn new(alignment: &'p Alignment, columns: &'p Columns) -> Self {
        let ((rows, late, changed, counts), is_same_shape) =
            (Default::default(), alignment.shapes[OLD] == alignment.shapes[NEW]);
        Self { alignment, state: Comparison { columns, rows, late, changed, is_same_shape, counts } }
    }
}

impl RowReducer<[u8], [u8]> for Comparer<'_> {
    fn copies(&self) -> usize {
        3
    }

    #[inline(always)]
    fn reduce(&mut self, _: &[u8], values: &mut Values<'_, [u8], [u8]>, out: &mut RowSink<'_, '_, '_>) -> TaskResult {
        let Self { alignment, state } = self;
        let (is_whole, mut counts, mut is_same) = (alignment.keys[OLD].is_whole, [0_u64; 2], false);
        while let Some(packed) = values.next()? {
            let side = row::side_of(packed);
            counts[side] += 1;
            if counts[side] > 1 && !is_whole {
                return Err(state.repeated_key(alignment, side, packed).in_step(alignment.label.as_deref()).into());
            }
            if counts == [1, 1] && !is_whole && state.is_same_shape && row::is_same(&state.rows[OLD].packed, packed) {
                is_same = true;
            } else if counts[side] == 1 {
                packed.clone_into(&mut state.rows[side].packed);
            }
        }
        let (change, times) = match counts {
            [old, new] if new > old => (Change::Added, new - old),
            [old, new] if new < old => (Change::Removed, old - new),
            _ if is_same || is_whole || !state.find_changes(alignment)? => (Change::Unchanged, 0),
            _ => (Change::Changed, 1),
        };
        state.counts[change as usize] += times;
        if !matches!(change, Change::Changed) {
            state.counts[Change::Unchanged as usize] += counts[OLD].min(counts[NEW]);
        }
        (0..times).try_for_each(|_| out.write(|row| state.write(alignment, change, row)))
    }

    fn cleanup(&mut self, out: &mut RowSink<'_, '_, '_>) -> TaskResult {
        let counts = std::mem::take(&mut self.state.counts);
        NAMES.into_iter().zip(counts).for_each(|(name, count)| out.task().count("diff", name, count as i64));
        Ok(())
    }
}

fn is_json(alignment: &Alignment, side: usize) -> bool {
    matches!(alignment.shapes[side], Shape::Members(_))
}

impl Comparison<'_> {
    /// A cell of a row that has been split, if cells are compared by value and its side has such a column.
    fn value(&self, alignment: &Alignment, side: usize, column: usize) -> Option<Value<'_>> {
        let (sources, is_json) = (&alignment.sources.as_ref()?[side], is_json(alignment, side));
        let source = if is_json { alignment.cells[side][0] } else { *sources.get(&column)? };
        Some(Value { cell: self.rows[side].cell(column), column: &self.columns[source], is_json })
    }

    fn split(&mut self, alignment: &Alignment, sides: &[usize]) {
        self.late.clear();
        sides.iter().for_each(|&side| self.rows[side].split(alignment, &mut self.late));
    }

    /// The text of a cell of a row that has been split.
    fn text(&self, alignment: &Alignment, side: usize, column: usize) -> Cow<'_, [u8]> {
        let cell = self.rows[side].cell(column);
        if is_json(alignment, side) { json::unquoted(cell) } else { cell.into() }
    }

    /// The names of the columns after the named ones, if they are members of JSON.
    fn late_names(&self) -> Vec<&[u8]> {
        let mut late: Vec<_> = self.late.iter().map(|(name, column)| (column, &name[..])).collect();
        late.sort_unstable();
        late.into_iter().map(|(_, name)| name).collect()
    }

    /// Lists the columns in which the two rows differ, and tells whether there are any.
    #[inline(never)]
    fn find_changes(&mut self, alignment: &Alignment) -> Result<bool> {
        self.split(alignment, &[OLD, NEW]);
        let is_same = |column: usize| match self.rows.each_ref().map(|row| row.cell(column)) {
            _ if !is_json(alignment, OLD) || !is_json(alignment, NEW) => {
                let [old, new] = [OLD, NEW].map(|side| self.text(alignment, side, column));
                let [was_null, is_null] = self.rows.each_ref().map(|row| alignment.are_typed && row.is_null(column));
                match [OLD, NEW].map(|side| self.value(alignment, side, column)) {
                    [Some(one), Some(two)] if old != new => are_equal([one, two]),
                    _ => Ok(old == new && was_null == is_null),
                }
            }
            [b"" | b"null", b"" | b"null"] => Ok(true),
            [old, new] => Ok(is_same_json(old, new)),
        };
        let (mut changed, late, mut is_changed) = (Vec::new(), self.late_names(), false);
        for column in 0..self.rows[OLD].width().max(self.rows[NEW].width()) {
            if alignment.is_compared(column) && !is_same(column)? {
                changed.extend(std::mem::replace(&mut is_changed, true).then_some(b' '));
                changed.extend_from_slice(&name_of(alignment, &late, column));
            }
        }
        self.changed = changed;
        Ok(is_changed)
    }

    /// Adds the packed cells of the row of the result to `out`.
    #[inline(never)]
    fn write(&mut self, alignment: &Alignment, change: Change, out: &mut Vec<u8>) -> Result<()> {
        let side = if matches!(change, Change::Removed) { OLD } else { NEW };
        if !matches!(change, Change::Changed) {
            self.changed.clear();
            self.split(alignment, &[side]);
        }
        [NAMES[change as usize].as_bytes(), &self.changed].into_iter().for_each(|text| Cell::of_text(text).push(out));
        let row = &self.rows[side];
        let Some(width) = alignment.width else {
            let mut written = Ok(());
            packed::push_written(out, |out| match alignment.is_json {
                true => written = self.write_object(alignment, side, out),
                false => out.extend_from_slice(row.text()),
            });
            return written;
        };
        if is_json(alignment, side) && row.width() > width {
            let name = as_text(self.late_names()[row.width() - width - 1]);
            let error = Error::data(format!("the first records have no {name}, so the result has no column for it"));
            return Err(error.advise("if the old input is JSON, so is the result"));
        }
        let cell = |column: usize, out: &mut Vec<u8>| match &*self.text(alignment, side, column) {
            [] if alignment.are_typed && !row.is_null(column) => Cell::Text(&[]).push(out),
            text => Cell::of_text(text).push(out),
        };
        (0..width).for_each(|column| cell(column, out));
        packed::push_written(out, |out| (width..row.width()).for_each(|column| cell(column, out)));
        Ok(())
    }

    /// Writes the row of a side as an object of JSON.
    fn write_object(&self, alignment: &Alignment, side: usize, out: &mut Vec<u8>) -> Result<()> {
        let (row, start) = (&self.rows[side], out.len());
        let name = |name: &[u8], out: &mut Vec<u8>| {
            out.push(b',');
            json::write_string(as_text(&alignment.name_in_result(name)).as_bytes(), out);
            out.push(b':');
        };
        if !is_json(alignment, side) {
            for column in 0..row.width() {
                name(&name_of(alignment, &[], column), out);
                match row.cell(column) {
                    [] => out.extend_from_slice(b"null"),
                    _ if let Some(value) = self.value(alignment, side, column) => value.write_json(out)?,
                    text => json::write_string(as_text(text).as_bytes(), out),
                }
            }
        } else if row.text().trim_ascii_start().starts_with(b"{") {
            json::members(row.text(), |label, value| {
                match json::unquoted(label) {
                    own if [CHANGE, CHANGED].contains(&&*own) => name(&own, out),
                    _ => [b",", label, b":"].into_iter().for_each(|part| out.extend_from_slice(part)),
                }
                out.extend_from_slice(value);
            });
        } else {
            name(b"value", out);
            out.extend_from_slice(row.text().trim_ascii());
        }
        out.resize(out.len().max(start + 1), 0);
        out[start] = b'{';
        out.push(b'}');
        Ok(())
    }

    /// The error for a row whose key an earlier row of its side has.
    #[cold]
    fn repeated_key(&mut self, alignment: &Alignment, side: usize, packed: &[u8]) -> Error {
        packed.clone_into(&mut self.rows[side].packed);
        self.split(alignment, &[side]);
        let show = |column| excerpt(&self.text(alignment, side, column));
        let key = if alignment.key_columns.len() == alignment.keys[side].parts.len() {
            let part = |&(column, _): &(usize, bool)| {
                format!("{} = '{}'", as_text(&name_of(alignment, &[], column)), show(column))
            };
            alignment.key_columns.iter().map(part).collect::<Vec<_>>().join(", ")
        } else {
            let cells: Vec<_> = (0..self.rows[side].width()).map(show).collect();
            format!("of the row '{}'", excerpt(cells.join(",").as_bytes()))
        };
        let input = ["old", "new"][side];
        let error = Error::data(format!("the {input} input has more than one row with the key {key}"));
        error.advise("add a column to --by, or leave --by out to compare whole rows")
    }
}

/// The name of a column, which is its number if it has no other.
fn name_of<'a>(alignment: &'a Alignment, late: &[&'a [u8]], column: usize) -> Cow<'a, [u8]> {
    match column.checked_sub(alignment.columns.len()) {
        None => alignment.columns[column].name[..].into(),
        Some(index) => {
            late.get(index).map_or_else(|| (column + 1).to_string().into_bytes().into(), |&name| name.into())
        }
    }
}
