//! A built-in job, or a chain of them, as the user describes it.

use std::path::PathBuf;
use std::sync::Arc;

use super::{Aggregate, Dedup, Describe, Diff, Differences, Join, Select, Shuffle, TableSort, Window, WordCount};
use crate::plan::{Binder, Bound, Call, Destination, Request, Tables, Writer, attempt};
use crate::{Config, Error, Format, Report, Result};

/// What a task takes for each column of a typed table: its decoder, and its vectors in a frame.
const COLUMN_MEMORY: usize = 8 << 10;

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
}

/// Defines the kinds of job, each with its name on the command line.
macro_rules! commands {
    ($($kind:ident $name:literal,)*) => {
        #[derive(Clone, Debug)]
        enum Command {
            $($kind($kind),)*
        }

        impl Command {
            fn name(&self) -> &'static str {
                match self {
                    Self::Aggregate(aggregate) if aggregate.whole_records => "count",
                    $(Self::$kind(_) => $name,)*
                }
            }

            fn bind(&self, binder: &mut Binder<'_>, request: Request<'_>) -> Result<Bound> {
                match self {
                    $(Self::$kind(command) => command.bind(binder, request),)*
                }
            }
        }

        $(impl From<$kind> for Plan {
            fn from(command: $kind) -> Self {
                Self { command: Command::$kind(command), columns: None, drop: None, inputs: [None, None] }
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
    Window "window",
    Describe "describe",
}

impl Command {
    /// How it reads its input, unless that is plain text.
    fn tables(&self) -> Option<&Tables> {
        match self {
            Self::Select(Select { tables, .. })
            | Self::TableSort(TableSort { tables, .. })
            | Self::Aggregate(Aggregate { tables, .. })
            | Self::Dedup(Dedup { tables, .. })
            | Self::Join(Join { tables, .. })
            | Self::Diff(Diff { tables, .. })
            | Self::Describe(Describe { tables, .. })
            | Self::Window(Window { tables, .. })
            | Self::Shuffle(Shuffle { tables, .. }) => Some(tables),
            Self::WordCount(words) => words.column.as_ref().map(|(tables, _)| tables),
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
        attempt(
            &to.prepared(config, &self.paths())?,
            to,
            |binder| self.bind_to(binder, to),
            |(last, writer), run| {
                writer.write_result(&Call { step: &last.step, wanted: writer.wanted(), run })?;
                let unmatched = last.context.unmatched_columns.filter(|_| matches!(self.command, Command::Diff(_)));
                let [removed_columns, added_columns] = unmatched.map(|columns| columns()).unwrap_or_default();
                Ok(Differences { removed_columns, added_columns, report: run.finish()? })
            },
        )
    }

    /// Opens its inputs, and describes its steps, the last one first: what each reads, and which tests it makes early.
    pub fn explain(&self, to: &Destination, config: &Config) -> Result<String> {
        attempt(
            config,
            to,
            |binder| self.bind_to(binder, to),
            |(last, writer), run| {
                let mut lines = Vec::new();
                Call { step: &last.step, wanted: writer.wanted(), run }.explain(0, &mut lines);
                Ok(lines.join("\n"))
            },
        )
    }

    /// The inputs that its jobs name.
    fn paths(&self) -> Vec<PathBuf> {
        let earlier = self.inputs.iter().flatten().flat_map(|plan| plan.paths());
        earlier.chain(self.command.tables().into_iter().flat_map(|tables| tables.paths.clone())).collect()
    }

    fn is_chain(&self) -> bool {
        self.inputs.iter().any(Option::is_some)
    }

    /// Its last step, and the writer of the rows of that.
    fn bind_to(&self, binder: &mut Binder<'_>, to: &Destination) -> Result<(Bound, Writer)> {
        let is_words = matches!(self.command, Command::WordCount(_));
        if is_words {
            to.check_plain()?;
        }
        let mut steps = std::iter::successors(Some(self), |plan| plan.inputs[0].as_deref());
        let is_to_stream = to.path.as_ref().is_none_or(|path| path == "-");
        binder.is_streamed =
            is_to_stream && steps.all(|plan| matches!(plan.command, Command::Select(_) | Command::Join(_)));
        let last = self.bind(binder, to, self.is_chain().then_some(""))?;
        // The name of the file says nothing of the format of words.
        let target = last.context.target.filter(|_| !is_words);
        binder.label = None;
        let skip_bad = to.types.is_some() && self.command.tables().is_some_and(|tables| tables.skip_bad);
        let mut result = binder.filter(&Tables { skip_bad, ..Tables::default() }, last, "--where")?;
        let writer = Writer::bind(&mut result, target, &mut binder.columns, to)?;
        let relation = &result.scope.relation;
        if relation.format() == Format::Parquet || target == Some(Format::Parquet) {
            binder.task_memory += (COLUMN_MEMORY * relation.items.len()).min(binder.config.budget() / 4);
        }
        Ok((binder.finish(result), writer))
    }

    /// Its steps. In a chain, what an error calls each starts with `prefix`.
    fn bind(&self, binder: &mut Binder<'_>, to: &Destination, prefix: Option<&str>) -> Result<Bound> {
        let number = std::iter::successors(Some(self), |plan| plan.inputs[0].as_deref()).count();
        let label = prefix.map(|prefix| format!("{prefix}step {number} ({})", self.command.name()));
        self.check_inputs().map_err(|error| error.in_step(label.as_deref()))?;

        let named = Destination { path: to.path.clone(), format: to.format, ..Destination::default() };
        let of_right = format!("{}the right input of step {number}, ", prefix.unwrap_or_default());
        let left = self.inputs[0].as_ref().map(|plan| plan.bind(binder, &named, prefix)).transpose()?;
        let right = self.inputs[1]
            .as_ref()
            .map(|plan| plan.bind(binder, &Destination::default(), Some(&of_right)))
            .transpose()?;

        let mut to = to.clone();
        if to.columns.is_none() && to.drop.is_none() {
            (to.columns, to.drop) = (self.columns.clone(), self.drop.clone());
        }
        binder.label.clone_from(&label);
        self.command
            .bind(binder, Request { inputs: [left, right], to: &to })
            .map_err(|error| error.in_step(label.as_deref()))
    }

    /// Fails unless each input comes either from files or from a plan.
    fn check_inputs(&self) -> Result<()> {
        let has_two_inputs = self.command.has_two_inputs();
        if self.inputs[1].is_some() && !has_two_inputs {
            return Err(Error::usage("only a join or a diff has a right input"));
        }
        let reads_files = self.inputs[0].is_none() || (has_two_inputs && self.inputs[1].is_none());
        match self.command.tables() {
            _ if reads_files => Ok(()),
            Some(tables) if tables.describes_files() => Err(Error::usage(
                "it reads the result of the step before it; files, and the options that describe them, go to the first step",
            )),
            _ => Ok(()),
        }
    }
}

/// A command with its keys, for a description of the plan.
pub(super) fn summary(command: &str, by: Option<&str>) -> String {
    by.map_or(command.into(), |by| format!("{command} by {by}"))
}
