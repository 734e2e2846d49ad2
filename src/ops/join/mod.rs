//! `join`. A side that fits in memory is a hash table, if the order of the result allows. Otherwise both inputs are shuffled,
//! the right one first, so that each key's right rows reach the reducer before its left rows.

mod bloom;
mod cells;
mod handover;
mod lookup;
mod pairs;
mod probe;
mod semi;
mod sides;
mod strategy;

use std::sync::Arc;

use self::sides::LEFT;
pub(super) use self::sides::match_types;
use self::strategy::Strategy;
pub(super) use self::strategy::start_both;
use super::deliver::Destination;
use super::plan::Plan;
use super::plan::step::{Outcome, Request, Step, summary};
use super::tables::Tables;
use crate::{Config, Format, Report, Result, Task};

/// Which rows a join keeps.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
pub enum JoinKind {
    /// Each pair of rows with the same key
    #[default]
    Inner,
    /// Those, and the left rows with no match
    Left,
    /// Those, and the right rows with no match
    Right,
    /// Those, and all rows with no match
    Full,
    /// The left records that have a match, as they were
    Semi,
    /// The left records that have no match, as they were
    Anti,
}

/// A join of two tables. The report counts `join`, `unmatched_left` and `unmatched_right`.
#[derive(Clone, Debug, Default)]
pub struct Join {
    /// How to read both inputs. Its two paths are the left and the right one; its filters test the left.
    pub tables: Tables,
    /// `COL[:TYPE][:desc],...`. By default, the whole record.
    pub by: Option<String>,
    /// The right input's columns, if they are not `by`. They have the types of the left ones.
    pub right_by: Option<String>,
    /// The right input's format, if it is not that of `tables` or of its extension.
    pub right_format: Option<Format>,
    /// Whether the right input has a header, if that is not as `tables` says.
    pub right_header: Option<bool>,
    /// Tests that a right record has to pass.
    pub right_filters: Vec<String>,
    /// Which rows to keep.
    pub kind: JoinKind,
    /// Gives the rows in the order of the left input, and then the right ones that have no match. By default they are
    /// sorted by key.
    pub input_order: bool,
}

/// The flags that a shuffled value starts with.
const IS_LEFT: u8 = 1;
/// Some part of the key is missing, so the row matches nothing.
const INCOMPLETE: u8 = 2;

#[inline(always)]
fn flags(side: usize, is_complete: bool) -> u8 {
    (if side == LEFT { IS_LEFT } else { 0 }) | if is_complete { 0 } else { INCOMPLETE }
}

impl Join {
    /// Joins the tables.
    pub fn run(&self, to: &Destination, config: &Config) -> Result<Report> {
        Plan::from(self.clone()).run(to, config)
    }

    pub(super) fn prepare(&self, request: &Request<'_>) -> Result<Step> {
        use JoinKind::{Anti, Inner, Left, Right, Semi};
        let (sides, kind, is_ordered) = (Arc::new(self.sides(request)?), self.kind, request.sees_order());
        let outcome: Arc<dyn Outcome> =
            if kind.keeps_records() { Arc::new(sides.sources[LEFT].clone()) } else { sides.clone() };
        let name = format!("{kind:?} join").to_lowercase();
        // A record of JSON has the right one's member under its own name where the left one lacks that.
        let is_fixed = !sides.writes_rows() || sides.sources[LEFT].format() != Format::JsonLines;
        let (sources, to) = (sides.sources.clone(), request.to.clone());
        let strategy = Strategy { sides, kind, is_ordered, input_order: self.input_order && is_ordered, to };
        let step = Step::new(summary(&name, self.by.as_deref()), &sources, outcome, move |run| strategy.start(run));
        let passes_tests = [matches!(kind, Inner | Left | Semi | Anti), matches!(kind, Inner | Right)];
        let passes_tests = passes_tests.map(|passes| passes && is_fixed);
        let needs_match = [matches!(kind, Inner | Right | Semi), matches!(kind, Inner | Left | Semi | Anti)];
        Ok(Step { passes_tests, needs_match, drops_order: !is_ordered, ..step })
    }
}

impl JoinKind {
    /// Whether the rows of the result are the left records.
    fn keeps_records(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }
}

/// The counters of the rows that have no match, on the left and on the right.
const UNMATCHED: [&str; 2] = ["unmatched_left", "unmatched_right"];

#[derive(Clone, Copy, Default)]
struct Unmatched {
    left: i64,
    right: i64,
}

impl Unmatched {
    fn count_in(self, task: &mut Task) {
        UNMATCHED.into_iter().zip([self.left, self.right]).for_each(|(name, count)| task.count("join", name, count));
    }
}
