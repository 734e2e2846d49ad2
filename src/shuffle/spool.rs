//! Records that are kept in order, to be read again: in memory up to a size, then spilled.

use std::sync::Arc;

use super::runtime::Runtime;
use super::spill::{Extent, MAX_BLOCK, Position, SpillWriter};
use crate::base::error::{Error, Result};
use crate::base::memory::Pages;

/// A list of byte strings of any total size, within the job's budget. See [`Task::spool`](crate::Task::spool).
///
/// Push records, then [`rewind`](Self::rewind) and read them, as often as needed. [`clear`](Self::clear)
/// starts anew.
pub struct Spool {
    runtime: Arc<Runtime>,
    /// The first records, each after its length in four bytes.
    memory: Pages,
    used: usize,
    overflow: Overflow,
    /// The block being filled or read, laid out as `memory` is.
    block: Vec<u8>,
    /// How far `memory` and `block` have been read.
    read: (usize, usize),
    scratch: Vec<u8>,
}

enum Overflow {
    None,
    Writing { writer: Box<SpillWriter>, largest: usize },
    Reading { extent: Extent, position: Position, largest: usize },
}

impl Spool {
    pub(crate) fn new(runtime: &Arc<Runtime>, memory: usize) -> Result<Self> {
        let memory = Pages::new(if runtime.config.always_spill { 0 } else { memory })?;
        let (block, scratch) = Default::default();
        Ok(Self { runtime: runtime.clone(), memory, used: 0, overflow: Overflow::None, block, read: (0, 0), scratch })
    }

    /// Whether it has no records.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.used == 0 && matches!(self.overflow, Overflow::None)
    }

    /// Whether a record of `len` bytes would stay in memory.
    pub(crate) fn has_room(&self, len: usize) -> bool {
        matches!(self.overflow, Overflow::None) && self.used + 4 + len <= self.memory.len()
    }

    /// Drops all records.
    #[inline]
    pub fn clear(&mut self) {
        (self.used, self.read) = (0, (0, 0));
        if !matches!(self.overflow, Overflow::None) {
            (self.overflow, self.block) = (Overflow::None, Vec::new());
        }
    }

    /// Adds a record. After a `rewind`, the spool has to be cleared first.
    #[inline]
    pub fn push(&mut self, record: &[u8]) -> Result<()> {
        let len = u32::try_from(record.len()).map_err(|_| Error::usage("a spooled record is 4 GiB or more"))?;
        match (&self.overflow, self.memory.get_mut(self.used..self.used + 4 + record.len())) {
            (Overflow::None, Some(room)) => {
                room[..4].copy_from_slice(&len.to_ne_bytes());
                room[4..].copy_from_slice(record);
                self.used += room.len();
                Ok(())
            }
            _ => self.spill(len.to_ne_bytes(), record),
        }
    }

    fn spill(&mut self, len: [u8; 4], record: &[u8]) -> Result<()> {
        if let Overflow::None = self.overflow {
            let writer = Box::new(SpillWriter::new(&self.runtime.spill_files)?);
            self.overflow = Overflow::Writing { writer, largest: MAX_BLOCK };
        }
        let Overflow::Writing { writer, largest } = &mut self.overflow else {
            return Err(Error::usage("a spool was pushed to after it was rewound"));
        };
        let size = len.len() + record.len();
        if self.block.len() + size > MAX_BLOCK && !self.block.is_empty() {
            writer.write_block(&[&self.block])?;
            self.block.clear();
        }
        if size > MAX_BLOCK {
            *largest = size.max(*largest);
            return writer.write_block(&[&len, record]);
        }
        self.block.extend_from_slice(&len);
        self.block.extend_from_slice(record);
        Ok(())
    }

    /// Goes back to the first record.
    #[inline]
    pub fn rewind(&mut self) -> Result<()> {
        self.read = (0, 0);
        if let Overflow::None = self.overflow { Ok(()) } else { self.rewind_overflow() }
    }

    fn rewind_overflow(&mut self) -> Result<()> {
        let position = Position::default();
        self.overflow = match std::mem::replace(&mut self.overflow, Overflow::None) {
            Overflow::None => Overflow::None,
            Overflow::Reading { extent, largest, .. } => Overflow::Reading { extent, position, largest },
            Overflow::Writing { mut writer, largest } => {
                if !self.block.is_empty() {
                    writer.write_block(&[&self.block])?;
                }
                Overflow::Reading { extent: writer.finish()?, position, largest }
            }
        };
        self.block.clear();
        Ok(())
    }

    /// The next record since the last `rewind`.
    #[inline]
    pub fn next_record(&mut self) -> Result<Option<&[u8]>> {
        if self.read.0 < self.used {
            return Ok(Some(take_record(&self.memory, &mut self.read.0)));
        }
        let Overflow::Reading { extent, position, largest } = &mut self.overflow else { return Ok(None) };
        if self.read.1 == self.block.len() {
            if position.offset == extent.len {
                return Ok(None);
            }
            self.runtime.check()?;
            self.block.resize(*largest, 0);
            let len = extent.read_block(position, &mut self.block, &mut self.scratch)?;
            self.block.truncate(len);
            self.read.1 = 0;
        }
        Ok(Some(take_record(&self.block, &mut self.read.1)))
    }
}

#[inline]
fn take_record<'a>(bytes: &'a [u8], offset: &mut usize) -> &'a [u8] {
    let start = *offset + 4;
    *offset = start + bytemuck::pod_read_unaligned::<u32>(&bytes[*offset..start]) as usize;
    &bytes[start..*offset]
}
