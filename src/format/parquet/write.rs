//! Turns a stream of [framed](packed::framed) rows into a Parquet file, as a compressor turns text into another.
//!
//! Row groups are cut by the rows alone, so the bytes do not depend on the threads. Helper threads encode them. Their
//! entries in the footer wait as bytes, in a temporary file once there are many.

use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parquet::basic::{Compression, ZstdLevel};
use parquet::file::metadata::RowGroupMetaData;
use tempfile::SpooledTempFile;

use super::MAGIC;
use super::plan::{Layout, Plan, Workspace, failed};
use crate::base::memory::{KIB, MIB};
use crate::base::pipeline::Pipeline;
use crate::io::compression::{Finish, Spares};
use crate::io::output::Container;
use crate::value::typed::packed;
use crate::{Error, Result};

/// A row group ends with the row that brings it to either of these. The least budget has to hold one.
const GROUP_ROWS: usize = 128 << 10;
const GROUP_BYTES: usize = 8 * MIB;
/// What a column chunk takes in memory beside its values counts towards those bytes, up to half of them.
const CHUNK_BYTES: usize = 2 * KIB;
/// So many bytes are taken at a time.
const PIECE: usize = 256 * KIB;

/// Makes the encoders of an output's files.
pub(crate) struct Encoding {
    plan: Arc<Plan>,
    temp_dir: PathBuf,
}

impl Encoding {
    pub(crate) fn new(layout: Layout, is_snappy: bool, temp_dir: PathBuf) -> Result<Self> {
        let compression = if is_snappy { Compression::SNAPPY } else { Compression::ZSTD(ZstdLevel::default()) };
        Ok(Self { plan: Arc::new(Plan::new(layout, compression).map_err(failed)?), temp_dir })
    }
}

impl Container for Encoding {
    fn memory(&self) -> usize {
        2 * GROUP_BYTES
    }

    fn wrap<'a>(&self, name: &Path, mut out: Box<dyn Finish + 'a>, spares: Spares) -> Result<Box<dyn Finish + 'a>> {
        out.write_all(MAGIC).map_err(|cause| Error::io("write", name, cause))?;
        let plan = self.plan.clone();
        Ok(Box::new(FileEncoder {
            next: Group::new(&plan).map_err(failed)?,
            plan,
            out: Named(name.into(), out),
            whole: 0,
            pipeline: Pipeline::new(spares.threads(), 0),
            spares,
            borrowed: 0,
            entries: tempfile::spooled_tempfile_in(256 * KIB, &self.temp_dir),
            written: Written::default(),
        }))
    }
}

#[derive(Default)]
struct Written {
    /// The bytes after the magic.
    bytes: u64,
    rows: u64,
    groups: u64,
}

/// An output whose errors name it, as they pass through the encoder of a row group.
struct Named<'a>(PathBuf, Box<dyn Finish + 'a>);

impl Write for Named<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.1.write(bytes).map_err(|cause| io::Error::other(Error::io("write", &self.0, cause)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// The memory of a row group on its way to the file.
struct Group {
    rows: Vec<u8>,
    pages: Vec<u8>,
    space: Workspace,
}

impl Group {
    fn new(plan: &Plan) -> io::Result<Self> {
        Ok(Self { rows: Vec::new(), pages: Vec::new(), space: Workspace::new(plan)? })
    }
}

struct FileEncoder<'a> {
    plan: Arc<Plan>,
    out: Named<'a>,
    /// The next group, and the length of its rows that are whole.
    next: Group,
    whole: usize,
    pipeline: Pipeline<(io::Result<RowGroupMetaData>, Group)>,
    spares: Spares,
    borrowed: usize,
    entries: SpooledTempFile,
    written: Written,
}

impl FileEncoder<'_> {
    /// Has the whole rows encoded, and starts the next group with the rest.
    fn end_group(&mut self) -> io::Result<()> {
        let len = std::mem::take(&mut self.whole);
        let is_spare = self.spares.take();
        self.borrowed += usize::from(is_spare);
        let Some(mut next) = (if is_spare { Some(Group::new(&self.plan)?) } else { self.take_oldest()? }) else {
            return self.encode_here(len);
        };
        next.rows.clear();
        next.rows.extend_from_slice(&self.next.rows[len..]);
        let (plan, mut group) = (self.plan.clone(), std::mem::replace(&mut self.next, next));
        self.pipeline.push(move |done| {
            done.send((plan.encode(&group.rows[..len], &mut group.space, &mut group.pages), group), 0);
        });
        Ok(())
    }

    /// Writes the first `len` bytes of rows as a group, with no helper.
    fn encode_here(&mut self, len: usize) -> io::Result<()> {
        let entry = self.plan.encode(&self.next.rows[..len], &mut self.next.space, &mut self.out)?;
        self.next.rows.drain(..len);
        self.add_entry(entry)
    }

    /// Waits for the first group that is under way, if there is one, and writes it.
    fn take_oldest(&mut self) -> io::Result<Option<Group>> {
        let Some((entry, mut group)) = self.pipeline.pop() else { return Ok(None) };
        self.out.write_all(&group.pages)?;
        group.pages.clear();
        self.add_entry(entry?).map(|()| Some(group))
    }

    /// Notes the row group that has just been written.
    fn add_entry(&mut self, entry: RowGroupMetaData) -> io::Result<()> {
        let (shift, rows) = ((MAGIC.len() as u64 + self.written.bytes) as i64, entry.num_rows() as u64);
        self.written.bytes += entry.compressed_size() as u64;
        let mut entry = entry.into_builder().set_file_offset(shift).set_ordinal(self.written.groups as i32);
        for chunk in entry.take_columns() {
            let (data, dictionary) = (chunk.data_page_offset(), chunk.dictionary_page_offset());
            let chunk = chunk.into_builder().set_data_page_offset(data + shift);
            entry =
                entry.add_column_metadata(chunk.set_dictionary_page_offset(dictionary.map(|at| at + shift)).build()?);
        }
        let (footer, outline) = self.plan.footer(vec![entry.build()?], None)?;
        outline.groups.iter().try_for_each(|entry| self.entries.write_all(&footer[entry.place.clone()]))?;
        (self.written.rows, self.written.groups) = (self.written.rows + rows, self.written.groups + 1);
        Ok(())
    }
}

impl Write for FileEncoder<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let bytes = &bytes[..bytes.len().min(PIECE)];
        let most = GROUP_BYTES - (CHUNK_BYTES * self.plan.parquet.num_columns()).min(GROUP_BYTES / 2);
        if self.next.rows.len() > PIECE {
            self.next.rows.reserve_exact((most + 2 * PIECE).saturating_sub(self.next.rows.len()));
        }
        self.next.rows.extend_from_slice(bytes);
        loop {
            let Some(row) = packed::framed(&self.next.rows[self.whole..]).next() else { return Ok(bytes.len()) };
            self.whole += 4 + row.len();
            self.next.space.rows.push([self.whole - row.len(), self.whole].map(|at| at as u32));
            if self.whole >= most || self.next.space.rows.len() == GROUP_ROWS {
                self.end_group()?;
            }
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Finish for FileEncoder<'_> {
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        if !self.next.rows.is_empty() && self.borrowed > 0 {
            self.end_group()?;
        }
        while self.take_oldest()?.is_some() {}
        self.spares.give_back(self.borrowed);
        if !self.next.rows.is_empty() {
            self.encode_here(self.next.rows.len())?;
        }
        let (footer, outline) =
            self.plan.footer(Vec::new(), Some(self.plan.notes.clone()).filter(|notes| !notes.is_empty()))?;
        let (before, after) = outline.around(&footer, self.written.rows, self.written.groups);
        self.out.write_all(&before)?;
        self.entries.rewind()?;
        let len = io::copy(&mut self.entries, &mut self.out)? + (before.len() + after.len()) as u64;
        let len =
            u32::try_from(len).map_err(|_| io::Error::other("its footer would be too long; write it in parts"))?;
        self.out.write_all(&[after, &len.to_le_bytes(), MAGIC].concat())?;
        self.out.1.finish()
    }
}
