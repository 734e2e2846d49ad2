//! A Parquet file that is given whole row groups. Their entries in its footer wait as bytes, in a temporary file once there are many.

use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};

use parquet::file::metadata::RowGroupMetaData;
use tempfile::SpooledTempFile;

use super::plan::Plan;
use crate::Error;
use crate::base::memory::KIB;
use crate::format::parquet::MAGIC;
use crate::io::compression::Finish;

/// The counts of the rows and the groups in a footer can grow by so many bytes.
const COUNTS: u64 = 16;

pub(super) struct File<'a> {
    name: PathBuf,
    out: Box<dyn Finish + 'a>,
    entries: SpooledTempFile,
    /// The bytes so far, and those that the entries have.
    len: u64,
    entry_bytes: u64,
    pub(super) rows: u64,
    groups: u64,
}

/// Its errors name it, as they pass through the encoder of a row group.
impl Write for File<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.out.write(bytes).map_err(|cause| io::Error::other(Error::io("write", &self.name, cause)))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl<'a> File<'a> {
    pub(super) fn start(name: PathBuf, out: Box<dyn Finish + 'a>, temp_dir: &Path) -> io::Result<Self> {
        let (entries, len) = (tempfile::spooled_tempfile_in(256 * KIB, temp_dir), MAGIC.len() as u64);
        let mut file = Self { name, out, entries, len, entry_bytes: 0, rows: 0, groups: 0 };
        file.write_all(MAGIC).map(|()| file)
    }

    /// What its footer has for the next row group, whose offsets count from its own start.
    fn entry(&self, group: &RowGroupMetaData, plan: &Plan) -> io::Result<Vec<u8>> {
        let shift = self.len as i64;
        let mut entry = group.clone().into_builder().set_file_offset(shift).set_ordinal(self.groups as i32);
        for chunk in entry.take_columns() {
            let (data, dictionary) = (chunk.data_page_offset(), chunk.dictionary_page_offset());
            let chunk = chunk.into_builder().set_data_page_offset(data + shift);
            entry =
                entry.add_column_metadata(chunk.set_dictionary_page_offset(dictionary.map(|at| at + shift)).build()?);
        }
        let (footer, outline) = plan.footer(vec![entry.build()?], None)?;
        Ok(outline.groups.iter().flat_map(|entry| &footer[entry.place.clone()]).copied().collect())
    }

    /// The bytes that it would have if it ended with `group`, at most.
    pub(super) fn len_with(&self, group: &RowGroupMetaData, plan: &Plan) -> io::Result<u64> {
        let footer = plan.last_footer()?.0.len() + self.entry(group, plan)?.len() + 4 + MAGIC.len();
        Ok(self.len + group.compressed_size() as u64 + self.entry_bytes + footer as u64 + COUNTS)
    }

    /// Notes the row group whose pages have just been written.
    pub(super) fn add(&mut self, group: &RowGroupMetaData, plan: &Plan) -> io::Result<()> {
        let entry = self.entry(group, plan)?;
        self.entries.write_all(&entry)?;
        (self.len, self.entry_bytes) =
            (self.len + group.compressed_size() as u64, self.entry_bytes + entry.len() as u64);
        (self.rows, self.groups) = (self.rows + group.num_rows() as u64, self.groups + 1);
        Ok(())
    }

    pub(super) fn finish(mut self, plan: &Plan) -> io::Result<()> {
        let (footer, outline) = plan.last_footer()?;
        let (before, after) = (outline.head(&footer, self.rows, self.groups), &footer[outline.list.end..]);
        let len = u32::try_from(self.entry_bytes + (before.len() + after.len()) as u64);
        let len = len.map_err(|_| io::Error::other("its footer would be too long; write it in parts"))?;
        self.entries.rewind()?;
        let end = [after, &len.to_le_bytes(), MAGIC].concat();
        let written = io::copy(&mut before.chain(self.entries).chain(&end[..]), &mut self.out);
        written.and_then(|_| self.out.finish()).map_err(|cause| io::Error::other(Error::io("write", &self.name, cause)))
    }
}
