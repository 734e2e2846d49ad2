//! Files, folders and standard input: the one planner of their splits, for a local job and for a cluster's task.
//!
//! Files are begun in order, since a format may compare their headers. What follows depends on the file:
//!
//! - A large plain file is cut into ranges, which the workers map or read.
//! - Small files come ready from helper threads (`prefetch.rs`).
//! - Of many compressed files, each is one split, which its worker decodes.
//! - Any other stream is shared: each worker in turn decodes a split of it, or takes what helper threads have.

mod estimate;
#[cfg(feature = "yarn")]
pub(super) mod shares;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::container::{HEAD, in_file};
use super::cutter::{self, Cutter};
use super::listing::{Listed, list};
use super::open::{OpenFile, Opener, SPAN, Tap};
use super::prefetch::{Fetched, Prefetch};
use super::split::{Body, FileSplit, Records, Unread, WholeFile, check_span, hash_head};
use super::{Input, InputCommand, InputFormat, InputSize, Lines};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::memory::{self, Gate, KIB};
use crate::base::signature::Signature;
use crate::io::compression::Compression;
use crate::io::store::{self, Piece, TextTable};

/// How much of a file is read for a sample.
const SAMPLE: usize = 128 * KIB;
/// About so many workers can live off one shared stream. With fewer files than that to decode at once, they do.
const WORKERS_PER_STREAM: usize = 4;

/// Files as a job's input, in the order given.
///
/// `-` is standard input. A folder gives the files in it and below it in byte order, but for names that
/// start with `.`, or with `_` and have no `=`. [Compressed](Compression) data is recognised by its first bytes. A format that has lines or
/// is text also gets the file inside a zip or a tar of one, and is never shown a known binary format.
///
/// With the features for them, `hdfs://host:port/path` or `s3://bucket/key` is a file or a folder, and
/// `hbase://host:port/table?columns=...` is a table, read as tab-separated lines or in the form of a `Table`.
pub struct Files<F> {
    /// Those that have not been begun.
    paths: VecDeque<Listed>,
    /// Whether the paths are files already, whose lengths are not to be looked up again.
    is_pinned: bool,
    commands: VecDeque<InputCommand>,
    tap: Option<Arc<dyn Tap>>,
    format: F,
    /// Set once the paths have been listed.
    opener: Option<Arc<Opener>>,
    prefetch: Option<Prefetch>,
    current: Option<(Listed, Current<F>)>,
    /// The position of the first byte of the current file.
    base: u64,
    /// The stored bytes of the files that are taken to be compressed.
    compressed: u64,
    /// How many of them each worker will have decoded as whole files, if the one with the fewest always takes the next.
    loads: BinaryHeap<Reverse<u64>>,
    long_record: Arc<Gate>,
}

/// What is left of a file that has been begun.
enum Current<F> {
    Shared(Box<Cutter<F>>),
    /// With the positions that it takes.
    Whole(Arc<F>, Box<WholeFile>, u64),
    Table(Arc<F>, std::vec::IntoIter<Arc<dyn Piece>>),
}

impl Files<Lines> {
    /// Reads `paths` as [lines of text](Lines::text).
    pub fn lines(paths: impl IntoIterator<Item: Into<PathBuf>>) -> Self {
        Self::new(paths, Lines::text())
    }
}

impl<F: InputFormat> Files<F> {
    /// Reads `paths` in `format`.
    pub fn new(paths: impl IntoIterator<Item: Into<PathBuf>>, format: F) -> Self {
        let paths = paths.into_iter().map(|path| Listed::given(path.into())).collect();
        let (commands, loads, long_record) = Default::default();
        Self {
            paths,
            is_pinned: false,
            commands,
            tap: None,
            format,
            opener: None,
            prefetch: None,
            current: None,
            base: 0,
            compressed: 0,
            loads,
            long_record,
        }
    }

    /// Reads the output of `command` in `format`.
    pub fn of_command(command: InputCommand, format: F) -> Self {
        Self::new(["-"], format).commands([command])
    }

    /// Adds the output of programs. Each takes the place of the next `-`; those left over come after the paths.
    /// A program is started when its turn comes.
    #[must_use]
    pub fn commands(mut self, commands: impl IntoIterator<Item = InputCommand>) -> Self {
        self.commands.extend(commands);
        let places = self.paths.iter().filter(|listed| listed.is_stdin()).count();
        self.paths.extend((places..self.commands.len()).map(|_| Listed::given("-".into())));
        self
    }

    /// Reads its streams through `tap`.
    #[cfg(feature = "ops")]
    pub(crate) fn tapped(self, tap: Arc<dyn Tap>) -> Self {
        Self { tap: Some(tap), ..self }
    }

    /// Reads the records in `range` of a file. A compressed file is read whole.
    #[cfg(feature = "ops")]
    pub(crate) fn of_range(path: &Path, range: std::ops::Range<u64>, format: F) -> Result<Self> {
        let mut paths = VecDeque::from(list([path.into()], 0)?);
        let part = super::listing::Part { name: path.into(), base: 0, range: Some(range), is_sample: false };
        paths.iter_mut().for_each(|listed| listed.part = Some(Box::new(part.clone())));
        Ok(Self { paths, ..Self::new([path], format) })
    }

    /// The most memory that decoding the current file can take, if it is compressed. Finding that out may read all of it.
    #[cfg(feature = "ops")]
    pub(crate) fn decoder_memory(&self) -> Option<usize> {
        let (Some((listed, Current::Shared(cutter))), Some(opener)) = (&self.current, &self.opener) else {
            return None;
        };
        let widest = || opener.widest_decoder(listed, &cutter.source).unwrap_or(opener.config.budget());
        cutter.source.decoder_memory.map(|first| first.max(widest()))
    }

    /// The files as they are now, so that each [reading](Self::again) gives the same records at the same positions. There
    /// are none unless all are regular files of this machine, and together too large to keep in memory cheaply.
    #[cfg(feature = "ops")]
    pub(crate) fn pinned(mut self, config: &Config) -> Result<Option<Self>> {
        if self.paths.iter().any(|given| given.is_stdin() || store::is_remote(&given.path)) {
            return Ok(None);
        }
        let opener = self.list(config)?;
        // The files of /proc report no size, and are never the same twice.
        let has_bytes = |path| {
            std::fs::File::open(path)
                .is_ok_and(|file| store::ReadAt::read_at(&file, &mut [0], 0).is_ok_and(|len| len > 0))
        };
        let lens = self.paths.iter().map(|listed| listed.len().filter(|&len| len > 0 || !has_bytes(&listed.path)));
        Ok(lens.sum::<Option<u64>>().is_some_and(|len| len > opener.least_to_reread()).then_some(self))
    }

    /// One more reading of [pinned](Self::pinned) files, in `format`.
    #[cfg(feature = "ops")]
    pub(crate) fn again(&self, format: F) -> Self {
        Self { paths: self.paths.clone(), is_pinned: true, ..Self::new(None::<PathBuf>, format) }
    }

    /// Replaces the paths with their files, unless they are those of a cluster's task.
    fn list(&mut self, config: &Config) -> Result<Arc<Opener>> {
        if !self.is_pinned && self.paths.iter().all(|listed| listed.part.is_none()) {
            self.paths = list(self.paths.drain(..).map(|given| given.path), config.helper_threads())?.into();
        }
        // The blocks of `xz -T` have 24 MiB, and two have to fit.
        let has_xz = self.paths.iter().any(|listed| listed.named == Some(Compression::Xz));
        let is_roomy = has_xz && config.helper_threads() > 0 && config.budget() >= 4 * Config::MIN_MEMORY;
        let opener = Opener {
            config: config.clone(),
            is_text: self.format.is_text() || self.format.line_end().is_some(),
            transcodes: self.format.is_text(),
            dropping: memory::cache::outgrows_cache(self.paths.iter().filter_map(Listed::len).sum()),
            decoder_memory: config.budget() / if is_roomy { 4 } else { 8 },
            are_few: self.paths.len() <= 4,
            tap: self.tap.clone().map(|tap| (tap, 0.into())),
        };
        Ok(self.opener.insert(Arc::new(opener)).clone())
    }

    /// Reaches the table at `path`.
    fn reach(&self, path: &Path, config: &Config) -> Result<TextTable> {
        let url = store::url(path)?;
        let forms = "csv or tsv under its own header, or as plain lines";
        let refused = || Error::usage(format!("{url} can be read as {forms}; these options ask for another form"));
        store::open_table(path, self.format.dialect().ok_or_else(refused)?, config)
    }

    fn begin_next(&mut self, opener: &Arc<Opener>) -> Result<()> {
        let fetched = self.prefetch.as_mut().and_then(|prefetch| prefetch.take(&self.paths));
        let Some(mut listed) = self.paths.pop_front() else { return Ok(()) };
        if let Some(part) = &listed.part {
            self.base = part.base;
        }
        let begun = match fetched {
            Some(Fetched { source, is_whole: true, .. }) => Some(self.begin_shared(&listed, source, opener)?),
            Some(fetched) => self.begin_whole(&listed, fetched, opener)?,
            None => None,
        };
        let current = match begun {
            Some(current) => current,
            None if store::is_table(&listed.path) => {
                let (table, mut format) = (self.reach(&listed.path, &opener.config)?, self.format.clone());
                format.begin(&table.header, true).map_err(|error| in_file(error, &listed.path))?;
                Current::Table(Arc::new(format), table.pieces.into_iter())
            }
            None => {
                let command = self.commands.pop_front_if(|_| listed.is_stdin());
                let label = command.as_ref().map(InputCommand::label);
                let source = opener.open_shared(&listed, command)?;
                listed = label.map_or(listed, Listed::given);
                self.begin_shared(&listed, source, opener)?
            }
        };
        self.current = Some((listed, current));
        Ok(())
    }

    fn begin_shared(&self, listed: &Listed, mut source: OpenFile, opener: &Opener) -> Result<Current<F>> {
        let (format, skip) = cutter::begin(&self.format, &mut source, &opener.config)?;
        let mut cutter = Cutter::new(source, Arc::new(format), skip, &opener.config);
        if let Some(range) = listed.part.as_ref().and_then(|part| part.range.clone())
            && cutter.source.span.is_none()
        {
            opener.seek(listed, &mut cutter.source, range.clone())?;
            cutter.restrict(range);
        }
        Ok(Current::Shared(Box::new(cutter)))
    }

    /// Begins a compressed file as one split, unless the workers had better share it.
    fn begin_whole(&mut self, listed: &Listed, fetched: Fetched, opener: &Arc<Opener>) -> Result<Option<Current<F>>> {
        let (Fetched { mut source, memory, .. }, config) = (fetched, &opener.config);
        let (Some(prefetch), Some(len), Some(span)) = (&self.prefetch, listed.len(), source.span) else {
            return Ok(None);
        };
        let at_once = if source.is_in_blocks { config.threads } else { config.threads.min(WORKERS_PER_STREAM) };
        // A file may be a quarter larger than one worker's share of the compressed input.
        let has_peers = len.saturating_mul(at_once as u64) / 5 * 4 <= self.compressed;
        // The last file is shared if the other workers would be idle for a tenth of the time or more.
        let load = len + self.loads.peek().map_or(0, |least| least.0);
        let ends_late = self.paths.is_empty() && load / 10 * 9 > self.compressed / config.threads as u64;
        // Runs are gathered, and checkpoints are made, only between tasks.
        let is_short = len / 16 <= config.budget() as u64 && config.checkpoint.is_none();
        if !has_peers || ends_late || !is_short {
            return Ok(None);
        }
        // The shared way sees to a header that is long or wrong, as it has the rest of the file to look at.
        let (mut format, head) = (self.format.clone(), hash_head(&mut source)?);
        format.set_path(listed.name());
        let Ok(Some(skip @ ..=HEAD)) = format.begin(source.head(HEAD)?.0, false) else { return Ok(None) };
        let lease = Mutex::new(prefetch.decoders.take(memory));
        self.loads.peek_mut().into_iter().for_each(|mut least| least.0 = load);
        let file = WholeFile { opener: opener.clone(), listed: listed.clone(), skip, head, lease };
        Ok(Some(Current::Whole(Arc::new(format), Box::new(file), span)))
    }

    /// The next split of the current file, if it has records left.
    fn cut(&mut self, size: usize) -> Result<Option<FileSplit<F>>> {
        let Some((listed, current)) = self.current.take() else { return Ok(None) };
        let unread = |records| {
            let (name, long_record) = (listed.name().into(), self.long_record.clone());
            Body::Unread(Box::new(Unread { name, records, size: (size as u64).into(), long_record }))
        };
        // `taken` is the number of positions that are done with.
        let (format, body, rest, taken) = match current {
            Current::Whole(format, file, span) => (format, unread(Records::File(*file)), None, span),
            Current::Table(format, mut pieces) => {
                let Some(piece) = pieces.next() else { return Ok(None) };
                (format.clone(), unread(Records::Table(piece)), Some(Current::Table(format, pieces)), SPAN)
            }
            Current::Shared(mut cutter) => {
                // An earlier whole file must not come to wait for a permit that a later split holds.
                let permit = || {
                    self.prefetch.iter().for_each(|prefetch| prefetch.decoders.wait_for_all());
                    Gate::enter(&self.long_record)
                };
                let is_sample = listed.part.as_ref().is_some_and(|part| part.is_sample);
                let body = Body::Range(cutter.next(if is_sample { size.min(SAMPLE) } else { size }, &permit)?);
                if listed.part.is_some() {
                    check_span(&cutter)?;
                }
                match cutter.has_ended || is_sample {
                    true => (cutter.format.clone(), body, None, cutter.offset.max(cutter.source.span.unwrap_or(0))),
                    false => (cutter.format.clone(), body, Some(Current::Shared(cutter)), 0),
                }
            }
        };
        let split = FileSplit { format, base: self.base, body };
        self.base = next_base(self.base, taken)?;
        self.current = rest.map(|rest| (listed, rest));
        Ok(Some(split).filter(|split| !matches!(&split.body, Body::Range(stretch) if stretch.range.is_empty())))
    }

    /// The memory that reading from other systems takes. A table holds a long row twice, and a file is read ahead.
    fn remote_memory(&self, opener: &Opener) -> usize {
        let of_file = |store: &dyn store::FileStore| store.memory(false) + opener.ranges() * store::RANGE_MEMORY;
        let remote = self.paths.iter().map(|listed| &listed.path).filter(|path| store::is_remote(path));
        remote
            .map(|path| store::file_store(path).ok().flatten().map_or(opener.config.max_record(), of_file))
            .max()
            .unwrap_or(0)
    }
}

fn next_base(base: u64, taken: u64) -> Result<u64> {
    base.checked_add(taken).ok_or_else(|| Error::usage("a job takes at most 4 million compressed files of over 64 KiB"))
}

/// The bytes that will be read of a file, if its listing tells.
fn plain_len(listed: &Listed) -> Option<u64> {
    match &listed.part {
        Some(part) => part.range.as_ref().map(|range| range.end - range.start),
        None => listed.len().filter(|_| !listed.is_named_compressed()),
    }
}

impl<F: InputFormat> Input for Files<F> {
    type Record = F::Record;
    type Split = FileSplit<F>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let opener = self.list(config)?;
        // A table that is not there must not be found out only when the files before it have been read.
        let mut later_tables = self.paths.iter().skip(1).filter(|listed| store::is_table(&listed.path));
        later_tables.try_for_each(|listed| self.reach(&listed.path, config).map(drop))?;

        let first = self.paths.front().filter(|_| self.paths.len() > 1).filter(|first| first.file.is_some());
        // If the first file is compressed under a plain name, then so are the others, most likely.
        let is_disguised = first.is_some_and(|first| !first.is_named_compressed() && opener.is_compressed(first));
        let is_compressed = |listed: &&Listed| is_disguised || listed.is_named_compressed();
        self.compressed = self.paths.iter().filter(is_compressed).filter_map(Listed::len).sum();
        let mut bytes = self.paths.iter().map(plain_len).sum::<Option<u64>>().filter(|_| !is_disguised);
        let estimate = config.plans_only.then(|| estimate::decoded_size(&opener, &self.paths)).flatten();

        let names: usize = self.paths.iter().map(|listed| listed.path.capacity() + 2 * size_of::<Listed>()).sum();
        let mut memory = names + self.remote_memory(&opener);
        if self.paths.iter().all(|listed| listed.part.is_none())
            && let Some((prefetch, more)) = Prefetch::new(&opener, &self.paths, is_disguised)
        {
            (self.prefetch, memory) = (Some(prefetch), memory + more);
            self.loads = vec![Reverse(0); config.threads].into();
        }
        // Looking at a stream would use it up, or start its program.
        let is_stream = |first: &Listed| first.file.is_none() && !store::is_remote(&first.path);
        if !(config.plans_only && self.paths.front().is_some_and(is_stream)) {
            self.begin_next(&opener)?;
        }
        // A job may need the columns before it has a split, and a file with no records does not have them.
        let is_passable = |first: &Listed| first.part.is_none() && !(config.plans_only && is_stream(first));
        while self.format.lacks_schema()
            && matches!(self.current, Some((_, Current::Shared(_))))
            && self.paths.front().is_some_and(is_passable)
        {
            self.cut(HEAD)?;
            self.begin_next(&opener)?;
        }
        // A task begins the files that only tell its format something, whether or not it goes on to read.
        while self.current.as_ref().is_some_and(|(listed, _)| listed.part.is_some() && plain_len(listed) == Some(0)) {
            self.current = None;
            self.begin_next(&opener)?;
        }
        let decodes =
            matches!(&self.current, Some((_, Current::Shared(cutter))) if cutter.source.decoder_memory.is_some());
        bytes = bytes.filter(|_| !decodes);
        memory += if decodes || !self.paths.is_empty() { opener.decoder_memory } else { 0 };
        Ok(InputSize { bytes: bytes.or(estimate), splits: None, memory })
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.format.sign(signature);
        if let Some(command) = self.commands.front() {
            return Err(Signature::refuse(&command.label().display().to_string()));
        }
        let files = || self.current.iter().map(|(listed, _)| listed).chain(&self.paths);
        // Version 0.1 gave other positions to the files after a compressed one.
        if self.compressed > 0 && files().nth(1).is_some() {
            signature.add("spans");
        }
        files().try_for_each(|listed| {
            let unknown = || Signature::refuse(&listed.name().display().to_string());
            // It may have grown since it was listed, and is read only so far.
            signature.add(listed.len().ok_or_else(unknown)?.to_le_bytes());
            signature.add_file(&listed.path)
        })
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn shares::Divisible> {
        Ok(self)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<FileSplit<F>>> {
        while self.current.is_some() || !self.paths.is_empty() {
            if self.current.is_none() {
                let opener =
                    self.opener.clone().ok_or_else(|| Error::usage("an input was read before it was opened"))?;
                self.begin_next(&opener)?;
            }
            if let Some(split) = self.cut(size)? {
                return Ok(Some(split));
            }
        }
        Ok(None)
    }
}
