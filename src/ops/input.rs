//! A table as a job's input: text, Parquet, an Arrow stream, or the stored rows of an earlier step.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::plan::stored::Stored;
use super::source::Source;
#[cfg(feature = "parquet")]
use crate::columnar::parquet::{RowGroups, RowRange};
#[cfg(feature = "parquet")]
use crate::columnar::stream::{BatchRange, StreamBatches};
use crate::{Batch, Batches, Config, FileSplit, Files, Input, InputSize, Place, Result, Signature, Split, TaskResult};

pub(crate) enum TableInput {
    Text(Box<Files<Batches>>),
    Stored(Stored),
    #[cfg(feature = "parquet")]
    /// With whether the table has the columns that the job has selected.
    Parquet(Box<RowGroups>, Result<()>),
    #[cfg(feature = "parquet")]
    Arrow(Box<StreamBatches>, Result<()>),
}

/// The input of a source.
pub(crate) struct Scan {
    input: TableInput,
    /// What opening it gave. That may have been ahead of its job.
    opened: Option<InputSize>,
    /// It tells the source of that.
    is_open: Arc<AtomicBool>,
    /// The memory that its mappers share.
    pub(super) reserved: usize,
    label: Option<Arc<str>>,
}

/// With what an error calls its step.
pub(crate) struct ScanSplit(TableSplit, Option<Arc<str>>);

enum TableSplit {
    Text(FileSplit<Batches>),
    Stored(Stored),
    #[cfg(feature = "parquet")]
    Parquet(RowRange),
    #[cfg(feature = "parquet")]
    Arrow(BatchRange),
}

/// The same expression for each variant of `$kind` but that of stored rows.
macro_rules! either {
    ($kind:ident, $value:expr, $inner:ident => $body:expr, $stored:pat => $other:expr) => {
        match $value {
            $kind::Text($inner) => $body,
            #[cfg(feature = "parquet")]
            $kind::Parquet($inner, ..) => $body,
            #[cfg(feature = "parquet")]
            $kind::Arrow($inner, ..) => $body,
            $kind::Stored($stored) => $other,
        }
    };
}

impl TableInput {
    /// The input as one that can be read [again](Self::again), if it can.
    pub(super) fn pinned(self, config: &Config) -> Result<Option<Self>> {
        Ok(match self {
            Self::Text(files) if config.map_input => files.pinned(config)?.map(|files| Self::Text(Box::new(files))),
            Self::Text(_) | Self::Stored(_) => None,
            // A file that has changed shows by its footer.
            #[cfg(feature = "parquet")]
            parquet @ Self::Parquet(..) => Some(parquet),
            #[cfg(feature = "parquet")]
            Self::Arrow(..) => None,
        })
    }

    /// The same files, as `source` reads them.
    pub(super) fn again(&self, source: &Source) -> Self {
        match self {
            Self::Text(files) => Self::Text(Box::new(files.again(source.table.clone().batches()))),
            _ => source.files(),
        }
    }
}

impl Scan {
    pub(super) fn new(input: TableInput, is_open: Arc<AtomicBool>, label: Option<String>) -> Self {
        Self { input, opened: None, is_open, reserved: 0, label: label.map(Into::into) }
    }

    fn open_input(&mut self, config: &Config) -> Result<InputSize> {
        #[cfg(feature = "parquet")]
        if let TableInput::Parquet(_, checked) | TableInput::Arrow(_, checked) = &mut self.input {
            std::mem::replace(checked, Ok(()))?;
        }
        let of_stored = |stored: &Stored| InputSize { bytes: Some(stored.size()), ..InputSize::default() };
        either!(TableInput, &mut self.input, input => input.open(config), stored => Ok(of_stored(stored)))
    }

    fn cut(&mut self, size: usize) -> Result<Option<TableSplit>> {
        Ok(match &mut self.input {
            TableInput::Text(files) => files.next_split(size)?.map(TableSplit::Text),
            TableInput::Stored(stored) => stored.next_split(size).map(TableSplit::Stored),
            #[cfg(feature = "parquet")]
            TableInput::Parquet(groups, _) => groups.next_split(size)?.map(TableSplit::Parquet),
            #[cfg(feature = "parquet")]
            TableInput::Arrow(batches, _) => batches.next_split(size)?.map(TableSplit::Arrow),
        })
    }
}

impl Input for Scan {
    type Record = Batch;
    type Split = ScanSplit;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let size = self.opened.map_or_else(|| self.open_input(config), Ok);
        let size = *self.opened.insert(size.map_err(|error| error.in_step(self.label.as_deref()))?);
        self.is_open.store(true, Relaxed);
        Ok(InputSize { memory: size.memory + self.reserved, ..size })
    }

    fn next_split(&mut self, size: usize) -> Result<Option<ScanSplit>> {
        let split = self.cut(size).map_err(|error| error.in_step(self.label.as_deref()))?;
        Ok(split.map(|split| ScanSplit(split, self.label.clone())))
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        either!(TableInput, &self.input, input => input.sign(signature), _ => Ok(()))
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::input::Divisible> {
        self.is_open.store(true, Relaxed);
        match &mut self.input {
            TableInput::Text(files) => files.divisible(),
            TableInput::Stored(_) => Err(crate::input::refuse("the result of an earlier step")),
            #[cfg(feature = "parquet")]
            TableInput::Parquet(groups, checked) => std::mem::replace(checked, Ok(())).map(|()| &mut **groups as _),
            #[cfg(feature = "parquet")]
            TableInput::Arrow(..) => Err(crate::input::refuse("an Arrow stream")),
        }
    }
}

impl Split for ScanSplit {
    type Record = Batch;

    fn size(&self) -> u64 {
        either!(TableSplit, &self.0, split => split.size(), stored => stored.size())
    }

    fn read(&self, mut each: impl FnMut(u64, &Batch) -> TaskResult) -> TaskResult {
        let read =
            either!(TableSplit, &self.0, split => split.read(each), rows => rows.read(&mut |batch| each(0, batch)));
        read.map_err(|error| crate::Error::from(error).in_step(self.1.as_deref()).into())
    }

    fn file(&self) -> Option<&Path> {
        either!(TableSplit, &self.0, split => split.file(), _ => None)
    }

    fn base(&self) -> u64 {
        either!(TableSplit, &self.0, split => split.base(), _ => 0)
    }

    fn bytes(&self) -> &[u8] {
        either!(TableSplit, &self.0, split => split.bytes(), _ => &[])
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        either!(TableSplit, &self.0, split => split.locate(offset), _ => Place::default())
    }
}
