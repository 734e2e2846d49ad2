//! `--where 'COL[:TYPE] OP VALUE'`.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use regex::bytes::Regex;

use super::keys::{Key, MISSING, Type};
use crate::input::as_text;
use crate::input::escapes::find_unescaped;
use crate::{Encoder, Error, Result, Row};

#[derive(Clone)]
pub(super) struct Filter {
    key: Key,
    test: Test,
    scratch: Vec<u8>,
}

#[derive(Clone)]
enum Test {
    /// The orders against this encoded value that pass.
    Order(&'static [Ordering], Vec<u8>),
    Matches(Regex),
}

const OPERATORS: [(&str, &[Ordering]); 10] = [
    ("<>", &[Less, Greater]),
    ("=~", &[]),
    ("!=", &[Less, Greater]),
    ("<=", &[Less, Equal]),
    (">=", &[Greater, Equal]),
    ("==", &[Equal]),
    ("=", &[Equal]),
    ("<", &[Less]),
    (">", &[Greater]),
    ("~", &[]),
];

impl Filter {
    /// `select` reads a `COL[:TYPE]`.
    pub(super) fn parse(text: &str, select: impl FnOnce(&str) -> Result<Key>) -> Result<Self> {
        let wrong = |why: &str| Error::usage(format!("--where '{text}': {why}"));
        let (column, rest) = text.split_at(find_unescaped(text, b"=!<>~").unwrap_or(text.len()));
        let operator = OPERATORS.iter().find(|(spelling, _)| rest.starts_with(spelling));
        let (operator, passing) =
            operator.ok_or_else(|| wrong("expected COL[:TYPE] OP VALUE, with = != < <= > >= or ~"))?;
        let value = rest[operator.len()..].trim();
        let unquoted = ['\'', '"'].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote));
        let joins_tests = value.split(' ').any(|word| matches!(word, "AND" | "and" | "OR" | "or" | "&&" | "||"))
            && value.contains(['=', '<', '>', '~']);
        let longer_operator =
            if passing.is_empty() { rest.starts_with("~=") } else { value.starts_with(['<', '>', '=']) };
        if unquoted.is_none() && (joins_tests || longer_operator) {
            return Err(wrong(
                "expected one test, with = != < <= > >= or ~; repeat --where for more, or quote the value",
            ));
        }
        let value = unquoted.unwrap_or(value);
        let key = Key { descending: false, ..select(column.trim())? };
        let test = if passing.is_empty() {
            let pattern = regex::bytes::RegexBuilder::new(value).case_insensitive(key.kind == Type::Fold).build();
            Test::Matches(pattern.map_err(|why| wrong(&last_line(&why)))?)
        } else {
            let mut encoded = Vec::new();
            let filled = Encoder::fill(&mut encoded, |out| key.encode_cell(None, value.as_bytes(), out).map(drop));
            filled.map_err(|why| wrong(&why.to_string()))?;
            Test::Order(passing, encoded)
        };
        Ok(Self { key, test, scratch: Vec::new() })
    }

    /// A missing value equals only an empty one, and is neither less nor greater than any.
    pub(super) fn passes(&mut self, row: &Row) -> Result<bool> {
        let cell = self.key.cell(row);
        // What the user typed is UTF-8, so Latin-1 has to become that to compare equal.
        let text = (!cell.is_ascii()).then(|| as_text(&cell));
        let cell = text.as_ref().map_or(&*cell, |text| text.as_bytes());
        let (passing, value) = match &self.test {
            Test::Matches(pattern) => return Ok(pattern.is_match(cell)),
            Test::Order(passing, value) => (passing, value),
        };
        Encoder::fill(&mut self.scratch, |out| match self.key.kind {
            Type::Text => self.key.encode_cell(Some(row), cell, out).map(drop),
            _ => self.key.encode(row, out).map(drop),
        })?;
        let comparable = (self.scratch == [MISSING]) == (value == &[MISSING]);
        Ok(if comparable { passing.contains(&self.scratch.cmp(value)) } else { *passing == [Less, Greater] })
    }
}

/// The cause in a regex's error, which draws the pattern on the lines above it.
pub(super) fn last_line(error: &regex::Error) -> String {
    error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ").into()
}
