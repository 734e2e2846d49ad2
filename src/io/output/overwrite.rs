//! Replaces a folder of data files, or some of its partitions, with those of a staging folder.
//!
//! Each is swapped with its successor in one system call, so it is the old one or the whole new one whenever the job is killed. The old
//! one then lies in the staging folder, and is removed with that. So a folder is refused if it has anything but a dataset's own files.

use std::collections::{BTreeSet, HashMap};
use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::replace::inherit;
use crate::base::percent;
use crate::io::compression::Compression;

#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(not(feature = "ops"), expect(dead_code))]
pub(crate) enum Overwrite {
    Folder,
    /// The files or folders that lie so many levels down.
    Partitions(usize),
}

/// A folder that is about to be replaced, wholly or in part. It is locked against other jobs.
pub(super) struct OldFolder {
    path: PathBuf,
    overwrite: Overwrite,
    /// The extension of the new files, before any of their compression.
    extension: String,
    _lock: File,
}

/// Whether a file is one that millrace, Hadoop or Spark puts beside the data.
fn is_marker(name: &str) -> bool {
    name == "_SUCCESS"
        || name == "_common_metadata"
        || (name.starts_with('.') && name.ends_with(".crc"))
        || ["_started_", "_committed_"].iter().any(|start| name.starts_with(start))
}

/// Whether a file is named as those write their data, as in `part-00000` or `part-r-00000`.
fn is_part(name: &str) -> bool {
    let number = ["part-r-", "part-m-", "part-"].iter().find_map(|start| name.strip_prefix(start));
    number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
}

fn name_of(path: &Path) -> std::borrow::Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

/// The extension of a file, before any of its compression.
fn extension_of(path: &Path) -> String {
    let inner = if Compression::of_path(path).is_some() { path.with_extension("") } else { path.into() };
    inner.extension().unwrap_or_default().to_string_lossy().to_ascii_lowercase()
}

/// The files under `root`, by their paths from there. Links and hidden folders are among them, each with `false`.
fn files_under(root: &Path) -> io::Result<Vec<(PathBuf, bool)>> {
    let (mut files, mut folders) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(root.join(&folder))? {
            let entry = entry?;
            let (kind, path) = (entry.file_type()?, folder.join(entry.file_name()));
            let is_hidden = name_of(&path).starts_with(['.', '_']) && !name_of(&path).contains('=');
            if kind.is_dir() && !is_hidden { folders.push(path) } else { files.push((path, kind.is_file())) }
        }
    }
    files.sort();
    Ok(files)
}

pub(super) fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).map_err(|cause| match cause {
        rustix::io::Errno::INVAL | rustix::io::Errno::NOTSUP => {
            io::Error::other("its file system cannot swap two folders at once; write a new folder, and rename that")
        }
        cause => cause.into(),
    })
}

impl OldFolder {
    /// Fails if the folder at `path` cannot be replaced from `staging`, which is empty, with files whose names end in `suffix`.
    pub(super) fn open(path: &Path, overwrite: Overwrite, suffix: &str, staging: &Path) -> io::Result<Self> {
        if !path.is_dir() {
            return Err(io::Error::other("it is a file, and the result is a folder"));
        }
        let lock = File::open(path)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another job is writing it"));
        }
        let old = Self { path: path.into(), overwrite, extension: suffix.trim_start_matches('.').into(), _lock: lock };
        old.data_files()?;
        super::replace::check(path)?;
        // Nobody may read the new files on their way who could not read the old ones.
        inherit(&File::open(staging)?, path, &path.metadata()?)?;
        let trial = ["one", "other"].map(|name| staging.join(name));
        trial.iter().try_for_each(fs::create_dir)?;
        exchange(&trial[0], &trial[1])?;
        trial.iter().try_for_each(fs::remove_dir).map(|()| old)
    }

    /// Its data files. It fails if it has any other but markers.
    fn data_files(&self) -> io::Result<Vec<PathBuf>> {
        let (mut files, is_whole) = (files_under(&self.path)?, self.overwrite == Overwrite::Folder);
        let is_written = files.iter().any(|(path, _)| path == Path::new("_SUCCESS"));
        // A summary of the footers would be wrong once a partition has changed.
        files.retain(|(path, is_file)| {
            !(*is_file && (is_marker(&name_of(path)) || (is_whole && name_of(path) == "_metadata")))
        });
        // A dataset has one format. It is that of the result, unless the names of the old files show what they are.
        let first =
            files.iter().map(|(path, _)| path).find(|path| is_part(&name_of(path))).or(files.first().map(|own| &own.0));
        let extension = first.filter(|_| is_whole).map_or(self.extension.clone(), |first| extension_of(first));
        let is_data = |path: &Path| {
            let has_format = ["csv", "tsv", "jsonl", "parquet"].contains(&&*extension)
                && (is_written || extension == self.extension);
            extension_of(path) == extension
                && !name_of(path).starts_with(['.', '_'])
                && (has_format || is_part(&name_of(path)))
        };
        let others = files.iter().filter(|(path, is_file)| !(*is_file && is_data(path)));
        match others.min_by_key(|(path, _)| extension_of(path) == self.extension) {
            Some((other, _)) => Err(io::Error::other(format!(
                "it holds {}, which is no data file of the result's kind, and would be lost; move that away, or name another folder",
                other.display()
            ))),
            None => Ok(files.into_iter().map(|(path, _)| path).collect()),
        }
    }

    /// Puts the files of `staging` in place. What they replace is then in `staging`.
    pub(super) fn replace(&self, staging: &Path) -> io::Result<()> {
        let (old, mut new) = (self.data_files()?, files_under(staging)?);
        new.retain(|(path, _)| !is_marker(&name_of(path)));
        let allowed = old
            .iter()
            .try_fold(0o777, |all, path| self.path.join(path).metadata().map(|own| all & own.permissions().mode()))?;
        for path in new.iter().map(|(path, _)| staging.join(path)) {
            let mode = path.metadata()?.permissions().mode() & 0o777;
            if mode & !allowed != 0 {
                fs::set_permissions(path, Permissions::from_mode(mode & allowed))?;
            }
        }
        match self.overwrite {
            Overwrite::Folder => exchange(staging, &self.path),
            Overwrite::Partitions(levels) => {
                self.replace_partitions(staging, levels, &old, new.into_iter().map(|own| own.0).collect())
            }
        }
    }

    /// `old` and `new` are the data files.
    fn replace_partitions(&self, staging: &Path, levels: usize, old: &[PathBuf], new: Vec<PathBuf>) -> io::Result<()> {
        // The name of the column at each level of folders, if they show those.
        let columns = |file: &Path| -> Vec<_> {
            let column =
                |name: &[u8]| name.iter().position(|&byte| byte == b'=').map(|end| percent::decode(&name[..end]));
            file.parent().into_iter().flatten().map(|name| column(name.as_bytes())).collect()
        };
        if let Some((other, own)) =
            new.first().and_then(|own| Some((old.iter().find(|other| columns(other) != columns(own))?, own)))
        {
            let (other, own) = (other.display(), own.display());
            return Err(io::Error::other(format!(
                "it is partitioned in another way: it has {other}, and the result has {own}"
            )));
        }
        // Writers differ in which characters of a value they escape.
        let decoded = |path: &Path| path.iter().map(|name| percent::decode(name.as_bytes())).collect::<Vec<_>>();
        let partition = |file: &PathBuf| file.iter().take(levels).collect::<PathBuf>();
        let mut spellings = HashMap::new();
        for own in old.iter().map(partition).collect::<BTreeSet<_>>() {
            if let Some(other) = spellings.insert(decoded(&own), own.clone()) {
                return Err(io::Error::other(format!("{} and {} are one partition", other.display(), own.display())));
            }
        }
        let mut changed = BTreeSet::new();
        for own in new.iter().map(partition).collect::<BTreeSet<_>>() {
            let (source, place) = (staging.join(&own), spellings.get(&decoded(&own)).unwrap_or(&own));
            let target = self.path.join(place);
            changed.extend(place.ancestors().skip(1).map(|folder| self.path.join(folder)));
            if let Ok(metadata) = target.metadata() {
                inherit(&File::open(&source)?, &target, &metadata)?;
                exchange(&source, &target)?;
            } else {
                fs::create_dir_all(super::file::parent(&target))?;
                fs::rename(&source, &target)?;
            }
        }
        // The old files are removed only once the disk is sure to show the new ones.
        changed.iter().try_for_each(|folder| File::open(folder)?.sync_all())
    }
}
