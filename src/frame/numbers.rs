//! A column of exact numbers, and how one is parsed.

use std::cmp::Ordering;
use std::hint::select_unpredictable;
use std::io::Write;
use std::sync::OnceLock;

use super::column::{Column, ColumnId, Form};
use super::profile::note;
use super::{Fault, Frame, Vector};
use crate::base::scan;
use crate::value::decimal::{Decimal, write_if_short};
use crate::value::long::Long;
use crate::value::number::{Marks, Number, infinity};
use crate::value::small::{Small, parse_plain, split_short_exponent};
use crate::value::text::slice;
use crate::value::typed::{Kind, Series, Stored};
use crate::value::{ValueError, spreadsheet};
use crate::{Cells, Encoder};

/// No small number has these scales.
const MISSING: Small = Small::MISSING;
const LONG: i32 = i32::MAX - 1;
const NEGATIVE_LONG: i32 = i32::MAX - 2;
const WIDE: i32 = i32::MAX - 3;

#[derive(Clone, Default)]
pub(crate) struct Numbers {
    /// A number that is not [small](is_small) is missing, is [long](of_long), or has its index in `wide` as its units.
    pub(crate) small: Vec<Small>,
    wide: Vec<Wide>,
}

/// A number that was read has its digits and an exponent as text. One that was computed is given them only if they are needed.
#[derive(Clone)]
struct Wide {
    text: OnceLock<Vec<u8>>,
    computed: Option<Decimal>,
}

impl Wide {
    fn text(&self) -> &[u8] {
        self.text.get_or_init(|| self.computed.iter().flat_map(|own| own.to_string().into_bytes()).collect())
    }
}

/// A number of any size.
pub(crate) enum Value<'a> {
    Small(Small),
    Long(Long),
    Wide(Number<'a>),
}

#[inline(always)]
pub(super) fn is_small(number: Small) -> bool {
    number.scale < WIDE
}

/// What stands for a long integer among small numbers.
#[inline(always)]
pub(super) fn of_long(long: Long) -> Small {
    Small { units: long.size.cast_signed(), scale: if long.negative { NEGATIVE_LONG } else { LONG } }
}

impl Value<'_> {
    /// It is an error if it is too long to compute with.
    pub(crate) fn decimal(&self) -> Result<Decimal, ValueError> {
        match self {
            Self::Small(small) => Ok((*small).into()),
            Self::Long(long) => Ok(long.decimal()),
            Self::Wide(number) => Decimal::of(number),
        }
    }
}

impl Numbers {
    pub(crate) fn missing(rows: usize) -> Self {
        Self { small: vec![MISSING; rows], wide: Vec::new() }
    }

    pub(crate) fn of_small(small: Vec<Small>) -> Self {
        Self { small, wide: Vec::new() }
    }

    /// In each row, the number of the second of `both` if that row `passes`, and else that of the first.
    pub(super) fn chosen(both: [&Self; 2], passes: &[bool]) -> Self {
        let pairs = both[0].small.iter().zip(&both[1].small).zip(passes);
        let mut chosen =
            Self::of_small(pairs.map(|((&one, &two), &passes)| select_unpredictable(passes, two, one)).collect());
        for row in 0..if both.iter().all(|own| own.wide.is_empty()) { 0 } else { passes.len() } {
            both[usize::from(passes[row])].get(row).into_iter().for_each(|value| chosen.set(row, &value));
        }
        chosen
    }

    /// The first of these numbers in every row.
    pub(super) fn repeated(&self, rows: usize) -> Self {
        Self { small: vec![self.small[0]; rows], wide: self.wide.clone() }
    }

    #[inline(always)]
    pub(crate) fn as_small(&self, row: usize) -> Option<Small> {
        Some(self.small[row]).filter(|&own| is_small(own))
    }

    #[inline(always)]
    pub(crate) fn is_missing(&self, row: usize) -> bool {
        self.small[row].scale == MISSING.scale
    }

    #[inline(always)]
    pub(crate) fn get(&self, row: usize) -> Option<Value<'_>> {
        match self.small[row] {
            small if is_small(small) => Some(Value::Small(small)),
            MISSING => None,
            Small { units, scale: scale @ (LONG | NEGATIVE_LONG) } => {
                Some(Value::Long(Long { negative: scale == NEGATIVE_LONG, size: units.cast_unsigned() }))
            }
            wide => Number::parse(self.wide[wide.units as usize].text(), Marks::Given(b'.')).ok().map(Value::Wide),
        }
    }

    /// A number to compute with. It is an error if that is too long.
    #[inline]
    pub(crate) fn decimal(&self, row: usize) -> Option<Result<Decimal, ValueError>> {
        let Small { units, scale } = self.small[row];
        let computed = (scale == WIDE).then(|| self.wide[units as usize].computed.clone()).flatten();
        computed.map(Ok).or_else(|| self.get(row).map(|value| value.decimal()))
    }

    pub(super) fn set(&mut self, row: usize, value: &Value<'_>) {
        self.small[row] = match value {
            Value::Small(small) => *small,
            Value::Long(long) => of_long(*long),
            Value::Wide(number) => Small::of(number).unwrap_or_else(|| {
                let mut text = Vec::from(if number.negative { "-" } else { "" });
                text.extend(number.digits().map(|digit| b'0' + digit));
                // Writing to a `Vec` cannot fail.
                _ = write!(text, "e{}", -number.scale());
                self.add_wide(Wide { text: text.into(), computed: None })
            }),
        };
    }

    fn add_wide(&mut self, wide: Wide) -> Small {
        self.wide.push(wide);
        Small { units: self.wide.len() as i64 - 1, scale: WIDE }
    }

    #[inline]
    pub(crate) fn set_decimal(&mut self, row: usize, decimal: &Decimal) {
        match decimal.small() {
            Some(small) => self.small[row] = small,
            None if let Some((_, ..=100)) = decimal.narrow() => {
                self.small[row] = self.add_wide(Wide { text: OnceLock::new(), computed: Some(decimal.clone()) });
            }
            None => self.set_digits(row, decimal.to_string().as_bytes()),
        }
    }

    pub(super) fn set_digits(&mut self, row: usize, digits: &[u8]) {
        Number::parse(digits, Marks::Given(b'.')).into_iter().for_each(|number| self.set(row, &Value::Wide(number)));
    }

    /// The numbers of some `rows`.
    pub(crate) fn gather(&self, rows: impl Iterator<Item = usize>) -> Self {
        let mut gathered = Self::of_small(rows.map(|row| self.small[row]).collect());
        for number in gathered.small.iter_mut().filter(|number| number.scale == WIDE) {
            gathered.wide.push(self.wide[number.units as usize].clone());
            number.units = gathered.wide.len() as i64 - 1;
        }
        gathered
    }

    /// The rows whose numbers arithmetic does not take.
    pub(crate) fn too_long(&self, column: ColumnId) -> impl Iterator<Item = Fault> {
        let rows = if self.wide.is_empty() { 0 } else { self.small.len() };
        let was_read = |own: Small| own.scale == WIDE && self.wide[own.units as usize].computed.is_none();
        let wide = (0..rows).filter(move |&row| was_read(self.small[row]));
        wide.filter_map(move |row| self.decimal(row)?.err().map(|why| Fault { row, column, why }))
    }

    /// Writes the key of a number, and tells whether there is one.
    #[inline(always)]
    pub(super) fn encode(&self, row: usize, descending: bool, out: &mut Encoder<'_>) -> bool {
        match self.get(row) {
            Some(Value::Small(small)) => small.encode(descending, out),
            Some(Value::Long(long)) => long.encode(descending, out),
            Some(Value::Wide(number)) if descending => out.reversed(|out| number.encode(out)),
            Some(Value::Wide(number)) => number.encode(out),
            None => return false,
        }
        true
    }

    /// [`Small::rank`] for numbers of any size. A missing one has `u64::MAX`.
    pub(super) fn ranks(&self) -> Vec<u64> {
        let mut ranks = vec![0; self.small.len()];
        let are_all_small = scan::widest(
            #[inline(always)]
            || {
                let mut are_all_small = true;
                for (rank, &small) in ranks.iter_mut().zip(&self.small) {
                    *rank = select_unpredictable(is_small(small), small.rank(), u64::MAX);
                    are_all_small &= is_small(small) | (small.scale == MISSING.scale);
                }
                are_all_small
            },
        );
        if are_all_small {
            return ranks;
        }
        for (row, rank) in ranks.iter_mut().enumerate() {
            match self.get(row) {
                Some(Value::Long(long)) => *rank = long.leading().rank() | 1,
                Some(Value::Wide(number)) => *rank = leading_digits(&number).rank() | 1,
                _ => {}
            }
        }
        ranks
    }

    /// How a row's number compares with that of a row of `other`; `None` if only one of them is missing.
    #[inline(always)]
    pub(super) fn compare(&self, row: usize, other: &Self, other_row: usize) -> Option<Ordering> {
        let (one, two) = (self.small[row], other.small[other_row]);
        if one.scale == two.scale && is_small(one) {
            return Some(one.units.cmp(&two.units));
        }
        match one.aligned(two).filter(|_| is_small(one)) {
            Some((one, two, _)) => Some(one.cmp(&two)),
            None => Self::compare_keys([(self, row), (other, other_row)]),
        }
    }

    #[cold]
    fn compare_keys(both: [(&Self, usize); 2]) -> Option<Ordering> {
        let missing = both.map(|(numbers, row)| numbers.is_missing(row));
        if missing.contains(&true) {
            return (missing == [true; 2]).then_some(Ordering::Equal);
        }
        let [one, two] = both.map(|(numbers, row)| crate::value::key(|out| _ = numbers.encode(row, false, out)));
        Some(one.cmp(&two))
    }

    /// The numbers as the `kind` of 64 bits that integers or floats have, if all are small enough to need no text for that.
    pub(super) fn to_series(&self, kind: &Kind) -> Option<Series<'static>> {
        let (nulls, mut words) = (self.small.iter().map(|&own| own == MISSING), Vec::with_capacity(self.small.len()));
        for &small in &self.small {
            words.push(match *kind {
                _ if small == MISSING => 0,
                Kind::INT if small.scale == 0 => small.units,
                Kind::FLOAT => small.to_float()?.to_bits().cast_signed(),
                _ => return None,
            });
        }
        let nulls = if self.small.contains(&MISSING) { nulls.collect() } else { Vec::new() };
        matches!(*kind, Kind::INT | Kind::FLOAT).then(|| Series { nulls, ..Stored::Words(words).into() })
    }

    /// Writes the number of a row. `shown` is that number as it is to be printed, if the caller has worked it out.
    #[inline(never)]
    fn write_any(&self, row: usize, shown: Option<Small>, decimals: Option<u32>, out: &mut Vec<u8>) {
        match shown.map(|own| Ok(own.into())).or_else(|| self.decimal(row)) {
            Some(Ok(decimal)) if let (None, Some(decimals)) = (shown, decimals) => decimal.shown(decimals).write(out),
            Some(Ok(decimal)) => decimal.write(out),
            Some(Err(_)) => out.extend_from_slice(self.wide[self.small[row].units as usize].text()),
            None => {}
        }
    }

    /// The numbers in decimal, with `mark` before their fractions. They are rounded at any `decimals`.
    pub(super) fn to_text(&self, mark: u8, decimals: Option<u32>) -> Cells<'static> {
        Cells::written(self.small.len(), |row, out| {
            let start = out.len();
            let small = self.as_small(row);
            let shown = small.and_then(|own| decimals.map_or(Some(own), |decimals| own.rounded(decimals)));
            if !shown.is_some_and(|own| write_if_short(own.units.into(), own.scale.into(), out)) {
                self.write_any(row, shown, decimals, out);
            }
            if mark != b'.' {
                out[start..].iter_mut().filter(|byte| **byte == b'.').for_each(|point| *point = mark);
            }
        })
    }
}

#[cold]
fn leading_digits(number: &Number<'_>) -> Small {
    let digits = number.digits().skip_while(|&digit| digit == 0);
    let size = digits.clone().take(18).fold(0, |size, digit| size * 10 + i64::from(digit));
    let (scale, most) = (number.scale() - digits.count().saturating_sub(18) as i64, i64::from(Small::MAX_SCALE));
    Small { units: if number.negative { -size } else { size }, scale: scale.clamp(-most, most) as i32 }
}

/// Reads a column's text as numbers.
pub(super) fn parse(frame: &Frame<'_>, column: ColumnId) -> Vector<Numbers> {
    let own = &frame.columns[column];
    if let Some(small) = super::typed::numbers(frame, column) {
        return Numbers { small, wide: Vec::new() }.into();
    }
    let text = if own.form == Form::Number { frame.cells(column) } else { frame.text(column) };
    let (cells, marks) = (&text.values, marks(own));
    let point = marks.usual();
    let (mut small, mut is_complete) = parse_plain(&cells.bytes, &cells.spans, point);
    if !is_complete {
        is_complete = parse_scientific(cells, point, &mut small);
    }
    let mut numbers = Vector { values: Numbers { small, wide: Vec::new() }, faults: text.faults.clone() };
    // A number such as 1.500 goes the long way, where its point may group thousands.
    let watches_points = marks == Marks::Open;
    let could_be_grouped = |small: Small| small.scale == 3 && (1000..1_000_000).contains(&small.units.abs());
    if is_complete && !watches_points {
        return numbers;
    }
    for row in 0..cells.len() {
        let (small, [start, end]) = (numbers.values.small[row], cells.spans[row]);
        if (is_small(small) && !(watches_points && could_be_grouped(small))) || start == end {
            continue;
        }
        if let Some(long) = Long::parse(slice(&cells.bytes, [start, end])) {
            numbers.values.small[row] = of_long(long);
            continue;
        }
        match parse_cell(slice(&cells.bytes, [start, end]), marks, own) {
            Ok(number) => number.into_iter().for_each(|number| numbers.values.set(row, &Value::Wide(number))),
            Err(why) => {
                numbers.values.small[row] = MISSING;
                numbers.faults.push(Fault { row, column, why });
            }
        }
    }
    numbers
}

/// Reads those of the missing `numbers` that have an exponent, and tells whether all of them that are not empty have.
#[inline(never)]
fn parse_scientific(cells: &Cells<'_>, point: u8, numbers: &mut [Small]) -> bool {
    let (mut found, mut spans, mut is_complete) =
        (Vec::with_capacity(numbers.len()), Vec::with_capacity(numbers.len()), true);
    for (row, (number, &[start, end])) in numbers.iter().zip(&cells.spans).enumerate() {
        if !is_small(*number) && start < end {
            let split = split_short_exponent(&cells.bytes, start as usize..end as usize);
            is_complete &= split.is_some();
            if let Some((end, exponent)) = split {
                found.push((row, exponent));
                spans.push([start, end as u32]);
            }
        }
    }
    let (digits, are_numbers) = parse_plain(&cells.bytes, &spans, point);
    for ((row, exponent), digits) in found.into_iter().zip(digits).filter(|(_, digits)| is_small(*digits)) {
        numbers[row] = Small { scale: digits.scale - exponent, ..digits };
    }
    is_complete && are_numbers
}

/// How the marks in the numbers of a column are read.
pub(super) fn marks(column: &Column) -> Marks {
    match (column.conventions.decimal_mark, column.profile.inferred.marks) {
        _ if column.form == Form::Number || column.kind().is_some_and(|kind| kind.is_number()) => Marks::Given(b'.'),
        (Some(mark), own) if !matches!(own, Marks::Given(_)) => Marks::Given(mark),
        (_, own) => own,
    }
}

/// Reads a cell of `column` in any spelling.
#[inline(never)]
pub(super) fn parse_cell<'c>(cell: &'c [u8], marks: Marks, column: &Column) -> Result<Option<Number<'c>>, ValueError> {
    if column.conventions.is_missing(cell) || (cell == b"NaN" && column.form != Form::Text) {
        return Ok(None);
    }
    let (number, currency) = spreadsheet::parse(infinity(cell).unwrap_or(cell), marks)?;
    column.seen.iter().zip(currency).for_each(|(seen, currency)| note(&seen.currencies[currency]));
    Ok(Some(number))
}
