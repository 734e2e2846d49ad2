//! Reads a column of dates such as `2026-03-14`, with no branch on their digits, so that the loop runs in vectors.

use super::time::{DAY, Instant, days_since_1970};
use crate::Cells;

const LANES: usize = 32;
/// Stands for a cell that is no such date.
const OTHER: i32 = i32::MIN;

/// The midnight of each cell that is such a date.
pub(crate) fn parse_dates(cells: &Cells<'_>) -> Vec<Option<Instant>> {
    let (mut times, bytes) = (Vec::with_capacity(cells.len()), &*cells.bytes);
    let (mut years, mut months, mut days, mut found) = ([0; LANES], [0; LANES], [0; LANES], [0; LANES]);
    crate::base::scan::widest(
        #[inline(always)]
        || {
            for spans in cells.spans.chunks(LANES) {
                for (lane, &[start, end]) in (0..LANES).zip(spans) {
                    let cell = <&[u8; 10]>::try_from(&bytes[start as usize..end as usize]).unwrap_or(&[0; 10]);
                    let word = |at: usize| u32::from_le_bytes([cell[at], cell[at + 1], cell[at + 2], cell[at + 3]]);
                    (years[lane], months[lane], days[lane]) = (word(0), word(4), word(6));
                }
                for lane in 0..LANES {
                    found[lane] = day_of(years[lane], months[lane], days[lane]);
                }
                let time =
                    |&days: &i32| (days != OTHER).then_some(Instant { seconds: i64::from(days) * DAY, nanos: 0 });
                times.extend(found[..spans.len()].iter().map(time));
            }
        },
    );
    times
}

/// The day that four bytes each spell: `2026`, `-03-`, and `3-14`.
#[inline(always)]
fn day_of(year: u32, month: u32, day: u32) -> i32 {
    let [year, month, day] =
        [year ^ u32::from_le_bytes(*b"0000"), month ^ u32::from_le_bytes(*b"-00-"), (day >> 16) ^ 0x3030];
    // A digit may be up to 9, and a dash has to be the same.
    let stray = |word: u32, room: u32| (word | word.wrapping_add(room)) & 0x8080_8080;
    let is_spelt = stray(year, 0x7676_7676) | stray(month, 0x7f76_767f) | stray(day, 0x7676) == 0;
    let pair = |word: u32| (word & 0xf) * 10 + (word >> 8 & 0xf);
    let (century, in_century, month, day) = (pair(year), pair(year >> 16), pair(month >> 8), pair(day));
    let is_leap = (if in_century == 0 { century } else { in_century }) & 3 == 0;
    // Two bits for each month have its days beyond 28.
    let length = 28 + (0x03bb_eecc >> ((2 * month) & 31) & 3) + u32::from((month == 2) & is_leap);
    let exists = (month.wrapping_sub(1) < 12) & (day.wrapping_sub(1) < length);
    let days = days_since_1970((100 * century + in_century).cast_signed(), month.cast_signed(), day.cast_signed());
    if is_spelt & exists { days as i32 } else { OTHER }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_the_reader_of_one_time() {
        let mut rng = fastrand::Rng::with_seed(1);
        let cells = Cells::written(200_000, |_, out| {
            let year = if rng.bool() { rng.u32(..100) * 100 } else { rng.u32(..10_000) };
            out.extend(format!("{year:04}-{:02}-{:02}", rng.u32(..14), rng.u32(..33)).bytes());
            if rng.u8(..8) == 0 {
                let at = out.len() - rng.usize(1..=10);
                out[at] = rng.u8(..);
            }
        });
        for (cell, found) in cells.iter().zip(parse_dates(&cells)) {
            let expected = crate::value::time::parse_iso(cell).map(|time| time.instant(None));
            assert_eq!(found, expected, "{}", cell.escape_ascii());
        }
    }
}
