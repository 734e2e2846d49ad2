//! One open file or stream, seen through a window that moves forward.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::InputCommand;
use super::mapped::Mapped;
use super::patient::Patient;
use crate::compression::Compression;
use crate::config::Config;
use crate::error::{Error, ErrorKind, Place, Result};
use crate::memory::cache::{self, ReadBehind};
use crate::memory::{self, KIB, MIB, Pages};
use crate::store::{self, Section};

/// How much of a file is read to see what it is.
pub(super) const HEAD: usize = 64 * KIB;
const SMALLEST_MAPPED: usize = MIB;
/// A decoder's window may take this much beyond its eighth of the budget: enough for the default levels of
/// every format, out of what the memory promise allows on top of the budget.
const FREE_WINDOW: usize = 8 * MIB;

/// An input as it was when the job started.
pub(super) struct Listed {
    /// `-` is standard input.
    pub(super) path: PathBuf,
    /// The length and the inode of a regular file. On another file system the inode is 0.
    pub(super) file: Option<(u64, u64)>,
}

impl Listed {
    pub(super) fn name(&self) -> &Path {
        if self.path.as_os_str() == "-" { Path::new("standard input") } else { &self.path }
    }

    /// How much to read of the file, which is `now` so. Standard input may be a file that has been read in part,
    /// and the files of /proc report no size: those are read to their end.
    fn len(&self, now: &std::fs::Metadata) -> io::Result<Option<u64>> {
        match self.file {
            Some((len, inode)) if now.len() < len || (now.len() > len && now.ino() != inode) => {
                Err(io::Error::other("it shrank, or was replaced, after the job had started"))
            }
            listed => Ok(listed.map(|(len, _)| len).filter(|&len| len > 0 || now.len() > 0)),
        }
    }
}

/// A mapped stretch of a file, which leaves the page cache when this is dropped.
pub(super) struct Passing(Arc<Origin>, Range<u64>);

impl Drop for Passing {
    fn drop(&mut self) {
        self.0.plain.iter().for_each(|(file, _)| cache::drop_behind(file, self.1.clone()));
    }
}

/// A file's name, and the file itself if its bytes can be read again by offset.
pub(super) struct Origin {
    pub(super) name: PathBuf,
    /// With its length when the job started. What is added later is not read.
    plain: Option<(Arc<File>, u64)>,
}

impl Origin {
    pub(super) fn file(&self) -> Option<Arc<File>> {
        self.plain.as_ref().map(|(file, _)| file.clone())
    }

    pub(super) fn place(&self, line: Option<u64>, offset: Option<u64>) -> Place {
        Place { file: Some(self.name.clone()), line, offset }
    }

    /// Counts the line ends before `offset` by reading the file again, which only an error has to do.
    pub(super) fn count_before(&self, offset: u64, line_end: u8) -> Option<u64> {
        let (mut buffer, mut count) = (vec![0; HEAD], 0);
        for at in (0..offset).step_by(HEAD) {
            let buffer = &mut buffer[..(offset - at).min(HEAD as u64) as usize];
            self.plain.as_ref()?.0.read_exact_at(buffer, at).ok()?;
            count += memchr::memchr_iter(line_end, buffer).count() as u64;
        }
        Some(count)
    }

    /// Fails if the file has shrunk, so that `window` may hold zeros in place of its bytes.
    pub(super) fn confirm(&self, window: &Window) -> Result<()> {
        let shorter = self.plain.as_ref().is_some_and(|(file, len)| file.metadata().is_ok_and(|now| now.len() < *len));
        let faulted = matches!(&window.bytes, Bytes::Mapped(map) if !map.is_whole());
        if shorter || faulted {
            let cause = io::Error::other("it shrank, or its disk failed, while it was being read");
            return Err(Error::io("read", &self.name, cause));
        }
        Ok(())
    }
}

pub(super) struct Window {
    bytes: Bytes,
    len: usize,
    /// Whether the input ends here.
    pub(super) is_last: bool,
}

enum Bytes {
    Mapped(Mapped),
    Small(Vec<u8>),
    Large(Pages),
}

impl Window {
    pub(super) fn get(&self) -> &[u8] {
        &(match &self.bytes {
            Bytes::Mapped(map) => map.bytes(),
            Bytes::Small(bytes) => bytes,
            Bytes::Large(pages) => pages,
        })[..self.len]
    }

    pub(super) fn populate(&self) {
        if let Bytes::Mapped(map) = &self.bytes {
            map.populate();
        }
    }
}

pub(super) struct Source {
    pub(super) origin: Arc<Origin>,
    pub(super) compression: Option<Compression>,
    /// Whether its offsets are not those of the file.
    #[cfg_attr(not(feature = "yarn"), expect(dead_code))]
    pub(super) is_decoded: bool,
    /// Where the window starts.
    pub(super) offset: u64,
    /// `None` for a mapped file.
    stream: Option<Stream>,
    max_window: usize,
    /// Whether the input is too large to stay in the page cache.
    dropping: bool,
}

struct Stream {
    /// Bytes that were read and put back are `carry[taken..]`.
    carry: Vec<u8>,
    taken: usize,
    /// `None` once it has ended: a terminal would wait for more.
    reader: Option<Box<dyn Read + Send>>,
}

impl Stream {
    fn fill(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let mut len = (&self.carry[self.taken..]).read(out)?;
        self.taken += len;
        while let Some(reader) = self.reader.as_mut().filter(|_| len < out.len()) {
            match reader.read(&mut out[len..]) {
                Ok(0) => self.reader = None,
                Ok(more) => len += more,
                Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(len)
    }

    /// Puts back the last bytes that `fill` gave.
    fn put_back(&mut self, bytes: &[u8]) {
        if self.taken < self.carry.len() {
            self.taken -= bytes.len();
        } else {
            (self.carry, self.taken) = (bytes.to_vec(), 0);
        }
    }

    /// Reads the first bytes of `reader`, which stay to be read.
    fn open(mut reader: Box<dyn Read + Send>, size_hint: u64) -> io::Result<Self> {
        let mut carry = Vec::with_capacity(size_hint.min(HEAD as u64) as usize + 1);
        let ended = reader.by_ref().take(HEAD as u64).read_to_end(&mut carry)? < HEAD;
        Ok(Self { carry, taken: 0, reader: (!ended).then_some(reader) })
    }

    fn into_reader(self) -> impl Read + Send {
        Cursor::new(self.carry).chain(self.reader.unwrap_or_else(|| Box::new(io::empty())))
    }
}

impl Source {
    /// A `command` stands for the listed file. `text` reads UTF-16 as UTF-8.
    pub(super) fn open(
        listed: &Listed,
        command: Option<InputCommand>,
        config: &Config,
        text: bool,
        dropping: bool,
    ) -> Result<Self> {
        let path = &*listed.path;
        let label = command.as_ref().map(InputCommand::label);
        let name = label.as_deref().unwrap_or(path);
        let failed = |cause| Error::io("open", name, cause);
        let reader: Box<dyn Read + Send> = match (command, store::file_store(path).map_err(failed)?) {
            (Some(command), _) => Box::new(command.start(config)?),
            (None, Some(store)) => Box::new(Section::from(store.open(path).map_err(failed)?, 0)),
            (None, None) => return Self::open_local(listed, config, text, dropping),
        };
        let stream = Stream::open(reader, 0).map_err(|cause| Error::io("read", name, cause))?;
        Self::decode(name, stream, None, config, text)
    }

    fn open_local(listed: &Listed, config: &Config, text: bool, dropping: bool) -> Result<Self> {
        let (path, name) = (&*listed.path, listed.name());
        let is_stdin = path.as_os_str() == "-";
        let file = if is_stdin { io::stdin().as_fd().try_clone_to_owned().map(File::from) } else { File::open(path) };
        let file = file.map_err(|cause| Error::io("open", name, cause))?;
        let failed = |cause| Error::io("read", name, cause);
        let metadata = file.metadata().map_err(failed)?;
        let len = listed.len(&metadata).map_err(failed)?;
        let dropping = dropping || cache::outgrows_cache(metadata.len());
        #[cfg(target_os = "linux")]
        if !metadata.is_file() {
            let _ = rustix::pipe::fcntl_setpipe_size(&file, MIB);
        }
        let plain = len.map(|len| file.try_clone().map(|file| (Arc::new(file), len))).transpose().map_err(failed)?;
        let reader: Box<dyn Read + Send> = match metadata.is_file() {
            true => Box::new(ReadBehind::new(file, dropping).take(len.unwrap_or(u64::MAX))),
            false => Box::new(Patient(file, config.cancel.clone())),
        };
        let stream = Stream::open(reader, metadata.len()).map_err(failed)?;
        Ok(Self { dropping, ..Self::decode(name, stream, plain, config, text)? })
    }

    /// Puts `stream` behind the decoders that its first bytes call for.
    fn decode(
        name: &Path,
        mut stream: Stream,
        mut plain: Option<(Arc<File>, u64)>,
        config: &Config,
        text: bool,
    ) -> Result<Self> {
        let failed = |cause| Error::io("read", name, cause);
        let compression = Compression::of_content(&stream.carry);
        if let Some(format) = compression {
            let window = config.budget() / 8 + FREE_WINDOW;
            let head = stream.carry.clone();
            let decoded = format.decoder(stream.into_reader(), window).and_then(|decoder| Stream::open(decoder, 0));
            stream = decoded.map_err(|cause| undecodable(name, format, cause, &head))?;
            plain = None;
        } else if let Some(format) =
            Compression::of_path(name).filter(|format| stream.carry.len() < format.magic().len())
            && format.magic().iter().zip(&stream.carry).take(3).all(|(magic, byte)| magic == byte)
        {
            return Err(undecodable(name, format, io::ErrorKind::UnexpectedEof.into(), &[]));
        }
        let is_utf16 = text && matches!(stream.carry[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]);
        if is_utf16 {
            let decoder = encoding_rs_io::DecodeReaderBytes::new(stream.into_reader());
            stream = Stream::open(Box::new(decoder), 0).map_err(failed)?;
            plain = None;
        }

        // Small files wait in their task with many others, and must not hold a descriptor each.
        let smallest = config.split_size.unwrap_or(SMALLEST_MAPPED).min(SMALLEST_MAPPED) as u64;
        let worth_mapping = |len: u64| config.map_input && len > smallest;
        let mapped = plain.as_ref().is_some_and(|(file, len)| worth_mapping(*len) && Mapped::new(file, 0, 1).is_ok());
        let origin = Arc::new(Origin { name: name.to_owned(), plain });
        // A record may be followed by CR and LF.
        let max_window = config.max_record() + 2;
        Ok(Self {
            origin,
            compression,
            is_decoded: is_utf16 || compression.is_some(),
            offset: 0,
            stream: (!mapped).then_some(stream),
            max_window,
            dropping: false,
        })
    }

    /// Calls a file that is not mapped by another name.
    #[cfg(feature = "yarn")]
    pub(super) fn rename(&mut self, name: &Path) {
        self.origin = Arc::new(Origin { name: name.into(), plain: None });
    }

    /// Goes on from `offset` with the bytes of `reader`.
    #[cfg(feature = "yarn")]
    pub(super) fn jump(&mut self, offset: u64, reader: Box<dyn Read + Send>) {
        (self.offset, self.stream) = (offset, Some(Stream { carry: Vec::new(), taken: 0, reader: Some(reader) }));
    }

    pub(super) fn is_mapped(&self) -> bool {
        self.stream.is_none()
    }

    /// The origin for a split to keep. It holds the file open only if the split is mapped.
    pub(super) fn origin_of_split(&self) -> Arc<Origin> {
        if self.is_mapped() {
            self.origin.clone()
        } else {
            Arc::new(Origin { name: self.origin.name.clone(), plain: None })
        }
    }

    /// For the split that runs from `start` to here.
    pub(super) fn passing(&self, start: u64) -> Option<Passing> {
        (self.dropping && self.is_mapped()).then(|| Passing(self.origin.clone(), start..self.offset))
    }

    /// The longest window that a record may need.
    pub(super) fn max_window(&self) -> usize {
        self.max_window
    }

    /// The next `len` bytes, or as many as there are. `shorter` is the window that this one replaces.
    pub(super) fn window(&mut self, len: usize, shorter: Option<Window>) -> Result<Window> {
        let (name, compression) = (&self.origin.name, self.compression);
        let failed = |cause| match compression {
            Some(format) => undecodable(name, format, cause, &[]),
            None if cause.kind() == io::ErrorKind::OutOfMemory => {
                Error::io("map", name, cause).advise("lower --memory")
            }
            None => Error::io("read", name, cause),
        };
        let Some(stream) = &mut self.stream else {
            drop(shorter);
            let (file, end) = self.origin.plain.as_ref().ok_or_else(|| failed(io::ErrorKind::Unsupported.into()))?;
            let len = (end - self.offset).min(len as u64) as usize;
            let bytes = match len {
                0 => Bytes::Small(Vec::new()),
                _ => Bytes::Mapped(Mapped::new(file, self.offset, len).map_err(failed)?),
            };
            return Ok(Window { bytes, len, is_last: self.offset + len as u64 == *end });
        };
        let left = match (&stream.reader, &self.origin.plain) {
            (None, _) => shorter.as_ref().map_or(0, |window| window.len) + stream.carry.len() - stream.taken,
            (_, Some((_, end))) => (end - self.offset) as usize,
            _ => len,
        };
        // Asking for one byte more than is left finds the end.
        let len = len.min(left + 1);
        let (mut bytes, have) = match shorter {
            Some(Window { bytes: Bytes::Large(pages), len: have, .. }) if pages.len() >= len => {
                (Bytes::Large(pages), have)
            }
            _ => {
                // A window that grows gets all the room that it may need: untouched pages cost nothing.
                let room = if shorter.is_some() { self.max_window.max(len) } else { len };
                let mut bytes =
                    if len <= 2 * HEAD { Bytes::Small(vec![0; len]) } else { Bytes::Large(Pages::new(room)?) };
                let old = shorter.as_ref().map_or(&[][..], Window::get);
                writable(&mut bytes)[..old.len()].copy_from_slice(old);
                (bytes, old.len())
            }
        };
        let filled = have + stream.fill(&mut writable(&mut bytes)[have..len]).map_err(failed)?;
        Ok(Window { bytes, len: filled, is_last: filled < len })
    }

    /// Moves past the first `len` bytes of `window`, and cuts it down to them.
    pub(super) fn advance(&mut self, window: &mut Window, len: usize) {
        if let Some(stream) = &mut self.stream {
            stream.put_back(&window.get()[len..]);
        }
        window.len = len;
        self.offset += len as u64;
    }
}

fn writable(bytes: &mut Bytes) -> &mut [u8] {
    match bytes {
        Bytes::Mapped(_) => &mut [],
        Bytes::Small(bytes) => bytes,
        Bytes::Large(pages) => pages,
    }
}

/// Words a decoder's failure. `head` is the start of the compressed file, if the failure was there.
fn undecodable(name: &Path, format: Compression, cause: io::Error, head: &[u8]) -> Error {
    let kind = format.extension();
    let error = match cause.kind() {
        io::ErrorKind::OutOfMemory => {
            let refuses = |window: &usize| {
                let read = format.decoder(head, window + FREE_WINDOW).and_then(|mut decoder| decoder.read(&mut [0]));
                read.is_err_and(|cause| cause.kind() == io::ErrorKind::OutOfMemory)
            };
            let window = (22..32).map(|bits| 1 << bits).find(|window| !head.is_empty() && !refuses(window));
            let advice = window
                .map_or("it needs --memory of 8 times that window".into(), |size| memory::advise_budget(8 * size));
            Error::new(ErrorKind::Budget, format!("its .{kind} window does not fit the memory budget; {advice}"))
        }
        io::ErrorKind::UnexpectedEof => {
            Error::data(format!("the .{kind} data is cut off; fetch or write the file again"))
        }
        _ if cause.raw_os_error().is_some() || cause.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
            return Error::io("read", name, cause);
        }
        _ => Error::data(format!("the .{kind} data cannot be read: {cause}")),
    };
    error.at(Place { file: Some(name.to_owned()), ..Place::default() })
}
