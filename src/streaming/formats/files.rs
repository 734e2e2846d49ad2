//! Files in Hadoop's input formats, cut by its rule, as a job's input.

use std::cmp::Reverse;
use std::io::{self, Read};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::flow::Flow;
use super::listing::list;
use super::sequence_reader::Header;
use super::splits::{SplitRule, cut};
use super::window::{Window, WindowLimits};
use super::writable::{Class, Classes, Writable};
use super::{Subfolders, lines, xml};
use crate::io::compression::Lookahead;
use crate::io::input::container::Layer;
use crate::io::store::{self, ReadAt, Section, Stored};
use crate::{
    BoxError, Config, Error, ErrorKind, Input, InputCommand, InputSize, Place, Result, Signature, Split, TaskResult,
};

/// One of Hadoop's input formats.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum HadoopFormat {
    /// `TextInputFormat`: the key is a line's offset, the value is the line.
    Text,
    /// `KeyValueTextInputFormat`: a line is cut at the first such byte.
    KeyValue(u8),
    /// `NLineInputFormat`: as `Text`, with this many lines in each split.
    NLine(u64),
    /// `StreamXmlRecordReader`: the key runs from `begin` through the next `end`, and the value is empty.
    Xml {
        /// What a record starts with.
        begin: String,
        /// What it ends with.
        end: String,
    },
    /// `SequenceFileInputFormat`, with any compression.
    Sequence,
}

/// A record of one of Hadoop's formats.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pair {
    /// The key.
    pub key: Writable,
    /// The value.
    pub value: Writable,
}

/// Files as Hadoop reads them. Each split is a task of its own.
///
/// A path can be a [pattern](super::glob). A folder gives its files, but for names that start with `_` or `.`.
/// Compressed text is read as it is, and never cut. A file on HDFS is cut at its blocks. An `hbase://` table is read
/// as tab-separated lines, with a split for each region.
///
/// ```no_run
/// use millrace::streaming::{HadoopFiles, HadoopFormat, Pair};
/// use millrace::{Config, Emitter, Job, Output, Sum, Text};
///
/// let input = HadoopFiles::new(["counts/2026-*"], HadoopFormat::Sequence);
/// let job = Job::map(input, |_: u64, pair: &Pair, out: &mut Emitter<[u8], i64>| {
///     out.emit(pair.key.bytes(), pair.value.integer().ok_or("expected a count")?)
/// });
/// job.reduce(Sum).write(&Config::new(), Output::file("totals.tsv", Text))?;
/// # Ok::<(), millrace::Error>(())
/// ```
#[must_use]
pub struct HadoopFiles {
    patterns: Vec<PathBuf>,
    commands: Vec<InputCommand>,
    format: HadoopFormat,
    delimiter: Option<Vec<u8>>,
    rule: SplitRule,
    pub(crate) subfolders: Subfolders,
    planned: std::vec::IntoIter<HadoopSplit>,
}

/// What the splits of one file share.
struct SharedFile {
    path: PathBuf,
    /// The bytes of the files before it.
    base: u64,
    version: u64,
    format: HadoopFormat,
    delimiter: Option<Vec<u8>>,
    layer: Option<Layer>,
    header: Option<Header>,
    /// Set if it is no file, and `path` is only its name.
    flow: Option<Flow>,
    room: WindowLimits,
}

/// A split of [`HadoopFiles`].
#[derive(Clone)]
pub struct HadoopSplit {
    source: Arc<SharedFile>,
    /// Hadoop's number for its task: the largest split has 0.
    pub(crate) number: usize,
    pub(crate) range: Range<u64>,
    /// Where its first record starts, if planning had to find that.
    first: Option<u64>,
}

impl HadoopFiles {
    /// Reads `paths` in `format`.
    pub fn new(paths: impl IntoIterator<Item: Into<PathBuf>>, format: HadoopFormat) -> Self {
        let (patterns, planned) = (paths.into_iter().map(Into::into).collect(), Default::default());
        let (commands, rule) = Default::default();
        Self { patterns, commands, format, delimiter: None, rule, subfolders: Subfolders::Refuse, planned }
    }

    /// Adds the output of programs after the files, each as one split. Reading a split again runs its program again.
    pub fn commands(mut self, commands: impl IntoIterator<Item = InputCommand>) -> Self {
        self.commands.extend(commands);
        self
    }

    /// Ends lines at `delimiter`, in place of LF, CRLF and CR.
    pub fn delimiter(self, delimiter: impl Into<Vec<u8>>) -> Self {
        Self { delimiter: Some(delimiter.into()).filter(|delimiter| !delimiter.is_empty()), ..self }
    }

    /// Sets the size of splits.
    pub fn splits(self, rule: SplitRule) -> Self {
        Self { rule, ..self }
    }

    /// Reads the folders inside a folder too. Without this they are an error.
    pub fn recursive(self) -> Self {
        Self { subfolders: Subfolders::Read, ..self }
    }

    /// The splits in input order, and the memory of that list.
    pub(crate) fn plan(&self, config: &Config, room: &WindowLimits) -> Result<(Vec<HadoopSplit>, usize)> {
        if matches!(&self.format, HadoopFormat::Xml { begin, end } if begin.is_empty() || end.is_empty()) {
            return Err(Error::usage("the XML reader needs a begin mark and an end mark"));
        }
        let (mut sources, mut total, mut memory) = (Vec::new(), 0, 0);
        let of_flow = |path: PathBuf, flow: Flow, base| {
            flow.check(&path, &self.format, self.delimiter.as_deref())?;
            Ok::<_, Error>((Arc::new(SharedFile { flow: Some(flow), ..self.source(path, base, room) }), 0, None))
        };
        for pattern in &self.patterns {
            if store::is_table(pattern) {
                // A long row is held as cells too.
                memory += room.longest;
                for piece in store::open_table(pattern, store::Dialect::LINES, config)?.pieces {
                    sources.push(of_flow(pattern.clone(), Flow::Piece(piece), total)?);
                }
                continue;
            }
            for (path, status) in list(pattern, self.subfolders)? {
                memory += 2 * (size_of::<SharedFile>() + path.capacity());
                let (source, len) = self.inspect(&path, total, room).map_err(|error| explain(error, &path, room))?;
                sources.push((Arc::new(source), len, status.block_size));
                total += len;
            }
        }
        for command in &self.commands {
            sources.push(of_flow(command.label(), Flow::Command(Box::new((command.clone(), config.clone()))), total)?);
        }
        let mut splits = Vec::new();
        for (source, len, own_blocks) in sources {
            let block_size = self.rule.block_size.min(own_blocks.unwrap_or(u64::MAX));
            let block_size = config.split_size.map_or(block_size, |size| size as u64);
            let size = SplitRule { block_size, ..self.rule }.size(total);
            let add = |range, first| {
                splits.push(HadoopSplit { source: source.clone(), number: 0, range, first });
                if size_of_val(&splits[..]) > config.budget() / 8 {
                    let message = "the input has too many splits for the memory budget; enlarge them, or --memory";
                    return Err(Error::new(ErrorKind::Budget, message).into());
                }
                Ok(())
            };
            source.cut(len, size, add).map_err(|error| explain(error, &source.path, room))?;
        }
        let mut by_size: Vec<_> = splits.iter_mut().collect();
        by_size.sort_by_key(|split| Reverse(split.size()));
        by_size.into_iter().enumerate().for_each(|(number, split)| split.number = number);
        memory += size_of_val(&splits[..]);
        Ok((splits, memory))
    }

    fn inspect(&self, path: &Path, base: u64, room: &WindowLimits) -> TaskResult<(SharedFile, u64)> {
        let file = &*store::open(path)?;
        let (layer, header) = if self.format == HadoopFormat::Sequence {
            (None, Some(Header::read(file)?))
        } else {
            let mut head = Vec::with_capacity(512);
            Section { file, at: 0, end: 512 }.read_to_end(&mut head)?;
            (if head.is_empty() { None } else { Layer::of(path, &head, true)? }, None)
        };
        Ok((SharedFile { layer, header, version: file.version(), ..self.source(path.into(), base, room) }, file.len()?))
    }

    fn source(&self, path: PathBuf, base: u64, room: &WindowLimits) -> SharedFile {
        let (format, delimiter) = (self.format.clone(), self.delimiter.clone());
        SharedFile {
            path,
            base,
            version: 0,
            format,
            delimiter,
            layer: None,
            header: None,
            flow: None,
            room: room.clone(),
        }
    }
}

impl SharedFile {
    /// Calls `add` with the range of each split, and the offset of its first record if that is known.
    fn cut(&self, len: u64, size: u64, mut add: impl FnMut(Range<u64>, Option<u64>) -> TaskResult) -> TaskResult {
        match (&self.format, self.layer) {
            (HadoopFormat::NLine(_), Some(_)) => {
                Err(Error::usage("NLineInputFormat cannot cut a compressed file").into())
            }
            (_, Some(_)) => add(0..len, Some(0)),
            (HadoopFormat::NLine(each), None) => {
                // Hadoop moves each range back by a byte, so that its rule for lines fits.
                let mut add = |first: u64, next: u64| add(first.saturating_sub(1)..next - 1, Some(first));
                let (mut first, mut count) = (0, 0);
                let (mut file, mut window) =
                    (Section::from(store::reopen(&self.path, self.version)?, 0), Window::new(&self.room)?);
                lines::read(&mut file, &mut window, self.delimiter.as_deref(), len, |offset, _| {
                    if count == (*each).max(1) {
                        add(first, offset)?;
                        (first, count) = (offset, 0);
                    }
                    count += 1;
                    Ok(())
                })?;
                if count > 0 { add(first, len.max(first + 1)) } else { Ok(()) }
            }
            // A begin mark can stand inside a record, so only a pass from the start tells where records begin.
            (HadoopFormat::Xml { begin, end }, None) if cut(len, size).nth(1).is_some() => {
                let mut ranges = cut(len, size).peekable();
                let (mut file, mut window) =
                    (Section::from(store::reopen(&self.path, self.version)?, 0), Window::new(&self.room)?);
                xml::read(&mut file, &mut window, (begin.as_bytes(), end.as_bytes()), len, |offset, _| {
                    std::iter::from_fn(|| ranges.next_if(|range| range.start <= offset))
                        .try_for_each(|range| add(range, Some(offset)))
                })?;
                ranges.try_for_each(|range| add(range, Some(len)))
            }
            _ => cut(len, size).try_for_each(|range| add(range.clone(), (range.start == 0).then_some(0))),
        }
    }
}

/// Names the file in a reader's error.
fn explain(error: BoxError, path: &Path, room: &WindowLimits) -> Error {
    let error = match error.downcast::<io::Error>() {
        Ok(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Error::data("the file is cut off or damaged"),
        Ok(cause) if cause.kind() == io::ErrorKind::OutOfMemory => room.history_too_large(),
        Ok(cause) => Error::io("read", path, *cause),
        Err(other) => other.into(),
    };
    error.blame(None, |offset| Place { file: Some(path.into()), line: None, offset })
}

impl HadoopSplit {
    pub(crate) fn sign(&self, signature: &mut Signature) -> Result<()> {
        if self.source.flow.is_some() {
            return Err(Signature::refuse(&self.path().display().to_string()));
        }
        signature.add([self.range.start, self.range.end].map(u64::to_le_bytes).as_flattened());
        signature.add_file(self.path())
    }

    pub(crate) fn path(&self) -> &Path {
        &self.source.path
    }

    pub(crate) fn classes(&self) -> Classes {
        match (&self.source.header, &self.source.format) {
            (Some(header), _) => header.classes,
            (None, HadoopFormat::Text | HadoopFormat::NLine(_)) => (Class::Long, Class::Text),
            (None, _) => (Class::Text, Class::Text),
        }
    }

    /// What reading it takes, unless it has a long record.
    pub(crate) fn memory(&self) -> usize {
        let SharedFile { layer, header, room, .. } = &*self.source;
        let remote = store::file_store(self.path()).ok().flatten().map_or(0, |store| store.memory(false));
        room.usual
            + remote
            + layer.map_or(0, |layer| layer.memory(room.history))
            + header.map_or(0, |header| header.memory(room))
    }

    /// Calls `each` with the offset of each record, and the contents of its key and value. An error of `each`
    /// comes back as it is.
    #[inline]
    pub(crate) fn pairs<E: From<Error>>(
        &self,
        mut each: impl FnMut(u64, &[u8], &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut stopped = None;
        let result = self.scan(|offset, key, value| {
            each(offset, key, value).map_err(|error| {
                stopped = Some(error);
                Error::cancelled().into()
            })
        });
        result.map_err(|error| stopped.unwrap_or_else(|| explain(error, self.path(), &self.source.room).into()))
    }

    #[inline]
    fn scan(&self, mut each: impl FnMut(u64, &[u8], &[u8]) -> TaskResult) -> TaskResult {
        let SharedFile { path, format, delimiter, layer, header, flow, room, .. } = &*self.source;
        if let Some(flow) = flow {
            return flow.read(format, delimiter.as_deref(), room, &mut each);
        }
        let (opened, Range { start, mut end }) =
            (Arc::<dyn ReadAt>::from(store::reopen(path, self.source.version)?), self.range.clone());
        let file = &*opened;
        if file.len()? < end {
            return Err(Error::data("the file has shrunk since the job started").into());
        }
        if let Some(header) = header {
            return header.read_split(file, start..end, room, each);
        }
        let mut window = Window::new(room)?;
        window.reset(match (self.first, delimiter) {
            (Some(first), _) => first,
            (None, Some(delimiter)) => lines::safe_start(file, start, delimiter)?,
            (None, None) => start,
        });
        let mut from: Box<dyn Read> = match layer {
            Some(layer) => {
                let stored = Stored { file: opened.clone(), name: path.clone(), len: end };
                let (unpacker, mut raw) = (room.unpacker(path), Lookahead::new(stored.reader(0..end)));
                unpacker.inspect(&mut raw)?;
                end = u64::MAX;
                Box::new(unpacker.unpack(*layer, raw, Some(&stored))?)
            }
            None => Box::new(Section::from(file, window.offset)),
        };
        if let HadoopFormat::Xml { begin, end: close } = format {
            let marks = (begin.as_bytes(), close.as_bytes());
            return xml::read(&mut from, &mut window, marks, end, |offset, record| each(offset, record, &[]));
        }
        // A line that starts at or before the split does is the last of the split before.
        let first = self.first.unwrap_or(start + 1);
        lines::read(&mut from, &mut window, delimiter.as_deref(), end, |offset, line| {
            if offset < first { Ok(()) } else { format.pair_of_line(offset, line, &mut each) }
        })
    }
}

impl HadoopFormat {
    /// Calls `each` with the key and the value that a line stands for.
    #[inline(always)]
    pub(super) fn pair_of_line(
        &self,
        offset: u64,
        line: &[u8],
        each: &mut (impl FnMut(u64, &[u8], &[u8]) -> TaskResult + ?Sized),
    ) -> TaskResult {
        match self {
            Self::KeyValue(separator) => match memchr::memchr(*separator, line) {
                Some(at) => each(offset, &line[..at], &line[at + 1..]),
                None => each(offset, line, &[]),
            },
            _ => each(offset, &offset.to_be_bytes(), line),
        }
    }
}

impl Input for HadoopFiles {
    type Record = Pair;
    type Split = HadoopSplit;

    fn open(&mut self, config: &Config) -> Result<InputSize> {
        let room = WindowLimits::new(config);
        let (splits, list_memory) = self.plan(config, &room)?;
        // A record is held twice: in its window, and as a `Pair`.
        let each = splits.iter().map(HadoopSplit::memory).max().unwrap_or(0) + room.usual;
        let size = InputSize {
            bytes: splits
                .iter()
                .map(|split| (split.source.layer.is_none() && split.source.flow.is_none()).then(|| split.size()))
                .sum(),
            splits: Some(splits.len() as u64),
            memory: list_memory + room.longest + each * splits.len().min(config.max_threads()),
        };
        self.planned = splits.into_iter();
        Ok(size)
    }

    fn next_split(&mut self, _: usize) -> Result<Option<HadoopSplit>> {
        Ok(self.planned.next())
    }

    fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.planned.as_slice().iter().try_for_each(|split| split.sign(signature))
    }
}

impl Split for HadoopSplit {
    type Record = Pair;

    fn size(&self) -> u64 {
        self.range.end - self.range.start
    }

    fn read(&self, mut each: impl FnMut(u64, &Pair) -> TaskResult) -> TaskResult {
        let (empty, classes) = (|class| Writable { class, content: Vec::new() }, self.classes());
        let mut pair = Pair { key: empty(classes.0), value: empty(classes.1) };
        self.pairs(|offset, key, value| {
            pair.key.content.extend_from_slice(key);
            pair.value.content.extend_from_slice(value);
            each(offset, &pair)?;
            for content in [&mut pair.key.content, &mut pair.value.content] {
                content.clear();
                content.shrink_to(self.source.room.usual);
            }
            Ok(())
        })
    }

    fn file(&self) -> Option<&Path> {
        Some(self.path())
    }

    fn base(&self) -> u64 {
        self.source.base
    }
}
