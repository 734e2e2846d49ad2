//! Paths into the structs, lists and maps of a typed table.

use std::sync::Arc;

use super::column::{Column, ColumnId, Columns, Node, StepId};
use super::{Fault, Frame, Vector};
use crate::format::text::escapes::{split_unescaped, unescape};
use crate::format::text::find_field;
use crate::value::typed::packed::{Cell, cells, push_nested};
use crate::value::typed::{Field, Kind, Series, render};
use crate::{Cells, Error, Result};

/// One step of a path.
#[derive(Clone)]
pub(super) enum Place {
    /// The number of a member or of an item, from 0.
    Index(usize),
    /// The text of a key of a map.
    Key(Arc<[u8]>),
}

/// The place that `step` names in a value of `kind`, and the type of what is there.
fn place_in(kind: &Kind, step: &str, is_exact: bool) -> Result<(Place, Kind)> {
    match kind {
        Kind::Struct(members) => {
            let names: Vec<_> = members.iter().map(|(name, _)| name.clone().into_bytes()).collect();
            // A member can be called by digits, but has no number.
            let step = if step.starts_with(|c: char| c.is_ascii_digit()) { format!("\\{step}") } else { step.into() };
            find_field(&step, is_exact, Some(&names)).map(|index| (Place::Index(index), members[index].1.clone()))
        }
        Kind::List(item) if let Ok(index) = step.parse() => Ok((Place::Index(index), Kind::clone(item))),
        Kind::Map(pair) => Ok((Place::Key(unescape(step).as_bytes().into()), pair[1].clone())),
        _ => Err(Error::usage(format!("a value of the type {kind} has no '{step}'"))),
    }
}

impl Columns {
    /// The column that has what lies at the start of `path` in each value of `column`, and the rest of the path if that goes on into JSON.
    pub(super) fn nested<'p>(
        &mut self,
        mut column: ColumnId,
        mut path: &'p str,
        is_exact: bool,
    ) -> Result<(ColumnId, Option<&'p str>)> {
        while let Some(kind) = self[column].kind().filter(|&kind| *kind != Kind::Json) {
            let step = split_unescaped(path, b'.').next().unwrap_or_default();
            self[column].field.iter().try_for_each(|field| field.refuse_variant())?;
            let (place, kind) = place_in(kind, step, is_exact)
                .map_err(|why| why.advise(&format!("that is in column {}", self[column].name)))?;
            column = self.inner(column, place, Field::new(format!("{}.{}", self[column].name, unescape(step)), kind));
            let Some(rest) = path.get(step.len() + 1..) else { return Ok((column, None)) };
            path = rest;
        }
        Ok((column, Some(path)))
    }

    fn inner(&mut self, outer: ColumnId, place: Place, field: Field) -> ColumnId {
        let mut inner = Column::typed(&field, self[outer].step);
        (inner.node, inner.operands, inner.conventions) =
            (Node::Nested(place), vec![outer], self[outer].conventions.clone());
        self.push(inner)
    }

    /// The column of `step` that has the structs of `outer` with `value` at `path`, or without that member if there is no value.
    pub(super) fn replaced(
        &mut self,
        step: StepId,
        outer: ColumnId,
        path: &str,
        value: Option<ColumnId>,
    ) -> Result<ColumnId> {
        let Some(Kind::Struct(mut members)) = self[outer].kind().cloned() else {
            return Err(Error::usage(format!(
                "only the members of a struct can be set or dropped, and {} is none",
                self[outer].name
            )));
        };
        let name = split_unescaped(path, b'.').next().unwrap_or_default();
        let index = members.iter().position(|(own, _)| *own == unescape(name)).unwrap_or(members.len());
        let value = match (path.get(name.len() + 1..), value) {
            (Some(rest), _) => {
                let inner = self.nested(outer, name, true)?.0;
                Some(self.replaced(step, inner, rest, value)?)
            }
            (None, Some(value)) if self[value].kind().is_none() => {
                let known = members.get(index).map(|(_, kind)| kind).filter(|kind| kind.is_number());
                let kind = match self[value].form {
                    super::Form::Number => {
                        known.filter(|_| self[value].profile.decimals.is_none()).cloned().unwrap_or(Kind::FLOAT)
                    }
                    _ if matches!(self[value].node, Node::Truth(_)) => Kind::Bool,
                    _ => Kind::Text,
                };
                Some(self.cast(step, value, &Field::new(format!("{}.{path}", self[outer].name), kind), true))
            }
            (None, value) => value,
        };
        let member = value.and_then(|value| Some((unescape(name), self[value].kind()?.clone())));
        members.splice(index..members.len().min(index + 1), member);
        let mut column = Column::typed(&Field::new(self[outer].name.clone(), Kind::Struct(members)), step);
        (column.node, column.operands) =
            (Node::Replaced(Place::Index(index)), [outer].into_iter().chain(value).collect());
        Ok(self.push(column))
    }
}

fn series_of(kind: Option<&Kind>, cells: &Cells<'_>, faults: Vec<Fault>) -> Vector<Series<'static>> {
    Vector { values: Series::of_cells(kind.unwrap_or(&Kind::Null), cells).unwrap_or_default(), faults }
}

pub(super) fn values(frame: &Frame<'_>, column: ColumnId, place: &Place) -> Vector<Series<'static>> {
    let (own, mut key) = (&frame.columns[column], Vec::new());
    let (outer, outer_kind) = (frame.carried(own.operands[0]), frame.columns[own.operands[0]].kind());
    let cells = Cells::written(frame.len(), |row, out| {
        let Cell::Nested(inner) = outer.cell(row) else { return };
        let found = match (place, outer_kind) {
            (Place::Key(wanted), Some(Kind::Map(pair))) => {
                let is_wanted = |cell: Cell<'_>| {
                    key.clear();
                    render::text(&pair[0], cell, &mut key);
                    key == **wanted
                };
                cells(inner).step_by(2).position(is_wanted).and_then(|index| cells(inner).nth(2 * index + 1))
            }
            (Place::Index(index), _) => cells(inner).nth(*index),
            _ => None,
        };
        found.into_iter().for_each(|cell| cell.push(out));
    });
    series_of(own.kind(), &cells, Vec::new())
}

pub(super) fn replaced(frame: &Frame<'_>, column: ColumnId, place: &Place) -> Vector<Series<'static>> {
    let (own, &Place::Index(index)) = (&frame.columns[column], place) else { return Series::default().into() };
    let (outer, value) =
        (frame.carried(own.operands[0]), own.operands.get(1).and_then(|&value| frame.series_of(value)));
    let cells = Cells::written(frame.len(), |row, out| {
        let Cell::Nested(inner) = outer.cell(row) else { return };
        let members =
            cells(inner).take(index).chain(value.map(|own| own.values.cell(row))).chain(cells(inner).skip(index + 1));
        _ = push_nested(out, |out| {
            members.for_each(|cell| cell.push(out));
            Ok::<_, std::convert::Infallible>(())
        });
    });
    series_of(own.kind(), &cells, value.map(|own| own.faults.clone()).unwrap_or_default())
}

/// The number of items in a list, or `None` for any other value.
pub(super) fn list_len(frame: &Frame<'_>, column: ColumnId, row: usize) -> Option<usize> {
    let (own, mut count) = (&frame.columns[column], 0);
    match (frame.carried(column).cell(row), own.kind()) {
        (Cell::Nested(items), Some(Kind::List(_))) => Some(cells(items).count()),
        (Cell::Text(spelt @ [b'[', ..]), kind) if own.form == super::Form::Json || kind == Some(&Kind::Json) => {
            crate::value::text::json::children(spelt, |_, _| count += 1);
            Some(count)
        }
        _ => None,
    }
}
