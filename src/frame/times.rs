//! A column of instants, and how one is parsed.

use std::borrow::Cow;

use super::columns::{ColumnId, Conventions};
use super::profile::{ColumnProfile, note};
use super::{Fault, Frame, Vector};
use crate::value::dates::parse_dates;
use crate::value::time::{self, Dates, Instant, ParsedTime};
use crate::value::{ValueError, is_missing_mark};
use crate::{Cells, Format};

pub(super) type Times = Vec<Option<Instant>>;

const OTHER_ORDER: ValueError = ValueError::as_it("has its day and month in another order than the rest of its column")
    .advise("--dates says which order is right, and --skip-bad then drops the records that have the other");

/// The text of a column of times. Blanks split a log's `2026-03-14 3:09:26 PM` in three, and a time takes all of them.
pub(super) fn cells<'f, 'a>(frame: &'f Frame<'a>, column: ColumnId) -> Cow<'f, Cells<'a>> {
    let (cells, schema) = (&frame.text(column).values, frame.batch.schema());
    let is_split = schema.format == Format::Lines && schema.separator.is_none_or(|separator| separator == b' ');
    let (Cow::Borrowed(data), true) =
        (&cells.bytes, is_split && frame.batch.is_split() && frame.field(column).is_some())
    else {
        return Cow::Borrowed(cells);
    };
    let extend =
        |(&[start, end], row): (&[u32; 2], &crate::text::RowSpan)| match &data[start as usize..row.end as usize] {
            line if start < end && !is_missing_mark(&line[..(end - start) as usize]) => {
                [start, start + time::extent(line, (end - start) as usize) as u32]
            }
            _ => [start, end],
        };
    Cow::Owned(Cells::within(data, cells.spans.iter().zip(&*frame.rows).map(extend).collect()))
}

/// Reads a value that a column has, or is compared with. Four digits alone are a year.
pub(super) fn parse_cell(
    cell: &[u8],
    profile: &ColumnProfile,
    conventions: &Conventions,
) -> Result<ParsedTime, ValueError> {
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
    let (conventions, profile) = (&frame.columns.conventions, frame.columns.profile(column));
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
            frame
                .columns
                .seen(column)
                .into_iter()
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
    let (mut values, mut instant) = (parse_dates(&cells), instant);
    if values.iter().fold(false, |any, time| any | time.is_none()) {
        let others = values.iter_mut().enumerate().filter(|(_, time)| time.is_none());
        others.for_each(|(row, time)| *time = instant((row, cells.get(row))));
    }
    Vector { values, faults }
}
