//! What one step hands to the next: the columns that that wants, and whole rows only if it wants those.
//!
//! Within a task they are a [`Piece`], whose cells point into the input. Across a shuffle a row is its cells,
//! [packed], and then its record or a line feed.

use std::borrow::Cow;
use std::sync::{Arc, OnceLock};

use super::step::Step;
use crate::frame::{ColumnProfile, Frame, Key, Mention};
use crate::ops::projection::Projected;
use crate::table::escapes::{find_unescaped, unescape};
use crate::table::{Found, Handed, Label, RowWriter, find_field};
use crate::text::Span;
use crate::typed::{pack_texts, packed};
use crate::{Batch, Cells, Error, Format, Result, Schema, Table, TaskResult};

/// What a step needs of whole rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rows {
    None,
    /// It passes them on, and never looks into them.
    Moved,
    /// It needs all their fields, or their text.
    Split,
}

/// What a step wants of the one before it.
#[derive(Clone)]
pub(crate) struct Wanted {
    pub(crate) columns: Vec<(String, Mention)>,
    pub(crate) rows: Rows,
    pub(crate) sees_order: bool,
    /// Whether it stands for options of the step before, such as `--order-by`.
    pub(crate) refines: bool,
}

impl Wanted {
    /// The same, from a step that can find the columns only by splitting its rows if it `must`.
    pub(crate) fn split_if(self, must: bool) -> Self {
        Self { rows: if must { Rows::Split } else { self.rows }, ..self }
    }

    /// Whether a column may be a path into one of the columns that have `names`.
    pub(crate) fn has_paths(&self, names: &[String]) -> bool {
        self.columns.iter().any(|(spelt, _)| find_unescaped(spelt, b".").is_some() && !names.contains(&unescape(spelt)))
    }

    /// What to read of an input so as to have the columns, if those can lie up to `shift` places from where they were.
    pub(crate) fn reads(&self, shift: usize) -> Vec<(String, Mention)> {
        const MOST_NUMBERS: usize = 2000;
        let numbers = self.columns.iter().filter_map(|(spelt, _)| spelt.trim().parse::<usize>().ok());
        let highest =
            numbers.filter(|&number| shift > 0 && number <= MOST_NUMBERS).max().map_or(0, |last| last + shift);
        let own = |(spelt, mention): &(String, Mention)| {
            (spelt.clone(), if *mention == Mention::Exact { Mention::Exact } else { Mention::Optional })
        };
        self.columns
            .iter()
            .map(own)
            .chain((1..=highest).map(|number| (number.to_string(), Mention::Optional)))
            .collect()
    }

    /// The field that each column is, of a result that has no names.
    pub(crate) fn numbers(&self) -> Vec<Option<usize>> {
        self.columns.iter().map(|(spelt, _)| find_field(spelt, false, None).ok()).collect()
    }

    /// The field that each column is, of a result that has `names` and perhaps a `first_figure`. It is an error if one that is
    /// required is none, unless the next step looks for it in the records.
    pub(crate) fn fields(&self, names: &[Vec<u8>], format: Format, first_figure: usize) -> Result<Vec<Option<usize>>> {
        let is_open = self.rows == Rows::Split && format == Format::JsonLines;
        let field =
            |(spelt, mention): &(String, Mention)| match find_field(spelt, *mention == Mention::Exact, Some(names)) {
                _ if spelt == super::FIRST_FIGURE => Ok(Some(first_figure)),
                Err(error) if *mention == Mention::Required && !is_open => Err(error),
                found => Ok(found.ok()),
            };
        self.columns.iter().map(field).collect()
    }
}

/// A column that a step can hand over.
#[derive(Clone)]
pub(crate) struct Offer {
    pub(crate) profile: ColumnProfile,
    /// The source whose column it is, and its number among the selected ones there.
    pub(crate) origin: Option<(usize, usize)>,
}

/// A cell of the rows that are handed over.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub(crate) field: usize,
    /// Whether it has all the digits of a number, and not what would be written.
    pub(crate) is_digits: bool,
}

/// The result of a step, as the next one gets it.
pub(crate) struct Shape {
    pub(crate) schema: Schema,
    /// For each wanted column: its field, and what it is like.
    pub(crate) columns: Vec<Option<(usize, Offer)>>,
    pub(crate) slots: Vec<Slot>,
    pub(crate) rows: Rows,
    /// If its rows come with no records, and are put together from a cell for each of these labels. The first cell of
    /// those that are of whole records is written as it is.
    pub(crate) labels: Option<(Vec<Label>, bool)>,
}

impl Shape {
    /// The shape that has the `fields` that are `wanted`, as far as the step can `offer` them. Its slots are in their order.
    pub(crate) fn new(
        schema: Schema,
        wanted: &Wanted,
        fields: &[Option<usize>],
        offer: impl Fn(usize) -> Option<Offer>,
    ) -> Self {
        let unknown = (wanted.rows == Rows::Split).then(|| Offer { profile: ColumnProfile::default(), origin: None });
        let offered = |field: &Option<usize>| field.zip(field.and_then(&offer).or(unknown.clone()));
        let columns: Vec<_> = fields.iter().map(offered).collect();
        let mut handed: Vec<_> = columns.iter().flatten().collect();
        handed.sort_by_key(|(field, _)| *field);
        handed.dedup_by_key(|(field, _)| *field);
        let slots = handed.into_iter().flat_map(|&(field, ref offer)| {
            let [cell, digits] = [false, true].map(|is_digits| Slot { field, is_digits });
            (wanted.rows != Rows::Split)
                .then_some(cell)
                .into_iter()
                .chain(offer.profile.is_approximate.then_some(digits))
        });
        Self { slots: slots.collect(), schema, columns, rows: wanted.rows, labels: None }
    }

    /// The same for a step that gives a cell for each of `labels` in place of a record, unless the next one splits those.
    pub(crate) fn of_cells(mut self, labels: Vec<Label>, starts_verbatim: bool) -> Self {
        if self.rows != Rows::Split {
            self.slots.retain(|slot| slot.is_digits);
            self.slots.extend((0..labels.len()).map(|field| Slot { field, is_digits: false }));
            self.labels = Some((labels, starts_verbatim));
        }
        self
    }

    /// Whether a field comes as a cell of its own.
    pub(crate) fn hands(&self, field: usize) -> bool {
        self.slots.iter().any(|slot| slot.field == field && !slot.is_digits)
    }

    pub(crate) fn has_records(&self) -> bool {
        self.rows != Rows::None && self.labels.is_none()
    }
}

impl Slot {
    /// Its cells, if it is of the column `key` of `frame`, in a result of `format`.
    pub(crate) fn cells<'f, 'a>(self, key: &Key, frame: &'f Frame<'a>, format: Format) -> Cow<'f, Cells<'a>> {
        if self.is_digits { Cow::Owned(frame.digits(key.column)) } else { key.cells(frame, format) }
    }
}

/// Some rows of a step's result.
pub(crate) struct Piece<'a> {
    /// One for each slot.
    pub(crate) cells: Vec<Cells<'a>>,
    /// With their line ends.
    pub(crate) records: Option<Cells<'a>>,
    /// Where the rows are from: an offset in the input, and that of each from there.
    pub(crate) offset: u64,
    pub(crate) offsets: Vec<u32>,
}

impl<'a> Piece<'a> {
    /// The rows of `frame`, as `cells` and `records` have them.
    pub(crate) fn of(frame: &Frame<'_>, cells: &'a [Cow<'_, Cells<'_>>], records: Option<Cells<'a>>) -> Self {
        let cells = cells.iter().map(|cells| cells.gather(0..frame.len())).collect();
        let offset = frame.batch.offset_of(&crate::text::RowSpan::default());
        Self { cells, records, offset, offsets: frame.rows.iter().map(|row| row.offset).collect() }
    }

    /// Its rows as they cross a shuffle.
    pub(crate) fn packed(&self) -> Cells<'static> {
        let mut bytes = Vec::new();
        let mut spans = pack_texts(&self.cells, self.offsets.len(), &mut bytes);
        let Some(records) = &self.records else {
            spans.iter_mut().for_each(|[_, end]| *end += 1);
            return Cells { bytes: bytes.into(), spans };
        };
        Cells::written(spans.len(), |row, out| {
            out.extend_from_slice(crate::text::slice(&bytes, spans[row]));
            out.extend_from_slice(records.get(row));
        })
    }
}

/// The end of a step from which the next one reads.
pub(crate) struct Receiver {
    pub(crate) step: Step,
    /// It has selected the wanted columns.
    table: Table,
    /// What an error calls the step that reads, and the options of the one before that that stands for.
    pub(crate) label: Option<String>,
    options: Option<&'static str>,
    reader: OnceLock<Table>,
}

impl Receiver {
    pub(crate) fn new(step: Step, table: &Table, label: Option<String>, options: Option<&'static str>) -> Arc<Self> {
        Arc::new(Self { step, table: table.clone(), label, options, reader: OnceLock::new() })
    }

    /// The result and the reader of its rows, once the inputs are open and unless they are empty.
    pub(crate) fn bound(&self) -> Result<Option<(&Shape, &Table)>> {
        if self.reader.get().is_none() && !self.step.sources.iter().all(crate::ops::source::Source::is_open) {
            return Ok(None);
        }
        let Some(shape) = self.step.outcome.shape().map_err(|error| self.blame(error))? else { return Ok(None) };
        let found = |(selected, column): (usize, &Option<(usize, Offer)>)| {
            let origin = column.as_ref().and_then(|(_, offer)| offer.origin);
            let origin = origin.and_then(|(side, own)| Some((self.step.sources[side].schema()?, own)));
            // The reader of JSON finds its own fields.
            let is_own = shape.rows == Rows::Split && shape.schema.format == Format::JsonLines;
            Found {
                field: if is_own { Some(selected) } else { column.as_ref().map(|(field, _)| *field) },
                is_present: origin.map_or(column.is_some(), |(schema, own)| schema.present[own]),
                is_loose: origin.is_none_or(|(schema, own)| schema.format != Format::JsonLines || schema.is_loose(own)),
            }
        };
        let adopt = || {
            let columns: Vec<_> = shape.columns.iter().enumerate().map(found).collect();
            self.table.adopt(&shape.schema, &columns, self.step.outcome.is_computed())
        };
        Ok(Some((shape, self.reader.get_or_init(adopt))))
    }

    /// Names the step that reads in an `error` about the columns that it wants.
    pub(crate) fn blame(&self, error: Error) -> Error {
        let error = match self.options.filter(|_| error.to_string().contains(" column")) {
            Some(options) if error.kind() == crate::ErrorKind::Usage => {
                error.advise(&format!("{options} name the result's columns"))
            }
            _ => error,
        };
        error.in_step(self.label.as_deref())
    }

    fn shape(&self) -> Result<(&Shape, &Table)> {
        self.bound()?.ok_or_else(|| Error::data("a step has rows but no columns"))
    }

    /// Calls `each` with the batch that `piece` is.
    pub(crate) fn lend(&self, piece: &Piece<'_>, each: &mut dyn FnMut(&Batch) -> TaskResult) -> TaskResult {
        let ((shape, reader), mut handed) = (self.shape()?, Handed::default());
        handed.digits = vec![None; shape.columns.len()];
        let selected = reader.schema().map_or(&[][..], |schema| &schema.selected);
        for (slot, cells) in shape.slots.iter().zip(&piece.cells) {
            let is_it = |&index: &usize| shape.columns[index].as_ref().is_some_and(|(field, _)| *field == slot.field);
            let wanted = (0..shape.columns.len()).filter(is_it);
            if slot.is_digits {
                wanted.for_each(|index| handed.digits[index] = Some(cells));
                continue;
            }
            for field in wanted.map(|index| selected[index]).chain(shape.labels.is_some().then_some(slot.field)) {
                handed.cells.resize(handed.cells.len().max(field + 1), None);
                handed.cells[field] = Some(cells);
            }
        }
        let place = (piece.offset, &piece.offsets[..]);
        match &piece.records {
            _ if piece.offsets.is_empty() => Ok(()),
            Some(records) if shape.rows == Rows::Split => reader.lend_split((handed, records), place, each),
            records => reader.lend_columns((&handed, records.as_ref()), place, each),
        }
    }

    /// Calls `each` with the batch of the `rows` in `bytes` that have crossed a shuffle. The first is at `position`.
    pub(crate) fn unpack(
        &self,
        (bytes, mut rows): (&[u8], Vec<Span>),
        position: u64,
        each: &mut dyn FnMut(&Batch) -> TaskResult,
    ) -> TaskResult {
        let (shape, offsets) = (self.shape()?.0, (0..rows.len() as u32).collect());
        let cells = shape.slots.iter().map(|_| packed::take_texts(bytes, &mut rows)).collect();
        let records = shape.has_records().then(|| Cells::within(bytes, rows));
        // Such rows have no place in a file.
        self.lend(&Piece { cells, records, offset: position, offsets }, each)
            .map_err(|error| Error::from(error).at(Default::default()).into())
    }

    /// The rows of `frame` as `writer` puts them together, if they have come with no records.
    pub(crate) fn written<'f, 'a>(
        &self,
        frame: &'f Frame<'a>,
        mut writer: RowWriter,
    ) -> Result<Option<Projected<'f, 'a>>> {
        let Some((labels, starts_verbatim)) = &self.shape()?.0.labels else { return Ok(None) };
        let columns = (0..labels.len()).map(|field| frame.batch.fields(&frame.rows, field));
        Ok(Some(match writer.format() {
            Format::Parquet => {
                let columns: Vec<_> = columns.collect();
                Projected::Whole(Cells::written(frame.len(), |row, out| {
                    for cell in columns.iter().map(|cells| cells.get(row)) {
                        out.extend_from_slice(if cell.is_empty() { &[packed::NULL] } else { cell });
                    }
                    out.push(b'\n');
                }))
            }
            Format::JsonLines => {
                let label = |(index, label): (usize, &Label)| {
                    [if index == 0 { b"{" } else { b"," }, &label.0[..], b":"].concat()
                };
                Projected::Json(labels.iter().enumerate().map(label).zip(columns.map(Cow::Owned)).collect())
            }
            _ => {
                let escaped = |(index, cells)| match index == 0 && *starts_verbatim {
                    true => (Vec::new(), Cow::Owned(cells)),
                    false => (Vec::new(), writer.escaped(Cow::Owned(cells))),
                };
                let pieces = columns.enumerate().map(escaped).collect();
                Projected::Delimited { pieces, separator: writer.separator(), marks_blank_rows: false }
            }
        }))
    }
}
