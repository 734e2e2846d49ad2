//! What a function returns: an Arrow stream whose job starts when it is first asked for.
//!
//! Some readers ask for a stream only to see its schema, and then for another. So every stream of a result shares the
//! one job, and the first that reads a batch gets them all.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use arrow_array::ffi_stream::FFI_ArrowArrayStream;
use arrow_array::{RecordBatch, RecordBatchReader};
use arrow_schema::{ArrowError, SchemaRef};
use millrace::arrow::ArrowOutput;
use millrace::ops::{Destination, Plan};
use millrace::{Config, Report};
use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyCapsule;

use crate::{Error, raise, signals};

/// The result of a command. Pass it to anything that takes an Arrow stream, such as `pyarrow.table`, `polars.DataFrame`
/// or `pandas.DataFrame.from_arrow`. It is computed as it is read, and can be read once.
#[pyclass(frozen, module = "millrace", name = "Result")]
pub struct JobResult(Arc<Shared>);

struct Shared {
    state: Mutex<State>,
    report: OnceLock<Report>,
}

/// What a call has asked for.
#[derive(Clone)]
pub struct Job {
    pub plan: Plan,
    pub to: Destination,
    pub config: Config,
    pub is_diff: bool,
}

impl Job {
    pub fn run(&self, to: &Destination, config: &Config) -> millrace::Result<Report> {
        let mut found = self.plan.compare(to, config)?;
        if self.is_diff {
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
struct Running(Arc<Output>);

/// It is `None` once the job has been stopped.
type Output = Mutex<Option<ArrowOutput>>;

/// The jobs that have begun.
static STARTED: Mutex<Vec<Weak<Output>>> = Mutex::new(Vec::new());

/// The GIL must not be held, since these locks are held while a job is waited for.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Stops the jobs whose results were left half read. One that called into Python while that shuts down would abort it.
#[pyfunction]
pub fn stop_all(py: Python<'_>) {
    py.detach(|| {
        let started = std::mem::take(&mut *locked(&STARTED));
        started.iter().filter_map(Weak::upgrade).for_each(|output| drop(output.try_lock().map(|mut job| job.take())));
    });
}

fn without_gil<T: Send>(work: impl FnOnce() -> T + Send) -> Option<T> {
    Python::try_attach(|py| py.detach(work))
}

impl Running {
    fn new(output: ArrowOutput) -> Self {
        let (output, mut started) = (Arc::new(Mutex::new(Some(output))), locked(&STARTED));
        started.retain(|job| job.strong_count() > 0);
        started.push(Arc::downgrade(&output));
        Self(output)
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        without_gil(|| drop(locked(&self.0).take()));
    }
}

impl Shared {
    /// Starts the job, unless that has been done, and gives the schema of its result.
    fn start(&self) -> PyResult<SchemaRef> {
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
        let state = Mutex::new(State::Pending(Box::new(job)));
        Self(Arc::new(Shared { state, report: OnceLock::new() }))
    }

    /// Its job, if that has not started and is no more than its plan. The types that it names apply only to its stream.
    pub fn unread(&self, py: Python<'_>) -> Option<Job> {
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

    pub fn written(report: Report) -> Self {
        let state = Mutex::new(State::Gone("it was written to its output".into()));
        Self(Arc::new(Shared { state, report: report.into() }))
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
        let batch = output.next_batch().map_err(raise)?;
        if let Some(report) = output.report() {
            self.shared.report.get_or_init(|| report.clone());
        }
        Ok(batch)
    }
}

/// Only a message can pass through Arrow's C stream. So that Ctrl-C still ends in its own exception, it is signalled anew.
fn as_message(error: PyErr) -> ArrowError {
    Python::attach(|py| {
        let message = error.to_string().replace('\0', "");
        if error.is_instance_of::<PyKeyboardInterrupt>(py) {
            let _ = py.import("_thread").and_then(|thread| thread.call_method0("interrupt_main"));
        }
        ArrowError::ExternalError(message.into())
    })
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
