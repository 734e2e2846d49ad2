//! Turns the options that are steps into steps, and gives each step of a chain its label and its conventions.

use std::sync::Arc;

use super::{Command, Plan};
use crate::ops::{Aggregate, JoinKind, Refinement, Select, TableSort, Tables, WordCount};
use crate::{Error, Result};

/// What `--top` calls the first figure of a result. No user can, since no argument has a zero in it.
pub(crate) const FIRST_FIGURE: &str = "\0figure";

impl Plan {
    /// The same plan, with no refinement in any step. In a chain, each label starts with `prefix`.
    pub(super) fn lowered(mut self, prefix: Option<&str>) -> Result<Self> {
        let number = std::iter::successors(Some(&self), |plan| plan.inputs[0].as_deref()).count();
        self.label = prefix.map(|prefix| format!("{prefix}step {number} ({})", self.command_name()));
        self.check_inputs().map_err(|error| error.in_step(self.label.as_deref()))?;
        let of_right = format!("{}the right input of step {number}, ", prefix.unwrap_or_default());
        for (input, prefix) in self.inputs.iter_mut().zip([prefix, Some(&of_right)]) {
            *input = input.take().map(|plan| Arc::unwrap_or_clone(plan).lowered(prefix).map(Arc::new)).transpose()?;
        }
        if let (Some(before), Some(own)) = (&self.inputs[0], self.command.tables()) {
            own.inherit(&before.conventions());
        }
        let refined = match &mut self.command {
            Command::Aggregate(Aggregate { refinement, top, .. })
            | Command::WordCount(WordCount { refinement, top, .. }) => Some((std::mem::take(refinement), top.take())),
            Command::Join(join) if !matches!(join.kind, JoinKind::Semi | JoinKind::Anti) => Some(Default::default()),
            Command::Diff(_) if self.label.is_some() => Some(Default::default()),
            _ => None,
        };
        match refined {
            Some((refinement, top)) => self.refined(refinement, top),
            None => Ok(self),
        }
    }

    fn command_name(&self) -> &'static str {
        match &self.command {
            Command::Aggregate(aggregate) if aggregate.whole_records => "count",
            command => command.name(),
        }
    }

    /// A step that computes its rows, then those that choose among the rows and their columns.
    fn refined(mut self, refinement: Refinement, top: Option<u64>) -> Result<Self> {
        const REFINEMENTS: &str = "--having, --order-by and --per";
        let Refinement { having, order_by, per } = refinement;
        if per.is_some() && top.is_none() {
            return Err(Error::usage("--per needs --top").in_step(self.label.as_deref()));
        }
        let (columns, drop, tables) = (self.columns.take(), self.drop.take(), self.conventions());
        let step = |plan: Self, next: Self, options| {
            let label = plan.label.clone();
            plan.then(Self { label, options: Some(options), ..next })
        };
        let filtered = Tables { filters: having, ..tables.clone() };
        if let Some(by) = order_by.or(top.map(|_| format!("{FIRST_FIGURE}:desc"))) {
            let sort = TableSort { tables: filtered, by: Some(by), limit: top, per, unique: false };
            self = step(self, sort.into(), REFINEMENTS);
        } else if !filtered.filters.is_empty() {
            self = step(self, Select { tables: filtered, ..Select::default() }.into(), REFINEMENTS);
        } else if columns.is_some() || drop.is_some() {
            self = step(self, Select { tables, ..Select::default() }.into(), "--columns and --drop");
        }
        Ok(Self { columns, drop, ..self })
    }

    /// No input, but the way in which this step reads values.
    fn conventions(&self) -> Tables {
        let mut conventions = Tables::default();
        self.command.clone().tables().iter().for_each(|own| conventions.inherit(own));
        conventions
    }

    /// Fails unless each input comes either from files or from a plan.
    fn check_inputs(&self) -> Result<()> {
        let has_two_inputs = self.command.has_two_inputs();
        if self.inputs[1].is_some() && !has_two_inputs {
            return Err(Error::usage("only a join or a diff has a right input"));
        }
        let reads_files = self.inputs[0].is_none() || (has_two_inputs && self.inputs[1].is_none());
        match self.command.clone().tables() {
            _ if reads_files => Ok(()),
            Some(tables) if tables.describes_files() => Err(Error::usage(
                "it reads the result of the step before it; files, and the options that describe them, go to the first step",
            )),
            _ => Ok(()),
        }
    }
}
