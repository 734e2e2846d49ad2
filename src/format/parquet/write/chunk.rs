//! Encodes the values of one leaf of a row group as the pages of a column chunk.
//!
//! Each chunk starts with a dictionary. That is given up if the first values show that it would be of no use, and ended if it grows
//! too large. Its values are converted, checked and compared with the bounds only then, once each.

use std::io::Write;

use parquet::basic::{Compression, Encoding, EncodingMask, Type as Physical};
use parquet::column::page::{CompressedPage, Page, PageWriter};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::writer::{SerializedPageWriter, TrackedWrite};

use super::encodings::{bit_packed, bit_width, deltas, hybrid};
use super::indexer::{Indexer, Words};
use super::leaf::{Bounds, Leaf};
use crate::Cells;
use crate::base::memory::MIB;
use crate::value::typed::block::Indexed;
use crate::value::typed::{Kind, Series, Stored, gather, spread};

/// A dictionary takes no more values once their number or their text has passed these.
pub(in crate::format::parquet) const DICTIONARY_VALUES: usize = 30 << 10;
pub(in crate::format::parquet) const DICTIONARY_BYTES: usize = MIB;
/// A chunk is given no more values than this at a time. The first so many decide whether it keeps its dictionary.
pub(super) const STEP: usize = 8192;
const _: () = assert!(DICTIONARY_VALUES + STEP < Words::MOST);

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
        self.compressed.resize(room.max(self.compressed.len()), 0);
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
    indexer: Option<Indexer>,
    /// Whether it has been decided that the dictionary stays.
    is_judged: bool,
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
            let (mut indexer, known) = (Indexer::new(leaf.kind.is_word()), &leaf.categories);
            if !known.is_empty() {
                indexer
                    .encode(&Stored::Bytes(Cells::written(known.len(), |row, out| out.extend_from_slice(&known[row]))));
            }
            indexer
        });
        let (dictionary_page, bounds, count, nulls, decoded) = Default::default();
        Self {
            leaf,
            limits,
            buffers,
            indexer,
            is_judged: !leaf.categories.is_empty(),
            dictionary_page,
            encodings: vec![Encoding::RLE],
            bounds,
            count,
            nulls,
            decoded,
        }
    }

    /// Adds up to a [`STEP`] of rows. A page may end after any of those, also within a list, as pages of the first version can.
    pub(super) fn add(
        &mut self,
        rows: Indexed<'_>,
        levels: &Levels,
        compressor: &mut Compressor,
    ) -> Result<(), String> {
        let len = rows.len();
        let nulls = match &mut self.indexer {
            Some(indexer) => {
                let Indexed { entries: Series { values, nulls, .. }, codes } = rows;
                let values = present(values, &nulls);
                if !self.leaf.categories.is_empty() {
                    self.bounds.add(&values, self.leaf);
                }
                let mut indexes = indexer.encode(&values);
                let Some(codes) = codes else {
                    self.buffers.indexes.extend(indexes);
                    return self.add_levels(len, &nulls, levels, compressor);
                };
                // Entries are in the order of their first rows, so the dictionary is as it would be without the codes.
                indexes = spread(indexes, &nulls, 0);
                let nulls = if nulls.contains(&true) { gather(&nulls, &codes) } else { Vec::new() };
                self.buffers.indexes.extend(without(gather(&indexes, &codes), &nulls));
                nulls
            }
            None => {
                let Series { values, nulls, .. } = rows.into_series();
                self.add_values(present(values, &nulls)).map(|()| nulls)?
            }
        };
        self.add_levels(len, &nulls, levels, compressor)
    }

    /// Adds the levels of `len` rows, whose values have been added.
    fn add_levels(
        &mut self,
        len: usize,
        nulls: &[bool],
        levels: &Levels,
        compressor: &mut Compressor,
    ) -> Result<(), String> {
        let (column, Buffers { repetitions, definitions, .. }) = (&self.leaf.column, &mut self.buffers);
        let (start, defined, is_optional) =
            (definitions.len(), column.max_def_level() as u8, column.self_type().is_optional());
        repetitions.extend_from_slice(&levels.repetitions);
        definitions.resize(start + len, defined);
        self.nulls += nulls.iter().map(|&is_null| u32::from(is_null)).sum::<u32>() as usize;
        if levels.lacking.is_empty() && is_optional {
            definitions[start..].iter_mut().zip(nulls).for_each(|(level, &is_null)| *level -= u8::from(is_null));
        } else {
            for row in (0..nulls.len()).filter(|&row| nulls[row]) {
                definitions[start + row] = null_level(levels, row, is_optional, defined)?;
            }
        }
        let Limits { dictionary_values, page_bytes } = self.limits;
        let is_too_large = |own: &Indexer| own.len() > dictionary_values || own.text_len() > DICTIONARY_BYTES;
        let Buffers { definitions, indexes, words, plain, .. } = &self.buffers;
        let is_full =
            (2 * indexes.len() + self.leaf.width * words.len() + plain.len()).max(definitions.len()) >= page_bytes;
        if self.indexer.as_ref().is_some_and(is_too_large) {
            return self.end_dictionary(compressor);
        } else if is_full || indexes.len() >= STEP / 2 {
            self.judge_dictionary()?;
        }
        if is_full { self.end_page(compressor).map_err(|cause| cause.to_string()) } else { Ok(()) }
    }

    /// Adds `values` that are not null, with no dictionary.
    fn add_values(&mut self, values: Stored<'_>) -> Result<(), String> {
        let values = self.leaf.values(values)?;
        self.bounds.add(&values, self.leaf);
        match values {
            Stored::Words(words) if self.has_deltas() || self.leaf.kind == Kind::Bool => {
                self.buffers.words.extend(words)
            }
            values => self.leaf.push_plain(&values, &mut self.buffers.plain),
        }
        Ok(())
    }

    /// Whether its integers are written as deltas. Polars cannot read those of a required member of something that may be null.
    fn has_deltas(&self) -> bool {
        let Leaf { column, is_v1, .. } = self.leaf;
        let is_readable = column.self_type().is_optional() || column.max_def_level() == 0;
        matches!(column.physical_type(), Physical::INT32 | Physical::INT64) && !is_v1 && is_readable
    }

    /// Before the first page is written, gives up the dictionary if nearly all values differ, or if they are many integers that rise.
    fn judge_dictionary(&mut self) -> Result<(), String> {
        let (count, is_first) = (self.buffers.indexes.len(), !std::mem::replace(&mut self.is_judged, true));
        let is_rising = self.has_deltas() && self.indexer.as_ref().is_some_and(|own| own.is_sorted() && own.len() > 64);
        let Some(indexer) =
            self.indexer.take_if(|own| is_first && count > 0 && (100 * own.len() > 88 * count || is_rising))
        else {
            return Ok(());
        };
        let indexes = std::mem::take(&mut self.buffers.indexes);
        self.add_values(indexer.into_values().select(Some(&indexes)))
    }

    /// Ends the current page, and has any more values written as they are.
    pub(super) fn end_dictionary(&mut self, compressor: &mut Compressor) -> Result<(), String> {
        self.judge_dictionary()?;
        self.end_page(compressor).map_err(|cause| cause.to_string())?;
        let Some(indexer) = self.indexer.take().filter(|_| self.count > 0) else { return Ok(()) };
        let values = self.leaf.values(indexer.into_values())?;
        if self.leaf.categories.is_empty() {
            self.bounds.add(&values, self.leaf);
        }
        self.leaf.push_plain(&values, &mut compressor.page);
        self.decoded +=
            compressor.write(None, values.len(), &mut self.dictionary_page).map_err(|cause| cause.to_string())?;
        self.encodings.push(Encoding::PLAIN);
        Ok(())
    }

    fn end_page(&mut self, compressor: &mut Compressor) -> std::io::Result<()> {
        let (Leaf { column, width, .. }, page, has_deltas) = (self.leaf, &mut compressor.page, self.has_deltas());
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
                let width = bit_width(indexer.len().saturating_sub(1) as u64 | 1);
                page.push(width as u8);
                hybrid(indexes, width, page);
                if self.leaf.is_v1 { Encoding::PLAIN_DICTIONARY } else { Encoding::RLE_DICTIONARY }
            }
            (None, _) if has_deltas => {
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

    /// Once it has been [ended](Self::end_dictionary), writes the chunk, which starts at `offset` in its file. Gives its entry in the footer, and its buffers.
    pub(super) fn finish(
        mut self,
        offset: i64,
        compressor: &Compressor,
        out: &mut dyn Write,
    ) -> std::io::Result<(ColumnChunkMetaData, Buffers)> {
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

/// The `items` that are not among the `nulls`, which may be empty.
fn without<T: Copy>(mut items: Vec<T>, nulls: &[bool]) -> Vec<T> {
    let mut len = if nulls.is_empty() { items.len() } else { 0 };
    for (index, &is_null) in nulls.iter().enumerate() {
        items[len] = items[index];
        len += usize::from(!is_null);
    }
    items.truncate(len);
    items
}

fn present<'a>(values: Stored<'a>, nulls: &[bool]) -> Stored<'a> {
    match values {
        Stored::Words(words) => Stored::Words(without(words, nulls)),
        Stored::Bytes(Cells { bytes, spans }) => Stored::Bytes(Cells { bytes, spans: without(spans, nulls) }),
    }
}

/// The definition level of a null in a column whose values have the level `defined`.
pub(super) fn null_level(levels: &Levels, row: usize, is_optional: bool, defined: u8) -> Result<u8, String> {
    let own = || is_optional.then(|| defined - 1);
    let level = levels.lacking.get(row).copied().flatten().or_else(own);
    level.ok_or_else(|| "it has a null, which its type does not allow".into())
}
