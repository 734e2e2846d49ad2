//! Exact sums. A group's is one integer of 128 bits at one scale, and has a wide part for what does not fit there.

use std::hint::select_unpredictable;

use crate::base::{memory, scan};
use crate::codec::varint;
use crate::frame::{ColumnId, Frame};
use crate::value::decimal::{Decimal, write_if_short};
use crate::value::small::{POWERS, Small};
use crate::value::terms::Term;
use crate::{Decoder, Encoder, Result};

/// What is summed.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Summed {
    pub(super) column: ColumnId,
    pub(super) is_squared: bool,
}

/// It is aligned so that it lies in one cache line.
#[derive(Clone, Copy, Default)]
#[repr(align(32))]
struct Sum {
    units: i128,
    /// The number of values.
    count: u64,
    /// It is never negative.
    scale: i32,
    /// The index of its wide part plus one, or zero.
    wide: u32,
}

/// At a finer scale, a sum would have too little room to grow.
const FINEST_SCALE: i32 = 24;

/// The scales of neighbouring limbs differ by this.
const LIMB_DIGITS: i32 = 9;

/// A sum at any scales, in limbs that have room to take many values before they carry.
#[derive(Default)]
struct Wide {
    limbs: Vec<i128>,
    /// The scale of the first limb, in limbs.
    finest: i32,
    /// The most decimals of any value.
    decimals: i32,
}

impl Wide {
    #[inline]
    fn add(&mut self, units: i64, scale: i32) {
        let limb = (scale + LIMB_DIGITS - 1).div_euclid(LIMB_DIGITS);
        if self.finest.wrapping_sub(limb) as usize >= self.limbs.len() {
            self.extend_to(limb);
        }
        let sum = &mut self.limbs[(self.finest - limb) as usize];
        let units = i128::from(units) * i128::from(POWERS[(limb * LIMB_DIGITS - scale) as usize]);
        match sum.checked_add(units) {
            Some(total) => *sum = total,
            None => {
                let full = std::mem::replace(sum, units);
                self.add_long(full, limb * LIMB_DIGITS);
            }
        }
    }

    #[cold]
    fn extend_to(&mut self, limb: i32) {
        if self.limbs.is_empty() {
            self.finest = limb;
        }
        self.limbs.splice(..0, std::iter::repeat_n(0, (limb - self.finest).max(0) as usize));
        self.finest = self.finest.max(limb);
        self.limbs.resize(self.limbs.len().max((self.finest - limb) as usize + 1), 0);
    }

    fn add_long(&mut self, mut units: i128, mut scale: i32) {
        while units != 0 {
            self.add((units % i128::from(Small::LIMIT)) as i64, scale);
            (units, scale) = (units / i128::from(Small::LIMIT), scale - 18);
        }
    }
}

/// The sums of one column, by group.
#[derive(Default)]
pub(super) struct Sums {
    sums: Vec<Sum>,
    wide: Vec<Wide>,
    limbs: usize,
}

impl Sums {
    pub(super) fn memory(&self) -> usize {
        // A list of limbs can have twice the room that it uses, and the allocator needs some too.
        memory::footprint(&self.sums) + memory::footprint(&self.wide) + 32 * self.limbs + 64 * self.wide.len()
    }

    /// Forgets all, and starts `groups` new ones.
    #[inline(always)]
    pub(super) fn reset(&mut self, groups: usize) {
        self.sums.clear();
        self.sums.extend(std::iter::repeat_n(Sum::default(), groups));
        self.wide.clear();
        self.limbs = 0;
    }

    /// Adds each row's number to the sum of its group, of which there are `count`.
    pub(super) fn update(&mut self, summed: Summed, frame: &Frame<'_>, groups: &[u32], count: usize) {
        memory::grow(&mut self.sums, count, Sum::default());
        let are_few = !summed.is_squared && 16 * count <= groups.len() && groups.len() <= Term::MOST;
        if are_few && self.add_terms(summed.column, frame, groups, count).is_some() {
            return;
        }
        let numbers = &frame.numbers(summed.column).values;
        let others = match summed.is_squared {
            true => add_each(&mut self.sums, &numbers.small, groups, |units, scale| {
                units.checked_mul(units).zip(scale.checked_mul(2))
            }),
            false => add_each(&mut self.sums, &numbers.small, groups, |units, scale| Some((units, scale))),
        };
        for row in others.into_iter().filter(|&row| !numbers.is_missing(row)) {
            let group = groups[row] as usize;
            self.sums[group].count += 1;
            match numbers.as_small(row) {
                Some(Small { units, scale }) if summed.is_squared => {
                    let (high, low) = (units / POWERS[9], units % POWERS[9]);
                    for (part, digits) in [(low * low, 0), (2 * high * low, 9), (high * high, 18)] {
                        self.add(group, part, 2 * scale - digits);
                    }
                }
                Some(Small { units, scale }) => self.add(group, units, scale),
                None => {
                    let Some(Ok(number)) = numbers.decimal(row) else { continue };
                    let number = if summed.is_squared { number.times(&number) } else { number };
                    number.for_each_part(|units, scale| self.add(group, units, scale));
                }
            }
        }
    }

    /// The same where the numbers are [terms](Term). Those of each group are summed by themselves first.
    fn add_terms(&mut self, column: ColumnId, frame: &Frame<'_>, groups: &[u32], count: usize) -> Option<()> {
        let (subtotals, scale) = if let Some((terms, codes)) = frame.terms(column) {
            (subtotals(codes.iter().map(|&code| terms.all[code as usize]), groups, count), terms.scale)
        } else {
            let numbers = &frame.numbers(column).values.small;
            let (scale, mut sizes, mut others) = (numbers.first()?.scale, 0, 0);
            scan::widest(
                #[inline(always)]
                || {
                    numbers.iter().for_each(|own| {
                        (sizes, others) = (sizes | own.units.unsigned_abs(), others | own.scale ^ scale)
                    })
                },
            );
            let terms =
                (others == 0 && Term::fits(sizes, scale)).then(|| numbers.iter().map(|own| Term::of(own.units, 0)))?;
            (subtotals(terms, groups, count), scale)
        };
        for (group, subtotal) in subtotals.into_iter().enumerate() {
            if let Some((units, scale)) = subtotal.total(scale) {
                self.sums[group].count += subtotal.count();
                self.add(group, units, scale);
            }
        }
        Some(())
    }

    #[inline]
    fn add(&mut self, group: usize, units: i64, scale: i32) {
        let sum = &mut self.sums[group];
        if sum.wide == 0 {
            sum.refine(scale);
        }
        match sum.plus(units, scale) {
            Some(units) => sum.units = units,
            None => self.change_wide(group, |wide| {
                wide.decimals = wide.decimals.max(scale);
                wide.add(units, scale);
            }),
        }
    }

    #[inline]
    fn change_wide(&mut self, group: usize, change: impl FnOnce(&mut Wide)) {
        if self.sums[group].wide == 0 {
            self.wide.push(Wide::default());
            self.sums[group].wide = self.wide.len() as u32;
        }
        let wide = &mut self.wide[self.sums[group].wide as usize - 1];
        self.limbs -= wide.limbs.len();
        change(wide);
        self.limbs += wide.limbs.len();
    }

    #[inline(always)]
    pub(super) fn write(&self, group: usize, out: &mut Encoder<'_>) {
        let sum = &self.sums[group];
        varint::write(u128::from(sum.count) << 1 | u128::from(sum.wide != 0), out);
        varint::write(sum.scale as u128, out);
        varint::write_signed(sum.units, out);
        if let Some(wide) = self.wide.get((sum.wide as usize).wrapping_sub(1)) {
            varint::write_signed(wide.decimals.into(), out);
            for (&units, index) in wide.limbs.iter().zip(0..).filter(|(units, _)| **units != 0) {
                varint::write_signed(units, out);
                varint::write_signed((LIMB_DIGITS * (wide.finest - index)).into(), out);
            }
            varint::write_signed(0, out);
        }
    }

    /// Adds to the first group's sum one that [`write`](Self::write) has written.
    #[inline(always)]
    pub(super) fn merge(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let (count, scale, units) = (varint::read(input)?, varint::read(input)? as i32, varint::read_signed(input)?);
        let sum = &mut self.sums[0];
        if sum.count == 0 && count & 1 == 0 {
            (sum.count, sum.scale, sum.units) = ((count >> 1) as u64, scale, units);
            return Ok(());
        }
        sum.count += (count >> 1) as u64;
        sum.refine(scale);
        let power = POWERS.get(sum.scale.wrapping_sub(scale) as u32 as usize);
        match power.and_then(|&power| {
            sum.units.checked_add(if power == 1 { units } else { units.checked_mul(power.into())? })
        }) {
            Some(units) => sum.units = units,
            None => self.change_wide(0, |wide| {
                wide.decimals = wide.decimals.max(scale);
                wide.add_long(units, scale);
            }),
        }
        if count & 1 == 1 { self.merge_wide(input) } else { Ok(()) }
    }

    fn merge_wide(&mut self, input: &mut Decoder<'_>) -> Result<()> {
        let decimals = varint::read_signed(input)? as i32;
        self.change_wide(0, |wide| wide.decimals = wide.decimals.max(decimals));
        while let units @ (..=-1 | 1..) = varint::read_signed(input)? {
            let scale = varint::read_signed(input)? as i32;
            self.change_wide(0, |wide| wide.add_long(units, scale));
        }
        Ok(())
    }

    /// The number of values in the first group.
    pub(super) fn count(&self) -> u64 {
        self.sums[0].count
    }

    /// Writes the first group's [`total`](Self::total).
    #[inline(always)]
    pub(super) fn write_total(&self, out: &mut Vec<u8>) {
        match self.sums[0] {
            Sum { units, count: 1.., scale, wide: 0 } if write_if_short(units, scale.into(), out) => {}
            _ => self.total().iter().for_each(|total| total.write(out)),
        }
    }

    /// The first group's mean, where a word holds its sum and the mean is not zero when it is rounded at so many `decimals`.
    #[inline(always)]
    pub(super) fn small_mean(&self, decimals: u32) -> Option<Small> {
        let Sum { units, count, scale, wide: 0 } = self.sums[0] else { return None };
        let (units, power) = (i64::try_from(units).ok()?, POWERS.get(decimals.checked_sub(scale as u32)? as usize)?);
        let size = units.checked_mul(*power)?.unsigned_abs();
        let (floor, rest) = (size.checked_div(count)?, size % count);
        let rounded = floor + u64::from(2 * rest + (floor & 1) > count);
        Small::new(i128::from(rounded) * i128::from(units.signum()), decimals.into()).filter(|_| rounded > 0)
    }

    /// The first group's sum, with the most decimals of any value; `None` if it has no values.
    #[inline]
    pub(super) fn total(&self) -> Option<Decimal> {
        let Sum { units, count, scale, .. } = self.sums[0];
        let narrow = Decimal::new(units, scale.into());
        (count > 0).then(|| match self.wide.first() {
            Some(Wide { limbs, finest, decimals }) => {
                let wide = Decimal::of_parts(limbs, (finest * LIMB_DIGITS).into(), LIMB_DIGITS as u32);
                narrow.plus(&wide).rounded(scale.max(*decimals) as u32)
            }
            None => narrow,
        })
    }
}

/// The sum of the `terms` of each of `count` groups.
#[inline(never)]
fn subtotals(terms: impl Iterator<Item = Term>, groups: &[u32], count: usize) -> Vec<Term> {
    /// Neighbouring rows are added to different sums of their group, so that none waits for another.
    const LANES: usize = 4;
    let mut lanes = vec![[Term::default(); LANES]; count];
    for (row, (term, &group)) in terms.zip(groups).enumerate() {
        lanes[group as usize][row % LANES].add(term);
    }
    let total = |[mut first, others @ ..]: [Term; LANES]| {
        others.into_iter().for_each(|other| first.add(other));
        first
    };
    lanes.into_iter().map(total).collect()
}

/// Adds the `term` of each number to its group's sum where that takes only 128 bits, and gives the other rows.
#[inline(never)]
fn add_each(
    sums: &mut [Sum],
    numbers: &[Small],
    groups: &[u32],
    term: impl Fn(i64, i32) -> Option<(i64, i32)>,
) -> Vec<usize> {
    let mut others = Vec::new();
    for (row, (number, &group)) in numbers.iter().zip(groups).enumerate() {
        memory::prefetch_ahead(sums, groups, row);
        let sum = &mut sums[group as usize];
        let added = term(number.units, number.scale).and_then(|(units, scale)| {
            // An empty sum takes the scale of its first number.
            let is_first = (sum.count == 0) & (0..=FINEST_SCALE).contains(&scale);
            sum.scale = select_unpredictable(is_first, scale, sum.scale);
            sum.plus(units, scale)
        });
        match added {
            Some(units) => (sum.units, sum.count) = (units, sum.count + 1),
            None => others.push(row),
        }
    }
    others
}

impl Sum {
    /// Its units with a number added, if that has no more decimals and the result fits.
    #[inline(always)]
    fn plus(&self, units: i64, scale: i32) -> Option<i128> {
        let power = POWERS.get(self.scale.wrapping_sub(scale) as u32 as usize)?;
        self.units.checked_add(i128::from(units) * i128::from(*power))
    }

    /// Goes to a finer `scale`, if that leaves it room to grow.
    #[inline]
    fn refine(&mut self, scale: i32) {
        let power = POWERS
            .get(scale.wrapping_sub(self.scale) as u32 as usize)
            .filter(|_| scale > self.scale && scale <= FINEST_SCALE);
        if let Some(units) = power.and_then(|&power| self.units.checked_mul(power.into())) {
            (self.units, self.scale) = (units, scale);
        }
    }
}
