//! The type of a column of text is a guess from its first rows, until all have been seen.
//!
//! A step says what it [relies](Columns::rely) on, and the scan checks that in every row. A row that contradicts it fails the job,
//! which then starts again with the types that all the rows give.

use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::Frame;
use super::column::{ColumnId, Columns, Form};
use super::profile::{Profile, note};
use crate::base::error::Assumed;
use crate::base::sync::Locked;
use crate::value::Conventions;
use crate::value::small::are_plain_integers;
use crate::value::text::excerpt;
use crate::value::typed::{Class, Evidence, Inference, Setting};
use crate::{Cells, Error, Result, Tally};

/// What a step takes for granted about a column.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Assumption {
    /// The type of a key that names none.
    Key = 1,
    /// Whether a mark such as `NA` is a missing value.
    Marks = 2,
    /// Its class, and the type of its key.
    Class = 4,
    /// The same, and whether text has numbers or times among it.
    Content = 8,
}

pub(super) struct Guess {
    inferred: Inference,
    setting: Setting,
    is_json: bool,
    /// That of the first rows, and of those that have been checked.
    evidence: Mutex<Evidence>,
    /// A bit for each [`Assumption`].
    relied: AtomicU8,
    /// Whether there have been numbers such as `3.1`, and such as `3.10`. A checkpoint or a cluster keeps no more of the evidence.
    tenths: [Tally; 2],
}

/// Whether a mark such as `NA` is a missing value in a column, which may be one of JSON.
pub(super) fn are_marks_missing(inferred: &Inference, is_json: bool) -> bool {
    inferred.class != Class::Text && (inferred.class != Class::Unknown || inferred.has_marks || !is_json)
}

impl Guess {
    pub(super) fn new(evidence: Evidence, setting: Setting, is_json: bool, conventions: &Conventions) -> Arc<Self> {
        let inferred = evidence.inference(setting, conventions);
        Arc::new(Self {
            inferred,
            setting,
            is_json,
            evidence: Mutex::new(evidence),
            relied: 0.into(),
            tenths: Default::default(),
        })
    }

    pub(super) fn inferred(&self) -> Inference {
        self.inferred
    }

    pub(super) fn tallies(&self) -> [Tally; 2] {
        self.tenths.clone()
    }

    pub(super) fn is_final(&self) -> bool {
        self.setting.is_complete
    }

    /// Whether `now` gives the same answers to all that has been relied on.
    fn holds(&self, now: Inference) -> bool {
        let (then, relies) =
            (self.inferred, |assumption: Assumption| self.relied.load(Relaxed) & assumption as u8 != 0);
        let key = |own: Inference| (Profile::of_text(own).key_type, own.doubt);
        let marks = |own: &Inference| {
            (are_marks_missing(own, self.is_json), own.doubt.is_some() && own.class == Class::Unknown)
        };
        (!relies(Assumption::Key) || key(then) == key(now))
            && (!relies(Assumption::Marks) || !now.has_marks || marks(&then) == marks(&now))
            && (!relies(Assumption::Class) || (then.class, key(then)) == (now.class, key(now)))
            && (!relies(Assumption::Content) || (then.class, then.seems) == (now.class, now.seems))
    }

    /// Takes in some `cells`, and tells whether it still holds.
    fn admits(&self, cells: &Cells<'_>, conventions: &Conventions) -> bool {
        let own = evidence_of(cells, self.is_json, conventions);
        let mut all = self.evidence.locked();
        all.merge(own, 1);
        self.tenths.iter().zip(all.has_tenths()).filter(|(_, has)| *has).for_each(|(tally, _)| note(tally));
        self.holds(all.inference(self.setting, conventions))
    }
}

/// What some `cells` show. Those of JSON are as that spells them.
pub(super) fn evidence_of(cells: &Cells<'_>, is_json: bool, conventions: &Conventions) -> Evidence {
    let mut evidence = Evidence::of_class_only();
    if is_json {
        evidence.add_values(cells, conventions)
    } else {
        evidence.add_texts(cells, conventions)
    }
    evidence
}

/// The error that has a plan bound again, once all the values of its inputs have been seen.
fn unsettled(name: &str) -> Error {
    Error::data(format!("the first rows do not show the type of column {name}")).assuming(Assumed::Types)
}

impl Columns {
    fn open_guesses(&self, column: ColumnId) -> impl Iterator<Item = &Arc<Guess>> {
        self[column].guesses.iter().filter(|guess| !guess.is_final())
    }

    /// What an error about `column` may come of.
    pub(super) fn assumed(&self, column: ColumnId) -> Option<Assumed> {
        self.open_guesses(column).next().map(|_| Assumed::Types)
    }

    /// Fails if the first values of `column` can be read two ways, since later ones may tell which.
    pub(super) fn settle(&self, column: ColumnId) -> Result<()> {
        if self.open_guesses(column).any(|guess| guess.inferred.doubt.is_some()) {
            Err(unsettled(&self[column].name))
        } else {
            Ok(())
        }
    }

    /// Has each value of `column` checked against what its first values have shown.
    pub(crate) fn rely(&self, column: ColumnId, assumption: Assumption) -> Result<()> {
        self.settle(column)?;
        // Text stays text, whatever else comes.
        for guess in self
            .open_guesses(column)
            .filter(|own| own.inferred.class != Class::Text || assumption == Assumption::Content)
        {
            if guess.inferred.class == Class::Unknown && matches!(assumption, Assumption::Class | Assumption::Content) {
                return Err(unsettled(&self[column].name));
            }
            guess.relied.fetch_or(assumption as u8, Relaxed);
        }
        Ok(())
    }

    /// Whether a column of a file has to be [checked](Frame::check_guess).
    pub(crate) fn is_guessed(&self, column: ColumnId) -> bool {
        self.field_of(column).is_some() && self.open_guesses(column).any(|guess| guess.relied.load(Relaxed) != 0)
    }

    pub(crate) fn has_guesses(&self) -> bool {
        (0..self.len()).any(|column| self.is_guessed(column))
    }

    /// Fails if the rows that different processes have checked may contradict a guess together.
    pub(super) fn check_guesses_together(&self) -> Result<()> {
        let may_have_twins = |guess: &Arc<Guess>| guess.tenths.iter().all(|tally| tally.get() > 0);
        let mut columns = self.iter().filter(|_| !self.config.runs_at_once());
        columns.find(|own| own.guesses.iter().any(may_have_twins)).map_or(Ok(()), |own| Err(unsettled(&own.name)))
    }

    /// What the pairs of a job depend on, beside its options and its files.
    pub(crate) fn assumptions(&self) -> String {
        let typed = self.iter().filter(|column| column.is_leaf() && !column.guesses.is_empty());
        let names = self.sources.iter().map(|source| source.table.schema().map(|schema| schema.width));
        format!("{:?}", (typed.map(|column| column.profile.inferred).collect::<Vec<_>>(), names.collect::<Vec<_>>()))
    }

    /// Fails if a step relies on a guess, because the plan could not start again.
    pub(crate) fn refuse_guesses(&self) -> Result<()> {
        (0..self.len())
            .find(|&column| self.is_guessed(column))
            .map_or(Ok(()), |column| Err(unsettled(&self[column].name)))
    }
}

impl Frame<'_> {
    /// Fails if the cells of a column that [is guessed](Columns::is_guessed) contradict the guess.
    pub(crate) fn check_guess(&self, column: ColumnId) -> Result<()> {
        let (own, cells) = (&self.columns[column], &self.cells(column).values);
        let guess = &own.guesses[0];
        if guess.inferred.is_plain
            && guess.inferred.class == Class::Number
            && own.conventions.nulls.is_empty()
            && are_plain_integers(&cells.bytes, &cells.spans)
        {
            self.note_no_marks(column);
            return Ok(());
        } else if guess.admits(cells, &own.conventions) {
            return Ok(());
        }
        let inferred = |row: usize| {
            evidence_of(&cells.gather([row].into_iter()), own.form == Form::Json, &own.conventions)
                .inference(guess.setting, &own.conventions)
        };
        let row = (0..self.len())
            .find(|&row| ![Class::Unknown, guess.inferred.class].contains(&inferred(row).class))
            .unwrap_or(0);
        let (name, cell) = (&own.name, excerpt(cells.get(row)));
        let why = format!(
            "column {name}: '{cell}' is not like its first values, and the job cannot start again; name its type, as in {name}:text or {name}:num, or give files for the input and for -o"
        );
        Err(self.blame(Error::data(why).assuming(Assumed::Types), row))
    }
}
