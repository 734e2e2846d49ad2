//! The columns of an aggregate's result, and what the next step gets of them.

use std::sync::OnceLock;

use super::figures::{Formula, Plan};
use crate::frame::{ColumnProfile, Key, Type};
use crate::ops::plan::FIRST_FIGURE;
use crate::ops::plan::handover::{Offer, Rows, Shape, Slot, Wanted};
use crate::ops::plan::step::Outcome;
use crate::ops::source::Source;
use crate::table::RowWriter;
use crate::typed::{Field, Kind};
use crate::value::decimal::DECIMALS;
use crate::{Format, Result, Schema};

/// The figures of a source.
pub(super) struct Figures {
    pub(super) plan: Plan,
    pub(super) source: Source,
    wanted: Option<Wanted>,
    shape: OnceLock<Result<Shape>>,
}

impl Figures {
    /// The source is in `format`, as far as that is known.
    pub(super) fn new(plan: Plan, source: &Source, wanted: Option<Wanted>, format: Format) -> Self {
        let wanted = wanted.map(|wanted| {
            let names = plan.unique_names(Vec::new(), |key| key.name().into());
            let names: Vec<_> = names.iter().map(|name| String::from_utf8_lossy(name).into_owned()).collect();
            // A key can be an object of JSON, or a whole record that has fields.
            let looks_into_key = match format {
                Format::JsonLines => wanted.has_paths(&names),
                Format::Lines => false,
                _ => plan.is_by_records() && wanted.columns.iter().any(|(spelt, _)| spelt != FIRST_FIGURE),
            };
            wanted.split_if(looks_into_key)
        });
        Self { plan, source: source.clone(), wanted, shape: OnceLock::new() }
    }

    /// Whether the next step gets cells, and no records.
    pub(super) fn gives_cells(&self) -> bool {
        self.wanted.as_ref().is_some_and(|wanted| wanted.rows != Rows::Split)
    }

    /// The writer of its rows.
    pub(super) fn writer(&self) -> RowWriter {
        if self.gives_cells() { self.source.writer().packing() } else { self.source.writer() }
    }

    /// Whether computed numbers get a decimal comma.
    pub(super) fn has_commas(&self) -> Result<bool> {
        let writer = self.source.writer();
        Ok(self.source.columns()?.writes_decimal_commas(writer.format(), Some(writer.separator())))
    }

    /// The decimals that each figure is rounded at. With `None`, it has at least all the digits of a float.
    pub(super) fn decimals(&self) -> Result<Vec<Option<u32>>> {
        let (plan, columns, fields) = (&self.plan, self.source.columns()?, self.types()?);
        let is_float = |from_end| fields.iter().nth_back(from_end).is_some_and(|field| field.kind == Kind::FLOAT);
        let decimals = plan.outputs.iter().zip((0..plan.outputs.len()).rev()).map(|(output, from_end)| {
            let is_rounded = match output.formula {
                Formula::Mean(_) | Formula::Stddev { .. } => plan.decimals != DECIMALS || !is_float(from_end),
                Formula::Sum(_) | Formula::Quantile { .. } => {
                    output.key.as_ref().is_some_and(|key| columns.is_approximate(key.column))
                }
                _ => false,
            };
            is_rounded.then_some(plan.decimals)
        });
        Ok(decimals.collect())
    }

    /// The slots that come before a row's own cells or its record, each with the index of its figure.
    pub(super) fn leading_slots(&self) -> Result<Vec<(Slot, usize)>> {
        let Some(shape) = self.shape()? else { return Ok(Vec::new()) };
        let first_figure = shape.schema.width - self.plan.outputs.len();
        let slots = shape.slots.iter().filter(|slot| slot.is_digits || shape.labels.is_none());
        Ok(slots
            .map(|&slot| (slot, if slot.field < shape.schema.width { slot.field - first_figure } else { 0 }))
            .collect())
    }

    fn bind(&self, wanted: &Wanted) -> Result<Shape> {
        let (plan, source, nothing) = (&self.plan, &self.source, Schema::default());
        let (columns, schema, writer) = (source.columns()?, source.schema().unwrap_or(&nothing), source.writer());
        let has_fields =
            plan.is_by_records() && !self.gives_cells() && !matches!(schema.format, Format::Lines | Format::JsonLines);
        let record = match schema.header() {
            Some(_) if has_fields => schema.trimmed_names(),
            None if has_fields => (1..=schema.width).map(|number| number.to_string().into()).collect(),
            _ => plan.is_by_records().then(|| b"record".into()).into_iter().collect(),
        };
        let names = plan.unique_names(record, |key| columns.name_in(key.column, schema));
        let (first_figure, width) = (names.len() - plan.outputs.len(), names.len());
        let (has_commas, decimals) = (self.has_commas()?, self.decimals()?);
        let like = |key: &Key, kind| columns.profile_in(key, writer.format(), schema).keyed_as(kind);
        // A first or a last cell is ranked by what it looks like, but to another command `007` is not `7`.
        let picked = |key: &Key| {
            if wanted.refines { key.typed_by_looks(columns).kind_in(columns) } else { key.kind_in(columns) }
        };
        let offer = |field: usize| {
            // Where rows are split, the first figure is also a cell past their end.
            let figure = if field == width { Some(0) } else { field.checked_sub(first_figure) };
            let profile =
                match (figure.map(|figure| (&plan.outputs[figure], decimals[figure])), plan.keys.parts.get(field)) {
                    (Some((output, decimals)), _) => match (&output.formula, &output.key) {
                        (Formula::Pick(_), Some(key)) => match picked(key) {
                            Type::Period(_) => like(&Key { kind: Type::Time, ..key.clone() }, Type::Time),
                            kind => like(key, kind),
                        },
                        _ => ColumnProfile::of_numbers(has_commas, decimals.is_some()),
                    },
                    (None, Some(key)) => like(key, key.kind_in(columns)),
                    (None, None) => ColumnProfile::default(),
                };
            Some(Offer { profile, origin: None })
        };
        // With no input there are no names to go by.
        let named = if source.schema().is_some() {
            wanted.clone()
        } else {
            Wanted { columns: wanted.reads(0), ..wanted.clone() }
        };
        let fields = named.fields(&names, writer.format(), if self.gives_cells() { first_figure } else { width })?;
        let result = Schema::of_written(&writer, &names, schema.header().is_some(), &self.types()?);
        let mut shape = Shape::new(result, wanted, &fields, offer);
        shape.slots.extend(fields.contains(&Some(width)).then_some(Slot { field: width, is_digits: false }));
        let labels = plan.key_labels.iter().chain(plan.outputs.iter().map(|output| &output.label));
        Ok(shape.of_cells(labels.cloned().collect(), plan.is_by_records() && !writer.is_json()))
    }
}

impl Outcome for Figures {
    fn shape(&self) -> Result<Option<&Shape>> {
        // With no groups there is a row even of no input.
        let has_rows = self.source.schema().is_some() || self.plan.is_one_group();
        let Some(wanted) = self.wanted.as_ref().filter(|_| has_rows) else { return Ok(None) };
        self.shape.get_or_init(|| self.bind(wanted)).as_ref().map(Some).map_err(crate::Error::unplaced_copy)
    }

    fn top(&self) -> Result<Vec<u8>> {
        self.source.check()?;
        let Some(schema) = self.source.schema().filter(|schema| schema.header().is_some()) else {
            return Ok(Vec::new());
        };
        Ok(self.source.writer().header(&self.plan.names(self.source.columns()?, schema)))
    }

    fn types(&self) -> Result<Vec<Field>> {
        self.source.schema().map_or(Ok(Vec::new()), |schema| Ok(self.plan.fields(self.source.columns()?, schema)))
    }
}
