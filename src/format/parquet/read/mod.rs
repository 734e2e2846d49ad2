//! Decodes row groups within a budget, however their writer has cut them into pages.
//!
//! From the bottom up: [`pages`] fetches and decompresses, [`integers`] and [`values`] know the encodings, [`chunk`] goes from page
//! to page, [`leaf`] and [`nested`] find the rows of nested columns, and [`group`] shares out the memory and cuts the batches.

mod body;
mod chunk;
mod dictionary;
mod group;
mod integers;
mod leaf;
mod lz77;
mod nested;
mod pages;
mod physical;
mod pool;
mod snappy;
mod survey;
mod values;

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

pub(super) use self::group::{Group, Reader};
pub(super) use self::pool::Pool;
use crate::base::memory::advise_budget;
use crate::io::store::ReadAt;
use crate::{Config, Error, ErrorKind};

fn corrupt(why: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, why.into())
}

fn too_few_rows() -> io::Error {
    corrupt("a row group has fewer rows than its footer says")
}

/// The error for something of so many `bytes`, which may take an eighth of the budget.
#[cold]
fn too_large(what: &str, bytes: u64) -> io::Error {
    let error = Error::new(ErrorKind::Budget, format!("{what} {bytes} bytes"));
    io::Error::other(error.advise(&advise_budget(8 * bytes.min(1 << 50) as usize)))
}

/// The error of a decoder of the file `name`. One that is not of this crate's type means damage.
fn explain(cause: io::Error, name: &Path) -> Error {
    match cause.downcast::<Error>() {
        Ok(error) if error.kind() == ErrorKind::Io => error,
        Ok(error) => super::in_file(error, name),
        Err(cause) => super::damaged(name, cause),
    }
}

/// A temporary file whose errors name its folder.
struct Temporary(File, PathBuf);

impl Temporary {
    fn new(config: &Config) -> io::Result<Self> {
        let folder = &config.temp_dirs()[0];
        let file = tempfile::tempfile_in(folder).map_err(|cause| Error::io("create a file in", folder, cause));
        Ok(Self(file.map_err(io::Error::other)?, folder.into()))
    }

    fn blame<T>(&self, action: &'static str, outcome: io::Result<T>) -> io::Result<T> {
        outcome.map_err(|cause| io::Error::other(Error::io(action, &self.1, cause)))
    }
}

impl ReadAt for Temporary {
    fn len(&self) -> io::Result<u64> {
        self.blame("read from", self.0.len())
    }

    fn read_at(&self, out: &mut [u8], at: u64) -> io::Result<usize> {
        self.blame("read from", self.0.read_at(out, at))
    }
}

impl Write for &Temporary {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.blame("write to", (&self.0).write(bytes))
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
