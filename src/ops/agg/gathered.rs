//! The values of one group in a reducer, however many: how many differ, and which lie at given places in their order.
//!
//! Neither needs a sort. Distinct values are counted in a hash table, and those that it has no room for are divided by
//! their hash and counted afterwards. A place is found by radix selection, two bytes of the keys in each pass. With no
//! groups the mappers have made the first pass, so only the values near the places are kept at all.

use std::hash::BuildHasher;

use super::chunk::{bucket, prefix, spans};
use crate::base::memory::{KIB, MIB};
use crate::value::decimal::Decimal;
use crate::value::dictionary::Dictionary;
use crate::value::text::slice;
use crate::{Cells, Result, Spool, Task};

/// What a task needs for the spools of a count that overflows, or for the keys that it selects among.
pub(super) const LEAST_MEMORY: usize = 6 * MIB;
const BLOCK: usize = 16 * KIB;
const OVERFLOW_PARTS: usize = 8;
/// Keys that take no more than this, with their entries, are selected among directly.
const SELECTABLE: usize = 2 * MIB;

/// Values as a list has them.
pub(super) struct Gathered {
    /// Blocks of values, and the one that is being filled. A small group never leaves that.
    spool: Spool,
    block: Vec<u8>,
    bytes: usize,
    /// The histogram of all the values, if it has come before them.
    announced: Option<Histogram>,
    /// Whether each of its buckets holds a place that a quantile needs.
    wanted: Vec<bool>,
}

impl Gathered {
    /// A store that keeps `memory` bytes, and spills the rest.
    pub(super) fn new(task: &Task, memory: usize) -> Result<Self> {
        Ok(Self { spool: task.spool_of(memory)?, block: Vec::new(), bytes: 0, announced: None, wanted: Vec::new() })
    }

    #[inline]
    fn has_spooled(&self) -> bool {
        self.bytes > self.block.len()
    }

    #[inline]
    pub(super) fn clear(&mut self) {
        if self.has_spooled() {
            self.spool.clear();
        }
        self.block.clear();
        self.bytes = 0;
    }

    /// Says that `count` values will come that start with the two bytes of `bucket`.
    pub(super) fn announce(&mut self, bucket: usize, count: u64) {
        self.announced.get_or_insert_with(Histogram::new).counts[bucket] += count;
    }

    /// Adds whole values; of those that were announced, only the ones that the quantiles at `shares` may need.
    #[inline]
    pub(super) fn offer(&mut self, values: &[u8], shares: &[Decimal]) -> Result<()> {
        let Some(histogram) = &self.announced else { return self.push(values) };
        if self.wanted.is_empty() {
            self.wanted = vec![false; histogram.counts.len()];
            let mut places = Vec::new();
            find_places(shares, histogram.counts.iter().sum(), &mut Vec::new(), &mut places);
            histogram.locate(&places).into_iter().for_each(|(bucket, ..)| self.wanted[usize::from(bucket)] = true);
        }
        let (mut first, mut longest) = (0, histogram.longest);
        for [start, end] in spans(values) {
            if self.wanted[bucket(slice(values, [start, end]), 0)] {
                longest = longest.max((end - start) as usize);
                self.push(slice(values, [first, end]))?;
            }
            first = end;
        }
        self.announced.iter_mut().for_each(|histogram| histogram.longest = longest);
        Ok(())
    }

    #[inline]
    fn push(&mut self, values: &[u8]) -> Result<()> {
        self.bytes += values.len();
        if values.len() > BLOCK {
            return self.spool.push(values);
        }
        if self.block.len() > BLOCK {
            self.spool.push(&self.block)?;
            self.block.clear();
        }
        self.block.extend_from_slice(values);
        Ok(())
    }

    fn for_each_block(&mut self, mut each: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.has_spooled() {
            self.spool.rewind()?;
            while let Some(block) = self.spool.next_record()? {
                each(block)?;
            }
        }
        each(&self.block)
    }

    /// The number of different values, if they are so few that comparing each pair beats a table.
    fn count_few(&self) -> Option<u64> {
        const FEW: usize = 16;
        let (mut different, mut count) = ([&[][..]; FEW], 0);
        let all = Some(&self.block).filter(|block| !self.has_spooled() && block.len() <= 64 * FEW)?;
        for value in spans(all).map(|span| slice(all, span)) {
            let is_same = |own: &&[u8]| (own.len() == value.len()) & (own.last() == value.last()) && *own == value;
            if !different[..count].iter().any(is_same) {
                *different.get_mut(count)? = value;
                count += 1;
            }
        }
        Some(count as u64)
    }

    /// The number of different values, found with a `table` of about `memory` bytes. The values are used up.
    pub(super) fn count_distinct(&mut self, table: &mut Dictionary, memory: usize, task: &Task) -> Result<u64> {
        if let Some(count) = self.count_few() {
            return Ok(count);
        }
        let (mut parts, mut hasher) = (Vec::new(), None);
        table.clear();
        self.for_each_block(|block| {
            let values = Cells::within(block, spans(block).collect());
            if parts.is_empty() && (table.len() == 0 || table.has_room(memory)) {
                table.encode(&values);
                return Ok(());
            }
            while parts.len() < OVERFLOW_PARTS {
                parts.push(Self::new(task, 0)?);
            }
            let hasher = hasher.get_or_insert_with(foldhash::quality::RandomState::default);
            for (&[start, end], _) in
                values.spans.iter().zip(table.find(&values)).filter(|(_, code)| *code == Dictionary::ABSENT)
            {
                let (value, first) = (slice(block, [start, end]), start - prefix((end - start) as usize).1 as u32);
                parts[hasher.hash_one(value) as usize % OVERFLOW_PARTS].push(slice(block, [first, end]))?;
            }
            Ok(())
        })?;
        let count = table.len() as u64;
        self.clear();
        if !table.has_room(memory) {
            *table = Dictionary::default();
        }
        // This closes their files' buffers before the first part is counted.
        parts.iter_mut().try_for_each(|part| part.spool.rewind())?;
        parts.into_iter().try_fold(count, |count, mut part| Ok(count + part.count_distinct(table, memory, task)?))
    }

    /// Makes `results` the quantile at each of `shares`, interpolated linearly; none if there are no values. They are keys of numbers.
    pub(super) fn quantiles(
        &mut self,
        shares: &[Decimal],
        selector: &mut Selector,
        results: &mut Vec<Decimal>,
    ) -> Result<()> {
        // A key of two bytes, which is the shortest, takes nine times as much with its entry.
        let histogram = match self.announced.take() {
            None if 9 * self.bytes > SELECTABLE => Some(self.histogram(&[])?),
            announced => announced,
        };
        let count = match &histogram {
            Some(histogram) => histogram.counts.iter().sum(),
            None => selector.load(self, &[])?,
        };
        let (mut places, mut found) = std::mem::take(&mut selector.spare);
        find_places(shares, count, results, &mut places);
        found.clear();
        match histogram {
            Some(histogram) => self.select(&[], histogram, &places, selector, &mut found)?,
            None => selector.select(&places, &mut found),
        }
        for result in results {
            let floor = result.floor();
            let index = places.partition_point(|&place| place < floor);
            let (below, share) = (&found[index], result.minus(&floor.into()));
            *result = match found.get(index + 1).filter(|_| share.sign().is_ne()) {
                Some(above) => below.plus(&above.minus(below).times(&share)).trimmed(),
                None => below.clone().trimmed(),
            };
        }
        selector.spare = (places, found);
        Ok(())
    }

    /// Calls `each` with the keys that start with `known`, and the first 16 bytes of each. Keys go on with zeros.
    #[inline(always)]
    fn for_each_under(&mut self, known: &[u8], mut each: impl FnMut(&[u8], u128)) -> Result<()> {
        let (wanted, mask) = (head(known, known.len()), head(&[0xff; 16], known.len()));
        self.for_each_block(|block| {
            for [start, end] in spans(block) {
                let (key, first) = (slice(block, [start, end]), head(&block[start as usize..], (end - start) as usize));
                if first & mask == wanted
                    && (known.len() <= 16 || key.iter().zip(known).all(|(own, known)| own == known))
                {
                    each(key, first);
                }
            }
            Ok(())
        })
    }

    fn histogram(&mut self, known: &[u8]) -> Result<Histogram> {
        let mut histogram = Histogram::new();
        self.for_each_under(known, |key, _| {
            histogram.counts[bucket(key, known.len())] += 1;
            histogram.longest = histogram.longest.max(key.len());
        })?;
        Ok(histogram)
    }

    /// Appends to `found` the numbers at `places` among the keys that start with `known`.
    fn select(
        &mut self,
        known: &[u8],
        histogram: Histogram,
        places: &[u64],
        selector: &mut Selector,
        found: &mut Vec<Decimal>,
    ) -> Result<()> {
        let (buckets, longest) = (histogram.locate(places), histogram.longest);
        drop(histogram);
        for (next, count, places) in buckets {
            let known = [known, &next.to_be_bytes()].concat();
            if known.len() >= longest {
                found.extend(places.iter().map(|_| Decimal::of_key(&known)));
            } else if count as usize * (16 + longest) <= SELECTABLE {
                selector.load(self, &known)?;
                selector.select(&places, found);
            } else {
                let histogram = self.histogram(&known)?;
                self.select(&known, histogram, &places, selector, found)?;
            }
        }
        Ok(())
    }
}

/// How many keys have each two bytes next.
struct Histogram {
    counts: Vec<u64>,
    longest: usize,
}

impl Histogram {
    fn new() -> Self {
        Self { counts: vec![0; 1 << 16], longest: 0 }
    }

    /// Each bucket that holds some of the rising `places`, with its count and the places within it.
    fn locate(&self, mut places: &[u64]) -> Vec<(u16, u64, Vec<u64>)> {
        let (mut before, mut buckets) = (0, Vec::new());
        for (&count, bucket) in self.counts.iter().zip(0..=u16::MAX).filter(|(count, _)| **count > 0) {
            let within;
            (within, places) = places.split_at(places.partition_point(|&place| place < before + count));
            if !within.is_empty() {
                buckets.push((bucket, count, within.iter().map(|place| place - before).collect()));
            }
            before += count;
        }
        buckets
    }
}

/// Writes to `exact` where each of `shares` lies among `count` values, and to `places` the indexes of the values on either side.
fn find_places(shares: &[Decimal], count: u64, exact: &mut Vec<Decimal>, places: &mut Vec<u64>) {
    exact.clear();
    places.clear();
    let Some(last) = count.checked_sub(1) else { return };
    for share in shares {
        let place = share.times(&last.into());
        places.extend(place.floor()..=last.min(place.integer(true).floor()));
        exact.push(place);
    }
    places.sort_unstable();
    places.dedup();
}

/// The first `len` of `bytes`, and 16 at most, as an integer that orders as they do.
#[inline(always)]
fn head(bytes: &[u8], len: usize) -> u128 {
    let word =
        bytes.first_chunk().copied().unwrap_or_else(|| std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0)));
    u128::from_be_bytes(word) & !u128::MAX.checked_shr(8 * len.min(16) as u32).unwrap_or(0)
}

/// Keys that are in memory, to be selected among.
#[derive(Default)]
pub(super) struct Selector {
    /// The first twelve bytes of each key. If it has more, the lowest bits are its number in `long` plus one.
    entries: Vec<u128>,
    long: Vec<Vec<u8>>,
    /// Room for the places that a group needs, and for the numbers there.
    spare: (Vec<u64>, Vec<Decimal>),
}

impl Selector {
    /// Takes the keys that start with `known`, and counts them.
    fn load(&mut self, values: &mut Gathered, known: &[u8]) -> Result<u64> {
        self.entries.clear();
        self.long.clear();
        values.for_each_under(known, |key, first| {
            if key.len() > 12 {
                self.long.push(key.into());
                self.entries.push(first >> 32 << 32 | self.long.len() as u128);
            } else {
                self.entries.push(first);
            }
        })?;
        Ok(self.entries.len() as u64)
    }

    fn select(&mut self, places: &[u64], found: &mut Vec<Decimal>) {
        let long = |entry: &u128| self.long.get((*entry as u32 as usize).wrapping_sub(1));
        let (mut rest, mut passed) = (&mut self.entries[..], 0);
        for &place in places {
            let index = (place - std::mem::replace(&mut passed, place + 1)) as usize;
            let entry;
            (_, entry, rest) = if self.long.is_empty() {
                rest.select_nth_unstable(index)
            } else {
                rest.select_nth_unstable_by(index, |one, two| (one >> 32, long(one)).cmp(&(two >> 32, long(two))))
            };
            found.push(Decimal::of_key(long(entry).map_or(&entry.to_be_bytes(), |key| key)));
        }
    }
}
