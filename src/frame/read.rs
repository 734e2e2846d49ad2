//! The columns of a file of text, and how they are taken from its batches.

use std::sync::Arc;

use foldhash::HashMap;

use super::column::{Column, ColumnId, Columns, Form, Node, StepId};
use super::guess::{Guess, evidence_of};
use super::key::Type;
use super::profile::Profile;
use super::relation::{Item, Members, Named, Relation, Verbatim};
use crate::format::text::escapes::unescape;
use crate::format::text::{Need, RowWriter, Selection, find_field};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Evidence, Setting};
use crate::value::{Conventions, is_missing_mark, time};
use crate::{Batch, Cells, Error, Format, Table};

pub(crate) type SourceId = usize;

/// What the steps of a plan ask of a file of text. The reader has to know that before it opens the file.
#[derive(Clone, Default)]
pub(crate) struct Demand {
    pub(crate) names: Vec<(String, Need)>,
    pub(crate) all_fields: bool,
    /// Whether each whole line may be the one column, as in a list of ids.
    pub(crate) may_be_list: bool,
}

/// An input of text.
pub(super) struct Source {
    pub(super) step: StepId,
    pub(super) table: Table,
    pub(super) demand: Demand,
    conventions: Arc<Conventions>,
    /// What all the cells of each field show, if they have been seen.
    evidence: Option<Arc<[Option<Evidence>]>>,
    /// The column that each field is, once it has been asked for.
    fields: HashMap<usize, ColumnId>,
}

/// A part of each record of a source.
#[derive(Clone)]
pub(super) struct Read {
    source: SourceId,
    pub(super) part: Part,
}

#[derive(Clone)]
pub(super) enum Part {
    /// A field. In JSON, it is the value of one of the selected columns.
    Field(usize),
    /// A field, and as many after it as a time takes: blanks split a log's `2026-03-14 3:09:26 PM` in three.
    Time(usize),
    /// The record as it is in its file, without its line end or with it.
    Text,
    Line,
    /// All its fields but these, as packed cells.
    Fields(Vec<usize>),
    /// Its fields from this one to the last that is not empty, as packed cells.
    Tail(usize),
}

impl Part {
    /// Its cells in some `rows` of `batch`. Those of JSON are as that spells them.
    pub(super) fn cells<'a>(&self, batch: &'a Batch, rows: Selection<'_>) -> Cells<'a> {
        let (len, span) = (rows.map_or(batch.len(), <[_]>::len), |row: usize| batch.row(rows, row));
        match *self {
            Self::Field(field) if batch.schema().format == Format::JsonLines => batch.fields(rows, field),
            Self::Field(field) => batch.values(rows, field),
            Self::Time(field) => {
                let mut cells = batch.values(rows, field);
                let is_in_line = std::ptr::eq(&*cells.bytes, batch.data());
                for (row, [start, end]) in cells.spans.iter_mut().enumerate().filter(|_| is_in_line) {
                    let (line, len) =
                        (&batch.data()[*start as usize..span(row).end as usize], (*end - *start) as usize);
                    if !is_missing_mark(&line[..len]) {
                        *end = *start + time::extent(line, len) as u32;
                    }
                }
                cells
            }
            Self::Text => Cells::within(batch.data(), batch.map_rows(rows, |row| [row.start, row.end])),
            Self::Line => batch.lines(rows),
            Self::Fields(ref dropped) => Cells::written(len, |row, out| {
                let kept = (0..span(row).fields as usize).filter(|field| !dropped.contains(field));
                kept.for_each(|field| Cell::of_text(&batch.value(span(row), field)).push(out));
            }),
            Self::Tail(first) => Cells::written(len, |row, out| {
                let value = |field| batch.value(span(row), field);
                let last = (first..span(row).fields as usize).rfind(|&field| !value(field).is_empty());
                (first..last.map_or(0, |last| last + 1)).for_each(|field| Cell::of_text(&value(field)).push(out));
            }),
        }
    }
}

impl Columns {
    /// The columns of the files that `step` reads with `table`, which has selected the names of `demand`. If that has no
    /// schema, since it has not been opened or has no rows, any name is a column.
    pub(crate) fn add_source(
        &mut self,
        step: StepId,
        (table, format, demand): (&Table, Format, Demand),
        evidence: Option<Arc<[Option<Evidence>]>>,
        conventions: &Arc<Conventions>,
    ) -> Relation {
        let (source, fields, conventions) = (self.sources.len(), HashMap::default(), conventions.clone());
        self.sources.push(Source { step, table: table.clone(), demand, conventions, evidence, fields });
        let (schema, dialect) = (table.schema(), RowWriter::new(format, table.schema()));
        let format = schema.map_or(format, |schema| schema.format);
        let [text, line] = [Part::Text, Part::Line].map(|part| self.read(source, b"record", part));
        self[text].form = if format == Format::JsonLines { Form::Json } else { Form::Written };
        let items = match schema.map(|schema| (schema, schema.header())) {
            None => vec![Item::Unknown(source)],
            Some((schema, _)) if format == Format::JsonLines => {
                vec![Item::Members(Members::new(text, Some(source), schema.trimmed_names()))]
            }
            Some((schema, None)) => vec![Item::Fields { source, width: schema.width, dropped: Vec::new() }],
            Some((_, Some(names))) => {
                let named = |(field, name): (usize, &Vec<u8>)| {
                    Item::Column(Named::new(name.clone(), self.field(source, name.trim_ascii(), field)))
                };
                let mut items: Vec<_> = names.iter().enumerate().map(named).collect();
                // Only lines may have more fields than their header.
                items.extend(
                    (format == Format::Lines)
                        .then(|| Item::Tail(self.read(source, b"record", Part::Tail(names.len())))),
                );
                items
            }
        };
        let has_header = schema.is_some_and(|schema| schema.header().is_some());
        let verbatim = Some(Verbatim { text, line, format, source });
        Relation { items, has_header, verbatim, keeps_quotes: true, ..Relation::new(dialect) }
    }

    /// What each source has been asked for.
    pub(crate) fn demands(&self) -> Vec<Demand> {
        self.sources.iter().map(|source| source.demand.clone()).collect()
    }

    pub(crate) fn table(&self, source: SourceId) -> &Table {
        &self.sources[source].table
    }

    pub(super) fn read(&mut self, source: SourceId, name: &[u8], part: Part) -> ColumnId {
        let Source { step, table, conventions, .. } = &self.sources[source];
        let form = match part {
            Part::Field(_) if table.format() == Format::JsonLines => Form::Json,
            Part::Field(_) | Part::Time(_) => Form::Text,
            _ => Form::Written,
        };
        let (node, conventions) = (Node::Read(Read { source, part }), conventions.clone());
        let mut column = Column::made(name, *step, form);
        (column.node, column.conventions) = (node, conventions);
        self.push(column)
    }

    pub(super) fn field(&mut self, source: SourceId, name: &[u8], field: usize) -> ColumnId {
        let known = self.sources[source].fields.get(&field).copied();
        let column = known.unwrap_or_else(|| self.read(source, name, Part::Field(field)));
        *self.sources[source].fields.entry(field).or_insert(column)
    }

    /// Notes that a source with no schema is asked for a name, and gives a column that has no values.
    pub(super) fn mention(&mut self, source: SourceId, spelt: &str, need: Need) -> ColumnId {
        let names = &mut self.sources[source].demand.names;
        let index = names.iter().position(|(own, _)| own == spelt).unwrap_or(names.len());
        names.extend((index == names.len()).then(|| (spelt.into(), need)));
        names[index].1 = need.max(names[index].1);
        self.field(source, unescape(spelt).as_bytes(), index)
    }

    /// The column of a source that its reader has selected as `spelt`, if it has.
    pub(super) fn selected(&mut self, source: SourceId, spelt: &str) -> Option<ColumnId> {
        let Source { table, demand, .. } = &self.sources[source];
        let field = table.schema()?.field_of(demand.names.iter().position(|(own, _)| own == spelt)?)?;
        Some(self.field(source, unescape(spelt).as_bytes(), field))
    }

    /// The column of a source with no header that a user means by `spelt`, if its `dropped` fields do not count.
    pub(super) fn numbered(&mut self, source: SourceId, spelt: &str, dropped: &[usize]) -> Result<ColumnId, Error> {
        if let Some(column) = self.selected(source, spelt).filter(|_| dropped.is_empty()) {
            return Ok(column);
        }
        let place = find_field(spelt, false, None)?;
        let field = (0..).filter(|field| !dropped.contains(field)).nth(place).unwrap_or(place);
        Ok(self.field(source, spelt.as_bytes(), field))
    }

    /// The table of a field, and the number of that among its selected columns.
    pub(super) fn selection(&self, read: &Read) -> Option<(&Table, usize)> {
        let (table, Part::Field(field)) = (self.table(read.source), &read.part) else { return None };
        Some((table, table.schema()?.selected.iter().position(|own| own == field)?))
    }

    /// The field of its file that a column is, if it is one.
    pub(crate) fn field_of(&self, column: ColumnId) -> Option<usize> {
        if let Node::Read(Read { part: Part::Field(field), .. }) = self[column].node { Some(field) } else { None }
    }

    /// Whether a column is a record as it is in its file, with its line end.
    pub(crate) fn is_line(&self, column: ColumnId) -> bool {
        matches!(self[column].node, Node::Read(Read { part: Part::Line, .. }))
    }

    /// Whether a column is a field with those after it that a time can take.
    pub(crate) fn is_time(&self, column: ColumnId) -> bool {
        matches!(self[column].node, Node::Read(Read { part: Part::Time(_), .. }))
    }

    /// Whether the input is known to have a column.
    pub(super) fn is_present(&self, column: ColumnId) -> bool {
        match &self[column].node {
            Node::Read(read) => match self.selection(read) {
                Some((table, index)) => table.schema().is_some_and(|schema| schema.present[index]),
                None => self.table(read.source).schema().is_some(),
            },
            Node::Absent(_) => false,
            Node::Path(path) => path.is_present,
            Node::Same | Node::Either => self[column].operands.iter().any(|&operand| self.is_present(operand)),
            _ => !self.is_draft,
        }
    }

    /// Infers the type of a field of a file, if that has not been done yet.
    pub(crate) fn profile(&mut self, column: ColumnId) {
        if !self[column].is_leaf() || self[column].seen.is_some() {
            return;
        }
        self[column].seen = Some(Arc::default());
        let Node::Read(Read { source, part: Part::Field(field) }) = self[column].node else { return };
        let Source { table, evidence: all, conventions, demand, .. } = &self.sources[source];
        let Some(schema) = table.schema() else { return };
        let (is_json, mut evidence) = (schema.format == Format::JsonLines, Evidence::default());
        let is_surveyed = demand.all_fields || schema.selected.contains(&field);
        let complete =
            all.as_ref().filter(|_| is_surveyed).map(|all| all.get(field).cloned().flatten().unwrap_or_default());
        let is_complete = complete.is_some();
        match complete {
            Some(complete) => evidence = complete,
            None => table.sample(&mut |batch| {
                evidence.merge(evidence_of(&Part::Field(field).cells(batch, None), is_json, conventions), 1);
            }),
        }
        let others = all.iter().flat_map(|all| all.iter().flatten());
        let is_beside_commas = schema.separator == Some(b';') && others.into_iter().any(Evidence::has_decimal_commas);
        let setting = Setting {
            separator: schema.separator,
            has_decimal_commas: schema.shows_decimal_commas || is_beside_commas,
            // A description of the plan reads no rows.
            is_complete: is_complete || self.config.plans_only,
        };
        let guess = Guess::new(evidence, setting, is_json, conventions);
        let mut profile = Profile::of_text(guess.inferred());
        if schema.format == Format::Lines {
            profile.key_type = Type::Text;
        }
        let is_split = schema.format == Format::Lines && schema.separator.is_none_or(|separator| separator == b' ');
        let name = self[column].name.clone();
        let as_time = is_split.then(|| self.read(source, name.as_bytes(), Part::Time(field)));
        as_time.iter().for_each(|&as_time| self[as_time].profile = profile.clone());
        let column = &mut self[column];
        (column.profile, column.guesses, column.as_time) = (profile, vec![guess], as_time);
    }

    /// The same if all the values of the field have been seen, so that it costs no look at a sample.
    pub(crate) fn profile_if_surveyed(&mut self, column: ColumnId) {
        if matches!(&self[column].node, Node::Read(read) if self.sources[read.source].evidence.is_some()) {
            self.profile(column);
        }
    }

    /// Whether a column is a field of plain lines, whose keys are text whatever they look like.
    pub(crate) fn is_of_lines(&self, column: ColumnId) -> bool {
        match &self[column].node {
            Node::Read(read) => self.table(read.source).format() == Format::Lines,
            Node::Same => self.is_of_lines(self[column].operands[0]),
            _ => false,
        }
    }
}

/// What the cells of the selected fields of `batch` show, or those of `all`.
pub(crate) fn evidence_of_fields(batch: &Batch, all: bool, conventions: &Conventions) -> Vec<(usize, Evidence)> {
    let (schema, widest) = (batch.schema(), batch.rows().iter().map(|row| row.fields as usize).max().unwrap_or(0));
    // Between semicolons, any column can show that the file has decimal commas.
    let is_wanted = |field: &usize| all || schema.separator == Some(b';') || schema.selected.contains(field);
    let fields = (0..if schema.header().is_some() { schema.width } else { widest }).filter(is_wanted);
    let is_json = schema.format == Format::JsonLines;
    fields.map(|field| (field, evidence_of(&Part::Field(field).cells(batch, None), is_json, conventions))).collect()
}
