//! A step of a plan, once it knows which columns it reads.

use std::sync::{Arc, Mutex};

use super::Plan;
use super::handover::{Shape, Wanted};
use super::pipeline::Feed;
use super::run::Run;
use crate::frame::Condition;
use crate::ops::deliver::Destination;
use crate::ops::source::Source;
use crate::sync::Locked;
use crate::typed::Field;
use crate::{Config, Error, Format, Report, Result};

/// What a command is asked for.
pub(crate) struct Request<'a> {
    /// Its columns. Only the last step writes there, but all take the format of the result from it.
    pub(crate) to: &'a Destination,
    /// What the next step wants, unless this is the last.
    pub(crate) wanted: Option<Wanted>,
    pub(crate) inputs: &'a [Option<Arc<Plan>>; 2],
    pub(crate) label: Option<&'a str>,
    /// The options of the step before that it stands for.
    pub(crate) options: Option<&'static str>,
    pub(crate) run: &'a Arc<Run>,
}

impl<'a> Request<'a> {
    /// That of a command that is no part of a plan.
    pub(crate) fn alone(to: &'a Destination, run: &'a Arc<Run>) -> Self {
        Self { to, wanted: None, inputs: &[None, None], label: None, options: None, run }
    }

    /// Whether the order of its result shows in that of the plan.
    pub(crate) fn sees_order(&self) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| wanted.sees_order)
    }
}

/// What the result of a step is like. It can be asked once the inputs are open.
pub(crate) trait Outcome: Send + Sync {
    /// What the next step gets, if there is one and the input is not empty.
    fn shape(&self) -> Result<Option<&Shape>>;

    /// The lines above its rows. It fails on what only all the input shows.
    fn top(&self) -> Result<Vec<u8>>;

    /// The types of its first columns. The others are typed by their cells.
    fn types(&self) -> Result<Vec<Field>>;

    /// Whether a writer has put its rows together. If not, they are records of a file.
    fn is_computed(&self) -> bool {
        true
    }

    /// For a diff: the columns that only the old input has, and those that only the new one has.
    fn unmatched_columns(&self) -> Result<[Vec<String>; 2]> {
        Ok(Default::default())
    }
}

type Start = Box<dyn FnOnce(&Arc<Run>) -> Result<Feed> + Send>;

pub(crate) struct Step {
    /// Its line in a description of the plan.
    pub(crate) summary: String,
    pub(crate) sources: Vec<Source>,
    pub(crate) outcome: Arc<dyn Outcome>,
    /// For each source, whether a row that a later test would drop may as well be dropped there.
    pub(crate) passes_tests: [bool; 2],
    /// For each source, whether it drops the rows of that which have no match in the other.
    pub(crate) needs_match: [bool; 2],
    /// Whether it gives its rows in another order than it would write them in.
    pub(crate) drops_order: bool,
    /// Whether its job has to read on one thread, so as to stop at a limit.
    pub(crate) stops_early: bool,
    /// Whether its result is lines of words, whatever the format of its input.
    pub(crate) is_plain_text: bool,
    /// What one of its tasks holds, and what it needs to search with regular expressions.
    pub(crate) memory: [usize; 2],
    pub(crate) start: Mutex<Option<Start>>,
}

impl Step {
    /// `start` may run the jobs that have to come before the step's own.
    pub(crate) fn new(
        summary: String,
        sources: &[Source],
        outcome: Arc<dyn Outcome>,
        start: impl FnOnce(&Arc<Run>) -> Result<Feed> + Send + 'static,
    ) -> Self {
        let (start, sources) = (Mutex::new(Some(Box::new(start) as Start)), sources.into());
        let (passes_tests, needs_match, drops_order, stops_early, is_plain_text, memory) = Default::default();
        Self {
            summary,
            sources,
            outcome,
            passes_tests,
            needs_match,
            drops_order,
            stops_early,
            is_plain_text,
            memory,
            start,
        }
    }

    /// A step whose rows are those of `source`, as that [projects](Source::project) them.
    pub(crate) fn moving(
        summary: String,
        source: &Source,
        start: impl FnOnce(&Source, &Arc<Run>) -> Result<Feed> + Send + 'static,
    ) -> Self {
        let own = source.clone();
        Self::new(summary, std::slice::from_ref(source), Arc::new(source.clone()), move |run| start(&own, run))
    }

    pub(crate) fn start(&self, run: &Arc<Run>) -> Result<Feed> {
        let start = self.start.locked().take();
        start.ok_or_else(|| Error::usage("a step of a plan runs only once"))?(run)
    }

    /// What the job that ends in it runs with.
    pub(crate) fn config(&self, plan: &Config) -> Config {
        match self.stops_early {
            true => plan.clone().threads(1).split_size(plan.split_size.unwrap_or(crate::memory::MIB)),
            false => plan.clone(),
        }
    }

    /// The format of its rows. Until the input is open, `Lines` may yet turn out to be another.
    pub(crate) fn format(&self) -> Format {
        match self.sources.first().filter(|_| !self.is_plain_text) {
            Some(source) if self.outcome.is_computed() => source.writer().format(),
            source => source.map_or(Format::Lines, Source::format),
        }
    }

    /// Whether the types of its result may be asked for before its job runs.
    pub(crate) fn knows_types(&self) -> bool {
        self.format() == Format::Parquet && self.sources.iter().all(Source::knows_types)
    }

    pub(crate) fn is_unordered(&self) -> bool {
        self.drops_order || self.sources.iter().any(Source::is_unordered)
    }

    /// What a task of the plan needs at most. A task holds the state of one reducer, but may search for every step.
    pub(crate) fn task_memory(&self) -> usize {
        self.most_memory().iter().sum()
    }

    fn most_memory(&self) -> [usize; 2] {
        self.sources.iter().fold(self.memory, |[held, searches], source| {
            let before = source.step().map_or([0; 2], Self::most_memory);
            [held.max(before[0]), searches + before[1] + source.task_memory()]
        })
    }

    /// Opens all the inputs, and passes each test on as far as it can go.
    pub(crate) fn bind(&self, config: &Config) -> Result<()> {
        self.sources.iter().try_for_each(|source| source.open(config))?;
        self.push_down([Vec::new(), Vec::new()])
    }

    pub(crate) fn push_down(&self, conditions: [Vec<Condition>; 2]) -> Result<()> {
        self.sources.iter().zip(conditions).try_for_each(|(source, conditions)| source.push_down(conditions))
    }

    pub(crate) fn explain(&self, depth: usize, lines: &mut Vec<String>) -> Result<()> {
        let order = if self.drops_order { ", in no order" } else { "" };
        lines.push(format!("{}{}{order}", "  ".repeat(depth), self.summary));
        self.sources.iter().try_for_each(|source| source.explain(depth + 1, lines))
    }

    /// Adds what all the steps up to this one have skipped to the report of a finished plan.
    pub(crate) fn account(&self, report: Report) -> Result<Report> {
        self.sources.iter().try_fold(report, |report, source| source.account(report))
    }
}

/// A command with its keys, for a description of the plan.
pub(crate) fn summary(command: &str, by: Option<&str>) -> String {
    let by = by.map(|by| by.replace(super::FIRST_FIGURE, "the first figure"));
    by.map_or(command.into(), |by| format!("{command} by {by}"))
}
