//! The ways of dividing keys among partitions.

use std::collections::BTreeSet;
use std::sync::Mutex;

use twox_hash::XxHash3_64;

use super::balance::{Balance, Shuffled};
use super::groups::Grouping;
use super::traits::Partitioner;
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::signature::Signature;
use crate::base::sync::Locked;
use crate::codec::Data;
use crate::shuffle::Router;

/// The bytes of a partition's number at the start of a key.
pub(super) const NUMBER_LEN: usize = 4;
pub(super) const MAX_PARTITIONS: usize = 100_000;

type RouterFactory<'a> = Box<dyn Fn(&Config) -> Result<Box<dyn Router + Send + 'a>> + Send + Sync + 'a>;

pub(super) struct Partitioning<'a> {
    pub(super) count: usize,
    method: Method<'a>,
}

enum Method<'a> {
    Hash,
    Ranges(Sample),
    Custom(RouterFactory<'a>),
}

impl<'a> Partitioning<'a> {
    pub(super) fn by_hash(count: usize) -> Self {
        Self { count, method: Method::Hash }
    }

    pub(super) fn by_ranges(count: usize) -> Self {
        let size = count.saturating_mul(256).min(4096).max(count);
        Self { count, method: Method::Ranges(Sample { size, keys: Mutex::default(), balance: None }) }
    }

    pub(super) fn evenly(count: usize, balance: Balance) -> Self {
        let size = count.saturating_mul(256).clamp(4096, 16_384).max(count);
        Self { count, method: Method::Ranges(Sample { size, keys: Mutex::default(), balance: Some(balance) }) }
    }

    pub(super) fn by<K: Data + ?Sized>(count: usize, partitioner: impl Partitioner<K> + 'a) -> Self {
        let make = move |config: &Config| -> Result<Box<dyn Router + Send + 'a>> {
            let mut partitioner = partitioner.clone();
            partitioner.setup(config)?;
            Ok(Box::new(Custom::<_, K> { partitioner, count, slot: None }))
        };
        Self { count, method: Method::Custom(Box::new(make)) }
    }

    pub(super) fn sign(&self, signature: &mut Signature) {
        let method = match self.method {
            Method::Hash => "hash",
            Method::Ranges(_) => "ranges",
            Method::Custom(_) => "custom",
        };
        signature.add(format!("{} by {method}", self.count));
    }

    /// The keys that have been sampled so far, each after its hash.
    pub(super) fn sample(&self) -> Vec<(u64, Vec<u8>)> {
        let Method::Ranges(sample) = &self.method else { return Vec::new() };
        sample.keys.locked().iter().cloned().collect()
    }

    pub(super) fn restore_sample(&self, keys: Vec<(u64, Vec<u8>)>) {
        if let Method::Ranges(sample) = &self.method {
            sample.keys.locked().extend(keys);
        }
    }

    /// Whether keys start with their partition's number.
    pub(super) fn is_numbered(&self) -> bool {
        self.count > 1 && !matches!(self.method, Method::Ranges(_))
    }

    /// The length of the partition's number at the start of each key, or 0 if keys have none.
    pub(super) fn number_len(&self) -> usize {
        if self.is_numbered() { NUMBER_LEN } else { 0 }
    }

    pub(super) fn router<'s>(
        &'s self,
        config: &Config,
        grouping: Option<&'s Grouping<'a>>,
    ) -> Result<Option<Box<dyn Router + Send + 's>>> {
        Ok(match &self.method {
            _ if self.count == 1 => None,
            Method::Hash => Some(Box::new(Hash { count: self.count as u64, grouping })),
            Method::Ranges(sample) => Some(Box::new(Sampler { sample, grouping, threshold: u64::MAX })),
            Method::Custom(make) => Some(make(config)?),
        })
    }

    /// The first key of each partition after the first, once all keys have been routed.
    pub(super) fn bounds(&self, shuffled: &Shuffled<'_, '_>) -> Result<Vec<Vec<u8>>> {
        let Method::Ranges(Sample { balance: Some(balance), keys, .. }) = &self.method else {
            return Ok(self.sampled_bounds());
        };
        let mut candidates: Vec<_> = std::mem::take(&mut *keys.locked()).into_iter().map(|(_, key)| key).collect();
        candidates.sort_unstable();
        if self.count == 1 { Ok(Vec::new()) } else { shuffled.even_bounds(&candidates, self.count, *balance) }
    }

    /// The same, as the sample alone puts them.
    pub(super) fn sampled_bounds(&self) -> Vec<Vec<u8>> {
        let Method::Ranges(sample) = &self.method else {
            return (1..self.count as u32).map(|number| number.to_be_bytes().to_vec()).collect();
        };
        let sampled = sample.keys.locked();
        let mut keys: Vec<_> = sampled.iter().map(|(_, key)| key).collect();
        keys.sort_unstable();
        (1..self.count)
            .map(|part| keys.get(part * keys.len() / self.count).map_or(Vec::new(), |key| key.to_vec()))
            .collect()
    }
}

/// The part of `key` that decides its group, and so its partition.
pub(super) fn group_of<'k>(key: &'k [u8], grouping: Option<&Grouping<'_>>) -> &'k [u8] {
    grouping.and_then(|grouping| key.get(..grouping(key)?)).unwrap_or(key)
}

struct Hash<'s, 'a> {
    count: u64,
    grouping: Option<&'s Grouping<'a>>,
}

impl Router for Hash<'_, '_> {
    fn route(&mut self, key: &mut [u8]) -> Result<()> {
        let (number, key) = key.split_at_mut(NUMBER_LEN);
        let hash = XxHash3_64::oneshot(group_of(key, self.grouping));
        number.copy_from_slice(&((hash % self.count) as u32).to_be_bytes());
        Ok(())
    }
}

struct Custom<P, K: Data + ?Sized> {
    partitioner: P,
    count: usize,
    slot: Option<K::Owned>,
}

impl<P: Partitioner<K>, K: Data + ?Sized> Router for Custom<P, K> {
    fn route(&mut self, key: &mut [u8]) -> Result<()> {
        let (number, key) = key.split_at_mut(NUMBER_LEN);
        let chosen = self.partitioner.partition(K::view(key, &mut self.slot)?, self.count)?;
        if chosen >= self.count {
            return Err(Error::usage(format!(
                "the partitioner chose {chosen}, but there are {} partitions",
                self.count
            )));
        }
        number.copy_from_slice(&(chosen as u32).to_be_bytes());
        Ok(())
    }

    fn finish(&mut self) -> Result<()> {
        Ok(self.partitioner.cleanup()?)
    }
}

/// The keys with the lowest hashes. Which those are depends on nothing but the set of keys, so the parts
/// are the same however the job was run.
struct Sample {
    size: usize,
    keys: Mutex<BTreeSet<(u64, Vec<u8>)>>,
    /// What to count between the keys, if the bounds are chosen by that.
    balance: Option<Balance>,
}

struct Sampler<'s, 'a> {
    sample: &'s Sample,
    grouping: Option<&'s Grouping<'a>>,
    /// No higher hash can be in the sample any more.
    threshold: u64,
}

impl Router for Sampler<'_, '_> {
    fn route(&mut self, key: &mut [u8]) -> Result<()> {
        const LONGEST: usize = 256;
        let key = group_of(key, self.grouping);
        let hash = XxHash3_64::oneshot(key);
        if hash <= self.threshold {
            let mut keys = self.sample.keys.locked();
            keys.insert((hash, key[..key.len().min(LONGEST)].to_vec()));
            if keys.len() > self.sample.size {
                self.threshold = keys.pop_last().map_or(u64::MAX, |(hash, _)| hash);
            }
        }
        Ok(())
    }
}
