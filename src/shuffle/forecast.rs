//! What the planner's choices will come to, told before the job starts.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::plan::{Resources, ShufflePlan, StagePlan, WORKER_OVERHEAD, widest_merge};
use super::runtime::Runtime;
use super::spill_files::free_space;
use super::store::Store;
use crate::base::error::Result;
use crate::base::notice::{Notice, Plan};

#[derive(Default)]
struct Spills {
    runs: u64,
    passes: u32,
    bytes: u64,
}

/// For pairs of `total` bytes, which may have to be `kept` in a checkpoint.
fn spills(has: Resources, stage: StagePlan, plan: ShufflePlan, total: u64, kept: bool) -> Spills {
    let in_memory = has.budget.saturating_sub(plan.memory + plan.spare);
    let gathers = plan.consolidate_after == 0 && in_memory / stage.task_size >= 3 * plan.workers;
    let run_size = if gathers { in_memory - plan.workers * plan.run_size } else { stage.task_size };
    let runs = total.div_ceil(run_size as u64);
    if total <= in_memory as u64 && !kept {
        return Spills { runs, passes: 0, bytes: 0 };
    }
    let fan_in = |memory: usize| (memory.saturating_sub(WORKER_OVERHEAD) / plan.block_size).max(2) as u64;
    let last = fan_in(has.for_last_merge() / (plan.workers / 2 + 1)).min(plan.max_runs as u64);
    let (mut left, mut passes) = (runs, 1);
    while left > last {
        let widest = widest_merge(left.min(plan.max_runs as u64) as usize) as u64;
        (left, passes) = (left.div_ceil(fan_in(has.budget / plan.workers).min(widest)), passes + 1);
    }
    Spills { runs, passes, bytes: total }
}

impl Runtime {
    /// Tells the caller the plan of the stage that reads the input, and fails if that cancels the job.
    pub(crate) fn announce(&self, stage: StagePlan, shuffle: Option<ShufflePlan>) -> Result<()> {
        self.spill_files.volume.expected.store(stage.total.unwrap_or(0), Relaxed);
        if self.config.on_notice.is_some() {
            let kept = self.config.checkpoint.as_ref();
            let temp_dirs = kept.map_or_else(|| self.spill_files.dirs.clone(), |kept| vec![kept.dir.clone()]);
            let spills = match shuffle {
                Some(plan) => stage.total.map(|total| spills(self.resources(), stage, plan, total, kept.is_some())),
                None => Some(Spills::default()),
            };
            self.notify(&Notice::Planned(Plan {
                input_bytes: stage.total,
                budget: self.budget.limit(),
                workers: stage.workers,
                split_size: stage.own_splits.is_none().then_some(stage.task_size),
                splits: stage.own_splits.or(stage.total.map(|total| total.div_ceil(stage.task_size as u64))),
                runs: spills.as_ref().map(|spills| spills.runs),
                passes: spills.as_ref().map(|spills| spills.passes),
                temp_bytes: spills.map(|spills| spills.bytes),
                temp_free: free_space(&temp_dirs),
                temp_dirs,
            }));
        }
        self.check()
    }
}

/// Tells, once, if the rest of an input will plainly not find room to spill.
#[derive(Default)]
pub(crate) struct SpaceWatch {
    told: AtomicBool,
}

impl SpaceWatch {
    /// `total` is the size of the input.
    pub(crate) fn look(&self, runtime: &Runtime, store: &Store<'_>, total: u64) {
        let (done, written) = (runtime.done(), store.files().volume.written.load(Relaxed));
        if written == 0 || done <= total / 200 || self.told.load(Relaxed) {
            return;
        }
        let needed = (written as f64 * total.saturating_sub(done) as f64 / done as f64) as u64;
        let free = free_space(&store.files().dirs);
        if needed / 5 * 4 > free && !self.told.swap(true, Relaxed) {
            runtime.notify(&Notice::ShortOfSpace { needed, free });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::memory::MIB;
    use crate::shuffle::plan::*;

    const GIB: usize = 1 << 30;

    /// Plans a sort of `total` bytes, checks each step against the budget, and counts the times that a
    /// byte is spilled.
    fn spills_per_byte(budget: usize, threads: usize, total: u64) -> f64 {
        let has = Resources { budget, free: budget, threads, task_memory: 0 };
        let stage = map(has, Some(total), None, None, false);
        let plan = shuffle(has, stage, false, usize::MAX);
        assert!(plan.memory <= budget, "{plan:?}");
        let in_memory = budget - plan.memory - plan.spare;
        let gathers = plan.consolidate_after == 0 && in_memory / stage.task_size >= 3 * plan.workers;
        let run_size = if gathers { in_memory - plan.workers * plan.run_size } else { stage.task_size } as u64;
        let run = RunCost { cursor: plan.block_size + 256, key: 100, bytes: run_size };
        let (mut runs, mut spilled) = (Vec::new(), total);
        let mut merge_down = |runs: &mut Vec<RunCost>, excess: &dyn Fn(&[RunCost]) -> usize| {
            while let excess @ 1.. = excess(runs) {
                let (window, workers) = next_merge(runs, excess, budget, threads, widest_merge(runs.len()));
                assert!(workers * merger_memory(&runs[window.clone()], Held::KEY) <= budget);
                let bytes = runs[window.clone()].iter().map(|run| run.bytes).sum();
                spilled += bytes;
                runs.splice(window, [RunCost { bytes, ..run }]);
            }
        };
        for _ in 0..total.div_ceil(run_size) {
            runs.push(run);
            if runs.len() > plan.max_runs {
                merge_down(&mut runs, &|runs| excess(runs, plan.max_runs / 2, usize::MAX));
            }
        }
        merge_down(&mut runs, &|runs| {
            excess_for_last_merge(runs, has.for_last_merge(), threads, Held::KEY, usize::MAX)
        });
        let (measured, forecast) = (spilled as f64 / total as f64, spills(has, stage, plan, total, false));
        assert_eq!(forecast.runs, total.div_ceil(run_size));
        assert!(
            (f64::from(forecast.passes) - measured.ceil()).abs() <= 1.0 && f64::from(forecast.passes) + 0.1 >= measured
        );
        measured
    }

    #[test]
    fn every_plan_fits_its_budget() {
        for budget in (32..=128).map(|mib| mib * MIB).chain([GIB, 64 * GIB]) {
            for threads in [1, 2, 3, 8, 64, 128] {
                for total in [None, Some(0), Some(1 << 30), Some(10 << 40)] {
                    for (combining, wish) in [(false, None), (true, None), (false, Some(GIB)), (true, Some(1))] {
                        let has = Resources { budget, free: budget, threads, task_memory: 0 };
                        let plan = shuffle(has, map(has, total, None, wish, combining), combining, usize::MAX);
                        assert!(plan.memory <= budget, "{has:?} {total:?} {plan:?}");
                    }
                }
            }
        }
    }

    #[test]
    fn many_threads_do_not_cost_a_pass() {
        assert_eq!(spills_per_byte(4 * GIB, 64, 500 << 30), 1.0);
        assert_eq!(spills_per_byte(GIB, 2, 1 << 40), 1.0);
        assert!(spills_per_byte(4 * GIB, 64, 10 << 40) <= 2.0);
        assert!(spills_per_byte(16 * GIB, 128, 10 << 40) <= 2.0);
    }

    #[test]
    fn a_tiny_budget_takes_few_passes() {
        assert!(spills_per_byte(32 * MIB, 2, 10 << 30) <= 2.1);
    }
}
