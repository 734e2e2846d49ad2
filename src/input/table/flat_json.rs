//! Checks the usual JSON record several times as fast as a parser for all of JSON can: one object, with no nesting,
//! escapes or exponents. Any other record is left to that parser, which also words the errors.

use std::ops::Range;

/// The longest number that is taken here. The parser has a limit of its own.
const LONGEST_NUMBER: usize = 100;
/// This bounds the memory of a template.
const MOST_MEMBERS: usize = 256;

/// Calls `each` with the name, as spelt, and the place of each member of the record `json[..len]`. `None` means
/// that the record is not of the usual kind, whatever `each` has been told by then.
#[inline(always)]
pub(super) fn members<'a>(json: &'a [u8], len: usize, mut each: impl FnMut(&'a [u8], Range<usize>)) -> Option<()> {
    let after =
        |at: usize, mark: u8| (*json.get(at)? == mark).then(|| at + 1 + usize::from(json.get(at + 1) == Some(&b' ')));
    let mut at = after(0, b'{')?;
    loop {
        let name = at..string_end(json, at)?;
        let start = after(name.end, b':')?;
        let end = value_end(json, start)?;
        if end >= len {
            return None;
        }
        each(&json[name], start..end);
        match after(end, b',') {
            Some(next) => at = next,
            None => return (json[end] == b'}' && end + 1 == len).then_some(()),
        }
    }
}

/// All of a record but its values. Most files have the same in every record, and it is faster compared than parsed.
#[derive(Default)]
pub(super) struct Template(Vec<Lead>);

/// What comes before a value.
struct Lead {
    bytes: [u128; 2],
    mask: [u128; 2],
    len: usize,
    /// The value after it in the record that was followed last.
    value: Range<usize>,
}

impl Template {
    /// Takes the shape of a record, and calls `each` with the number and the name of each member. A record that is
    /// not of the usual kind, or has a long name, leaves a template that nothing follows.
    pub(super) fn learn(&mut self, json: &[u8], len: usize, mut each: impl FnMut(usize, &[u8])) {
        let (mut at, mut fits) = (0, true);
        self.0.clear();
        let learnt = members(json, len, |name, value| {
            let (lead, mut bytes, mut mask) = (&json[at..value.start], [0_u8; 32], [0_u8; 32]);
            fits &= lead.len() <= bytes.len() && self.0.len() < MOST_MEMBERS;
            if fits {
                bytes[..lead.len()].copy_from_slice(lead);
                mask[..lead.len()].fill(0xff);
                each(self.0.len(), name);
                self.0.push(Lead {
                    bytes: bytemuck::cast(bytes),
                    mask: bytemuck::cast(mask),
                    len: lead.len(),
                    value: 0..0,
                });
            }
            at = value.end;
        });
        if learnt.is_none() || !fits {
            self.0.clear();
        }
    }

    /// Checks that the record `json[..len]` differs from the template only in its values, and finds those.
    #[inline(always)]
    pub(super) fn follow(&mut self, json: &[u8], len: usize) -> Option<()> {
        let mut at = 0;
        for lead in &mut self.0 {
            let found: [u128; 2] = bytemuck::cast(*json.get(at..)?.first_chunk::<32>()?);
            if (found[0] & lead.mask[0] ^ lead.bytes[0]) | (found[1] & lead.mask[1] ^ lead.bytes[1]) != 0 {
                return None;
            }
            let start = at + lead.len;
            at = value_end(json, start)?;
            lead.value = start..at;
        }
        (at > 0 && at + 1 == len && json[at] == b'}').then_some(())
    }

    /// The place of a member's value in the record that was followed.
    #[inline(always)]
    pub(super) fn value(&self, member: usize) -> Range<usize> {
        self.0[member].value.clone()
    }
}

#[inline(always)]
fn value_end(json: &[u8], start: usize) -> Option<usize> {
    match *json.get(start)? {
        b'"' => string_end(json, start),
        b'-' | b'0'..=b'9' => number_end(json, start),
        _ => Some(
            start + [&b"null"[..], b"true", b"false"].into_iter().find(|word| json[start..].starts_with(word))?.len(),
        ),
    }
}

const ONES: u64 = u64::MAX / 255;

/// The first byte from `at` on in which `marks` sets the high bit. It may set more after that one.
#[inline(always)]
fn first(json: &[u8], mut at: usize, marks: impl Fn(u64) -> u64) -> Option<usize> {
    loop {
        match marks(u64::from_le_bytes(*json.get(at..)?.first_chunk()?)) & ONES << 7 {
            0 => at += 8,
            found => return Some(at + found.trailing_zeros() as usize / 8),
        }
    }
}

#[inline(always)]
fn below(word: u64, byte: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(byte)) & !word
}

#[inline(always)]
fn string_end(json: &[u8], start: usize) -> Option<usize> {
    let equal = |word: u64, byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
    let end = first(json, start + 1, |word| equal(word, b'"') | equal(word, b'\\') | below(word, b' '))?;
    (json[start] == b'"' && json[end] == b'"').then_some(end + 1)
}

#[inline(always)]
fn number_end(json: &[u8], start: usize) -> Option<usize> {
    let digits_end = |from: usize| {
        let values = |word: u64| word ^ (ONES * u64::from(b'0'));
        first(json, from, |word| values(word) | values(word).wrapping_add(ONES * 0x76)).filter(|&end| end > from)
    };
    let whole = start + usize::from(json[start] == b'-');
    let end = digits_end(whole).filter(|&end| json[whole] != b'0' || end == whole + 1)?;
    if json[end] == b'.' { digits_end(end + 1) } else { Some(end) }.filter(|end| end - start <= LONGEST_NUMBER)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_it_takes_the_parser_reads_alike() {
        let (mut rng, mut taken) = (fastrand::Rng::with_seed(1), 0);
        let sample = r#"{"a": -0.25,"long name é":"text, with: {}", "n":1234567890,"t":true,"":null,"z":0}"#.as_bytes();
        for _ in 0..50_000 {
            let mut record = sample.to_vec();
            for _ in 0..rng.usize(1..3) {
                let at = rng.usize(..record.len());
                let byte = rng.choice(b"\"\\{}[],:. \t-+0019eEnx\x1f\x7f\xff").copied().filter(|_| rng.bool());
                record.splice(at..at + rng.usize(..2), byte);
            }
            let (split, mut ours, mut theirs) = ([&record[..], b"\n\"},{\"a\":1}\n"].concat(), Vec::new(), Vec::new());
            if members(&split, record.len(), |name, value| ours.push((name, &split[value]))).is_some() {
                assert!(jiter::Jiter::new(&record).next_skip().is_ok(), "{}", record.escape_ascii());
                super::super::json::members(&record, |name, value| theirs.push((name, value)));
                assert_eq!(ours, theirs);
                taken += 1;
            }
        }
        assert!(taken > 10_000);
    }
}
