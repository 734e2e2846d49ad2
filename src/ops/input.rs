//! The files of a table as a job's input: text, Parquet, or an Arrow stream.

use std::path::Path;

use super::source::Source;
#[cfg(feature = "parquet")]
use crate::columnar::parquet::{RowGroups, RowRange};
#[cfg(feature = "parquet")]
use crate::columnar::stream::{BatchRange, StreamBatches};
use crate::{Batch, Batches, Config, FileSplit, Files, Input, InputSize, Place, Result, Signature, Split, TaskResult};

pub(super) enum TableInput {
    Text(Box<Files<Batches>>),
    #[cfg(feature = "parquet")]
    /// With whether the table has the columns that the job has selected.
    Parquet(Box<RowGroups>, Result<()>),
    #[cfg(feature = "parquet")]
    Arrow(Box<StreamBatches>, Result<()>),
}

pub(super) enum TableSplit {
    Text(FileSplit<Batches>),
    #[cfg(feature = "parquet")]
    Parquet(RowRange),
    #[cfg(feature = "parquet")]
    Arrow(BatchRange),
}

/// The same expression for each variant.
macro_rules! either {
    ($value:expr, $inner:ident => $body:expr) => {
        match $value {
            Self::Text($inner) => $body,
            #[cfg(feature = "parquet")]
            Self::Parquet($inner, ..) => $body,
            #[cfg(feature = "parquet")]
            Self::Arrow($inner, ..) => $body,
        }
    };
}

impl TableInput {
    /// The input as one that can be read [again](Self::again), if it can.
    pub(super) fn pinned(self, config: &Config) -> Result<Option<Self>> {
        Ok(match self {
            Self::Text(files) if config.map_input => files.pinned(config)?.map(|files| Self::Text(Box::new(files))),
            Self::Text(_) => None,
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
            #[cfg(feature = "parquet")]
            Self::Parquet(..) | Self::Arrow(..) => source.files(),
        }
    }
}

impl Input for TableInput {
    type Record = Batch;
    type Split = TableSplit;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        #[cfg(feature = "parquet")]
        if let Self::Parquet(_, checked) | Self::Arrow(_, checked) = self {
            std::mem::replace(checked, Ok(()))?;
        }
        either!(self, input => input.open(config))
    }

    fn next_split(&mut self, size: usize) -> Result<Option<TableSplit>> {
        Ok(match self {
            Self::Text(files) => files.next_split(size)?.map(TableSplit::Text),
            #[cfg(feature = "parquet")]
            Self::Parquet(groups, _) => groups.next_split(size)?.map(TableSplit::Parquet),
            #[cfg(feature = "parquet")]
            Self::Arrow(batches, _) => batches.next_split(size)?.map(TableSplit::Arrow),
        })
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        either!(self, input => input.sign(signature))
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn crate::input::Divisible> {
        match self {
            Self::Text(files) => files.divisible(),
            #[cfg(feature = "parquet")]
            Self::Parquet(groups, checked) => std::mem::replace(checked, Ok(())).map(|()| &mut **groups as _),
            #[cfg(feature = "parquet")]
            Self::Arrow(..) => Err(crate::input::refuse("an Arrow stream")),
        }
    }
}

impl Split for TableSplit {
    type Record = Batch;

    fn size(&self) -> u64 {
        either!(self, split => split.size())
    }

    fn read(&self, each: impl FnMut(u64, &Batch) -> TaskResult) -> TaskResult {
        either!(self, split => split.read(each))
    }

    fn file(&self) -> Option<&Path> {
        either!(self, split => split.file())
    }

    fn base(&self) -> u64 {
        either!(self, split => split.base())
    }

    fn bytes(&self) -> &[u8] {
        either!(self, split => split.bytes())
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        either!(self, split => split.locate(offset))
    }
}
