//! A job's result as a stream of record batches.
//!
//! The job writes [blocks](crate::value::typed::block), as it does for a Parquet file, and the reader's thread makes arrays of
//! them. Batches are cut by the rows alone, so they do not depend on the threads or the budget.

use std::fmt;
use std::sync::{Arc, OnceLock};

use arrow_array::{RecordBatch, RecordBatchOptions, RecordBatchReader, new_empty_array};
use arrow_schema::{ArrowError, DataType, FieldRef, Schema, SchemaRef};

use crate::base::memory::MIB;
use crate::format::arrow::ArrowSink;
use crate::format::arrow::{cast, export};
use crate::job::stream::BackgroundJob;
use crate::ops::Destination;
use crate::value::typed::Field;
use crate::value::typed::groups::{Grouper, Limits, RowGroup};
use crate::{Config, Error, Format, Report, Result, TaskResult};

/// Where a batch ends.
const BATCH: Limits = Limits { rows: 8192, weight: MIB as u64 };

/// The result of a built-in job, while that runs. It ends after an error, which is an [`Error`] inside
/// [`ArrowError::ExternalError`].
///
/// The job waits while the reader is behind. Dropping this stops it, which gives back its memory and its disk space.
pub struct ArrowOutput {
    source: BackgroundJob,
    /// Each column with the layout that its arrays are first made in.
    fields: Vec<(Field, DataType)>,
    schema: SchemaRef,
    /// What the job has last written, and how much of that the grouper has taken.
    rows: Vec<u8>,
    given: usize,
    grouper: Grouper,
}

impl ArrowOutput {
    /// Starts `job` on a thread of its own, and waits for its first rows, by which time its columns are known. `job` is
    /// to run one of the [built-in jobs](crate::ops) with the destination and the configuration that it is given.
    pub fn of(
        config: &Config,
        job: impl FnOnce(&Destination, &Config) -> Result<Report> + Send + 'static,
    ) -> Result<Self> {
        Self::watching(config, job, || Ok(()))
    }

    /// The same, but the reader's thread calls `watch` before each wait for the job, and so at least 50 times a second
    /// while it waits. An error of `watch` stops the job. That is how a host can look for signals.
    pub fn watching(
        config: &Config,
        job: impl FnOnce(&Destination, &Config) -> Result<Report> + Send + 'static,
        watch: impl FnMut() -> TaskResult + Send + 'static,
    ) -> Result<Self> {
        let described = Arc::new(OnceLock::new());
        let fields = described.clone();
        let mut source = BackgroundJob::new(config, move |config, pipe| {
            let sink = Some(ArrowSink { pipe, fields });
            job(&Destination { format: Some(Format::Parquet), sink, ..Destination::default() }, config)
        });
        source.watch = Some(Box::new(watch));
        let mut rows = Vec::new();
        while source.read(&mut rows)? && rows.is_empty() {}
        let fields =
            described.get().ok_or_else(|| Error::usage("the job has not written a table to its destination"))?.clone();
        let schema = Arc::new(Schema::new(fields.iter().map(outward).collect::<Vec<_>>()));
        let fields = fields.into_iter().map(|field| (field.stored().0.data_type().clone(), field));
        let fields = fields.map(|(stored, field)| (field, stored)).collect();
        Ok(Self { source, fields, schema, rows, given: 0, grouper: Grouper::new(BATCH, in_memory()) })
    }

    /// What the job did, once it has succeeded and all its batches have been read.
    pub fn report(&self) -> Option<&Report> {
        self.source.report.as_ref()
    }

    /// [`next`](Iterator::next), with this crate's own error.
    pub fn next_batch(&mut self) -> Result<Option<RecordBatch>> {
        self.read().inspect_err(|_| {
            self.source.stop();
            (self.rows, self.given, self.grouper) = (Vec::new(), 0, Grouper::new(BATCH, in_memory()));
        })
    }

    fn read(&mut self) -> Result<Option<RecordBatch>> {
        let failed = |cause| Error::io("read", "the result".as_ref(), cause);
        while !self.grouper.is_full() {
            if self.given < self.rows.len() {
                self.given += self.grouper.push(&self.rows[self.given..]).map_err(failed)?;
                continue;
            }
            self.rows.drain(..std::mem::take(&mut self.given));
            if !self.source.read(&mut self.rows)? {
                break;
            }
        }
        let count @ 1.. = self.grouper.group.rows else { return Ok(None) };
        let group = self.grouper.swap(in_memory()).map_err(failed)?;
        let band = group.band(0..self.fields.len()).map_err(failed)?;
        let arrays =
            self.fields.iter().zip(self.schema.fields()).enumerate().map(|(index, ((field, stored), outward))| {
                let array = export::array(band.column(index, &field.kind, 0..count).into_series(), &field.kind, stored);
                let array =
                    array.and_then(|array| cast::cast(&array, outward.data_type()).map_err(|why| why.to_string()));
                array.map_err(|why| field.blame(why))
            });
        let options = RecordBatchOptions::new().with_row_count(Some(count));
        let batch = RecordBatch::try_new_with_options(self.schema.clone(), arrays.collect::<Result<_>>()?, &options);
        batch.map(Some).map_err(|why| Error::data(why.to_string()))
    }
}

fn in_memory() -> RowGroup {
    RowGroup::new(usize::MAX, Default::default())
}

/// A column as its input had it, but for dictionaries; or as it is stored, if a file has noted a type that it has not.
fn outward(field: &Field) -> FieldRef {
    let (stored, original) = (field.stored().0, cast::decoded(&field.original()));
    let fits = cast::cast(&new_empty_array(stored.data_type()), original.data_type()).is_ok();
    if fits { original } else { Arc::new(stored) }
}

impl Iterator for ArrowOutput {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.next_batch().map_err(|error| ArrowError::ExternalError(Box::new(error))).transpose()
    }
}

impl RecordBatchReader for ArrowOutput {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }
}

impl fmt::Debug for ArrowOutput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ArrowOutput").field("schema", &self.schema).finish_non_exhaustive()
    }
}
