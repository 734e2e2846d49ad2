//! The calls of window functions in the `--let`s of `window`. Each is a column that a later step makes.

use super::Parser;
use crate::Result;
use crate::format::text::Need;
use crate::frame::column::{Column, ColumnId, Form, StepId};
use crate::frame::{Check, Key, Type};
use crate::value::decimal::DECIMALS;
use crate::value::distance::Distance;

pub(super) const NAMES: &str = "row_number, rank, dense_rank, lag, lead, fill, session, \
                                running_F, moving_F and group_F with count, sum, mean, min or max as F";

#[derive(Clone, Copy)]
pub(crate) enum WindowFunction {
    RowNumber,
    Rank,
    DenseRank,
    /// The value that is so many rows later.
    Lead(i64),
    Fill,
    Session(Distance),
    Aggregate(Aggregation, Extent),
}

impl WindowFunction {
    /// Whether its values are those of its operand in other rows, and not numbers that it computes.
    pub(crate) fn gives_cells(self) -> bool {
        matches!(self, Self::Lead(_) | Self::Fill | Self::Aggregate(Aggregation::Best, _))
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Aggregation {
    Count,
    Sum,
    Mean,
    /// The value that sorts first by the operand's key, which is descending for a maximum.
    Best,
}

/// The rows of a row's group that are aggregated for it.
#[derive(Clone, Copy)]
pub(crate) enum Extent {
    Running,
    Rows(u64),
    Within(Distance),
    Group,
}

pub(crate) struct WindowCall {
    pub(crate) column: ColumnId,
    pub(crate) function: WindowFunction,
    pub(crate) operand: Option<Key>,
}

/// The calls so far, and the steps that make their columns.
pub(crate) struct Windows {
    /// The step that sorts the rows.
    pub(crate) sort: StepId,
    /// The calls of each level have operands that need the level before it.
    pub(crate) levels: Vec<Level>,
}

pub(crate) struct Level {
    /// The step that makes its columns, and the one that then checks what is computed from those.
    pub(crate) steps: [StepId; 2],
    pub(crate) calls: Vec<WindowCall>,
}

/// The prefix and the aggregation of a name such as `running_sum`.
fn aggregation(name: &str) -> Option<(&str, Aggregation)> {
    let (prefix, word) = name.split_once('_').filter(|(prefix, _)| ["running", "moving", "group"].contains(prefix))?;
    let aggregation = match word {
        "count" => Aggregation::Count,
        "sum" => Aggregation::Sum,
        "mean" => Aggregation::Mean,
        "min" | "max" => Aggregation::Best,
        _ => return None,
    };
    Some((prefix, aggregation))
}

pub(super) fn is_function(name: &str) -> bool {
    let name = name.to_ascii_lowercase();
    ["row_number", "rank", "dense_rank", "lag", "lead", "fill", "session"].contains(&&*name)
        || aggregation(&name).is_some()
}

impl Parser<'_> {
    /// The function that is called, and the text of its operand.
    fn window_function<'t>(
        &self,
        text: &str,
        name: &str,
        arguments: &[&'t str],
    ) -> Result<(WindowFunction, Option<&'t str>)> {
        let rows = |count: &str, least: i64| {
            let why = format!("expected a number of rows, from {least} on");
            count.parse::<i64>().ok().filter(|&count| count >= least).ok_or_else(|| self.wrong(count, &why))
        };
        let distance = |text: &str| Distance::parse(text).ok_or_else(|| self.wrong(text, Distance::EXPECTED));
        let sign = if name == "lag" { -1 } else { 1 };
        let expected = |arguments: &str| Err(self.wrong(text, &format!("expected {name}({arguments})")));
        let (function, operand) = match (name, aggregation(name), arguments) {
            ("row_number", _, [""]) => return Ok((WindowFunction::RowNumber, None)),
            ("rank", _, [""]) => return Ok((WindowFunction::Rank, None)),
            ("dense_rank", _, [""]) => return Ok((WindowFunction::DenseRank, None)),
            ("session", _, [gap]) => return Ok((WindowFunction::Session(distance(gap)?), None)),
            ("lag" | "lead", _, [operand]) => (WindowFunction::Lead(sign), operand),
            ("lag" | "lead", _, [operand, count]) => (WindowFunction::Lead(sign * rows(count, 0)?), operand),
            ("fill", _, [operand]) => (WindowFunction::Fill, operand),
            (_, Some(("running", own)), [operand]) => (WindowFunction::Aggregate(own, Extent::Running), operand),
            (_, Some(("group", own)), [operand]) => (WindowFunction::Aggregate(own, Extent::Group), operand),
            (_, Some(("moving", own)), [operand, extent]) => match distance(extent)? {
                Distance { size: 0, is_duration: true } => {
                    return Err(self.wrong(extent, "expected a duration above zero"));
                }
                within if within.is_duration => (WindowFunction::Aggregate(own, Extent::Within(within)), operand),
                _ => (WindowFunction::Aggregate(own, Extent::Rows(rows(extent, 1)?.unsigned_abs())), operand),
            },
            (_, Some(("moving", _)), _) => return expected(&format!("X, 7) or {name}(X, 1h")),
            ("row_number" | "rank" | "dense_rank", ..) => return expected(""),
            ("session", ..) => return expected("30m"),
            ("lag" | "lead", ..) => return expected("X[, N]"),
            _ => return expected("X"),
        };
        let counts_rows = matches!((function, *operand), (WindowFunction::Aggregate(Aggregation::Count, _), "" | "*"));
        Ok((function, Some(*operand).filter(|_| !counts_rows)))
    }

    /// The key that a `function` reads its operand as. A column can have a type, as in `version:text`.
    fn window_operand(&mut self, text: &str, function: WindowFunction, name: &str) -> Result<Key> {
        let typed = Key::parse(text, Type::Natural).ok().filter(|key| key.type_name.is_some() && !key.descending);
        let key = match typed.filter(|key| !matches!(key.kind, Type::Period(_)) && !key.spelt.contains([' ', '('])) {
            Some(key) => Key { column: self.column(&key.spelt, Need::Optional), ..key },
            None => Key::of(self.expression(text)?, Type::Natural),
        };
        let kind = match (function, key.kind) {
            (WindowFunction::Lead(_), _) => return Ok(key),
            (WindowFunction::Aggregate(Aggregation::Sum | Aggregation::Mean, _), _) => Type::Num,
            (WindowFunction::Aggregate(Aggregation::Best, _), Type::Natural) => Type::Magnitude,
            (_, kind) => kind,
        };
        let mut key = self.scope.typed(self.columns, Key { kind, descending: name.ends_with("max"), ..key })?;
        if matches!(function, WindowFunction::Aggregate(Aggregation::Sum | Aggregation::Mean, _)) {
            key.column = self.scope.summand(self.columns, key.column)?;
            self.scope.checks.push((Check::Operand(key.column), false));
        }
        Ok(key)
    }

    pub(super) fn window_call(&mut self, text: &str, name: &str, arguments: &[&str]) -> Result<ColumnId> {
        let (function, operand) = self.window_function(text, name, arguments)?;
        let operand = operand.map(|operand| self.window_operand(operand, function, name)).transpose()?;
        self.scope.checks.extend(operand.clone().map(|key| (Check::Key(key), false)));
        let number = self.scope.place(text.as_bytes(), Form::Number);
        let Some(Windows { sort, levels }) = &mut self.scope.windows else {
            return Err(self.wrong(text, &format!("{name} is a function of the --let of `window`")));
        };
        let after = operand.as_ref().map_or(0, |key| self.columns[key.column].step);
        let level = levels.partition_point(|level| level.steps[0] <= after);
        if level == levels.len() {
            let step = self.columns.add_step(&[(levels.last().map_or(*sort, |last| last.steps[1]), false)]);
            levels.push(Level { steps: [step, self.columns.add_step(&[(step, false)])], calls: Vec::new() });
        }
        let step = levels[level].steps[0];
        let column = match (function, operand.as_ref().map(|key| &self.columns[key.column])) {
            (WindowFunction::Aggregate(Aggregation::Count, _), _) | (_, None) => Column::count(text.as_bytes(), step),
            (WindowFunction::Aggregate(own @ (Aggregation::Sum | Aggregation::Mean), _), Some(operand)) => {
                let mut column = number;
                (column.step, column.field) = (step, operand.field_of_figure(own == Aggregation::Sum));
                let is_quotient = own == Aggregation::Mean || operand.profile.decimals.is_some();
                column.profile.decimals = is_quotient.then_some(DECIMALS);
                column
            }
            (_, Some(operand)) => operand.like(step).named(text.as_bytes()),
        };
        let column = self.columns.push(column);
        levels[level].calls.push(WindowCall { column, function, operand });
        Ok(column)
    }
}
