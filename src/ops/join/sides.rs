//! The two inputs of a join, and what follows from both of them: the types of the keys, and the result's columns.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::cells::Others;
use super::{Join, JoinKind};
use crate::frame::{Columns, Key, Keys, Type, Whole};
use crate::ops::deliver::Destination;
use crate::ops::source::{Reader, Source};
use crate::ops::tables::Tables;
use crate::table::escapes::split_unescaped;
use crate::table::{Label, RowWriter};
use crate::table::{Need, loosely};
use crate::typed::{Field, Typing};
use crate::{Config, Error, Format, Result, Schema, Table};

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

pub(super) struct Sides {
    pub(super) sources: [Source; 2],
    keys: [Keys; 2],
    kind: JoinKind,
    bound: OnceLock<Result<Bound>>,
}

/// What is known once both inputs are open.
pub(super) struct Bound {
    /// Equal values have equal keys on both sides.
    pub(super) keys: [Keys; 2],
    pub(super) labels: Vec<Label>,
    /// The type of each part of the key in the result. It is open if the rows of both sides give it, in different types.
    pub(super) key_fields: Vec<Field>,
    /// Whether an encoded key tells how it is written, so that a row need not carry that.
    pub(super) keys_tell_spelling: bool,
    /// A writer in the dialect of the left input, or of the right if that is empty.
    pub(super) writer: RowWriter,
    pub(super) has_header: bool,
    pub(super) others: [Others; 2],
}

impl Join {
    /// The left and the right input, each with only its own path and command.
    fn inputs(&self, command: &str, right_lets: &[String]) -> Result<[Tables; 2]> {
        let both = &self.tables;
        let [left_path, right_path] = &both.paths[..] else {
            return Err(Error::usage(format!("a {command} has two inputs")));
        };
        let piped = both.paths.iter().filter(|path| path.as_os_str() == "-").count();
        #[cfg(feature = "parquet")]
        let mut streams = both.streams.iter().cloned();
        #[cfg(feature = "parquet")]
        let piped = piped.checked_sub(streams.len()).ok_or_else(|| {
            Error::usage(format!("a {command} has two inputs; write - for each that is an Arrow stream"))
        })?;
        if both.commands.len() > piped {
            return Err(Error::usage(format!("a {command} has two inputs; write - for each that is an input command")));
        }
        if piped > both.commands.len() + 1 {
            return Err(Error::usage(format!("only one input of a {command} can be standard input")));
        }
        let mut commands = both.commands.iter().cloned();
        let [left, right] = [left_path, right_path].map(|path| Tables {
            paths: vec![path.clone()],
            commands: commands.by_ref().take(usize::from(path.as_os_str() == "-")).collect(),
            #[cfg(feature = "parquet")]
            streams: streams.by_ref().take(usize::from(path.as_os_str() == "-")).collect(),
            ..both.clone()
        });
        Ok([
            left,
            Tables {
                filters: self.right_filters.clone(),
                lets: right_lets.to_vec(),
                format: self.right_format.or(both.format),
                ..right
            },
        ])
    }

    /// The readers of both inputs, each on its own terms, and their keys. `command` is what an error calls the job.
    pub(in crate::ops) fn readers(
        &self,
        command: &str,
        right_lets: &[String],
        to: &Destination,
        config: &Config,
    ) -> Result<([Reader; 2], [Keys; 2])> {
        let [left, mut right] = self.inputs(command, right_lets)?;
        // A pipe is in the format of the other side.
        let (mut left_named, mut right_named) = (left.named(config)?, right.named(config)?);
        if command == "diff" {
            // Two versions of a table often lie in folders such as `day=1` and `day=2`.
            left_named.ignore_folders_of(&left.paths[0]);
            right_named.ignore_folders_of(&right.paths[0]);
        }
        left_named.assume(&right_named);
        right_named.assume(&left_named);
        let mut left = Reader::of_named(&left, left_named, to, config)?;
        let is_like_left = right_named.format.is_none() || right.format.is_some() && self.right_format.is_none();
        let format = right.format.or(right_named.format).filter(|_| !is_like_left).unwrap_or(left.format());
        if format != left.format() && left.format() != Format::Parquet {
            // The options that describe the left input's format say nothing of another.
            right.header = right.header.filter(|_| matches!(format, Format::Csv | Format::Tsv));
            right.separator = right.separator.filter(|_| matches!(format, Format::Csv | Format::Lines));
            (right.quotes, right.skip_lines, right.skip_footer) = (None, None, None);
        }
        (right.format, right.header) = (Some(format), self.right_header.or(right.header));
        let mut right = Reader::of_named(&right, right_named, &Destination::default(), config)?;

        let left_keys = left.keys(self.by.as_deref())?;
        let specs: Vec<_> =
            self.right_by.iter().chain(&self.by).take(1).flat_map(|specs| split_unescaped(specs, b',')).collect();
        if specs.len() != left_keys.parts.len() {
            return Err(Error::usage("--right-by needs as many columns as --by has"));
        }
        let like_left = |(spec, left): (&str, &Key)| match right.key(spec, left.kind)? {
            key if key.kind == left.kind => Ok(Key { descending: left.descending, ..key }),
            key => Err(Error::usage(format!(
                "{} and {} have different types; give the type in --by",
                left.spelt, key.spelt
            ))),
        };
        let right_keys = Keys::new(specs.into_iter().zip(&left_keys.parts).map(like_left).collect::<Result<_>>()?);
        Ok(([left, right], [left_keys, right_keys]))
    }

    pub(super) fn sides(&self, to: &Destination, config: &Config) -> Result<Sides> {
        let ([left, mut right], [left_keys, right_keys]) = self.readers("join", &[], to, config)?;
        let sources = if matches!(self.kind, JoinKind::Semi | JoinKind::Anti) {
            if right.format() == Format::Lines && left.format() != Format::Lines && right_keys.parts.len() == 1 {
                right = right.with_table(Table::or_list);
            }
            let need = if right_keys.is_whole_record() { Need::Fields } else { Need::Selected };
            [left.open_for_moving(to)?, right.open().needing(need)]
        } else if left_keys.is_whole_record() {
            [left, right].map(Reader::open)
        } else {
            [left, right].map(|reader| reader.with_table(Table::all_fields).open().needing(Need::Fields))
        };
        Ok(Sides { sources, keys: [left_keys, right_keys], kind: self.kind, bound: OnceLock::new() })
    }
}

impl Sides {
    /// It may be asked for once the job has opened both inputs.
    pub(super) fn bound(&self) -> Result<&Bound> {
        self.bound.get_or_init(|| self.bind()).as_ref().map_err(|error| error.copy().at(Default::default()))
    }

    fn bind(&self) -> Result<Bound> {
        let ([left, right], mut keys) = (&self.sources, self.keys.clone());
        let columns = [left.columns()?, right.columns()?];
        match_types(&mut keys, columns);
        let [left_keys, right_keys] = &mut keys;
        if let (true, Some(left), Some(right)) = (left_keys.is_whole_record(), left.schema(), right.schema())
            && let Some([one, two]) = whole_records(left, right)?
        {
            (left_keys.whole, right_keys.whole) = (one, two);
        }
        let writer =
            if left.schema().is_none() && left.format() == right.format() { right.writer() } else { left.writer() };
        let others = [LEFT, RIGHT].map(|side| Others::new(&self.sources[side], columns[side], &keys[side], &writer));
        let field = |side: usize, key: &Key| {
            self.sources[side].schema().map_or_else(Field::open, |schema| columns[side].field_of(key, schema))
        };
        let mut pairs = keys[LEFT].parts.iter().zip(&keys[RIGHT].parts);
        pairs.try_for_each(|(one, two)| field(LEFT, one).check_unit(&field(RIGHT, two)))?;
        let key_field = |(one, two): (&Key, &Key)| match (field(LEFT, one), field(RIGHT, two)) {
            (one, _) if matches!(self.kind, JoinKind::Inner | JoinKind::Left) => one,
            (one, two) if (&one.kind, one.typing) == (&two.kind, two.typing) => one.nullable(),
            _ => Field::open(),
        };
        // The text of a key is not encoded alike in a typed table and in another.
        let are_alike = (left.format() == Format::Parquet) == (right.format() == Format::Parquet);
        let key_fields: Vec<_> = keys[LEFT].parts.iter().zip(&keys[RIGHT].parts).map(key_field).collect();
        // A number is decoded as one of the left column's type.
        let has_one_type = |(key, field): (&Key, &Field)| key.kind != Type::Num || field.typing == Typing::Known;
        let are_typed_alike = keys[LEFT].parts.iter().zip(&key_fields).all(has_one_type);
        Ok(Bound {
            key_fields,
            labels: keys[LEFT].parts.iter().map(|key| Label::new(key.name().as_bytes())).collect(),
            keys_tell_spelling: are_alike
                && are_typed_alike
                && keys[LEFT].tell_spelling(columns[LEFT], writer.format()),
            has_header: left.schema().is_some_and(|schema| schema.header().is_some()),
            keys,
            writer,
            others,
        })
    }

    pub(super) fn check(&self) -> Result<()> {
        self.sources.iter().try_for_each(Source::check)?;
        self.bound().map(drop)
    }

    /// The types of the columns of a join that pairs rows.
    pub(super) fn fields(&self) -> Result<Vec<Field>> {
        let bound = self.bound()?;
        let of = |side: usize, field: Option<usize>| {
            let own =
                self.sources[side].schema().zip(field).and_then(|(schema, field)| schema.fields().get(field).cloned());
            let is_whole = self.kind == JoinKind::Inner || (self.kind, side) == (JoinKind::Left, LEFT);
            own.map_or_else(Field::open, |own| if is_whole { own } else { own.nullable() })
        };
        let width = self.sources[LEFT].schema().filter(|_| bound.labels.is_empty()).map_or(0, |schema| schema.width);
        let mut fields = bound.key_fields.clone();
        fields.extend((0..width).map(|field| of(LEFT, Some(field)).nullable()));
        for (side, others) in bound.others.iter().enumerate() {
            let mut own = others.runs.iter().cloned().flatten();
            fields.extend(others.names.iter().map(|_| of(side, own.next())));
        }
        Ok(fields)
    }

    /// The header of a join that pairs rows, if the input that it takes its dialect from has one.
    pub(super) fn header(&self) -> Result<Vec<u8>> {
        self.check()?;
        let (bound, first) = (self.bound()?, if self.sources[LEFT].schema().is_some() { LEFT } else { RIGHT });
        let (source, keys) = (&self.sources[first], &bound.keys[first]);
        let Some(schema) = source.schema().filter(|schema| schema.header().is_some() && !bound.writer.is_json()) else {
            return Ok(Vec::new());
        };
        let columns = source.columns()?;
        let mut names = keys.parts.iter().map(|key| columns.name_in(key.column, schema)).collect::<Vec<_>>();
        names.extend(if keys.is_whole_record() { schema.trimmed_names() } else { bound.others[LEFT].names.clone() });
        let mut taken: HashSet<_> = names.iter().cloned().collect();
        let own: HashSet<_> = self.sources[RIGHT].schema().map(Schema::trimmed_names).into_iter().flatten().collect();
        for name in &bound.others[RIGHT].names {
            let mut unique = name.clone();
            while taken.contains(&unique) || (unique != *name && own.contains(&unique)) {
                unique.extend_from_slice(b"_right");
            }
            // Columns with no name, as a spreadsheet leaves them at the end, would each take a longer one.
            taken.extend((!name.is_empty()).then(|| unique.clone()));
            names.push(unique);
        }
        Ok(bound.writer.clone().header(&names))
    }
}

/// Gives each part of the keys one type on both sides, so that equal values have equal keys.
pub(in crate::ops) fn match_types([left, right]: &mut [Keys; 2], columns: [&Columns; 2]) {
    for (one, two) in left.parts.iter_mut().zip(&mut right.parts) {
        let kinds = [one.kind_in(columns[LEFT]), two.kind_in(columns[RIGHT])];
        one.kind = if kinds[0] == kinds[1] { kinds[0] } else { Type::Json };
        two.kind = one.kind;
    }
}

/// What is compared of whole records, unless that is what suits the format of both. Columns match by their names.
fn whole_records(left: &Schema, right: &Schema) -> Result<Option<[Whole; 2]>> {
    let has_fields = |schema: &Schema| schema.header().is_some() || matches!(schema.format, Format::Csv | Format::Tsv);
    let names = |schema: &Schema| schema.header().into_iter().flatten().map(|name| loosely(name)).collect::<Vec<_>>();
    let mut fields: HashMap<_, _> = names(right).into_iter().zip(0..).collect();
    let by_name = names(left).iter().map(|name| fields.remove(name)).collect::<Option<Vec<usize>>>();
    let by_name = by_name.filter(|order| order.len() == right.width && !order.is_sorted());
    let widths = [left, right].map(|schema| if has_fields(schema) { schema.width } else { 1 });
    if left.format == right.format
        && left.format != Format::Parquet
        && by_name.is_none()
        && (left.format != Format::Csv || widths[0] == widths[1])
    {
        return Ok(None);
    }
    if [left.format, right.format].contains(&Format::JsonLines) {
        return Err(Error::usage("whole records of JSON and of another format never match; say --by"));
    }
    if widths[0] != widths[1] {
        return Err(Error::usage(format!(
            "whole records of {} and of {} columns never match; say --by",
            widths[0], widths[1]
        )));
    }
    let whole = |schema: &Schema, order: Option<Vec<usize>>| match has_fields(schema) {
        true => Whole::Fields(order.unwrap_or_else(|| (0..schema.width).collect())),
        false => Whole::Value,
    };
    Ok(Some([whole(left, None), whole(right, by_name)]))
}
