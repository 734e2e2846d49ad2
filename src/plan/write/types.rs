//! `--to` and `--types`: the columns of a result in another format than its own, and the type of each.

use std::collections::HashSet;

use super::destination::Destination;
use super::partition::Level;
use super::sink::{self, Sink};
use super::text::Heading;
use crate::format::text::escapes::{find_unescaped, split_unescaped};
use crate::format::text::{RowWriter, find_field};
use crate::frame::{Column, Columns, Form, Item, Named, Relation, StepId, Target, Type};
use crate::value::text::as_text;
use crate::value::typed::{Evidence, Field, Kind};
use crate::{Error, Format, Result};

pub(super) struct Conversion {
    pub(super) format: Format,
    /// The columns that `--types` names, each with its type; or with none if that is a decimal that fits it.
    types: Vec<(String, Option<Kind>)>,
    /// The columns that Parquet files leave out, because the names of their folders tell them.
    left_out: Vec<Vec<u8>>,
}

/// Reads `COL:TYPE,...`.
fn parse_types(specs: &str) -> Result<Vec<(String, Option<Kind>)>> {
    let (mut types, mut pieces) = (Vec::new(), split_unescaped(specs, b','));
    while let Some(piece) = pieces.next() {
        let at = find_unescaped(piece, b":")
            .ok_or_else(|| Error::usage(format!("--types {specs}: expected COL:TYPE,...")))?;
        let mut word = piece[at + 1..].to_owned();
        if word.contains('(') {
            word = format!("{word},{}", pieces.next().unwrap_or_default());
        }
        types.push((piece[..at].into(), Kind::parse(&word)?));
    }
    Ok(types)
}

impl Conversion {
    pub(super) fn new(format: Format, to: &Destination, levels: &[Level]) -> Result<Self> {
        if !format.is_target() {
            return Err(Error::usage("--to takes csv, tsv, jsonl or parquet, and --types needs one of those"));
        }
        let left_out = levels.iter().filter(|_| format == Format::Parquet).filter_map(|level| level.replaces.clone());
        Ok(Self {
            format,
            types: to.types.as_deref().map_or(Ok(Vec::new()), parse_types)?,
            left_out: left_out.collect(),
        })
    }

    fn is_delimited(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv)
    }

    /// Whether the columns of `relation`, or their types, show only in its rows.
    pub(super) fn needs_all_rows(&self, columns: &Columns, relation: &Relation) -> bool {
        let is_open = |item: &Item| match item {
            Item::Column(named) => match self.format {
                Format::JsonLines => matches!(columns[named.column].form, Form::Text | Form::Written),
                format => format == Format::Parquet && columns[named.column].field.is_none(),
            },
            Item::Members(_) => true,
            Item::Fields { .. } | Item::Tail(_) => !self.is_delimited() || !self.types.is_empty(),
            Item::Unknown(_) => false,
        };
        self.types.iter().any(|(_, kind)| kind.is_none()) || relation.items.iter().any(is_open)
    }

    /// The sink of the rows of `step`. `seen` is what the cells of each of their columns have shown, if that is needed.
    pub(super) fn sink(
        &self,
        columns: &mut Columns,
        step: StepId,
        (relation, seen): (&Relation, &[&Evidence]),
        levels: Vec<Level>,
    ) -> Result<Sink> {
        let (format, dialect, has_names) =
            (self.format, RowWriter::new(self.format, None), relation.has_header || relation.is_json());
        let mut result = Relation { has_header: has_names, ..Relation::new(dialect) };
        let mut fields = Vec::new();
        if relation.items.iter().any(|item| matches!(item, Item::Fields { .. } | Item::Tail(_))) {
            result.items = relation.items.clone();
        } else {
            let name = |(named, number): (&Named, usize)| match has_names {
                true => Named::new(named.name.trim_ascii(), named.column),
                false => Named::new(number.to_string(), named.column),
            };
            for (named, field) in self.typed(columns, step, relation.named().zip(1..).map(name).collect(), seen)? {
                result.items.push(Item::Column(named));
                fields.push(field);
            }
        }
        let mut names = HashSet::new();
        if let Some(name) =
            fields.iter().map(|field| &field.name).find(|name| !self.is_delimited() && !names.insert(*name))
        {
            let format = format.name();
            return Err(Error::data(format!(
                "two columns are named '{name}', which {format} cannot tell apart; --columns can rename them"
            )));
        }
        fields.iter().filter(|_| format != Format::Parquet).try_for_each(Field::refuse_variant)?;
        let kind = match format {
            Format::Parquet => {
                let order = order(columns, relation, &result, &fields);
                sink::Kind::Typed(fields, order)
            }
            _ => sink::Kind::Text(Heading::of(&result, &dialect), dialect),
        };
        Ok(Sink { row: columns.row(step, &result, Target::of(&result)), levels, format, kind })
    }

    /// The columns that are written, each with its type.
    fn typed(
        &self,
        columns: &mut Columns,
        step: StepId,
        all: Vec<Named>,
        seen: &[&Evidence],
    ) -> Result<Vec<(Named, Field)>> {
        let (names, nothing) = (all.iter().map(|named| named.name.clone()).collect::<Vec<_>>(), Evidence::default());
        let mut asked = vec![None; all.len()];
        for (spelt, kind) in &self.types {
            let index = find_field(spelt, false, Some(&names))
                .map_err(|error| error.advise("--types takes columns of the result"))?;
            asked[index] = Some(kind);
        }
        let mut typed = Vec::new();
        for (index, Named { name, mut column }) in all.into_iter().enumerate() {
            let (own, evidence) = (&columns[column], seen.get(index).copied().unwrap_or(&nothing));
            let mut field = Field::new(as_text(&name), Kind::Text);
            let is_cast = match (asked[index], &own.field) {
                (Some(kind), _) => {
                    let digits = || field.blame("say its digits, as in decimal(18,2)".into());
                    field.kind = kind.clone().or_else(|| fitting_decimal(own, evidence)).ok_or_else(digits)?;
                    true
                }
                (None, Some(known)) => {
                    field = Field {
                        name: field.name,
                        is_nullable: known.is_nullable || columns.may_lack(column),
                        ..Field::clone(known)
                    };
                    false
                }
                (None, None) => {
                    field.kind = evidence.kind(own.form == Form::Number);
                    match (self.format, own.form) {
                        (Format::Parquet, form) => form == Form::Json,
                        // A number keeps its spelling.
                        (Format::JsonLines, Form::Text) if field.kind.is_number() => {
                            columns[column].form = Form::Json;
                            false
                        }
                        (format, form) => (format, form, &field.kind) == (Format::JsonLines, Form::Text, &Kind::Bool),
                    }
                }
            };
            if is_cast {
                column = columns.cast(step, column, &field, asked[index].is_some());
            }
            typed.push((Named::new(name, column), field));
        }
        for name in &self.left_out {
            // A file needs a column, so the last is never left out.
            let index =
                typed.iter().position(|(named, _)| named.name.eq_ignore_ascii_case(name)).filter(|_| typed.len() > 1);
            index.into_iter().for_each(|index| _ = typed.remove(index));
        }
        Ok(typed)
    }
}

/// The decimal that holds all the values of a column.
fn fitting_decimal(column: &Column, evidence: &Evidence) -> Option<Kind> {
    match column.field.as_ref().map(|field| &field.kind) {
        Some(kind @ Kind::Decimal { .. }) => Some(kind.clone()),
        Some(Kind::Int { .. }) => Some(Kind::Decimal { precision: Kind::MOST_DIGITS, scale: 0 }),
        Some(Kind::Text) | None => evidence.decimal(),
        Some(_) => None,
    }
}

/// The first keys that `relation` is sorted by which are columns of `result`, as far as the order of their `fields` is the same.
fn order(columns: &Columns, relation: &Relation, result: &Relation, fields: &[Field]) -> Vec<(usize, bool)> {
    let order = relation.order.iter().map_while(|key| {
        let (index, own) = (result.named().position(|named| named.column == key.column)?, &columns[key.column]);
        let is_own = match (key.kind, &fields[index].kind) {
            (Type::Num, kind) => kind.is_number() && own.conventions.decimal_mark != Some(b','),
            (Type::Time, kind) => kind.is_instant() && own.conventions.zone.is_none(),
            // As text, `TRUE` comes before `false`.
            (Type::Text, Kind::Bool) => own.form == Form::Typed,
            (Type::Text, kind) => matches!(kind, Kind::Text | Kind::Binary | Kind::Uuid),
            _ => false,
        };
        is_own.then_some((index, key.descending))
    });
    let mut named = HashSet::new();
    order.filter(|(index, _)| named.insert(*index)).collect()
}
