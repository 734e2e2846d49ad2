//! The values that quantiles and distinct counts need, gathered by group in a mapper.
//!
//! A value is an encoded key after its length: one byte, or 255 and four more. A group's values lie in a chain of
//! chunks, in no set order.

use twox_hash::XxHash3_64;

use crate::Cells;
use crate::base::memory;
use crate::frame::{Frame, Key, Keys, MISSING};
use crate::value::decimal::Decimal;
use crate::value::dictionary::Dictionary;
use crate::value::text::slice;

/// A distinct count with no groups divides its values by their hash into this many, which are counted side by side.
pub(super) const SHARDS: usize = 64;
/// The values of a quantile with no groups go in this further shard.
pub(super) const QUANTILE_SHARD: usize = SHARDS;
const LEAST_CHUNK: usize = 32;
const MOST_CHUNK: usize = 4096;
/// A chunk starts with where the values of the one before it start and end.
const LINK: usize = 8;
const LONG: u8 = u8::MAX;

/// A column whose values are gathered.
pub(super) struct List {
    pub(super) key: Key,
    /// Whether they are counted, so that a value need be there only once.
    pub(super) is_distinct: bool,
    /// Whether there are no groups, so that its values are kept by shard.
    pub(super) is_sharded: bool,
    pub(super) quantiles: Vec<Decimal>,
}

/// A group's last chunk: where its values start and end, and where its room ends.
#[derive(Clone, Copy, Default)]
struct Chain {
    start: u32,
    end: u32,
    limit: u32,
}

#[derive(Default)]
pub(super) struct Lists {
    chains: Vec<Chain>,
    chunks: Vec<u8>,
    /// The most memory that the chunks have taken before.
    most: usize,
    /// Recent pairs of a group and a value, which need not be listed again, and how many rows they were found in.
    recent: Dictionary,
    recent_rows: usize,
    /// How many more rows are listed without a look at those, because they have been of little use.
    unsifted: usize,
}

/// The values in a chunk, or in several end to end.
#[inline(always)]
pub(super) fn spans(bytes: &[u8]) -> impl Iterator<Item = [u32; 2]> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (start, len) = match *bytes.get(at)? {
            LONG => (at + 5, u32::from_le_bytes(*bytes[at + 1..].first_chunk()?) as usize),
            len => (at + 1, len.into()),
        };
        at = start + len;
        Some([start as u32, at as u32])
    })
}

/// The two bytes of a key from `at` on, as a number. A key goes on with zeros.
#[inline(always)]
pub(super) fn bucket(key: &[u8], at: usize) -> usize {
    let byte = |at: usize| usize::from(key.get(at).copied().unwrap_or(0));
    byte(at) << 8 | byte(at + 1)
}

/// What comes before a value of `len` bytes, and how much of that counts.
#[inline(always)]
pub(super) fn prefix(len: usize) -> ([u8; 5], usize) {
    let [a, b, c, d] = (len as u32).to_le_bytes();
    if len < LONG.into() { ([a, 0, 0, 0, 0], 1) } else { ([LONG, a, b, c, d], 5) }
}

impl Lists {
    pub(super) fn memory(&self) -> usize {
        memory::footprint(&self.chains) + memory::footprint(&self.chunks).max(self.most) + self.recent.memory()
    }

    /// The bytes of its chunks.
    pub(super) fn len(&self) -> usize {
        self.chunks.len()
    }

    pub(super) fn reset(&mut self) {
        self.most = self.most.max(memory::footprint(&self.chunks));
        self.chains.clear();
        self.chunks.clear();
    }

    /// Lists each row's value for its group, of which there are `count`. Repeats are looked for in `sieve` bytes.
    pub(super) fn update(&mut self, list: &List, frame: &Frame<'_>, groups: &[u32], count: usize, sieve: usize) {
        memory::grow(&mut self.chains, if list.is_sharded { SHARDS + 1 } else { count }, Chain::default());
        let encoder = Keys::new(vec![list.key.clone()]).encoder(frame);
        let (values, is_text) = (encoder.identities(), encoder.as_text().is_some());
        let codes =
            (list.is_distinct && sieve > 0).then(|| self.sift(&values, groups, list.is_sharded, sieve)).flatten();
        let (bytes, mut next_code) = (&*values.bytes, codes.as_ref().map_or(0, |(_, first)| *first));
        for (row, (&[start, end], &group)) in values.spans.iter().zip(groups).enumerate() {
            if let Some((codes, _)) = &codes {
                if codes[row] != next_code {
                    continue;
                }
                next_code += 1;
            }
            if let Some(later) = groups.get(row + 12).and_then(|&later| self.chains.get(later as usize)) {
                memory::prefetch_ahead(&self.chains, groups, row);
                memory::prefetch(&self.chunks, later.end as usize + 16);
            }
            let value = &bytes[start as usize..end as usize];
            if value.first().is_some_and(|&first| is_text || first != MISSING) {
                let chain = match (list.is_sharded, list.is_distinct) {
                    (true, true) => XxHash3_64::oneshot(value) as usize % SHARDS,
                    (true, false) => QUANTILE_SHARD,
                    (false, _) => group as usize,
                };
                self.push(chain, &bytes[start as usize..], value.len());
            }
        }
    }

    /// The code of each pair of a group and a value, and the first that is new; `None` while that is not worth it.
    fn sift(
        &mut self,
        values: &Cells<'_>,
        groups: &[u32],
        is_one_group: bool,
        sieve: usize,
    ) -> Option<(Vec<u32>, u32)> {
        if !self.recent.has_room(sieve) {
            self.unsifted = if 3 * self.recent.len() > 2 * self.recent_rows { 32 * self.recent_rows } else { 0 };
            (self.recent, self.recent_rows) = (Dictionary::default(), 0);
        }
        if let Some(left) = self.unsifted.checked_sub(groups.len()) {
            self.unsifted = left;
            return None;
        }
        self.recent_rows += groups.len();
        // Each value follows the number of its group, which three bytes hold.
        let pair = |row: usize, out: &mut Vec<u8>| {
            let ([start, end], len) = (values.spans[row], out.len());
            out.extend_from_slice(&groups[row].to_le_bytes());
            out.pop();
            match values.bytes[start as usize..].first_chunk::<32>().filter(|_| end - start <= 32) {
                Some(wide) => out.extend_from_slice(wide),
                None => out.extend_from_slice(values.get(row)),
            }
            out.truncate(len + 3 + (end - start) as usize);
        };
        let first = self.recent.len() as u32;
        let pairs = (!is_one_group).then(|| Cells::written(groups.len(), pair));
        Some((self.recent.encode(pairs.as_ref().unwrap_or(values)), first))
    }

    /// Lists the first `len` of `bytes`.
    #[inline(always)]
    fn push(&mut self, chain: usize, bytes: &[u8], len: usize) {
        let Chain { end, limit, .. } = &mut self.chains[chain];
        if let (..=16, Some(word), Some([first, room @ ..])) =
            (len, bytes.first_chunk::<16>(), self.chunks[*end as usize..*limit as usize].first_chunk_mut::<17>())
        {
            (*first, *room) = (len as u8, *word);
            *end += 1 + len as u32;
        } else {
            self.push_exactly(chain, &bytes[..len]);
        }
    }

    #[inline(never)]
    fn push_exactly(&mut self, chain: usize, value: &[u8]) {
        let (chain, (prefix, prefix_len)) = (&mut self.chains[chain], prefix(value.len()));
        let len = prefix_len + value.len();
        if ((chain.limit - chain.end) as usize) < len {
            let (link, room) =
                (self.chunks.len(), (2 * (chain.limit - chain.start) as usize).clamp(LEAST_CHUNK, MOST_CHUNK).max(len));
            memory::grow(&mut self.chunks, link + LINK + room, 0);
            self.chunks[link..link + LINK].copy_from_slice(bytemuck::bytes_of(&[chain.start, chain.end]));
            let start = (link + LINK) as u32;
            *chain = Chain { start, end: start, limit: start + room as u32 };
        }
        let (head, rest) = self.chunks[chain.end as usize..][..len].split_at_mut(prefix_len);
        head.copy_from_slice(&prefix[..prefix_len]);
        rest.copy_from_slice(value);
        chain.end += len as u32;
    }

    /// Each [`bucket`] that values of the [`QUANTILE_SHARD`] start with, and how many do.
    pub(super) fn histogram(&self) -> Vec<[u32; 2]> {
        let mut counts = vec![0; 1 << 16];
        for chunk in self.chunks(QUANTILE_SHARD) {
            spans(chunk).for_each(|span| counts[bucket(slice(chunk, span), 0)] += 1);
        }
        (0..).zip(counts).filter(|&(_, count)| count > 0).map(Into::into).collect()
    }

    /// The values of a group or a shard, a chunk at a time.
    pub(super) fn chunks(&self, chain: usize) -> impl Iterator<Item = &[u8]> {
        let last = self.chains.get(chain).map(|chain| [chain.start, chain.end]).filter(|&[start, _]| start > 0);
        let before = |&[start, _]: &[u32; 2]| {
            Some(bytemuck::pod_read_unaligned::<[u32; 2]>(&self.chunks[start as usize - LINK..start as usize]))
                .filter(|&[start, _]| start > 0)
        };
        std::iter::successors(last, before).map(|[start, end]| &self.chunks[start as usize..end as usize])
    }
}
