//! Exact decimal arithmetic: in 128 bits while that holds, and at any size beyond.

use super::Unfit;
use std::cmp::Ordering;
use std::fmt;

use num_bigint::{BigInt, Sign};

use super::number::{self, Number};

/// Arithmetic takes no number with more digits than this before or after its point.
const MAX_DIGITS: i64 = 4000;

/// `units / 10^scale`.
#[derive(Clone, Copy, Debug)]
pub(in crate::ops) struct Fixed {
    pub(in crate::ops) units: i128,
    pub(in crate::ops) scale: u8,
}

impl Fixed {
    const MAX_SCALE: u8 = 100;

    pub(in crate::ops) fn of(number: &Number<'_>) -> Option<Self> {
        let size = number.digits().try_fold(0_i128, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))?;
        let size = size.checked_mul(10_i128.checked_pow((-number.scale()).max(0).try_into().ok()?)?)?;
        let scale = u8::try_from(number.scale().max(0)).ok().filter(|&scale| scale <= Self::MAX_SCALE)?;
        Some(Self { units: if number.negative { -size } else { size }, scale })
    }

    #[inline(always)]
    pub(in crate::ops) fn plus(self, other: Self) -> Option<Self> {
        if self.scale == other.scale {
            return Some(Self { units: self.units.checked_add(other.units)?, ..self });
        }
        let (coarse, fine) = if self.scale < other.scale { (self, other) } else { (other, self) };
        let units = coarse.units.checked_mul(10_i128.checked_pow((fine.scale - coarse.scale).into())?)?;
        Some(Self { units: units.checked_add(fine.units)?, ..fine })
    }

    pub(in crate::ops) fn squared(self) -> Option<Self> {
        Some(Self { units: self.units.checked_mul(self.units)?, scale: 2 * self.scale })
    }

    pub(in crate::ops) fn write(self, out: &mut Vec<u8>) {
        let mut buffer = itoa::Buffer::new();
        if let (0, Ok(whole)) = (self.scale, i64::try_from(self.units)) {
            return out.extend_from_slice(buffer.format(whole).as_bytes());
        }
        let size = self.units.unsigned_abs();
        let digits = match u64::try_from(size) {
            Ok(size) => buffer.format(size),
            Err(_) => buffer.format(size),
        };
        write_scaled(self.units < 0, digits.as_bytes(), self.scale.into(), out);
    }
}

fn write_scaled(negative: bool, digits: &[u8], scale: usize, out: &mut Vec<u8>) {
    let (whole, fraction) = digits.split_at(digits.len().saturating_sub(scale));
    if negative {
        out.push(b'-');
    }
    out.extend_from_slice(if whole.is_empty() { b"0" } else { whole });
    if scale > 0 {
        out.push(b'.');
        out.resize(out.len() + scale - fraction.len(), b'0');
        out.extend_from_slice(fraction);
    }
}

/// `units / 10^scale`.
#[derive(Clone, Debug)]
pub(in crate::ops) struct Decimal {
    units: BigInt,
    scale: u32,
}

fn ten_to(power: u32) -> BigInt {
    BigInt::from(10).pow(power)
}

impl From<Fixed> for Decimal {
    fn from(fixed: Fixed) -> Self {
        Self { units: fixed.units.into(), scale: fixed.scale.into() }
    }
}

impl From<u64> for Decimal {
    fn from(count: u64) -> Self {
        Self { units: count.into(), scale: 0 }
    }
}

impl Decimal {
    pub(in crate::ops) fn of(number: &Number<'_>) -> Result<Self, Unfit> {
        if number.scale() > MAX_DIGITS || number.digits().count() as i64 - number.scale() > MAX_DIGITS {
            return Err(Unfit::as_it("has more than 4000 digits before or after its point, which is the limit"));
        }
        Ok(Self::new(number.negative, &number.digits().collect::<Vec<_>>(), number.scale()))
    }

    /// The number that a key encodes. It must have passed [`of`](Self::of).
    pub(in crate::ops) fn of_key(key: &[u8]) -> Self {
        let (negative, digits, scale) = number::decode(key);
        Self::new(negative, &digits, scale)
    }

    fn new(negative: bool, digits: &[u8], scale: i64) -> Self {
        let units =
            BigInt::from_radix_be(if negative { Sign::Minus } else { Sign::Plus }, digits, 10).unwrap_or_default();
        Self { units: units * ten_to((-scale).max(0) as u32), scale: scale.max(0) as u32 }
    }

    pub(in crate::ops) fn to_bytes(&self) -> Vec<u8> {
        [&self.scale.to_le_bytes()[..], &self.units.to_signed_bytes_le()].concat()
    }

    pub(in crate::ops) fn from_bytes(bytes: &[u8]) -> Self {
        Self {
            units: BigInt::from_signed_bytes_le(&bytes[4..]),
            scale: bytemuck::pod_read_unaligned::<u32>(&bytes[..4]).to_le(),
        }
    }

    fn units_at(&self, scale: u32) -> BigInt {
        &self.units * ten_to(scale - self.scale)
    }

    pub(in crate::ops) fn sign(&self) -> Ordering {
        self.units.sign().cmp(&Sign::NoSign)
    }

    pub(in crate::ops) fn plus(&self, other: &Self) -> Self {
        let scale = self.scale.max(other.scale);
        Self { units: self.units_at(scale) + other.units_at(scale), scale }
    }

    pub(in crate::ops) fn minus(&self, other: &Self) -> Self {
        self.plus(&Self { units: -&other.units, scale: other.scale })
    }

    pub(in crate::ops) fn times(&self, other: &Self) -> Self {
        Self { units: &self.units * &other.units, scale: self.scale + other.scale }
    }

    /// The whole part of a number from 0 to 2^64.
    pub(in crate::ops) fn floor(&self) -> u64 {
        (&self.units / ten_to(self.scale)).try_into().unwrap_or(0)
    }

    /// Without zeros at the end of its fraction.
    pub(in crate::ops) fn trimmed(mut self) -> Self {
        while self.scale > 0 && (&self.units % 10_u8).sign() == Sign::NoSign {
            (self.units, self.scale) = (self.units / 10_u8, self.scale - 1);
        }
        self
    }

    /// `self / count`, rounded half to even.
    pub(in crate::ops) fn divided(&self, count: u64, decimals: u32) -> Self {
        let (top, bottom) =
            (BigInt::from(self.units.magnitude().clone()) * ten_to(decimals), ten_to(self.scale) * count);
        let size = round(&top / &bottom, (top % &bottom * 2_u8).cmp(&bottom));
        Self { units: if self.sign().is_lt() { -size } else { size }, scale: decimals }
    }

    /// The square root of `self / count`, rounded half to even. It is not negative.
    pub(in crate::ops) fn root_of_divided(&self, count: u128, decimals: u32) -> Self {
        let (top, bottom) = (&self.units * ten_to(2 * decimals), ten_to(self.scale) * count);
        let floor = (&top / &bottom).sqrt();
        let against_half = (top * 4_u8).cmp(&((&floor * 2_u8 + 1_u8).pow(2) * bottom));
        Self { units: round(floor, against_half), scale: decimals }
    }

    pub(in crate::ops) fn write(&self, out: &mut Vec<u8>) {
        write_scaled(self.sign().is_lt(), self.units.magnitude().to_string().as_bytes(), self.scale as usize, out);
    }
}

fn round(floor: BigInt, against_half: Ordering) -> BigInt {
    let up = against_half.is_gt() || (against_half.is_eq() && floor.bit(0));
    floor + u8::from(up)
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut text = Vec::new();
        self.write(&mut text);
        f.write_str(&String::from_utf8_lossy(&text))
    }
}
