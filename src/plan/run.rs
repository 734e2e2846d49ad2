//! What the jobs of one plan share: its columns, a configuration, and a report.

use std::sync::{Arc, Mutex};

use super::merged_report::{MergedReport, add_earlier};
use crate::base::config::{JointCommit, WaitingCommit};
use crate::base::sync::Locked;
use crate::frame::Columns;
use crate::io::output::Sent;
use crate::{Config, Error, Output, Report, Result};

pub(super) type Addition = Box<dyn FnOnce(&mut Report) + Send>;
type Check = Box<dyn Fn() -> Result<()> + Send + Sync>;

pub(crate) struct Run {
    pub(crate) columns: Arc<Columns>,
    pub(crate) config: Config,
    pub(super) sent: Arc<Sent>,
    /// Whether the types of its result may be guessed from the first rows, since no such guess has failed yet.
    pub(super) may_guess_result: bool,
    /// The jobs that stand for the input and the output, and those between them.
    pub(crate) reports: MergedReport,
    /// What is added to the report of those, once the last has ended.
    additions: Mutex<Vec<Addition>>,
    /// What has to hold before a job that comes ahead of the last starts, and before the result is committed.
    first_check: Mutex<Option<Check>>,
    last_checks: Mutex<Vec<Check>>,
    /// The commit of a second output, which waits for that of the result.
    waiting: Mutex<Option<WaitingCommit>>,
}

impl Run {
    pub(super) fn new(
        columns: Columns,
        config: Config,
        sent: Arc<Sent>,
        additions: Vec<Addition>,
        first_check: Check,
    ) -> Self {
        let (reports, last_checks, waiting) = Default::default();
        let (additions, first_check) = (Mutex::new(additions), Mutex::new(Some(first_check)));
        Self {
            columns: Arc::new(columns),
            config,
            sent,
            may_guess_result: false,
            reports,
            additions,
            first_check,
            last_checks,
            waiting,
        }
    }

    /// The same `output`, which goes on from what an earlier attempt has written to it if it is a stream.
    pub(super) fn continuing<'a, V: ?Sized>(&self, mut output: Output<'a, [u8], V>) -> Output<'a, [u8], V> {
        output.settings.sent = Some(self.sent.clone());
        output
    }

    /// The configuration of a job that comes ahead of the last. It fails if that one could not start to write.
    pub(crate) fn config_ahead(&self) -> Result<Config> {
        let check = self.first_check.locked().take();
        check.map_or(Ok(()), |check| check())?;
        Ok(Config { is_streamed: false, ..self.config.clone() })
    }

    /// Adds the `report` of a job that has read another input than the result's own.
    pub(crate) fn add_earlier(&self, report: Report) {
        self.additions.locked().insert(0, Box::new(move |total| add_earlier(total, report)));
    }

    /// Has `add` change the report of the plan, once its last job has ended.
    pub(crate) fn finally(&self, add: impl FnOnce(&mut Report) + Send + 'static) {
        self.additions.locked().push(Box::new(add));
    }

    pub(crate) fn check_at_end(&self, check: impl Fn() -> Result<()> + Send + Sync + 'static) {
        self.last_checks.locked().push(Box::new(check));
    }

    /// Fails on what can be known only once all the rows have been read. On a cluster, only the submitter knows that.
    pub(crate) fn check(&self) -> Result<()> {
        self.columns.check()?;
        self.last_checks.locked().iter().filter(|_| self.config.task_rank.is_none()).try_for_each(|check| check())
    }

    /// The role of an output that is to appear only with the result.
    pub(crate) fn deferred_commit(&self) -> Result<JointCommit> {
        let waiting = WaitingCommit::default();
        match self.waiting.locked().replace(waiting.clone()) {
            Some(_) => Err(Error::usage("only one step of a chain can have --dropped")),
            None => Ok(JointCommit::Defers(waiting)),
        }
    }

    /// The role of the result's own output.
    pub(crate) fn last_commit(&self) -> Option<JointCommit> {
        self.waiting.locked().clone().map(JointCommit::Completes)
    }

    /// The report of all its jobs, once the last has ended.
    pub(crate) fn finish(&self) -> Result<Report> {
        self.check()?;
        // An output that has no commit of its own, such as a table, has not taken it.
        let waiting = self.waiting.locked().take();
        waiting.and_then(|waiting| waiting.locked().take()).map_or(Ok(()), |commit| commit())?;
        let mut report = self.reports.total();
        std::mem::take(&mut *self.additions.locked()).into_iter().for_each(|add| add(&mut report));
        Ok(report)
    }
}
