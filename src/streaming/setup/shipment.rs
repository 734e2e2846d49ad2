//! The files that a job ships to its tasks, and the scratch folder that holds them and the tasks' folders.
//!
//! Files are copied once, so that no task can change the user's own, and each task's folder links to the copies.
//! The job holds a lock in its scratch folder, by which the next job tells one that a killed job left.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::archive::{MAX_SIZE, unpack};
use super::arguments::Arguments;
use super::file_system::FileSystem;
use super::values::Values;
use crate::io::store;
use crate::{Error, Result, Signature};

const SCRATCH_PREFIX: &str = "millrace-stream-";

/// A file or an archive to ship.
#[derive(Clone, PartialEq)]
pub(crate) struct ShippedFile {
    path: PathBuf,
    /// What it is called in a task's folder.
    name: String,
    is_archive: bool,
    /// The most bytes that an archive may unpack to, if the user has said.
    max_size: Option<u64>,
}

impl ShippedFile {
    pub(super) fn list<'a>(
        arguments: &'a Arguments,
        values: &'a Values,
        file_system: &FileSystem,
    ) -> Result<Vec<Self>> {
        let items = |list: &'a str| list.split(',').filter(|item| !item.is_empty());
        // As in Hadoop, only the cache is on the default file system. The other options name the client's files.
        let listed = |own, cache, property| {
            let cached = arguments.all(cache).chain(values.text(property)).flat_map(items);
            arguments.all(own).flat_map(items).map(|item| (item, false)).chain(cached.map(|item| (item, true)))
        };
        let files = arguments.all("file").map(|item| (item, false));
        let files = files.chain(listed("files", "cacheFile", "mapreduce.job.cache.files"));
        let archives = listed("archives", "cacheArchive", "mapreduce.job.cache.archives");
        let (mut parcels, max_size) = (Vec::<Self>::new(), values.size(MAX_SIZE)?);
        for ((item, is_cached), is_archive) in files.map(|item| (item, false)).chain(archives.map(|item| (item, true)))
        {
            let (uri, alias) = item.rsplit_once('#').map_or((item, None), |(uri, alias)| (uri, Some(alias)));
            let path = if is_cached { file_system.default_path(uri)? } else { file_system.path(uri)? };
            let name = alias.or(path.file_name().and_then(|name| name.to_str())).unwrap_or_default().to_owned();
            if matches!(&*name, "" | "." | "..") || name.contains('/') {
                return Err(Error::usage(format!("cannot ship {item}: it needs a plain name, as in PATH#NAME")));
            }
            store::status(&path).map_err(|cause| Error::io("ship", &path, cause))?;
            match parcels.iter().find(|other| other.name == name) {
                None => parcels.push(Self { path, name, is_archive, max_size }),
                Some(other) if other.is_from(&path) && other.is_archive == is_archive => {}
                Some(_) => {
                    return Err(Error::usage(format!("two shipped files are called {name}; rename one with #NAME")));
                }
            }
        }
        Ok(parcels)
    }

    fn is_from(&self, path: &Path) -> bool {
        path == self.path || path.canonicalize().is_ok_and(|path| self.path.canonicalize().is_ok_and(|own| own == path))
    }
}

/// Dropping it removes the scratch folder.
pub(crate) struct Shipment {
    scratch: TempDir,
    /// Where the copies are, with no link on the way.
    copies: PathBuf,
    parcels: Vec<ShippedFile>,
    _lock: File,
}

impl Shipment {
    pub(crate) fn new(parcels: &[ShippedFile], temp_dir: &Path) -> Result<Self> {
        remove_abandoned(temp_dir);
        let create = || {
            let private = Permissions::from_mode(0o700);
            let scratch = tempfile::Builder::new()
                .prefix(SCRATCH_PREFIX)
                .permissions(private)
                .tempdir_in(temp_dir.canonicalize()?)?;
            // It gets its name once it is locked, so that nobody finds it unlocked while we live.
            let lock = File::create(scratch.path().join("new-lock"))?;
            lock.lock()?;
            fs::rename(scratch.path().join("new-lock"), scratch.path().join("lock"))?;
            let shipment =
                Self { copies: scratch.path().join("shipped"), scratch, parcels: parcels.into(), _lock: lock };
            fs::create_dir(&shipment.copies)?;
            fs::create_dir(shipment.side_files()).map(|()| shipment)
        };
        let shipment = create().map_err(|cause| Error::io("create a folder in", temp_dir, cause))?;
        for ShippedFile { path, name, is_archive, max_size } in parcels {
            let target = shipment.copies.join(name);
            let (action, done) = if *is_archive {
                ("unpack", shipment.unpack(path, &target, *max_size))
            } else {
                ("ship", shipment.copy(path, &target))
            };
            done.and_then(|()| make_runnable(&target)).map_err(|cause| Error::io(action, path, cause))?;
        }
        Ok(shipment)
    }

    fn unpack(&self, archive: &Path, to: &Path, max_size: Option<u64>) -> io::Result<()> {
        let Some(name) = archive.file_name().filter(|_| store::is_remote(archive)) else {
            return unpack(archive, to, max_size);
        };
        let folder = tempfile::tempdir_in(self.scratch.path())?;
        store::fetch(archive, &folder.path().join(name))?;
        unpack(&folder.path().join(name), to, max_size)
    }

    fn copy(&self, from: &Path, to: &Path) -> io::Result<()> {
        if store::is_remote(from) {
            return store::fetch(from, to);
        }
        if !from.is_dir() {
            return fs::copy(from, to).map(drop);
        }
        // The folder being shipped may hold the scratch folder.
        if from.canonicalize()? == self.scratch.path() {
            return Ok(());
        }
        fs::create_dir(to)?;
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|entry| self.copy(&entry.path(), &to.join(entry.file_name()))))
    }

    /// Where the files that tasks wrote beside their pairs wait to join the output.
    pub(crate) fn side_files(&self) -> PathBuf {
        self.scratch.path().join("side-files")
    }

    pub(crate) fn sign(&self, signature: &mut Signature) -> Result<()> {
        self.parcels.iter().try_for_each(|parcel| {
            signature.add(&parcel.name);
            signature.add_file(&parcel.path)
        })
    }

    /// Whether `path` is that of a copy.
    pub(crate) fn holds(&self, path: &Path) -> bool {
        path.starts_with(&self.copies)
    }

    /// Whether a task's folder has `path`.
    pub(crate) fn has(&self, path: &str) -> bool {
        self.copies.join(path).exists()
    }

    /// The shipped program that a command calls `word`.
    pub(crate) fn program(&self, word: &str) -> Option<PathBuf> {
        let in_folder = Some(word).filter(|word| Path::new(word).is_relative() && self.has(word));
        let original = || self.parcels.iter().find(|parcel| word.contains('/') && parcel.is_from(word.as_ref()));
        let path = in_folder.or_else(|| Some(&original()?.name)).map(|name| self.copies.join(name));
        path.filter(|path| path.is_file())
    }

    /// A new folder for an attempt, with `work` to run in, `output` for its side files and `tmp` for its own use.
    pub(crate) fn task_folder(&self) -> Result<TempDir> {
        let create = || {
            let folder = tempfile::Builder::new().prefix("task-").tempdir_in(self.scratch.path())?;
            ["work", "output", "tmp"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
            for ShippedFile { name, .. } in &self.parcels {
                symlink(self.copies.join(name), folder.path().join("work").join(name))?;
            }
            Ok(folder)
        };
        create().map_err(|cause| Error::io("create a folder in", self.scratch.path(), cause))
    }
}

/// Sets the run bit of every file at or under `path`, as a node manager does. A link in an archive can lead to a file
/// that is not ours to change, so links are not followed.
fn make_runnable(path: &Path) -> io::Result<()> {
    match path.symlink_metadata()?.file_type() {
        kind if kind.is_file() => fs::set_permissions(path, Permissions::from_mode(0o755)),
        kind if kind.is_dir() => fs::read_dir(path)?.try_for_each(|entry| make_runnable(&entry?.path())),
        _ => Ok(()),
    }
}

/// Removes the scratch folders of this user's jobs that were killed.
fn remove_abandoned(temp_dir: &Path) {
    for entry in fs::read_dir(temp_dir).into_iter().flatten().flatten() {
        if entry.file_name().as_encoded_bytes().starts_with(SCRATCH_PREFIX.as_bytes())
            && entry
                .metadata()
                .is_ok_and(|folder| folder.is_dir() && folder.uid() == rustix::process::geteuid().as_raw())
            && File::open(entry.path().join("lock")).is_ok_and(|lock| lock.try_lock().is_ok())
        {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}
