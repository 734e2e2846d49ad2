//! The language of `--where` and `--let`. An expression is evaluated a column at a time.

mod anchored;
mod arithmetic;
mod calendar;
mod comparison;
mod function;
mod list;
mod parser;
mod pattern;
mod scanner;
mod test;
mod value;
mod window;

pub(super) use self::arithmetic::Arithmetic;
pub(super) use self::calendar::shifted_series;
pub(super) use self::comparison::both_spellings;
pub(super) use self::function::Function;
pub(super) use self::list::List;
pub(super) use self::parser::Parser;
pub(crate) use self::pattern::{Pattern, Searcher};
pub(super) use self::test::{Test, VALUE_OR_COLUMN, until};
pub(crate) use self::window::{Aggregation, Extent, WindowCall, WindowFunction, Windows};
use super::column::{ColumnId, Form, Node};
use super::times::Times;
use super::{Fault, Frame, Numbers, Vector, key};
use crate::Cells;
use crate::value::ValueError;
use crate::value::time::Instant;

/// A value that the user has written, with what it is as the type that it is compared as.
#[derive(Clone, Default)]
pub(super) struct Constant {
    text: Vec<u8>,
    /// Whether it is a number in an expression, and so one in a result.
    pub(super) is_numeric: bool,
    /// One row.
    number: Option<Numbers>,
    time: Option<Instant>,
}

impl Constant {
    /// Whether it stands for a missing value.
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }
}

/// One of two columns, as a test says. Only the faults of the chosen one count.
#[derive(Clone)]
pub(super) struct Choice {
    test: Test,
    /// For the rows that fail the test, and for those that pass.
    pub(super) branches: [ColumnId; 2],
}

impl Choice {
    /// The chosen one of the `cells` of its branches.
    pub(super) fn cells<'f, 'a: 'f>(
        &self,
        frame: &Frame<'_>,
        cells: impl Fn(ColumnId) -> &'f Vector<Cells<'a>>,
    ) -> Vector<Cells<'static>> {
        self.choose(frame, self.branches.map(cells), |cells, passes| {
            Cells::written(frame.len(), |row, out| cells[usize::from(passes[row])].copy(row, out))
        })
    }

    /// The values that `pick` makes of both `branches` and of each row's choice.
    fn choose<T, U>(
        &self,
        frame: &Frame<'_>,
        branches: [&Vector<T>; 2],
        pick: impl FnOnce([&T; 2], &[bool]) -> U,
    ) -> Vector<U> {
        let Vector { values: passes, mut faults } = self.test.evaluate(frame);
        for (branch, is_chosen) in branches.iter().zip([false, true]) {
            faults.extend(branch.faults.iter().filter(|fault| passes[fault.row] == is_chosen));
        }
        Vector { values: pick(branches.map(|branch| &branch.values), &passes), faults }
    }
}

/// The faults of several vectors, with one for each row at most.
pub(super) fn merged<'f>(faults: impl IntoIterator<Item = &'f Fault>) -> Vec<Fault> {
    let mut faults: Vec<_> = faults.into_iter().copied().collect();
    faults.sort_by_key(|fault| fault.row);
    faults.dedup_by_key(|fault| fault.row);
    faults
}

/// The text of a computed column that is not of numbers.
pub(super) fn text<'a>(frame: &Frame<'a>, column: ColumnId) -> Vector<Cells<'a>> {
    let (columns, operands) = (frame.columns, &frame.columns[column].operands);
    match &columns[column].node {
        Node::Constant(own) => Cells::within(&own.text, vec![[0, own.text.len() as u32]; frame.len()]).into(),
        Node::Listed(list) => {
            let constants = list.candidates(frame);
            Cells::written(frame.len(), |row, out| out.extend_from_slice(&constants[row].text)).into()
        }
        Node::Call(function) => function.text(frame, operands),
        Node::Extract(pattern) => frame.text(operands[0]).map(|cells| pattern.extract(cells)),
        Node::Replace(pattern) => {
            const TOO_LONG: ValueError =
                ValueError::as_it("grows past the limit of a record when its matches are replaced")
                    .advise("raise --memory")
                    .ambiguous();
            let [texts, with] = [0, 1].map(|index| frame.text(operands[index]));
            let limit = columns.config.max_record() + 16 * texts.values.iter().map(<[u8]>::len).sum::<usize>();
            let (values, too_long) = pattern.replace(&texts.values, &with.values, limit.min(1 << 31));
            let too_long = too_long.map(|row| Fault { row, column: operands[0], why: TOO_LONG });
            Vector { values, faults: merged(texts.faults.iter().chain(&with.faults).chain(&too_long)) }
        }
        Node::Shifted { .. } => calendar::shifted_text(frame, column),
        Node::Period(period) => frame.times(operands[0]).map(|_| key::periods(frame, operands[0], *period)),
        Node::Choice(choice) => choice.cells(frame, |branch| frame.text(branch)),
        Node::Truth(test) => {
            let Vector { values, faults } = test.evaluate(frame);
            let spans = values.iter().map(|&passes| if passes { [0, 4] } else { [4, 9] }).collect();
            Vector { values: Cells::within(b"truefalse", spans), faults }
        }
        _ => Cells::within(&[], vec![[0; 2]; frame.len()]).into(),
    }
}

/// The numbers of a column, unless they have to be parsed from its text.
pub(super) fn numbers(frame: &Frame<'_>, column: ColumnId) -> Option<Vector<Numbers>> {
    Some(match &frame.columns[column].node {
        Node::Constant(constant) => constant.number.as_ref()?.repeated(frame.len()).into(),
        Node::Listed(list) => {
            let mut numbers = Numbers::missing(frame.len());
            for (row, constant) in list.candidates(frame).into_iter().enumerate() {
                constant.number.iter().filter_map(|number| number.get(0)).for_each(|value| numbers.set(row, &value));
            }
            numbers.into()
        }
        Node::Made => frame.made.iter().find(|(own, _)| *own == column)?.1.clone().into(),
        Node::Arithmetic(arithmetic) => arithmetic.apply(frame, frame.columns[column].profile.decimals.is_some()),
        Node::Call(function) if function.result().0 == Form::Number => {
            function.numbers(frame, &frame.columns[column].operands)
        }
        Node::Choice(choice) => {
            choice.choose(frame, choice.branches.map(|branch| frame.numbers(branch)), |numbers, passes| {
                Numbers::chosen(numbers, passes)
            })
        }
        _ => return None,
    })
}

/// The times of a column, unless they have to be parsed from its text.
pub(super) fn times(frame: &Frame<'_>, column: ColumnId) -> Option<Vector<Times>> {
    Some(match &frame.columns[column].node {
        Node::Constant(constant) => vec![Some(constant.time?); frame.len()].into(),
        &Node::Shifted { back } => calendar::shifted(frame, column, back),
        Node::Listed(list) => list.candidates(frame).iter().map(|constant| constant.time).collect::<Times>().into(),
        Node::Choice(choice) => {
            choice.choose(frame, choice.branches.map(|branch| frame.times(branch)), |times, passes| {
                passes.iter().enumerate().map(|(row, &passes)| times[usize::from(passes)][row]).collect()
            })
        }
        _ => return None,
    })
}
