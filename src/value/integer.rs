//! Integers of any size, which take no allocation while they fit 128 bits.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::ops::{Add, Mul, Neg};

use num_bigint::BigInt;

#[derive(Clone, Debug)]
pub(super) enum Integer {
    Narrow(i128),
    /// One that does not fit the other form.
    Wide(BigInt),
}

use Integer::{Narrow, Wide};

impl From<BigInt> for Integer {
    fn from(wide: BigInt) -> Self {
        i128::try_from(&wide).map_or(Wide(wide), Narrow)
    }
}

impl Integer {
    #[inline(always)]
    pub(super) fn ten_to(power: u32) -> Self {
        #[inline(never)]
        fn large(power: u32) -> Integer {
            10_i128.checked_pow(power).map_or_else(|| Wide(BigInt::from(10).pow(power)), Narrow)
        }
        super::small::POWERS.get(power as usize).map_or_else(|| large(power), |&small| Narrow(small.into()))
    }

    /// The number that decimal `digits`, from 0 to 9, make.
    pub(super) fn of_digits(digits: impl Iterator<Item = u8> + Clone) -> Self {
        if let Some(word) =
            digits.clone().try_fold(0_u64, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))
        {
            return Narrow(word.into());
        }
        let narrow = digits.clone().try_fold(0_i128, |size, digit| size.checked_mul(10)?.checked_add(digit.into()));
        let wide =
            || BigInt::from_radix_be(num_bigint::Sign::Plus, &digits.collect::<Vec<_>>(), 10).unwrap_or_default();
        narrow.map_or_else(|| wide().into(), Narrow)
    }

    fn wide(&self) -> Cow<'_, BigInt> {
        match self {
            Narrow(narrow) => Cow::Owned((*narrow).into()),
            Wide(wide) => Cow::Borrowed(wide),
        }
    }

    /// Applies the operation on 128 bits if that can hold the result, else the one on any size.
    #[inline(always)]
    fn apply(
        &self,
        other: &Self,
        narrow: impl Fn(i128, i128) -> Option<i128>,
        wide: fn(&BigInt, &BigInt) -> BigInt,
    ) -> Self {
        match (self, other) {
            (Narrow(one), Narrow(other)) if let Some(result) = narrow(*one, *other) => Narrow(result),
            _ => self.apply_wide(other, wide),
        }
    }

    #[cold]
    #[inline(never)]
    fn apply_wide(&self, other: &Self, wide: fn(&BigInt, &BigInt) -> BigInt) -> Self {
        wide(&self.wide(), &other.wide()).into()
    }

    /// The quotient, rounded towards zero, and the remainder. The divisor is not zero.
    #[inline]
    pub(super) fn divide(&self, divisor: &Self) -> (Self, Self) {
        // The processor divides 64 bits itself.
        if let (&Narrow(one @ 0..=0xffff_ffff_ffff_ffff), &Narrow(other @ 1..=0xffff_ffff_ffff_ffff)) = (self, divisor)
        {
            return (Narrow((one as u64 / other as u64).into()), Narrow((one as u64 % other as u64).into()));
        }
        let quotient = self.apply(divisor, i128::checked_div, |one, other| one / other);
        let remainder = self + &-&(&quotient * divisor);
        (quotient, remainder)
    }

    #[inline(always)]
    pub(super) fn compare(&self, other: &Self) -> Ordering {
        match (self, other) {
            (Narrow(one), Narrow(other)) => one.cmp(other),
            _ => self.compare_wide(other),
        }
    }

    #[cold]
    #[inline(never)]
    fn compare_wide(&self, other: &Self) -> Ordering {
        self.wide().cmp(&other.wide())
    }

    #[inline]
    pub(super) fn sign(&self) -> Ordering {
        self.compare(&Narrow(0))
    }

    #[inline]
    pub(super) fn abs(&self) -> Self {
        if self.sign().is_lt() { -self } else { self.clone() }
    }

    pub(super) fn is_odd(&self) -> bool {
        match self {
            Narrow(narrow) => narrow & 1 == 1,
            Wide(wide) => wide.bit(0),
        }
    }

    /// The square root of a number that is not negative, rounded down.
    pub(super) fn root(&self) -> Self {
        match self {
            Narrow(narrow) => {
                Narrow(u64::try_from(*narrow).map_or_else(|_| narrow.isqrt(), |small| small.isqrt().into()))
            }
            Wide(wide) => wide.sqrt().into(),
        }
    }

    /// Calls `with` with the decimal digits of its size.
    #[inline]
    pub(super) fn with_digits<T>(&self, with: impl FnOnce(&[u8]) -> T) -> T {
        let mut buffer = itoa::Buffer::new();
        match self {
            Narrow(narrow) => with(match u64::try_from(narrow.unsigned_abs()) {
                Ok(size) => buffer.format(size).as_bytes(),
                Err(_) => buffer.format(narrow.unsigned_abs()).as_bytes(),
            }),
            Wide(wide) => with(wide.magnitude().to_string().as_bytes()),
        }
    }
}

impl Add for &Integer {
    type Output = Integer;

    #[inline(always)]
    fn add(self, other: Self) -> Integer {
        self.apply(other, i128::checked_add, |one, other| one + other)
    }
}

impl Mul for &Integer {
    type Output = Integer;

    #[inline(always)]
    fn mul(self, other: Self) -> Integer {
        // A product of two words needs no test for overflow, which takes many instructions.
        let narrow = |one: i128, other: i128| match (i64::try_from(one), i64::try_from(other)) {
            (Ok(one), Ok(other)) => Some(i128::from(one) * i128::from(other)),
            _ => one.checked_mul(other),
        };
        self.apply(other, narrow, |one, other| one * other)
    }
}

impl Neg for &Integer {
    type Output = Integer;

    #[inline(always)]
    fn neg(self) -> Integer {
        Narrow(0).apply(self, i128::checked_sub, |zero, other| zero - other)
    }
}
