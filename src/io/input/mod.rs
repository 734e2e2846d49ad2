//! Inputs: files and streams, cut into splits, read as records.

#[cfg(feature = "compression")]
pub(crate) mod archive;
mod binary;
mod command;
pub(crate) mod container;
mod cutter;
mod files;
mod interruptible;
mod lines;
pub(crate) mod listing;
mod mapped;
mod open;
mod origin;
mod prefetch;
mod records;
mod split;
mod window;

use std::path::Path;

#[cfg(feature = "ops")]
pub(crate) use self::open::Tap;
#[cfg(feature = "ops")]
pub(crate) use binary::check_text_output;
pub use command::InputCommand;
pub use files::Files;
#[cfg(all(feature = "yarn", feature = "parquet"))]
pub(crate) use files::shares::refuse;
#[cfg(feature = "yarn")]
pub(crate) use files::shares::{Divisible, InputFile, Share};
#[cfg(feature = "tables")]
pub(crate) use lines::{BYTE_ORDER_MARK, mark_len};
pub use lines::{Lines, Words};
#[cfg(feature = "ops")]
pub(crate) use listing::{list_data_files, list_files};
pub use records::{Channel, Records};
pub use split::FileSplit;

use crate::base::config::Config;
use crate::base::error::{Error, Place, Result, TaskResult};
use crate::base::signature::Signature;
use crate::io::store::Dialect;

/// Where a job's records come from. To read files of a new kind, implement [`InputFormat`] instead.
pub trait Input: Send {
    /// What a mapper is given.
    type Record: ?Sized;
    /// A share of the records.
    type Split: Split<Record = Self::Record>;

    /// Checks the input before any work starts, and says how large it is.
    fn open(&mut self, config: &Config) -> Result<InputSize>;

    /// The next split, which should hold about `size` bytes in memory.
    ///
    /// Workers call this one at a time, so leave what work can be left to [`Split::read`].
    fn next_split(&mut self, size: usize) -> Result<Option<Self::Split>>;

    /// Once it is open: adds all that its records depend on, for a [checkpoint](Config::checkpoint). By default
    /// that is refused. An input that signs has to cut the same splits whenever it is asked for the same sizes.
    fn sign(&self, signature: &mut Signature) -> Result<()> {
        let _ = signature;
        Err(Signature::refuse("this input"))
    }

    /// The input as one that several processes can each read a share of.
    #[cfg(feature = "yarn")]
    #[doc(hidden)]
    fn divisible(&mut self) -> Result<&mut dyn Divisible> {
        let name = std::any::type_name::<Self>();
        Err(Error::usage(format!("an input of type {name} cannot be read on a cluster; only Files can")))
    }
}

/// What the planner needs to know of an input.
#[derive(Clone, Copy, Debug, Default)]
pub struct InputSize {
    /// The sum of its splits' sizes, if known.
    pub bytes: Option<u64>,
    /// The number of its splits, if it has planned them itself. Each is then a task of its own.
    pub splits: Option<u64>,
    /// The memory that it needs beside its splits.
    pub memory: usize,
}

/// A stretch of an input, which one worker reads.
pub trait Split: Send {
    /// What a mapper is given.
    type Record: ?Sized;

    /// Its size in bytes.
    fn size(&self) -> u64;

    /// Calls `each` with the offset of each record, and the record.
    fn read(&self, each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult;

    /// The file that it is part of.
    fn file(&self) -> Option<&Path> {
        None
    }

    /// What to add to a record's offset to make it grow through the whole input, from file to file.
    fn base(&self) -> u64 {
        0
    }

    /// The bytes that its records lie in. Keys and values that are short parts of them are copied faster.
    fn bytes(&self) -> &[u8] {
        &[]
    }

    /// Describes `offset` for an error message.
    fn locate(&self, offset: Option<u64>) -> Place {
        Place { file: self.file().map(Path::to_owned), line: None, offset }
    }
}

/// What follows the last record of a file.
#[derive(Debug, Default)]
pub struct Footer {
    /// Its length in bytes.
    pub len: usize,
    /// The error to end the file with, if the footer might as well be records.
    pub doubt: Option<Error>,
}

/// How the bytes of a file make records.
pub trait InputFormat: Clone + Send + Sync {
    /// What a mapper is given.
    type Record: ?Sized;

    /// Tells which file it is about to [`begin`](Self::begin). A format that wraps another passes this on.
    fn set_path(&mut self, path: &Path) {
        let _ = path;
    }

    /// Reads the start of a file, and gives the number of bytes before its first record. `None` asks for a
    /// longer `head`, unless it is the `whole` file.
    ///
    /// Each file has its own clone of the format. Files begin in input order, one at a time.
    fn begin(&mut self, head: &[u8], whole: bool) -> Result<Option<usize>> {
        let _ = (head, whole);
        Ok(Some(0))
    }

    /// The length of the whole records in `data`, which starts with a record; 0 if the first does not end.
    fn cut(&self, data: &[u8]) -> usize;

    /// Where the last whole record ends in `tail`, which may start in the middle of one, if that shows without the
    /// bytes before it. It lets a file be cut without being read. A format that wraps another passes this on.
    fn cut_tail(&self, tail: &[u8]) -> Option<usize> {
        let line_end = self.line_end().filter(|_| self.is_line_based())?;
        let record = memchr::memchr(line_end, tail)? + 1;
        Some(record + self.cut(&tail[record..]))
    }

    /// The footer of a file that ends with `tail`, which may start in the middle of a record unless it `starts_record`.
    /// `None` asks for a longer tail. By default there is no footer. A format that wraps another passes this on.
    fn footer(&self, tail: &[u8], starts_record: bool) -> Option<Footer> {
        let _ = (tail, starts_record);
        Some(Footer::default())
    }

    /// Calls `each` for the records in `data`, which is at `offset` in its file. The last record of a file
    /// may be cut short.
    fn read(&self, data: &[u8], offset: u64, each: impl FnMut(u64, &Self::Record) -> TaskResult) -> TaskResult;

    /// The byte that ends a line, by which errors count lines.
    fn line_end(&self) -> Option<u8> {
        None
    }

    /// Whether every [`line_end`](Self::line_end) ends a record.
    fn is_line_based(&self) -> bool {
        false
    }

    /// Whether it has yet to begin the file that sets the columns for all. A format that wraps another passes this on.
    fn lacks_schema(&self) -> bool {
        false
    }

    /// Whether a file that starts with a UTF-16 byte order mark is to be read as UTF-8.
    fn is_text(&self) -> bool {
        false
    }

    /// Under a [checkpoint](Config::checkpoint): adds the tallies that its clones share.
    fn sign(&self, signature: &mut Signature) {
        let _ = signature;
    }

    /// How a table of another system has to be spelt for this format to read it, if it can. A format that wraps
    /// another passes this on.
    #[doc(hidden)]
    fn dialect(&self) -> Option<Dialect> {
        (self.line_end() == Some(b'\n')).then_some(Dialect::LINES)
    }

    /// Another likely cause, besides its true length, of a record that starts `data` and does not end.
    fn why_endless(&self, data: &[u8]) -> Option<String> {
        let _ = data;
        None
    }
}
