//! Counts of any number of items, in little memory.

use std::collections::BTreeMap;

use twox_hash::XxHash3_64;

use crate::base::memory::MIB;
use crate::{Budget, Config, Result, Sorter};

/// Most keys have a few items, for which a sorter would cost more than it saves.
const IN_PLACE: usize = MIB / 2;
const SORTER: usize = 6 * MIB;
const LONGEST: usize = 64 << 10;
/// An entry's share of its tree, and the allocation of its item.
const ENTRY_OVERHEAD: usize = 96;

pub(super) struct Tally<'a> {
    config: &'a Config,
    counts: BTreeMap<Vec<u8>, i128>,
    bytes: usize,
    overflow: Option<Sorter<[u8], i128>>,
}

impl<'a> Tally<'a> {
    pub(super) const MEMORY: usize = IN_PLACE + SORTER;

    pub(super) fn new(config: &'a Config) -> Self {
        Self { config, counts: BTreeMap::new(), bytes: 0, overflow: None }
    }

    pub(super) fn add(&mut self, item: &[u8], count: i128) -> Result<()> {
        if item.len() > LONGEST {
            // The sorter has no room for it. Its start and a 128-bit hash of the whole stand for it.
            let hashes = [0, 1].map(|seed| XxHash3_64::oneshot_with_seed(seed, item).to_be_bytes());
            return self.add_short(&[&item[..LONGEST], hashes.as_flattened()].concat(), count);
        }
        self.add_short(item, count)
    }

    fn add_short(&mut self, item: &[u8], count: i128) -> Result<()> {
        if let Some(total) = self.counts.get_mut(item) {
            *total += count;
            return Ok(());
        }
        self.counts.insert(item.into(), count);
        self.bytes += item.len() + ENTRY_OVERHEAD;
        if self.bytes > IN_PLACE { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> Result<()> {
        let sorter = self.overflow.get_or_insert_with(|| Sorter::sharing(self.config, &Budget::new(SORTER)));
        self.bytes = 0;
        std::mem::take(&mut self.counts).iter().try_for_each(|(item, count)| sorter.push(&item[..], *count))
    }

    /// Calls `each` with the items in order, and their counts.
    pub(super) fn finish(mut self, mut each: impl FnMut(&[u8], i128) -> Result<()>) -> Result<()> {
        if self.overflow.is_some() {
            self.spill()?;
        }
        let Some(sorter) = self.overflow else {
            return self.counts.iter().try_for_each(|(item, count)| each(item, *count));
        };
        let mut sorted = sorter.finish()?;
        while let Some((item, mut counts)) = sorted.next_group()? {
            each(item, counts.owned().sum::<Result<_>>()?)?;
        }
        Ok(())
    }
}
