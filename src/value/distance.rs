//! How far apart two times or two numbers are.

use super::decimal::Decimal;
use super::number::{Marks, Number};
use super::time::{DAY, Instant};

/// A time in seconds since 1970, or a number, in units of ten to the power of minus [`DECIMALS`].
pub(crate) type Point = i128;
const DECIMALS: u32 = 18;

/// A distance that the user has written.
#[derive(Clone, Copy)]
pub(crate) struct Distance {
    pub(crate) size: Point,
    /// Whether it has a unit of time, as `30m` has.
    pub(crate) is_duration: bool,
}

impl Distance {
    pub(crate) const EXPECTED: &str = "expected a number, or a duration such as 500ms, 10s, 30m, 1.5h, 7d or 2w";

    /// Reads a number that is not negative, which a unit of time may follow.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let units =
            [("ms", 1, 3), ("s", 1, 0), ("m", 60, 0), ("h", 3600, 0), ("d", DAY, 0), ("w", 7 * DAY, 0), ("", 1, 0)];
        let (count, unit) = units
            .into_iter()
            .find_map(|(name, seconds, scale)| Some((text.strip_suffix(name)?, Decimal::new(seconds.into(), scale))))?;
        let number = Decimal::of(&Number::parse(count.as_bytes(), Marks::Given(b'.')).ok()?).ok()?;
        let size = point_of_number(&number.times(&unit)).filter(|&size| size >= 0)?;
        Some(Self { size, is_duration: count.len() < text.len() })
    }
}

#[inline]
pub(crate) fn point_of_time(time: Instant) -> Point {
    i128::from(time.seconds) * 10_i128.pow(DECIMALS) + i128::from(i64::from(time.nanos) * 10_i64.pow(DECIMALS - 9))
}

/// `None` if the number is so large that a difference could overflow.
#[inline]
pub(crate) fn point_of_number(number: &Decimal) -> Option<Point> {
    number.units(DECIMALS).filter(|units| units.unsigned_abs() < 1 << 126)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_are_read_as_seconds() {
        let millis = |text| Distance::parse(text).map(|own| (own.size / 10_i128.pow(DECIMALS - 3), own.is_duration));
        assert_eq!(["250ms", "1.5h", "2w"].map(millis), [250, 5_400_000, 1_209_600_000].map(|size| Some((size, true))));
        assert_eq!(millis("0.5"), Some((500, false)));
        assert_eq!(["-1s", "h", "1y", "1e30"].map(millis), [None; 4]);
    }
}
