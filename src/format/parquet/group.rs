//! Decodes some columns of some rows of a row group, a batch at a time, within the memory that all readers share.
//!
//! A decoder holds a page of each of its columns. If those do not fit together, the columns are decoded in bands that
//! do. Each band is written to a temporary file, from which the batches are then put together.

use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, Condvar, Mutex};

use arrow_array::RecordBatch;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::file::metadata::ParquetMetaData;

use super::footer::{File, FileSchema};
use super::pages::{Cost, DECODER_MEMORY, Pages, place};
use super::{calendar, damaged, decoding, in_file};
use crate::base::memory::{MIB, advise_budget};
use crate::base::sync::{Locked, unpoisoned};
use crate::format::arrow::import;
use crate::io::store::ReadAt;
use crate::value::typed::Series;
use crate::value::typed::packed::Cell;
use crate::{Config, Error, ErrorKind, Result, TaskResult};

/// A batch has up to so many rows, and about so many bytes at most.
pub(super) const BATCH_ROWS: u64 = 1024;
const BATCH_BYTES: u64 = MIB as u64 / 2;
/// A batch is there as arrays, as series and as packed rows.
const BATCH_MEMORY: u64 = 4 * BATCH_BYTES;

/// The memory for the pages that are being decoded.
pub(super) struct Pool {
    pub(super) size: u64,
    free: Mutex<u64>,
    freed: Condvar,
}

struct Lease<'p>(&'p Pool, u64);

impl Pool {
    pub(super) fn new(size: u64) -> Self {
        Self { size, free: Mutex::new(size), freed: Condvar::new() }
    }

    /// Waits for `bytes`, or for all that there is.
    fn take(&self, bytes: u64) -> Lease<'_> {
        let bytes = bytes.min(self.size);
        *unpoisoned(self.freed.wait_while(self.free.locked(), |free| *free < bytes)) -= bytes;
        Lease(self, bytes)
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        *self.0.free.locked() += self.1;
        self.0.freed.notify_all();
    }
}

/// Fails if what cannot be divided takes more `memory` than the `most`.
pub(super) fn admit(memory: u64, most: u64, file: &File, config: &Config) -> Result<()> {
    if memory <= most {
        return Ok(());
    }
    let error = Error::new(
        ErrorKind::Budget,
        format!("the pages of one column take {} MiB to decode", memory.div_ceil(MIB as u64)),
    );
    Err(in_file(
        error.advise(&advise_budget((memory.min(1 << 50) as usize / 3 * 8).max(config.budget() + MIB))),
        &file.name,
    ))
}

pub(super) struct Group {
    pub(super) file: Arc<File>,
    pub(super) schema: Arc<FileSchema>,
    /// The footer of a file that has only this row group.
    pub(super) metadata: Arc<ParquetMetaData>,
}

/// Takes a series for each column that is read, and their number of rows.
pub(super) type Each<'e> = &'e mut dyn FnMut(Vec<Series<'static>>, usize) -> TaskResult;

impl Group {
    /// Calls `each` with the batches of `rows` of the file's `columns`, which are in order.
    pub(super) fn read(
        &self,
        columns: &[usize],
        rows: Range<u64>,
        pool: &Pool,
        config: &Config,
        each: Each<'_>,
    ) -> TaskResult {
        let (group, parquet) = (self.metadata.row_group(0), self.metadata.file_metadata().schema_descr());
        // Each chunk that is read, with the place of its column among those.
        let column_of = |leaf: usize| columns.binary_search(&parquet.get_column_root_idx(leaf)).ok();
        let chunks = group.columns().iter().enumerate().filter_map(|(leaf, chunk)| Some((column_of(leaf)?, chunk)));
        let places = chunks.clone().map(|(_, chunk)| place(&self.file, chunk)).collect::<Result<Vec<_>>>()?;
        let at_most = chunks.clone().fold(BATCH_MEMORY, |sum, (_, chunk)| {
            sum.saturating_add(chunk.compressed_size() as u64 + chunk.uncompressed_size() as u64)
                .saturating_add(DECODER_MEMORY)
        });
        let is_small = at_most <= pool.size / config.max_threads().min(4) as u64
            && rows.end - rows.start == group.num_rows() as u64;
        let lease = is_small.then(|| pool.take(at_most));
        let pages = Pages::new(&self.file, if is_small { places } else { Vec::new() })?;

        let mut costs = vec![Cost::default(); columns.len()];
        for (column, chunk) in chunks {
            let (cost, sum) = (pages.survey(chunk, group.num_rows() as u64)?, &mut costs[column]);
            *sum = Cost { memory: sum.memory.saturating_add(cost.memory), row: sum.row.saturating_add(cost.row) };
        }
        costs.iter().try_for_each(|cost| admit(cost.memory, pool.size, &self.file, config))?;
        let memory = costs.iter().map(|cost| cost.memory).sum::<u64>() + BATCH_MEMORY;
        let row = costs.iter().fold(1_u64, |sum, cost| sum.saturating_add(cost.row));
        let _lease = lease.unwrap_or_else(|| pool.take(memory));

        let options = ArrowReaderOptions::new().with_schema(self.schema.stored.clone());
        let metadata = decoding(&self.file.name, || ArrowReaderMetadata::try_new(self.metadata.clone(), options))?;
        let batch_rows = (BATCH_BYTES / row).clamp(1, BATCH_ROWS) as usize;
        let decoder = Decoder { group: self, pages, metadata, rows, batch_rows, config };
        if is_small || memory <= pool.size || columns.len() == 1 {
            return decoder.batches(columns, &mut |batch| decoder.lend(columns, &batch, each));
        }
        let (mut bands, mut room) = (Vec::<Vec<usize>>::new(), 0);
        for (&column, cost) in columns.iter().zip(&costs) {
            if cost.memory > room {
                bands.push(Vec::new());
                room = pool.size / 4;
            }
            room = room.saturating_sub(cost.memory);
            bands.last_mut().into_iter().for_each(|band| band.push(column));
        }
        decoder.in_bands(&bands, each)
    }
}

struct Decoder<'g> {
    group: &'g Group,
    pages: Pages,
    metadata: ArrowReaderMetadata,
    rows: Range<u64>,
    batch_rows: usize,
    config: &'g Config,
}

impl Decoder<'_> {
    fn batches(&self, columns: &[usize], each: &mut dyn FnMut(RecordBatch) -> TaskResult) -> TaskResult {
        let (name, mut left) = (&self.group.file.name, (self.rows.end - self.rows.start) as usize);
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.iter().copied());
        let mut builder = ParquetRecordBatchReaderBuilder::new_with_metadata(self.pages.clone(), self.metadata.clone());
        if left as i64 != self.group.metadata.row_group(0).num_rows() {
            builder = builder.with_offset(self.rows.start as usize).with_limit(left);
        }
        let mut reader = decoding(name, || builder.with_projection(mask).with_batch_size(self.batch_rows).build())?;
        while left > 0 {
            self.config.cancel.check()?;
            let batch = decoding(name, || reader.next().transpose()).map_err(|error| self.pages.or_failure(error))?;
            let batch = batch.filter(|batch| batch.num_rows() == left.min(self.batch_rows));
            let batch = batch.ok_or_else(|| damaged(name, "a row group has fewer rows than its footer says"))?;
            left -= batch.num_rows();
            each(batch)?;
        }
        Ok(())
    }

    fn series(&self, columns: &[usize], batch: &RecordBatch) -> Result<Vec<Series<'static>>> {
        let Group { file, schema, .. } = self.group;
        for (array, &column) in batch.columns().iter().zip(columns).filter(|_| schema.is_legacy) {
            calendar::check(&schema.fields[column].name, array).map_err(|error| in_file(error, &file.name))?;
        }
        let kinds = columns.iter().map(|&column| &self.group.schema.fields[column].kind);
        let import = || batch.columns().iter().zip(kinds).map(|(array, kind)| import::series(array, kind)).collect();
        decoding(&self.group.file.name, || Ok::<_, Error>(import()))
    }

    /// Gives `each` a batch, in pieces if its values are longer than their pages have let on.
    fn lend(&self, columns: &[usize], batch: &RecordBatch, each: Each<'_>) -> TaskResult {
        let (rows, weight) =
            (batch.num_rows(), batch.columns().iter().map(|array| import::weight(array)).sum::<usize>());
        if weight as u64 > 2 * BATCH_BYTES && rows > 1 {
            let halves = [batch.slice(0, rows / 2), batch.slice(rows / 2, rows - rows / 2)];
            return halves.iter().try_for_each(|half| self.lend(columns, half, each));
        }
        if weight > self.config.max_record() {
            let error = Error::new(ErrorKind::Budget, format!("a row has {weight} bytes"));
            return Err(in_file(error.advise(&advise_budget(8 * weight)), &self.group.file.name).into());
        }
        each(self.series(columns, batch)?, rows)
    }

    fn in_bands(&self, bands: &[Vec<usize>], each: Each<'_>) -> TaskResult {
        let folder = &self.config.temp_dirs()[0];
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io("create a file in", folder, cause))?;
        // Each band of each batch is a block: its length, and then the cells of one column after another.
        let (mut places, mut end, mut block) = (Vec::new(), 0, Vec::new());
        for band in bands {
            places.push(end);
            self.batches(band, &mut |batch| {
                block.clear();
                block.extend_from_slice(&[0; 8]);
                for series in self.series(band, &batch)? {
                    (0..batch.num_rows()).for_each(|row| series.cell(row).push(&mut block));
                }
                let len = block.len() as u64;
                block[..8].copy_from_slice(&len.to_ne_bytes());
                file.write_all_at(&block, end).map_err(|cause| Error::io("write to", folder, cause))?;
                end += len;
                Ok(())
            })?;
        }
        let fetch = |place: Range<u64>| file.fetch(place).map_err(|cause| Error::io("read from", folder, cause));
        for first in self.rows.clone().step_by(self.batch_rows) {
            let (rows, mut all) = (self.batch_rows.min((self.rows.end - first) as usize), Vec::new());
            for (band, place) in bands.iter().zip(&mut places) {
                let len: u64 = bytemuck::pod_read_unaligned(&fetch(*place..*place + 8)?);
                let (block, fields) = (fetch(*place + 8..*place + len)?, &self.group.schema.fields);
                let mut cells = &block[..];
                for field in band.iter().map(|&column| &fields[column]) {
                    all.push(
                        Series::unpack(&field.kind, rows, |_| Cell::take(&mut cells))
                            .map_err(|why| field.blame(why))?,
                    );
                }
                *place += len;
            }
            each(all, rows)?;
        }
        Ok(())
    }
}
