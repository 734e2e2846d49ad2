//! The cells that each side gives a joined row, and how two sides' cells become that row.
//!
//! A side's cells are written once, in the result's format, each after a separator. For JSON they come after a hash
//! of their names, so that whether two sides' names clash has to be worked out only when those change.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::hash::{BuildHasher, Hasher};
use std::ops::Range;

use super::sides::{Bound, LEFT, RIGHT};
use crate::frame::{Columns, Frame, Keys};
use crate::ops::source::Source;
use crate::table::{Label, RowWriter};
use crate::text::json;
use crate::typed::packed::{self, Cell};
use crate::typed::{Series, pack_series, pack_texts, render};
use crate::{Cells, Error, Format, Result};

/// The columns of a side that are not its key.
#[derive(Default)]
pub(super) struct Others {
    pub(super) names: Vec<Vec<u8>>,
    /// For a table: the fields, as runs of neighbours, and what JSON calls each.
    pub(super) runs: Vec<Range<usize>>,
    labels: Vec<Label>,
    /// For JSON that becomes a table: the column of each member.
    places: HashMap<Vec<u8>, usize>,
}

impl Others {
    pub(super) fn new(source: &Source, columns: &Columns, keys: &Keys, writer: &RowWriter) -> Self {
        let Some(schema) = source.schema().filter(|_| !keys.is_whole_record()) else { return Self::default() };
        let names = schema.trimmed_names();
        if schema.format == Format::JsonLines {
            let is_key = |name: &Vec<u8>| keys.parts.iter().any(|key| name.eq_ignore_ascii_case(key.name().as_bytes()));
            let names: Vec<_> = names.into_iter().filter(|name| !is_key(name) && !writer.is_json()).collect();
            return Self { places: names.iter().cloned().zip(0..).collect(), names, ..Self::default() };
        }
        let is_key = |field: usize| {
            keys.parts
                .iter()
                .filter_map(|key| columns.selected(key.column))
                .any(|selected| schema.selected[selected] == field)
        };
        let mut others = Self::default();
        for field in (0..schema.width).filter(|&field| !is_key(field)) {
            match others.runs.last_mut() {
                Some(run) if run.end == field => run.end += 1,
                _ => others.runs.push(field..field + 1),
            }
            let name = names.get(field).cloned().unwrap_or_else(|| (field + 1).to_string().into());
            others.labels.push(Label::new(crate::text::as_text(&name).as_bytes()));
            others.names.push(name);
        }
        others
    }
}

/// Writes the key and the other cells of a frame's rows.
pub(super) struct SideWriter<'f, 'a> {
    bound: &'f Bound,
    side: usize,
    frame: &'f Frame<'a>,
    keys: Vec<Cow<'f, Cells<'a>>>,
    /// Whether fields can be copied as they stand.
    is_plain: bool,
    /// The other cells of each row of the batch, if both it and the result are typed.
    packed: Option<Cells<'static>>,
    /// What each row hands to the next step, packed.
    columns: Option<Cells<'static>>,
    writes_rows: bool,
    /// It has the key of a row, which is so long, and then its other cells.
    writer: RowWriter,
    key_len: usize,
}

impl<'f, 'a> SideWriter<'f, 'a> {
    pub(super) fn new(bound: &'f Bound, side: usize, frame: &'f Frame<'a>) -> Self {
        let (writer, schema) = (bound.writer.clone(), frame.batch.schema());
        let is_plain = frame.batch.is_plain() && !writer.is_json() && schema.separator == Some(writer.separator());
        let (writes_rows, parts) = (bound.writes_rows(), 0..bound.labels.len());
        let keys = parts.filter(|_| writes_rows).map(|part| bound.key_cells(side, part, frame)).collect();
        let columns = (!bound.handed[side].is_empty()).then(|| {
            let (cells, mut bytes) = (bound.handed_cells(side, frame), Vec::new());
            let cells: Vec<_> = cells.iter().map(|cells| cells.gather(0..frame.len())).collect();
            Cells { spans: pack_texts(&cells, frame.len(), &mut bytes), bytes: bytes.into() }
        });
        let is_typed = schema.format == Format::Parquet && writer.format() == Format::Parquet;
        let packed = (is_typed && writes_rows).then(|| {
            let fields = bound.others[side].runs.iter().cloned().flatten();
            let others: Vec<_> = fields.filter_map(|field| Some(frame.batch.series(field)?.0)).collect();
            let mut bytes = Vec::new();
            let spans = pack_series(&others, frame.batch.len(), &mut bytes);
            Cells { bytes: bytes.into(), spans }
        });
        Self { bound, side, frame, keys, is_plain, packed, columns, writes_rows, writer, key_len: 0 }
    }

    /// Writes the other cells of a row, after its key if that is `wanted`.
    #[inline(always)]
    pub(super) fn write(&mut self, row: usize, wanted: bool) -> Result<()> {
        if !self.writes_rows {
            return Ok(());
        }
        self.start(row, wanted);
        self.key_len = self.writer.bytes.len();
        self.add_others(row)
    }

    #[inline(always)]
    pub(super) fn key(&self) -> &[u8] {
        &self.writer.bytes[..self.key_len]
    }

    #[inline(always)]
    pub(super) fn cells(&self) -> &[u8] {
        &self.writer.bytes[self.key_len..]
    }

    #[inline(always)]
    pub(super) fn columns(&self, row: usize) -> &[u8] {
        self.columns.as_ref().map_or(&[], |columns| columns.get(row))
    }

    #[inline(always)]
    fn start(&mut self, row: usize, wanted: bool) {
        self.writer.start();
        if wanted && self.bound.labels.is_empty() {
            self.write_record(row);
        } else if wanted {
            for (cells, label) in self.keys.iter().zip(&self.bound.labels) {
                self.writer.spelt(&label.0, cells.get(row));
            }
        }
        self.writer.rendered(&[]);
    }

    fn write_record(&mut self, row: usize) {
        match self.bound.keys[self.side].fields(self.frame.batch.schema()) {
            Some(fields) => {
                let (batch, span) = (self.frame.batch, &self.frame.rows[row]);
                for &field in fields.iter() {
                    let is_string = |(series, _): (&Series, _)| series.cell(span.first as usize) == Cell::Text(&[]);
                    if self.writer.format() == Format::Parquet && batch.series(field).is_some_and(is_string) {
                        self.writer.typed(Cell::Text(&[]));
                    } else {
                        self.writer.text(&[], &batch.value(span, field));
                    }
                }
            }
            None if matches!(self.writer.format(), Format::Csv | Format::Parquet) => {
                self.writer.text(&[], self.frame.record(row))
            }
            None => self.writer.rendered(self.frame.record(row)),
        }
    }

    /// Adds the cells of a row that are not its key.
    #[inline(always)]
    fn add_others(&mut self, row: usize) -> Result<()> {
        let (batch, span) = (self.frame.batch, &self.frame.rows[row]);
        if self.is_plain && span.fields as usize == batch.schema().width {
            self.bound.others[self.side]
                .runs
                .iter()
                .for_each(|run| self.writer.plain(batch.run_of_fields(span, run.start, run.end - 1)));
            return Ok(());
        }
        let Some(packed) = &self.packed else { return self.add_one_by_one(row) };
        self.writer.rendered(packed.get(span.first as usize));
        Ok(())
    }

    #[inline(never)]
    fn add_one_by_one(&mut self, row: usize) -> Result<()> {
        let (start, mut names) = (self.writer.bytes.len(), foldhash::quality::FixedState::default().build_hasher());
        let is_json = self.writer.is_json();
        self.writer.bytes.extend_from_slice(&[0; 8][..if is_json { 8 } else { 0 }]);
        match self.frame.batch.schema().format {
            _ if self.bound.labels.is_empty() => {}
            Format::JsonLines => self.add_members(row, &mut names)?,
            _ => self.add_fields(row)?,
        }
        if is_json {
            self.writer.bytes[start..start + 8].copy_from_slice(&names.finish().to_le_bytes());
        }
        Ok(())
    }

    fn add_fields(&mut self, row: usize) -> Result<()> {
        let (batch, span, others) = (self.frame.batch, &self.frame.rows[row], &self.bound.others[self.side]);
        for (field, label) in others.runs.iter().cloned().flatten().zip(&others.labels) {
            match (batch.series(field), self.writer.format()) {
                (Some((series, kind)), Format::JsonLines) => {
                    let mut result = Ok(());
                    self.writer
                        .cell(&label.0, |out| result = render::json(kind, series.cell(span.first as usize), out));
                    result.map_err(|why| batch.schema().fields()[field].blame(why))?;
                }
                _ => self.writer.text(&label.0, &batch.value(span, field)),
            }
        }
        let (width, found) = (batch.schema().width, span.fields as usize);
        if (width..found).all(|extra| batch.value(span, extra).is_empty()) {
            return Ok(());
        }
        // Only at the end of a row that has no names can more cells go, without moving others under the wrong columns.
        if self.side == LEFT || self.writer.is_json() || self.bound.has_header {
            let error = Error::data(format!(
                "the row has {found} fields, but the first has {width}, so the columns would not line up"
            ));
            return Err(error.advise(if batch.schema().separator.is_none() {
                "to split only at tabs, say -t '\\t'"
            } else {
                "--skip-bad drops such rows"
            }));
        }
        (width..found).for_each(|field| self.writer.spelt(&[], &batch.value(span, field)));
        Ok(())
    }

    fn add_members(&mut self, row: usize, names: &mut impl Hasher) -> Result<()> {
        let (record, keys, others) =
            (self.frame.record(row), &self.bound.keys[self.side].parts, &self.bound.others[self.side]);
        if !record.trim_ascii_start().starts_with(b"{") {
            return Err(Error::data("the record is no JSON object, so it has no members to join"));
        }
        let is_key = |name: &[u8], value: &[u8]| {
            keys.iter().any(|key| match self.frame.json(key.column).get(row) {
                [] => name[1..name.len() - 1].eq_ignore_ascii_case(key.name().as_bytes()),
                spelt => std::ptr::eq(spelt, value),
            })
        };
        let (mut cells, mut unknown) = (vec![&[][..]; others.names.len()], None);
        json::members(record, |name, value| match is_key(name, value) {
            true => {}
            false if self.writer.is_json() => {
                names.write(name);
                self.writer.spelt(name, value);
            }
            false => match others.places.get(json::unquoted(name).trim_ascii()) {
                Some(&place) => cells[place] = value,
                None => unknown = Some(name),
            },
        });
        if let Some(name) = unknown {
            let error = Error::data(format!(
                "the first records have no {}, so the result has no column for it",
                String::from_utf8_lossy(name)
            ));
            return Err(error.advise("with JSON on the left, the result is JSON"));
        }
        cells.into_iter().for_each(|cell| self.writer.text(&[], &json::unquoted(cell)));
        Ok(())
    }
}

/// What one side gives a joined row: the columns that the next step wants, and the cells of a whole row but for its key.
#[derive(Clone, Copy)]
pub(super) struct Half<'a> {
    pub(super) columns: &'a [u8],
    pub(super) cells: &'a [u8],
}

/// Puts joined rows together.
pub(super) struct Joiner {
    writer: RowWriter,
    /// If there is a next step: the numbers of columns on the left and on the right, and of the key's among the latter.
    counts: Option<[usize; 3]>,
    writes_rows: bool,
    handed: Vec<u8>,
    labels: Vec<Label>,
    /// The cells that stand for an absent left row, and right row.
    blanks: [Vec<u8>; 2],
    /// The hashes of the last two sides whose names did not clash.
    compatible: Option<[[u8; 8]; 2]>,
}

impl Joiner {
    pub(super) fn new(bound: &Bound) -> Self {
        let blank = |others: &Others| {
            if bound.writer.is_json() { vec![0; 8] } else { vec![bound.writer.separator(); others.names.len()] }
        };
        Self {
            writer: bound.writer.clone(),
            counts: bound
                .shape
                .as_ref()
                .map(|_| [bound.handed[LEFT].len(), bound.handed[RIGHT].len(), bound.right_keys]),
            writes_rows: bound.writes_rows(),
            handed: Vec::new(),
            labels: bound.labels.clone(),
            blanks: bound.others.each_ref().map(blank),
            compatible: None,
        }
    }

    /// The row of a `key` that has been written, and of each side that it has.
    #[inline(always)]
    pub(super) fn row(&mut self, key: &[u8], left: Option<Half<'_>>, right: Option<Half<'_>>) -> &[u8] {
        let cells = [left, right].map(|half| half.map(|half| half.cells));
        let Some([left_count, right_count, keys]) = self.counts else { return self.record(key, cells[0], cells[1]) };
        let (right_keys, others) = right.map_or((&[][..], &[][..]), |right| packed::split_cells(right.columns, keys));
        let mut row = std::mem::take(&mut self.handed);
        row.clear();
        row.extend_from_slice(left.map_or(right_keys, |left| left.columns));
        row.resize(row.len() + if left.is_some() { 0 } else { left_count - keys }, packed::NULL);
        row.extend_from_slice(others);
        row.resize(row.len() + if right.is_some() { 0 } else { right_count - keys }, packed::NULL);
        row.extend_from_slice(if self.writes_rows { self.record(key, cells[0], cells[1]) } else { b"\n" });
        self.handed = row;
        &self.handed
    }

    #[inline(always)]
    fn record(&mut self, key: &[u8], left: Option<&[u8]>, right: Option<&[u8]>) -> &[u8] {
        let (left, right) = (left.unwrap_or(&self.blanks[0]), right.unwrap_or(&self.blanks[1]));
        self.writer.start();
        self.writer.rendered(key);
        match (left.split_first_chunk(), right.split_first_chunk()) {
            _ if self.writer.is_json() && self.labels.is_empty() => {
                self.writer.rendered(b"\n");
                return &self.writer.bytes;
            }
            (Some((one, left)), Some((two, right))) if self.writer.is_json() => {
                self.writer.rendered(left);
                if self.compatible == Some([*one, *two]) {
                    self.writer.rendered(right);
                } else if !add_renamed(right, &mut self.writer) {
                    self.compatible = Some([*one, *two]);
                }
            }
            _ => [left, right].into_iter().for_each(|cells| self.writer.rendered(cells)),
        }
        self.writer.end()
    }
}

/// Adds the `members` of a right row to an object. A name that is taken gains `_right`. Tells whether any was.
#[inline(never)]
fn add_renamed(members: &[u8], writer: &mut RowWriter) -> bool {
    let (left, right) =
        ([&writer.bytes, &b"}"[..]].concat(), [b"{", members.get(1..).unwrap_or_default(), b"}"].concat());
    let [taken, own] = [&left, &right].map(|object| {
        let mut names = HashSet::with_hasher(foldhash::fast::RandomState::default());
        json::members(object, |name, _| _ = names.insert(name));
        names
    });
    let mut is_renamed = false;
    json::members(&right, |name, value| {
        let mut unique = Cow::Borrowed(name);
        while taken.contains(&*unique) || (*unique != *name && own.contains(&*unique)) {
            (unique, is_renamed) = ([&unique[..unique.len() - 1], b"_right\""].concat().into(), true);
        }
        writer.spelt(&unique, value);
    });
    is_renamed
}
