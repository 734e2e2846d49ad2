//! Files that are read by offset, on any file system.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::{Deref, Range};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::base::error::Error;
use crate::base::memory::{KIB, MIB};
use crate::base::pipeline::Pipeline;
use crate::io::compression::Reader;

/// What is fetched at once from another file system. The first range is shorter, as it may be all that is wanted.
const RANGE: u64 = MIB as u64;
const FIRST_RANGE: u64 = 128 * KIB as u64;
/// A range on its way is held in the client's packets too.
pub(crate) const RANGE_MEMORY: usize = 2 * RANGE as usize;

/// An open file that is read by offset.
pub(crate) trait ReadAt: Send + Sync {
    fn len(&self) -> io::Result<u64>;
    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize>;

    /// A number that changes whenever the file is written, or 0 if its store has none.
    fn version(&self) -> u64 {
        0
    }

    /// The bytes in `range`, and no read-ahead. Several threads can fetch at once.
    fn fetch(&self, range: Range<u64>) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (range.end - range.start) as usize];
        Section::from(self, range.start).read_exact(&mut bytes).map(|()| bytes)
    }
}

impl ReadAt for File {
    fn len(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        FileExt::read_at(self, out, at)
    }
}

impl ReadAt for Vec<u8> {
    fn len(&self) -> io::Result<u64> {
        Ok(self[..].len() as u64)
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        self.get(at as usize..).unwrap_or_default().read(out)
    }
}

/// Reads part of a file. Several can read one file at once.
pub(crate) struct Section<F> {
    pub(crate) file: F,
    pub(crate) at: u64,
    pub(crate) end: u64,
}

impl<F> Section<F> {
    pub(crate) fn from(file: F, at: u64) -> Self {
        Self { file, at, end: u64::MAX }
    }
}

impl<F: Deref<Target: ReadAt>> Read for Section<F> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.end.saturating_sub(self.at).min(out.len() as u64) as usize {
            0 => Ok(0),
            len => self.file.read_at(&mut out[..len], self.at).inspect(|read| self.at += *read as u64),
        }
    }
}

pub(crate) fn shrunk(name: &Path) -> Error {
    Error::io("read", name, io::Error::other("it shrank, or its disk failed, while it was being read"))
}

/// An open file, which has to keep the length that it had when the job started.
#[derive(Clone)]
pub(crate) struct Stored {
    pub(crate) file: Arc<dyn ReadAt>,
    pub(crate) name: PathBuf,
    pub(crate) len: u64,
}

impl Stored {
    pub(crate) fn reader(&self, range: Range<u64>) -> impl Read + Seek + Send + use<> {
        Exact(Section { file: self.file.clone(), at: range.start, end: range.end }, self.name.clone())
    }

    /// A reader that fetches up to so many `ranges` at once.
    pub(crate) fn reader_ahead(&self, range: Range<u64>, ranges: usize) -> Reader<'static> {
        if ranges < 2 {
            return Box::new(self.reader(range));
        }
        let (pipeline, current) = (Pipeline::new(ranges, 0), Default::default());
        Box::new(Ranges { file: self.clone(), left: range, pipeline, asked: 0, taken: 0, most: ranges, current })
    }
}

/// A section that has to be all there.
struct Exact(Section<Arc<dyn ReadAt>>, PathBuf);

impl Read for Exact {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        match self.0.read(out)? {
            0 if !out.is_empty() && self.0.at < self.0.end => Err(io::Error::other(shrunk(&self.1))),
            len => Ok(len),
        }
    }
}

impl Seek for Exact {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let at = match to {
            SeekFrom::Start(at) => Some(at),
            SeekFrom::End(by) => self.0.end.checked_add_signed(by),
            SeekFrom::Current(by) => self.0.at.checked_add_signed(by),
        };
        self.0.at = at.ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.0.at)
    }
}

struct Ranges {
    file: Stored,
    /// What has not been asked for.
    left: Range<u64>,
    pipeline: Pipeline<io::Result<Vec<u8>>>,
    /// How many ranges have been asked for and taken, and how many may be under way.
    asked: usize,
    taken: usize,
    most: usize,
    current: io::Cursor<Vec<u8>>,
}

impl Read for Ranges {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            // The further a file has been read, the further it is read ahead.
            while self.asked - self.taken < self.most.min(2 * self.taken + 1) && !self.left.is_empty() {
                let end = self.left.end.min(self.left.start + if self.asked == 0 { FIRST_RANGE } else { RANGE });
                let (file, range) = (self.file.file.clone(), std::mem::replace(&mut self.left.start, end)..end);
                self.pipeline.push(move |done| _ = done.send(file.fetch(range), 0));
                self.asked += 1;
            }
            let Some(bytes) = self.pipeline.pop() else { return Ok(0) };
            // Worded here, so that a decoder above does not take it for damaged data.
            let bytes = bytes.map_err(|cause| io::Error::other(Error::io("read", &self.file.name, cause)))?;
            (self.current, self.taken) = (io::Cursor::new(bytes), self.taken + 1);
        }
        self.current.read(out)
    }
}
