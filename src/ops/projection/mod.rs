//! `--columns` and `--drop`: the columns that a result keeps of each row, and those that it gains.

mod handover;

use std::borrow::Cow;
use std::collections::HashSet;

pub(super) use self::handover::{Handover, offer};
use super::deliver::{Destination, Verbatim};
use super::plan::handover::Wanted;
use crate::frame::{Columns, Frame, Key, Type};
use crate::table::escapes::{find_unescaped, split_unescaped, unescape};
use crate::table::loosely;
use crate::table::{Label, RowWriter, in_quotes};
use crate::text::json;
use crate::typed::{Field, Series, pack_series};
use crate::{Cells, Encode, Encoder, Error, Format, Quotes, Result, Schema};

/// The columns of a result, in terms of those of a table.
#[derive(Clone)]
pub(crate) struct Projection {
    /// The columns that are named, each with the new name that it is given.
    named: Vec<(Option<String>, Key)>,
    /// If this is set, a row keeps all its columns but these. A named column then replaces one of its name, or is added.
    dropped: Option<Vec<Key>>,
}

/// Where a column of a result comes from.
#[derive(Clone, Copy)]
enum Origin<'p> {
    Field(usize),
    Named(&'p (Option<String>, Key)),
    /// All the fields that are not dropped, of a row that has as many as it likes.
    Ragged,
}

impl Origin<'_> {
    fn name(self, columns: &Columns, schema: &Schema) -> Vec<u8> {
        match self {
            Self::Field(field) => schema.header().map_or(Vec::new(), |names| names[field].trim_ascii().to_vec()),
            Self::Named((Some(name), _)) => name.clone().into_bytes(),
            Self::Named((None, key)) => columns.name_in(key.column, schema),
            Self::Ragged => Vec::new(),
        }
    }
}

impl Projection {
    /// What `to` asks for, with the computed columns that are to be `added` unless it lists its columns. `None` leaves
    /// rows as they are. `select` finds a column.
    pub(super) fn new(
        to: &Destination,
        added: &[String],
        mut select: impl FnMut(&str, Type) -> Result<Key>,
    ) -> Result<Option<Self>> {
        let (mut named, mut taken) = (Vec::new(), HashSet::new());
        let dropped = match (&to.columns, &to.drop) {
            (Some(_), Some(_)) => return Err(Error::usage("--columns and --drop do not go together")),
            (None, None) if added.is_empty() => return Ok(None),
            (Some(columns), None) => {
                for spec in split_unescaped(columns, b',') {
                    let at = find_unescaped(spec, b"=");
                    let key = select(at.map_or(spec, |at| spec[at + 1..].trim_start()), Type::Natural)?;
                    let new_name = at.map(|at| unescape(spec[..at].trim()));
                    let name = new_name.clone().unwrap_or_else(|| key.name().trim().into());
                    // A column that is given by its number may be wanted twice, where there is no header to clash in.
                    if name.parse::<usize>().is_err() && !taken.insert(name.clone()) {
                        return Err(Error::usage(format!(
                            "--columns has '{name}' twice; rename one, as in other={name}"
                        )));
                    }
                    named.push((new_name, key));
                }
                None
            }
            (None, drop) => {
                let specs = drop.iter().flat_map(|specs| split_unescaped(specs, b','));
                let dropped = specs.map(|spec| select(spec, Type::Text)).collect::<Result<Vec<_>>>()?;
                for (index, name) in added.iter().enumerate() {
                    if !added[index + 1..].contains(name) && dropped.iter().all(|key| key.name().trim() != name) {
                        let escaped: String = name.chars().flat_map(|c| ['\\', c]).collect();
                        named.push((Some(name.clone()), select(&escaped, Type::Natural)?));
                    }
                }
                Some(dropped)
            }
        };
        Ok(Some(Self { named, dropped }))
    }

    /// Whether it needs every field of a row, and not only those that it has selected.
    pub(super) fn keeps_others(&self) -> bool {
        self.dropped.is_some()
    }

    /// Whether a `wanted` column of JSON may be a part of one that it names, or hold one that it drops.
    pub(super) fn hides_members(&self, wanted: &Wanted) -> bool {
        let drops = self.dropped.as_ref().is_some_and(|dropped| !dropped.is_empty());
        drops || wanted.has_paths(&self.names())
    }

    /// How many places a column that it keeps can move.
    pub(super) fn shift(&self) -> usize {
        self.dropped.as_ref().map_or(0, Vec::len)
    }

    /// What the columns that it names are called where no header spells them.
    fn names(&self) -> Vec<String> {
        self.named.iter().map(|(name, key)| name.clone().unwrap_or_else(|| key.name())).collect()
    }

    fn dropped_fields(&self, columns: &Columns, schema: &Schema) -> Vec<usize> {
        let selected = self.dropped.iter().flatten().filter_map(|key| columns.selected(key.column));
        selected.map(|selected| schema.selected[selected]).collect()
    }

    /// The columns of a result that is not JSON.
    fn origins(&self, columns: &Columns, schema: &Schema) -> Result<Vec<Origin<'_>>> {
        let (mut origins, dropped) = (Vec::new(), self.dropped_fields(columns, schema));
        match (schema.header(), self.keeps_others()) {
            (Some(names), true) => {
                origins.extend((0..names.len()).filter(|field| !dropped.contains(field)).map(Origin::Field));
            }
            (None, true) => origins.push(Origin::Ragged),
            (_, false) => {}
        }
        for named in &self.named {
            let has_its_name = |origin: &&mut Origin<'_>| match (&**origin, schema.header(), &named.0) {
                (Origin::Field(field), Some(names), Some(name)) => names[*field].trim_ascii() == name.as_bytes(),
                _ => false,
            };
            match origins.iter_mut().find(has_its_name) {
                Some(replaced) => *replaced = Origin::Named(named),
                None => origins.push(Origin::Named(named)),
            }
        }
        if origins.is_empty() { Err(Error::usage("--drop leaves no column")) } else { Ok(origins) }
    }

    /// The header of the result, if the table has one.
    fn header(&self, columns: &Columns, schema: &Schema, writer: RowWriter) -> Result<Vec<u8>> {
        if schema.header().is_none() {
            return Ok(Vec::new());
        }
        let names = self.origins(columns, schema)?.into_iter().map(|origin| origin.name(columns, schema));
        Ok(writer.header(&names.collect::<Vec<_>>()))
    }

    /// The types of the result's columns, as far as the table tells them.
    pub(super) fn fields(&self, columns: &Columns, schema: &Schema) -> Result<Vec<Field>> {
        let field = |origin| match origin {
            Origin::Named((_, key)) => columns.field_of(key, schema),
            Origin::Field(field) => schema.fields().get(field).cloned().unwrap_or_else(Field::open),
            Origin::Ragged => Field::open(),
        };
        Ok(if schema.header().is_some() {
            self.origins(columns, schema)?.into_iter().map(field).collect()
        } else {
            Vec::new()
        })
    }

    /// The rows of a typed table.
    fn packed_rows<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        let schema = frame.batch.schema();
        let own = |field: usize| frame.batch.series(field).map(|(series, _)| series.select(&frame.rows));
        let column = |origin| match origin {
            Origin::Named((_, key)) => {
                let selected = frame.columns.selected(key.column).filter(|_| !matches!(key.kind, Type::Period(_)));
                let computed = || Cow::Owned(Series::of_texts(&key.cells(frame, Format::Csv)));
                Some(selected.and_then(|selected| own(schema.selected[selected])).unwrap_or_else(computed))
            }
            Origin::Field(field) => own(field),
            Origin::Ragged => None,
        };
        Ok(Projected::packed(self.origins(frame.columns, schema)?.into_iter().filter_map(column), frame.len()))
    }

    /// The rows of `frame` in the result.
    pub(super) fn rows<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        let schema = frame.batch.schema();
        let mut writer = RowWriter::new(schema.format, Some(schema));
        if writer.is_json() {
            return self.json_rows(frame);
        }
        if schema.format == Format::Parquet {
            return self.packed_rows(frame);
        }
        // A field keeps its spelling, quotes and all, if the writer's dialect is the table's.
        let is_copied = schema
            .syntax
            .is_some_and(|syntax| !syntax.padded && matches!(syntax.quotes, Quotes::Doubled | Quotes::None))
            && frame.batch.is_split();
        let field_of = |origin: &Origin<'_>| match *origin {
            Origin::Field(field) => Some(field),
            Origin::Named((_, key)) if !matches!(key.kind, Type::Period(_) | Type::Time) => {
                frame.columns.selected(key.column).map(|selected| schema.selected[selected])
            }
            _ => None,
        };
        let narrowest = frame.rows.iter().map(|row| row.fields as usize).min().unwrap_or(0);
        let are_adjacent = |one: &Origin<'_>, two: &Origin<'_>| {
            is_copied && field_of(one).zip(field_of(two)).is_some_and(|(one, two)| one + 1 == two && two < narrowest)
        };
        let mut pieces = Vec::new();
        for run in self.origins(frame.columns, schema)?.chunk_by(are_adjacent) {
            let cells = match (run[0], field_of(&run[0])) {
                (_, Some(first)) if is_copied => {
                    let mut cells = frame.batch.fields(&frame.rows, first);
                    if run.len() > 1 {
                        let last = frame.batch.fields(&frame.rows, first + run.len() - 1);
                        cells.spans.iter_mut().zip(last.spans).for_each(|(span, [_, end])| span[1] = end);
                    }
                    // A space after every comma would be taken for padding.
                    let may_pad = writer.format() == Format::Csv && run.len() == 1 && !pieces.is_empty();
                    if may_pad && cells.iter().any(|cell| cell.starts_with(b" ")) {
                        cells = Cells::written(cells.len(), |row, out| match cells.get(row) {
                            cell @ [b' ', ..] => out.extend(in_quotes(cell)),
                            cell => out.extend_from_slice(cell),
                        });
                    }
                    Cow::Owned(cells)
                }
                (_, Some(field)) => writer.escaped(Cow::Owned(frame.batch.values(&frame.rows, field))),
                (Origin::Named((_, key)), _) => writer.escaped(key.cells(frame, writer.format())),
                _ => Cow::Owned(self.ragged(frame, &mut writer)),
            };
            pieces.push((Vec::new(), cells));
        }
        let marks_blank_rows = writer.format() == Format::Csv;
        Ok(Projected::Delimited { pieces, separator: writer.separator(), marks_blank_rows })
    }

    fn ragged(&self, frame: &Frame<'_>, writer: &mut RowWriter) -> Cells<'static> {
        let dropped = self.dropped_fields(frame.columns, frame.batch.schema());
        Cells::written(frame.len(), |row, out| {
            let row = &frame.rows[row];
            writer.start();
            for field in (0..row.fields as usize).filter(|field| !dropped.contains(field)) {
                writer.spelt(&[], &frame.batch.value(row, field));
            }
            out.extend_from_slice(&writer.bytes);
        })
    }

    fn json_rows<'f, 'a>(&self, frame: &'f Frame<'a>) -> Result<Projected<'f, 'a>> {
        let (names, mut pieces) = (self.names(), Vec::new());
        for (name, (_, key)) in names.iter().zip(&self.named) {
            let start = if pieces.is_empty() && !self.keeps_others() { b"{" } else { b"," };
            pieces.push((
                [start, &Label::new(name.as_bytes()).0[..], b":"].concat(),
                key.cells(frame, Format::JsonLines),
            ));
        }
        let Some(dropped) = &self.dropped else { return Ok(Projected::Json(pieces)) };
        if let Some(row) = (0..frame.len()).find(|&row| !frame.record(row).trim_ascii_start().starts_with(b"{")) {
            let error = Error::data("the record is no object, so it has no members to keep; name them with --columns");
            return Err(error.at_offset(frame.batch.offset_of(&frame.rows[row])));
        }
        // The reader has found the values to drop, under whatever path or case they have.
        let dropped = dropped.iter().filter_map(|key| frame.columns.selected(key.column).map(|_| key));
        let dropped: Vec<_> = dropped.map(|key| (frame.json(key.column), loosely(key.name().as_bytes()))).collect();
        let (mut values, mut is_placed) = (Vec::new(), vec![false; pieces.len()]);
        Ok(Projected::Whole(Cells::written(frame.len(), |row, out| {
            values.clear();
            values.extend(dropped.iter().map(|(cells, path)| (cells.get(row), &**path)));
            is_placed.fill(false);
            let start = out.len();
            let add = |(label, cells): &Piece<'_, '_>, out: &mut Vec<u8>| {
                out.extend_from_slice(label);
                out.extend_from_slice(or_null(cells.get(row)));
            };
            json::members(frame.record(row), |name, value| {
                match names.iter().position(|own| *own.as_bytes() == *json::unquoted(name)) {
                    Some(index) if std::mem::replace(&mut is_placed[index], true) => {}
                    Some(index) => add(&pieces[index], out),
                    None => write_member(name, value, &values, out),
                }
            });
            pieces.iter().zip(&is_placed).filter(|(_, is_placed)| !**is_placed).for_each(|(piece, _)| add(piece, out));
            enclose(start, out);
            out.push(b'\n');
        })))
    }
}

#[inline(always)]
fn or_null(value: &[u8]) -> &[u8] {
    if value.is_empty() { b"null" } else { value }
}

/// Writes a comma and a member, unless its value is `dropped`, and without the members inside it that are.
///
/// Each of `dropped` is a part of the record, and its path in lower case. A null is no part, so it is known by its path.
fn write_member(name: &[u8], value: &[u8], dropped: &[(&[u8], &str)], out: &mut Vec<u8>) {
    let is_empty = |value: &[u8]| matches!(value, b"null" | b"\"\"");
    let rest_of = |path: &'_ str| path.strip_prefix(&loosely(&json::unquoted(name))).map(str::len);
    let is_it = |&(part, path): &(&[u8], &str)| match part {
        [] => is_empty(value) && rest_of(path) == Some(0),
        _ => part.as_ptr() == value.as_ptr(),
    };
    if dropped.iter().any(is_it) {
        return;
    }
    [b",", name, b":"].into_iter().for_each(|part| out.extend_from_slice(part));
    let inside = dropped
        .iter()
        .filter(|_| value.starts_with(b"{"))
        .filter_map(|&(part, path)| Some((part, path[path.len() - rest_of(path)?..].strip_prefix('.')?)));
    let (inside, start) = (inside.collect::<Vec<_>>(), out.len());
    if inside.is_empty() {
        return out.extend_from_slice(value);
    }
    json::members(value, |name, value| write_member(name, value, &inside, out));
    enclose(start, out);
}

/// Makes an object of the members from `start` on, each of which has a comma before it.
fn enclose(start: usize, out: &mut Vec<u8>) {
    out.resize(out.len().max(start + 1), 0);
    out[start] = b'{';
    out.push(b'}');
}

/// One or more columns as they are written, and for JSON what comes before each value.
type Piece<'f, 'a> = (Vec<u8>, Cow<'f, Cells<'a>>);

/// The rows of a frame as a result has them.
pub(crate) enum Projected<'f, 'a> {
    /// As they were in their file.
    Verbatim(&'f Frame<'a>),
    Delimited {
        pieces: Vec<Piece<'f, 'a>>,
        separator: u8,
        /// Whether a row of empty cells starts with `""`. Without that it would be read back as no row.
        marks_blank_rows: bool,
    },
    Json(Vec<Piece<'f, 'a>>),
    /// Each with its line end.
    Whole(Cells<'a>),
}

impl<'f, 'a> Projected<'f, 'a> {
    /// The records of a frame. Those of a typed table are packed here, which spares the work for rows that are left out.
    pub(super) fn records(frame: &'f Frame<'a>) -> Self {
        let columns = (0..).map_while(|field| Some(frame.batch.series(field)?.0.select(&frame.rows)));
        if frame.batch.series(0).is_some() { Self::packed(columns, frame.len()) } else { Self::Verbatim(frame) }
    }

    /// The `count` rows, each with its line end.
    pub(super) fn into_cells(self, count: usize) -> Result<Cells<'a>> {
        match self {
            Self::Whole(cells) => Ok(cells),
            Self::Verbatim(frame)
                if frame
                    .rows
                    .iter()
                    .all(|row| row.end < row.stop && frame.batch.data()[row.stop as usize - 1] == b'\n') =>
            {
                Ok(Cells::within(frame.batch.data(), frame.rows.iter().map(|row| [row.start, row.stop]).collect()))
            }
            rows => {
                let (mut bytes, mut spans) = (Vec::new(), vec![[0; 2]; count]);
                Encoder::fill(&mut bytes, |out| {
                    spans.iter_mut().enumerate().try_for_each(|(row, span)| {
                        let start = out.written() as u32;
                        ProjectedRow(&rows, row).encode(out, true).map(|()| *span = [start, out.written() as u32])
                    })
                })?;
                Ok(Cells { bytes: bytes.into(), spans })
            }
        }
    }

    fn packed<'s>(columns: impl Iterator<Item = Cow<'s, Series>>, rows: usize) -> Self {
        let (columns, mut bytes) = (columns.collect::<Vec<_>>(), Vec::new());
        let mut spans = pack_series(&columns.iter().map(|column| &**column).collect::<Vec<_>>(), rows, &mut bytes);
        spans.iter_mut().for_each(|[_, end]| *end += 1);
        Self::Whole(Cells { bytes: bytes.into(), spans })
    }
}

/// One of those rows, with its line end.
pub(super) struct ProjectedRow<'f, 'a>(pub(super) &'f Projected<'f, 'a>, pub(super) usize);

impl Encode<[u8]> for ProjectedRow<'_, '_> {
    #[inline(always)]
    fn encode(&self, out: &mut Encoder<'_>, is_last: bool) -> Result<()> {
        let row = self.1;
        match self.0 {
            Projected::Verbatim(frame) => return Verbatim(frame, row).encode(out, is_last),
            Projected::Delimited { pieces, separator, marks_blank_rows } => {
                let is_blank = |(_, cells): &Piece<'_, '_>| cells.get(row).iter().all(|byte| byte == separator);
                if is_blank(&pieces[0]) && *marks_blank_rows && pieces.iter().all(is_blank) {
                    out.array(*b"\"\"");
                }
                out.raw(pieces[0].1.get(row));
                for (_, cells) in &pieces[1..] {
                    out.byte(*separator);
                    out.raw(cells.get(row));
                }
                out.byte(b'\n');
            }
            Projected::Json(pieces) => {
                for (label, cells) in pieces {
                    out.raw(label);
                    out.raw(or_null(cells.get(row)));
                }
                out.array(*b"}\n");
            }
            Projected::Whole(rows) => out.raw(rows.get(row)),
        }
        Ok(())
    }
}
