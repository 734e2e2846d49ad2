//! `agg` and `count`: aggregates for each group, by hash aggregation.
//!
//! Each mapper numbers its groups in a dictionary, and keeps each aggregate's states in an array by that number. When
//! its memory is full, and at its end, it emits the states, which the reducer merges. Quantiles and distinct counts
//! have no state of a fixed size, so theirs is a list of values.

mod chunk;
mod collected;
mod describe;
mod figures;
mod gathered;
mod groups;
mod lists;
mod map;
mod picks;
mod pivot;
mod reduce;
mod slots;
mod states;
mod sums;

pub use self::describe::Describe;
pub use self::figures::Figure;
use self::figures::Figures;
use self::lists::Purpose;
use self::map::Grouper;
use self::reduce::{Merger, ShardCounter};
use super::plan::Plan;
use super::refinement::Refinement;
use crate::base::memory::MIB;
use crate::frame::{Frame, Layout};
use crate::plan::{Binder, Bound, Call, Destination, Needs, Operator, Pipeline, Request, Step, Tables};
use crate::value::decimal::DECIMALS;
use crate::value::dictionary::Dictionary;
use crate::{Balance, Config, Error, Report, Result};

/// Aggregates for each key, sorted by key.
#[derive(Clone, Debug)]
pub struct Aggregate {
    /// The input.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`.
    pub by: Option<String>,
    /// Without `by`: whether each distinct record is a group. If not, there is one row for the whole input.
    pub whole_records: bool,
    /// The columns of the result, after the key.
    pub figures: Vec<Figure>,
    /// The decimals of a mean or a standard deviation.
    pub decimals: u32,
    /// Writes only this many rows, those with the highest first aggregate.
    pub top: Option<u64>,
    /// Which rows are written, and in which order.
    pub refinement: Refinement,
    /// `COL[:TYPE][:desc]`. The result has the aggregates of each of its values in columns of their own, of which there can be 10,000.
    pub pivot: Option<String>,
}

impl Default for Aggregate {
    fn default() -> Self {
        let (tables, by, whole_records, figures, top, refinement, pivot) = Default::default();
        Self { tables, by, whole_records, figures, decimals: DECIMALS, top, refinement, pivot }
    }
}

impl Aggregate {
    /// Counts the records of each key; with no key, how often each record occurs.
    pub fn count(tables: Tables, by: Option<String>) -> Self {
        Self { tables, by, whole_records: true, figures: vec![Figure::Count], ..Self::default() }
    }

    /// Computes the aggregates.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if self.by.is_none() && (self.pivot.is_some() || !self.whole_records) && to.parts.is_some() {
            return Err(Error::usage("there is one row without --by, and so nothing for --parts to divide"));
        }
        let mut input = binder.input(&self.tables, earlier, to)?;
        // The values of a pivot are noted in a step of their own.
        let noting = self.pivot.as_ref().map(|_| binder.columns.add_step(&[(input.scope.step, false)]));
        let id = binder.columns.add_step(&[(noting.unwrap_or(input.scope.step), false)]);
        let (mut figures, relation) = Figures::bind(self, &mut input.scope, &mut binder.columns, id)?;
        if figures.lists.iter().any(|list| list.purpose != Purpose::Values) {
            let for_lists =
                (binder.config.budget() / 8 / binder.config.max_threads()).clamp(gathered::LEAST_MEMORY, 256 * MIB);
            binder.task_memory = binder.task_memory.max(for_lists);
        }
        let (rows, own_types) = (Bound { relation, ..binder.finish(input) }, std::mem::take(&mut figures.own_types));
        let (result, first) = match noting {
            Some(noting) => pivot::bind(binder, rows, figures, [noting, id])?,
            None => {
                let first = figures.outputs[0].column;
                (Bound { step: Step::new(id, figures, vec![rows.step]), ..rows }, first)
            }
        };
        let refined = self.refinement.bind(binder, result, (self.top, first), to)?;
        own_types.into_iter().for_each(|(column, own)| binder.columns[column].profile.key_type = own);
        Ok(refined)
    }
}

impl Figures {
    /// Whether the first rows of a large `input` keep to a few groups, of which one is too large for a core's share of the work.
    fn has_few_groups(&self, input: &Call<'_>) -> bool {
        let (mut keys, mut sizes, mut counts) = (Dictionary::default(), Vec::new(), Vec::new());
        let mut add = |frame: &Frame<'_>| {
            let groups = keys.encode(&self.keys.encoder(frame).identities());
            sizes.resize(keys.len(), 0);
            groups.into_iter().for_each(|group| sizes[group as usize] += 1);
            counts.push(keys.len());
        };
        let (config, columns) = (&input.run.config, self.keys.columns().collect::<Vec<_>>());
        let rows = if config.runs_at_once() { input.sample(&columns, 16_000, &mut add) } else { 0 };
        // A file that is sorted by its groups goes on to have new ones.
        rows > 128 * sizes.len()
            && 2 * sizes.len() <= 3 * counts[counts.len() / 3]
            && sizes.iter().any(|size| 4 * size * config.max_threads() > rows)
    }
}

impl Operator for Figures {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec![self.summary.clone()]
    }

    fn needs(&self, _: usize, _: &Call<'_>) -> Needs {
        Needs { sees_order: self.sees_order(), ..Needs::of(self.operands()) }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let has = |purpose: Purpose| self.lists.iter().any(|list| list.purpose == purpose);
        let is_sharded = match self.is_one_group() {
            true => has(Purpose::Distinct) || has(Purpose::Quantiles),
            false => has(Purpose::Distinct) && !has(Purpose::Quantiles) && self.has_few_groups(&call.input(0)),
        };
        let (pipeline, wanted) = (call.input(0).start()?, call.own_columns());
        let grouper = Grouper::new(self, pipeline.is_unordered, is_sharded, &call.run.config);
        let mut job = pipeline.job(grouper);
        if is_sharded && has(Purpose::Distinct) {
            job = job.reduce(ShardCounter::new(self));
        }
        let outputs: Vec<_> = self.outputs.iter().filter(|output| wanted.contains(&output.column)).collect();
        let layout =
            Layout::new(self.key_columns.iter().copied().chain(outputs.iter().map(|output| output.column)).collect());
        Ok(Pipeline::reduced(
            call.columns(),
            call.wanted.parts.divide(job, Balance::Keys),
            Merger::new(self, outputs),
            layout,
        ))
    }
}
