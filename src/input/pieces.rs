//! A table among the [`Files`](super::Files): each of its pieces is a split, which its worker fetches.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::files::Stretch;
use super::{InputFormat, Split};
use crate::config::Config;
use crate::error::{Error, Place, Result, TaskResult};
use crate::memory::Gate;
use crate::store::{self, Piece, TextTable};

/// A piece's length is not known until it has been read, so each gets this many positions.
pub(super) const SPAN: u64 = 1 << 42;

/// The pieces of a table that are still to be handed out.
pub(super) struct Pieces<F> {
    pub(super) name: PathBuf,
    format: Arc<F>,
    left: std::vec::IntoIter<Arc<dyn Piece>>,
}

/// Reaches the table at `path`, to be read in `format`.
pub(super) fn reach(path: &Path, format: &impl InputFormat, config: &Config) -> Result<TextTable> {
    let url = store::url(path)?;
    let forms = "csv or tsv under its own header, or as plain lines";
    let refused = || Error::usage(format!("{url} can be read as {forms}; these options ask for another form"));
    store::open_table(path, format.dialect().ok_or_else(refused)?, config)
}

impl<F: InputFormat> Pieces<F> {
    pub(super) fn open(path: &Path, mut format: F, config: &Config) -> Result<Self> {
        let table = reach(path, &format, config)?;
        let place = |_| Place { file: Some(path.into()), ..Place::default() };
        format.begin(&table.header, true).map_err(|error| error.blame(None, place))?;
        Ok(Self { name: path.into(), format: Arc::new(format), left: table.pieces.into_iter() })
    }

    pub(super) fn next_split(&mut self, size: usize, base: u64, long_record: &Arc<Gate>) -> Option<FileSplit<F>> {
        let (name, format, long_record) = (self.name.clone(), self.format.clone(), long_record.clone());
        let split =
            PieceSplit { piece: self.left.next()?, name, format, base, size: (size as u64).into(), long_record };
        Some(FileSplit(Either::Piece(split)))
    }
}

struct PieceSplit<F> {
    piece: Arc<dyn Piece>,
    name: PathBuf,
    format: Arc<F>,
    base: u64,
    /// Until it has been read, a whole split's size, which makes it a task of its own.
    size: AtomicU64,
    long_record: Arc<Gate>,
}

/// A stretch of a file, or of a table.
pub struct FileSplit<F>(Either<F>);

enum Either<F> {
    File(Stretch<F>),
    Piece(PieceSplit<F>),
}

impl<F> FileSplit<F> {
    pub(super) fn of_file(stretch: Stretch<F>) -> Self {
        Self(Either::File(stretch))
    }
}

impl<F: InputFormat> Split for FileSplit<F> {
    type Record = F::Record;

    fn size(&self) -> u64 {
        match &self.0 {
            Either::File(stretch) => stretch.bytes().len() as u64,
            Either::Piece(split) => split.size.load(Relaxed),
        }
    }

    #[inline(always)]
    fn read(&self, mut each: impl FnMut(u64, &F::Record) -> TaskResult) -> TaskResult {
        // One call of the format serves both kinds, so that the mapper is inlined into a single loop.
        let permits;
        let (format, mut offset, mut whole, mut chunks) = match &self.0 {
            Either::File(stretch) => (&*stretch.format, stretch.offset, Some(stretch.load()), None),
            Either::Piece(split) => {
                permits = || Box::new(Gate::enter(&split.long_record)) as _;
                (&*split.format, 0, None, Some(split.piece.open(&permits)))
            }
        };
        let mut result = Ok(());
        while result.is_ok()
            && let Some(data) = chunks.as_mut().map_or(Ok(whole.take()), |chunks| chunks.next())?
        {
            result = format.read(
                data,
                offset,
                #[inline(always)]
                |offset, record| each(offset, record),
            );
            offset += data.len() as u64;
        }
        match &self.0 {
            Either::File(stretch) => stretch.confirm()?,
            Either::Piece(split) => split.size.store(offset, Relaxed),
        }
        result
    }

    fn file(&self) -> Option<&Path> {
        match &self.0 {
            Either::File(stretch) => Some(stretch.name()),
            Either::Piece(split) => Some(&split.name),
        }
    }

    fn mapped_file(&self) -> Option<Arc<File>> {
        match &self.0 {
            Either::File(stretch) => stretch.origin.file(),
            Either::Piece(_) => None,
        }
    }

    fn base(&self) -> u64 {
        match &self.0 {
            Either::File(stretch) => stretch.base,
            Either::Piece(split) => split.base,
        }
    }

    fn bytes(&self) -> &[u8] {
        match &self.0 {
            Either::File(stretch) => stretch.bytes(),
            Either::Piece(_) => &[],
        }
    }

    fn locate(&self, offset: Option<u64>) -> Place {
        match &self.0 {
            Either::File(stretch) => stretch.locate(offset),
            Either::Piece(split) => Place { file: Some(split.name.clone()), ..Place::default() },
        }
    }
}
