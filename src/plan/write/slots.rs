//! The cells of a result whose columns or types show only in its rows, and the table that the evidence of those cells makes of them.

use std::collections::HashSet;
use std::sync::Arc;

use super::partition::Level;
use super::sink::Sink;
use super::types::Conversion;
use crate::frame::{
    Column, ColumnId, Columns, Data, Form, Frame, Item, Key, Layout, Named, Relation, StepId, unique_name,
};
use crate::plan::pipeline::Next;
use crate::value::Conventions;
use crate::value::text::{excerpt, json};
use crate::value::typed::{ColumnBatch, Evidence, Kind, Rank};
use crate::{Cells, Config, Error, Result, TaskResult};

/// What one of the first cells of a row is. Any others are text, and have only numbers.
#[derive(Clone)]
pub(super) enum Slot {
    Level,
    Column(Named),
    /// A JSON object, whose members are columns: those with these names, and any others that the rows have.
    Object(Vec<Vec<u8>>),
}

#[derive(Clone)]
pub(super) struct Slots {
    pub(super) slots: Vec<Slot>,
    pub(super) relation: Relation,
    pub(super) conversion: Conversion,
    pub(super) levels: Vec<Level>,
    /// Those of the cells that are no column of the plan.
    pub(super) conventions: Arc<Conventions>,
}

/// The rows of a result as the input of a plan of their own, before its columns have been given their types.
pub(super) struct Untyped {
    pub(super) columns: Columns,
    step: StepId,
    /// That of the slots.
    pub(super) layout: Layout,
    pub(super) objects: Vec<Object>,
    pub(super) relation: Relation,
    levels: Vec<Level>,
    /// For each column of the relation: the slot that it comes from, and what its cells have shown.
    pub(super) evidence: Vec<(usize, Evidence)>,
}

/// A slot of objects, and the columns that their members are.
pub(super) struct Object {
    column: ColumnId,
    names: Vec<Vec<u8>>,
    layout: Layout,
}

impl Slots {
    /// Adds to `evidence` what some `cells` of the slot at `place` show. `first` has the columns of the plan.
    pub(super) fn note(
        &self,
        (place, cells): (usize, &Cells<'_>),
        evidence: &mut Evidence,
        rank: &mut Rank,
        first: &Columns,
    ) -> Result<()> {
        let (form, conventions) = match self.slots.get(place) {
            Some(Slot::Level) => return Ok(()),
            Some(Slot::Object(_)) => {
                for value in cells.iter().filter(|cell| !cell.is_empty()).map(<[u8]>::trim_ascii) {
                    check_object(value)?;
                    evidence.add_json(value, 0, rank, &self.conventions);
                }
                return Ok(());
            }
            Some(Slot::Column(named)) if first[named.column].kind() != Some(&Kind::Text) => {
                (first[named.column].form, &*first[named.column].conventions)
            }
            Some(Slot::Column(named)) => (Form::Written, &*first[named.column].conventions),
            None => (Form::Written, &*self.conventions),
        };
        match form {
            Form::Typed => {}
            // The nulls of a column are empty by now.
            Form::Text if evidence.is_text() => {}
            Form::Json => evidence.add_members(cells, 1, rank, conventions),
            Form::Number => evidence.add_texts(cells, &Conventions::default()),
            Form::Text | Form::Written => evidence.add_texts(cells, conventions),
        }
        Ok(())
    }

    /// [Thins](Evidence::thin) what the slots have shown.
    pub(super) fn thin(&self, seen: &mut [Evidence], most: usize) {
        let mut columns = Vec::new();
        for (place, own) in seen.iter_mut().enumerate() {
            if matches!(self.slots.get(place), Some(Slot::Object(_))) {
                columns.extend(own.columns())
            } else {
                columns.push(own)
            }
        }
        Evidence::thin(columns, most);
    }

    /// The table of rows whose slots have shown what is in `seen`.
    pub(super) fn untyped(&self, mut seen: Vec<Evidence>, first: &Columns, config: &Config) -> Result<Untyped> {
        seen.resize(seen.len().max(self.slots.len()), Evidence::default());
        self.thin(&mut seen, Evidence::MOST_NESTED);
        let mut columns = Columns::new(config, false);
        let step = columns.add_step(&[]);
        let made = |name: &[u8], form| Column::made(name, step, form).under(&self.conventions);
        let (mut relation, mut levels) = (self.relation.with(Vec::new()), self.levels.clone());
        let (mut cells, mut objects, mut evidence) = (Vec::new(), Vec::new(), Vec::new());
        let name_of = |slot: &Slot| if let Slot::Column(own) = slot { Some(own.name.clone()) } else { None };
        let mut taken: HashSet<_> = self.slots.iter().filter_map(name_of).collect();
        for (index, own) in seen.into_iter().enumerate() {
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
                        evidence.push((index, own.map(|own| own.1.clone()).unwrap_or_default()));
                        taken.insert(unique);
                    }
                    objects.push(Object { column, names, layout: Layout::new(ids) });
                }
                slot => {
                    let number = || (relation.items.len() + 1).to_string().into_bytes();
                    relation
                        .items
                        .push(Item::Column(Named::new(slot.and_then(name_of).unwrap_or_else(number), column)));
                    evidence.push((index, own));
                }
            }
        }
        let stored_key = |key: &Key| {
            let index =
                self.slots.iter().position(|slot| matches!(slot, Slot::Column(named) if named.column == key.column))?;
            Some(Key { column: cells[index], ..key.clone() })
        };
        relation.order = self.relation.order.iter().map_while(stored_key).collect();
        Ok(Untyped { columns, step, layout: Layout::new(cells), objects, relation, levels, evidence })
    }
}

impl Untyped {
    /// Gives its columns the types that their evidence shows, and makes the sink of those.
    pub(super) fn sink(&mut self, conversion: &Conversion) -> Result<Sink> {
        let evidence: Vec<_> = self.evidence.iter().map(|(_, own)| own).collect();
        conversion.sink(&mut self.columns, self.step, (&self.relation, &evidence), self.levels.clone())
    }
}

/// A column that has the cells of `column` as a result has them.
fn stored_like(column: &Column, step: StepId, may_lack: bool) -> Column {
    let mut stored = column.like(step);
    stored.field = if may_lack { stored.field } else { column.field.clone() };
    stored.profile.decimals = None;
    stored.form = if stored.form == Form::Written { Form::Text } else { stored.form };
    stored
}

fn check_object(record: &[u8]) -> Result<()> {
    if record.starts_with(b"{") {
        return Ok(());
    }
    Err(Error::data(format!("the record '{}' is no JSON object, so it has no columns", excerpt(record)))
        .at(Default::default()))
}

impl Object {
    /// Calls `next` with `frame` and a column for each of the members that its objects can have.
    pub(super) fn split(&self, frame: &Frame<'_>, next: Next<'_>) -> TaskResult {
        let (objects, names, count) = (&frame.cells(self.column).values, &self.names, self.names.len());
        // Each member takes a span in each row, so rows with very many are taken a few at a time.
        for rows in (0..frame.len() as u32).collect::<Vec<_>>().chunks((32_768 / count.max(1)).max(1)) {
            let mut spans = vec![vec![[0; 2]; rows.len()]; count];
            for (place, object) in rows.iter().map(|&row| objects.get(row as usize).trim_ascii_start()).enumerate() {
                let (mut expected, mut repeated) = (0, None);
                if !object.is_empty() {
                    check_object(object)?;
                }
                json::members(object, |label, value| {
                    let start = value.as_ptr().addr() - objects.bytes.as_ptr().addr();
                    // The members of most records come in the order of the columns, and have no escapes in their names.
                    let is_expected = names.get(expected).is_some_and(|name| is_spelt_so(name, label));
                    let search = || {
                        let name = json::unquoted(label);
                        (expected..count).chain(0..expected).find(|&index| names[index] == *name)
                    };
                    match if is_expected { Some(expected) } else { search() } {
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
            next(&frame.joined(rows, Some(Data::Columns(&ColumnBatch::new(columns, rows.len()), &self.layout))))?;
        }
        Ok(())
    }
}

/// Whether `label` is `name` in quotes, with no escape.
#[inline(always)]
fn is_spelt_so(name: &[u8], label: &[u8]) -> bool {
    label.len() == name.len() + 2 && name.iter().zip(&label[1..]).all(|(&own, &spelt)| own == spelt && own != b'\\')
}
