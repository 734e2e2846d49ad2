//! The native module of the Python package. It turns keywords into the library's jobs, and passes Arrow streams by the
//! PyCapsule interface. `millrace/__init__.py` has the public functions.

mod commands;
mod gil;
mod keywords;
mod nulls;
mod result;
mod signals;

use millrace::Config;
use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use pyo3::types::PyDict;

use self::keywords::Keywords;
use self::result::{Job, JobResult};

pyo3::create_exception!(millrace, Error, PyException, "A job has failed, or was set up in a way that cannot work.");

/// The exception for `error`. One that a signal handler has raised comes back as it was.
fn raise(error: millrace::Error) -> PyErr {
    match std::error::Error::source(&error).and_then(|cause| cause.downcast_ref::<PyErr>()) {
        Some(raised) => Python::attach(|py| raised.clone_ref(py)),
        None => Error::new_err(keywords::respell(&error.for_command_line().to_string())),
    }
}

/// Sets up the job of `command`, and runs it if it has an output.
#[pyfunction]
fn run(command: &str, inputs: Vec<Bound<'_, PyAny>>, options: Bound<'_, PyDict>) -> PyResult<JobResult> {
    let (py, mut keywords) = (options.py(), Keywords::new(command, options.copy()?));
    // A result that has not been read becomes part of this plan, which has its resources unless it names others.
    let unread: Vec<_> = inputs.iter().map(|input| input.cast::<JobResult>().ok()?.get().unread(py)).collect();
    let config = keywords.config(unread.iter().flatten().next().map_or_else(Config::new, |job| job.config.clone()))?;
    let earlier = [0, 1].map(|side| Some(unread.get(side)?.as_ref()?.plan.clone()));
    let (to, plan) = (keywords.destination()?, commands::plan(command, &inputs, earlier, &mut keywords)?);
    let shows_progress = keywords.get("progress")?.unwrap_or(true);
    keywords.finish()?;
    let commands =
        unread.first().into_iter().flatten().flat_map(|job| job.commands.clone()).chain([command.into()]).collect();
    for (input, _) in inputs.iter().zip(unread).filter(|(_, job)| job.is_some()) {
        input.cast::<JobResult>()?.get().hand_over(py)?;
    }
    let job = Job { plan, to, config, commands, shows_progress };
    match job.to.path {
        Some(ref path) => {
            let (title, path) = (job.title(), path.clone());
            let report = signals::run(py, job.config.clone(), move |config| job.run(&job.to, config))?;
            Ok(JobResult::written(title, &path, report))
        }
        None => Ok(JobResult::pending(job)),
    }
}

#[pymodule]
fn _native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<Error>())?;
    module.add_class::<JobResult>()?;
    module.py().import("atexit")?.call_method1("register", (wrap_pyfunction!(result::stop_all, module)?,))?;
    module.add_function(wrap_pyfunction!(run, module)?)
}
