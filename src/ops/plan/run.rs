//! What the jobs of one plan share: a configuration, and a report.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use crate::config::{JointCommit, WaitingCommit};
use crate::ops::ledger::Ledger;
use crate::ops::tables::{Named, Tables};
use crate::sync::Locked;
use crate::{Config, Error, Report, Result};

type Addition = Box<dyn FnOnce(&mut Report) + Send>;

pub(crate) struct Run {
    config: Mutex<Config>,
    /// The jobs that stand for the input and the output, and those between them.
    pub(crate) ledger: Ledger,
    /// What is added to the report of those, once the last has ended.
    additions: Mutex<Vec<Addition>>,
    /// What has been found of each list of paths so far.
    named: Mutex<Vec<(Tables, Named)>>,
    /// All the paths that the plan reads.
    paths: Mutex<Vec<PathBuf>>,
    /// The commit of a second output, which waits for that of the result.
    waiting: Mutex<Option<WaitingCommit>>,
}

impl Run {
    pub(crate) fn new(config: &Config) -> Arc<Self> {
        let (ledger, additions, named, paths, waiting) = Default::default();
        Arc::new(Self { config: Mutex::new(config.clone()), ledger, additions, named, paths, waiting })
    }

    pub(crate) fn config(&self) -> Config {
        self.config.locked().clone()
    }

    /// Sets aside so many bytes for each task.
    pub(crate) fn reserve(&self, bytes: usize) {
        self.config.locked().task_memory += bytes;
    }

    /// [`Tables::named`], which lists no folder twice.
    pub(crate) fn named(&self, tables: &Tables) -> Result<Named> {
        let mut known = self.named.locked();
        if let Some((_, named)) = known.iter().find(|(own, _)| own.has_same_files(tables)) {
            return Ok(named.clone());
        }
        tables.named(&self.config()).inspect(|named| known.push((tables.clone(), named.clone())))
    }

    pub(crate) fn note_paths(&self, paths: &[PathBuf]) {
        self.paths.locked().extend_from_slice(paths);
    }

    pub(crate) fn paths(&self) -> Vec<PathBuf> {
        self.paths.locked().clone()
    }

    /// Has `add` change the report of the plan, once its last job has ended.
    pub(crate) fn finally(&self, add: impl FnOnce(&mut Report) + Send + 'static) {
        self.additions.locked().push(Box::new(add));
    }

    /// The role of an output that is to appear only with the result.
    pub(crate) fn deferred_commit(&self) -> Result<JointCommit> {
        let waiting = WaitingCommit::default();
        match self.waiting.locked().replace(waiting.clone()) {
            Some(_) => Err(Error::usage("only one step of a chain can have --dropped")),
            None => Ok(JointCommit::Defers(waiting)),
        }
    }

    /// Has `write` run the last job, and gives the report of all.
    pub(crate) fn finish(&self, write: impl FnOnce(&Config) -> Result<Report>) -> Result<Report> {
        let waiting = self.waiting.locked().clone();
        self.ledger.add(write(&Config { joint_commit: waiting.clone().map(JointCommit::Completes), ..self.config() })?);
        // An output that has no commit of its own, such as a table, has not taken it.
        waiting.and_then(|waiting| waiting.locked().take()).map_or(Ok(()), |commit| commit())?;
        let mut report = self.ledger.total();
        std::mem::take(&mut *self.additions.locked()).into_iter().for_each(|add| add(&mut report));
        Ok(report)
    }
}
