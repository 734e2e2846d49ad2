//! What the submitter tells its tasks, and what each of them tells back.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::kept::KeptFile;
use crate::io::input::{InputFile, Share};
use crate::{Error, ErrorKind, Report, Result};

/// The names of the files that are shipped to each task's folder.
pub(super) const MANIFEST: &str = "millrace-manifest";
pub(super) const PROGRAM: &str = "millrace-program";
pub(super) const SCRIPT: &str = "millrace-task.sh";
/// Set by the script, so that the program knows itself for a task.
pub(super) const TASK_VARIABLE: &str = "MILLRACE_YARN_TASK";

#[derive(Serialize, Deserialize)]
pub(super) struct Manifest {
    /// The job in outline, for a task to check that it has built the same.
    pub(super) outline: String,
    pub(super) staging: String,
    pub(super) memory: usize,
    pub(super) properties: BTreeMap<String, String>,
    /// Each side file's name in a task's folder.
    pub(super) side_files: BTreeMap<String, String>,
    /// The answers to [`Config::agree`](crate::Config::agree), and among them the [`Outcome`] of each earlier job.
    pub(super) agreed: Vec<Vec<u8>>,
    /// For each input, the files whose starts every task has to see.
    pub(super) heads: Vec<Vec<Share>>,
    /// How many rounds have run before this one, and how many tasks those have had.
    pub(super) round: usize,
    pub(super) earlier_tasks: u64,
    pub(super) maps: Vec<MapInput>,
    pub(super) reducers: usize,
    /// The first keys of the reducers after the first, if they take key ranges.
    pub(super) bounds: Vec<Vec<u8>>,
    /// Whether the last tasks write the output itself, and not results to be read again.
    pub(super) direct: bool,
}

/// What a job has left for those after it.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Outcome {
    /// See [`Manifest::heads`]. There are none if only the submitter has read the inputs.
    pub(super) heads: Vec<Vec<Share>>,
    pub(super) tallies: Vec<u64>,
    /// That of each task, and then any of the submitter's.
    pub(super) kept: Vec<KeptFile>,
}

/// What a map task reads.
#[derive(Serialize, Deserialize)]
pub(super) enum MapInput {
    /// Each with the number of its input.
    Shares(Vec<(usize, Share)>),
    /// Files that the round before has left, and the partition that they are of.
    Results(Vec<PathBuf>, u64),
}

/// Deals the files of each input to map tasks of about `size` bytes, in input order. There is at least one.
pub(super) fn deal(inputs: &[Vec<InputFile>], size: u64) -> Vec<MapInput> {
    let (mut tasks, mut task, mut bytes) = (Vec::new(), Vec::<(usize, Share)>::new(), 0);
    for (input, files) in inputs.iter().enumerate() {
        for share in files.iter().flat_map(InputFile::shares) {
            if (bytes > 0 && bytes + share.size() > size) || (share.is_part() && !task.is_empty()) {
                tasks.push(std::mem::take(&mut task));
                bytes = 0;
            }
            bytes += share.size();
            if !task.last_mut().is_some_and(|(same, last)| *same == input && last.extend(&share)) {
                task.push((input, share));
            }
        }
    }
    tasks.into_iter().chain([task]).map(MapInput::Shares).collect()
}

/// What a task that succeeded leaves beside its result.
#[derive(Serialize, Deserialize)]
pub(super) struct TaskReport {
    counters: Vec<(String, String, i64)>,
    figures: [u64; 11],
    /// What it has added to each [`Tally`](crate::Tally).
    pub(super) tallies: Vec<u64>,
    pub(super) kept: KeptFile,
}

fn figures(report: &mut Report) -> [&mut u64; 11] {
    [
        &mut report.splits,
        &mut report.input_bytes,
        &mut report.input_records,
        &mut report.pairs_shuffled,
        &mut report.groups,
        &mut report.output_records,
        &mut report.output_bytes,
        &mut report.runs,
        &mut report.spilled_runs,
        &mut report.spilled_bytes,
        &mut report.merges,
    ]
}

impl TaskReport {
    pub(super) fn new(mut report: Report) -> Self {
        let counters = report.counters.iter().map(|(group, name, sum)| (group.into(), name.into(), sum)).collect();
        Self {
            counters,
            figures: figures(&mut report).map(|figure| *figure),
            tallies: Vec::new(),
            kept: KeptFile::default(),
        }
    }

    pub(super) fn add_to(&self, total: &mut Report) {
        self.counters.iter().for_each(|(group, name, sum)| total.counters.add(group, name, *sum));
        figures(total).into_iter().zip(self.figures).for_each(|(total, figure)| *total += figure);
    }
}

/// A task's name, as Hadoop ends its own: `m_000003`.
pub(super) fn task_name(is_map: bool, number: usize) -> String {
    format!("{}_{number:06}", if is_map { 'm' } else { 'r' })
}

pub(super) fn to_bytes(message: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(message).map_err(|why| Error::new(ErrorKind::Io, format!("cannot describe the job: {why}")))
}

pub(super) fn from_bytes<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|why| Error::data(format!("a file of the job's own is damaged: {why}")))
}
