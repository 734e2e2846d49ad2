//! Passes the tests of a step on towards the files, and describes what comes of that.

use super::Source;
use crate::frame::{Columns, Condition};
use crate::table::Need;
use crate::{Format, Result};

impl Source {
    /// Makes the `conditions` of later steps, and its own, as early as they can be made. Those steps still make them too.
    pub(crate) fn push_down(&self, mut conditions: Vec<Condition>) -> Result<()> {
        let columns = self.columns()?;
        if let Some(step) = self.step() {
            let mut sides = [Vec::new(), Vec::new()];
            for condition in
                conditions.extract_if(.., |condition| self.side_of(condition).is_some()).chain(columns.conditions())
            {
                self.side_of(&condition).into_iter().for_each(|side| sides[side].push(condition.clone()));
            }
            step.push_down(sides)?;
        }
        if let Some(early) = self.schema().and_then(|_| columns.with_conditions(&conditions)) {
            self.shared.early.get_or_init(|| early);
        }
        Ok(())
    }

    /// The source of the step before it that has all the columns of `condition`, under the same names.
    fn side_of(&self, condition: &Condition) -> Option<usize> {
        let (receiver, mentions) = (self.receiver()?, self.shared.draft.mentions());
        let shape = receiver.bound().ok()??.0;
        let side = |spelt: &String| {
            let column = shape.columns[mentions.iter().position(|(own, _)| own == spelt)?].as_ref()?;
            let (side, selected) = column.1.origin.filter(|(side, _)| receiver.step.passes_tests[*side])?;
            let source = &receiver.step.sources[side];
            let (schema, named) = (source.schema()?, source.shared.draft.mentions());
            let same = schema.selected[named.iter().position(|(own, _)| own == spelt)?] == schema.selected[selected];
            // A cell is tested as its format has it.
            let is_typed = |format| [Format::JsonLines, Format::Parquet].map(|typed| typed == format);
            (same && is_typed(schema.format) == is_typed(self.format())).then_some(side)
        };
        let mut sides = condition.columns.iter().map(side);
        sides.next()?.filter(|&first| sides.all(|side| side == Some(first)))
    }

    /// Describes it in `lines`, `depth` levels in.
    pub(crate) fn explain(&self, depth: usize, lines: &mut Vec<String>) -> Result<()> {
        let (columns, indent) = (self.columns()?, "  ".repeat(depth));
        let early = self.shared.early.get().into_iter().flat_map(Columns::tests);
        lines.extend(early.map(|test| format!("{indent}where {test} (pushed down)")));
        lines.extend(columns.tests().iter().map(|test| format!("{indent}where {test}")));
        if let Some(step) = self.step() {
            return step.explain(depth, lines);
        }
        let is_read = |(selected, _): &(usize, _)| self.schema().is_some_and(|schema| schema.present[*selected]);
        let names: Vec<_> =
            columns.mentions().into_iter().enumerate().filter(is_read).map(|(_, (name, _))| name).collect();
        let read = match self.need {
            Need::Selected if names.is_empty() => "no columns".into(),
            Need::Selected => names.join(", "),
            _ => "whole rows".into(),
        };
        let paths: Vec<_> = self.tables().paths.iter().take(3).map(|path| path.display().to_string()).collect();
        let more = if self.tables().paths.len() > paths.len() { " and more" } else { "" };
        lines.push(format!("{indent}read {read} of {}{more}", paths.join(", ")));
        Ok(())
    }
}
