//! `--list`: the values of a group in input order, as one cell of the result.
//!
//! A mapper that has such a figure emits its groups at the end of each split. The shuffle keeps the order of the splits, so the values
//! need no positions.

use std::sync::Mutex;

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use super::lists::spans;
use crate::base::memory::{self, KIB, MIB};
use crate::base::sync::Locked;
use crate::frame::{Carried, ColumnId, Frame};
use crate::value::text::slice;
use crate::value::typed::packed::Cell;
use crate::{Cells, Config, Error, ErrorKind, Result};

/// Reducers take turns at groups whose lists have more bytes than this.
pub(super) const LONG: usize = 512 * KIB;

/// The value of each row that `has` one: a packed cell if its column is typed, and else JSON.
pub(super) fn values<'f>(frame: &'f Frame<'_>, column: ColumnId, has: &[bool]) -> Cells<'f> {
    let mut cells = match frame.carried(column) {
        Carried::Series(series) => Cells::written(frame.len(), |row, out| series.cell(row).push(out)),
        Carried::Cells(_) => frame.json(column).gather(0..frame.len()),
    };
    cells.spans.iter_mut().zip(has).filter(|(_, has)| !**has).for_each(|(span, _)| span[1] = span[0]);
    cells
}

fn too_long(config: &Config) -> Error {
    let why = format!("a --list takes more than {} MiB, which is the limit of a record", config.max_record() / MIB);
    Error::new(ErrorKind::Budget, why).advise("that is an eighth of --memory; raise it, or make the groups smaller")
}

/// The bytes that the mappers have emitted for the largest lists, so that a job can fail long before its reducers would.
#[derive(Default)]
pub(super) struct Sizes(Mutex<HashMap<u64, usize>>);

impl Sizes {
    /// Fewer bytes than this at a time are not counted.
    pub(super) const LEAST: usize = KIB;
    /// When it has so many lists, it forgets all but the largest.
    const MOST: usize = 8192;

    /// Adds a `chunk` to the list of the group that has `key`.
    pub(super) fn add(&self, key: &[u8], chunk: &[u8], config: &Config) -> Result<()> {
        let (size, mut sizes) =
            (spans(chunk).map(|[start, end]| (end - start) as usize).sum::<usize>(), self.0.locked());
        if sizes.len() == Self::MOST {
            let mean = sizes.values().sum::<usize>() / Self::MOST;
            sizes.retain(|_, size| *size > 2 * mean);
        }
        let total = sizes.entry(XxHash3_64::oneshot(key)).or_default();
        *total += size;
        if *total > config.max_record() { Err(too_long(config)) } else { Ok(()) }
    }
}

/// A list in a reducer.
pub(super) struct Collected {
    is_typed: bool,
    /// Its packed cells, or its values of JSON, each after a comma.
    bytes: Vec<u8>,
}

impl Collected {
    pub(super) fn new(is_typed: bool) -> Self {
        Self { is_typed, bytes: Vec::new() }
    }

    /// Adds the values of a `chunk`. The group's other lists have so many `other` bytes.
    #[inline]
    pub(super) fn add(&mut self, chunk: &[u8], other: usize, config: &Config) -> Result<()> {
        memory::reserve(&mut self.bytes, chunk.len() + 1);
        for span in spans(chunk) {
            self.bytes.extend((!self.is_typed).then_some(b','));
            self.bytes.extend_from_slice(slice(chunk, span));
        }
        if self.bytes.len() + other > config.max_record() { Err(too_long(config)) } else { Ok(()) }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Appends it to a packed `row`.
    pub(super) fn write(&mut self, row: &mut Vec<u8>) {
        if self.is_typed {
            return Cell::Nested(&self.bytes).push(row);
        }
        self.bytes.splice(..self.bytes.len().min(1), *b"[");
        self.bytes.push(b']');
        Cell::Text(&self.bytes).push(row);
    }

    pub(super) fn clear(&mut self) {
        self.bytes.clear();
        self.bytes.shrink_to(LONG);
    }
}
