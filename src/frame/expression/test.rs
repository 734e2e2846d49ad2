//! Tests, which each row passes or fails.
//!
//! As in a program, a fault in the second part of an `and` or an `or` counts only if the first leaves the answer open.

use std::borrow::Cow;
use std::cmp::Ordering;

use super::{Pattern, merged};
use crate::frame::column::Node;
use crate::frame::guess::are_marks_missing;
use crate::frame::numbers::is_small;
use crate::frame::profile::note;
use crate::frame::{ColumnId, Fault, Form, Frame, Key, KeyEncoder, MISSING, Type, Vector, chosen, count_chosen};
use crate::value::text::{as_text, excerpt};
use crate::value::time::Instant;
use crate::value::typed::{Class, Kind};
use crate::value::{ValueError, is_missing_mark, number, time};

#[derive(Clone)]
pub(in crate::frame) enum Test {
    All(Vec<Self>),
    Any(Vec<Self>),
    Not(Box<Self>),
    IsMissing(ColumnId, Type),
    Matches(ColumnId, Pattern),
    Compare(Comparison),
    /// A comparison with a bare word that names a column. A row is a fault if it passes `is_word`, which tests whether
    /// its cell of `column` is that very word.
    UnlessValue {
        test: Box<Self>,
        column: ColumnId,
        is_word: Box<Self>,
    },
}

pub(in crate::frame) const VALUE_OR_COLUMN: ValueError =
    ValueError::as_it("is one of its values, and also stands for a column").ambiguous();

#[derive(Clone)]
pub(in crate::frame) struct Comparison {
    pub(super) columns: [ColumnId; 2],
    pub(super) kind: Type,
    pub(super) passing: Orderings,
    /// Whether values that are not of the type are compared as text, and `007` differs from `7`.
    pub(super) is_lenient: bool,
}

/// Whether the left value passes if it is less than the right one, equal to it, or greater.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Orderings(pub(super) [bool; 3]);

impl Orderings {
    pub(super) const EQUAL: Self = Self([false, true, false]);
    pub(super) const UNEQUAL: Self = Self([true, false, true]);

    pub(super) fn is_equality(self) -> bool {
        self.0[0] == self.0[2]
    }

    /// A missing value equals only another, and is neither less nor greater than any value.
    #[inline(always)]
    fn admits(self, order: Option<Ordering>) -> bool {
        order.map_or(self == Self::UNEQUAL, |order| self.0[(order as i8 + 1) as usize])
    }
}

/// What the user types is UTF-8, so Latin-1 has to become that to compare equal.
#[inline]
pub(super) fn in_utf8(cell: &[u8]) -> Cow<'_, [u8]> {
    match (!cell.is_ascii()).then(|| as_text(cell)) {
        Some(Cow::Owned(text)) => text.into_bytes().into(),
        _ => cell.into(),
    }
}

/// Whether `text` starts with a zero that a number would not have, as an id can.
pub(super) fn has_leading_zero(text: &[u8]) -> bool {
    matches!(text.trim_ascii_start(), [b'0', b'0'..=b'9', ..])
}

impl Test {
    /// The columns that it looks at.
    pub(in crate::frame) fn operands(&self) -> Vec<ColumnId> {
        match self {
            Self::All(tests) | Self::Any(tests) => tests.iter().flat_map(Self::operands).collect(),
            Self::Not(test) | Self::UnlessValue { test, .. } => test.operands(),
            Self::IsMissing(column, _) | Self::Matches(column, _) => vec![*column],
            Self::Compare(comparison) => comparison.columns.into(),
        }
    }

    pub(in crate::frame) fn evaluate(&self, frame: &Frame<'_>) -> Vector<Vec<bool>> {
        let compute = |frame: &Frame<'_>| {
            let Vector { values, faults } = self.evaluate_rows(frame);
            faults.is_empty().then(|| values.into_iter().map(u32::from).collect())
        };
        let is_simple = matches!(self, Self::Matches(..) | Self::Compare(_));
        match is_simple.then(|| frame.per_entry(self, || self.operands(), compute)).flatten() {
            Some(results) => results.into_iter().map(|result| result != 0).collect::<Vec<_>>().into(),
            None => self.evaluate_rows(frame),
        }
    }

    fn evaluate_rows(&self, frame: &Frame<'_>) -> Vector<Vec<bool>> {
        match self {
            Self::All(tests) => until(false, &tests.iter().collect::<Vec<_>>(), frame),
            Self::Any(tests) => until(true, &tests.iter().collect::<Vec<_>>(), frame),
            Self::Not(test) => {
                let mut result = test.evaluate(frame);
                result.values.iter_mut().for_each(|passes| *passes = !*passes);
                result
            }
            Self::IsMissing(column, kind) => missing(frame, *column, *kind),
            Self::Matches(column, pattern) => frame.text(*column).map(|cells| pattern.matches(cells)),
            Self::Compare(comparison) => comparison.evaluate(frame),
            Self::UnlessValue { test, column, is_word } => {
                let (result, is_word) = (test.evaluate(frame), is_word.evaluate(frame).values);
                let rows = (0..frame.len()).filter(|&row| is_word[row]);
                let faults: Vec<_> = rows.map(|row| Fault { row, column: *column, why: VALUE_OR_COLUMN }).collect();
                Vector { values: result.values, faults: merged(faults.iter().chain(&result.faults)) }
            }
        }
    }

    /// Whether a row may pass whose values are missing, or lie between those of the two rows of `bounds`.
    #[cfg(feature = "parquet")]
    pub(in crate::frame) fn may_pass_between(&self, bounds: &Frame<'_>) -> bool {
        let (columns, comparison) = match self {
            Self::All(tests) => return tests.iter().all(|test| test.may_pass_between(bounds)),
            Self::Any(tests) => return tests.iter().any(|test| test.may_pass_between(bounds)),
            Self::Compare(comparison) if comparison.passing != Orderings::UNEQUAL => (bounds.columns, comparison),
            _ => return true,
        };
        let Comparison { columns: [left, right], kind, passing: Orderings([less, equal, greater]), .. } = *comparison;
        let holds =
            |passing| Comparison { passing: Orderings(passing), is_lenient: false, ..*comparison }.evaluate(bounds);
        let (ordered, [least, most]) = (holds([true; 3]), [0, 1]);
        // Where the clocks are set forward, later times on them can be earlier instants.
        let is_comparable = matches!(&columns[right].node, Node::Constant(_) | Node::Listed(_))
            && bounds.series(left).is_some()
            && kind == columns[left].profile.key_type
            && (kind != Type::Time || columns[left].conventions.zone.is_none())
            && !bounds.text(left).values.iter().any(<[u8]>::is_empty)
            && ordered.faults.is_empty()
            && ordered.values == [true; 2];
        if let (Node::Listed(list), true) = (&columns[right].node, is_comparable) {
            return list.has_any_between(bounds);
        }
        !is_comparable
            || (less && holds([true, false, false]).values[least])
            || (greater && holds([false, false, true]).values[most])
            || (equal && !holds([false, false, true]).values[least] && !holds([true, false, false]).values[most])
    }
}

/// Whether each cell of a column is missing, as the type `kind`.
fn missing(frame: &Frame<'_>, column: ColumnId, kind: Type) -> Vector<Vec<bool>> {
    let own = &frame.columns[column];
    match (frame.series(column), kind) {
        (Some((_, Kind::Float { .. })), Type::Natural) => {
            return frame.numbers(column).map(|numbers| (0..frame.len()).map(|row| numbers.is_missing(row)).collect());
        }
        (Some((series, _)), Type::Natural) => {
            return (0..frame.len()).map(|row| series.is_null(row)).collect::<Vec<_>>().into();
        }
        _ => {}
    }
    let has_marks = match kind {
        Type::Natural => !own.guesses.is_empty() && are_marks_missing(&own.profile.inferred, own.form == Form::Json),
        kind => matches!(kind, Type::Num | Type::Time | Type::Period(_)),
    };
    let text = frame.text(column);
    text.map(|cells| match has_marks {
        true => frame.present(column).spans.iter().map(|[start, end]| start == end).collect(),
        false => {
            cells.iter().enumerate().map(|(row, cell)| cell.is_empty() && !frame.is_empty_string(column, row)).collect()
        }
    })
}

/// Evaluates `tests` for each row until one gives `answer`. Once few rows are open, the rest see only those.
pub(in crate::frame) fn until(answer: bool, tests: &[&Test], frame: &Frame<'_>) -> Vector<Vec<bool>> {
    let (mut is_open, mut faults) = (vec![true; frame.len()], Vec::new());
    for (index, test) in tests.iter().enumerate() {
        if index > 0 && 4 * count_chosen(&is_open) < frame.len() {
            let rows = chosen(&is_open);
            // With no row left, the later tests' columns need not even be decoded.
            if !rows.is_empty() {
                let rest = until(answer, &tests[index..], &frame.joined(&rows, None));
                rows.iter().zip(rest.values).for_each(|(&row, passes)| is_open[row as usize] = passes != answer);
                faults.extend(rest.faults.into_iter().map(|fault| Fault { row: rows[fault.row] as usize, ..fault }));
            }
            break;
        }
        let result = test.evaluate(frame);
        for fault in result.faults {
            faults.extend(std::mem::take(&mut is_open[fault.row]).then_some(fault));
        }
        is_open.iter_mut().zip(result.values).for_each(|(is_open, passes)| *is_open &= passes != answer);
    }
    is_open.iter_mut().for_each(|is_open| *is_open = *is_open != answer);
    Vector { values: is_open, faults }
}

impl Comparison {
    /// The results for a typed number or time, beside a constant or a column of the same type.
    fn of_ordinals(&self, frame: &Frame<'_>) -> Option<Vec<bool>> {
        let (left, Orderings(passing)) = (frame.ordinals(self.columns[0], self.kind)?, self.passing);
        let mut passes = if let Node::Constant(constant) = &frame.columns[self.columns[1]].node {
            let (pivot, order) = match self.kind {
                Type::Num => left
                    .pivot_of_number(constant.number.as_ref().map(|own| own.small[0]).filter(|&own| is_small(own))?)?,
                _ => left.pivot_of_time(constant.time?)?,
            };
            left.compare((0..frame.len()).map(|_| pivot), [passing[0], self.passing.admits(Some(order)), passing[2]])
        } else {
            let right = frame.ordinals(self.columns[1], self.kind)?;
            (right.kind == left.kind && right.missing.is_empty())
                .then(|| left.compare(right.values.iter().copied(), passing))?
        };
        let if_missing = self.passing.admits(None);
        passes
            .iter_mut()
            .zip(&*left.missing)
            .for_each(|(passes, &is_missing)| *passes = if is_missing { if_missing } else { *passes });
        Some(passes)
    }

    fn evaluate(&self, frame: &Frame<'_>) -> Vector<Vec<bool>> {
        if let Some(passes) = self.of_ordinals(frame) {
            return passes.into();
        }
        let (passing, rows) = (self.passing, 0..frame.len());
        let keys = self.columns.map(|column| Key::of(column, self.kind));
        // A constant is not repeated for each row.
        let (number, time) = match &frame.columns[self.columns[1]].node {
            Node::Constant(constant) => (constant.number.as_ref(), constant.time),
            _ => (None, None),
        };
        let is_constant = (self.kind == Type::Num && number.is_some()) || (self.kind == Type::Time && time.is_some());
        let mut faults = merged(keys[..2 - usize::from(is_constant)].iter().flat_map(|key| frame.faults(key)));
        let mut values: Vec<bool> = match self.kind {
            Type::Num => {
                let left = &frame.numbers(self.columns[0]).values;
                let (right, step) = number.map_or_else(|| (&frame.numbers(self.columns[1]).values, 1), |own| (own, 0));
                rows.map(|row| passing.admits(left.compare(row, right, row * step))).collect()
            }
            Type::Time if let Some(right) = time => {
                let left = frame.times(self.columns[0]).values.iter();
                left.map(|left| passing.admits(left.map(|left| left.order(right)))).collect()
            }
            Type::Time => {
                let [left, right] = self.columns.map(|column| &frame.times(column).values);
                let order = |pair: (&Option<Instant>, &Option<Instant>)| match pair {
                    (Some(one), Some(two)) => Some(one.order(*two)),
                    (one, two) => (one == two).then_some(Ordering::Equal),
                };
                left.iter().zip(right).map(|pair| passing.admits(order(pair))).collect()
            }
            Type::Text
                if passing.is_equality()
                    && let Node::Constant(constant) = &frame.columns[self.columns[1]].node
                    && let text = &constant.text
                    && text.is_ascii() =>
            {
                let mut are_equal = frame.text(self.columns[0]).values.equal_to(text);
                are_equal.iter_mut().for_each(|passes| *passes = *passes == passing.0[1]);
                are_equal
            }
            Type::Bool if passing.is_equality() => {
                let [left, right] = self.columns.map(|column| frame.present(column));
                left.iter().zip(right.iter()).map(|(one, two)| one.eq_ignore_ascii_case(two) == passing.0[1]).collect()
            }
            Type::Text => {
                let [left, right] = self.columns.map(|column| &frame.text(column).values);
                let is_value =
                    |column: ColumnId, cell: &[u8], row: usize| !cell.is_empty() || frame.is_empty_string(column, row);
                let admits = |(row, (one, two)): (usize, (&[u8], &[u8]))| match one.is_empty() != two.is_empty() {
                    true if is_value(self.columns[0], one, row) && is_value(self.columns[1], two, row) => {
                        passing.admits(Some(one.cmp(two)))
                    }
                    _ => self.admits_text(one, two),
                };
                left.iter().zip(right.iter()).enumerate().map(admits).collect()
            }
            _ => {
                let [left, right] = keys.each_ref().map(|key| KeyEncoder::of(key, frame).cells());
                let order =
                    |(one, two): (&[u8], &[u8])| ((one == [MISSING]) == (two == [MISSING])).then(|| one.cmp(two));
                left.iter().zip(right.iter()).map(|pair| passing.admits(order(pair))).collect()
            }
        };
        // A number or a time of a typed table has no other spelling.
        let is_typed = |column| frame.series(column).is_some_and(|(_, kind)| kind.is_number() || kind.is_instant());
        if self.is_lenient && !(is_typed(self.columns[0]) && faults.is_empty()) {
            let texts = self.columns.map(|column| frame.text(column));
            let cells = |row: usize| texts.map(|text| text.values.get(row));
            if self.kind == Type::Num && passing.is_equality() {
                let (name, seen) = (
                    &frame.columns[self.columns[0]].name,
                    frame.columns[self.columns[1]].seen.as_ref().filter(|_| is_constant),
                );
                for (row, passes) in values.iter_mut().enumerate().filter(|(_, passes)| **passes == passing.0[1]) {
                    if !cells(row).into_iter().any(has_leading_zero) {
                        seen.iter().for_each(|seen| note(&seen.equalled));
                        continue;
                    }
                    *passes = self.admits_text(cells(row)[0], cells(row)[1]);
                    seen.map(|seen| {
                        seen.padded.get_or_init(|| {
                            let [cell, number] = cells(row).map(excerpt);
                            format!("column {name} has {cell} but no {number}; write {name}:num to compare numbers, or '{number}' to compare text")
                        })
                    });
                }
            }
            // Where nothing shows that either side has numbers or times, `NA` or a space is text like any other.
            if self.columns.iter().all(|&column| frame.columns[column].class() == Class::Unknown) {
                for (row, passes) in values.iter_mut().enumerate() {
                    if cells(row).into_iter().any(is_missing_mark) {
                        *passes = self.admits_text(cells(row)[0], cells(row)[1]);
                    }
                }
            }
            // A number or a date that can be read two ways is no text.
            let is_ambiguous = |fault: &Fault| {
                [number::TWO_WAYS, number::DECIMAL_COMMA, time::TWO_ORDERS].contains(&fault.why)
                    && frame.columns[fault.column].class() != Class::Text
            };
            faults
                .iter()
                .for_each(|fault| values[fault.row] = self.admits_text(cells(fault.row)[0], cells(fault.row)[1]));
            faults = merged(
                faults.iter().filter(|fault| is_ambiguous(fault)).chain(texts.iter().flat_map(|text| &text.faults)),
            );
        }
        Vector { values, faults }
    }

    #[inline(always)]
    fn admits_text(&self, one: &[u8], two: &[u8]) -> bool {
        if self.passing.is_equality() && two.is_ascii() {
            return (one == two) == self.passing.0[1];
        }
        self.passing.admits((one.is_empty() == two.is_empty()).then(|| in_utf8(one).cmp(&in_utf8(two))))
    }
}
