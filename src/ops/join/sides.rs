//! The two inputs of a join, and what follows from both of them: the types of the keys, and the result's columns.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use super::cells::Others;
use super::handover::{self, Route, SUFFIX};
use super::{Join, JoinKind};
use crate::frame::{Columns, Frame, Key, Keys, Type, Whole, packed_text};
use crate::ops::plan::handover::{Rows, Shape, Slot, Wanted};
use crate::ops::plan::step::{Outcome, Request};
use crate::ops::source::{Reader, Source};
use crate::ops::tables::Tables;
use crate::table::escapes::split_unescaped;
use crate::table::{Label, Need, RowWriter, loosely};
use crate::typed::{Field, Typing};
use crate::{Cells, Error, Format, Result, Schema, Table};

pub(super) const LEFT: usize = 0;
pub(super) const RIGHT: usize = 1;

pub(super) struct Sides {
    pub(super) sources: [Source; 2],
    pub(super) keys: [Keys; 2],
    pub(super) kind: JoinKind,
    /// What the next step wants of rows that are paired.
    wanted: Option<Wanted>,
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
    /// What the next step gets, if there is one; and the cells that each side gives that.
    pub(super) shape: Option<Shape>,
    pub(super) handed: [Vec<(Slot, Route)>; 2],
    /// How many of the right side's cells are of the key. They count only where there is no left row.
    pub(super) right_keys: usize,
}

impl Bound {
    /// Whether whole rows are put together.
    pub(super) fn writes_rows(&self) -> bool {
        self.shape.as_ref().is_none_or(Shape::has_records)
    }

    /// A `part` of the key of a `side`, as the result has it.
    pub(super) fn key_cells<'f, 'a>(&self, side: usize, part: usize, frame: &'f Frame<'a>) -> Cow<'f, Cells<'a>> {
        let (key, format) = (&self.keys[side].parts[part], self.writer.format());
        if format == Format::Parquet && self.key_fields[part].typing == Typing::Open {
            return Cow::Owned(packed_text(&key.cells(frame, Format::Csv)));
        }
        key.cells(frame, format)
    }
}

impl Join {
    /// The readers of both inputs, each on its own terms, and their keys. `command` is what an error calls the job.
    pub(in crate::ops) fn readers(
        &self,
        command: &str,
        right_lets: &[String],
        request: &Request<'_>,
    ) -> Result<([Reader; 2], [Keys; 2])> {
        let [left, right] = self.tables.sides(command, request.inputs.each_ref().map(Option::is_none))?;
        let (filters, lets) = (self.right_filters.clone(), right_lets.to_vec());
        let mut right = Tables { filters, lets, format: self.right_format.or(right.format), ..right };
        let [mut left_named, mut right_named] =
            [Reader::named(&left, request, LEFT)?, Reader::named(&right, request, RIGHT)?];
        if command == "diff" {
            // Two versions of a table often lie in folders such as `day=1` and `day=2`.
            left.paths.iter().for_each(|path| left_named.ignore_folders_of(path));
            right.paths.iter().for_each(|path| right_named.ignore_folders_of(path));
        }
        // A pipe is in the format of the other side.
        left_named.assume(&right_named);
        right_named.assume(&left_named);
        let mut left = Reader::of_side(&left, left_named, request, LEFT)?;
        let is_like_left = right_named.format.is_none() || right.format.is_some() && self.right_format.is_none();
        // After another step, all the options that describe a file are the right input's.
        let shares_options = request.inputs[LEFT].is_none();
        let format = right.format.or(right_named.format).filter(|_| !is_like_left || !shares_options);
        let format = format.unwrap_or(left.format());
        if format != left.format() && left.format() != Format::Parquet && shares_options {
            // The options that describe the left input's format say nothing of another.
            right.header = right.header.filter(|_| matches!(format, Format::Csv | Format::Tsv));
            right.separator = right.separator.filter(|_| matches!(format, Format::Csv | Format::Lines));
            (right.quotes, right.skip_lines, right.skip_footer) = (None, None, None);
        }
        (right.format, right.header) = (Some(format), self.right_header.or(right.header));
        let mut right = Reader::of_side(&right, right_named, request, RIGHT)?;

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

    pub(super) fn sides(&self, request: &Request<'_>) -> Result<Sides> {
        let (mut readers, keys) = self.readers("join", &[], request)?;
        let is_whole = keys[LEFT].is_whole_record();
        for reader in &mut readers {
            reader.needs_records(if is_whole { Rows::Split } else { Rows::None });
            if !request.sees_order() {
                reader.ignores_order();
            }
        }
        let ([mut left, mut right], mut wanted) = (readers, None);
        let sources = if self.kind.keeps_records() {
            if right.format() == Format::Lines && left.format() != Format::Lines && keys[RIGHT].parts.len() == 1 {
                right = right.with_table(Table::or_list);
            }
            let need = if is_whole { Need::Fields } else { Need::Selected };
            [left.open_for_moving(request, false, true)?, right.open(Rows::None)?.needing(need)]
        } else {
            let (is_json, may_lack_left) =
                (left.format() == Format::JsonLines, matches!(self.kind, JoinKind::Right | JoinKind::Full));
            wanted = request.wanted.clone().map(|wanted| {
                // Only a joined record itself shows what its members are called, if its sides do not all have the same ones.
                let needs_members = match is_json {
                    true => wanted.sees_order || may_lack_left,
                    false => right.format() == Format::JsonLines && wanted.has_paths(&[]),
                };
                let must = is_whole || left.is_split_at_blanks() || needs_members || wanted.rows != Rows::None;
                wanted.split_if(must)
            });
            if let Some(wanted) = wanted.as_ref().filter(|_| !is_whole) {
                let reads = handover::reads(wanted, keys[LEFT].parts.len());
                [&mut left, &mut right].into_iter().try_for_each(|reader| reader.read_for_next(reads.clone()))?;
            }
            let open = |reader: Reader| match &wanted {
                Some(wanted) if wanted.rows == Rows::None => reader.open(Rows::None),
                _ if is_whole => reader.open(Rows::Split),
                _ => Ok(reader.with_table(Table::all_fields).open(Rows::Split)?.needing(Need::Fields)),
            };
            [open(left)?, open(right)?]
        };
        Ok(Sides { sources, keys, kind: self.kind, wanted, bound: OnceLock::new() })
    }
}

impl Sides {
    /// It may be asked for once the job has opened both inputs.
    pub(super) fn bound(&self) -> Result<&Bound> {
        self.bound.get_or_init(|| self.bind()).as_ref().map_err(Error::unplaced_copy)
    }

    /// Whether whole rows are put together.
    pub(super) fn writes_rows(&self) -> bool {
        !self.kind.keeps_records() && self.wanted.as_ref().is_none_or(|wanted| wanted.rows != Rows::None)
    }

    /// Whether the result has a header, or can have rows.
    fn has_columns(&self) -> bool {
        let [left, right] = self.sources.each_ref().map(Source::schema);
        let has_rows = match self.kind {
            JoinKind::Left => left.is_some(),
            JoinKind::Right => right.is_some(),
            JoinKind::Full => left.or(right).is_some(),
            _ => left.and(right).is_some(),
        };
        has_rows || left.or(right).is_some_and(|first| first.header().is_some())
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
        let (shape, handed, right_keys) = Default::default();
        let mut bound = Bound {
            key_fields,
            labels: keys[LEFT].parts.iter().map(|key| Label::new(key.name().as_bytes())).collect(),
            keys_tell_spelling: are_alike
                && are_typed_alike
                && keys[LEFT].tell_spelling(columns[LEFT], writer.format()),
            has_header: left.schema().is_some_and(|schema| schema.header().is_some()),
            keys,
            writer,
            others,
            shape,
            handed,
            right_keys,
        };
        self.wanted
            .iter()
            .filter(|_| self.has_columns())
            .try_for_each(|wanted| self.bind_handover(wanted, &mut bound))?;
        Ok(bound)
    }

    /// The types of the columns of a join that pairs rows.
    pub(super) fn fields(&self, bound: &Bound) -> Vec<Field> {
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
        fields
    }

    /// Their names.
    pub(super) fn names(&self, bound: &Bound) -> Result<Vec<Vec<u8>>> {
        let first = if self.sources[LEFT].schema().is_some() { LEFT } else { RIGHT };
        let (source, keys) = (&self.sources[first], &bound.keys[first]);
        let Some(schema) = source.schema() else { return Ok(Vec::new()) };
        let columns = source.columns()?;
        let mut names = keys.parts.iter().map(|key| columns.name_in(key.column, schema)).collect::<Vec<_>>();
        names.extend(match keys.is_whole_record() {
            true if schema.header().is_none() => vec![Vec::new(); schema.width.max(1)],
            true => schema.trimmed_names(),
            false => bound.others[LEFT].names.clone(),
        });
        let mut taken: HashSet<_> = names.iter().cloned().collect();
        let own: HashSet<_> = self.sources[RIGHT].schema().map(Schema::trimmed_names).into_iter().flatten().collect();
        for name in &bound.others[RIGHT].names {
            let mut unique = name.clone();
            while taken.contains(&unique) || (unique != *name && own.contains(&unique)) {
                unique.extend_from_slice(SUFFIX.as_bytes());
            }
            // Columns with no name, as a spreadsheet leaves them at the end, would each take a longer one.
            taken.extend((!name.is_empty()).then(|| unique.clone()));
            names.push(unique);
        }
        Ok(names)
    }
}

impl Outcome for Sides {
    fn shape(&self) -> Result<Option<&Shape>> {
        Ok(if self.has_columns() { self.bound()?.shape.as_ref() } else { None })
    }

    /// There is a header if the input that the result takes its dialect from has one.
    fn top(&self) -> Result<Vec<u8>> {
        self.sources.iter().try_for_each(Source::check)?;
        let (bound, first) = (self.bound()?, self.sources.iter().find_map(Source::schema));
        let has_header = first.is_some_and(|schema| schema.header().is_some()) && !bound.writer.is_json();
        Ok(if has_header { bound.writer.clone().header(&self.names(bound)?) } else { Vec::new() })
    }

    fn types(&self) -> Result<Vec<Field>> {
        Ok(self.fields(self.bound()?))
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
