//! The pages of a row group: where their bytes come from, and what memory it takes to decode them.
//!
//! A decoder believes the sizes that a header claims, so every header is checked before one sees it.

use std::io::{BufReader, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use parquet::basic::CompressionCodec;
use parquet::errors::ParquetError;
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::reader::{ChunkReader, Length};

use super::footer::File;
use super::thrift::PageHeader;
use super::{damaged, in_file};
use crate::base::memory::{KIB, MIB};
use crate::base::sync::Locked;
use crate::io::store::Section;
use crate::{Error, Result};

/// What the decoder of a leaf holds beside its pages, most of it for zstd.
pub(super) const DECODER_MEMORY: u64 = 128 * KIB as u64;

/// A file's bytes, for any number of threads. Some of its column chunks may have been fetched whole.
#[derive(Clone)]
pub(super) struct Pages {
    file: Arc<File>,
    fetched: Arc<[(u64, Bytes)]>,
    /// The error of a read, which a decoder would turn into text.
    failure: Arc<Mutex<Option<Error>>>,
}

/// What reading a column chunk takes.
#[derive(Clone, Copy, Default)]
pub(super) struct Cost {
    pub(super) memory: u64,
    /// The bytes of a row, where they are longest.
    pub(super) row: u64,
}

/// Where a column chunk lies in its file.
pub(super) fn place(file: &File, chunk: &ColumnChunkMetaData) -> Result<Range<u64>> {
    let refused = |why: String| Err(in_file(Error::data(why), &file.name));
    if let codec @ (CompressionCodec::BROTLI | CompressionCodec::LZO) = chunk.compression_codec() {
        return refused(format!("its pages are compressed with {codec:?}, which cannot be read"));
    }
    if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
        return refused(format!("it only describes rows that are in {path}"));
    }
    let start = u64::try_from(chunk.dictionary_page_offset().unwrap_or(chunk.data_page_offset())).ok();
    let place = start.zip(u64::try_from(chunk.compressed_size()).ok()).map(|(start, len)| start..start + len);
    let place = place.filter(|place| place.end <= file.end && chunk.uncompressed_size() >= 0);
    place.ok_or_else(|| damaged(&file.name, format!("column {} lies outside it", chunk.column_path().string())))
}

impl Pages {
    /// Fetches the `places`, which are in any order.
    pub(super) fn new(file: &Arc<File>, mut places: Vec<Range<u64>>) -> Result<Self> {
        // Neighbours are fetched together, as each request to another system takes long.
        places.sort_by_key(|place| place.start);
        places.dedup_by(|next, last| (next.start == last.end).then(|| last.end = next.end).is_some());
        let fetch = |place: Range<u64>| file.bytes.fetch(place.clone()).map(|bytes| (place.start, bytes.into()));
        let fetched = places.into_iter().map(fetch).collect::<Result<_, _>>();
        let fetched = fetched.map_err(|cause| Error::io("read", &file.name, cause))?;
        Ok(Self { file: file.clone(), fetched, failure: Arc::default() })
    }

    /// What has been fetched from `start` on.
    fn fetched(&self, start: u64) -> Option<Bytes> {
        let (first, bytes) = self.fetched[..self.fetched.partition_point(|(first, _)| *first <= start)].last()?;
        (start - first < bytes.len() as u64).then(|| bytes.slice((start - first) as usize..))
    }

    fn read(&self, place: Range<u64>) -> Result<Bytes> {
        let len = (place.end - place.start) as usize;
        match self.fetched(place.start) {
            Some(bytes) if len <= bytes.len() => Ok(bytes.slice(..len)),
            _ if place.end > self.file.end => Err(damaged(&self.file.name, "a page lies outside it")),
            _ => {
                self.file.bytes.fetch(place).map(Into::into).map_err(|cause| Error::io("read", &self.file.name, cause))
            }
        }
    }

    /// The failed read that is behind a decoder's `error`, if there is one.
    pub(super) fn or_failure(&self, error: Error) -> Error {
        self.failure.locked().take().unwrap_or(error)
    }

    /// Checks the headers of the pages of a chunk that has so many `rows`.
    pub(super) fn survey(&self, chunk: &ColumnChunkMetaData, rows: u64) -> Result<Cost> {
        let wrong =
            || damaged(&self.file.name, format!("the pages of column {} do not add up", chunk.column_path().string()));
        let (Range { start: mut at, end }, size) = (place(&self.file, chunk)?, chunk.uncompressed_size() as u64);
        let (mut dictionary, mut largest, mut widest, mut values, mut fullest) = (0, 0, 0, 0_u64, 0);
        while at < end {
            // Statistics can make a header long.
            let mut header = None;
            for len in [KIB, 64 * KIB, 4 * MIB] {
                if header.is_none() {
                    header = PageHeader::of(&self.read(at..end.min(at + len as u64))?);
                }
            }
            let header = header.filter(|header| header.stored <= end - at - header.len && header.decoded <= size);
            let PageHeader { len, is_dictionary, stored, decoded, values: count } = header.ok_or_else(wrong)?;
            if is_dictionary && count > 8 * decoded + 1 {
                return Err(wrong());
            } else if is_dictionary {
                (dictionary, largest) = (decoded + 16 * count, largest.max(stored));
            } else {
                // A page is let go only once the next has been decoded.
                largest = largest.max(stored + if values > 0 { 2 * decoded } else { decoded });
                (values, fullest) = (values.saturating_add(count), fullest.max(count));
            }
            (at, widest) = (at + len + stored, widest.max(decoded / count.max(1)));
        }
        let is_flat = chunk.column_descr().max_rep_level() == 0;
        if values != chunk.num_values() as u64 || values < rows || (is_flat && values != rows) {
            return Err(wrong());
        }
        // A header does not tell how a page's values are spread over its rows, so one batch may have them all.
        let items = if is_flat { 1 } else { (values / rows.max(1)).max(fullest / super::group::BATCH_ROWS) };
        Ok(Cost { memory: dictionary + largest + DECODER_MEMORY, row: (widest + 9).saturating_mul(items) })
    }
}

impl Length for Pages {
    fn len(&self) -> u64 {
        self.file.end
    }
}

impl ChunkReader for Pages {
    type T = Box<dyn Read>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        let rest = || Section { file: self.file.bytes.clone(), at: start, end: self.file.end };
        Ok(match self.fetched(start) {
            Some(bytes) => Box::new(bytes.reader()),
            None => Box::new(BufReader::with_capacity(KIB, rest())),
        })
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        self.read(start..start + len as u64).map_err(|error| {
            *self.failure.locked() = Some(error);
            ParquetError::General("a read failed".into())
        })
    }
}
