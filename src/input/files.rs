//! Files, folders and standard input, cut into splits at the ends of records.

#[cfg(feature = "yarn")]
pub(super) mod shares;

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::listing::list;
use super::pieces::{self, FileSplit, Pieces, SPAN};
use super::source::{HEAD, Listed, Origin, Passing, Source, Window};
use super::{Input, InputCommand, InputFormat, InputSize, Lines};
use crate::compression::Compression;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::memory::{self, Gate, MIB, Permit, RECORD_CEILING};
use crate::signature::Signature;
use crate::store;

/// Files as a job's input, in the order given.
///
/// `-` is standard input. A folder gives the files in it and below it in byte order, but for names that
/// start with `_` or `.`. gzip, zstd, bzip2, xz and lz4 data is recognised by its first bytes.
///
/// With the features for them, `hdfs://host:port/path` is a file or a folder, and
/// `hbase://host:port/table?columns=...` is a table, read as tab-separated lines or in the form of a `Table`.
pub struct Files<F> {
    /// Those that have not been begun.
    paths: VecDeque<Listed>,
    commands: VecDeque<InputCommand>,
    table: Option<Pieces<F>>,
    format: F,
    /// Set once the paths have been listed.
    config: Option<Config>,
    current: Option<Reading<F>>,
    /// The bytes of the files that are done.
    base: u64,
    /// The bytes of all the files as they are stored.
    stored: u64,
    long_record: Arc<Gate>,
    /// In a task of a cluster: what is left to read in place of the paths. The first is the current one.
    #[cfg(feature = "yarn")]
    assigned: Option<VecDeque<shares::Share>>,
}

struct Reading<F> {
    listed: Listed,
    source: Source,
    format: Arc<F>,
    /// The line ends passed, if they cannot be counted later.
    lines: Option<u64>,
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
        let paths = paths.into_iter().map(|path| Listed { path: path.into(), file: None }).collect();
        let (commands, long_record) = Default::default();
        Self {
            paths,
            commands,
            table: None,
            format,
            config: None,
            current: None,
            base: 0,
            stored: 0,
            long_record,
            #[cfg(feature = "yarn")]
            assigned: None,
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
        let places = self.paths.iter().filter(|listed| listed.path.as_os_str() == "-").count();
        self.paths.extend((places..self.commands.len()).map(|_| Listed { path: "-".into(), file: None }));
        self
    }

    fn begin_next(&mut self) -> Result<()> {
        let config = self.config.as_ref().ok_or_else(|| Error::usage("an input was read before it was opened"))?;
        let Some(listed) = self.paths.pop_front() else { return Ok(()) };
        if store::is_table(&listed.path) {
            self.table = Some(Pieces::open(&listed.path, self.format.clone(), config)?);
            return Ok(());
        }
        let command = self.commands.pop_front_if(|_| listed.path.as_os_str() == "-");
        let dropping = memory::cache::outgrows_cache(self.stored);
        let mut source = Source::open(&listed, command, config, self.format.is_text(), dropping)?;
        let mut head = source.window(HEAD, None)?;
        let (format, skip) = loop {
            let mut format = self.format.clone();
            let begun = format.begin(head.get(), head.is_last);
            source.origin.confirm(&head)?;
            let locate = |offset| source.origin.place(line_of(&format, Some(0), head.get(), offset), offset);
            match begun.map_err(|error| error.blame(None, locate))? {
                Some(skip) => break (format, skip),
                None if head.is_last || head.get().len() >= source.max_window() => {
                    let advice = memory::advise_budget(2 * config.budget());
                    let error = Error::new(ErrorKind::Budget, format!("its header does not end; {advice}"));
                    return Err(error.at(source.origin.place(None, None)));
                }
                None => head = source.window((2 * head.get().len()).min(source.max_window()), Some(head))?,
            }
        };
        source.advance(&mut head, skip);
        let lines = (!source.is_mapped()).then(|| count_lines(&format, head.get()));
        self.current = Some(Reading { listed, source, format: Arc::new(format), lines });
        Ok(())
    }
}

impl<F: InputFormat> Input for Files<F> {
    type Record = F::Record;
    type Split = FileSplit<F>;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        self.config = Some(config.clone());
        #[cfg(feature = "yarn")]
        if self.assigned.is_some() {
            return self.open_shares(config);
        }
        let mut bytes = Some(0);
        for given in std::mem::take(&mut self.paths) {
            list(given.path, None, &mut |listed| {
                let len = listed.file.map(|(len, _)| len);
                bytes =
                    bytes.zip(len.filter(|_| Compression::of_path(&listed.path).is_none())).map(|(sum, len)| sum + len);
                self.stored += len.unwrap_or(0);
                self.paths.push_back(listed);
            })?;
        }
        // A table that is not there must not be found out only when the files before it have been read.
        let mut later_tables =
            self.paths.iter().skip(1).map(|listed| &listed.path).filter(|path| store::is_table(path));
        later_tables.try_for_each(|path| pieces::reach(path, &self.format, config).map(drop))?;
        // A table holds a long row twice, and another file system reads ahead.
        let remote = self.paths.iter().map(|listed| &listed.path).filter(|path| store::is_remote(path)).map(|path| {
            store::file_store(path).ok().flatten().map_or(config.max_record(), |store| store.memory(false))
        });
        let remote = remote.max().unwrap_or(0);
        // Looking at a stream would use it up, or start its program.
        if !(config.plans_only
            && self.paths.front().is_some_and(|first| first.file.is_none() && !store::is_remote(&first.path)))
        {
            self.begin_next()?;
        }
        let compressed = self.current.as_ref().is_some_and(|first| first.source.compression.is_some());
        let names: usize = self.paths.iter().map(|listed| listed.path.capacity() + 2 * size_of::<Listed>()).sum();
        let decoder = if compressed || !self.paths.is_empty() { config.budget() / 8 } else { 0 };
        Ok(InputSize { bytes: bytes.filter(|_| !compressed), splits: None, memory: names + decoder + remote })
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        if let Some(table) = &self.table {
            return Err(Signature::refuse(&table.name.display().to_string()));
        }
        self.format.sign(signature);
        if let Some(command) = self.commands.front() {
            return Err(Signature::refuse(&command.label().display().to_string()));
        }
        let begun = self.current.iter().map(|reading| (&reading.listed, &*reading.source.origin.name));
        begun.chain(self.paths.iter().map(|listed| (listed, listed.name()))).try_for_each(|(listed, name)| {
            let unknown = || Signature::refuse(&name.display().to_string());
            // It may have grown since it was listed, and is read only so far.
            signature.add(listed.file.ok_or_else(unknown)?.0.to_le_bytes());
            signature.add_file(&listed.path)
        })
    }

    #[cfg(feature = "yarn")]
    fn divisible(&mut self) -> Result<&mut dyn shares::Divisible> {
        Ok(self)
    }

    fn next_split(&mut self, size: usize) -> Result<Option<FileSplit<F>>> {
        #[cfg(feature = "yarn")]
        if self.assigned.is_some() {
            return self.next_split_of_shares(size);
        }
        loop {
            if let Some(split) =
                self.table.as_mut().and_then(|table| table.next_split(size, self.base, &self.long_record))
            {
                self.base += SPAN;
                return Ok(Some(split));
            }
            if self.current.is_none() && !self.paths.is_empty() {
                self.begin_next()?;
                continue;
            }
            let Some(reading) = &mut self.current else { return Ok(None) };
            let split = reading.next_split(size, self.base, &self.long_record)?;
            if split.window.is_last {
                self.base += reading.source.offset;
                self.current = None;
            }
            if !split.bytes().is_empty() {
                return Ok(Some(FileSplit::of_file(split)));
            }
        }
    }
}

impl<F: InputFormat> Reading<F> {
    fn next_split(&mut self, size: usize, base: u64, long_record: &Arc<Gate>) -> Result<Stretch<F>> {
        let (source, format) = (&mut self.source, &self.format);
        let size = size.min(source.max_window());
        let (mut window, mut permit) = (source.window(size, None)?, None);
        let len = loop {
            let seen = window.get().len();
            let len = if window.is_last { seen } else { format.cut(window.get()) };
            source.origin.confirm(&window)?;
            if len > 0 || window.is_last {
                break len;
            }
            if seen >= source.max_window() {
                return Err(self.refuse(window));
            }
            if seen >= HEAD {
                permit.get_or_insert_with(|| Gate::enter(long_record));
            }
            let longer = seen + (seen / 8).max(seen.min(HEAD));
            window = source.window(longer.min(source.max_window()), Some(window))?;
        };
        let (offset, lines) = (source.offset, self.lines);
        source.advance(&mut window, len);
        self.lines = lines.map(|lines| lines + count_lines(&**format, window.get()));
        Ok(Stretch {
            window,
            format: format.clone(),
            origin: source.origin_of_split(),
            offset,
            base,
            lines,
            _passing: source.passing(offset),
            _permit: permit,
        })
    }

    /// The error for the record that starts `window` and does not end in it.
    fn refuse(&mut self, mut window: Window) -> Error {
        let (source, format) = (&mut self.source, &*self.format);
        let (start, limit) = (source.offset, source.max_window() - 2);
        let before = self.lines.or_else(|| source.origin.count_before(start, format.line_end()?));
        let place = source.origin.place(before.map(|lines| lines + 1), Some(start));
        if let Some(cause) = format.why_endless(window.get()) {
            let advice = memory::advise_budget(16 * limit);
            return Error::data(format!("{cause} within {limit} bytes; if it is that long, {advice}")).at(place);
        }
        // Read on to its end, to tell which budget would do.
        let mut end = None;
        while end.is_none() && source.offset - start <= RECORD_CEILING as u64 {
            let len = window.get().len();
            source.advance(&mut window, len);
            drop(window);
            window = match source.window(MIB, None) {
                Ok(window) => window,
                Err(error) => return error,
            };
            let found = format.line_end().map_or(Some(0), |line_end| memchr::memchr(line_end, window.get()));
            end =
                found.or(window.is_last.then_some(window.get().len())).map(|at| (source.offset - start) as usize + at);
        }
        let advice = match end.filter(|&len| len <= RECORD_CEILING) {
            Some(len) => memory::advise_budget(8 * len),
            None => "no budget admits more than 1000 MiB".into(),
        };
        let message = format!("the record is longer than {limit} bytes, the most that the memory budget admits");
        Error::new(ErrorKind::Budget, message).advise(&advice).at(place)
    }
}

fn count_lines(format: &impl InputFormat, bytes: &[u8]) -> u64 {
    format.line_end().map_or(0, |end| memchr::memchr_iter(end, bytes).count() as u64)
}

/// The line of the byte `within` some `bytes`, which follow `before` line ends.
fn line_of(format: &impl InputFormat, before: Option<u64>, bytes: &[u8], within: Option<u64>) -> Option<u64> {
    format.line_end()?;
    Some(before? + count_lines(format, bytes.get(..within? as usize)?) + 1)
}

/// A stretch of a file.
pub(super) struct Stretch<F> {
    window: Window,
    pub(super) format: Arc<F>,
    pub(super) origin: Arc<Origin>,
    pub(super) offset: u64,
    pub(super) base: u64,
    lines: Option<u64>,
    /// After the window, so that its pages are no longer mapped.
    _passing: Option<Passing>,
    _permit: Option<Permit>,
}

impl<F: InputFormat> Stretch<F> {
    pub(super) fn bytes(&self) -> &[u8] {
        self.window.get()
    }

    /// Its bytes, about to be read. What was read counts only once it is [confirmed](Self::confirm).
    pub(super) fn load(&self) -> &[u8] {
        self.window.populate();
        self.bytes()
    }

    pub(super) fn confirm(&self) -> Result<()> {
        self.origin.confirm(&self.window)
    }

    pub(super) fn name(&self) -> &Path {
        &self.origin.name
    }

    pub(super) fn locate(&self, offset: Option<u64>) -> Place {
        let before = self.lines.or_else(|| self.origin.count_before(self.offset, self.format.line_end()?));
        let within = offset.and_then(|offset| offset.checked_sub(self.offset));
        self.origin.place(line_of(&*self.format, before, self.bytes(), within), offset)
    }
}
