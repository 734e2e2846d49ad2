//! `join`. A side that fits in memory is a hash table, if the order of the result allows. Otherwise both inputs are shuffled,
//! the right one first, so that each key's right rows reach the reducer before its left rows.

mod as_of;
mod bitmap;
mod bloom;
mod lookup;
mod pairs;
mod result;
mod semi;
mod sides;
mod strategy;

use self::as_of::AsOf;
pub(super) use self::sides::Sides;
use self::strategy::Strategy;
pub(super) use self::strategy::both_inputs;
use super::plan::{Plan, summary};
use super::refinement::projected;
use crate::frame::Keys;
use crate::plan::{Binder, Bound, Call, Destination, Estimate, Needs, Operator, Pipeline, Request, Step, Tables};
use crate::{Config, Format, Report, Result, Task};

const LEFT: usize = 0;
const RIGHT: usize = 1;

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
    /// `COL[:TYPE]`. Pairs each left row with the one right row of its key that has the greatest value here which is not above its own;
    /// of equal ones, the last. Without `by`, all rows have the same key. The rows are then sorted by key and by this.
    pub as_of: Option<String>,
    /// The right input's column, if it is not `as_of`.
    pub right_as_of: Option<String>,
    /// The most that those two values may differ by: a number, or a duration such as `1h`.
    pub within: Option<String>,
}

/// A shuffled value is a byte of these flags; the position of its row, if a second shuffle needs that; and the row.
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

    fn summary(&self) -> String {
        summary(&format!("{:?} join", self.kind).to_lowercase(), self.by.as_deref())
    }

    pub(super) fn bind(&self, binder: &mut Binder<'_>, request: Request<'_>) -> Result<Bound> {
        let (to, kind) = (request.to, self.kind);
        let (mut sides, columns) = (Sides::bind(self, None, binder, request)?, &mut binder.columns);
        let id = columns
            .add_step(&[LEFT, RIGHT].map(|side| (sides.inputs[side].scope.step, kind.keeps_unmatched(1 - side))));
        let (as_of, has_keys) = (AsOf::bind(self, &mut sides, columns)?, self.by.is_some() || self.as_of.is_some());
        let order = if !has_keys { sides.match_whole_rows(columns)? } else { None };
        let relation = if kind.keeps_records() {
            let [left, right] = sides.inputs.each_ref().map(|input| &input.scope.relation);
            if right.format() == Format::Lines
                && left.format() != Format::Lines
                && self.by.is_some()
                && sides.keys[RIGHT].parts.len() == 1
            {
                right.allow_list(columns);
            }
            sides.inputs[LEFT].project(columns, to, false)?;
            sides.inputs[LEFT].scope.relation.clone()
        } else if has_keys {
            sides.paired(kind, id, columns)?
        } else {
            sides.whole_rows(kind, order, id, columns)
        };

        Keys::prefer_words(&mut sides.keys, columns);
        let matcher = Matcher { summary: self.summary(), kind, keys: sides.keys, input_order: self.input_order };
        let [left, right] = sides.inputs.map(|input| binder.finish(input));
        let step = match as_of {
            Some(as_of) => {
                binder.task_memory = binder.task_memory.max(as_of::TASK_MEMORY);
                Step::new(id, as_of, vec![left.step, right.step])
            }
            None => Step::new(id, matcher, vec![left.step, right.step]),
        };
        let result = Bound { step, relation, context: left.context };
        if kind.keeps_records() { Ok(result) } else { projected(binder, result, to) }
    }
}

/// The step that joins.
struct Matcher {
    summary: String,
    kind: JoinKind,
    /// Equal values have equal keys on both sides.
    keys: [Keys; 2],
    input_order: bool,
}

impl Operator for Matcher {
    fn describe(&self, call: &Call<'_>) -> Vec<String> {
        vec![format!("{}{}", self.summary, if call.wanted.sees_order { "" } else { ", in no order" })]
    }

    fn needs(&self, side: usize, call: &Call<'_>) -> Needs {
        let is_in_result = side == LEFT || !self.kind.keeps_records();
        let passes_tests = is_in_result && !self.kind.keeps_unmatched(1 - side);
        Needs {
            columns: self.keys[side].columns().collect(),
            sees_order: call.wanted.sees_order && is_in_result,
            passes_tests,
        }
    }

    fn estimate(&self, call: &Call<'_>) -> Option<Estimate> {
        let sides = [call.input(LEFT).estimate()?, call.input(RIGHT).estimate()?];
        let bytes =
            |side: usize| sides[side].bytes * if self.kind.needs_match(side) { sides[1 - side].share } else { 1.0 };
        Some(Estimate { bytes: bytes(LEFT).max(bytes(RIGHT)), share: sides[LEFT].share * sides[RIGHT].share })
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        Ok(Strategy::new(self, call)?.start()?.unordered_if(!call.wanted.sees_order))
    }
}

impl JoinKind {
    /// Whether the rows of the result are the left records.
    fn keeps_records(self) -> bool {
        matches!(self, Self::Semi | Self::Anti)
    }

    /// Whether a row of `side` that has no match is paired with nulls.
    fn keeps_unmatched(self, side: usize) -> bool {
        self == Self::Full || self == [Self::Left, Self::Right][side]
    }

    /// Whether a row of `side` is of no use unless the other side has its key.
    fn needs_match(self, side: usize) -> bool {
        !self.keeps_unmatched(side) && (self, side) != (Self::Anti, LEFT)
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
