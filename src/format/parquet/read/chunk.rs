//! Reads a column chunk from page to page. A page is decompressed only if one of its values is asked for.
//!
//! An *entry* is one pair of levels. It has a value unless it is null, or stands for a list that is null or empty.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use parquet::basic::CompressionCodec as Codec;

use super::body::Body;
use super::corrupt;
use super::dictionary::Dictionary;
use super::integers::Hybrid;
use super::pages::Pages;
use super::physical::LeafType;
use super::values::Values;
use crate::Error;
use crate::format::parquet::thrift::{Encoding, PageHeader, PageKind};
use crate::value::typed::{Coded, Decoded, Series, Stored};

pub(super) struct Chunk {
    pages: Arc<Pages>,
    pub(super) leaf: LeafType,
    codec: Codec,
    /// A longer page is streamed.
    longest_held: u64,
    holds_dictionary: bool,
    /// Where its pages lie, and those that come after the current one.
    place: Range<u64>,
    rest: Range<u64>,
    dictionary: Option<Dictionary>,
    /// The current page, once it has been opened, and its header and place.
    page: Option<Page>,
    current: (PageHeader, Range<u64>),
    /// The entries of that page that are still to come, and those before them that its decoders have yet to pass over.
    left: usize,
    skipped: usize,
}

struct Page {
    repetitions: Hybrid<u8>,
    definitions: Hybrid<u8>,
    values: Values,
}

/// How many of some definition `levels` have a value.
#[inline]
pub(super) fn count_of(levels: &[u8], level: u8) -> usize {
    memchr::memchr_iter(level, levels).count()
}

impl Chunk {
    pub(super) fn new(
        pages: &Arc<Pages>,
        leaf: LeafType,
        (place, codec): (Range<u64>, Codec),
        (longest_held, holds_dictionary): (u64, bool),
    ) -> Self {
        let (pages, rest, (dictionary, page, current, left, skipped)) =
            (pages.clone(), place.clone(), Default::default());
        Self {
            pages,
            leaf,
            codec,
            longest_held,
            holds_dictionary,
            place,
            rest,
            dictionary,
            page,
            current,
            left,
            skipped,
        }
    }

    /// How many entries can be read before a page ends. It is zero only at the end of the chunk.
    pub(super) fn left_in_page(&mut self) -> io::Result<usize> {
        while self.left == 0 && !self.rest.is_empty() {
            (self.page, self.skipped, self.current) = (None, 0, self.pages.header(self.rest.clone())?);
            let (header, place) = &self.current;
            self.left =
                if matches!(header.kind, PageKind::Data | PageKind::DataV2) { header.values as usize } else { 0 };
            self.rest.start = place.end;
        }
        Ok(self.left)
    }

    pub(super) fn skip(&mut self, mut entries: u64) -> io::Result<()> {
        while entries > 0 {
            let len @ 1.. = entries.min(self.left_in_page()? as u64) as usize else {
                return Err(super::too_few_rows());
            };
            (self.left, self.skipped, entries) = (self.left - len, self.skipped + len, entries - len as u64);
        }
        Ok(())
    }

    pub(super) fn dictionary(&mut self) -> io::Result<&Dictionary> {
        if let Some(dictionary) = self.dictionary.take() {
            return Ok(self.dictionary.insert(dictionary));
        }
        let (header, place) = self.pages.header(self.place.clone())?;
        if header.kind != PageKind::Dictionary {
            return Err(corrupt("a page refers to a dictionary that is not there"));
        }
        header.checksum.map_or(Ok(()), |checksum| self.pages.check(place.clone(), checksum))?;
        let (config, len) = (&self.pages.config, header.values as usize);
        let body = self.body(place, self.codec, header.decoded, self.holds_dictionary)?;
        let values = Values::new(body, (Encoding::Plain, header.values), &self.leaf, config)?;
        Ok(self.dictionary.insert(match self.holds_dictionary {
            true => Dictionary::held(values, len, &self.leaf)?,
            false => Dictionary::spilled(values, len, &self.leaf, config)?,
        }))
    }

    fn body(&self, place: Range<u64>, codec: Codec, len: u64, is_held: bool) -> io::Result<Body> {
        match is_held || len.max(place.end - place.start) <= self.longest_held {
            true => self.pages.whole(place, codec, len as usize),
            false => self.pages.streamed(place, codec, len),
        }
    }

    fn open(&self) -> io::Result<Page> {
        let ((header, place), config) = (&self.current, &self.pages.config);
        header.checksum.map_or(Ok(()), |checksum| self.pages.check(place.clone(), checksum))?;
        // The second version has its levels before what is compressed.
        let level_bytes: u64 = header.level_bytes.iter().sum();
        let codec = if header.is_compressed { self.codec } else { Codec::UNCOMPRESSED };
        let mut body = self.body(place.start + level_bytes..place.end, codec, header.decoded - level_bytes, false)?;
        let mut outside = self.pages.stored(place.start..place.start + level_bytes);
        let mut levels = |index: usize, highest: u8| {
            let width = (u8::BITS - highest.leading_zeros()) as usize;
            let own = match header.kind {
                PageKind::DataV2 => outside.split_off(header.level_bytes[index], config)?,
                _ if highest == 0 => Body::default(),
                _ if header.level_encodings[index] != Encoding::Rle => {
                    let why = "its levels are BIT_PACKED, on whose order of bits writers have disagreed";
                    return Err(io::Error::other(Error::data(why)));
                }
                _ => body.number(4).and_then(|len| body.split_off(len, config))?,
            };
            if highest == 0 { Ok(Hybrid::zeros()) } else { Hybrid::new(own, width) }
        };
        let (repetitions, definitions) = (levels(0, self.leaf.repeated)?, levels(1, self.leaf.defined)?);
        Ok(Page {
            repetitions,
            definitions,
            values: Values::new(body, (header.encoding, header.values), &self.leaf, config)?,
        })
    }

    /// The current page, with its decoders at the next entry.
    fn page(&mut self) -> io::Result<(&mut Page, &LeafType)> {
        let page = match self.page.take() {
            Some(page) => page,
            None => self.open()?,
        };
        let (page, mut levels, mut values) = (self.page.insert(page), Vec::new(), 0);
        while let len @ 1.. = self.skipped.min(8192) {
            page.definitions.read(len, &mut levels)?;
            (values, self.skipped) = (values + count_of(&levels, self.leaf.defined), self.skipped - len);
            levels.clear();
        }
        page.values.skip(values, &self.leaf).map(|()| (page, &self.leaf))
    }

    /// Appends the levels of so many `entries` of the current page. Their [values](Self::values) have to be read before the next.
    pub(super) fn levels(
        &mut self,
        entries: usize,
        repetitions: &mut Vec<u8>,
        definitions: &mut Vec<u8>,
    ) -> io::Result<()> {
        let (page, leaf) = self.page()?;
        page.repetitions.read(if leaf.repeated > 0 { entries } else { 0 }, repetitions)?;
        page.definitions.read(entries, definitions)?;
        self.left -= entries;
        Ok(())
    }

    /// The next `count` values of the current page; or fewer, but at least one, if they take more than `limit` bytes.
    pub(super) fn values(&mut self, count: usize, limit: usize) -> io::Result<Stored<'static>> {
        if self.current.0.encoding != Encoding::Dictionary || count == 0 {
            let (page, leaf) = self.page()?;
            return leaf.typed(page.values.read(count, limit, leaf)?);
        }
        let fitting = (limit / self.dictionary()?.longest.max(1)).max(1);
        let codes = self.codes(count.min(fitting))?;
        self.dictionary.as_ref().map_or_else(|| Err(super::too_few_rows()), |own| own.gather(&codes, &self.leaf))
    }

    fn codes(&mut self, count: usize) -> io::Result<Vec<u32>> {
        let mut codes = Vec::new();
        if let Values::Codes(own) = &mut self.page()?.0.values {
            own.read(count, &mut codes)?;
        }
        self.dictionary()?.check(&codes).map(|()| codes)
    }

    /// The next `rows` of a column that is not nested, which lie in the current page.
    pub(super) fn rows(&mut self, rows: usize) -> io::Result<Decoded> {
        let (mut levels, defined) = (Vec::new(), self.leaf.defined);
        let definitions = &mut self.page()?.0.definitions;
        if !definitions.skip_run_of(defined, rows) {
            definitions.read(rows, &mut levels)?;
        }
        self.left -= rows;
        let count = rows - levels.len() + count_of(&levels, defined);
        let nulls: Vec<_> =
            if count < rows { levels.iter().map(|&level| level != defined).collect() } else { Vec::new() };
        if self.current.0.encoding == Encoding::Dictionary
            && count > 0
            && let Some(entries) = self.dictionary()?.entries().cloned()
        {
            return Ok(Decoded::Coded(Coded::new(entries, self.codes(count)?, &nulls)));
        }
        Ok(Decoded::Plain(Series::spread(self.values(count, usize::MAX)?, nulls)))
    }
}
