//! What a frame takes straight from a column that has a type, with no text in between.

use std::borrow::Cow;

use super::numbers::of_long;
use super::times::Times;
use super::{ColumnId, Fault, Frame, Vector};
use crate::Cells;
use crate::value::ValueError;
use crate::value::long::Long;
use crate::value::small::{POWERS, Small};
use crate::value::time::{DAY, Instant};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Kind, Series, Stored, render};

pub(super) const NOT_JSON: ValueError = ValueError::as_it("is no value of JSON");
const OUT_OF_RANGE: ValueError = ValueError::as_it("is outside the years -9999 to 9999");

impl Frame<'_> {
    /// The word of each row, and -1 for a null, if a column is one of words.
    pub(crate) fn words(&self, column: ColumnId) -> Option<Vec<i64>> {
        self.series(column)?.0.map_words(-1, |word| word)
    }

    /// A column as the text of a key.
    ///
    /// In a typed table the empty string is a value, and only null is missing. So a zero goes before it, and before any
    /// other string that starts with one, which keeps their order. [`unpadded`] takes it off.
    pub(super) fn key_text(&self, column: ColumnId) -> Cow<'_, Cells<'_>> {
        let (cells, series) = (&self.text(column).values, self.series(column));
        let is_padded = |row: usize| match cells.get(row).first() {
            Some(&first) => first == 0,
            None => series.is_some_and(|(series, _)| !series.is_null(row)),
        };
        if series.is_none() || !(0..cells.len()).any(is_padded) {
            return Cow::Borrowed(cells);
        }
        Cow::Owned(Cells::written(cells.len(), |row, out| {
            out.extend(is_padded(row).then_some(0));
            out.extend_from_slice(cells.get(row));
        }))
    }
}

/// The cell whose [key](Frame::key_text) has `text`.
pub(super) fn unpadded(text: &[u8]) -> Cell<'_> {
    text.strip_prefix(&[0]).map_or(Cell::of_text(text), Cell::Text)
}

/// A typed column as JSON spells it. What JSON cannot hold is a fault, and a string.
pub(super) fn json(series: &Series<'_>, kind: &Kind, column: ColumnId) -> Vector<Cells<'static>> {
    let mut faults = Vec::new();
    let values = Cells::written(series.len(), |row, out| {
        let start = out.len();
        if !series.is_null(row) && render::json(kind, series.cell(row), out).is_err() {
            out.truncate(start);
            render::text(kind, series.cell(row), out);
            let text = out.split_off(start);
            crate::value::text::json::write_string(crate::value::text::as_text(&text).as_bytes(), out);
            faults.push(Fault { row, column, why: NOT_JSON });
        }
    });
    Vector { values, faults }
}

/// A column of integers or decimals, unless a decimal has more digits than a word should.
pub(super) fn numbers(frame: &Frame<'_>, column: ColumnId, missing: Small) -> Option<Vec<Small>> {
    let (series, kind) = frame.series(column)?;
    let (scale, least) = match *kind {
        Kind::Int { is_signed, .. } => (0, if is_signed { 1 - Small::LIMIT } else { 0 }),
        Kind::Decimal { scale, .. } => (scale.into(), 1 - Small::LIMIT),
        _ => return None,
    };
    let Stored::Words(words) = &series.values else { return None };
    let small = least..Small::LIMIT;
    let (mut numbers, are_small) = crate::base::scan::widest(
        #[inline(always)]
        || {
            let numbers = series.map_words(missing, |units| Small { units, scale })?;
            Some((numbers, words.iter().fold(true, |all, &units| all & (units >= least) & (units < Small::LIMIT))))
        },
    )?;
    if !are_small {
        let Kind::Int { is_signed, .. } = *kind else { return None };
        for number in numbers.iter_mut().filter(|number| !small.contains(&number.units)) {
            let size = if is_signed { number.units.unsigned_abs() } else { number.units.cast_unsigned() };
            *number = of_long(Long { negative: is_signed && number.units < 0, size });
        }
    }
    Some(numbers)
}

/// A column of dates or timestamps, unless `--tz` has a say in what they mean.
pub(super) fn times(frame: &Frame<'_>, column: ColumnId) -> Option<Vector<Times>> {
    /// The seconds from 1970 to the starts of the years -9999 and 10000.
    const RANGE: std::ops::Range<i64> = -377_705_116_800..253_402_300_800;
    let ((series, kind), has_zone) = (frame.series(column)?, frame.columns[column].conventions.zone.is_some());
    #[inline(always)]
    fn split<const DIGITS: usize>(units: i64) -> Option<Instant> {
        let nanos = units.rem_euclid(POWERS[DIGITS]) * POWERS[9 - DIGITS];
        Some(Instant { seconds: units.div_euclid(POWERS[DIGITS]), nanos: nanos as u32 })
    }
    let mut values = match *kind {
        Kind::Date | Kind::Timestamp { is_utc: false, .. } if has_zone => None,
        Kind::Date => series.map_words(None, |days| Some(Instant { seconds: days * DAY, nanos: 0 })),
        Kind::Timestamp { digits: 3, .. } => series.map_words(None, split::<3>),
        Kind::Timestamp { digits: 6, .. } => series.map_words(None, split::<6>),
        Kind::Timestamp { .. } => series.map_words(None, split::<9>),
        _ => None,
    }?;
    let is_outside = |time: &mut Instant| !RANGE.contains(&time.seconds);
    let outside = values.iter_mut().enumerate().filter_map(|(row, time)| time.take_if(is_outside).map(|_| row));
    let faults = outside.map(|row| Fault { row, column, why: OUT_OF_RANGE }).collect();
    Some(Vector { values, faults })
}
