//! Numbers at one scale, which are so small that those of a batch can be summed in 64 bits with no test.

use super::small::{POWERS, Small};

/// A sum of some numbers, or one of them, or none.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(crate) struct Term {
    units: i64,
    /// How many of them have had the common scale by themselves, and how many one, two and three decimals fewer. Each count takes
    /// 16 bits, so two terms are added as one vector.
    counts: u64,
}

#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) all: Vec<Term>,
    pub(crate) scale: i32,
}

impl Term {
    /// So many can be summed.
    pub(crate) const MOST: usize = 1 << 13;
    const LIMIT: u64 = 1 << 50;

    /// That of a number whose units have been found to [fit](Self::fits), and that has had so many `fewer` decimals.
    #[inline(always)]
    pub(crate) fn of(units: i64, fewer: u32) -> Self {
        Self { units, counts: 1 << (16 * fewer) }
    }

    /// Whether numbers at `scale` can be terms. `sizes` is the bitwise or of their absolute units.
    pub(crate) fn fits(sizes: u64, scale: i32) -> bool {
        sizes < Self::LIMIT && (0..=18).contains(&scale)
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: Self) {
        (self.units, self.counts) = (self.units + other.units, self.counts + other.counts);
    }

    /// How many numbers it has.
    pub(crate) fn count(self) -> u64 {
        self.counts.wrapping_mul(0x0001_0001_0001_0001) >> 48
    }

    /// Its units and its scale with the most decimals of any of its numbers, if it has any. They are at the scale `common`.
    pub(crate) fn total(self, common: i32) -> Option<(i64, i32)> {
        let fewer = self.counts.trailing_zeros() / 16;
        (self.counts != 0).then(|| (self.units / POWERS[fewer as usize], common - fewer as i32))
    }
}

impl Terms {
    /// `numbers` at the finest of their scales, if all of them fit.
    pub(crate) fn of(numbers: &[Small]) -> Option<Self> {
        let scale =
            numbers.iter().filter(|&&number| number != Small::MISSING).map(|number| number.scale).max().unwrap_or(0);
        let term = |&number: &Small| {
            if number == Small::MISSING {
                return Some(Term::default());
            }
            let fewer = Some(scale.abs_diff(number.scale)).filter(|&fewer| fewer < 4)?;
            let units = number.units.checked_mul(POWERS[fewer as usize])?;
            (number.scale >= 0 && Term::fits(units.unsigned_abs(), scale)).then(|| Term::of(units, fewer))
        };
        numbers.iter().map(term).collect::<Option<_>>().map(|all| Self { all, scale })
    }
}
