//! A command, or a chain of commands, as a plan: a tree of steps whose leaves read files.
//!
//! 1. Lowering turns the options that are steps into steps: `--having` is a filter, and `--top` a sort with a limit.
//! 2. From the last step to the first, each tells the one before it what it [wants](handover::Wanted): which columns,
//!    whether whole rows, and whether it can see their order.
//! 3. The inputs are opened, which fixes the columns of every step. Tests are passed on towards the files.
//! 4. From the first step to the last, each adds to a [pipeline]. Steps with no shuffle between them run in one task.

pub(super) mod handover;
mod lower;
pub(super) mod pipeline;
pub(super) mod run;
pub(super) mod step;
pub(super) mod stored;

use std::sync::Arc;

pub(super) use self::lower::FIRST_FIGURE;
use self::run::Run;
use self::step::{Request, Step};
use super::deliver::{Destination, Rows};
use super::tables::Tables;
use super::{Aggregate, Dedup, Diff, Differences, Join, Select, Shuffle, TableSort, WordCount};
use crate::{Config, Error, Format, Job, Report, Result};

/// One built-in job, or several that each take the result of the one before. They share one budget, and only the columns
/// that the last one needs are read.
///
/// ```no_run
/// use millrace::Config;
/// use millrace::ops::{Aggregate, Destination, Figure, Join, Plan, Tables};
///
/// let tables = Tables { paths: vec!["sales.csv".into(), "customers.parquet".into()], ..Tables::default() };
/// let join = Join { tables, by: Some("customer".into()), ..Join::default() };
/// let sums = Aggregate { by: Some("region".into()), figures: vec![Figure::Sum("amount".into())], ..Default::default() };
/// Plan::from(join).then(sums).run(&Destination::default(), &Config::new())?;
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a plan does nothing until it is run"]
pub struct Plan {
    command: Command,
    columns: Option<String>,
    drop: Option<String>,
    /// The plans whose results it reads in place of files: its only input or its left one, and its right one.
    inputs: [Option<Arc<Self>>; 2],
    /// What an error calls it, if it is one of several.
    label: Option<String>,
    /// The options of the step before that it stands for, if lowering has made it of those.
    options: Option<&'static str>,
}

/// Defines the kinds of step, each with its name on the command line.
macro_rules! commands {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Debug)]
        enum Command {
            $($kind($kind),)*
        }

        impl Command {
            fn name(&self) -> &'static str {
                match self {
                    $(Self::$kind(_) => $name,)*
                }
            }

            fn prepare(&self, request: &Request<'_>) -> Result<Step> {
                match self {
                    $(Self::$kind(command) => command.prepare(request),)*
                }
            }
        }

        $(impl From<$kind> for Plan {
            fn from(command: $kind) -> Self {
                let (columns, drop, inputs, label, options) = Default::default();
                Self { command: Command::$kind(command), columns, drop, inputs, label, options }
            }
        })*
    };
}

commands! {
    Select "select",
    TableSort "sort",
    Aggregate "agg",
    WordCount "count",
    Dedup "dedup",
    Join "join",
    Diff "diff",
    Shuffle "shuf",
}

impl Command {
    /// How it reads its input, unless that is plain text.
    fn tables(&mut self) -> Option<&mut Tables> {
        match self {
            Self::Select(Select { tables, .. })
            | Self::TableSort(TableSort { tables, .. })
            | Self::Aggregate(Aggregate { tables, .. })
            | Self::Dedup(Dedup { tables, .. })
            | Self::Join(Join { tables, .. })
            | Self::Diff(Diff { tables, .. })
            | Self::Shuffle(Shuffle { tables, .. }) => Some(tables),
            Self::WordCount(words) => words.column.as_mut().map(|(tables, _)| tables),
        }
    }

    fn has_two_inputs(&self) -> bool {
        matches!(self, Self::Join(_) | Self::Diff(_))
    }
}

impl Plan {
    /// Gives its result to `next`, whose first job names no input of its own; or, if that is a join or a diff, only its right
    /// one. That job reads values as this one does, unless it names a decimal mark, an order of dates or a zone itself.
    pub fn then(self, next: impl Into<Self>) -> Self {
        let mut next = next.into();
        let first = match next.inputs[0].take() {
            Some(before) => self.then(Arc::unwrap_or_clone(before)),
            None => self,
        };
        next.inputs[0] = Some(Arc::new(first));
        next
    }

    /// Makes the result of `right` the right input of its last job, a join or a diff that names no such input.
    pub fn with_right(mut self, right: impl Into<Self>) -> Self {
        self.inputs[1] = Some(Arc::new(right.into()));
        self
    }

    /// Keeps only these columns of its result, as [`Destination::columns`] does.
    pub fn columns(self, columns: impl Into<String>) -> Self {
        Self { columns: Some(columns.into()), ..self }
    }

    /// Leaves these columns out of its result, as [`Destination::drop`] does.
    pub fn drop(self, columns: impl Into<String>) -> Self {
        Self { drop: Some(columns.into()), ..self }
    }

    /// Writes its result. The report adds up the counters of all its jobs.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        self.compare(to, config).map(|found| found.report)
    }

    /// The same, for a plan that ends in a [`Diff`].
    pub fn compare(&self, to: &Destination, config: &Config) -> Result<Differences> {
        if let Command::WordCount(_) = self.command {
            // The name of the file says nothing of the format of words.
            return self.execute((to, &Destination { path: None, ..to.clone() }), config, |job, step, config| {
                let outcome = step.outcome.clone();
                to.write(job, Rows { end: None, top: Arc::new(move || outcome.top()) }, "", config)
            });
        }
        self.execute((to, to), config, |job, step, config| {
            let (outcome, typed) = (step.outcome.clone(), step.outcome.clone());
            let source = step.sources[0].with_result(step.knows_types(), move || typed.types());
            to.write_table(job, &source, outcome.is_computed(), Arc::new(move || outcome.top()), config)
        })
    }

    /// Opens its inputs, and describes its steps, the last one first: what each reads, and which tests it makes early.
    pub fn explain(&self, to: &Destination, config: &Config) -> Result<String> {
        let step = self.prepare_last(to, &Run::new(config))?;
        step.bind(config)?;
        let mut lines = Vec::new();
        step.explain(0, &mut lines).map(|()| lines.join("\n"))
    }

    /// Runs all its jobs but the last, which `write` is given. Its steps are told of the destination `seen`.
    fn execute(
        &self,
        (to, seen): (&Destination, &Destination),
        config: &Config,
        write: impl FnOnce(Job<'static, [u8], ()>, &Step, &Config) -> Result<Report>,
    ) -> Result<Differences> {
        if self.is_chain() && config.is_delegated() {
            return Err(Error::usage("a chain does not run on a cluster; run its commands one by one"));
        }
        let run = Run::new(config);
        let step = self.prepare_last(seen, &run)?;
        run.reserve(step.task_memory());
        if self.is_chain() {
            to.check(config)?;
        }
        // A task on a cluster learns the columns from its job.
        if step.sources.iter().any(|source| source.step().is_some()) && !config.is_delegated() {
            step.bind(&run.config())?;
        }
        let job = step.start(&run)?.into_rows();
        let report = run.finish(|config| write(job, &step, &step.config(config)))?;
        let [removed_columns, added_columns] = step.outcome.unmatched_columns()?;
        Ok(Differences { removed_columns, added_columns, report: step.account(report)? })
    }

    fn is_chain(&self) -> bool {
        self.inputs.iter().any(Option::is_some)
    }

    fn prepare_last(&self, to: &Destination, run: &Arc<Run>) -> Result<Step> {
        let mut plan = self.clone();
        if to.columns.is_some() || to.drop.is_some() {
            (plan.columns, plan.drop) = (to.columns.clone(), to.drop.clone());
        }
        let plan = plan.lowered(self.is_chain().then_some(""))?;
        plan.list_paths(run);
        plan.prepare(to, None, run)
    }

    fn list_paths(&self, run: &Run) {
        self.command.clone().tables().iter().for_each(|tables| run.note_paths(&tables.paths));
        self.inputs.iter().flatten().for_each(|input| input.list_paths(run));
    }

    /// The step that it is, if its result goes `to` a destination or is `wanted` by another step.
    pub(super) fn prepare(&self, to: &Destination, wanted: Option<handover::Wanted>, run: &Arc<Run>) -> Result<Step> {
        let to = &Destination { columns: self.columns.clone(), drop: self.drop.clone(), ..to.clone() };
        let (inputs, label, options) = (&self.inputs, self.label.as_deref(), self.options);
        let step = self.command.prepare(&Request { to, wanted, inputs, label, options, run });
        step.map_err(|error| error.in_step(label))
    }

    /// The format of its result, as far as the options and the names of files tell.
    pub(super) fn format(&self, run: &Run) -> Result<Format> {
        match (&self.inputs[0], self.command.clone()) {
            (_, Command::WordCount(_)) => Ok(Format::Lines),
            (Some(input), _) => input.format(run),
            (None, mut command) => {
                let has_two_inputs = command.has_two_inputs();
                let tables = command.tables().map(std::mem::take).unwrap_or_default();
                let left = if has_two_inputs {
                    tables.sides("join", [true, self.inputs[1].is_none()])?[0].clone()
                } else {
                    tables
                };
                Ok(left.table(run.named(&left)?, &Destination::default())?.1)
            }
        }
    }
}
