//! Parses a test: `and`, `or` and `not` over comparisons, `in`, `between` and `is null`.
//!
//! It works on stretches of text and not on tokens, because a name or a value needs no quotes even if it has spaces.

use super::Pattern;
use super::scanner::{self, COMPARISON_MARKS, after_word, around_word, inside_group, top_level};
use super::test::{Orderings, Test};
use crate::format::text::Need;
use crate::frame::column::{ColumnId, Columns, Node};
use crate::frame::{Condition, Form, Named, Scope, Type};
use crate::value::decimal::DECIMALS;
use crate::{Error, Result};

pub(in crate::frame) struct Parser<'p> {
    pub(super) columns: &'p mut Columns,
    pub(super) scope: &'p mut Scope,
    /// The option, and all its text, of which every stretch that is parsed is a part.
    option: &'static str,
    whole: &'p str,
    /// How many tests and values are being parsed, one inside the other.
    depth: usize,
    /// The decimals that will be shown of a quotient, at the place that is being parsed.
    pub(super) decimals: u32,
}

/// Each operator that compares, the longer ones first.
const OPERATORS: [(&str, Orderings); 8] = [
    ("<>", Orderings::UNEQUAL),
    ("!=", Orderings::UNEQUAL),
    ("<=", Orderings([true, true, false])),
    (">=", Orderings([false, true, true])),
    ("==", Orderings::EQUAL),
    ("=", Orderings::EQUAL),
    ("<", Orderings([true, false, false])),
    (">", Orderings([false, false, true])),
];

/// The column of `text`, if it ends in `is null` or `is not null`; and whether it is the first.
fn null_test(text: &str) -> Option<(&str, bool)> {
    let is_null = |rest: &str| after_word(rest, "null") == Some("");
    around_word(text, "is").find_map(|(left, rest)| {
        is_null(rest).then_some((left, true)).or(after_word(rest, "not").is_some_and(is_null).then_some((left, false)))
    })
}

/// The column and the list of `COL in (...)` or `COL not in (...)`, and whether it is the first.
fn list_test(text: &str) -> Option<(&str, &str, bool)> {
    let negated =
        around_word(text, "not").find_map(|(left, rest)| Some((left, inside_group(after_word(rest, "in")?)?, false)));
    negated.or_else(|| around_word(text, "in").find_map(|(left, rest)| Some((left, inside_group(rest)?, true))))
}

/// The column and the ends of `COL between A and B` or `COL not between A and B`, and whether it is the first.
fn range_test(text: &str) -> Option<(&str, [&str; 2], bool)> {
    let negated = around_word(text, "not").find_map(|(left, rest)| Some((left, after_word(rest, "between")?, false)));
    let (left, range, holds) =
        negated.or_else(|| around_word(text, "between").next().map(|(left, rest)| (left, rest, true)))?;
    around_word(range, "and").next().map(|ends| (left, ends.into(), holds))
}

fn operator_at(text: &str) -> Option<usize> {
    top_level(text).find(|&at| COMPARISON_MARKS.contains(&text.as_bytes()[at]))
}

/// Whether `text` holds a test, and is not a value or a part of one.
pub(super) fn is_test(mut text: &str) -> bool {
    loop {
        text = text.trim();
        let is_null_test =
            |(_, rest): (&str, &str)| after_word(after_word(rest, "not").unwrap_or(rest), "null").is_some();
        if operator_at(text).is_some()
            || range_test(text).is_some()
            || around_word(text, "is").any(is_null_test)
            || around_word(text, "in").any(|(_, rest)| rest.starts_with('('))
        {
            return true;
        }
        let first_group = || scanner::group_end(text.as_bytes(), 0).map(|end| &text[1..end - 1]);
        let Some(inner) = after_word(text, "not").or_else(first_group) else { return false };
        text = inner;
    }
}

/// The tests that one of `words` joins. Such a word is part of a value, as in `Tom and Jerry`, unless a test follows.
fn joined<'t>(text: &'t str, words: [&str; 2]) -> Vec<&'t str> {
    let mut joints: Vec<_> = words
        .iter()
        .flat_map(|word| around_word(text, word))
        .map(|(before, after)| (before.len(), text.len() - after.len()))
        .collect();
    joints.sort_unstable();
    // The `and` of a `between` joins no tests.
    let mut before = 0;
    joints.retain(|&(end, next)| {
        let part = text.get(std::mem::replace(&mut before, next)..end).unwrap_or_default();
        words[0] != "and" || is_test(part) || around_word(part, "between").next().is_none()
    });
    let (mut tests, mut start) = (Vec::new(), 0);
    for (index, &(end, next)) in joints.iter().enumerate() {
        let next_end = joints.get(index + 1).map_or(text.len(), |joint| joint.0);
        if text.get(next..next_end).is_some_and(is_test) && text.get(start..end).is_some_and(is_test) {
            tests.push(&text[std::mem::replace(&mut start, next)..end]);
        }
    }
    tests.push(&text[start..]);
    tests
}

impl<'p> Parser<'p> {
    pub(in crate::frame) fn new(
        columns: &'p mut Columns,
        scope: &'p mut Scope,
        option: &'static str,
        whole: &'p str,
    ) -> Self {
        Self { columns, scope, option, whole, depth: 0, decimals: DECIMALS }
    }

    /// Adds a column that is computed from `operands`.
    pub(super) fn add(&mut self, name: &str, node: Node, operands: &[ColumnId]) -> Result<ColumnId> {
        self.columns.compute(self.scope.place(name.as_bytes(), Form::Text), node, operands.into())
    }

    pub(super) fn named(&mut self, spelt: &str, need: Need) -> ColumnId {
        self.scope.find(self.columns, spelt, need).column
    }

    /// Whether the input has shown which columns it has.
    pub(super) fn is_bound(&self) -> bool {
        !self.columns.is_draft && (self.scope.relation.is_known() || self.scope.relation.named().next().is_some())
    }

    pub(super) fn is_present(&self, column: ColumnId) -> bool {
        self.is_bound() && (self.columns.is_present(column) || self.scope.lets.iter().any(|own| own.column == column))
    }

    /// The error for a mistake at the start of `place`, which is a part of the whole text.
    #[cold]
    pub(super) fn wrong(&self, place: &str, why: &str) -> Error {
        let at = place.as_ptr().addr().wrapping_sub(self.whole.as_ptr().addr());
        let place = match self.whole.get(at..).map(str::trim) {
            Some("") => ", at its end".into(),
            Some(rest) if at > 0 => format!(", at '{}'", rest.chars().take(20).collect::<String>()),
            _ => String::new(),
        };
        Error::usage(format!("{} '{}'{place}: {why}", self.option, self.whole.chars().take(200).collect::<String>()))
    }

    /// Parses a part of the whole text, one level deeper.
    pub(super) fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        const MAX_LEN: usize = 16 << 10;
        let is_too_large = || self.whole.len() > MAX_LEN || scanner::nests_too_deep(self.whole);
        // A level of parentheses takes up to three of these: for `or`, for `and`, and for itself.
        if self.depth > 3 * Columns::MAX_DEPTH || (self.depth == 0 && is_too_large()) {
            let limits =
                format!("an expression is limited to {MAX_LEN} bytes, and nests {} deep at most", Columns::MAX_DEPTH);
            return Err(self.wrong(self.whole, &limits));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub(super) fn pattern(&mut self, text: &str, ignore_case: bool, with_group: bool) -> Result<Pattern> {
        let what = format!("{} '{}'", self.option, self.whole);
        let pattern = Pattern::new(&what, text, ignore_case, with_group, &self.columns.config)?;
        self.columns.search_memory += pattern.memory();
        Ok(pattern)
    }

    /// Parses `NAME = EXPRESSION`.
    pub(in crate::frame) fn binding(&mut self) -> Result<Named> {
        let text = self.whole;
        let parts = operator_at(text).and_then(|at| Some((text[..at].trim(), text[at..].strip_prefix('=')?.trim())));
        let parts = parts.filter(|(name, _)| !name.is_empty());
        let (name, value) = parts.ok_or_else(|| Error::usage(format!("--let '{text}': expected NAME = EXPRESSION")))?;
        let column = self.nested(|this| this.expression(value))?;
        Ok(Named::new(crate::format::text::escapes::unescape(name.trim_matches('`')), column))
    }

    /// Parses a value, or a test that gives `true` or `false`.
    pub(super) fn expression(&mut self, text: &str) -> Result<ColumnId> {
        if !is_test(text) {
            return self.value(text, Need::Optional);
        }
        let test = self.test(text)?;
        let operands = test.operands();
        self.add(text, Node::Truth(Box::new(test)), &operands)
    }

    /// Parses a test, as the parts that `and` joins.
    pub(in crate::frame) fn conjuncts(&mut self) -> Result<Vec<Condition>> {
        let text = self.whole.trim();
        self.nested(|this| {
            let parts = if joined(text, ["or", "||"]).len() > 1 { vec![text] } else { joined(text, ["and", "&&"]) };
            let condition = |part: &str| {
                this.joined_tests(part).map(|test| Condition {
                    text: part.trim().into(),
                    columns: test.operands(),
                    test,
                })
            };
            parts.into_iter().map(condition).collect()
        })
    }

    pub(super) fn test(&mut self, text: &str) -> Result<Test> {
        self.nested(|this| this.joined_tests(text))
    }

    fn joined_tests(&mut self, text: &str) -> Result<Test> {
        let (mut text, mut is_negated) = (text.trim(), false);
        for words in [["or", "||"], ["and", "&&"]] {
            if let tests @ [_, _, ..] = &joined(text, words)[..] {
                let tests = tests.iter().map(|test| self.test(test)).collect::<Result<_>>()?;
                return if words[0] == "or" { self.any(tests) } else { Ok(Test::All(tests)) };
            }
        }
        while let Some(rest) = after_word(text, "not").filter(|rest| is_test(rest) && operator_at(rest) != Some(0)) {
            (text, is_negated) = (rest, !is_negated);
        }
        let (test, holds) = match inside_group(text) {
            Some(inner) => (self.test(inner)?, true),
            None => self.predicate(text)?,
        };
        Ok(if holds == is_negated { Test::Not(Box::new(test)) } else { test })
    }

    /// A test of one column, and whether it is meant as it is or negated.
    fn predicate(&mut self, text: &str) -> Result<(Test, bool)> {
        let expected = "expected a test such as COL = VALUE, with = != < <= > >= ~ !~ in, between or is null";
        let Some(at) = operator_at(text) else {
            if let Some((left, holds)) = null_test(text) {
                return self.left_side(left).and_then(|side| Ok((self.is_missing(side)?, holds)));
            }
            if let Some((left, [least, most], holds)) = range_test(text) {
                let left = self.left_side(left)?;
                let ends = [(Orderings([false, true, true]), least), (Orderings([true, true, false]), most)];
                let tests = ends.into_iter().map(|(passing, end)| self.comparison(left, passing, end));
                return Ok((Test::All(tests.collect::<Result<_>>()?), holds));
            }
            let open =
                around_word(text, "in").map(|(_, list)| list).find(|list| list.starts_with('(') && !list.contains(')'));
            let wrong =
                || open.map_or_else(|| self.wrong(text, expected), |list| self.wrong(list, "this is never closed"));
            let (left, list, holds) = list_test(text).ok_or_else(wrong)?;
            let left = self.left_side(left)?;
            let tests = scanner::items(list).into_iter().map(|item| match item.starts_with('`') {
                true => self.comparison(left, Orderings::EQUAL, item),
                false => self.against_literal(left, Orderings::EQUAL, item),
            });
            let tests = tests.collect::<Result<_>>()?;
            return Ok((self.any(tests)?, holds));
        };
        let (left, rest) = (text[..at].trim_end(), &text[at..]);
        let matching = [("=~", true), ("!~", false), ("~", true)];
        if let Some((value, holds)) =
            matching.iter().find_map(|(operator, holds)| Some((rest.strip_prefix(operator)?, *holds)))
        {
            if rest.starts_with("~=") {
                return Err(self.wrong(rest, expected));
            }
            let ((column, kind), value) = (self.left_side(left)?, value.trim());
            let pattern = self.pattern(scanner::inside_quotes(value).unwrap_or(value), kind == Type::Fold, false)?;
            return Ok((Test::Matches(column, pattern), holds));
        }
        let operator =
            OPERATORS.iter().find_map(|(operator, passing)| Some((rest.strip_prefix(operator)?.trim(), *passing)));
        let (right, passing) = operator
            .filter(|(right, passing)| {
                !right.starts_with(['<', '>', '=']) && (passing.is_equality() || !right.is_empty())
            })
            .ok_or_else(|| self.wrong(rest, expected))?;
        let left = self.left_side(left)?;
        Ok((self.comparison(left, passing, right)?, true))
    }
}
