//! An output in an object store, which cannot rename: each file is uploaded to its own key, and published at the commit.
//!
//! The files of a folder thus appear one after another. `_SUCCESS` comes last, and if one fails the others are deleted.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use super::remote::copy_tree;
use super::remote::kind_of;
use super::staged::{Commit, Folder, folder_exists};
use crate::base::error::{Error, Result};
use crate::base::sync::Locked;
use crate::io::compression::Finish;
use crate::io::store::{Kind, ObjectStore, Upload};

/// How many uploads are published or aborted at once. Each takes a request, and a folder can have thousands.
const REQUESTS: usize = 16;
const MARKER: &str = "_SUCCESS";

pub(super) fn file(store: &dyn ObjectStore, path: &Path, temp_dir: &Path) -> Result<(Box<dyn Finish>, Commit)> {
    let failed = |cause| Error::io("create", path, cause);
    // A user may have the right to write a key, and none to look around it.
    match store.status(path) {
        Ok(status) if status.kind == Kind::Folder => return Err(failed(io::ErrorKind::IsADirectory.into())),
        Err(cause) if !matches!(cause.kind(), io::ErrorKind::NotFound | io::ErrorKind::PermissionDenied) => {
            return Err(failed(cause));
        }
        _ => {}
    }
    let ((writer, upload), path) = (store.upload(path, temp_dir).map_err(failed)?, path.to_owned());
    Ok((writer, Box::new(move || upload.publish(true).map_err(|cause| Error::io("write", &path, cause)))))
}

pub(super) fn folder(store: &'static dyn ObjectStore, path: &Path, temp_dir: &Path) -> Result<Box<dyn Folder>> {
    let folder = Uploads { store, path: path.into(), temp_dir: temp_dir.into(), files: Mutex::default() };
    folder.check_new()?;
    // Starting with the marker shows at once whether the user may write there.
    folder.create(MARKER.as_ref()).and_then(Finish::finish).map_err(|cause| Error::io("create", path, cause))?;
    Ok(Box::new(folder))
}

struct Uploads {
    store: &'static dyn ObjectStore,
    path: PathBuf,
    temp_dir: PathBuf,
    /// By their paths in the folder.
    files: Mutex<BTreeMap<PathBuf, Box<dyn Upload>>>,
}

/// Calls `each` with the `items` on several threads, until one call fails.
fn side_by_side<T>(
    items: impl ExactSizeIterator<Item = T> + Send,
    each: impl Fn(T) -> Result<()> + Sync,
) -> Result<()> {
    let (threads, items, failure) = (items.len().min(REQUESTS), Mutex::new(items), Mutex::new(None));
    let next = || if failure.locked().is_some() { None } else { items.locked().next() };
    let work = || {
        if let Err(error) = std::iter::from_fn(next).try_for_each(&each) {
            failure.locked().get_or_insert(error);
        }
    };
    std::thread::scope(|scope| {
        // A thread that cannot be started leaves its share to the others.
        (1..threads).for_each(|_| drop(std::thread::Builder::new().spawn_scoped(scope, work)));
        work();
    });
    failure.locked().take().map_or(Ok(()), Err)
}

impl Uploads {
    fn check_new(&self) -> Result<()> {
        kind_of(self.store, &self.path)?.map_or(Ok(()), |_| Err(folder_exists(&self.path)))
    }

    fn create(&self, name: &Path) -> io::Result<Box<dyn Finish>> {
        let (writer, upload) = self.store.upload(&self.path.join(name), &self.temp_dir)?;
        let earlier = self.files.locked().insert(name.into(), upload);
        earlier.map_or(Ok(writer), |_| Err(io::Error::other(format!("two files are named {}", name.display()))))
    }
}

impl Folder for Uploads {
    fn create_file(&self, name: &str, _: bool) -> Result<(Box<dyn Finish>, PathBuf)> {
        let shown = self.path.join(name);
        Ok((self.create(name.as_ref()).map_err(|cause| Error::io("create", &shown, cause))?, shown))
    }

    fn remove_file(&self, name: &str) -> Result<()> {
        // Dropping it makes a request, for which the lock is not held.
        let upload = self.files.locked().remove(Path::new(name));
        drop(upload);
        Ok(())
    }

    fn adopt(&self, source: &Path) -> Result<bool> {
        copy_tree(source, "".as_ref(), &|_| Ok(()), &|name| self.create(name))
            .map_err(|cause| Error::io("write", &self.path, cause))
    }

    fn commit(self: Box<Self>, _: bool) -> Result<()> {
        // Another job may have made the folder meanwhile.
        self.check_new()?;
        let files = self.files.locked();
        let (marker, others): (Vec<_>, Vec<_>) = files.iter().partition(|(name, _)| name.as_os_str() == MARKER);
        let published = [others, marker].into_iter().try_for_each(|files| {
            side_by_side(files.into_iter(), |(name, upload)| {
                upload.publish(false).map_err(|cause| Error::io("write", &self.path.join(name), cause))
            })
        });
        published.inspect_err(|_| {
            let _ = side_by_side(files.values(), |upload| {
                upload.withdraw();
                Ok(())
            });
        })
    }
}

impl Drop for Uploads {
    fn drop(&mut self) {
        let _ = side_by_side(std::mem::take(&mut *self.files.locked()).into_values(), |upload| {
            drop(upload);
            Ok(())
        });
    }
}
