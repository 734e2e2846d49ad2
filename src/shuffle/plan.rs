//! The planner: pure functions that divide the budget.
//!
//! While mapping, the budget holds: the splits being read; one record of the longest size; a sort buffer
//! or combine table for each worker; one pair of the longest size; the indexes; and runs, in what is left.
//! While merging it holds a block of each run and a key for each worker, and whatever takes the output.

use std::ops::Range;

use super::spill::MAX_BLOCK;
use super::table;
use crate::base::memory::{KIB, MIB, max_pair, max_record};

/// Larger splits leave the cache and sort more slowly; smaller ones make the merge wider.
const SPLIT_SIZE: usize = 16 * MIB;
/// A split of this size takes several times as long to map as a thread takes to start.
const MIN_SPLIT: usize = 256 * KIB;
/// A split of typical lines fills two and a half times its size with rows and their entries.
const fn sort_capacity(split_size: usize) -> usize {
    split_size * 5 / 2
}
pub(super) const SORT_CAPACITY: usize = sort_capacity(SPLIT_SIZE);
const MIN_CAPACITY: usize = MIB;
/// The buffer of a drain that takes small batches. A longer pair counts as oversize.
pub(super) const BATCH_CAPACITY: usize = 256 * KIB;
/// A worker's small buffers: a batch, a block, spill frames, output, combiner states, its stack.
pub(crate) const WORKER_OVERHEAD: usize = 1280 * KIB;
/// A worker with less memory than this makes runs so small that it costs more than it gains.
const MIN_WORKER: usize = 5 * MIB;

/// What a stage's plan starts from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Resources {
    pub(crate) budget: usize,
    /// What earlier stages have left of it.
    pub(crate) free: usize,
    pub(crate) threads: usize,
    /// What each task needs for itself.
    pub(crate) task_memory: usize,
}

impl Resources {
    fn index_memory(self) -> usize {
        self.budget / 32
    }

    /// The free bytes that the workers of a stage and of its consumer can divide among them.
    pub(crate) fn divisible(self) -> usize {
        self.free.saturating_sub(max_pair(self.budget) + 2 * self.index_memory())
    }

    /// The free bytes that the last merge's cursors may take. The rest is for its consumer.
    pub(crate) fn for_last_merge(self) -> usize {
        self.divisible() * 3 / 5
    }

    fn block_size(self) -> usize {
        (self.budget / self.threads / 4096).clamp(16 * KIB, MAX_BLOCK)
    }

    /// How many runs can be merged in one pass if none is in memory.
    fn fan_in(self) -> usize {
        let each = Self { free: self.budget, ..self }.for_last_merge() / self.threads;
        (each.saturating_sub(WORKER_OVERHEAD) / self.block_size()).max(2)
    }
}

/// What a stage will do, for its consumer to plan with.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StagePlan {
    pub(crate) workers: usize,
    /// What the workers need, all together.
    pub(crate) memory: usize,
    /// The bytes that a task reads.
    pub(crate) task_size: usize,
    /// The bytes that the stage reads.
    pub(crate) total: Option<u64>,
    /// The number of splits, if the input has planned them itself.
    pub(crate) own_splits: Option<u64>,
    /// The part of each worker's memory in which its mapper combines pairs itself.
    pub(crate) combining_memory: usize,
}

/// Plans reading `total` bytes. `split_size` is the user's wish; `splits` is their number if the input has
/// planned them itself. Small splits stay in the cache. A stage `wants_small_splits` unless each split would
/// become a sorted run of its own: so a stage that combines across splits wants them, and so does one that only maps.
pub(crate) fn map(
    has: Resources,
    total: Option<u64>,
    splits: Option<u64>,
    split_size: Option<usize>,
    wants_small_splits: bool,
) -> StagePlan {
    // The record, and what was read beyond it.
    let long_record = max_record(has.budget) / 8 * 9;
    let memory = has.divisible().saturating_sub(long_record);
    let workers = (memory / (MIN_WORKER + has.task_memory)).clamp(1, has.threads);
    let share = (memory / workers).saturating_sub(WORKER_OVERHEAD + has.task_memory);
    // Small files are gathered into a task, which can so exceed the split size by a quarter.
    let largest = (share * 4 / (5 + 4 * sort_capacity(2) / 2)).min(max_record(has.budget)).max(64 * KIB);
    let one_pass = Resources { threads: workers, ..has }.fan_in() as u64 * largest.min(SPLIT_SIZE) as u64;
    let spread = |total: u64| (total / (2 * workers as u64)).max(MIN_SPLIT as u64) as usize;
    let planned = match total {
        _ if wants_small_splits => (largest / 2).min(2 * MIB).min(total.map_or(usize::MAX, spread)),
        Some(total) if total <= one_pass => largest.min(spread(total)),
        // Leave room to gather runs in memory, and spill them as one.
        Some(_) => largest / 3,
        None => largest / 2,
    };
    let task_size = split_size.map_or(planned.min(SPLIT_SIZE), |wish| wish.min(largest));
    let own_splits = splits;
    let splits = splits.or(total.map(|total| total.div_ceil(task_size as u64)));
    let workers = splits.map_or(workers, |splits| splits.clamp(1, workers as u64) as usize);
    StagePlan {
        workers,
        memory: workers * (task_size / 4 * 5 + has.task_memory) + long_record,
        task_size,
        total,
        own_splits,
        combining_memory: 0,
    }
}

/// Gives mappers that combine most of what `stage` leaves. The rest is for the sort buffers that they overflow into.
pub(crate) fn combining_in_mappers(has: Resources, stage: StagePlan) -> StagePlan {
    let share = (has.divisible().saturating_sub(stage.memory) / stage.workers).saturating_sub(WORKER_OVERHEAD);
    let combining_memory = (share / 4 * 3).clamp(MIN_CAPACITY, 512 * MIB);
    StagePlan { memory: stage.memory + stage.workers * combining_memory, combining_memory, ..stage }
}

/// How a shuffle takes in what a stage emits.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ShufflePlan {
    pub(crate) workers: usize,
    /// Each worker's sort buffer or combine table.
    pub(crate) capacity: usize,
    /// What the stage and the shuffle hold while the workers run.
    pub(crate) memory: usize,
    /// A run stays in memory only if that leaves this much free.
    pub(crate) spare: usize,
    pub(crate) block_size: usize,
    /// The size of a typical run, at most.
    pub(crate) run_size: usize,
    pub(crate) index_memory: usize,
    /// From this many runs on, those in memory are merged into one whenever memory is full.
    pub(crate) consolidate_after: usize,
    /// More runs than this take too much memory to describe.
    pub(crate) max_runs: usize,
}

/// `block_size` caps the planner's choice, so that tiny splits make tiny blocks.
pub(crate) fn shuffle(has: Resources, stage: StagePlan, combining: bool, block_size: usize) -> ShufflePlan {
    let workers = stage.workers;
    let has = Resources { threads: workers, ..has };
    let fixed = stage.memory + workers * WORKER_OVERHEAD + 2 * has.index_memory();
    let room = has.free.saturating_sub(fixed);
    // A worker frees its buffer before it takes an oversize pair, so the two need not add up.
    let longest = max_pair(has.budget);
    let most = (room / workers).min(room.saturating_sub(longest) / (workers - 1).max(1));
    // The buffer of a mapper that combines holds the pairs of many splits.
    let spans_splits = stage.combining_memory > 0;
    let buffered = if spans_splits { SPLIT_SIZE } else { stage.task_size.min(SPLIT_SIZE) };
    let wanted = if combining { (most / 8 * 7).min(table::MAX_CAPACITY) } else { sort_capacity(buffered) };
    let capacity = wanted.min(most).max(MIN_CAPACITY);
    let memory = fixed + workers * capacity + longest.saturating_sub(capacity);
    let run_size = stage.task_size.min(capacity);
    let consolidate_after = match stage.total {
        Some(total) if !combining && !spans_splits && total / run_size as u64 > has.fan_in() as u64 => 0,
        Some(_) => has.fan_in(),
        None => has.fan_in() / 2,
    };
    ShufflePlan {
        workers,
        capacity,
        memory,
        // Runs take half of the budget at most: the merge and its consumer need the other half.
        spare: (has.budget / 2).saturating_sub(memory),
        block_size: has.block_size().min(block_size.max(32)),
        run_size: run_size / 4 * 5,
        index_memory: has.index_memory(),
        consolidate_after,
        max_runs: (has.index_memory() / 512).min(1 << 14),
    }
}

/// The plan of a sorter. It knows neither how much will come nor who else will want the budget.
pub(crate) fn sorter(has: Resources) -> ShufflePlan {
    let stage =
        StagePlan { workers: 1, memory: 0, task_size: SPLIT_SIZE, total: None, own_splits: None, combining_memory: 0 };
    ShufflePlan { spare: has.budget / 2, consolidate_after: usize::MAX, ..shuffle(has, stage, false, usize::MAX) }
}

/// The buffer for one more thread of a sorter, and what that thread needs beside it. It leaves most of the free memory
/// to those that follow. Threads that get less than `WORKER_OVERHEAD` have to take turns at making runs.
pub(crate) fn sorter_buffer(has: Resources) -> (usize, usize) {
    let share = (has.free / 4).min(has.budget / 2 / has.threads);
    let overhead = if share >= MIN_CAPACITY + WORKER_OVERHEAD { WORKER_OVERHEAD } else { 64 * KIB };
    (share.saturating_sub(overhead).clamp(128 * KIB, SORT_CAPACITY), overhead)
}

/// Plans reducing `total` bytes with mergers of `each` bytes. Also gives the memory of a task's spool.
pub(crate) fn reduce(has: Resources, workers: usize, each: usize, total: u64) -> (StagePlan, usize) {
    let each = each + has.task_memory;
    let share = (has.divisible() / workers).saturating_sub(each);
    let spool = (share / 8).min(64 * MIB);
    // Half of the rest, so that a range's output can wait in memory even if it is larger than the range.
    let task_size = ((share - spool) / 2).clamp(MIB, 2 * SPLIT_SIZE);
    (
        StagePlan {
            workers,
            memory: workers * (each + spool),
            task_size,
            total: Some(total),
            own_splits: None,
            combining_memory: 0,
        },
        spool,
    )
}

/// The memory in which each worker's output can wait for its turn.
pub(crate) fn output(has: Resources, stage: StagePlan) -> usize {
    (has.divisible().saturating_sub(stage.memory) / stage.workers).saturating_sub(WORKER_OVERHEAD).min(1024 * MIB)
}

/// What merging a run takes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RunCost {
    /// The memory of its cursor.
    pub(crate) cursor: usize,
    /// Its longest key.
    pub(crate) key: usize,
    pub(crate) bytes: u64,
}

fn largest_cursor(runs: &[RunCost]) -> usize {
    runs.iter().map(|run| run.cursor).max().unwrap_or(0)
}

/// How many keys and whole records a worker holds beside its cursors.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Held {
    pub(crate) keys: usize,
    pub(crate) records: usize,
}

impl Held {
    /// What any merge holds.
    pub(crate) const KEY: Self = Self { keys: 1, records: 0 };

    fn memory(self, runs: &[RunCost]) -> usize {
        let longest_key = runs.iter().map(|run| run.key).max().unwrap_or(0);
        self.keys * longest_key + self.records * largest_cursor(runs) + WORKER_OVERHEAD
    }
}

/// The memory of one worker that merges `runs`.
pub(crate) fn merger_memory(runs: &[RunCost], held: Held) -> usize {
    runs.iter().map(|run| run.cursor).sum::<usize>() + held.memory(runs)
}

/// How many of `threads` can each merge a fair number of runs like the worst of `runs`.
fn useful_workers(runs: &[RunCost], memory: usize, threads: usize) -> usize {
    (memory / (8 * largest_cursor(runs) + Held::KEY.memory(runs))).clamp(1, threads)
}

/// The cursor memory that merges must save to leave `max_runs` runs, whose cursors take `max_cursors`.
pub(crate) fn excess(runs: &[RunCost], max_runs: usize, max_cursors: usize) -> usize {
    let cursors: usize = runs.iter().map(|run| run.cursor).sum();
    let too_many = runs.len().saturating_sub(max_runs) * cursors.div_ceil(runs.len().max(1));
    too_many.max(cursors.saturating_sub(max_cursors))
}

/// The cursor memory that merges must save before the last one. Half the workers beat another pass.
pub(crate) fn excess_for_last_merge(
    runs: &[RunCost],
    memory: usize,
    threads: usize,
    held: Held,
    fan_in: usize,
) -> usize {
    let workers = useful_workers(runs, memory, threads) / 2 + 1;
    let each = memory / workers.min(threads);
    excess(runs, fan_in, each.saturating_sub(held.memory(runs)))
}

/// How many of so many spilled `runs` a merge before the last may take: they keep their disk space until it ends.
pub(crate) fn widest_merge(runs: usize) -> usize {
    (runs / 8).max(64)
}

/// The neighbours whose merge saves cursor memory, up to `excess`, for the fewest bytes rewritten; and the
/// workers to merge them with. There are at least two runs.
pub(crate) fn next_merge(
    runs: &[RunCost],
    excess: usize,
    memory: usize,
    threads: usize,
    fan_in: usize,
) -> (Range<usize>, usize) {
    let each = memory / useful_workers(runs, memory, threads);
    let max_cursors = each.saturating_sub(Held::KEY.memory(runs));
    let window_from = |start: usize| {
        let (mut end, mut cursors, mut largest, mut bytes) = (start, 0, 0, 0);
        while let Some(run) = runs.get(end)
            && (end - start < 2
                || (end - start < fan_in && cursors - largest < excess && cursors + run.cursor <= max_cursors))
        {
            (end, cursors, largest, bytes) =
                (end + 1, cursors + run.cursor, run.cursor.max(largest), bytes + run.bytes);
        }
        // A window that the end of the list cuts short looks cheap, but leaves its run to be merged again.
        let cut_short = start > 0 && end == runs.len() && end - start < fan_in && cursors - largest < excess;
        (start..end, if cut_short { f64::INFINITY } else { bytes as f64 / (cursors - largest) as f64 })
    };
    let best = (0..runs.len() - 1).map(window_from).min_by(|a, b| a.1.total_cmp(&b.1));
    let window = best.map_or(0..2, |(window, _)| window);
    debug_assert!(window.len() >= 2, "each merge leaves fewer runs");
    let workers = (memory / merger_memory(&runs[window.clone()], Held::KEY)).clamp(1, threads);
    (window, workers)
}
