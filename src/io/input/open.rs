//! Opens a file or a stream, behind the decoders that its first bytes call for.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::InputCommand;
use super::container::{HEAD, Layer, Unpacker};
use super::interruptible::Interruptible;
use super::listing::Listed;
use super::mapped::Mapped;
use super::origin::{Access, Decoded, Origin, Plain};
use crate::base::config::Config;
use crate::base::error::{Error, Result};
use crate::base::memory::MIB;
use crate::base::memory::cache::{self, ReadBehind};
use crate::io::compression::{Compression, Lookahead, Reader};
use crate::io::store::{self, ReadAt, Stored};

/// The largest plain file that is ever read in one piece, and closed.
const SMALL_FILE: usize = MIB;
/// A decoder's window may take this much beyond its eighth of the budget: enough for the default levels of
/// every format, out of what the memory promise allows on top of the budget.
const FREE_WINDOW: usize = 8 * MIB;
/// The length of a decoded file or of a table's piece is not known until it has been read, so each gets a fixed
/// number of positions. This is the most.
pub(super) const SPAN: u64 = 1 << 42;

/// Stands between an input and its streams, which can be read only once.
pub(crate) trait Tap: Send + Sync {
    /// The bytes of the stream with this `number`, from 0. `open` opens it, if that has not been done before.
    fn stream(&self, number: usize, open: &mut dyn FnMut() -> Result<Reader<'static>>) -> Result<Reader<'static>>;
}

/// How the files of one input are opened.
pub(super) struct Opener {
    pub(super) config: Config,
    /// Whether the format reads text, and whether UTF-16 is to become UTF-8 for it.
    pub(super) is_text: bool,
    pub(super) transcodes: bool,
    /// Whether the input is too large to stay in the page cache.
    pub(super) dropping: bool,
    /// The part of the budget for decoding the one file that the workers share.
    pub(super) decoder_memory: usize,
    /// Whether there are so few files that the work of opening each does not count.
    pub(super) are_few: bool,
    /// With the number of the streams so far.
    pub(super) tap: Option<(Arc<dyn Tap>, AtomicU64)>,
}

pub(super) struct OpenFile {
    pub(super) origin: Arc<Origin>,
    pub(super) bytes: Lookahead<'static>,
    /// Set if it is compressed, or in an archive.
    pub(super) decoder_memory: Option<usize>,
    layer: Option<Layer>,
    /// The positions that a stored file takes, if its offsets are not those of its bytes.
    pub(super) span: Option<u64>,
    /// Whether its start shows that several threads can decode it.
    pub(super) is_in_blocks: bool,
}

/// A file as it is stored.
struct Raw {
    reader: Reader<'static>,
    /// Set if its bytes can be read again.
    stored: Option<Stored>,
    local: Option<Arc<File>>,
}

/// Takes the memory that decoding a file needs, or refuses the file.
pub(super) type Admit<'a> = &'a mut dyn FnMut(usize) -> Result<()>;

impl Opener {
    /// The largest plain file that is read in one piece. Mapping a larger one saves more page faults than it costs.
    pub(super) fn small_file(&self) -> u64 {
        let most = if self.are_few && self.config.map_input { SMALL_FILE / 4 } else { SMALL_FILE };
        self.config.split_size.unwrap_or(most).min(most) as u64
    }

    /// The size above which a job that needs its records again reads them a second time, and does not keep them.
    #[cfg(feature = "ops")]
    pub(super) fn least_to_reread(&self) -> u64 {
        self.config.split_size.unwrap_or(SMALL_FILE).min(SMALL_FILE) as u64
    }

    /// How many ranges of a remote file are fetched at once.
    pub(super) fn ranges(&self) -> usize {
        (self.config.budget() / 32 / store::RANGE_MEMORY).min(2 * self.config.helper_threads())
    }

    /// Opens a file for all the workers, with helper threads. A `command` stands for the listed file.
    pub(super) fn open_shared(&self, listed: &Listed, command: Option<InputCommand>) -> Result<OpenFile> {
        let is_download = command.is_none() && listed.file.is_none() && store::is_download(&listed.path);
        if command.is_none() && (listed.file.is_some() || store::is_remote(&listed.path)) && !is_download {
            return self.open(listed, true, &mut |_| Ok(()));
        }
        let mut open = || match &command {
            Some(command) => Ok(Box::new(command.start(&self.config)?) as _),
            None if is_download => match store::open(&listed.path) {
                Ok(file) => Ok(Box::new(store::Section::from(file, 0)) as _),
                Err(cause) => Err(Error::io("open", &listed.path, cause)),
            },
            None => self.open_local(listed).map(|raw| raw.reader),
        };
        let reader = match &self.tap {
            Some((tap, count)) => tap.stream(count.fetch_add(1, Relaxed) as usize, &mut open),
            None => open(),
        }?;
        let (raw, named) = (Raw { reader, stored: None, local: None }, command.map(|own| Listed::given(own.label())));
        self.decode(named.as_ref().unwrap_or(listed), raw, named.is_none(), &mut |_| Ok(()))
    }

    pub(super) fn open(&self, listed: &Listed, with_helpers: bool, admit: Admit<'_>) -> Result<OpenFile> {
        self.decode(listed, self.open_raw(listed, with_helpers)?, with_helpers, admit)
    }

    /// Whether the first bytes of a stored file show compression.
    pub(super) fn is_compressed(&self, listed: &Listed) -> bool {
        let is_compressed = |raw: Raw| {
            Lookahead::new(raw.reader).peek(32).is_ok_and(|head| Compression::of_content(head, None).is_some())
        };
        self.open_raw(listed, false).is_ok_and(is_compressed)
    }

    /// The memory for decoding the member of a stored file that needs most, if later ones can need more than the first. It is not
    /// known for a damaged file, nor for a remote one, which would have to be fetched twice.
    pub(super) fn widest_decoder(&self, listed: &Listed, source: &OpenFile) -> Option<usize> {
        let Some(layer @ Layer::Compressed(format @ Compression::Zstd)) = source.layer else { return Some(0) };
        let raw = (!store::is_remote(&listed.path)).then(|| self.open_local(listed))?.ok()?;
        format.codec().ok()?.widest_window(&mut Lookahead::new(raw.reader)).ok().map(|window| layer.memory(window))
    }

    /// How many bytes each one at the start of a stored file decodes to.
    pub(super) fn expansion(&self, listed: &Listed) -> Option<f64> {
        const SAMPLE: u64 = 8 << 20;
        let (mut raw, read) = (self.open_raw(listed, false).ok()?, Arc::new(AtomicU64::new(0)));
        if let Some(stored) = &mut raw.stored {
            stored.file = Arc::new(Counted(stored.file.clone(), read.clone()));
            raw.reader = Box::new(stored.reader(0..stored.len));
        }
        let mut source = self.decode(listed, raw, false, &mut |_| Ok(())).ok()?;
        if source.span.is_none() {
            return Some(1.0);
        }
        let decoded = io::copy(&mut source.bytes.by_ref().take(SAMPLE), &mut io::sink()).ok()?;
        let stored = if decoded < SAMPLE { listed.len()? } else { read.load(Relaxed) };
        Some(decoded as f64 / stored.max(1) as f64)
    }

    fn open_raw(&self, listed: &Listed, with_helpers: bool) -> Result<Raw> {
        if store::is_remote(&listed.path) {
            self.open_remote(listed, with_helpers, None)
        } else {
            self.open_local(listed)
        }
    }

    /// Makes a file that is not decoded, and whose head has been read, go on with `range`.
    pub(super) fn seek(&self, listed: &Listed, source: &mut OpenFile, range: Range<u64>) -> Result<()> {
        if source.origin.plain().is_some_and(|plain| plain.len < range.end) {
            return Err(store::shrunk(listed.name()));
        } else if range.is_empty() {
            source.bytes = Lookahead::of_bytes(Vec::new());
        } else if source.origin.plain().is_none() {
            source.bytes = Lookahead::new(self.open_remote(listed, true, Some(range))?.reader);
        }
        Ok(())
    }

    /// It also serves for a local file that is read in part.
    fn open_remote(&self, listed: &Listed, with_helpers: bool, range: Option<Range<u64>>) -> Result<Raw> {
        let failed = |cause| Error::io("open", listed.name(), cause);
        let version = listed.file.map_or(0, |(_, version)| version);
        let file: Arc<dyn ReadAt> = store::reopen(&listed.path, version).map_err(failed)?.into();
        let now = file.len().map_err(failed)?;
        if listed.len().is_some_and(|len| now < len) {
            return Err(store::shrunk(listed.name()));
        }
        let stored = Stored { file, name: listed.name().into(), len: listed.len().unwrap_or(now) };
        let reader = stored.reader_ahead(range.unwrap_or(0..stored.len), if with_helpers { self.ranges() } else { 0 });
        Ok(Raw { reader, stored: Some(stored), local: None })
    }

    fn open_local(&self, listed: &Listed) -> Result<Raw> {
        let stdin = || io::stdin().as_fd().try_clone_to_owned().map(File::from);
        let file = if listed.is_stdin() { stdin() } else { File::open(&listed.path) };
        let file = file.map_err(|cause| Error::io("open", listed.name(), cause))?;
        let failed = |cause| Error::io("read", listed.name(), cause);
        let now = file.metadata().map_err(failed)?;
        let dropping = self.dropping || cache::outgrows_cache(now.len());
        let reader: Reader<'static> = match listed.file {
            Some((len, inode)) if now.len() < len || (now.len() > len && inode != 0 && now.ino() != inode) => {
                return Err(failed(io::Error::other("it shrank, or was replaced, after the job had started")));
            }
            Some((len, _)) if now.len() > 0 => {
                let local = Arc::new(file);
                let file = if dropping { Arc::new(Evicting(local.clone())) as _ } else { local.clone() as _ };
                let stored = Stored { file, name: listed.name().into(), len };
                return Ok(Raw { reader: Box::new(stored.reader(0..len)), stored: Some(stored), local: Some(local) });
            }
            // Standard input may be a file that has been read in part, and the files of /proc report no size.
            _ if now.is_file() => Box::new(ReadBehind::new(file, dropping)),
            _ => {
                #[cfg(target_os = "linux")]
                let _ = rustix::pipe::fcntl_setpipe_size(&file, MIB);
                Box::new(Interruptible(file, self.config.cancel.clone()))
            }
        };
        Ok(Raw { reader, stored: None, local: None })
    }

    fn decode(&self, listed: &Listed, raw: Raw, with_helpers: bool, admit: Admit<'_>) -> Result<OpenFile> {
        let (name, len) = (listed.name(), raw.stored.as_ref().map(|stored| stored.len));
        let threads = if with_helpers { self.config.helper_threads() } else { 0 };
        let unpacker = Unpacker {
            name,
            is_text: self.is_text,
            window: self.config.budget() / 8 + FREE_WINDOW,
            budget_per_byte: 8,
            parallel: (self.decoder_memory + FREE_WINDOW, threads),
        };
        // Room for one byte more than a small file has finds its end.
        let capacity = len.filter(|&len| len <= self.small_file()).map_or(HEAD, |len| len as usize) + 1;
        let mut bytes = Lookahead::with_capacity(raw.reader, capacity);
        let (layer, mut is_in_blocks) = (unpacker.inspect(&mut bytes)?, false);
        let decoder_memory = layer.map(|layer| layer.memory(layer.window(bytes.buffered())));
        if let Some((layer, memory)) = layer.zip(decoder_memory) {
            admit(memory)?;
            // Every zstd file has a splitter, whether or not it has a second frame.
            is_in_blocks = matches!(layer, Layer::Compressed(format) if format != Compression::Zstd
                && format.codec().is_ok_and(|codec| codec.splitter(bytes.buffered()).is_some()));
            bytes = unpacker.unpack(layer, bytes, raw.stored.as_ref())?;
        }
        let head = bytes.peek(2).map_err(|cause| Error::io("read", name, cause))?;
        let is_utf16 = self.transcodes && matches!(head, [0xff, 0xfe] | [0xfe, 0xff]);
        if is_utf16 {
            bytes = Lookahead::new(encoding_rs_io::DecodeReaderBytes::new(bytes));
        }
        let access = match (layer, raw.local.zip(len)) {
            (Some(layer), _) if !bytes.has_ended() => {
                let decoded = Decoded::new(bytes, reach(layer, len.is_some()), self.config.cancel.clone());
                bytes = Lookahead::new(decoded.clone().reader(name.into()));
                Access::Decoded(decoded)
            }
            (None, Some((file, len))) if !is_utf16 && len > self.small_file() => {
                let is_mapped = self.config.map_input && Mapped::new(&file, 0, 1).is_ok();
                let dropping = self.dropping || cache::outgrows_cache(len);
                Access::Plain(Plain { file, len, is_mapped, dropping, buffers: Default::default() })
            }
            _ => Access::Stream,
        };
        // No format makes more than 2 to the 26th bytes of one.
        let span = len.filter(|_| layer.is_some() || is_utf16).map(|len| len.saturating_mul(1 << 26).min(SPAN));
        Ok(OpenFile {
            origin: Arc::new(Origin { name: name.into(), access }),
            bytes,
            decoder_memory,
            layer,
            span,
            is_in_blocks,
        })
    }
}

/// How far to read on in search of damage. bzip2 and BGZF check each block, and a pipe may never end.
fn reach(layer: Layer, is_stored: bool) -> u64 {
    match layer {
        Layer::Compressed(Compression::Bzip2 | Compression::Bgzf) => 48 << 20,
        _ if is_stored => u64::MAX,
        _ => 1 << 30,
    }
}

/// A file that leaves the page cache as it is read.
struct Evicting(Arc<File>);

impl ReadAt for Evicting {
    fn len(&self) -> io::Result<u64> {
        ReadAt::len(&*self.0)
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        const STEP: u64 = 2 * MIB as u64;
        let len = ReadAt::read_at(&*self.0, out, at)?;
        cache::drop_behind(&self.0, at..(at + len as u64) / STEP * STEP);
        Ok(len)
    }
}

/// A file that counts the bytes that are read of it. It gives few at a time, so that a decoder cannot read far ahead.
struct Counted(Arc<dyn ReadAt>, Arc<AtomicU64>);

impl ReadAt for Counted {
    fn len(&self) -> io::Result<u64> {
        self.0.len()
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        let len = out.len().min(8 << 10);
        self.0.read_at(&mut out[..len], at).inspect(|&len| _ = self.1.fetch_add(len as u64, Relaxed))
    }
}

impl OpenFile {
    /// The first `len` bytes, and whether they are all.
    pub(super) fn head(&mut self, len: usize) -> Result<(&[u8], bool)> {
        let head = self.bytes.peek(len + 1).map_err(|cause| Error::io("read", &self.origin.name, cause))?;
        Ok((&head[..len.min(head.len())], head.len() <= len))
    }
}
