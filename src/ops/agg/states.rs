//! The states of all the aggregates, by group, and how they travel from a mapper to a reducer.
//!
//! A value is a series of sections, each after a tag: the states of a fixed size, or values of a list.

use super::collected::Sizes;
use super::figures::Figures;
use super::lists::{Lists, Purpose, SHARDS};
use super::picks::Picks;
use super::sums::Sums;
use crate::base::memory::{self, KIB};
use crate::codec::varint;
use crate::frame::Frame;
use crate::plan::EncodeWith;
use crate::{Decoder, Emitter, Encoder, Error, ErrorKind, Result, TaskResult};

/// The tag of the count, the sums and the picks. Any other but the next two is the index of a list.
pub(super) const FIXED: u8 = 255;
/// The index of a list follows, and then how many distinct values one of its shards has.
pub(super) const COUNTED: u8 = 254;
/// The index of a list follows, and then the [histogram](Lists::histogram) of some values that come under a later key.
pub(super) const HISTOGRAM: u8 = 253;
/// A value takes no more chunks of lists once it has this many bytes.
const VALUE_SIZE: usize = 32 * KIB;

type Write<'a> = &'a dyn Fn(&mut Encoder<'_>) -> Result<()>;

pub(super) struct States {
    /// The number of records, if an aggregate needs that.
    pub(super) counts: Vec<u64>,
    pub(super) sums: Vec<Sums>,
    pub(super) picks: Vec<Picks>,
    lists: Vec<Lists>,
    /// Whether the lists are kept in [shards](SHARDS). Each key then ends in the number of one.
    is_sharded: bool,
}

impl States {
    pub(super) fn new(figures: &Figures, is_sharded: bool) -> Self {
        Self {
            is_sharded,
            counts: Vec::new(),
            sums: figures.sums.iter().map(|_| Sums::default()).collect(),
            picks: figures.picks.iter().map(|_| Picks::default()).collect(),
            lists: figures.lists.iter().map(|_| Lists::default()).collect(),
        }
    }

    /// Gives its states, and starts anew.
    pub(super) fn take(&mut self, figures: &Figures) -> Self {
        std::mem::replace(self, Self::new(figures, self.is_sharded))
    }

    pub(super) fn memory(&self) -> usize {
        let (sums, picks) = (self.sums.iter().map(Sums::memory), self.picks.iter().map(Picks::memory));
        memory::footprint(&self.counts) + sums.chain(picks).chain(self.lists.iter().map(Lists::memory)).sum::<usize>()
    }

    /// Forgets all, and starts `groups` new ones.
    #[inline(always)]
    pub(super) fn reset(&mut self, groups: usize) {
        self.counts.clear();
        self.counts.extend(std::iter::repeat_n(0, groups));
        self.sums.iter_mut().for_each(|sums| sums.reset(groups));
        self.picks.iter_mut().for_each(|picks| picks.reset(groups));
        self.lists.iter_mut().for_each(Lists::reset);
    }

    /// Adds each row to its group, of which there are `count`. `task` has read them. Lists may use `sieve` bytes to leave out repeats.
    pub(super) fn update(
        &mut self,
        (figures, is_unordered, task): (&Figures, bool, u64),
        frame: &Frame<'_>,
        groups: &[u32],
        count: usize,
        sieve: usize,
    ) {
        if figures.counts_records {
            memory::grow(&mut self.counts, count, 0);
            match &mut self.counts[..] {
                [only] => *only += groups.len() as u64,
                counts => {
                    for (row, &group) in groups.iter().enumerate() {
                        memory::prefetch_ahead(counts, groups, row);
                        counts[group as usize] += 1;
                    }
                }
            }
        }
        self.sums.iter_mut().zip(&figures.sums).for_each(|(sums, summed)| sums.update(*summed, frame, groups, count));
        self.picks
            .iter_mut()
            .zip(&figures.picks)
            .for_each(|(picks, pick)| picks.update(pick, frame, groups, count, is_unordered));
        let sieve = sieve / figures.lists.len().max(1);
        self.lists
            .iter_mut()
            .zip(&figures.lists)
            .for_each(|(lists, list)| lists.update((list, self.is_sharded, task), frame, groups, count, sieve));
    }

    /// Emits a group's states under the key that `write_key` writes.
    #[inline(always)]
    pub(super) fn emit(
        &self,
        figures: &Figures,
        group: usize,
        write_key: impl Fn(&mut Encoder<'_>) -> Result<()>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        // The reducer holds several copies of a state, and has room for those of one record.
        let kept: usize = self.picks.iter().map(|picks| picks.len(group)).sum();
        if kept > 64 * KIB && kept > out.task().config().max_record() + 64 * KIB {
            let error = Error::new(ErrorKind::Budget, format!("the aggregates keep {kept} bytes of one group"));
            return Err(error.advise(&memory::advise_budget(8 * kept)).into());
        }
        let write_fixed = |value: &mut Encoder<'_>| {
            value.byte(FIXED);
            if figures.counts_records {
                varint::write(self.counts[group].into(), value);
            }
            self.sums.iter().for_each(|sums| sums.write(group, value));
            self.picks.iter().for_each(|picks| picks.write(group, value));
            Ok(())
        };
        if self.lists.is_empty() {
            return out.emit_with(write_key, EncodeWith(write_fixed));
        }
        self.emit_lists(figures, group, &write_key, Some(&write_fixed), out)
    }

    /// Whether the lists are so long that emitting them costs little for each value. Their memory is then used again
    /// while it is in the cache.
    pub(super) fn has_long_lists(&self, groups: usize) -> bool {
        let for_each_group = if self.is_sharded { 32 * KIB } else { 2 * KIB };
        self.lists.iter().map(Lists::len).sum::<usize>() > (for_each_group * groups).max(512 * KIB)
    }

    /// Emits the values of the lists of `groups`, each under the key that `write_key` writes, and forgets them.
    pub(super) fn flush_lists(
        &mut self,
        figures: &Figures,
        groups: usize,
        write_key: impl Fn(usize, &mut Encoder<'_>) -> Result<()>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        (0..groups).try_for_each(|group| self.emit_lists(figures, group, &|key| write_key(group, key), None, out))?;
        self.lists.iter_mut().for_each(Lists::reset);
        Ok(())
    }

    /// Emits the lists of a group, beside what `write_fixed` writes.
    fn emit_lists(
        &self,
        figures: &Figures,
        group: usize,
        write_key: Write<'_>,
        mut write_fixed: Option<Write<'_>>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        if !self.is_sharded {
            return self.emit_chain(figures, group, write_key, write_fixed, out);
        }
        let in_shard = |shard: usize| {
            move |key: &mut Encoder<'_>| {
                write_key(key)?;
                key.byte(shard as u8);
                Ok(())
            }
        };
        for ((lists, _), index) in
            self.lists.iter().zip(&figures.lists).zip(0..).filter(|own| own.0.1.purpose == Purpose::Quantiles)
        {
            let histogram = lists.histogram();
            let write_histogram = |value: &mut Encoder<'_>| {
                value.array([HISTOGRAM, index]);
                varint::write(histogram.len() as u128, value);
                histogram.as_flattened().iter().for_each(|&number| varint::write(number.into(), value));
                Ok(())
            };
            out.emit_with(in_shard(0), EncodeWith(write_histogram))?;
        }
        (0..SHARDS).try_for_each(|shard| {
            self.emit_chain(figures, SHARDS * group + shard, &in_shard(shard), write_fixed.take(), out)
        })
    }

    /// Emits one chain of each list, beside what `write_first` writes.
    fn emit_chain(
        &self,
        figures: &Figures,
        chain: usize,
        write_key: Write<'_>,
        mut write_first: Option<Write<'_>>,
        out: &mut Emitter<'_, [u8], [u8]>,
    ) -> TaskResult {
        /// A value has no more chunks than this.
        const SECTIONS: usize = 8;
        let (mut sections, mut count, mut size) = ([(0, &[][..]); SECTIONS], 0, 0);
        let mut emit = |sections: &[(u8, &[u8])], out: &mut Emitter<'_, [u8], [u8]>| {
            let write_first = write_first.take();
            let write_value = |value: &mut Encoder<'_>| {
                for (index, chunk) in sections {
                    value.byte(*index);
                    varint::write_bytes(chunk, value);
                }
                write_first.map_or(Ok(()), |write| write(value))
            };
            if sections.is_empty() && write_first.is_none() {
                Ok(())
            } else {
                out.emit_with(write_key, EncodeWith(write_value))
            }
        };
        for ((lists, list), index) in self.lists.iter().zip(&figures.lists).zip(0_u8..) {
            for chunk in lists.chunks(chain) {
                if list.purpose == Purpose::Values && chunk.len() >= Sizes::LEAST {
                    let mut key = Vec::new();
                    Encoder::fill(&mut key, write_key)?;
                    list.sizes.add(&key, chunk, out.task().config())?;
                }
                if count == SECTIONS || (count > 0 && size + chunk.len() > VALUE_SIZE) {
                    emit(&sections[..count], out)?;
                    (count, size) = (0, 0);
                }
                sections[count] = (index, chunk);
                (count, size) = (count + 1, size + chunk.len());
            }
        }
        emit(&sections[..count], out)
    }

    /// Merges into the first group a section of [`FIXED`] states.
    #[inline(always)]
    pub(super) fn merge(&mut self, figures: &Figures, input: &mut Decoder<'_>) -> Result<()> {
        if figures.counts_records {
            self.counts[0] += varint::read(input)? as u64;
        }
        self.sums.iter_mut().try_for_each(|sums| sums.merge(input))?;
        self.picks.iter_mut().try_for_each(|picks| picks.merge(input))
    }
}
