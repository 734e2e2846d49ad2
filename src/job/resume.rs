//! Keeps a job's first shuffle in a checkpoint, and takes the job back to where that was made.
//!
//! A checkpoint is made between tasks, so its runs hold exactly the first so many splits. Resuming cuts those
//! splits again without mapping them, which also shows each format the headers that it would have seen.

use std::time::{Duration, Instant};

use super::partition::Partitioning;
use super::resumable::{Passed, Resumable};
use crate::base::config::Config;
use crate::base::error::Result;
use crate::base::notice::Notice;
use crate::base::signature::Signature;
use crate::shuffle::manifest::{Reader, Writer};
use crate::shuffle::{Checkpoint, Counters, Runtime, Store};

/// The most work that a crash may cost, beside the tasks under way.
const LONGEST_INTERVAL: Duration = Duration::from_secs(300);

pub(super) struct Checkpointer<'k, 'a> {
    runtime: &'k Runtime,
    checkpoint: &'k Checkpoint,
    stage: &'k dyn Resumable,
    partitioning: &'k Partitioning<'a>,
    signature: Signature,
    workers: u64,
    started: Instant,
    /// The next checkpoint is due once both this time and this task have come.
    due: (Instant, u64),
}

/// What a manifest holds beside the runs.
struct SavedProgress {
    passed: Passed,
    input_records: u64,
    pairs_shuffled: u64,
    counters: Counters,
    tallies: Vec<u64>,
    sample: Vec<(u64, Vec<u8>)>,
}

impl SavedProgress {
    fn write(&self, out: &mut Writer) {
        out.list(&self.passed.splits, |out, (size, count)| out.numbers([*size, *count]));
        out.numbers([self.passed.tasks, self.passed.bytes, self.input_records, self.pairs_shuffled]);
        out.list(self.counters.iter(), |out, (group, name, value)| {
            out.bytes(group.as_bytes());
            out.bytes(name.as_bytes());
            out.number(value.cast_unsigned());
        });
        out.list(&self.tallies, |out, tally| out.number(*tally));
        out.list(&self.sample, |out, (hash, key)| {
            out.number(*hash);
            out.bytes(key);
        });
    }

    fn read(input: &mut Reader<'_>) -> Option<Self> {
        let splits = input.list(|input| Some((input.number()?, input.number()?)))?;
        let passed = Passed { splits, tasks: input.number()?, bytes: input.number()? };
        let (input_records, pairs_shuffled, mut counters) = (input.number()?, input.number()?, Counters::default());
        input.list(|input| {
            let (group, name) = (str::from_utf8(input.bytes()?).ok()?, str::from_utf8(input.bytes()?).ok()?);
            input.number().map(|value| counters.add(group, name, value.cast_signed()))
        })?;
        let tallies = input.list(Reader::number)?;
        let sample = input.list(|input| Some((input.number()?, input.bytes()?.to_vec())))?;
        Some(Self { passed, input_records, pairs_shuffled, counters, tallies, sample })
    }
}

fn sign(config: &Config, by_alias: bool, signature: &mut Signature) -> Result<()> {
    if let Some(kept) = &config.checkpoint {
        let name = kept.alias.as_ref().filter(|_| by_alias).unwrap_or(&kept.name);
        signature.add(format!("{} {name}", kept.jobs_done.get()));
    }
    // Both can move the ends of splits, and runs made under one budget may not merge under another.
    signature.add(format!("{} {}", config.memory, config.map_input));
    signature.add(config.properties.len().to_string());
    config.properties.iter().flat_map(|(name, value)| [name, value]).for_each(|text| signature.add(text));
    config.side_files.iter().try_for_each(|(name, path)| {
        signature.add(name);
        signature.add_file(path)
    })
}

impl<'k, 'a> Checkpointer<'k, 'a> {
    /// Puts the checkpoint's runs, if it has any for this job, into `store`, and moves `stage` past their splits.
    pub(super) fn resume(
        runtime: &'k Runtime,
        checkpoint: &'k Checkpoint,
        stage: &'k dyn Resumable,
        partitioning: &'k Partitioning<'a>,
        store: &Store<'_>,
    ) -> Result<Self> {
        let signed = |by_alias: bool| {
            let mut signature = Signature::new();
            sign(&runtime.config, by_alias, &mut signature)?;
            partitioning.sign(&mut signature);
            stage.sign(&mut signature).map(|()| signature)
        };
        let signature = signed(true)?;
        let signatures = [signature.finish(), signed(false)?.finish()];
        if let Some((state, runs)) = checkpoint.load(runtime, signatures, SavedProgress::read)? {
            runtime.notify(&Notice::Resumed { bytes: state.passed.bytes });
            runtime.record(|report| {
                report.splits = state.passed.splits.iter().map(|(_, count)| count).sum();
                (report.input_bytes, report.resumed_bytes) = (state.passed.bytes, state.passed.bytes);
                (report.input_records, report.counters) = (state.input_records, state.counters);
            });
            stage.skip(state.passed)?;
            signature.tallies.iter().zip(state.tallies).for_each(|(tally, kept)| tally.add(kept));
            partitioning.restore_sample(state.sample);
            store.restore(runs, state.pairs_shuffled);
        }
        let (started, workers) = (Instant::now(), store.workers() as u64);
        let due = (started, stage.tasks() + workers);
        Ok(Self { runtime, checkpoint, stage, partitioning, signature, workers, started, due })
    }

    /// Whether the workers should stop after their tasks, for [`save`](Self::save).
    pub(super) fn is_due(&self) -> bool {
        Instant::now() >= self.due.0 && self.stage.tasks() >= self.due.1
    }

    /// Keeps all that has been mapped. No task may be under way.
    pub(super) fn save(&mut self, store: &Store<'_>) -> Result<()> {
        let (report, began) = (self.runtime.report(), Instant::now());
        let state = SavedProgress {
            passed: self.stage.passed(),
            input_records: report.input_records,
            pairs_shuffled: report.pairs_shuffled,
            counters: report.counters,
            tallies: self.signature.tallies.iter().map(|tally| tally.get()).collect(),
            sample: self.partitioning.sample(),
        };
        if self.runtime.has_unkept_work() {
            self.checkpoint.freeze();
        } else {
            self.checkpoint.set_state(self.signature.finish(), |out| state.write(out));
        }
        store.tidy(true)?;
        // Saving takes a twentieth of the time, unless that would put more than a fifth of the work at risk.
        let cost = began.duration_since(self.due.0.min(began)) + began.elapsed();
        let interval = (20 * cost).min(self.started.elapsed() / 4).min(LONGEST_INTERVAL);
        let interval = if self.runtime.config.always_spill { Duration::ZERO } else { interval };
        self.due = (Instant::now() + interval, self.stage.tasks() + self.workers);
        Ok(())
    }
}
