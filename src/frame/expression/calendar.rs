//! Arithmetic on times, and the parts of a time.

use super::arithmetic::Operator;
use super::{Constant, Function, Parser, merged};
use crate::frame::column::{ColumnId, Form, Node};
use crate::frame::times::{self, Times};
use crate::frame::typed::RANGE;
use crate::frame::{Assumption, Fault, Frame, Numbers, Vector};
use crate::value::ValueError;
use crate::value::decimal::Decimal;
use crate::value::period::on_the_clock;
use crate::value::small::{POWERS, Small};
use crate::value::time::Instant;
use crate::value::typed::{Class, Field, Kind, Series, Stored};
use crate::{Cells, Result};

const NANOS: i128 = POWERS[9] as i128;
const TOO_FAR: ValueError = ValueError::as_it("moves a time out of the range of times");

impl Parser<'_> {
    /// The column of a sum or a difference, if one of its operands is a time.
    pub(super) fn with_times(
        &mut self,
        text: &str,
        operator: Operator,
        [left, right]: [ColumnId; 2],
    ) -> Result<Option<ColumnId>> {
        if !matches!(operator, Operator::Add | Operator::Subtract) {
            return Ok(None);
        }
        let classes = [left, right].map(|column| self.class_in_a_sum(column));
        if classes.contains(&Class::Time) {
            // Only its values can show whether the other is a time too.
            let mut unknown = [left, right].into_iter().zip(classes).filter(|(_, class)| *class == Class::Unknown);
            unknown.try_for_each(|(column, _)| self.columns.rely(column, Assumption::Class))?;
        }
        match (operator, classes) {
            (Operator::Subtract, [Class::Time, Class::Time] | [Class::Unknown, Class::Time])
            | (Operator::Subtract, [Class::TimeOfDay, Class::TimeOfDay]) => {
                self.add(text, Node::Call(Function::Elapsed), &[left, right]).map(Some)
            }
            (Operator::Add, [Class::Time, Class::Time]) => Err(self.wrong(text, "two times cannot be added")),
            (_, [Class::Time, _]) => self.shifted(text, [left, right], operator == Operator::Subtract).map(Some),
            (Operator::Add, [_, Class::Time]) => self.shifted(text, [right, left], false).map(Some),
            _ => Ok(None),
        }
    }

    /// What the values of an operand are. Text in quotes that spells a time becomes one.
    fn class_in_a_sum(&mut self, column: ColumnId) -> Class {
        let own = &mut self.columns[column];
        if let Node::Constant(constant) = &mut own.node
            && let Constant { text, number: None, time, .. } = &mut **constant
            && text.iter().any(|byte| !byte.is_ascii_digit() && *byte != b'.')
            && let Ok(parsed) = times::parse_cell(text, &own.profile.inferred, &own.conventions)
        {
            *time = Some(parsed.instant(own.conventions.zone.as_ref()));
            return Class::Time;
        }
        own.profile.inferred.seems
    }

    /// The column of a time that is so many seconds later than another, or earlier if it goes `back`.
    pub(super) fn shifted(&mut self, text: &str, operands: [ColumnId; 2], back: bool) -> Result<ColumnId> {
        let (column, time) = (self.add(text, Node::Shifted { back }, &operands)?, &self.columns[operands[0]]);
        let has_zone = time.conventions.zone.is_some();
        let kind = match time.kind() {
            Some(&Kind::Timestamp { digits, is_utc }) => {
                Kind::Timestamp { digits: digits.max(6), is_utc: is_utc || has_zone }
            }
            Some(Kind::Date) => Kind::Timestamp { digits: 6, is_utc: has_zone },
            _ => return Ok(column),
        };
        (self.columns[column].form, self.columns[column].field) = (Form::Typed, Some(Field::new(text, kind).into()));
        Ok(column)
    }
}

/// A column as times, or as times since midnight if it has those.
fn instants<'f>(frame: &'f Frame<'_>, column: ColumnId) -> &'f Vector<Times> {
    match frame.columns[column].profile.inferred.seems {
        Class::TimeOfDay => frame.times_of_day(column),
        _ => frame.times(column),
    }
}

fn nanos_of(time: Instant) -> i128 {
    i128::from(time.seconds) * NANOS + i128::from(time.nanos)
}

/// The seconds from the second of two times to the first, with no zeros at the end of their fractions.
pub(super) fn elapsed(frame: &Frame<'_>, operands: [ColumnId; 2]) -> Vector<Numbers> {
    let ([ends, starts], mut values) = (operands.map(|own| instants(frame, own)), Numbers::missing(frame.len()));
    for (row, pair) in ends.values.iter().zip(&starts.values).enumerate() {
        let (&Some(end), &Some(start)) = pair else { continue };
        if end.nanos == start.nanos {
            values.small[row] = Small { units: end.seconds - start.seconds, scale: 0 };
            continue;
        }
        let nanos = i64::from(end.nanos) - i64::from(start.nanos);
        let zeros = (1..9).take_while(|&zeros| nanos % POWERS[zeros] == 0).count();
        let units = i128::from(end.seconds - start.seconds) * i128::from(POWERS[9 - zeros]);
        values.set_decimal(row, &Decimal::new(units + i128::from(nanos / POWERS[zeros]), 9 - zeros as i64));
    }
    Vector { values, faults: merged(ends.faults.iter().chain(&starts.faults)) }
}

/// The year, the month or another part of each time, on the clocks of its zone.
pub(super) fn parts(frame: &Frame<'_>, column: ColumnId, part: Function) -> Vector<Numbers> {
    let is_of_the_day = matches!(part, Function::Hour | Function::Minute);
    let times = if is_of_the_day { instants(frame, column) } else { frame.times(column) };
    let own = &frame.columns[column];
    let zone = own.conventions.zone.as_ref().filter(|_| own.profile.inferred.seems != Class::TimeOfDay);
    let part = |time: Instant| {
        let shown = on_the_clock(time.seconds, zone);
        let units = match part {
            Function::Year => shown.year().into(),
            Function::Month => shown.month().into(),
            Function::Day => shown.day().into(),
            Function::Hour => shown.hour().into(),
            Function::Minute => shown.minute().into(),
            _ => shown.weekday().to_monday_one_offset().into(),
        };
        Small { units, scale: 0 }
    };
    times.map(|times| Numbers::of_small(times.iter().map(|time| time.map_or(Small::MISSING, part)).collect()))
}

/// The values of a [shifted](Node::Shifted) column. Its seconds are rounded to microseconds, which every format holds.
pub(super) fn shifted(frame: &Frame<'_>, column: ColumnId, back: bool) -> Vector<Times> {
    let operands = &frame.columns[column].operands;
    let (times, seconds, mut faults) = (frame.times(operands[0]), frame.numbers(operands[1]), Vec::new());
    let shift = |time: Instant, seconds: Decimal| {
        let nanos = nanos_of(time).checked_add(seconds.units(6)?.checked_mul(if back { -1000 } else { 1000 })?)?;
        let seconds = i64::try_from(nanos.div_euclid(NANOS)).ok().filter(|seconds| RANGE.contains(seconds))?;
        Some(Instant { seconds, nanos: nanos.rem_euclid(NANOS) as u32 })
    };
    let value = |(row, time): (usize, &Option<Instant>)| {
        if let (&Some(time), Small { units, scale: 0 }) = (time, seconds.values.small[row])
            && let seconds = time.seconds + if back { -units } else { units }
            && RANGE.contains(&seconds)
        {
            return Some(Instant { seconds, ..time });
        }
        let (time, by) = time.zip(seconds.values.decimal(row))?;
        let shifted = by.ok().and_then(|by| shift(time, by));
        faults.extend(shifted.is_none().then_some(Fault { row, column: operands[1], why: TOO_FAR }));
        shifted
    };
    let values = times.values.iter().enumerate().map(value).collect();
    Vector { values, faults: merged(times.faults.iter().chain(&seconds.faults).chain(&faults)) }
}

/// The same as text. A time is in UTC, and ends in `Z`, if the one that it comes from has a zone.
pub(super) fn shifted_text(frame: &Frame<'_>, column: ColumnId) -> Vector<Cells<'static>> {
    let operand = frame.columns[column].operands[0];
    let (own, cells) = (&frame.columns[operand], times::cells(frame, operand));
    let has_zone = |row| {
        own.conventions.zone.is_some() || times::parse_own(cells.get(row), own).is_ok_and(|time| !time.is_local())
    };
    frame.times(column).map(|all| {
        Cells::written(all.len(), |row, out| {
            all[row].into_iter().for_each(|time| times::write(time, has_zone(row), out))
        })
    })
}

/// The same as timestamps with so many `digits` in their fractions.
pub(in crate::frame) fn shifted_series(frame: &Frame<'_>, column: ColumnId, digits: u8) -> Vector<Series<'static>> {
    let Vector { values: times, faults } = frame.times(column);
    let (unit, mut faults) = (POWERS[usize::from(digits)], faults.clone());
    let word = |(row, time): (usize, &Option<Instant>)| {
        let Instant { seconds, nanos } = time.unwrap_or_default();
        let word = seconds.checked_mul(unit).and_then(|own| own.checked_add(i64::from(nanos) / (POWERS[9] / unit)));
        faults.extend(word.is_none().then_some(Fault { row, column: frame.columns[column].operands[1], why: TOO_FAR }));
        word.unwrap_or(0)
    };
    let values = Stored::Words(times.iter().enumerate().map(word).collect());
    let nulls = if times.contains(&None) { times.iter().map(Option::is_none).collect() } else { Vec::new() };
    Vector { values: Series { nulls, ..values.into() }, faults }
}
