//! Arithmetic on columns. A result is missing if an operand is, and after a division by zero.
//!
//! It is exact, but for a quotient and what is computed from one. Those keep 18 significant digits or more.

use super::merged;
use crate::base::scan;
use crate::frame::numbers::is_small;
use crate::frame::{ColumnId, Fault, Frame, Numbers, Vector};
use crate::value::decimal::Decimal;
use crate::value::small::{POWERS, Small};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
}

#[derive(Clone, Copy)]
pub(in crate::frame) struct Arithmetic {
    pub(super) operator: Operator,
    pub(super) operands: [ColumnId; 2],
    /// An approximate result keeps at least this many decimals, however many digits that takes.
    pub(super) least_decimals: u32,
}

impl Arithmetic {
    pub(in crate::frame) fn is_division(&self) -> bool {
        self.operator == Operator::Divide
    }
}

/// What all the numbers of a column have in common.
struct Extent {
    /// No units have more bits than this.
    bits: u32,
    /// The least scale and the greatest.
    scales: [i32; 2],
}

impl Extent {
    /// `None` unless every row has a number with up to 18 decimals.
    #[inline(always)]
    fn of(numbers: &[Small]) -> Option<Self> {
        let (mut sizes, mut least, mut most) = (0, i32::MAX, 0);
        for number in numbers {
            (sizes, least, most) =
                (sizes | number.units.unsigned_abs(), least.min(number.scale), most.max(number.scale));
        }
        (0 <= least && least <= most && most <= 18)
            .then_some(Self { bits: 64 - sizes.leading_zeros(), scales: [least, most] })
    }
}

impl Operator {
    /// The results, if the extents of the operands show that no row needs a test for overflow.
    fn in_one_word(self, left: &[Small], right: &[Small]) -> Option<Vec<Small>> {
        /// Two to the power of this is less than the limit of a small number.
        const BITS: u32 = 59;
        scan::widest(
            #[inline(always)]
            || {
                let (one, two, pairs) = (Extent::of(left)?, Extent::of(right)?, left.iter().zip(right));
                if self == Self::Multiply {
                    let product = |(one, two): (&Small, &Small)| Small {
                        units: one.units * two.units,
                        scale: one.scale + two.scale,
                    };
                    return (one.bits + two.bits <= BITS).then(|| pairs.map(product).collect());
                }
                let finest = one.scales[1].max(two.scales[1]);
                // A decimal digit takes less than four bits.
                let fits = |extent: &Extent| extent.bits + 4 * finest.abs_diff(extent.scales[0]) < BITS;
                let sign = if self == Self::Add { 1 } else { -1 };
                let sum = |(one, two): (&Small, &Small)| {
                    let scale = one.scale.max(two.scale);
                    let units = |number: &Small| number.units * POWERS[(scale - number.scale) as usize];
                    Small { units: units(one) + sign * units(two), scale }
                };
                (matches!(self, Self::Add | Self::Subtract) && fits(&one) && fits(&two))
                    .then(|| pairs.map(sum).collect())
            },
        )
    }
}

impl Arithmetic {
    pub(super) fn apply(self, frame: &Frame<'_>, is_approximate: bool) -> Vector<Numbers> {
        let mut result = self.compute(frame, is_approximate);
        if self.operands.iter().any(|&operand| frame.columns[operand].profile.decimals.is_some()) {
            let small = result.values.small.iter_mut().filter(|number| is_small(**number));
            small.for_each(|number| *number = number.settled(self.least_decimals));
        }
        result
    }

    fn compute(self, frame: &Frame<'_>, is_approximate: bool) -> Vector<Numbers> {
        let Self { operator, operands, least_decimals } = self;
        let [left, right] = operands.map(|operand| frame.numbers(operand));
        if let Some(small) = operator.in_one_word(&left.values.small, &right.values.small) {
            return Vector {
                values: Numbers::of_small(small),
                faults: merged(left.faults.iter().chain(&right.faults)),
            };
        }
        let small = |units: i128, scale: i64| {
            let shortened = || is_approximate.then(|| Small::shortened(units, scale, least_decimals))?;
            Small::new(units, scale).or_else(shortened)
        };
        let sum = |one: Small, two: Small, sign: i128| {
            one.aligned(two).and_then(|(one, two, scale)| small(one + sign * two, scale.into()))
        };
        let product = |one: Small, two: Small| {
            small(i128::from(one.units) * i128::from(two.units), i64::from(one.scale) + i64::from(two.scale))
        };
        match operator {
            Operator::Add => combine(frame, operands, |one, two| sum(one, two, 1), |one, two| Some(one.plus(two))),
            Operator::Subtract => {
                combine(frame, operands, |one, two| sum(one, two, -1), |one, two| Some(one.minus(two)))
            }
            Operator::Multiply => combine(frame, operands, product, |one, two| Some(one.times(two))),
            Operator::Divide => combine(
                frame,
                operands,
                |one, two| one.over(two, least_decimals),
                |one, two| two.sign().is_ne().then(|| one.significant_quotient(two, least_decimals)),
            ),
            Operator::Remainder => combine(
                frame,
                operands,
                |one, two| match one.scale == two.scale {
                    true => Some(Small { units: one.units.checked_rem(two.units)?, ..one }),
                    false => one.aligned(two).and_then(|(one, two, scale)| small(one.checked_rem(two)?, scale.into())),
                },
                |one, two| two.sign().is_ne().then(|| one.remainder(two)),
            ),
        }
    }
}

/// Applies `small` to the rows of two columns, and `general` where that gives nothing.
#[inline(always)]
pub(super) fn combine(
    frame: &Frame<'_>,
    operands: [ColumnId; 2],
    small: impl Fn(Small, Small) -> Option<Small>,
    general: impl Fn(&Decimal, &Decimal) -> Option<Decimal>,
) -> Vector<Numbers> {
    let [left, right] = operands.map(|operand| frame.numbers(operand));
    let (mut values, mut too_long, mut others) = (Numbers::missing(frame.len()), Vec::new(), Vec::new());
    for (row, (result, (&one, &two))) in
        values.small.iter_mut().zip(left.values.small.iter().zip(&right.values.small)).enumerate()
    {
        // A number with an exponent above its last digit counts as having no decimals.
        match small(one, two).filter(|_| is_small(one) & is_small(two) & (one.scale | two.scale >= 0)) {
            Some(small) => *result = small,
            None => others.push(row),
        }
    }
    for row in others {
        match (left.values.decimal(row), right.values.decimal(row)) {
            (Some(Ok(one)), Some(Ok(two))) => {
                general(&one, &two).into_iter().for_each(|result| values.set_decimal(row, &result))
            }
            (Some(Err(why)), _) => too_long.push(Fault { row, column: operands[0], why }),
            (_, Some(Err(why))) => too_long.push(Fault { row, column: operands[1], why }),
            _ => {}
        }
    }
    Vector { values, faults: merged(left.faults.iter().chain(&right.faults).chain(&too_long)) }
}
