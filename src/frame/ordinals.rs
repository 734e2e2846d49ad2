//! Typed numbers and times as integers in the same order, which are compared and ranked as they are.

use std::cmp::Ordering;

use super::{ColumnId, Frame, Type};
use crate::base::scan::widest;
use crate::value::shortest;
use crate::value::small::{POWERS, Small};
use crate::value::time::{DAY, Instant};
use crate::value::typed::{Kind, Stored};

/// The values of a column. A null and a NaN are missing.
pub(super) struct Ordinals<'f> {
    pub(super) kind: &'f Kind,
    pub(super) values: std::borrow::Cow<'f, [i64]>,
    /// It is empty if none is.
    pub(super) missing: std::borrow::Cow<'f, [bool]>,
}

/// An ordinal, and how its value compares with a constant. All lower ones are less than that, and all higher ones greater.
pub(super) type Pivot = (i64, Ordering);

/// Both zeros have the same ordinal.
#[inline(always)]
fn of_float(float: f64) -> i64 {
    let bits = (float + 0.0).to_bits().cast_signed();
    bits ^ (bits >> 63 & i64::MAX)
}

#[inline(always)]
fn float_of(word: i64, bits: u8) -> f64 {
    if bits == 64 { f64::from_bits(word.cast_unsigned()) } else { f32::from_bits(word as u32).into() }
}

impl Frame<'_> {
    /// Those of a column of words, if they are in the order of its values as the type `order`.
    pub(super) fn ordinals(&self, column: ColumnId, order: Type) -> Option<Ordinals<'_>> {
        let own = &self.columns[column];
        let is_ordered = |kind: &&Kind| match order {
            Type::Num => kind.is_number(),
            Type::Time => kind.is_instant() && own.conventions.zone.is_none(),
            _ => false,
        };
        let (kind, series) =
            (own.kind().filter(is_ordered)?, self.series_of(column).filter(|own| own.faults.is_empty())?);
        let (Stored::Words(words), mut missing) = (&series.values.values, series.values.nulls[..].into()) else {
            return None;
        };
        let values = match *kind {
            Kind::Int { bits: 64, is_signed: false } => words.iter().map(|word| word ^ i64::MIN).collect(),
            Kind::Float { bits } => widest(
                #[inline(always)]
                || {
                    let is_nan = |word: i64| float_of(word, bits).is_nan();
                    if words.iter().fold(false, |any, &word| any | is_nan(word)) {
                        missing = (0..words.len()).map(|row| series.values.is_null(row) | is_nan(words[row])).collect();
                    }
                    let mut values = vec![0; words.len()];
                    values.iter_mut().zip(words).for_each(|(value, &word)| *value = of_float(float_of(word, bits)));
                    values.into()
                },
            ),
            _ => words[..].into(),
        };
        Some(Ordinals { kind, values, missing })
    }
}

impl Ordinals<'_> {
    /// The pivot of a constant that is `units / divisor` of its own units.
    fn pivot(&self, units: i128, divisor: i128) -> Option<Pivot> {
        let bias = if matches!(self.kind, Kind::Int { bits: 64, is_signed: false }) { i64::MIN } else { 0 };
        let order = if units % divisor == 0 { Ordering::Equal } else { Ordering::Less };
        Some(((units.div_euclid(divisor) + i128::from(bias)).try_into().ok()?, order))
    }

    pub(super) fn pivot_of_number(&self, number: Small) -> Option<Pivot> {
        let scale = match *self.kind {
            Kind::Float { bits } => {
                // The decimal of any other float lies on that float's side of the nearest.
                let text = format!("{}e{}", number.units, -number.scale);
                let nearest = crate::value::typed::parse::word(self.kind, text.as_bytes())?;
                let (own, constant, _) = shortest::decimal(nearest, bits)?.aligned(number)?;
                return Some((of_float(float_of(nearest, bits)), own.cmp(&constant)));
            }
            Kind::Decimal { scale, .. } => scale.into(),
            _ => 0,
        };
        let (units, one, _) = number.aligned(Small { units: 1, scale })?;
        self.pivot(units, one)
    }

    pub(super) fn pivot_of_time(&self, time: Instant) -> Option<Pivot> {
        let unit = if let Kind::Timestamp { digits, .. } = *self.kind {
            POWERS[9 - usize::from(digits)]
        } else {
            DAY * POWERS[9]
        };
        self.pivot(i128::from(time.seconds) * i128::from(POWERS[9]) + i128::from(time.nanos), unit.into())
    }

    /// Whether each value passes, if `passing` tells that for a lesser, an equal and a greater one than its pivot.
    pub(super) fn compare(&self, pivots: impl Iterator<Item = i64>, [less, equal, greater]: [bool; 3]) -> Vec<bool> {
        let mut results = vec![false; self.values.len()];
        widest(
            #[inline(always)]
            || {
                for ((result, &value), pivot) in results.iter_mut().zip(&*self.values).zip(pivots) {
                    *result = (value < pivot) & less | (value == pivot) & equal | (value > pivot) & greater;
                }
            },
        );
        results
    }

    /// The [ranks](super::Key::ranks) of an ascending key.
    pub(super) fn ranks(&self) -> Vec<u64> {
        let mut ranks = vec![0; self.values.len()];
        // The lowest bit of a float tells it from its neighbour. Other values mostly leave a bit free.
        let is_full = matches!(self.kind, Kind::Float { .. } | Kind::Int { bits: 64, is_signed: false });
        widest(
            #[inline(always)]
            || {
                for (rank, &value) in ranks.iter_mut().zip(&*self.values) {
                    let near = value.clamp(i64::MIN / 2 + 2, i64::MAX / 2 - 2);
                    let signed = if is_full { value } else { near << 1 | i64::from(near != value) };
                    *rank = (signed ^ i64::MIN).cast_unsigned().min(u64::MAX - 2);
                }
                ranks
                    .iter_mut()
                    .zip(&*self.missing)
                    .for_each(|(rank, &is_missing)| *rank |= u64::from(is_missing).wrapping_neg());
            },
        );
        ranks
    }
}
