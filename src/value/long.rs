//! Integers of 19 or 20 digits that fit 64 bits, as hashes and generated ids are. They are too long to be [`Small`], and
//! too common for the general path.

use super::decimal::Decimal;
use super::number::{EXPONENT_BIAS, split_sign};
use super::small::{POWERS, Small, to_nibbles};
use crate::Encoder;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Long {
    pub(crate) negative: bool,
    /// It is [`Small::LIMIT`] or more.
    pub(crate) size: u64,
}

impl Long {
    /// Reads digits, with perhaps a sign before them.
    #[inline]
    pub(crate) fn parse(text: &[u8]) -> Option<Self> {
        let (negative, digits) = split_sign(text);
        let digits = Some(digits).filter(|digits| matches!(digits.len(), 19 | 20) && digits[0] != b'+')?;
        let size = str::from_utf8(digits).ok()?.parse().ok()?;
        (size >= Small::LIMIT as u64).then_some(Self { negative, size })
    }

    #[inline(always)]
    fn digits(self) -> u32 {
        19 + u32::from(self.size >= 10 * Small::LIMIT as u64)
    }

    /// Its first 18 digits.
    pub(crate) fn leading(self) -> Small {
        let size = (if self.digits() == 19 { self.size / 10 } else { self.size / 100 }) as i64;
        Small { units: if self.negative { -size } else { size }, scale: 18 - self.digits() as i32 }
    }

    pub(crate) fn decimal(self) -> Decimal {
        Decimal::new(if self.negative { -1 } else { 1 } * i128::from(self.size), 0)
    }

    /// Writes the key that [`Number::encode`](super::number::Number::encode) would, `descending` or not.
    #[inline]
    pub(crate) fn encode(self, descending: bool, out: &mut Encoder<'_>) {
        const EIGHT: u64 = POWERS[8] as u64;
        let parts = [self.size / EIGHT / EIGHT, self.size / EIGHT % EIGHT, self.size % EIGHT];
        let nibbles = parts.into_iter().fold(0, |nibbles, part| nibbles << 32 | u128::from(to_nibbles(part)));
        // The digits go after the first byte, where each gains one, and the zeros after the last are taken off.
        let nibbles = nibbles << (120 - 4 * self.digits());
        let zeros = nibbles.trailing_zeros() / 4;
        let marked = (nibbles + ((u128::MAX / 15) >> 8)) & u128::MAX << (4 * zeros);
        let key = u128::from(u32::from(EXPONENT_BIAS) + self.digits()) << 120 | marked;
        let key = if self.negative == descending { key } else { !key };
        out.prefix(key.to_be_bytes(), 2 + (30 - zeros) as usize / 2);
    }
}

#[cfg(test)]
mod tests {
    use super::super::number::{Marks, Number};
    use super::*;
    use crate::value::key;

    #[test]
    fn it_has_the_key_and_the_value_of_the_general_path() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let step = POWERS[rng.usize(..19)] as u64;
            let text = format!("{}{}", rng.choice(["", "-"]).unwrap(), rng.u64(Small::LIMIT as u64..) / step * step);
            let long = Long::parse(text.as_bytes()).unwrap();
            let number = Number::parse(text.as_bytes(), Marks::Point).unwrap();
            assert_eq!(key(|out| long.encode(false, out)), key(|out| number.encode(out)), "{text}");
            assert_eq!(key(|out| long.encode(true, out)), key(|out| out.reversed(|out| number.encode(out))), "{text}");
            assert_eq!(long.decimal().to_string(), text);
            assert!(text.starts_with(&long.leading().units.to_string()));
        }
        let others = ["18446744073709551616", "0999999999999999999", "-+1000000000000000000", "100000000000000000.5"];
        assert!(others.iter().all(|text| Long::parse(text.as_bytes()).is_none()));
    }
}
