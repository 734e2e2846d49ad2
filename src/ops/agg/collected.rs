//! `--list`: the values of a group in input order, as one cell of the result.
//!
//! Each value follows the number of the task that has read it. The shuffle keeps the order of one mapper's pairs, so the reducer has only
//! to put the values of the tasks in order.

use std::sync::Mutex;

use foldhash::HashMap;
use twox_hash::XxHash3_64;

use super::chunk::spans;
use crate::base::memory::{self, KIB, MIB};
use crate::base::sync::Locked;
use crate::frame::{ColumnId, Frame};
use crate::value::text::{Span, slice};
use crate::value::typed::packed::{self, Cell};
use crate::{Cells, Config, Error, ErrorKind, Result};

/// Reducers take turns at groups whose lists have more bytes than this.
pub(super) const LONG: usize = 512 * KIB;

/// The value of each row that `has` one, after the number of its `task`. It is a packed cell if its column is typed, and else JSON.
pub(super) fn values(frame: &Frame<'_>, column: ColumnId, has: &[bool], task: u64) -> Cells<'static> {
    let (number, len) = packed::word(task.cast_signed());
    let json = frame.columns[column].kind().is_none().then(|| frame.json(column));
    let cells = frame.carried(column);
    Cells::written(frame.len(), |row, out| {
        if has[row] {
            out.extend_from_slice(&number);
            out.truncate(out.len() + len - number.len());
            match json {
                Some(json) => json.copy(row, out),
                None => cells.cell(row).push(out),
            }
        }
    })
}

/// The number of its task, and the value.
#[inline(always)]
fn split(mut value: &[u8]) -> (i64, &[u8]) {
    (if let Cell::Word(task) = Cell::take(&mut value) { task } else { 0 }, value)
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
            (spans(chunk).map(|span| split(slice(chunk, span)).1.len()).sum::<usize>(), self.0.locked());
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
    /// Each run of values that have come from one task: its number, and where it lies.
    runs: Vec<(i64, Span)>,
}

impl Collected {
    pub(super) fn new(is_typed: bool) -> Self {
        Self { is_typed, bytes: Vec::new(), runs: Vec::new() }
    }

    /// Adds the values of a `chunk`. The group's other lists have so many `other` bytes.
    #[inline]
    pub(super) fn add(&mut self, chunk: &[u8], other: usize, config: &Config) -> Result<()> {
        memory::reserve(&mut self.bytes, chunk.len());
        for (task, value) in spans(chunk).map(|span| split(slice(chunk, span))) {
            let start = self.bytes.len() as u32;
            self.bytes.extend((!self.is_typed).then_some(b','));
            self.bytes.extend_from_slice(value);
            match self.runs.last_mut() {
                Some((own, [_, end])) if *own == task => *end = self.bytes.len() as u32,
                _ => self.runs.push((task, [start, self.bytes.len() as u32])),
            }
        }
        if self.bytes.len() + other > config.max_record() { Err(too_long(config)) } else { Ok(()) }
    }

    pub(super) fn len(&self) -> usize {
        self.bytes.len()
    }

    /// Appends it to a packed `row`, and starts the next.
    pub(super) fn take(&mut self, row: &mut Vec<u8>) {
        let len = if self.is_typed { self.bytes.len() } else { self.bytes.len().max(1) + 1 };
        let (head, head_len) = packed::head(len, self.is_typed);
        row.reserve(head_len + len + Cells::MARGIN);
        row.extend_from_slice(&head[..head_len]);
        let start = row.len();
        self.runs.sort_by_key(|(task, _)| *task);
        self.runs.iter().for_each(|&(_, run)| row.extend_from_slice(slice(&self.bytes, run)));
        if !self.is_typed {
            row.resize(start + len, b']');
            row[start] = b'[';
        }
        self.clear();
    }

    pub(super) fn clear(&mut self) {
        self.runs.clear();
        self.bytes.clear();
        self.bytes.shrink_to(LONG);
    }
}
