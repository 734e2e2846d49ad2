//! What a frame takes straight from a column that has a type, with no text in between.

use std::borrow::Cow;

use super::numbers::of_long;
use super::times::Times;
use super::{ColumnId, Fault, Frame, Vector};
use crate::Cells;
use crate::typed::packed::Cell;
use crate::typed::{Kind, Series, Stored, render};
use crate::value::ValueError;
use crate::value::long::Long;
use crate::value::small::{POWERS, Small};
use crate::value::time::{DAY, Instant};

const OUT_OF_RANGE: ValueError = ValueError::as_it("is outside the years -9999 to 9999");

impl<'a> Frame<'a> {
    /// The series that a column is, with its type, if it is one of a typed table.
    #[inline]
    pub(super) fn series(&self, column: ColumnId) -> Option<(&'a Series, &'a Kind)> {
        self.batch.series(self.field(column)?)
    }

    /// The word of each row, and -1 for a null, if a column is one of words.
    pub(crate) fn words(&self, column: ColumnId) -> Option<Vec<i64>> {
        self.series(column)?.0.map_words(&self.rows, -1, |word| word)
    }

    /// A [record](Self::record) as text. A typed one is its values, with commas between them.
    #[inline]
    pub(crate) fn legible(&self, row: usize) -> Cow<'a, [u8]> {
        match self.batch.schema().fields().len() {
            0 => self.record(row).into(),
            width => {
                (0..width).map(|field| self.batch.value(&self.rows[row], field)).collect::<Vec<_>>().join(&b',').into()
            }
        }
    }

    /// A column as the cells of packed rows. A null is empty.
    pub(super) fn packed(&self, column: ColumnId) -> &Cells<'a> {
        let column = self.columns.resolve(column);
        self.cache(column).packed.get_or_init(|| match self.series(column) {
            Some((series, _)) => {
                Cells::written(self.len(), |row, out| match series.cell(self.rows[row].first as usize) {
                    Cell::Null => {}
                    cell => cell.push(out),
                })
            }
            None => packed_text(&self.text(column).values),
        })
    }

    /// A column as the text of a key.
    ///
    /// In a typed table the empty string is a value, and only null is missing. So a zero goes before it, and before any
    /// other string that starts with one, which keeps their order. [`unpadded`] takes it off.
    pub(super) fn key_text(&self, column: ColumnId) -> Cow<'_, Cells<'_>> {
        let (cells, series) = (&self.text(column).values, self.series(column));
        let is_padded = |row: usize| match cells.get(row).first() {
            Some(&first) => first == 0,
            None => series.is_some_and(|(series, _)| !series.is_null(self.rows[row].first as usize)),
        };
        if self.batch.schema().fields().is_empty() || !(0..cells.len()).any(is_padded) {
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

/// Text as the cells of packed rows. An empty one stays empty.
pub(crate) fn packed_text(cells: &Cells<'_>) -> Cells<'static> {
    Cells::written(cells.len(), |row, out| {
        if !cells.get(row).is_empty() {
            Cell::Text(cells.get(row)).push(out);
        }
    })
}

/// A typed column as JSON spells it. What JSON cannot hold is a string.
pub(super) fn json(frame: &Frame<'_>, column: ColumnId) -> Option<Cells<'static>> {
    let (series, kind) = frame.series(column)?;
    Some(Cells::written(frame.len(), |row, out| {
        let (row, start) = (frame.rows[row].first as usize, out.len());
        if !series.is_null(row) && render::json(kind, series.cell(row), out).is_err() {
            out.truncate(start);
            crate::text::json::write_string(crate::text::as_text(&series.value(kind, row)).as_bytes(), out);
        }
    }))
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
    let (mut numbers, are_small) = crate::scan::widest(
        #[inline(always)]
        || {
            let numbers = series.map_words(&frame.rows, missing, |units| Small { units, scale })?;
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
    let ((series, kind), rows, has_zone) = (frame.series(column)?, &frame.rows, frame.columns.zone().is_some());
    #[inline(always)]
    fn split<const DIGITS: usize>(units: i64) -> Option<Instant> {
        let nanos = units.rem_euclid(POWERS[DIGITS]) * POWERS[9 - DIGITS];
        Some(Instant { seconds: units.div_euclid(POWERS[DIGITS]), nanos: nanos as u32 })
    }
    let mut values = match *kind {
        Kind::Date | Kind::Timestamp { is_utc: false, .. } if has_zone => None,
        Kind::Date => series.map_words(rows, None, |days| Some(Instant { seconds: days * DAY, nanos: 0 })),
        Kind::Timestamp { digits: 3, .. } => series.map_words(rows, None, split::<3>),
        Kind::Timestamp { digits: 6, .. } => series.map_words(rows, None, split::<6>),
        Kind::Timestamp { .. } => series.map_words(rows, None, split::<9>),
        _ => None,
    }?;
    let is_outside = |time: &mut Instant| !RANGE.contains(&time.seconds);
    let outside = values.iter_mut().enumerate().filter_map(|(row, time)| time.take_if(is_outside).map(|_| row));
    let faults = outside.map(|row| Fault { row, column, why: OUT_OF_RANGE }).collect();
    Some(Vector { values, faults })
}
