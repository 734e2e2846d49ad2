//! A float as the shortest decimal that stands for it, which is what it counts as in every computation.
//!
//! The result has the digits and the scale of the float's text, so a whole number has one decimal.

use std::hint::select_unpredictable;

use super::number::{Marks, Number};
use super::small::{POWERS, Small};
use super::typed::packed::Cell;
use super::typed::{Kind, render};
use crate::base::scan::widest;

/// The decimals of floats of so many `bits`. A NaN is [missing](Small::MISSING), and an infinity makes the result `None`.
pub(crate) fn decimals(words: &[i64], bits: u8) -> Option<Vec<Small>> {
    let mut numbers = vec![Small::MISSING; words.len()];
    widest(
        #[inline(always)]
        || {
            if bits == 64 {
                short_decimals(words, &mut numbers);
            }
            for (number, &word) in numbers.iter_mut().zip(words) {
                if number.scale == Small::MISSING.scale {
                    *number = decimal(word, bits)?;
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
    let exact = match bits {
        64 => of_parts::<52>(word < 0, (word >> 52 & 0x7ff) as i32 - 1023, word.cast_unsigned()),
        _ => of_parts::<23>(word >> 31 == 1, (word >> 23 & 0xff) as i32 - 127, word.cast_unsigned()),
    };
    exact.or_else(|| of_text(word, bits))
}

/// Finds those doubles that have no more than 15 digits at the scale of the largest, in vectors. No other decimal as short stands for
/// such a double, so it is enough to round and to check.
#[inline(always)]
fn short_decimals(words: &[i64], out: &mut [Small]) {
    /// Adding this puts an integer of up to 51 bits in the lowest bits of a double, and rounds any fraction away.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    const LANES: usize = 64;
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
        let integer = |float: f64| (float + ROUNDER).to_bits().wrapping_sub(ROUNDER.to_bits()).cast_signed();
        for ((number, &units), &scale) in numbers.iter_mut().zip(&units).zip(&scales) {
            *number = select_unpredictable(
                scale > 0.0,
                Small { units: integer(units), scale: integer(scale) as i32 },
                Small::MISSING,
            );
        }
    }
}

/// The decimal of a float whose lowest `BITS` bits are its `fraction`, if 128 bits are enough to find it.
///
/// At the chosen scale, the numbers that round to the float span between one and ten units. So at most one of them ends in a zero, and
/// is the shortest. Otherwise all are as long, and the nearest counts.
#[inline(always)]
fn of_parts<const BITS: i32>(is_negative: bool, exponent: i32, fraction: u64) -> Option<Small> {
    const FIVES: [u64; 28] = {
        let (mut powers, mut index) = ([1; 28], 1);
        while index < powers.len() {
            powers[index] = 5 * powers[index - 1];
            index += 1;
        }
        powers
    };
    let (mantissa, halvings) = (fraction & ((1 << BITS) - 1) | 1 << BITS, BITS - exponent);
    // The factor is the logarithm of two.
    let mut scale = ((halvings * 78_913) >> 18) + 1;
    let five = u128::from(*FIVES.get(scale as usize).filter(|_| halvings >= 3)?);
    // The float is `twice / 2^shift` units, and its neighbours lie `2 * five` from it.
    let (twice, shift) = (2 * u128::from(mantissa) * five, (halvings - scale + 1) as u32 & 63);
    let (below, highest) = (((twice - five) >> shift) as u64, ((twice + five) >> shift) as u64);
    let (floor, rest) = ((twice >> shift) as u64, (twice as u64) << 1 << (63 - shift));
    let nearest = floor + u64::from(rest | floor & 1 > 1 << 63);
    let has_zero = highest / 10 * 10 > below;
    // Below a power of two, the neighbour lies nearer.
    if mantissa == 1 << BITS && !(has_zero && rest == 0 && floor % 10 == 0) {
        return None;
    }
    let ends_in_zero = has_zero & (scale > 1);
    let mut units =
        select_unpredictable(has_zero, select_unpredictable(ends_in_zero, highest / 10, highest / 10 * 10), nearest);
    scale -= i32::from(ends_in_zero);
    // The nearest never ends in a zero.
    while units % 10 == 0 && scale > 1 {
        (units, scale) = (units / 10, scale - 1);
    }
    Some(Small { units: select_unpredictable(is_negative, -(units as i64), units as i64), scale })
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
                }
            }
        }
        assert_eq!(decimals(&[f64::INFINITY.to_bits() as i64], 64), None);
    }
}
