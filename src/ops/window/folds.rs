//! What the rows of a range come to. The fold of two neighbouring ranges follows from theirs, so ranges can be cut anywhere.

use std::ops::Range;
use std::rc::Rc;

use super::block::Block;
use crate::frame::{Aggregation, MISSING, Value as Number, WindowFunction};
use crate::ops::head::{HEAD, head_of};
use crate::value::decimal::{DECIMALS, Decimal};
use crate::value::distance::Point;
use crate::value::small::{POWERS, Small};
use crate::value::typed::packed::Cell;

/// The default is the fold of no rows.
pub(super) trait Fold: Clone + Default {
    /// That of one `row` of a block, for the call with the number `call`.
    fn of(block: &Block, call: usize, row: usize) -> Self;

    /// Takes in the rows that come right after its own.
    fn add(&mut self, later: &Self);

    /// Appends it as packed cells.
    fn write(&self, out: &mut Vec<u8>);

    /// Reads those cells. They count the rows from `first`.
    fn read(cells: &mut &[u8], first: u64) -> Self;
}

impl Block {
    /// The fold of some of its `rows` for a call.
    pub(super) fn fold<F: Fold>(&self, call: usize, rows: Range<usize>) -> F {
        let mut fold = F::default();
        rows.for_each(|row| fold.add(&F::of(self, call, row)));
        fold
    }
}

/// Evaluates `$body` with `$fold` as the type that `$function` folds its rows in, or else gives `$otherwise`.
macro_rules! with_fold {
    ($function:expr, $fold:ident => $body:expr, $otherwise:expr) => {{
        use $crate::frame::{Aggregation, WindowFunction};
        use $crate::ops::window::folds;

        match $function {
            WindowFunction::Aggregate(Aggregation::Count, _) => with_fold!(@ $fold = folds::Count, $body),
            WindowFunction::Aggregate(Aggregation::Sum | Aggregation::Mean, _) => with_fold!(@ $fold = folds::Total, $body),
            WindowFunction::Aggregate(Aggregation::Best, _) => with_fold!(@ $fold = folds::Best, $body),
            WindowFunction::Fill => with_fold!(@ $fold = folds::Latest, $body),
            WindowFunction::Rank | WindowFunction::DenseRank => with_fold!(@ $fold = folds::Ties, $body),
            WindowFunction::Session(_) => with_fold!(@ $fold = folds::Sessions, $body),
            WindowFunction::RowNumber | WindowFunction::Lead(_) => $otherwise,
        }
    }};
    (@ $fold:ident = $type:ty, $body:expr) => {{
        type $fold = $type;
        $body
    }};
}
pub(super) use with_fold;

pub(super) fn write_number(number: u64, out: &mut Vec<u8>) {
    Cell::Word(number.cast_signed()).push(out);
}

pub(super) fn read_number(cells: &mut &[u8]) -> u64 {
    if let Cell::Word(word) = Cell::take(cells) { word.cast_unsigned() } else { 0 }
}

pub(super) fn read_bytes<'c>(cells: &mut &'c [u8]) -> &'c [u8] {
    if let Cell::Text(bytes) | Cell::Nested(bytes) = Cell::take(cells) { bytes } else { &[] }
}

pub(super) fn write_point(point: Option<Point>, out: &mut Vec<u8>) {
    point.map(Point::to_le_bytes).as_ref().map_or(Cell::Null, |bytes| Cell::Text(bytes)).push(out);
}

pub(super) fn read_point(cells: &mut &[u8]) -> Option<Point> {
    read_bytes(cells).try_into().ok().map(Point::from_le_bytes)
}

/// A copy of an encoded key, in its order. A short one takes no allocation.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
struct OwnedKey {
    /// Its first bytes, filled up with zeros, and in the lowest byte how many those are.
    head: u128,
    rest: Option<Rc<[u8]>>,
}

impl OwnedKey {
    /// The key that is the first `len` of `bytes`.
    #[inline(always)]
    fn new(bytes: &[u8], len: usize) -> Self {
        Self {
            head: head_of(bytes, len) | len.min(HEAD) as u128,
            rest: if len > HEAD { Some(bytes[HEAD..len].into()) } else { None },
        }
    }

    #[inline(always)]
    fn of(keys: &crate::Cells<'_>, row: usize) -> Self {
        let [start, end] = keys.spans[row];
        Self::new(&keys.bytes[start as usize..], (end - start) as usize)
    }

    fn write(&self, out: &mut Vec<u8>) {
        let head = self.head.to_be_bytes();
        Cell::Text(&[&head[..head[HEAD].into()], self.rest.as_deref().unwrap_or_default()].concat()).push(out);
    }

    fn read(cells: &mut &[u8]) -> Self {
        let key = read_bytes(cells);
        Self::new(key, key.len())
    }
}

/// The number of values.
#[derive(Clone, Default)]
pub(super) struct Count(u64);

impl Fold for Count {
    #[inline(always)]
    fn of(block: &Block, call: usize, row: usize) -> Self {
        Self(block.operands[call].presence.get(row).is_none_or(|&has_value| has_value).into())
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        self.0 += later.0;
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_number(self.0, out);
    }

    fn read(cells: &mut &[u8], _: u64) -> Self {
        Self(read_number(cells))
    }
}

/// The exact sum of some values, with the most decimals of any.
#[derive(Clone, Default)]
pub(super) struct Total {
    count: u64,
    /// The sum is `units / 10^scale`, plus anything that has not fitted there.
    units: i128,
    scale: u32,
    rest: Option<Rc<Decimal>>,
}

impl Total {
    fn sum(&self) -> Decimal {
        let narrow = Decimal::new(self.units, self.scale.into());
        self.rest.as_ref().map_or_else(|| narrow.clone(), |rest| narrow.plus(rest))
    }

    fn of_sum(count: u64, sum: Decimal) -> Self {
        match sum.narrow() {
            Some((units, scale)) => Self { count, units, scale, rest: None },
            None => Self { count, rest: Some(sum.into()), ..Self::default() },
        }
    }

    /// The units at a `scale` that is not below its own.
    #[inline(always)]
    fn units_at(&self, scale: u32) -> Option<i128> {
        let power = || Some(i128::from(*POWERS.get((scale - self.scale) as usize)?));
        if scale == self.scale { Some(self.units) } else { self.units.checked_mul(power()?) }
    }
}

impl Fold for Total {
    #[inline(always)]
    fn of(block: &Block, call: usize, row: usize) -> Self {
        match block.operands[call].numbers.get(row) {
            Some(Number::Small(Small { units, scale: scale @ 0.. })) => {
                Self { count: 1, units: units.into(), scale: scale as u32, rest: None }
            }
            // A number that is too long has failed a check before.
            other => other.and_then(|own| own.decimal().ok()).map_or_else(Self::default, |sum| Self::of_sum(1, sum)),
        }
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        let (count, scale) = (self.count + later.count, self.scale.max(later.scale));
        match self.units_at(scale).zip(later.units_at(scale)).and_then(|(own, more)| own.checked_add(more)) {
            Some(units) if later.rest.is_none() => (self.count, self.units, self.scale) = (count, units, scale),
            _ => *self = Self::of_sum(count, self.sum().plus(&later.sum())),
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_number(self.count, out);
        self.sum()
            .for_each_part(|units, scale| [units, scale.into()].into_iter().for_each(|own| Cell::Word(own).push(out)));
    }

    fn read(cells: &mut &[u8], _: u64) -> Self {
        let (count, mut sum) = (read_number(cells), Decimal::from(0));
        while !cells.is_empty() {
            let [units, scale] = [(); 2].map(|()| read_number(cells).cast_signed());
            sum = sum.plus(&Decimal::new(units.into(), scale));
        }
        Self::of_sum(count, sum)
    }
}

/// The least key, and the first row that has it.
#[derive(Clone, Default)]
pub(super) struct Best(Option<(OwnedKey, u64)>);

impl Fold for Best {
    #[inline(always)]
    fn of(block: &Block, call: usize, row: usize) -> Self {
        let keys = &block.operands[call].keys;
        Self(if keys.get(row) == [MISSING] {
            None
        } else {
            Some((OwnedKey::of(keys, row), block.rows.start + row as u64))
        })
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        if later.0.as_ref().is_some_and(|(key, _)| self.0.as_ref().is_none_or(|(best, _)| key < best)) {
            self.clone_from(later);
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        if let Some((key, row)) = &self.0 {
            key.write(out);
            write_number(*row, out);
        }
    }

    fn read(cells: &mut &[u8], first: u64) -> Self {
        Self((!cells.is_empty()).then(|| (OwnedKey::read(cells), first + read_number(cells))))
    }
}

/// The last row that has a value.
#[derive(Clone, Default)]
pub(super) struct Latest(Option<u64>);

impl Fold for Latest {
    #[inline(always)]
    fn of(block: &Block, call: usize, row: usize) -> Self {
        Self(block.operands[call].presence[row].then_some(block.rows.start + row as u64))
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        self.0 = later.0.or(self.0);
    }

    fn write(&self, out: &mut Vec<u8>) {
        self.0.into_iter().for_each(|row| write_number(row, out));
    }

    fn read(cells: &mut &[u8], first: u64) -> Self {
        Self((!cells.is_empty()).then(|| first + read_number(cells)))
    }
}

/// The runs of rows that have equal keys.
#[derive(Clone, Default)]
pub(super) struct Ties {
    first: OwnedKey,
    last: OwnedKey,
    rows: u64,
    runs: u64,
    /// The rows before the last run.
    before_last: u64,
}

impl Fold for Ties {
    #[inline(always)]
    fn of(block: &Block, _: usize, row: usize) -> Self {
        let key = OwnedKey::of(&block.order, row);
        Self { first: key.clone(), last: key, rows: 1, runs: 1, before_last: 0 }
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        if self.rows == 0 {
            return self.clone_from(later);
        } else if later.rows == 0 {
            return;
        }
        let goes_on = self.last == later.first;
        if !goes_on || later.runs > 1 {
            self.before_last = self.rows + later.before_last;
        }
        self.last.clone_from(&later.last);
        (self.rows, self.runs) = (self.rows + later.rows, self.runs + later.runs - u64::from(goes_on));
    }

    fn write(&self, out: &mut Vec<u8>) {
        [&self.first, &self.last].into_iter().for_each(|key| key.write(out));
        [self.rows, self.runs, self.before_last].into_iter().for_each(|number| write_number(number, out));
    }

    fn read(cells: &mut &[u8], _: u64) -> Self {
        let [first, last] = [(); 2].map(|()| OwnedKey::read(cells));
        let [rows, runs, before_last] = [(); 3].map(|()| read_number(cells));
        Self { first, last, rows, runs, before_last }
    }
}

/// The runs of rows that each lie within a distance of the one before. Rows that have no time come last, and are in none.
#[derive(Clone, Default)]
pub(super) struct Sessions {
    count: u64,
    first: Point,
    /// The last point that would be in its last session.
    reach: Point,
}

impl Fold for Sessions {
    #[inline(always)]
    fn of(block: &Block, call: usize, row: usize) -> Self {
        let session = |first: Point| Self { count: 1, first, reach: first + block.operands[call].gap };
        block.clock[row].map_or_else(Self::default, session)
    }

    #[inline(always)]
    fn add(&mut self, later: &Self) {
        match (self.count, later.count) {
            (0, _) => self.clone_from(later),
            (_, 0) => {}
            _ => {
                (self.count, self.reach) =
                    (self.count + later.count - u64::from(later.first <= self.reach), later.reach)
            }
        }
    }

    fn write(&self, out: &mut Vec<u8>) {
        write_number(self.count, out);
        [self.first, self.reach].into_iter().for_each(|point| write_point(Some(point), out));
    }

    fn read(cells: &mut &[u8], _: u64) -> Self {
        let (count, [first, reach]) = (read_number(cells), [(); 2].map(|()| read_point(cells).unwrap_or(0)));
        Self { count, first, reach }
    }
}

/// The value of a call in one row.
pub(super) enum Value {
    Missing,
    Small(Small),
    Wide(Box<Decimal>),
    /// The operand's in this row.
    Of(u64),
}

impl Value {
    #[inline(always)]
    pub(super) fn count(count: u64) -> Self {
        Self::Small(Small { units: count as i64, scale: 0 })
    }
}

/// A fold that the value of a function is read from.
pub(super) trait Outcome: Fold {
    fn value(&self, function: WindowFunction) -> Value;
}

impl Outcome for Count {
    #[inline(always)]
    fn value(&self, _: WindowFunction) -> Value {
        Value::count(self.0)
    }
}

impl Outcome for Total {
    #[inline(always)]
    fn value(&self, function: WindowFunction) -> Value {
        let (small, count) = (Small::new(self.units, self.scale.into()).filter(|_| self.rest.is_none()), self.count);
        match function {
            _ if count == 0 => Value::Missing,
            WindowFunction::Aggregate(Aggregation::Mean, _) => {
                let mean = small.and_then(|sum| sum.over(Small { units: count as i64, scale: 0 }, DECIMALS + 1));
                mean.map_or_else(|| Value::Wide(self.sum().mean(count).into()), Value::Small)
            }
            _ => small.map_or_else(|| Value::Wide(self.sum().into()), Value::Small),
        }
    }
}

impl Outcome for Best {
    #[inline(always)]
    fn value(&self, _: WindowFunction) -> Value {
        self.0.as_ref().map_or(Value::Missing, |&(_, row)| Value::Of(row))
    }
}

impl Outcome for Latest {
    #[inline(always)]
    fn value(&self, _: WindowFunction) -> Value {
        self.0.map_or(Value::Missing, Value::Of)
    }
}

impl Outcome for Ties {
    #[inline(always)]
    fn value(&self, function: WindowFunction) -> Value {
        Value::count(if matches!(function, WindowFunction::Rank) { self.before_last + 1 } else { self.runs })
    }
}

impl Outcome for Sessions {
    #[inline(always)]
    fn value(&self, _: WindowFunction) -> Value {
        Value::count(self.count)
    }
}
