//! Numbers at one scale, which are so small that those of a batch can be summed in 64 bits with no test.

use super::small::{POWERS, Small};

/// A sum of some numbers, or one of them, or none.
#[derive(Clone, Copy, Default)]
#[repr(align(16))]
pub(crate) struct Term {
    pub(crate) units: i64,
    pub(crate) count: u32,
    /// A bit for each scale that they have had by themselves.
    scales: u32,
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

    /// That of a number whose units have been found to [fit](Self::fits).
    #[inline(always)]
    pub(crate) fn of(units: i64, scale: i32) -> Self {
        Self { units, count: 1, scales: 1 << scale }
    }

    /// Whether numbers at `scale` can be terms, if the bits of their sizes are among these.
    pub(crate) fn fits(sizes: u64, scale: i32) -> bool {
        sizes < Self::LIMIT && (0..=18).contains(&scale)
    }

    #[inline(always)]
    pub(crate) fn add(&mut self, other: Self) {
        (self.units, self.count, self.scales) =
            (self.units + other.units, self.count + other.count, self.scales | other.scales);
    }

    /// Its units and its scale with the most decimals of any of its numbers, if it has any. They are at the scale `common`.
    pub(crate) fn total(self, common: i32) -> Option<(i64, i32)> {
        let scale = self.scales.checked_ilog2()? as i32;
        Some((if scale == common { self.units } else { self.units / POWERS[(common - scale) as usize] }, scale))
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
            let units = number.units.checked_mul(*POWERS.get(scale.abs_diff(number.scale) as usize)?)?;
            (number.scale >= 0 && Term::fits(units.unsigned_abs(), scale)).then(|| Term::of(units, number.scale))
        };
        numbers.iter().map(term).collect::<Option<_>>().map(|all| Self { all, scale })
    }
}
