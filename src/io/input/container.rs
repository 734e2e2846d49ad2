//! What stands between a file's bytes and its records: compression, an archive, or a binary format that is refused.

use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::binary;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::memory::{self, KIB};
use crate::io::compression::{Compression, Lookahead, Parallel, Reader};
use crate::io::store::Stored;

/// How much of a file is read to see what it is.
pub(crate) const HEAD: usize = 64 * KIB;
/// Nesting is limited, because a crafted file can decompress to itself for ever.
const MOST_LAYERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Layer {
    Compressed(Compression),
    Tar,
}

impl Layer {
    /// The outermost layer of the file `name`, which starts with `head`. A format that `is_text` never gets to see an
    /// archive or binary data; any other may be made for them.
    pub(crate) fn of(name: &Path, head: &[u8], is_text: bool) -> Result<Option<Self>> {
        let named = Compression::of_path(name);
        let found = Compression::of_content(head, named).filter(|&format| is_text || format != Compression::Zip);
        let layer = match (found, named) {
            (Some(format), _) => Some(Self::Compressed(format)),
            (None, Some(format)) if format.is_cut_off_at(head) => return Err(cut_off(format.extension())),
            _ if !is_text => None,
            _ if matches!(head.get(257..263), Some(b"ustar\0" | b"ustar ")) && head[..257].contains(&0) => {
                Some(Self::Tar)
            }
            _ => binary::check_input(name, head)
                .map(|()| named.filter(|_| binary::is_binary(head)).map(Self::Compressed))?,
        };
        Ok(layer)
    }

    fn extension(self) -> &'static str {
        match self {
            Self::Compressed(format) => format.extension(),
            Self::Tar => "tar",
        }
    }

    /// The window that the data which starts with `head` asks for.
    pub(crate) fn window(self, head: &[u8]) -> usize {
        let Self::Compressed(format) = self else { return 0 };
        format.codec().map_or(0, |codec| codec.window(head))
    }

    /// The memory of a decoder that has such a `window`.
    pub(crate) fn memory(self, window: usize) -> usize {
        let Self::Compressed(format) = self else { return 0 };
        format.codec().map_or(0, |codec| codec.decoder_memory(window))
    }
}

/// Takes the layers off a file.
pub(crate) struct Unpacker<'u> {
    pub(crate) name: &'u Path,
    pub(crate) is_text: bool,
    /// The largest window that a decoder may have, and the budget that each byte of a larger one would need.
    pub(crate) window: usize,
    pub(crate) budget_per_byte: usize,
    /// The memory and the threads for decoding in pieces.
    pub(crate) parallel: (usize, usize),
}

impl Unpacker<'_> {
    /// The outermost layer of `raw`, whose head is then in its buffer.
    pub(crate) fn inspect(&self, raw: &mut Lookahead<'_>) -> Result<Option<Layer>> {
        self.layer(self.name, raw)
    }

    fn layer(&self, called: &Path, bytes: &mut Lookahead<'_>) -> Result<Option<Layer>> {
        let head = bytes.peek(HEAD).map_err(|cause| Error::io("read", self.name, cause))?;
        Layer::of(called, head, self.is_text).map_err(|error| in_file(error, self.name))
    }

    /// What is inside the `outer` layer of `raw`. Its errors are worded for the user.
    pub(crate) fn unpack(
        &self,
        outer: Layer,
        raw: Lookahead<'static>,
        file: Option<&Stored>,
    ) -> Result<Lookahead<'static>> {
        let (mut bytes, mut called) = (self.peel(outer, raw, file)?, self.name);
        for _ in 0..MOST_LAYERS {
            called = called.file_stem().unwrap_or_default().as_ref();
            match self.layer(called, &mut bytes) {
                Ok(Some(layer)) if self.is_text => bytes = self.peel(layer, bytes, None)?,
                Err(error) if self.is_text => return Err(error),
                _ => return Ok(bytes),
            }
        }
        Err(in_file(Error::data("it is compressed too many times over"), self.name))
    }

    fn peel(&self, layer: Layer, raw: Lookahead<'static>, file: Option<&Stored>) -> Result<Lookahead<'static>> {
        let needed = layer.window(raw.buffered()).next_power_of_two();
        // A later member than the first may be the one that asks for more.
        let budget = self.budget_per_byte * needed.max((self.window + 1).next_power_of_two());
        let wording = DecodeContext { name: self.name.into(), layer, budget };
        let reader = self.reader(layer, raw, file).map_err(|cause| wording.of(cause))?;
        Ok(Lookahead::new(ContextReader(reader, wording)))
    }

    fn reader(&self, layer: Layer, raw: Lookahead<'static>, file: Option<&Stored>) -> io::Result<Reader<'static>> {
        match (layer, file.cloned()) {
            #[cfg(feature = "compression")]
            (Layer::Tar, _) => super::archive::tar(raw),
            #[cfg(not(feature = "compression"))]
            (Layer::Tar, _) => Err(io::Error::other("a tar file needs millrace's `compression` feature")),
            #[cfg(feature = "compression")]
            (Layer::Compressed(Compression::Zip), file) => super::archive::zip(file, self.window),
            (Layer::Compressed(format), Some(file)) => {
                let reopen = Box::new(move || Lookahead::new(file.reader(0..file.len)));
                Parallel::decoder(format.codec()?, raw, reopen, self.window, self.parallel)
            }
            (Layer::Compressed(format), None) => format.codec()?.decoder(raw, self.window),
        }
    }
}

pub(super) fn in_file(error: Error, name: &Path) -> Error {
    error.blame(None, |_| Place { file: Some(name.into()), ..Place::default() })
}

fn cut_off(extension: &str) -> Error {
    Error::data(format!("the .{extension} data is cut off; fetch or write the file again"))
}

struct DecodeContext {
    name: PathBuf,
    layer: Layer,
    /// What to advise if the window is too large.
    budget: usize,
}

impl DecodeContext {
    fn of(&self, cause: io::Error) -> Error {
        let kind = self.layer.extension();
        let error = match cause.kind() {
            _ if cause.raw_os_error().is_some() || cause.get_ref().is_some_and(|inner| inner.is::<Error>()) => {
                Error::io("read", &self.name, cause)
            }
            io::ErrorKind::OutOfMemory => {
                let advice = memory::advise_budget(self.budget);
                Error::new(ErrorKind::Budget, format!("its .{kind} window does not fit the memory budget; {advice}"))
            }
            io::ErrorKind::UnexpectedEof => cut_off(kind),
            _ if cfg!(not(feature = "compression")) && cause.kind() == io::ErrorKind::Other => {
                Error::data(cause.to_string())
            }
            _ => Error::data(format!("the .{kind} data is damaged: {cause}")),
        };
        in_file(error, &self.name)
    }
}

struct ContextReader(Reader<'static>, DecodeContext);

impl Read for ContextReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        self.0.read(out).map_err(|cause| io::Error::other(self.1.of(cause)))
    }
}
