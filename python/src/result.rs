//! What a function returns: an Arrow stream whose job starts when it is first asked for.
//!
//! Some readers ask for a stream only to see its schema, and then for another. So every stream of a result shares the
//! one job, and the first that reads a batch gets them all.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use millrace::arrow::ArrowOutput;
use millrace::ops::{Destination, Plan};
use millrace::program::with_progress_bar;
use millrace::{Config, Report};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::gil::with_gil;
use crate::{Error, raise, signals};

/// The result of a command. Call `to_polars`, `to_pandas` or `to_arrow`, or pass it to anything that takes an Arrow stream.
/// It is computed as it is read, and can be read once.
#[pyclass(frozen, module = "millrace", name = "Result")]
pub struct JobResult(Arc<Shared>);

struct Shared {
    /// Its commands, as a chain.
    title: String,
    state: Mutex<State>,
    /// The process that has started its job. A fork of that has none of the job's threads, and may never get its locks.
    process: OnceLock<u32>,
    report: OnceLock<Report>,
    /// What the job has failed with after its first rows.
    failure: OnceLock<PyErr>,
}

/// What a call has asked for.
#[derive(Clone)]
pub struct Job {
    pub plan: Plan,
    pub to: Destination,
    pub config: Config,
    /// The names of the calls that have made the plan.
    pub commands: Vec<String>,
    pub shows_progress: bool,
}

impl Job {
    pub fn title(&self) -> String {
        self.commands.join(" then ")
    }

    pub fn run(&self, to: &Destination, config: &Config) -> millrace::Result<Report> {
        let run = |config: &Config| self.plan.compare(to, config);
        let mut found = if self.shows_progress { with_progress_bar(config, run) } else { run(config) }?;
        if self.commands.last().is_some_and(|last| last == "diff") {
            found.report.counters.add("diff", "added_columns", found.added_columns.len() as i64);
            found.report.counters.add("diff", "removed_columns", found.removed_columns.len() as i64);
        }
        Ok(found.report)
    }
}

enum State {
    Pending(Box<Job>),
    Started(SchemaRef, Running),
    /// With why there is nothing to read.
    Gone(String),
}

/// A job that has begun. It may be waiting for a stream that needs the GIL, so whoever waits for it gives that up.
struct Running(Arc<Output>, u32);

/// It is `None` once the job has been stopped.
type Output = Mutex<Option<ArrowOutput>>;

/// The jobs that have begun, each with the id of its process.
static STARTED: Mutex<Vec<(Weak<Output>, u32)>> = Mutex::new(Vec::new());

/// The GIL must not be held, since these locks are held while a job is waited for.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the jobs whose results were left half read. One that called into Python while that shuts down would abort it.
#[pyfunction]
pub fn stop_all(py: Python<'_>) {
    py.detach(|| {
        let started = std::mem::take(&mut *locked(&STARTED));
        let own =
            started.iter().filter(|(_, process)| *process == std::process::id()).filter_map(|(job, _)| job.upgrade());
        own.for_each(|output| drop(output.try_lock().map(|mut job| job.take())));
    });
}

fn without_gil<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    with_gil(|py| py.detach(work))
}

impl Running {
    fn new(output: ArrowOutput) -> Self {
        let (output, mut started) = (Arc::new(Mutex::new(Some(output))), locked(&STARTED));
        started.retain(|(job, _)| job.strong_count() > 0);
        started.push((Arc::downgrade(&output), std::process::id()));
        Self(output, std::process::id())
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.1 == std::process::id() {
            without_gil(|| drop(locked(&self.0).take()));
        } else {
            // In a fork there is no job to stop, or to wait for.
            std::mem::forget(self.0.clone());
        }
    }
}

impl Shared {
    fn new(title: String, state: State, report: OnceLock<Report>) -> Arc<Self> {
        Arc::new(Self { title, state: Mutex::new(state), process: OnceLock::new(), report, failure: OnceLock::new() })
    }

    fn check_process(&self) -> PyResult<()> {
        if self.process.get().is_some_and(|&process| process != std::process::id()) {
            let why = "its job was started before this process was forked; make the call in the process that reads it";
            return Err(Error::new_err(format!("the result cannot be read: {why}")));
        }
        Ok(())
    }

    /// Starts the job, unless that has been done, and gives the schema of its result.
    fn start(&self) -> PyResult<SchemaRef> {
        self.process.get_or_init(std::process::id);
        self.check_process()?;
        let mut state = locked(&self.state);
        *state = match std::mem::replace(&mut *state, State::Gone("its job has failed".into())) {
            State::Pending(job) => {
                let config = job.config.clone();
                let job = move |stream: &Destination, config: &Config| {
                    job.run(
                        &Destination {
                            sink: stream.sink.clone(),
                            format: job.to.format.or(stream.format),
                            ..job.to.clone()
                        },
                        config,
                    )
                };
                let output = ArrowOutput::watching(&config, job, signals::watch()).map_err(raise)?;
                State::Started(output.schema(), Running::new(output))
            }
            other => other,
        };
        match &*state {
            State::Started(schema, _) => Ok(schema.clone()),
            State::Gone(why) => Err(Error::new_err(format!("the result cannot be read: {why}"))),
            _ => Err(Error::new_err("the result cannot be read")),
        }
    }
}

impl JobResult {
    pub fn pending(job: Job) -> Self {
        Self(Shared::new(job.title(), State::Pending(Box::new(job)), OnceLock::new()))
    }

    /// Its job, if that has not started and is no more than its plan. The types that it names apply only to its stream.
    pub fn unread(&self, py: Python<'_>) -> Option<Job> {
        self.0.check_process().ok()?;
        py.detach(|| match &*locked(&self.0.state) {
            State::Pending(job) if job.to.types.is_none() => Some(Job::clone(job)),
            _ => None,
        })
    }

    /// Notes that its plan has become part of another.
    pub fn hand_over(&self, py: Python<'_>) -> PyResult<()> {
        let gone = State::Gone("it has been read already, by a later call".into());
        match py.detach(|| std::mem::replace(&mut *locked(&self.0.state), gone)) {
            State::Pending(_) => Ok(()),
            _ => Err(Error::new_err("the result cannot be read: it has been read already")),
        }
    }

    pub fn written(title: String, path: &Path, report: Report) -> Self {
        let why = format!("its {} rows were written to its output, {}", report.output_records, path.display());
        Self(Shared::new(title, State::Gone(why), report.into()))
    }

    /// Reads all of `result` with a `function` of a module. A failure of the job is raised as itself, and not as that module's.
    fn read_with<'py>(result: &Bound<'py, Self>, module: &str, function: &str) -> PyResult<Bound<'py, PyAny>> {
        let read = result.py().import(module)?.call_method1(function, (result,));
        read.map_err(|error| result.get().0.failure.get().map_or(error, |own| own.clone_ref(result.py())))
    }
}

#[pymethods]
impl JobResult {
    /// Starts the job, waits for its first rows, and gives a PyCapsule of Arrow's C stream. The schema is its own,
    /// whatever is requested.
    #[pyo3(signature = (requested_schema = None))]
    fn __arrow_c_stream__<'py>(
        &self,
        py: Python<'py>,
        requested_schema: Option<Bound<'py, PyAny>>,
    ) -> PyResult<Bound<'py, PyCapsule>> {
        drop(requested_schema);
        let batches = Batches { schema: py.detach(|| self.0.start())?, shared: self.0.clone(), running: None };
        PyCapsule::new_with_value(py, FFI_ArrowArrayStream::new(Box::new(batches)), c"arrow_array_stream")
    }

    /// Reads all of it into a `pyarrow.Table`.
    fn to_arrow<'py>(result: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::read_with(result, "pyarrow", "table")
    }

    /// Reads all of it into a `pandas.DataFrame`. That needs pyarrow.
    fn to_pandas<'py>(result: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::to_arrow(result)?.call_method0("to_pandas")
    }

    /// Reads all of it into a `polars.DataFrame`.
    fn to_polars<'py>(result: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        Self::read_with(result, "polars", "DataFrame")
    }

    /// It starts no job, and waits for none.
    fn __repr__(&self) -> String {
        let state = match self.0.state.try_lock().as_deref() {
            Ok(State::Pending(_)) => "not started; to_polars(), to_pandas() or to_arrow() reads it".into(),
            Ok(State::Started(schema, _)) => {
                let columns: Vec<_> =
                    schema.fields().iter().map(|own| format!("{}: {}", own.name(), own.data_type())).collect();
                format!("started, with the columns {}", columns.join(", "))
            }
            Ok(State::Gone(why)) => why.clone(),
            Err(_) => "starting".into(),
        };
        format!("<millrace.Result of {}: {state}>", self.0.title)
    }

    /// The job's counters by group and name, such as `counters["diff"]["added"]`. It is `None` until the job has ended.
    #[getter]
    fn counters(&self) -> Option<BTreeMap<&str, BTreeMap<&str, i64>>> {
        let mut groups = BTreeMap::<_, BTreeMap<_, _>>::new();
        for (group, name, count) in self.0.report.get()?.counters.iter() {
            groups.entry(group).or_default().insert(name, count);
        }
        Some(groups)
    }
}

/// One stream of a result.
struct Batches {
    schema: SchemaRef,
    shared: Arc<Shared>,
    /// It is there from the first batch on.
    running: Option<Running>,
}

impl Batches {
    fn read(&mut self) -> PyResult<Option<RecordBatch>> {
        self.shared.check_process()?;
        if self.running.is_none() {
            let gone = State::Gone("it has been read already".into());
            if let State::Started(_, running) = std::mem::replace(&mut *locked(&self.shared.state), gone) {
                self.running = Some(running);
            }
        }
        let mut job = self.running.as_ref().map(|running| locked(&running.0));
        let Some(Some(output)) = job.as_deref_mut() else {
            return Err(Error::new_err("the result cannot be read: it has been read already"));
        };
        let batch = output.next_batch().map_err(raise).inspect_err(|error| {
            with_gil(|py| self.shared.failure.set(error.clone_ref(py)).is_ok());
        })?;
        if let Some(report) = output.report() {
            self.shared.report.get_or_init(|| report.clone());
        }
        Ok(batch)
    }
}

/// Only a message can pass through Arrow's C stream. So that Ctrl-C still ends in its own exception, it is signalled anew.
fn as_message(error: PyErr) -> ArrowError {
    let message = with_gil(move |py| {
        let message = error.to_string().replace('\0', "");
        if error.is_instance_of::<PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
        }
        message
    });
    ArrowError::ExternalError(message.unwrap_or_default().into())
}

impl Iterator for Batches {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        match without_gil(|| self.read()) {
            Some(read) => read.map_err(as_message).transpose(),
            None => Some(Err(ArrowError::ExternalError("Python is shutting down".into()))),
        }
    }
}

impl RecordBatchReader for Batches {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}
