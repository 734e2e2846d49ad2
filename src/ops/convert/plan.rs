//! The columns of a conversion, what becomes of each, and the writing of a packed row by that.

use std::collections::HashSet;

use super::Conversion;
use crate::frame::Type;
use crate::table::{Header, Label, RowWriter};
use crate::typed::packed::{self, Cell};
use crate::typed::{Evidence, Field, Kind, Typing, parse, render};
use crate::value::text::excerpt;
use crate::{Error, Format, PartWriter, Result, Table, TaskResult};

/// What becomes of a column.
#[derive(Clone, PartialEq)]
enum Step {
    Keep,
    Drop,
    /// Its values are of this type, and are read as another through their text.
    Recast(Kind),
}

pub(super) struct Plan {
    /// For rows that are JSON: the members that are the columns.
    members: Option<Vec<(String, Kind)>>,
    /// It is empty if every column is kept.
    steps: Vec<Step>,
    pub(super) written: Vec<Field>,
    labels: Vec<Label>,
    /// Whether a row may have more cells than there are columns, and fewer.
    is_ragged: bool,
    pub(super) header: Vec<u8>,
    header_row: Option<Header>,
    /// The written columns that the rows are sorted by, each with whether it is descending.
    #[cfg_attr(not(feature = "parquet"), expect(dead_code))]
    pub(super) order: Vec<(usize, bool)>,
}

/// The type of a column of `target` whose cells have shown `evidence`.
fn inferred(evidence: &Evidence, typing: Typing, is_json: bool, target: Format) -> Kind {
    match (target, evidence.kind(typing == Typing::Figure)) {
        (Format::Parquet, kind) => kind,
        (Format::JsonLines, _) if is_json => Kind::Json,
        // A number keeps its spelling.
        (Format::JsonLines, kind) if kind.is_number() => Kind::Json,
        (Format::JsonLines, Kind::Bool) => Kind::Bool,
        _ => Kind::Text,
    }
}

/// The index of the field that the user calls `spelt`.
fn find(fields: &[Field], spelt: &str) -> Result<usize> {
    let table = Table::new(Format::Parquet).select([spelt]).with_fields(fields.into());
    table.check_columns_found().map(|()| table.schema().map_or(0, |schema| schema.selected[0]))
}

impl Plan {
    /// `seen` is what each column's cells have shown, if the rows have been staged. JSON has one, the record.
    pub(super) fn new(conversion: &Conversion, seen: Option<&[Evidence]>) -> Result<Self> {
        let Conversion { result, target, types, told, .. } = conversion;
        let (mut fields, is_json, nothing) =
            (result.fields()?, result.format() == Format::JsonLines, Evidence::default());
        let mut evidence: Vec<_> = seen.into_iter().flatten().collect();
        if is_json {
            let too_many = || Error::data(format!("the records have more than {} names", Evidence::MOST_MEMBERS));
            let members = evidence.pop().unwrap_or(&nothing).members().ok_or_else(too_many)?;
            fields = members
                .iter()
                .map(|(name, _)| Field { name: String::from_utf8_lossy(name).into(), ..Field::open() })
                .collect();
            evidence = members.into_iter().map(|(_, evidence)| evidence).collect();
        }
        let has_names = is_json || !fields.is_empty();
        if !has_names {
            let width =
                evidence.len().max(result.source.schema().filter(|_| seen.is_none()).map_or(0, |schema| schema.width));
            fields = (1..=width).map(|number| Field { name: number.to_string(), ..Field::open() }).collect();
        }
        evidence.resize(fields.len(), &nothing);

        let mut steps = vec![Step::Keep; fields.len()];
        for (spelt, kind) in types {
            let index = find(&fields, spelt).map_err(|error| error.advise("--types takes columns of the result"))?;
            let field = &mut fields[index];
            let fitting = || match field.kind {
                Kind::Decimal { .. } => Some(field.kind.clone()),
                Kind::Int { .. } => Some(Kind::Decimal { precision: Kind::MOST_DIGITS, scale: 0 }),
                Kind::Text => evidence[index].decimal(),
                _ => None,
            };
            let kind = kind
                .clone()
                .or_else(fitting)
                .ok_or_else(|| field.blame("say its digits, as in decimal(18,2)".into()))?;
            steps[index] = Step::Recast(field.kind.clone());
            *field = Field::new(&field.name, kind);
        }
        for (field, evidence) in fields.iter_mut().zip(evidence).filter(|(field, _)| field.typing != Typing::Known) {
            *field = Field::new(&field.name, inferred(evidence, field.typing, is_json, *target));
        }
        let member = |(field, step): (&Field, &Step)| {
            (field.name.clone(), if let Step::Recast(kind) = step { kind.clone() } else { field.kind.clone() })
        };
        let members = is_json.then(|| fields.iter().zip(&steps).map(member).collect());

        // A file needs a column.
        for index in told.iter().filter_map(|spelt| find(&fields, spelt).ok()).take(fields.len().saturating_sub(1)) {
            steps[index] = Step::Drop;
        }
        let order = order(conversion, &fields, &steps)?;
        let written: Vec<_> =
            fields.into_iter().zip(&steps).filter(|(_, step)| **step != Step::Drop).map(|(field, _)| field).collect();
        let (mut names, is_delimited) = (HashSet::new(), matches!(target, Format::Csv | Format::Tsv));
        if let Some(field) = written.iter().find(|field| !is_delimited && !names.insert(&field.name)) {
            let (name, target) = (&field.name, target.name());
            return Err(Error::data(format!(
                "two columns are named '{name}', which {target} cannot tell apart; --columns can rename them"
            )));
        }
        written.iter().filter(|_| *target != Format::Parquet).try_for_each(Field::refuse_variant)?;
        let names: Vec<_> = written.iter().map(|field| field.name.clone().into_bytes()).collect();
        let has_header = is_delimited && has_names && !names.is_empty();
        let header = if has_header { RowWriter::new(*target, None).header(&names) } else { Vec::new() };
        if steps.iter().all(|step| *step == Step::Keep) {
            steps.clear();
        }
        let labels = names.iter().map(|name| Label::new(name)).collect();
        let header_row = Header::written(&header, &RowWriter::new(*target, None));
        Ok(Self { members, steps, written, labels, is_ragged: is_delimited && !has_names, header, header_row, order })
    }
}

/// The first keys of a sort that are written columns whose own order is that of the key.
fn order(conversion: &Conversion, fields: &[Field], steps: &[Step]) -> Result<Vec<(usize, bool)>> {
    let source = &conversion.result.source;
    let (Some(schema), true) =
        (source.schema().filter(|schema| schema.format != Format::JsonLines), conversion.is_in_order)
    else {
        return Ok(Vec::new());
    };
    let columns = source.columns()?;
    let order = source.order.iter().map_while(|key| {
        let index = schema.selected[columns.selected(key.column)?];
        let is_own = match (key.kind_in(columns), &fields.get(index)?.kind) {
            (Type::Num, kind) => kind.is_number() && columns.has_plain_numbers(),
            (Type::Time, kind) => kind.is_instant() && columns.zone().is_none(),
            // As text, `TRUE` comes before `false`.
            (Type::Text, Kind::Bool) => schema.format == Format::Parquet,
            (Type::Text, kind) => matches!(kind, Kind::Text | Kind::Binary | Kind::Uuid),
            _ => false,
        };
        let place = steps[..index].iter().filter(|step| **step != Step::Drop).count();
        (is_own && steps[index] == Step::Keep).then_some((place, key.descending))
    });
    let mut named = HashSet::new();
    Ok(order.filter(|(place, _)| named.insert(*place)).collect())
}

/// Writes packed rows in one format.
#[derive(Clone)]
pub(super) struct RowEncoder {
    writer: RowWriter,
    /// The cells of a JSON record, those after the plan's steps, and the text of one.
    split: Vec<u8>,
    changed: Vec<u8>,
    text: Vec<u8>,
}

impl RowEncoder {
    pub(super) fn new(target: Format) -> Self {
        Self { writer: RowWriter::new(target, None), split: Vec::new(), changed: Vec::new(), text: Vec::new() }
    }

    /// For Parquet, the row is [framed](packed::framed) for the encoder of its file.
    #[inline(always)]
    pub(super) fn write(&mut self, plan: &Plan, row: &[u8], out: &mut PartWriter<'_>) -> TaskResult {
        let is_parquet = self.writer.format() == Format::Parquet;
        let row =
            if is_parquet && plan.members.is_none() && plan.steps.is_empty() { row } else { self.encode(plan, row)? };
        if is_parquet {
            out.put(&packed::frame(row))?;
        }
        Ok(out.put(row)?)
    }

    #[inline(never)]
    pub(super) fn encode<'r>(&'r mut self, plan: &Plan, row: &'r [u8]) -> Result<&'r [u8]> {
        // The record that was read last need not be this row.
        self.rewrite(plan, row).map_err(|error| error.at(Default::default()))
    }

    fn rewrite<'r>(&'r mut self, plan: &Plan, row: &'r [u8]) -> Result<&'r [u8]> {
        let (Self { writer, split, changed, text }, mut row) = (self, row);
        if let (Some(members), Cell::Text(record)) = (&plan.members, Cell::take(&mut { row })) {
            split.clear();
            parse::object(members, record, split).map_err(Error::data)?;
            row = split;
        }
        if !plan.steps.is_empty() {
            changed.clear();
            let cells = plan.steps.iter().map(|step| (step, Cell::take(&mut row)));
            for ((step, cell), field) in cells.filter(|(step, _)| **step != Step::Drop).zip(&plan.written) {
                match step {
                    Step::Recast(kind) if cell != Cell::Null => {
                        text.clear();
                        render::text(kind, cell, text);
                        recast(text, &field.kind, changed).map_err(|why| field.blame(why))?;
                    }
                    _ => cell.push(changed),
                }
            }
            changed.extend_from_slice(row);
            row = changed;
        }
        if writer.format() == Format::Parquet {
            return Ok(row);
        }
        writer.start();
        for (field, label) in plan.written.iter().zip(&plan.labels) {
            if plan.is_ragged && row.is_empty() {
                break;
            }
            let (cell, mut result) = (Cell::take(&mut row), Ok(()));
            match cell {
                _ if writer.is_json() => writer.cell(&label.0, |out| result = render::json(&field.kind, cell, out)),
                Cell::Word(_) => writer.number(&[], false, |out| render::text(&field.kind, cell, out)),
                // That is how DuckDB, Polars and PostgreSQL tell it from null.
                Cell::Text([]) if writer.format() == Format::Csv => writer.plain(b"\"\""),
                _ => writer.cell(&[], |out| render::text(&field.kind, cell, out)),
            }
            result.map_err(|why| field.blame(why))?;
        }
        for cell in packed::cells(row).filter(|cell| plan.is_ragged || *cell != Cell::Null) {
            writer.cell(&[], |out| render::text(&Kind::Text, cell, out));
        }
        writer.mark_if_blank();
        if writer.is_json() && plan.written.is_empty() {
            return Ok(b"{}\n");
        }
        writer.end();
        if let Some(protected) = plan
            .header_row
            .as_ref()
            .and_then(|header| header.protect(&writer.bytes).or_else(|| header.protect_last(&writer.bytes)))
        {
            writer.bytes = protected;
        }
        Ok(&writer.bytes)
    }
}

/// Adds the cell that `text` is as a `kind` that the user has named. A mark such as `NA` is null, unless it is a value.
fn recast(text: &[u8], kind: &Kind, out: &mut Vec<u8>) -> Result<(), String> {
    if let (Kind::Float { bits }, Some(_)) = (kind, parse::word(kind, text))
        && !parse::is_exact_float(text, *bits)
    {
        return Err(format!("'{}' has more digits than the type {kind} holds", excerpt(text)));
    }
    parse::text(kind, text, out)
        .or_else(|why| crate::value::is_missing_mark(text).then(|| Cell::Null.push(out)).ok_or(why))
}
