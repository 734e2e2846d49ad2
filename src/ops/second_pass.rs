//! Gives records back in input order, after a job has chosen among them by their positions alone.
//!
//! Files are read a second time, with no shuffle. What can be read only once is copied during the first pass. The choice
//! is a sorted list of positions, each with a checksum by which a record that has changed between the passes shows.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::deliver::Destination;
use super::input::{Scan, ScanSplit, TableInput};
use super::plan::handover::Rows;
use super::plan::run::Run;
use super::plan::step::Request;
use super::projection::ProjectedRow;
use super::scratch::{Scratch, Width};
use super::sort::Records;
use super::source::{FrameMapper, Reader, Source, each_row};
use super::tables::Tables;
use crate::frame::Frame;
use crate::table::Need;
use crate::{Batch, Config, Data, Emitter, Error, ErrorKind, Identity, Input, InputSize};
use crate::{Format, Job, Output, PartWriter, Report, Result, TaskResult};

pub(super) type Checksum = [u8; 4];
/// An entry of the list is a position and a checksum.
const ENTRY: usize = 12;
const CHANGED: &str = "it changed while the job ran; --no-mmap reads it only once";

#[inline(always)]
pub(super) fn checksum(frame: &Frame<'_>, row: usize) -> Checksum {
    // The first pass over Parquet reads only some columns. A change shows in the footer.
    if frame.batch.schema().format == Format::Parquet {
        return Checksum::default();
    }
    (foldhash::fast::FixedState::default().hash_one(frame.record(row)) as u32).to_le_bytes()
}

pub(super) struct SecondPass {
    source: Source,
    origin: Origin,
    list: Scratch,
}

enum Origin {
    /// With a source that does not parse them, if the records are JSON and that need not be.
    Files(TableInput, Option<Box<Source>>),
    /// For each output, an entry for each frame, in no set order. It has the position, the length and the bytes of each row.
    Copies(Vec<(Source, Scratch)>),
}

/// What has to be done before the second pass can start.
pub(super) type Preparation = Box<dyn FnOnce(&Config) -> Result<()> + Send>;

impl SecondPass {
    /// A pass that reads the files of `source` again, unless it has none, or they cannot be read again or are not worth it.
    pub(super) fn over_files(source: &Source, run: &Arc<Run>) -> Result<Option<Self>> {
        let (config, tables) = (&run.config(), source.tables());
        let files = if source.step().is_none() { source.files().pinned(config)? } else { None };
        let Some(files) = files else { return Ok(None) };
        // Unless its values decide whether it counts, a record of JSON need not be parsed again.
        let is_unparsed = source.format() == Format::JsonLines && tables.filters.is_empty() && !tables.skip_bad;
        let unparsed = || {
            let tables = Tables { lets: Vec::new(), ..tables.clone() };
            Reader::new(&tables, &Request::alone(&Destination::default(), run))?.open(Rows::Moved).map(Box::new)
        };
        let origin = Origin::Files(files, is_unparsed.then(unparsed).transpose()?);
        Ok(Some(Self { source: source.clone(), origin, list: Scratch::new(config) }))
    }

    /// A pass over copies of the rows of each of some `outputs`, which have one input.
    pub(super) fn over_copies<'s>(outputs: impl Iterator<Item = &'s Source>, config: &Config) -> Self {
        let copies: Vec<_> = outputs.map(|output| (output.clone(), Scratch::new(config))).collect();
        let source = copies[0].0.clone();
        let source = if copies.len() > 1 { source.needing(Need::Records) } else { source };
        Self { source, origin: Origin::Copies(copies), list: Scratch::new(config) }
    }

    /// The first pass.
    pub(super) fn first<K: Data + ?Sized, V: Data + ?Sized>(
        &self,
        run: &Arc<Run>,
        mut mapper: impl FrameMapper<K, V> + 'static,
    ) -> Result<Job<'static, K, V>> {
        let (pipeline, copies) = match &self.origin {
            Origin::Files(files, _) => (self.source.pipeline_of(files.again(&self.source)), Vec::new()),
            Origin::Copies(copies) => (self.source.pipeline(run)?, copies.clone()),
        };
        Ok(pipeline.job(move |frame: &Frame<'_>, out: &mut Emitter<'_, K, V>| {
            copies.iter().try_for_each(|(output, copy)| add_to_copy(frame, output, copy))?;
            mapper.map(frame, out)
        }))
    }

    /// What makes the list from a job's positions and [checksums](checksum).
    pub(super) fn lister(&self) -> impl FnOnce(Job<'_, u64, [u8]>, &Config) -> Result<Report> + use<> {
        let list = self.list.clone();
        move |chosen: Job<'_, u64, [u8]>, config: &Config| {
            let entry = |position: &u64, checksum: &[u8], out: &mut PartWriter<'_>| -> TaskResult {
                out.put(&position.to_ne_bytes())?;
                Ok(out.put(checksum)?)
            };
            chosen.reduce(Identity).write(config, Output::writer(list, entry))
        }
    }

    /// The bytes that it has put in temporary files.
    pub(super) fn spilled(&self) -> u64 {
        let copies = if let Origin::Copies(copies) = &self.origin { &copies[..] } else { &[] };
        self.list.spilled() + copies.iter().map(|(_, copy)| copy.spilled()).sum::<u64>()
    }

    /// The job whose rows are the records that are `listed`, or all the others, as the output with that `index` has them.
    ///
    /// It runs `first`, which has to make the list, once it has opened its output. So an output that cannot be written
    /// is found out before any work is done.
    pub(super) fn records(
        &self,
        (index, output): (usize, &Source),
        listed: bool,
        to: &Destination,
        first: Preparation,
    ) -> Result<Job<'static, [u8], ()>> {
        let read = self.source.clone();
        let first: Preparation = Box::new(move |config| {
            first(config)?;
            read.settle_skipped();
            read.check()
        });
        let by_position = match &self.origin {
            Origin::Files(files, unparsed) => {
                let is_whole = output.projection.is_none() && output.handover.is_none();
                let need = if output.need == Need::Records { Need::Fields } else { output.need };
                let source = unparsed.as_deref().filter(|_| is_whole).unwrap_or(output).clone().needing(need);
                let progress = Arc::new(Progress { list: self.list.clone(), found: 0.into(), unfinished: 1.into() });
                let input = Watched { files: source.scan(files.again(&source)), listed, progress: progress.clone() };
                let filter = Filter { source: source.clone(), cursor: Cursor::new(&self.list), listed, progress };
                let files = Prepared { first: Some(first), input };
                if !to.has_parts() {
                    return Ok(Job::map(files, source.mapper(filter)));
                }
                Job::map(files, source.mapper(filter))
            }
            Origin::Copies(copies) => {
                let (copy, list) = (copies[index].1.entries(0..u64::MAX, Width::Stated), self.list.clone());
                let filter = move |_: u64, entry: &[u8], out: &mut Emitter<'_, u64, [u8]>| {
                    let (mut cursor, mut rest) = (Cursor::new(&list), &entry[8..]);
                    while let Some((head, after)) = rest.split_first_chunk::<16>() {
                        let [position, len] = bytemuck::pod_read_unaligned::<[u64; 2]>(head);
                        if cursor.find(position)?.is_some() == listed {
                            out.emit(position, &after[..len as usize])?;
                        }
                        rest = &after[len as usize..];
                    }
                    Ok(())
                };
                Job::map(Prepared { first: Some(first), input: copy }, filter)
            }
        };
        Ok(to.divide::<u64, [u8]>(by_position).reduce(Records { unique: false }))
    }
}

fn add_to_copy(frame: &Frame<'_>, output: &Source, copy: &Scratch) -> Result<()> {
    let mut entry = vec![0; 8];
    for (row, record) in output.project(frame)?.into_cells(frame.len())?.iter().enumerate() {
        entry.extend_from_slice(bytemuck::bytes_of(&[frame.position(row), record.len() as u64]));
        entry.extend_from_slice(record);
    }
    let len = entry.len() as u64;
    entry[..8].copy_from_slice(&len.to_ne_bytes());
    copy.append(&entry).map(drop)
}

/// Looks up rising positions in the list.
#[derive(Clone)]
struct Cursor {
    list: Scratch,
    /// Some entries, of which those before `next` have been passed.
    window: Vec<[u8; ENTRY]>,
    next: usize,
    /// The number of the entry after the window, once the first position has been looked up.
    end: Option<u64>,
}

impl Cursor {
    const WINDOW: u64 = 1024;

    fn new(list: &Scratch) -> Self {
        Self { list: list.clone(), window: Vec::new(), next: 0, end: None }
    }

    /// The checksum that the list has for `position`.
    #[inline(always)]
    fn find(&mut self, position: u64) -> Result<Option<Checksum>> {
        while self.next < self.window.len() || self.refill(position)? {
            let (listed, checksum) = self.window[self.next].split_at(8);
            match bytemuck::pod_read_unaligned::<u64>(listed) {
                listed if listed < position => self.next += 1,
                listed => return Ok((listed == position).then(|| bytemuck::pod_read_unaligned(checksum))),
            }
        }
        Ok(None)
    }

    /// Reads more entries, and tells whether there were any.
    #[inline(never)]
    fn refill(&mut self, position: u64) -> Result<bool> {
        let len = self.list.len() / ENTRY as u64;
        let (mut low, mut high) = self.end.map_or((0, len), |end| (end, end));
        while low < high {
            let middle = low.midpoint(high);
            if self.list.get::<u64>(middle * ENTRY as u64)? < position { low = middle + 1 } else { high = middle }
        }
        self.window.resize((len - low).min(Self::WINDOW) as usize, [0; ENTRY]);
        (self.next, self.end) = (0, Some(low + self.window.len() as u64));
        self.list.read_at(self.window.as_flattened_mut(), low * ENTRY as u64)?;
        Ok(!self.window.is_empty())
    }
}

/// How far the files have been read again.
struct Progress {
    list: Scratch,
    /// The listed records that have been met.
    found: AtomicU64,
    /// The splits that have not been mapped to their end, and one more while there may be further splits.
    unfinished: AtomicU64,
}

impl Progress {
    fn has_found_all(&self) -> bool {
        self.found.load(Relaxed) == self.list.len() / ENTRY as u64
    }

    /// Whoever finishes last fails if a listed record was not where it had been.
    fn finish_one(&self) -> Result<()> {
        if self.unfinished.fetch_sub(1, std::sync::atomic::Ordering::AcqRel) == 1 && !self.has_found_all() {
            return Err(Error::new(ErrorKind::Io, format!("cannot read the input: {CHANGED}")));
        }
        Ok(())
    }
}

/// Emits the records that are `listed`, or the others: as rows, or under their positions.
#[derive(Clone)]
struct Filter {
    source: Source,
    cursor: Cursor,
    listed: bool,
    progress: Arc<Progress>,
}

impl Filter {
    fn wanted_rows<K: Data + ?Sized, V: Data + ?Sized>(
        &mut self,
        frame: &Frame<'_>,
        out: &mut Emitter<'_, K, V>,
        emit: impl Fn(u64, ProjectedRow<'_, '_>, &mut Emitter<'_, K, V>) -> TaskResult,
    ) -> TaskResult {
        let (mut found, mut is_wanted) = (0, vec![false; frame.len()]);
        for (row, is_wanted) in is_wanted.iter_mut().enumerate() {
            let listed = self.cursor.find(frame.position(row))?;
            if listed.is_some_and(|listed| listed != checksum(frame, row)) {
                let file = out.task().file().unwrap_or("the input".as_ref());
                return Err(Error::io("read", file, std::io::Error::other(CHANGED)).into());
            }
            found += u64::from(listed.is_some());
            *is_wanted = listed.is_some() == self.listed;
        }
        let wanted = frame.filter(&is_wanted);
        let records = self.source.project(&wanted)?;
        each_row(
            &wanted,
            #[inline(always)]
            |row| emit(wanted.position(row), ProjectedRow(&records, row), out),
        )?;
        self.progress.found.fetch_add(found, Relaxed);
        Ok(())
    }
}

impl FrameMapper<[u8], ()> for Filter {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        self.wanted_rows(frame, out, |_, record, out| out.emit(record, ()))
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, [u8], ()>) -> TaskResult {
        Ok(self.progress.finish_one()?)
    }
}

impl FrameMapper<u64, [u8]> for Filter {
    fn map(&mut self, frame: &Frame<'_>, out: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        self.wanted_rows(frame, out, |position, record, out| out.emit(position, record))
    }

    fn cleanup(&mut self, _: &mut Emitter<'_, u64, [u8]>) -> TaskResult {
        Ok(self.progress.finish_one()?)
    }
}

/// Files that are read no further than their last wanted record.
struct Watched {
    files: Scan,
    listed: bool,
    progress: Arc<Progress>,
}

impl Input for Watched {
    type Record = Batch;
    type Split = ScanSplit;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.files.open(config)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>> {
        let split = if self.listed && self.progress.has_found_all() { None } else { self.files.next_split(size)? };
        match split {
            Some(_) => _ = self.progress.unfinished.fetch_add(1, Relaxed),
            None => self.progress.finish_one()?,
        }
        Ok(split)
    }
}

/// An input that is opened only after some other work.
struct Prepared<I> {
    first: Option<Preparation>,
    input: I,
}

impl<I: Input> Input for Prepared<I> {
    type Record = I::Record;
    type Split = I::Split;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.first.take().map_or(Ok(()), |first| first(config))?;
        self.input.open(config)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<I::Split>> {
        self.input.next_split(size)
    }
}
