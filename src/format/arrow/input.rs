//! A stream of record batches as the input of a job. A split is some slices of batches, which are not copied.

use std::collections::VecDeque;
use std::fmt;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

use arrow_array::{Array, RecordBatch, RecordBatchReader};
use arrow_schema::DataType;

use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::format::arrow::import::{self, Importer};
use crate::format::arrow::{cast, types};
use crate::value::typed::Declared;
use crate::value::typed::{ColumnBatch, Field, Kind};
use crate::{BoxError, Cancel, Config, Error, Input, InputSize, Place, Result, Split, TaskResult};

/// A batch of series has at most so many bytes, unless it has one row.
const BATCH_BYTES: usize = 512 * KIB;
/// So much is read before the job is planned. A stream that ends within it gets the plan of a small input.
const READ_AHEAD: usize = MIB;

type Reader = Box<dyn RecordBatchReader + Send>;

/// A stream of record batches, for [`Tables::streams`](crate::ops::Tables::streams). It and its clones can be read once.
#[derive(Clone)]
pub struct ArrowInput {
    reader: Arc<Mutex<Option<Reader>>>,
    pub(crate) fields: Arc<[Field]>,
    /// The columns whose types have no [`Kind`].
    unreadable: Vec<usize>,
}

impl ArrowInput {
    /// The batches of `reader`. None is asked for until a job runs.
    pub fn new(reader: impl RecordBatchReader + Send + 'static) -> Self {
        let (mut fields, mut unreadable, table) = (Vec::new(), Vec::new(), Arc::default());
        for (index, field) in reader.schema().fields().iter().enumerate() {
            let original = cast::decoded(field);
            let (stored, annotations) = (cast::storable(&original), types::extension_annotations(&original));
            let kind = types::kind_of(stored.data_type(), &mut annotations.iter());
            unreadable.extend(kind.is_none().then_some(index));
            let declared = Declared { stored, original: Some(original), annotations, table: Arc::clone(&table) };
            fields.push(Field {
                is_nullable: field.is_nullable(),
                declared: Some(Arc::new(declared)),
                ..Field::new(field.name(), kind.unwrap_or(Kind::Null))
            });
        }
        Self { reader: Arc::new(Mutex::new(Some(Box::new(reader)))), fields: fields.into(), unreadable }
    }
}

impl fmt::Debug for ArrowInput {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArrowInput").field(&self.fields.iter().map(|field| &field.name).collect::<Vec<_>>()).finish()
    }
}

pub(crate) struct StreamBatches {
    input: ArrowInput,
    /// The columns that are read, in order.
    wanted: Arc<[usize]>,
    /// It is there from when the input is opened until its last batch.
    reader: Option<Reader>,
    /// The rows that have been read and are in no split yet, each batch with the weight of one of its rows.
    waiting: VecDeque<(RecordBatch, usize)>,
    /// The rows of the splits so far.
    taken: u64,
    cancel: Cancel,
}

impl StreamBatches {
    pub(crate) fn new(input: ArrowInput, wanted: Arc<[usize]>) -> Self {
        Self { input, wanted, reader: None, waiting: VecDeque::new(), taken: 0, cancel: Cancel::default() }
    }

    /// Adds the next batch that has rows to those that wait, and gives its weight.
    fn read_batch(&mut self) -> Result<Option<usize>> {
        while let Some(batch) = self.reader.as_mut().and_then(Iterator::next) {
            self.cancel.check()?;
            let batch = batch.map_err(|cause| Error::from(BoxError::from(cause)))?;
            let (rows, columns, wanted) = (batch.num_rows(), batch.num_columns(), self.input.fields.len());
            if columns != wanted {
                return Err(Error::data(format!("a batch has {columns} columns, and its stream's schema {wanted}")));
            }
            if rows > 0 {
                // An array takes some memory however short it is.
                let weight =
                    batch.columns().iter().map(|array| size_of_slice(array) + 256).sum::<usize>().max(8 * rows);
                self.waiting.push_back((batch, weight.div_ceil(rows)));
                return Ok(Some(weight));
            }
        }
        self.reader = None;
        Ok(None)
    }
}

/// The bytes of the rows of `array`, without those of any longer array that it is a slice of.
fn size_of_slice(array: &dyn Array) -> usize {
    match array.data_type() {
        DataType::Utf8View | DataType::BinaryView => import::weight(array, 0..array.len()) + 8 * array.len(),
        _ => array.to_data().get_slice_memory_size().unwrap_or(0),
    }
}

impl Input for StreamBatches {
    type Record = ColumnBatch<'static>;
    type Split = BatchRange;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        if let Some(&column) = self.input.unreadable.iter().find(|at| self.wanted.contains(at)) {
            let field = &self.input.fields[column];
            return Err(field.blame(format!("its type, {}, cannot be read", field.original().data_type())));
        }
        let reader = self.input.reader.locked().take();
        self.reader = Some(reader.ok_or_else(|| Error::usage("an Arrow stream can be read only once"))?);
        self.cancel = config.cancel.clone();
        let mut bytes = 0;
        while bytes < READ_AHEAD
            && let Some(weight) = self.read_batch()?
        {
            bytes += weight;
        }
        Ok(InputSize { bytes: self.reader.is_none().then_some(bytes as u64), ..InputSize::default() })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<BatchRange>> {
        let (mut slices, mut weight, first) = (Vec::new(), 0, self.taken);
        while weight < size {
            if self.waiting.is_empty() {
                self.read_batch()?;
            }
            let Some((batch, each)) = self.waiting.pop_front() else { break };
            let rows = (size - weight).div_ceil(each).min(batch.num_rows());
            if rows < batch.num_rows() {
                self.waiting.push_front((batch.slice(rows, batch.num_rows() - rows), each));
            }
            slices.push(batch.slice(0, rows));
            (weight, self.taken) = (weight + rows * each, self.taken + rows as u64);
        }
        let (fields, wanted) = (self.input.fields.clone(), self.wanted.clone());
        Ok((!slices.is_empty()).then_some(BatchRange { slices, weight, first, fields, wanted }))
    }
}

/// Some rows of a stream. The offset of a row is its number, from 0.
pub(crate) struct BatchRange {
    slices: Vec<RecordBatch>,
    weight: usize,
    first: u64,
    fields: Arc<[Field]>,
    wanted: Arc<[usize]>,
}

impl BatchRange {
    fn read_batches(&self, each: &mut dyn FnMut(&ColumnBatch<'static>) -> TaskResult) -> TaskResult {
        let column = |&index: &usize| (index, Importer::new(&self.fields[index]));
        let (wanted, mut offset) = (self.wanted.iter().map(column).collect::<Rc<[_]>>(), self.first);
        for slice in &self.slices {
            let mut start = 0;
            while start < slice.num_rows() {
                let weight = |rows| {
                    wanted
                        .iter()
                        .map(|(index, _)| import::weight(slice.column(*index), start..start + rows))
                        .sum::<usize>()
                };
                let mut len = ColumnBatch::ROWS.min(slice.num_rows() - start);
                let mut bytes = weight(len);
                while len > 1 && bytes > BATCH_BYTES {
                    len = (len * BATCH_BYTES / bytes).clamp(1, len - 1);
                    bytes = weight(len);
                }
                let (own, slice) = (wanted.clone(), slice.clone());
                let decode = move |place: usize| own[place].1.import(slice.column(own[place].0), start..start + len);
                ColumnBatch::deferred(wanted.len(), len, decode).at(offset, bytes / len).lend(&mut *each)?;
                (start, offset) = (start + len, offset + len as u64);
            }
        }
        Ok(())
    }
}

impl Split for BatchRange {
    type Record = ColumnBatch<'static>;

    fn size(&self) -> u64 {
        self.weight as u64
    }

    fn read(&self, mut each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult {
        self.read_batches(&mut |batch| each(batch.offset, batch))
    }

    /// A row stands for a line.
    fn locate(&self, offset: Option<u64>) -> Place {
        Place { line: offset.map(|row| row + 1), ..Place::default() }
    }
}
