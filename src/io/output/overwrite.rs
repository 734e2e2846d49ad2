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
use std::sync::Arc;

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::dataset::{find_files, stranger, uncompressed};
use super::replace::inherit;
use crate::base::config::FoundFiles;
use crate::base::percent;

/// Gives the same bytes for all the spellings of a value, such as `1` and `1.0`.
type Canonical = fn(&[u8]) -> Vec<u8>;

#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "ops"), expect(dead_code))]
pub(crate) enum Overwrite {
    Folder,
    /// The files or folders that lie so many levels down.
    Partitions {
        levels: usize,
        canonical: Canonical,
    },
}

/// A folder that is about to be replaced, wholly or in part. It is locked against other jobs.
pub(super) struct OldFolder {
    path: PathBuf,
    overwrite: Overwrite,
    /// What it had before any input was read.
    files: Arc<FoundFiles>,
    _lock: File,
}

fn exchange(one: &Path, other: &Path) -> io::Result<()> {
    renameat_with(CWD, one, CWD, other, RenameFlags::EXCHANGE).map_err(|cause| match cause {
        rustix::io::Errno::INVAL | rustix::io::Errno::NOTSUP => {
            io::Error::other("its file system cannot swap two folders at once; write a new folder, and rename that")
        }
        cause => cause.into(),
    })
}

fn refusal<T>(why: impl Into<String>) -> io::Result<T> {
    Err(io::Error::other(why.into()))
}

/// The column that a name such as `a=1` has, and its value. A name with no `=` is all value.
fn column_and_value(name: &[u8]) -> (Option<Vec<u8>>, Vec<u8>) {
    let end = name.iter().position(|&byte| byte == b'=');
    (end.map(|end| percent::decode(&name[..end])), percent::decode(&name[end.map_or(0, |end| end + 1)..]))
}

/// The column of each level of folders above a file, and the file's extension.
fn layout(file: &Path) -> impl PartialEq + use<> {
    let columns = file.parent().into_iter().flatten().map(|name| column_and_value(name.as_bytes()).0);
    (columns.collect::<Vec<_>>(), uncompressed(file).extension().map(|own| own.to_ascii_lowercase()))
}

impl OldFolder {
    /// Fails if the folder at `path`, which is canonical, cannot be replaced from `staging`, which is empty. `files` are those that it had
    /// when the plan began, if the job is part of one.
    pub(super) fn open(
        path: &Path,
        overwrite: Overwrite,
        files: Option<Arc<FoundFiles>>,
        staging: &Path,
    ) -> io::Result<Self> {
        if !path.is_dir() {
            return refusal("it is a file, and the result is a folder");
        } else if matches!(overwrite, Overwrite::Folder)
            && std::env::current_dir().is_ok_and(|own| own.starts_with(path))
        {
            return refusal("it is, or holds, the working directory; run the job from outside it");
        }
        let lock = File::open(path)?;
        if let Err(fs::TryLockError::WouldBlock) = lock.try_lock() {
            return Err(io::Error::new(io::ErrorKind::ResourceBusy, "another job is writing it"));
        }
        let files = files.map_or_else(|| find_files(path, &[]).map(Arc::new), Ok)?;
        if let Some(other) = stranger(&files, path.join("_SUCCESS").exists()) {
            return refusal(format!(
                "it holds {}, which is not known to be a file of its dataset, and would be lost; move that away, or name another folder",
                other.display()
            ));
        } else if !matches!(overwrite, Overwrite::Folder) && path.join("_metadata").exists() {
            return refusal("its _metadata would be wrong once a partition has changed; remove that file");
        }
        super::replace::check(path)?;
        // Nobody may read the new files on their way who could not read the old ones.
        inherit(&File::open(staging)?, path, &path.metadata()?)?;
        let trial = ["one", "other"].map(|name| staging.join(name));
        trial.iter().try_for_each(fs::create_dir)?;
        exchange(&trial[0], &trial[1])?;
        trial.iter().try_for_each(fs::remove_dir)?;
        Ok(Self { path: path.into(), overwrite, files, _lock: lock })
    }

    /// Puts the files of `staging` in place. What they replace is then in `staging`.
    pub(super) fn replace(&self, staging: &Path) -> io::Result<()> {
        let (old, new) = (find_files(&self.path, &[])?, find_files(staging, &[])?);
        let moves = match self.overwrite {
            Overwrite::Folder => vec![Default::default()],
            Overwrite::Partitions { levels, canonical } => self.partitions([&old, &new], levels, canonical)?,
        };
        let replaced: BTreeSet<_> = moves.iter().map(|(_, place)| &**place).collect();
        let mut late = old.iter().filter(|(path, now)| self.files.get(*path).is_none_or(|then| then.len != now.len));
        if let Some((path, _)) = late.find(|(path, _)| path.ancestors().any(|own| replaced.contains(own))) {
            return refusal(format!(
                "{} was written while the job ran, and would be lost; run it again",
                path.display()
            ));
        }
        let mode = |path: &Path| path.metadata().map(|own| own.permissions().mode() & 0o777);
        let allowed = old.keys().try_fold(0o777, |all, path| mode(&self.path.join(path)).map(|own| all & own))?;
        for path in new.keys().map(|path| staging.join(path)) {
            if mode(&path)? & !allowed != 0 {
                fs::set_permissions(&path, Permissions::from_mode(mode(&path)? & allowed))?;
            }
        }
        if let Overwrite::Folder = self.overwrite {
            return exchange(staging, &self.path);
        }
        let mut changed = BTreeSet::new();
        for (own, place) in &moves {
            let (source, target) = (staging.join(own), self.path.join(place));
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

    /// Each partition of the `new` files, and the path that it is to have among the `old` ones.
    fn partitions(
        &self,
        [old, new]: [&FoundFiles; 2],
        levels: usize,
        canonical: Canonical,
    ) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        if let Some(own) = new.keys().next()
            && let Some(other) = old.keys().find(|other| layout(other) != layout(own))
        {
            let (other, own) = (other.display(), own.display());
            return refusal(format!("it is laid out in another way: it has {other}, and the result has {own}"));
        }
        // Writers differ in which characters they escape, and in how they spell a value.
        let decoded = |path: &Path| path.iter().map(|name| percent::decode(name.as_bytes())).collect::<Vec<_>>();
        let values = |file: &Path| {
            let bare = uncompressed(file).with_extension("");
            bare.iter().take(levels).map(|name| canonical(&column_and_value(name.as_bytes()).1)).collect::<Vec<_>>()
        };
        let partition = |file: &Path| file.iter().take(levels).collect::<PathBuf>();
        let (mut by_name, mut by_value, mut moves) = (HashMap::new(), HashMap::new(), BTreeSet::new());
        for file in old.keys() {
            let own = partition(file);
            if let Some(other) = by_name.insert(decoded(&own), own.clone()).filter(|other| *other != own) {
                return refusal(format!("{} and {} are one partition", other.display(), own.display()));
            }
            by_value.insert(values(file), own);
        }
        for file in new.keys() {
            let own = partition(file);
            let place = by_name.get(&decoded(&own)).unwrap_or(&own).clone();
            if let Some(other) = by_value.get(&values(file)).filter(|_| !self.path.join(&place).exists()) {
                let (other, own) = (other.display(), own.display());
                return refusal(format!(
                    "it has {other}, and the result has {own}; if those are one partition, rename the first to the second, \
                     and if not, make an empty {own}"
                ));
            }
            moves.insert((own, place));
        }
        Ok(moves.into_iter().collect())
    }
}
