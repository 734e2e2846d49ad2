//! A column of instants, and how one is parsed.

use super::column::{Column, ColumnId};
use super::profile::note;
use super::{Fault, Frame, Key, Type, Vector};
use crate::value::dates::parse_dates;
use crate::value::distance::{Point, point_of_number, point_of_time};
use crate::value::time::{self, DAY, Dates, Instant, ParsedTime};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Class, Inference, Kind, render};
use crate::value::{Conventions, ValueError};
use crate::{Cells, Result};

pub(super) type Times = Vec<Option<Instant>>;

const OTHER_ORDER: ValueError = ValueError::as_it("has its day and month in another order than the rest of its column")
    .advise("--dates says which order is right, and --skip-bad then drops the records that have the other");
const NO_DISTANCE: ValueError =
    ValueError::as_it("is too large to measure a distance from").advise("the limit is 19 digits before the point");
const NO_TIME_OF_DAY: ValueError = ValueError::as_it("is not a time of day");

/// The text of a column of times.
pub(super) fn cells<'f, 'a>(frame: &'f Frame<'a>, column: ColumnId) -> &'f Cells<'a> {
    &frame.text(frame.columns[column].as_time.unwrap_or(column)).values
}

/// Reads a value that a column has, or is compared with. Four digits alone are a year.
pub(crate) fn parse_cell(
    cell: &[u8],
    inferred: &Inference,
    conventions: &Conventions,
) -> Result<ParsedTime, ValueError> {
    if let Some(time) = time::parse_iso(cell) {
        return Ok(time);
    } else if matches!(cell, [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9'])
        && conventions.dates != Some(Dates::Unix)
    {
        return time::parse(&[cell, b"-01"].concat(), None);
    }
    match time::parse_in_unit(cell, conventions.dates, inferred.unit) {
        Err(time::TWO_ORDERS) if inferred.order.is_some() => time::parse(cell, inferred.order),
        parsed => parsed,
    }
}

/// Reads a cell of `column`, which has to agree with its others.
pub(super) fn parse_own(cell: &[u8], column: &Column) -> Result<ParsedTime, ValueError> {
    const OTHER_UNIT: ValueError = ValueError::as_it("is a Unix time in a finer unit than the first ones").ambiguous();
    let (inferred, conventions) = (&column.profile.inferred, &column.conventions);
    let time = parse_cell(cell, inferred, conventions).map_err(|why| {
        // Among times, a short number is no Unix time that is only in doubt.
        let is_stray = cell.iter().all(u8::is_ascii_digit) && !matches!(inferred.class, Class::Number | Class::Unknown);
        ValueError { is_ambiguous: why.is_ambiguous && !is_stray, ..why }
    })?;
    match (time.order, conventions.dates.filter(|&dates| dates != Dates::Unix), inferred.order) {
        (Some(own), Some(given), _) if own != given => return Err(OTHER_ORDER),
        (Some(own), None, Some(usual)) if own != usual => return Err(OTHER_ORDER.ambiguous()),
        _ => {}
    }
    match (time.unit, inferred.unit, &column.seen) {
        (Some(own), Some(usual), _) if own > usual => return Err(OTHER_UNIT),
        (Some(own), None, Some(seen)) => note(&seen.units[usize::from(own / 3)]),
        _ => {}
    }
    Ok(time)
}

/// Reads a column's text as times since midnight.
pub(super) fn parse_times_of_day(frame: &Frame<'_>, column: ColumnId) -> Vector<Times> {
    let (text, conventions) = (frame.text(column), &frame.columns[column].conventions);
    let (values, mut faults) =
        (text.values.iter().map(time::parse_time_of_day).collect::<Times>(), text.faults.clone());
    let bad = (0..frame.len()).filter(|&row| values[row].is_none() && !conventions.is_missing(text.values.get(row)));
    faults.extend(bad.map(|row| Fault { row, column, why: NO_TIME_OF_DAY }));
    Vector { values, faults }
}

/// Reads a column's text as times.
pub(super) fn parse(frame: &Frame<'_>, column: ColumnId) -> Vector<Times> {
    let own = &frame.columns[column];
    let (zone, mut faults) = (own.conventions.zone.as_ref(), frame.text(column).faults.clone());
    let mut parse_other = |row: usize, cell: &[u8]| {
        let is_missing = || own.conventions.is_missing(cell);
        parse_own(cell, own).map_err(|why| faults.extend((!is_missing()).then_some(Fault { row, column, why }))).ok()
    };
    let instant =
        |(row, cell)| time::parse_iso(cell).or_else(|| parse_other(row, cell)).map(|written| written.instant(zone));
    let cells = cells(frame, column);
    if zone.is_some() || cells.iter().take(8).all(|cell| cell.len() != 10) {
        return Vector { values: cells.iter().enumerate().map(instant).collect(), faults };
    }
    let (mut values, mut instant) = (parse_dates(cells), instant);
    if values.iter().fold(false, |any, time| any | time.is_none()) {
        let others = values.iter_mut().enumerate().filter(|(_, time)| time.is_none());
        others.for_each(|(row, time)| *time = instant((row, cells.get(row))));
    }
    Vector { values, faults }
}

/// Writes a time as ISO 8601 spells it, with a `Z` if it `is_utc`.
pub(super) fn write(time: Instant, is_utc: bool, out: &mut Vec<u8>) {
    render::text(&Kind::Date, Cell::Word(time.seconds.div_euclid(DAY)), out);
    out.push(b'T');
    write_clock(time, out);
    out.extend(is_utc.then_some(b'Z'));
}

/// Writes its time of day.
pub(super) fn write_clock(time: Instant, out: &mut Vec<u8>) {
    let nanos = time.seconds.rem_euclid(DAY) * 1_000_000_000 + i64::from(time.nanos);
    render::text(&Kind::Time { digits: 9 }, Cell::Word(nanos), out);
}

impl Frame<'_> {
    /// The values of a key of times or of numbers as points on a line, on which they rise in the order of the key.
    pub(crate) fn points(&self, key: &Key) -> Result<Vec<Option<Point>>> {
        let sign = if key.descending { -1 } else { 1 };
        let times = match key.kind {
            Type::Num => None,
            Type::TimeOfDay => Some(self.times_of_day(key.column)),
            _ => Some(self.times(key.column)),
        };
        if let Some(times) = times {
            return Ok(times.values.iter().map(|time| time.map(|time| sign * point_of_time(time))).collect());
        }
        let numbers = &self.numbers(key.column).values;
        let point = |row: usize| {
            let point = numbers.decimal(row)?.ok().as_ref().and_then(point_of_number).map(|point| sign * point);
            Some(point.ok_or_else(|| self.explain(Fault { row, column: key.column, why: NO_DISTANCE })))
        };
        (0..self.len()).map(|row| point(row).transpose()).collect()
    }
}
