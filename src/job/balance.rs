//! Chooses among sampled keys the bounds that give each partition nearly the same share, by counting what lies between them.
//!
//! The counts are exact, so the bounds depend only on the pairs, however the job was run.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

use super::groups::{Grouping, Groups};
use crate::base::error::Result;
use crate::base::notice::Phase;
use crate::shuffle::plan::StagePlan;
use crate::shuffle::{KeyRange, Merger, Run, Runtime, TaskLoop, cut_points, run_tasks};

/// What [`Job::even_partitions`](crate::Job::even_partitions) gives each partition as many of.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Balance {
    /// Distinct keys, or groups of them.
    Keys,
    /// Pairs. If they are combined, their number, and so the partitions, depend on how the job is run.
    Pairs,
}

/// The sorted runs of a shuffle, and how they are read.
pub(super) struct Shuffled<'s, 'a> {
    pub(super) runtime: &'s Arc<Runtime>,
    pub(super) runs: &'s Arc<[Run]>,
    pub(super) plan: StagePlan,
    pub(super) grouping: Option<&'s Grouping<'a>>,
}

impl Shuffled<'_, '_> {
    /// The first key of each of `count` partitions after the first, from ascending `candidates`.
    pub(super) fn even_bounds(&self, candidates: &[Vec<u8>], count: usize, balance: Balance) -> Result<Vec<Vec<u8>>> {
        let mut cuts = cut_points(self.runs, self.plan.workers, self.plan.task_size as u64);
        cuts.iter_mut().for_each(|cut| cut.truncate(super::partition::group_of(cut, self.grouping).len()));
        cuts.dedup();
        let (ranges, next) = (&KeyRange::between(&cuts), &AtomicUsize::new(0));
        let weights: &Vec<_> = &(0..=candidates.len()).map(|_| AtomicU64::new(0)).collect();
        let _phase = self.runtime.enter(Phase::Merge, self.plan.total);
        run_tasks(self.runtime, self.plan.workers.min(ranges.len()), self.plan.total, || {
            let groups = Groups::new(Merger::new(self.runtime, self.runs, ranges.iter())?, 0, self.grouping.cloned())?;
            Ok(Counter { groups, ranges, next, candidates, weights, balance })
        })?;
        let mut total = 0;
        let add = |weight: &AtomicU64| {
            total += u128::from(weight.load(Relaxed));
            total
        };
        let below: Vec<_> = weights.iter().map(add).collect();
        let bound = |part: usize| {
            let target = total * part as u128 / count as u128;
            let after = below.partition_point(|&below| below < target);
            let nearest =
                (after.saturating_sub(1)..candidates.len()).take(2).min_by_key(|&at| below[at].abs_diff(target));
            nearest.map_or(Vec::new(), |at| candidates[at].clone())
        };
        Ok((1..count).map(bound).collect())
    }
}

struct Counter<'s, 'a> {
    groups: Groups<'a, [u8], [u8]>,
    ranges: &'s [KeyRange],
    next: &'s AtomicUsize,
    candidates: &'s [Vec<u8>],
    /// What lies before each candidate and after the one before it; and at the end, what lies after them all.
    weights: &'s [AtomicU64],
    balance: Balance,
}

impl TaskLoop for Counter<'_, '_> {
    fn claim(&mut self) -> Result<Option<u64>> {
        Ok(Some(self.next.fetch_add(1, Relaxed)).filter(|&task| task < self.ranges.len()).map(|task| task as u64))
    }

    fn run(&mut self, task: u64) -> Result<()> {
        self.groups.seek(&self.ranges[task as usize])?;
        let (mut stretch, mut weight) = (0, 0);
        while let Some((key, mut values)) = self.groups.next_group()? {
            if self.candidates.get(stretch).is_some_and(|next| **next <= *key) {
                self.weights[stretch].fetch_add(std::mem::take(&mut weight), Relaxed);
                stretch = self.candidates.partition_point(|candidate| **candidate <= *key);
            }
            weight += u64::from(self.balance == Balance::Keys);
            while self.balance == Balance::Pairs && values.next()?.is_some() {
                weight += 1;
            }
        }
        self.weights[stretch].fetch_add(weight, Relaxed);
        Ok(())
    }
}
