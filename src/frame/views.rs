//! A column of a frame as it is held, as text, as JSON, as numbers and as times. Each view is made once.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::column::{Column, ColumnId, Form, Node};
use super::times::Times;
use super::{Frame, Numbers, Vector, canonical, cast, expression, nested, numbers, respell, times, typed};
use crate::Cells;
use crate::value::Conventions;
use crate::value::text::{json, slice};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Kind, Series, Stored};

#[derive(Default)]
pub(super) struct Views<'a> {
    series: OnceCell<Vector<Series<'a>>>,
    cells: OnceCell<Vector<Cells<'a>>>,
    /// There is none if that is the same as its cells.
    text: OnceCell<Option<Vector<Cells<'a>>>>,
    json: OnceCell<Vector<Cells<'a>>>,
    numbers: OnceCell<Vector<Numbers>>,
    ranks: OnceCell<Vec<u64>>,
    pub(super) times: OnceCell<Vector<Times>>,
    times_of_day: OnceCell<Vector<Times>>,
    /// Whether its cells are known to have no mark of a missing value.
    has_no_marks: std::cell::Cell<bool>,
}

/// A column in its [form](Form), which loses nothing.
pub(crate) enum Carried<'f, 'a> {
    Series(&'f Series<'a>),
    Cells(&'f Cells<'a>),
}

impl<'f, 'a> Carried<'f, 'a> {
    #[inline(always)]
    pub(crate) fn cell(&self, row: usize) -> Cell<'f> {
        match *self {
            Self::Series(series) => series.cell(row),
            Self::Cells(cells) => Cell::of_text(cells.get(row)),
        }
    }

    /// Bytes for each of its `rows` that are equal only if the cells are.
    pub(crate) fn identities(&self, rows: usize) -> Cow<'f, Cells<'a>> {
        match *self {
            Self::Series(series) => Cow::Owned(Cells::written(rows, |row, out| series.cell(row).push(out))),
            Self::Cells(cells) => Cow::Borrowed(cells),
        }
    }
}

impl<'a> Frame<'a> {
    pub(crate) fn carried(&self, column: ColumnId) -> Carried<'_, 'a> {
        self.series(column)
            .map_or_else(|| Carried::Cells(&self.cells(column).values), |(series, _)| Carried::Series(series))
    }

    /// The values of a column that is [typed](Form::Typed), and their type.
    #[inline]
    pub(super) fn series(&self, column: ColumnId) -> Option<(&Series<'a>, &'a Kind)> {
        Some((&self.series_of(column)?.values, self.columns[column].kind()?))
    }

    pub(super) fn series_of(&self, column: ColumnId) -> Option<&Vector<Series<'a>>> {
        let (own, kind) = (&self.columns[column], self.columns[column].kind()?);
        let compute = || match own.node {
            Node::Cast { is_named } => cast::series(self, column, is_named),
            Node::Nested(ref place) => nested::values(self, column, place),
            Node::Replaced(ref place) => nested::replaced(self, column, place),
            Node::Call(function) => function.lists(self, &own.operands),
            Node::Shifted { .. } if let Kind::Timestamp { digits, .. } = *kind => {
                expression::shifted_series(self, column, digits)
            }
            Node::Position => {
                Series::from(Stored::Words((0..self.len()).map(|row| self.position(row) as i64).collect())).into()
            }
            _ => typed::first_present(self, column),
        };
        let series = || self.stored(column).map_or_else(compute, Into::into);
        Some(self.views(column).series.get_or_init(|| typed::without_nulls(series(), kind, &own.conventions)))
    }

    /// The cells of a column that is not typed, in its form.
    pub(crate) fn cells(&self, column: ColumnId) -> &Vector<Cells<'a>> {
        let stored = || self.stored(column).map(|series| series.into_cells().into());
        self.views(column).cells.get_or_init(|| stored().unwrap_or_else(|| self.compute_cells(column)))
    }

    fn compute_cells(&self, column: ColumnId) -> Vector<Cells<'a>> {
        let Column { node, operands, form, .. } = &self.columns[column];
        let in_form = |operand: ColumnId| match form {
            Form::Json => self.json(operand),
            Form::Text => &self.text(operand).values,
            _ => &self.cells(operand).values,
        };
        match node {
            Node::Same => self.cells(operands[0]).values.clone().into(),
            Node::Either => {
                let [first, second] = [operands[0], operands[1]].map(in_form);
                let either = |row: usize| if first.get(row).is_empty() { second.get(row) } else { first.get(row) };
                Cells::written(self.len(), |row, out| out.extend_from_slice(either(row))).into()
            }
            &Node::Respelt { as_it_is } => respell::cells(self, column, as_it_is),
            Node::Canonical => canonical::of_records(self.len(), |row| self.json(operands[0]).get(row)).into(),
            Node::Path(path) => path.cells(self.json(operands[0])).into(),
            Node::Members(edit) => edit.cells(self, operands).into(),
            // Whoever writes a result asks for the rows themselves, and so learns of a value that it cannot hold.
            Node::Row(format) => {
                let rows = self.render(format).and_then(|rows| rows.into_cells(self.len()));
                rows.map_or_else(|_| Cells::written(self.len(), |_, _| {}), Cow::into_owned).into()
            }
            Node::Choice(choice) if *form == Form::Json => choice.cells(self, |branch| self.spelt_as_json(branch)),
            _ if *form == Form::Number && !matches!(node, Node::Constant(_)) => {
                self.numbers(column).map(|numbers| numbers.to_text(b'.', None))
            }
            _ => expression::text(self, column),
        }
    }

    /// A column as text. What stands for null is empty, and JSON's arrays and objects are in a form that is the same for the same value.
    pub(crate) fn text(&self, column: ColumnId) -> &Vector<Cells<'a>> {
        let own = &self.columns[column];
        let mark = if own.profile.prints_comma { b',' } else { b'.' };
        let is_as_held = own.form == Form::Number && mark == b'.' && own.profile.decimals.is_none();
        if is_as_held || own.form == Form::Written {
            return self.cells(column);
        }
        let by_entry = || {
            let kind = own.kind().filter(|kind| kind.is_word())?;
            self.cells_by_entry(column, |entries| &entries.text, |series| Some(series.rendered(kind))).map(Vector::from)
        };
        let make = || match (self.series(column), &own.node) {
            (Some((series, Kind::Json)), _) => {
                let spelt = series.text(&Kind::Json);
                Some(canonical::of_column(&spelt, unquoted(&spelt)).into())
            }
            (Some((series, kind)), _) => Some(series.text(kind).into()),
            _ if own.form == Form::Number => {
                let faults = if own.is_leaf() { Vec::new() } else { self.numbers(column).faults.clone() };
                Some(Vector { values: self.printed(column, mark).into_owned(), faults })
            }
            (_, Node::Choice(choice)) if own.form == Form::Json && !self.stores(column) => {
                Some(choice.cells(self, |branch| self.text(branch)))
            }
            _ if own.form == Form::Json => Some(self.cells(column).map(|spelt| {
                let text = canonical::of_column(spelt, self.unquoted(column));
                if own.conventions.nulls.is_empty() { text } else { text.without(|cell| own.conventions.is_null(cell)) }
            })),
            (_, Node::Constant(_) | Node::Listed(_)) => None,
            _ => {
                let (cells, conventions) = (self.cells(column), &own.conventions);
                let has_nulls = !conventions.nulls.is_empty() || cells.values.contains(Conventions::DUMPED_NULL);
                has_nulls.then(|| cells.map(|cells| cells.clone().without(|cell| conventions.is_null(cell))))
            }
        };
        self.views(column).text.get_or_init(|| by_entry().or_else(make)).as_ref().unwrap_or_else(|| self.cells(column))
    }

    /// Notes that the cells of a column have been seen to be numbers alone, so that they are its text.
    pub(super) fn note_no_marks(&self, column: ColumnId) {
        let views = self.views(column);
        views.has_no_marks.set(true);
        _ = views.text.set(None);
    }

    /// The same for numbers, times or booleans, among which more marks stand for a missing value.
    pub(super) fn present(&self, column: ColumnId) -> Cow<'_, Cells<'_>> {
        let (text, conventions) = (&self.text(column).values, &self.columns[column].conventions);
        let bytes = &*text.bytes;
        let may_be_mark = |&[start, end]: &[u32; 2]| {
            (start < end) & bytes.get((end as usize).wrapping_sub(1)).is_some_and(|last| !last.is_ascii_digit())
        };
        // None of the usual marks ends in a digit.
        match !self.views(column).has_no_marks.get()
            && text.spans.iter().fold(false, |any, span| any | may_be_mark(span))
        {
            true => Cow::Owned(text.clone().without(|cell| conventions.is_missing(cell))),
            false => Cow::Borrowed(text),
        }
    }

    /// The values of a column of JSON: a string without its quotes and escapes, and all else as it is spelt.
    pub(super) fn unquoted(&self, column: ColumnId) -> Cells<'a> {
        if let Some(((batch, rows), field)) =
            self.text_rows().zip(self.columns.field_of(column)).filter(|_| self.reads(column))
        {
            return batch.values(rows, field);
        } else if matches!(self.columns[column].node, Node::Choice(_)) && !self.stores(column) {
            return self.text(column).values.clone();
        }
        unquoted(self.json(column))
    }

    /// Computed numbers as they are printed, with `mark` before their fractions.
    pub(super) fn printed(&self, column: ColumnId, mark: u8) -> Cow<'_, Cells<'a>> {
        match (self.columns[column].rounded, self.columns[column].profile.decimals) {
            (Some(rounded), _) => self.printed(rounded, mark),
            (None, None) if mark == b'.' => Cow::Borrowed(&self.cells(column).values),
            (None, decimals) => Cow::Owned(self.numbers(column).values.to_text(mark, decimals)),
        }
    }

    /// A column as JSON spells it. A missing value is empty.
    pub(crate) fn json(&self, column: ColumnId) -> &Cells<'a> {
        &self.spelt_as_json(column).values
    }

    pub(super) fn spelt_as_json(&self, column: ColumnId) -> &Vector<Cells<'a>> {
        let by_entry = || {
            let kind = self.columns[column].kind()?;
            let spell =
                |series: &Series<'_>| Some(typed::json(series, kind, column)).filter(|own| own.faults.is_empty());
            self.cells_by_entry(column, |entries| &entries.json, |series| Some(spell(series)?.values)).map(Vector::from)
        };
        let make = || match (self.series(column), self.columns[column].form) {
            (Some((series, kind)), _) => typed::json(series, kind, column),
            (_, Form::Number) => self.text(column).map(|_| self.printed(column, b'.').into_owned()),
            _ => self.text(column).map(crate::format::text::json_strings),
        };
        if self.columns[column].form == Form::Json {
            self.cells(column)
        } else {
            self.views(column).json.get_or_init(|| by_entry().unwrap_or_else(make))
        }
    }

    pub(crate) fn numbers(&self, column: ColumnId) -> &Vector<Numbers> {
        let computed = || (!self.stores(column)).then(|| expression::numbers(self, column)).flatten();
        self.views(column).numbers.get_or_init(|| computed().unwrap_or_else(|| numbers::parse(self, column)))
    }

    /// The [ranks](Numbers::ranks) of a column's numbers.
    pub(super) fn ranks(&self, column: ColumnId) -> &[u64] {
        self.views(column).ranks.get_or_init(|| self.numbers(column).values.ranks())
    }

    pub(super) fn times_of_day(&self, column: ColumnId) -> &Vector<Times> {
        self.views(column).times_of_day.get_or_init(|| times::parse_times_of_day(self, column))
    }

    pub(super) fn times(&self, column: ColumnId) -> &Vector<Times> {
        let computed = || (!self.stores(column)).then(|| expression::times(self, column)).flatten();
        let parse = || typed::times(self, column).unwrap_or_else(|| times::parse(self, column));
        self.views(column).times.get_or_init(|| computed().unwrap_or_else(parse))
    }
}

fn unquoted(spelt: &Cells<'_>) -> Cells<'static> {
    let mut cells = spelt.compacted();
    if memchr::memchr(b'\\', &cells.bytes).is_some() {
        let write = |row, out: &mut Vec<u8>| out.extend_from_slice(&json::unquoted(cells.get(row)));
        return Cells::written_in(cells.bytes.len(), cells.len(), write);
    }
    for span in &mut cells.spans {
        match slice(&cells.bytes, *span) {
            [b'"', .., b'"'] => *span = [span[0] + 1, span[1] - 1],
            b"null" => span[1] = span[0],
            _ => {}
        }
    }
    cells
}
