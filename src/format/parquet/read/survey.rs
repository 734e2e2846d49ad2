//! Checks the page headers of a column chunk before any page is decoded, and finds the memory that decoding takes.

use std::io;
use std::ops::Range;

use parquet::basic::CompressionCodec as Codec;
use parquet::file::metadata::ColumnChunkMetaData;

use super::corrupt;
use super::pages::Pages;
use crate::Error;
use crate::base::memory::KIB;
use crate::format::parquet::footer::File;
use crate::format::parquet::thrift::{Encoding, PageKind};
use crate::value::typed::Entries;

/// A page of up to this size is never streamed.
pub(super) const SMALL_PAGE: u64 = 256 * KIB as u64;

#[derive(Default)]
pub(super) struct Survey {
    pub(super) place: Range<u64>,
    /// The bytes and the number of the entries of its dictionary.
    pub(super) dictionary: u64,
    entries: u64,
    /// The bytes of its largest page of values, and of all those pages.
    pub(super) largest: u64,
    pub(super) total: u64,
    /// The bytes of a value, in the page where they are longest on average.
    pub(super) widest: u64,
    /// What it takes to stream any of its pages.
    stream: u64,
    /// What the lengths of a page's values take, where those come before them.
    lengths: u64,
    /// Whether a value can repeat a part of the one before it, and so be longer than its page shows.
    pub(super) shares_prefixes: bool,
}

/// Where a column chunk lies in its file.
pub(super) fn place(file: &File, chunk: &ColumnChunkMetaData) -> io::Result<Range<u64>> {
    let refused = |why: String| Err(io::Error::other(Error::data(why)));
    if let codec @ (Codec::BROTLI | Codec::LZO) = chunk.compression_codec() {
        return refused(format!("its pages are compressed with {codec:?}, which cannot be read"));
    }
    if let Some(path) = chunk.file_path().filter(|path| !path.is_empty()) {
        return refused(format!("it only describes rows that are in {path}"));
    }
    // Some writers give a chunk with no dictionary the offset 0 for it, where no page can lie.
    let start = chunk.dictionary_page_offset().filter(|&at| at != 0).unwrap_or(chunk.data_page_offset());
    let place = u64::try_from(start).ok().zip(u64::try_from(chunk.compressed_size()).ok());
    let place = place.map(|(start, len)| start..start + len).filter(|place| place.end <= file.end);
    place.ok_or_else(|| corrupt(format!("column {} lies outside it", chunk.column_path().string())))
}

impl Survey {
    /// That of a `chunk` that has so many `rows`.
    pub(super) fn of(pages: &Pages, chunk: &ColumnChunkMetaData, rows: u64) -> io::Result<Self> {
        let wrong = || corrupt(format!("the pages of column {} do not add up", chunk.column_path().string()));
        let mut survey = Self { place: place(&pages.file, chunk)?, ..Self::default() };
        let (mut rest, mut values) = (survey.place.clone(), 0);
        while !rest.is_empty() {
            let (header, place) = pages.header(rest.clone())?;
            let (len, is_first) = (header.decoded.max(header.stored), rest.start == survey.place.start);
            match header.kind {
                _ if header.decoded as i64 > chunk.uncompressed_size() => return Err(wrong()),
                PageKind::Dictionary if !is_first || header.values > 8 * header.decoded + 1 => return Err(wrong()),
                PageKind::Dictionary => (survey.dictionary, survey.entries) = (len, header.values),
                PageKind::Other => {}
                PageKind::Data | PageKind::DataV2 => {
                    (survey.largest, survey.total) = (survey.largest.max(len), survey.total + len);
                    (survey.widest, values) = (survey.widest.max(len / header.values.max(1)), values + header.values);
                }
            }
            if matches!(header.encoding, Encoding::DeltaLengths | Encoding::DeltaPrefixes) {
                survey.lengths = survey.lengths.max(16 * header.values);
                survey.shares_prefixes |= header.encoding == Encoding::DeltaPrefixes;
            }
            if len > SMALL_PAGE {
                let levels = header.level_bytes.iter().sum::<u64>();
                let codec = if header.is_compressed { chunk.compression_codec() } else { Codec::UNCOMPRESSED };
                let memory = pages.stream_memory(place.start + levels..place.end, codec, header.decoded - levels)?;
                survey.stream = survey.stream.max(memory.unwrap_or(2 * len));
            }
            rest.start = place.end;
        }
        let is_flat = chunk.column_descr().max_rep_level() == 0;
        if values != chunk.num_values() as u64 || values < rows || (is_flat && values != rows) {
            return Err(wrong());
        }
        Ok(survey)
    }

    /// The largest of its pages that is held whole, if those over `limit` are streamed where that takes less.
    pub(super) fn longest_held(&self, limit: u64) -> u64 {
        limit.max(self.stream).max(SMALL_PAGE)
    }

    /// What its reader holds, if it has these `limits` for a whole dictionary and a whole page.
    pub(super) fn memory(&self, [dictionary, page]: [u64; 2]) -> u64 {
        // A frame keeps other forms of the entries of a small dictionary, and what tests have given for them.
        let views = if self.entries as usize <= Entries::MOST { 24 * self.entries } else { 0 };
        let dictionary = if self.holds_dictionary(dictionary) { self.dictionary + 8 * self.entries + views } else { 0 };
        let held = self.largest.min(self.longest_held(page));
        let held = if dictionary == 0 && self.dictionary > 0 { held.max(self.stream) } else { held };
        dictionary + held + held / 4 + self.lengths + 2 * KIB as u64
    }

    pub(super) fn holds_dictionary(&self, limit: u64) -> bool {
        self.dictionary + 8 * self.entries <= limit
    }
}
