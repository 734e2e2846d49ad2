//! A file system that is reached by URL, and calls that work on it and on the local one alike.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use super::{ReadAt, file_store};
use crate::io::compression::Finish;

/// A file system. Each path is a whole URL.
pub(crate) trait FileStore: Sync {
    /// The memory that an open reader or writer holds.
    fn memory(&self, writing: bool) -> usize;
    fn status(&self, path: &Path) -> io::Result<Status>;
    fn entries(&self, folder: &Path) -> io::Result<Vec<(OsString, Status)>>;
    fn open(&self, path: &Path) -> io::Result<Box<dyn ReadAt>>;
    fn writing(&'static self) -> Writing;
}

/// How a store makes an output appear only when it is whole.
pub(crate) enum Writing {
    #[cfg_attr(not(feature = "hdfs"), allow(dead_code))]
    Renamed(&'static dyn FolderStore),
    #[cfg_attr(not(feature = "s3"), allow(dead_code))]
    Uploaded(&'static dyn ObjectStore),
}

/// A store that has real folders, and can rename.
pub(crate) trait FolderStore: FileStore {
    /// Creates a new file in a folder that exists. It is durable once it is finished.
    fn create(&self, path: &Path) -> io::Result<Box<dyn Finish>>;
    /// Creates a folder and any that are missing above it.
    fn create_folder(&self, path: &Path) -> io::Result<()>;
    /// Renames in one step. It fails if `to` exists, unless it may `replace` that; the rights to `to` are then kept.
    fn rename(&self, from: &Path, to: &Path, replace: bool) -> io::Result<()>;
    /// Removes a file, or a folder with all that is in it.
    fn remove(&self, path: &Path) -> io::Result<()>;
}

/// A store in which a folder is only what some names start with.
pub(crate) trait ObjectStore: FileStore {
    /// Starts an object. What is written may wait in `temp_dir`.
    fn upload(&self, path: &Path, temp_dir: &Path) -> io::Result<(Box<dyn Finish>, Box<dyn Upload>)>;
}

/// An object that cannot be seen yet. Dropping it discards it, unless it has been published.
pub(crate) trait Upload: Send + Sync {
    /// Makes it appear, once its writer has finished. It fails if the name is taken, unless it may `replace` that.
    fn publish(&self, replace: bool) -> io::Result<()>;
    /// Tries to delete the object, if it has been published.
    fn withdraw(&self);
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Kind {
    File,
    Folder,
    Other,
}

#[derive(Clone, Copy)]
pub(crate) struct Status {
    pub(crate) kind: Kind,
    pub(crate) len: u64,
    /// For an object, its [version](ReadAt::version). 0 where there is neither.
    pub(crate) inode: u64,
    /// Where a file is stored in blocks.
    #[cfg_attr(not(feature = "streaming"), expect(dead_code))]
    pub(crate) block_size: Option<u64>,
}

/// What listing a folder tells of a name in it.
#[derive(Clone, Copy)]
pub(crate) enum Entry {
    Unknown,
    /// Only that it is a regular file.
    File,
    Known(Status),
}

pub(crate) fn status(path: &Path) -> io::Result<Status> {
    if let Some(store) = file_store(path)? {
        return store.status(path);
    }
    let metadata = fs::metadata(path)?;
    let kind = match metadata.file_type() {
        kind if kind.is_file() => Kind::File,
        kind if kind.is_dir() => Kind::Folder,
        _ => Kind::Other,
    };
    Ok(Status { kind, len: metadata.len(), inode: metadata.ino(), block_size: None })
}

/// The names in a folder, in byte order.
pub(crate) fn entries(folder: &Path) -> io::Result<Vec<(OsString, Entry)>> {
    let local = |entry: fs::DirEntry| {
        (
            entry.file_name(),
            if entry.file_type().is_ok_and(|kind| kind.is_file()) { Entry::File } else { Entry::Unknown },
        )
    };
    let mut entries: Vec<_> = match file_store(folder)? {
        Some(store) => store.entries(folder)?.into_iter().map(|(name, status)| (name, Entry::Known(status))).collect(),
        None => fs::read_dir(folder.join("."))?.map(|entry| entry.map(local)).collect::<io::Result<_>>()?,
    };
    entries.sort_unstable_by(|one, other| one.0.cmp(&other.0));
    Ok(entries)
}

pub(crate) fn open(path: &Path) -> io::Result<Box<dyn ReadAt>> {
    match file_store(path)? {
        Some(store) => store.open(path),
        None => Ok(Box::new(File::open(path)?)),
    }
}

/// Opens a file that has to be the [`version`](ReadAt::version) that was seen before, where both are known.
pub(crate) fn reopen(path: &Path, version: u64) -> io::Result<Box<dyn ReadAt>> {
    let file = open(path)?;
    if version == 0 || [0, version].contains(&file.version()) { Ok(file) } else { Err(changed()) }
}

pub(crate) fn changed() -> io::Error {
    io::Error::other("it was replaced or deleted while the job was reading it")
}

/// Copies a file or a folder to the new local path `to`.
#[cfg(feature = "streaming")]
pub(crate) fn fetch(from: &Path, to: &Path) -> io::Result<()> {
    if status(from)?.kind != Kind::Folder {
        let mut file = io::BufReader::with_capacity(256 << 10, super::Section::from(open(from)?, 0));
        return io::copy(&mut file, &mut File::create_new(to)?).map(drop);
    }
    fs::create_dir(to)?;
    entries(from)?.iter().try_for_each(|(name, _)| fetch(&from.join(name), &to.join(name)))
}

/// A URL's scheme and host with the slash after them, and the path below. `Path::components` would garble the first.
#[cfg(feature = "streaming")]
pub(crate) fn split_root(path: &Path) -> (&Path, &Path) {
    let Some(url) = path.to_str().filter(|_| super::is_remote(path)) else { return (Path::new(""), path) };
    let host = url.find("://").map_or(0, |at| at + 3);
    let (root, rest) = url.split_at(url[host..].find('/').map_or(url.len(), |slash| host + slash + 1));
    (root.as_ref(), rest.trim_start_matches('/').as_ref())
}
