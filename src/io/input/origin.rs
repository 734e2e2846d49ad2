//! What the splits of one file share: its name, and the ways back to its bytes that they and their errors need.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::container::HEAD;
use super::window::{Buffers, Window};
use crate::base::config::Cancel;
use crate::base::error::{Error, ErrorKind, Place, Result};
use crate::base::memory::cache;
use crate::base::sync::Locked;
use crate::io::compression::Lookahead;
use crate::io::store;

pub(super) struct Origin {
    pub(super) name: PathBuf,
    pub(super) access: Access,
}

pub(super) enum Access {
    /// A large local file, any range of which is read by itself. Small files wait in their task with many others,
    /// and must not hold a descriptor each.
    Plain(Plain),
    /// Bytes that are read once, in order.
    Stream,
    Decoded(Arc<Decoded>),
}

pub(super) struct Plain {
    pub(super) file: Arc<File>,
    /// Its length when the job started. What is added later is not read.
    pub(super) len: u64,
    pub(super) is_mapped: bool,
    /// Whether the input is too large to stay in the page cache.
    pub(super) dropping: bool,
    pub(super) buffers: Buffers,
}

impl Origin {
    pub(super) fn plain(&self) -> Option<&Plain> {
        if let Access::Plain(plain) = &self.access { Some(plain) } else { None }
    }

    pub(super) fn place(&self, line: Option<u64>, offset: Option<u64>) -> Place {
        Place { file: Some(self.name.clone()), line, offset }
    }

    /// Those bytes of a plain file.
    pub(super) fn window(&self, range: Range<u64>) -> Result<Window> {
        let failed = |cause: io::Error| match cause.kind() {
            io::ErrorKind::OutOfMemory => Error::io("map", &self.name, cause).advise("lower --memory"),
            io::ErrorKind::UnexpectedEof => store::shrunk(&self.name),
            _ => Error::io("read", &self.name, cause),
        };
        let plain = self.plain().ok_or_else(|| failed(io::ErrorKind::Unsupported.into()))?;
        let len = (range.end - range.start) as usize;
        if plain.is_mapped && len > 0 {
            return Window::mapped(&plain.file, range.start, len).map_err(failed);
        }
        let mut window = plain.buffers.window(len)?;
        window.extend(len, |room| plain.file.read_exact_at(room, range.start).map(|()| len)).map_err(failed)?;
        Ok(window)
    }

    /// Counts the line ends before `offset` by reading a plain file again, which only an error has to do.
    pub(super) fn count_before(&self, offset: u64, line_end: u8) -> Option<u64> {
        count_lines(store::Section { file: &*self.plain()?.file, at: 0, end: offset }, line_end)
    }

    /// Fails if the file has shrunk, so that `window` may hold zeros in place of its bytes.
    pub(super) fn confirm(&self, window: &Window) -> Result<()> {
        let is_shorter =
            |plain: &Plain| plain.is_mapped && plain.file.metadata().is_ok_and(|now| now.len() < plain.len);
        if self.plain().is_some_and(is_shorter) || !window.is_whole() { Err(store::shrunk(&self.name)) } else { Ok(()) }
    }

    /// The damage to compressed data that explains `error`, if there is any. Else `error` itself.
    pub(super) fn or_damage(&self, error: Error) -> Error {
        self.damage_behind(error.kind()).unwrap_or(error)
    }

    pub(super) fn damage_behind(&self, kind: ErrorKind) -> Option<Error> {
        match (&self.access, kind) {
            (Access::Decoded(decoded), ErrorKind::Data | ErrorKind::Budget | ErrorKind::User) => {
                decoded.damage(&self.name)
            }
            _ => None,
        }
    }
}

pub(super) fn count_lines(mut bytes: impl Read, line_end: u8) -> Option<u64> {
    let (mut buffer, mut count) = (vec![0; HEAD], 0);
    while let len @ 1.. = bytes.read(&mut buffer).ok()? {
        count += memchr::memchr_iter(line_end, &buffer[..len]).count() as u64;
    }
    Some(count)
}

/// A stretch of a plain file, which leaves the page cache when this is dropped.
pub(super) struct Eviction(pub(super) Arc<File>, pub(super) Range<u64>);

impl Drop for Eviction {
    fn drop(&mut self) {
        cache::drop_behind(&self.0, self.1.clone());
    }
}

/// The output of a decoder. Its checksum comes after the bytes that it covers, so a record can look bad before the
/// damage behind it is known; whoever finds such a record reads on to see.
pub(super) struct Decoded {
    /// An error is what stopped the decoding of the stream.
    rest: Mutex<Result<Lookahead<'static>>>,
    /// How far on the checksum may be.
    reach: u64,
    cancel: Cancel,
}

impl Decoded {
    pub(super) fn new(bytes: Lookahead<'static>, reach: u64, cancel: Cancel) -> Arc<Self> {
        Arc::new(Self { rest: Mutex::new(Ok(bytes)), reach, cancel })
    }

    pub(super) fn reader(self: Arc<Self>, name: PathBuf) -> impl Read + Send {
        DecodedReader(self, name)
    }

    fn damage(&self, name: &Path) -> Option<Error> {
        let rest = &mut *self.rest.locked();
        if let Ok(mut bytes) = rest.as_mut().map(|bytes| bytes.take(self.reach)) {
            let mut buffer = vec![0; HEAD];
            let ending = loop {
                match bytes.read(&mut buffer) {
                    Ok(1..) if !self.cancel.is_cancelled() => {}
                    Ok(_) => break Error::cancelled(),
                    Err(cause) => break Error::io("read", name, cause),
                }
            };
            *rest = Err(ending);
        }
        rest.as_ref().err().filter(|error| error.kind() == ErrorKind::Data).map(Error::copy)
    }
}

struct DecodedReader(Arc<Decoded>, PathBuf);

impl Read for DecodedReader {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let rest = &mut *self.0.rest.locked();
        rest.as_mut().map_err(|error| io::Error::other(error.copy()))?.read(out).map_err(|cause| {
            let error = Error::io("read", &self.1, cause);
            *rest = Err(error.copy());
            io::Error::other(error)
        })
    }
}
