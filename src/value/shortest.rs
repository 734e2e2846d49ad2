//! A float as the shortest decimal that stands for it, which is what it counts as in every computation.
//!
//! The result has the digits and the scale of the float's text, so a whole number has one decimal.

use std::hint::select_unpredictable;

use super::number::{Marks, Number};
use super::small::{POWERS, Small};
use super::typed::packed::Cell;
use super::typed::{Kind, render};
use crate::base::scan::widest;

/// Adding this puts an integer of up to 51 bits in the lowest bits of a double, and rounds any fraction away.
const ROUNDER: f64 = (3_u64 << 51) as f64;
/// So many floats are worked on at a time, in vectors.
const LANES: usize = 64;

/// The decimals of floats of so many `bits`. A NaN is [missing](Small::MISSING), and an infinity makes the result `None`.
pub(crate) fn decimals(words: &[i64], bits: u8) -> Option<Vec<Small>> {
    let mut numbers = vec![Small::MISSING; words.len()];
    widest(
        #[inline(always)]
        || {
            if bits == 64 {
                short_decimals(words, &mut numbers);
            }
            let (mut units, mut scales) = ([0; LANES], [0; LANES]);
            for (numbers, words) in numbers.chunks_mut(LANES).zip(words.chunks(LANES)) {
                if numbers.iter().all(|number| number.scale != Small::MISSING.scale) {
                    continue;
                }
                for ((units, scale), &word) in units.iter_mut().zip(&mut scales).zip(words) {
                    (*units, *scale) = of_bits(word, bits);
                }
                for (((number, &units), &scale), &word) in numbers.iter_mut().zip(&units).zip(&scales).zip(words) {
                    if scale > 0 {
                        *number = Small { units, scale: scale as i32 };
                    } else if number.scale == Small::MISSING.scale {
                        *number = of_text(word, bits)?;
                    }
                }
            }
            Some(())
        },
    )?;
    Some(numbers)
}

/// The same for one float.
#[inline(always)]
pub(crate) fn decimal(word: i64, bits: u8) -> Option<Small> {
    match of_bits(word, bits) {
        (units, scale @ 1..) => Some(Small { units, scale: scale as i32 }),
        _ => of_text(word, bits),
    }
}

/// The integer that is nearest to a `float` of up to 51 bits.
#[inline(always)]
fn integer(float: f64) -> i64 {
    (float + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed()
}

/// Finds those doubles that have no more than 15 digits at the scale of the largest, in vectors. No other decimal as short stands for
/// such a double, so it is enough to round and to check.
#[inline(always)]
fn short_decimals(words: &[i64], out: &mut [Small]) {
    let size = |word: &i64| Some(word & i64::MAX).filter(|&size| size < 1e14_f64.to_bits() as i64).unwrap_or(0);
    let largest = f64::from_bits(words.iter().map(size).fold(0, i64::max) as u64) as u64;
    let finest = 14 - (largest | 1).ilog10() as i32;
    let (power, mut floats, mut units, mut scales) =
        (POWERS[finest as usize] as f64, [0.0; LANES], [0.0; LANES], [0.0; LANES]);
    for (numbers, words) in out.chunks_mut(LANES).zip(words.chunks(LANES)) {
        floats[..words.len()].copy_from_slice(bytemuck::cast_slice(words));
        let mut short = 0;
        for lane in 0..LANES {
            units[lane] = floats[lane] * power + ROUNDER - ROUNDER;
            let is_short = (units[lane] / power == floats[lane]) & (units[lane].abs() <= 1e15);
            (scales[lane], short) = (if is_short { finest.into() } else { 0.0 }, short + usize::from(is_short));
        }
        // A column of measurements has hardly any.
        if short < LANES / 4 {
            return;
        }
        for zeros in [8, 4, 2, 1] {
            let power = POWERS[zeros] as f64;
            for (units, scale) in units.iter_mut().zip(&mut scales) {
                let fewer = *units * power.recip() + ROUNDER - ROUNDER;
                let is_same = (fewer * power == *units) & (*scale > zeros as f64);
                (*units, *scale) =
                    (if is_same { fewer } else { *units }, *scale - if is_same { zeros as f64 } else { 0.0 });
            }
        }
        for ((number, &units), &scale) in numbers.iter_mut().zip(&units).zip(&scales) {
            *number = select_unpredictable(
                scale > 0.0,
                Small { units: integer(units), scale: integer(scale) as i32 },
                Small::MISSING,
            );
        }
    }
}

/// The units and the scale of a float's decimal. The scale is zero if 64 bits are not enough to find it. With no branch, a loop of
/// these runs in vectors.
///
/// At the chosen scale, the numbers that round to the float span between one and ten units. So at most one of them ends in a zero, and
/// is the shortest. Otherwise all are as long, and the nearest counts.
#[inline(always)]
fn of_bits(word: i64, bits: u8) -> (i64, i64) {
    /// The powers of five, and a hundredth of each power of ten.
    const FACTORS: ([i64; 32], [f64; 32]) = {
        let (mut fives, mut hundredths, mut index) = ([1_i64; 32], [0.01; 32], 1);
        while index < fives.len() {
            fives[index] = fives[index - 1].wrapping_mul(5);
            hundredths[index] = 10_u128.pow(index as u32) as f64 / 100.0;
            index += 1;
        }
        (fives, hundredths)
    };
    let (float, width, exponent) = match bits {
        64 => (f64::from_bits(word.cast_unsigned()), 52, (word >> 52 & 0x7ff) - 1023),
        _ => (f32::from_bits(word as u32).into(), 23, (word >> 23 & 0xff) - 127),
    };
    let (mantissa, halvings) = (word & ((1 << width) - 1) | 1 << width, width - exponent);
    // 78,913 / 2^18 is the decimal logarithm of two.
    let mut scale = ((halvings * 78_913) >> 18) + 1;
    let (five, shift) = (FACTORS.0[scale as usize % 32], (halvings - scale + 1) & 63);
    // The float is `2 * mantissa * five / 2^shift` units, and its neighbours lie twice `five` from it. An estimate of its hundreds
    // leaves so little of that product that its lowest 64 bits tell the rest, which is positive.
    let hundreds = integer(float.abs() * FACTORS.1[scale as usize % 32]).wrapping_sub(1);
    let rest = (2 * mantissa).wrapping_mul(five).wrapping_sub(hundreds.wrapping_mul(100) << shift).cast_unsigned();
    let whole = |parts: u64| (parts >> shift) as i64;
    let (below, highest) = (whole(rest.wrapping_sub_signed(five)), whole(rest.wrapping_add_signed(five)));
    let (floor, fraction) = (whole(rest), rest << 1 << (63 - shift));
    // This divides by ten.
    let tens = highest.wrapping_mul(205) >> 11;
    let has_zero = tens * 10 > below;
    let nearest = floor.wrapping_add((fraction | floor as u64 & 1 > 1 << 63).into());
    // Below a power of two, the neighbour lies nearer.
    let is_sure = (mantissa != 1 << width) | has_zero & (fraction == 0) & (tens * 10 == floor);
    // A larger float has no fraction to work with, and the rest of a smaller one needs more than 64 bits.
    let is_found = is_sure & (3..=79).contains(&halvings);

    let mut units = hundreds.wrapping_mul(100).wrapping_add(select_unpredictable(has_zero, tens * 10, nearest)) as u64;
    (units, scale) = without_zeros::<16>(units, scale);
    (units, scale) = without_zeros::<8>(units, scale);
    (units, scale) = without_zeros::<4>(units, scale);
    (units, scale) = without_zeros::<2>(units, scale);
    (units, scale) = without_zeros::<1>(units, scale);
    let units = select_unpredictable(float < 0.0, units.wrapping_neg(), units).cast_signed();
    (units, select_unpredictable(is_found, scale, 0))
}

/// The same number with so many fewer `ZEROS`, if it ends in them and keeps a decimal.
#[inline(always)]
fn without_zeros<const ZEROS: u32>(units: u64, scale: i64) -> (u64, i64) {
    /// A multiple of five times this is its fifth, as far as 64 bits go.
    const FIFTH: u64 = u64::MAX / 5 * 4 + 1;
    let fewer = units.wrapping_mul(const { FIFTH.wrapping_pow(ZEROS) }).rotate_right(ZEROS);
    let is_same = (fewer <= const { u64::MAX / 10_u64.pow(ZEROS) }) & (scale > ZEROS.into());
    (select_unpredictable(is_same, fewer, units), scale - select_unpredictable(is_same, ZEROS.into(), 0))
}

#[cold]
fn of_text(word: i64, bits: u8) -> Option<Small> {
    if word == 0 {
        return Some(Small { units: 0, scale: 1 });
    }
    let mut text = Vec::new();
    render::text(&Kind::Float { bits }, Cell::Word(word), &mut text);
    if text == b"NaN" { Some(Small::MISSING) } else { Small::of(&Number::parse(&text, Marks::Given(b'.')).ok()?) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_float_has_the_decimal_of_its_text() {
        let mut rng = fastrand::Rng::with_seed(1);
        for round in 0..3000 {
            let size = 10_f64.powi(rng.i32(-14..18));
            let mut float = || match rng.u8(..6) {
                0 => (rng.i64(..) >> rng.u32(10..64)) as f64 / POWERS[rng.usize(..16)] as f64,
                1 => 2_f64.powi(rng.i32(-60..60)),
                2 => f64::from_bits(size.to_bits() + rng.u64(..3) - 1),
                3 => (rng.u64(..) >> 11) as f64 / f64::from(1 << rng.u32(..12)),
                4 if round % 50 == 0 => [0.0, -0.0, f64::NAN, f64::MIN_POSITIVE / 8.0][rng.usize(..4)],
                _ => (rng.f64() - 0.5) * size,
            };
            let doubles: Vec<_> = (0..100).map(|_| float()).collect();
            let singles = doubles.iter().map(|&own| i64::from((own as f32).to_bits())).collect::<Vec<_>>();
            for (words, bits) in [(doubles.iter().map(|own| own.to_bits() as i64).collect(), 64), (singles, 32)] {
                for (&word, number) in words.iter().zip(decimals(&words, bits).unwrap()) {
                    assert_eq!(Some(number), of_text(word, bits), "{word:x} of {bits} bits");
                    assert_eq!(Some(number), decimal(word, bits), "{word:x} of {bits} bits");
                }
            }
        }
        assert_eq!(decimals(&[f64::INFINITY.to_bits() as i64], 64), None);
    }
}
