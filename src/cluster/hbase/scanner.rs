//! Reads a scan's rows, each exactly once, whatever happens to the connection.
//!
//! Each page is asked for by the key after the last whole row, so a page that breaks off is simply asked for again
//! from there. Only an empty page that arrived whole ends the scan. Rows are parsed off the socket one at a time, so
//! the size of a page is the gateway's concern and not the budget's.

use std::any::Any;
use std::io;

use super::gateway::{Fault, Gateway, Reply};
use super::row::{Entry, Span, excerpt};
use super::scan::after_prefix;
use super::thrift::{BINARY, I64, LIST, Writer, malformed};
use super::{Row, Scan, Table};
use crate::base::config::Config;
use crate::base::error::{Error, ErrorKind, Result};
use crate::base::memory::{KIB, MIB, RECORD_CEILING, advise_budget};
use crate::io::store::Permits;

pub(super) const LONGEST_KEY: usize = i16::MAX as usize;
/// A larger row needs a permit.
pub(super) const USUAL_ROW: usize = 128 * KIB;
/// What a page should hold, as far as the one before tells.
const PAGE: usize = 2 * MIB;
const FIRST_ROWS: usize = 16;
const MOST_ROWS: usize = 8192;

pub(super) struct Scanner<'a> {
    gateway: Gateway,
    /// What is left of it.
    scan: Scan,
    ended: bool,
    /// How many rows to ask for.
    page_rows: usize,
    /// The rows of this page that are still to come, if a page is open.
    left: Option<usize>,
    page_size: usize,
    held: BoundedRow<'a>,
}

/// The row, within the budget.
struct BoundedRow<'a> {
    row: Row,
    /// What all of it takes. Past `longest`, it is only measured.
    size: usize,
    longest: usize,
    permits: Permits<'a>,
    permit: Option<Box<dyn Any>>,
}

impl<'a> Scanner<'a> {
    pub(super) fn new(table: &Table, scan: &Scan, config: &Config, permits: Permits<'a>) -> Self {
        let held = BoundedRow { row: Row::default(), size: 0, longest: config.max_record(), permits, permit: None };
        let gateway = Gateway::new(table, &config.cancel);
        Self { gateway, scan: scan.clone(), ended: false, page_rows: FIRST_ROWS, left: None, page_size: 0, held }
    }

    pub(super) fn next(&mut self) -> Result<Option<&Row>> {
        while !self.ended {
            match self.step() {
                Ok(true) if self.held.size > self.held.longest => return Err(too_long(&self.held.row, self.held.size)),
                Ok(true) => return Ok(Some(&self.held.row)),
                Ok(false) => {}
                Err(fault) => {
                    // The page may have been more than the gateway can hold, if the rows have grown since the last.
                    (self.left, self.page_rows) = (None, 1);
                    self.gateway.recover("read", &fault)?;
                }
            }
        }
        Ok(None)
    }

    /// Opens a page, reads a row or closes the page. Tells whether it was a row.
    fn step(&mut self) -> Result<bool, Fault> {
        self.held.clear();
        match self.left {
            None if self.scan.is_empty() => self.ended = true,
            None => {
                let (name, rows) = (self.gateway.table.name.as_bytes(), self.page_rows as i32);
                let call = Writer::call("getScannerResults", |out| {
                    out.binary(1, name).structure(2, |out| self.scan.write(out, rows)).i32(3, rows)
                });
                (self.left, self.page_size) = (Some(self.gateway.begin(&call, Some(LIST))?.structs()?), 0);
            }
            Some(0) => {
                self.gateway.end()?;
                (self.left, self.ended) = (None, self.page_size == 0);
                let fitting = self.page_rows * PAGE / self.page_size.max(1);
                self.page_rows = fitting.clamp(1, MOST_ROWS.min(8 * self.page_rows));
            }
            Some(left) => {
                self.held.read(self.gateway.reply()?)?;
                self.move_past_row()?;
                (self.left, self.page_size) = (Some(left - 1), self.page_size + self.held.size);
                self.gateway.made_progress();
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn move_past_row(&mut self) -> io::Result<()> {
        let (key, scan) = (self.held.row.key(), &mut self.scan);
        if key.is_empty() || *key < *scan.start || scan.stop.as_deref().is_some_and(|stop| key >= stop) {
            return Err(io::Error::new(
                io::ErrorKind::InvalidData,
                format!("the row {} is out of order", excerpt(key)),
            ));
        }
        if key.len() < LONGEST_KEY {
            scan.start.clear();
            scan.start.extend(key.iter().chain(&[0]));
        } else if let Some(next) = after_prefix(key) {
            scan.start = next;
        } else {
            self.ended = true;
        }
        Ok(())
    }
}

pub(super) fn too_long(row: &Row, size: usize) -> Error {
    let advice = if size <= RECORD_CEILING { advise_budget(8 * size) } else { "scan fewer columns".into() };
    let message = format!("the row {} takes {size} bytes, more than the memory budget admits", excerpt(row.key()));
    Error::new(ErrorKind::Budget, message).advise(&advice)
}

impl BoundedRow<'_> {
    fn clear(&mut self) {
        if self.permit.is_some() {
            self.row = Row::default();
            self.permit = None;
        }
        self.row.bytes.clear();
        self.row.cells.clear();
        (self.row.key, self.size) = (Span::default(), 0);
    }

    /// Counts `len` more bytes, and tells whether they may be kept.
    #[inline]
    fn admit(&mut self, len: usize) -> bool {
        self.size = self.size.saturating_add(len);
        if self.size > USUAL_ROW && self.permit.is_none() {
            self.permit = Some((self.permits)());
            // Untouched pages cost nothing, and growing by steps would copy.
            self.row.bytes.reserve_exact(self.longest);
            self.row.cells.reserve_exact(self.longest / size_of::<Entry>());
        }
        self.size <= self.longest
    }

    #[inline]
    fn part(&mut self, reply: &mut Reply) -> io::Result<Span> {
        let (len, start) = (reply.len()?, self.row.bytes.len() as u32);
        let kept = self.admit(len);
        reply.bytes(len, |bytes| self.row.bytes.extend_from_slice(if kept { bytes } else { &[] }))?;
        Ok(Span { start, end: self.row.bytes.len() as u32 })
    }

    /// Reads a `TResult`.
    fn read(&mut self, reply: &mut Reply) -> io::Result<()> {
        while let Some(field) = reply.field()? {
            match field {
                (1, BINARY) => self.row.key = self.part(reply)?,
                (2, LIST) => (0..reply.structs()?).try_for_each(|_| self.read_cell(reply))?,
                (1 | 2, _) => return Err(malformed()),
                (_, kind) => reply.skip(kind)?,
            }
        }
        Ok(())
    }

    /// Reads a `TColumnValue`.
    fn read_cell(&mut self, reply: &mut Reply) -> io::Result<()> {
        let mut entry = Entry::default();
        while let Some(field) = reply.field()? {
            match field {
                (1, BINARY) => entry.family = self.part(reply)?,
                (2, BINARY) => entry.qualifier = self.part(reply)?,
                (3, BINARY) => entry.value = self.part(reply)?,
                (4, I64) => entry.timestamp = reply.i64()?,
                (_, kind) => reply.skip(kind)?,
            }
        }
        if self.admit(size_of::<Entry>()) {
            self.row.cells.push(entry);
        }
        Ok(())
    }
}
