//! Cuts the keys of some runs into ranges that can be merged side by side.

use super::run::Run;

/// More samples than this would not make the ranges more even.
const MAX_SAMPLES: usize = 1 << 14;

/// The keys from `lower` up to, and without, `upper`.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyRange {
    pub(crate) lower: Vec<u8>,
    pub(crate) upper: Option<Vec<u8>>,
}

impl KeyRange {
    /// The ranges that ascending `cuts` make of all keys.
    pub(crate) fn between(cuts: &[Vec<u8>]) -> Vec<Self> {
        debug_assert!(cuts.is_sorted(), "key ranges do not overlap");
        let lowers = [Vec::new()].into_iter().chain(cuts.iter().cloned());
        let uppers = cuts.iter().cloned().map(Some).chain([None]);
        lowers.zip(uppers).map(|(lower, upper)| Self { lower, upper }).collect()
    }

    pub(super) fn longest_bound(&self) -> usize {
        self.upper.as_ref().map_or(0, Vec::len).max(self.lower.len())
    }
}

/// Ascending keys that cut `runs` into even ranges for `workers`, of `most` bytes where that is cheap.
pub(crate) fn cut_points(runs: &[Run], workers: usize, most: u64) -> Vec<Vec<u8>> {
    if workers == 1 {
        return Vec::new();
    }
    let total: u64 = runs.iter().map(|run| run.weight).sum();
    // Both neighbours of a cut read the stretch between two marks around it, in every run.
    let cut_cost: u64 = runs.iter().map(|run| run.weight / (run.index.marks().len() as u64 + 1)).sum();
    let size = (total / (8 * workers as u64)).max(16 * cut_cost).min(most).max(2 * cut_cost).max(1);
    let count = total.div_ceil(size).next_multiple_of(workers as u64).min(MAX_SAMPLES as u64);
    if total <= cut_cost {
        return Vec::new();
    }

    let step = runs.iter().map(|run| run.index.marks().len()).sum::<usize>().div_ceil(MAX_SAMPLES).max(1);
    let mut samples = Vec::new();
    for (number, run) in runs.iter().enumerate() {
        let mut before = 0;
        // Staggered, or the samples of similar runs would bunch at the same keys.
        for (separator, mark) in run.index.marks().skip(number % step).step_by(step) {
            samples.push((separator, mark.weight - std::mem::replace(&mut before, mark.weight)));
        }
    }
    samples.sort_unstable();
    let size = samples.iter().map(|sample| sample.1).sum::<u64>().max(total - cut_cost / 2).div_ceil(count);
    let (mut cuts, mut passed) = (Vec::new(), 0);
    for (separator, weight) in samples {
        if (passed + weight) / size > passed / size && (passed + weight) / size < count {
            cuts.push(separator.to_vec());
        }
        passed += weight;
    }
    cuts.dedup();
    cuts
}
