//! What a plan has assumed of its inputs, and can check only once it has read all their rows.

use super::column::{ColumnId, Columns, Node, StepId};
use super::expression::both_spellings;
use crate::{Error, Result, Tally};

/// That some record has a column which no header vouches for; or that none has it, since its name was taken as text.
pub(super) struct Expectation {
    pub(super) column: ColumnId,
    pub(super) is_found: bool,
    /// What an error calls the step that expects it.
    pub(super) label: Option<String>,
}

impl Columns {
    /// Fails if there have been records, and none had a column.
    fn check_found(&self, column: ColumnId) -> Result<()> {
        match (&self[column].node, &self[column].operands[..]) {
            (Node::Read(read), _) => self.selection(read).map_or(Ok(()), |(table, index)| table.check_found(index)),
            (Node::Path(path), _) => path.check_found(),
            (Node::Same, &[operand]) => self.check_found(operand),
            (Node::Either, &[one, two]) => self.check_found(two).or_else(|_| self.check_found(one)),
            _ => Ok(()),
        }
    }

    fn has_found(&self, column: ColumnId) -> bool {
        match &self[column].node {
            Node::Read(read) => self.selection(read).is_some_and(|(table, index)| table.has_found(index)),
            Node::Same | Node::Either => self[column].operands.iter().any(|&operand| self.has_found(operand)),
            _ => false,
        }
    }

    /// Whether each column that a file is expected to have has been met.
    pub(crate) fn are_found(&self) -> bool {
        let expected = self.expectations.iter().filter(|own| own.is_found && self.field_of(own.column).is_some());
        expected.into_iter().all(|own| self.is_present(own.column) || self.has_found(own.column))
    }

    /// Fails if the rows so far have shown that the plan has misread a name or a value.
    pub(crate) fn check(&self) -> Result<()> {
        // A task on a cluster sees only some of the rows. Its submitter checks what all the tasks have counted.
        if self.config.task_rank.is_some() {
            return Ok(());
        }
        for Expectation { column, is_found, label } in &self.expectations {
            let name = &self[*column].name;
            let checked = match is_found {
                true => self.check_found(*column),
                false if self.has_found(*column) => {
                    let error = Error::data(format!("{name} was taken as text, but later records have such a column"));
                    Err(error.advise(&both_spellings(name)))
                }
                false => Ok(()),
            };
            checked.map_err(|error| error.in_step(label.as_deref()))?;
        }
        self.check_guesses_together()?;
        self.iter().try_for_each(|column| column.seen.iter().try_for_each(|seen| seen.check(&column.name)))
    }

    /// The numbers in which the columns of `step` note what they have met, for a checkpoint or a cluster to keep.
    pub(crate) fn tallies(&self, step: StepId) -> Vec<Tally> {
        let own = self.iter().filter(|column| column.step == step);
        let of_guesses = own
            .clone()
            .filter(|column| column.is_leaf())
            .flat_map(|column| column.guesses.iter().flat_map(|guess| guess.tallies()));
        own.flat_map(|column| column.seen.iter().flat_map(|seen| seen.tallies())).chain(of_guesses).collect()
    }
}
