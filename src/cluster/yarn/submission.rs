//! One job on its way through the cluster: its tasks are planned, shipped, run and accounted for.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use twox_hash::XxHash3_64;

use super::client::Hadoop;
use super::command::{self, REDUCERS};
use super::log::Log;
use super::manifest::{self, MANIFEST, Manifest, MapInput, Outcome, PROGRAM, SCRIPT, TaskReport, task_name};
use super::results::{Partition, Results, SAMPLE};
use super::staging::{self, Staging};
use super::submit::Submitter;
use crate::base::error::Assumed;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::input::{InputFile, Share};
use crate::io::output::Sharing;
use crate::io::store::{self, Kind};
use crate::job::delegate::{Division, Round, Rounds};
use crate::{Config, Error, ErrorKind, Report, Result, Tally};

/// The bytes for a map task, unless the split size is set. A block of HDFS would take less time than its JVM's start.
const TASK_SIZE: usize = 512 * MIB;
/// The most places at which an input is sampled.
const MOST_SAMPLES: usize = 256;

pub(super) fn outline(round: &mut Round<'_>, later: &Rounds<'_>) -> Result<String> {
    Ok(format!("{} inputs, {:?}, {} more shuffles", round.inputs()?.len(), round.division(), later.len()))
}

pub(super) fn task_size(config: &Config) -> u64 {
    config.split_size.unwrap_or(TASK_SIZE) as u64
}

/// Who writes the output of a job, unless the last results are so few that the submitter does.
#[derive(Clone, PartialEq)]
pub(super) enum Writers {
    Submitter,
    /// The last tasks, for a later job.
    Keepers,
    /// Tasks, in that folder.
    Tasks(PathBuf, Sharing),
}

/// What the cluster has done of a job.
pub(super) struct Done {
    pub(super) report: Report,
    pub(super) outcome: Outcome,
    /// The results that the submitter has to go on from, if the output is not written yet.
    pub(super) results: Option<Vec<Partition>>,
}

pub(super) struct Submission {
    hadoop: Hadoop,
    settings: BTreeMap<String, String>,
    /// The number of reducers that the user asks for.
    reducers: Option<usize>,
    tell: fn(&str),
    agreed: Vec<Vec<u8>>,
    config: Config,
    pub(super) staging: Arc<Staging>,
    pub(super) writers: Writers,
}

impl Submission {
    pub(super) fn new(submitter: &Submitter, config: &Config) -> Result<Self> {
        for (name, path) in &config.side_files {
            if store::status(path).map_err(|cause| Error::io("open the side file", path, cause))?.kind != Kind::File {
                return Err(Error::usage(format!("the side file {name} is no regular file, so it cannot be shipped")));
            }
        }
        let count = |text: &String| {
            let count = text.parse().ok().filter(|count| (1..=100_000).contains(count));
            count.ok_or_else(|| Error::usage(format!("{REDUCERS}={text}: expected a number from 1 to 100000")))
        };
        let settings = submitter.settings(config);
        Ok(Self {
            hadoop: submitter.hadoop.clone(),
            reducers: settings.get(REDUCERS).map(count).transpose()?,
            staging: submitter.staging(config)?,
            settings,
            tell: submitter.tell,
            agreed: submitter.agreed.locked().clone(),
            config: config.clone(),
            writers: Writers::Submitter,
        })
    }

    /// Runs `round` on its `files`, and then each of the `later` rounds that has more input than the submitter takes. It adds to `tallies` what the
    /// tasks have.
    pub(super) fn run<'a>(
        &self,
        (round, files): (Round<'a>, Vec<Vec<InputFile>>),
        later: &mut Rounds<'a>,
        tallies: &[Tally],
    ) -> Result<Done> {
        let outcome = Outcome { tallies: tallies.iter().map(Tally::get).collect(), ..Outcome::default() };
        let (mut done, mut division) = (Done { report: Report::default(), outcome, results: None }, round.division());
        let mut manifest = self.first_manifest(round, later, files)?;
        let is_shared =
            !matches!(self.writers, Writers::Submitter | Writers::Tasks(_, Sharing::File | Sharing::Folder));
        done.outcome.heads.clone_from(&manifest.heads);
        loop {
            manifest.direct |= is_shared && later.is_empty();
            let results = self.run_round(&manifest, &mut done)?;
            // This also takes back what a sample has added here.
            tallies.iter().zip(&done.outcome.tallies).for_each(|(tally, sum)| tally.set(*sum));
            if manifest.direct {
                return Ok(done);
            }
            let is_last = later.is_empty() && self.writers == Writers::Submitter;
            let len = |path: &PathBuf| {
                store::status(path).map(|file| file.len).map_err(|cause| Error::io("open", path, cause))
            };
            let bytes = results.iter().filter(|_| !is_last).map(len).sum::<Result<u64>>()?;
            if bytes <= self.config.submitter_share() {
                let results = Some(match division {
                    Division::Free => vec![Partition(results)],
                    _ => results.into_iter().map(|path| Partition(vec![path])).collect(),
                });
                return Ok(Done { results, ..done });
            }
            (manifest.round, manifest.earlier_tasks) = (manifest.round + 1, done.outcome.kept.len() as u64);
            if later.is_empty() {
                // One more task writes the whole output.
                (manifest.maps, manifest.reducers, manifest.direct) = (vec![MapInput::Results(results, 0)], 0, true);
                continue;
            }
            let tasks = bytes.div_ceil(task_size(&self.config)) as usize;
            let sample = spread(results.iter().map(|path| path.with_extension(SAMPLE)).collect(), MOST_SAMPLES);
            let round = later.take(Results::input(vec![Partition(sample.collect())]));
            let is_one_partition = division == Division::Free;
            let map = |(path, number)| MapInput::Results(vec![path], if is_one_partition { 0 } else { number });
            (manifest.maps, division) = (results.into_iter().zip(0..).map(map).collect(), round.division());
            manifest.reducers = self.reducers(&round, later, tasks);
            manifest.bounds = round.bounds(manifest.reducers, &self.config)?;
        }
    }

    /// Plans the first round, and copies those of its `files` that are not on HDFS. Tasks have no other credentials.
    fn first_manifest(
        &self,
        mut round: Round<'_>,
        later: &Rounds<'_>,
        mut files: Vec<Vec<InputFile>>,
    ) -> Result<Manifest> {
        let (outline, size) = (outline(&mut round, later)?, task_size(&self.config));
        let reducers = self.reducers(&round, later, manifest::deal(&files, size).len());
        // Each place in Parquet costs a whole row group.
        let places = (4 * reducers).clamp(16, MOST_SAMPLES);
        for (input, files) in round.inputs()?.into_iter().zip(&files) {
            input.assign(
                spread(files.iter().flat_map(InputFile::shares).collect(), places).map(Share::sample).collect(),
            );
        }
        let bounds = round.bounds(reducers, &self.config)?;
        for file in
            files.iter_mut().flatten().filter(|file| !file.is_kept() && staging::store_of(file.location()).is_err())
        {
            let name = format!("input/{:016x}", XxHash3_64::oneshot(file.location().as_os_str().as_encoded_bytes()));
            file.relocate(self.staging.copy(file.location(), &name, &self.config.cancel)?);
        }
        let side_files = self.config.side_files.keys().zip(0..);
        Ok(Manifest {
            outline,
            staging: self.staging.url.clone(),
            memory: self.config.memory,
            properties: self.config.properties.clone(),
            side_files: side_files.map(|(name, number)| (name.clone(), format!("millrace-side-{number}"))).collect(),
            agreed: self.agreed.clone(),
            heads: files.iter().map(|files| files.iter().filter_map(InputFile::head).collect()).collect(),
            round: 0,
            earlier_tasks: 0,
            maps: manifest::deal(&files, size),
            reducers,
            bounds,
            direct: false,
        })
    }

    /// The number of reducers for a round with the input of so many `tasks`.
    fn reducers(&self, round: &Round<'_>, later: &Rounds<'_>, tasks: usize) -> usize {
        match round.division() {
            Division::None => 0,
            Division::Fixed(count) | Division::Ranges(count) => count,
            Division::Free if matches!(self.writers, Writers::Tasks(_, Sharing::Parts)) && later.is_empty() => 1,
            Division::Free => self.reducers.unwrap_or(tasks.div_ceil(2).clamp(1, 1000)),
        }
    }

    /// Has Hadoop run one round, and adds what its tasks report to `done`. Gives the files of their results.
    fn run_round(&self, manifest: &Manifest, done: &mut Done) -> Result<Vec<PathBuf>> {
        let folder_of = |round: usize| self.staging.path(&format!("job-{}/round-{round}", self.agreed.len()));
        let folder = folder_of(manifest.round);
        let out = match &self.writers {
            Writers::Tasks(out, _) if manifest.direct => out.clone(),
            _ => folder.join("out"),
        };
        let numbers: String = (0..manifest.maps.len()).map(|number| format!("{number}\n")).collect();
        staging::write(&folder.join("maps"), numbers.as_bytes())?;
        let shipped = self.ship(manifest, &folder)?;
        let (generic, options) = command::arguments(manifest, &self.settings, &shipped, &folder.join("maps"), &out);
        let mut log = Log::default();
        let mut relay = |_: &str, news: Option<String>, _| news.iter().for_each(|news| (self.tell)(news));
        let ended = self.hadoop.run(&generic, &options, &self.config.cancel, &mut log, &mut relay);
        ended.map_err(|error| self.cause(error, &log))?;
        if let Some(used) = manifest.round.checked_sub(1).map(folder_of) {
            let removed = staging::store_of(&used).and_then(|store| store.remove(&used));
            removed.map_err(|cause| Error::io("remove", &used, cause))?;
        }

        let maps = (0..manifest.maps.len()).map(|number| task_name(true, number));
        let tasks: Vec<_> = maps.chain((0..manifest.reducers).map(|number| task_name(false, number))).collect();
        log.counters.iter().for_each(|(group, name, sum)| done.report.counters.add(group, name, sum));
        for name in &tasks {
            self.config.cancel.check()?;
            let receipt: TaskReport = manifest::from_bytes(&staging::read(&out.join("_receipts").join(name))?)?;
            receipt.add_to(&mut done.report);
            done.outcome.tallies.iter_mut().zip(receipt.tallies).for_each(|(sum, added)| *sum += added);
            done.outcome.kept.push(receipt.kept);
        }
        let last = &tasks[if manifest.reducers == 0 { 0 } else { manifest.maps.len() }..];
        Ok(last.iter().map(|name| out.join(format!("result-{name}"))).collect())
    }

    /// Puts on HDFS what the tasks of the round that has a `folder` need, and gives the paths.
    fn ship(&self, manifest: &Manifest, folder: &Path) -> Result<Vec<PathBuf>> {
        let (staging, cancel) = (&self.staging, &self.config.cancel);
        let program = std::env::current_exe().map_err(|cause| Error::io("find", Path::new("this program"), cause))?;
        let mut shipped = vec![staging.copy(&program, PROGRAM, cancel)?, folder.join(SCRIPT), folder.join(MANIFEST)];
        staging::write(&folder.join(SCRIPT), &command::script(std::env::args_os().skip(1)))?;
        staging::write(&folder.join(MANIFEST), &manifest::to_bytes(manifest)?)?;
        for (path, name) in self.config.side_files.values().zip(manifest.side_files.values()) {
            shipped.push(staging.copy(path, name, cancel)?);
        }
        Ok(shipped)
    }

    /// The error that the failed task met last, if it could leave one; or else `hadoops`.
    fn cause(&self, hadoops: Error, log: &Log) -> Error {
        let (Some(job), Some(task)) = (&log.job, &log.failed_task) else { return hadoops };
        let folder = self.staging.path("errors");
        let attempts = store::entries(&folder).unwrap_or_default();
        let own = format!("{}_{task}", job.trim_start_matches("job"));
        let last = attempts.iter().rfind(|(name, _)| name.to_string_lossy().contains(&own));
        match last
            .and_then(|(name, _)| staging::read(&folder.join(name)).and_then(|bytes| manifest::from_bytes(&bytes)).ok())
        {
            Some::<(String, Option<Assumed>)>((text, assumed)) => {
                Error::new(ErrorKind::User, format!("{text} (in task {task} of {job})")).assuming(assumed)
            }
            None => hadoops.advise(&format!("see `yarn logs -applicationId {}`", job.replace("job", "application"))),
        }
    }
}

/// Up to `most` of `all`, from all over it.
fn spread<T>(all: Vec<T>, most: usize) -> impl Iterator<Item = T> {
    let step = all.len().div_ceil(most).max(1);
    all.into_iter().step_by(step)
}
