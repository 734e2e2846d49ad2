//! A column of text in the plain spelling of its type, which is what a format with types is given: `1234.5` for `1.234,5 €`,
//! `2026-04-03` for `03/04/2026`, and nothing for `NA`.

use std::sync::Arc;

use jiff::tz::TimeZone;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::profile::Profile;
use super::{Fault, Frame, Vector, numbers, times};
use crate::Cells;
use crate::value::decimal::Decimal;
use crate::value::number::{Marks, infinity};
use crate::value::small::are_plain_integers;
use crate::value::text::json;
use crate::value::time::{self, DAY};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Class, Inference, Kind, parse, render};
use crate::value::{Conventions, ValueError};

impl Columns {
    /// The column of `step` that has the values of `column` in the plain spelling of a `class`. As one of JSON, it has numbers and
    /// booleans with no quotes. A cell that is not of that class stays as it is.
    pub(crate) fn respelt(&mut self, step: StepId, column: ColumnId, class: Class, form: Form) -> ColumnId {
        let own = &self[column];
        let inferred = Inference {
            marks: Marks::Given(b'.'),
            is_plain: own.profile.inferred.is_plain,
            ..Inference::of_class(class)
        };
        let conventions = Arc::new(Conventions { zone: own.conventions.zone.clone(), ..Conventions::default() });
        let mut respelt = own.like(step);
        (respelt.form, respelt.profile, respelt.conventions) = (form, Profile::of_text(inferred), conventions);
        (respelt.node, respelt.operands, respelt.field) = (Node::Respelt { as_it_is: false }, vec![column], None);
        self.push(respelt)
    }

    /// The column of `step` that has the value of whichever of `all` a row has. Beside JSON, or where some have decimal commas, those that
    /// are text get the plain spelling of their common class.
    pub(crate) fn united(&mut self, step: StepId, all: &[ColumnId]) -> ColumnId {
        let [first, others @ ..] = all else { unreachable!("a name comes from a column") };
        all.iter().for_each(|&column| self.profile(column));
        let Inference { class, doubt, .. } =
            others.iter().fold(self[*first].profile.clone(), |so_far, &next| so_far.with(&self[next].profile)).inferred;
        let has_json = all.iter().any(|&column| self[column].form == Form::Json);
        let has_commas =
            class == Class::Number && all.iter().any(|&column| numbers::marks(&self[column]).usual() == b',');
        let is_respelt = (has_json || has_commas)
            && !others.is_empty()
            && doubt.is_none()
            && !matches!(class, Class::Text | Class::Unknown);
        let form = if has_json { Form::Json } else { Form::Text };
        let plain = |&column: &ColumnId| {
            if is_respelt && self[column].is_inferred() { self.respelt(step, column, class, form) } else { column }
        };
        let mut all: Vec<_> = all.iter().map(plain).collect();
        // The first gives the result its form.
        all.sort_by_key(|&column| self[column].form != form);
        let united = all[1..].iter().fold(all[0], |so_far, &next| self.either(step, [so_far, next]));
        self[united].profile.prints_comma = is_respelt && has_commas;
        self[united].seen.get_or_insert_default();
        united
    }

    /// The column of `step` that has the cells of `column` as they are, but null for each mark of a missing value.
    pub(crate) fn without_marks(&mut self, step: StepId, column: ColumnId) -> ColumnId {
        let mut own = self[column].like(step);
        (own.node, own.operands) = (Node::Respelt { as_it_is: true }, vec![column]);
        self.push(own)
    }
}

pub(super) fn cells<'a>(frame: &Frame<'a>, column: ColumnId, as_it_is: bool) -> Vector<Cells<'a>> {
    let (own, operand) = (&frame.columns[column], frame.columns[column].operands[0]);
    let (from, held, text) = (&frame.columns[operand], frame.cells(operand), &frame.text(operand).values);
    let has_marks = if as_it_is { own.profile.key_type != super::Type::Text } else { own.class() != Class::Text };
    let is_missing = |row: usize| match text.get(row) {
        [] => has_marks || !frame.is_empty_string(operand, row),
        cell => has_marks && from.conventions.is_missing(cell),
    };
    if as_it_is {
        let mut values = held.values.clone();
        values.spans.iter_mut().enumerate().filter(|(row, _)| is_missing(*row)).for_each(|(_, span)| span[1] = span[0]);
        return Vector { values, faults: held.faults.clone() };
    }
    if own.class() == Class::Number && from.form == Form::Text && are_plain_integers(&text.bytes, &text.spans) {
        return Vector { values: text.clone(), faults: held.faults.clone() };
    }
    let (mut faults, mut plain) = (held.faults.clone(), Vec::new());
    let values = Cells::written(frame.len(), |row, out| {
        if is_missing(row) {
            return;
        }
        plain.clear();
        let written = write(text.get(row), from, (own.class(), own.conventions.zone.as_ref()), &mut plain);
        faults.extend(written.err().filter(|why| why.is_ambiguous).map(|why| Fault { row, column: operand, why }));
        let is_respelt = written == Ok(true);
        match (own.form, if is_respelt { &plain[..] } else { text.get(row) }) {
            (Form::Json, _) if !is_respelt && from.form == Form::Json => held.values.copy(row, out),
            (Form::Json, cell) if !is_respelt || !matches!(own.class(), Class::Number | Class::Bool) => {
                json::write_string(crate::value::text::as_text(cell).as_bytes(), out);
            }
            (_, cell) => out.extend_from_slice(cell),
        }
    });
    Vector { values, faults }
}

/// Writes a `cell` of a column in the plain spelling of a class, and tells whether it has one. A time that names no zone is
/// taken to be in `zone`.
pub(crate) fn write(
    cell: &[u8],
    column: &Column,
    (class, zone): (Class, Option<&TimeZone>),
    out: &mut Vec<u8>,
) -> Result<bool, ValueError> {
    match class {
        Class::Number if infinity(cell).is_none() => {
            let marks = numbers::marks(column);
            let Some(number) = numbers::parse_cell(cell, marks, column)? else { return Ok(false) };
            match json::check(cell).is_ok() && marks.usual() == b'.' && cell.trim_ascii() == cell {
                true => out.extend_from_slice(cell),
                false => Decimal::of(&number)?.write(out),
            }
        }
        Class::Time => {
            let time = times::parse_own(cell, column)?;
            let is_date = time.is_local() && time.instant(None).seconds % DAY == 0 && !cell.contains(&b':');
            let zone = zone.filter(|_| !is_date);
            let instant = time.instant(zone);
            match is_date {
                true => render::text(&Kind::Date, Cell::Word(instant.seconds.div_euclid(DAY)), out),
                false => times::write(instant, zone.is_some() || !time.is_local(), out),
            }
        }
        Class::TimeOfDay if let Some(time) = time::parse_time_of_day(cell) => times::write_clock(time, out),
        Class::Bool if let Some(is_true) = parse::boolean(cell) => {
            render::text(&Kind::Bool, Cell::Word(is_true.into()), out)
        }
        _ => return Ok(false),
    }
    Ok(true)
}
