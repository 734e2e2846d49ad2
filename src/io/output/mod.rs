//! Outputs: formats, the order of parallel writers, and the atomic commit.

mod dataset;
#[cfg(feature = "yarn")]
mod delegated;
mod file;
mod folder;
mod format;
mod objects;
mod ordered;
mod overwrite;
mod remote;
mod replace;
#[cfg_attr(not(feature = "ops"), allow(dead_code))]
mod sent;
mod sink;
mod staged;
mod writer;

use std::io::Write;
use std::marker::PhantomData;
use std::path::PathBuf;

#[cfg(feature = "ops")]
pub(crate) use dataset::find_files;
#[cfg(feature = "yarn")]
pub(crate) use delegated::Sharing;
#[cfg(feature = "ops")]
pub(crate) use file::check_file;
#[cfg(feature = "streaming")]
pub(crate) use folder::move_entries;
#[cfg(feature = "ops")]
pub(crate) use folder::safe_name;
pub(crate) use format::{Erased, RowFormat};
pub use format::{OutputFormat, Text, ToText};
pub use ordered::PartWriter;
pub(crate) use overwrite::Overwrite;
pub(crate) use sent::Sent;
pub(crate) use sink::Sink;
pub(crate) use staged::Folder;
#[cfg(feature = "yarn")]
pub(crate) use staged::folder_exists;

use crate::base::config::Config;
use crate::base::error::Result;
use crate::codec::Data;
use crate::io::compression::{Compression, Finish, Spares};

/// Where a job's pairs go, and in which format.
///
/// A file or a folder appears whole or not at all. With the features for them, its path can be a URL of HDFS or of an
/// object store. In the latter the files of a folder appear one by one when the job has succeeded, and `_SUCCESS` last.
pub struct Output<'a, K: ?Sized, V: ?Sized> {
    pub(crate) settings: Settings<'a>,
    /// Names the file for a pair, in an output by key.
    pub(crate) namer: Option<Namer<'a, K, V>>,
    types: PhantomData<fn(&K, &V)>,
}

pub(crate) type Namer<'a, K, V> = Box<dyn Fn(&K, &V, &mut Vec<u8>) + Send + Sync + 'a>;

pub(crate) struct Settings<'a> {
    pub(crate) target: Target<'a>,
    pub(crate) format: Box<dyn RowFormat + 'a>,
    pub(crate) compression: Option<Compression>,
    pub(crate) container: Option<Box<dyn Container>>,
    pub(crate) naming: Naming,
    /// What an earlier attempt at the job has written, if that is to a stream.
    pub(crate) sent: Option<std::sync::Arc<Sent>>,
}

/// A kind of file whose bytes are made from all that is written to it, in order, as a compressor's are.
pub(crate) trait Container: Send + Sync {
    /// The memory of one file, and of each spare piece.
    fn memory(&self) -> usize;

    /// Starts the file `name` in `out`. With `parts`, it goes on in the next of those before a file would be too large.
    fn wrap<'a>(
        &self,
        name: &std::path::Path,
        out: Box<dyn Finish + 'a>,
        spares: Spares,
        parts: Option<SizedParts>,
    ) -> Result<Box<dyn Finish + 'a>>;
}

/// The files of a folder, each of which is to have no more bytes than `size`.
#[cfg_attr(not(feature = "parquet"), expect(dead_code))]
pub(crate) struct SizedParts {
    pub(crate) size: u64,
    pub(crate) next: Box<NextPart>,
}

/// Creates the next file, and gives it with its name.
type NextPart = dyn FnMut() -> Result<(Box<dyn Finish>, PathBuf)> + Send + Sync;

/// How the files of a folder are named.
#[derive(Default)]
pub(crate) struct Naming {
    /// What precedes a part's number, if not the default.
    prefix: Option<String>,
    /// What follows a name, before any extension of the compression.
    suffix: String,
    /// In an output by key: the name of the one file in each key's folder.
    inner: Option<String>,
    /// Whether each name is a path in the folder that is safe as it stands.
    has_paths: bool,
    skip_empty: bool,
    /// If parts are cut by size: the most bytes of each.
    part_size: Option<u64>,
    /// A folder whose entries join the output when it is committed.
    adopted: Option<PathBuf>,
    /// What is replaced of a folder that exists. By default that is an error.
    overwrite: Option<Overwrite>,
}

pub(crate) enum Target<'a> {
    File(PathBuf),
    Stdout,
    Writer(Box<dyn Write + Send + 'a>),
    Parts(PathBuf),
    ByKey(PathBuf),
    /// Bytes for a later job. On a cluster each task adds its own.
    #[cfg(feature = "ops")]
    Kept(crate::io::scratch::Scratch),
    /// Parts for something that is no file system, and takes them in when it is committed.
    #[cfg_attr(not(feature = "hbase"), expect(dead_code))]
    Staged(OpenFolder<'a>),
}

type OpenFolder<'a> = Box<dyn FnOnce(&Config) -> Result<Box<dyn Folder>> + Send + 'a>;

impl<'a, K: Data + ?Sized, V: Data + ?Sized> Output<'a, K, V> {
    pub(crate) fn new(target: Target<'a>, format: impl OutputFormat<K, V> + 'a) -> Self {
        Self::of_rows(target, Box::new(Erased::new(format)))
    }

    pub(crate) fn of_rows(target: Target<'a>, format: Box<dyn RowFormat + 'a>) -> Self {
        Self {
            settings: Settings {
                target,
                format,
                compression: None,
                container: None,
                naming: Naming::default(),
                sent: None,
            },
            namer: None,
            types: PhantomData,
        }
    }

    /// One file, compressed if its extension says so. It may be one of the inputs.
    ///
    /// A symbolic link is followed, and an existing file's owner, mode, ACL and extended attributes are kept. What
    /// is not a regular file, such as a FIFO, is written directly.
    pub fn file(path: impl Into<PathBuf>, format: impl OutputFormat<K, V> + 'a) -> Self {
        let path = path.into();
        let compression = Compression::of_path(&path);
        Self::new(Target::File(path), format).compress(compression)
    }

    /// Standard output.
    pub fn stdout(format: impl OutputFormat<K, V> + 'a) -> Self {
        Self::new(Target::Stdout, format)
    }

    /// Any writer. It is given large pieces, in order, from any of the job's threads.
    pub fn writer(writer: impl Write + Send + 'a, format: impl OutputFormat<K, V> + 'a) -> Self {
        Self::new(Target::Writer(Box::new(writer)), format)
    }

    /// A new folder with `_SUCCESS`, and `part-r-00000` and so on for the partitions; or `part-m-00000`
    /// and so on for the tasks of a map-only job. It is an error if the folder exists.
    pub fn folder(path: impl Into<PathBuf>, format: impl OutputFormat<K, V> + 'a) -> Self {
        Self::new(Target::Parts(path.into()), format)
    }

    /// A new folder with `_SUCCESS` and a file for each key, named by its text. See [`by_name`](Self::by_name).
    pub fn by_key(path: impl Into<PathBuf>, format: impl OutputFormat<K, V> + 'a) -> Self
    where
        K: ToText,
    {
        // Writing to a `Vec` cannot fail.
        Self::by_name(path, format, |key, _, name| drop(key.write_text(name)))
    }

    /// A new folder with `_SUCCESS` and a file for each name that `name` writes for a pair.
    ///
    /// There can be any number of names: the pairs are sorted by name, and few files are open at once. A
    /// name is only ever a file in the folder. `/`, `\`, `%`, control bytes, invalid UTF-8 and a leading `.`
    /// or `_` become `%2F` and so on; the empty name is `%`; a very long one is cut, and ends in a hash.
    pub fn by_name(
        path: impl Into<PathBuf>,
        format: impl OutputFormat<K, V> + 'a,
        name: impl Fn(&K, &V, &mut Vec<u8>) + Send + Sync + 'a,
    ) -> Self {
        Self { namer: Some(Box::new(name)), ..Self::new(Target::ByKey(path.into()), format) }
    }

    /// Compresses what is written. Files in a folder get the format's extension.
    #[must_use]
    pub fn compress(mut self, compression: impl Into<Option<Compression>>) -> Self {
        self.settings.compression = compression.into();
        self
    }

    /// Adds `suffix`, such as `.csv`, to the name of each file in a folder.
    #[must_use]
    pub fn suffix(mut self, suffix: impl Into<String>) -> Self {
        self.settings.naming.suffix = suffix.into();
        self
    }

    /// Puts `prefix` before the number of each part, in place of `part-r-` or `part-m-`.
    #[must_use]
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.settings.naming.prefix = Some(prefix.into());
        self
    }

    /// Cuts a folder's pairs into as many parts as it takes, whatever their partitions, and writes them on one thread.
    ///
    /// A part has what its format begins it with, and then pairs for as long as their encoded keys and values keep it
    /// within `bytes`; but at least one. In an output by key, each key gets a folder of such parts, and only the values count.
    #[must_use]
    pub fn part_size(mut self, bytes: impl Into<Option<u64>>) -> Self {
        self.settings.naming.part_size = bytes.into();
        self
    }

    /// Leaves out the parts that have no pairs.
    #[must_use]
    pub fn skip_empty_parts(mut self) -> Self {
        self.settings.naming.skip_empty = true;
        self
    }

    /// When the tasks are done, moves what they have put in `folder` into the output folder.
    #[must_use]
    #[cfg(feature = "streaming")]
    pub(crate) fn adopt(mut self, folder: impl Into<PathBuf>) -> Self {
        self.settings.naming.adopted = Some(folder.into());
        self
    }

    /// In an output by key or name, makes a folder for each, with one file called `file` in it.
    #[must_use]
    pub fn in_folders(mut self, file: impl Into<String>) -> Self {
        self.settings.naming.inner = Some(file.into());
        self
    }
}

/// What only the built-in jobs ask.
#[cfg(feature = "ops")]
impl<'a, K: Data + ?Sized, V: Data + ?Sized> Output<'a, K, V> {
    pub(crate) fn kept(scratch: &crate::io::scratch::Scratch, format: impl OutputFormat<K, V> + 'a) -> Self {
        Self::new(Target::Kept(scratch.clone()), format)
    }

    /// A new folder for pairs that come sorted. Each key is the safe path of a file, in which a slash makes a folder, and each value is
    /// [`NO_KEY`] and then what the format gets.
    pub(crate) fn by_path(path: impl Into<PathBuf>, format: impl OutputFormat<K, V> + 'a) -> Self {
        let mut output = Self::new(Target::ByKey(path.into()), format);
        output.settings.naming.has_paths = true;
        output
    }
}

/// The start of a value in an output by key, if its format is to get an empty key.
#[cfg(feature = "ops")]
pub(crate) const NO_KEY: [u8; 4] = [0; 4];

#[cfg(feature = "ops")]
impl<K: ?Sized, V: ?Sized> Output<'_, K, V> {
    /// Has it replace a folder that is there already, or parts of that.
    pub(crate) fn overwriting(mut self, overwrite: Option<Overwrite>) -> Self {
        self.settings.naming.overwrite = overwrite;
        self
    }

    /// Makes each file one of that kind.
    pub(crate) fn inside(mut self, container: impl Container + 'static) -> Self {
        self.settings.container = Some(Box::new(container));
        self
    }

    /// Fails if a job could not start to write it.
    pub(crate) fn check(self, config: &Config) -> Result<()> {
        let config = Config { plans_only: true, ..config.clone() };
        Sink::open(&crate::shuffle::Runtime::new(&config, crate::Budget::new(config.memory)), self.settings).map(drop)
    }
}
