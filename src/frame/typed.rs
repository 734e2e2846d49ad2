//! What a frame takes straight from a column that has a type, with no text in between.

use std::borrow::Cow;

use super::numbers::of_long;
use super::ordinals::Ordinals;
use super::times::Times;
use super::{ColumnId, Fault, Form, Frame, Type, Vector};
use crate::Cells;
use crate::value::long::Long;
use crate::value::small::{POWERS, Small};
use crate::value::terms::Terms;
use crate::value::time::{DAY, Instant};
use crate::value::typed::packed::Cell;
use crate::value::typed::{Kind, Series, Stored, gather, parse, render};
use crate::value::{Conventions, ValueError, shortest};

pub(super) const NOT_JSON: ValueError = ValueError::as_it("is no value of JSON");
const NO_COMMON_TYPE: ValueError =
    ValueError::as_it("would change in the type that both sides share; convert one side with --types first")
        .ambiguous();
const OUT_OF_RANGE: ValueError = ValueError::as_it("is outside the years -9999 to 9999");

impl Frame<'_> {
    /// The word of each row and which rows are null, if a column is one of words.
    pub(crate) fn words(&self, column: ColumnId) -> Option<(&[i64], &[bool])> {
        self.columns[column].kind().filter(|kind| kind.is_word())?;
        let Series { values: Stored::Words(words), nulls, .. } = self.series(column)?.0 else { return None };
        Some((words, nulls))
    }

    /// Whether a column has a dictionary of numbers that can all be computed with.
    pub(super) fn has_finite_entries(&self, column: ColumnId) -> bool {
        let kind = self.columns[column].kind().filter(|kind| kind.is_number());
        kind.zip(self.entries(column)).is_some_and(|(kind, entries)| {
            entries.numbers.for_rows(self.len(), entries, |series| numbers_of(series, kind)).is_some()
        })
    }

    /// The terms of the dictionary of a column of numbers, and the code of each row.
    pub(crate) fn terms(&self, column: ColumnId) -> Option<(&Terms, Cow<'_, [u32]>)> {
        let kind = self.columns[column].kind().filter(|kind| kind.is_number())?;
        let entries = self.entries(column)?;
        let numbers = entries.numbers.for_rows(self.len(), entries, |series| numbers_of(series, kind))?;
        self.dictionary_view(column, |entries| &entries.terms, |_| Terms::of(numbers))
    }

    /// Whether a cell whose text is empty is the empty string, and not null.
    pub(super) fn is_empty_string(&self, column: ColumnId, row: usize) -> bool {
        let own = &self.columns[column];
        match self.series(column) {
            Some((series, _)) => !series.is_null(row),
            None => {
                own.form == Form::Json && self.cells(column).values.get(row) == b"\"\"" && !own.conventions.is_null(b"")
            }
        }
    }

    /// A column as the text of a key.
    ///
    /// In a typed table and in JSON the empty string is a value, and only null is missing. So a zero goes before it, and before any
    /// other string that starts with one, which keeps their order. [`unpadded`] takes it off.
    pub(super) fn key_text(&self, column: ColumnId) -> Cow<'_, Cells<'_>> {
        let cells = &self.text(column).values;
        let is_padded =
            |row: usize| cells.get(row).first().map_or_else(|| self.is_empty_string(column, row), |&first| first == 0);
        let bytes = &*cells.bytes;
        let may_be_padded = |&[start, end]: &[u32; 2]| (start == end) | (bytes.get(start as usize) == Some(&0));
        if !matches!(self.columns[column].form, Form::Typed | Form::Json)
            || !cells.spans.iter().fold(false, |any, span| any | may_be_padded(span))
            || !(0..cells.len()).any(is_padded)
        {
            return Cow::Borrowed(cells);
        }
        Cow::Owned(Cells::written(cells.len(), |row, out| {
            out.extend(is_padded(row).then_some(0));
            cells.copy(row, out);
        }))
    }
}

/// The cell whose [key](Frame::key_text) has `text`.
pub(super) fn unpadded(text: &[u8]) -> Cell<'_> {
    text.strip_prefix(&[0]).map_or(Cell::of_text(text), Cell::Text)
}

/// The first value that is not null among the operands of a typed `column`.
pub(super) fn first_present(frame: &Frame<'_>, column: ColumnId) -> Vector<Series<'static>> {
    let (own, mut faults) = (&frame.columns[column], Vec::new());
    let kind = own.kind().unwrap_or(&Kind::Null);
    let operands: Vec<_> = own.operands.iter().filter_map(|&operand| Some((operand, frame.series(operand)?))).collect();
    let cells = Cells::written(frame.len(), |row, out| {
        let mut values = operands.iter().map(|&(operand, (series, kind))| (operand, kind, series.cell(row)));
        let (column, own, cell) = values.find(|own| own.2 != Cell::Null).unwrap_or((column, kind, Cell::Null));
        let start = out.len();
        if parse::widened((own, cell), kind, out).is_err() {
            out.truncate(start);
            faults.push(Fault { row, column, why: NO_COMMON_TYPE });
        }
    });
    Vector { values: Series::of_cells(kind, &cells).unwrap_or_default(), faults }
}

/// The same values, with null for each that the user has said to stand for it.
#[inline]
pub(super) fn without_nulls<'a>(
    mut series: Vector<Series<'a>>,
    kind: &Kind,
    conventions: &Conventions,
) -> Vector<Series<'a>> {
    if !conventions.nulls.is_empty() {
        let (own, text) = (&series.values, series.values.text(kind));
        // A number that stands for null has more decimals here than it was named with.
        let numbers: Vec<_> = conventions
            .nulls
            .iter()
            .filter(|_| kind.is_number())
            .filter_map(|mark| parse::word(kind, mark).map(Cell::Word))
            .collect();
        let cell = |row: usize| {
            if conventions.is_null(text.get(row)) || numbers.contains(&own.cell(row)) {
                Cell::Null
            } else {
                own.cell(row)
            }
        };
        series.values = Series::unpack(kind, own.len(), cell).unwrap_or_default();
    }
    series
}

/// `cells` as JSON's strings, if all are ASCII and need no escape.
fn plain_strings(cells: &Cells<'_>, nulls: &[bool]) -> Option<Cells<'static>> {
    let room = cells.spans.iter().map(|[start, end]| (end - start) as usize + 2).sum();
    let strings = Cells::written_in(room, cells.len(), |row, out| {
        if nulls.get(row) != Some(&true) {
            out.push(b'"');
            cells.copy(row, out);
            out.push(b'"');
        }
    });
    let all = &strings.bytes[Cells::MARGIN..strings.bytes.len() - Cells::MARGIN];
    let has_others = crate::base::scan::widest(
        #[inline(always)]
        || all.iter().fold(false, |any, &byte| any | (byte.cast_signed() < 0x20) | (byte == b'\\')),
    );
    let quotes = 2 * (cells.len() - nulls.iter().filter(|is_null| **is_null).count());
    (!has_others && memchr::memchr_iter(b'"', all).count() == quotes).then_some(strings)
}

/// A typed column as JSON spells it. What JSON cannot hold is a fault, and a string.
pub(super) fn json(series: &Series<'_>, kind: &Kind, column: ColumnId) -> Vector<Cells<'static>> {
    if let (Stored::Bytes(cells), Kind::Text) = (&series.values, kind)
        && let Some(strings) = plain_strings(cells, &series.nulls)
    {
        return strings.into();
    }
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

/// A column of typed numbers, unless one is infinite or a decimal has more digits than a word should.
pub(super) fn numbers(frame: &Frame<'_>, column: ColumnId) -> Option<Vec<Small>> {
    let kind = frame.columns[column].kind().filter(|kind| kind.is_number())?;
    let by_entry = frame.dictionary_view(column, |entries| &entries.numbers, |series| numbers_of(series, kind));
    by_entry.map(|(numbers, codes)| gather(numbers, &codes)).or_else(|| numbers_of(frame.series(column)?.0, kind))
}

fn numbers_of(series: &Series<'_>, kind: &Kind) -> Option<Vec<Small>> {
    let (Stored::Words(words), missing) = (&series.values, Small::MISSING) else { return None };
    let (scale, least) = match *kind {
        Kind::Int { is_signed, .. } => (0, if is_signed { 1 - Small::LIMIT } else { 0 }),
        Kind::Decimal { scale, .. } => (scale.into(), 1 - Small::LIMIT),
        Kind::Float { bits } => {
            let mut numbers = shortest::decimals(words, bits)?;
            numbers
                .iter_mut()
                .zip(&series.nulls)
                .for_each(|(number, &is_null)| *number = if is_null { missing } else { *number });
            return Some(numbers);
        }
        _ => return None,
    };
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

/// The seconds from 1970 to the starts of the years -9999 and 10000.
pub(super) const RANGE: std::ops::Range<i64> = -377_705_116_800..253_402_300_800;

/// Whether a column has typed dates or timestamps that are all in the range of times.
pub(super) fn has_only_times(frame: &Frame<'_>, column: ColumnId) -> bool {
    frame.ordinals(column, Type::Time).is_some_and(|Ordinals { kind, values, .. }| {
        let units = |seconds: i64| match *kind {
            Kind::Timestamp { digits, .. } => seconds.saturating_mul(POWERS[usize::from(digits)]),
            _ => seconds / DAY,
        };
        let range = units(RANGE.start)..units(RANGE.end);
        crate::base::scan::widest(
            #[inline(always)]
            || values.iter().fold(true, |all, &value| all & (range.start <= value) & (value < range.end)),
        )
    })
}

/// A column of dates or timestamps, unless `--tz` has a say in what they mean.
pub(super) fn times(frame: &Frame<'_>, column: ColumnId) -> Option<Vector<Times>> {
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
