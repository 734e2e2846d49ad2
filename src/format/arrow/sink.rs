//! Where a job writes a result that is read as record batches.

use std::fmt;
use std::sync::{Arc, OnceLock};

use crate::job::stream::Pipe;
use crate::value::typed::Field;

/// The end of an [`ArrowOutput`](crate::arrow::ArrowOutput) that its job writes to.
#[derive(Clone)]
pub struct ArrowSink {
    pub(crate) pipe: Pipe,
    /// The columns of the result. They are set before its first row is written.
    pub(crate) fields: Arc<OnceLock<Vec<Field>>>,
}

impl fmt::Debug for ArrowSink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("ArrowSink")
    }
}
