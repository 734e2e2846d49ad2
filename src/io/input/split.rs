//! A split of [`Files`](super::Files): a small description of some records, which its worker reads without a lock.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use twox_hash::XxHash3_64;

use super::container::{HEAD, in_file};
use super::cutter::{Cutter, RecordRange};
use super::listing::Listed;
use super::open::{OpenFile, Opener};
use super::origin::{Origin, count_lines};
use super::{InputFormat, Split};
use crate::base::error::{BoxError, Error, ErrorKind, Place, Result, TaskResult};
use crate::base::memory::{Gate, KIB, Turn};
use crate::base::sync::Locked;
use crate::io::store::{Chunks, Piece};

/// What is decoded at once of a whole file. It stays in the cache while it is parsed.
const CHUNK: usize = 256 * KIB;

/// A stretch of a file, a whole compressed file, or a piece of a table.
pub struct FileSplit<F> {
    pub(super) format: Arc<F>,
    pub(super) base: u64,
    pub(super) body: Body,
}

pub(super) enum Body {
    Range(RecordRange),
    Unread(Box<Unread>),
}

/// Records of which it is not known how long they are.
pub(super) struct Unread {
    pub(super) name: PathBuf,
    pub(super) records: Records,
    /// Until it has been read, a whole split's size, which makes it the last of its task.
    pub(super) size: AtomicU64,
    pub(super) long_record: Arc<Gate>,
}

pub(super) enum Records {
    Table(Arc<dyn Piece>),
    File(WholeFile),
}

/// A compressed file that has been begun, and that one worker decodes from its start.
pub(super) struct WholeFile {
    pub(super) opener: Arc<Opener>,
    pub(super) listed: Listed,
    /// The offset of its first record, and a hash of the head that the format has seen.
    pub(super) skip: usize,
    pub(super) head: u64,
    /// The memory for its decoder, until it is read.
    pub(super) lease: Mutex<Option<Turn>>,
}

pub(super) fn hash_head(source: &mut OpenFile) -> Result<u64> {
    Ok(XxHash3_64::oneshot(source.head(HEAD)?.0))
}

impl WholeFile {
    fn open(&self) -> Result<OpenFile> {
        let mut source = self.opener.open(&self.listed, false, &mut |_| Ok(()))?;
        if hash_head(&mut source)? != self.head {
            return Err(Error::io(
                "read",
                self.listed.name(),
                io::Error::other("it changed after the job had started"),
            ));
        }
        Ok(source)
    }
}

/// Gives the bytes of a split, a few whole records at a time.
enum Cursor<'s, F> {
    Range(&'s RecordRange, bool),
    Table(Box<dyn Chunks + 's>),
    File(Box<FileCursor<'s, F>>),
}

struct FileCursor<'s, F> {
    cutter: Cutter<F>,
    stretch: Option<RecordRange>,
    file: &'s WholeFile,
    long_record: &'s Arc<Gate>,
    _lease: Option<Turn>,
}

impl<F: InputFormat> Cursor<'_, F> {
    fn next(&mut self) -> Result<Option<&[u8]>> {
        match self {
            Self::Range(_, true) => Ok(None),
            Self::Range(stretch, is_read) => {
                *is_read = true;
                stretch.window().inspect(|window| window.populate()).map(|window| Some(window.get()))
            }
            Self::Table(chunks) => chunks.next(),
            Self::File(cursor) => {
                cursor.stretch = None;
                cursor.file.opener.config.cancel.check()?;
                if cursor.cutter.has_ended {
                    return Ok(None);
                }
                let stretch = cursor.cutter.next(CHUNK, &|| Gate::enter(cursor.long_record))?;
                check_span(&cursor.cutter)?;
                cursor.stretch.insert(stretch).window().map(|window| Some(window.get()))
            }
        }
    }

    /// What reading has come to. A file that has shrunk or is damaged explains any fault in its records.
    fn conclude(&self, result: TaskResult) -> TaskResult {
        let origin: &Origin = match self {
            Self::Range(stretch, _) => stretch.origin.confirm(stretch.window()?).map(|()| &stretch.origin)?,
            Self::File(cursor) => &cursor.cutter.source.origin,
            Self::Table(_) => return result,
        };
        let kind = |error: &BoxError| error.downcast_ref().map_or(ErrorKind::User, Error::kind);
        result.map_err(|error| origin.damage_behind(kind(&error)).map_or(error, Into::into))
    }
}

/// Fails if the positions of a decoded file have run into those of the next.
pub(super) fn check_span<F>(cutter: &Cutter<F>) -> Result<()> {
    if cutter.source.span.is_some_and(|span| cutter.offset > span) {
        let error = Error::data("it holds more than 4 TiB, or is compressed twice; unpack it, or read it alone");
        return Err(in_file(error, &cutter.source.origin.name));
    }
    Ok(())
}

/// For a reader that goes back and forth in a stretch of a file.
#[cfg(feature = "ops")]
impl<F> FileSplit<F> {
    /// Its bytes. What is read from them counts only once it is [confirmed](Self::confirm).
    pub(crate) fn load(&self) -> Result<&[u8]> {
        let Body::Range(stretch) = &self.body else { return Err(Error::usage("this split is read only in order")) };
        stretch.window().map(|window| window.get())
    }

    pub(crate) fn confirm(&self) -> Result<()> {
        let Body::Range(stretch) = &self.body else { return Ok(()) };
        stretch.origin.confirm(stretch.window()?)
    }
}

impl<F: InputFormat> FileSplit<F> {
    /// A cursor, and the offset of its first byte.
    fn cursor<'s>(&'s self, permits: crate::io::store::Permits<'s>) -> Result<(Cursor<'s, F>, u64)> {
        let unread = match &self.body {
            Body::Range(stretch) => return Ok((Cursor::Range(stretch, false), stretch.range.start)),
            Body::Unread(unread) => unread,
        };
        let file = match &unread.records {
            Records::Table(piece) => return Ok((Cursor::Table(piece.open(permits)), 0)),
            Records::File(file) => file,
        };
        let _lease = file.lease.locked().take();
        let cutter = Cutter::new(file.open()?, self.format.clone(), file.skip, &file.opener.config);
        let cursor = FileCursor { cutter, stretch: None, file, long_record: &unread.long_record, _lease };
        Ok((Cursor::File(Box::new(cursor)), file.skip as u64))
    }
}

impl<F: InputFormat> Split for FileSplit<F> {
    type Record = F::Record;

    fn size(&self) -> u64 {
        match &self.body {
            Body::Range(stretch) => stretch.range.end - stretch.range.start,
            Body::Unread(unread) => unread.size.load(Relaxed),
        }
    }

    #[inline(always)]
    fn read(&self, mut each: impl FnMut(u64, &F::Record) -> TaskResult) -> TaskResult {
        let unread = if let Body::Unread(unread) = &self.body { Some(unread) } else { None };
        let permits = || Box::new(unread.map(|unread| Gate::enter(&unread.long_record))) as _;
        let (mut cursor, start) = self.cursor(&permits)?;
        // One call of the format serves every kind, so that the mapper is inlined into a single loop.
        let (mut offset, mut result) = (start, Ok::<(), BoxError>(()));
        while result.is_ok()
            && let Some(data) = cursor.next()?
        {
            result = self.format.read(
                data,
                offset,
                #[inline(always)]
                |offset, record| each(offset, record),
            );
            offset += data.len() as u64;
        }
        unread.inspect(|unread| unread.size.store(offset - start, Relaxed));
        cursor.conclude(result)
    }

    fn file(&self) -> Option<&Path> {
        match &self.body {
            Body::Range(stretch) => Some(&stretch.origin.name),
            Body::Unread(unread) => Some(&unread.name),
        }
    }

    fn base(&self) -> u64 {
        self.base
    }

    fn bytes(&self) -> &[u8] {
        let Body::Range(stretch) = &self.body else { return &[] };
        stretch.window().map_or(&[], |window| window.get())
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        let unread = match &self.body {
            Body::Range(stretch) => return stretch.locate(&*self.format, offset),
            Body::Unread(unread) => unread,
        };
        let place = Place { file: Some(unread.name.clone()), ..Place::default() };
        let Records::File(file) = &unread.records else { return place };
        // The file is decoded again to count its lines, which only an error has to do.
        let count = |(offset, line_end)| count_lines(file.open().ok()?.bytes.take(offset), line_end);
        Place { line: offset.zip(self.format.line_end()).and_then(count).map(|lines| lines + 1), offset, ..place }
    }
}
