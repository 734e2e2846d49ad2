//! Numbers of up to 18 digits, as an integer and a power of ten. They are read, ranked and encoded in registers, with
//! no branch on their shape.

use std::hint::select_unpredictable;
use std::ops::Range;

use super::number::{EXPONENT_BIAS, HUGE, Number, TINY, ZERO};
use crate::Encoder;

const ONES: u64 = u64::MAX / 255;
const ZEROS: u64 = ONES * b'0' as u64;

/// The powers of ten that fit.
pub(crate) const POWERS: [i64; 19] = {
    let (mut powers, mut index) = ([1; 19], 1);
    while index < powers.len() {
        powers[index] = 10 * powers[index - 1];
        index += 1;
    }
    powers
};

/// `units / 10^scale`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Small {
    /// Less than [`LIMIT`](Self::LIMIT) in size.
    pub(crate) units: i64,
    /// No more than [`MAX_SCALE`](Self::MAX_SCALE) in size.
    pub(crate) scale: i32,
}

/// The last `count` bytes of a word, which are its highest.
#[inline(always)]
fn last_bytes(count: i64) -> u64 {
    select_unpredictable(count > 0, u64::MAX << ((64 - 8 * count.min(8)) & 63), 0)
}

/// The lowest bit of each byte that is no digit, once the bits of `'0'` have been flipped in it.
#[inline(always)]
fn non_digits(values: u64) -> u64 {
    ((values | values.wrapping_add(ONES * 0x76)) >> 7) & ONES
}

/// The word that ends at `end`.
#[inline(always)]
fn word_before(data: &[u8], end: usize) -> Option<u64> {
    data.get(..end)?.last_chunk().map(|word| u64::from_le_bytes(*word))
}

/// The text of a number, as words that a vector's lanes can hold.
#[derive(Clone, Copy)]
pub(crate) struct Digits<const WORDS: usize> {
    /// The first word ends with the text, and each next one where the one before it starts.
    pub(crate) words: [u64; WORDS],
    /// Twice the length of the text after any minus, plus one if there is a minus. Zero is no text.
    pub(crate) shape: u64,
}

impl<const WORDS: usize> Digits<WORDS> {
    /// `data[range]`. It is no text if `data` has too few bytes before the end of the range.
    #[inline(always)]
    pub(crate) fn of(data: &[u8], range: Range<usize>) -> Self {
        let mut digits = Self { words: [0; WORDS], shape: 0 };
        if let (Some(window), Some(&first)) =
            (data.get(range.end.wrapping_sub(8 * WORDS)..range.end), data.get(range.start))
        {
            for (word, bytes) in digits.words.iter_mut().zip(window[..8 * WORDS].as_chunks().0.iter().rev()) {
                *word = u64::from_le_bytes(*bytes);
            }
            digits.shape = (2 * range.end.wrapping_sub(range.start) as u64).wrapping_sub(u64::from(first == b'-'));
        }
        digits
    }

    /// The units and the scale, and whether the text is digits with perhaps a `point` among them. With no branch and no
    /// load, a loop of these runs in vectors.
    #[inline(always)]
    pub(crate) fn value(self, point: u8) -> (i64, u64, bool) {
        let len = (self.shape >> 1) as i64;
        let mut values = [0; 4];
        for (index, word) in self.words.iter().enumerate() {
            values[index] = (word ^ ZEROS) & last_bytes(len - 8 * index as i64);
        }
        // `passed` is all ones once the point has been met, from the end.
        let (mut size, mut scale, mut stray, mut passed) = (0_u64, 0, 0, 0_u64);
        for index in 0..WORDS {
            let (word, other) = (values[index], non_digits(values[index]));
            let its_byte = (other << 8).wrapping_sub(other);
            stray |= (word ^ (ONES * u64::from(point ^ b'0'))) & its_byte | other & (other.wrapping_sub(1) | passed);
            scale += select_unpredictable(other != 0, 8 * index as u64 + u64::from((other | 1).leading_zeros() / 8), 0);
            // The digits before the point move up by a byte, which closes the gap.
            let moved = passed | select_unpredictable(other != 0, (other << 8).wrapping_sub(1), 0);
            let part = from_digits((word << 8 | values[index + 1] >> 56) & moved | word & !moved);
            passed |= select_unpredictable(other != 0, u64::MAX, 0);
            stray |= u64::from(index == 2 && part >= 100);
            size = size.wrapping_add(part.wrapping_mul(POWERS[8 * index] as u64));
        }
        let is_number = (stray == 0) & (len > (passed & 1) as i64) & (len <= 8 * WORDS as i64);
        (select_unpredictable(self.shape & 1 == 1, size.wrapping_neg(), size) as i64, scale, is_number)
    }
}

/// The numbers that are digits with perhaps a minus and a point, and whether all the cells are. The others are
/// [missing](Small::MISSING).
pub(crate) fn parse_plain(bytes: &[u8], spans: &[[u32; 2]], point: u8) -> (Vec<Small>, bool) {
    let mut small = vec![Small::default(); spans.len()];
    let is_complete = crate::base::scan::widest(
        #[inline(always)]
        || match spans.iter().fold(0, |all, [start, end]| all | (end - start).saturating_sub(1)) {
            ..8 => parse_in_words::<1>(bytes, spans, point, &mut small),
            8..16 => parse_in_words::<2>(bytes, spans, point, &mut small),
            _ => parse_in_words::<3>(bytes, spans, point, &mut small),
        },
    );
    (small, is_complete)
}

/// Whether each cell is empty, or an integer of up to 16 digits with no zero or sign that it could do without.
pub(crate) fn are_plain_integers(bytes: &[u8], spans: &[[u32; 2]]) -> bool {
    #[inline(always)]
    fn check<const WORDS: usize>(bytes: &[u8], spans: &[[u32; 2]]) -> bool {
        let is_other = |&[start, end]: &[u32; 2]| {
            let Digits { words, shape } = Digits::<WORDS>::of(bytes, start as usize..end as usize);
            let len = (shape >> 1) as i64;
            let stray = |(word, before): (u64, i64)| non_digits((word ^ ZEROS) & last_bytes(len - before));
            let strays = words.into_iter().zip([0, 8]).map(stray).fold(0, |all, own| all | own);
            let is_padded = (bytes.get((end as usize).wrapping_sub(len as usize)) == Some(&b'0')) & (shape != 2);
            (start < end) & ((strays != 0) | is_padded | (len == 0))
        };
        !spans.iter().fold(false, |any, span| any | is_other(span))
    }
    /// Short ones with no sign take one load each.
    #[inline(always)]
    fn are_unsigned(bytes: &[u8], spans: &[[u32; 2]]) -> bool {
        const LANES: usize = 32;
        let (mut words, mut strays) = ([0; LANES], 0);
        for spans in spans.chunks(LANES) {
            for (word, &[start, _]) in words.iter_mut().zip(spans) {
                *word = bytes
                    .get(start as usize..start as usize + 8)
                    .and_then(<[u8]>::first_chunk)
                    .map_or(0, |own| u64::from_le_bytes(*own));
            }
            for (word, &[start, end]) in words.iter().zip(spans) {
                let (digits, bits) = (word ^ ZEROS, 4 * u64::from(end - start));
                strays |= non_digits(digits & !(u64::MAX << (bits & 63) << (bits & 63)))
                    | u64::from((digits as u8 == 0) & (bits > 4));
            }
        }
        strays == 0
    }
    crate::base::scan::widest(
        #[inline(always)]
        || match spans.iter().fold(0, |all, [start, end]| all | (end - start).saturating_sub(1)) {
            ..8 => are_unsigned(bytes, spans) || check::<1>(bytes, spans),
            8..16 => check::<2>(bytes, spans),
            _ => false,
        },
    )
}

/// One loop fetches the words of some cells, the next computes their values in vectors, and the last stores those.
#[inline(always)]
fn parse_in_words<const WORDS: usize>(bytes: &[u8], spans: &[[u32; 2]], point: u8, out: &mut [Small]) -> bool {
    const LANES: usize = 32;
    let (mut words, mut shapes, mut units, mut scales) = ([[0; LANES]; WORDS], [0; LANES], [0; LANES], [0; LANES]);
    let mut highest = 0;
    for (spans, out) in spans.chunks(LANES).zip(out.chunks_mut(LANES)) {
        for (lane, &[start, end]) in (0..LANES).zip(spans) {
            let digits = Digits::<WORDS>::of(bytes, start as usize..end as usize);
            for (lanes, word) in words.iter_mut().zip(&digits.words) {
                lanes[lane] = *word;
            }
            shapes[lane] = digits.shape;
        }
        for lane in 0..LANES {
            let mut digits = Digits { words: [0; WORDS], shape: shapes[lane] };
            for (word, lanes) in digits.words.iter_mut().zip(&words) {
                *word = lanes[lane];
            }
            let (size, scale, is_number) = digits.value(point);
            (units[lane], scales[lane]) =
                select_unpredictable(is_number, (size, scale), (0, Small::MISSING.scale as u64));
        }
        for (number, (&units, &scale)) in out.iter_mut().zip(units.iter().zip(&scales)) {
            *number = Small { units, scale: scale as i32 };
            highest |= scale;
        }
    }
    highest < Small::MISSING.scale as u64
}

/// Where the digits of `data[range]` end, and its exponent, if it ends in one of up to three digits.
#[inline(always)]
pub(crate) fn split_short_exponent(data: &[u8], range: Range<usize>) -> Option<(usize, i32)> {
    let word = word_before(data, range.end)?;
    let digits = non_digits(word ^ ZEROS).leading_zeros() as usize / 8;
    let [before, last] = ((word << ((8 * digits) & 63) >> 48) as u16).to_le_bytes();
    let has_sign = (last == b'-') | (last == b'+');
    let size = from_digits((word ^ ZEROS) & last_bytes(digits as i64)) as i32;
    let end = range.end.wrapping_sub(digits + 1 + usize::from(has_sign));
    let is_exponent =
        (select_unpredictable(has_sign, before, last) | 0x20 == b'e') & (1..=3).contains(&digits) & (end > range.start);
    is_exponent.then_some((end, select_unpredictable(last == b'-', -size, size)))
}

/// The number that eight digits make, the first of them in the lowest byte.
#[inline(always)]
fn from_digits(digits: u64) -> u64 {
    // Each multiplication adds every second lane, scaled, to its neighbour.
    let pairs = (digits.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff_00ff_00ff;
    let fours = (pairs.wrapping_mul(100 << 16 | 1) >> 16) & 0x0000_ffff_0000_ffff;
    fours.wrapping_mul(10_000 << 32 | 1) >> 32
}

/// The eight digits of a number below 10^8, one in each nibble.
#[inline(always)]
pub(super) fn to_nibbles(number: u64) -> u32 {
    let fours = (number / 10_000) << 32 | (number % 10_000);
    let hundreds = ((fours * 10_486) >> 20) & 0x7f_0000_007f;
    let pairs = (fours - 100 * hundreds) | hundreds << 16;
    let bytes = pairs + 6 * (((pairs * 103) >> 10) & 0x000f_000f_000f_000f);
    let halves = (bytes | bytes >> 8) & 0x0000_ffff_0000_ffff;
    (halves | halves >> 16) as u32
}

/// What is added to the `last_digit` of a number that has been cut short. It then never ends in 0 or 5 unless it is exact,
/// so rounding it to fewer digits gives what rounding the whole number would.
#[inline(always)]
pub(super) fn mark_inexact(last_digit: u8, is_inexact: bool) -> u8 {
    u8::from(is_inexact && last_digit.is_multiple_of(5))
}

impl Small {
    /// It stands for no number.
    pub(crate) const MISSING: Self = Self { units: 0, scale: i32::MAX };
    pub(crate) const LIMIT: i64 = POWERS[18];
    /// Arithmetic takes 4000 digits on either side of the point, and this leaves room for the units.
    pub(crate) const MAX_SCALE: i32 = 3982;

    #[inline(always)]
    pub(crate) fn new(units: i128, scale: i64) -> Option<Self> {
        let fits = units.unsigned_abs() < Self::LIMIT as u128 && scale.abs() <= Self::MAX_SCALE.into();
        fits.then_some(Self { units: units as i64, scale: scale as i32 })
    }

    /// Reads `data[range]` if it is up to `8 * WORDS` digits, with perhaps a minus before them and a `point` among
    /// them. It gives `None` too if `data` has fewer bytes than that before the end of the range.
    #[inline(always)]
    pub(crate) fn parse<const WORDS: usize>(data: &[u8], range: Range<usize>, point: u8) -> Option<Self> {
        let (units, scale, is_number) = Digits::<WORDS>::of(data, range).value(point);
        is_number.then_some(Self { units, scale: scale as i32 })
    }

    /// [`parse`](Self::parse) for up to 16 digits with a decimal point, wherever they lie in `data`.
    #[inline(always)]
    pub(crate) fn parse_any(data: &[u8], range: Range<usize>) -> Option<Self> {
        if range.end >= 8 && range.len() <= 8 {
            return Self::parse::<1>(data, range, b'.');
        }
        let text = data.get(range).filter(|text| text.len() <= 16)?;
        // The bytes are gathered in a register, since a copy could not be read back as words without a wait.
        let window = text.iter().fold(0, |word: u128, &byte| word << 8 | u128::from(byte)).to_be_bytes();
        Self::parse::<2>(&window, 16 - text.len()..16, b'.')
    }

    pub(crate) fn of(number: &Number<'_>) -> Option<Self> {
        let size = number.digits().try_fold(0_i64, |size, digit| size.checked_mul(10)?.checked_add(digit.into()))?;
        Self::new(if number.negative { -size } else { size }.into(), number.scale())
    }

    /// How many digits its units have; one for a zero.
    #[inline(always)]
    fn digits(self) -> usize {
        let size = self.units.abs() | 1;
        let least = ((size.ilog2() as usize + 1) * 1233) >> 12;
        least + usize::from(size >= POWERS[least.min(18)])
    }

    /// An integer whose upper 63 bits never fall as the number grows. Its lowest bit is set if another number may
    /// share them.
    #[inline(always)]
    pub(crate) fn rank(self) -> u64 {
        // The units are brought to 18 digits with no table, so that a loop of these runs in vectors.
        let (mut mantissa, mut digits) = (self.units.wrapping_abs(), 18);
        for step in [16, 8, 4, 2, 1] {
            let has_room = mantissa < POWERS[18 - step];
            mantissa = select_unpredictable(has_room, mantissa.wrapping_mul(POWERS[step]), mantissa);
            digits -= select_unpredictable(has_room, step as i64, 0);
        }
        let exponent = (digits - i64::from(self.scale) + 128).clamp(1, 255);
        let is_extreme = (exponent == 1) | (exponent == 255);
        let size = exponent << 54 | select_unpredictable(is_extreme, 0, mantissa >> 6);
        ((size * self.units.signum()) << 1).cast_unsigned() ^ 1 << 63 | u64::from(is_extreme | (mantissa & 63 != 0))
    }

    /// Writes the key that [`Number::encode`] would, `descending` or not.
    #[inline(always)]
    pub(crate) fn encode(self, descending: bool, out: &mut Encoder<'_>) {
        const EIGHT: u64 = POWERS[8] as u64;
        let (size, digits) = (self.units.unsigned_abs(), self.digits());
        let first = i32::from(EXPONENT_BIAS) + digits as i32 - self.scale;
        if first <= TINY.into() || first >= HUGE.into() {
            return self.encode_extreme(descending, out);
        }
        // The digits are moved to the front, where each gains one, and the zeros after the last are taken off.
        let flip = select_unpredictable((self.units < 0) != descending, u64::MAX, 0);
        let marked = |nibbles: u64| (nibbles + u64::MAX / 15) & u64::MAX << (nibbles.trailing_zeros() & 60);
        if size < EIGHT {
            let nibbles = u64::from(to_nibbles(size * POWERS[8 - digits.min(8)] as u64));
            let key = (first as u64) << 56 | u64::from(marked(nibbles) as u32) << 24;
            let len = 2 + 8_u32.saturating_sub(nibbles.trailing_zeros() / 4) as usize / 2;
            let (key, len) = select_unpredictable(size == 0, (u64::from(ZERO) << 56, 1), (key, len));
            return out.prefix((key ^ flip).to_be_bytes(), len);
        }
        let size = size * POWERS[18 - digits.min(18)] as u64;
        let (sixteen, last) = (size / 100, size % 100);
        let nibbles = u64::from(to_nibbles(sixteen / EIGHT)) << 32 | u64::from(to_nibbles(sixteen % EIGHT));
        let last = last + last / 10 * 6;
        let (nibbles, last, zeros) = select_unpredictable(
            last == 0,
            (marked(nibbles), 0, 2 + nibbles.trailing_zeros() / 4),
            (nibbles + u64::MAX / 15, marked(last) & 0xff, last.trailing_zeros() / 4),
        );
        let key = u128::from(((first as u64) << 56 | nibbles >> 8) ^ flip) << 64
            | u128::from((nibbles << 56 | last << 48) ^ flip);
        out.prefix(key.to_be_bytes(), 2 + 18_u32.saturating_sub(zeros) as usize / 2);
    }

    #[cold]
    fn encode_extreme(self, descending: bool, out: &mut Encoder<'_>) {
        let mut buffer = itoa::Buffer::new();
        let digits = buffer.format(self.units.unsigned_abs()).as_bytes();
        let number = Number::prefix(self.units < 0, digits).0.times_ten_to((-self.scale).into());
        if descending { out.reversed(|out| number.encode(out)) } else { number.encode(out) }
    }

    /// The first 18 digits of `units / 10^scale`, [marked](mark_inexact) if it has more. It gives `None` if that leaves
    /// fewer than `least_decimals`.
    #[inline]
    pub(crate) fn shortened(units: i128, scale: i64, least_decimals: u32) -> Option<Self> {
        let excess = units.unsigned_abs().checked_ilog10()?.saturating_sub(17);
        let (size, power) = (units.unsigned_abs(), *POWERS.get(excess as usize)? as u128);
        Self::of_ratio(size, power, units < 0, scale - i64::from(excess), least_decimals)
    }

    /// The number of 16 digits that lies within the error of this one's 18th, if there is one, so that `100 / 3 * 3` is
    /// 100. It changes none of the first `least_decimals`.
    #[inline]
    pub(crate) fn settled(self, least_decimals: u32) -> Self {
        let size = self.units.abs();
        if size < POWERS[17] || (size + 9) % 100 > 18 || i64::from(self.scale) < i64::from(least_decimals) + 2 {
            return self;
        }
        Self { units: (size + 9) / 100 * self.units.signum(), scale: self.scale - 2 }
    }

    /// [`shortened`](Self::shortened) for `self / divisor`. It gives `None` for a division by zero too.
    #[inline]
    pub(crate) fn over(self, divisor: Self, least_decimals: u32) -> Option<Self> {
        // With both brought to 18 digits, their ratio lies between a tenth and ten.
        let [up, down] = [self, divisor].map(|number| 18_usize.saturating_sub(number.digits()));
        let (top, bottom) = (
            self.units.unsigned_abs().wrapping_mul(POWERS[up] as u64),
            divisor.units.unsigned_abs().wrapping_mul(POWERS[down] as u64),
        );
        let power = 17 + usize::from(top < bottom);
        let scale = (power + up) as i64 - down as i64 + i64::from(self.scale) - i64::from(divisor.scale);
        let is_negative = (self.units < 0) != (divisor.units < 0);
        Self::of_ratio(u128::from(top) * POWERS[power] as u128, bottom.into(), is_negative, scale, least_decimals)
    }

    #[inline(always)]
    fn of_ratio(top: u128, bottom: u128, is_negative: bool, scale: i64, least_decimals: u32) -> Option<Self> {
        let floor = top.checked_div(bottom).filter(|_| scale >= least_decimals.into())?;
        let size = floor as i128 + i128::from(mark_inexact((floor as u64 % 10) as u8, floor * bottom != top));
        Self::new(if is_negative { -size } else { size }, scale)
    }

    /// It, rounded half to even at fewer `decimals`, unless that gives zero.
    #[inline(always)]
    pub(crate) fn rounded(self, decimals: u32) -> Option<Self> {
        let power = POWERS.get(usize::try_from(self.scale.checked_sub_unsigned(decimals)?).ok()?)?.unsigned_abs();
        let (floor, rest) = (self.units.unsigned_abs() / power, self.units.unsigned_abs() % power);
        let size = floor + u64::from(2 * rest + (floor & 1) > power);
        (size > 0).then(|| Self { units: self.units.signum() * size.cast_signed(), scale: decimals as i32 })
    }

    /// The nearest float, unless its scale is extreme.
    #[inline(always)]
    pub(crate) fn to_float(self) -> Option<f64> {
        let scale = usize::try_from(self.scale).ok().filter(|&scale| scale <= 21)?;
        // The quotient has two bits more than a float at least, and its lowest tells whether anything is left.
        let (size, power) = (u128::from(self.units.unsigned_abs()), u128::from(5_u64.pow(scale as u32)));
        let shift = (size.leading_zeros() + 62).saturating_sub(power.leading_zeros()).min(127);
        let quotient = (size << shift) / power;
        let bits = quotient as i64 | i64::from(quotient * power != size << shift);
        Some((self.units.signum() * bits) as f64 * f64::from_bits(u64::from(1023 - shift - scale as u32) << 52))
    }

    /// The units of both at the finer of their scales, and that scale; `None` if the scales lie far apart.
    #[inline(always)]
    pub(crate) fn aligned(self, other: Self) -> Option<(i128, i128, i32)> {
        let scale = self.scale.max(other.scale);
        let at_scale = |number: Self| {
            Some(i128::from(number.units) * i128::from(*POWERS.get(scale.abs_diff(number.scale) as usize)?))
        };
        Some((at_scale(self)?, at_scale(other)?, scale))
    }
}

#[cfg(test)]
mod tests {
    use super::super::decimal::Decimal;
    use super::*;

    #[test]
    fn it_is_rounded_and_made_a_float_as_its_digits_are() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200_000 {
            let small =
                Small { units: rng.i64(1 - Small::LIMIT..Small::LIMIT) >> rng.u32(..62), scale: rng.i32(0..=21) };
            let (exact, decimals) = (Decimal::from(small), rng.u32(..8));
            assert_eq!(small.to_float(), exact.to_string().parse().ok(), "{exact}");
            assert!(small.rounded(decimals).is_none_or(|own| Some(own) == exact.rounded(decimals).small()), "{exact}");
        }
    }
}
