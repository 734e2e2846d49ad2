//! A table as a job's input, with a split for each region.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::row::excerpt;
use super::scanner::{Scanner, USUAL_ROW};
use super::{Row, Scan, Table};
use crate::base::memory::Gate;
use crate::{Config, Error, ErrorKind, Input, InputSize, Place, Result, Split, TaskResult};

/// How many positions each region gets: how many rows it has is not known.
const SPAN: u64 = 1 << 40;

/// The rows of a [`Table::scan`], in the order of their keys. A row's offset is its number in its region, from 0.
///
/// Each region is a split, and is read through a connection of its own. A scan is no snapshot: it may or may not
/// see what is written while it runs.
pub struct TableInput {
    table: Table,
    scan: Scan,
    planned: std::vec::IntoIter<RegionSplit>,
}

/// The rows of a [`TableInput`] that lie in one region.
pub struct RegionSplit {
    shared: Arc<Shared>,
    scan: Scan,
    number: u64,
    /// Until it has been read, a whole split's size, which makes it a task of its own.
    size: AtomicU64,
}

struct Shared {
    table: Table,
    name: PathBuf,
    config: Config,
    long_row: Arc<Gate>,
}

impl TableInput {
    pub(super) fn new(table: Table, scan: Scan) -> Self {
        Self { table, scan, planned: Default::default() }
    }
}

impl Input for TableInput {
    type Record = Row;
    type Split = RegionSplit;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let scans = self.scan.by_region(&self.table.describe(&config.cancel)?)?;
        let (table, name) = (self.table.clone(), self.table.to_string().into());
        let shared = Arc::new(Shared { table, name, config: config.clone(), long_row: Arc::default() });
        let split = |(scan, number)| RegionSplit { shared: shared.clone(), scan, number, size: 0.into() };
        let splits: Vec<_> = scans.into_iter().zip(0..).map(split).collect();
        let memory = splits.len() * 512 + splits.len().min(config.max_threads()) * 4 * USUAL_ROW;
        let size = InputSize { bytes: None, splits: Some(splits.len() as u64), memory };
        self.planned = splits.into_iter();
        Ok(size)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<RegionSplit>> {
        Ok(self.planned.next().inspect(|split| split.size.store(size as u64, Relaxed)))
    }
}

impl Split for RegionSplit {
    type Record = Row;

    fn size(&self) -> u64 {
        self.size.load(Relaxed)
    }

    fn read(&self, mut each: impl FnMut(u64, &Row) -> TaskResult) -> TaskResult {
        let Shared { table, config, long_row, .. } = &*self.shared;
        let permits = || Box::new(Gate::enter(long_row)) as _;
        let (mut scanner, mut number, mut size) = (Scanner::new(table, &self.scan, config, &permits), 0, 0);
        while let Some(row) = scanner.next()? {
            each(number, row).map_err(|error| match Error::from(error) {
                error if matches!(error.kind(), ErrorKind::User | ErrorKind::Data) && !error.is_placed() => {
                    let row = format!("{table}, row {}", excerpt(row.key()));
                    error.at(Place { file: Some(row.into()), ..Place::default() })
                }
                error => error,
            })?;
            (number, size) = (number + 1, size + row.bytes.len() as u64);
        }
        self.size.store(size, Relaxed);
        Ok(())
    }

    fn file(&self) -> Option<&Path> {
        Some(&self.shared.name)
    }

    fn base(&self) -> u64 {
        self.number * SPAN
    }

    fn locate(&self, _: Option<u64>) -> Place {
        Place { file: Some(self.shared.name.clone()), ..Place::default() }
    }
}
