//! `join --as-of`: pairs each left row with the latest right row of its key that is not after it.
//!
//! The right rows are sorted and stored. If they fit in memory and the left ones need no sort for the result, those are looked up as
//! they come. Otherwise they are sorted too, and each task looks its rows up in one stored block after another.

mod table;

use self::table::{FirstKey, Table};
use super::sides::{Sides, matching_keys};
use super::{Join, JoinKind, LEFT, RIGHT, UNMATCHED};
use crate::base::memory::MIB;
use crate::format::text::escapes::find_unescaped;
use crate::frame::{Check, Columns, Frame, Key, Keys, Layout, Type};
use crate::ops::clock::measured;
use crate::ops::sort::sorted;
use crate::plan::{Call, JoinBuilder, Needs, Next, Operator, Parts, PerThread, Pipeline, Rereadable, Stored};
use crate::value::distance::{Distance, Point};
use crate::value::typed::Class;
use crate::{Error, Result, Tally, TaskResult};

/// What a task takes for a block of the right side.
pub(super) const TASK_MEMORY: usize = MIB;

/// The keys of one side.
struct Side {
    /// Those that have to be equal, that of the times, and both together.
    group: Keys,
    time: Keys,
    order: Keys,
    /// Its times as they are measured, if the distance is limited.
    clock: Option<Key>,
}

pub(super) struct AsOf {
    summary: String,
    sides: [Side; 2],
    within: Option<Point>,
    keeps_unmatched: bool,
    /// The positions of the left rows, if the result is to be in their order.
    position: Option<Keys>,
}

/// The order of text would pair the wrong rows of numbers or times that have a stray cell or a spelling in doubt. So unless their type is
/// named, such `times` are read as what they seem to be, and a cell that is not is an error.
fn avoid_text(times: &mut [Keys; 2], sides: &mut Sides, columns: &Columns) {
    let key = &times[LEFT].parts[0];
    if columns.is_draft || key.kind != Type::Text || key.type_name.is_some() {
        return;
    }
    let seems = times.each_ref().map(|keys| columns[keys.parts[0].column].profile.inferred.seems);
    let kinds = [(Class::Time, Type::Time), (Class::TimeOfDay, Type::TimeOfDay)];
    let kind = kinds.into_iter().find(|(class, _)| seems.contains(class)).map_or(Type::Num, |(_, kind)| kind);
    for (keys, input) in times.iter_mut().zip(&mut sides.inputs) {
        *keys = Keys::new(vec![Key { kind, ..keys.parts[0].clone() }]);
        input.scope.checks.push((Check::Key(keys.parts[0].clone()), true));
    }
}

impl AsOf {
    /// The step for `join`, if that is an as-of join.
    pub(super) fn bind(join: &Join, sides: &mut Sides, columns: &mut Columns) -> Result<Option<Self>> {
        let Some(as_of) = &join.as_of else {
            let is_stray = join.right_as_of.is_some() || join.within.is_some();
            return if is_stray { Err(Error::usage("--right-as-of and --within need --as-of")) } else { Ok(None) };
        };
        if !matches!(join.kind, JoinKind::Inner | JoinKind::Left) {
            return Err(Error::usage("with --as-of, --kind is inner or left"));
        }
        let is_one = |spec: &String| Key::parse(spec, Type::Natural).is_ok_and(|key| !key.descending);
        if ![as_of]
            .into_iter()
            .chain(&join.right_as_of)
            .all(|spec| is_one(spec) && find_unescaped(spec, b",").is_none())
        {
            return Err(Error::usage("--as-of takes one column, as COL[:TYPE]"));
        }
        let mut times = matching_keys([Some(as_of), join.right_as_of.as_ref()], &mut sides.inputs, columns)?;
        avoid_text(&mut times, sides, columns);
        let parse = |text: &String| {
            Distance::parse(text).ok_or_else(|| Error::usage(format!("--within {text}: {}", Distance::EXPECTED)))
        };
        let within = join.within.as_ref().map(parse).transpose()?;
        let mut clocks = [None, None];
        for (side, distance) in [LEFT, RIGHT].into_iter().filter_map(|side| Some((side, within?))) {
            clocks[side] = Some(measured(&times[side].parts[0], distance, &mut sides.inputs[side].scope, columns)?);
        }
        let order = [LEFT, RIGHT].map(|side| Keys::new([&sides.keys[side].parts[..], &times[side].parts].concat()));
        let mut keys = [sides.keys.clone(), times, order];
        keys.iter_mut().for_each(|both| Keys::prefer_words(both, columns));
        let side = |side: usize| {
            let [group, time, order] = keys.each_ref().map(|both| both[side].clone());
            Side { group, time, order, clock: clocks[side].clone() }
        };
        let position = join.input_order.then(|| Key::of(columns.positions(sides.inputs[LEFT].scope.step), Type::Num));
        Ok(Some(Self {
            summary: format!("{} as of {as_of}", join.summary()),
            sides: [side(LEFT), side(RIGHT)],
            within: within.map(|distance| distance.size),
            keeps_unmatched: join.kind == JoinKind::Left,
            position: position.map(|key| Keys::new(vec![key]).preferring_words(columns)),
        }))
    }

    /// The right rows that can have a match, in order. The columns of their keys come first, which the second result has.
    fn right_rows<'p>(&'p self, call: &Call<'p>) -> Result<(Stored, Layout, Layout)> {
        let (mut input, side, columns) = (call.input(RIGHT), &self.sides[RIGHT], call.columns());
        input.wanted.leading = columns.supplied_by(call.input_step(RIGHT), &side.order.columns().collect::<Vec<_>>());
        let (keys, layout) =
            (Layout::new(input.wanted.leading.clone()), input.wanted.layout(columns, &input.wanted.columns));
        let complete =
            input.start()?.then(|frame, next| frame.with_rows(&side.order.encoder(frame).completeness(), next));
        let rows = sorted(complete, &side.order, layout.clone(), (false, Parts::default()), columns);
        Stored::fill_noting(rows, layout.clone(), FirstKey(side, &keys, columns), call.run)
            .map(|rows| (rows, keys, layout))
    }

    /// Calls `next` with each of some left rows beside its match in `table`, and counts those that have none.
    fn pair(
        &self,
        frame: &Frame<'_>,
        table: &Table,
        (layout, unmatched): (&Layout, &Tally),
        next: Next<'_>,
    ) -> TaskResult {
        let (mut pairs, matches) =
            (JoinBuilder::new(frame, layout, false), table.find(&self.sides[LEFT], frame, self.within)?);
        unmatched.add(matches.iter().filter(|place| place.is_none()).count() as u64);
        for (row, place) in (0..).zip(matches).filter(|(_, place)| self.keeps_unmatched || place.is_some()) {
            pairs.add(row, &table.rows, place.unwrap_or_default(), next)?;
        }
        pairs.flush(&table.rows, next)
    }
}

impl Operator for AsOf {
    fn describe(&self, _: &Call<'_>) -> Vec<String> {
        vec![self.summary.clone()]
    }

    fn needs(&self, side: usize, call: &Call<'_>) -> Needs {
        let columns = self.sides[side].order.columns().collect();
        Needs { columns, sees_order: side == RIGHT || call.wanted.sees_order, passes_tests: side == LEFT }
    }

    fn start<'p>(&'p self, call: &Call<'p>) -> Result<Pipeline<'p>> {
        let ((rows, keys, layout), columns, unmatched) = (self.right_rows(call)?, call.columns(), Tally::default());
        let (counted, right, config) = (unmatched.clone(), &self.sides[RIGHT], &call.run.config);
        call.run.finally(move |report| report.counters.add("join", UNMATCHED[LEFT], counted.get() as i64));
        let (mut left, is_ordered) = (call.input(LEFT), call.wanted.sees_order);
        let memory = Table::memory_for(&rows);
        if (!is_ordered || self.position.is_some()) && memory <= (config.budget() / 8).min(1 << 30) {
            let pipeline =
                Rereadable::once(left)?.reserving(memory).unordered_if(!is_ordered).counting([unmatched.clone()]);
            let table = Table::read(&rows, 0..rows.block_count(), (right, &keys), columns)?;
            return Ok(pipeline.then(move |frame, next| self.pair(frame, &table, (&layout, &unmatched), next)));
        }

        let position = self.position.as_ref().filter(|_| is_ordered);
        left.wanted.columns.extend(position.iter().flat_map(|key| key.columns()));
        let parts = if position.is_some() { Parts::default() } else { call.wanted.parts };
        let carried = Layout::moved(columns, left.wanted.columns.clone());
        let (tables, threads) = (PerThread::<Option<Table>>::new(), config.max_threads());
        let paired = sorted(left.start()?, &self.sides[LEFT].order, carried, (false, parts), columns)
            .counting([unmatched.clone()])
            .then(move |frame, next| {
                tables.with(threads, |table| {
                    Table::for_each_block(table, &rows, (&self.sides, &keys), frame, |frame, table| {
                        self.pair(frame, table, (&layout, &unmatched), next)
                    })
                })
            });
        Ok(match position {
            Some(key) => sorted(
                paired,
                key,
                Layout::moved(columns, call.wanted.columns.clone()),
                (false, call.wanted.parts),
                columns,
            ),
            None => paired.unordered_if(!is_ordered),
        })
    }
}
