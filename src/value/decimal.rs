//! Exact decimal arithmetic at any size.

use std::cmp::Ordering;
use std::fmt;

use super::ValueError;
use super::integer::Integer::{self, Narrow};
use super::number::{self, Number};
use super::small::{Small, mark_inexact};

/// Arithmetic takes no number with more digits than this before or after its point.
const MAX_DIGITS: i64 = 4000;
pub(crate) const TOO_LONG: ValueError =
    ValueError::as_it("has more than 4000 digits before or after its point, which is the limit");
/// The decimals that a quotient is printed with, unless the user asks for others.
pub(crate) const DECIMALS: u32 = 6;

/// `units / 10^scale`.
#[derive(Clone, Debug)]
pub(crate) struct Decimal {
    units: Integer,
    scale: u32,
}

impl From<u64> for Decimal {
    fn from(count: u64) -> Self {
        Self::new(count.into(), 0)
    }
}

impl From<Small> for Decimal {
    fn from(small: Small) -> Self {
        Self::new(small.units.into(), small.scale.into())
    }
}

impl Decimal {
    #[inline(always)]
    pub(crate) fn new(units: i128, scale: i64) -> Self {
        u32::try_from(scale)
            .map_or_else(|_| Self::scaled(Narrow(units), scale), |scale| Self { units: Narrow(units), scale })
    }

    fn scaled(units: Integer, scale: i64) -> Self {
        match u32::try_from(scale) {
            Ok(scale) => Self { units, scale },
            Err(_) => Self { units: &units * &Integer::ten_to(-scale as u32), scale: 0 },
        }
    }

    fn of_digits(negative: bool, digits: impl Iterator<Item = u8> + Clone, scale: i64) -> Self {
        let size = Integer::of_digits(digits);
        Self::scaled(if negative { -&size } else { size }, scale)
    }

    /// Fails if arithmetic does not take `number`.
    pub(crate) fn admits(number: &Number<'_>) -> Result<(), ValueError> {
        let is_long = number.scale() > MAX_DIGITS || number.digits().count() as i64 - number.scale() > MAX_DIGITS;
        if is_long { Err(TOO_LONG) } else { Ok(()) }
    }

    pub(crate) fn of(number: &Number<'_>) -> Result<Self, ValueError> {
        Self::admits(number).map(|()| Self::of_digits(number.negative, number.digits(), number.scale()))
    }

    /// The number that a key encodes. It must have passed [`admits`](Self::admits).
    pub(crate) fn of_key(key: &[u8]) -> Self {
        let (negative, digits, exponent) = number::decode(key);
        let add = |(size, count): (u64, i64), digit| (size.wrapping_mul(10).wrapping_add(u64::from(digit)), count + 1);
        match digits.clone().fold((0, 0), add) {
            (size, count @ ..=19) => Self::new(i128::from(size) * if negative { -1 } else { 1 }, count - exponent),
            (_, count) => Self::of_digits(negative, digits, count - exponent),
        }
    }

    /// The sum of `parts`, the first of which is at `scale`, and each next at `step` digits less.
    pub(crate) fn of_parts(parts: &[i128], scale: i64, step: u32) -> Self {
        let base = Integer::ten_to(step);
        Self::scaled(parts.iter().rev().fold(Narrow(0), |sum, &part| &(&sum * &base) + &Narrow(part)), scale)
    }

    #[inline]
    pub(crate) fn small(&self) -> Option<Small> {
        match self.units {
            Narrow(units) => Small::new(units, self.scale.into()),
            Integer::Wide(_) => None,
        }
    }

    /// Calls `each` with small numbers whose sum it is, the finest first.
    pub(crate) fn for_each_part(&self, mut each: impl FnMut(i64, i32)) {
        let (sign, limit) = (self.sign() as i64, i128::from(Small::LIMIT));
        if let Some((units, scale)) = self.narrow().filter(|(units, _)| units.unsigned_abs() < (limit * limit) as u128)
        {
            let high = units / limit;
            each((units - high * limit) as i64, scale as i32);
            if high != 0 {
                each(high as i64, scale as i32 - 18);
            }
            return;
        }
        self.units.with_digits(|digits| {
            for (index, part) in digits.rchunks(18).enumerate() {
                let size = part.iter().fold(0, |size, digit| size * 10 + i64::from(digit - b'0'));
                each(sign * size, self.scale as i32 - 18 * index as i32);
            }
        });
    }

    #[inline]
    fn units_at(&self, scale: u32) -> Integer {
        if scale == self.scale { self.units.clone() } else { &self.units * &Integer::ten_to(scale - self.scale) }
    }

    pub(crate) fn sign(&self) -> Ordering {
        self.units.sign()
    }

    pub(crate) fn plus(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { units: &self.units_at(scale) + &other.units_at(scale), scale }
    }

    /// Its units and its scale, if those fit.
    #[inline(always)]
    pub(crate) fn narrow(&self) -> Option<(i128, u32)> {
        if let Narrow(units) = self.units { Some((units, self.scale)) } else { None }
    }

    /// What is left of it after a division, with its own sign. The divisor is not zero.
    pub(crate) fn remainder(&self, divisor: &Self) -> Self {
        let scale = self.scale.max(divisor.scale);
        Self { units: self.units_at(scale).divide(&divisor.units_at(scale)).1, scale }
    }

    /// The nearest integer that is not above it; or if it is rounded `up`, not below it.
    pub(crate) fn integer(&self, up: bool) -> Self {
        let (whole, rest) = self.units.divide(&Integer::ten_to(self.scale));
        let step = if up { i128::from(rest.sign().is_gt()) } else { -i128::from(rest.sign().is_lt()) };
        Self { units: &whole + &Narrow(step), scale: 0 }
    }

    /// Its units when it is rounded at so many `decimals`, if they fit.
    #[inline]
    pub(crate) fn units(&self, decimals: u32) -> Option<i128> {
        self.rounded(decimals).narrow().map(|(units, _)| units)
    }

    pub(crate) fn minus(&self, other: &Self) -> Self {
        self.plus(&Self { units: -&other.units, scale: other.scale })
    }

    pub(crate) fn times(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, scale: self.scale + other.scale }
    }

    pub(crate) fn abs(&self) -> Self {
        Self { units: self.units.abs(), scale: self.scale }
    }

    /// The whole part of a number from 0 to 2^64.
    pub(crate) fn floor(&self) -> u64 {
        match self.units.divide(&Integer::ten_to(self.scale)).0 {
            Narrow(whole) => whole as u64,
            Integer::Wide(_) => 0,
        }
    }

    /// Without zeros at the end of its fraction.
    pub(crate) fn trimmed(self) -> Self {
        if let Some(Small { mut units, mut scale }) = self.small() {
            while scale > 0 && units % 10 == 0 {
                (units, scale) = (units / 10, scale - 1);
            }
            return Small { units, scale }.into();
        }
        let zeros = self.units.with_digits(|digits| digits.iter().rev().take_while(|&&digit| digit == b'0').count());
        let scale = if self.sign().is_eq() { 0 } else { self.scale.saturating_sub(zeros as u32) };
        self.rounded(scale)
    }

    /// With so many decimals, rounded half to even.
    pub(crate) fn rounded(&self, decimals: u32) -> Self {
        if decimals >= self.scale {
            return Self { units: self.units_at(decimals), scale: decimals };
        }
        self.quotient(&Self::from(1), decimals)
    }

    /// The sizes of `self * 10^power` and of `divisor` as integers at one scale.
    fn over(&self, divisor: &Self, power: u32) -> (Integer, Integer) {
        let (up, down) = (power + divisor.scale, self.scale);
        let times = |number: &Self, power: u32| &number.units.abs() * &Integer::ten_to(power - up.min(down));
        (times(self, up), times(divisor, down))
    }

    fn quotient(&self, divisor: &Self, decimals: u32) -> Self {
        let (top, bottom) = self.over(divisor, decimals);
        let (floor, rest) = top.divide(&bottom);
        let size = round(floor, (&rest + &rest).compare(&bottom));
        Self { units: if self.sign() == divisor.sign() { size } else { -&size }, scale: decimals }
    }

    /// `self / divisor`, rounded half to even. The divisor is not zero.
    pub(crate) fn divided(&self, divisor: &Self, decimals: u32) -> Self {
        self.never_zero(
            decimals,
            || divisor.magnitude() - self.magnitude(),
            |decimals| self.quotient(divisor, decimals),
        )
    }

    /// `self / divisor` as [`Small::over`] gives it, with as many more digits as `least_decimals` takes.
    pub(crate) fn significant_quotient(&self, divisor: &Self, least_decimals: u32) -> Self {
        // The quotient has this many digits before its point, or one more.
        let whole_digits = self.magnitude() - divisor.magnitude();
        let (top, bottom) = self.times(&Self::new(1, whole_digits)).over(divisor, 0);
        let whole_digits = whole_digits + i64::from(top.compare(&bottom).is_ge());
        let decimals = (18 - whole_digits).max(least_decimals.into()) as u32;
        let (top, bottom) = self.over(divisor, decimals);
        let (floor, rest) = top.divide(&bottom);
        let last_digit = floor.with_digits(|digits| digits[digits.len() - 1] - b'0');
        let size = &floor + &Narrow(mark_inexact(last_digit, rest.sign().is_ne()).into());
        Self { units: if self.sign() == divisor.sign() { size } else { -&size }, scale: decimals }
    }

    /// The mean of so many numbers whose sum it is, as a [significant quotient](Self::significant_quotient).
    #[inline]
    pub(crate) fn mean(&self, count: u64) -> Self {
        self.significant_quotient(&count.into(), DECIMALS + 1)
    }

    /// An approximate number as it is printed: rounded as a [quotient](Self::divided) is.
    pub(crate) fn shown(&self, decimals: u32) -> Self {
        self.divided(&Self::from(1), decimals)
    }

    /// The square root of `self / divisor`, rounded half to even. Neither is negative.
    pub(crate) fn root_of_divided(&self, divisor: &Self, decimals: u32) -> Self {
        let root = |decimals: u32| {
            let (top, bottom) = self.over(divisor, 2 * decimals);
            let floor = top.divide(&bottom).0.root();
            let odd = &(&floor + &floor) + &Narrow(1);
            Self { units: round(floor, (&top * &Narrow(4)).compare(&(&(&odd * &odd) * &bottom))), scale: decimals }
        };
        self.never_zero(decimals, || (divisor.magnitude() - self.magnitude()) / 2, root)
    }

    /// The number of digits before its point, or less the number of zeros after it.
    pub(crate) fn magnitude(&self) -> i64 {
        self.units.with_digits(<[u8]>::len) as i64 - i64::from(self.scale)
    }

    /// What `result` gives at `decimals`. If that is a zero, which it is not without rounding, and the user has not
    /// asked for fewer decimals than usual, it is the first six digits instead. About `zeros` come before those.
    fn never_zero(&self, decimals: u32, zeros: impl FnOnce() -> i64, result: impl Fn(u32) -> Self) -> Self {
        let usual = result(decimals);
        if usual.sign().is_ne() || self.sign().is_eq() || decimals < DECIMALS {
            return usual;
        }
        let leading = result(zeros().max(0) as u32 + 2 * DECIMALS);
        result((i64::from(DECIMALS) - leading.magnitude()) as u32).trimmed()
    }

    #[inline(always)]
    pub(crate) fn write(&self, out: &mut Vec<u8>) {
        match self.narrow() {
            Some((units, scale)) if write_if_short(units, scale.into(), out) => {}
            _ => self.write_long(out),
        }
    }

    #[inline(never)]
    fn write_long(&self, out: &mut Vec<u8>) {
        out.extend(self.sign().is_lt().then_some(b'-'));
        self.units.with_digits(|digits| {
            let scale = self.scale as usize;
            let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
            out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
            if scale > 0 {
                out.push(b'.');
                out.resize(out.len() + scale - fraction.len(), b'0');
                out.extend_from_slice(fraction);
            }
        });
    }
}

const SIXTEEN_DIGITS: u128 = 10_u128.pow(16);

/// Writes `units`, of which the last `scale` digits are decimals, if they have up to 16 digits. It tells whether they have.
#[inline(always)]
pub(crate) fn write_if_short(units: i128, scale: i64, out: &mut Vec<u8>) -> bool {
    let (size @ ..SIXTEEN_DIGITS, 0..16) = (units.unsigned_abs(), scale) else { return false };
    out.push(b'-');
    out.truncate(out.len() - usize::from(units >= 0));
    let (units, scale) = (size as u64, scale as u32);
    // A number is halved three times in the lanes of a word, until each byte has a digit. The first is in the lowest.
    let spread = |number: u64| {
        let fours = (number / 10_000) | ((number % 10_000) << 32);
        let high = ((fours * 10_486) >> 20) & 0x0000_007f_0000_007f;
        let twos = high | ((fours - 100 * high) << 16);
        let high = ((twos * 103) >> 10) & 0x000f_000f_000f_000f;
        u128::from(high | ((twos - 10 * high) << 8))
    };
    let digits = match units {
        ..100_000_000 => spread(units) << 64,
        _ => spread(units / 100_000_000) | (spread(units % 100_000_000) << 64),
    };
    let (text, point) = (digits | u128::from_ne_bytes([b'0'; 16]), 16 - scale);
    let mut push = |start: u32, end: u32| {
        let len = out.len() + (end - start) as usize;
        out.extend_from_slice(&(text >> (8 * start)).to_le_bytes());
        out.truncate(len);
        out.extend((end < 16).then_some(b'.'));
    };
    push((digits.trailing_zeros() / 8).min(point - 1), point);
    if scale > 0 {
        push(point, 16);
    }
    true
}

fn round(floor: Integer, against_half: Ordering) -> Integer {
    let up = against_half.is_gt() || (against_half.is_eq() && floor.is_odd());
    &floor + &Narrow(up.into())
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn short_numbers_are_written_with_all_their_decimals() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..100_000 {
            let (units, scale) = (rng.i64(..) >> rng.u32(..64), rng.u32(..19));
            let (sign, size, one) = (if units < 0 { "-" } else { "" }, units.unsigned_abs(), 10_u64.pow(scale));
            let fraction = if scale > 0 { format!(".{:01$}", size % one, scale as usize) } else { String::new() };
            assert_eq!(Decimal::new(units.into(), scale.into()).to_string(), format!("{sign}{}{fraction}", size / one));
        }
    }
}
