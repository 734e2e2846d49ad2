//! JSON Lines: checks each record, and finds the selected paths in it.

use std::ops::Range;

use jiter::{Jiter, JiterError, Peek};

use super::Table;
use super::column::{Column, loosely};
use super::flat_json::{self, Template};
use super::row::{Field, Quoting, Row, RowBuilder, text_end};
use crate::error::TaskResult;
use crate::scan;

/// How well a member matched a column. A better match replaces a worse one, and a later an equal one.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Match {
    None,
    Loose,
    Path,
    Exact,
}

pub(super) fn read(
    table: &Table,
    rows: &mut RowBuilder<'_>,
    offset: u64,
    each: &mut dyn FnMut(u64, &Row) -> TaskResult,
) -> TaskResult {
    let (data, columns) = (rows.data(), &table.columns[..]);
    let (mut stops, mut start) = (scan::positions(data, [rows.schema().end(); 3]), 0);
    let (mut values, mut fields, mut ever) = (vec![(Match::None, 0..0); columns.len()], Vec::new(), None);
    let mut finder = Finder::default();
    while start < data.len() {
        let stop = stops.next().unwrap_or(data.len());
        let text = start..text_end(data, start, stop);
        let at = offset + start as u64;
        start = stop + 1;
        let record = &data[text.clone()];
        if record.trim_ascii_start().is_empty() {
            continue;
        }
        // A record that is only moved or compared whole has no need to be JSON.
        if !columns.is_empty() || table.all_fields {
            if let Err(fault) = finder.find(&data[text.start..], record.len(), columns, &mut values) {
                let (why, column) = (fault.error_type, fault.index + 1);
                table.malformed(
                    at,
                    format!("the line is not JSON: {why} at byte {column}; --skip-bad drops such lines"),
                )?;
                continue;
            }
            for (value, _) in
                values.iter_mut().zip(&table.schema.loose).filter(|(value, loose)| value.0 == Match::Loose && !**loose)
            {
                *value = (Match::None, 0..0);
            }
            let ever = ever.get_or_insert_with(|| vec![false; columns.len()]);
            fields.resize(columns.len(), Field::default());
            for ((ever, slot), (found, value)) in ever.iter_mut().zip(&mut fields).zip(&values) {
                *ever |= *found != Match::None;
                *slot = field(data, text.start + value.start..text.start + value.end);
            }
        }
        each(at, rows.row(text, &fields))?;
    }
    if let Some(ever) = ever {
        table.note_found(ever);
    }
    Ok(())
}

/// Finds the columns in one record after another, by the template of an earlier one where that fits.
#[derive(Default)]
struct Finder {
    template: Template,
    /// For each column, the template's member that matches it best.
    members: Vec<(Match, usize)>,
    misses: u32,
}

impl Finder {
    /// Where records differ in shape, only one in so many is learnt from.
    const PATIENCE: u32 = 32;

    #[inline(always)]
    fn find(
        &mut self,
        json: &[u8],
        len: usize,
        columns: &[Column],
        values: &mut [(Match, Range<usize>)],
    ) -> Result<(), JiterError> {
        if self.template.follow(json, len).is_some() {
            for (value, &(found, member)) in values.iter_mut().zip(&self.members) {
                *value = (found, if found == Match::None { 0..0 } else { self.template.value(member) });
            }
            return Ok(());
        }
        if self.misses.is_multiple_of(Self::PATIENCE) {
            self.learn(json, len, columns);
        }
        self.misses += 1;
        values.fill((Match::None, 0..0));
        find(json, len, columns, values)
    }

    #[cold]
    fn learn(&mut self, json: &[u8], len: usize, columns: &[Column]) {
        self.members = vec![(Match::None, 0); columns.len()];
        self.template.learn(json, len, |member, name| {
            for (column, best) in columns.iter().zip(&mut self.members) {
                let found = compare(name, &column.name);
                if found >= best.0 {
                    *best = (found, member);
                }
            }
        });
    }
}

/// Whether `record` has each column only under another case or with spaces. If it has the very name, a member
/// with a similar one is another column.
pub(super) fn loose_columns(record: &[u8], columns: &[Column]) -> Vec<bool> {
    let mut values = vec![(Match::None, 0..0); columns.len()];
    let _ = find(record, record.len(), columns, &mut values);
    values.iter().map(|(found, _)| *found == Match::Loose).collect()
}

fn field(data: &[u8], value: Range<usize>) -> Field {
    match &data[value.clone()] {
        b"null" => Field::default(),
        [b'"', inner @ .., _] => {
            let quoting = if memchr::memchr(b'\\', inner).is_some() { Quoting::Json } else { Quoting::Quoted };
            Field::new(value.start + 1..value.end - 1, quoting)
        }
        _ => Field::new(value, Quoting::Bare),
    }
}

/// What a child is called in its parent.
#[derive(Clone, Copy)]
enum Name<'a> {
    /// As spelt, with its quotes.
    Member(&'a [u8]),
    Item(usize),
}

/// Checks all of `json`, and calls `each` with the name and the place of each of its children.
#[inline]
fn children<'a>(json: &'a [u8], mut each: impl FnMut(Name<'a>, Range<usize>)) -> Result<(), JiterError> {
    let mut parser = Jiter::new(json);
    let value = |parser: &mut Jiter<'_>, peek: Peek| {
        let start = parser.current_index();
        parser.known_skip(peek).map(|()| start..parser.current_index())
    };
    match parser.peek()? {
        Peek::Object => {
            let mut before = parser.current_index();
            let mut more = parser.next_object_bytes()?.is_some();
            while more {
                // The parser has passed the brace or comma, the name, and the colon.
                let name = json[before..parser.current_index() - 1].trim_ascii()[1..].trim_ascii_start();
                let peek = parser.peek()?;
                each(Name::Member(name), value(&mut parser, peek)?);
                before = parser.current_index();
                more = parser.next_key_bytes()?.is_some();
            }
        }
        Peek::Array => {
            let (mut item, mut index) = (parser.known_array()?, 0);
            while let Some(peek) = item {
                each(Name::Item(index), value(&mut parser, peek)?);
                (item, index) = (parser.array_step()?, index + 1);
            }
        }
        scalar => parser.known_skip(scalar)?,
    }
    parser.finish()
}

/// How well a member's `spelt` name matches `wanted`.
#[inline(always)]
fn compare(spelt: &[u8], wanted: &str) -> Match {
    let name = &spelt[1..spelt.len() - 1];
    // Nearly every name is told by its first byte.
    if let ([first, ..], [wanted, ..]) = (name, wanted.as_bytes())
        && plain(&[*first, *wanted])
        && !first.eq_ignore_ascii_case(wanted)
    {
        return Match::None;
    }
    compare_whole(name, wanted)
}

#[inline(always)]
fn plain(bytes: &[u8]) -> bool {
    bytes.iter().all(|byte| (b'!'..=b'~').contains(byte) && *byte != b'\\')
}

fn compare_whole(name: &[u8], wanted: &str) -> Match {
    if name == wanted.as_bytes() && !name.contains(&b'\\') {
        return Match::Exact;
    }
    if plain(name) && plain(wanted.as_bytes()) {
        return if name.eq_ignore_ascii_case(wanted.as_bytes()) { Match::Loose } else { Match::None };
    }
    match unescape(name) {
        name if name == wanted.as_bytes() => Match::Exact,
        name if loosely(&name) == loosely(wanted.as_bytes()) => Match::Loose,
        _ => Match::None,
    }
}

/// Finds the columns in the record that is the first `len` bytes of `json`.
#[inline]
fn find(json: &[u8], len: usize, columns: &[Column], values: &mut [(Match, Range<usize>)]) -> Result<(), JiterError> {
    let record = &json[..len];
    // A path leads nowhere in a flat record.
    let flat = flat_json::members(
        json,
        len,
        #[inline(always)]
        |name, value| {
            for (column, best) in columns.iter().zip(&mut *values) {
                let found = compare(name, &column.name);
                if found != Match::None && found >= best.0 {
                    *best = (found, value.clone());
                }
            }
        },
    );
    if flat.is_some() {
        return Ok(());
    }
    values.fill((Match::None, 0..0));
    children(record, |name, value| {
        for (column, best) in columns.iter().zip(&mut *values) {
            let whole = match name {
                Name::Member(spelt) => compare(spelt, &column.name),
                Name::Item(index) if column.number == Some(index + 1) => Match::Exact,
                Name::Item(_) => Match::None,
            };
            let found = match column.path.split_first() {
                Some((first, rest)) if whole == Match::None && !rest.is_empty() => {
                    descend(record, step(name, first), value.clone(), rest)
                }
                _ => (whole, value.clone()),
            };
            if found.0 != Match::None && found.0 >= best.0 {
                *best = found;
            }
        }
    })
}

/// How well a child matches one step of a path. Items are counted from 0 there, as in JSON's own paths.
fn step(name: Name<'_>, wanted: &str) -> Match {
    match name {
        Name::Member(spelt) => {
            Some(compare(spelt, wanted)).filter(|found| *found != Match::Exact).unwrap_or(Match::Path)
        }
        Name::Item(index) if wanted.parse() == Ok(index) => Match::Path,
        Name::Item(_) => Match::None,
    }
}

/// Follows `path` down from `value`, which has matched `so_far` and has been checked.
fn descend(record: &[u8], so_far: Match, value: Range<usize>, path: &[String]) -> (Match, Range<usize>) {
    let Some((first, rest)) = path.split_first().filter(|_| so_far != Match::None) else { return (so_far, value) };
    let mut best = (Match::None, 0..0);
    let _ = children(&record[value.clone()], |name, child| {
        let here = step(name, first);
        let child = value.start + child.start..value.start + child.end;
        let found = descend(record, if here < so_far { here } else { so_far }, child, rest);
        if found.0 != Match::None && found.0 >= best.0 {
            best = found;
        }
    });
    best
}

/// Calls `each` with the members of an object, as far as it is JSON.
pub(super) fn members<'a>(json: &'a [u8], mut each: impl FnMut(&'a [u8], &'a [u8])) {
    let _ = children(json, |name, value| {
        if let Name::Member(spelt) = name {
            each(spelt, &json[value]);
        }
    });
}

/// The text between a string's quotes, with its escapes decoded; as it is, if it is not UTF-8.
pub(super) fn unescape(inner: &[u8]) -> Vec<u8> {
    let quoted = [b"\"", inner, b"\""].concat();
    Jiter::new(&quoted).next_str().map_or(inner, str::as_bytes).to_vec()
}
