//! A column as values of another type, for a result that has types.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::{Fault, Frame, Vector};
use crate::value::text::excerpt;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Field, Kind, Series, parse, render};
use crate::value::{ValueError, is_missing_mark};

/// The message is made by [`cell`], once it is needed.
pub(super) const MISFIT: ValueError = ValueError::as_it("does not fit its type");

impl Columns {
    /// The column of `step` that has the values of `column` as the type of `field`, which the user may have named.
    pub(crate) fn cast(&mut self, step: StepId, column: ColumnId, field: &Field, is_named: bool) -> ColumnId {
        let operand = self[column].rounded.unwrap_or(column);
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
    let printed = (own.form == Form::Number).then(|| frame.printed(operand, b'.'));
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
            && parse::word(kind, &text).is_some()
            && !parse::is_exact_float(&text, *bits)
        {
            return Err(format!("'{}' has more digits than the type {kind} holds", excerpt(&text)));
        }
        // A mark such as `NA` is null, unless it is a value.
        parse::text(kind, &text, out)
            .or_else(|why| (is_named && is_missing_mark(&text)).then(|| Cell::Null.push(out)).ok_or(why))
    }
}

pub(super) fn series(frame: &Frame<'_>, column: ColumnId, is_named: bool) -> Vector<Series<'static>> {
    let (cast, mut faults) = (cell(frame, column, is_named), Vec::new());
    let cells = crate::Cells::written(frame.len(), |row, out| {
        let start = out.len();
        if cast(row, out).is_err() {
            out.truncate(start);
            faults.push(Fault { row, column, why: MISFIT });
        }
    });
    let kind = frame.columns[column].kind().unwrap_or(&Kind::Null);
    Vector { values: Series::of_cells(kind, &cells).unwrap_or_default(), faults }
}
