//! A column as values of another type, for a result that has types.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::{Fault, Frame, Vector};
use crate::Cells;
use crate::value::ValueError;
use crate::value::decimal::DECIMALS;
use crate::value::number::Marks;
use crate::value::text::{excerpt, slice};
use crate::value::time::Dates;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Class, Field, Kind, Series, Stored, parse, render};

/// The message is made by [`cell`], once it is needed.
pub(super) const MISFIT: ValueError = ValueError::as_it("does not fit its type");

/// The form and the type of a column; and if it is respelt, as which class and from which spelling.
pub(crate) type ConversionStep = (Form, Option<Kind>, Option<(Class, Marks, Option<Dates>)>);

impl Columns {
    /// What tells how `column` is converted from the cells that it has its values from.
    pub(crate) fn conversion_of(&self, mut column: ColumnId) -> Vec<ConversionStep> {
        let mut steps = Vec::new();
        loop {
            let own = &self[column];
            let operand = own.operands.first().copied();
            let respelt = operand
                .filter(|_| matches!(own.node, Node::Respelt { .. }))
                .map(|operand| self[operand].profile.inferred);
            steps.push((own.form, own.kind().cloned(), respelt.map(|from| (own.class(), from.marks, from.order))));
            let Some(operand) = operand else { return steps };
            column = operand;
        }
    }

    /// The column of `step` that has the values of `column` as the type of `field`, which the user may have named.
    pub(crate) fn cast(&mut self, step: StepId, column: ColumnId, field: &Field, is_named: bool) -> ColumnId {
        // A float gets all the digits of a quotient, unless the user has asked for a number of decimals.
        let is_exact = field.kind == Kind::FLOAT && self[column].profile.decimals == Some(DECIMALS);
        let operand = self[column].rounded.filter(|_| !is_exact).unwrap_or(column);
        let mut cast = Column::typed(field, step);
        (cast.node, cast.operands) = (Node::Cast { is_named }, vec![operand]);
        cast.conventions = Arc::clone(&self[column].conventions);
        self.push(cast)
    }
}

/// Adds the cell that a row of the operand of `column` is as the type of that.
pub(super) fn cell(
    frame: &Frame<'_>,
    column: ColumnId,
    is_named: bool,
) -> impl Fn(usize, &mut Vec<u8>) -> Result<(), String> {
    let (operand, kind) = (frame.columns[column].operands[0], frame.columns[column].kind().unwrap_or(&Kind::Null));
    let (own, values) = (&frame.columns[operand], frame.carried(operand));
    let printed = (own.form == Form::Number && *kind != Kind::FLOAT).then(|| frame.printed(operand, b'.'));
    move |row, out| {
        let text = match (values.cell(row), &printed) {
            (Cell::Null, _) => return parse::json(kind, &[], out),
            (_, Some(printed)) => printed.get(row).into(),
            (Cell::Text(spelt), _) if own.form == Form::Json && !is_named => return parse::json(kind, spelt, out),
            (Cell::Text(spelt), _) if own.form == Form::Json => crate::value::text::json::unquoted(spelt),
            (Cell::Text(text), _) => text.into(),
            (cell, _) => {
                let mut text = Vec::new();
                render::text(own.kind().unwrap_or(&Kind::Text), cell, &mut text);
                text.into()
            }
        };
        if let (Kind::Float { bits }, true) = (kind, is_named)
            && own.form != Form::Number
            && parse::word(kind, &text).is_some()
            && !parse::is_exact_float(&text, *bits)
        {
            return Err(format!("'{}' has more digits than the type {kind} holds", excerpt(&text)));
        }
        parse::text(kind, &text, out)
    }
}

/// Values of JSON as a `kind` that is not nested, if all of them fit it and no string has an escape.
fn of_plain_json<'a>(spelt: &Cells<'a>, kind: &Kind) -> Option<Series<'a>> {
    let (mut texts, mut is_plain) = (spelt.clone(), kind.is_word() || *kind == Kind::Text);
    for span in texts.spans.iter_mut().filter(|[start, end]| start < end) {
        match slice(&spelt.bytes, *span) {
            [b'"', text @ .., b'"'] if !text.is_empty() && memchr::memchr(b'\\', text).is_none() => {
                *span = [span[0] + 1, span[1] - 1]
            }
            [b'-' | b'0'..=b'9' | b't' | b'f', ..] if kind.is_word() => {}
            _ => is_plain = false,
        }
    }
    let Series { values, nulls, .. } = is_plain.then(|| Series::parse(kind, &texts).ok())??;
    let values = if let Stored::Words(words) = values { Stored::Words(words) } else { Stored::Bytes(texts) };
    Some(Series { values, nulls, is_nested: false })
}

pub(super) fn series<'a>(frame: &Frame<'a>, column: ColumnId, is_named: bool) -> Vector<Series<'a>> {
    let (operand, kind) = (frame.columns[column].operands[0], frame.columns[column].kind().unwrap_or(&Kind::Null));
    let is_json = !is_named && frame.columns[operand].form == Form::Json && frame.columns[operand].is_leaf();
    if let Some(series) = is_json.then(|| of_plain_json(&frame.cells(operand).values, kind)).flatten() {
        return series.into();
    }
    let is_exact = frame.columns[operand].form == Form::Number && *kind == Kind::FLOAT;
    if let Some(series) = is_exact.then(|| frame.numbers(operand).values.to_series(kind)).flatten() {
        return series.into();
    }
    let (cast, mut faults) = (cell(frame, column, is_named), Vec::new());
    if matches!(frame.columns[operand].node, Node::Respelt { .. }) {
        faults.extend_from_slice(&frame.cells(operand).faults);
    }
    let cells = Cells::written(frame.len(), |row, out| {
        let start = out.len();
        if cast(row, out).is_err() {
            out.truncate(start);
            faults.push(Fault { row, column, why: MISFIT });
        }
    });
    Vector { values: Series::of_cells(kind, &cells).unwrap_or_default(), faults: super::expression::merged(&faults) }
}
