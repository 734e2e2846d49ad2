//! Turns a stream of [blocks](crate::value::typed::block) into Parquet files, as a compressor turns text into another.
//!
//! Row groups are cut by the rows alone, so the bytes do not depend on the threads. Helper threads encode them.

mod chunk;
mod encodings;
mod file;
mod indexer;
mod leaf;
mod plan;
mod shred;

use std::io::{self, Seek, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::RowGroupMetaData;
use tempfile::SpooledTempFile;

pub(super) use self::chunk::{DICTIONARY_BYTES, DICTIONARY_VALUES};
use self::file::File;
pub(crate) use self::plan::Layout;
use self::plan::{Plan, Workspace, failed};
use crate::base::memory::{KIB, MIB};
use crate::base::pipeline::Pipeline;
use crate::io::compression::{Finish, Spares};
use crate::io::output::{Container, SizedParts};
use crate::value::typed::groups::{Grouper, Limits, RowGroup};
use crate::{Error, Result};

/// A row group ends with the row that brings it to either of these. The least budget has to hold one.
const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 8 * MIB;
/// That of a wide table has this many bytes for each leaf, or the footer would be a large part of the file. It waits in a temporary file.
const LEAF_BYTES: usize = 16 * KIB;

/// Makes the encoders of an output's files.
#[derive(Clone)]
pub(crate) struct Encoding {
    plan: Arc<Plan>,
    temp_dir: PathBuf,
}

impl Encoding {
    pub(crate) fn new(layout: Layout, is_snappy: bool, temp_dir: PathBuf) -> Result<Self> {
        let compression = if is_snappy { Compression::SNAPPY } else { Compression::ZSTD(ZstdLevel::default()) };
        Ok(Self { plan: Arc::new(Plan::new(layout, compression).map_err(failed)?), temp_dir })
    }

    fn group(&self) -> RowGroup {
        let held = if self.group_bytes() > GROUP_BYTES { GROUP_BYTES / 4 } else { GROUP_BYTES + 3 * MIB / 2 };
        RowGroup::new(held, self.temp_dir.clone())
    }

    fn group_bytes(&self) -> usize {
        GROUP_BYTES.max(LEAF_BYTES * self.plan.parquet.num_columns())
    }

    fn slot(&self) -> io::Result<Slot> {
        let pages = tempfile::spooled_tempfile_in(GROUP_BYTES, &self.temp_dir);
        Ok(Slot { group: self.group(), pages, space: Workspace::new(&self.plan)? })
    }
}

impl Container for Encoding {
    fn memory(&self) -> usize {
        2 * GROUP_BYTES
    }

    fn wrap<'a>(
        &self,
        name: &Path,
        out: Box<dyn Finish + 'a>,
        spares: Spares,
        parts: Option<SizedParts>,
    ) -> Result<Box<dyn Finish + 'a>> {
        let file = File::start(name.into(), out, &self.temp_dir).map_err(|cause| Error::io("write", name, cause))?;
        Ok(Box::new(Encoder {
            grouper: Grouper::new(Limits { rows: GROUP_ROWS, weight: self.group_bytes() as u64 }, self.group()),
            encoding: self.clone(),
            file,
            parts,
            pipeline: Pipeline::new(spares.threads(), 0),
            spares,
            borrowed: 0,
            own: None,
        }))
    }
}

/// The memory of a row group on its way to the file.
struct Slot {
    group: RowGroup,
    pages: SpooledTempFile,
    space: Workspace,
}

impl Slot {
    /// Encodes some of its `rows` into its pages.
    fn encode(&mut self, rows: Range<usize>, plan: &Plan) -> io::Result<RowGroupMetaData> {
        self.pages.rewind()?;
        plan.encode((&self.group, rows), &mut self.space, &mut self.pages)
    }
}

struct Encoder<'a> {
    encoding: Encoding,
    file: File<'a>,
    parts: Option<SizedParts>,
    grouper: Grouper,
    pipeline: Pipeline<(io::Result<RowGroupMetaData>, Slot)>,
    spares: Spares,
    borrowed: usize,
    /// The slot of the groups that no helper encodes.
    own: Option<Slot>,
}

impl Encoder<'_> {
    /// Has the grouper's rows encoded. `may_borrow` tells whether it is worth starting a helper for them.
    fn end_group(&mut self, may_borrow: bool) -> io::Result<()> {
        let (is_spare, plan) = (may_borrow && self.spares.take(), self.encoding.plan.clone());
        self.borrowed += usize::from(is_spare);
        let Some(mut slot) = (if is_spare { Some(self.encoding.slot()?) } else { self.take_oldest()? }) else {
            return self.encode_here();
        };
        slot.group.reserve();
        slot.group = self.grouper.swap(slot.group)?;
        self.pipeline.push(move |done| _ = done.send((slot.encode(0..slot.group.rows, &plan), slot), 0));
        Ok(())
    }

    /// The same with no helper.
    fn encode_here(&mut self) -> io::Result<()> {
        let (mut slot, plan) = (self.own.take().map_or_else(|| self.encoding.slot(), Ok)?, self.encoding.plan.clone());
        slot.group = self.grouper.swap(self.encoding.group())?;
        if self.parts.is_some() {
            let entry = slot.encode(0..slot.group.rows, &plan)?;
            self.place(entry, &mut slot)?;
        } else {
            let entry = plan.encode((&slot.group, 0..slot.group.rows), &mut slot.space, &mut self.file)?;
            self.file.add(&entry, &plan)?;
        }
        self.own = Some(Slot { group: self.encoding.group(), ..slot });
        Ok(())
    }

    /// Waits for the first group that is under way, if there is one, and writes it.
    fn take_oldest(&mut self) -> io::Result<Option<Slot>> {
        let Some((entry, mut slot)) = self.pipeline.pop() else { return Ok(None) };
        self.place(entry?, &mut slot)?;
        slot.group.clear();
        Ok(Some(slot))
    }

    /// Writes the rows of `slot`, which have been encoded as one group with this `entry`. If that would make a part too large, it encodes
    /// as many of them anew as are likely to fit, and goes on in the next part.
    fn place(&mut self, mut entry: RowGroupMetaData, slot: &mut Slot) -> io::Result<()> {
        let (plan, mut rows) = (self.encoding.plan.clone(), 0..slot.group.rows);
        loop {
            let (len, count) = (entry.compressed_size() as u64, entry.num_rows() as u64);
            let (size, end) = match &self.parts {
                Some(parts) => (parts.size, self.file.len_with(&entry, &plan)?),
                None => (u64::MAX, 0),
            };
            // So many rows fill nearly all of some `room`, if they are like these.
            let fitting = |room: u64| (u128::from(room) * u128::from(count) * 49 / 50 / u128::from(len.max(1))) as u64;
            let room = size.saturating_sub(end.saturating_sub(len));
            let next = if end <= size || (count == 1 && self.file.rows == 0) {
                slot.pages.rewind()?;
                io::copy(
                    &mut io::BufReader::with_capacity(256 * KIB, io::Read::take(&mut slot.pages, len)),
                    &mut self.file,
                )?;
                self.file.add(&entry, &plan)?;
                rows.start += count as usize;
                if rows.is_empty() {
                    return Ok(());
                }
                self.next_part()?;
                count.max(fitting(size.saturating_sub(4 * KIB as u64)))
            } else if self.file.rows > 0 && (room < size / 16 || fitting(room) == 0) {
                self.next_part()?;
                continue;
            } else {
                fitting(room).min(count - 1).max(1)
            };
            entry = slot.encode(rows.start..rows.end.min(rows.start.saturating_add(next as usize)), &plan)?;
        }
    }

    fn next_part(&mut self) -> io::Result<()> {
        let Some(parts) = &mut self.parts else { return Ok(()) };
        let (out, name) = (parts.next)().map_err(io::Error::other)?;
        std::mem::replace(&mut self.file, File::start(name, out, &self.encoding.temp_dir)?).finish(&self.encoding.plan)
    }
}

impl Write for Encoder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = self.grouper.push(bytes)?;
        while self.grouper.is_full() {
            self.end_group(true)?;
        }
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for Encoder<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if self.grouper.group.rows > 0 {
            self.end_group(self.borrowed > 0)?;
        }
        while self.take_oldest()?.is_some() {}
        self.spares.give_back(self.borrowed);
        self.file.finish(&self.encoding.plan)
    }
}
