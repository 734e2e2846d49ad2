//! The two things that an output can stage and commit, a file and a folder, on whichever file system.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::file::StagedFile;
use super::folder::StagedFolder;
use super::writer::FileWriter;
use super::{Naming, Target, objects, remote};
pub(super) use crate::base::config::Commit;
use crate::base::error::{Error, Result};
use crate::io::compression::Finish;
use crate::io::store::{self, FileStore, Writing};
use crate::shuffle::Runtime;

/// Files that appear together or not at all. Dropping it discards them.
pub(crate) trait Folder: Send + Sync {
    /// Creates a file in the folder, or in a new one inside it, and gives it with the path that it will have.
    /// `sync` asks for it to be durable when it is finished, and not only at the commit.
    fn create_file(&self, name: &str, sync: bool) -> Result<(Box<dyn Finish>, PathBuf)>;

    fn remove_file(&self, name: &str) -> Result<()>;

    /// Takes in the entries of the local folder `source`, and tells whether there were any.
    fn adopt(&self, source: &Path) -> Result<bool>;

    /// `synced` tells whether each file was synced when it was finished.
    fn commit(self: Box<Self>, synced: bool) -> Result<()>;
}

fn store_of(path: &Path) -> Result<Option<&'static dyn FileStore>> {
    let store = store::file_store(path).map_err(|cause| Error::io("create", path, cause))?;
    if crate::base::web::is_url(path) {
        return Err(Error::usage(format!("{} is on a web server, which is only for input", path.display())));
    }
    Ok(store)
}

pub(super) fn file(path: &Path, runtime: &Arc<Runtime>) -> Result<(Box<dyn Finish>, Commit)> {
    match store_of(path)?.map(FileStore::writing) {
        Some(Writing::Renamed(store)) => return remote::file(store, path),
        Some(Writing::Uploaded(store)) => return objects::file(store, path, &runtime.config.temp_dirs()[0]),
        None => {}
    }
    let staged = StagedFile::create(path, runtime.config.checkpoint.is_some())?;
    Ok((Box::new(staged.writer(runtime)?), Box::new(|| staged.commit())))
}

pub(super) fn folder(path: &Path, naming: &Naming, runtime: &Arc<Runtime>) -> Result<Box<dyn Folder>> {
    match store_of(path)?.map(FileStore::writing) {
        Some(_) if naming.overwrite.is_some() => Err(Error::usage(
            "only a local folder can be overwritten, since no other can be swapped with a new one at once",
        )),
        Some(Writing::Renamed(store)) => remote::folder(store, path),
        Some(Writing::Uploaded(store)) => objects::folder(store, path, &runtime.config.temp_dirs()[0]),
        None => Ok(Box::new(Local {
            folder: StagedFolder::create(path, naming, &runtime.config)?,
            runtime: runtime.clone(),
        })),
    }
}

/// What each open file of `target` holds.
pub(super) fn memory(target: &Target<'_>) -> usize {
    let (Target::File(path) | Target::Parts(path) | Target::ByKey(path)) = target else { return 0 };
    store_of(path).ok().flatten().map_or(0, |store| store.memory(true))
}

pub(crate) fn folder_exists(path: &Path) -> Error {
    Error::usage(format!("the output folder {} exists; remove it, or name another", path.display()))
}

struct Local {
    folder: StagedFolder,
    runtime: Arc<Runtime>,
}

impl Folder for Local {
    fn create_file(&self, name: &str, sync: bool) -> Result<(Box<dyn Finish>, PathBuf)> {
        let (file, shown) = self.folder.create_file(name)?;
        Ok((Box::new(FileWriter::new(file, sync, &self.runtime)), shown))
    }

    fn remove_file(&self, name: &str) -> Result<()> {
        self.folder.remove_file(name)
    }

    fn adopt(&self, source: &Path) -> Result<bool> {
        self.folder.adopt(source)
    }

    fn commit(self: Box<Self>, synced: bool) -> Result<()> {
        self.folder.commit(synced)
    }
}
