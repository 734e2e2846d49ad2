//! A column of instants, and how one is parsed.

use super::column::{Column, ColumnId};
use super::profile::note;
use super::{Fault, Frame, Vector};
use crate::Cells;
use crate::value::dates::parse_dates;
use crate::value::time::{self, Dates, Instant, ParsedTime};
use crate::value::typed::{Class, Inference};
use crate::value::{Conventions, ValueError};

pub(super) type Times = Vec<Option<Instant>>;

const OTHER_ORDER: ValueError = ValueError::as_it("has its day and month in another order than the rest of its column")
    .advise("--dates says which order is right, and --skip-bad then drops the records that have the other");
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
    if matches!(cell, [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']) && conventions.dates != Some(Dates::Unix) {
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
