//! A column as values of another type, for a result that has types.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::{Fault, Frame, Vector};
use crate::value::ValueError;
use crate::value::decimal::DECIMALS;
use crate::value::text::excerpt;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Field, Kind, Series, parse, render};

/// The message is made by [`cell`], once it is needed.
pub(super) const MISFIT: ValueError = ValueError::as_it("does not fit its type");

impl Columns {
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

pub(super) fn series(frame: &Frame<'_>, column: ColumnId, is_named: bool) -> Vector<Series<'static>> {
    let (cast, mut faults) = (cell(frame, column, is_named), Vec::new());
    let operand = frame.columns[column].operands[0];
    if matches!(frame.columns[operand].node, Node::Respelt { .. }) {
        faults.extend_from_slice(&frame.cells(operand).faults);
    }
    let cells = crate::Cells::written(frame.len(), |row, out| {
        let start = out.len();
        if cast(row, out).is_err() {
            out.truncate(start);
            faults.push(Fault { row, column, why: MISFIT });
        }
    });
    let kind = frame.columns[column].kind().unwrap_or(&Kind::Null);
    Vector { values: Series::of_cells(kind, &cells).unwrap_or_default(), faults: super::expression::merged(&faults) }
}
