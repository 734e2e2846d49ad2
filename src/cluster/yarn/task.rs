//! This program as a task of Hadoop's. It passes over the jobs that have run, runs its share of the next, and exits there.
//!
//! Its files go to the attempt's own folder, which Hadoop commits only if the attempt succeeds.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::kept::{self, KeptFile};
use super::manifest::{self, MANIFEST, Manifest, MapInput, Outcome, TASK_VARIABLE, TaskReport, task_name};
use super::results::{Partition, ResultFormat, Results, SAMPLE};
use super::staging;
use super::submission::outline;
use super::wire::{BATCH_SIZE, Receiver, Sender, emit_batch};
use crate::base::config::Coordinator;
use crate::base::error::catch;
use crate::base::sync::Locked;
use crate::io::input::Share;
use crate::io::output::Sharing;
use crate::io::scratch::Scratch;
use crate::job::delegate::{Delegate, Division, OutputStage, Round, Rounds};
use crate::{Cancel, Config, Error, Inputs, Output, Report, Result, Tally};

const HEARTBEAT: Timespec = Timespec { tv_sec: 2, tv_nsec: 0 };

/// Whether Hadoop has started this process as a task.
pub(crate) fn is_task() -> bool {
    std::env::var_os(TASK_VARIABLE).is_some()
}

/// Calls `job`, in which the process ends.
pub(crate) fn run_task(job: impl FnOnce(Config) -> Result<Report>) -> ! {
    let task = Arc::new(Task::new().unwrap_or_else(|error| exit_with(&error)));
    let mut config = task.adapt(&Config::new().memory(task.manifest.memory));
    config.properties = task.manifest.properties.clone();
    crate::job::delegate::install(&mut config, task.clone());
    let ended = catch(|| job(config));
    task.fail(&ended.err().unwrap_or_else(another_job))
}

fn exit_with(error: &Error) -> ! {
    let _ = writeln!(io::stderr(), "millrace: {}", error.for_command_line());
    std::process::exit(2)
}

/// Tells Hadoop that the task is alive, for as long as the job that has `cancel` gets on. Hadoop would take a task that
/// sorts in silence for one that hangs, and would never end one that hangs and still reports.
fn beat(cancel: &Cancel) {
    loop {
        if cancel.has_been_checked() {
            let _ = io::stderr().write_all(b"reporter:status:running\n");
        }
        // The pipe is closed when Hadoop's side of the task has gone.
        if poll(&mut [PollFd::new(&io::stderr(), PollFlags::empty())], Some(&HEARTBEAT)) == Ok(1) {
            std::process::exit(2)
        }
    }
}

fn another_job() -> Error {
    Error::usage(
        "the program built another job than it submitted; pass what only the submitter knows through Config::agree",
    )
}

fn variable(name: &str) -> Result<String> {
    std::env::var(name).map_err(|_| Error::usage(format!("Hadoop has not set {name} for the task")))
}

struct Task {
    manifest: Manifest,
    is_map: bool,
    /// Which map task or reducer this is.
    number: usize,
    /// The standard output that Hadoop reads. The process's own goes to the log, so that user code may print.
    pipe: File,
    /// How many of the agreed answers have been given.
    asked: AtomicUsize,
    /// The token by which the heartbeat sees that the job gets on.
    cancel: Cancel,
}

impl Task {
    fn new() -> Result<Self> {
        let failed = |cause| Error::io("set up", Path::new("the task"), cause);
        let pipe = io::stdout().as_fd().try_clone_to_owned().map_err(failed)?.into();
        rustix::stdio::dup2_stdout(io::stderr()).map_err(|cause| failed(cause.into()))?;
        let cancel = Cancel::default();
        let watched = cancel.clone();
        std::thread::Builder::new().spawn(move || beat(&watched)).map_err(failed)?;
        let manifest = manifest::from_bytes(&std::fs::read(MANIFEST).map_err(failed)?)?;
        let is_map = variable("mapreduce_task_ismap")? == "true";
        // A map task is fed one line that ends in its number. Hadoop's own numbers go by the size of that line.
        let line = if is_map {
            io::read_to_string(io::stdin()).map_err(failed)?
        } else {
            variable("mapreduce_task_partition")?
        };
        let number = line.split_whitespace().next_back().and_then(|number| number.parse().ok());
        let number = number.ok_or_else(|| Error::data("Hadoop has not told the task its number"))?;
        Ok(Self { manifest, is_map, number, pipe, asked: AtomicUsize::new(0), cancel })
    }

    /// `config` for this machine: one core, the task's own folder, and the shipped side files.
    fn adapt(&self, config: &Config) -> Config {
        let mut config = config.clone().threads(1).cancel_with(self.cancel.clone());
        let before = if self.is_map { 0 } else { self.manifest.maps.len() };
        config.task_rank = Some(self.manifest.earlier_tasks + (before + self.number) as u64);
        config.temp_dirs = vec![".".into()];
        config.side_files = self.manifest.side_files.iter().map(|(name, file)| (name.clone(), file.into())).collect();
        config
    }

    /// Leaves the error where the submitter looks if Hadoop gives the task up.
    fn fail(&self, error: &Error) -> ! {
        let attempt = variable("mapreduce_task_attempt_id").unwrap_or_default();
        let path = format!("{}/errors/{attempt}", self.manifest.staging);
        let failure = (error.for_command_line().to_string(), error.assumed());
        let _ = manifest::to_bytes(&failure).and_then(|bytes| staging::write(path.as_ref(), &bytes));
        exit_with(error)
    }

    /// Takes in the outcome of an earlier job, whose tasks have added to `tallies` and `scratches`. Gives the heads of its inputs.
    fn recall(&self, tallies: &[Tally], scratches: &[Scratch]) -> Result<Vec<Vec<Share>>> {
        let outcome = self.agree(&mut || Err(another_job()))?;
        let outcome: Outcome = manifest::from_bytes(&outcome).map_err(|_| another_job())?;
        tallies.iter().zip(outcome.tallies).for_each(|(tally, value)| tally.set(value));
        kept::publish(scratches, &outcome.kept);
        Ok(outcome.heads)
    }

    fn run_share<'a>(
        &self,
        mut round: Round<'a>,
        mut later: Rounds<'a>,
        output_stage: OutputStage<'_, '_, '_>,
        config: &Config,
    ) -> Result<()> {
        let Self { manifest, is_map, number, .. } = self;
        if outline(&mut round, &later)? != manifest.outline {
            return Err(another_job());
        }
        let (mut own, mut results, mut part) = (&[][..], Vec::new(), *number as u64);
        match is_map.then(|| manifest.maps.get(*number).ok_or_else(another_job)).transpose()? {
            Some(MapInput::Shares(shares)) => own = shares,
            Some(MapInput::Results(files, partition)) => (results, part) = (files.clone(), *partition),
            None => {}
        }
        let kept = later.kept(&mut round, &output_stage)?;
        let before: Vec<_> = kept.tallies.iter().map(Tally::get).collect();
        kept.scratches.iter().for_each(|scratch| scratch.start_segment(config.task_rank.unwrap_or(0)));
        for (index, (input, heads)) in round.inputs()?.into_iter().zip(&manifest.heads).enumerate() {
            let shares = own.iter().filter(|(input, _)| *input == index).map(|(_, share)| share);
            input.assign(heads.iter().chain(shares).cloned().collect());
        }
        for _ in 0..manifest.round {
            round.open(config)?;
            round = later.take(Results::input(vec![Partition(results.clone())]));
        }
        let division = round.division();

        let (folder, name) = (PathBuf::from(variable("mapreduce_task_output_dir")?), task_name(*is_map, *number));
        let (result, sample) = (folder.join(format!("result-{name}")), (!later.is_empty()).then(Arc::default));
        let writes_output = manifest.direct && (!is_map || division == Division::None);
        let is_folder = writes_output && matches!(output_stage.sharing(), Some((_, Sharing::Keys | Sharing::Folder)));
        let (store, failed) = (staging::store_of(&folder), |cause| Error::io("create", &folder, cause));
        let store = store.and_then(|store| store.create_folder(&folder).map(|()| store)).map_err(failed)?;
        if is_folder {
            store.remove(&folder).map_err(failed)?;
        }
        let output = match writes_output {
            true => output_stage.share(folder.clone(), part),
            false => Output::file(&result, ResultFormat(Default::default(), sample.clone())).settings,
        };
        let mut report = if !is_map {
            let from = BufReader::with_capacity(BATCH_SIZE, io::stdin());
            let pairs =
                Inputs::new().with(Receiver::new(from, *number, manifest.reducers, manifest.maps.len()), emit_batch);
            let report = round.reduce(if division == Division::Free { 0 } else { part }, pairs, config, output)?;
            // The mappers have counted what came in.
            Report { pairs_shuffled: 0, ..report }
        } else if division == Division::None {
            round.map_only(part, config, output)?
        } else {
            let mut sender = Sender::new(BufWriter::new(&self.pipe), *number, manifest.reducers);
            let report = round.map(part, &manifest.bounds, config, |to, key, value| sender.push(to, key, value))?;
            sender.finish()?;
            Report { groups: 0, output_records: 0, ..report }
        };
        if is_folder {
            // Hadoop marks the whole output, and could not join two such files.
            store.remove(&folder.join("_SUCCESS")).map_err(failed)?;
        }
        if let Some(sample) = sample.filter(|_| !is_map) {
            let path = result.with_extension(SAMPLE);
            staging::write(&path, &sample.locked().file().map_err(|cause| Error::io("write", &path, cause))?)?;
        }
        if !is_map || manifest.round > 0 {
            (report.splits, report.input_bytes, report.input_records) = (0, 0, 0);
        }
        if !manifest.direct {
            (report.output_records, report.output_bytes) = (0, 0);
        }
        let mut receipt = TaskReport::new(report);
        receipt.tallies = kept.tallies.iter().zip(before).map(|(tally, before)| tally.get() - before).collect();
        let path = format!("{}/kept/{}", manifest.staging, variable("mapreduce_task_attempt_id")?);
        receipt.kept = KeptFile::write(&kept.scratches, path.into())?;
        staging::write(&folder.join(format!("_receipts/{name}")), &manifest::to_bytes(&receipt)?)
    }
}

impl Delegate for Task {
    fn run<'a>(
        &self,
        mut round: Round<'a>,
        later: Rounds<'a>,
        output_stage: OutputStage<'_, 'a, '_>,
        config: &Config,
    ) -> Result<Report> {
        if self.asked.load(Relaxed) < self.manifest.agreed.len() {
            let kept = later.kept(&mut round, &output_stage)?;
            let heads = self.recall(&kept.tallies, &kept.scratches)?;
            if !heads.is_empty() {
                round.inputs()?.into_iter().zip(heads).for_each(|(input, heads)| input.assign(heads));
                round.open(config)?;
            }
            return Ok(Report::default());
        }
        // What the program would go on to do is for the submitter alone.
        match catch(|| self.run_share(round, later, output_stage, &self.adapt(config))) {
            Ok(()) => std::process::exit(0),
            Err(error) => self.fail(&error),
        }
    }

    fn fill_once(&self, scratch: &Scratch, _: &Config, _: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        self.recall(&[], std::slice::from_ref(scratch)).map(drop)
    }
}

impl Coordinator for Task {
    fn agree(&self, _: &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        self.manifest.agreed.get(self.asked.fetch_add(1, Relaxed)).cloned().ok_or_else(another_job)
    }
}
