//! Many tests for equality with constants, as `in (...)` makes, in the time of one.
//!
//! A hash table finds the one constant that a row's value can equal. The usual comparison with that then decides.

use std::sync::{Arc, OnceLock};

use super::test::{Comparison, Orderings, Test, in_utf8};
use super::{Constant, Parser};
use crate::frame::column::{ColumnId, Node};
use crate::frame::{Frame, Key, KeyEncoder, Type};
use crate::value::dictionary::Dictionary;
use crate::{Cells, Result};

/// Fewer tests than this are quicker one by one.
const FEWEST: usize = 5;

/// For each row, the constant that its value of a column may equal.
pub(in crate::frame) struct List {
    column: ColumnId,
    kind: Type,
    constants: Vec<ColumnId>,
    /// The keys of the constants, and the constant of each.
    table: OnceLock<(Dictionary, Vec<ColumnId>)>,
}

impl List {
    /// Bytes that are equal if the values of `column` are, and have their order.
    fn keys(&self, column: ColumnId, frame: &Frame<'_>) -> Cells<'static> {
        if self.kind == Type::Text {
            let cells = &frame.text(column).values;
            return Cells::written(cells.len(), |row, out| out.extend_from_slice(&in_utf8(cells.get(row))));
        }
        KeyEncoder::of(&Key::of(column, self.kind), frame).cells()
    }

    /// `frame` has a row.
    fn table(&self, frame: &Frame<'_>) -> &(Dictionary, Vec<ColumnId>) {
        self.table.get_or_init(|| {
            let first = frame.filter(&(0..frame.len()).map(|row| row == 0).collect::<Vec<_>>());
            let (mut keys, mut constants) = (Dictionary::default(), Vec::new());
            for &constant in &self.constants {
                keys.encode(&self.keys(constant, &first));
                constants.resize(keys.len(), constant);
            }
            (keys, constants)
        })
    }

    pub(super) fn candidates<'a>(&self, frame: &Frame<'a>) -> Vec<&'a Constant> {
        if frame.len() == 0 {
            return Vec::new();
        }
        let (keys, constants) = self.table(frame);
        let columns = frame.columns;
        let constant = |code: u32| match &columns[*constants.get(code as usize).unwrap_or(&constants[0])].node {
            Node::Constant(constant) => Some(&**constant),
            _ => None,
        };
        keys.find(&self.keys(self.column, frame)).into_iter().filter_map(constant).collect()
    }

    /// Whether a constant lies between the values of the two rows of `bounds`.
    #[cfg(feature = "parquet")]
    pub(super) fn has_any_between(&self, bounds: &Frame<'_>) -> bool {
        let ((keys, _), ends) = (self.table(bounds), self.keys(self.column, bounds));
        (0..keys.len()).any(|code| (ends.get(0)..=ends.get(1)).contains(&keys.get(code)))
    }
}

impl Parser<'_> {
    /// The test that a row passes if it passes any of `tests`.
    pub(super) fn any(&mut self, tests: Vec<Test>) -> Result<Test> {
        let listed = |test: &Test| match test {
            Test::Compare(own) if own.passing == Orderings::EQUAL => {
                // An empty constant stands for a missing value.
                matches!(&self.columns[own.columns[1]].node, Node::Constant(constant) if !constant.text.is_empty())
                    .then_some((own.columns[0], own.kind, own.is_lenient))
            }
            _ => None,
        };
        // Tests that are alike are made where the first of them stands.
        let mut groups: Vec<(Option<_>, Vec<Test>)> = Vec::new();
        for test in tests {
            let like = listed(&test);
            match groups.iter_mut().find(|(own, _)| like.is_some() && *own == like) {
                Some((_, group)) => group.push(test),
                None => groups.push((like, vec![test])),
            }
        }
        let mut tests = Vec::new();
        for (like, group) in groups {
            let Some((column, kind, is_lenient)) = like.filter(|_| group.len() >= FEWEST) else {
                tests.extend(group);
                continue;
            };
            let constant = |test: &Test| if let Test::Compare(own) = test { Some(own.columns[1]) } else { None };
            let list =
                List { column, kind, constants: group.iter().filter_map(constant).collect(), table: OnceLock::new() };
            let columns = [column, self.add("the list", Node::Listed(Arc::new(list)), &[column])?];
            tests.push(Test::Compare(Comparison { columns, kind, passing: Orderings::EQUAL, is_lenient }));
        }
        Ok(Test::Any(tests))
    }
}
