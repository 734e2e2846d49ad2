//! Reads some columns of some rows of a row group, within the memory that all readers share.
//!
//! A reader holds a page and the dictionary of each leaf. Where those are too much, the largest pages are streamed. Where that is not
//! enough, some leaves are first decoded to a temporary file, one after another.

use std::cell::RefCell;
use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use arrow_schema::FieldRef;
use parquet::basic::Type as Physical;
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::chunk::Chunk;
use super::leaf::{ENTRY_BYTES, LeafReader};
use super::nested::{Depth, assemble};
use super::pages::Pages;
use super::physical::{LeafType, int96_nanos};
use super::pool::Pool;
use super::survey::{SMALL_PAGE, Survey, place};
use super::{Temporary, corrupt, explain, too_few_rows, too_large};
use crate::base::memory::{KIB, MIB, Turn};
use crate::format::parquet::footer::{File, FileSchema};
use crate::value::typed::{ColumnBatch, Decoded, Kind, Stored};
use crate::{Config, Result};

/// A batch has about so many bytes at most.
const BATCH_BYTES: u64 = MIB as u64 / 2;
/// A batch is there as entries, as series and as packed rows.
const BATCH_MEMORY: u64 = 4 * BATCH_BYTES;
/// Chunks of a local file that are no larger together are read in one call.
const SMALL_GROUP: u64 = 512 * KIB as u64;

pub(in crate::format::parquet) struct Group {
    pub(in crate::format::parquet) file: Arc<File>,
    pub(in crate::format::parquet) schema: Arc<FileSchema>,
    /// The footer of a file that has only this row group.
    pub(in crate::format::parquet) metadata: ParquetMetaData,
}

/// Decodes the columns of a row group, each only for the batches that need it.
pub(in crate::format::parquet) struct Reader {
    file: Arc<File>,
    columns: Vec<RefCell<Column>>,
    batch_rows: usize,
    /// About the bytes of a row in the leaves that are not measured.
    row_bytes: usize,
    _lease: Turn,
}

struct Column {
    /// The row that its decoders are at.
    next: u64,
    decoder: Decoder,
}

enum Decoder {
    /// It is not nested, and its pages are so small that a batch may have all of one.
    Flat(Box<Chunk>),
    /// Each leaf comes with whether its rows are measured before a batch is cut.
    Assembled(FieldRef, Vec<(LeafReader, bool)>),
}

/// A leaf that is to be read.
struct Wanted<'g> {
    /// The place of its column among those that are read.
    column: usize,
    chunk: &'g ColumnChunkMetaData,
    leaf: LeafType,
    survey: Survey,
}

impl Wanted<'_> {
    /// About the bytes that a row has of it, where they are longest.
    fn row_bytes(&self, rows: u64) -> u64 {
        let entries = (self.chunk.num_values() as u64).div_ceil(rows.max(1));
        let bytes = if self.leaf.kind.is_word() { 0 } else { self.survey.widest.max(self.leaf.width as u64) };
        (bytes + ENTRY_BYTES as u64).saturating_mul(entries)
    }

    /// The most bytes that the values of one batch can have, if `longest` is that of its dictionary's entries.
    fn worst_batch(&self, longest: u64, rows: u64) -> u64 {
        let (Survey { largest, total, .. }, entries) = (&self.survey, self.chunk.num_values() as u64);
        match (self.leaf.repeated, self.leaf.kind.is_word()) {
            _ if self.survey.shares_prefixes => u64::MAX,
            (0, true) => 0,
            (0, false) if self.leaf.defined <= 1 => (*largest).max(longest * rows),
            (0, false) => (*total).max(longest * rows),
            _ => entries.saturating_mul(longest + ENTRY_BYTES as u64).saturating_add(*total),
        }
    }
}

impl Group {
    fn rows(&self) -> u64 {
        self.metadata.row_group(0).num_rows() as u64
    }

    /// The leaves of the file's `columns`, which are in order.
    fn leaves(&self, columns: &[usize], config: &Config) -> io::Result<Vec<Wanted<'_>>> {
        let (parquet, mut wanted) = (self.metadata.file_metadata().schema_descr(), Vec::new());
        let chunks = self.metadata.row_group(0).columns().iter().enumerate();
        let mut chunks = chunks.map(|(leaf, chunk)| (parquet.get_column_root_idx(leaf), chunk)).peekable();
        for (column, &root) in columns.iter().enumerate() {
            while chunks.next_if(|(own, _)| *own < root).is_some() {}
            let field = &self.schema.fields[root];
            for kind in field.kind.leaves() {
                let (_, chunk) =
                    chunks.next_if(|(own, _)| *own == root).ok_or_else(|| corrupt("a column is missing"))?;
                let legacy = self.schema.is_legacy.then(|| field.name.clone());
                let leaf = LeafType { legacy, ..LeafType::new(kind, chunk.column_descr(), config.max_record()) };
                wanted.push(Wanted { column, chunk, leaf, survey: Survey::default() });
            }
        }
        Ok(wanted)
    }

    /// The reader of some `rows` of the file's `columns`, which are in order.
    pub(in crate::format::parquet) fn reader(
        &self,
        columns: &[usize],
        rows: Range<u64>,
        pool: &Arc<Pool>,
        config: &Arc<Config>,
    ) -> Result<Reader> {
        self.open(columns, rows, pool, config).map_err(|cause| explain(cause, &self.file.name))
    }

    fn open(&self, columns: &[usize], rows: Range<u64>, pool: &Arc<Pool>, config: &Arc<Config>) -> io::Result<Reader> {
        let (mut wanted, fair_share) =
            (self.leaves(columns, config)?, pool.size() / config.max_threads().min(4) as u64);
        let places = wanted.iter().map(|own| place(&self.file, own.chunk)).collect::<io::Result<Vec<_>>>()?;
        let stored = places.iter().map(|place| place.end - place.start).sum::<u64>();
        let is_remote = crate::io::store::is_remote(&self.file.name) && rows.end - rows.start == self.rows();
        let is_fetched = stored <= if is_remote { fair_share / 2 } else { SMALL_GROUP };
        // What is fetched is held before the rest of the need is known, so a large fetch takes a whole share at once.
        let early_lease = (is_fetched && stored > SMALL_GROUP).then(|| pool.lease(fair_share));
        let pages = Pages::new(&self.file, if is_fetched { places } else { Vec::new() }, pool, config)?;
        for own in &mut wanted {
            own.survey = Survey::of(&pages, own.chunk, self.rows())?;
        }

        // A page is there twice while it is decompressed, and a batch may be copied twice with all the bytes of one.
        let largest = wanted.iter().map(|own| own.survey.largest.max(own.survey.dictionary)).max().unwrap_or(0);
        let fixed = |page: u64| BATCH_MEMORY + 2 * largest.min(page) + if is_fetched { stored } else { 0 };
        let need =
            |limits: [u64; 2]| fixed(limits[1]) + wanted.iter().map(|own| own.survey.memory(limits)).sum::<u64>();
        let mut limits = [pool.size() / 4, (fair_share / 4).max(SMALL_PAGE)];
        while need(limits) > fair_share && limits[1] / 2 >= SMALL_PAGE {
            limits[1] /= 2;
        }
        let (mut memory, heaviest) =
            (need(limits), wanted.iter().map(|own| own.survey.memory(limits)).max().unwrap_or(0));
        if heaviest > pool.size() {
            return Err(too_large("decoding one column takes", heaviest / 2));
        }
        let lease = early_lease.filter(|_| memory <= fair_share).unwrap_or_else(|| pool.lease(memory));
        let mut is_staged = vec![false; wanted.len()];
        if memory > pool.size() && wanted.len() > 1 {
            let mut order: Vec<_> = (0..wanted.len()).collect();
            order.sort_by_key(|&index| wanted[index].survey.memory(limits));
            while let Some(index) = order.pop().filter(|_| memory + heaviest > pool.size()) {
                (is_staged[index], memory) = (true, memory - wanted[index].survey.memory(limits));
            }
        }
        self.decoders(&pages, wanted.into_iter().zip(is_staged).collect(), (columns, rows), limits, lease)
    }

    /// The reader of the `wanted` leaves, each of which comes with whether it is staged.
    fn decoders(
        &self,
        pages: &Arc<Pages>,
        wanted: Vec<(Wanted<'_>, bool)>,
        (roots, rows): (&[usize], Range<u64>),
        [dictionary_limit, page_limit]: [u64; 2],
        lease: Turn,
    ) -> io::Result<Reader> {
        let row_bytes = wanted.iter().fold(1_u64, |sum, (own, _)| sum.saturating_add(own.row_bytes(self.rows())));
        let batch_rows = (BATCH_BYTES / row_bytes).clamp(1, ColumnBatch::ROWS as u64);
        let (file, config, count) = (self.file.clone(), &pages.config, wanted.len() as u64);
        let mut reader =
            Reader { file, columns: Vec::new(), batch_rows: batch_rows as usize, row_bytes: 0, _lease: lease };
        let staging = wanted.iter().any(|own| own.1).then(|| Temporary::new(config).map(Rc::new)).transpose()?;
        // The batches of all the leaves that are not measured can be no larger together than two pages.
        let mut room = 2 * page_limit;
        for (own, is_staged) in wanted {
            config.cancel.check().map_err(io::Error::other)?;
            let (survey, field) = (&own.survey, &self.schema.stored.fields()[roots[own.column]]);
            let holding = (survey.longest_held(page_limit), survey.holds_dictionary(dictionary_limit));
            let mut chunk =
                Chunk::new(pages, own.leaf.clone(), (survey.place.clone(), own.chunk.compression_codec()), holding);
            let has_long_entries = survey.dictionary > 0 && !own.leaf.kind.is_word() && !is_staged;
            let longest = if has_long_entries { chunk.dictionary()?.longest as u64 } else { 0 };
            let (worst, own_bytes) = (own.worst_batch(longest, batch_rows), own.row_bytes(self.rows()));
            let is_measured = is_staged || worst > room;
            if !is_measured {
                room -= worst.min(room / 8);
                reader.row_bytes += own_bytes as usize;
            }
            if !is_measured && !field.data_type().is_nested() {
                reader.columns.push(RefCell::new(Column { next: 0, decoder: Decoder::Flat(Box::new(chunk)) }));
                continue;
            }
            let share = BATCH_BYTES / count + own_bytes.saturating_mul(BATCH_BYTES) / row_bytes;
            let mut leaf = LeafReader::new(chunk, share.clamp(256, BATCH_BYTES) as usize);
            leaf.skip(rows.start)?;
            if let Some(file) = staging.as_ref().filter(|_| is_staged) {
                leaf = leaf.stage(rows.end - rows.start, file)?;
            }
            match reader.columns.get_mut(own.column).map(|column| &mut column.get_mut().decoder) {
                Some(Decoder::Assembled(_, leaves)) => leaves.push((leaf, is_measured)),
                _ => {
                    let decoder = Decoder::Assembled(field.clone(), vec![(leaf, is_measured)]);
                    reader.columns.push(RefCell::new(Column { next: rows.start, decoder }));
                }
            }
        }
        Ok(reader)
    }

    /// Opens one leaf by itself, whose values are to be read as a `kind`.
    fn chunk(&self, chunk: &ColumnChunkMetaData, kind: &Kind, config: &Config) -> io::Result<(Chunk, Survey)> {
        let (config, limit) = (Arc::new(config.clone()), config.max_record() as u64);
        let pages = Pages::new(&self.file, Vec::new(), &Pool::new(limit), &config)?;
        let (survey, leaf) =
            (Survey::of(&pages, chunk, self.rows())?, LeafType::new(kind, chunk.column_descr(), limit as usize));
        let (memory, holding) =
            (survey.memory([limit; 2]), (survey.longest_held(limit), survey.holds_dictionary(limit)));
        if memory > 4 * limit {
            return Err(too_large("decoding one column takes", memory / 4));
        }
        Ok((Chunk::new(&pages, leaf, (survey.place.clone(), chunk.compression_codec()), holding), survey))
    }

    /// Calls `each` with the nanoseconds since 1970 of every INT96 time.
    pub(in crate::format::parquet) fn visit_int96(&self, config: &Config, mut each: impl FnMut(i128)) -> Result<()> {
        let mut chunks = self.metadata.row_group(0).columns().iter().filter(|own| own.column_type() == Physical::INT96);
        let visited = chunks.try_for_each(|chunk| {
            let (mut leaf, mut left) =
                (LeafReader::new(self.chunk(chunk, &Kind::Binary, config)?.0, 64 * KIB), self.rows());
            while left > 0 {
                let rows = leaf.fit(left.min(ColumnBatch::ROWS as u64) as usize)?;
                if let Stored::Bytes(times) = leaf.take(rows)?.values {
                    times.iter().map(int96_nanos).for_each(&mut each);
                }
                left -= rows as u64;
            }
            Ok(())
        });
        visited.map_err(|cause| explain(cause, &self.file.name))
    }

    /// The dictionary of a `leaf` of strings, if it has one of no more than so many `bytes`.
    pub(in crate::format::parquet) fn dictionary(
        &self,
        leaf: usize,
        bytes: usize,
        config: &Config,
    ) -> Result<Option<Vec<Vec<u8>>>> {
        let read = |chunk| {
            let (mut chunk, survey) = self.chunk(chunk, &Kind::Binary, config)?;
            let entries =
                if (1..=bytes as u64).contains(&survey.dictionary) { chunk.dictionary()?.entries() } else { None };
            Ok(entries.map(|own| own.series().into_cells().iter().take(own.null() as usize).map(Vec::from).collect()))
        };
        self.metadata
            .row_group(0)
            .columns()
            .get(leaf)
            .map_or(Ok(None), read)
            .map_err(|cause| explain(cause, &self.file.name))
    }
}

impl Column {
    fn seek(&mut self, row: u64) -> io::Result<()> {
        let rows = row - std::mem::replace(&mut self.next, row);
        match &mut self.decoder {
            Decoder::Flat(chunk) => chunk.skip(rows),
            Decoder::Assembled(_, leaves) => leaves.iter_mut().try_for_each(|(leaf, _)| leaf.skip(rows)),
        }
    }

    /// How many of `rows` may be one batch, and about the bytes that it has measured of each.
    fn fit(&mut self, start: u64, mut rows: usize) -> io::Result<(usize, usize)> {
        if matches!(&self.decoder, Decoder::Assembled(_, leaves) if leaves.iter().all(|own| !own.1)) {
            return Ok((rows, 0));
        }
        self.seek(start)?;
        let mut bytes = 0;
        match &mut self.decoder {
            Decoder::Flat(chunk) => rows = rows.min(chunk.left_in_page()?),
            Decoder::Assembled(_, leaves) => {
                for (leaf, _) in leaves.iter_mut().filter(|(_, is_measured)| *is_measured) {
                    rows = leaf.fit(rows)?;
                    bytes += leaf.row_bytes();
                }
            }
        }
        if rows > 0 { Ok((rows, bytes)) } else { Err(too_few_rows()) }
    }

    fn take(&mut self, start: u64, rows: usize) -> io::Result<Decoded> {
        self.seek(start)?;
        self.next += rows as u64;
        let (field, leaves) = match &mut self.decoder {
            Decoder::Flat(chunk) => return chunk.rows(rows),
            Decoder::Assembled(field, leaves) => (field, leaves),
        };
        let leaves = leaves.iter_mut().map(|(own, _)| Ok((own.take(rows)?, own.leaf.defined)));
        let series = assemble(field, Depth::default(), &mut leaves.collect::<io::Result<Vec<_>>>()?.into_iter())?;
        if series.len() == rows { Ok(Decoded::Plain(series)) } else { Err(too_few_rows()) }
    }
}

impl Reader {
    /// The number of the first of `rows` that make a batch, and about the bytes of one of them.
    pub(in crate::format::parquet) fn fit(&self, rows: Range<u64>, longest_row: usize) -> Result<(usize, usize)> {
        let (mut len, mut bytes) = ((rows.end - rows.start).min(self.batch_rows as u64) as usize, 0);
        for column in &self.columns {
            let own = column.borrow_mut().fit(rows.start, len).map_err(|cause| explain(cause, &self.file.name))?;
            (len, bytes) = (own.0, bytes + own.1);
        }
        if bytes > longest_row {
            return Err(explain(too_large("a row has", bytes as u64), &self.file.name));
        }
        Ok((len, bytes + self.row_bytes))
    }

    /// One of its columns in the batch that has just been [cut](Self::fit).
    pub(in crate::format::parquet) fn take(&self, column: usize, start: u64, rows: usize) -> Result<Decoded> {
        self.columns[column].borrow_mut().take(start, rows).map_err(|cause| explain(cause, &self.file.name))
    }
}
