//! Parses a value: arithmetic over numbers, quoted text, columns and functions.

use super::arithmetic::{Arithmetic, Operator};
use super::parser::is_test;
use super::scanner::{group_end, inside_quotes, items, quoted_end};
use super::test::has_leading_zero;
use super::{Choice, Constant, Function, Parser, window};
use crate::Result;
use crate::format::text::Need;
use crate::format::text::escapes::index_len;
use crate::frame::column::{ColumnId, Node};
use crate::frame::{Numbers, Type, Value};
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, Number};
use crate::value::period::Period;

/// The functions that do not simply take values.
const SPECIAL: [&str; 4] = ["extract", "replace", "coalesce", "if"];

/// The length of the name or the number that `text` starts with.
fn word_len(text: &str) -> usize {
    let (mut is_escaped, is_number) = (false, text.starts_with(|c: char| c.is_ascii_digit()));
    let mut index_end = 0;
    let is_end = |&(at, c): &(usize, char)| {
        index_end = index_len(&text[at..]).map_or(index_end, |len| at + len);
        let is_exponent_sign = is_number && matches!(c, '+' | '-') && text[..at].ends_with(['e', 'E']);
        let belongs = is_escaped || c.is_alphanumeric() || matches!(c, '_' | '.' | '\\' | '@') || is_exponent_sign;
        is_escaped = !is_escaped && c == '\\';
        !belongs && at >= index_end
    };
    text.char_indices().find(is_end).map_or(text.len(), |(at, _)| at)
}

/// Whether `text` starts with a call of a function.
pub(super) fn is_call(text: &str) -> bool {
    let (name, rest) = text.split_at(word_len(text));
    let mut names = Function::ALL.map(|(name, ..)| name).into_iter().chain(SPECIAL);
    rest.starts_with('(') && (names.any(|known| known.eq_ignore_ascii_case(name)) || window::is_function(name))
}

impl Constant {
    pub(super) fn of_text(text: &str) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    pub(super) fn of_number(text: &str, number: Number<'_>) -> Self {
        let mut numbers = Numbers::missing(1);
        numbers.set(0, &Value::Wide(number));
        Self { number: Some(numbers), ..Self::of_text(text) }
    }
}

impl Parser<'_> {
    /// Parses all of `text`. Its bare words name columns as surely as `need` says.
    pub(super) fn value(&mut self, text: &str, need: Need) -> Result<ColumnId> {
        match self.nested(|this| this.operation(text.trim_start(), 0, need))? {
            (column, "") => Ok(column),
            (_, rest) => Err(self.wrong(rest, "expected + - * / or %; a name with spaces goes in backticks")),
        }
    }

    /// Parses the operators of a level of precedence and of those above it, and gives the text that is left.
    fn operation<'t>(&mut self, text: &'t str, level: usize, need: Need) -> Result<(ColumnId, &'t str)> {
        let sums = [('+', Operator::Add), ('-', Operator::Subtract)];
        let products = [('*', Operator::Multiply), ('/', Operator::Divide), ('%', Operator::Remainder)];
        let levels = [&sums[..], &products];
        let Some(operators) = levels.get(level) else { return self.signed(text, need) };
        let (mut left, mut rest) = self.operation(text, level + 1, need)?;
        while let Some((after, operator)) =
            operators.iter().find_map(|(mark, operator)| Some((rest.strip_prefix(*mark)?, *operator)))
        {
            let right;
            (right, rest) = self.operation(after.trim_start(), level + 1, need)?;
            left = self.arithmetic(text[..text.len() - rest.len()].trim(), operator, [left, right])?;
        }
        Ok((left, rest))
    }

    fn arithmetic(&mut self, text: &str, operator: Operator, operands: [ColumnId; 2]) -> Result<ColumnId> {
        if let Some(column) = self.with_times(text, operator, operands)? {
            return Ok(column);
        }
        // One more digit than is shown decides how the result is rounded.
        let arithmetic = Arithmetic { operator, operands, least_decimals: self.decimals + 1 };
        self.add(text, Node::Arithmetic(arithmetic), &operands)
    }

    fn signed<'t>(&mut self, text: &'t str, need: Need) -> Result<(ColumnId, &'t str)> {
        let unsigned = text.strip_prefix('-').map(str::trim_start);
        let (mut column, mut rest) = self.atom(unsigned.unwrap_or(text), need)?;
        if let Some(after) = rest.strip_prefix(':') {
            let (word, after) = after.split_at(word_len(after));
            let (whole, zero) = (&text[..text.len() - after.len()], self.atom("0", need)?.0);
            column = match Period::parse(word) {
                Some(period) => self.add(whole, Node::Period(period), &[column])?,
                None if word.eq_ignore_ascii_case("time") => self.shifted(whole, [column, zero], false)?,
                None => return Err(self.wrong(rest, "expected :time, or a period such as :day")),
            };
            rest = after;
        }
        if unsigned.is_some() {
            let operands = [self.atom("0", need)?.0, column];
            column = self.arithmetic(&text[..text.len() - rest.len()], Operator::Subtract, operands)?;
        }
        Ok((column, rest.trim_start()))
    }

    fn atom<'t>(&mut self, text: &'t str, need: Need) -> Result<(ColumnId, &'t str)> {
        if let Some(end) = group_end(text.as_bytes(), 0) {
            let inner = &text[1..end - 1];
            return Ok((if is_test(inner) { self.expression(inner) } else { self.value(inner, need) }?, &text[end..]));
        }
        if let Some(end) = quoted_end(text.as_bytes(), 0) {
            let inner = &text[1..end - 1];
            let column = match inside_quotes(&text[..end]) {
                Some(_) => self.add(inner, Node::Constant(Box::new(Constant::of_text(inner))), &[])?,
                // In backticks, digits are a name too.
                None if inner.bytes().all(|byte| byte.is_ascii_digit()) => {
                    self.column(&format!("\\{inner}"), Need::Optional)
                }
                None => self.column(inner, Need::Optional),
            };
            return Ok((column, &text[end..]));
        }
        let numbered = text.strip_prefix('$');
        let (word, rest) = numbered.unwrap_or(text).split_at(word_len(numbered.unwrap_or(text)));
        let number = Number::parse(word.as_bytes(), Marks::Given(b'.')).ok();
        let column = match number.and_then(|number| Some((number, Decimal::of(&number).ok()?))) {
            _ if word.is_empty() || (numbered.is_some() && !word.bytes().all(|byte| byte.is_ascii_digit())) => {
                let why = if text.starts_with(['(', '\'', '"', '`']) {
                    "this is never closed"
                } else {
                    "expected a column, a number, quoted text or a function"
                };
                return Err(self.wrong(text, why));
            }
            _ if numbered.is_some() => self.column(word, Need::Optional),
            // It may be an id, so it keeps its spelling unless it is computed with.
            Some((number, _)) if has_leading_zero(word.as_bytes()) => {
                self.add(word, Node::Constant(Box::new(Constant::of_number(word, number))), &[])?
            }
            Some((number, value)) => {
                let constant = Constant { is_numeric: true, ..Constant::of_number(&value.to_string(), number) };
                self.add(word, Node::Constant(Box::new(constant)), &[])?
            }
            None if rest.starts_with('(') => {
                let end = group_end(rest.as_bytes(), 0).ok_or_else(|| self.wrong(rest, "this is never closed"))?;
                return Ok((self.call(&text[..word.len() + end], word, &items(&rest[1..end - 1]))?, &rest[end..]));
            }
            None if word.eq_ignore_ascii_case("null") && !self.is_named(word) => {
                self.add(word, Node::Constant(Box::default()), &[])?
            }
            None => self.column(word, need),
        };
        Ok((column, rest))
    }

    /// Whether a column has exactly this name.
    fn is_named(&mut self, word: &str) -> bool {
        let column = self.named(word, Need::Exact);
        self.is_present(column)
    }

    /// The column with this name, which the expression now needs.
    pub(super) fn column(&mut self, spelt: &str, need: Need) -> ColumnId {
        let column = self.named(spelt, need);
        self.scope.used.push(column);
        column
    }

    fn call(&mut self, text: &str, name: &str, arguments: &[&str]) -> Result<ColumnId> {
        let (node, operands) = match (&*name.to_ascii_lowercase(), arguments) {
            ("if", [test, passed, failed]) => {
                let test = self.test(test)?;
                let operands = test.operands();
                let branches = [self.expression(failed)?, self.expression(passed)?];
                (Node::Choice(Box::new(Choice { test, branches })), [&operands[..], &branches].concat())
            }
            ("coalesce", [others @ .., last]) => {
                return others.iter().try_rfold(self.expression(last)?, |later, first| {
                    let branches = [self.expression(first)?, later];
                    let choice = Choice { test: self.is_missing((branches[0], Type::Natural))?, branches };
                    self.add(text, Node::Choice(Box::new(choice)), &branches)
                });
            }
            ("extract", [source, pattern]) if let Some(pattern) = inside_quotes(pattern) => {
                let source = self.expression(source)?;
                (Node::Extract(Box::new(self.pattern(pattern, false, true)?)), vec![source])
            }
            ("replace", [source, pattern, with]) if let Some(pattern) = inside_quotes(pattern) => {
                let operands = vec![self.expression(source)?, self.expression(with)?];
                (Node::Replace(Box::new(self.pattern(pattern, false, true)?)), operands)
            }
            (name, _) if window::is_function(name) => return self.window_call(text, name, arguments),
            ("replace", _) => return Err(self.wrong(text, "expected replace(TEXT, 'REGEX', 'TEXT')")),
            ("if", _) => return Err(self.wrong(text, "expected if(TEST, THEN, ELSE)")),
            ("extract", _) => return Err(self.wrong(text, "expected extract(TEXT, 'REGEX')")),
            (name, _) => match Function::ALL.into_iter().find(|(known, ..)| *known == name) {
                Some((_, function, counts)) if counts.contains(&arguments.len()) => {
                    let outer = self.decimals;
                    if function == Function::Round {
                        let kept = arguments.get(1).and_then(|kept| kept.parse().ok()).unwrap_or(0_u32).min(1000);
                        self.decimals = outer.max(kept);
                    }
                    let operands =
                        arguments.iter().map(|argument| self.expression(argument)).collect::<Result<Vec<_>>>();
                    self.decimals = outer;
                    (Node::Call(function), operands?)
                }
                Some((_, _, counts)) if counts.start() == counts.end() => {
                    let count = if *counts.end() == 1 { "one argument" } else { "two arguments" };
                    return Err(self.wrong(text, &format!("{name} takes {count}")));
                }
                Some((_, _, counts)) => {
                    return Err(self
                        .wrong(text, &format!("{name} takes from {} to {} arguments", counts.start(), counts.end())));
                }
                None => {
                    let names = [&Function::ALL.map(|(name, ..)| name)[..], &SPECIAL].concat().join(", ");
                    let names =
                        if self.scope.windows.is_some() { format!("{}, {names}", window::NAMES) } else { names };
                    return Err(self.wrong(text, &format!("there is no function {name}; they are {names}")));
                }
            },
        };
        self.add(text, node, &operands)
    }
}
