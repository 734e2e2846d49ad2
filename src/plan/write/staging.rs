//! A result whose columns or types show only in its rows. Those are stored as packed cells, and what the cells show is noted on the
//! way. A second job then writes them.

use std::sync::Arc;

use super::destination::Destination;
use super::guess::Guess;
use super::partition::Level;
use super::slots::{Slot, Slots};
use super::types::Conversion;
use crate::frame::{ColumnId, Columns, Item, Layout, Named, Relation, StepId, Target};
use crate::plan::findings::Findings;
use crate::plan::pipeline::Pipeline;
use crate::plan::run::Run;
use crate::plan::step::Call;
use crate::plan::stored::{Observer, Stored};
use crate::value::Conventions;
use crate::value::typed::{Evidence, Rank, packed};
use crate::{Config, Report, Result};

pub(super) struct Staging {
    /// The column of the packed rows.
    pub(super) row: ColumnId,
    slots: Slots,
    /// The column of each slot, if the rows have no other cells and go to one file.
    columns: Option<Vec<ColumnId>>,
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
        let own = |item: &Item| {
            if let Item::Column(named) = item {
                Some(columns[named.column].rounded.unwrap_or(named.column))
            } else {
                None
            }
        };
        let cells = items.iter().map(own).collect::<Option<_>>().filter(|_| levels.is_empty());
        let row = columns.row(step, &relation.with(items), Target::Packed { is_result: true });
        let slots = Slots { slots, relation: relation.clone(), conversion, levels, conventions: conventions.clone() };
        Self { row, slots, columns: cells }
    }

    /// Writes the rows of `call` with no staging, if their types can be [guessed](Guess).
    pub(super) fn write_by_guess(&self, call: &Call<'_>, to: &Destination, config: &Config) -> Option<Result<Report>> {
        let columns = self.columns.as_ref()?;
        Guess { slots: &self.slots, columns, call: call.clone().with_columns(columns) }.write(to, config)
    }

    pub(super) fn write(&self, pipeline: Pipeline<'_>, to: &Destination, run: &Run, config: &Config) -> Result<()> {
        let depth = |place| usize::from(!matches!(self.slots.slots.get(place), Some(Slot::Object(_))));
        let (all, first) = (Findings::new(&depth, config), &*run.columns);
        let observer = Gatherer { slots: &self.slots, columns: first, own: Vec::new(), rank: (0, 0), all: &all };
        let (pipeline, layout) = (pipeline.filling(&all.notes), Layout::moved(first, vec![self.row]));
        let (stored, report) = Stored::fill_observed(pipeline, layout, observer, run)?;
        run.reports.add(report);
        run.columns.check()?;
        let evidence = all.take(config)?.into_iter().map(Option::unwrap_or_default).collect();
        let mut table = self.slots.untyped(evidence, first, config)?;
        let sink = table.sink(&self.slots.conversion)?;
        table.evidence = Vec::new();
        let mut pipeline = stored.read_as(table.layout.clone().into(), to.parts, &table.columns);
        for object in &table.objects {
            pipeline = pipeline.then(|frame, next| object.split(frame, next));
        }
        let config = Config { checkpoint: None, task_memory: 0, ..config.clone() };
        sink.write(sink.checked(pipeline, run), to, run, &config).map(|report| run.reports.add(report))
    }
}

/// Notes what the cells at each place of the rows show.
#[derive(Clone)]
struct Gatherer<'g> {
    slots: &'g Slots,
    columns: &'g Columns,
    own: Vec<Evidence>,
    rank: Rank,
    all: &'g Findings<'g>,
}

impl Observer for Gatherer<'_> {
    fn see(&mut self, block: &[u8], turn: u64) -> Result<Vec<u8>> {
        let mut rows: Vec<_> = packed::frames(block).collect();
        self.rank.0 = turn;
        for place in 0.. {
            rows.retain(|[start, end]| start < end);
            if rows.is_empty() {
                break;
            }
            crate::base::memory::grow(&mut self.own, place + 1, Evidence::default());
            let cells = packed::take_texts(block, &mut rows);
            self.slots.note((place, &cells), &mut self.own[place], &mut self.rank, self.columns)?;
        }
        // This only bounds the memory. A map that has not yet shown itself as one must not crowd out the other columns.
        self.slots.thin(&mut self.own, 4 * Evidence::MOST_NESTED);
        Ok(Vec::new())
    }

    fn finish(&mut self) -> Result<()> {
        self.all.add(std::mem::take(&mut self.own).into_iter().map(Some).collect())
    }
}
