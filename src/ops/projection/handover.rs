//! The result of a step that moves records: their projection, and what the next step wants of that.

use std::sync::OnceLock;

use super::{Origin, Projected, Projection};
use crate::frame::{Columns, Frame, Key};
use crate::ops::plan::handover::{Offer, Piece, Shape, Wanted};
use crate::ops::plan::step::Outcome;
use crate::ops::source::Source;
use crate::table::Need;
use crate::typed::Field;
use crate::{Format, Result, Schema, TaskResult};

pub(crate) struct Handover {
    wanted: Wanted,
    /// With the column that each slot is of.
    bound: OnceLock<Result<(Shape, Vec<Key>)>>,
}

impl Handover {
    pub(crate) fn new(wanted: Wanted) -> Self {
        Self { wanted, bound: OnceLock::new() }
    }

    fn bound(&self, source: &Source) -> Result<Option<&(Shape, Vec<Key>)>> {
        let (columns, Some(schema)) = (source.columns()?, source.schema()) else { return Ok(None) };
        let bound = self.bound.get_or_init(|| self.bind(source, columns, schema));
        bound.as_ref().map(Some).map_err(crate::Error::unplaced_copy)
    }

    fn bind(&self, source: &Source, columns: &Columns, schema: &Schema) -> Result<(Shape, Vec<Key>)> {
        // What the input itself has under the name of each wanted column.
        let read = |(spelt, _): &(String, _)| {
            columns.find_read(|own, selected| own == spelt && schema.field_of(selected).is_some())
        };
        let reads: Vec<_> = self.wanted.columns.iter().map(read).collect();
        let field_of = |key: &Option<Key>| schema.field_of(columns.selected(key.as_ref()?.column)?);
        let key_of = |field| columns.find_read(|_, selected| schema.selected[selected] == field);
        let (result, fields, keys) = match &source.projection {
            None => (schema.of_moved(), reads.iter().map(field_of).collect(), None),
            Some(projection) => {
                let (names, mut keys): (Vec<_>, Vec<_>) =
                    projection.result(columns, schema, key_of)?.into_iter().unzip();
                let is_open = schema.format == Format::JsonLines && projection.keeps_others();
                let mut result =
                    Schema::of_written(&source.writer(), &names, schema.header().is_some(), &source.types()?);
                let mut fields = self.wanted.clone().split_if(is_open).fields(&names, result.format, 0)?;
                // The other members of JSON have no fixed places.
                for (field, read) in fields.iter_mut().zip(reads).filter(|(field, _)| is_open && field.is_none()) {
                    *field = Some(keys.len());
                    keys.push(read);
                }
                if let (true, Some(all)) = (is_open, &mut result.names) {
                    let dropped: Vec<_> =
                        projection.dropped.iter().flatten().map(|key| key.name().into_bytes()).collect();
                    let kept = schema
                        .trimmed_names()
                        .into_iter()
                        .filter(|name| !names.contains(name) && !dropped.contains(name));
                    all.splice(..0, kept);
                }
                (result, fields, Some(keys))
            }
        };
        let key_of = |field: usize| keys.as_ref().map_or_else(|| key_of(field), |keys| keys[field].clone());
        let offer = |field| key_of(field).map(|key| offer(&key, 0, source.writer().format(), (columns, schema)));
        let shape = Shape::new(result, &self.wanted, &fields, offer);
        let keys = shape.slots.iter().filter_map(|slot| key_of(slot.field)).collect();
        Ok((shape, keys))
    }
}

/// The column `key` of the source on a `side`, in a result of `format`.
pub(crate) fn offer(key: &Key, side: usize, format: Format, (columns, schema): (&Columns, &Schema)) -> Offer {
    let selected = columns.selected(key.column).filter(|_| key.type_name.is_none());
    Offer { profile: columns.profile_in(key, format, schema), origin: selected.map(|selected| (side, selected)) }
}

impl Projection {
    /// The name of each column of the result, and the column of the table that it is if that is read. JSON has only those that
    /// are named.
    fn result(
        &self,
        columns: &Columns,
        schema: &Schema,
        key_of: impl Fn(usize) -> Option<Key>,
    ) -> Result<Vec<(Vec<u8>, Option<Key>)>> {
        let (mut result, dropped) = (Vec::new(), self.dropped_fields(columns, schema));
        for origin in self.origins(columns, schema)? {
            match origin {
                Origin::Field(field) => result.push((origin.name(columns, schema), key_of(field))),
                Origin::Named((_, key)) => result.push((origin.name(columns, schema), Some(key.clone()))),
                Origin::Ragged if schema.format == Format::JsonLines => {}
                Origin::Ragged => {
                    let kept = (0..schema.width).filter(|field| !dropped.contains(field));
                    result.extend(kept.map(|field| (Vec::new(), key_of(field))));
                }
            }
        }
        Ok(result)
    }
}

impl Source {
    /// The rows of `frame` as its step gives them: as they are written, or as they are handed over.
    pub(crate) fn project<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        if self.handover.is_none() {
            return self.written(frame);
        }
        let mut rows = Default::default();
        self.hand_over(frame, &mut |piece| {
            rows = piece.packed();
            Ok(())
        })?;
        Ok(Projected::Whole(rows))
    }

    /// Calls `each` with what the next step wants of `frame`.
    pub(crate) fn hand_over(&self, frame: &Frame<'_>, each: &mut dyn FnMut(&Piece<'_>) -> TaskResult) -> TaskResult {
        let bound = self.handover.as_ref().map(|handover| handover.bound(self)).transpose()?;
        let Some((shape, keys)) = bound.flatten() else { return Ok(()) };
        let format = self.writer().format();
        let cells: Vec<_> = shape.slots.iter().zip(keys).map(|(slot, key)| slot.cells(key, frame, format)).collect();
        let records = shape.has_records().then(|| self.written(frame)?.into_cells(frame.len())).transpose()?;
        each(&Piece::of(frame, &cells, records))
    }

    fn written<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        Ok(match (&self.projection, self.receiver()) {
            (Some(projection), _) => projection.rows(frame)?,
            (None, Some(receiver)) => receiver.written(frame, self.writer())?.unwrap_or(Projected::Verbatim(frame)),
            (None, None) if self.need == Need::Records => Projected::Verbatim(frame),
            (None, None) => Projected::records(frame),
        })
    }
}

impl Outcome for Source {
    fn shape(&self) -> Result<Option<&Shape>> {
        let bound = self.handover.as_ref().map(|handover| handover.bound(self)).transpose()?;
        Ok(bound.flatten().map(|(shape, _)| shape))
    }

    fn top(&self) -> Result<Vec<u8>> {
        self.check()?;
        match (&self.projection, self.schema(), self.step()) {
            (Some(projection), Some(schema), _) => projection.header(self.columns()?, schema, self.writer()),
            (.., Some(step)) => step.outcome.top(),
            _ => Ok(self.table.top()),
        }
    }

    fn types(&self) -> Result<Vec<Field>> {
        match (&self.projection, self.schema(), self.step()) {
            (Some(projection), Some(schema), _) => projection.fields(self.columns()?, schema),
            (.., Some(step)) => step.outcome.types(),
            _ => Ok(Vec::new()),
        }
    }

    fn is_computed(&self) -> bool {
        self.projection.is_some() || self.step().is_some_and(|step| step.outcome.is_computed())
    }
}
