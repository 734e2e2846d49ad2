//! Packs the rows of a result, whatever their format. A row of text gives cells of text, and one of JSON a single cell.

use crate::ops::reread::Reread;
use crate::ops::source::PerTask;
use crate::text::slice;
use crate::typed::pack_texts;
use crate::typed::packed::{self, Cell};
use crate::{Batches, Error, Format, InputFormat, Table, TaskResult};

#[derive(Clone)]
pub(super) struct Packer {
    result: Reread,
    /// It is known once the first row comes.
    format: Option<Format>,
    reader: PerTask<Batches>,
    /// The rows that wait to be read as a batch, the names of their files, and where each of both ends.
    rows: Vec<u8>,
    names: Vec<u8>,
    ends: Vec<[usize; 2]>,
    packed: Vec<u8>,
}

impl Packer {
    pub(super) fn new(result: &Reread) -> Self {
        let (rows, names, ends, packed) = Default::default();
        Self { result: result.clone(), format: None, reader: PerTask::new(), rows, names, ends, packed }
    }

    #[inline]
    pub(super) fn format(&mut self) -> Format {
        *self.format.get_or_insert_with(|| self.result.format())
    }

    /// Takes in a row with the name of its file, and in time calls `each` with that name and the row's cells.
    #[inline]
    pub(super) fn push(
        &mut self,
        name: &[u8],
        row: &[u8],
        mut each: impl FnMut(&[u8], &[u8]) -> TaskResult,
    ) -> TaskResult {
        match self.format() {
            Format::Parquet => each(name, packed::bare(row)),
            Format::JsonLines => {
                self.packed.clear();
                Cell::Text(row.trim_ascii()).push(&mut self.packed);
                each(name, &self.packed)
            }
            _ => {
                self.rows.extend_from_slice(row);
                self.names.extend_from_slice(name);
                self.ends.push([self.rows.len(), self.names.len()]);
                if self.rows.len() + self.names.len() < 40 << 10 { Ok(()) } else { self.flush(each) }
            }
        }
    }

    /// Calls `each` with the rows that wait.
    pub(super) fn flush(&mut self, mut each: impl FnMut(&[u8], &[u8]) -> TaskResult) -> TaskResult {
        let Self { result, reader, rows, names, ends, packed, .. } = self;
        if ends.is_empty() {
            return Ok(());
        }
        let (reader, mut start) = (reader.get_or_make(|| result.splitter().map(Table::batches))?, 0);
        let mut waiting =
            ends.drain(..).map(|[end, name_end]| (end, &names[std::mem::replace(&mut start, name_end)..name_end]));
        let read = reader.read(rows, 0, |_, batch| {
            for rows in batch.rows().chunk_by(|one, next| one.fields == next.fields) {
                let columns: Vec<_> = (0..rows[0].fields as usize).map(|field| batch.values(rows, field)).collect();
                for (row, place) in rows.iter().zip(pack_texts(&columns, rows.len(), packed)) {
                    // A row whose cells are all empty is no record to the reader.
                    for (end, name) in waiting.by_ref() {
                        if end as u64 > batch.offset_of(row) {
                            each(name, slice(packed, place))?;
                            break;
                        }
                        each(name, &[])?;
                    }
                }
            }
            Ok(())
        });
        // An offset in these rows is none in the input.
        read.map_err(|error| Error::from(error).at(Default::default()))?;
        waiting.try_for_each(|(_, name)| each(name, &[]))?;
        rows.clear();
        names.clear();
        Ok(())
    }
}
