//! Decides what the two sides of a comparison are, and as which type they are compared.
//!
//! On the left, a name that the table has beats an expression. On the right, text beats both, unless the table has
//! every column that it names. If the left side then has that very text as a value, the test is refused.

use super::scanner::{around_word, inside_quotes};
use super::test::{Comparison, Orderings, has_leading_zero};
use super::value::is_call;
use super::{Constant, Parser, Test};
use crate::Result;
use crate::format::text::Need;
use crate::format::text::suggest;
use crate::frame::column::{ColumnId, Form, Node};
use crate::frame::profile::Looks;
use crate::frame::{Key, Type, times};
use crate::value::number::Marks;
use crate::value::{is_missing_mark, spreadsheet, time};

/// A column, and the type that the user has named or else `Natural`.
pub(super) type Side = (ColumnId, Type);

/// Advice for a bare `word` that can be a value or a column.
pub(in crate::frame) fn both_spellings(word: &str) -> String {
    format!("write '{word}' in quotes for the value, or `{word}` in backticks for the column")
}

impl Parser<'_> {
    /// Parses `text` as a value, and gives with it the columns that it would need.
    fn attempt(&mut self, text: &str, need: Need) -> (Result<ColumnId>, Vec<ColumnId>) {
        let used = self.scope.used.len();
        let value = self.value(text, need);
        (value, self.scope.used.split_off(used))
    }

    pub(super) fn left_side(&mut self, text: &str) -> Result<Side> {
        let key = Key::parse(text, Type::Natural);
        if !text.contains(['+', '-', '*', '/', '(', '`', '$', '\'', '"']) {
            let key = key.map_err(|why| self.wrong(text, &why.to_string()))?;
            return Ok((self.column(&key.spelt, Need::Required), key.kind));
        }
        let named = key.map(|key| (self.named(&key.spelt, Need::Optional), key.kind));
        let (value, needed) = self.attempt(text, Need::Optional);
        let is_plainly_computed = is_call(text) || text.contains(['`', '$']) || text.starts_with(['(', '\'', '"']);
        // Few names have an operator with spaces round it, so the mistake is likelier to be in an operand.
        let is_spaced = [" + ", " * ", " / ", " - "].iter().any(|operator| text.contains(operator));
        let is_computed = is_plainly_computed
            || (value.is_ok() && text.contains('(') && needed.is_empty())
            || (value.is_ok() && is_spaced && self.scope.relation.has_header)
            || (value.is_ok() && needed.iter().any(|&column| self.is_present(column)));
        match named {
            Ok(side) if !is_computed || self.is_present(side.0) || !self.is_bound() => {
                self.scope.used.push(side.0);
                Ok(side)
            }
            _ => {
                self.scope.used.extend(needed);
                Ok((value?, Type::Natural))
            }
        }
    }

    /// The column or the computed value that `text` is, unless it is to be taken literally.
    fn right_side(&mut self, text: &str, expects_number: bool) -> Result<Option<ColumnId>> {
        let is_numbered = text.strip_prefix('$').is_some_and(|number| number.parse::<u32>().is_ok());
        let is_number = spreadsheet::parse(text.as_bytes(), Marks::Given(b'.')).is_ok() && !is_numbered;
        if text.is_empty()
            || is_number
            || time::parse(text.as_bytes(), Some(time::Dates::DayFirst)).is_ok()
            || inside_quotes(text).is_some()
        {
            return Ok(None);
        }
        let is_plainly_computed = is_call(text) || text.starts_with('`') || is_numbered;
        let named = self.named(text, Need::Exact);
        let (value, needed) = self.attempt(text, if is_plainly_computed { Need::Optional } else { Need::Exact });
        if self.is_present(named) {
            self.scope.used.push(named);
            return Ok(Some(named));
        }
        // With no column in it, text such as 555-1234 is no arithmetic, and `2 * 3` is only where a number is due.
        let is_computed = match needed[..] {
            [] => expects_number && text.contains(['*', ' ', '(']),
            _ => needed.iter().all(|&column| self.is_present(column)),
        };
        if is_call(text) && expects_number && self.is_bound() {
            self.scope.used.extend(needed);
            return value.map(Some);
        }
        let value = value.ok().filter(|_| is_plainly_computed || is_computed);
        match value {
            Some(_) => self.scope.used.extend(needed),
            None => self.scope.taken_as_text.push(named),
        }
        Ok(value)
    }

    /// Whether bare `text` is likelier a mistake than a value that a column of numbers has.
    fn is_meant_as_number(&self, text: &str) -> bool {
        let is_misspelt = || text.len() > 2 && suggest(text, &self.scope.relation.names()).is_some();
        !is_missing_mark(text.as_bytes()) && (text.contains([' ', '*', '(']) || is_misspelt())
    }

    /// Fails if bare `text` goes on with what was meant as another test, as `X & a = 1` does.
    fn refuse_second_test(&self, text: &str) -> Result<()> {
        let is_column = |word: &str| self.scope.relation.names().iter().any(|name| name == word.as_bytes());
        let is_test = |rest: &&str| rest.split_once([' ', '=', '<', '>', '!']).is_some_and(|(word, _)| is_column(word));
        let rests = ["and", "or", "&", "|"].into_iter().flat_map(|word| around_word(text, word));
        rests.map(|(_, rest)| rest).find(is_test).map_or(Ok(()), |rest| {
            Err(self.wrong(rest, "expected `and` or `or`, then a test such as COL = VALUE; if it is text, quote it"))
        })
    }

    pub(super) fn comparison(&mut self, (left, kind): Side, passing: Orderings, text: &str) -> Result<Test> {
        let is_number =
            kind == Type::Num || (kind == Type::Natural && self.columns[left].profile.looks == Looks::Number);
        let Some(right) = self.right_side(text, is_number || !passing.is_equality())? else {
            self.refuse_second_test(text)?;
            return self.against_literal((left, kind), passing, text);
        };
        let is_numeric = [left, right].iter().any(|&column| self.columns[column].form == Form::Number);
        let (kind, is_lenient) = match (kind, self.columns[left].profile.looks.with(self.columns[right].profile.looks))
        {
            (Type::Natural, _) if is_numeric => (Type::Num, false),
            (Type::Natural, Looks::Number | Looks::Unknown) => (Type::Num, true),
            (Type::Natural, Looks::Time) => (Type::Time, true),
            (Type::Natural, Looks::Text) => (Type::Text, false),
            (named, _) => (named, false),
        };
        let test = Test::Compare(Comparison { columns: [left, right], kind, passing, is_lenient });
        if text.contains('`') || self.columns[left].profile.key_type == Type::Num || kind == Type::Time {
            return Ok(test);
        }
        let (name, looks) = (&self.columns[left].name, [left, right].map(|column| self.columns[column].profile.looks));
        if kind == Type::Text && !passing.is_equality() && matches!(looks, [Looks::Text, Looks::Number | Looks::Time]) {
            let why = format!("{name} has text, and the column {text} has not; {}", both_spellings(text));
            return Err(self.wrong(text, &why));
        }
        let word = self.add(text, Node::Constant(Box::new(Constant::of_text(text))), &[])?;
        let kind = if matches!(kind, Type::Fold | Type::Norm) { kind } else { Type::Text };
        let is_word = Comparison { columns: [left, word], kind, passing: Orderings::EQUAL, is_lenient: false };
        Ok(Test::UnlessValue { test: Box::new(test), column: left, is_word: Box::new(Test::Compare(is_word)) })
    }

    pub(super) fn against_literal(&mut self, (left, named): Side, passing: Orderings, spelt: &str) -> Result<Test> {
        let text = inside_quotes(spelt).unwrap_or(spelt);
        let (conventions, looks) = (&self.scope.conventions, self.columns[left].profile.looks);
        let marks = conventions.decimal_mark.map_or(Marks::Either, Marks::Given);
        let number = spreadsheet::parse(text.as_bytes(), marks).map(|(number, _)| Constant::of_number(text, number));
        let time = times::parse_cell(text.as_bytes(), &self.columns[left].profile, conventions)
            .map(|time| Constant { time: Some(time.instant(conventions.zone.as_ref())), ..Constant::of_text(text) });
        let (is_quoted, is_equality) = (text.len() < spelt.len(), passing.is_equality());
        let form = self.columns[left].form;
        let has_nulls = matches!(form, Form::Json | Form::Typed) || matches!(looks, Looks::Number | Looks::Time);
        if has_nulls && is_equality && spelt.eq_ignore_ascii_case("null") {
            let is_missing = Test::IsMissing(left, named);
            return Ok(if passing == Orderings::EQUAL { is_missing } else { Test::Not(Box::new(is_missing)) });
        }
        // In a typed table, null is not the empty string.
        let refuses_null = form == Form::Typed && is_quoted && text.is_empty() && passing == Orderings::EQUAL;
        let kind = match (named, looks) {
            (Type::Natural, _) if text.is_empty() => Type::Text,
            // SQL has its dates in quotes.
            (Type::Natural, Looks::Time) if time.is_ok() => Type::Time,
            (Type::Natural, _) if is_quoted || (is_equality && number.is_ok() && has_leading_zero(text.as_bytes())) => {
                Type::Text
            }
            (Type::Natural, _) if number.is_ok() => Type::Num,
            (Type::Natural, _) if time.is_ok() => Type::Time,
            // Text is neither less nor greater than a number or a time, so it is refused as one.
            (Type::Natural, Looks::Number) if !is_equality || self.is_meant_as_number(text) => Type::Num,
            (Type::Natural, Looks::Time) if !is_equality => Type::Time,
            // This orders 9:45 before 10:15.
            (Type::Natural, _) if !is_equality && time::is_time_of_day(text) => Type::Version,
            (Type::Natural, _) => Type::Text,
            (named, _) => named,
        };
        let constant = match kind {
            Type::Num if !text.is_empty() => number,
            Type::Time | Type::Period(_) if !text.is_empty() => time,
            _ => Ok(Constant::of_text(text)),
        };
        let constant = constant.or_else(|why| match why.advice {
            _ if !self.is_bound() => Ok(Constant::default()),
            Some(advice) => Err(self.wrong(spelt, &format!("'{text}' {}; {advice}", why.fault))),
            None => {
                let names = &self.scope.relation.names();
                let words = text.split([' ', '*', '/', '+', '-', '(', ')']);
                let mut unknown =
                    [text].into_iter().chain(words).filter(|word| names.iter().all(|name| name != word.as_bytes()));
                let advice = unknown.find_map(|word| suggest(word, names));
                let advice = advice.as_deref().unwrap_or(match form == Form::Json {
                    true => "put text in quotes, and in backticks a column that the first records lack",
                    false => "to compare text, put it in quotes",
                });
                Err(self.wrong(spelt, &format!("'{text}' {}, nor a column; {advice}", why.fault)))
            }
        })?;
        let right = self.add(text, Node::Constant(Box::new(constant)), &[])?;
        let is_lenient = named == Type::Natural && kind != Type::Text && passing.is_equality();
        let test = Test::Compare(Comparison { columns: [left, right], kind, passing, is_lenient });
        Ok(if refuses_null {
            Test::All(vec![test, Test::Not(Box::new(Test::IsMissing(left, Type::Natural)))])
        } else {
            test
        })
    }
}
