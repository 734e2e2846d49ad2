//! The submitter: it takes a job over, has the cluster run its rounds, and runs what is left.
//!
//! The output is opened, and the start of every input file is read, before anything is submitted.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use super::client::Hadoop;
use super::manifest::Receipt;
use super::results::Results;
use super::staging;
use super::submission::{Submission, TASK_SIZE};
use crate::base::config::Coordinator;
use crate::base::memory::MIB;
use crate::base::sync::Locked;
use crate::io::store;
use crate::job::delegate::{Delegate, OutputStage, Round, Rounds};
use crate::{Config, Error, Report, Result};

/// The budget of a task, unless one is given.
const TASK_MEMORY: usize = 512 * MIB;

/// Sends the first job of a process to the cluster.
pub(crate) struct Submitter {
    pub(super) hadoop: Hadoop,
    /// The user's properties for Hadoop.
    settings: BTreeMap<String, String>,
    pub(super) task_memory: usize,
    pub(super) tell: fn(&str),
    pub(super) agreed: Mutex<Vec<Vec<u8>>>,
    has_run: AtomicBool,
}

pub(super) fn second_job() -> Error {
    Error::usage(
        "only one job of a process can run on a cluster; chain them with `then`, or make each a job of its own",
    )
}

impl Submitter {
    /// Makes `config` run its job on YARN. `settings` are `NAME=VALUE`, and `tell` gets the news of the job.
    pub(crate) fn install(
        config: &mut Config,
        settings: &[String],
        memory: Option<usize>,
        tell: fn(&str),
    ) -> Result<()> {
        let pairs = settings.iter().filter_map(|pair| pair.split_once('='));
        let submitter = Self {
            hadoop: Hadoop::find()?,
            settings: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
            task_memory: memory.map_or(TASK_MEMORY, |_| config.memory),
            tell,
            agreed: Mutex::default(),
            has_run: AtomicBool::new(false),
        };
        crate::job::delegate::install(config, Arc::new(submitter));
        Ok(())
    }
}

impl Delegate for Submitter {
    fn run<'a>(
        &self,
        mut round: Round<'a>,
        mut later: Rounds<'a>,
        output_stage: OutputStage<'_, 'a, '_>,
        config: &Config,
    ) -> Result<Report> {
        if self.has_run.swap(true, Relaxed) {
            return Err(second_job());
        }
        let is_hadoops =
            |name: &str| ["mapreduce.", "yarn.", staging::PROPERTY].iter().any(|own| name.starts_with(own));
        let defined = config.properties.iter().filter(|(name, _)| is_hadoops(name));
        let settings = defined.chain(&self.settings).map(|(name, value)| (name.clone(), value.clone())).collect();
        let size = config.split_size.unwrap_or(TASK_SIZE) as u64;
        let files = round.inputs()?.into_iter().map(|input| input.survey(config, size)).collect::<Result<_>>()?;
        let mut job = Submission::new(self, settings, config)?;

        let is_direct = |folder: &&Path| !later.has_last_steps() && job.staging.can_move_to(folder);
        let Some(folder) = output_stage.folder().filter(is_direct).map(Path::to_owned) else {
            let (sender, tasks) = std::sync::mpsc::channel();
            // The results are read from it after the job has gone.
            let staging = job.staging.clone();
            let own = output_stage.finish(move || {
                let (report, partitions) = job.run(round, &mut later, files)?;
                let _ = sender.send(report);
                Ok((Results::input(partitions), later))
            })?;
            drop(staging);
            // What it read was the tasks' results, and no input.
            let mut report = Report { splits: 0, input_bytes: 0, input_records: 0, ..own };
            tasks.try_iter().for_each(|tasks| Receipt::new(tasks, Vec::new()).add_to(&mut report));
            return Ok(report);
        };
        check_new(&folder)?;
        let out = job.staging.beside(&folder).map_err(|cause| Error::io("create", &folder, cause))?;
        job.direct = Some(out.url.clone());
        let (report, _) = job.run(round, &mut later, files)?;
        output_stage.approve(config)?;
        let commit = |store: &dyn store::FolderStore| {
            store.remove(&out.path("_receipts"))?;
            store.rename(out.url.as_ref(), &folder, false)
        };
        config.cancel.check()?;
        staging::store_of(&folder).and_then(commit).map_err(|cause| Error::io("write", &folder, cause))?;
        Ok(report)
    }
}

impl Coordinator for Submitter {
    fn agree(&self, find: &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        find().inspect(|found| self.agreed.locked().push(found.clone()))
    }

    fn answers(&self) -> usize {
        self.agreed.locked().len()
    }

    fn start_again(&self, answers: usize) {
        self.agreed.locked().truncate(answers);
        self.has_run.store(false, Relaxed);
    }
}

fn check_new(folder: &Path) -> Result<()> {
    if store::status(folder).is_ok() {
        return Err(Error::usage(format!("the output folder {} exists; remove it, or name another", folder.display())));
    }
    Ok(())
}
