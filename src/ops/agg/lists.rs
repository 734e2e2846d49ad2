//! The values that quantiles, distinct counts and lists need, gathered by group in a mapper.
//!
//! A value is an encoded key after its length: one byte, or 255 and four more. A group's values lie in a chain of
//! chunks.

use std::borrow::Cow;

use twox_hash::XxHash3_64;

use super::chunk::{bucket, prefix, spans};
use super::collected::{self, Sizes};
use crate::Cells;
use crate::base::memory;
use crate::frame::{ColumnId, Frame, Keys, MISSING};
use crate::value::decimal::Decimal;
use crate::value::recent::Recent;
use crate::value::text::slice;
use crate::value::typed::gather;

/// Where groups are few, a distinct count divides the values of each by their hash into shards, which are counted side by side. They
/// are numbered from 1. Shard 0 has the group's other states, and the last one has the values of its quantiles.
pub(super) const QUANTILE_SHARD: usize = 65;
pub(super) const SHARDS: usize = QUANTILE_SHARD + 1;
const LEAST_CHUNK: usize = 32;
const MOST_CHUNK: usize = 4096;
/// The bytes of a chunk's header. Once a next chunk exists, it says where this chunk's values end and where the next one's start.
const LINK: usize = 8;

/// A column whose values are gathered.
pub(super) struct List {
    /// It has one part.
    pub(super) keys: Keys,
    /// The column that has the values as a result shows them.
    pub(super) value: ColumnId,
    pub(super) purpose: Purpose,
    pub(super) is_typed: bool,
    pub(super) has_groups: bool,
    pub(super) quantiles: Vec<Decimal>,
    pub(super) sizes: Sizes,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    /// The values are counted, so each need be there only once.
    Distinct,
    Quantiles,
    /// They are the result. They are then packed cells or JSON, and not keys.
    Values,
}

/// A group's list of chunks. It says where the first chunk's values start, where the last chunk's start and end, and where that chunk's room ends.
#[derive(Clone, Copy, Default)]
struct Chain {
    first: u32,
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
    /// Pairs of a group and a value that need not be listed again.
    recent: Recent,
}

/// Each of `values` after the number of its group, which three bytes hold.
fn pairs(groups: &[u32], values: &Cells<'_>) -> Cells<'static> {
    Cells::written(groups.len(), |row, out| {
        out.extend_from_slice(&groups[row].to_le_bytes());
        out.pop();
        values.copy(row, out);
    })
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
    pub(super) fn update(
        &mut self,
        (list, is_sharded, task): (&List, bool, u64),
        frame: &Frame<'_>,
        groups: &[u32],
        count: usize,
        sieve: usize,
    ) {
        memory::grow(&mut self.chains, if is_sharded { SHARDS * count } else { count }, Chain::default());
        let encoder = list.keys.encoder(frame);
        let (values, is_text) = match list.purpose {
            Purpose::Values => (Cow::Owned(collected::values(frame, list.value, &encoder.completeness(), task)), true),
            _ => (encoder.identities(), encoder.as_text().is_some()),
        };
        let pairs = || if list.has_groups { Cow::Owned(pairs(groups, &values)) } else { Cow::Borrowed(&*values) };
        let rows = (list.purpose == Purpose::Distinct && sieve > 0)
            .then(|| self.recent.new_rows(groups.len(), sieve, pairs))
            .flatten();
        let (spans, groups) = match rows {
            Some(rows) => (gather(&values.spans, &rows).into(), gather(groups, &rows).into()),
            None => (Cow::Borrowed(&values.spans[..]), Cow::Borrowed(groups)),
        };
        let bytes = &*values.bytes;
        for (row, (&[start, end], &group)) in spans.iter().zip(&*groups).enumerate() {
            if let Some(later) = groups.get(row + 12).and_then(|&later| self.chains.get(later as usize)) {
                memory::prefetch_ahead(&self.chains, &groups, row);
                memory::prefetch(&self.chunks, later.end as usize + 16);
            }
            let (value, group) = (&bytes[start as usize..end as usize], group as usize);
            if value.first().is_some_and(|&first| is_text || first != MISSING) {
                let chain = match (is_sharded, list.purpose) {
                    (true, Purpose::Distinct) => {
                        SHARDS * group + 1 + XxHash3_64::oneshot(value) as usize % (QUANTILE_SHARD - 1)
                    }
                    (true, Purpose::Values) => SHARDS * group,
                    (true, Purpose::Quantiles) => SHARDS * group + QUANTILE_SHARD,
                    (false, _) => group,
                };
                self.push(chain, &bytes[start as usize..], value.len());
            }
        }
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
            let start = (link + LINK) as u32;
            match (chain.start as usize).checked_sub(LINK) {
                Some(own) => self.chunks[own..own + LINK].copy_from_slice(bytemuck::bytes_of(&[chain.end, start])),
                None => chain.first = start,
            }
            *chain = Chain { first: chain.first, start, end: start, limit: start + room as u32 };
        }
        let (head, rest) = self.chunks[chain.end as usize..][..len].split_at_mut(prefix_len);
        head.copy_from_slice(&prefix[..prefix_len]);
        rest.copy_from_slice(value);
        chain.end += len as u32;
    }

    /// Each [`bucket`] that values of the first [`QUANTILE_SHARD`] start with, and how many do.
    pub(super) fn histogram(&self) -> Vec<[u32; 2]> {
        let mut counts = vec![0; 1 << 16];
        for chunk in self.chunks(QUANTILE_SHARD) {
            spans(chunk).for_each(|span| counts[bucket(slice(chunk, span), 0)] += 1);
        }
        (0..).zip(counts).filter(|&(_, count)| count > 0).map(Into::into).collect()
    }

    /// The values of a group or a shard, a chunk at a time.
    #[inline(always)]
    pub(super) fn chunks(&self, chain: usize) -> impl Iterator<Item = &[u8]> + Clone {
        // Chains are read in order, so each of the next has one more of its chunks fetched.
        for (depth, ahead) in [12, 8, 4].into_iter().enumerate() {
            if let Some(later) = self.chains.get(chain + ahead) {
                let start = (0..depth).fold(later.first, |start, _| self.link(later, start)[1]);
                memory::prefetch(&self.chunks, (start as usize).saturating_sub(LINK));
            }
        }
        let chain = self.chains.get(chain).copied().unwrap_or_default();
        let mut start = chain.first;
        std::iter::from_fn(move || {
            let [end, next] = self.link(&chain, start);
            (start > 0).then(|| slice(&self.chunks, [std::mem::replace(&mut start, next), end]))
        })
    }

    /// The end of the values at `start` in a `chain`, and the start of the next ones or else zero.
    #[inline(always)]
    fn link(&self, chain: &Chain, start: u32) -> [u32; 2] {
        match (start as usize).checked_sub(LINK).filter(|_| start != chain.start) {
            Some(link) => bytemuck::pod_read_unaligned(&self.chunks[link..link + LINK]),
            None => [chain.end, 0],
        }
    }
}
