//! A step of a plan, and the optimiser's three rules: read only what is wanted, test early, and drop an order that cannot show.

use super::pipeline::Pipeline;
use super::reducer::Records;
use super::run::Run;
use crate::frame::{ColumnId, Columns, Condition, Frame, Layout, StepId};
use crate::{Balance, Config, Data, Error, Job, Result};

pub(crate) struct Step {
    pub(crate) id: StepId,
    pub(super) operator: Box<dyn Operator>,
    pub(super) inputs: Vec<Self>,
}

impl Step {
    pub(crate) fn new(id: StepId, operator: impl Operator + 'static, inputs: Vec<Self>) -> Self {
        Self { id, operator: Box::new(operator), inputs }
    }
}

/// What a step does.
pub(crate) trait Operator: Send + Sync {
    /// Its lines in a description of the plan.
    fn describe(&self, call: &Call<'_>) -> Vec<String>;

    /// What it needs itself of the input on one `side`.
    fn needs(&self, side: usize, call: &Call<'_>) -> Needs;

    /// Starts its inputs, runs the jobs that have to come before its own, and gives its rows.
    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>>;

    /// If it does no more than drop the rows that fail some tests: those.
    fn conditions(&self) -> Option<&[Condition]> {
        None
    }

    /// If it reads files: those.
    fn files(&self) -> Option<&dyn InputFiles> {
        None
    }

    fn estimate(&self, call: &Call<'_>) -> Option<Estimate> {
        call.step.inputs.first().and_then(|_| call.input(0).estimate())
    }
}

pub(crate) trait InputFiles {
    /// Their bytes, if they can be read again.
    fn size(&self) -> Option<u64>;

    /// Whether a column costs nothing in the rows that do not need it, and they can be read again.
    fn decodes_late(&self) -> bool;

    /// Makes each reading give the same rows at the same positions, and tells whether it can and that is worth it.
    fn pin(&self, config: &Config) -> Result<bool>;
}

/// A guess, for a join to try the smaller side first. No result depends on it.
#[derive(Clone, Copy)]
pub(crate) struct Estimate {
    /// What the rows take in their files, and the share of those files that they are.
    pub(crate) bytes: f64,
    pub(crate) share: f64,
}

pub(crate) struct Needs {
    /// The columns that it looks at. It passes on those that are wanted of it as well.
    pub(crate) columns: Vec<ColumnId>,
    pub(crate) sees_order: bool,
    /// Whether a row that a later test would drop may as well be dropped from that input.
    pub(crate) passes_tests: bool,
}

impl Needs {
    /// Those of a step that passes its rows on as they come.
    pub(crate) const NOTHING: Self = Self { columns: Vec::new(), sees_order: false, passes_tests: true };

    /// Those of a step whose result can depend on any row, and on their order.
    pub(crate) fn of(columns: impl IntoIterator<Item = ColumnId>) -> Self {
        Self { columns: columns.into_iter().collect(), sees_order: true, passes_tests: false }
    }
}

/// How the result is to be cut into files, by the ranges of its last shuffle.
#[derive(Clone, Copy, Default)]
pub(crate) struct Parts {
    pub(crate) count: Option<usize>,
    /// Whether it is cut at all. A part is begun only once all the input has been read.
    pub(crate) are_wanted: bool,
}

impl Parts {
    /// Prepares a shuffle for parts that have nearly as many keys each, or pairs.
    pub(crate) fn divide<'a, K: Data + ?Sized, V: Data + ?Sized>(
        self,
        job: Job<'a, K, V>,
        balance: Balance,
    ) -> Job<'a, K, V> {
        self.count.into_iter().fold(job, |job, count| job.even_partitions(count, balance))
    }
}

/// What the steps after one ask of its rows.
#[derive(Clone, Default)]
pub(crate) struct Wanted<'p> {
    pub(crate) columns: Vec<ColumnId>,
    /// Those of them that are best put first in a packed row, because a step reads them without the others.
    pub(crate) leading: Vec<ColumnId>,
    pub(crate) sees_order: bool,
    /// The tests that later steps make, each with whether more than filters lie between. Then it is worth making twice.
    pub(super) conditions: Vec<(&'p Condition, bool)>,
    pub(crate) parts: Parts,
    /// Whether no more than filters lie between it and the output.
    pub(crate) is_last: bool,
    /// Whether the rows have been read and checked before, so that nothing is to be counted again.
    pub(crate) is_repeated: bool,
}

impl Wanted<'_> {
    pub(crate) fn of(columns: Vec<ColumnId>) -> Self {
        Self { columns, sees_order: true, ..Self::default() }
    }

    /// The layout of some `carried` columns, with the [leading](Self::leading) ones first.
    pub(crate) fn layout(&self, all: &Columns, carried: &[ColumnId]) -> Layout {
        let leading = self.leading.iter().filter(|column| carried.contains(column));
        let others = carried.iter().filter(|column| !self.leading.contains(column));
        Layout::moved(all, leading.chain(others).copied().collect())
    }
}

/// A step, and what is wanted of it.
#[derive(Clone)]
pub(crate) struct Call<'p> {
    pub(crate) step: &'p Step,
    pub(crate) wanted: Wanted<'p>,
    pub(crate) run: &'p Run,
}

impl<'p> Call<'p> {
    pub(crate) fn columns(&self) -> &'p Columns {
        &self.run.columns
    }

    /// The wanted columns, or their operands, that come from the input on one `side`.
    pub(crate) fn carried(&self, side: usize) -> Vec<ColumnId> {
        self.columns().supplied_by(self.step.inputs[side].id, &self.wanted.columns)
    }

    /// How those cross a shuffle or wait in a table.
    pub(crate) fn layout(&self, side: usize) -> Layout {
        self.wanted.layout(self.columns(), &self.carried(side))
    }

    /// The rows of its first input, which `job` emits in their [layout](Self::layout), in the order of their keys.
    pub(crate) fn in_order<K: Data + ?Sized>(&self, job: Job<'p, K, [u8]>) -> Pipeline<'p> {
        Pipeline::reduced(
            self.columns(),
            self.wanted.parts.divide(job, Balance::Keys),
            Records { unique: false },
            self.layout(0),
        )
    }

    /// The wanted columns, or their operands, that the step itself reads or makes.
    pub(crate) fn own_columns(&self) -> Vec<ColumnId> {
        self.columns().parts_of(&self.wanted.columns, |column| column.is_leaf() && column.step == self.step.id)
    }

    pub(crate) fn input_step(&self, side: usize) -> StepId {
        self.step.inputs[side].id
    }

    pub(crate) fn input(&self, side: usize) -> Self {
        let (step, needs) = (&self.step.inputs[side], self.step.operator.needs(side, self));
        let own = self.step.operator.conditions();
        let passed = self.wanted.conditions.iter().map(|&(condition, is_far)| (condition, is_far || own.is_none()));
        let conditions = passed.filter(|_| needs.passes_tests).chain(own.into_iter().flatten().map(|own| (own, false)));
        let conditions = conditions.filter(|(condition, _)| self.columns().can_compute(step.id, &condition.columns));
        let columns = self.columns().supplied_by(step.id, &[&self.wanted.columns[..], &needs.columns].concat());
        let inherited = if own.is_some() { self.wanted.clone() } else { Wanted::default() };
        let wanted = Wanted { columns, sees_order: needs.sees_order, conditions: conditions.collect(), ..inherited };
        Self { step, wanted, run: self.run }
    }

    /// The same, with only these `columns` wanted.
    pub(crate) fn with_columns(mut self, columns: &[ColumnId]) -> Self {
        self.wanted.columns = self.columns().supplied_by(self.step.id, columns);
        self
    }

    /// The tests of later steps that have come as far as they can. Those steps still make them too.
    fn early_conditions(&self) -> Vec<&'p Condition> {
        let far = self.wanted.conditions.iter().filter(|(_, is_far)| *is_far);
        let mut early: Vec<_> = far.map(|&(condition, _)| condition).collect();
        for side in 0..if early.is_empty() { 0 } else { self.step.inputs.len() } {
            let passed = self.input(side).wanted.conditions;
            early.retain(|&condition| !passed.iter().any(|&(own, _)| std::ptr::eq(own, condition)));
        }
        early
    }

    pub(crate) fn start(&self) -> Result<Pipeline<'p>> {
        let (pipeline, early) = (self.step.operator.start(self)?, self.early_conditions());
        if early.is_empty() {
            return Ok(pipeline);
        }
        Ok(pipeline.then(move |frame, next| {
            // A row with a bad value is left to the step whose test it is.
            let mut passing = frame.passing(early.iter().copied());
            passing.faults.iter().for_each(|fault| passing.values[fault.row] = true);
            frame.with_rows(&passing.values, next)
        }))
    }

    pub(crate) fn estimate(&self) -> Option<Estimate> {
        self.step.operator.estimate(self)
    }

    /// If it gives the rows of large files: shows `each` these `columns` of about the `most` first ones, and counts them.
    pub(crate) fn sample(&self, columns: &[ColumnId], most: usize, each: &mut dyn FnMut(&Frame<'_>)) -> usize {
        let (mut call, mut rows) = (self.clone().with_columns(columns), 0);
        call.wanted.is_repeated = true;
        let mut count = |frame: &Frame<'_>| {
            each(frame);
            rows += frame.len();
            if rows < most { Ok(()) } else { Err(Error::cancelled().into()) }
        };
        if self.files().and_then(InputFiles::size).is_some_and(|bytes| bytes >= 512 * most as u64) {
            // An error here is met again when the files are read.
            let pipeline = call.step.operator.start(&call);
            _ = pipeline.map(|pipeline| pipeline.sample(128 * most, &call.run.config, &mut count));
        }
        rows
    }

    /// The files whose rows it gives, if it does no more than filter those.
    pub(crate) fn files(&self) -> Option<&'p dyn InputFiles> {
        let mut step = self.step;
        while step.operator.conditions().is_some() {
            step = &step.inputs[0];
        }
        step.operator.files()
    }

    /// Describes it and its inputs in `lines`, `depth` levels in.
    pub(crate) fn explain(&self, depth: usize, lines: &mut Vec<String>) {
        let early =
            self.early_conditions().into_iter().map(|condition| format!("where {} (pushed down)", condition.text));
        lines.extend(early.chain(self.step.operator.describe(self)).map(|line| "  ".repeat(depth) + &line));
        let depth = depth + usize::from(self.step.operator.conditions().is_none());
        (0..self.step.inputs.len()).for_each(|side| self.input(side).explain(depth, lines));
    }
}
