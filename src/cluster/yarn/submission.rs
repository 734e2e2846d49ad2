//! One job on its way through the cluster: its tasks are planned, shipped, run and accounted for.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::client::Hadoop;
use super::container;
use super::log::Log;
use super::manifest::{self, MANIFEST, Manifest, MapInput, PROGRAM, Receipt, SCRIPT, TASK_VARIABLE, task_name};
use super::results::{Partition, Results, SAMPLE};
use super::staging::{self, Staging};
use super::submit::Submitter;
use super::wire::TAG_LEN;
use crate::base::error::Assumed;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::input::{InputFile, Share};
use crate::io::store::{self, Kind};
use crate::job::delegate::{Division, Round, Rounds};
use crate::{Config, Error, ErrorKind, Report, Result};

/// The bytes for a map task, unless the split size is set. A block of HDFS would take less time than its JVM's start.
pub(super) const TASK_SIZE: usize = 512 * MIB;
/// The most places at which the input is sampled.
const SAMPLES: usize = 256;
const REDUCERS: &str = "mapreduce.job.reduces";

pub(super) fn outline(round: &mut Round<'_>, later: &Rounds<'_>) -> Result<String> {
    Ok(format!("{} inputs, {:?}, {} more shuffles", round.inputs()?.len(), round.division(), later.len()))
}

pub(super) struct Submission {
    hadoop: Hadoop,
    settings: BTreeMap<String, String>,
    /// The number of reducers that the user asks for.
    reducers: Option<usize>,
    task_memory: usize,
    tell: fn(&str),
    agreed: Vec<Vec<u8>>,
    config: Config,
    pub(super) staging: Arc<Staging>,
    /// The folder that the last round writes the output's own files in, if it does.
    pub(super) direct: Option<String>,
}

impl Submission {
    pub(super) fn new(submitter: &Submitter, settings: BTreeMap<String, String>, config: &Config) -> Result<Self> {
        for (name, path) in &config.side_files {
            if store::status(path).map_err(|cause| Error::io("open the side file", path, cause))?.kind != Kind::File {
                return Err(Error::usage(format!("the side file {name} is no regular file, so it cannot be shipped")));
            }
        }
        let count = |text: &String| {
            let count = text.parse().ok().filter(|count| (1..=100_000).contains(count));
            count.ok_or_else(|| Error::usage(format!("{REDUCERS}={text}: expected a number from 1 to 100000")))
        };
        let reducers = settings.get(REDUCERS).map(count).transpose()?;
        let staging = Staging::create(settings.get(staging::PROPERTY).map(String::as_str))?;
        Ok(Self {
            hadoop: submitter.hadoop.clone(),
            reducers,
            direct: None,
            staging: staging.into(),
            settings,
            task_memory: submitter.task_memory,
            tell: submitter.tell,
            agreed: submitter.agreed.locked().clone(),
            config: config.clone(),
        })
    }

    /// Runs `round`, and then each of the `later` rounds that has more than one task's input. Gives the sum of the tasks'
    /// reports, and the results of the last of those rounds unless it has written the output.
    pub(super) fn run<'a>(
        &mut self,
        mut round: Round<'a>,
        later: &mut Rounds<'a>,
        mut files: Vec<Vec<InputFile>>,
    ) -> Result<(Report, Vec<Partition>)> {
        let (outline, tallies) = (outline(&mut round, later)?, later.tallies(&mut round)?);
        let size = self.config.split_size.unwrap_or(TASK_SIZE) as u64;
        for (input, files) in round.inputs()?.into_iter().zip(&files) {
            input.assign(spread(files.iter().flat_map(InputFile::shares).collect()).map(Share::sample).collect());
        }
        let mut division = round.division();
        let (reducers, bounds) = self.divide(round, later, manifest::deal(&files, size).len())?;

        let local = files.iter_mut().flatten().filter(|file| !store::is_remote(file.location()));
        for (number, file) in local.enumerate() {
            file.relocate(self.staging.copy(file.location(), &format!("input/{number}"), &self.config.cancel)?);
        }
        let side_files = self.config.side_files.keys().zip(0..);
        let mut manifest = Manifest {
            outline,
            staging: self.staging.url.clone(),
            memory: self.task_memory,
            properties: self.config.properties.clone(),
            side_files: side_files.map(|(name, number)| (name.clone(), format!("millrace-side-{number}"))).collect(),
            agreed: std::mem::take(&mut self.agreed),
            heads: files.iter().map(|files| files.iter().filter_map(InputFile::head).collect()).collect(),
            round: 0,
            maps: manifest::deal(&files, size),
            reducers,
            bounds,
            direct: false,
        };
        let (shipped, mut report, mut sums) = (self.ship(&manifest)?, Report::default(), vec![0; tallies.len()]);
        loop {
            manifest.direct = self.direct.is_some() && later.is_empty();
            let results = self.run_round(&manifest, &shipped, &mut sums, &mut report)?;
            // This also takes back what a sample has added here.
            tallies.iter().zip(&sums).for_each(|(tally, sum)| tally.set(*sum));
            let len = |path: &PathBuf| store::status(path).map_err(|cause| Error::io("open", path, cause));
            let lengths = results.iter().filter(|_| !later.is_empty()).map(|path| len(path).map(|file| file.len));
            let tasks = lengths.sum::<Result<u64>>()?.div_ceil(size) as usize;
            if later.is_empty() || (tasks <= 1 && self.direct.is_none()) {
                return Ok(match division {
                    Division::Free => (report, vec![Partition(results)]),
                    _ => (report, results.into_iter().map(|path| Partition(vec![path])).collect()),
                });
            }
            let sample = Partition(spread(results.iter().map(|path| path.with_extension(SAMPLE)).collect()).collect());
            let (round, is_one_partition) = (later.take(Results::input(vec![sample])), division == Division::Free);
            let map = |(path, number)| MapInput::Result(path, if is_one_partition { 0 } else { number });
            (manifest.round, manifest.maps) = (manifest.round + 1, results.into_iter().zip(0..).map(map).collect());
            division = round.division();
            (manifest.reducers, manifest.bounds) = self.divide(round, later, tasks)?;
        }
    }

    /// The number of reducers for a round with the input of so many `tasks`, and the keys that cut their ranges. To find
    /// those it maps the inputs of `round`, which are a sample.
    fn divide(&self, round: Round<'_>, later: &Rounds<'_>, tasks: usize) -> Result<(usize, Vec<Vec<u8>>)> {
        let (reducers, by_ranges) = match round.division() {
            Division::None => (0, false),
            Division::Fixed(count) => (count, false),
            Division::Ranges(count) => (count, true),
            Division::Free if self.direct.is_some() && later.is_empty() => (1, false),
            Division::Free => (self.reducers.unwrap_or(tasks.div_ceil(2).clamp(1, 1000)), true),
        };
        Ok((reducers, if by_ranges && reducers > 1 { round.bounds(reducers, &self.config)? } else { Vec::new() }))
    }

    /// Has Hadoop run one round, and adds what its tasks report. Gives the files of their results.
    fn run_round(
        &self,
        manifest: &Manifest,
        shipped: &[PathBuf],
        tallies: &mut [u64],
        report: &mut Report,
    ) -> Result<Vec<PathBuf>> {
        let folder_of = |round: usize| self.staging.path(&format!("round-{round}"));
        let folder = folder_of(manifest.round);
        let out = self.direct.clone().filter(|_| manifest.direct).map_or_else(|| folder.join("out"), Into::into);
        let numbers: String = (0..manifest.maps.len()).map(|number| format!("{number}\n")).collect();
        staging::write(&folder.join("maps"), numbers.as_bytes())?;
        staging::write(&folder.join(MANIFEST), &manifest::to_bytes(manifest)?)?;

        let shipped = [shipped, &[folder.join(MANIFEST)]].concat();
        let (generic, options) = self.arguments(manifest, &shipped, &folder.join("maps"), &out);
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
        log.counters.iter().for_each(|(group, name, sum)| report.counters.add(group, name, sum));
        self.gather(&out, &tasks, tallies, report)?;
        let last = &tasks[if manifest.reducers == 0 { 0 } else { manifest.maps.len() }..];
        Ok(last.iter().map(|name| out.join(format!("result-{name}"))).collect())
    }

    /// Puts what the tasks of every round need in the job's folder, and gives the paths.
    fn ship(&self, manifest: &Manifest) -> Result<Vec<PathBuf>> {
        let (staging, cancel) = (&self.staging, &self.config.cancel);
        let program = std::env::current_exe().map_err(|cause| Error::io("find", Path::new("this program"), cause))?;
        let mut shipped = vec![staging.copy(&program, PROGRAM, cancel)?, staging.path(SCRIPT)];
        staging::write(&staging.path(SCRIPT), &script(std::env::args_os().skip(1)))?;
        for (path, name) in self.config.side_files.values().zip(manifest.side_files.values()) {
            shipped.push(staging.copy(path, name, cancel)?);
        }
        Ok(shipped)
    }

    /// Hadoop's generic options, and those of Streaming.
    fn arguments(
        &self,
        manifest: &Manifest,
        shipped: &[PathBuf],
        maps: &Path,
        out: &Path,
    ) -> (Vec<String>, Vec<String>) {
        let sizes = container::properties(self.task_memory, &self.settings);
        let defaults = ["mapreduce.job.name=millrace".into()].into_iter().chain(sizes);
        let needed = [
            format!("{REDUCERS}={}", manifest.reducers),
            "mapreduce.input.lineinputformat.linespermap=1".into(),
            "mapreduce.partition.binarypartitioner.left.offset=0".into(),
            format!("mapreduce.partition.binarypartitioner.right.offset={}", TAG_LEN - 1),
            "stream.map.output=rawbytes".into(),
            "stream.reduce.input=rawbytes".into(),
        ];
        let users = self.settings.iter().map(|(name, value)| format!("{name}={value}"));
        let properties = defaults.chain(users).chain(needed).flat_map(|pair| ["-D".into(), pair]);
        let shipped: Vec<_> = shipped.iter().map(|path| path.to_string_lossy()).collect();
        let command = format!("/bin/sh {SCRIPT}");
        let options = [
            ["-input", &maps.to_string_lossy()],
            ["-inputformat", "org.apache.hadoop.mapred.lib.NLineInputFormat"],
            ["-mapper", &command],
            ["-partitioner", "org.apache.hadoop.mapred.lib.BinaryPartitioner"],
            ["-reducer", if manifest.reducers == 0 { "NONE" } else { &command }],
            ["-output", &out.to_string_lossy()],
        ]
        .map(|option| option.map(String::from));
        let options = options.into_iter().flatten().chain(["-lazyOutput".into()]);
        (properties.chain(["-files".into(), shipped.join(",")]).collect(), options.collect())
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

    /// Adds the tasks' reports to `report`, and their tallies to `sums`.
    fn gather(&self, out: &Path, tasks: &[String], sums: &mut [u64], report: &mut Report) -> Result<()> {
        for name in tasks {
            self.config.cancel.check()?;
            let path = out.join("_receipts").join(name);
            let receipt: Receipt = manifest::from_bytes(&staging::read(&path)?)?;
            receipt.add_to(report);
            sums.iter_mut().zip(receipt.tallies).for_each(|(sum, value)| *sum += value);
        }
        Ok(())
    }
}

/// Some of `all`, from all over it.
fn spread<T>(all: Vec<T>) -> impl Iterator<Item = T> {
    let step = all.len().div_ceil(SAMPLES).max(1);
    all.into_iter().step_by(step)
}

/// Starts the program with `args`, which could not all pass through Hadoop's command line. The job's own
/// configuration tells the task where HDFS is.
fn script(args: impl Iterator<Item = impl AsRef<std::ffi::OsStr>>) -> Vec<u8> {
    let mut script = format!(
        "mkdir -p millrace-conf && cp job.xml millrace-conf/core-site.xml || exit\n\
         export HADOOP_CONF_DIR=\"$PWD/millrace-conf\" {TASK_VARIABLE}=1\n\
         exec ./{PROGRAM}"
    )
    .into_bytes();
    for arg in args {
        let pieces: Vec<_> = arg.as_ref().as_bytes().split(|&byte| byte == b'\'').collect();
        script.extend([b" '", &pieces.join(&br"'\''"[..])[..], b"'"].concat());
    }
    script
}
