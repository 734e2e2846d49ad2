//! The files that a path stands for.

use std::ffi::OsStr;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use crate::base::error::{Error, Result};
use crate::base::pipeline::Pipeline;
use crate::io::compression::Compression;
use crate::io::store::{self, Entry, Kind, Status};

/// How many files a thread looks at in one go.
const BATCH: usize = 1024;

/// An input as it was when the job started.
#[derive(Clone)]
pub(super) struct Listed {
    /// `-` is standard input.
    pub(super) path: PathBuf,
    /// The length and the inode of a regular file. On another file system the inode is its version, or 0.
    pub(super) file: Option<(u64, u64)>,
    /// The compression that its extension names.
    pub(super) named: Option<Compression>,
    pub(super) part: Option<Box<Part>>,
}

/// What is read of a file that several processes share.
#[derive(Clone)]
pub(super) struct Part {
    /// As the user knows the file, of which the path may be a copy.
    pub(super) name: PathBuf,
    /// The position of its first byte.
    pub(super) base: u64,
    /// `None` is all of a file that has to be decoded.
    pub(super) range: Option<Range<u64>>,
    /// Whether the first few records will do.
    pub(super) is_sample: bool,
}

impl Listed {
    pub(super) fn given(path: PathBuf) -> Self {
        Self { named: Compression::of_path(&path), path, file: None, part: None }
    }

    pub(super) fn is_stdin(&self) -> bool {
        self.path.as_os_str() == "-"
    }

    pub(super) fn name(&self) -> &Path {
        match &self.part {
            Some(part) => &part.name,
            None if self.is_stdin() => Path::new("standard input"),
            None => &self.path,
        }
    }

    /// The length of a regular file, as it is stored.
    pub(super) fn len(&self) -> Option<u64> {
        self.file.map(|(len, _)| len)
    }

    pub(super) fn is_named_compressed(&self) -> bool {
        self.named.is_some()
    }
}

/// What to do with a folder inside an input folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "streaming"), expect(dead_code))]
pub(crate) enum Subfolders {
    Refuse,
    Skip,
    Read,
}

/// The files that [`Files`](super::Files) would read for `path`.
#[cfg(feature = "ops")]
pub(crate) fn list_files(path: impl Into<PathBuf>) -> Result<Vec<PathBuf>> {
    Ok(walk_all([path.into()])?.into_iter().map(|(path, _)| path).collect())
}

/// The files of `paths`, without the markers that tools leave among them: the empty ones whose names do not say that they
/// are data. If there are only markers, it gives those.
#[cfg(feature = "ops")]
pub(crate) fn list_data_files(paths: &[PathBuf], is_named_data: impl Fn(&Path) -> bool) -> Result<Vec<PathBuf>> {
    let is_marker = |(path, status): &(PathBuf, Option<Status>)| {
        let status = || status.or_else(|| store::status(path).ok());
        !is_stream(path) && !is_named_data(path) && status().is_some_and(|own| own.kind == Kind::File && own.len == 0)
    };
    let (markers, files): (Vec<_>, Vec<_>) = walk_all(paths.iter().cloned())?.into_iter().partition(is_marker);
    Ok(if files.is_empty() { markers } else { files }.into_iter().map(|(path, _)| path).collect())
}

/// The files of all the `paths`, each of which has been seen to be readable. It takes up to so many helper `threads`.
pub(super) fn list(paths: impl IntoIterator<Item = PathBuf>, threads: usize) -> Result<Vec<Listed>> {
    let mut found = walk_all(paths)?.into_iter();
    let mut listed = Vec::with_capacity(found.len());
    let mut pipeline = Pipeline::new(if found.len() > BATCH { threads } else { 0 }, 0);
    while found.len() > 0 {
        let batch: Vec<_> = found.by_ref().take(BATCH).collect();
        pipeline.push(|done| _ = done.send(batch.into_iter().map(examine).collect::<Result<Vec<_>>>(), 0));
    }
    while let Some(batch) = pipeline.pop() {
        listed.extend(batch?);
    }
    Ok(listed)
}

fn is_stream(path: &Path) -> bool {
    path.as_os_str() == "-" || store::is_table(path)
}

fn walk_all(paths: impl IntoIterator<Item = PathBuf>) -> Result<Vec<(PathBuf, Option<Status>)>> {
    let mut found = Vec::new();
    for path in paths {
        match is_stream(&path) {
            true => found.push((path, None)),
            false => visit(path, Entry::Unknown, [Subfolders::Read; 2], is_visible_to_spark, &mut found)?,
        }
    }
    Ok(found)
}

fn examine((path, status): (PathBuf, Option<Status>)) -> Result<Listed> {
    if is_stream(&path) {
        return Ok(Listed::given(path));
    }
    let readable = |status| -> io::Result<Status> {
        if !store::is_remote(&path) {
            rustix::fs::access(&path, rustix::fs::Access::READ_OK)?;
        }
        Ok(status)
    };
    let status = status.map_or_else(|| store::status(&path), Ok).and_then(readable);
    let status = status.map_err(|cause| Error::io("open", &path, cause))?;
    Ok(Listed { file: (status.kind == Kind::File).then_some((status.len, status.inode)), ..Listed::given(path) })
}

/// Hadoop hides every name that starts with `_` or `.`.
pub(crate) fn is_visible(name: &OsStr) -> bool {
    !matches!(name.as_encoded_bytes(), [b'_' | b'.', ..])
}

/// Spark does the same, but for a name such as `_date=1`, which gives a column.
pub(crate) fn is_visible_to_spark(name: &OsStr) -> bool {
    is_visible(name) || matches!(name.as_encoded_bytes(), [b'_', rest @ ..] if rest.contains(&b'='))
}

/// Adds all that `path` stands for to Hadoop, but for folders, to `found`; each with its status if that had to be asked for.
#[cfg(feature = "streaming")]
pub(crate) fn walk(path: PathBuf, subfolders: Subfolders, found: &mut Vec<(PathBuf, Option<Status>)>) -> Result<()> {
    visit(path, Entry::Unknown, [Subfolders::Read, subfolders], is_visible, found)
}

/// The `rules` are those for `path` itself, if it is a folder, and for the folders below it.
fn visit(
    path: PathBuf,
    entry: Entry,
    rules: [Subfolders; 2],
    is_visible: fn(&OsStr) -> bool,
    found: &mut Vec<(PathBuf, Option<Status>)>,
) -> Result<()> {
    let failed = |cause| Error::io("open", &path, cause);
    let status = match entry {
        Entry::File => None,
        Entry::Known(status) => Some(status),
        Entry::Unknown => Some(store::status(&path).map_err(failed)?),
    };
    match rules[0] {
        _ if status.is_none_or(|status| status.kind != Kind::Folder) => found.push((path, status)),
        Subfolders::Skip => {}
        Subfolders::Refuse => {
            let advice = "to read it, set mapreduce.input.fileinputformat.input.dir.recursive=true";
            return Err(Error::usage(format!("the input has a subfolder, {}; {advice}", path.display())));
        }
        Subfolders::Read => {
            let mut visible = store::entries(&path).map_err(failed)?.into_iter().filter(|(name, _)| is_visible(name));
            visible.try_for_each(|(name, entry)| visit(path.join(name), entry, [rules[1]; 2], is_visible, found))?;
        }
    }
    Ok(())
}
