//! Encodes the packed cells of one leaf of a row group as the pages of a column chunk.
//!
//! Under a dictionary, cells are looked up as they are packed. So only the first of each kind is parsed, checked and
//! compared with the bounds.

use std::io::Write;

use parquet::basic::{Compression, Encoding, EncodingMask, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::encodings::{bit_packed, bit_width, deltas, hybrid};
use super::leaf::{Bounds, Leaf};
use crate::Cells;
use crate::base::memory::{KIB, MIB};
use crate::value::dictionary::Dictionary;
use crate::value::typed::packed::Cell;
use crate::value::typed::{Series, Stored};

/// A dictionary takes no more values once their number or their text has passed these.
pub(super) const DICTIONARY_VALUES: usize = 15 << 10;
pub(super) const DICTIONARY_BYTES: usize = 512 * KIB;
/// The index of a cell that is null.
const NULL: u32 = u32::MAX;

/// Where each of some values stands in its row. A vector that is empty says nothing of any.
#[derive(Clone, Default)]
pub(super) struct Levels {
    /// For a value that is lacking because something round it is null or empty, its definition level.
    pub(super) lacking: Vec<Option<u8>>,
    pub(super) repetitions: Vec<u8>,
}

/// Compresses pages. It keeps its memory from one to the next.
pub(super) struct Compressor {
    pub(super) codec: Compression,
    zstd: zstd::bulk::Compressor<'static>,
    page: Vec<u8>,
    compressed: Vec<u8>,
}

impl Compressor {
    pub(super) fn new(codec: Compression) -> std::io::Result<Self> {
        Ok(Self { codec, zstd: zstd::bulk::Compressor::new(1)?, page: Vec::new(), compressed: Vec::new() })
    }

    /// Appends the page that has been put together, with its header. Gives the length that both have decoded.
    fn write(&mut self, encoding: Option<Encoding>, values: usize, out: &mut Vec<u8>) -> std::io::Result<usize> {
        let len = self.page.len();
        let room = snap::raw::max_compress_len(len).max(zstd::compress_bound(len));
        crate::base::memory::grow(&mut self.compressed, room, 0);
        let compressed = match self.codec {
            Compression::SNAPPY => snap::raw::Encoder::new().compress(&self.page, &mut self.compressed)?,
            _ => self.zstd.compress_to_buffer(&self.page, &mut self.compressed[..])?,
        };
        let (buf, num_values) = (self.compressed[..compressed].to_vec().into(), values as u32);
        let page = match encoding {
            Some(encoding) => {
                let [def_level_encoding, rep_level_encoding] = [Encoding::RLE; 2];
                Page::DataPage { buf, num_values, encoding, def_level_encoding, rep_level_encoding, statistics: None }
            }
            None => Page::DictionaryPage { buf, num_values, encoding: Encoding::PLAIN, is_sorted: false },
        };
        // What one long value has taken is given back.
        for buffer in [&mut self.page, &mut self.compressed] {
            buffer.truncate(MIB);
            buffer.shrink_to(MIB);
        }
        self.page.clear();
        let mut out = TrackedWrite::new(out);
        let written = SerializedPageWriter::new(&mut out).write_page(CompressedPage::new(page, len))?;
        out.flush().map(|()| written.uncompressed_size)
    }
}

/// The dictionary of a chunk. Cells that differ can have one value, as `1.5` and `1.50` do.
#[derive(Default)]
struct Indexer {
    cells: Dictionary,
    values: Dictionary,
    /// The index of each cell's value.
    indexes: Vec<u32>,
    has_null: bool,
}

impl Indexer {
    /// Appends the indexes of the cells that are not null, and gives which are, or nothing if none is.
    fn add(
        &mut self,
        cells: &Cells<'_>,
        leaf: &Leaf,
        bounds: &mut Bounds,
        out: &mut Vec<u32>,
    ) -> Result<Vec<bool>, String> {
        let (known, mut codes) = (self.cells.len(), self.cells.encode(cells));
        if let count @ 1.. = self.cells.len() - known {
            let series = Series::unpack(&leaf.kind, count, |new| Cell::take(&mut self.cells.get(known + new)))?;
            let (nulls, values) = (series.nulls.clone(), leaf.values(series)?);
            bounds.add(&values, leaf);
            let values = match values {
                Stored::Words(words) => Cells::written(words.len(), |row, out| {
                    out.extend_from_slice(&words[row].to_le_bytes()[..leaf.width]);
                }),
                Stored::Bytes(values) => values,
            };
            let mut indexes = self.values.encode(&values).into_iter();
            let index = |new: usize| if nulls.get(new) == Some(&true) { None } else { indexes.next() };
            self.indexes.extend((0..count).map(index).map(|index| index.unwrap_or(NULL)));
            self.has_null |= !nulls.is_empty();
        }
        codes.iter_mut().for_each(|code| *code = self.indexes[*code as usize]);
        let mut nulls = Vec::new();
        if self.has_null {
            nulls = codes.iter().map(|&index| index == NULL).collect();
            codes.retain(|&index| index != NULL);
        }
        out.extend(codes);
        Ok(nulls)
    }
}

/// The buffers of a chunk, which are used again for the next.
#[derive(Default)]
pub(super) struct Buffers {
    /// What the next page will have. Its values are in one of the last three.
    repetitions: Vec<u8>,
    definitions: Vec<u8>,
    indexes: Vec<u32>,
    words: Vec<i64>,
    plain: Vec<u8>,
    /// The data pages so far.
    pages: Vec<u8>,
}

/// When a chunk ends its dictionary, and each page.
#[derive(Clone, Copy)]
pub(super) struct Limits {
    /// With none, it has no dictionary.
    pub(super) dictionary_values: usize,
    pub(super) page_bytes: usize,
}

pub(super) struct Chunk<'l> {
    leaf: &'l Leaf,
    limits: Limits,
    buffers: Buffers,
    indexer: Option<Box<Indexer>>,
    dictionary_page: Vec<u8>,
    encodings: Vec<Encoding>,
    pub(super) bounds: Bounds,
    /// The number of values with the nulls, that of the nulls, and the bytes of the pages before compression.
    count: usize,
    nulls: usize,
    decoded: usize,
}

impl<'l> Chunk<'l> {
    pub(super) fn new(leaf: &'l Leaf, limits: Limits, buffers: Buffers) -> Self {
        let indexer = (limits.dictionary_values > 0 && leaf.column.physical_type() != Physical::BOOLEAN).then(|| {
            let (mut indexer, known) = (Box::<Indexer>::default(), &leaf.categories);
            indexer.values.encode(&Cells::written(known.len(), |row, out| out.extend_from_slice(&known[row])));
            indexer
        });
        let (dictionary_page, bounds, count, nulls, decoded) = Default::default();
        Self {
            leaf,
            limits,
            buffers,
            indexer,
            dictionary_page,
            encodings: vec![Encoding::RLE],
            bounds,
            count,
            nulls,
            decoded,
        }
    }

    /// Adds `cells`. A page may end after any of those, also within a row, as pages of the first version can.
    pub(super) fn add(
        &mut self,
        cells: &Cells<'_>,
        levels: &Levels,
        compressor: &mut Compressor,
    ) -> Result<(), String> {
        let nulls = match &mut self.indexer {
            Some(indexer) => indexer.add(cells, self.leaf, &mut self.bounds, &mut self.buffers.indexes)?,
            None => self.add_values(cells)?,
        };
        let (column, Buffers { repetitions, definitions, .. }) = (&self.leaf.column, &mut self.buffers);
        let (start, defined) = (definitions.len(), column.max_def_level() as u8);
        repetitions.extend_from_slice(&levels.repetitions);
        definitions.resize(start + cells.len(), defined);
        for row in (0..nulls.len()).filter(|&row| nulls[row]) {
            self.nulls += 1;
            definitions[start + row] = null_level(levels, row, column.self_type().is_optional(), defined)?;
        }
        self.end_what_is_full(compressor).map_err(|cause| cause.to_string())
    }

    /// Gives which of the cells are null, or nothing if none is.
    fn add_values(&mut self, cells: &Cells<'_>) -> Result<Vec<bool>, String> {
        let series = Series::of_cells(&self.leaf.kind, cells)?;
        let (nulls, values) = (series.nulls.clone(), self.leaf.values(series)?);
        self.bounds.add(&values, self.leaf);
        match values {
            Stored::Words(words) => self.buffers.words.extend(words),
            Stored::Bytes(values) => {
                values.iter().for_each(|value| self.leaf.push_plain(value, &mut self.buffers.plain))
            }
        }
        Ok(nulls)
    }

    fn end_what_is_full(&mut self, compressor: &mut Compressor) -> std::io::Result<()> {
        let Limits { dictionary_values, page_bytes } = self.limits;
        let is_full = |own: &Indexer| own.cells.len() > dictionary_values || own.cells.text_len() > DICTIONARY_BYTES;
        if self.indexer.as_deref().is_some_and(is_full) {
            return self.end_dictionary(compressor);
        }
        let Buffers { definitions, indexes, words, plain, .. } = &self.buffers;
        if (4 * indexes.len() + 8 * words.len() + plain.len()).max(definitions.len()) < page_bytes {
            return Ok(());
        }
        self.end_page(compressor)
    }

    /// Has the values from here on written as they are.
    fn end_dictionary(&mut self, compressor: &mut Compressor) -> std::io::Result<()> {
        self.end_page(compressor)?;
        let Some(Indexer { values, .. }) = self.indexer.take().filter(|_| self.count > 0).map(|own| *own) else {
            return Ok(());
        };
        (0..values.len()).for_each(|index| self.leaf.push_plain(values.get(index), &mut compressor.page));
        self.decoded += compressor.write(None, values.len(), &mut self.dictionary_page)?;
        self.encodings.push(Encoding::PLAIN);
        Ok(())
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> std::io::Result<()> {
        let (Leaf { column, width, .. }, page) = (self.leaf, &mut compressor.page);
        let Buffers { repetitions, definitions, indexes, words, plain, pages } = &mut self.buffers;
        let count @ 1.. = definitions.len() else { return Ok(()) };
        for (levels, most) in [(repetitions, column.max_rep_level()), (definitions, column.max_def_level())] {
            if most > 0 {
                let start = page.len() + 4;
                page.resize(start, 0);
                hybrid(levels, bit_width(most as u64), page);
                let len = (page.len() - start) as u32;
                page[start - 4..start].copy_from_slice(&len.to_le_bytes());
            }
            levels.clear();
        }
        let encoding = match (&self.indexer, column.physical_type()) {
            (Some(indexer), _) => {
                let width = bit_width(indexer.values.len().saturating_sub(1) as u64 | 1);
                page.push(width as u8);
                hybrid(indexes, width, page);
                if self.leaf.is_v1 { Encoding::PLAIN_DICTIONARY } else { Encoding::RLE_DICTIONARY }
            }
            // Polars cannot read the deltas of a required member of something that may be null.
            (None, Physical::INT32 | Physical::INT64)
                if !self.leaf.is_v1 && (column.self_type().is_optional() || column.max_def_level() == 0) =>
            {
                crate::base::scan::widest(
                    #[inline(always)]
                    || deltas(words, *width, page),
                );
                Encoding::DELTA_BINARY_PACKED
            }
            (None, Physical::BOOLEAN) => {
                bit_packed::<u64>(bytemuck::cast_slice(words), 1, page);
                Encoding::PLAIN
            }
            (None, _) => {
                for word in &*words {
                    page.extend_from_slice(&word.to_le_bytes());
                    page.truncate(page.len() - 8 + width);
                }
                // A long value is so in memory only once.
                if !plain.is_empty() {
                    plain.splice(..0, page.drain(..));
                    std::mem::swap(page, plain);
                }
                Encoding::PLAIN
            }
        };
        indexes.clear();
        words.clear();
        plain.clear();
        self.count += count;
        self.encodings.push(encoding);
        compressor.write(Some(encoding), count, pages).map(|decoded| self.decoded += decoded)
    }

    /// Writes the chunk, which starts at `offset` in its file. Gives its entry in the footer, and its buffers.
    pub(super) fn finish(
        mut self,
        offset: i64,
        compressor: &mut Compressor,
        out: &mut dyn Write,
    ) -> std::io::Result<(ColumnChunkMetaData, Buffers)> {
        self.end_dictionary(compressor)?;
        let (dictionary, pages) = (&self.dictionary_page, &mut self.buffers.pages);
        [dictionary, pages].into_iter().try_for_each(|bytes| out.write_all(bytes))?;
        let entry = ColumnChunkMetaData::builder(self.leaf.column.clone())
            .set_compression(compressor.codec)
            .set_encodings_mask(EncodingMask::new_from_encodings(self.encodings.iter()))
            .set_num_values(self.count as i64)
            .set_total_compressed_size((dictionary.len() + pages.len()) as i64)
            .set_total_uncompressed_size(self.decoded as i64)
            .set_dictionary_page_offset((!dictionary.is_empty()).then_some(offset))
            .set_data_page_offset(offset + dictionary.len() as i64)
            .set_statistics(self.bounds.statistics(self.leaf, self.nulls as u64));
        pages.clear();
        Ok((entry.build()?, self.buffers))
    }
}

/// The definition level of a null in a column whose values have the level `defined`.
pub(super) fn null_level(levels: &Levels, row: usize, is_optional: bool, defined: u8) -> Result<u8, String> {
    let own = || is_optional.then(|| defined - 1);
    let level = levels.lacking.get(row).copied().flatten().or_else(own);
    level.ok_or_else(|| "it has a null, which its type does not allow".into())
}
