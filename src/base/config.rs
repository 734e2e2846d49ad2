//! What a job may use, and how the caller watches and stops it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::atomic::{AtomicU8, Ordering};
use std::sync::{Arc, Mutex};

use crate::base::error::{Error, Result};
use crate::base::memory::{self, Budget, MIB};
use crate::base::notice::{Notice, Progress};
use crate::base::sync::Locked;
use crate::base::tally::Tally;

/// The settings of a job. Cloning is cheap enough to do per job.
///
/// ```
/// let config = millrace::Config::new().memory(256 << 20).threads(2).set("min.length", "3");
/// assert_eq!(config.get::<usize>("min.length")?, Some(3));
/// # Ok::<(), millrace::Error>(())
/// ```
#[derive(Clone)]
pub struct Config {
    pub(crate) memory: usize,
    /// Whether the caller has set `memory`.
    pub(crate) chose_memory: bool,
    pub(crate) shared_budget: Option<Budget>,
    pub(crate) task_memory: usize,
    pub(crate) threads: usize,
    pub(crate) temp_dirs: Vec<PathBuf>,
    pub(crate) split_size: Option<usize>,
    pub(crate) max_fan_in: usize,
    pub(crate) always_spill: bool,
    pub(crate) map_input: bool,
    /// Whether a job may read a local file a second time, in place of keeping its records.
    pub(crate) rereads_input: bool,
    /// Whether the job will be cancelled once it has told its plan.
    pub(crate) plans_only: bool,
    /// Whether a write of the result may wait for a reader, which no thread of a shared pool must do.
    pub(crate) is_streamed: bool,
    /// Ties the commit of the job's output file to that of another job.
    pub(crate) joint_commit: Option<JointCommit>,
    /// What the output folder had before any input was read, if it is to be overwritten.
    pub(crate) overwritten: Option<Arc<FoundFiles>>,
    pub(crate) pool: Option<Arc<rayon::ThreadPool>>,
    pub(crate) cancel: Cancel,
    /// Set by a running job once a task has failed, for an input that is waiting for records.
    pub(crate) failed: Cancel,
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    pub(crate) on_notice: Option<Arc<Listener>>,
    pub(crate) checkpoint: Option<Kept>,
    pub(crate) side_files: BTreeMap<String, PathBuf>,
    pub(crate) properties: BTreeMap<String, String>,
    #[cfg(feature = "yarn")]
    pub(crate) delegate: Option<Arc<dyn Coordinator>>,
    /// If this process is a task on a cluster: how many tasks of its job come before it.
    #[cfg_attr(not(feature = "ops"), expect(dead_code))]
    pub(crate) task_rank: Option<u64>,
    /// Whether a job that is sent to a cluster is to run on the submitter all the same.
    #[cfg_attr(not(feature = "yarn"), allow(dead_code))]
    pub(crate) on_submitter: bool,
}

type Listener = dyn Fn(&Notice) + Send + Sync;

/// The files of a folder, by their paths from there.
pub(crate) type FoundFiles = BTreeMap<PathBuf, FoundFile>;

pub(crate) struct FoundFile {
    pub(crate) len: u64,
    /// Whether it is a regular file that is not hidden.
    pub(crate) is_plain: bool,
    /// Whether the job reads it.
    pub(crate) is_input: bool,
}

/// Makes a staged file appear. Dropping it discards the file.
pub(crate) type Commit = Box<dyn FnOnce() -> Result<()> + Send + Sync>;

/// The commit of one job's file, while it waits for another job.
pub(crate) type WaitingCommit = Arc<Mutex<Option<Commit>>>;

/// The part that a job has in a command with two outputs, neither of which may appear before both are whole.
#[derive(Clone)]
#[cfg_attr(not(feature = "ops"), expect(dead_code))]
pub(crate) enum JointCommit {
    /// The job leaves the commit of its file here.
    Defers(WaitingCommit),
    /// If the job has a file or a folder to commit, it runs the commit that waits here just before that.
    Completes(WaitingCommit),
}

impl JointCommit {
    /// Does with the `commit` of a job's output what its `role` says.
    pub(crate) fn apply(role: Option<&Self>, commit: Commit) -> Result<()> {
        match role {
            Some(Self::Defers(waiting)) => drop(waiting.locked().replace(commit)),
            Some(Self::Completes(waiting)) => {
                waiting.locked().take().map_or(Ok(()), |earlier| earlier())?;
                commit()?;
            }
            None => commit()?,
        }
        Ok(())
    }
}

/// Where a job keeps its checkpoint, and under what name.
#[derive(Clone)]
pub(crate) struct Kept {
    pub(crate) dir: PathBuf,
    pub(crate) name: String,
    /// A name that more spellings of the job share. A checkpoint is resumed under either, and saved under this one.
    pub(crate) alias: Option<String>,
    /// Tells apart the jobs that run one after another under one `Config`.
    pub(crate) jobs_done: Tally,
}

impl Default for Config {
    fn default() -> Self {
        Self::new()
    }
}

impl Config {
    /// The smallest memory budget. A smaller one is raised to this.
    pub const MIN_MEMORY: usize = 32 * MIB;

    /// Every core, and half of the memory that the machine and the cgroup allow.
    pub fn new() -> Self {
        Self {
            memory: memory::default_budget().max(Self::MIN_MEMORY),
            chose_memory: false,
            shared_budget: None,
            task_memory: 0,
            threads: std::thread::available_parallelism().map_or(1, usize::from),
            temp_dirs: Vec::new(),
            split_size: None,
            max_fan_in: usize::MAX,
            always_spill: false,
            map_input: false,
            rereads_input: true,
            plans_only: false,
            is_streamed: false,
            joint_commit: None,
            overwritten: None,
            pool: None,
            cancel: Cancel::default(),
            failed: Cancel::default(),
            on_progress: None,
            on_notice: None,
            checkpoint: None,
            side_files: BTreeMap::new(),
            properties: BTreeMap::new(),
            #[cfg(feature = "yarn")]
            delegate: None,
            task_rank: None,
            on_submitter: false,
        }
    }

    /// Sets the memory budget in bytes. What user code allocates lies outside it.
    #[must_use]
    pub fn memory(mut self, bytes: usize) -> Self {
        self.memory = bytes.clamp(Self::MIN_MEMORY, usize::MAX >> 8);
        self.chose_memory = true;
        self
    }

    /// Makes each job and sorter take its [`memory`](Self::memory) out of `budget`, so that together they stay within
    /// that. Each takes a quarter of it, and [at least](Self::MIN_MEMORY) 32 MiB, unless `memory` says otherwise. It waits
    /// at its start until that is free.
    ///
    /// A stream holds its job's part until it is read or dropped, and any other result holds less. A job that has waited
    /// 15 s for results that nobody reads fails with [`ErrorKind::Budget`](crate::ErrorKind::Budget).
    #[must_use]
    pub fn share(self, budget: &Budget) -> Self {
        let memory = if self.chose_memory { self.memory } else { (budget.limit() / 4).max(Self::MIN_MEMORY) };
        Self { memory, shared_budget: Some(budget.clone()), ..self }
    }

    /// Sets aside `bytes` of the budget for each running task's own use, such as a table or a sorter.
    #[must_use]
    pub fn task_memory(mut self, bytes: usize) -> Self {
        self.task_memory = bytes.min(usize::MAX >> 24);
        self
    }

    /// Sets the most threads to use. A budget too small for them all uses fewer.
    #[must_use]
    pub fn threads(mut self, threads: usize) -> Self {
        self.threads = threads.clamp(1, 4096);
        self
    }

    /// Runs on the caller's pool, with as many threads as it has, and starts none.
    ///
    /// The pool gets one task at a time, so other work has its turn in between. The thread that runs the job waits for
    /// the input. It also does a small job itself, and any task that the pool has not started within 100 ms.
    #[must_use]
    pub fn pool(mut self, pool: Arc<rayon::ThreadPool>) -> Self {
        self.threads = pool.current_num_threads();
        self.pool = Some(pool);
        self
    }

    /// Adds a folder for spills; several take turns. The default is `TMPDIR`, else a folder on disk.
    #[must_use]
    pub fn temp_dir(mut self, dir: impl Into<PathBuf>) -> Self {
        self.temp_dirs.push(dir.into());
        self
    }

    /// Sets the size of a split in bytes. One that the budget cannot hold is lowered.
    #[must_use]
    pub fn split_size(mut self, bytes: usize) -> Self {
        self.split_size = Some(bytes.max(1));
        self
    }

    /// Merges at most this many runs at once, at least 2. The default is as many as the budget holds.
    #[must_use]
    pub fn max_fan_in(mut self, runs: usize) -> Self {
        self.max_fan_in = runs.max(2);
        self
    }

    /// Spills every run, however small, so that a test takes the path of a huge input.
    #[must_use]
    pub fn always_spill(mut self, on: bool) -> Self {
        self.always_spill = on;
        self
    }

    /// Maps input files into memory in place of reading them.
    ///
    /// A mapped file that shrinks raises SIGBUS, so this installs a handler for the whole process.
    /// It fails the job for a fault in our own maps, and passes any other fault on. Another process
    /// that writes to a mapped file changes records under the mapper, so do not map files that may be rewritten.
    ///
    /// By default files are not mapped, but `dedup` may read one twice, and fails if it has changed. With `false`, it reads each once.
    #[must_use]
    pub fn map_input(mut self, on: bool) -> Self {
        (self.map_input, self.rereads_input) = (on, on);
        self
    }

    /// Lets `token` stop the job.
    #[must_use]
    pub fn cancel_with(mut self, token: Cancel) -> Self {
        self.cancel = token;
        self
    }

    /// Calls `report` from the job's threads every few megabytes.
    #[must_use]
    pub fn on_progress(mut self, report: impl Fn(Progress) + Send + Sync + 'static) -> Self {
        self.on_progress = Some(Arc::new(report));
        self
    }

    /// Calls `listen` with the job's plan before it starts, and with what it finds out on the way.
    #[must_use]
    pub fn on_notice(mut self, listen: impl Fn(&Notice) + Send + Sync + 'static) -> Self {
        self.on_notice = Some(Arc::new(listen));
        self
    }

    /// Keeps the runs of the job's first shuffle in `dir`, so that the same job goes on from them after a crash.
    ///
    /// A change to the input files, the side files, the properties, the partitions or the budget is noticed, and
    /// the job starts over. A change to your code is not: `name` has to differ whenever the pairs would.
    #[must_use]
    pub fn checkpoint(mut self, dir: impl Into<PathBuf>, name: impl Into<String>) -> Self {
        self.checkpoint = Some(Kept { dir: dir.into(), name: name.into(), alias: None, jobs_done: Tally::default() });
        self
    }

    /// Names a file for every task to read. A job does not start if it is missing.
    #[must_use]
    pub fn add_side_file(mut self, name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        self.side_files.insert(name.into(), path.into());
        self
    }

    /// Sets a property for tasks to read.
    #[must_use]
    pub fn set(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.properties.insert(name.into(), value.into());
        self
    }

    /// A property, parsed. One that does not parse is an error that names it.
    pub fn get<T: FromStr<Err: std::fmt::Display>>(&self, name: &str) -> Result<Option<T>> {
        let parse = |text: &String| text.parse().map_err(|why| Error::usage(format!("property {name}={text}: {why}")));
        self.properties.get(name).map(parse).transpose()
    }

    /// The path of a side file.
    pub fn side_file(&self, name: &str) -> Result<&Path> {
        let path = self.side_files.get(name).map(PathBuf::as_path);
        path.ok_or_else(|| Error::usage(format!("the job has no side file named {name}")))
    }

    /// Bytes that all the processes of a job agree on: those that `find` gives where the job was started.
    ///
    /// Each task on a cluster builds the job anew. Pass through here whatever the job depends on that a task could
    /// not find, such as the time, a random seed or a local file. On one machine this only calls `find`.
    pub fn agree(&self, mut find: impl FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>> {
        #[cfg(feature = "yarn")]
        if let Some(delegate) = &self.delegate {
            return delegate.agree(&mut find);
        }
        find()
    }

    /// [`agree`](Self::agree) for a value.
    #[cfg(feature = "ops")]
    pub(crate) fn agree_on<T: Agreeable>(&self, mut find: impl FnMut() -> Result<T>) -> Result<T> {
        #[cfg(feature = "yarn")]
        if self.delegate.is_some() {
            let unfit = |why| Error::data(format!("cannot describe the job to its tasks: {why}"));
            let agreed = self.agree(|| serde_json::to_vec(&find()?).map_err(unfit))?;
            return serde_json::from_slice(&agreed).map_err(unfit);
        }
        find()
    }

    /// How many answers [`agree`](Self::agree) has given.
    #[cfg(feature = "ops")]
    pub(crate) fn answers(&self) -> usize {
        cfg_select! { feature = "yarn" => self.delegate.as_ref().map_or(0, |delegate| delegate.answers()), _ => 0 }
    }

    /// Lets a job that has failed be built anew, from where there had been so many `answers`.
    #[cfg(feature = "ops")]
    pub(crate) fn start_again(&self, answers: usize) {
        cfg_select! { feature = "yarn" => self.delegate.iter().for_each(|delegate| delegate.start_again(answers)), _ => _ = answers }
    }

    /// The memory budget in bytes.
    pub fn budget(&self) -> usize {
        self.memory
    }

    /// The most threads that a job uses.
    pub fn max_threads(&self) -> usize {
        self.threads
    }

    /// Whether other processes do part of the job.
    #[cfg(feature = "ops")]
    pub(crate) fn is_delegated(&self) -> bool {
        cfg_select! { feature = "yarn" => self.delegate.is_some() || self.task_rank.is_some(), _ => false }
    }

    /// On a cluster: the most input on which the submitter runs a step itself, since starting tasks would take far longer.
    #[cfg(feature = "ops")]
    pub(crate) fn submitter_share(&self) -> u64 {
        self.split_size.unwrap_or(usize::MAX).min(64 * MIB) as u64
    }

    /// A copy for a job that runs in this process.
    #[cfg(feature = "ops")]
    pub(crate) fn undelegated(&self) -> Self {
        cfg_select! { feature = "yarn" => Self { delegate: None, task_rank: None, ..self.clone() }, _ => self.clone() }
    }

    /// How many threads may decode, fetch or compress for the workers. A job on its caller's pool starts none.
    pub(crate) fn helper_threads(&self) -> usize {
        if self.pool.is_some() || self.threads == 1 { 0 } else { self.threads }
    }

    /// The longest record that the budget admits: an eighth of it, up to 1000 MiB.
    pub fn max_record(&self) -> usize {
        memory::max_record(self.memory)
    }

    /// Whether a job runs here and from its start: not on a cluster, under a checkpoint, or only to be planned.
    #[cfg(feature = "ops")]
    pub(crate) fn runs_at_once(&self) -> bool {
        !self.is_delegated() && self.checkpoint.is_none() && !self.plans_only
    }

    /// The folders for spills: those given, or the default one.
    pub fn temp_dirs(&self) -> Vec<PathBuf> {
        if self.temp_dirs.is_empty() { vec![memory::default_temp_dir()] } else { self.temp_dirs.clone() }
    }
}

/// Stops a job from another thread. The job fails with [`Cancelled`](crate::ErrorKind::Cancelled).
#[derive(Clone, Debug, Default)]
pub struct Cancel {
    flags: Arc<AtomicU8>,
    parent: Option<Arc<Cancel>>,
}

impl Cancel {
    const CANCELLED: u8 = 1;
    /// A watchdog sets this, and the next look at the token clears it.
    const PROBED: u8 = 2;

    /// Stops every job that was given this token or a clone of it.
    pub fn cancel(&self) {
        self.flags.fetch_or(Self::CANCELLED, Ordering::Relaxed);
    }

    /// Whether [`cancel`](Self::cancel) has been called.
    #[inline]
    pub fn is_cancelled(&self) -> bool {
        let flags = self.flags.load(Ordering::Relaxed);
        if flags & Self::PROBED != 0 {
            self.flags.fetch_and(!Self::PROBED, Ordering::Relaxed);
        }
        flags & Self::CANCELLED != 0 || self.parent.as_ref().is_some_and(|parent| parent.is_cancelled())
    }

    /// Whether anyone has looked at the token since the last call. A job that makes progress looks often.
    #[cfg(feature = "yarn")]
    pub(crate) fn has_been_checked(&self) -> bool {
        self.flags.fetch_or(Self::PROBED, Ordering::Relaxed) & Self::PROBED == 0
    }

    /// A token that is cancelled with this one, and that can also be cancelled alone.
    pub(crate) fn child(&self) -> Self {
        Self { flags: Arc::default(), parent: Some(Arc::new(self.clone())) }
    }

    #[inline]
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_cancelled() { Err(Error::cancelled()) } else { Ok(()) }
    }
}

/// What keeps the processes of a job in step. The engine knows it as a delegate, which runs the job too.
#[cfg(feature = "yarn")]
pub(crate) trait Coordinator: std::any::Any + Send + Sync {
    /// What `find` gave in the process that started the job. All processes have to ask in the same order.
    fn agree(&self, find: &mut dyn FnMut() -> Result<Vec<u8>>) -> Result<Vec<u8>>;

    /// See [`Config::answers`] and [`Config::start_again`]. A task is told only of the last attempt.
    fn answers(&self) -> usize {
        0
    }

    fn start_again(&self, _answers: usize) {}
}

cfg_select! {
    feature = "yarn" => {
        /// A value that can be sent to the tasks on a cluster.
        pub(crate) trait Agreeable: serde::Serialize + serde::de::DeserializeOwned {}
        impl<T: serde::Serialize + serde::de::DeserializeOwned> Agreeable for T {}
    }
    feature = "ops" => {
        /// With no cluster, no value is sent.
        pub(crate) trait Agreeable {}
        impl<T> Agreeable for T {}
    }
    _ => {}
}
