//! A column of instants, and how one is parsed.

use super::column::{ColumnId, Conventions};
use super::profile::{Profile, note};
use super::{Fault, Frame, Vector};
use crate::Cells;
use crate::value::dates::parse_dates;
use crate::value::time::{self, Dates, Instant, ParsedTime};
use crate::value::{ValueError, is_missing_mark};

pub(super) type Times = Vec<Option<Instant>>;

const OTHER_ORDER: ValueError = ValueError::as_it("has its day and month in another order than the rest of its column")
    .advise("--dates says which order is right, and --skip-bad then drops the records that have the other");

/// The text of a column of times.
pub(super) fn cells<'f, 'a>(frame: &'f Frame<'a>, column: ColumnId) -> &'f Cells<'a> {
    &frame.text(frame.columns[column].as_time.unwrap_or(column)).values
}

/// Reads a value that a column has, or is compared with. Four digits alone are a year.
pub(super) fn parse_cell(cell: &[u8], profile: &Profile, conventions: &Conventions) -> Result<ParsedTime, ValueError> {
    if matches!(cell, [b'1' | b'2', b'0'..=b'9', b'0'..=b'9', b'0'..=b'9']) && conventions.dates != Some(Dates::Unix) {
        return time::parse(&[cell, b"-01"].concat(), None);
    }
    match time::parse(cell, conventions.dates) {
        Err(time::TWO_ORDERS) if profile.order.is_some() => time::parse(cell, profile.order),
        parsed => parsed,
    }
}

/// Reads a column's text as times.
pub(super) fn parse(frame: &Frame<'_>, column: ColumnId) -> Vector<Times> {
    let (conventions, profile) = (&frame.columns[column].conventions, &frame.columns[column].profile);
    let (zone, mut faults) = (conventions.zone.as_ref(), frame.text(column).faults.clone());
    let mut parse_other = |row: usize, cell: &[u8]| {
        let written = parse_cell(cell, profile, conventions).and_then(|written| {
            let Some(order) = written.order else { return Ok(written) };
            if conventions
                .dates
                .filter(|&dates| dates != Dates::Unix)
                .or(profile.order)
                .is_some_and(|usual| usual != order)
            {
                return Err(OTHER_ORDER);
            }
            frame.columns[column]
                .seen
                .iter()
                .for_each(|seen| note(&seen.orders[usize::from(order == Dates::MonthFirst)]));
            Ok(written)
        });
        written.map_err(|why| faults.extend((!is_missing_mark(cell)).then_some(Fault { row, column, why }))).ok()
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
