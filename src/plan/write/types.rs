//! `--to` and `--types`: the columns of a result in another format than its own, and the type of each.

use std::collections::HashSet;
use std::sync::Arc;

use super::destination::Destination;
use super::partition::Level;
use super::sink::{self, Sink, TypedReader};
use super::text::Heading;
use super::typing::Typing;
use crate::format::text::escapes::{find_unescaped, split_unescaped};
use crate::format::text::{RowWriter, find_field};
use crate::frame::{Check, Columns, Form, Item, Key, Named, Relation, StepId, Target, Type};
use crate::value::text::as_text;
use crate::value::typed::{Evidence, Field, Kind, Setting};
use crate::{Error, Format, Result};

#[derive(Clone)]
pub(super) struct Conversion {
    pub(super) format: Format,
    /// The columns that `--types` names, each with its type; or with none if that is a decimal that fits it.
    types: Vec<(String, Option<Kind>)>,
    /// The columns that Parquet files leave out, because the names of their folders tell them.
    left_out: Vec<Vec<u8>>,
    /// Whether a row is dropped if a value does not fit the type that is named for it.
    pub(super) skips_bad: bool,
    /// What takes the rows in place of an output.
    pub(super) reader: Option<Arc<dyn TypedReader>>,
}

impl Conversion {
    /// Whether the values of a column bear on how it is written. Their names always do.
    pub(super) fn looks_at_values(&self) -> bool {
        matches!(self.format, Format::Parquet | Format::JsonLines) || !self.types.is_empty()
    }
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
    pub(super) fn new(
        format: Format,
        to: &Destination,
        levels: &[Level],
        skips_bad: bool,
        reader: Option<Arc<dyn TypedReader>>,
    ) -> Result<Self> {
        if !format.is_target() {
            return Err(Error::usage("--to takes csv, tsv, jsonl or parquet, and --types needs one of those"));
        }
        let left_out = levels.iter().filter(|_| format == Format::Parquet).filter_map(|level| level.replaces.clone());
        Ok(Self {
            format,
            types: to.types.as_deref().map_or(Ok(Vec::new()), parse_types)?,
            left_out: left_out.collect(),
            skips_bad,
            reader,
        })
    }

    fn is_delimited(&self) -> bool {
        matches!(self.format, Format::Csv | Format::Tsv)
    }

    /// `relation`, with a float for each number that comes from a division, if its type is to be one. No decimal holds those.
    pub(super) fn with_floats(&self, columns: &mut Columns, step: StepId, relation: &Relation) -> Relation {
        let (mut relation, names) = (relation.clone(), relation.names());
        for item in &mut relation.items {
            let Item::Column(Named { name, column }) = item else { continue };
            let is_it = |spelt: &str| {
                find_field(spelt, false, Some(&names)).is_ok_and(|index| names[index] == name.trim_ascii())
            };
            let named = self.types.iter().find(|(spelt, _)| is_it(spelt));
            let is_float = named.map_or(self.format == Format::Parquet, |(_, kind)| *kind == Some(Kind::FLOAT));
            if is_float && columns[*column].form == Form::Number && columns[*column].profile.decimals.is_some() {
                let float = columns.cast(step, *column, &Field::new(as_text(name), Kind::FLOAT), false);
                relation.order.iter_mut().filter(|key| key.column == *column).for_each(|key| key.column = float);
                *column = float;
            }
        }
        relation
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
        let (mut fields, mut checks) = (Vec::new(), Vec::new());
        if relation.items.iter().any(|item| matches!(item, Item::Fields { .. } | Item::Tail(_))) {
            result.items = relation.items.clone();
        } else {
            let name = |(named, number): (&Named, usize)| match has_names || relation.given_names.contains(&named.name)
            {
                true => Named::new(named.name.trim_ascii(), named.column),
                false => Named::new(number.to_string(), named.column),
            };
            let all = relation.named().zip(1..).map(name).collect();
            for (named, field) in self.typed(columns, step, (all, relation.dialect.separator()), seen)? {
                checks.extend(self.skips_bad.then(|| Check::Key(Key::of(named.column, Type::Text))));
                result.items.push(Item::Column(named));
                fields.push(field);
            }
        }
        let mut names = HashSet::new();
        if let Some(name) = fields
            .iter()
            .map(|field| &field.name)
            .find(|name| !self.is_delimited() && self.reader.is_none() && !names.insert(*name))
        {
            let format = format.name();
            return Err(Error::data(format!(
                "two columns are named '{name}', which {format} cannot tell apart; --columns can rename them"
            )));
        }
        fields.iter().filter(|_| format != Format::Parquet).try_for_each(Field::refuse_variant)?;
        let typed = result.named().zip(&fields).map(|(named, field)| (named.column, field.kind.clone())).collect();
        let kind = match format {
            _ if let Some(reader) = &self.reader => sink::Kind::Read(fields, reader.clone()),
            Format::Parquet => {
                let order = order(columns, relation, &result, &fields);
                sink::Kind::Typed(fields, order)
            }
            _ => sink::Kind::Text(Heading::of(&result, &dialect), dialect),
        };
        let cells = match format == Format::Parquet && levels.is_empty() {
            true => result.named().map(|named| columns[named.column].rounded.unwrap_or(named.column)).collect(),
            false => vec![columns.row(step, &result, Target::of(&result))],
        };
        Ok(Sink { cells, typed, levels, format, kind, checks })
    }

    /// The columns that are written, each with its type. Those of text have had this `separator` between them.
    fn typed(
        &self,
        columns: &mut Columns,
        step: StepId,
        (all, separator): (Vec<Named>, u8),
        seen: &[&Evidence],
    ) -> Result<Vec<(Named, Field)>> {
        let (names, nothing) = (all.iter().map(|named| named.name.clone()).collect::<Vec<_>>(), Evidence::default());
        let mut asked = vec![None; all.len()];
        for (spelt, kind) in &self.types {
            let index = find_field(spelt, false, Some(&names))
                .map_err(|error| error.advise("--types takes columns of the result"))?;
            asked[index] = Some(kind);
        }
        let has_decimal_commas = separator == b';' && seen.iter().any(|own| own.has_decimal_commas());
        let (setting, mut typed) =
            (Setting { separator: Some(separator), has_decimal_commas, is_complete: true }, Vec::new());
        for (index, Named { name, column }) in all.into_iter().enumerate() {
            let own =
                Typing::new(columns, step, (column, &name), seen.get(index).copied().unwrap_or(&nothing), setting);
            let (column, field) = match asked[index] {
                Some(kind) => own.named(kind.clone())?,
                None => own.natural(self.format)?,
            };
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

/// The first keys that `relation` is sorted by which are columns of `result`, as far as the order of their `fields` is the same.
fn order(columns: &Columns, relation: &Relation, result: &Relation, fields: &[Field]) -> Vec<(usize, bool)> {
    let order = relation.order.iter().map_while(|key| {
        let (index, own) = (result.named().position(|named| named.column == key.column)?, &columns[key.column]);
        let is_own = match (key.kind, &fields[index].kind) {
            (Type::Plain, kind) => kind.is_number() || kind.is_instant(),
            (Type::Num, kind) => kind.is_number(),
            (Type::Time, kind) => kind.is_instant() && own.conventions.zone.is_none(),
            (Type::Bool, kind) => *kind == Kind::Bool,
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
