//! Which rows and cells to read.

use std::collections::BTreeSet;
use std::ops::Range;

use super::table::Description;
use super::thrift::{STRUCT, Writer};
use crate::base::error::{Error, Result};

/// Chooses rows, columns and times. By default: the newest version of every cell.
///
/// A row that has none of the chosen cells is left out.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scan {
    pub(super) start: Vec<u8>,
    pub(super) stop: Option<Vec<u8>>,
    /// With no qualifier, a whole family.
    columns: BTreeSet<(Vec<u8>, Option<Vec<u8>>)>,
    times: Option<Range<i64>>,
}

impl Scan {
    /// A scan of everything.
    pub fn new() -> Self {
        Self::default()
    }

    /// Leaves out the rows before `key`.
    pub fn start(mut self, key: impl AsRef<[u8]>) -> Self {
        self.start = self.start.max(key.as_ref().into());
        self
    }

    /// Leaves out the rows from `key` on. As in HBase, an empty key is no limit.
    pub fn stop(mut self, key: impl AsRef<[u8]>) -> Self {
        let key = Some(key.as_ref().to_vec()).filter(|key| !key.is_empty());
        self.stop = self.stop.into_iter().chain(key).min();
        self
    }

    /// Leaves out the rows whose keys do not start with `prefix`.
    pub fn prefix(self, prefix: impl AsRef<[u8]>) -> Self {
        self.start(&prefix).stop(after_prefix(prefix.as_ref()).unwrap_or_default())
    }

    /// Chooses every column of `family`.
    pub fn family(mut self, family: impl AsRef<[u8]>) -> Self {
        self.columns.insert((family.as_ref().into(), None));
        self
    }

    /// Chooses one column.
    pub fn column(mut self, family: impl AsRef<[u8]>, qualifier: impl AsRef<[u8]>) -> Self {
        self.columns.insert((family.as_ref().into(), Some(qualifier.as_ref().into())));
        self
    }

    /// Reads the newest version of each cell within `millis`, which count from 1970.
    pub fn time_range(self, millis: Range<i64>) -> Self {
        Self { times: Some(millis), ..self }
    }

    /// One scan for each region that it touches. Together they always cover it, whatever the regions are.
    pub(super) fn by_region(&self, table: &Description) -> Result<Vec<Self>> {
        self.columns.iter().try_for_each(|(family, _)| table.check_family(family))?;
        if self.times.as_ref().is_some_and(|times| times.start < 0 || times.start > times.end) {
            return Err(Error::usage("a time range cannot start before 0, or after its end"));
        }
        let edges: Vec<&[u8]> =
            [&[][..]].into_iter().chain(table.starts.iter().map(Vec::as_slice).filter(|key| !key.is_empty())).collect();
        let region = |(index, start)| self.clone().start(start).stop(edges.get(index + 1).copied().unwrap_or_default());
        Ok(edges.iter().enumerate().map(region).filter(|scan| !scan.is_empty()).collect())
    }

    /// HBase would take a scan that stops where it starts for a request of that row.
    pub(super) fn is_empty(&self) -> bool {
        self.stop.as_ref().is_some_and(|stop| *stop <= self.start)
    }

    /// Writes the fields of a `TScan` for the next `rows` rows.
    pub(super) fn write<'w>(&self, out: &'w mut Writer, rows: i32) -> &'w mut Writer {
        out.binary(1, &self.start);
        if let Some(stop) = &self.stop {
            out.binary(2, stop);
        }
        // HBase narrows a request for a whole family to any column of it that is named later, so those are left out.
        let in_whole_family = |family: &Vec<u8>| self.columns.contains(&(family.clone(), None));
        let columns: Vec<_> =
            self.columns.iter().filter(|(family, one)| one.is_none() || !in_whole_family(family)).collect();
        out.list(3, STRUCT, columns.len());
        for (family, qualifier) in columns {
            out.struct_item(|out| {
                qualifier.iter().fold(out.binary(1, family), |out, qualifier| out.binary(2, qualifier))
            });
        }
        if let Some(times) = &self.times {
            out.structure(6, |out| out.i64(1, times.start).i64(2, times.end));
        }
        // The rows come in one trip, and do not push other clients' blocks out of the servers' cache.
        out.i32(4, rows).i32(15, rows).bool(12, false)
    }
}

/// The least key that is greater than all that start with `prefix`.
pub(super) fn after_prefix(prefix: &[u8]) -> Option<Vec<u8>> {
    let last = prefix.iter().rposition(|&byte| byte != 0xff)?;
    Some([&prefix[..last], &[prefix[last] + 1]].concat())
}
