//! One report for a command that runs several jobs.

use std::sync::Mutex;

use crate::Report;
use crate::base::sync::Locked;

/// The first job that is added stands for the input, and the last for the output. All count for the work between.
#[derive(Default)]
pub(crate) struct MergedReport(Mutex<Option<Report>>);

impl MergedReport {
    pub(crate) fn add(&self, job: Report) {
        let mut total = self.0.locked();
        let Some(total) = &mut *total else { return *total = Some(job) };
        (total.output_records, total.output_bytes) = (job.output_records, job.output_bytes);
        add_work(total, job);
    }

    /// Counts bytes that have gone to temporary files outside any shuffle.
    pub(crate) fn add_spilled(&self, bytes: u64) {
        self.0.locked().iter_mut().for_each(|total| total.spilled_bytes += bytes);
    }

    pub(crate) fn total(&self) -> Report {
        self.0.locked().take().unwrap_or_default()
    }
}

/// Adds a `job` that has read another input, and has written no part of the result.
pub(crate) fn add_earlier(total: &mut Report, job: Report) {
    total.splits += job.splits;
    total.input_bytes += job.input_bytes;
    total.input_records += job.input_records;
    add_work(total, job);
}

fn add_work(total: &mut Report, job: Report) {
    job.counters.iter().for_each(|(group, name, count)| total.counters.add(group, name, count));
    total.pairs_shuffled += job.pairs_shuffled;
    total.groups += job.groups;
    total.runs += job.runs;
    total.spilled_runs += job.spilled_runs;
    total.spilled_bytes += job.spilled_bytes;
    total.merges += job.merges;
    job.phases.into_iter().for_each(|(phase, spent)| *total.phases.entry(phase).or_default() += spent);
    job.serial.into_iter().for_each(|(section, spent)| *total.serial.entry(section).or_default() += spent);
}
