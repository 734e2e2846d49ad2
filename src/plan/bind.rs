//! Makes the steps of a plan, from the first to the last.
//!
//! A reader of text has to know the names that it is asked for before it opens a file: they show where its header is, and they are
//! the paths to look for in JSON. So a plan is bound twice. In the draft no file of text is open, and any name is a column.

use std::path::PathBuf;
use std::sync::Arc;

use super::filter::Filter;
use super::merged_report::add_earlier;
use super::pipeline::serial_config;
use super::prescan::Prescan;
use super::replay::{Recorder, StreamCopies};
use super::run::{Addition, Run};
use super::scan::{Origin, Scan, Text};
use super::step::{Call, Operator, Step, Wanted};
use super::stored::Stored;
use super::survey;
use super::tables::{Listing, Tables};
use super::write::{Destination, Level};
#[cfg(feature = "parquet")]
use crate::format::parquet::Dataset;
use crate::frame::{Assumption, Check, ColumnId, Columns, Demand, Layout, Relation, Scope, StepId};
use crate::io::output::Sent;
use crate::value::Conventions;
use crate::{Config, Error, Format, Report, Result, Tally};

/// A step and its result.
pub(crate) struct Bound {
    pub(crate) step: Step,
    pub(crate) relation: Relation,
    pub(crate) context: Context,
}

/// What a step passes on to those after it.
#[derive(Clone, Default)]
pub(crate) struct Context {
    /// The format that the result is converted to, as the first input and the destination settle it.
    pub(crate) target: Option<Format>,
    pub(crate) conventions: Arc<Conventions>,
    /// The folders of the last step's records, if it has found the columns to partition by among its own.
    pub(super) levels: Option<Vec<Level>>,
    /// After a diff: what gives the columns that only the old input has, and those that only the new one has, once it has run.
    pub(crate) unmatched_columns: Option<Arc<dyn Fn() -> [Vec<String>; 2] + Send + Sync>>,
}

impl Context {
    /// That of a result which owes nothing to its input, and is converted to `target`.
    pub(crate) fn of_target(target: Option<Format>) -> Self {
        Self { target, ..Self::default() }
    }
}

/// What a command is given, beside its own options.
pub(crate) struct Request<'r> {
    /// The results that it reads in place of files: its only input or its left one, and its right one.
    pub(crate) inputs: [Option<Bound>; 2],
    /// The columns that its result keeps or drops. Only the last command is told all the rest; the others, its path and format.
    pub(crate) to: &'r Destination,
}

/// The input of a command, while that says what it needs of the rows.
pub(crate) struct Input {
    pub(crate) scope: Scope,
    pub(crate) context: Context,
    step: Step,
    pub(super) skip_bad: bool,
}

/// What has been found of the inputs of a plan, for all its bindings.
pub(super) struct Inputs {
    named: Vec<(Tables, Listing)>,
    #[cfg(feature = "parquet")]
    datasets: Vec<Arc<Dataset>>,
    /// For each input of text: what is asked of it, and what its streams have given.
    texts: Vec<(Demand, Arc<StreamCopies>)>,
    pub(super) recorder: Arc<Recorder>,
    /// Whether an input has several files with headers, whether one is an Arrow stream, and whether one is standard input.
    pub(super) has_several_headers: bool,
    pub(super) has_arrow: bool,
    has_stdin: bool,
}

impl Inputs {
    pub(super) fn new(recorder: Arc<Recorder>) -> Self {
        let (named, texts, has_several_headers, has_arrow, has_stdin) = Default::default();
        Self {
            named,
            #[cfg(feature = "parquet")]
            datasets: Vec::new(),
            texts,
            recorder,
            has_several_headers,
            has_arrow,
            has_stdin,
        }
    }
}

pub(crate) struct Binder<'b> {
    pub(crate) columns: Columns,
    pub(crate) config: &'b Config,
    /// What an error calls the command that is being bound, if it is one of several.
    pub(crate) label: Option<String>,
    /// What one task holds at most. It has the state of only one reducer.
    pub(crate) task_memory: usize,
    /// Whether the next files are read only up to a limit, so that nothing is to be read ahead.
    pub(crate) is_limited: bool,
    /// Whether rows go to a stream as they are read, so that all the headers have to be known before the first row.
    pub(crate) is_streamed: bool,
    /// In the draft, the prescan that the plan needs from the start.
    pub(super) prescan: Prescan,
    inputs: &'b mut Inputs,
    /// The numbers of the files of text and of the datasets so far.
    counts: [usize; 2],
    additions: Vec<Addition>,
}

impl<'b> Binder<'b> {
    /// Calls `bind` for the draft. Gives the prescan that the first attempt needs.
    pub(super) fn draft<T>(
        config: &'b Config,
        inputs: &'b mut Inputs,
        bind: impl Fn(&mut Binder<'_>) -> Result<T>,
    ) -> Result<Prescan> {
        let mut draft = Self::new(config, inputs, true);
        bind(&mut draft)?;
        let streams = || StreamCopies::new(draft.inputs.recorder.clone());
        draft.inputs.texts = draft.columns.demands().into_iter().map(|demand| (demand, streams())).collect();
        Ok(draft.prescan)
    }

    /// Calls `bind` for the plan itself, whose result goes `to` a destination that has been `sent` something.
    pub(super) fn bind<T>(
        config: &'b Config,
        (inputs, prescan): (&'b mut Inputs, Prescan),
        to: &Destination,
        sent: Arc<Sent>,
        bind: impl Fn(&mut Binder<'_>) -> Result<T>,
    ) -> Result<(T, Run)> {
        let mut binder = Self { prescan, ..Self::new(config, inputs, false) };
        let bound = bind(&mut binder)?;
        let own = binder.job_config();
        let (to, config) = (to.clone(), config.clone());
        let check = move || to.check(&config);
        let mut run = Run::new(binder.columns, own, sent, binder.additions, Box::new(check));
        run.may_guess_result = !prescan.result;
        Ok((bound, run))
    }

    fn new(config: &'b Config, inputs: &'b mut Inputs, is_draft: bool) -> Self {
        let (label, task_memory, is_limited, is_streamed, prescan, counts, additions) = Default::default();
        Self {
            columns: Columns::new(config, is_draft),
            config,
            label,
            task_memory,
            is_limited,
            is_streamed,
            prescan,
            inputs,
            counts,
            additions,
        }
    }

    /// Runs `step` while the plan is still being bound, and keeps these `columns` of its rows. In the draft it does nothing.
    pub(crate) fn run_ahead(&mut self, step: &Step, columns: Vec<ColumnId>) -> Result<Option<Stored>> {
        if self.columns.is_draft {
            return Ok(None);
        } else if self.config.checkpoint.is_some() && !self.config.plans_only {
            return Err(Error::usage("--pivot takes several jobs, so it cannot have --checkpoint"));
        }
        // No value can be checked later, whatever the steps after this one take for granted.
        for assumption in [Assumption::Key, Assumption::Marks, Assumption::Class, Assumption::Content] {
            columns.iter().try_for_each(|&column| self.columns.rely(column, assumption))?;
        }
        if self.inputs.has_arrow {
            self.columns.refuse_guesses()?;
        }
        let config = Config { plans_only: false, on_notice: None, ..self.job_config() };
        let all = std::mem::replace(&mut self.columns, Columns::new(self.config, false));
        let run = Run::new(all, config, Arc::default(), Vec::new(), Box::new(|| Ok(())));
        let (layout, call) = (Layout::new(columns.clone()), Call { step, wanted: Wanted::of(columns), run: &run });
        let (stored, report) = (Stored::fill(call.start()?, layout, &run)?, run.finish()?);
        self.finally(move |total| add_earlier(total, report));
        self.columns = Arc::into_inner(run.columns).ok_or_else(|| Error::usage("a job has outlived its plan"))?;
        Ok(Some(stored))
    }

    fn job_config(&self) -> Config {
        self.config.clone().task_memory(self.config.task_memory + self.task_memory + self.columns.search_memory)
    }

    /// Has `add` change the report of the plan, once its last job has ended.
    pub(crate) fn finally(&mut self, add: impl FnOnce(&mut Report) + Send + 'static) {
        self.additions.push(Box::new(add));
    }

    /// [`Tables::named`], which lists no folder twice.
    pub(crate) fn named(&mut self, tables: &Tables) -> Result<Listing> {
        if let Some((_, named)) = self.inputs.named.iter().find(|(own, _)| own.has_same_files(tables)) {
            return Ok(named.clone());
        }
        tables.named(self.config).inspect(|named| self.inputs.named.push((tables.clone(), named.clone())))
    }

    /// The paths that the plan reads. In the draft, those are the ones so far.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.inputs.named.iter().flat_map(|(tables, _)| &tables.paths)
    }

    /// Adds the number of a step that reads `inputs`, so that it can make columns before it is [made](Step::new) itself.
    pub(crate) fn step_id(&mut self, inputs: &[&Step]) -> StepId {
        self.columns.add_step(&inputs.iter().map(|input| (input.id, false)).collect::<Vec<_>>())
    }

    /// Puts a step that makes no columns after `input`.
    pub(crate) fn then(&mut self, input: Bound, operator: impl Operator + 'static) -> Bound {
        let id = self.step_id(&[&input.step]);
        Bound { step: Step::new(id, operator, vec![input.step]), ..input }
    }

    /// The input of a command: the result of an `earlier` one, or else the files of `tables`. Its rows go `to` a destination.
    pub(crate) fn input(&mut self, tables: &Tables, earlier: Option<Bound>, to: &Destination) -> Result<Input> {
        let bound = match earlier {
            Some(earlier) => earlier,
            None => self.named(tables).and_then(|named| self.scan(tables, named, to, &Conventions::default()))?,
        };
        self.filter(tables, bound, "--where")
    }

    /// The rows of `input` that pass the tests of `tables`, which were given with `option`.
    pub(crate) fn filter(&mut self, tables: &Tables, input: Bound, option: &'static str) -> Result<Input> {
        let conventions = Arc::new(tables.conventions(&input.context.conventions)?);
        let step = self.step_id(&[&input.step]);
        let mut scope = Scope::new(step, input.relation, conventions.clone(), self.label.clone());
        scope.advice = (option == "--having").then_some("--having, --order-by and --per name the result's columns");
        tables.lets.iter().try_for_each(|text| scope.add_let(&mut self.columns, text))?;
        tables.filters.iter().try_for_each(|text| scope.add_test(&mut self.columns, option, text))?;
        Ok(Input {
            scope,
            context: Context { conventions, ..input.context },
            step: input.step,
            skip_bad: tables.skip_bad,
        })
    }

    /// The step that lets through the rows of `input`, now that all its checks are known.
    pub(crate) fn finish(&mut self, input: Input) -> Bound {
        let Scope { step, relation, conditions, checks, label, .. } = input.scope;
        let filter = Filter { conditions, checks, skipped: self.skipped(input.skip_bad), label };
        Bound { step: Step::new(step, filter, vec![input.step]), relation, context: input.context }
    }

    /// Puts the step numbered `id` after `input`. It lets through the rows that pass `checks`.
    pub(crate) fn checked(&mut self, id: StepId, input: Bound, checks: Vec<(Check, bool)>, skip_bad: bool) -> Bound {
        let filter =
            Filter { conditions: Vec::new(), checks, skipped: self.skipped(skip_bad), label: self.label.clone() };
        Bound { step: Step::new(id, filter, vec![input.step]), ..input }
    }

    /// What counts the bad rows of a step for the report, if it is to `skip_bad` ones.
    pub(crate) fn skipped(&mut self, skip_bad: bool) -> Option<Tally> {
        let (skipped, counted) = skip_bad.then(Tally::default).map(|own| (own.clone(), own))?;
        self.finally(move |report| report.counters.add("input", "skipped", counted.get() as i64));
        Some(skipped)
    }

    /// The files of `tables`, whose extensions have `named` their format. Their values are read as `inherited` says, unless
    /// `tables` has its own conventions.
    pub(crate) fn scan(
        &mut self,
        tables: &Tables,
        mut named: Listing,
        to: &Destination,
        inherited: &Conventions,
    ) -> Result<Bound> {
        if !named.formats.is_empty() {
            return self.union(tables, &named, to, inherited);
        } else if self.columns.is_draft && tables.reads_stdin() && std::mem::replace(&mut self.inputs.has_stdin, true) {
            return Err(Error::usage("an earlier step reads standard input, which can be read only once"));
        }
        // A file that is rewritten in its place gains no columns.
        to.path.iter().filter(|path| tables.paths.contains(path)).for_each(|path| named.ignore_folders_of(path));
        let (conventions, id) = (Arc::new(tables.conventions(inherited)?), self.step_id(&[]));
        let (table, format, target) = tables.table(&named, to)?;
        let (origin, relation) = if format == Format::Parquet {
            self.typed(tables, &named, id, &conventions)?
        } else {
            self.text(tables, &named, (table, format), id, &conventions)?
        };
        let step = Step::new(id, Scan::new(tables, origin, self.label.clone(), self.config), Vec::new());
        self.is_limited = false;
        Ok(Bound { step, relation, context: Context { target, conventions, ..Context::default() } })
    }

    fn text(
        &mut self,
        tables: &Tables,
        named: &Listing,
        (mut table, format): (crate::Table, Format),
        step: StepId,
        conventions: &Arc<Conventions>,
    ) -> Result<(Origin, Relation)> {
        let has_several_headers =
            named.has_several_files && matches!(format, Format::Csv | Format::Tsv) && tables.header != Some(false);
        self.counts[0] += 1;
        let Some((demand, streams)) = self.inputs.texts.get(self.counts[0] - 1).cloned() else {
            self.inputs.has_several_headers |= has_several_headers;
            self.prescan.headers |= has_several_headers
                && self.is_streamed
                && !tables.paths.iter().any(|path| crate::io::store::is_remote(path));
            let relation = self.columns.add_source(step, (&table, format, Demand::default()), None, conventions);
            return Ok((
                Origin::Text(Box::new(Text::new(table, StreamCopies::new(self.inputs.recorder.clone())))),
                relation,
            ));
        };
        if has_several_headers && self.prescan.headers {
            table = table.clone().with_columns(survey::all_names(&table, tables, self.config)?);
        }
        table = demand.names.iter().fold(table, |table, (spelt, need)| table.select_as(spelt, *need));
        table = if demand.all_fields { table.all_fields() } else { table };
        table = if demand.may_be_list { table.or_list() } else { table };
        if let Some(own) = tables.skip_bad.then(|| table.clone()) {
            self.finally(move |report| report.counters.add("input", "skipped", own.skipped() as i64));
        }
        let mut text = Text::new(table, streams);
        let is_used = demand.all_fields || !demand.names.is_empty();
        let evidence = (self.prescan.values && is_used)
            .then(|| survey::all_values(&text, tables, demand.all_fields, conventions, self.config));
        let evidence = evidence.transpose()?;
        text.open(tables, &if self.is_limited { serial_config(self.config) } else { self.config.clone() })?;
        // An open file takes memory, and a chain can have any number.
        if self.counts[0] > 1 && tables.local_size().is_some() {
            text.close();
        }
        let relation = self.columns.add_source(step, (text.table(), format, demand), evidence, conventions);
        Ok((Origin::Text(Box::new(text)), relation))
    }

    #[cfg(feature = "parquet")]
    fn typed(
        &mut self,
        tables: &Tables,
        named: &Listing,
        step: StepId,
        conventions: &Arc<Conventions>,
    ) -> Result<(Origin, Relation)> {
        if !tables.commands.is_empty() {
            return Err(Error::usage("Parquet is not read from --input-command; pipe it in, with --format parquet"));
        }
        let first = self.columns.len();
        if let Some(stream) = tables.streams.first() {
            if tables.streams.len() > 1 || tables.paths != [std::path::Path::new("-")] {
                return Err(Error::usage("an Arrow stream is a table by itself, whose one path is -"));
            }
            self.inputs.has_arrow = true;
            return Ok((
                Origin::Arrow(stream.clone(), first),
                Relation::typed(&mut self.columns, step, &stream.fields, conventions),
            ));
        }
        if self.columns.is_draft {
            self.inputs.datasets.push(Arc::new(Dataset::open(&tables.paths, &named.folder_names(), self.config)?));
        }
        let dataset = self.inputs.datasets[self.counts[1]].clone();
        self.counts[1] += 1;
        let relation = Relation::typed(&mut self.columns, step, &dataset.fields, conventions);
        Ok((Origin::Parquet(dataset, first), relation))
    }

    #[cfg(not(feature = "parquet"))]
    fn typed(&mut self, _: &Tables, _: &Listing, _: StepId, _: &Arc<Conventions>) -> Result<(Origin, Relation)> {
        Err(Error::usage(super::tables::LACKS_PARQUET))
    }
}
