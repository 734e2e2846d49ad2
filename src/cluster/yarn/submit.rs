//! The submitter: it takes a job over, has the cluster run its rounds, and runs what is left.
//!
//! The output is opened, and the start of every input file is read, before anything is submitted.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::client::Hadoop;
use super::kept::{self, KeptFile};
use super::manifest::{self, Outcome, TaskReport};
use super::results::Results;
use super::staging::{self, Staging};
use super::submission::{Done, Submission, Writers, task_size};
use crate::base::config::{Coordinator, JointCommit};
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::input::InputFile;
use crate::io::output::Sharing;
use crate::io::scratch::Scratch;
use crate::io::store::{self, Kind};
use crate::job::delegate::{Delegate, OutputStage, Round, Rounds};
use crate::{Config, Error, Report, Result, Signature, Tally};

/// The budget of a task, unless one is given.
const TASK_MEMORY: usize = 512 * MIB;

/// Sends the jobs of a process to the cluster. All but the last have to be the earlier jobs of a plan.
pub(crate) struct Submitter {
    pub(super) hadoop: Hadoop,
    /// The user's properties for Hadoop.
    settings: BTreeMap<String, String>,
    pub(super) tell: fn(&str),
    pub(super) agreed: Mutex<Vec<Vec<u8>>>,
    staging: Mutex<Option<Arc<Staging>>>,
    has_ended: AtomicBool,
}

impl Submitter {
    /// Makes `config` run its jobs on YARN. `settings` are `NAME=VALUE`, and `tell` gets the news of the jobs.
    pub(crate) fn install(
        config: &mut Config,
        settings: &[String],
        memory: Option<usize>,
        tell: fn(&str),
    ) -> Result<()> {
        let pairs = settings.iter().filter_map(|pair| pair.split_once('='));
        let settings = pairs.map(|(name, value)| (name.into(), value.into())).collect();
        let (agreed, staging, has_ended) = Default::default();
        let submitter = Self { hadoop: Hadoop::find()?, settings, tell, agreed, staging, has_ended };
        // The budget bears on which jobs a plan has, so all the processes have the same.
        config.memory = memory.map_or(TASK_MEMORY, |_| config.memory);
        crate::job::delegate::install(config, Arc::new(submitter));
        Ok(())
    }

    /// The properties for Hadoop, with those that `config` defines.
    pub(super) fn settings(&self, config: &Config) -> BTreeMap<String, String> {
        let is_hadoops =
            |name: &str| ["mapreduce.", "yarn.", staging::PROPERTY].iter().any(|own| name.starts_with(own));
        let defined = config.properties.iter().filter(|(name, _)| is_hadoops(name));
        defined.chain(&self.settings).map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    pub(super) fn staging(&self, config: &Config) -> Result<Arc<Staging>> {
        let staging = &mut *self.staging.locked();
        let create = || Staging::create(self.settings(config).get(staging::PROPERTY).map(String::as_str)).map(Arc::new);
        Ok(staging.insert(staging.clone().map_or_else(create, Ok)?).clone())
    }

    /// Runs a job whose tasks add to what is `kept`.
    fn run_job<'a>(
        &self,
        (mut round, mut later): (Round<'a>, Rounds<'a>),
        output_stage: OutputStage<'_, 'a, '_>,
        kept: &Signature,
        config: &Config,
    ) -> Result<(Report, Outcome)> {
        let (inputs, size) = (round.inputs()?.into_iter().filter(|_| !config.on_submitter), task_size(config));
        let files: Vec<_> = inputs.map(|input| input.survey(config, size)).collect::<Result<_>>()?;
        let shares = |files: &Vec<InputFile>| files.iter().flat_map(InputFile::shares).collect::<Vec<_>>();
        let is_small =
            || files.iter().flat_map(shares).map(|share| share.size()).sum::<u64>() <= config.submitter_share();
        if files.iter().all(|files| files.iter().all(InputFile::is_kept)) && is_small() {
            round.inputs()?.into_iter().zip(&files).for_each(|(input, files)| input.assign(shares(files)));
            kept.scratches.iter().for_each(|scratch| scratch.start_segment(0));
            return Ok((output_stage.finish(move || Ok((later.put_back(round), later)))?, Outcome::default()));
        }

        let mut job = Submission::new(self, config)?;
        let target = output_stage.sharing().filter(|(path, _)| job.staging.can_move_to(path));
        let target = target.map(|(path, sharing)| Target::new(path, sharing, &job.staging)).transpose()?;
        job.writers = match &target {
            Some(target) => Writers::Tasks(target.hidden.url.clone().into(), target.sharing),
            None if output_stage.is_kept() => Writers::Keepers,
            None => Writers::Submitter,
        };
        let (tallies, scratches, opens_first) =
            (kept.tallies.clone(), kept.scratches.clone(), job.writers == Writers::Submitter);
        let (sender, done) = std::sync::mpsc::channel();
        let delegated = move || {
            let mut done = job.run((round, files), &mut later, &tallies)?;
            scratches.iter().for_each(|scratch| scratch.start_segment(done.outcome.kept.len() as u64));
            let results = done.results.take();
            let _ = sender.send(done);
            Ok::<_, Error>(results.map(|results| (Results::input(results), later)))
        };
        let own = match opens_first {
            true => output_stage.finish(|| delegated()?.ok_or_else(Error::cancelled))?,
            false => match (delegated()?, target) {
                (Some(left), _) => output_stage.finish(|| Ok(left))?,
                (None, Some(target)) => target.commit(output_stage, config).map(|()| Report::default())?,
                (None, None) => Report::default(),
            },
        };
        let Done { report: tasks, outcome, .. } = done.try_recv().map_err(|_| Error::cancelled())?;
        // What it has read were the tasks' results, and no input.
        let mut report = Report { splits: 0, input_bytes: 0, input_records: 0, ..own };
        TaskReport::new(tasks).add_to(&mut report);
        Ok((report, outcome))
    }

    /// Publishes what has been added to the scratches of a job, here and in its tasks, and notes its outcome for later tasks.
    fn conclude(&self, mut outcome: Outcome, kept: &Signature, config: &Config) -> Result<()> {
        let path = self.staging(config)?.path(&format!("kept/{}", self.answers()));
        outcome.kept.push(KeptFile::write(&kept.scratches, path)?);
        outcome.tallies = kept.tallies.iter().map(Tally::get).collect();
        kept::publish(&kept.scratches, &outcome.kept);
        self.agree(&mut || manifest::to_bytes(&outcome)).map(drop)
    }
}

impl Delegate for Submitter {
    fn run<'a>(
        &self,
        mut round: Round<'a>,
        later: Rounds<'a>,
        output_stage: OutputStage<'_, 'a, '_>,
        config: &Config,
    ) -> Result<Report> {
        let is_last = !output_stage.is_kept() && !matches!(config.joint_commit, Some(JointCommit::Defers(_)));
        if self.has_ended.fetch_or(is_last, Relaxed) {
            let advice = "chain them with `then`, or make each a job of its own";
            return Err(Error::usage(format!("only one job of a process can run on a cluster; {advice}")));
        }
        let kept = later.kept(&mut round, &output_stage)?;
        let ended = self.run_job((round, later), output_stage, &kept, config);
        if is_last || ended.is_err() {
            self.staging.locked().take();
            return ended.map(|(report, _)| report);
        }
        ended.and_then(|(report, outcome)| self.conclude(outcome, &kept, config).map(|()| report))
    }

    fn fill_once(&self, scratch: &Scratch, config: &Config, fill: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let mut kept = Signature::new();
        kept.scratches.push(scratch.clone());
        scratch.start_segment(0);
        fill().and_then(|()| self.conclude(Outcome::default(), &kept, config))
    }
}

impl Coordinator for Submitter {
    fn agree(&self, find: &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        find().inspect(|found| self.agreed.locked().push(found.clone()))
    }

    fn answers(&self) -> usize {
        self.agreed.locked().len()
    }

    /// Those `answers` are of a draft, which runs no job. So none of them names a kept file.
    fn start_again(&self, answers: usize) {
        self.agreed.locked().truncate(answers);
        self.staging.locked().take();
        self.has_ended.store(false, Relaxed);
    }
}

/// An output that tasks write under a hidden name.
struct Target {
    path: PathBuf,
    sharing: Sharing,
    hidden: Staging,
}

impl Target {
    fn new(path: &Path, sharing: Sharing, staging: &Staging) -> Result<Self> {
        let failed = |cause| Error::io("create", path, cause);
        match store::status(path).map(|old| old.kind) {
            Ok(Kind::Folder) if sharing == Sharing::File => Err(failed(std::io::ErrorKind::IsADirectory.into())),
            Ok(_) if sharing != Sharing::File => Err(crate::io::output::folder_exists(path)),
            _ => Ok(Self { path: path.into(), sharing, hidden: staging.beside(path).map_err(failed)? }),
        }
    }

    fn commit(self, output_stage: OutputStage<'_, '_, '_>, config: &Config) -> Result<()> {
        output_stage.approve(config)?;
        config.cancel.check()?;
        let commit = move || {
            let Self { path, sharing, hidden } = self;
            let rename = |store: &dyn store::FolderStore| match sharing {
                Sharing::File => store.rename(&hidden.path(Sharing::FILE), &path, true),
                _ => store
                    .remove(&hidden.path("_receipts"))
                    .and_then(|()| store.rename(hidden.url.as_ref(), &path, false)),
            };
            staging::store_of(&path).and_then(rename).map_err(|cause| Error::io("write", &path, cause))
        };
        JointCommit::apply(config.joint_commit.as_ref(), Box::new(commit))
    }
}
