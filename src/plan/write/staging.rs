//! A result whose columns or types show only in its rows. Those are stored as packed cells, and what the cells show is noted on the
//! way. A second job then writes them.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::destination::Destination;
use super::partition::Level;
use super::types::Conversion;
use crate::base::sync::Locked;
use crate::frame::{
    Column, ColumnId, Columns, Data, Form, Frame, Item, Key, Layout, Named, Relation, StepId, Target, unique_name,
};
use crate::plan::pipeline::{Next, Pipeline};
use crate::plan::run::Run;
use crate::plan::stored::{Observer, Stored};
use crate::value::Conventions;
use crate::value::text::excerpt;
use crate::value::text::json;
use crate::value::typed::{ColumnBatch, Evidence, Rank, packed};
use crate::{Cells, Config, Error, Result, TaskResult};

/// What one of the first cells of a stored row is. Any others are text, and have only numbers.
#[derive(Clone)]
enum Slot {
    Level,
    Column(Named),
    /// A JSON object, whose members are columns: those with these names, and any others that the rows have.
    Object(Vec<Vec<u8>>),
}

pub(super) struct Staging {
    /// The column of the packed rows.
    pub(super) row: ColumnId,
    slots: Vec<Slot>,
    relation: Relation,
    conversion: Conversion,
    levels: Vec<Level>,
    /// Those of the cells that are no column of the plan.
    conventions: Arc<Conventions>,
}

impl Staging {
    pub(super) fn new(
        columns: &mut Columns,
        step: StepId,
        relation: &Relation,
        (conversion, conventions): (Conversion, &Arc<Conventions>),
        levels: Vec<Level>,
    ) -> Self {
        let (mut slots, cell) = (vec![Slot::Level; levels.len()], |column| Item::Column(Named::new("", column)));
        let mut items: Vec<_> = levels.iter().map(|level| cell(level.column)).collect();
        relation.named().for_each(|named| columns.profile_if_surveyed(named.column));
        // The members of two sides of a join are told apart only once they are in one object.
        if relation.is_json() && relation.items.iter().any(|item| matches!(item, Item::Members(_))) {
            items.push(cell(columns.object(step, relation)));
            slots.push(Slot::Object(Vec::new()));
        }
        for item in relation.items.iter().filter(|_| items.len() == levels.len()).collect::<Vec<_>>() {
            let (own, slot) = match item {
                Item::Column(named) => (item.clone(), Some(Slot::Column(named.clone()))),
                Item::Members(members) => (
                    cell(columns.object(step, &relation.with(vec![item.clone()]))),
                    Some(Slot::Object(members.names())),
                ),
                _ => (item.clone(), None),
            };
            slots.extend(slot.filter(|_| slots.len() == items.len()));
            items.push(own);
        }
        let row = columns.row(step, &relation.with(items), Target::Packed { is_result: true });
        Self { row, slots, relation: relation.clone(), conversion, levels, conventions: conventions.clone() }
    }

    pub(super) fn write(&self, pipeline: Pipeline<'_>, to: &Destination, run: &Run, config: &Config) -> Result<()> {
        let (all, first) = (Mutex::default(), &*run.columns);
        let observer = Gatherer { staging: self, columns: first, own: Vec::new(), rank: (0, 0), all: &all };
        let (stored, report) = Stored::fill_observed(pipeline, Layout::moved(first, vec![self.row]), observer, run)?;
        run.ledger.add(report);
        run.columns.check()?;
        let (mut seen, nothing) = (std::mem::take(&mut *all.locked()), Evidence::default());
        seen.resize(seen.len().max(self.slots.len()), Evidence::default());

        let mut columns = Columns::new(config, false);
        let step = columns.add_step(&[]);
        let made = |name: &[u8], form| Column::made(name, step, form).under(&self.conventions);
        let (mut relation, mut levels) = (self.relation.with(Vec::new()), self.levels.clone());
        let (mut cells, mut objects, mut evidence) = (Vec::new(), Vec::new(), Vec::new());
        let mut taken: HashSet<_> = self
            .slots
            .iter()
            .filter_map(|slot| if let Slot::Column(own) = slot { Some(own.name.clone()) } else { None })
            .collect();
        for (index, own) in seen.iter().enumerate() {
            let column = columns.push(match self.slots.get(index) {
                Some(Slot::Level) => stored_like(&first[levels[index].column], step, false),
                Some(Slot::Column(named)) => stored_like(&first[named.column], step, first.may_lack(named.column)),
                _ => made(b"", Form::Text),
            });
            cells.push(column);
            match self.slots.get(index) {
                Some(Slot::Level) => levels[index].column = column,
                Some(Slot::Object(known)) => {
                    let too_many =
                        || Error::data(format!("the records have more than {} names", Evidence::MOST_MEMBERS));
                    let found = own.members().ok_or_else(too_many)?;
                    let late = found.iter().map(|(name, _)| name.to_vec()).filter(|name| !known.contains(name));
                    let (names, mut ids): (Vec<_>, _) = (known.iter().cloned().chain(late).collect(), Vec::new());
                    let all_names = names.iter().cloned().collect();
                    for (place, name) in names.iter().enumerate() {
                        let own =
                            if known.is_empty() { found.get(place) } else { found.iter().find(|own| own.0 == name) };
                        let unique = unique_name(name, &taken, &all_names);
                        ids.push(columns.push(made(&unique, Form::Json)));
                        relation.items.push(Item::Column(Named::new(unique.clone(), ids[place])));
                        evidence.push(own.map_or(&nothing, |own| own.1));
                        taken.insert(unique);
                    }
                    objects.push((column, names, Layout::new(ids)));
                }
                slot => {
                    let place = relation.items.len() + 1;
                    let number = || place.to_string().into_bytes();
                    let named = if let Some(Slot::Column(named)) = slot { Some(named) } else { None };
                    relation
                        .items
                        .push(Item::Column(Named::new(named.map_or_else(number, |named| named.name.clone()), column)));
                    evidence.push(own);
                }
            }
        }
        let stored_key = |key: &Key| {
            let index =
                self.slots.iter().position(|slot| matches!(slot, Slot::Column(named) if named.column == key.column))?;
            Some(Key { column: cells[index], ..key.clone() })
        };
        relation.order = self.relation.order.iter().map_while(stored_key).collect();
        let sink = self.conversion.sink(&mut columns, step, (&relation, &evidence), levels)?;
        let mut pipeline = stored.read_as(Layout::new(cells), to.parts).pipeline(&columns);
        for (column, names, layout) in &objects {
            pipeline = pipeline.then(move |frame, next| split_members(frame, *column, (names, layout), next));
        }
        let config = Config { checkpoint: None, task_memory: 0, ..config.undelegated() };
        sink.write(sink.checked(pipeline, run), to, run, &config).map(|report| run.ledger.add(report))
    }
}

/// A column that has the stored cells of `column`.
fn stored_like(column: &Column, step: StepId, may_lack: bool) -> Column {
    let mut stored = column.like(step);
    stored.field = if may_lack { stored.field } else { column.field.clone() };
    stored.profile.decimals = None;
    stored.form = if stored.form == Form::Written { Form::Text } else { stored.form };
    stored
}

/// Calls `next` with `frame` and a column for each of the members that the objects in `column` can have.
fn split_members(
    frame: &Frame<'_>,
    column: ColumnId,
    (names, layout): (&[Vec<u8>], &Layout),
    next: Next<'_>,
) -> TaskResult {
    let (objects, count) = (&frame.cells(column).values, names.len());
    // Each member takes a span in each row, so rows with very many are taken a few at a time.
    for rows in (0..frame.len() as u32).collect::<Vec<_>>().chunks((32_768 / count.max(1)).max(1)) {
        let mut spans = vec![vec![[0; 2]; rows.len()]; count];
        for (place, &row) in rows.iter().enumerate() {
            let (mut expected, mut repeated) = (0, None);
            json::members(objects.get(row as usize), |label, value| {
                let (name, start) = (json::unquoted(label), value.as_ptr().addr() - objects.bytes.as_ptr().addr());
                // The members of most records come in the order of the columns.
                match (expected..count).chain(0..expected).find(|&index| names[index] == *name) {
                    Some(index) if spans[index][place] == [0; 2] => {
                        let end = if value == b"null" { start } else { start + value.len() };
                        (spans[index][place], expected) = ([start as u32, end as u32], index + 1);
                    }
                    _ => repeated = Some(label),
                }
            });
            if let Some(label) = repeated {
                return Err(Error::data(format!("an object has the member {} twice", excerpt(label))).into());
            }
        }
        let columns = spans.into_iter().map(|spans| Cells::within(&objects.bytes, spans).into()).collect();
        next(&frame.joined(
            rows,
            Some(Data::Columns(&ColumnBatch::new(columns, rows.len()), layout)),
        ))?;
    }
    Ok(())
}

/// Notes what the cells at each place of the rows show.
#[derive(Clone)]
struct Gatherer<'g> {
    staging: &'g Staging,
    columns: &'g Columns,
    own: Vec<Evidence>,
    rank: Rank,
    all: &'g Mutex<Vec<Evidence>>,
}

impl Observer for Gatherer<'_> {
    fn see(&mut self, block: &[u8], turn: u64) -> Result<()> {
        let mut rows: Vec<_> = packed::frames(block).collect();
        self.rank.0 = turn;
        for place in 0.. {
            rows.retain(|[start, end]| start < end);
            if rows.is_empty() {
                break;
            }
            crate::base::memory::grow(&mut self.own, place + 1, Evidence::default());
            let (form, depth) = match self.staging.slots.get(place) {
                Some(Slot::Level) => (Form::Typed, 0),
                Some(Slot::Column(named))
                    if self.columns[named.column].kind() != Some(&crate::value::typed::Kind::Text) =>
                {
                    (self.columns[named.column].form, 1)
                }
                Some(Slot::Object(_)) => (Form::Json, 0),
                _ => (Form::Text, 0),
            };
            let conventions = match self.staging.slots.get(place) {
                _ if form == Form::Number => &Conventions::default(),
                Some(Slot::Column(named)) => &*self.columns[named.column].conventions,
                _ => &self.staging.conventions,
            };
            let mut cells = packed::take_texts(block, &mut rows);
            cells.spans.retain(|[start, end]| start < end);
            match form {
                Form::Typed => {}
                // The nulls of a column are empty by now.
                Form::Text if depth == 1 && self.own[place].is_text() => {}
                Form::Json => {
                    for value in cells.iter().map(<[u8]>::trim_ascii) {
                        if depth == 0 && !value.starts_with(b"{") {
                            let why =
                                format!("the record '{}' is no JSON object, so it has no columns", excerpt(value));
                            return Err(Error::data(why).at(Default::default()));
                        }
                        self.own[place].add_json(value, depth, &mut self.rank, conventions);
                    }
                }
                _ => self.own[place].add_texts(&cells, conventions),
            }
        }
        Ok(())
    }

    fn finish(&mut self) {
        let (own, mut all) = (std::mem::take(&mut self.own), self.all.locked());
        let width = all.len().max(own.len());
        all.resize(width, Evidence::default());
        for (place, (all, own)) in all.iter_mut().zip(own).enumerate() {
            all.merge(own, usize::from(!matches!(self.staging.slots.get(place), Some(Slot::Object(_)))));
        }
    }
}
