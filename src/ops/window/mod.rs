//! `window`: each row with values that come from the rows round it.
//!
//! The rows are sorted, and stored in blocks. A second job then reads those in any order, on every core, and adds the values. Each is a
//! [fold](folds) of a range of rows, or a cell of another row. What a range has of other blocks is read from there, and whole blocks in
//! it are taken from an [index](index) of their folds. So no group is ever held in memory, however large it is.

mod block;
mod cursor;
mod folds;
mod index;

use std::sync::Arc;

use self::cursor::Cursor;
use self::index::{BlockSummarizer, Index};
use super::clock::measured;
use super::plan::Plan;
use super::sort::Sort;
use crate::base::memory::{KIB, MIB};
use crate::frame::{ColumnId, Columns, Extent, Key, Keys, Layout, Scope, Type, WindowCall, WindowFunction, Windows};
use crate::plan::{
    Binder, Bound, Call, Destination, Needs, Operator, PerThread, Pipeline, Request, Step, Stored, Tables,
};
use crate::{Config, Error, Report, Result};

/// What a task takes for the blocks that it keeps, and for the operands and the values of each call.
const TASK_MEMORY: usize = 2 * MIB;
const CALL_MEMORY: usize = 512 * KIB;

/// Each row of a table, with the table's [computed columns](Tables::lets) added. Those can call window functions, such as `lag(ts)` or
/// `running_sum(amount)`. The result is sorted by `per` and then by `by`, with ties in input order.
///
/// ```no_run
/// use millrace::Config;
/// use millrace::ops::{Destination, Tables, Window};
///
/// let lets = vec!["gap = ts - lag(ts)".into(), "visit = session(30m)".into()];
/// let tables = Tables { paths: vec!["clicks.parquet".into()], lets, ..Tables::default() };
/// let visits = Window { tables, per: Some("user".into()), by: Some("ts".into()), ..Window::default() };
/// visits.run(&Destination::default(), &Config::new())?;
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Window {
    /// The input. Its filters test the rows before any window function sees them.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`: the key of a group. By default, the whole input is one.
    pub per: Option<String>,
    /// `COL[:TYPE][:desc],...`: the order within a group. By default, that of the input.
    pub by: Option<String>,
    /// Gives the rows in the order of the input.
    pub input_order: bool,
    /// Tests, all of which a row of the result has to pass.
    pub having: Vec<String>,
}

impl Window {
    /// Writes the rows.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn bind(
        &self,
        binder: &mut Binder<'_>,
        Request { inputs: [earlier, _], to }: Request<'_>,
    ) -> Result<Bound> {
        if self.tables.lets.is_empty() {
            return Err(Error::usage(
                "window functions are called in a --let, as in --let 'n = row_number()'; give one",
            ));
        }
        let mut input = binder.input(&self.tables.without_expressions(), earlier, to)?;
        let (scope, columns) = (&mut input.scope, &mut binder.columns);
        let sort = columns.add_step(&[(scope.step, false)]);
        scope.windows = Some(Windows { sort, levels: Vec::new() });
        self.tables.lets.iter().try_for_each(|text| scope.add_let(columns, text))?;
        let levels = scope.windows.take().map(|own| own.levels).unwrap_or_default();
        self.tables.filters.iter().try_for_each(|text| scope.add_test(columns, "--where", text))?;
        let per = scope.keys(columns, self.per.as_deref(), Type::Natural)?;
        let by = scope.ordering_keys(columns, self.by.as_deref())?;
        let mut calls = levels.iter().flat_map(|level| &level.calls);
        let clock =
            calls.try_fold(None, |clock, call| Self::clock(call, &by, scope, columns).map(|own| clock.or(own)))?;
        let keys = Keys::new([&per.parts[..], &by.parts].concat());

        let is_late = |column: ColumnId| columns[column].step > sort;
        if let Some(test) = scope.conditions.iter().find(|test| test.columns.iter().copied().any(is_late)) {
            let why = format!("--where '{}' tests the input, which has no values of window functions yet", test.text);
            return Err(Error::usage(why).advise("--having tests the result"));
        } else if let Some(key) = keys.parts.iter().find(|key| is_late(key.column)) {
            let why = format!("{} comes from a window function, so it cannot order the rows for one", key.spelt);
            return Err(Error::usage(why).advise("add another step, with `then window`"));
        }
        let mut late_checks: Vec<_> = scope.checks.extract_if(.., |(check, _)| is_late(check.column())).collect();
        let is_sorted = scope.relation.is_sorted_by(&keys);
        let position = (self.input_order && !is_sorted).then(|| columns.positions(scope.step));
        let (lets, summary) =
            (scope.lets.clone(), self.per.iter().chain(&self.by).cloned().collect::<Vec<_>>().join(","));

        let rows = binder.finish(input);
        let mut rows = match is_sorted {
            true => binder.checked(sort, rows, Vec::new(), false),
            false => Sort::by(keys, summary).numbered(sort, rows, &binder.columns),
        };
        let [per, by] = [per, by].map(|keys| keys.preferring_words(&binder.columns));
        for level in levels {
            let ([step, next], calls) = (level.steps, level.calls);
            binder.task_memory = binder.task_memory.max(TASK_MEMORY + CALL_MEMORY * calls.len());
            let functions = Functions { per: per.clone(), by: by.clone(), clock: clock.clone(), calls };
            rows.step = Step::new(step, functions, vec![rows.step]);
            let checks = late_checks.extract_if(.., |(check, _)| binder.columns[check.column()].step == step).collect();
            rows = binder.checked(next, rows, checks, self.tables.skip_bad);
        }

        let mut result =
            binder.filter(&Tables { skip_bad: self.tables.skip_bad, ..Tables::default() }, rows, "--having")?;
        result.scope.lets = lets;
        result.scope.advice = None;
        self.having.iter().try_for_each(|text| result.scope.add_test(&mut binder.columns, "--having", text))?;
        result.project(&mut binder.columns, to, true)?;
        let result = binder.finish(result);
        Ok(match position {
            Some(column) => Sort::by_position(column).after(result, binder),
            None => result,
        })
    }

    /// The first of the keys `by` as times or numbers, if `call` measures a distance on it.
    fn clock(call: &WindowCall, by: &Keys, scope: &mut Scope, columns: &mut Columns) -> Result<Option<Key>> {
        let (WindowFunction::Session(distance) | WindowFunction::Aggregate(_, Extent::Within(distance))) =
            call.function
        else {
            return Ok(None);
        };
        let name = columns[call.column].name();
        let key =
            by.parts.first().ok_or_else(|| Error::usage(format!("{name} needs --by, with times as its first key")))?;
        measured(key, distance, scope, columns).map(Some)
    }
}

/// The step that makes the columns of some calls, from rows that are sorted already.
struct Functions {
    per: Keys,
    by: Keys,
    /// The key that distances are measured on.
    clock: Option<Key>,
    calls: Vec<WindowCall>,
}

/// What is wanted of that step.
struct Task<'p> {
    columns: &'p Columns,
    per: &'p Keys,
    /// They are there only if a call needs them.
    by: Option<&'p Keys>,
    clock: Option<&'p Key>,
    calls: Vec<&'p WindowCall>,
    /// The columns that the calls need. They come first in each stored row.
    layout: Layout,
}

impl Functions {
    fn task<'p>(&'p self, call: &Call<'p>) -> Task<'p> {
        use WindowFunction::{Aggregate, DenseRank, Rank, Session};

        let wanted = call.own_columns();
        let calls: Vec<_> = self.calls.iter().filter(|own| wanted.contains(&own.column)).collect();
        let by = calls.iter().any(|own| matches!(own.function, Rank | DenseRank)).then_some(&self.by);
        let measures = calls.iter().any(|own| matches!(own.function, Session(_) | Aggregate(_, Extent::Within(_))));
        let clock = self.clock.as_ref().filter(|_| measures);
        let keys = self.per.parts.iter().chain(by.iter().flat_map(|by| &by.parts)).chain(clock);
        let read: Vec<_> = keys.chain(calls.iter().flat_map(|own| &own.operand)).map(|key| key.column).collect();
        let layout = Layout::new(call.columns().supplied_by(call.input_step(0), &read));
        Task { columns: call.columns(), per: &self.per, by, clock, calls, layout }
    }
}

impl Operator for Functions {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        let names: Vec<_> = self.task(call).calls.iter().map(|own| call.columns()[own.column].name()).collect();
        vec![format!("window {}", if names.is_empty() { "with no functions".into() } else { names.join(", ") })]
    }

    fn needs(&self, _: usize, call: &Call<'_>) -> Needs {
        match self.task(call) {
            task if task.calls.is_empty() => Needs { sees_order: call.wanted.sees_order, ..Needs::NOTHING },
            task => Needs::of(task.layout.columns),
        }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let (task, mut input) = (Arc::new(self.task(call)), call.input(0));
        if task.calls.is_empty() {
            return input.start();
        }
        input.wanted.leading.clone_from(&task.layout.columns);
        let layout = input.wanted.layout(call.columns(), &input.wanted.columns);
        let layout = if task.layout.columns.is_empty() { layout } else { Layout::new(layout.columns) };
        let rows = Stored::fill_noting(input.start()?, layout, BlockSummarizer(&task), call.run)?;
        let index = Index::new(rows.clone(), &task, &call.run.config)?;
        let (cursors, threads) = (PerThread::<Cursor>::new(), call.run.config.max_threads());
        Ok(rows
            .pipeline(call.columns())
            .then(move |frame, next| cursors.with(threads, |cursor| cursor.add_columns((&task, &index), frame, next))))
    }
}
