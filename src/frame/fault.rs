//! The rows that a step cannot take, and the messages that say why.

use super::column::{ColumnId, Node};
use super::scope::{Check, Condition};
use super::{Frame, Key, Type, cast, expression, times, typed};
use crate::Error;
use crate::value::text::excerpt;
use crate::value::typed::{Class, packed, render};
use crate::value::{ValueError, number, time};

/// A cell that is not of the type that it was read as.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fault {
    pub(crate) row: usize,
    pub(super) column: ColumnId,
    pub(super) why: ValueError,
}

impl Fault {
    /// Whether `--skip-bad` may drop its row.
    pub(crate) fn is_bad_data(&self) -> bool {
        !self.why.is_ambiguous
    }
}

/// A value for each row, and the faults that kept some rows from having one.
pub(crate) struct Vector<T> {
    pub(crate) values: T,
    pub(crate) faults: Vec<Fault>,
}

impl<T> From<T> for Vector<T> {
    fn from(values: T) -> Self {
        Self { values, faults: Vec::new() }
    }
}

impl<T> Vector<T> {
    /// Other values with the same faults.
    pub(super) fn map<U>(&self, change: impl FnOnce(&T) -> U) -> Vector<U> {
        Vector { values: change(&self.values), faults: self.faults.clone() }
    }
}

impl Frame<'_> {
    /// Whether each row passes all the `conditions`.
    pub(crate) fn passing<'c>(&self, conditions: impl IntoIterator<Item = &'c Condition>) -> Vector<Vec<bool>> {
        expression::until(false, &conditions.into_iter().map(|own| &own.test).collect::<Vec<_>>(), self)
    }

    /// Whether a row whose values lie between those of the two rows of this frame may pass `condition`.
    #[cfg(feature = "parquet")]
    pub(crate) fn may_pass_between(&self, condition: &Condition) -> bool {
        condition.test.may_pass_between(self)
    }

    /// The faults of a key's column, read as its type.
    pub(super) fn faults(&self, key: &Key) -> &[Fault] {
        let own = &self.columns[key.column];
        match key.kind {
            Type::Num => &self.numbers(key.column).faults,
            Type::Time | Type::Period(_) if typed::has_only_times(self, key.column) => &[],
            Type::Time | Type::Period(_) => &self.times(key.column).faults,
            Type::TimeOfDay => &self.times_of_day(key.column).faults,
            _ if own.is_leaf() => &[],
            _ if let Some(series) = self.series_of(key.column) => &series.faults,
            _ => &self.text(key.column).faults,
        }
    }

    /// Adds the faults of the rows that fail `check`.
    pub(crate) fn check(&self, check: &Check, faults: &mut Vec<Fault>) {
        let mut each = |column, why, fails: fn(&[u8]) -> bool| {
            let rows = self.cells(column).values.iter().enumerate().filter(|(_, cell)| fails(cell));
            faults.extend(rows.map(|(row, _)| Fault { row, column, why: ValueError::as_it(why) }));
        };
        match *check {
            Check::Key(ref key) => faults.extend_from_slice(self.faults(key)),
            Check::Operand(column) if self.has_finite_entries(column) => {}
            Check::Operand(column) => faults.extend(self.numbers(column).values.too_long(column)),
            Check::Words(column) => self.columns[column].seen.iter().for_each(|seen| seen.note_texts(self, column)),
            Check::Object(column, why) => {
                each(column, why, |cell| cell.trim_ascii_start().first().is_some_and(|&first| first != b'{'))
            }
            Check::NoTail(column, _) | Check::NoLateMembers(column) => each(column, "", |cell| !cell.is_empty()),
        }
    }

    /// The error for a `fault` that one of `checks` may have found.
    #[cold]
    pub(crate) fn explain_check<'c>(&self, fault: Fault, mut checks: impl Iterator<Item = &'c Check>) -> Error {
        let error = match checks.find(|check| check.column() == fault.column) {
            Some(&Check::Object(_, why)) if why == fault.why.fault => Error::data(why),
            Some(&Check::NoTail(column, width)) => {
                let found = width + packed::cells(self.cells(column).values.get(fault.row)).count();
                let why =
                    format!("the row has {found} fields, but the first has {width}, so the columns would not line up");
                let is_at_blanks = self.text_rows().is_some_and(|(batch, _)| batch.schema().separator.is_none());
                Error::data(why).advise(if is_at_blanks {
                    "to split only at tabs, say -t '\\t'"
                } else {
                    "--skip-bad drops such rows"
                })
            }
            Some(&Check::NoLateMembers(column)) => {
                let (object, mut late) = ([b"{", &self.cells(column).values.get(fault.row)[1..], b"}"].concat(), None);
                crate::value::text::json::members(&object, |name, _| _ = late.get_or_insert_with(|| excerpt(name)));
                let why = format!(
                    "the first records have no {}, so the result has no column for it",
                    late.unwrap_or_default()
                );
                Error::data(why)
                    .advise("convert the JSON first; or in a join, make it the first input, so that the result is JSON")
            }
            _ => return self.explain(fault),
        };
        self.blame(error, fault.row)
    }

    /// The error for a fault, with advice that fits what the rest of its column looks like.
    #[cold]
    pub(super) fn explain(&self, fault: Fault) -> Error {
        let error = Error::data(format!("column {}: {}", self.columns[fault.column].name, self.reason(fault)));
        let may_be_settled = fault.why.is_ambiguous && fault.why != expression::VALUE_OR_COLUMN;
        let error = error.assuming(self.columns.assumed(fault.column).filter(|_| may_be_settled));
        // The place of a row is that of its first batch, which a column of a joined table is not from.
        let parts = self.columns.parts_of(&[fault.column], |column| column.is_leaf());
        let is_joined = |&part: &ColumnId| {
            let has = |own: &super::Part<'_>| matches!(own.data, super::Data::Columns(_, layout) if layout.places.contains_key(&part));
            self.parts[1..].iter().any(has)
        };
        if !parts.is_empty() && parts.iter().all(is_joined) {
            error.at(Default::default())
        } else {
            self.blame(error, fault.row)
        }
    }

    fn reason(&self, Fault { row, column, why }: Fault) -> String {
        let own = &self.columns[column];
        let unfit = match (&own.node, self.series(column)) {
            (&Node::Cast { is_named }, _) if why == cast::MISFIT => {
                cast::cell(self, column, is_named)(row, &mut Vec::new())
            }
            (_, Some((series, kind))) if why == typed::NOT_JSON => {
                render::json(kind, series.cell(row), &mut Vec::new())
            }
            _ => Ok(()),
        };
        if let Err(why) = unfit {
            return why;
        }
        let cells = if self.views(column).times.get().is_some() {
            times::cells(self, column)
        } else {
            &self.text(column).values
        };
        let (name, cell) = (&own.name, excerpt(cells.get(row)));
        if why == crate::value::decimal::TOO_LONG && number::infinity(cell.as_bytes()).is_some() {
            return "an infinity cannot be computed with; --skip-bad drops such records".into();
        }
        let is_comment =
            self.text_rows().is_some_and(|(batch, rows)| batch.text(batch.row(rows, row)).starts_with(b"#"));
        let inferred = own.profile.inferred;
        let advice = match (why.advice, inferred.seems) {
            (Some(advice), _) => advice.into(),
            _ if why == expression::VALUE_OR_COLUMN => expression::both_spellings(&cell),
            _ if matches!(own.node, Node::Constant(_)) => "to join text, use concat(A, B)".into(),
            _ if is_comment => "if it is a leading comment, --comment '#' keeps it on top".into(),
            (_, Class::TimeOfDay) if cell.contains(':') => format!("to order durations, write {name}:version"),
            (_, Class::Time) if why == number::NOT_A_NUMBER => {
                format!("times are only subtracted, or moved by seconds; to take it as a time, write {name}:time")
            }
            _ if time::parse_time_of_day(cell.as_bytes()).is_some() => {
                "times of day are only compared, sorted and subtracted".into()
            }
            (_, Class::Text) if !own.is_inferred() => format!(
                "a test or a key takes its column as text with {name}:text; --null names a mark of a missing value, and --skip-bad drops such records"
            ),
            (_, Class::Text | Class::Bool) => {
                format!("nor are its other values; a test or a key takes them as text with {name}:text")
            }
            _ if inferred.class == Class::Text && why == number::NOT_A_NUMBER => format!(
                "a test or a key takes its column as text with {name}:text, and {name}:num as numbers; --null names a mark of a missing value, and --skip-bad drops such records"
            ),
            _ => "--skip-bad drops such records".into(),
        };
        format!("'{cell}' {}; {advice}", why.fault)
    }
}
