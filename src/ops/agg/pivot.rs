//! `--pivot`: a column for each value of a key.
//!
//! The steps after it have to know their columns when they are bound. So the aggregate, by the keys and the pivot, runs then already, and
//! its rows are stored. A shuffle by the keys later puts those of each group side by side.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use super::figures::{Figures, Names};
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::codec::varint;
use crate::frame::{Column, ColumnId, Columns, Frame, Item, Key, KeyEncoder, Keys, Layout, MISSING, Named, StepId};
use crate::io::scratch::Scratch;
use crate::plan::{
    Binder, Bound, Call, EncodeWith, Needs, Operator, PerThread, Pipeline, RowReducer, RowSink, Step, Stored, each_row,
};
use crate::value::dictionary::Dictionary;
use crate::value::recent::Recent;
use crate::value::text::excerpt;
use crate::value::typed::packed::{Cell, NULL};
use crate::{Balance, Cells, Decoder, Emitter, Encode, Encoder, Error, Result, TaskResult, Values};

const MOST_COLUMNS: usize = 10_000;
const LONGEST_NAME: usize = KIB;
/// What a task takes for each column of a row.
const COLUMN_MEMORY: usize = KIB;

/// The values of a pivot that have been met.
struct PivotValues {
    key: Key,
    /// The text of each by its key; of several spellings, the least.
    texts: Mutex<BTreeMap<Vec<u8>, Vec<u8>>>,
    /// Each key and text that has been news to a process, for the others on a cluster.
    notes: Scratch,
    /// The number of columns that each makes.
    figures: usize,
}

impl PivotValues {
    fn note(&self, frame: &Frame<'_>, recent: &mut Recent) -> Result<()> {
        let cells = frame.carried(self.key.column).identities(frame.len());
        let new = recent.new_rows(frame.len(), MIB, || Cow::Owned(cells.gather(0..frame.len())));
        let new = frame.joined(&new.unwrap_or_else(|| (0..frame.len() as u32).collect()), None);
        if new.len() == 0 {
            return Ok(());
        }
        let keys = KeyEncoder::of(&self.key, &new).cells();
        for (key, text) in keys.iter().zip(new.text(self.key.column).values.iter()) {
            if self.add(key, text)? {
                let mut note = Vec::new();
                Cell::Text(key).push(&mut note);
                self.notes.add_note(&[&note, text].concat())?;
            }
        }
        Ok(())
    }

    /// Tells whether the value is news.
    fn add(&self, key: &[u8], text: &[u8]) -> Result<bool> {
        let (name, mut texts) = (&self.key.spelt, self.texts.locked());
        if text.len() > LONGEST_NAME {
            let text = excerpt(text);
            let why = format!("--pivot {name}: '{text}' is too long for a name; the limit is {LONGEST_NAME} bytes");
            return Err(Error::data(why));
        } else if texts.get(key).is_some_and(|least| **least <= *text) {
            return Ok(false);
        }
        texts.insert(key.into(), text.into());
        if texts.len() * self.figures > MOST_COLUMNS {
            let why = format!("--pivot {name} would make more than {MOST_COLUMNS} columns, which is the limit");
            return Err(Error::data(why).advise("keep fewer of its values with --where, or add it to --by instead"));
        }
        Ok(true)
    }

    /// All the keys and their texts, once the rows have passed.
    fn take(&self) -> Result<BTreeMap<Vec<u8>, Vec<u8>>> {
        self.notes.for_each_note(|mut note| match Cell::take(&mut note) {
            Cell::Text(key) => self.add(key, note).map(drop),
            _ => Err(Error::data("the values of a pivot are damaged")),
        })?;
        Ok(std::mem::take(&mut *self.texts.locked()))
    }
}

/// The step before the aggregate, which notes the values of the pivot as its rows pass.
struct PivotCollector(Arc<PivotValues>);

impl Operator for PivotCollector {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        Vec::new()
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        Needs { sees_order: call.wanted.sees_order, ..Needs::of([self.0.key.column]) }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (recent, threads) = (PerThread::new(), call.run.config.max_threads());
        Ok(call.input(0).start()?.filling(&self.0.notes).then(move |frame, next| {
            recent.with(threads, |recent| self.0.note(frame, recent))?;
            next(frame)
        }))
    }
}

/// The pivot of the aggregation `figures`, whose last key is that of the pivot, and its first column that is no key. `rows` has the input of
/// the aggregate and the columns of its result. The numbers are those of the step that notes the values, and of the aggregate.
pub(super) fn bind(
    binder: &mut Binder<'_>,
    rows: Bound,
    figures: Figures,
    [noting, id]: [StepId; 2],
) -> Result<(Bound, ColumnId)> {
    let (Bound { step, mut relation, context }, count) = (rows, figures.keys.parts.len());
    let key_of = |place: usize, columns: &[ColumnId]| Key {
        column: columns[place],
        ..figures.keys.parts[place].without_period()
    };
    let mut keys: Vec<_> = (0..count).map(|place| key_of(place, &figures.key_columns)).collect();
    let (pivot, mut named) = (keys.split_off(count - 1).remove(0), relation.named().cloned().collect::<Vec<_>>());
    let (of_each, key) = (named.split_off(count), key_of(count - 1, &figures.shown));
    let met = Arc::new(PivotValues {
        key,
        texts: Mutex::default(),
        notes: Scratch::new(binder.config),
        figures: of_each.len(),
    });
    let aggregate = Step::new(id, figures, vec![Step::new(noting, PivotCollector(met.clone()), vec![step])]);
    let with_rounded = |own: &Named| [own.column].into_iter().chain(binder.columns[own.column].rounded);
    let (keys, cells): (_, Vec<_>) = (Keys::new(keys), of_each.iter().flat_map(with_rounded).collect());
    let stored = binder.run_ahead(&aggregate, keys.columns().chain([pivot.column]).chain(cells.clone()).collect())?;

    let (columns, mut names, mut made) = (&mut binder.columns, Names::default(), Vec::new());
    let id = columns.add_step(&[(id, false)]);
    let mut add = |columns: &mut Columns, own: ColumnId, name: &[u8]| {
        let column = columns.push(columns[own].like(id).named(name));
        let rounded = columns[own].rounded.map(|own| columns.push(columns[own].like(id).named(name)));
        columns[column].rounded = rounded;
        made.extend([column].into_iter().chain(rounded));
        Item::Column(Named::new(name, column))
    };
    named.pop();
    relation.items = named.into_iter().map(|own| add(columns, own.column, &names.unique(own.name, None))).collect();
    let mut places = Dictionary::default();
    for (key, text) in met.take()? {
        places.encode(&Cells::written(1, |_, out| out.extend_from_slice(&key)));
        let value = if key == [MISSING] { b"null" } else { &text[..] };
        for figure in &of_each {
            let name = if of_each.len() > 1 { [&figure.name, &b"_"[..], value].concat() } else { value.into() };
            let name = names.unique(name, None);
            relation.items.push(add(columns, figure.column, &name));
            relation.given_names.push(name);
        }
    }
    // With no rows there is no such column, and none is looked at.
    let first = made.get(count - 1).copied().unwrap_or_else(|| columns.push(Column::count(b"", id)));
    binder.task_memory += COLUMN_MEMORY * made.len();
    // Without their names, nothing would tell which value a column is of.
    relation.has_header = !relation.is_json();
    let step =
        Pivot { stored, keys: keys.preferring_words(&binder.columns), pivot, places, cells: Layout::new(cells), made };
    Ok((Bound { step: Step::new(id, step, Vec::new()), relation, context }, first))
}

struct Pivot {
    /// The rows of the aggregate, unless this is a draft.
    stored: Option<Stored>,
    keys: Keys,
    pivot: Key,
    /// It numbers the keys of the values of the pivot, in their order.
    places: Dictionary,
    /// The aggregates of a stored row, and the columns of the result.
    cells: Layout,
    made: Vec<ColumnId>,
}

impl Operator for Pivot {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec![format!(
            "pivot on the {} values of {}, from an aggregate that has run already",
            self.places.len(),
            self.pivot.spelt
        )]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs::NOTHING
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let stored = self.stored.as_ref().ok_or_else(|| Error::usage("a draft does not run"))?;
        let key_cells = Layout::new(self.keys.columns().collect());
        // A value has the place of its aggregates in the row, the cells of the keys, and those of the aggregates.
        let job = stored.pipeline(call.columns()).job(move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
            let (encoder, places) =
                (self.keys.encoder(frame), self.places.find(&KeyEncoder::of(&self.pivot, frame).cells()));
            let (keys, figures) = (key_cells.pack(frame)?.into_cells(frame.len())?, self.cells.pack(frame)?);
            each_row(frame, |row| {
                let write = |value: &mut Encoder<'_>| {
                    varint::write(places[row].into(), value);
                    varint::write_bytes(keys.get(row), value);
                    figures.row(row).encode(value, true)
                };
                out.emit_with(encoder.writer(row), EncodeWith(write))
            })
        });
        let job = call.wanted.parts.divide(job, Balance::Keys);
        Ok(Pipeline::reduced(call.columns(), job, PivotReducer(self), Layout::new(self.made.clone())))
    }
}

/// Makes one row of those of a group, which come in the order of the pivot.
#[derive(Clone)]
struct PivotReducer<'p>(&'p Pivot);

impl RowReducer<[u8], [u8]> for PivotReducer<'_> {
    fn copies(&self) -> usize {
        2
    }

    fn reduce(&mut self, _: &[u8], values: &mut Values<'_, [u8], [u8]>, rows: &mut RowSink<'_, '_, '_>) -> TaskResult {
        let (width, limit, mut filled) = (self.0.cells.columns.len(), rows.task().config().max_record(), 0);
        rows.write(|row| {
            let start = row.len();
            while let Some(value) = values.next()? {
                let mut input = Decoder::new(value);
                let (place, keys) = (varint::read(&mut input)? as usize, varint::read_bytes(&mut input)?);
                let absent = place.checked_sub(filled).filter(|_| place < self.0.places.len());
                let absent = absent.ok_or_else(|| Error::data("the values of a pivot have changed their order"))?;
                row.extend_from_slice(if filled == 0 { keys } else { &[] });
                row.resize(row.len() + width * absent, NULL);
                row.extend_from_slice(input.rest());
                filled = place + 1;
                if row.len() - start > limit {
                    return Err(
                        Error::data("a row of the pivot is past the limit of a record").advise("raise --memory")
                    );
                }
            }
            row.resize(row.len() + width * (self.0.places.len() - filled), NULL);
            Ok(())
        })
    }
}
