//! Takes the GIL in a callback of an Arrow stream, which another library may call with or without it.
#![expect(unsafe_code, reason = "it calls Python's C interface")]

use pyo3::{Python, ffi};

/// Runs `work` with the GIL, unless Python has shut down.
///
/// PyO3 alone would assume that the thread still has the GIL if one of our methods is further up its stack, as `to_polars` is when
/// Polars gives the GIL up and reads the stream.
pub fn with_gil<T>(work: impl FnOnce(Python<'_>) -> T) -> Option<T> {
    struct Held(ffi::PyGILState_STATE);

    impl Drop for Held {
        fn drop(&mut self) {
            // SAFETY: the state is that of this thread's latest `PyGILState_Ensure` that has not been released.
            unsafe { ffi::PyGILState_Release(self.0) }
        }
    }

    // SAFETY: any thread may call the first function at any time, and the second while Python is initialized.
    let _held = unsafe { (ffi::Py_IsInitialized() != 0).then(|| Held(ffi::PyGILState_Ensure())) }?;
    Python::try_attach(work)
}
