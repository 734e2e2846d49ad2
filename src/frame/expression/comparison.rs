//! Decides what the two sides of a comparison are, and as which type they are compared.
//!
//! On the left, a name that the table has beats an expression. On the right, text beats both, unless the table has
//! every column that it names. If the left side then has that very text as a value, the test is refused.

use super::scanner::{around_word, inside_quotes, quoted_end};
use super::test::{Comparison, Orderings, has_leading_zero};
use super::value::is_call;
use super::{Constant, Parser, Test};
use crate::Result;
use crate::format::text::Need;
use crate::format::text::suggest;
use crate::frame::column::{ColumnId, Form, Node};
use crate::frame::{Assumption, Key, Type, times};
use crate::value::number::Marks;
use crate::value::typed::{Ambiguity, Class, parse};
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
        if !text.contains(['+', '-', '*', '/', '%', '(', '`', '$', '\'', '"']) {
            let key = key.map_err(|why| self.wrong(text, &why.to_string()))?;
            return Ok((self.column(&key.spelt, Need::Required), key.kind));
        }
        let named = key.map(|key| (self.named(&key.spelt, Need::Optional), key.kind));
        let (value, needed) = self.attempt(text, Need::Optional);
        let is_plainly_computed = is_call(text) || text.contains(['`', '$']) || text.starts_with(['(', '\'', '"']);
        // Few names have an operator with spaces round it, so the mistake is likelier to be in an operand.
        let is_spaced = [" + ", " * ", " / ", " % ", " - "].iter().any(|operator| text.contains(operator));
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
        if let Some(rest) =
            quoted_end(text.as_bytes(), 0).map(|end| &text[end..]).filter(|rest| rest.ends_with(['\'', '"']))
        {
            let is_list = ["or", "and"]
                .iter()
                .any(|word| around_word(rest, word).next().is_some_and(|(before, _)| before.is_empty()));
            if is_list || rest.trim_start().starts_with(',') {
                return Err(self.wrong(rest, "expected a whole test; for one of several values, write COL in (A, B)"));
            }
        }
        let is_column = |word: &str| self.scope.relation.names().iter().any(|name| name == word.as_bytes());
        let is_test = |rest: &&str| rest.split_once([' ', '=', '<', '>', '!']).is_some_and(|(word, _)| is_column(word));
        let rests = ["and", "or", "&", "|"].into_iter().flat_map(|word| around_word(text, word));
        rests.map(|(_, rest)| rest).find(is_test).map_or(Ok(()), |rest| {
            Err(self.wrong(rest, "expected `and` or `or`, then a test such as COL = VALUE; if it is text, quote it"))
        })
    }

    /// The test whether `column` is missing, as the type `named`.
    pub(super) fn is_missing(&self, (column, named): Side) -> Result<Test> {
        let own = &self.columns[column];
        if named == Type::Natural {
            self.columns.rely(column, Assumption::Marks)?;
            if let Some(doubt @ Ambiguity::OnlyMarks) = own.profile.inferred.doubt {
                return Err(crate::Error::data(format!("column {}: {}", own.name, doubt.explain(&own.name))));
            }
        }
        Ok(Test::IsMissing(column, named))
    }

    /// The type in which two columns are compared, and whether a cell that is not of it is then compared as text.
    fn common_type(&self, both: [ColumnId; 2], is_equality: bool) -> Result<(Type, bool)> {
        let [one, two] = both.map(|column| self.columns[column].profile.inferred);
        let is_typed = |class: Class| !matches!(class, Class::Unknown | Class::Text);
        if both.iter().any(|&column| self.columns[column].form == Form::Number) {
            return Ok((Type::Num, false));
        } else if !is_typed(one.class) && !is_typed(two.class) {
            both.iter().try_for_each(|&column| self.columns.rely(column, Assumption::Class))?;
        }
        if [one.class, two.class].contains(&Class::Bool) {
            both.iter().try_for_each(|&column| self.columns.rely(column, Assumption::Class))?;
            if is_typed(one.class) && is_typed(two.class) && one.class != two.class {
                let [left, right] = both.map(|column| &self.columns[column].name);
                let why = format!(
                    "{left} has {}, but {right} has {}; to compare their text, write {left}:text",
                    one.class, two.class
                );
                return Err(
                    crate::Error::data(why).assuming(both.into_iter().find_map(|column| self.columns.assumed(column)))
                );
            }
        }
        // A type is checked as the cells are parsed. Among text, only numbers or times on both sides are likely to be meant as those.
        let class = match [one.class, two.class].into_iter().find(|&class| is_typed(class)) {
            Some(Class::Number) if two.class == Class::Time => Class::Time,
            Some(class) => class,
            None if one.seems == two.seems && is_typed(one.seems) && !is_equality => one.seems,
            None if [one.class, two.class] == [Class::Unknown; 2] => return Ok((Type::Num, true)),
            None => Class::Text,
        };
        let is_among_words = [one.seems, two.seems].contains(&Class::Text) && is_equality;
        Ok(match class {
            Class::Number => (Type::Num, is_equality),
            Class::Time => (Type::Time, is_equality),
            Class::TimeOfDay => (Type::TimeOfDay, is_equality),
            Class::Bool if !is_among_words => (Type::Bool, false),
            _ => (Type::Text, false),
        })
    }

    pub(super) fn comparison(&mut self, (left, kind): Side, passing: Orderings, text: &str) -> Result<Test> {
        let is_number = kind == Type::Num || (kind == Type::Natural && self.columns[left].class() == Class::Number);
        let Some(right) = self.right_side(text, is_number || !passing.is_equality())? else {
            self.refuse_second_test(text)?;
            return self.against_literal((left, kind), passing, text);
        };
        let (kind, is_lenient) = match kind {
            Type::Natural => self.common_type([left, right], passing.is_equality())?,
            Type::Time if self.columns[left].class() == Class::TimeOfDay => (Type::TimeOfDay, false),
            named => (named, false),
        };
        let test = Test::Compare(Comparison { columns: [left, right], kind, passing, is_lenient });
        let own = &self.columns[left];
        let has_no_words = own.class() == Class::Number && own.guesses.is_empty();
        if text.contains('`')
            || has_no_words
            || kind == Type::Time
            || (!passing.is_equality()
                && kind != Type::Text
                && !is_lenient
                && own.profile.inferred.seems != Class::Text)
        {
            return Ok(test);
        } else if kind != Type::Text && !passing.is_equality() && own.profile.inferred.seems == Class::Text {
            let name = &own.name;
            let why = format!(
                "{name} has text, and the column {text} has not; {}, and {name}:num or {name}:text for its type",
                both_spellings(text)
            );
            return Err(self.wrong(text, &why).assuming(self.columns.assumed(left)));
        }
        let word = self.add(text, Node::Constant(Box::new(Constant::of_text(text))), &[])?;
        let kind = if matches!(kind, Type::Fold | Type::Norm) { kind } else { Type::Text };
        let is_word = Comparison { columns: [left, word], kind, passing: Orderings::EQUAL, is_lenient: false };
        Ok(Test::UnlessValue { test: Box::new(test), column: left, is_word: Box::new(Test::Compare(is_word)) })
    }

    pub(super) fn against_literal(&mut self, (left, named): Side, passing: Orderings, spelt: &str) -> Result<Test> {
        let text = inside_quotes(spelt).unwrap_or(spelt);
        let (conventions, own) = (&self.scope.conventions, &self.columns[left]);
        let (class, form) = (own.class(), own.form);
        let marks = conventions.decimal_mark.map_or(Marks::Either, Marks::Given);
        let number = spreadsheet::parse(text.as_bytes(), marks).map(|(number, _)| Constant::of_number(text, number));
        let time = times::parse_cell(text.as_bytes(), &own.profile.inferred, conventions)
            .map(|time| Constant { time: Some(time.instant(conventions.zone.as_ref())), ..Constant::of_text(text) });
        let (is_quoted, is_equality) = (text.len() < spelt.len(), passing.is_equality());
        if is_equality
            && spelt.eq_ignore_ascii_case("null")
            && (form != Form::Text || !matches!(class, Class::Text | Class::Unknown))
        {
            let is_missing = self.is_missing((left, named))?;
            return Ok(if passing == Orderings::EQUAL { is_missing } else { Test::Not(Box::new(is_missing)) });
        }
        // In a typed table and in JSON, null is not the empty string.
        let refuses_null =
            matches!(form, Form::Typed | Form::Json) && is_quoted && text.is_empty() && passing == Orderings::EQUAL;
        let is_time_of_day = time::parse_time_of_day(text.as_bytes()).is_some();
        let is_duration = text.contains(':') && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
        let kind = match (named, class) {
            (Type::Time, _) if is_time_of_day => Type::TimeOfDay,
            (Type::Natural, _) if text.is_empty() => Type::Text,
            (Type::Natural, Class::Time) if time.is_ok() => Type::Time,
            (Type::Natural, _) if number.is_ok() && is_equality && has_leading_zero(text.as_bytes()) => Type::Text,
            // Where each number has one spelling, text finds the same ones.
            (Type::Natural, _)
                if number.is_ok()
                    && is_quoted
                    && is_equality
                    && (own.profile.inferred.is_plain || class != Class::Number) =>
            {
                Type::Text
            }
            (Type::Natural, _) if number.is_ok() && is_quoted => {
                self.columns.rely(left, Assumption::Class)?;
                if class == Class::Number && own.profile.inferred.doubt != Some(Ambiguity::Twins) {
                    Type::Num
                } else {
                    Type::Text
                }
            }
            (Type::Natural, _) if number.is_ok() => Type::Num,
            // SQL has its dates in quotes.
            (Type::Natural, _) if time.is_ok() && !(is_quoted && is_equality && class == Class::Text) => Type::Time,
            (Type::Natural, _) if is_time_of_day => Type::TimeOfDay,
            (Type::Natural, _) if parse::boolean(text.as_bytes()).is_some() && (!is_quoted || class == Class::Bool) => {
                Type::Bool
            }
            (Type::Natural, _) if !is_equality && is_duration => Type::Version,
            // Text is neither less nor greater than a number or a time, so it is refused as one.
            (Type::Natural, Class::Number) if !is_equality || (!is_quoted && self.is_meant_as_number(text)) => {
                Type::Num
            }
            (Type::Natural, Class::Time | Class::TimeOfDay) if !is_equality => Type::Time,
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
                let advice = advice.unwrap_or_else(|| match (is_equality, form) {
                    (false, _) => format!("to compare text, write {}:text", self.columns[left].name),
                    (_, Form::Json) => {
                        "put text in quotes, and in backticks a column that the first records lack".into()
                    }
                    _ => "to compare text, put it in quotes".into(),
                });
                Err(self.wrong(spelt, &format!("'{text}' {}, nor a column; {advice}", why.fault)))
            }
        });
        let constant = constant.map_err(|error| error.assuming(self.columns.assumed(left)))?;
        let right = self.add(text, Node::Constant(Box::new(constant)), &[])?;
        let is_lenient = named == Type::Natural && !matches!(kind, Type::Text | Type::Bool) && is_equality;
        self.columns[right].seen = (is_lenient && kind == Type::Num).then(Default::default);
        let test = Test::Compare(Comparison { columns: [left, right], kind, passing, is_lenient });
        Ok(if refuses_null {
            Test::All(vec![test, Test::Not(Box::new(Test::IsMissing(left, Type::Text)))])
        } else {
            test
        })
    }
}
