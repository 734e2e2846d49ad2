//! `diff`. Both inputs are shuffled by key, the old one first, and the reducer compares the two rows of each key.

mod columns;
mod compare;
mod row;
mod values;

use std::sync::Arc;

use self::columns::Alignment;
use self::compare::Comparer;
use super::join::{Join, Sides, both_inputs};
use super::plan::{Plan, summary};
use super::refinement::projected;
use crate::frame::{Frame, Layout};
use crate::io::scratch::Scratch;
use crate::plan::{
    Binder, Bound, Call, Destination, EncodeWith, FrameMapper, Needs, Operator, Pipeline, Request, Rereadable, Step,
    Tables, each_row,
};
use crate::{
    Balance, Config, Emitter, Encoder, Format, Inputs, Job, Output, PartWriter, Report, Result, Tally, TaskResult,
};

const OLD: usize = 0;
const NEW: usize = 1;

/// A comparison of two tables. Its result is the rows that were added, removed or changed, sorted by key.
#[derive(Clone, Debug, Default)]
pub struct Diff {
    /// How to read both inputs. Its two paths are the old and the new one.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`, which no two rows of an input may share. By default whole rows are compared, as
    /// multisets.
    pub by: Option<String>,
    /// The new input's format, if it is not that of `tables` or of its extension.
    pub right_format: Option<Format>,
    /// Whether the new input has a header, if that is not as `tables` says.
    pub right_header: Option<bool>,
    /// Tests that a new record has to pass. If there are none, it has to pass those of `tables`.
    pub right_filters: Vec<String>,
}

/// What a [`Diff`] has found.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Differences {
    /// The columns that only the old input has. They make no row differ.
    pub removed_columns: Vec<String>,
    /// The columns that only the new input has. They make no row differ.
    pub added_columns: Vec<String>,
    /// It counts the rows in the group `diff`, as `added`, `removed`, `changed` and `unchanged`.
    pub report: Report,
}

impl Differences {
    /// Whether the two inputs have the same columns and the same rows.
    pub fn is_empty(&self) -> bool {
        let is_none = |change| self.report.counters.get("diff", change) == 0;
        self.removed_columns.is_empty()
            && self.added_columns.is_empty()
            && ["added", "removed", "changed"].into_iter().all(is_none)
    }
}

impl Diff {
    /// Compares the tables.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Differences> {
        Plan::from(self.clone()).compare(to, config)
    }

    pub(super) fn bind(&self, binder: &mut Binder<'_>, request: Request<'_>) -> Result<Bound> {
        let filters = if self.right_filters.is_empty() { &self.tables.filters } else { &self.right_filters };
        let join = Join {
            tables: self.tables.clone(),
            by: self.by.clone(),
            right_format: self.right_format,
            right_header: self.right_header,
            right_filters: filters.clone(),
            ..Join::default()
        };
        let to = request.to;
        let (mut sides, columns) = (Sides::bind(&join, Some(&self.tables.lets), binder, request)?, &mut binder.columns);
        let has_fields = self.by.is_some() || self.right_header.or(self.tables.header) == Some(true);
        let split = sides.relations().into_iter().filter(|own| has_fields || own.format() != Format::Lines);
        split.for_each(|relation| relation.read_all_fields(columns));
        let id = columns.add_step(&sides.inputs.each_ref().map(|input| (input.scope.step, false)));
        let alignment = Arc::new(Alignment::new(&mut sides, self.by.is_none(), columns)?);
        let (relation, layout) = alignment.result(&sides, id, columns);

        let [old, new] = sides.inputs.map(|input| binder.finish(input));
        let differ = Differ { summary: summary("diff", self.by.as_deref()), alignment: alignment.clone(), layout };
        let mut result =
            Bound { step: Step::new(id, differ, vec![old.step, new.step]), relation, context: old.context };
        result.context.unmatched_columns = Some(Arc::new(move || [OLD, NEW].map(|side| alignment.only_in(side))));
        projected(binder, result, to)
    }
}

/// The step that compares.
struct Differ {
    summary: String,
    alignment: Arc<Alignment>,
    layout: Layout,
}

impl Differ {
    /// Reads the `sides` once to see which members of JSON they have. On a cluster, the reducers cannot learn that from the mappers.
    fn survey<'p>(&'p self, sides: &mut [Rereadable<'p>; 2], call: &Call<'p>) -> Result<()> {
        let (alignment, mut inputs) = (&*self.alignment, Inputs::new());
        let shared: Vec<_> = alignment.columns.iter().map(|_| Tally::default()).collect();
        for (side, rows) in sides.iter_mut().enumerate().filter(|(side, _)| !alignment.open_members(*side).is_empty()) {
            if !rows.is_files() {
                rows.store()?;
            }
            let tallies = shared.clone();
            let note = move |frame: &Frame<'_>, _: &mut Emitter<'_, (), ()>| {
                if alignment.note_members(side, frame) {
                    alignment.columns.iter().zip(&tallies).for_each(|(own, tally)| tally.add(own.is_shared().into()));
                }
                Ok(())
            };
            inputs = rows.read()?.counting(shared.clone()).add_to(inputs, note);
        }
        let (config, nothing) =
            (call.run.config_ahead()?, |(): &(), (): &(), _: &mut PartWriter<'_>| -> TaskResult { Ok(()) });
        Job::map_each(inputs).write(&config, Output::kept(&Scratch::new(&config), nothing))?;
        alignment.columns.iter().zip(shared).filter(|(_, tally)| tally.get() > 0).for_each(|(own, _)| _ = own.share());
        Ok(())
    }

    fn mapper(&self, side: usize) -> impl FrameMapper<[u8], [u8]> {
        move |frame: &Frame<'_>, out: &mut Emitter<'_, [u8], [u8]>| {
            if self.alignment.note_members(side, frame) {
                out.task().forgo_checkpoints();
            }
            let (encoder, packer) =
                (self.alignment.keys[side].encoder(frame), row::Packer::new(&self.alignment, side, frame));
            each_row(
                frame,
                #[inline(always)]
                |row| {
                    let write_value = |value: &mut Encoder<'_>| {
                        packer.pack(row, value);
                        Ok(())
                    };
                    out.emit_with(encoder.writer(row), EncodeWith(write_value))
                },
            )
        }
    }
}

impl Operator for Differ {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec![self.summary.clone()]
    }

    fn needs(&self, side: usize, _: &Call<'_>) -> Needs {
        Needs::of(self.alignment.keys[side].columns().chain(self.alignment.cells[side].iter().copied()))
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (mut sides, mut inputs) = (both_inputs(call)?, Inputs::new());
        if call.run.config.is_delegated()
            && [OLD, NEW].iter().any(|&side| !self.alignment.open_members(side).is_empty())
        {
            self.survey(&mut sides, call)?;
        }
        for (side, mut rows) in sides.into_iter().enumerate() {
            inputs = rows.read()?.add_to(inputs, self.mapper(side));
        }
        let job = call.wanted.parts.divide(Job::map_each(inputs), Balance::Keys);
        Ok(Pipeline::reduced(call.columns(), job, Comparer::new(&self.alignment, call.columns()), self.layout.clone()))
    }
}
