//! An output on another file system: written under a hidden name beside its place, and renamed.
//!
//! There are no locks by which to tell a running job's hidden name from one that a killed job left. So each job has
//! its own, and the one that commits removes all the others of that output. A job that loses its own that way fails.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

use super::staged::{Commit, Folder, folder_exists};
use crate::base::error::{Error, Result};
use crate::io::compression::Finish;
use crate::io::store::{FileStore, FolderStore, Kind};

struct Staging {
    store: &'static dyn FolderStore,
    path: PathBuf,
    parent: PathBuf,
    /// What the hidden names of this output start with.
    prefix: String,
    hidden: PathBuf,
    committed: bool,
}

/// What is at `path` now.
pub(super) fn kind_of(store: &dyn FileStore, path: &Path) -> Result<Option<Kind>> {
    match store.status(path) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(Error::io("create", path, cause)),
        status => Ok(status.ok().map(|status| status.kind)),
    }
}

pub(super) fn file(store: &'static dyn FolderStore, path: &Path) -> Result<(Box<dyn Finish>, Commit)> {
    let failed = |cause| Error::io("create", path, cause);
    if kind_of(store, path)? == Some(Kind::Folder) {
        return Err(failed(io::ErrorKind::IsADirectory.into()));
    }
    let staging = Staging::beside(store, path).map_err(failed)?;
    let writer = store.create(&staging.hidden).map_err(failed)?;
    Ok((writer, Box::new(|| staging.rename(true))))
}

pub(super) fn folder(store: &'static dyn FolderStore, path: &Path) -> Result<Box<dyn Folder>> {
    let failed = |cause| Error::io("create", path, cause);
    if kind_of(store, path)?.is_some() {
        return Err(folder_exists(path));
    }
    let staging = Staging::beside(store, path).map_err(failed)?;
    store.create_folder(&staging.hidden).map_err(failed)?;
    Ok(Box::new(staging))
}

impl Staging {
    fn beside(store: &'static dyn FolderStore, path: &Path) -> io::Result<Self> {
        let (parent, name) = path.parent().zip(path.file_name()).ok_or(io::ErrorKind::InvalidFilename)?;
        // `Path` takes the slashes of a URL with no host for one, and drops them from the root.
        let root = parent.to_str().filter(|url| !url.contains('/')).map(|scheme| PathBuf::from(format!("{scheme}///")));
        let parent = root.as_deref().unwrap_or(parent);
        let prefix = format!(".{}.millrace-staging-", name.display());
        let hidden = parent.join(format!("{prefix}{:016x}", RandomState::new().hash_one(())));
        store.create_folder(parent)?;
        Ok(Self { store, path: path.into(), parent: parent.into(), prefix, hidden, committed: false })
    }

    fn rename(mut self, replace: bool) -> Result<()> {
        self.store.rename(&self.hidden, &self.path, replace).map_err(|cause| Error::io("write", &self.path, cause))?;
        self.committed = true;
        for (name, _) in self.store.entries(&self.parent).unwrap_or_default() {
            if name.as_encoded_bytes().starts_with(self.prefix.as_bytes()) {
                let _ = self.store.remove(&self.parent.join(name));
            }
        }
        Ok(())
    }
}

impl Folder for Staging {
    fn create_file(&self, name: &str, _: bool) -> Result<(Box<dyn Finish>, PathBuf)> {
        // HDFS takes no colon in a name.
        let name = &name.replace(':', "%3A");
        let shown = self.path.join(name);
        let inner = name.rsplit_once('/').map(|(folder, _)| self.hidden.join(folder));
        let folder = inner.map_or(Ok(()), |folder| self.store.create_folder(&folder));
        match folder.and_then(|()| self.store.create(&self.hidden.join(name))) {
            Ok(writer) => Ok((writer, shown)),
            Err(cause) => Err(Error::io("create", &shown, cause)),
        }
    }

    fn remove_file(&self, name: &str) -> Result<()> {
        self.store.remove(&self.hidden.join(name)).map_err(|cause| Error::io("remove", &self.path.join(name), cause))
    }

    fn adopt(&self, source: &Path) -> Result<bool> {
        copy_tree(source, &self.hidden, &|path| self.store.create_folder(path), &|path| self.store.create(path))
            .map_err(|cause| Error::io("write", &self.path, cause))
    }

    fn commit(self: Box<Self>, _: bool) -> Result<()> {
        let marked = self.store.create(&self.hidden.join("_SUCCESS")).and_then(Finish::finish);
        marked.map_err(|cause| Error::io("write", &self.path, cause))?;
        self.rename(false)
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.committed {
            let _ = self.store.remove(&self.hidden);
        }
    }
}

/// Copies what is in the local folder `from` to the remote folder `to`, and tells whether there was anything.
pub(super) fn copy_tree(
    from: &Path,
    to: &Path,
    create_folder: &dyn Fn(&Path) -> io::Result<()>,
    create: &dyn Fn(&Path) -> io::Result<Box<dyn Finish>>,
) -> io::Result<bool> {
    let mut any = false;
    for entry in fs::read_dir(from)? {
        let entry = entry?;
        let target = to.join(entry.file_name());
        if entry.file_type()?.is_dir() {
            create_folder(&target)?;
            copy_tree(&entry.path(), &target, create_folder, create)?;
        } else {
            let mut writer = create(&target)?;
            io::copy(&mut io::BufReader::with_capacity(256 << 10, File::open(entry.path())?), &mut writer)?;
            writer.finish()?;
        }
        any = true;
    }
    Ok(any)
}
